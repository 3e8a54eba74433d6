//! A live range taken apart for splitting: a graph of the smallest stretches that can change
//! register, each either one instruction's use of the value or a gap within one block.

use super::range::{Demand, LiveRange, Segment, Stage};
use crate::allocate::problem::{Interval, Phase, Pos, Problem};
use regproof_verify::{BlockId, Function};
use std::ops::Range;

#[derive(Clone, Debug)]
pub(super) struct Stretch {
    pub(super) during: Interval,
    pub(super) block: BlockId,
    /// Its part of [`Stretches::segments`].
    segments: Range<usize>,
    /// What its loads and its stores cost if it has no register. Both are zero for a gap.
    pub(super) loads: f32,
    pub(super) stores: f32,
    /// How often the value comes to it from the frame, and not from another stretch.
    pub(super) arrivals: f32,
}

impl Stretch {
    pub(super) fn is_use(&self) -> bool {
        self.loads + self.stores > 0.0
    }
}

/// The value passes straight from one stretch to another, and could be moved on the way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flow {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) frequency: f32,
}

pub(super) struct Stretches {
    /// In order of position.
    pub(super) all: Vec<Stretch>,
    /// In order of `from`.
    pub(super) flows: Vec<Flow>,
    segments: Vec<Segment>,
}

impl Stretches {
    pub(super) fn of(problem: &Problem, range: &LiveRange) -> Self {
        let room = 2 * range.demands.len() + 2 * range.segments.len();
        let mut stretches = Self {
            all: Vec::with_capacity(room),
            flows: Vec::with_capacity(room),
            segments: Vec::with_capacity(room),
        };
        stretches.cut(problem, range);
        stretches.connect(problem);
        stretches
    }

    fn cut(&mut self, problem: &Problem, range: &LiveRange) {
        let by_inst = range.demands.chunk_by(|a, b| a.pos.inst() == b.pos.inst());
        let uses = by_inst.map(|demands| {
            let inst = demands[0].pos.inst();
            let end = match demands.iter().any(|demand| demand.lasts) {
                true => Pos::before(inst + 1),
                false => Pos::new(inst, Phase::Clobber),
            };
            (Interval::new(Pos::before(inst), end), demands)
        });
        let mut uses = uses.peekable();
        for &Segment { during, value } in &range.segments {
            let mut start = during.start;
            while start < during.end {
                while uses.next_if(|(window, _)| window.end <= start).is_some() {}
                let block = problem.block_at(start);
                let limit = during.end.min(problem[block].interval().end);
                let (end, current) = match uses.peek() {
                    Some(found @ (window, _)) if window.start <= start => (window.end, Some(found)),
                    Some((window, _)) => (window.start, None),
                    None => (limit, None),
                };
                let during = Interval::new(start, end.min(limit));
                start = during.end;
                let index = self.segments.len();
                self.segments.push(Segment { during, value });
                // An input and a result of one instruction, as in a tie, stay together.
                if let (Some((window, _)), Some(last)) = (current, self.all.last_mut())
                    && window.contains(last.during.start)
                {
                    (last.during.end, last.segments.end) = (during.end, index + 1);
                    continue;
                }
                let demands = current.map_or(&[][..], |&(_, demands)| demands);
                self.all.push(Stretch {
                    during,
                    block,
                    segments: index..index + 1,
                    loads: total(demands, |demand| demand.loads),
                    stores: total(demands, |demand| demand.stores),
                    arrivals: 0.0,
                });
            }
        }
    }

    fn connect(&mut self, problem: &Problem) {
        for (from, stretch) in self.all.iter().enumerate() {
            let (block, end) = (stretch.block, stretch.during.end);
            if end == problem[block].interval().end {
                for edge in &problem.function[block].edges {
                    let Some(to) = self.at(problem[edge.to].interval().start) else { continue };
                    // A parameter that arrives in the frame is put back there on the way to the entry.
                    if edge.to == Function::ENTRY && !self.all[to].is_use() {
                        continue;
                    }
                    let frequency = problem.edge_frequency(block, edge.to) as f32;
                    self.flows.push(Flow { from, to, frequency });
                }
            } else if self.all.get(from + 1).is_some_and(|next| next.during.start <= end.next()) {
                let frequency = problem[block].frequency() as f32;
                self.flows.push(Flow { from, to: from + 1, frequency });
            }
        }
    }

    /// Notes that a gap with nothing before it starts in the frame. That holds only of a range that
    /// has a slot and has not been cut.
    pub(super) fn start_in_frame(&mut self, problem: &Problem) {
        for stretch in self.all.iter_mut().filter(|stretch| !stretch.is_use()) {
            stretch.arrivals = problem[stretch.block].frequency() as f32;
        }
        self.flows.iter().for_each(|flow| self.all[flow.to].arrivals = 0.0);
    }

    fn at(&self, pos: Pos) -> Option<usize> {
        let index = self.all.partition_point(|stretch| stretch.during.end <= pos);
        self.all.get(index).filter(|stretch| stretch.during.contains(pos)).map(|_| index)
    }

    pub(super) fn segments(&self, stretch: &Stretch) -> &[Segment] {
        &self.segments[stretch.segments.clone()]
    }

    /// Cuts `whole` at each flow that `keeps` refuses. Returns a range for each connected set of
    /// stretches, with the first of those.
    pub(super) fn carve(
        &self,
        whole: &LiveRange,
        keeps: impl Fn(&Flow) -> bool,
    ) -> Vec<(usize, LiveRange)> {
        let owners = self.components(keeps);
        let mut parts: Vec<(usize, LiveRange)> = Vec::new();
        let (mut demands, mut copy_hints) = (&whole.demands[..], &whole.copy_hints[..]);
        for (index, (stretch, &owner)) in self.all.iter().zip(&owners).enumerate() {
            if owner == parts.len() {
                let part = LiveRange::empty(whole.class, whole.family);
                let stage = if stretch.is_use() { Stage::SingleUse } else { Stage::New };
                parts
                    .push((index, LiveRange { stage, region_splits: whole.region_splits, ..part }));
            } else {
                parts[owner].1.stage = Stage::New;
            }
            let part = &mut parts[owner].1;
            for segment in self.segments(stretch) {
                match part.segments.last_mut() {
                    Some(last)
                        if (last.value, last.during.end)
                            == (segment.value, segment.during.start) =>
                    {
                        last.during.end = segment.during.end;
                    }
                    _ => part.segments.push(*segment),
                }
            }
            let end = stretch.during.end;
            part.demands.extend_from_slice(take_while(&mut demands, |demand| demand.pos < end));
            part.copy_hints
                .extend_from_slice(take_while(&mut copy_hints, |copy_hint| copy_hint.pos < end));
        }
        // A gap that has a register saves a load wherever the value leaves it.
        for flow in self.flows.iter().filter(|flow| owners[flow.from] != owners[flow.to]) {
            parts[owners[flow.from]].1.weight += flow.frequency;
        }
        parts
    }

    /// The number of each stretch's connected set, counting the sets in order of position.
    fn components(&self, keeps: impl Fn(&Flow) -> bool) -> Vec<usize> {
        // A forest in which every parent comes before its child.
        let mut parents: Vec<usize> = (0..self.all.len()).collect();
        for flow in self.flows.iter().filter(|flow| keeps(flow)) {
            let [a, b] = [flow.from, flow.to].map(|mut index| {
                while parents[index] != index {
                    parents[index] = parents[parents[index]];
                    index = parents[index];
                }
                index
            });
            parents[a.max(b)] = a.min(b);
        }
        let mut count = 0;
        for index in 0..parents.len() {
            let is_root = parents[index] == index;
            parents[index] = if is_root { count } else { parents[parents[index]] };
            count += usize::from(is_root);
        }
        parents
    }
}

fn take_while<'a, T>(items: &mut &'a [T], holds: impl Fn(&T) -> bool) -> &'a [T] {
    let (taken, rest) = items.split_at(items.iter().take_while(|item| holds(item)).count());
    *items = rest;
    taken
}

/// What the demands of one instruction cost together. Its operands share a load or a store, but
/// each edge makes its own.
fn total(demands: &[Demand], cost: fn(&Demand) -> f32) -> f32 {
    let shared = demands.iter().filter(|demand| demand.needs_temporary).map(cost);
    let separate = demands.iter().filter(|demand| !demand.needs_temporary).map(cost);
    shared.fold(0.0, f32::max) + separate.sum::<f32>()
}
