//! The interference graph of one round, and the copies that could be coalesced in it.
//!
//! Node `n` starts as web `n`. Invariant: a node's squeeze is the sum of the weights of its
//! neighbours that are still in the graph, and each of those is in its list once.

use super::squeeze::{Kind, Weights};
use super::web::{Extent, Web, count_choices};
use crate::allocate::Problem;
use crate::allocate::lists::Lists;
use crate::allocate::machine::UnitSet;
use crate::allocate::problem::{Interval, LiveValue, Pos};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::ops::{Index, IndexMut};

/// A web that starts while this many are live gets no colour, which keeps the graph linear.
const MOST_LIVE: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NodeId(u32);

impl NodeId {
    #[inline]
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

    pub(super) choices: u32,
    pub(super) squeeze: u32,
}

/// The rest of a node. The loops over edges read none of it, and so stay within the cache.
pub(super) struct Links {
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

/// Whether two lists of ranges overlap. It looks at the latest first, which mostly decides.
fn meet(mut a: &[Interval], b: &[Interval]) -> bool {
    let Some(last) = a.last() else { return false };
    let mut b = &b[..b.partition_point(|range| range.start < last.end)];
    while let (Some((x, rest_a)), Some((y, rest_b))) = (a.split_last(), b.split_last()) {
        if x.overlaps(*y) {
            return true;
        }
        (a, b) = if x.start >= y.end { (rest_a, b) } else { (a, rest_b) };
    }
    false
}

/// The ranges of one kind that are open at the sweep.
struct Open {
    kind: Kind,
    /// Each one's end and node, the first to end last.
    ranges: Vec<(Pos, NodeId)>,
}

impl Open {
    fn new(kind: Kind) -> Self {
        Self { kind, ranges: Vec::new() }
    }

    fn add(&mut self, end: Pos, id: NodeId) {
        self.ranges.insert(self.ranges.partition_point(|it| it.0 > end), (end, id));
    }

    fn close(&mut self, pos: Pos) {
        while self.ranges.pop_if(|it| it.0 <= pos).is_some() {}
    }
}

pub(super) struct Graph<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) weights: Weights,
    nodes: Vec<Node>,
    /// By node.
    pub(super) links: Vec<Links>,
    webs: &'a [Web<'a>],
    /// What the original needs during each node that has more than one web.
    pub(super) joint_blocked: FxHashMap<NodeId, UnitSet>,
    /// The most frequent first.
    pub(super) copies: Vec<Copy>,
}

impl<'a> Graph<'a> {
    pub(super) fn build(problem: &'a Problem<'a>, webs: &'a [Web<'a>]) -> Self {
        let mut weights = Weights::default();
        let nodes = webs.iter().map(|web| Node {
            state: State::Spill,
            kind: weights.kind(problem, web.class),

            choices: web.choices,
            squeeze: 0,
        });
        let links = (0..).zip(webs).map(|(id, web)| Links {
            cost: web.cost,
            neighbours: Vec::new(),
            copies: SmallVec::new(),
            members: SmallVec::from_buf_and_len([NodeId(id); 2], 1),
        });
        let mut graph = Self {
            nodes: nodes.collect(),
            links: links.collect(),
            problem,
            weights,
            webs,
            joint_blocked: FxHashMap::default(),
            copies: Vec::new(),
        };
        graph.find_interference(webs);
        graph.find_copies(webs);
        graph
    }

    /// Sweeps over the ranges: each interferes with those that are open where it starts.
    fn find_interference(&mut self, webs: &[Web]) {
        let ranges = self.ids().zip(webs).flat_map(|(id, web)| {
            web.ranges.iter().map(move |range| (range.start.0, (*range, id)))
        });
        let ranges = Lists::group(4 * self.problem.inst_count(), &ranges.collect::<Vec<_>>());
        let mut by_kind: Vec<Open> = self.weights.kinds().map(Open::new).collect();
        for (range, id) in ranges.into_items() {
            by_kind.iter_mut().for_each(|open| open.close(range.start));
            let live: usize = by_kind.iter().map(|open| open.ranges.len()).sum();
            if live >= MOST_LIVE && self[id].is_in_graph() {
                self.crowd_out(id);
            }
            if !self[id].is_in_graph() {
                continue;
            }
            let (kind, own_ranges) = (self[id].kind, &webs[id.index()].ranges[..]);
            let earlier = &own_ranges[..own_ranges.partition_point(|it| it.start < range.start)];
            let mut own = std::mem::take(&mut self.links[id.index()].neighbours);
            own.reserve(if earlier.is_empty() { live + live / 2 } else { 0 });
            for open in by_kind.iter().filter(|open| self.weights.of(kind, open.kind) > 0) {
                let (known, others) = (own.len(), open.ranges.iter().map(|&(_, other)| other));
                match earlier.is_empty() {
                    true => own.extend(others),
                    false => {
                        own.extend(others.filter(|it| !meet(earlier, &webs[it.index()].ranges)))
                    }
                }
                let weight = self.weights.of(open.kind, kind);
                for other in &own[known..] {
                    self.links[other.index()].neighbours.push(id);
                    self.nodes[other.index()].squeeze += weight;
                }
                let added = (own.len() - known) as u32 * self.weights.of(kind, open.kind);
                self.nodes[id.index()].squeeze += added;
            }
            self.links[id.index()].neighbours = own;
            by_kind[kind.index()].add(range.end, id);
        }
    }

    fn crowd_out(&mut self, id: NodeId) {
        self[id].state = State::Crowded;
        for other in std::mem::take(&mut self.links[id.index()].neighbours) {
            let weight = self.weight(other, id);
            self[other].squeeze -= weight;
        }
    }

    /// Takes the weight of `id` off its neighbours, and lists those that this makes colourable.
    pub(super) fn relieve(&mut self, id: NodeId, relieved: &mut Vec<NodeId>) {
        let neighbours = std::mem::take(&mut self.links[id.index()].neighbours);
        let (weights, nodes) = (self.weights.by(self[id].kind), &mut self.nodes[..]);
        relieved.clear();
        for &other in &neighbours {
            let node = &mut nodes[other.index()];
            let was_colourable = node.is_colourable();
            // Half of them have left the graph, at random, which a branch would mispredict.
            node.squeeze -= u32::from(node.is_in_graph()) * weights[node.kind.index()];
            if node.is_colourable() != was_colourable {
                relieved.push(other);
            }
        }
        self.links[id.index()].neighbours = neighbours;
    }

    /// For [`CoreFault::BadCoalesce`](crate::allocate::CoreFault). The two ends of a copy do hold the same
    /// bits, but only until one is written.
    pub(super) fn drop_edges_between_copies(&mut self) {
        for index in 0..self.copies.len() {
            let [a, b] = self.copies[index].ends;
            for (end, other) in [(a, b), (b, a)] {
                if let Some(at) =
                    self.links[end.index()].neighbours.iter().position(|&it| it == other)
                {
                    self.links[end.index()].neighbours.swap_remove(at);
                    let weight = self.weight(end, other);
                    self[end].squeeze -= weight;
                }
            }
        }
    }

    /// What the original needs while `id` is live: its edges to precoloured nodes.
    pub(super) fn blocked(&self, id: NodeId) -> &UnitSet {
        match self.links[id.index()].members.len() {
            1 => &self.webs[id.index()].blocked,
            _ => &self.joint_blocked[&id],
        }
    }

    fn find_copies(&mut self, webs: &[Web]) {
        let related =
            self.ids().zip(webs).filter(|it| !self.problem.affinities(it.1.value).is_empty());
        let related: Vec<_> = related.map(|(id, web)| (web.value.index() as u32, id)).collect();
        let by_value = Lists::group(self.problem.value_count(), &related);
        let web_at = |value: LiveValue, pos: Pos| {
            let mut own = by_value[value.index()].iter().copied();
            own.find(|id| webs[id.index()].covers(pos)).filter(|&id| self[id].is_in_graph())
        };
        let mut copies = Vec::new();
        for value in self.problem.values() {
            for copy in self.problem.affinities(value).iter().filter(|copy| copy.other > value) {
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
            copy.ends.iter().for_each(|&end| self.links[end.index()].copies.push(index));
        }
        self.copies = copies;
    }

    pub(super) fn ids(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// The neighbours of `id` that are still in the graph.
    pub(super) fn neighbours(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.links[id.index()].neighbours.iter().copied().filter(|&other| self[other].is_in_graph())
    }

    /// The most choices that `neighbour` can take from `victim`.
    #[inline]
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
        let mut blocked = self.blocked(a).clone();
        blocked.insert_all(self.blocked(b));
        let choices = count_choices(problem, class, &blocked);
        (choices > 0).then(|| (self.weights.kind(problem, class), blocked, choices))
    }
}

impl Index<NodeId> for Graph<'_> {
    type Output = Node;
    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Graph<'_> {
    #[inline]
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}
