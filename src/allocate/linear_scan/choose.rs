//! Which register an interval gets: the one that is free for longest, or the cheapest to empty.
//!
//! Registers overlap, so one may have several holders, and a holder may stand in several's way.

use super::Scan;
use crate::allocate::machine::{RegUnits, UnitSet};
use crate::allocate::problem::{FirstBlocked, Interval, LiveValue, Need, Pos, Use};
use crate::allocate::{CoreFault, Problem};
use regproof_verify::PReg;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// When no register is free to the end, at most about this many are compared, spread evenly over
/// the class. A byte-addressed file has thousands, and neighbours fare alike.
const MOST_COMPARED: usize = 128;

/// Registers that would save a move, the most frequent move first.
type Hints = SmallVec<[PReg; 4]>;

/// What bears on the interval being placed, besides the active holders, which are all in its way.
pub(super) struct Conflicts {
    /// Where the interval ends.
    pub(super) horizon: Pos,
    /// The inactive holders in its way: the first position at which both are live, the holder and
    /// its register, in that order.
    waking: Vec<(Pos, LiveValue, PReg)>,
    /// The units that a holder or the original needs at some time in the interval.
    busy: UnitSet,
    /// Those that the original needs, and from where.
    blocked: UnitSet,
    first_blocked: Vec<FirstBlocked>,
    hints: Hints,
}

impl Conflicts {
    pub(super) fn new(problem: &Problem) -> Self {
        Self {
            horizon: Pos::default(),
            waking: Vec::new(),
            busy: problem.machine.no_units(),
            blocked: problem.machine.no_units(),
            first_blocked: Vec::new(),
            hints: Hints::new(),
        }
    }

    /// How far the interval can be in a register of these `units` before the original needs that.
    fn unblocked_until(&self, units: &RegUnits) -> Pos {
        let first = self.first_blocked.iter().find(|it| units.mask(it.word) & it.mask != 0);
        first.map_or(self.horizon, |first| first.pos)
    }

    /// The inactive holders in a register that overlaps `reg`, and from where each is in the way,
    /// earliest first.
    pub(super) fn waking_in(
        &self,
        problem: &Problem,
        reg: PReg,
    ) -> impl Iterator<Item = (LiveValue, Pos)> {
        let units = problem.reg_units(reg);
        let sharing = self.waking.iter().filter(|it| problem.reg_units(it.2).overlaps(units));
        sharing.map(|&(at, holder, _)| (holder, at))
    }
}

impl Scan<'_> {
    /// Finds what is in the way of `value` from the sweep on. It must not be a holder itself.
    pub(super) fn find_conflicts(&self, value: LiveValue, conflicts: &mut Conflicts) {
        let Self { problem, lifetimes, holders, now, .. } = self;
        let horizon = lifetimes.horizon(value, *now);
        conflicts.horizon = horizon;
        conflicts.waking.clear();
        conflicts.busy.assign(holders.units.words());
        let heeds_holes = self.fault != Some(CoreFault::MissedInterference);
        for holder in holders.waking_before(horizon).filter(|_| heeds_holes) {
            let end = self.last_segment(holder.value).map_or(*now, |last| last.during.end);
            let both = Interval::new(*now, end.min(horizon));
            if let Some(at) = lifetimes.first_overlap(value, holder.value, both) {
                conflicts.waking.push((at, holder.value, holder.reg));
                conflicts.busy.insert(problem.reg_units(holder.reg));
            }
        }
        conflicts.waking.sort_unstable();
        let ranges = lifetimes.ranges_within(value, Interval::new(*now, horizon));
        conflicts.blocked.clear();
        conflicts.first_blocked.clear();
        problem.find_blocked(value, ranges, &mut conflicts.blocked, &mut conflicts.first_blocked);
        conflicts.busy.insert_all(&conflicts.blocked);
        self.find_hints(value, &mut conflicts.hints);
    }

    /// The register that `value` can keep for longest without evicting anything, and until when.
    /// Of equals, one that saves a move.
    pub(super) fn longest_free(
        &mut self,
        value: LiveValue,
        conflicts: &Conflicts,
    ) -> Option<(PReg, Pos)> {
        let (problem, now, end) = (self.problem, self.now, conflicts.horizon);
        let usable = problem.usable(problem.class(value));
        let is_idle = |reg: &PReg| !conflicts.busy.overlaps(problem.reg_units(*reg));
        if let Some(reg) = conflicts.hints.iter().copied().find(is_idle) {
            self.stats.count("linear-scan-hint");
            return Some((reg, end));
        }
        let preferred = problem.preferred(value);
        let idle = || preferred.iter().chain(usable).copied().filter(is_idle);
        if let Some(first) = idle().next() {
            let wanted = self.lifetimes.uses_around(value, now).1.iter().find_map(|it| it.class);
            let suited =
                wanted.and_then(|it| idle().find(|&reg| problem.target.is_member(reg, it)));
            return Some((suited.unwrap_or(first), end));
        }
        let free_until = |reg| {
            let taken = conflicts.waking_in(problem, reg).next().map_or(end, |(_, at)| at);
            (reg, taken.min(conflicts.unblocked_until(problem.reg_units(reg))))
        };
        let candidates = conflicts.hints.iter().copied().chain(sample(usable));
        let free = candidates.filter(|&reg| !self.holders.units.overlaps(problem.reg_units(reg)));
        free.map(free_until).min_by_key(|&(_, until)| Reverse(until))
    }

    /// The register that `value` can have from the sweep through its `next_use` at the least cost
    /// to its holders, and until when; None if it is cheaper for `value` itself to wait.
    pub(super) fn cheapest_to_evict(
        &mut self,
        value: LiveValue,
        next_use: &Use,
        conflicts: &Conflicts,
    ) -> Option<(PReg, Pos)> {
        let (problem, now, end) = (self.problem, self.now, next_use.pos.next());
        let mut best = None;
        // The highest cost that is worth a look.
        let mut limit = self.urgency(value, (next_use.pos, next_use.frequency)) - 1;
        let usable = problem.usable(problem.class(value));
        for reg in conflicts.hints.iter().copied().chain(sample(usable)) {
            let (mut cost, mut until) = (0_u64, conflicts.horizon);
            for &holder in self.holders.active_in(reg).iter() {
                let need = self.lifetimes.next_need_from_sweep(holder, now);
                cost = cost.saturating_add(need.map_or(0, |need| self.urgency(holder, need)));
            }
            if cost > limit {
                continue;
            }
            // A holder that is in the way only after the use keeps its place, and `value` is split.
            for (holder, at) in conflicts.waking_in(problem, reg) {
                if at >= end {
                    until = at;
                    break;
                }
                let need = self.lifetimes.next_need(holder, at);
                cost = cost.saturating_add(need.map_or(0, |need| self.urgency(holder, need)));
            }
            if cost > limit {
                continue;
            }
            let until = until.min(conflicts.unblocked_until(problem.reg_units(reg)));
            if until >= end && best.is_none_or(|(_, longest)| cost < limit || until > longest) {
                (best, limit) = (Some((reg, until)), cost);
            }
        }
        best
    }

    /// How much `value` wants a register now: more if its next need is near, runs often or is
    /// dear to meet otherwise. Nothing outbids an operand that must have one at once.
    fn urgency(&self, value: LiveValue, (need, frequency): (Pos, u64)) -> u64 {
        let distance = need.inst() - self.now.inst();
        let is_strict = |using: &Use| using.need == Need::Register;
        if distance == 0 && self.lifetimes.next_use(value, need).is_some_and(is_strict) {
            return u64::MAX;
        }
        let cost = frequency * self.lifetimes.spills[value.index()].relative_cost();
        1 + (cost << 16) / (distance as u64 + 1)
    }

    /// Those that `value` is fixed to from the sweep on, those of its copies, and the one that it
    /// had last.
    fn find_hints(&self, value: LiveValue, hints: &mut Hints) {
        let (problem, mut found) = (self.problem, SmallVec::<[_; 4]>::new());
        let is_ahead = |at: Pos| at.inst() >= self.now.inst();
        for hint in problem.hints(value).iter().filter(|hint| is_ahead(hint.pos)) {
            found.push((hint.frequency, hint.reg));
        }
        for copy in problem.affinities(value).iter().filter(|copy| is_ahead(copy.pos)) {
            let reg = self.register_at(copy.other, copy.other_pos);
            if let Some(reg) = reg.filter(|&reg| problem.is_usable(reg, problem.class(value))) {
                found.push((copy.frequency, reg));
            }
        }
        found.sort_by_key(|&(frequency, _)| Reverse(frequency));
        hints.clear();
        found.iter().for_each(|&(_, reg)| hints.push(reg));
        if let Some(last) = self.last_segment(value) {
            hints.push(last.reg);
        }
    }
}

fn sample(registers: &[PReg]) -> impl Iterator<Item = PReg> {
    registers.iter().copied().step_by(registers.len().div_ceil(MOST_COMPARED).max(1))
}
