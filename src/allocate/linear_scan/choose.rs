//! Which register an interval gets: the one that is free for longest, or the cheapest to empty.
//!
//! Registers overlap, so one may have several holders, and a holder may stand in several's way.

use super::Scan;
use crate::allocate::Problem;
use crate::allocate::machine::UnitSet;
use crate::allocate::problem::{Interval, LiveValue, Need, Pos, Use};
use regproof_verify::PReg;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// When no register is free to the end, at most about this many are compared, spread evenly over
/// the class. A byte-addressed file has thousands, and neighbours fare alike.
const MOST_COMPARED: usize = 128;

/// The holders that stand in the way of the interval being placed.
pub(super) struct Conflicts {
    /// Where the interval ends.
    pub(super) horizon: Pos,
    /// Each with its register and the first position at which both are live, in that order.
    holders: Vec<(Pos, LiveValue, PReg)>,
    /// The units that a holder or the original needs at some time in the interval.
    busy: UnitSet,
}

impl Conflicts {
    pub(super) fn new(problem: &Problem) -> Self {
        Self { horizon: Pos::default(), holders: Vec::new(), busy: problem.machine.no_units() }
    }

    /// Those in a register that overlaps `reg`, and from where each is in the way, earliest first.
    pub(super) fn holders_of(
        &self,
        problem: &Problem,
        reg: PReg,
    ) -> impl Iterator<Item = (LiveValue, Pos)> {
        let units = problem.reg_units(reg);
        let sharing = self.holders.iter().filter(|t| problem.reg_units(t.2).overlaps(units));
        sharing.map(|&(at, holder, _)| (holder, at))
    }
}

impl Scan<'_> {
    /// Retires the holders that the sweep has passed, and finds those in the way of `value`.
    pub(super) fn find_conflicts(&mut self, value: LiveValue, pos: Pos, conflicts: &mut Conflicts) {
        let Self { problem, lifetimes, segments, holders, .. } = self;
        let horizon = lifetimes.horizon(value, pos);
        conflicts.horizon = horizon;
        conflicts.holders.clear();
        conflicts.busy.clear();
        let segment_of = |holder: LiveValue| segments[holder.index()].last();
        holders.advance(pos, |holder| {
            let (segment, next) = segment_of(holder).zip(lifetimes.first_live(holder, pos))?;
            (next < segment.during.end).then_some((next, segment.reg))
        });
        for holder in holders.live_before(horizon).filter(|&holder| holder != value) {
            if let Some(segment) = segment_of(holder)
                && let Some(at) = lifetimes.first_overlap(
                    value,
                    holder,
                    Interval::new(pos, segment.during.end.min(horizon)),
                )
            {
                conflicts.holders.push((at, holder, segment.reg));
                conflicts.busy.insert(problem.reg_units(segment.reg));
            }
        }
        conflicts.holders.sort_unstable();
        for range in lifetimes.ranges_within(value, Interval::new(pos, horizon)) {
            problem.add_blocked(value, range, &mut conflicts.busy);
        }
    }

    /// The register that `value` can keep for longest without evicting anything, and until when.
    /// Of equals, one that saves a move.
    pub(super) fn longest_free(
        &mut self,
        value: LiveValue,
        pos: Pos,
        conflicts: &Conflicts,
    ) -> Option<(PReg, Pos)> {
        let (problem, end) = (self.problem, conflicts.horizon);
        let hints = self.hints(value, pos);
        let usable = problem.usable(problem.class(value));
        let is_idle = |reg: &PReg| !conflicts.busy.overlaps(problem.reg_units(*reg));
        if let Some(reg) = hints.iter().copied().find(is_idle) {
            self.stats.count("linear-scan-hint");
            return Some((reg, end));
        }
        let wanted = self.lifetimes.uses_around(value, pos).1.iter().find_map(|using| using.class);
        let suits = |reg: &PReg| wanted.is_none_or(|class| problem.target.is_member(*reg, class));
        let idle = || problem.preferred(value).chain(usable.iter().copied()).filter(is_idle);
        if let Some(reg) = idle().find(suits).or_else(|| idle().next()) {
            return Some((reg, end));
        }
        let free_until = |reg| {
            let taken = conflicts.holders_of(problem, reg).next().map_or(end, |(_, at)| at);
            (reg, self.unblocked_until(value, reg, Interval::new(pos, taken)))
        };
        let candidates = hints.iter().copied().chain(sample(usable));
        candidates.map(free_until).min_by_key(|&(_, until)| Reverse(until))
    }

    /// The register that `value` can have `during` the time up to its next use at the least cost
    /// to its holders, and until when; None if it is cheaper for `value` itself to wait.
    pub(super) fn cheapest_to_evict(
        &self,
        value: LiveValue,
        during: Interval,
        next_use: &Use,
        conflicts: &Conflicts,
    ) -> Option<(PReg, Pos)> {
        let (problem, now) = (self.problem, during.start);
        let own = self.urgency(value, now, (next_use.pos, next_use.frequency));
        let offer = |reg| {
            // A holder that is in the way only after the use keeps its place, and `value` is split.
            let (mut cost, mut until) = (0_u64, conflicts.horizon);
            for (holder, at) in conflicts.holders_of(problem, reg) {
                if at >= during.end {
                    until = at;
                    break;
                }
                let need = self.lifetimes.next_need(holder, at);
                let urgency = need.map_or(0, |need| self.urgency(holder, now, need));
                cost = cost.saturating_add(urgency);
            }
            if cost >= own {
                return None;
            }
            let until = self.unblocked_until(value, reg, Interval::new(now, until));
            (until >= during.end).then_some((cost, reg, until))
        };
        let usable = problem.usable(problem.class(value));
        let offers = self.hints(value, now).into_iter().chain(sample(usable)).filter_map(offer);
        let best = offers.min_by_key(|&(cost, _, until)| (cost, Reverse(until)));
        best.map(|(_, reg, until)| (reg, until))
    }

    /// How much `value` wants a register at `now`: more if its next need is near, runs often or is
    /// dear to meet otherwise. Nothing outbids an operand that must have one at once.
    fn urgency(&self, value: LiveValue, now: Pos, (need, frequency): (Pos, u64)) -> u64 {
        let distance = need.inst() - now.inst();
        let is_strict = |using: &Use| using.need == Need::Register;
        if distance == 0 && self.lifetimes.next_use(value, need).is_some_and(is_strict) {
            return u64::MAX;
        }
        let cost = frequency * self.lifetimes.spills[value.index()].relative_cost();
        1 + (cost << 16) / (distance as u64 + 1)
    }

    /// How far into an interval `value` can be in `reg` before the original needs that.
    fn unblocked_until(&self, value: LiveValue, reg: PReg, during: Interval) -> Pos {
        let mut ranges = self.lifetimes.ranges_within(value, during);
        ranges.find_map(|range| self.problem.first_blocked(value, reg, range)).unwrap_or(during.end)
    }

    /// The registers that would save `value` a move from `pos` on, the most frequent move first:
    /// those that it is fixed to, those of its copies, and the one that it had last.
    fn hints(&self, value: LiveValue, pos: Pos) -> SmallVec<[PReg; 4]> {
        let (problem, info) = (self.problem, &self.problem[value]);
        let is_ahead = |at: Pos| at.inst() >= pos.inst();
        let fixed = info.hints.iter().filter(|hint| is_ahead(hint.pos));
        let mut hints: SmallVec<[_; 4]> = fixed.map(|hint| (hint.frequency, hint.reg)).collect();
        for copy in info.affinities.iter().filter(|copy| is_ahead(copy.pos)) {
            let reg = self.register_at(copy.other, copy.other_pos);
            let reg = reg.filter(|&reg| problem.is_usable(reg, problem.class(value)));
            hints.extend(reg.map(|reg| (copy.frequency, reg)));
        }
        hints.extend(self.last_segment(value).map(|last| (1, last.reg)));
        hints.sort_by_key(|&(frequency, _)| Reverse(frequency));
        hints.into_iter().map(|(_, reg)| reg).collect()
    }
}

fn sample(registers: &[PReg]) -> impl Iterator<Item = PReg> {
    registers.iter().copied().step_by(registers.len().div_ceil(MOST_COMPARED).max(1))
}
