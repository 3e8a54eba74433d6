//! A snapshot from after `regalloc`, as the machine runs it.
//!
//! An instruction reads the home of each argument, whatever that argument is, and writes its own.
//! Phis, selectors and arguments make no code. A write leaves the rest of its register undefined.

use super::{Lowering, PlaceList};
use crate::go::facts::{Home, Mask, Origin, Part, Register, Role, SsaValue, Stage, Traits};
use regproof_verify::pair::{Place, Side};

impl<'a> Lowering<'a> {
    pub(super) fn allocated(&mut self) {
        self.pair.switch_to(Side::After);
        // A call keeps the registers that are always zero, or puts their zeros back.
        let fixed = self.step.function.values(self.step.after.stage);
        let fixed = fixed.filter(|it| self.step.function.role(it) == Role::Fixed);
        let may_be_lost = self.places.in_use.without(fixed.filter_map(|it| it.home(0).register()));
        for block in self.step.after.blocks {
            let label = self.label(block.id);
            self.pair.start(label);
            block.values.iter().for_each(|value| self.allocated_value(value, may_be_lost));
            let (inputs, labels) = (self.inputs(Origin::End(block.id)), self.successors(block));
            self.end(block, &inputs, &labels);
        }
    }

    fn at(&mut self, home: Home, width: u32) -> Place {
        self.places.at(&mut self.pair, self.step.function, home, width)
    }

    fn inputs(&mut self, origin: Origin) -> PlaceList {
        let function = self.step.function;
        let reads = self.step.reads(origin).into_iter();
        let places = reads.map(|it| match (function.part(it.arg), function.part(it.original)) {
            (Part::Bits(_), Part::Bits(width)) | (Part::Bits(width), _) => {
                self.at(it.arg.home(0), width)
            }
            _ => self.places.flags,
        });
        places.collect()
    }

    /// The place of a result. The rest of its register is added to `lost`.
    fn result(&mut self, home: Home, width: u32, lost: &mut PlaceList) -> Place {
        let Home::Register(register) = home else { return self.at(home, width) };
        let (low, high) = self.places.halves(&mut self.pair, register, width);
        lost.extend(high);
        low
    }

    fn allocated_value(&mut self, value: &'a SsaValue, may_be_lost: Mask) {
        let (function, mut lost) = (self.step.function, PlaceList::new());
        self.mark(Origin::Value(value.id));
        match (function.role(value), function.part(value)) {
            (Role::Copy | Role::Reload | Role::Spill, Part::Bits(width)) => {
                let from = self.step.after.args(value).next().map_or(Home::None, |it| it.home(0));
                let (to, from) =
                    (self.result(value.home(0), width, &mut lost), self.at(from, width));
                self.pair.copy(&[to], &[from]);
            }
            (Role::ClobberRegister, _) => lost.extend(self.whole(value.home(0).register())),
            (Role::ClobberWord, _) if self.step.after.stage == Stage::Emitted => {
                let (form, word) = (function.form(value), function.machine.word);
                let (offset, size) = (form.aux_int as i32, word / 8);
                let home = form.variable.map(|variable| Home::Slot { variable, offset, size });
                lost.extend(home.map(|it| self.at(it, word)));
            }
            (Role::Instruction | Role::Goroutine | Role::KeepAlive | Role::VarDef, _) => {
                self.allocated_instruction(value, may_be_lost, &mut lost)
            }
            _ => {}
        }
        if !lost.is_empty() {
            self.pair.undefine(&lost);
        }
    }

    fn whole(&mut self, registers: impl IntoIterator<Item = Register>) -> PlaceList {
        registers.into_iter().map(|it| self.places.register(&mut self.pair, it)).collect()
    }

    fn allocated_instruction(
        &mut self,
        value: &'a SsaValue,
        may_be_lost: Mask,
        lost: &mut PlaceList,
    ) {
        let (function, after) = (self.step.function, self.step.after);
        let (inputs, flags) = (self.inputs(Origin::Value(value.id)), self.places.flags);
        let (mut results, mut clobbers) = (PlaceList::new(), function.opcode(value).clobbers);
        let spoiled =
            [Traits::CLOBBERS_ARG0, Traits::CLOBBERS_ARG1].into_iter().zip(after.args(value));
        let spoiled = spoiled.filter(|it| function.has(value, it.0));
        let spoiled = spoiled.filter_map(|it| it.1.home(0).register()).chain(value.temporary);
        clobbers.0 = clobbers.0 & may_be_lost.0 | Mask::of(spoiled).0;
        for (index, part) in self.written(value) {
            let Part::Bits(width) = part else {
                results.push(flags);
                continue;
            };
            results.push(self.result(value.home(index), width, lost));
            clobbers = clobbers.without(value.home(index).register());
        }
        self.instruction(Side::After, value, &results, &inputs);
        lost.extend(self.whole(clobbers.iter()));
        if function.clobbers_flags(value, after.stage) && !results.contains(&flags) {
            lost.push(flags);
        }
    }
}
