//! The interference graph of one round, and the copies that could be coalesced in it.
//!
//! Node `n` starts as web `n`. Invariant: a node's squeeze is the sum of the weights of its
//! neighbours that are still in the graph, and each of those is in its list once.

use super::squeeze::{Kind, Weights};
use super::web::{Extent, Web, count_choices};
use crate::allocate::Problem;
use crate::allocate::machine::UnitSet;
use crate::allocate::problem::{LiveValue, Pos};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::ops::{Index, IndexMut};

/// A web that starts while this many are live gets no colour, which keeps the graph linear.
const MOST_LIVE: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeId(u32);

impl NodeId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Which worklist a node is on, or why it has left the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Sure of a colour, with no copy left to coalesce.
    Simplify,
    /// Sure of a colour, with such a copy.
    Freeze,
    /// Not sure of a colour.
    Spill,
    /// Waiting for its colour.
    Stacked,
    /// Part of that node.
    Coalesced(NodeId),
    /// Left out for want of room.
    Crowded,
}

pub(super) struct Node {
    pub(super) state: State,
    pub(super) kind: Kind,
    pub(super) blocked: UnitSet,
    pub(super) choices: u32,
    pub(super) squeeze: u32,
    pub(super) cost: u64,
    /// Those that have left the graph stay listed.
    pub(super) neighbours: Vec<NodeId>,
    /// Indices of [`Graph::copies`].
    pub(super) copies: SmallVec<[u32; 4]>,
    /// The webs that it stands for.
    pub(super) members: SmallVec<[NodeId; 2]>,
}

impl Node {
    pub(super) fn is_colourable(&self) -> bool {
        self.squeeze < self.choices
    }

    pub(super) fn is_in_graph(&self) -> bool {
        matches!(self.state, State::Simplify | State::Freeze | State::Spill)
    }
}

/// A move that disappears if its ends get one colour.
pub(super) struct Copy {
    pub(super) ends: [NodeId; 2],
    pub(super) frequency: u64,
    /// False if that would tie a web that must not be spilled to one that may be.
    pub(super) may_coalesce: bool,
}

pub(super) struct Graph<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) weights: Weights,
    nodes: Vec<Node>,
    /// The most frequent first.
    pub(super) copies: Vec<Copy>,
}

impl<'a> Graph<'a> {
    pub(super) fn build(problem: &'a Problem<'a>, webs: &[Web]) -> Self {
        let mut weights = Weights::default();
        let nodes = (0..).zip(webs).map(|(id, web)| Node {
            state: State::Spill,
            kind: weights.kind(problem, web.class),
            blocked: web.blocked.clone(),
            choices: web.choices,
            squeeze: 0,
            cost: web.cost,
            neighbours: Vec::new(),
            copies: SmallVec::new(),
            members: SmallVec::from_slice(&[NodeId(id)]),
        });
        let mut graph = Self { nodes: nodes.collect(), problem, weights, copies: Vec::new() };
        graph.find_interference(webs);
        graph.find_copies(webs);
        graph
    }

    /// Sweeps over the ranges: each interferes with those that are open where it starts.
    fn find_interference(&mut self, webs: &[Web]) {
        let ranges =
            self.ids().zip(webs).flat_map(|(id, web)| web.ranges.iter().map(move |r| (*r, id)));
        let mut ranges: Vec<_> = ranges.collect();
        ranges.sort_unstable();
        let mut open: Vec<(Pos, NodeId)> = Vec::new();
        for (range, id) in ranges {
            open.retain(|&(end, _)| end > range.start);
            if open.len() >= MOST_LIVE {
                self[id].state = State::Crowded;
            }
            if self[id].is_in_graph() {
                for &(_, other) in &open {
                    if self.weight(id, other) > 0 {
                        self[id].neighbours.push(other);
                        self[other].neighbours.push(id);
                    }
                }
                open.push((range.end, id));
            }
        }
        let mut last_listed_by = vec![None; webs.len()];
        for id in self.ids() {
            let is_new = |other: &NodeId| last_listed_by[other.index()].replace(id) != Some(id);
            self[id].neighbours.retain(is_new);
            self[id].squeeze = self.neighbours(id).map(|other| self.weight(id, other)).sum();
        }
    }

    fn find_copies(&mut self, webs: &[Web]) {
        let starts = self.ids().zip(webs).map(|(id, web)| (web.value, web.ranges[0].start, id));
        let mut starts: Vec<_> = starts.collect();
        starts.sort_unstable();
        let web_at = |value: LiveValue, pos: Pos| {
            let after = starts.partition_point(|&(of, start, _)| (of, start) <= (value, pos));
            let &(of, _, id) = starts[..after].last()?;
            (of == value && webs[id.index()].covers(pos) && self[id].is_in_graph()).then_some(id)
        };
        let mut copies = Vec::new();
        for value in self.problem.values() {
            for copy in self.problem[value].affinities.iter().filter(|copy| copy.other > value) {
                if let Some((a, b)) =
                    web_at(value, copy.pos).zip(web_at(copy.other, copy.other_pos))
                {
                    let is_least = |id: NodeId| webs[id.index()].extent == Extent::Instruction;
                    let may_coalesce = is_least(a) == is_least(b);
                    copies.push(Copy { ends: [a, b], frequency: copy.frequency, may_coalesce });
                }
            }
        }
        copies.sort_by_key(|copy| Reverse(copy.frequency));
        for (index, copy) in (0..).zip(&copies) {
            copy.ends.iter().for_each(|&end| self[end].copies.push(index));
        }
        self.copies = copies;
    }

    pub(super) fn ids(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// The neighbours of `id` that are still in the graph.
    pub(super) fn neighbours(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self[id].neighbours.iter().copied().filter(|&other| self[other].is_in_graph())
    }

    /// The most choices that `neighbour` can take from `victim`.
    pub(super) fn weight(&self, victim: NodeId, neighbour: NodeId) -> u32 {
        self.weights.of(self[victim].kind, self[neighbour].kind)
    }

    /// The node that `id` has become part of, or else itself.
    pub(super) fn representative(&self, mut id: NodeId) -> NodeId {
        while let State::Coalesced(into) = self[id].state {
            id = into;
        }
        id
    }

    /// The class, blocked units and choices that `a` and `b` would have as one node, if any.
    pub(super) fn joint_choices(&mut self, a: NodeId, b: NodeId) -> Option<(Kind, UnitSet, u32)> {
        let problem = self.problem;
        let [class_a, class_b] = [a, b].map(|id| self.weights.class(self[id].kind));
        let class = match class_a == class_b {
            true => class_a,
            false if self.weight(a, b) == 0 => return None,
            false => problem.target.common_subclass(class_a, class_b)?,
        };
        let mut blocked = self[a].blocked.clone();
        blocked.insert_all(&self[b].blocked);
        let choices = count_choices(problem, class, &blocked);
        (choices > 0).then(|| (self.weights.kind(problem, class), blocked, choices))
    }
}

impl Index<NodeId> for Graph<'_> {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Graph<'_> {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}
