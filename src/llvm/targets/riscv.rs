//! RISC-V's moves and extensions. It folds a reload into an extension by making it a narrow load.

use super::{Fill, Row, Transfer, View, is_zero_register};
use crate::llvm::facts::{Function, Inst, Literal, Machine};

pub(super) const WHOLE_SPILLS: [&str; 12] = [
    "VS1R_",
    "VS2R_",
    "VS4R_",
    "VS8R_",
    "VL1RE",
    "VL2RE",
    "VL4RE",
    "VL8RE",
    "PseudoVSPILL",
    "PseudoVRELOAD",
    "PseudoRV32Zdinx",
    "SD_RV32",
];

/// `ra` and the registers from `s0` on, in the order in which many at once are saved.
pub(in crate::llvm) const SAVED: [&str; 13] =
    ["x1", "x8", "x9", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27"];

/// What is reloaded, if `inst` goes to a routine of `-msave-restore`. Its name counts those beside `ra`.
pub(in crate::llvm) fn restored_by_routine(
    function: &Function,
    inst: &Inst,
) -> Option<&'static [&'static str]> {
    inst.literals().find_map(|it| {
        let Literal::Symbol(symbol) = it else { return None };
        SAVED.get(..=function[symbol].text.split_once("__riscv_restore_")?.1.parse().ok()?)
    })
}

pub(super) fn row(name: &str) -> Row {
    match name {
        "SEXT_B" => Row::Move(Some(8), Fill::Sign),
        "SEXT_H" => Row::Move(Some(16), Fill::Sign),
        "ZEXT_H_RV32" | "ZEXT_H_RV64" => Row::Move(Some(16), Fill::Zeros),
        "ADDI" | "ADDIW" | "ANDI" | "ADD_UW" | "FSGNJ_H" | "FSGNJ_S" | "FSGNJ_D"
        | "PseudoVMV_X_S" => Row::Idiom,
        _ if name.starts_with("PseudoVFMV_FPR") && name.ends_with("_S") => Row::Idiom,
        _ if name.ends_with("_TIED") => Row::Tied,
        _ => Row::Opaque,
    }
}

pub(super) fn idiom(machine: &Machine, view: &View) -> Option<Transfer> {
    let (source, third) = (view.access(1)?, view.immediate(2));
    let (from, bits, fill) = match &*view.name.text {
        "ADDI" if third == Some(0) => (1, None, Fill::Zeros),
        "ADDI" if third.is_some() && is_zero_register(machine, source) => (2, None, Fill::Sign),
        "ADDIW" if third == Some(0) => (1, Some(32), Fill::Sign),
        "ANDI" if third == Some(255) => (1, Some(8), Fill::Zeros),
        "ADD_UW" if is_zero_register(machine, view.access(2)?) => (1, Some(32), Fill::Zeros),
        "FSGNJ_H" | "FSGNJ_S" | "FSGNJ_D" if source.storage == view.access(2)?.storage => {
            (1, None, Fill::Undefined)
        }
        // The first element of a vector, whose width is given by its logarithm.
        name if name.starts_with("PseudoV") => {
            (1, Some(1 << third.filter(|it| (3..=6).contains(it))?), Fill::Sign)
        }
        _ => return None,
    };
    Some(Transfer { from, bits, fill })
}

pub(super) fn narrow_access(name: &str) -> Option<(u32, Fill)> {
    Some(match name {
        "LB" | "SB" => (8, Fill::Sign),
        "LH" | "SH" => (16, Fill::Sign),
        "LW" | "SW" => (32, Fill::Sign),
        "LBU" => (8, Fill::Zeros),
        "LHU" => (16, Fill::Zeros),
        "LWU" => (32, Fill::Zeros),
        _ => return None,
    })
}

/// What an instruction comes to once an input is zero, or both are the same.
pub(in crate::llvm) enum Simplified {
    Constant(i64),
    /// The low bits of an input, sign-extended or not, and then shifted left.
    Input {
        at: usize,
        bits: Option<u32>,
        fill: Fill,
        shift: u32,
    },
}

pub(in crate::llvm) fn simplify(
    view: &View,
    is_zero: [bool; 2],
    are_same: bool,
) -> Option<Simplified> {
    use Simplified::{Constant, Input};
    let (name, third) = (&*view.inst.opcode.name, view.immediate(2));
    let input = |at| Input { at, bits: None, fill: Fill::Zeros, shift: 0 };
    let word = |at| Input { at, bits: Some(32), fill: Fill::Sign, shift: 0 };
    let shifted = |shift| Input {
        at: 1,
        bits: name.ends_with("_UW").then_some(32),
        fill: Fill::Zeros,
        shift,
    };
    let scale = ["SH1ADD", "SH2ADD", "SH3ADD"]
        .iter()
        .position(|it| name.strip_suffix("_UW").unwrap_or(name) == *it);
    Some(match (name, is_zero) {
        ("XOR", _) if are_same => Constant(0),
        ("MIN" | "MINU" | "MAX" | "MAXU", _) if are_same => input(1),
        ("OR" | "XOR" | "ADD" | "ADD_UW", [true, _]) => input(2),
        ("OR" | "XOR" | "ADD" | "SUB" | "SLL" | "SRL" | "SRA", [_, true]) => input(1),
        ("ADDW", [true, _]) => word(2),
        ("ADDW" | "SUBW", [_, true]) => word(1),
        ("ORI" | "XORI", [true, _]) => Constant(third?),
        ("SLTIU", [true, _]) => Constant((third? != 0).into()),
        ("SLTU", [true, true]) => Constant(0),
        ("AND" | "MUL" | "MULH" | "MULHSU" | "MULHU" | "MULW", [true, _] | [_, true]) => {
            Constant(0)
        }
        ("ANDI" | "SLL" | "SRL" | "SRA" | "SLLW" | "SRLW" | "SRAW", [true, _]) => Constant(0),
        ("SLLI" | "SRLI" | "SRAI" | "SLLIW" | "SRLIW" | "SRAIW" | "SLLI_UW", [true, _]) => {
            Constant(0)
        }
        ("SLLI" | "SLLI_UW", _) => shifted(u32::try_from(third?).ok()?),
        (_, [true, _]) if scale.is_some() => input(2),
        (_, [_, true]) => shifted(scale? as u32 + 1),
        _ => return None,
    })
}

/// For a branch that tests one register against zero: its operand, and whether it is taken on zero.
pub(in crate::llvm) fn zero_test(name: &str, is_zero: [bool; 2]) -> Option<(usize, bool)> {
    match (name, is_zero) {
        ("BEQ" | "BNE", [_, true]) => Some((0, name == "BEQ")),
        ("BEQ" | "BNE" | "BGEU" | "BLTU", [true, _]) => Some((1, matches!(name, "BEQ" | "BGEU"))),
        _ => None,
    }
}
