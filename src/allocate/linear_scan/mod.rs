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
use super::problem::{Interval, LiveValue, Pos};
use super::{Assignment, Core, Problem, Values};
use crate::Stats;
use choose::Conflicts;
use holders::Holders;
use lifetime::Lifetimes;
use regproof_verify::PReg;
use smallvec::SmallVec;
use std::collections::BTreeSet;

pub(super) struct LinearScan;

impl Core for LinearScan {
    const NAME: &'static str = "linear-scan";

    fn assign(&self, problem: &Problem, stats: &mut Stats) -> Assignment {
        let mut assignment = Assignment::new(problem);
        let values = Values::new(problem.target, problem.function);
        let spills = backing::choose_remats(problem, &values, &mut assignment);
        let mut scan = Scan::new(problem, spills, stats);
        let mut conflicts = Conflicts::new(problem);
        while let Some((pos, value)) = scan.unhandled.pop_first() {
            scan.queued_at[value.index()] = None;
            scan.find_conflicts(value, pos, &mut conflicts);
            scan.place(value, pos, &conflicts);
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

struct Scan<'a> {
    problem: &'a Problem<'a>,
    lifetimes: Lifetimes<'a>,
    stats: &'a mut Stats,
    /// The values whose remainders wait for a decision, by where those start.
    unhandled: BTreeSet<(Pos, LiveValue)>,
    /// By value: its position in `unhandled`.
    queued_at: Vec<Option<Pos>>,
    /// By value, in order. Only the last can reach past the sweep.
    segments: Vec<SmallVec<[LiveSegment; 2]>>,
    holders: Holders,
}

impl<'a> Scan<'a> {
    fn new(problem: &'a Problem<'a>, spills: Vec<Spill>, stats: &'a mut Stats) -> Self {
        let mut scan = Self {
            problem,
            lifetimes: Lifetimes::new(problem, spills),
            stats,
            unhandled: BTreeSet::new(),
            queued_at: vec![None; problem.value_count()],
            segments: vec![SmallVec::new(); problem.value_count()],
            holders: Holders::default(),
        };
        for value in problem.values() {
            if scan.lifetimes.spills[value.index()] != Spill::Joined {
                scan.enqueue(value, problem[value].ranges[0].start);
            }
        }
        for param in problem.function.params.iter().filter(|param| param.location.is_frame()) {
            if scan.queued_at[param.vreg.index()] == Some(Pos::before(0)) {
                scan.spill(param.vreg.into(), Pos::before(0), Pos::before(0));
            }
        }
        scan
    }

    /// Decides where `value` is from `pos` on, for as long as one decision lasts.
    fn place(&mut self, value: LiveValue, pos: Pos, conflicts: &Conflicts) {
        if self.lifetimes.is_barrier(pos) {
            return self.spill(value, pos, pos.next());
        }
        let end = conflicts.horizon;
        // A register is worth having if it lasts through the next use, or else to the end.
        let next_use = self.lifetimes.next_use(value, pos).filter(|using| using.pos < end);
        let needed_until = next_use.map_or(end, |using| using.pos.next());
        let free = self.longest_free(value, pos, conflicts);
        if let Some((reg, until)) = free.filter(|&(_, until)| until >= needed_until) {
            if self.holders.is_lent(reg) {
                self.stats.count("linear-scan-hole-filled");
            }
            self.occupy(value, reg, Interval::new(pos, until));
        } else if let Some((reg, until)) = next_use.and_then(|using| {
            self.cheapest_to_evict(value, Interval::new(pos, needed_until), using, conflicts)
        }) {
            for (holder, at) in conflicts.holders_of(self.problem, reg) {
                if at < until {
                    self.evict(holder, at, pos);
                }
            }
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
        self.holders.add(value);
        if during.end < self.lifetimes.end(value) {
            self.stats.count("linear-scan-split");
            self.queue_remainder(value, during.end, during.start);
        }
    }

    /// Ends the segment of `holder` by `at`, while the sweep is at `now`.
    fn evict(&mut self, holder: LiveValue, at: Pos, now: Pos) {
        self.stats.count("linear-scan-eviction");
        self.end_segment(holder, at);
        self.queue_remainder(holder, at, now);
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
        self.dequeue(value);
        self.end_segment(value, from);
        if let Some(pos) = self.reload_position(value, from.max(earliest)) {
            self.enqueue(value, pos);
        }
    }

    fn enqueue(&mut self, value: LiveValue, pos: Pos) {
        self.dequeue(value);
        self.queued_at[value.index()] = Some(pos);
        self.unhandled.insert((pos, value));
    }

    fn dequeue(&mut self, value: LiveValue) {
        if let Some(pos) = self.queued_at[value.index()].take() {
            self.unhandled.remove(&(pos, value));
        }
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
