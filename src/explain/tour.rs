//! Paths that together take every edge, to chart a listing where no witness gives a path.

use regproof_verify::{BlockId, Function, Site};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// A page holds this many paths at most,
const MOST_PATHS: usize = 24;
/// and gets no further one once they have this many instructions together.
const MOST_STEPS: usize = 30_000;

type EdgeId = (BlockId, usize);

/// Paths from the entry, each as the successors that it takes.
pub(crate) fn tours(function: &Function) -> Vec<Vec<usize>> {
    let (mut taken, mut tours, mut steps) = (FxHashSet::default(), Vec::new(), 0);
    while tours.len() < MOST_PATHS && steps < MOST_STEPS {
        let (mut block, mut tour, before) = (Function::ENTRY, Vec::new(), taken.len());
        let mut length = function[block].insts.len();
        while length < MOST_STEPS {
            let leaves =
                |(from, edge): EdgeId| function[function[from].edges[edge].to].edges.is_empty();
            // A loop comes before its exit, or it would cost another path.
            let way = way_to(function, block, |edge| !taken.contains(&edge) && !leaves(edge))
                .or_else(|| way_to(function, block, |edge| !taken.contains(&edge)))
                .or_else(|| way_to(function, block, leaves));
            let Some(way) = way else { break };
            for (from, edge) in way {
                taken.insert((from, edge));
                tour.push(edge);
                block = function[from].edges[edge].to;
                length += function[block].insts.len();
            }
        }
        if taken.len() == before && !tours.is_empty() {
            break;
        }
        tours.push(tour);
        steps += length;
    }
    tours
}

/// The shortest path from the entry that runs the instruction at `site`.
pub(super) fn way_through(function: &Function, site: Site) -> Option<Vec<usize>> {
    let way = match site.block {
        Function::ENTRY => Vec::new(),
        block => way_to(function, Function::ENTRY, |(from, edge)| {
            function[from].edges[edge].to == block
        })?,
    };
    Some(way.into_iter().map(|(_, edge)| edge).chain(site.edge).collect())
}

/// The shortest way from `start` that ends with a `wanted` edge.
fn way_to(
    function: &Function,
    start: BlockId,
    wanted: impl Fn(EdgeId) -> bool,
) -> Option<Vec<EdgeId>> {
    let mut reached_by = FxHashMap::<BlockId, Option<EdgeId>>::from_iter([(start, None)]);
    let mut queue = VecDeque::from([start]);
    while let Some(block) = queue.pop_front() {
        for (number, edge) in function[block].edges.iter().enumerate() {
            if wanted((block, number)) {
                let back = std::iter::successors(Some((block, number)), |it| reached_by[&it.0]);
                return Some(back.collect::<Vec<_>>().into_iter().rev().collect());
            }
            reached_by.entry(edge.to).or_insert_with(|| {
                queue.push_back(edge.to);
                Some((block, number))
            });
        }
    }
    None
}
