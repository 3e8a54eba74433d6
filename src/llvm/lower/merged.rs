//! Loads that tail merging has made one, of which some were volatile and some were not.
//!
//! Invariant: such a load is an effect on both sides, which only demands more of the step.

use super::Task;
use crate::llvm::facts::{Inst, Literal, Operand, Storage, Traits};
use crate::llvm::passes::Liberties;
use regproof_verify::pair::Side;
use rustc_hash::FxHashSet;

/// An instruction without its flags.
type Spelling = (u32, Vec<(Option<Storage>, Option<Literal>)>);

pub(super) struct MergedLoads(FxHashSet<Spelling>);

fn spelling(inst: &Inst) -> Spelling {
    let operand = |it: &Operand| (it.access().map(|it| it.storage), it.literal());
    (inst.opcode.operation.number(), inst.operands.iter().map(operand).collect())
}

impl MergedLoads {
    pub(super) fn of(task: &Task) -> Self {
        if !task.liberties.contains(Liberties::RESHAPES) {
            return Self(FxHashSet::default());
        }
        let loads = |side: usize| {
            task.function
                .code(task.snapshots[side])
                .map(|it| it.1)
                .filter(|it| it.is(Traits::LOADS))
        };
        let ordered: FxHashSet<Spelling> =
            loads(1).filter(|it| it.is(Traits::ORDERED)).map(spelling).collect();
        let is_no_longer_plain = |inst: &&Inst| {
            !inst.is(Traits::ORDERED)
                && task.twins.at(Side::After, inst.origin).is_none_or(|it| it.1.is(Traits::ORDERED))
        };
        let changed = loads(0).filter(is_no_longer_plain).map(spelling);
        Self(changed.filter(|it| ordered.contains(it)).collect())
    }

    pub(super) fn contains(&self, inst: &Inst) -> bool {
        !self.0.is_empty() && self.0.contains(&spelling(inst))
    }
}
