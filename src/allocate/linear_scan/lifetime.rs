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
    /// The positions at which the entry in `loops` changes, in order.
    loop_borders: Vec<Pos>,
    /// By value: its next need from the sweep, and the position before which that is still so.
    needs: Vec<(Option<Demand>, Pos)>,
}

/// Where a value is wanted in a register, and how often.
pub(super) type Demand = (Pos, u64);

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
        let loops: Vec<_> = loops.collect();
        let borders = (1..loops.len()).filter(|&rank| loops[rank] != loops[rank - 1]);
        let borders = borders.map(|rank| problem[problem.order()[rank]].interval().start);
        Self {
            problem,
            spills,
            barriers: problem.frame_entries().collect(),
            loop_borders: borders.collect(),
            loops,
            needs: vec![Default::default(); problem.value_count()],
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
    #[inline]
    pub(super) fn ranges_within(
        &self,
        value: LiveValue,
        window: Interval,
    ) -> impl Iterator<Item = Interval> + Clone {
        let ranges =
            self.ranges(value, window.start).take_while(move |range| range.start < window.end);
        ranges.map(move |range| Interval::new(range.start, range.end.min(window.end)))
    }

    pub(super) fn is_barrier(&self, pos: Pos) -> bool {
        self.barriers.binary_search(&pos).is_ok()
    }

    pub(super) fn end(&self, value: LiveValue) -> Pos {
        self.problem.ranges(value).last().map_or(Pos::default(), |last| last.end)
    }

    /// The ranges of `value`, cut to start at `from` or later.
    #[inline]
    fn ranges(&self, value: LiveValue, from: Pos) -> impl Iterator<Item = Interval> + Clone {
        let ranges = self.problem.ranges(value);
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
    #[inline]
    pub(super) fn uses_around(&self, value: LiveValue, pos: Pos) -> (&'a [Use], &'a [Use]) {
        let uses = self.problem.uses(value);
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
    pub(super) fn next_need(&self, value: LiveValue, from: Pos) -> Option<Demand> {
        let problem = self.problem;
        let ahead = self.next_use(value, from).map(|using| (using.pos, using.frequency));
        let copies = problem.affinities(value).iter().filter(|copy| copy.pos > from);
        let passed = copies.map(|copy| (Pos::before(copy.pos.inst() + 1), copy.frequency)).min();
        let round = self.loops[problem[problem.block_at(from)].rank].and_then(|body| {
            let used = self.previous_use(value, from).filter(|using| using.pos >= body.start)?;
            problem.is_live(value, Pos(body.end.0 - 1)).then_some((body.end, used.frequency))
        });
        ahead.into_iter().chain(passed).chain(round).min()
    }

    /// [`Self::next_need`], remembered. `now` must never go back.
    #[inline]
    pub(super) fn next_need_from_sweep(&mut self, value: LiveValue, now: Pos) -> Option<Demand> {
        if now >= self.needs[value.index()].1 {
            let need = self.next_need(value, now);
            let border = self.loop_borders.get(self.loop_borders.partition_point(|&at| at <= now));
            // A block argument is passed up to one instruction before the need for it.
            let passed = need.map(|(pos, _)| Pos(pos.0.saturating_sub(4)));
            let stale = passed.into_iter().chain(border.copied()).min();
            self.needs[value.index()] = (need, stale.unwrap_or(Pos(u32::MAX)));
        }
        self.needs[value.index()].0
    }
}
