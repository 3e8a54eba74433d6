//! Edits of instructions: fewer of them, and fewer operands in each.

use super::operands::{retain_inputs, retain_results, vreg_of};
use super::{PLAIN, has_allocation};
use crate::reduce::picker::Picker;
use regproof_verify::{Block, Constraints, Function, Inst, Known, Opcode, Operand, Status, Target};

/// An instruction is gathered into one at most this far from it.
const REACH: usize = 8;

fn drop_insts(block: &mut Block, picker: &mut Picker, may_go: impl Fn(&Inst) -> bool) {
    let terminator = block.insts.pop();
    block.insts.retain(|inst| !(may_go(inst) && picker.picks()));
    block.insts.extend(terminator);
}

pub(in crate::reduce) fn drop_original(_: &Target, function: &mut Function, picker: &mut Picker) {
    for block in &mut function.blocks {
        drop_insts(block, picker, |inst| inst.status != Status::Inserted);
    }
}

/// Keeps only the instructions that have no vreg, such as a compiler's extras: in one block, or else in theirs.
pub(in crate::reduce) fn keep_bare(_: &Target, function: &mut Function, picker: &mut Picker) {
    let (is_flat, keeps_graph) = (picker.picks(), picker.picks());
    if !(is_flat || keeps_graph) {
        return;
    }
    for block in &mut function.blocks {
        let terminator = block.insts.pop();
        block.insts.retain(|inst| inst.operands().all(|it| it.as_virtual().is_none()));
        block.insts.extend(terminator.filter(|_| keeps_graph));
    }
    if is_flat {
        let mut all: Vec<Inst> =
            function.blocks.iter_mut().flat_map(|it| it.insts.drain(..)).collect();
        all.push(Inst::new(Opcode::Ret, Vec::new(), Vec::new()));
        function.blocks.truncate(1);
        (function.blocks[0].insts, function.blocks[0].edges) = (all, Vec::new());
    }
}

/// This runs after the original has shrunk, since most inserted code is needed until then.
pub(in crate::reduce) fn drop_inserted(_: &Target, function: &mut Function, picker: &mut Picker) {
    for block in &mut function.blocks {
        drop_insts(block, picker, |inst| inst.status == Status::Inserted);
        block.edges.iter_mut().for_each(|edge| picker.thin(&mut edge.code));
    }
}

pub(in crate::reduce) fn drop_clobbers(_: &Target, function: &mut Function, picker: &mut Picker) {
    function.insts_mut().for_each(|inst| picker.thin(&mut inst.clobbers));
}

pub(in crate::reduce) fn drop_inputs(_: &Target, function: &mut Function, picker: &mut Picker) {
    for inst in function.insts_mut().filter(|inst| inst.status != Status::Inserted) {
        retain_inputs(inst, |_| !picker.picks());
    }
}

pub(in crate::reduce) fn drop_results(_: &Target, function: &mut Function, picker: &mut Picker) {
    for block in &mut function.blocks {
        for index in 0..block.insts.len() {
            if block.insts[index].status != Status::Inserted {
                retain_results(block, index, |_| !picker.picks());
            }
        }
    }
}

/// Removes a result of a parallel copy with its input, so that it is still a copy.
pub(in crate::reduce) fn drop_copied_pairs(
    _: &Target,
    function: &mut Function,
    picker: &mut Picker,
) {
    for block in &mut function.blocks {
        for index in 0..block.insts.len() - 1 {
            let inst = &mut block.insts[index];
            if inst.opcode.known() == Some(Known::Copy) && inst.results.len() > 1 {
                let kept: Vec<bool> = inst.results.iter().map(|_| !picker.picks()).collect();
                let (mut inputs, mut results) = (kept.iter(), kept.iter());
                retain_inputs(inst, |_| inputs.next() == Some(&true));
                retain_results(block, index, |_| results.next() == Some(&true));
                block.insts[index].opcode = Known::Copy.into();
            }
        }
    }
}

/// Whether `inst` asks for no particular register, so that its operands fit in beside any others.
fn is_undemanding(inst: &Inst) -> bool {
    let is_free = |operand: &Operand| match operand {
        Operand::Virtual(operand) => {
            matches!(operand.constraints, Constraints { fixed: None, class: None, .. })
        }
        other => other.as_constant().is_some(),
    };
    inst.clobbers.is_empty() && inst.operands().all(is_free)
}

/// Gives the operands and clobbers of instruction `from` to instruction `into`, and removes it.
fn absorb(block: &mut Block, from: usize, into: usize) {
    let (earlier, later) = (from.min(into), from.max(into));
    let made: Vec<_> = block.insts[earlier].results.iter().filter_map(vreg_of).collect();
    retain_inputs(&mut block.insts[later], |it| !vreg_of(it).is_some_and(|it| made.contains(&it)));
    let mut gone = block.insts.remove(from);
    let inst = &mut block.insts[into - usize::from(from < into)];
    let shift = u16::try_from(inst.inputs.len()).ok();
    for result in gone.results.iter_mut().filter_map(Operand::as_virtual_mut) {
        let tied = &mut result.constraints.tied;
        *tied = tied.and_then(|input| input.checked_add(shift?));
    }
    if inst.opcode.known().is_some() {
        inst.opcode = Opcode::Effect(PLAIN.into());
    }
    inst.results.extend(gone.results);
    inst.inputs.extend(gone.inputs);
    inst.clobbers.extend(gone.clobbers);
    inst.safepoint |= gone.safepoint;
}

/// Offers the pairs of instructions of a block that `fits`, and has the second absorb the first.
fn absorb_one(
    function: &mut Function,
    picker: &mut Picker,
    fits: impl Fn(&[Inst], usize, usize) -> bool,
) {
    if has_allocation(function) {
        return;
    }
    for block in &mut function.blocks {
        let count = block.insts.len();
        for from in 0..count - 1 {
            for into in from.saturating_sub(REACH)..count.min(from + REACH + 1) {
                let (gone, host) = (&block.insts[from], &block.insts[into]);
                let returns_results = host.opcode.is_exit() && !gone.results.is_empty();
                let agree = !returns_results && (is_undemanding(gone) || is_undemanding(host));
                if from != into && agree && fits(&block.insts, from, into) && picker.picks() {
                    return absorb(block, from, into);
                }
            }
        }
    }
}

/// Makes one instruction of two neighbours.
pub(in crate::reduce) fn fuse(_: &Target, function: &mut Function, picker: &mut Picker) {
    absorb_one(function, picker, |_, from, into| into == from + 1);
}

/// Has an earlier instruction define the results of one that reads nothing.
pub(in crate::reduce) fn gather_definitions(
    _: &Target,
    function: &mut Function,
    picker: &mut Picker,
) {
    absorb_one(function, picker, |insts, from, into| {
        into + 1 < from && insts[from].inputs.is_empty() && insts[into].inputs.is_empty()
    });
}

/// Has a later instruction read the inputs of one that defines nothing.
pub(in crate::reduce) fn gather_reads(_: &Target, function: &mut Function, picker: &mut Picker) {
    absorb_one(function, picker, |insts, from, into| {
        into > from + 1 && insts[from].results.is_empty() && insts[into].results.is_empty()
    });
}
