//! Edits that leave the instructions and their operands in place, and make them plainer.

use super::operands::reads_mut;
use super::{PLAIN, PLAIN_TERMINATOR, is_plain};
use crate::reduce::picker::Picker;
use regproof_verify::{Function, Inst, Opcode, Operand, Status, Target};

/// Removes what the function says of itself, its vregs, its blocks and its edges.
pub(in crate::reduce) fn drop_from_header(
    _: &Target,
    function: &mut Function,
    picker: &mut Picker,
) {
    picker.thin(&mut function.preserves);
    picker.thin(&mut function.reserved);
    picker.thin(&mut function.limits);
    picker.reset(&mut function.frame);
    picker.reset(&mut function.lowered);
    picker.reset(&mut function.pushes);
    picker.reset(&mut function.mask);
    picker.thin(&mut function.stable);
    for vreg in &mut function.vregs {
        picker.reset(&mut vreg.derived_from);
        picker.reset(&mut vreg.reference);
        picker.reset(&mut vreg.counter);
        picker.reset(&mut vreg.scratch);
        picker.reset(&mut vreg.no_spill);
        picker.reset(&mut vreg.pinned);
        picker.reset(&mut vreg.msg_addr);
        picker.reset(&mut vreg.msg_data);
        picker.reset(&mut vreg.buffer_addr);
    }
    let first = usize::from(function.has_several_entries());
    for block in &mut function.blocks[first..] {
        picker.reset(&mut block.procedure);
        for edge in &mut block.edges {
            picker.reset(&mut edge.no_code);
            edge.unwind &= edge.no_code;
            picker.thin(&mut edge.without);
        }
    }
}

pub(in crate::reduce) fn drop_constraints(
    _: &Target,
    function: &mut Function,
    picker: &mut Picker,
) {
    for clauses in function.insts_mut().filter(|inst| inst.has_clauses()).map(Inst::clauses_mut) {
        picker.reset(&mut clauses.commutes);
        clauses.exchanged &= clauses.commutes.is_some();
        picker.thin(&mut clauses.same);
        picker.thin(&mut clauses.ignores);
        picker.thin(&mut clauses.reads);
        picker.reset(&mut clauses.writes);
        picker.reset(&mut clauses.reach);
        picker.thin(&mut clauses.derived);
    }
    let operands = function.insts_mut().flat_map(|inst| inst.operands_mut());
    for operand in operands.filter_map(Operand::as_virtual_mut) {
        let constraints = &mut operand.constraints;
        // A second place is promised to be in the frame.
        if constraints.also {
            continue;
        }
        // A place that is fixed, narrowed, tied or chosen has the width of the bits.
        let is_placed = constraints.fixed.is_some() || constraints.class.is_some();
        if !is_placed && constraints.tied.is_none() && operand.at.is_none() {
            picker.reset(&mut operand.bits);
        }
        picker.reset(&mut constraints.fixed);
        picker.reset(&mut constraints.class);
        picker.reset(&mut constraints.any);
        picker.reset(&mut constraints.stack);
        picker.reset(&mut constraints.constant);
        picker.reset(&mut constraints.memory);
        picker.reset(&mut constraints.tied);
        picker.reset(&mut constraints.early);
        picker.reset(&mut constraints.late);
    }
}

/// Makes safepoints ordinary instructions, and then shortens the stack maps that are left.
pub(in crate::reduce) fn drop_safepoints(_: &Target, function: &mut Function, picker: &mut Picker) {
    for inst in function.insts_mut().filter(|inst| inst.safepoint) {
        if picker.picks() {
            (inst.safepoint, inst.roots) = (false, Vec::new());
            inst.clauses_mut().derived.clear();
            if inst.opcode.name() == "safepoint" {
                inst.opcode = Opcode::Effect(PLAIN.into());
            }
        }
    }
    function.insts_mut().for_each(|inst| picker.thin(&mut inst.roots));
}

/// Gives instructions one opaque name. One that must stay pure is offered that name with `pure`.
pub(in crate::reduce) fn plain_opcodes(_: &Target, function: &mut Function, picker: &mut Picker) {
    for block in &mut function.blocks {
        let last = block.insts.len() - 1;
        for (index, inst) in block.insts.iter_mut().enumerate() {
            let is_fixed = inst.opcode == Opcode::Enter || inst.status == Status::Inserted;
            if is_fixed || is_plain(&inst.opcode) {
                continue;
            }
            if inst.opcode.is_pure() && inst.opcode.name() != PLAIN && picker.picks() {
                inst.opcode = Opcode::Pure(PLAIN.into());
            }
            if inst.status == Status::Kept && picker.picks() {
                inst.opcode = match index == last {
                    true if inst.opcode.is_exit() => Opcode::Ret,
                    true => Opcode::Effect(PLAIN_TERMINATOR.into()),
                    false => Opcode::Effect(PLAIN.into()),
                };
                inst.clauses_mut().reads.clear();
            }
        }
    }
}

/// Makes immediates and symbols 1. Zero is too often special, as in a cleared register.
pub(in crate::reduce) fn plain_constants(_: &Target, function: &mut Function, picker: &mut Picker) {
    for read in function.blocks.iter_mut().flat_map(reads_mut) {
        if let Operand::Constant(constant) = read
            && *constant != 1.into()
            && picker.picks()
        {
            *constant = 1.into();
        }
    }
}
