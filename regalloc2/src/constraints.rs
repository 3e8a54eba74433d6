//! Holds each allocation and each edit against what regalloc2 promises of it.
//!
//! Invariant: a place that passes is within the frame or the environment, and the results of an
//! instruction that passes are apart from each other and from its clobbers.

use crate::machine::{Machine, Misplaced};
use crate::reader::has_value;
use regalloc2::{
    Allocation, Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, RegClass,
};
use std::ops::Range;

pub(crate) struct Constraints<'a> {
    machine: &'a Machine,
    frame_slots: usize,
    /// For each register and then each slot, the latest result to be in it: the number of its
    /// instruction among those that were checked, and its index there.
    results: Vec<(u32, u32)>,
    checked: u32,
}

impl<'a> Constraints<'a> {
    pub(crate) fn new(machine: &'a Machine, frame_slots: usize) -> Self {
        Self { machine, frame_slots, results: vec![(0, 0); PReg::NUM_INDEX], checked: 0 }
    }

    /// Whether a value of `class` may be in `at` at all.
    #[inline]
    pub(crate) fn place(&self, at: Allocation, class: RegClass) -> Result<(), Misplaced> {
        let machine = self.machine;
        machine.has_place(at, class)?;
        match (at.as_reg(), at.as_stack().map(|slot| machine.slots(slot.index(), class))) {
            (Some(reg), _) if machine.on_stack.contains(reg) && !machine.fixed.contains(reg) => {
                Err(("frame-size", "which is a fixed stack slot that no operand names"))
            }
            (_, Some(slots)) if slots.start < 0 || slots.end as usize > self.frame_slots => {
                Err(("frame-size", "which lies outside the frame"))
            }
            (_, Some(slots)) if slots.start.trailing_zeros() < slots.len().trailing_zeros() => {
                Err(("alignment", "which is not aligned to its size"))
            }
            _ => Ok(()),
        }
    }

    /// Its positions in `results`.
    #[inline]
    fn units(&self, at: Allocation, class: RegClass) -> Range<usize> {
        let Some(slot) = at.as_stack() else { return at.index()..at.index() + 1 };
        let slots = self.machine.slots(slot.index(), class);
        PReg::NUM_INDEX + slots.start as usize..PReg::NUM_INDEX + slots.end as usize
    }

    #[inline]
    fn operand(
        &self,
        operands: &[Operand],
        allocations: &[Allocation],
        index: usize,
    ) -> Result<(), Misplaced> {
        let (operand, at, machine) = (operands[index], allocations[index], self.machine);
        let is_allocatable = at.as_reg().is_some_and(|reg| machine.allocatable.contains(reg));
        // Most operands are in a register that does for them.
        let takes_any_register =
            matches!(operand.constraint(), OperandConstraint::Reg | OperandConstraint::Any);
        if is_allocatable & takes_any_register
            && at.as_reg().map(PReg::class) == Some(operand.class())
        {
            return Ok(());
        }
        let require = |holds: bool, misplaced| if holds { Ok(()) } else { Err(misplaced) };
        let in_register = || require(is_allocatable, ("class", "which is no allocatable register"));
        if has_value(operand) {
            machine.has_place(at, operand.class())?;
        }
        match operand.constraint() {
            OperandConstraint::Reg => return in_register(),
            OperandConstraint::Limit(limit) => {
                return in_register().and(require(
                    at.as_reg().is_some_and(|reg| reg.hw_enc() < limit),
                    ("class", "which is past its limit"),
                ));
            }
            OperandConstraint::FixedReg(reg) => {
                return require(at == Allocation::reg(reg), ("fixed", "which is another place"));
            }
            OperandConstraint::Reuse(input) => {
                require(at == allocations[input], ("tied", "and the input that it reuses is not"))?;
                return if matches!(operands[input].constraint(), OperandConstraint::FixedReg(_)) {
                    self.place(at, operand.class())
                } else {
                    in_register()
                };
            }
            _ if machine.register(at).is_none() => {}
            OperandConstraint::Any => return in_register(),
            OperandConstraint::Stack => return Err(("stack", "which is not on the stack")),
        }
        self.place(at, operand.class())
    }

    /// The error has the index of the operand at fault.
    #[inline]
    pub(crate) fn inst(
        &mut self,
        operands: &[Operand],
        allocations: &[Allocation],
        clobbers: PRegSet,
    ) -> Result<(), (usize, Misplaced)> {
        self.checked += 1;
        let is_in = |set: PRegSet, at: Allocation| at.as_reg().is_some_and(|reg| set.contains(reg));
        let mut has_early_or_late = false;
        for (index, (&operand, &at)) in operands.iter().zip(allocations).enumerate() {
            self.operand(operands, allocations, index).map_err(|misplaced| (index, misplaced))?;
            let is_result = operand.kind() == OperandKind::Def;
            has_early_or_late |= is_result == (operand.pos() == OperandPos::Early);
            if !(is_result && has_value(operand)) {
                continue;
            }
            // To regalloc2 a clobber is one more result, and not a step before the results.
            if is_in(clobbers, at) {
                return Err((index, ("results-overlap", "which is clobbered")));
            }
            let units = self.units(at, operand.class());
            self.results.resize(self.results.len().max(units.end), (0, 0));
            for result in &mut self.results[units] {
                if std::mem::replace(result, (self.checked, index as u32)).0 == self.checked {
                    return Err((index, ("results-overlap", "which another result has too")));
                }
            }
        }
        let all = operands.iter().zip(allocations).enumerate().filter(|_| has_early_or_late);
        for (index, (&input, &at)) in
            all.filter(|(_, (it, _))| it.kind() == OperandKind::Use && has_value(**it))
        {
            let is_late = input.pos() == OperandPos::Late;
            if is_late && is_in(clobbers | self.machine.scratch, at) {
                return Err((index, ("late", "which is clobbered")));
            }
            let shared = self.units(at, input.class()).filter_map(|unit| self.results.get(unit));
            for result in shared.filter(|it| it.0 == self.checked).map(|it| it.1 as usize) {
                if operands[result].pos() == OperandPos::Early
                    && operands[result].constraint() != OperandConstraint::Reuse(index)
                {
                    return Err((result, ("early", "which an input has too")));
                } else if is_late {
                    return Err((index, ("late", "which a result has too")));
                }
            }
        }
        Ok(())
    }
}
