//! SystemZ's folded spills and reloads. `AG` on a slot is `AGR` on a register.

use super::{Fill, Row, View, operand};
use crate::llvm::facts::{Flags, Inst, Literal, Operand, Storage, Traits};

pub(super) const WHOLE_SPILLS: [&str; 4] = ["L128", "ST128", "LX", "STX"];

/// A register form, and the form on memory that does the same, where their names do not show it.
const FOLDED: [(&str, &str); 28] = [
    ("AHI", "ASI"),
    ("AGHI", "AGSI"),
    ("CHI", "CHSI"),
    ("CGHI", "CGHSI"),
    ("CLFI", "CLFHSI"),
    ("CLGFI", "CLGHSI"),
    ("SELR", "LOC"),
    ("SELGR", "LOCG"),
    ("MSRKC", "MSC"),
    ("MSGRKC", "MSGC"),
    ("WFADB", "ADB"),
    ("WFASB", "AEB"),
    ("WFSDB", "SDB"),
    ("WFSSB", "SEB"),
    ("WFMDB", "MDB"),
    ("WFMSB", "MEEB"),
    ("WFDDB", "DDB"),
    ("WFDSB", "DEB"),
    ("WFCDB", "CDB"),
    ("WFCSB", "CEB"),
    ("WFKDB", "KDB"),
    ("WFKSB", "KEB"),
    ("WFSQDB", "SQDB"),
    ("WFSQSB", "SQEB"),
    ("WLDEB", "LDEB"),
    ("WFLLS", "LDEB"),
    ("ALFI", "ALSI"),
    ("ALGFI", "ALGSI"),
];

pub(super) fn row(name: &str) -> Row {
    match name {
        "LGDR" | "LDGR" | "LHI" | "LHIMux" | "LGHI" | "MVHI" | "MVGHI" => {
            Row::Move(None, Fill::Sign)
        }
        _ => Row::Opaque,
    }
}

/// The operation of the opcode as it stands, and with its address unfolded.
pub(super) fn names(name: &str) -> (String, String) {
    let plain = name.replace("_MemFoldPseudo", "").replace("Mux", "");
    let listed = FOLDED.iter().find(|it| it.0 == plain).map(|it| it.1);
    let on_memory = listed.or_else(|| plain.strip_suffix("RK")).or_else(|| plain.strip_suffix('R'));
    (on_memory.map_or(name.into(), |stem| format!("{stem}.r")), format!("{plain}.r"))
}

/// The register form of an instruction whose address, from operand `at` on, is `slot`.
pub(in crate::llvm) fn unfold<'a>(
    inst: &'a Inst,
    at: usize,
    slot: impl Fn(u32, u32) -> Option<Storage>,
) -> Option<View<'a>> {
    let name = &*inst.opcode.name;
    let is_wide = name.contains('G');
    let with_immediate = at == 0 && inst.immediate(2).is_some();
    let width =
        inst.opcode.access_width.or(with_immediate.then_some(if is_wide { 64 } else { 32 }))?;
    let slot = slot(8 * u32::try_from(inst.immediate(at + 1)?).ok()?, width)?;
    let has_index = inst.literal(at + 2) == Some(Literal::NoRegister);
    let accesses = [(Traits::STORES, Flags::DEF), (Traits::LOADS, Flags::empty())];
    let middle = accesses.into_iter().filter(|it| inst.is(it.0)).map(|it| operand(slot, it.1));
    let rest = &inst.operands[at + 2 + usize::from(has_index)..];
    let operands: Vec<Operand> =
        inst.operands[..at].iter().copied().chain(middle).chain(rest.iter().copied()).collect();
    (name != "MVC" && (at == 0 || !inst.is(Traits::STORES)))
        .then(|| View::unfolded(inst, operands, Traits::LOADS | Traits::STORES))
}
