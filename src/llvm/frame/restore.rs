//! Gives an instruction that the step has changed its frame indices back.
//!
//! Invariant: only the operands of an address are taken from before, and the rules check those.

use super::Subject;
use super::effect::Execution;
use super::value::AbstractValue;
use crate::llvm::facts::{Access, Inst, Literal, Operand, Reg};
use crate::llvm::targets::Row;
use smallvec::SmallVec;

pub(super) struct Restored {
    /// None if it is just what it was before.
    pub(super) inst: Option<Inst>,
    /// The registers that it has come to define.
    pub(super) clobbers: SmallVec<[Reg; 1]>,
}

/// None if it is no longer the same operation.
pub(super) fn restored(subject: &Subject, inst: &Inst, old: &Inst) -> Option<Restored> {
    let mut restored = Restored { inst: None, clobbers: SmallVec::new() };
    if std::ptr::eq(inst, old) || old.opcode.row == Row::Nothing {
        return Some(restored);
    }
    let mut parts: [SmallVec<[usize; 4]>; 2] = Default::default();
    for at in
        (0..old.operands.len()).filter(|&at| matches!(old.literal(at), Some(Literal::Frame(_))))
    {
        let [was, is] = [old, inst].map(|it| {
            let execution = Execution::new(subject.function, it, subject.stack_pointer, &|_| {
                AbstractValue::Unknown
            });
            subject.table.addressing(execution, at, old)
        });
        // A register in the address before would be lost with it.
        let has_register = was.parts.iter().any(|&at| old.access(at).is_some());
        (was.operation == is.operation
            && !has_register
            && is.parts.iter().any(|&at| inst.access(at).is_some()))
        .then_some(())?;
        parts[0].extend(was.parts);
        parts[1].extend(is.parts);
    }
    let mut operands =
        (0..inst.operands.len()).filter(|at| !parts[1].contains(at)).map(|at| inst.operands[at]);
    for (at, was) in old.operands.iter().enumerate().filter(|it| !parts[0].contains(&it.0)) {
        match (was, operands.next()?) {
            (Operand::Access(was), Operand::Access(is)) if was.is_def() == is.is_def() => {
                if was.storage != is.storage {
                    // PowerPC's code names its frame pointer by a placeholder until now.
                    was.physical().is_none_or(|it| !subject.is_reserved(it)).then_some(())?;
                    let changed = restored.inst.get_or_insert_with(|| old.clone());
                    changed.operands[at] = Operand::Access(Access { storage: is.storage, ..*was });
                }
            }
            (was, is) => (*was == is).then_some(())?,
        }
    }
    for added in operands {
        let added = added.access().filter(|_| !added.is_explicit())?;
        restored.clobbers.extend(added.physical().filter(|_| added.is_def()));
    }
    Some(restored)
}
