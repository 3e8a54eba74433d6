//! AMDGPU: the instructions that compute masks, and those that reach past the execution mask.

use super::{Fill, Row as Any, View};
use crate::llvm::facts::{
    Access, Architecture, Flags, Inst, Machine, Reg, Storage, SubIndex, Traits,
};
use regproof_verify::Known;

/// `first op second`, or with `inverts` the complement of the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::llvm) struct Bitwise {
    pub(in crate::llvm) known: Known,
    pub(in crate::llvm) inverts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::llvm) enum Row {
    /// Of operands 1 and 2, or with `Not` of the first alone.
    Bitwise(Bitwise),
    /// Operand 0 takes the execution mask, which then becomes operand 1 combined with it.
    SaveExec(Bitwise),
    /// The pseudos of structured control flow.
    If,
    Else,
    IfBreak,
    Loop,
    EndControlFlow,
    /// A branch that is taken if no lane is active, or with `false` if some lane is.
    BranchOnExec(bool),
    /// A scalar's spill to one lane, and its reload.
    SpillToLane,
    ReloadFromLane,
    /// The same instructions as those become. Programs use them too.
    WriteLane,
    ReadLane,
    SetInactive,
    /// In a bundle, these add a symbol's distance to the program counter.
    Counter,
    /// Each half of the result is a half of one input.
    PackedMove,
}

pub(super) fn row(name: &str) -> Any {
    let stem = name.trim_end_matches("_term");
    let sized = stem.strip_suffix("_B32").or(stem.strip_suffix("_B64"));
    let bitwise = |name: &str| {
        let (known, inverts) = match name {
            "S_AND" => (Known::And, false),
            "S_OR" => (Known::Or, false),
            "S_XOR" => (Known::Xor, false),
            "S_NOT" => (Known::Not, false),
            "S_ANDN2" => (Known::And, true),
            "S_ORN2" => (Known::Or, true),
            _ => return None,
        };
        Some(Bitwise { known, inverts })
    };
    Any::Wave(match stem {
        // Hints to the scheduler.
        "IGLP_OPT" | "SCHED_BARRIER" | "SCHED_GROUP_BARRIER" => return Any::Nothing,
        "S_MOV_B32"
        | "S_MOV_B64"
        | "S_MOV_B64_IMM_PSEUDO"
        | "EXIT_STRICT_WWM"
        | "EXIT_STRICT_WQM"
        | "V_MOV_B32_e32"
        | "V_MOV_B64_e32"
        | "V_MOV_B64_PSEUDO"
        | "AV_MOV_B32_IMM_PSEUDO"
        | "AV_MOV_B64_IMM_PSEUDO"
        | "V_ACCVGPR_WRITE_B32_e64"
        | "V_ACCVGPR_READ_B32_e64"
        | "V_ACCVGPR_MOV_B32" => return Any::Move(None, Fill::Undefined),
        _ if let Some(it) = sized.and_then(bitwise) => Row::Bitwise(it),
        _ if let Some(it) = sized.and_then(|it| bitwise(it.strip_suffix("_SAVEEXEC")?)) => {
            Row::SaveExec(it)
        }
        "ENTER_STRICT_WWM" => Row::SaveExec(Bitwise { known: Known::Or, inverts: false }),
        "V_PK_MOV_B32" => Row::PackedMove,
        "S_GETPC_B64" | "S_ADD_U32" | "S_ADDC_U32" => Row::Counter,
        "SI_IF" => Row::If,
        "SI_ELSE" => Row::Else,
        "SI_IF_BREAK" => Row::IfBreak,
        "SI_LOOP" => Row::Loop,
        "SI_END_CF" => Row::EndControlFlow,
        "S_CBRANCH_EXECZ" => Row::BranchOnExec(true),
        "S_CBRANCH_EXECNZ" | "SI_WATERFALL_LOOP" => Row::BranchOnExec(false),
        "SI_SPILL_S32_TO_VGPR" => Row::SpillToLane,
        "SI_RESTORE_S32_FROM_VGPR" => Row::ReloadFromLane,
        "V_WRITELANE_B32" => Row::WriteLane,
        "V_READLANE_B32" => Row::ReadLane,
        "V_SET_INACTIVE_B32" | "V_SET_INACTIVE_B64" => Row::SetInactive,
        _ => return Any::Opaque,
    })
}

pub(in crate::llvm) fn row_of(inst: &Inst) -> Option<Row> {
    if let Any::Wave(row) = inst.opcode.row { Some(row) } else { None }
}

/// The register that `storage` is, or one that it could be.
fn example(machine: &Machine, storage: Storage) -> Option<Reg> {
    match storage {
        Storage::Physical(reg) => Some(reg),
        Storage::Virtual { class, .. } => Some(machine.part(class?, SubIndex::WHOLE)?.example),
        _ => None,
    }
}

/// Whether it is a register with a value in each lane.
pub(in crate::llvm) fn is_vector(machine: &Machine, storage: Storage) -> bool {
    example(machine, storage)
        .is_some_and(|it| matches!(machine[it].name.get(..4), Some("vgpr" | "agpr")))
}

pub(in crate::llvm) fn is_exec(machine: &Machine, access: &Access) -> bool {
    access.physical().is_some_and(|reg| machine[reg].name.starts_with("exec"))
}

/// A copy also names the mask as a result, only so that no pass moves it.
pub(in crate::llvm) fn writes_exec(machine: &Machine, inst: &Inst) -> bool {
    let is_written = |it: &Access| it.flags.contains(Flags::DEF | Flags::DESCRIBED);
    inst.accesses().any(|(_, it)| is_written(it) && is_exec(machine, it))
}

/// Nothing is left to see the mask or the stack pointer.
pub(in crate::llvm) fn ends_wave(inst: &Inst) -> bool {
    inst.opcode.name.starts_with("S_ENDPGM")
}

/// For an export, whether it is of a position.
pub(in crate::llvm) fn exports_position(machine: &Machine, view: &View) -> Option<bool> {
    let exports = machine.lanes.is_some() && matches!(&*view.inst.opcode.name, "EXP" | "EXP_DONE");
    view.immediate(0).filter(|_| exports).map(|target| (12..=16).contains(&target))
}

/// Whether it goes back to a caller.
pub(in crate::llvm) fn returns(inst: &Inst) -> bool {
    inst.is(Traits::RETURN) && !ends_wave(inst)
}

/// The opcode whose operation this one has, once it is [normalised](normalise).
pub(super) fn operation(name: &str) -> String {
    match name.strip_prefix("V_CMPX_") {
        Some(rest) if rest.contains("_nosdst") => format!("V_CMP_{}", rest.replace("_nosdst", "")),
        _ if name == "S_SETPC_B64_return" => "SI_RETURN".into(),
        _ => name.into(),
    }
}

/// The operation of an opcode that the two-address pass may replace, or replace another with. The forms
/// of a multiply-add share [one](is_multiply_add).
pub(super) fn untied(name: &str) -> String {
    let stem = name.trim_end_matches("_e32").trim_end_matches("_e64").trim_end_matches("_gfx9");
    let family = stem.strip_prefix("V_").and_then(|it| it.split_once('_'));
    match family.filter(|it| matches!(it.1, "F16" | "F32" | "F64" | "LEGACY_F32")) {
        Some(("FMA" | "FMAC" | "FMAAK" | "FMAMK", of)) => format!("{MULTIPLY_ADD}_FUSED_{of}"),
        Some(("MAD" | "MAC" | "MADAK" | "MADMK", of)) => format!("{MULTIPLY_ADD}_{of}"),
        _ => name.replace("_mac_", "_").replace("_twoaddr", "_threeaddr"),
    }
}

const MULTIPLY_ADD: &str = "V_MULTIPLY_ADD";

/// Its operands are a result, three inputs that each follow their modifiers, and two more modifiers.
pub(in crate::llvm) fn is_multiply_add(operation: &str) -> bool {
    operation.starts_with(MULTIPLY_ADD)
}

/// The jump that a return becomes names the return address, which the pseudo leaves unsaid. A
/// comparison that narrows the mask is one whose result is the mask.
pub(in crate::llvm) fn normalise(machine: &Machine, view: &mut View) {
    let address = view.access(0).and_then(Access::physical).map(|it| &*machine[it].name);
    if &*view.inst.opcode.name == "S_SETPC_B64_return"
        && address == Some("sgpr30_sgpr31")
        && view.access(0).is_some_and(|it| it.is(Flags::UNDEF))
    {
        view.operands.to_mut().remove(0);
    }
    let narrows =
        view.inst.opcode.name.starts_with("V_CMPX_") && view.name.text.starts_with("V_CMP_");
    let name = if machine.lanes == Some(32) { "exec_lo" } else { "exec" };
    if let Some(exec) = narrows.then(|| machine.named(name)).flatten() {
        let operands = view.operands.to_mut();
        operands.retain(|it| it.access().is_none_or(|it| !it.is_def() || !is_exec(machine, it)));
        operands.insert(0, super::operand(Storage::Physical(exec), Flags::DEF));
    }
}

/// Whether it is a copy, a spill or a reload that switches every lane on while it runs.
pub(in crate::llvm) fn is_whole_wave(inst: &Inst) -> bool {
    &*inst.opcode.name == "WWM_COPY" || inst.opcode.name.starts_with("SI_SPILL_WWM_")
}

/// Whether it computes each active lane of its results from that lane of its inputs, and no more.
pub(in crate::llvm) fn is_lanewise(machine: &Machine, inst: &Inst) -> bool {
    const ACROSS_LANES: [&str; 8] =
        ["_dpp", "_DPP", "_TR", "LANE", "MFMA", "WMMA", "SMFMAC", "INTERP"];
    let name = &*inst.opcode.name;
    let is_constant_load = inst.is(Traits::INVARIANT) && !name.starts_with(['S', 'I']);
    (name.starts_with("V_") && !inst.is(Traits::LOADS) || is_constant_load)
        && !inst.is(Traits::TERMINATOR | Traits::STORES | Traits::SIDE_EFFECTS)
        && inst.accesses().all(|(_, it)| !it.is_def() || is_vector(machine, it.storage))
        && !ACROSS_LANES.iter().any(|it| name.contains(it))
}

/// Whether the operand only says which lanes run the instruction.
pub(in crate::llvm) fn is_thread_mask(machine: &Machine, inst: &Inst, access: &Access) -> bool {
    machine.architecture == Architecture::AmdGpu
        && access.flags & (Flags::IMPLICIT | Flags::DEF) == Flags::IMPLICIT
        && is_exec(machine, access)
        && !inst.is(Traits::TERMINATOR | Traits::STORES | Traits::SIDE_EFFECTS)
        && !inst.opcode.name.starts_with("S_")
}
