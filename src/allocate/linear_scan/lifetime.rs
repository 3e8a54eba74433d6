//! What lies ahead of the sweep in a value's life: ranges, holes and uses.

use crate::allocate::Problem;
use crate::allocate::backing::Spill;
use crate::allocate::problem::{Interval, LiveValue, Pos, Use};

/// A decision lasts for at most this many instructions, and is then taken again. Otherwise every
/// interval with a long hole would be compared with every other.
const LOOKAHEAD: usize = 512;

pub(super) struct Lifetimes<'a> {
    problem: &'a Problem<'a>,
    /// By value.
    pub(super) spills: Vec<Spill>,
    /// By a block's rank: the positions from the header to the last edge back to it, for the
    /// innermost loop that the block lies within.
    loops: Vec<Option<Interval>>,
    /// The starts of the blocks that every value enters in the frame, in order.
    barriers: Vec<Pos>,
}

impl<'a> Lifetimes<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, spills: Vec<Spill>) -> Self {
        let mut open: Vec<Interval> = Vec::new();
        let loops = problem.order().iter().map(|&block| {
            let start = problem[block].interval().start;
            while open.pop_if(|inner| inner.end <= start).is_some() {}
            let ends = problem[block].preds.iter().map(|&(pred, _)| problem[pred].interval().end);
            open.extend(ends.max().filter(|&end| end > start).map(|end| Interval::new(start, end)));
            open.last().copied()
        });
        Self {
            problem,
            spills,
            loops: loops.collect(),
            barriers: problem.frame_entries().collect(),
        }
    }

    /// How far a decision for `value` at `from` reaches: to its end, to the limit of the lookahead,
    /// or to where it is in the frame whatever is decided.
    pub(super) fn horizon(&self, value: LiveValue, from: Pos) -> Pos {
        let end = self.end(value).min(Pos::before(from.inst() + LOOKAHEAD));
        let ahead = &self.barriers[self.barriers.partition_point(|&at| at <= from)..];
        let mut within = ahead.iter().copied().take_while(|&at| at < end);
        within.find(|&at| self.problem.is_live(value, at)).unwrap_or(end)
    }

    /// The ranges of `value`, cut to lie within `window`.
    pub(super) fn ranges_within(
        &self,
        value: LiveValue,
        window: Interval,
    ) -> impl Iterator<Item = Interval> {
        let ranges =
            self.ranges(value, window.start).take_while(move |range| range.start < window.end);
        ranges.map(move |range| Interval::new(range.start, range.end.min(window.end)))
    }

    pub(super) fn is_barrier(&self, pos: Pos) -> bool {
        self.barriers.binary_search(&pos).is_ok()
    }

    pub(super) fn end(&self, value: LiveValue) -> Pos {
        self.problem[value].ranges.last().map_or(Pos::default(), |last| last.end)
    }

    /// The ranges of `value`, cut to start at `from` or later.
    fn ranges(&self, value: LiveValue, from: Pos) -> impl Iterator<Item = Interval> {
        let ranges = &self.problem[value].ranges;
        let rest = &ranges[ranges.partition_point(|range| range.end <= from)..];
        rest.iter().map(move |range| Interval::new(range.start.max(from), range.end))
    }

    pub(super) fn first_live(&self, value: LiveValue, from: Pos) -> Option<Pos> {
        self.ranges(value, from).next().map(|range| range.start)
    }

    /// The first position `during` an interval at which both values are live.
    pub(super) fn first_overlap(
        &self,
        a: LiveValue,
        b: LiveValue,
        during: Interval,
    ) -> Option<Pos> {
        let (mut rest_a, mut rest_b) = (self.ranges(a, during.start), self.ranges(b, during.start));
        let (mut a, mut b) = (rest_a.next()?, rest_b.next()?);
        loop {
            let start = a.start.max(b.start);
            if start >= during.end {
                return None;
            } else if a.end <= start {
                a = rest_a.next()?;
            } else if b.end <= start {
                b = rest_b.next()?;
            } else {
                return Some(start);
            }
        }
    }

    /// The uses of `value` before `pos`, and the others.
    pub(super) fn uses_around(&self, value: LiveValue, pos: Pos) -> (&'a [Use], &'a [Use]) {
        let uses = &self.problem[value].uses;
        uses.split_at(uses.partition_point(|using| using.pos < pos))
    }

    /// The first use from `from` on that wants a register.
    pub(super) fn next_use(&self, value: LiveValue, from: Pos) -> Option<&'a Use> {
        self.uses_around(value, from)
            .1
            .iter()
            .find(|using| self.spills[value.index()].costs_at(using))
    }

    /// The last use before `pos` that wants a register.
    pub(super) fn previous_use(&self, value: LiveValue, pos: Pos) -> Option<&'a Use> {
        self.uses_around(value, pos)
            .0
            .iter()
            .rfind(|using| self.spills[value.index()].costs_at(using))
    }

    /// Where `value` is next wanted in a register, and how often. That may be as a block argument.
    /// A value that a loop has used already and carries round is wanted again at the loop's end.
    pub(super) fn next_need(&self, value: LiveValue, from: Pos) -> Option<(Pos, u64)> {
        let problem = self.problem;
        let ahead = self.next_use(value, from).map(|using| (using.pos, using.frequency));
        let copies = problem[value].affinities.iter().filter(|copy| copy.pos > from);
        let passed = copies.map(|copy| (Pos::before(copy.pos.inst() + 1), copy.frequency)).min();
        let round = self.loops[problem[problem.block_at(from)].rank].and_then(|body| {
            let used = self.previous_use(value, from).filter(|using| using.pos >= body.start)?;
            problem.is_live(value, Pos(body.end.0 - 1)).then_some((body.end, used.frequency))
        });
        ahead.into_iter().chain(passed).chain(round).min()
    }
}
