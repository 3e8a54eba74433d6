//! The values that hold registers: active ones are live at the sweep, inactive ones in a hole.
//!
//! Inactive holders can far outnumber the registers, so they are kept in the order in which they
//! wake, and an interval meets only those that wake before it ends.
//!
//! Invariant: no two active holders share a unit.

use crate::allocate::Problem;
use crate::allocate::machine::UnitSet;
use crate::allocate::problem::{Interval, LiveValue, Pos};
use regproof_verify::PReg;
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub(super) value: LiveValue,
    pub(super) reg: PReg,
    /// Where it stops being active, or inactive.
    changes: Pos,
}

pub(super) struct Holders<'a> {
    problem: &'a Problem<'a>,
    /// The first to change is last, in both lists.
    active: Vec<Holder>,
    /// Those of the active holders.
    pub(super) units: UnitSet,
    /// By unit: its holder, if it is among `units`.
    by_unit: Vec<(LiveValue, PReg)>,

    inactive: Vec<Holder>,
    /// Those that are between the two lists.
    changing: Vec<Holder>,
}

impl<'a> Holders<'a> {
    pub(super) fn new(problem: &'a Problem<'a>) -> Self {
        Self {
            problem,
            active: Vec::with_capacity(64),

            units: problem.machine.no_units(),
            by_unit: vec![(LiveValue::new(0), PReg::new(0)); problem.machine.unit_count()],
            inactive: Vec::new(),
            changing: Vec::new(),
        }
    }

    /// Adds `value`, which is `next` live in `reg` at or after the sweep's position `now`.
    pub(super) fn add(&mut self, value: LiveValue, reg: PReg, next: Interval, now: Pos) {
        if next.start > now {
            return insert(&mut self.inactive, Holder { value, reg, changes: next.start });
        }
        let units = self.problem.reg_units(reg);
        self.units.insert(units);
        units.for_each(|word, mut rest| {
            while rest != 0 {
                self.by_unit[64 * word + rest.trailing_zeros() as usize] = (value, reg);
                rest &= rest - 1;
            }
        });
        insert(&mut self.active, Holder { value, reg, changes: next.end });
    }

    pub(super) fn remove(&mut self, value: LiveValue) {
        match self.active.iter().position(|holder| holder.value == value) {
            Some(at) => self.units.remove(self.problem.reg_units(self.active.remove(at).reg)),
            None => self.inactive.retain(|holder| holder.value != value),
        }
    }

    /// Moves the sweep to `now`. `next` says where a holder is next live in its register; None
    /// retires it.
    pub(super) fn advance(&mut self, now: Pos, next: impl Fn(LiveValue) -> Option<Interval>) {
        while let Some(holder) = self.active.pop_if(|it| it.changes <= now) {
            self.units.remove(self.problem.reg_units(holder.reg));
            self.changing.push(holder);
        }
        while let Some(Holder { value, reg, .. }) =
            self.changing.pop().or_else(|| self.inactive.pop_if(|it| it.changes <= now))
        {
            if let Some(next) = next(value) {
                self.add(value, reg, next, now);
            }
        }
    }

    /// The active holders of registers that overlap `reg`.
    #[inline]
    pub(super) fn active_in(&self, reg: PReg) -> SmallVec<[LiveValue; 4]> {
        let mut found = SmallVec::new();
        self.problem.reg_units(reg).for_each(|word, mask| {
            let mut rest = mask & self.units.words()[word];
            while rest != 0 {
                let (value, held) = self.by_unit[64 * word + rest.trailing_zeros() as usize];
                rest &= !self.problem.reg_units(held).mask(word);
                if !found.contains(&value) {
                    found.push(value);
                }
            }
        });
        found
    }

    /// The inactive holders that wake before `end`.
    pub(super) fn waking_before(&self, end: Pos) -> impl Iterator<Item = &Holder> {
        self.inactive.iter().rev().take_while(move |holder| holder.changes < end)
    }

    /// Whether `reg` belongs to a holder that is in a hole.
    pub(super) fn is_lent(&self, reg: PReg) -> bool {
        self.inactive.iter().any(|holder| holder.reg == reg)
    }
}

fn insert(holders: &mut Vec<Holder>, new: Holder) {
    holders.insert(holders.partition_point(|other| other.changes > new.changes), new);
}
