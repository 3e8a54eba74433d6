//! The values that hold registers: active ones are live at the sweep, inactive ones in a hole.
//!
//! Inactive holders can far outnumber the registers, so they are kept in the order in which they
//! wake, and an interval meets only those that wake before it ends.

use crate::allocate::problem::{LiveValue, Pos};
use regproof_verify::PReg;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Holders {
    active: Vec<LiveValue>,
    /// Each with the end of its hole, and its register.
    inactive: BTreeSet<(Pos, LiveValue, PReg)>,
    /// How many inactive holders each register has.
    sleepers: FxHashMap<PReg, u32>,
}

impl Holders {
    pub(super) fn add(&mut self, value: LiveValue) {
        if !self.active.contains(&value) {
            self.active.push(value);
        }
    }

    /// Moves the sweep to `pos`. `next_stay` says where a holder is next live in its register, and
    /// which that is; None retires it.
    pub(super) fn advance(
        &mut self,
        pos: Pos,
        next_stay: impl Fn(LiveValue) -> Option<(Pos, PReg)>,
    ) {
        while let Some(&(_, value, reg)) = self.inactive.first().filter(|first| first.0 <= pos) {
            self.inactive.pop_first();
            self.sleepers.entry(reg).and_modify(|count| *count -= 1);
            self.active.push(value);
        }
        self.active.retain(|&value| match next_stay(value) {
            Some((wakes, reg)) if wakes > pos => {
                *self.sleepers.entry(reg).or_default() +=
                    u32::from(self.inactive.insert((wakes, value, reg)));
                false
            }
            stay => stay.is_some(),
        });
    }

    /// Those that may be live somewhere from the sweep up to `end`.
    pub(super) fn live_before(&self, end: Pos) -> impl Iterator<Item = LiveValue> {
        let waking = self.inactive.iter().take_while(move |&&(wakes, ..)| wakes < end);
        self.active.iter().copied().chain(waking.map(|&(_, value, _)| value))
    }

    /// Whether `reg` belongs to a holder that is in a hole.
    pub(super) fn is_lent(&self, reg: PReg) -> bool {
        self.sleepers.get(&reg).is_some_and(|&count| count > 0)
    }
}
