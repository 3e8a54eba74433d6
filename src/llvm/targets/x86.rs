//! x86's moves, constants and sums, and the register form of an instruction with an address.
//!
//! An opcode with an address is taken to compute what the opcode of the same stem does on registers.

use super::{Fill, Row as AnyRow, View, operand};
use crate::llvm::facts::{Flags, Inst, Literal, Operand, Storage, Traits};

/// The operands of an address: base, scale, index, displacement and segment.
pub(in crate::llvm) const ADDRESS: usize = 5;

pub(super) const WHOLE_SPILLS: [&str; 9] = [
    "LD_Fp32m",
    "LD_Fp64m",
    "LD_Fp80m",
    "ST_Fp32m",
    "ST_Fp64m",
    "ST_FpP80m",
    "TILELOADD",
    "TILESTORED",
    "MASKPAIR16",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::llvm) enum Row {
    /// What the two-address pass may turn into an `LEA`.
    Sum(Sum),
    /// Each half of the result, as the index of an input and the half of that.
    Halves([(usize, u32); 2]),
    InsertPs,
    /// A branch and the tail call that it led to, in one.
    ConditionalTailCall,
    /// `CMP` with an immediate. With zero it sets the flags as `TEST` of its input with itself does.
    Compare,
    /// `TEST` of two registers.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::llvm) enum Sum {
    Add,
    Subtract,
    Step(i8),
    Shift,
    Address,
}

/// An opcode with every operand in a register: `MOVSX64rr8` for `MOVSX64rm8`.
pub(super) fn stem(name: &str) -> String {
    const SAME: [(&str, &str); 7] = [
        ("rmm", "r"),
        ("mb", "broadcast"),
        ("m", "r"),
        ("_DB", ""),
        ("_REV", ""),
        ("_NOREX", ""),
        ("_alt", ""),
    ];
    SAME.iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to))
}

/// The blend that does what a masked move of a register does.
pub(super) fn blend(name: &str) -> Option<String> {
    let (head, rest) =
        name.strip_prefix("VMOV").filter(|it| it.ends_with("rrk"))?.split_once('Z')?;
    let head = match head {
        "DQU8" => "VPBLENDMB",
        "DQU16" => "VPBLENDMW",
        "DQU32" | "DQA32" => "VPBLENDMD",
        "DQU64" | "DQA64" => "VPBLENDMQ",
        "UPS" | "APS" => "VBLENDMPS",
        "UPD" | "APD" => "VBLENDMPD",
        _ => return None,
    };
    Some(format!("{head}Z{rest}"))
}

pub(super) fn is_vex(name: &str) -> bool {
    name.starts_with('V') || name.starts_with("AVX") || name.starts_with("FsFLD0")
}

pub(super) fn row(name: &str) -> AnyRow {
    let stem = stem(name);
    // The mnemonic of a vector instruction, without its encoding and its width, and then its operands.
    let (head, form) = stem
        .split_at(stem.find(|c: char| c.is_ascii_lowercase() && !"to".contains(c)).unwrap_or(0));
    let head = head.strip_prefix('V').unwrap_or(head);
    let vector =
        ["Z128", "Z256", "Z", "Y"].iter().find_map(|it| head.strip_suffix(it)).unwrap_or(head);
    let is_narrow = !name.contains("Y")
        && !name.contains("Z256")
        && (!head.ends_with('Z') || head.starts_with("MOV"));
    let has_address = name.contains('m');
    let moves = |bits| AnyRow::Move(bits, Fill::Zeros);
    let halves = |halves| AnyRow::X86(Row::Halves(halves));
    let sum = |sum| AnyRow::X86(Row::Sum(sum));
    match (vector, form) {
        _ if name == "MOV32r0" || name.ends_with("_SET0") || name.contains("FsFLD0") => {
            AnyRow::Constant(0)
        }
        _ if name == "MOV32r_1" || name.ends_with("_SETALLONES") => AnyRow::Constant(-1),
        _ if name.starts_with("TCRETURNdi") && name.ends_with("cc") => {
            AnyRow::X86(Row::ConditionalTailCall)
        }
        _ if blend(name).is_some() => AnyRow::Tied,
        _ if name == "MOV32r1" => AnyRow::Constant(1),
        _ if name == "MOV32ri64" => moves(Some(32)),
        ("MOV8" | "MOV16" | "MOV32" | "MOV64", "rr" | "ri" | "ri32") => moves(None),
        ("MOVAPS" | "MOVAPD" | "MOVUPS" | "MOVUPD" | "MMX_MOVQ64", "rr") => moves(None),
        (_, "rr") if vector.starts_with("MOVDQA") || vector.starts_with("MOVDQU") => moves(None),
        ("MOVSS" | "MOVSD" | "MOVSH", "rr") if has_address => moves(None),
        ("MOVDI2PDI" | "MOVPDI2DI" | "MOVDI2SS" | "MOVSS2DI", "rr") => moves(Some(32)),
        (
            "MOV64toPQI" | "MOVQI2PQI" | "MOVZPQILo2PQI" | "MOVPQIto64" | "MOVPQI2QI" | "MOV64toSD"
            | "MOVSDto64",
            "rr",
        ) => moves(Some(64)),
        _ if name.starts_with("MMX_MOVD64") && name.contains("64to64")
            || name.contains("64from64") =>
        {
            moves(Some(64))
        }
        _ if name.starts_with("MMX_MOVD64") => moves(Some(32)),
        ("MOVLHPS" | "UNPCKLPD", "rr") if is_narrow => halves([(1, 0), (2, 0)]),
        ("MOVHPS" | "MOVHPD", "rr") if name.ends_with("rm") => halves([(1, 0), (2, 0)]),
        ("MOVLPS", "rr") if name.ends_with("rm") => halves([(2, 0), (1, 1)]),
        ("MOVHLPS", "rr") => halves([(2, 1), (1, 1)]),
        ("UNPCKHPD", "rr") if is_narrow => halves([(1, 1), (2, 1)]),
        ("INSERTPS", "rr" | "rri") => AnyRow::X86(Row::InsertPs),
        ("CMP8" | "CMP16" | "CMP32" | "CMP64", "ri" | "ri8" | "ri32") => AnyRow::X86(Row::Compare),
        ("TEST8" | "TEST16" | "TEST32" | "TEST64", "rr") => AnyRow::X86(Row::Test),
        ("ADD8" | "ADD16" | "ADD32" | "ADD64", "rr" | "ri" | "ri8" | "ri32") => sum(Sum::Add),
        ("SUB8" | "SUB16" | "SUB32" | "SUB64", "ri" | "ri8" | "ri32") => sum(Sum::Subtract),
        ("INC8" | "INC16" | "INC32" | "INC64", "r") => sum(Sum::Step(1)),
        ("DEC8" | "DEC16" | "DEC32" | "DEC64", "r") => sum(Sum::Step(-1)),
        ("SHL8" | "SHL16" | "SHL32" | "SHL64", "ri") => sum(Sum::Shift),
        ("LEA32" | "LEA64" | "LEA64_32", "r") => sum(Sum::Address),
        _ => AnyRow::Opaque,
    }
}

/// The frame index and the offset in bits, if the address is no more than those.
pub(in crate::llvm) fn frame_address(address: &[Operand]) -> Option<(i32, u32)> {
    use Literal::{Frame, Immediate, NoRegister};
    match address.first_chunk::<ADDRESS>()?.map(|it| it.literal()) {
        [
            Some(Frame(index)),
            Some(Immediate(1)),
            Some(NoRegister),
            Some(Immediate(offset)),
            Some(NoRegister),
        ] => Some((index, u32::try_from(offset).ok()?.checked_mul(8)?)),
        _ => None,
    }
}

/// Whether the instruction writes to its address, which a call or a push does not.
pub(in crate::llvm) fn writes_address(inst: &Inst) -> bool {
    inst.is(Traits::STORES) && !inst.is(Traits::CALL) && !inst.opcode.name.starts_with("PUSH")
}

/// The register form of an instruction whose address holds `contents`.
pub(in crate::llvm) fn unfold(inst: &Inst, at: usize, contents: Storage) -> Option<View<'_>> {
    let (writes, name) = (writes_address(inst), &*inst.opcode.name);
    // With a register for the bit's number, these reach beyond their operand.
    let reaches_beyond = name.starts_with("BT") && name.ends_with("mr");
    (!reaches_beyond && (at == 0 || !writes)).then_some(())?;
    let written = writes.then(|| operand(contents, Flags::DEF));
    let read = (inst.is(Traits::LOADS) || !writes).then(|| operand(contents, Flags::empty()));
    let (head, tail) = (&inst.operands[..at], inst.operands.get(at + ADDRESS..)?);
    let operands =
        head.iter().copied().chain(written).chain(read).chain(tail.iter().copied()).collect();
    Some(View::unfolded(
        inst,
        operands,
        if writes { Traits::LOADS | Traits::STORES } else { Traits::LOADS },
    ))
}
