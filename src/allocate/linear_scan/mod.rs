//! `linear-scan`: one sweep over the live intervals, in the order of their starts.
//!
//! It follows Wimmer and Mössenböck, "Optimized interval splitting in a linear scan register
//! allocator" (2005), with the second chances of Traub, Holloway and Smith (1998). An interval
//! has holes, in which its register can serve another. It takes the register that stays free for
//! longest, and is split where that ends. If none is free it evicts what is needed furthest away,
//! or waits in its slot. Whatever is spilled queues again before its next use. The emitter then
//! makes the two ends of each edge agree.
//!
//! Invariant: the sweep never goes back, and each value is in the queue at most once at each
//! position, for all that is left of its life.

mod choose;
mod holders;
mod lifetime;
mod split;
#[cfg(test)]
mod tests;

use super::backing::{self, Spill};
use super::lists::Lists;
use super::problem::{Interval, LiveValue, Pos};
use super::{Assignment, Core, CoreFault, Problem, Values};
use crate::Stats;
use choose::Conflicts;
use holders::Holders;
use lifetime::Lifetimes;
use regproof_verify::PReg;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(super) struct LinearScan;

impl Core for LinearScan {
    const NAME: &'static str = "linear-scan";

    fn assign(&self, problem: &Problem, fault: Option<CoreFault>, stats: &mut Stats) -> Assignment {
        let mut assignment = Assignment::new(problem);
        let values = Values::new(problem.target, problem.function);
        let spills = backing::choose_remats(problem, &values, &mut assignment);
        let mut scan = Scan::new(problem, spills, fault, stats);
        let mut conflicts = Conflicts::new(problem);
        while let Some(value) = scan.advance() {
            scan.release(value);
            scan.find_conflicts(value, &mut conflicts);
            scan.place(value, &conflicts);
            scan.hold(value);
        }
        for value in problem.values() {
            for segment in &scan.segments[value.index()] {
                assignment.assign(value, segment.during, segment.reg);
            }
        }
        assignment
    }
}

/// A value's stay in one register. The holes in its life are free for others.
#[derive(Clone, Copy)]
struct LiveSegment {
    during: Interval,
    reg: PReg,
}

impl LiveSegment {
    /// Where `value`, whose segment this is, is first live in it from `now` on.
    fn next(&self, lifetimes: &Lifetimes, value: LiveValue, now: Pos) -> Option<Interval> {
        let rest = (now < self.during.end).then(|| Interval::new(now, self.during.end))?;
        lifetimes.ranges_within(value, rest).next()
    }
}

struct Scan<'a> {
    problem: &'a Problem<'a>,
    lifetimes: Lifetimes<'a>,
    stats: &'a mut Stats,
    fault: Option<CoreFault>,
    /// The position of the sweep.
    now: Pos,
    /// The values that the sweep has not met, the earliest start last.
    unhandled: Vec<(Pos, LiveValue)>,
    /// The remainders that wait for a decision, by where they start.
    remainders: BinaryHeap<Reverse<(Pos, LiveValue)>>,
    /// By value: where it waits. An entry of the two queues that disagrees is stale.
    queued_at: Vec<Option<Pos>>,
    /// By value, in order. Only the last can reach past the sweep.
    segments: Vec<SmallVec<[LiveSegment; 2]>>,
    holders: Holders<'a>,
}

impl<'a> Scan<'a> {
    fn new(
        problem: &'a Problem<'a>,
        spills: Vec<Spill>,
        fault: Option<CoreFault>,
        stats: &'a mut Stats,
    ) -> Self {
        let mut scan = Self {
            problem,
            lifetimes: Lifetimes::new(problem, spills),
            stats,
            fault,
            now: Pos::default(),
            unhandled: Vec::new(),
            remainders: BinaryHeap::new(),
            queued_at: vec![None; problem.value_count()],
            segments: std::iter::repeat_with(SmallVec::new).take(problem.value_count()).collect(),
            holders: Holders::new(problem),
        };
        let mut starts = Vec::with_capacity(problem.value_count());
        for value in problem.values() {
            if scan.lifetimes.spills[value.index()] != Spill::Joined {
                let start = problem.ranges(value)[0].start;
                scan.queued_at[value.index()] = Some(start);
                starts.push((start.0, (start, value)));
            }
        }
        scan.unhandled = Lists::group(4 * problem.inst_count(), &starts).into_items();
        scan.unhandled.reverse();
        for param in problem.function.params.iter().filter(|param| param.location.is_frame()) {
            if scan.queued_at[param.vreg.index()] == Some(Pos::before(0)) {
                scan.spill(param.vreg.into(), Pos::before(0), Pos::before(0));
            }
        }
        scan
    }

    /// Moves the sweep to the next value that waits for a decision.
    fn advance(&mut self) -> Option<LiveValue> {
        let (now, value) = loop {
            let (pos, value) = match (self.unhandled.last(), self.remainders.peek()) {
                (Some(fresh), rest) if rest.is_none_or(|rest| *fresh < rest.0) => {
                    self.unhandled.pop()?
                }
                _ => self.remainders.pop()?.0,
            };
            if self.queued_at[value.index()].take_if(|at| *at == pos).is_some() {
                break (pos, value);
            }
        };
        let Self { lifetimes, segments, holders, .. } = self;
        holders
            .advance(now, |holder| segments[holder.index()].last()?.next(lifetimes, holder, now));
        self.now = now;
        Some(value)
    }

    /// Takes `value` from among the holders, before its last segment changes.
    fn release(&mut self, value: LiveValue) {
        if self.last_segment(value).is_some_and(|last| last.during.end > self.now) {
            self.holders.remove(value);
        }
    }

    /// Puts `value` among the holders, if its last segment reaches past the sweep.
    fn hold(&mut self, value: LiveValue) {
        if let Some(last) = self.last_segment(value)
            && let Some(next) = last.next(&self.lifetimes, value, self.now)
        {
            self.holders.add(value, last.reg, next, self.now);
        }
    }

    /// Decides where `value` is from the sweep on, for as long as one decision lasts.
    fn place(&mut self, value: LiveValue, conflicts: &Conflicts) {
        let pos = self.now;
        if self.lifetimes.is_barrier(pos) {
            return self.spill(value, pos, pos.next());
        }
        let end = conflicts.horizon;
        // A register is worth having if it lasts through the next use, or else to the end.
        let next_use = self.lifetimes.next_use(value, pos).filter(|using| using.pos < end);
        let needed_until = next_use.map_or(end, |using| using.pos.next());
        let free = self.longest_free(value, conflicts);
        if let Some((reg, until)) = free.filter(|&(_, until)| until >= needed_until) {
            if self.holders.is_lent(reg) {
                self.stats.count("linear-scan-hole-filled");
            }
            self.occupy(value, reg, Interval::new(pos, until));
        } else if let Some((reg, until)) =
            next_use.and_then(|using| self.cheapest_to_evict(value, using, conflicts))
        {
            let active = self.holders.active_in(reg).into_iter().map(|holder| (holder, pos));
            let waking = conflicts.waking_in(self.problem, reg).filter(|&(_, at)| at < until);
            active.chain(waking).for_each(|(holder, at)| self.evict(holder, at));
            self.occupy(value, reg, Interval::new(pos, until));
        } else {
            let held_until = self.last_segment(value).map_or(pos, |last| last.during.end);
            self.spill(value, held_until.max(pos), pos.next());
        }
    }

    /// Starts a segment, and queues whatever part of the value outlasts it.
    fn occupy(&mut self, value: LiveValue, reg: PReg, during: Interval) {
        let segments = &mut self.segments[value.index()];
        match segments.last_mut() {
            Some(last) if last.during.end >= during.start => last.during.end = during.start,
            Some(_) => self.stats.count("linear-scan-second-chance"),
            None => {}
        }
        segments.push(LiveSegment { during, reg });

        if during.end < self.lifetimes.end(value) {
            self.stats.count("linear-scan-split");
            self.queue_remainder(value, during.end, during.start);
        }
    }

    /// Ends the segment of `holder` by `at`.
    fn evict(&mut self, holder: LiveValue, at: Pos) {
        self.stats.count("linear-scan-eviction");
        self.release(holder);
        self.end_segment(holder, at);
        self.queue_remainder(holder, at, self.now);
        self.hold(holder);
    }

    /// Queues what follows a segment that ends at `end`. Moves happen between instructions, so
    /// another register can take over only if the gap before `end` is still ahead of the sweep.
    fn queue_remainder(&mut self, value: LiveValue, end: Pos, now: Pos) {
        let gap = Pos::before(end.inst());
        match self.lifetimes.first_live(value, gap).filter(|_| gap > now) {
            Some(start) => self.enqueue(value, start),
            None => self.spill(value, end, now.next()),
        }
    }

    /// Leaves `value` in its slot from `from`, and gives it a second chance before its next use,
    /// at `earliest` or later.
    fn spill(&mut self, value: LiveValue, from: Pos, earliest: Pos) {
        self.queued_at[value.index()] = None;
        self.end_segment(value, from);
        if let Some(pos) = self.reload_position(value, from.max(earliest)) {
            self.enqueue(value, pos);
        }
    }

    fn enqueue(&mut self, value: LiveValue, pos: Pos) {
        self.queued_at[value.index()] = Some(pos);
        self.remainders.push(Reverse((pos, value)));
    }

    fn last_segment(&self, value: LiveValue) -> Option<LiveSegment> {
        self.segments[value.index()].last().copied()
    }

    fn register_at(&self, value: LiveValue, pos: Pos) -> Option<PReg> {
        let segments = &self.segments[value.index()];
        let segment =
            segments.get(segments.partition_point(|segment| segment.during.end <= pos))?;
        segment.during.contains(pos).then_some(segment.reg)
    }
}
