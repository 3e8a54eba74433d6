//! SystemZ's folded spills and reloads. `AG` on a slot is `AGR` on a register.

use super::{Fill, Row, View, operand};
use crate::llvm::facts::{Access, Flags, Inst, Literal, Operand, Storage, Traits};

pub(super) const WHOLE_SPILLS: [&str; 10] =
    ["L128", "ST128", "LX", "STX", "VL", "VL32", "VL64", "VST", "VST32", "VST64"];

/// The loads and stores of a whole register. With a spill or a reload, each is folded into MVC.
const TRANSFERS: [&str; 24] = [
    "VL", "VST", "L", "LY", "LFH", "LG", "LE", "LEY", "LD", "LDY", "VL32", "VL64", "LDE32", "ST",
    "STY", "STFH", "STG", "STE", "STEY", "STD", "STDY", "VST32", "VST64", "MVC",
];

/// A register form, and the form on memory that does the same, where their names do not show it.
const FOLDED: [(&str, &str); 30] = [
    ("SLFI", "ALSI"),
    ("SLGFI", "ALGSI"),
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
    let fused = ["MADB", "MAEB", "MSDB", "MSEB"]
        .contains(&&*plain)
        .then(|| format!("WF{}", plain.replace('E', "S")));
    let listed = FOLDED.iter().find(|it| it.0 == plain).map(|it| it.1);
    let on_memory = listed.or_else(|| plain.strip_suffix("RK")).or_else(|| plain.strip_suffix('R'));
    let on_memory = on_memory.or((name != "MVC" && TRANSFERS.contains(&&*plain)).then_some("MVC"));
    let unfolded =
        fused.filter(|_| name.ends_with("Pseudo")).unwrap_or_else(|| format!("{plain}.r"));
    (on_memory.map_or(name.into(), |stem| format!("{stem}.r")), unfolded)
}

/// Writes the immediate of a logical sum as its form on memory has it: signed, and always added.
pub(in crate::llvm) fn normalise(view: &mut View) {
    let added = match (&*view.inst.opcode.name, view.immediate(2)) {
        ("ALFI", Some(value)) => (value as i32).into(),
        // Subtracting zero sets the carry, and adding it does not.
        ("SLFI" | "SLGFI", Some(0)) => i64::MIN,
        ("SLFI", Some(value)) => (value as i32).wrapping_neg().into(),
        ("SLGFI", Some(value)) => value.wrapping_neg(),
        _ => return,
    };
    view.operands.to_mut()[2] = Operand::Literal(Literal::Immediate(added));
}

/// The input of an instruction that only clears some of its bits, and the bits that it keeps.
pub(in crate::llvm) fn mask<'v>(view: &'v View) -> Option<(&'v Access, u64)> {
    const CLEARS_THE_REST: i64 = 128;
    let (lo, len) = match &*view.inst.opcode.name {
        "NILMux" | "NILL64" => (0, 16),
        "NIHMux" | "NILH64" => (16, 16),
        "NIHL64" => (32, 16),
        "NIHH64" => (48, 16),
        "NIFMux" | "NILF64" => (0, 32),
        "NIHF64" => (32, 32),
        name @ ("RISBG" | "RISBGN" | "RISBMux")
            if view.immediate(4)? & CLEARS_THE_REST != 0 && view.immediate(5)? == 0 =>
        {
            // Bits are numbered from the top, and the range may wrap round.
            let last = if name == "RISBMux" { 31 } else { 63 };
            let (start, end) = (view.immediate(3)? & last, view.immediate(4)? & last);
            let is_kept = |bit: &i64| (last - bit - start) & last <= (end - start) & last;
            return Some((view.access(2)?, (0..=last).filter(is_kept).map(|bit| 1 << bit).sum()));
        }
        _ => return None,
    };
    let field = (1u64 << len) - 1;
    Some((view.access(1)?, !(field << lo) | (view.immediate(2)? as u64 & field) << lo))
}

/// The load, the store or the move that an MVC is, with a slot at one of its addresses or at both.
fn unfold_move<'a>(
    inst: &'a Inst,
    at: usize,
    slot: impl Fn(usize, u32) -> Option<Storage>,
) -> Option<View<'a>> {
    let width = u32::try_from(inst.immediate(2)?).ok()?.checked_mul(8)?;
    if let Some((to, from)) = slot(0, width).zip(slot(3, width)) {
        let view = View::unfolded(
            inst,
            vec![operand(to, Flags::DEF), operand(from, Flags::empty())],
            Traits::all(),
        );
        return Some(View { row: Row::Move(None, Fill::Undefined), ..view });
    }
    let (other, flags, gone) =
        if at == 0 { (3, Flags::DEF, Traits::STORES) } else { (0, Flags::empty(), Traits::LOADS) };
    let (slot, address) = (operand(slot(at, width)?, flags), inst.operands.get(other..other + 2)?);
    let operands = vec![slot, address[0], address[1], Operand::Literal(Literal::NoRegister)];
    Some(View::unfolded(inst, operands, gone))
}

/// The register form of an instruction whose address, from operand `at` on, is of a slot. `slot`
/// gives so many bits at the address that starts with an operand.
pub(in crate::llvm) fn unfold<'a>(
    inst: &'a Inst,
    at: usize,
    slot: impl Fn(usize, u32) -> Option<Storage>,
) -> Option<View<'a>> {
    let name = &*inst.opcode.name;
    if name == "MVC" {
        return unfold_move(inst, at, slot);
    }
    let is_wide = name.contains('G');
    let with_immediate = at == 0 && inst.immediate(2).is_some();
    let width =
        inst.opcode.access_width.or(with_immediate.then_some(if is_wide { 64 } else { 32 }))?;
    let slot = slot(at, width)?;
    let has_index = inst.literal(at + 2) == Some(Literal::NoRegister);
    let accesses = [(Traits::STORES, Flags::DEF), (Traits::LOADS, Flags::empty())];
    let middle = accesses.into_iter().filter(|it| inst.is(it.0)).map(|it| operand(slot, it.1));
    let rest = &inst.operands[at + 2 + usize::from(has_index)..];
    let mut operands: Vec<Operand> =
        inst.operands[..at].iter().copied().chain(middle).chain(rest.iter().copied()).collect();
    // These come from vector instructions, which set no condition code, and have the addend last.
    if name.ends_with("B_MemFoldPseudo") && name.starts_with(['A', 'S', 'M']) {
        for result in &mut operands {
            if let Operand::Access(it) = result
                && it.flags.contains(Flags::DEF | Flags::IMPLICIT)
            {
                it.flags |= Flags::CLOBBER;
            }
        }
        if inst.opcode.unfolded.text.starts_with("WFM") {
            operands.get_mut(1..4)?.rotate_left(1);
        }
    }
    (at == 0 || !inst.is(Traits::STORES))
        .then(|| View::unfolded(inst, operands, Traits::LOADS | Traits::STORES))
}
