//! STACKMAP, PATCHPOINT and STATEPOINT, which record a value alike in a register and in a spill slot.
//!
//! A statepoint gives each of its pointers anew, in the register that is tied to it or in its slot.

use super::Lowering;
use crate::llvm::facts::{Access, Flags, Inst, Literal, Operand, Storage};
use crate::llvm::targets::{self, Row, View};
use std::ops::Range;

/// The immediates that lead an entry: an address, what is at an address, and a constant.
const DIRECT: i64 = 0;
const INDIRECT: i64 = 1;
const CONSTANT: i64 = 2;

/// The operands of each entry of a stack map.
pub(in crate::llvm) struct Entries {
    pub(in crate::llvm) recorded: Vec<Range<usize>>,
    /// Which of those a collection may move.
    pointers: Range<usize>,
}

impl Entries {
    pub(in crate::llvm) fn of(inst: &Inst) -> Option<Self> {
        matches!(inst.opcode.row, Row::StackMap | Row::PatchPoint | Row::Statepoint)
            .then_some(())?;
        let is_result =
            |it: &&Operand| it.access().is_some_and(|it| it.is_def() && !it.is(Flags::IMPLICIT));
        let results = inst.operands.iter().take_while(is_result).count();
        let count = |at: usize| usize::try_from(inst.immediate(at)?).ok();
        let mut next = match inst.opcode.row {
            Row::StackMap => 2,
            Row::PatchPoint => results + 5 + count(results + 3)?,
            _ => results + 4 + count(results + 2)?,
        };
        let entries = std::iter::from_fn(|| {
            let length = match inst.operands.get(next).filter(|it| it.is_explicit())?.literal() {
                Some(Literal::Immediate(DIRECT)) => 3,
                Some(Literal::Immediate(INDIRECT)) => 4,
                Some(Literal::Immediate(CONSTANT)) => 2,
                Some(Literal::Mask(_)) => return None,
                _ => 1,
            };
            next += length;
            (next <= inst.operands.len()).then_some(next - length..next)
        });
        let mut recorded: Vec<Range<usize>> = entries.collect();
        if inst.opcode.row != Row::Statepoint {
            return Some(Self { recorded, pointers: 0..0 });
        }
        // The convention, the flags, the count of the deoptimisation state, that, and the count of pointers.
        let first = 4 + count(recorded.get(2)?.start + 1)?;
        let pointers = first..first + count(recorded.get(first - 1)?.start + 1)?;
        recorded.get(pointers.clone())?;
        recorded.truncate(pointers.end);
        Some(Self { recorded, pointers })
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn stack_map(&mut self, inst: &'a Inst) -> Option<View<'a>> {
        let Entries { recorded, pointers } = Entries::of(inst)?;
        let (start, end) = (recorded.first()?.start, recorded.last()?.end);
        let is_relocated = |it: &&Operand| {
            inst.opcode.row == Row::Statepoint && it.access().is_some_and(Access::is_def)
        };
        let mut operands: Vec<Operand> =
            inst.operands[..start].iter().skip_while(is_relocated).copied().collect();
        for (number, entry) in recorded.into_iter().enumerate() {
            let (value, result) =
                match (self.recorded_slot(inst, entry.start), inst.access(entry.start)) {
                    (Some(slot), _) => {
                        (targets::operand(slot, Flags::empty()), Access::plain(slot, Flags::DEF))
                    }
                    (None, Some(register)) => {
                        let tied = register.tied.and_then(|at| inst.access(at.into()).copied());
                        (
                            Operand::Access(*register),
                            tied.unwrap_or(Access::plain(register.storage, Flags::DEF)),
                        )
                    }
                    (None, None) => {
                        operands.extend(&inst.operands[entry]);
                        continue;
                    }
                };
            operands.push(value);
            operands.extend(pointers.contains(&number).then_some(Operand::Access(result)));
        }
        operands.extend(&inst.operands[end..]);
        Some(View { operands: operands.into(), ..View::of(inst) })
    }

    fn recorded_slot(&self, inst: &Inst, at: usize) -> Option<Storage> {
        let Literal::Frame(index) =
            inst.literal(at + 2).filter(|_| inst.immediate(at) == Some(INDIRECT))?
        else {
            return None;
        };
        self.places.slot_width(self.snapshot, index)?;
        let bits = |at| u32::try_from(inst.immediate(at)?).ok()?.checked_mul(8);
        Some(Storage::Slot {
            index,
            offset: bits(at + 3)?,
            width: bits(at + 1).filter(|&it| it > 0)?,
        })
    }
}
