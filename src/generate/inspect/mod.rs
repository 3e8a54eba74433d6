//! Finds which features occur in a function, by looking at it and at nothing else.

mod flow;
#[cfg(test)]
mod tests;
mod values;

use super::tables::{ClassFacts, copies_both_ways};
use super::units::RegUnits;
use crate::Feature::{self, *};
use crate::{Features, Values};
use regproof_verify::{
    ClassId, Function, Inst, Known, Location, Opcode, Operand, PReg, Status, Target, VirtualOperand,
};
use std::collections::BTreeSet;

impl Features {
    /// The features that occur in `function`, which must be valid for `target`.
    ///
    /// Inserted code is ignored, so a listing has the features of its original.
    pub fn of(target: &Target, function: &Function) -> Self {
        let reserved = function.reserved.iter().filter_map(|location| location.register());
        let reserved = reserved.chain(function.stable.iter().copied());
        let mut reserved_bits = RegUnits::default();
        reserved.for_each(|reg| reserved_bits.insert(target[reg].occupied()));
        let mut survey = Survey {
            target,
            function,
            reserved_bits,
            constraint_classes: BTreeSet::new(),
            found: Self::NONE,
        };
        survey.header();
        function.blocks.iter().flat_map(original).for_each(|inst| survey.inst(inst));
        survey.cancellations();
        survey.classes();
        let dominators = survey.flow();
        survey.values(&dominators);
        survey.found
    }
}

fn original(block: &regproof_verify::Block) -> impl Iterator<Item = &Inst> {
    block.insts.iter().filter(|inst| inst.status != Status::Inserted)
}

struct Survey<'a> {
    target: &'a Target,
    function: &'a Function,
    /// The register bits that the function reserves.
    reserved_bits: RegUnits,
    constraint_classes: BTreeSet<ClassId>,
    found: Features,
}

impl Survey<'_> {
    fn note(&mut self, feature: Feature, occurs: bool) {
        if occurs {
            self.found = self.found.with(feature);
        }
    }

    fn header(&mut self) {
        let (target, function) = (self.target, self.function);
        for param in &function.params {
            let reg = param.location.register();
            self.note(Params, reg.is_some());
            self.note(Preloads, target.preloads().any(|(_, preload)| Some(preload) == reg));
            self.required_place(param.location);
        }
        for &reg in &function.preserves {
            self.note(Preserves, true);
            self.required_place(target.whole(reg));
        }
        for location in &function.reserved {
            self.note(if location.is_frame() { ReservedFrame } else { FunctionReserved }, true);
        }
        self.note(PressureLimits, !function.limits.is_empty());
        self.note(Lowered, function.lowered);
        self.note(Divergence, function.mask.is_some());
        self.note(Pushes, function.pushes);
        self.note(FramePointer, !function.stable.is_empty());
        self.note(SlotPairs, target.pairs().len() > 0);
        self.note(ImplicitClobbers, target.has_implicit_clobbers());
        for vreg in &function.vregs {
            self.note(Procedures, vreg.scratch);
            self.note(Counters, vreg.counter);
            self.note(Safepoints, vreg.reference);
            self.note(DerivedPointers, vreg.derived_from.is_some());
            self.note(Literals, vreg.literal.is_some());
            self.note(Pinned, vreg.pinned.is_some());
            self.note(NoSpill, vreg.no_spill);
            self.note(PlacementHints, vreg.msg_addr || vreg.msg_data || vreg.buffer_addr);
        }
    }

    fn required_place(&mut self, location: Location) {
        match location.register() {
            Some(reg) => self.note(UnallocatableRegisters, self.target[reg].is_unallocatable()),
            None => self.note(StackArgs, true),
        }
    }

    fn inst(&mut self, inst: &Inst) {
        match &inst.opcode {
            Opcode::Known(Known::Copy | Known::Swap) => self.note(Copies, true),
            Opcode::Known(Known::Undef) => self.note(Undefined, true),
            Opcode::Known(Known::Imm) | Opcode::Pure(_) => self.note(Rematerialisable, true),
            Opcode::Known(_) => self.note(KnownOpcodes, true),
            Opcode::TailCall => self.note(TailCalls, true),
            other => self.note(Calls, matches!(other.name(), "call" | "invoke")),
        }
        self.note(Safepoints, inst.safepoint);
        let clauses = inst.clauses();
        self.note(Commutative, clauses.commutes.is_some());
        self.note(SamePlace, !clauses.same.is_empty());
        self.note(IgnoredInputs, !clauses.ignores.is_empty());
        self.note(MemoryRegions, !clauses.reads.is_empty() || clauses.writes.is_some());
        self.note(ManyOperands, inst.inputs.len() + inst.results.len() >= 100);
        for &clobber in &inst.clobbers {
            self.note(if clobber.is_frame() { StackArgs } else { Clobbers }, true);
            self.note(
                OverlappingClasses,
                !clobber.is_frame() && self.target.as_whole(clobber).is_none(),
            );
        }
        for operand in inst.operands() {
            match operand {
                Operand::Virtual(operand) => self.virtual_operand(operand),
                Operand::Physical(reg) => self.note(self.kind_of_name(*reg), true),
                _ => {}
            }
        }
    }

    fn cancellations(&mut self) {
        let mut cancelling = self
            .function
            .blocks
            .iter()
            .flat_map(original)
            .filter(|it| it.cancels_itself())
            .peekable();
        if cancelling.peek().is_some() {
            let stripped = self.function.stripped();
            let values = Values::new(self.target, &stripped);
            self.note(SamePlace, cancelling.any(|inst| values.cancels_undefined(inst)));
        }
    }

    fn kind_of_name(&self, reg: PReg) -> Feature {
        let register = &self.target[reg];
        if register.has_constant_bits() {
            ConstantRegisters
        } else if register.is_reserved() || self.reserved_bits.overlaps(register.occupied()) {
            ReservedRegisters
        } else if register.is_unallocatable() {
            UnallocatableRegisters
        } else {
            NamedRegisters
        }
    }

    fn virtual_operand(&mut self, operand: &VirtualOperand) {
        let (target, constraints) = (self.target, operand.constraints);
        self.note(PartialOperands, operand.bits.is_some());
        if let Some(fixed) = constraints.fixed {
            self.note(Fixed, !fixed.is_frame());
            self.required_place(fixed);
        }
        if let Some(class) = constraints.class {
            let own = target[self.function[operand.vreg].class].members();
            let prefix = own.starts_with(target[class].members());
            self.note(if prefix { ClassPrefix } else { ClassConstraint }, true);
            self.constraint_classes.insert(class);
        }
        self.note(Any, constraints.any);
        self.note(Stack, constraints.stack && !constraints.also);
        self.note(TwoPlaces, constraints.also);
        self.note(Const, constraints.constant);
        self.note(FoldedLoads, constraints.memory);
        self.note(Tied, constraints.tied.is_some());
        self.note(Early, constraints.early);
        self.note(Late, constraints.late);
    }

    fn classes(&mut self) {
        let target = self.target;
        let of_vregs: BTreeSet<ClassId> =
            self.function.vregs.iter().map(|vreg| vreg.class).collect();
        self.note(SeveralClasses, of_vregs.len() > 1);
        self.note(OverlappingClasses, of_vregs.len() > 3);
        let used: Vec<(bool, ClassFacts)> = (of_vregs.union(&self.constraint_classes))
            .map(|class| (of_vregs.contains(class), ClassFacts::new(target, *class)))
            .collect();
        for (index, (has_vregs, facts)) in used.iter().enumerate() {
            self.note(ConstantRegisters, facts.has_constant);
            self.note(CopyRules, !facts.direct);
            self.note(OverlappingClasses, *has_vregs && facts.overlaps_itself);
            for (other_has_vregs, other) in &used[..index] {
                self.note(CopyRules, !copies_both_ways(target, &facts.samples, &other.samples));
                let both = *has_vregs && *other_has_vregs;
                self.note(OverlappingClasses, both && facts.footprint.intersects(&other.footprint));
            }
        }
    }
}
