//! Removes and renames operands, and keeps what refers to them by position in step.

use super::PLAIN;
use regproof_verify::{Block, Function, Inst, Opcode, Operand, Status, VReg};

pub(super) fn vreg_of(operand: &Operand) -> Option<VReg> {
    operand.as_virtual().map(|operand| operand.vreg)
}

/// The opcode that takes any operands, in place of that of `inst`.
fn opaque(inst: &Inst) -> Opcode {
    match inst.status {
        Status::Kept => Opcode::Effect(PLAIN.into()),
        _ => Opcode::Pure(PLAIN.into()),
    }
}

/// Keeps some of `items`. If any goes, gives the new position of each.
fn retain_numbered<T>(
    items: &mut Vec<T>,
    mut keeps: impl FnMut(&T) -> bool,
) -> Option<Vec<Option<u16>>> {
    let (mut positions, mut next) = (Vec::with_capacity(items.len()), 0..=u16::MAX);
    items.retain(|item| {
        let kept = keeps(item);
        positions.push(if kept { next.next() } else { None });
        kept
    });
    (positions.len() > items.len()).then_some(positions)
}

/// Keeps some inputs. A known opcode that loses one becomes opaque.
pub(super) fn retain_inputs(inst: &mut Inst, keeps: impl FnMut(&Operand) -> bool) {
    let Some(positions) = retain_numbered(&mut inst.inputs, keeps) else { return };
    for result in inst.results.iter_mut().filter_map(Operand::as_virtual_mut) {
        let tied = &mut result.constraints.tied;
        *tied = tied.and_then(|input| positions[usize::from(input)]);
    }
    if inst.has_clauses() {
        let (clauses, moved) = (inst.clauses_mut(), |input: u16| positions[usize::from(input)]);
        clauses.commutes = clauses.commutes.and_then(|(a, b)| moved(a).zip(moved(b)));
        clauses.exchanged &= clauses.commutes.is_some();
        clauses.same = clauses.same.iter().filter_map(|&(a, b)| moved(a).zip(moved(b))).collect();
        clauses.ignores = clauses.ignores.iter().filter_map(|&input| moved(input)).collect();
    }
    if inst.opcode.known().is_some() {
        inst.opcode = opaque(inst);
    }
}

/// Keeps some results of instruction `index`. A known opcode that loses one becomes opaque.
pub(super) fn retain_results(block: &mut Block, index: usize, keeps: impl FnMut(&Operand) -> bool) {
    let inst = &mut block.insts[index];
    let Some(positions) = retain_numbered(&mut inst.results, keeps) else { return };
    if inst.opcode.known().is_some() {
        inst.opcode = opaque(inst);
    }
    if index + 1 == block.insts.len() {
        for edge in &mut block.edges {
            let moved = edge.without.iter().filter_map(|&result| positions[usize::from(result)]);
            edge.without = moved.collect();
        }
    }
}

/// Keeps the results of every instruction that are not a vreg for which `goes` holds.
pub(super) fn drop_results(function: &mut Function, goes: impl Fn(VReg) -> bool) {
    for block in &mut function.blocks {
        for index in 0..block.insts.len() {
            retain_results(block, index, |result| !vreg_of(result).is_some_and(&goes));
        }
    }
}

/// Removes the block parameters for which `goes` holds, and their arguments.
pub(super) fn drop_block_params(function: &mut Function, goes: impl Fn(VReg) -> bool) {
    let params: Vec<_> = function.blocks.iter().map(|block| block.params.clone()).collect();
    for block in &mut function.blocks {
        block.params.retain(|&param| !goes(param));
        for edge in &mut block.edges {
            let mut params = params[edge.to.index()].iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| !goes(param)));
        }
    }
}

/// Every input and block argument.
pub(super) fn reads_mut(block: &mut Block) -> impl Iterator<Item = &mut Operand> {
    let inputs = block.insts.iter_mut().flat_map(|inst| &mut inst.inputs);
    inputs.chain(block.edges.iter_mut().flat_map(|edge| &mut edge.args))
}

/// Vregs whose reads are to become reads of others.
pub(super) struct Forwarding(Vec<VReg>);

impl Forwarding {
    pub(super) fn new(function: &Function) -> Self {
        Self((0..function.vregs.len()).map(VReg::new).collect())
    }

    /// Forwards `from` to `to`, unless that would close a cycle.
    pub(super) fn add(&mut self, from: VReg, to: VReg) {
        self.0[from.index()] = self.resolve(to);
    }

    fn resolve(&mut self, mut vreg: VReg) -> VReg {
        while self.0[vreg.index()] != vreg {
            let next = self.0[vreg.index()];
            self.0[vreg.index()] = self.0[next.index()];
            vreg = next;
        }
        vreg
    }

    pub(super) fn apply(mut self, function: &mut Function) {
        let reads = function.blocks.iter_mut().flat_map(reads_mut);
        for read in reads.filter_map(Operand::as_virtual_mut) {
            read.vreg = self.resolve(read.vreg);
        }
    }
}

/// The vreg that `operand` is all of, if that can stand in for `vreg`.
pub(super) fn stand_in(function: &Function, operand: &Operand, vreg: VReg) -> Option<VReg> {
    let whole = operand.as_virtual().filter(|operand| operand.bits.is_none())?.vreg;
    (whole != vreg && function[whole].class == function[vreg].class).then_some(whole)
}
