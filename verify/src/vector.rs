//! Which operands have a value in each lane, in a function with an execution mask.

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

    /// Whether `inst` reads or writes `operand` in some lanes only: in those of its
    /// [reach](crate::Clauses::reach), or else in the active ones. Never, without a mask.
    pub fn is_masked(&self, target: &Target, inst: &Inst, operand: &Operand) -> bool {
        let as_others = || inst.operands().filter_map(|it| self.is_vector(target, it)).max();
        self.mask.is_some()
            && operand.as_constant().is_none()
            && self.is_vector(target, operand).or_else(as_others).unwrap_or(true)
    }

    /// Whether `inst` reads the mask: all that has effects does, and all that makes a scalar of vectors.
    pub fn reads_mask(&self, target: &Target, inst: &Inst) -> bool {
        let is_masked = |it| self.is_masked(target, inst, it);
        let crosses = || inst.operands().any(is_masked) && !inst.results.iter().all(is_masked);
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
        match inst.opcode.known() {
            Some(_) if inst.inputs.iter().any(is_masked) => inst.results.iter().any(is_scalar),
            _ => inst.results.iter().any(|it| is_masked(it) && is_scalar(it)),
        }
    }
}
