//! RISC-V may copy a vector by moving only `vl` elements, or by making it again.
//!
//! Invariant: that is taken for a copy only where the rest of the source is a tail that nothing keeps.

use super::Subject;
use crate::llvm::facts::Inst;

const TAIL_AGNOSTIC: i64 = 1 << 6;
/// The bits of `vtype` that give the width of an element and the length of a group.
const SHAPE: i64 = 63;

/// Whether `inst` does what `copy` did, after the instructions `earlier` in its block.
pub(super) fn is_whole(subject: &Subject, earlier: &[&Inst], copy: &Inst, inst: &Inst) -> bool {
    let register = |it: &Inst, at| it.access(at).and_then(|it| it.physical());
    let (machine, Some(source)) = (subject.machine, register(copy, 1)) else { return false };
    let Some(at) =
        earlier.iter().rposition(|it| it.defined().any(|it| machine.overlap(it, source)))
    else {
        return false;
    };
    let (maker, name) = (earlier[at], &*inst.opcode.name);
    let sets_type =
        |it: &&&Inst| it.defined().any(|it| matches!(&*machine[it].name, "vl" | "vtype"));
    let vtype = |it: &Inst| it.immediate(2).filter(|_| it.opcode.name.starts_with("PseudoVSET"));
    let Some(made_with) = earlier[..=at].iter().rfind(sets_type).and_then(|it| vtype(it)) else {
        return false;
    };
    let keeps_length = |it: &&Inst| {
        [0, 1].iter().all(|&at| register(it, at).is_some_and(|it| machine[it].name == "x0"))
            && vtype(it).is_some_and(|it| it & SHAPE == made_with & SHAPE)
    };
    let group = format!("_M{}", 1 << (made_with & 7));
    let is_same = match name.strip_suffix(&group) {
        Some("PseudoVMV_V_V") => register(inst, 2) == Some(source),
        Some("PseudoVMV_V_I") => {
            maker.opcode.name == inst.opcode.name && maker.immediate(2) == inst.immediate(2)
        }
        _ => false,
    };
    let has_length = maker
        .accesses()
        .any(|it| it.1.is_use() && it.1.physical().is_some_and(|it| machine[it].name == "vl"));
    is_same
        && register(inst, 0) == register(copy, 0)
        && register(maker, 0) == Some(source)
        && has_length
        && made_with & TAIL_AGNOSTIC != 0
        // A widening reduction writes an element that is wider than those that are copied.
        && !maker.opcode.name.contains("WRED")
        && earlier[at + 1..].iter().filter(sets_type).all(keeps_length)
}
