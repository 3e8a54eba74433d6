//! A scalar that the prologue saves in every active lane of a slot, and the epilogue reads back from
//! the first.
//!
//! Invariant: that read gives each active lane its own value, and the others the scalar that was saved.
//! So a proof shows that every active lane has the scalar, and a function runs with at least one.

use super::Rewriter;
use crate::llvm::facts::{Access, Inst, Reg, Storage};
use crate::llvm::targets::Row;
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Broadcasts {
    /// The vector register that the frame's code has last filled with a scalar, and a copy of that.
    latest: Option<(Reg, Storage)>,
    /// The same by the offset of a slot.
    spilled: BTreeMap<i64, Storage>,
}

impl Broadcasts {
    pub(super) fn spill(&mut self, word: Reg, at: i64) {
        self.spilled.extend(self.latest.take_if(|it| it.0 == word).map(|it| (at, it.1)));
    }

    pub(super) fn reload(&mut self, word: Reg, at: i64) {
        self.latest = self.spilled.get(&at).map(|&it| (word, it));
    }
}

impl Rewriter<'_> {
    /// Notes a move of the frame's, if it fills a vector with a scalar.
    pub(super) fn note_broadcast(&mut self, inst: &Inst) {
        let [to, from] = [0, 1].map(|at| inst.access(at).and_then(Access::physical));
        if let (Some(to), Some(from), Row::Move(..)) = (to, from, inst.opcode.row)
            && self.is_vector(to)
            && !self.is_vector(from)
            && self.machine[from].width == 32
        {
            let scalar = self.program.slot(32);
            self.program.copy(scalar, Storage::Physical(from));
            self.broadcasts.latest = Some((to, scalar));
        }
    }

    /// None, with nothing added, unless `inst` reads such a scalar back.
    pub(super) fn read_broadcast(&mut self, inst: &Inst) -> Option<()> {
        (&*inst.opcode.name == "V_READFIRSTLANE_B32").then_some(())?;
        let (to, from) = (inst.access(0)?.storage, inst.access(1)?.physical()?);
        let (_, scalar) = self.broadcasts.latest.take_if(|it| it.0 == from)?;
        let lanes = self.program.slot(32);
        self.program.copy(lanes, scalar);
        self.program.copy(lanes, Storage::Physical(from));
        self.program.copy(to, lanes);
        Some(())
    }
}
