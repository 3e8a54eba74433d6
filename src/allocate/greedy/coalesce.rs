//! Builds the first live ranges, joining the two sides of each copy, tie and block argument that
//! are never live at once. Splitting undoes a join that turns out to cost too much.

use super::range::{LiveRange, Segment};
use crate::Stats;
use crate::allocate::backing::Spill;
use crate::allocate::problem::{LiveValue, Problem};
use smallvec::SmallVec;
use std::cmp::Reverse;

/// A range grows no further than this, which bounds the time that one join takes.
const MOST_SEGMENTS: usize = 256;

type Segments = SmallVec<[Segment; 2]>;

/// The ranges of every value that may need a register. Joined values are given whole slots, so
/// that they can share one.
pub(super) fn live_ranges(
    problem: &Problem,
    spills: &mut [Spill],
    stats: &mut Stats,
) -> Vec<LiveRange> {
    let mut groups =
        Vec::from_iter(std::iter::repeat_with(Segments::new).take(problem.value_count()));
    for value in problem.values().filter(|value| spills[value.index()] != Spill::Joined) {
        let segments = problem.ranges(value).iter().map(|&during| Segment { during, value });
        groups[value.index()].extend(segments);
    }
    let mut group_of: Vec<usize> = (0..groups.len()).collect();
    for (_, a, b) in joinable(problem, spills) {
        let (kept, lost) = (group_of[a.index()], group_of[b.index()]);
        if kept != lost
            && let Some(union) = disjoint_union(&groups[kept], &groups[lost])
        {
            groups[lost].drain(..).for_each(|segment| group_of[segment.value.index()] = kept);
            groups[kept] = union;
            (spills[a.index()], spills[b.index()]) = (Spill::WholeSlot, Spill::WholeSlot);
            stats.count("greedy-coalesce");
        }
    }

    let groups = groups.into_iter().filter(|segments| !segments.is_empty());
    let ranges = groups.enumerate().map(|(family, segments)| {
        let class = problem.class(segments[0].value);
        LiveRange { segments, ..LiveRange::empty(class, family) }
    });
    ranges.collect()
}

/// The moves between values of one class that are spilled to slots, the most frequent first.
fn joinable(problem: &Problem, spills: &[Spill]) -> Vec<(Reverse<u64>, LiveValue, LiveValue)> {
    let has_slot = |value: LiveValue| spills[value.index()].has_slot();
    let mut moves = Vec::new();
    for value in problem.values().filter(|&value| has_slot(value)) {
        for affinity in problem.affinities(value) {
            let other = affinity.other;
            if value < other && has_slot(other) && problem.class(value) == problem.class(other) {
                moves.push((Reverse(affinity.frequency), value, other));
            }
        }
    }
    moves.sort_unstable();
    moves
}

fn disjoint_union(a: &[Segment], b: &[Segment]) -> Option<Segments> {
    if a.len() + b.len() > MOST_SEGMENTS {
        return None;
    }
    let mut union: Segments = a.iter().chain(b).copied().collect();
    union.sort();
    union.array_windows().all(|[first, next]| !first.during.overlaps(next.during)).then_some(union)
}
