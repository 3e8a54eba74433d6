//! Which range holds which register units when.
//!
//! Each word of 64 units has a segment tree over time. One query says which of those units are
//! busy during a segment, so trying a register costs an `and`, however many ranges it holds.

use super::range::{RangeId, Segment};
use crate::allocate::machine::RegUnits;
use crate::allocate::problem::{Interval, LiveValue, Phase, Pos, Problem};
use smallvec::{SmallVec, smallvec};
use std::ops::{ControlFlow, Range};

/// The leaves that a register is taken for. Each instruction has two: its inputs and its results.
///
/// A value that changes register within an instruction is moved before it, so a segment that
/// starts after the inputs are read, and is no result, needs its register for them too.
fn leaves(during: Interval) -> Range<usize> {
    let is_moved_in = during.start == Pos::new(during.start.inst(), Phase::Clobber);
    let start = during.start.0 as usize / 2 - usize::from(is_moved_in);
    start..(during.end.0 as usize).div_ceil(2)
}

/// A range's hold on some units for the whole time of a node.
#[derive(Clone, Copy)]
struct Hold {
    range: RangeId,
    value: LiveValue,
    units: u64,
    next: Link,
}

/// One more than an index of [`Matrix::holds`]; 0 ends a list.
type Link = u32;

#[derive(Clone, Copy, Default)]
struct Node {
    /// The units of its own holds.
    held: u64,
    /// Those, the units of every hold below it, and perhaps those of some holds above.
    touched: u64,
    first: Link,
}

pub(super) struct Matrix {
    /// By word; empty until first used. Node 1 is the root, and `n` has the children `2n`, `2n + 1`.
    trees: Vec<Vec<Node>>,
    /// A power of two.
    leaf_count: usize,
    holds: Vec<Hold>,
    unused_holds: Link,
}

impl Matrix {
    pub(super) fn new(problem: &Problem) -> Self {
        Self {
            trees: vec![Vec::new(); problem.machine.unit_count().div_ceil(64)],
            leaf_count: (2 * problem.inst_count()).next_power_of_two(),
            holds: Vec::with_capacity(4 * problem.value_count()),
            unused_holds: 0,
        }
    }

    /// The first and the last leaf node of `during`.
    fn ends(&self, during: Interval) -> [usize; 2] {
        let leaves = leaves(during);
        [leaves.start + self.leaf_count, leaves.end - 1 + self.leaf_count]
    }

    pub(super) fn insert(&mut self, range: RangeId, segment: &Segment, reg_units: &RegUnits) {
        let ends = self.ends(segment.during);
        for (word, units) in reg_units.words() {
            let tree = &mut self.trees[word];
            tree.resize(2 * self.leaf_count, Node::default());
            for_each_covering(ends, |node| {
                let node = &mut tree[node];
                let hold = Hold { range, value: segment.value, units, next: node.first };
                node.first = match self.unused_holds {
                    0 => {
                        self.holds.push(hold);
                        self.holds.len() as Link
                    }
                    link => {
                        self.unused_holds =
                            std::mem::replace(&mut self.holds[link as usize - 1], hold).next;
                        link
                    }
                };
                node.held |= units;
                node.touched |= units;
            });
            for_each_above(ends, |node| tree[node].touched |= units);
        }
    }

    /// Undoes an [`insert`](Self::insert).
    pub(super) fn remove(&mut self, range: RangeId, segment: &Segment, reg_units: &RegUnits) {
        let ends = self.ends(segment.during);
        for (word, _) in reg_units.words() {
            let tree = &mut self.trees[word];
            for_each_covering(ends, |node| {
                let mut link = std::mem::take(&mut tree[node]).first;
                while link != 0 {
                    let hold = &mut self.holds[link as usize - 1];
                    let list = if hold.range == range {
                        &mut self.unused_holds
                    } else {
                        tree[node].held |= hold.units;
                        &mut tree[node].first
                    };
                    link = std::mem::replace(&mut hold.next, std::mem::replace(list, link));
                }
                refresh(tree, node);
            });
            refresh_above(tree, ends);
        }
    }

    /// The units of `word` that some range holds at some time `during` an interval.
    pub(super) fn busy(&self, word: usize, during: Interval) -> u64 {
        let tree = &self.trees[word];
        if tree.is_empty() {
            return 0;
        }
        let (mut busy, ends) = (0, self.ends(during));
        for_each_covering(ends, |node| busy |= tree[node].touched);
        for_each_above(ends, |node| busy |= tree[node].held);
        busy
    }

    /// Visits, perhaps more than once, each range that holds some of `reg_units` for another value
    /// at some time during `segment`.
    pub(super) fn for_each_holder(
        &self,
        segment: &Segment,
        reg_units: &RegUnits,
        mut visit: impl FnMut(RangeId) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let [first, last] = self.ends(segment.during);
        for (word, units) in reg_units.words() {
            let tree = &self.trees[word];
            // Each node with its height above the leaves.
            let mut pending: SmallVec<[(usize, u32); 32]> = smallvec![(1, self.leaf_count.ilog2())];
            while let Some((index, height)) = pending.pop() {
                let Some(node) = tree.get(index).filter(|node| node.touched & units != 0) else {
                    continue;
                };
                let mut link = if node.held & units != 0 { node.first } else { 0 };
                while link != 0 {
                    let hold = &self.holds[link as usize - 1];
                    if hold.units & units != 0 && hold.value != segment.value {
                        visit(hold.range)?;
                    }
                    link = hold.next;
                }
                let Some(height) = height.checked_sub(1) else { continue };
                for child in [2 * index, 2 * index + 1] {
                    if (first >> height..=last >> height).contains(&child) {
                        pending.push((child, height));
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }
}

/// Visits the fewest nodes that together have the leaves from `first` to `last`.
fn for_each_covering([mut first, last]: [usize; 2], mut visit: impl FnMut(usize)) {
    let mut end = last + 1;
    while first < end {
        if first % 2 == 1 {
            visit(first);
        }
        if end % 2 == 1 {
            visit(end - 1);
        }
        (first, end) = (first.div_ceil(2), end / 2);
    }
}

/// Visits the ancestors of two leaves, from the bottom up.
fn for_each_above([mut first, mut last]: [usize; 2], mut visit: impl FnMut(usize)) {
    while first > 1 {
        (first, last) = (first / 2, last / 2);
        visit(first);
        if last != first {
            visit(last);
        }
    }
}

fn refresh(tree: &mut [Node], node: usize) {
    let children = tree.get(2 * node..2 * node + 2);
    tree[node].touched = tree[node].held | children.map_or(0, |c| c[0].touched | c[1].touched);
}

fn refresh_above(tree: &mut [Node], ends: [usize; 2]) {
    for_each_above(ends, |node| refresh(tree, node));
}
