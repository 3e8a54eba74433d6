//! Does a load again where its result is used, or folds it into that use, within one block.

use super::{Rewriter, Source, is_tied_to};
use regproof_verify::{Block, Constant, Constraints, Inst, Opcode, Operand, VReg, VirtualOperand};

/// A use that is nearer to its load than this reads the register.
const FAR: usize = 3;
/// No more are remembered, which keeps a block's cost linear.
const MOST_LOADS: usize = 8;

/// The loads that would give the same again here: each one's result, and its position.
#[derive(Default)]
pub(super) struct Loads(Vec<(VReg, usize)>);

impl Loads {
    /// Goes past the instruction at `position`.
    pub(super) fn step(&mut self, rewriter: &Rewriter, block: &Block, position: usize) {
        let inst = &block.insts[position];
        let is_written = |vreg: VReg| vregs(&inst.results).any(|result| result.vreg == vreg);
        self.0.retain(|&(result, load)| {
            let load = &block.insts[load];
            let reads = &load.clauses().reads;
            !inst.safepoint
                && inst
                    .written_regions()
                    .is_some_and(|written| !written.iter().any(|it| reads.contains(it)))
                && !is_written(result)
                && !vregs(&load.inputs).any(|input| is_written(input.vreg))
        });
        if let Some(result) = rewriter.movable_load(inst).filter(|_| self.0.len() < MOST_LOADS) {
            self.0.push((result, position));
        }
    }
}

fn vregs(operands: &[Operand]) -> impl Iterator<Item = &VirtualOperand> {
    operands.iter().filter_map(Operand::as_virtual)
}

impl Rewriter<'_> {
    /// The result of `inst`, if that is a load which asks for nothing but registers.
    fn movable_load(&self, inst: &Inst) -> Option<VReg> {
        let [Operand::Virtual(result)] = &inst.results[..] else { return None };
        let is_plain = |it: &VirtualOperand| {
            let info = &self.original[it.vreg];
            it.bits.is_none()
                && it.constraints == Constraints::default()
                && !info.stays_in_registers()
                && info.literal.is_none()
                && !self.target[info.class].takes_immediates()
        };
        let lasts = |input: &Operand| match input {
            Operand::Virtual(it) => {
                is_plain(it)
                    && it.vreg != result.vreg
                    && !self.values.may_be_undefined(it.vreg, None)
            }
            other => other.as_constant().is_some(),
        };
        let clauses = inst.clauses();
        let is_load = matches!(inst.opcode, Opcode::Pure(_)) && !clauses.reads.is_empty();
        let says_more =
            clauses.commutes.is_some() || !clauses.same.is_empty() || !clauses.ignores.is_empty();
        let is_movable = is_load
            && !says_more
            && inst.clobbers.is_empty()
            && is_plain(result)
            && !self.original[result.vreg].is_relocated()
            && inst.inputs.iter().all(lasts);
        is_movable.then_some(result.vreg)
    }

    pub(super) fn reuse_loads(
        &mut self,
        loads: &Loads,
        block: &Block,
        position: usize,
        inst: &mut Inst,
        sources: &mut Vec<(usize, Source)>,
    ) {
        for index in 0..inst.inputs.len() {
            let Some(input) =
                inst.inputs[index].as_virtual().filter(|_| !inst.clauses().is_ignored(index))
            else {
                continue;
            };
            let Some(&(vreg, load)) = loads.0.iter().find(|load| load.0 == input.vreg) else {
                continue;
            };
            if input.constraints.memory && input.bits.is_none() && !is_tied_to(inst, index) {
                self.stats.count("folded-load");
                sources.push((index, Source::Folded { load, first: inst.inputs.len() }));
                inst.inputs[index] = Constant::from(0).into();
                inst.inputs.extend(vregs(&block.insts[load].inputs).cloned().map(Operand::from));
            } else if position - load >= FAR {
                self.stats.count("repeated-load");
                let again = self.add(self.original[vreg].class, block.insts[load].clone());
                inst.inputs[index]
                    .as_virtual_mut()
                    .into_iter()
                    .for_each(|input| input.vreg = again);
            }
        }
    }
}
