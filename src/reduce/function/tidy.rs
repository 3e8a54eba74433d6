//! Makes an edited function whole again.
//!
//! Afterwards every block is reachable, every vreg that is read is written somewhere, and the vregs
//! are those that the function names, in the order in which it first does.

use super::edges_in;
use super::operands::{drop_block_params, drop_results, reads_mut, retain_inputs, vreg_of};
use regproof_verify::{BlockId, ClassId, Function, Operand, VReg, VRegInfo};
use std::collections::BTreeMap;

/// What becomes of an input whose vreg has lost its last definition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::reduce) enum Repair {
    /// It goes too.
    Drop,
    /// It reads the latest value of the same class instead, if there is one.
    Substitute,
}

pub(in crate::reduce) fn tidy(function: &mut Function, repair: Repair, allows_dead_results: bool) {
    drop_unreachable_blocks(function);
    while repair_reads(function, repair) {}
    if !allows_dead_results {
        drop_dead_results(function);
    }
    compact_vregs(function);
}

pub(crate) fn drop_unreachable_blocks(function: &mut Function) {
    let mut reached = vec![false; function.blocks.len()];
    let mut pending = vec![Function::ENTRY];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block.index()], true) {
            pending.extend(function[block].edges.iter().map(|edge| edge.to));
        }
    }
    let mut kept = 0;
    let numbers = reached.iter().map(|&reached| {
        kept += usize::from(reached);
        BlockId::new(kept - 1)
    });
    let numbers: Vec<_> = numbers.collect();
    let mut reached = reached.into_iter();
    function.blocks.retain(|_| reached.next() == Some(true));
    for edge in function.blocks.iter_mut().flat_map(|block| &mut block.edges) {
        edge.to = numbers[edge.to.index()];
    }
}

fn written(function: &Function) -> Vec<bool> {
    let mut written: Vec<bool> =
        function.vregs.iter().map(|vreg| vreg.counter || vreg.literal.is_some()).collect();
    let params = function.params.iter().map(|param| param.vreg);
    let block_params = function.blocks.iter().flat_map(|block| block.params.iter().copied());
    let results = function.insts().flat_map(|(_, inst)| &inst.results).filter_map(vreg_of);
    params.chain(block_params).chain(results).for_each(|vreg| written[vreg.index()] = true);
    written
}

/// For each class, the last vreg that was certainly written.
#[derive(Clone, Default)]
struct Latest(BTreeMap<ClassId, VReg>);

impl Latest {
    fn note(&mut self, vregs: &[VRegInfo], written: impl IntoIterator<Item = VReg>) {
        for vreg in written.into_iter().filter(|it| !vregs[it.index()].stays_in_registers()) {
            self.0.insert(vregs[vreg.index()].class, vreg);
        }
    }

    fn substitute(&self, vregs: &[VRegInfo], read: &mut Operand) {
        if let Some(read) = read.as_virtual_mut() {
            read.vreg = self.0.get(&vregs[read.vreg.index()].class).copied().unwrap_or(read.vreg);
        }
    }
}

/// Repairs the reads of vregs that nothing writes. A block argument cannot go alone, so it takes a
/// substitute, or else its parameter with it. True in that case, since more is then to repair.
fn repair_reads(function: &mut Function, repair: Repair) -> bool {
    let written = written(function);
    let is_lost = |read: &Operand| vreg_of(read).is_some_and(|vreg| !written[vreg.index()]);
    let edges_in = edges_in(function);
    // What a block inherits: from its only predecessor if that comes earlier, or else from the entry.
    let mut inherited: Vec<Option<Latest>> = vec![None; function.blocks.len()];
    let mut from_entry = Latest::default();
    let Function { vregs, blocks, params, .. } = function;
    from_entry.note(vregs, params.iter().map(|param| param.vreg));
    let mut orphans = Vec::new();
    for (index, block) in blocks.iter_mut().enumerate() {
        let mut latest = inherited[index].take().unwrap_or_else(|| from_entry.clone());
        latest.note(vregs, block.params.iter().copied());
        let last = block.insts.len() - 1;
        for (position, inst) in block.insts.iter_mut().enumerate() {
            if repair == Repair::Substitute {
                let lost = inst.inputs.iter_mut().filter(|input| is_lost(input));
                lost.for_each(|input| latest.substitute(vregs, input));
            }
            retain_inputs(inst, |input| !is_lost(input));
            if position < last {
                latest.note(vregs, inst.results.iter().filter_map(vreg_of));
            }
        }
        for edge in &mut block.edges {
            for (position, arg) in edge.args.iter_mut().enumerate().filter(|(_, it)| is_lost(it)) {
                latest.substitute(vregs, arg);
                orphans.extend(is_lost(arg).then_some((edge.to, position)));
            }
            if edges_in[edge.to.index()] == 1 {
                inherited[edge.to.index()] = Some(latest.clone());
            }
        }
        if index == Function::ENTRY.index() {
            from_entry = latest;
        }
    }
    if orphans.is_empty() {
        return false;
    }
    let mut goes = vec![false; function.vregs.len()];
    orphans
        .into_iter()
        .for_each(|(to, position)| goes[function[to].params[position].index()] = true);
    drop_block_params(function, |param| goes[param.index()]);
    true
}

fn drop_dead_results(function: &mut Function) {
    let mut is_read = vec![false; function.vregs.len()];
    let reads = function.blocks.iter_mut().flat_map(reads_mut);
    reads.filter_map(|read| vreg_of(read)).for_each(|vreg| is_read[vreg.index()] = true);
    drop_results(function, |vreg| !is_read[vreg.index()]);
}

pub(in crate::reduce) fn compact_vregs(function: &mut Function) {
    let old = std::mem::take(&mut function.vregs);
    let mut numbers = vec![None; old.len()];
    let Function { vregs, blocks, params, .. } = function;
    let mut visit = |vreg: &mut VReg| {
        let index = vreg.index();
        *vreg = *numbers[index].get_or_insert_with(|| {
            vregs.push(old[index].clone());
            VReg::new(vregs.len() - 1)
        });
    };
    params.iter_mut().for_each(|param| visit(&mut param.vreg));
    for block in blocks {
        block.params.iter_mut().for_each(&mut visit);
        let operands = block.insts.iter_mut().flat_map(|inst| inst.operands_mut());
        let args = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
        for operand in operands.chain(args).filter_map(Operand::as_virtual_mut) {
            visit(&mut operand.vreg);
        }
    }
    // A pointer whose base is gone, or is a reference no more, is an ordinary value.
    for vreg in vregs {
        let base = vreg.derived_from.filter(|base| old[base.index()].reference);
        vreg.derived_from = base.and_then(|base| numbers[base.index()]);
    }
}
