//! A snapshot from before `regalloc`, in which each value is a variable of its own.
//!
//! A value has the bits of its type and no more. Go drops conversions, so a phi or a selector may
//! be narrower than its argument, which it then cuts, or wider, and then its high bits are undefined.

use super::places::FLAG_BITS;
use super::{Lowering, PlaceList};
use crate::go::facts::{Block, BlockId, Home, Origin, Part, Role, SsaValue, Stage};
use regproof_verify::Bits;
use regproof_verify::pair::{Place, Side};

impl<'a> Lowering<'a> {
    pub(super) fn unallocated(&mut self, side: Side) {
        self.pair.switch_to(side);
        for block in self.step.index(side).blocks {
            let label = self.label(block.id);
            self.pair.start(label);
            for (index, (phi, width)) in self.phis(side, block.id).enumerate() {
                self.mark(Origin::Value(phi.id));
                let (place, carrier) = (self.own(side, phi), self.pair.edge_variable(index, width));
                self.pair.copy(&[place], &[carrier]);
            }
            block.values.iter().for_each(|value| self.unallocated_value(side, value));
            self.unallocated_end(side, block);
        }
    }

    /// Those that are in a place, with their widths.
    fn phis(
        &self,
        side: Side,
        block: BlockId,
    ) -> impl Iterator<Item = (&'a SsaValue, u32)> + use<'a> {
        let function = self.step.function;
        let values = self.step.index(side).block(block).into_iter().flat_map(|it| &it.values);
        let phis = values.take_while(|it| function.role(it) == Role::Phi);
        phis.filter_map(|it| match function.part(it) {
            Part::Bits(width) => Some((it, width)),
            _ => None,
        })
    }

    fn place_of_part(&mut self, side: Side, value: &SsaValue, index: usize, part: Part) -> Place {
        let width = match part {
            Part::Bits(width) => width,
            _ if self.step.index(side).stage == Stage::Scheduled => FLAG_BITS,
            _ => return self.places.flags,
        };
        self.places.value(&mut self.pair, value.id, index, width)
    }

    pub(super) fn own(&mut self, side: Side, value: &SsaValue) -> Place {
        self.place_of_part(side, value, 0, self.step.function.part(value))
    }

    /// `place`, cut or extended to `width`.
    fn resized(&mut self, place: Place, width: u32) -> Place {
        let Some(more) = width.checked_sub(self.pair.width(place)).filter(|&it| it > 0) else {
            return self.pair.slice(place, 0, width);
        };
        // A comparison of undefined bits could not be repeated. `flagalloc` moves no value, so any
        // one extension serves for both programs.
        let high = match self.is_of_flags() {
            true => self.pair.constant(&Bits::zero(more)),
            false => self.pair.variable(more),
        };
        self.pair.concat(&[place, high])
    }

    fn define(&mut self, side: Side, value: &SsaValue, from: Place) {
        let to = self.own(side, value);
        let from = self.resized(from, self.pair.width(to));
        if to != from {
            self.pair.copy(&[to], &[from]);
        }
    }

    fn unallocated_value(&mut self, side: Side, value: &'a SsaValue) {
        let (function, index) = (self.step.function, self.step.index(side));
        let (form, part) = (function.form(value), function.part(value));
        self.mark(Origin::Value(value.id));
        match (function.role(value), part) {
            (Role::Phi | Role::MakeResult | Role::VarLive, _) => {}
            (Role::Copy | Role::Select(_) | Role::StackArgument, Part::Placeless) => {}
            (Role::Copy, _) => {
                for arg in self.step.operands(side, &value.args) {
                    let from = self.own(side, arg);
                    self.define(side, value, from);
                }
            }
            (Role::Select(which), _) => {
                let which = which.unwrap_or(form.aux_int as usize);
                let Some(tuple) = index.args(value).next() else { return };
                if let Some((_, part)) = self.written(tuple).find(|it| it.0 == which) {
                    let from = self.place_of_part(side, tuple, which, part);
                    self.define(side, value, from);
                }
            }
            (Role::StackArgument, Part::Bits(width)) => {
                let (offset, size) = (form.aux_int as i32, width / 8);
                if let Some(variable) = form.variable {
                    let home = Home::Slot { variable, offset, size };
                    let from = self.places.at(&mut self.pair, function, home, width);
                    self.define(side, value, from);
                }
            }
            // The allocator keeps it only if the value is in a slot, for the collector to find there.
            (Role::KeepAlive, _)
                if self.step.after.value(value.id).is_none_or(|it| it.form != value.form) => {}
            _ => match function.entry_register(value) {
                Some(register) => {
                    let from = self.places.register(&mut self.pair, register);
                    self.define(side, value, from);
                }
                None => self.unallocated_instruction(side, value),
            },
        }
    }

    fn unallocated_instruction(&mut self, side: Side, value: &'a SsaValue) {
        let inputs = self.step.operands(side, &value.args);
        let inputs: PlaceList = inputs.into_iter().map(|it| self.own(side, it)).collect();
        let results = self.written(value).map(|it| self.place_of_part(side, value, it.0, it.1));
        let results: PlaceList = results.collect();
        if !(self.is_of_flags() && self.load_and_compare(value, &results, &inputs)) {
            self.instruction(side, value, &results, &inputs);
        }
        let (flags, stage) = (self.places.flags, self.step.index(side).stage);
        if stage == Stage::Flagged
            && self.step.function.clobbers_flags(value, stage)
            && !results.contains(&flags)
        {
            self.pair.undefine(&[flags]);
        }
    }

    fn unallocated_end(&mut self, side: Side, block: &'a Block) {
        let inputs = self.step.operands(side, self.step.args_of_end(side, block));
        let inputs: PlaceList = inputs.into_iter().map(|it| self.own(side, it)).collect();
        let mut labels = self.successors(block);
        if let [edge] = block.successors[..] {
            self.pass_arguments(side, edge);
            return self.end(block, &inputs, &labels);
        }
        let mut detours = Vec::new();
        for (&edge, label) in block.successors.iter().zip(&mut labels) {
            if self.phis(side, edge.0).next().is_some() {
                let detour = self.pair.label();
                detours.push((detour, edge, std::mem::replace(label, detour)));
            }
        }
        self.end(block, &inputs, &labels);
        for (detour, edge, goal) in detours {
            self.pair.start(detour);
            self.pass_arguments(side, edge);
            self.pair.goto(goal);
        }
    }

    fn pass_arguments(&mut self, side: Side, (to, edge): (BlockId, u32)) {
        for (index, (phi, width)) in self.phis(side, to).enumerate() {
            let arg = phi.args.get(edge as usize).and_then(|&it| self.step.index(side).value(it));
            let Some(from) = arg.map(|it| self.own(side, it)) else { continue };
            self.mark(Origin::Value(phi.id));
            let (carrier, from) =
                (self.pair.edge_variable(index, width), self.resized(from, width));
            self.pair.copy(&[carrier], &[from]);
        }
    }
}
