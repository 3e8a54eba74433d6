//! Makes some vregs of a finished function references, and some instructions safepoints.
//!
//! Invariant: a reference is defined wherever it is read, and is only ever accessed whole. So an
//! allocator can list every copy of a live one as a root, and has no slot to clear first.

use super::Builder;
use super::opaque::effect;
use crate::Feature::*;
use crate::Values;
use regproof_verify::{Function, Inst, Known, Opcode, Operand, VReg};

/// Narrower references would too often be equal by chance.
const NARROWEST: u32 = 16;

impl Builder<'_, '_> {
    pub(super) fn references_and_safepoints(&mut self) {
        if self.on.has(Safepoints) {
            self.mark_references();
            self.mark_derived_pointers();
            self.mark_safepoints();
        }
    }

    fn mark_references(&mut self) {
        let pools = &self.palette.pools[..self.palette.vreg_pools];
        let pool = pools.iter().find(|pool| pool.direct && pool.width >= NARROWEST);
        let Some(width) = pool.map(|pool| pool.width) else { return };
        let percent = self.dice.one_of([70, 100, 35]);
        let values = Values::new(self.target, &self.function);
        let chosen = (0..self.function.vregs.len()).map(VReg::new).map(|vreg| {
            let (info, pool) = (&self.function[vreg], &pools[self.scope.values[vreg.index()].pool]);
            pool.direct
                && pool.width == width
                && !info.scratch
                && self.scope.return_address != Some(vreg)
                && !values.may_be_undefined(vreg, None)
                && self.dice.chance(percent)
        });
        let mut chosen: Vec<bool> = chosen.collect();
        let mut copies = copies_among(&self.function, &mut chosen);
        // No integer becomes a reference by being copied.
        copies.sort_unstable();
        let mut integers: Vec<usize> = (0..chosen.len()).filter(|&vreg| !chosen[vreg]).collect();
        while let Some(from) = integers.pop() {
            let own = &copies[copies.partition_point(|copy| copy.0.index() < from)..];
            for (_, to) in own.iter().take_while(|copy| copy.0.index() == from) {
                integers.extend(std::mem::take(&mut chosen[to.index()]).then_some(to.index()));
            }
        }
        self.function.vregs.iter_mut().zip(chosen).for_each(|(info, it)| info.reference = it);
    }

    /// Some results that are computed from a reference point into its object. Each is written once,
    /// as its base is, and is defined wherever it is read and only ever accessed whole.
    fn mark_derived_pointers(&mut self) {
        if !self.on.has(DerivedPointers) {
            return;
        }
        let (function, values) = (&self.function, Values::new(self.target, &self.function));
        let mut is_whole = vec![true; function.vregs.len()];
        copies_among(function, &mut is_whole);
        let derived = (0..function.vregs.len()).map(VReg::new).filter_map(|vreg| {
            let (info, inst) = (&function[vreg], &function[values.definition(vreg)?]);
            let inputs = inst.inputs.iter().filter_map(Operand::as_virtual);
            let base = inputs
                .map(|input| input.vreg)
                .find(|&base| function[base].reference && values.is_written_once(base))?;
            let pool = &self.palette.pools[self.scope.values[vreg.index()].pool];
            let suits = pool.direct
                && pool.width == function.vreg_width(self.target, base)
                && is_whole[vreg.index()]
                && !(info.reference || info.scratch || values.may_be_undefined(vreg, None));
            (suits && self.dice.chance(70)).then_some((vreg, base))
        });
        for (vreg, base) in derived.collect::<Vec<_>>() {
            self.function[vreg].derived_from = Some(base);
        }
    }

    fn mark_safepoints(&mut self) {
        let percent = self.dice.one_of([15, 5, 40]);
        let first = usize::from(self.function.has_several_entries());
        for block in &mut self.function.blocks[first..] {
            if self.dice.chance(percent) {
                let poll = Inst::new(effect("safepoint"), Vec::new(), Vec::new());
                block.insts.insert(self.dice.below(block.insts.len()), poll);
            }
            for inst in block.insts.iter_mut().filter(|it| matches!(it.opcode, Opcode::Effect(_))) {
                inst.safepoint = match inst.opcode.name() {
                    "safepoint" => true,
                    "call" | "invoke" | "statepoint" => self.dice.chance(80),
                    _ => self.dice.chance(percent),
                };
            }
        }
    }
}

/// Each copy from one vreg to another. A vreg that is accessed in part, or is pieced together from
/// other bits, is struck from `chosen`.
fn copies_among(function: &Function, chosen: &mut [bool]) -> Vec<(VReg, VReg)> {
    let (mut copies, mut struck) = (Vec::new(), Vec::new());
    let mut note = |to: VReg, from: Option<&Operand>| match from {
        Some(Operand::Constant(_)) => {}
        Some(Operand::Virtual(from)) => copies.push((from.vreg, to)),
        _ => struck.push(to),
    };
    for block in &function.blocks {
        for inst in &block.insts {
            for (index, result) in inst.results.iter().enumerate() {
                let Some(result) = result.as_virtual() else { continue };
                match inst.opcode.known() {
                    Some(Known::Copy) => note(result.vreg, inst.inputs.get(index)),
                    Some(Known::Swap) => {
                        let from = inst.inputs.get(index ^ 1);
                        note(result.vreg, from.filter(|from| from.as_constant().is_none()));
                    }
                    Some(known) if known.carries_undefined() => note(result.vreg, None),
                    _ => {}
                }
            }
        }
        for edge in &block.edges {
            function[edge.to]
                .params
                .iter()
                .zip(&edge.args)
                .for_each(|(&to, arg)| note(to, Some(arg)));
        }
    }
    let args = function.blocks.iter().flat_map(|block| &block.edges).flat_map(|edge| &edge.args);
    let operands = function.insts().flat_map(|(_, inst)| inst.operands()).chain(args);
    let parts = operands.filter_map(Operand::as_virtual).filter(|operand| operand.bits.is_some());
    parts.map(|part| part.vreg).chain(struck).for_each(|vreg| chosen[vreg.index()] = false);
    copies
}
