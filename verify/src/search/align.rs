//! Finds which stretches of the two programs go together.
//!
//! From a pair of points, both programs go on to the end of a block, or as far as their events keep
//! step. So blocks may be split, merged or duplicated, and one program may jump or branch alone.

use crate::pair::{Kind, Pair, Point, Program, Side};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::ops::Range;

const SIDES: [Side; 2] = [Side::Before, Side::After];

/// A node whose place among the others is not yet known.
pub(super) struct Step {
    pub(super) stretches: [Range<Point>; 2],
    pub(super) successors: Range<u32>,
    /// The step from which it was found.
    pub(super) found_from: u32,
}

#[derive(Default)]
pub(super) struct Alignment {
    pub(super) steps: Vec<Step>,
    pub(super) successors: Vec<u32>,
    pub(super) orders: FxHashMap<u32, Vec<u32>>,
}

impl Alignment {
    pub(super) fn successors(&self, step: usize) -> &[u32] {
        let Range { start, end } = self.steps[step].successors;
        &self.successors[start as usize..end as usize]
    }
}

/// The alignment as far as it got, and the step at which the programs part.
pub(super) struct Parting(pub(super) Alignment, pub(super) usize);

/// The rest of a block.
struct Rest {
    events: Vec<Point>,
    start: Point,
    terminator: Point,
}

struct Aligner<'a> {
    pair: &'a Pair,
    trusts_origins: bool,
    alignment: Alignment,
    known: FxHashMap<[Point; 2], u32>,
    /// For each program, the points that several edges lead to.
    joins: OnceCell<[FxHashSet<Point>; 2]>,
    /// For each program, the origins of its branches.
    branches: OnceCell<[FxHashSet<u32>; 2]>,
}

/// With `trusts_origins`, it is left to the kernel to see that two events of one origin are alike.
pub(super) fn align(pair: &Pair, trusts_origins: bool) -> Result<Alignment, Parting> {
    let (alignment, known, joins, branches) = Default::default();
    let mut aligner = Aligner { pair, trusts_origins, alignment, known, joins, branches };
    let mut rests = SIDES.map(|_| Rest { events: Vec::new(), start: 0, terminator: 0 });
    // Branches that one program takes alone could multiply the two graphs.
    let mut budget =
        4096 + 32 * SIDES.iter().map(|&it| pair.program(it).len() as usize).sum::<usize>();
    aligner.step_at([0, 0], 0);
    for index in 0.. {
        let Some(step) = aligner.alignment.steps.get(index) else { break };
        for ((rest, side), stretch) in rests.iter_mut().zip(SIDES).zip(&step.stretches) {
            rest.scan(pair.program(side), stretch.start);
            budget = budget.saturating_sub(1 + (rest.terminator - rest.start) as usize);
        }
        if budget == 0 || aligner.fill_in(index, &rests).is_none() {
            return Err(Parting(aligner.alignment, index));
        }
    }
    Ok(aligner.alignment)
}

impl Rest {
    fn scan(&mut self, program: &Program, start: Point) {
        self.events.clear();
        (self.start, self.terminator) = (start, start);
        loop {
            match program.kind(self.terminator) {
                Kind::Goto | Kind::Branch(_) => return,
                Kind::Event(_) => self.events.push(self.terminator),
                _ => {}
            }
            self.terminator += 1;
        }
    }
}

fn terminators(program: &Program) -> impl Iterator<Item = Point> {
    (0..program.len()).filter(|&point| program.kind(point).is_terminator())
}

impl Aligner<'_> {
    fn step_at(&mut self, starts: [Point; 2], found_from: usize) -> u32 {
        let steps = &mut self.alignment.steps;
        *self.known.entry(starts).or_insert_with(|| {
            let stretches = starts.map(|start| start..start);
            steps.push(Step { stretches, successors: 0..0, found_from: found_from as u32 });
            steps.len() as u32 - 1
        })
    }

    /// Gives a step its stretches and successors, unless the programs part there.
    fn fill_in(&mut self, index: usize, rests: &[Rest; 2]) -> Option<()> {
        let pair = self.pair;
        let finishes = self.which_finish(rests)?;
        let shared = rests[0].events.len().min(rests[1].events.len());
        let stretches = [0, 1].map(|side| {
            let Rest { events, start, terminator } = &rests[side];
            let last_event = shared.checked_sub(1).map(|last| events[last]);
            let last = if finishes[side] { Some(*terminator) } else { last_event };
            *start..last.map_or(*start, |last| last + 1)
        });
        if let Some(order) = self.order(&rests[0].events[..shared], &rests[1].events[..shared])? {
            self.alignment.orders.insert(index as u32, order);
        }

        let mut ways = [0, 1].map(|side| {
            let (program, end) = (pair.program(SIDES[side]), rests[side].terminator);
            (finishes[side] && program.kind(end) != Kind::Goto).then(|| program.successors(end))
        });
        let straight_on = [0, 1].map(|side| {
            let mut successors = pair.program(SIDES[side]).successors(rests[side].terminator);
            successors.next().filter(|_| finishes[side]).unwrap_or(stretches[side].end)
        });
        let first = self.alignment.successors.len() as u32;
        for _ in 0..ways.iter().flatten().map(ExactSizeIterator::len).max().unwrap_or(1) {
            let starts = [0, 1]
                .map(|it| ways[it].as_mut().and_then(Iterator::next).unwrap_or(straight_on[it]));
            let successor = self.step_at(starts, index);
            self.alignment.successors.push(successor);
        }
        let step = &mut self.alignment.steps[index];
        (step.stretches, step.successors) =
            (stretches, first..self.alignment.successors.len() as u32);
        Some(())
    }

    /// Which of the programs run to the end of their blocks.
    fn which_finish(&self, rests: &[Rest; 2]) -> Option<[bool; 2]> {
        let pair = self.pair;
        let ends = [0, 1].map(|side| (pair.program(SIDES[side]), rests[side].terminator));
        let kinds = ends.map(|(program, end)| program.kind(end));
        let is_silent = kinds.map(|kind| !matches!(kind, Kind::Branch(it) if pair.is_effect(it)));
        let only = |side: usize| is_silent[side].then_some([side == 0, side == 1]);
        let [before, after] = rests.each_ref().map(|rest| rest.events.len());
        if before != after {
            return only(usize::from(after < before));
        }
        let origins = ends.map(|(program, end)| program.origin(end));
        match kinds {
            // A block that splits an edge is passed before the two go on together from the join.
            [Kind::Goto, Kind::Goto] if before == 0 && origins[0] != origins[1] => {
                let is_join = [0, 1].map(|side| self.joins()[side].contains(&rests[side].start));
                Some([!is_join[0] || is_join[1], !is_join[1] || is_join[0]])
            }
            [Kind::Goto, Kind::Goto] => Some([true, true]),
            // A program that jumps round for ever waits for the other to come to its own loop.
            [Kind::Goto, _] => only(usize::from(spins(ends[0].0, ends[0].1))),
            [_, Kind::Goto] => only(usize::from(!spins(ends[1].0, ends[1].1))),
            _ => {
                let ways = ends.map(|(program, end)| program.successors(end).len());
                let fit = ways[0] == ways[1] && self.fit(ends[0].1, ends[1].1);
                if fit && (origins[0] == origins[1] || !is_silent[0]) {
                    return Some([true, true]);
                }
                // Merged tails leave a branch idle, or under another's origin, yet it has its partner.
                let [ours, theirs] =
                    ends.map(|(program, end)| stops(program, end).map(|it| program.kind(it)));
                if fit && ours.eq(theirs) {
                    return Some([true, true]);
                }
                // One that is idle up to an event is the last that could go with the other's.
                let is_idle = ends.map(|(program, end)| {
                    common_stop(program, end)
                        .is_some_and(|it| !fit || program.kind(it).is_terminator())
                });
                let is_shared =
                    [0, 1].map(|side| self.branches()[1 - side].contains(&origins[side]));
                let is_extra = |&it: &usize| {
                    is_idle[it] && !is_idle[1 - it] || !is_shared[it] && is_shared[1 - it]
                };
                let extra = (0..2).filter(is_extra).find_map(only);
                extra.or(fit.then_some([true, true])).or(only(0)).or(only(1))
            }
        }
    }

    fn fit(&self, before: Point, after: Point) -> bool {
        let pair = self.pair;
        pair.are_alike(pair.program(Side::Before).at(before), pair.program(Side::After).at(after))
    }

    /// For each event before, its position after, unless that is the same. None if they differ.
    fn order(&self, before: &[Point], after: &[Point]) -> Option<Option<Vec<u32>>> {
        let pair = self.pair;
        let (ours, theirs) = (pair.program(Side::Before), pair.program(Side::After));
        let in_step = || before.iter().zip(after);
        let is_same = |a, b| self.trusts_origins && ours.origin(a) == theirs.origin(b);
        let fit_in_step = || in_step().all(|(&a, &b)| is_same(a, b) || self.fit(a, b));
        if pair.independence.is_none()
            || in_step().all(|(&a, &b)| ours.origin(a) == theirs.origin(b))
        {
            return fit_in_step().then_some(None);
        }
        // Events of one origin go together. The others of one operation keep their order.
        let origins = |program: &Program, events: &[Point]| -> FxHashSet<u32> {
            events.iter().map(|&it| program.origin(it)).collect()
        };
        let shared = &origins(ours, before) & &origins(theirs, after);
        let key =
            |program: &Program, point| (program.kind(point), shared.get(&program.origin(point)));
        let mut positions = FxHashMap::<_, Vec<u32>>::default();
        for (position, &point) in after.iter().enumerate().rev() {
            positions.entry(key(theirs, point)).or_default().push(position as u32);
        }
        let (mut order, mut sorted) = (Vec::new(), Vec::<(u32, Point)>::new());
        for &point in before {
            let position = positions.get_mut(&key(ours, point)).and_then(Vec::pop);
            let Some(position) = position.filter(|&it| self.fit(point, after[it as usize])) else {
                break;
            };
            let passed = sorted.partition_point(|&(other, _)| other < position);
            if !sorted[passed..].iter().all(|&(_, earlier)| pair.are_independent(earlier, point)) {
                break;
            }
            sorted.insert(passed, (position, point));
            order.push(position);
        }
        if order.len() == before.len() { Some(Some(order)) } else { fit_in_step().then_some(None) }
    }

    fn joins(&self) -> &[FxHashSet<Point>; 2] {
        self.joins.get_or_init(|| {
            SIDES.map(|side| {
                let (program, mut seen) = (self.pair.program(side), FxHashSet::default());
                let targets = terminators(program).flat_map(|end| program.successors(end));
                targets.filter(|&target| !seen.insert(target)).collect()
            })
        })
    }

    fn branches(&self) -> &[FxHashSet<u32>; 2] {
        self.branches.get_or_init(|| {
            SIDES.map(|side| {
                let program = self.pair.program(side);
                let branches = terminators(program).filter(|&end| program.kind(end) != Kind::Goto);
                branches.map(|end| program.origin(end)).collect()
            })
        })
    }
}

/// The first event or terminator from `start` on.
fn first_stop(program: &Program, start: Point) -> Point {
    let stops = |&it: &Point| {
        matches!(program.kind(it), Kind::Event(_)) || program.kind(it).is_terminator()
    };
    (start..program.len()).find(stops).unwrap_or(start)
}

/// The stops that follow the one at `point`, for as long as each is a jump.
fn jumps(program: &Program, point: Point) -> impl Iterator<Item = Point> {
    const MOST_JUMPS: usize = 16;
    let next = |&it: &Point| {
        let target = (program.kind(it) == Kind::Goto).then(|| program.successors(it).next());
        Some(first_stop(program, target??))
    };
    std::iter::successors(next(&point), next).take(MOST_JUMPS)
}

/// For each way of the branch at `end`, the event or branch that it comes to next.
fn stops(program: &Program, end: Point) -> impl Iterator<Item = Point> {
    let firsts = program.successors(end).map(|start| first_stop(program, start));
    firsts.map(|first| jumps(program, first).last().unwrap_or(first))
}

/// The event or branch that every way of the branch at `end` comes to, if there is one.
fn common_stop(program: &Program, end: Point) -> Option<Point> {
    let mut stops = stops(program, end);
    stops.next().filter(|&first| stops.all(|stop| stop == first))
}

/// Whether the jump at `end` comes back to itself, with no event or branch on the way.
fn spins(program: &Program, end: Point) -> bool {
    jumps(program, end).any(|jump| jump == end)
}
