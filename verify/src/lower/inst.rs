//! Lowers one instruction, the same way in either program.
//!
//! It reads its inputs, loses its clobbers, lets the collector run, and writes its results. Where
//! something comes between the reading and the writing, the results wait in temporaries.

use super::{BOTH, Lowering, Purpose};
use crate::evaluate::immediate;
use crate::pair::{Operation, Place, Side};
use crate::validate::constant_width;
use crate::{Bits, Constant, Inst, Integer, Known, Location, Opcode, Operand, Site, Status};
use smallvec::{SmallVec, smallvec};

pub(super) type Places = SmallVec<[Place; 6]>;

/// The temporaries that hold an instruction's results, without its second places.
pub(super) struct Waiting(Places);

impl<'a> Lowering<'a> {
    fn is_allocated(&self) -> bool {
        self.purpose != Purpose::Show { is_allocated: false }
    }

    /// The programs that have `inst`. A function without an allocation has its effects in both.
    fn sides(&self, inst: &Inst) -> &'static [Side] {
        match inst.status {
            _ if self.dump.is_some() => &[Side::Before],
            Status::Inserted => &[Side::After],
            Status::Kept if self.is_allocated() || !inst.opcode.is_pure() => BOTH,
            _ => &[Side::Before],
        }
    }

    /// Where the program on `side` has `operand`, if that is in the machine.
    #[inline]
    pub(super) fn location(&self, side: Side, operand: &Operand) -> Option<Location> {
        let is_vreg = side == Side::Before && matches!(operand, Operand::Virtual(_));
        operand.held_in(self.target).filter(|_| !is_vreg)
    }

    /// None for a constant, which has no width of its own.
    #[inline]
    pub(super) fn operand(&mut self, side: Side, operand: &Operand) -> Option<Place> {
        if let Some(location) = self.location(side, operand) {
            return Some(self.machine.place(location));
        }
        let operand = operand.as_virtual()?;
        let mut all = self.vregs[operand.vreg.index()];
        if let Some(literal) = &self.listing[operand.vreg].literal {
            all = self.constant(literal, self.machine.pair.width(all));
        }
        Some(match (&operand.at, operand.bits) {
            (Some(crate::Place::Constant(constant)), _) if side == Side::After => {
                self.constant(constant, self.listing.virtual_width(self.target, operand))
            }
            (Some(crate::Place::Load(load)), _) if side == Side::After => {
                self.folded_load(load, operand)
            }
            (_, Some(bits)) => self.machine.pair.slice(all, bits.lo(), bits.width()),
            (_, None) => all,
        })
    }

    fn temporary(&mut self, number: usize, width: u32) -> Place {
        *self
            .temporaries
            .entry((number, width))
            .or_insert_with(|| self.machine.pair.variable(width))
    }

    fn operation(&mut self, inst: &'a Inst) -> Operation {
        match inst.opcode {
            Opcode::Known(known) => self.machine.pair.known(known),
            Opcode::Pure(_)
                if inst.has_clauses()
                    || self.listing.mask.is_some()
                    || inst.inputs.iter().any(|it| it.as_constant().is_some()) =>
            {
                self.pure_operation(inst)
            }
            Opcode::Pure(_) => self.operations.get(&inst.opcode).copied().unwrap_or_else(|| {
                let operation = self.pure_operation(inst);
                *self.operations.entry(&inst.opcode).or_insert(operation)
            }),
            // Both programs have the very same instruction, so its name tells nothing.
            _ => self.bookkeeping,
        }
    }

    /// Where `input` is, if each read of that may give another value.
    #[inline]
    fn volatile(&self, input: &Operand) -> Option<Location> {
        let may_be = matches!(input, Operand::Physical(_)) || self.dump.is_some();
        may_be
            .then(|| input.held_in(self.target))
            .flatten()
            .filter(|&at| self.reserved.is_volatile(at))
    }

    /// The inputs that have bits and are not ignored, then the memory that it reads, by [`Side`].
    pub(super) fn inputs(&mut self, inst: &Inst, sides: &[Side]) -> [Places; 2] {
        let Self { target, listing, .. } = *self;
        let mut inputs = [Places::new(), Places::new()];
        for (index, input) in inst.inputs.iter().enumerate() {
            let shared = match input {
                _ if inst.clauses().is_ignored(index) => continue,
                Operand::Constant(Constant::Int(value)) => {
                    immediate(target, listing, inst, index, value)
                        .map(|it| self.machine.pair.constant(&it))
                }
                Operand::Constant(symbol) => {
                    constant_width(target, listing, inst, index).map(|it| self.constant(symbol, it))
                }
                _ if let Some(at) = self.volatile(input) => {
                    let pair = &mut self.machine.pair;
                    let (read, operation) = (
                        pair.variable(at.width()),
                        pair.effect(&format!("read {}", at.display(target))),
                    );
                    self.on_both(|pair| pair.event(operation, &[read], &[]));
                    Some(read)
                }
                _ => None,
            };
            for &side in sides {
                let place = shared.or_else(|| self.operand(side, input));
                inputs[side as usize]
                    .extend(place.map(|it| self.read_lanes(side, inst, input, it)));
            }
        }
        sides.iter().for_each(|&side| self.read_memory(inst, &mut inputs[side as usize]));
        // Each read of undefined bits may differ in a pair, but in the original these two cancel.
        let reads_one_place_twice = matches!(inst.opcode.known(), Some(Known::Xor | Known::Sub))
            && sides == [Side::Before]
            && inst.inputs[0].held_in(target).is_some_and(|at| {
                Some(at) == inst.inputs[1].held_in(target) && !self.reserved.is_volatile(at)
            });
        if inst.cancels_itself() || reads_one_place_twice {
            match (&mut inputs, sides) {
                ([_, after], [_, _]) => self.assert_cancels(inst, after[0], after[1]),
                ([before, _], _) => {
                    let zero = self.constant(&0.into(), self.machine.pair.width(before[0]));
                    before.fill(zero);
                }
            }
        }
        inputs
    }

    /// Lowers the instruction at `site`. With `postponed`, its results are left waiting.
    pub(super) fn inst(&mut self, site: Site, postponed: bool) -> Option<Waiting> {
        let inst = &self.listing[site];
        if self.listing.mask.is_none() {
            return self.in_every_lane(site, postponed);
        }
        self.show_lanes(inst);
        let (held, broadcast) = (self.hold_lanes(inst, self.sides(inst)), self.broadcast(site));
        let waiting = self.in_every_lane(site, postponed);
        self.restore_lanes(held);
        if let Some((uniform, scalar)) = broadcast {
            self.on(Side::After).copy(&[uniform], &[scalar]);
        }
        waiting
    }

    fn in_every_lane(&mut self, site: Site, postponed: bool) -> Option<Waiting> {
        let (target, inst) = (self.target, &self.listing[site]);
        let (sides, firsts) = (self.sides(inst), inst.first_results());
        if self.dump.is_some() && self.lower_as_of_a_dump(site) {
            return None;
        }
        self.assert_addresses(site, false);
        let mut inputs = self.inputs(inst, sides);
        if self.purpose != Purpose::Prove
            && inst.inputs.first().is_some_and(|it| it.as_constant().is_none())
            && !inst.clauses().is_ignored(0)
        {
            self.show(sides[0], site, None, inputs[sides[0] as usize][0]);
        }
        if inst.opcode.returns() && self.dump.is_none() {
            inputs[Side::Before as usize]
                .extend(self.preserved.iter().map(|&(_, on_entry)| on_entry));
            let now =
                self.listing.preserves.iter().map(|&reg| self.machine.place(target.whole(reg)));
            inputs[Side::After as usize].extend(now);
        }
        if let Some(pushed) = self
            .listing
            .pushed_register(target)
            .filter(|_| !inst.opcode.is_pure() && self.dump.is_none())
        {
            inputs.iter_mut().for_each(|inputs| inputs.push(self.machine.place(pushed)));
        }
        if let Some(mask) = self.mask().filter(|_| self.listing.reads_mask(target, inst)) {
            inputs.iter_mut().for_each(|inputs| inputs.push(mask));
        }
        let moves = inst
            .opcode
            .known()
            .filter(|&it| it.carries_undefined() || matches!(it, Known::Imm | Known::Undef));
        if moves.is_some() && sides == BOTH {
            let operation = self.bookkeeping;
            BOTH.iter()
                .for_each(|&side| self.on(side).event(operation, &[], &inputs[side as usize]));
        }

        let is_delayed = postponed
            || inst.safepoint
            || !inst.clobbers.is_empty()
            || firsts.len() < inst.results.len();
        let waiting = (is_delayed || self.purpose != Purpose::Prove).then(|| {
            let widths =
                firsts.iter().filter_map(|it| self.listing.operand_width(target, it)).enumerate();
            let temporaries =
                widths.collect::<SmallVec<[_; 4]>>().into_iter().map(|(number, width)| {
                    match postponed {
                        true => self.machine.pair.variable(width),
                        false => self.temporary(number, width),
                    }
                });
            Waiting(temporaries.collect())
        });
        let effect = self.dump.filter(|_| !inst.opcode.is_pure());
        let operation = match effect {
            Some(dump) => self.effect_of_a_dump(dump, inst, &mut inputs[0]),
            None => self.operation(inst),
        };
        let operation = self.in_lanes(inst, operation);
        for &side in sides {
            let results = match &waiting {
                Some(Waiting(temporaries)) => temporaries.clone(),
                None => firsts.iter().filter_map(|result| self.operand(side, result)).collect(),
            };
            let inputs = &inputs[side as usize];
            match moves {
                Some(Known::Undef) => self.on(side).undefine(&results),
                Some(known) => {
                    let moved =
                        self.rearranged(known, inst, inputs, self.machine.pair.width(results[0]));
                    self.on(side).copy(&results, &moved);
                }
                None if sides == BOTH || effect.is_some() => {
                    self.on(side).event(operation, &results, inputs)
                }
                None => self.on(side).apply(operation, &results, inputs),
            }
            if waiting.is_none() {
                firsts.iter().for_each(|result| self.finish_write(side, inst, result));
            } else if !inst.clobbers.is_empty() && (side == Side::After || self.names_registers) {
                let lost = self.machine.clobbered(&inst.clobbers);
                self.on(side).undefine(&[lost]);
                inst.clobbers.iter().for_each(|&at| self.note_store(side, at, false));
            }
        }
        self.write_memory(inst);
        let waiting = waiting?;
        if inst.safepoint {
            self.collect(site);
        }
        if self.purpose != Purpose::Prove {
            let shown = (0..firsts.len()).chain(inst.repeated_results().flatten());
            shown
                .enumerate()
                .for_each(|(index, it)| self.show(sides[0], site, Some(index), waiting.0[it]));
        }
        if postponed {
            return Some(waiting);
        }
        self.write_results(site, &waiting, |_| true);
        None
    }

    /// The results of an opcode that only moves bits, the first of which has `width`.
    fn rearranged(&mut self, known: Known, inst: &Inst, inputs: &[Place], width: u32) -> Places {
        let (pair, x) = (&mut self.machine.pair, inputs[0]);
        let position = inst.inputs.last().and_then(|last| last.as_constant()?.as_int());
        let (position, added) =
            (position.map_or(0, Integer::to_position), width.saturating_sub(pair.width(x)));
        let parts: Places = match known {
            Known::Swap => return inputs.iter().rev().copied().collect(),
            Known::Extract => smallvec![pair.slice(x, position, width)],
            Known::Insert => {
                let above = position + pair.width(inputs[1]);
                let low = (position > 0).then(|| pair.slice(x, 0, position));
                let high = (above < width).then(|| pair.slice(x, above, width - above));
                low.into_iter().chain([inputs[1]]).chain(high).collect()
            }
            Known::Sext if added > 0 => smallvec![x, pair.sign(x, added)],
            Known::Zext if added > 0 => smallvec![x, pair.constant(&Bits::zero(added))],
            _ => return inputs.into(),
        };
        smallvec![pair.concat(&parts)]
    }

    /// Writes the results that `exist`. The allocated program has garbage in place of the others.
    pub(super) fn write_results(
        &mut self,
        site: Site,
        Waiting(waiting): &Waiting,
        exists: impl Fn(usize) -> bool,
    ) {
        let inst = &self.listing[site];
        let values =
            waiting.iter().copied().chain(inst.repeated_results().flatten().map(|it| waiting[it]));
        for (index, (result, value)) in inst.results.iter().zip(values).enumerate() {
            for &side in self.sides(inst) {
                if let Some(place) = exists(index).then(|| self.operand(side, result)).flatten() {
                    self.on(side).copy(&[place], &[value]);
                    self.finish_write(side, inst, result);
                } else if let Some(location) = result
                    .held_in(self.target)
                    .filter(|_| side == Side::After || self.dump.is_some())
                {
                    let lost = self.machine.clobbered(&[location]);
                    self.on(side).undefine(&[lost]);
                    self.note_store(side, location, false);
                }
            }
        }
    }

    /// What follows from a write of `result`, beside its own bits.
    #[inline]
    fn finish_write(&mut self, side: Side, inst: &Inst, result: &Operand) {
        if self.dump.is_some() {
            self.show_reserved_write(result);
        }
        match (self.location(side, result), result) {
            (Some(location), _) if location.register().is_some() => {
                let written = self.machine.written(location);
                let pair = self.on(side);
                written.zeroed.iter().for_each(|&(place, zeros)| pair.copy(&[place], &[zeros]));
                written.spoiled.iter().for_each(|&place| pair.undefine(&[place]));
            }
            (Some(at), _) => {
                self.note_store(side, at, !self.listing.is_masked(self.target, inst, result))
            }
            (None, Operand::Virtual(result)) if side == Side::Before => {
                self.note_reference(result.vreg)
            }
            _ => {}
        }
    }

    /// Asserts that each access through a register goes to its guessed offset.
    pub(super) fn assert_addresses(&mut self, site: Site, only_late: bool) {
        let Some(frame) =
            self.frame_address.filter(|_| self.listing[site].status != Status::Removed)
        else {
            return;
        };
        let (written, plain) = (&self.as_written[site], &self.listing[site]);
        let operands = written.operands().filter(|it| it.location().is_some());
        let is_late = operands.map(|it| it.constraints().late).chain(std::iter::repeat(false));
        for ((written, plain), is_late) in written.accesses().zip(plain.accesses()).zip(is_late) {
            let (address, offset) =
                (written.address().filter(|_| is_late || !only_late), plain.frame_offset());
            let Some(((base, displacement), offset)) = address.zip(offset) else { continue };
            let (base, width) =
                (self.machine.place(self.target.whole(base)), self.machine.pair.width(frame));
            let (distance, sum) =
                (i64::from(offset) - i64::from(displacement), self.temporary(usize::MAX, width));
            let pair = self.on(Side::After);
            if distance != 0 {
                let distance = pair.constant(&Integer::from(distance).to_bits(width));
                pair.apply(pair.known(Known::Add), &[sum], &[frame, distance]);
            }
            pair.assert(if distance == 0 { frame } else { sum }, base);
        }
    }
}
