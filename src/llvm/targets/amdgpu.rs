//! AMDGPU, as one thread sees it: a vector register is that thread's value, whatever the mask.

use super::Row;
use crate::llvm::facts::{Access, Architecture, Flags, Inst, Machine, Traits};

pub(super) fn row(name: &str) -> Row {
    match name {
        "S_OR_SAVEEXEC_B32" | "S_OR_SAVEEXEC_B64" => Row::SaveExec,
        // Hints to the scheduler.
        "IGLP_OPT" | "SCHED_BARRIER" | "SCHED_GROUP_BARRIER" => Row::Nothing,
        _ => Row::Opaque,
    }
}

/// Whether the operand only says which threads run the instruction.
pub(in crate::llvm) fn is_thread_mask(machine: &Machine, inst: &Inst, access: &Access) -> bool {
    machine.architecture == Architecture::AmdGpu
        && access.flags & (Flags::IMPLICIT | Flags::DEF) == Flags::IMPLICIT
        && access.physical().is_some_and(|reg| machine[reg].name.starts_with("exec"))
        && !inst.is(Traits::TERMINATOR | Traits::STORES | Traits::SIDE_EFFECTS)
        && !inst.opcode.name.starts_with("S_")
}
