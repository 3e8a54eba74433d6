//! The control-flow graph of a valid function: an order of its blocks, and ways between them.

use crate::{BlockId, Function};
use std::collections::{BTreeSet, VecDeque};

/// An edge, as its block and its position among that block's successors.
pub(crate) type EdgeId = (BlockId, usize);

pub(crate) struct Graph {
    /// The blocks in reverse postorder, so each but the entry comes after one of its predecessors.
    pub(crate) order: Vec<BlockId>,
    rank: Vec<usize>,
    predecessors: Vec<Vec<EdgeId>>,
}

impl Graph {
    pub(crate) fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let mut order = Vec::with_capacity(count);
        let mut seen = vec![false; count];
        seen[Function::ENTRY.index()] = true;
        let mut stack = vec![(Function::ENTRY, function[Function::ENTRY].edges.iter())];
        while let Some((block, edges)) = stack.last_mut() {
            match edges.find(|edge| !std::mem::replace(&mut seen[edge.to.index()], true)) {
                Some(edge) => stack.push((edge.to, function[edge.to].edges.iter())),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        let mut rank = vec![0; count];
        let mut predecessors = vec![Vec::new(); count];
        for (position, &block) in order.iter().enumerate() {
            rank[block.index()] = position;
            for (index, edge) in function[block].edges.iter().enumerate() {
                predecessors[edge.to.index()].push((block, index));
            }
        }
        Self { order, rank, predecessors }
    }

    /// The position of `block` in [`order`](Self::order).
    pub(crate) fn rank(&self, block: BlockId) -> usize {
        self.rank[block.index()]
    }

    /// The edges into `block`, in the order of the blocks that they leave.
    pub(crate) fn predecessors(&self, block: BlockId) -> &[EdgeId] {
        &self.predecessors[block.index()]
    }

    /// For each other block from which `goal` can be reached, its first edge on a shortest way.
    pub(crate) fn ways_to(&self, goal: BlockId) -> Vec<Option<usize>> {
        let mut ways = vec![None; self.order.len()];
        let mut queue = VecDeque::from([goal]);
        while let Some(block) = queue.pop_front() {
            for &(from, edge) in self.predecessors(block) {
                if from != goal && ways[from.index()].is_none() {
                    ways[from.index()] = Some(edge);
                    queue.push_back(from);
                }
            }
        }
        ways
    }
}

/// Blocks that wait to be visited, taken in sweeps over the graph's order.
pub(crate) struct Worklist<'a> {
    graph: &'a Graph,
    backward: bool,
    waiting: BTreeSet<usize>,
    position: usize,
}

impl<'a> Worklist<'a> {
    /// Starts with the entry, and sweeps with the edges.
    pub(crate) fn forward(graph: &'a Graph) -> Self {
        Self { graph, backward: false, waiting: BTreeSet::from([0]), position: 0 }
    }

    /// Starts with every block, and sweeps against the edges.
    pub(crate) fn backward(graph: &'a Graph) -> Self {
        Self { graph, backward: true, waiting: (0..graph.order.len()).collect(), position: 0 }
    }

    /// Turns a rank into a position in the sweep, and back.
    fn mirrored(&self, position: usize) -> usize {
        if self.backward { self.graph.order.len() - 1 - position } else { position }
    }

    pub(crate) fn push(&mut self, block: BlockId) {
        self.waiting.insert(self.mirrored(self.graph.rank(block)));
    }

    pub(crate) fn pop(&mut self) -> Option<BlockId> {
        let next = *self.waiting.range(self.position..).next().or(self.waiting.first())?;
        self.waiting.remove(&next);
        self.position = next + 1;
        Some(self.graph.order[self.mirrored(next)])
    }
}
