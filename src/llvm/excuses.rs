//! Differences between two snapshots that need not be in the code that comes out.
//!
//! Invariant: an excuse makes a step `unknown`, and never `proved`.

use super::facts::{Flags, Inst, Literal, Origin, Reg, Traits};
use super::lower::Task;
use super::passes::Liberties;
use super::targets::Row;
use regproof_verify::pair::{Difference, Side};

impl Task<'_> {
    /// Why a run that differs shows no fault in the code that comes out, if it does not.
    pub(super) fn excuse(&self, difference: &Difference) -> Option<&'static str> {
        let placed = |origin| self.twins.at(Side::After, Origin(origin)).map(|it| it.1);
        let is_new_mark = |it: &Inst| {
            it.opcode.row == Row::ImplicitDef && self.twins.of(Side::After, it).is_none()
        };
        let marks_the_rest = |it: &Inst| {
            it.accesses()
                .any(|(_, it)| it.is_def() && it.is(Flags::UNDEF) && it.physical().is_none())
        };
        let history = || difference.history[1].iter().filter_map(|&it| placed(it));
        if self.liberties.contains(Liberties::RESHAPES) && history().any(is_new_mark)
            || self.liberties.contains(Liberties::SCHEDULES)
                && history().next().is_some_and(marks_the_rest)
        {
            return Some(
                "the pass marks what it reads as undefined; that is no code, but later passes may rely on it",
            );
        }
        if placed(difference.after)
            .zip(history().next_back())
            .is_some_and(|(call, last)| self.sets_borrowed_register(last, call))
        {
            return Some(
                "a reserved register that inline assembly has taken differs at this call, and the callee may not read it",
            );
        }
        if self.folds_undefined_input(difference) {
            return Some("a spill slot that nothing has written is folded in for an `undef` input");
        }
        let store = placed(difference.after).filter(|it| it.is(Traits::STORES))?;
        let is_tuple = |reg: Reg| {
            let facts = &self.function.machine[reg];
            !facts.is_extension && facts.shape.iter().filter(|it| !it.is_filler).count() > 1
        };
        let is_slot = |literal| {
            let Literal::Frame(index) = literal else { return false };
            let mut frames = self.function.snapshots.iter().map(|it| &it.frame);
            frames.any(|it| it.object(index).is_some_and(|it| it.is_spill_slot))
        };
        let was_spill = |it: &Inst| {
            it.origin == store.origin
                && it.literals().any(is_slot)
                && it.accesses().filter_map(|it| it.1.physical()).any(is_tuple)
        };
        // Once the frame is made, a slot is memory like any other.
        let is_memory = !store.is(Traits::HAS_FRAME_INDEX)
            && self
                .shown
                .at(Side::Before, store.origin)
                .is_none_or(|it| !it.1.is(Traits::HAS_FRAME_INDEX));
        (is_memory && self.function.insts.iter().any(was_spill)).then_some(
            "it spills a tuple with other bits than before, which may be of a part that is never read",
        )
    }

    /// The pair ignores such an input, since many instructions do, and cannot tell that the slot stands for it.
    fn folds_undefined_input(&self, difference: &Difference) -> bool {
        let replaced = |side: Side| {
            let &first = difference.history[side as usize].first()?;
            let inst = self.twins.at(side, Origin(first))?.1;
            self.twins.of(side, inst).is_none().then_some(inst)
        };
        let folds = |it: &Inst| {
            it.traits.contains(Traits::LOADS | Traits::HAS_FRAME_INDEX) && it.spilled.is_none()
        };
        self.liberties.contains(Liberties::FOLDS)
            && replaced(Side::Before).is_some_and(Inst::has_undef_input)
            && replaced(Side::After).is_some_and(folds)
    }

    /// Whether `inst` writes a reserved register which `call` does not name and inline assembly does. That
    /// may be a base pointer, which means nothing to a callee, or a global variable, which does.
    fn sets_borrowed_register(&self, inst: &Inst, call: &Inst) -> bool {
        let machine = &self.function.machine;
        let names = |it: &Inst, reg: Reg| {
            it.accesses().filter_map(|it| it.1.physical()).any(|it| machine.overlap(it, reg))
        };
        let is_borrowed = |reg: Reg| {
            let mut code = self.function.code(self.snapshots[0]).map(|it| it.1);
            machine.is_in_mask(reg, self.reserved)
                && !names(call, reg)
                && code.any(|it| it.opcode.row == Row::InlineAsm && names(it, reg))
        };
        call.is(Traits::CALL) && inst.defined().any(is_borrowed)
    }
}
