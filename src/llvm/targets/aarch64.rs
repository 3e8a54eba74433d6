//! AArch64's moves and constants, and what its conditional branches tell of a register.

use super::{Fill, Row, Transfer, View, is_zero_register};
use crate::llvm::facts::{Inst, Machine};

pub(super) fn row(name: &str) -> Row {
    match name {
        "MOVi32imm" | "MOVi64imm" => Row::Move(None, Fill::Zeros),
        "COALESCER_BARRIER_FPR16"
        | "COALESCER_BARRIER_FPR32"
        | "COALESCER_BARRIER_FPR64"
        | "COALESCER_BARRIER_FPR128" => Row::Copy,
        "ORRWrs" | "ORRXrs" => Row::Idiom,
        _ => Row::Opaque,
    }
}

pub(super) fn idiom(machine: &Machine, view: &View) -> Option<Transfer> {
    let is_move = is_zero_register(machine, view.access(1)?) && view.immediate(3)? == 0;
    is_move.then_some(Transfer { from: 2, bits: None, fill: Fill::Zeros })
}

/// For a branch that tests the zero register, whether it is taken.
pub(in crate::llvm) fn decided_branch(machine: &Machine, branch: &Inst) -> Option<bool> {
    let name = &*branch.opcode.name;
    let test = name.strip_prefix("CB").or(name.strip_prefix("TB"))?.strip_suffix(['W', 'X'])?;
    let is_decided = matches!(test, "Z" | "NZ") && is_zero_register(machine, branch.access(0)?);
    is_decided.then_some(test == "Z")
}

/// For a branch on the flag Z, whether it is taken when that is set.
pub(in crate::llvm) fn branches_on_zero_flag(branch: &Inst) -> Option<bool> {
    const EQUAL: i64 = 0;
    const NOT_EQUAL: i64 = 1;
    let condition = branch.immediate(0).filter(|_| &*branch.opcode.name == "Bcc")?;
    matches!(condition, EQUAL | NOT_EQUAL).then_some(condition == EQUAL)
}

/// The operands whose values are known if `inst` has set the flag Z, each with that value.
pub(in crate::llvm) fn known_if_zero(inst: &Inst) -> Vec<(usize, i64)> {
    const ARITHMETIC: [&str; 6] = ["ADCS", "ADDS", "ANDS", "BICS", "SBCS", "SUBS"];
    let name = &*inst.opcode.name;
    let is_scalar =
        |stem| name.strip_prefix(stem).is_some_and(|it: &str| it.starts_with(['W', 'X']));
    let result = ARITHMETIC.into_iter().any(is_scalar).then_some((0, 0));
    let sign = match name {
        "SUBSWri" | "SUBSXri" => Some(1),
        "ADDSWri" | "ADDSXri" => Some(-1),
        _ => None,
    };
    let compared =
        sign.and_then(|sign| Some((1, sign * (inst.immediate(2)? << (inst.immediate(3)? & 63)))));
    result.into_iter().chain(compared).collect()
}
