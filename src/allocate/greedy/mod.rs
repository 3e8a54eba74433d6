//! `greedy`, after LLVM's allocator of that name.
//!
//! Values that are copied into each other are first joined into one live range. Ranges then leave
//! a priority queue, the longest first, and each tries these in turn:
//!
//! 1. take a free register, a hinted one if it can ([`select`]);
//! 2. evict ranges of a lower spill weight, which go back into the queue;
//! 3. wait until every other range has had its first turn, so that the interference is known;
//! 4. be cut into smaller ranges, which go into the queue ([`split`]).
//!
//! Cutting ends with ranges of a single use, which may evict any other kind, and gaps without a
//! use, which are spilled unless a register is left over. So the queue empties: each cut makes
//! smaller ranges, and cascade numbers keep two ranges from evicting each other for ever.
//! Last, ranges move to hints that have fallen free, and gaps give up registers that save nothing.

mod coalesce;
mod demands;
mod matrix;
mod range;
mod region;
mod select;
mod split;
mod stretches;
#[cfg(test)]
mod tests;

use super::backing;
use super::machine::UnitSet;
use super::problem::{Interval, LiveValue, Pos};
use super::{Assignment, Core, CoreFault, Problem, Values};
use crate::Stats;
use matrix::Matrix;
use range::{LiveRange, RangeId, Segment, Stage};
use regproof_verify::{ClassId, PReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use std::collections::BinaryHeap;
use stretches::Stretches;

pub(super) struct Greedy;

impl Core for Greedy {
    const NAME: &'static str = "greedy";

    fn assign(&self, problem: &Problem, fault: Option<CoreFault>, stats: &mut Stats) -> Assignment {
        let values = Values::new(problem.target, problem.function);
        let mut assignment = Assignment::new(problem);
        let mut spills = backing::choose_remats(problem, &values, &mut assignment);
        let mut ranges = coalesce::live_ranges(problem, &mut spills, stats);
        demands::record(problem, &spills, &mut ranges);
        backing::choose_narrow_slots(problem, &values, &spills, &mut assignment);

        let mut allocation = Allocation::new(problem, &values, ranges.len(), fault, stats);
        for range in &ranges {
            let id = allocation.add(range.duplicate());
            allocation.enqueue(id);
        }
        allocation.run();
        for range in
            ranges.iter().filter(|range| spills[range.segments[0].value.index()].has_slot())
        {
            if allocation.may_have_idle_gaps(range) {
                allocation.release_idle_gaps(range);
            }
        }
        for (index, held) in allocation.held.iter().enumerate() {
            for &(during, reg) in held {
                assignment.assign(LiveValue::new(index), during, reg);
            }
        }
        assignment
    }
}

/// Which ranges leave the queue first: the last kind, and of one kind those with the greatest key.
#[derive(Clone, Copy)]
enum Priority {
    /// Gaps come last, those that save the most for their length first.
    Gap,
    Waiting,
    /// Within a block, taking ranges in order of their starts wastes no register.
    Local,
    /// Long ranges are the hardest to fit in later.
    Global,
    SingleUse,
}

/// An allocation in progress.
struct Allocation<'a> {
    problem: &'a Problem<'a>,
    values: &'a Values<'a>,
    stats: &'a mut Stats,
    /// By [`RangeId`]. A range that has been cut up is left empty.
    ranges: Vec<LiveRange>,
    /// The priority, its key and the complement of the id, in one number that is quick to compare.
    queue: BinaryHeap<u128>,
    matrix: Matrix,
    /// By value, in order: where it has which register just now.
    held: Vec<SmallVec<[(Interval, PReg); 2]>>,
    /// By family: the register that one of its ranges was last given.
    family_registers: Vec<Option<PReg>>,
    /// By family: its stretches, if it has been cut.
    first_cuts: Vec<Option<Stretches>>,
    /// What a class becomes under a class constraint.
    narrowed: FxHashMap<(ClassId, ClassId), ClassId>,
    next_cascade: u32,
    /// What the original needs during the range whose turn it is.
    blocked: UnitSet,
    fault: Option<CoreFault>,
}

impl<'a> Allocation<'a> {
    fn new(
        problem: &'a Problem,
        values: &'a Values,
        families: usize,
        fault: Option<CoreFault>,
        stats: &'a mut Stats,
    ) -> Self {
        Self {
            problem,
            values,
            stats,
            ranges: Vec::with_capacity(2 * families),
            queue: BinaryHeap::with_capacity(families),
            matrix: Matrix::new(problem),
            held: std::iter::repeat_with(SmallVec::new).take(problem.value_count()).collect(),
            family_registers: vec![None; families],
            first_cuts: (0..families).map(|_| None).collect(),
            narrowed: FxHashMap::default(),
            next_cascade: 1,
            blocked: problem.machine.no_units(),
            fault,
        }
    }

    /// Whether a range was cut from another.
    fn is_part(&self, id: RangeId) -> bool {
        id.index() != self[id].family
    }

    fn run(&mut self) {
        while let Some(entry) = self.queue.pop() {
            self.select_or_split(RangeId::new(!(entry as u32) as usize));
        }
        self.recolor_hints();
    }

    fn select_or_split(&mut self, id: RangeId) {
        let stage = self[id].stage;
        let hints = self.hints(id);
        self.blocked.clear();
        for segment in &self.ranges[id.index()].segments {
            self.problem.add_blocked(segment.value, segment.occupied(), &mut self.blocked);
        }
        if let Some(reg) = self.free_register(id, &hints) {
            return self.assign(id, reg);
        }
        if matches!(stage, Stage::New | Stage::SingleUse)
            && let Some(reg) = self.evict_for(id, &hints)
        {
            return self.assign(id, reg);
        }
        match stage {
            Stage::New => {
                self[id].stage = Stage::Waiting;
                self.enqueue(id);
            }
            Stage::Waiting => self.split(id, &hints),
            Stage::SingleUse | Stage::Gap => {}
        }
    }

    fn add(&mut self, mut range: LiveRange) -> RangeId {
        range.narrowed = self.narrowest_class(&range);
        range.weigh();
        let id = RangeId::new(self.ranges.len());
        self.ranges.push(range);
        id
    }

    fn enqueue(&mut self, id: RangeId) {
        let range = &self[id];
        let (priority, key) = match range.stage {
            Stage::SingleUse => (Priority::SingleUse, 0),
            Stage::New if range.is_local(self.problem) => {
                (Priority::Local, !range.extent().start.0)
            }
            Stage::New => (Priority::Global, range.size()),
            Stage::Waiting => (Priority::Waiting, range.size()),
            // Floats that are not negative sort as their bits do.
            Stage::Gap => (Priority::Gap, range.weight.to_bits()),
        };
        self.queue.push(
            (priority as u128) << 64 | u128::from(key) << 32 | u128::from(!(id.index() as u32)),
        );
    }

    fn assign(&mut self, id: RangeId, reg: PReg) {
        let range = &mut self.ranges[id.index()];
        range.reg = Some(reg);
        self.family_registers[range.family] = Some(reg);
        for segment in &range.segments {
            self.matrix.insert(id, segment, self.problem.reg_units(reg));
            let held = &mut self.held[segment.value.index()];
            let at = held.partition_point(|(earlier, _)| earlier.start < segment.during.start);
            held.insert(at, (segment.during, reg));
        }
    }

    fn unassign(&mut self, id: RangeId) {
        let range = &mut self.ranges[id.index()];
        let Some(reg) = range.reg.take() else { return };
        for segment in range.segments.iter().rev() {
            self.matrix.remove(id, segment, self.problem.reg_units(reg));
            let held = &mut self.held[segment.value.index()];
            held.remove(held.partition_point(|(earlier, _)| earlier.start < segment.during.start));
        }
    }

    /// Whether `family` was cut, or starts in the frame somewhere.
    fn may_have_idle_gaps(&self, family: &LiveRange) -> bool {
        let start = family.extent().start;
        self[RangeId::new(family.family)].segments.is_empty()
            || family.demands.first().is_none_or(|first| first.pos.inst() != start.inst())
    }

    /// Takes `segment` out of the result. The matrix is not told, so this comes last.
    fn release(&mut self, segment: &Segment) {
        let (held, gone) = (&mut self.held[segment.value.index()], segment.during);
        let at = held.partition_point(|(during, _)| during.end <= gone.start);
        let (during, reg) = held.remove(at);
        let rest = [Interval::new(during.start, gone.start), Interval::new(gone.end, during.end)];
        held.insert_many(
            at,
            rest.into_iter().filter(|rest| rest.start < rest.end).map(|rest| (rest, reg)),
        );
    }

    #[inline]
    fn register_at(&self, value: LiveValue, pos: Pos) -> Option<PReg> {
        let held = &self.held[value.index()];
        let first = held.partition_point(|(during, _)| during.end <= pos);
        held.get(first).filter(|(during, _)| during.contains(pos)).map(|&(_, reg)| reg)
    }
}

impl std::ops::Index<RangeId> for Allocation<'_> {
    type Output = LiveRange;
    #[inline]
    fn index(&self, id: RangeId) -> &LiveRange {
        &self.ranges[id.index()]
    }
}

impl std::ops::IndexMut<RangeId> for Allocation<'_> {
    fn index_mut(&mut self, id: RangeId) -> &mut LiveRange {
        &mut self.ranges[id.index()]
    }
}
