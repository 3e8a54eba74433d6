//! What an instruction may say of its inputs: that two commute or share a place, that one is
//! ignored, or that one is a literal.
//!
//! Invariant: none of it asks for more registers than the instruction needed before.

use super::Builder;
use super::opaque::effect;
use crate::Feature::*;
use crate::Values;
use regproof_verify::{Function, Inst, Known, Opcode, Operand, VirtualOperand};
use rustc_hash::FxHashMap;

impl Builder<'_, '_> {
    /// `t ^ t` or the like, often of a value that is undefined.
    pub(super) fn zeroing_idiom(&mut self) -> Option<()> {
        let undefined = if self.sometimes(Undefined, 50) { self.undefined_value() } else { None };
        self.begin();
        let vreg = undefined.or_else(|| self.pick())?;
        self.input(vreg)?;
        self.draft.inputs.extend_from_within(..);
        self.result(self.value(vreg).pool)?;
        let results = self.draft.results.iter_mut().filter_map(Operand::as_virtual_mut);
        results.for_each(|it| it.constraints.early &= it.constraints.tied.is_none());
        self.clobber_flags(50);
        let opcode = match self.sometimes(KnownOpcodes, 50) {
            true => self.dice.one_of([Known::Xor, Known::Sub]).into(),
            false => effect("clear"),
        };
        self.emit(opcode);
        let inst = self.function[self.block].insts.last_mut()?;
        if inst.opcode.known().is_none() || self.dice.chance(50) {
            inst.clauses_mut().same.push((0, 1));
        }
        Some(())
    }

    fn undefined_value(&mut self) -> Option<regproof_verify::VReg> {
        self.begin();
        let pool = self.palette.any_pool(&mut self.dice);
        self.result_bits(None, pool, None)?;
        let vreg = *self.append(Known::Undef.into(), self.style.window).first()?;
        self.scope.push(vreg, 1);
        Some(vreg)
    }

    pub(super) fn what_inputs_allow(&mut self) {
        self.spare_undefined_cancellations();
        if self.on.has(Commutative) || self.on.has(IgnoredInputs) {
            self.commuting_and_ignored();
        }
        if self.on.has(Literals) {
            self.literals();
        }
    }

    /// `t ^ t` of undefined bits needs one place, so it stays only where it may and can have one.
    fn spare_undefined_cancellations(&mut self) {
        let (function, may_share) = (&self.function, self.on.has(SamePlace));
        let cancelling =
            function.insts().filter(|(_, it)| it.cancels_itself() && !(may_share && can_share(it)));
        let mut sites: Vec<_> = cancelling.map(|(site, _)| site).collect();
        if !sites.is_empty() {
            let values = Values::new(self.target, function);
            sites.retain(|&site| values.cancels_undefined(&function[site]));
        }
        sites.into_iter().for_each(|site| self.function[site].opcode = Known::Add.into());
    }

    /// An opaque pure operation is the same wherever it stands, so it gets a name for each choice.
    fn commuting_and_ignored(&mut self) {
        use Known::*;
        let Function { blocks, vregs, .. } = &mut self.function;
        for inst in blocks.iter_mut().flat_map(|block| &mut block.insts) {
            let kind =
                |it: &VirtualOperand| (vregs[it.vreg.index()].class, it.bits.map(|it| it.width()));
            let kinds: Vec<_> =
                inst.inputs.iter().take(3).map(|it| it.as_virtual().map(kind)).collect();
            let is_opaque = matches!(inst.opcode, Opcode::Pure(_) | Opcode::Effect(_));
            let may_commute = self.on.has(Commutative)
                && (is_opaque
                    || matches!(
                        inst.opcode.known(),
                        Some(Add | Mul | And | Or | Xor | Smul | Umul)
                    ))
                && matches!(kinds[..], [Some(a), Some(b), ..] if a == b)
                && !inst.safepoint;
            let ignorable = self.dice.below(kinds.len());
            let may_ignore = self.on.has(IgnoredInputs)
                && is_opaque
                && kinds.get(ignorable).is_some_and(Option::is_some);
            let suffix = if may_commute && inst.clauses().same.is_empty() && self.dice.chance(70) {
                inst.clauses_mut().commutes = Some((0, 1));
                "commuting".into()
            } else if may_ignore && self.dice.chance(12) {
                inst.clauses_mut().ignores.push(ignorable as u16);
                format!("without{ignorable}")
            } else {
                continue;
            };
            if let Opcode::Pure(name) = &mut inst.opcode {
                *name = format!("{name}.{suffix}").into();
            }
        }
    }

    /// Puts literals in place of some inputs whose vregs have other readers.
    fn literals(&mut self) {
        let mut reads = FxHashMap::<_, usize>::default();
        let inputs = self.function.insts().flat_map(|(_, inst)| &inst.inputs);
        inputs
            .filter_map(Operand::as_virtual)
            .for_each(|it| *reads.entry(it.vreg).or_default() += 1);
        let sites: Vec<_> = self.function.insts().map(|(site, _)| site).collect();
        for site in sites {
            let inst = &self.function[site];
            let index = self.dice.below(inst.inputs.len());
            let moves_bits = inst.opcode.known().is_some_and(Known::carries_undefined);
            let Some(input) = inst.inputs.get(index).and_then(Operand::as_virtual) else {
                continue;
            };
            let (vreg, info) = (input.vreg, &self.function[input.vreg]);
            // Two reads of one vreg may be counting on one register.
            let is_alone = inst
                .inputs
                .iter()
                .filter_map(Operand::as_virtual)
                .filter(|it| it.vreg == vreg)
                .count()
                == 1;
            let may_go = is_alone
                && input.bits.is_none()
                && !moves_bits
                && !info.stays_in_registers()
                && reads[&vreg] > 1;
            if may_go && self.dice.chance(20) {
                reads.entry(vreg).and_modify(|count| *count -= 1);
                let literal = self.function.add_vreg(self.function[vreg].class);
                self.function[literal].literal = Some(self.constant(self.width(vreg)).into());
                self.function[site].inputs[index]
                    .as_virtual_mut()
                    .into_iter()
                    .for_each(|it| it.vreg = literal);
            }
        }
    }
}

/// Whether the two inputs of `inst` ask the same of their places, and one place will do for both.
fn can_share(inst: &Inst) -> bool {
    let mut results = inst.results.iter().filter_map(Operand::as_virtual);
    inst.inputs[0] == inst.inputs[1]
        && !results.any(|it| it.constraints.early && it.constraints.tied.is_some())
}
