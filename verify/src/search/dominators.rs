//! Orders the steps of an alignment as the kernel wants them: down their dominator tree.
//!
//! The tree is found by the semi-NCA algorithm of Georgiadis. A node's children are in reverse
//! postorder, so only an edge that closes a cycle leads to an earlier node.

use super::align::Alignment;
use super::lists::Lists;
use crate::kernel::{Layout, Node, NodeId};
use std::ops::Range;

const NONE: u32 = u32::MAX;

/// A depth-first search, in which steps are numbered as they are met.
struct DepthFirst {
    steps: Vec<u32>,
    parents: Vec<u32>,
    predecessors: Lists<u32>,
    postorder: Vec<u32>,
}

impl DepthFirst {
    fn new(alignment: &Alignment) -> Self {
        let count = alignment.steps.len();
        let (mut numbers, mut edges) =
            (vec![NONE; count], Vec::with_capacity(alignment.successors.len()));
        let (mut steps, mut parents, mut postorder) = (vec![0], vec![0], Vec::with_capacity(count));
        numbers[0] = 0;
        let mut path = vec![(0, alignment.successors(0).iter())];
        while let Some((from, successors)) = path.last_mut() {
            let (from, next) = (*from, successors.next_back());
            let Some(&step) = next else {
                postorder.push(from);
                path.pop();
                continue;
            };
            if numbers[step as usize] == NONE {
                numbers[step as usize] = steps.len() as u32;
                path.push((steps.len() as u32, alignment.successors(step as usize).iter()));
                steps.push(step);
                parents.push(from);
            }
            edges.push((numbers[step as usize], from));
        }
        Self { steps, parents, predecessors: Lists::new(count, &edges), postorder }
    }

    /// The immediate dominator of each number. The entry has itself.
    fn dominators(&self) -> Vec<u32> {
        let count = self.steps.len() as u32;
        let (mut ancestors, mut least): (_, Vec<u32>) =
            (self.parents.clone(), (0..count).collect());
        let (mut semis, mut path) = (least.clone(), Vec::new());
        for node in (1..count as usize).rev() {
            for &from in &self.predecessors[node] {
                let mut top = from as usize;
                while top > node && ancestors[top] as usize > node {
                    path.push(top);
                    top = ancestors[top] as usize;
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[ancestors[below] as usize]);
                    ancestors[below] = ancestors[top];
                }
                semis[node] = semis[node].min(least[from as usize]);
            }
            least[node] = semis[node];
        }
        let mut dominators = self.parents.clone();
        for node in 1..count as usize {
            while dominators[node] > semis[node] {
                dominators[node] = dominators[dominators[node] as usize];
            }
        }
        dominators
    }
}

/// The layout of `alignment`, as yet without phis.
pub(super) fn lay_out(mut alignment: Alignment) -> Layout {
    let search = DepthFirst::new(&alignment);
    let (dominators, count) = (search.dominators(), search.steps.len());
    let mut sizes = vec![1; count];
    (1..count).rev().for_each(|node| sizes[dominators[node] as usize] += sizes[node]);
    // Each node's position, and the next one that is free among those that it dominates.
    let (mut positions, mut free) = (vec![0; count], vec![1; count]);
    let (mut order, mut ids) = (vec![0; count], vec![NodeId::ENTRY; count]);
    for node in search.postorder.iter().rev().skip(1).map(|&node| node as usize) {
        let (dominator, position) = (dominators[node] as usize, free[dominators[node] as usize]);
        (positions[node], free[node], order[position]) = (position, position + 1, node);
        free[dominator] += sizes[node];
        ids[search.steps[node] as usize] = NodeId::new(position);
    }
    let nodes = order.into_iter().map(|node| {
        let step = &alignment.steps[search.steps[node] as usize];
        let (stretches, successors) = (step.stretches.clone(), step.successors.clone());
        let dominator = NodeId::new(positions[dominators[node] as usize]);
        Node { stretches, dominator, successors, phis: 0..0, rank: 0 }
    });
    let mut layout = Layout {
        nodes: nodes.collect(),
        successors: alignment.successors.iter().map(|&step| ids[step as usize]).collect(),
        orders: alignment.orders.drain().map(|(step, order)| (ids[step as usize], order)).collect(),
        ..Layout::default()
    };
    rank(&mut layout);
    layout
}

/// Ranks each node in which a program stands still above its successors, if no cycle forbids it.
fn rank(layout: &mut Layout) {
    let stands_still = |node: &Node| node.stretches.iter().any(Range::is_empty);
    let mut is_met = vec![false; layout.nodes.len()];
    let mut pending: Vec<usize> =
        (0..is_met.len()).filter(|&it| stands_still(&layout.nodes[it])).collect();
    while let Some(&index) = pending.last() {
        let successors = layout.successors_of(NodeId::new(index)).iter().map(|it| it.index());
        if !std::mem::replace(&mut is_met[index], true) {
            pending.extend(successors.filter(|&it| !is_met[it] && stands_still(&layout.nodes[it])));
            continue;
        }
        layout.nodes[index].rank =
            1 + successors.map(|it| layout.nodes[it].rank).max().unwrap_or(0);
        pending.pop();
    }
}
