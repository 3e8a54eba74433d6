//! Differences between two snapshots that need not be in the code that comes out.
//!
//! Invariant: an excuse makes a step `unknown`, and never `proved`.

use super::facts::{Flags, Inst, Literal, Origin, Reg, Traits};
use super::lower::Task;
use super::passes::{self, Liberties, Standing};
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
                && history().all(marks_the_rest)
                && history().next().is_some()
        {
            return Some(
                "the pass marks what it reads as undefined; that is no code, but later passes may rely on it",
            );
        }
        if self.has_lost_a_dead_value(difference) {
            return Some(
                "what it read before is marked dead, and may have been undefined before allocation",
            );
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

    /// Whether the value before comes from a dead write, in code that a foreign pass has changed since
    /// its allocation. Without that pass, a proof from the allocator's input would settle it.
    fn has_lost_a_dead_value(&self, difference: &Difference) -> bool {
        let earlier = self
            .function
            .steps
            .iter()
            .filter(|it| it.after.is_some() && it.after < self.step.after);
        let mut since = earlier
            .map(|it| passes::of_step(&it.passes))
            .skip_while(|it| !it.1.contains(Liberties::ASSIGNS));
        let is_dead = |&origin: &u32| {
            let result = self.twins.at(Side::Before, Origin(origin)).and_then(|it| it.1.access(0));
            result.is_some_and(|it| {
                it.flags.contains(Flags::DEF | Flags::DEAD) && it.physical().is_some()
            })
        };
        difference.history[0].last().is_some_and(is_dead)
            && since.any(|it| it.0 == Standing::Foreign)
    }
}
