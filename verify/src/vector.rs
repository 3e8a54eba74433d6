//! Which operands have a value in each lane, in a function with an execution mask.

use crate::reserved::Reserved;
use crate::{Function, Inst, Location, Operand, Span, Target};

impl Target {
    /// Whether `location` is a register of a vector bank.
    pub fn is_vector(&self, location: Location) -> bool {
        location.register().is_some_and(|reg| self.banks_of(reg).any(|it| self[it].is_vector()))
    }

    /// Whether the bits are of the frame or of a vector register.
    pub(crate) fn has_lanes(&self, span: Span) -> bool {
        span.frame_position().is_some() || self.is_vector(self.whole(self.root_register(span)))
    }
}

impl Function {
    /// Whether `operand` is a vector or a scalar. None for a constant, and for bare frame bytes.
    pub(crate) fn is_vector(&self, target: &Target, operand: &Operand) -> Option<bool> {
        let in_register = operand.held_in(target).filter(|at| !at.is_frame());
        let by_class = operand.as_virtual().map(|it| !target.is_scalar(self[it.vreg].class));
        in_register.map(|at| target.is_vector(at)).max(by_class)
    }

    /// Whether `operand` is a scalar vreg. That has one value in the original, wherever it is put.
    pub(crate) fn is_scalar_vreg(&self, target: &Target, operand: &Operand) -> bool {
        operand.as_virtual().is_some_and(|it| target.is_scalar(self[it.vreg].class))
    }

    /// Whether the original's `inst` makes a scalar of `input` by a known opcode, and so takes it in any lane.
    pub(crate) fn reads_as_scalar(&self, target: &Target, inst: &Inst, input: &Operand) -> bool {
        let is_scalar = |it| self.is_scalar_vreg(target, it);
        inst.opcode.known().is_some() && is_scalar(input) && inst.results.iter().any(is_scalar)
    }

    /// Whether `inst` reads or writes `operand` in some lanes only: in those of its
    /// [reach](crate::Clauses::reach), or else in the active ones. Never, without a mask.
    pub fn is_masked(&self, target: &Target, inst: &Inst, operand: &Operand) -> bool {
        let as_others = || inst.operands().filter_map(|it| self.is_vector(target, it)).max();
        self.mask.is_some()
            && operand.as_constant().is_none()
            && self.is_vector(target, operand).or_else(as_others).unwrap_or(true)
    }

    /// Whether `inst` reads the mask: all that has effects does, and all that makes a scalar or a choice of vectors.
    pub fn reads_mask(&self, target: &Target, inst: &Inst) -> bool {
        let is_masked = |it| self.is_masked(target, inst, it);
        let gives_one = || {
            inst.results.is_empty() || inst.results.iter().any(|it| self.is_scalar_vreg(target, it))
        };
        let crosses = || {
            inst.operands().any(is_masked) && !inst.results.iter().all(is_masked)
                || inst.inputs.iter().any(is_masked) && gives_one()
        };
        self.mask.is_some()
            && (!inst.opcode.is_pure() || inst.opcode.known().is_none() && crosses())
    }

    /// Whether `inst` is a known opcode that would give a scalar a value for each lane.
    pub(crate) fn makes_a_scalar_of_lanes(&self, target: &Target, inst: &Inst) -> bool {
        let is_masked = |it| self.is_masked(target, inst, it);
        let is_scalar = |it| {
            !is_masked(it)
                || !it.held_in(target).is_none_or(|at| at.is_frame() || target.is_vector(at))
        };
        let takes_lanes = |result| {
            let feeds = |input| inst.partner(input).is_none_or(|it| it == result);
            let mut inputs = inst.inputs.iter().enumerate();
            inst.opcode.known().is_some() && inputs.any(|(index, it)| is_masked(it) && feeds(index))
        };
        let mut results = inst.results.iter().enumerate();
        results.any(|(index, it)| is_scalar(it) && (is_masked(it) || takes_lanes(index)))
    }

    /// Whether `inst` writes something volatile in some lanes only, so that its mask can be seen.
    pub(crate) fn shows_lanes(&self, target: &Target, reserved: &Reserved, inst: &Inst) -> bool {
        inst.results.iter().any(|it| {
            self.is_masked(target, inst, it)
                && it.held_in(target).is_some_and(|at| reserved.is_volatile(at))
        })
    }
}
