//! How each program reads and writes an operand, and what clobbers and safepoints destroy.

use super::{How, Trace, Write};
use crate::explain::ledger::{Ledger, Part, Piece, Segment, WriteId, bits_of};
use crate::explain::places::{self, Places, Ranges};
use crate::explain::values::{Origin, ValueId};
use regproof_verify::{Constant, Inst, Integer, Location, Operand, PReg, Status, VReg};
use std::ops::Range;

impl Trace<'_> {
    /// Where the allocated program has `operand`.
    pub(in crate::explain) fn held_in(&self, operand: &Operand) -> Option<Location> {
        match *operand {
            Operand::Physical(reg) => Some(self.target.whole(reg)),
            _ => operand.location(),
        }
    }

    /// The addresses at which the original has `operand`.
    pub(in crate::explain) fn original_bits(&self, operand: &Operand) -> Ranges {
        match operand {
            Operand::Virtual(it) => {
                vec![places::of_vreg(it, self.listing.vreg_width(self.target, it.vreg))]
            }
            Operand::Physical(reg) => self.places.of(self.target.whole(*reg)),
            _ => Ranges::new(),
        }
    }

    /// Whether each read of `location` may give a new value, so that it holds none.
    fn is_volatile(&self, location: Location) -> bool {
        let Some(register) = location.register().map(|reg| &self.target[reg]) else { return false };
        let own = self.places.of(location);
        let mut reserved = self.listing.reserved.iter().flat_map(|&it| self.places.of(it));
        let overlaps =
            |it: Range<u64>| own.iter().any(|own| own.start < it.end && it.start < own.end);
        !register.is_stable() && (register.is_reserved() || reserved.any(overlaps))
    }

    /// What `location` reads as, if that is not what was last written there.
    fn unstored(&mut self, location: Location) -> Option<Vec<Piece>> {
        let register = location.register().map(|reg| &self.target[reg]);
        let value = match register.and_then(|it| it.constant()) {
            Some(bits) => self.values.constant(Constant::Int(Integer::unsigned(bits))),
            None if self.is_volatile(location) || location.address().is_some() => {
                self.values.fresh(Origin::Result(regproof_verify::Known::Copy.into()))
            }
            None => return None,
        };
        Some(vec![Piece::new(value, location.bits().lo().into(), location.width().into())])
    }

    pub(super) fn read_location(&mut self, location: Location) -> Vec<Piece> {
        self.unstored(location).unwrap_or_else(|| self.machine.read(&self.places.of(location)))
    }

    /// A constant is `width` bits wide.
    pub(super) fn read_original(&mut self, operand: &Operand, width: u32) -> Vec<Piece> {
        let unstored = match operand {
            Operand::Constant(it) => {
                Some(vec![Piece::new(self.values.constant(it.clone()), 0, width.into())])
            }
            &Operand::Physical(reg) => self.unstored(self.target.whole(reg)),
            _ => None,
        };
        let mut value =
            unstored.unwrap_or_else(|| self.original.read(&self.original_bits(operand)));
        for Piece { part, .. } in &mut value {
            // A vreg that nothing has written has no entry value.
            if part.value == ValueId::ENTRY && Places::vreg_at(part.lo).is_some() {
                part.value = ValueId::GARBAGE;
            }
        }
        value
    }

    fn record(&mut self, how: How, location: Option<Location>) -> WriteId {
        self.writes.push(Write { step: self.steps.len() - 1, how, location });
        WriteId(self.writes.len() - 1)
    }

    pub(super) fn write_original(&mut self, operand: &Operand, value: &[Piece], how: How) {
        let (write, ranges) = (self.record(how, None), self.original_bits(operand));
        spread(&mut self.original, &ranges, value, write);
        match *operand {
            Operand::Virtual(ref it) if self.listing[it.vreg].is_relocated() => {
                self.note_references(value)
            }
            Operand::Physical(reg) => {
                for (range, left) in self.beside(self.target.whole(reg)) {
                    self.original.write(&range, &[left], write);
                }
            }
            _ => {}
        }
    }

    /// Writes the result with this index.
    pub(super) fn write_machine(&mut self, location: Location, value: &[Piece], index: usize) {
        let is_constant = |reg: PReg| self.target[reg].constant().is_some();
        if location.register().is_some_and(is_constant) || self.is_volatile(location) {
            return;
        }
        let write = self.record(How::Result(index), Some(location));
        spread(&mut self.machine, &self.places.of(location), value, write);
        for (range, left) in self.beside(location) {
            let write = self.record(How::Beside(index), Some(location));
            self.machine.write(&range, &[left], write);
        }
    }

    /// The other bits that a write of `location` changes, with what it leaves there.
    fn beside(&self, location: Location) -> Vec<(Range<u64>, Piece)> {
        let Some(register) = location.register().map(|reg| &self.target[reg]) else {
            return Vec::new();
        };
        let own = places::ranges(register.occupied());
        let is_own_root = |address| {
            let root = self.places.register_at(address);
            own.iter().any(|range| self.places.register_at(range.start) == root)
        };
        let mut changed = Vec::new();
        for written in places::ranges(register.written()) {
            let inside = own.iter().filter(|own| written.contains(&own.start));
            let mut start = written.start;
            for hole in inside.chain([&(written.end..written.end)]) {
                let value = if is_own_root(start) { ValueId::CLEARED } else { ValueId::GARBAGE };
                let applies = value == ValueId::GARBAGE || location.width() == register.width();
                if start < hole.start && applies {
                    changed.push((start..hole.start, Piece::new(value, start, hole.start - start)));
                }
                start = hole.end;
            }
        }
        changed
    }

    /// Every bit that a write of `location` changes.
    fn changed_by(&self, location: Location) -> Ranges {
        let beside = self.beside(location).into_iter().map(|(range, _)| range);
        self.places.of(location).into_iter().chain(beside).collect()
    }

    pub(super) fn lose(&mut self, location: Location, how: How) {
        let write = self.record(how, Some(location));
        self.changed_by(location).iter().for_each(|range| self.machine.lose(range, write));
    }

    pub(super) fn clobber(&mut self, inst: &Inst) {
        for &location in &inst.clobbers {
            let write = self.record(How::Clobber, Some(location));
            for range in self.changed_by(location) {
                if inst.status != Status::Inserted {
                    self.original.lose(&range, write);
                }
                if inst.status != Status::Removed {
                    self.machine.lose(&range, write);
                }
            }
        }
    }

    fn note_references(&mut self, value: &[Piece]) {
        for part in value.iter().map(|piece| piece.part) {
            let origin = self.values.origin(part.value);
            let can_move = matches!(origin, Origin::Entry | Origin::Result(_) | Origin::Stale(_));
            if can_move && !self.is_reference(part) {
                self.references.entry(part.value).or_default().push(part);
            }
        }
    }

    pub(super) fn is_reference(&self, part: Part) -> bool {
        self.references.get(&part.value).is_some_and(|all| all.iter().any(|it| it.overlaps(part)))
    }

    /// At a safepoint a reference stays the same value in the roots and in `ref` vregs, and goes
    /// stale elsewhere.
    pub(super) fn collect(&mut self, inst: &Inst) {
        if !inst.safepoint {
            return;
        }
        self.collections += 1;
        let mut updated = rustc_hash::FxHashSet::default();
        for root in
            inst.roots.iter().copied().chain(inst.clauses().derived.iter().map(|it| it.pointer))
        {
            let (write, ranges) = (self.record(How::Moved, Some(root)), self.places.of(root));
            let value = self.machine.read(&ranges);
            self.note_references(&value);
            spread(&mut self.machine, &ranges, &value, write);
            updated.insert(write);
        }
        let is_reference = |held: &&Segment| self.is_reference(held.piece.part);
        let is_updated = |at| Places::vreg_at(at).is_some_and(|it| self.listing[it].is_relocated());
        let in_machine = self.machine.current().filter(|it| !updated.contains(&it.start));
        let in_machine: Vec<_> = in_machine.filter(is_reference).copied().collect();
        let in_original = self.original.current().filter(|it| !is_updated(it.at));
        let in_original: Vec<_> = in_original.filter(is_reference).copied().collect();
        for held in in_machine {
            let (stale, write) = self.left_behind(&held);
            self.machine.write(&held.range(), &[stale], write);
        }
        for held in in_original {
            let (stale, write) = self.left_behind(&held);
            self.original.write(&held.range(), &[stale], write);
        }
    }

    /// What `held` is once this collection has passed it by.
    fn left_behind(&mut self, held: &Segment) -> (Piece, WriteId) {
        let Piece { part, name, .. } = held.piece;
        let value =
            self.values.apply((Origin::Stale(part.value), Vec::new(), vec![self.collections]));
        let write = self.record(How::LeftBehind, self.writes[held.start.0].location);
        (Piece { part: Part { value, ..part }, from: None, name }, write)
    }

    /// Scratch vregs become undefined, as a procedure starts.
    pub(super) fn forget_scratch(&mut self) {
        let write = self.record(How::Clobber, None);
        for vreg in (0..self.listing.vregs.len()).map(VReg::new) {
            if self.listing[vreg].scratch {
                self.original.lose(&self.whole_vreg(vreg), write);
            }
        }
    }
}

/// Writes `value` over `ranges`. Where a rule is broken it may be too short, and garbage follows.
fn spread(ledger: &mut Ledger, ranges: &[Range<u64>], value: &[Piece], write: WriteId) {
    let mut lo = 0;
    for range in ranges {
        let len = range.end - range.start;
        let mut pieces = bits_of(value, lo..lo + len);
        let missing = len - pieces.iter().map(|piece| piece.part.len).sum::<u64>();
        pieces.extend((missing > 0).then(|| Piece::new(ValueId::GARBAGE, 0, missing)));
        ledger.write(range, &pieces, write);
        lo += len;
    }
}
