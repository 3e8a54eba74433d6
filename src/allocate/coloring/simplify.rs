//! Takes the graph apart: simplify, coalesce, freeze and spill, each only when those before it
//! have nothing to do.
//!
//! A node's state says which worklist it is on. An entry that disagrees is stale, and is skipped.

use super::graph::{Graph, NodeId, State};
use super::squeeze::Kind;
use crate::Stats;
use crate::allocate::machine::UnitSet;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy, PartialEq, Eq)]
enum CopyState {
    /// On the worklist.
    Ready,
    /// Refused for now; tried again when a node near it becomes colourable.
    Waiting,
    /// Coalesced, impossible or frozen.
    Settled,
}

struct Worklists<'g, 'a> {
    graph: &'g mut Graph<'a>,
    simplify: Vec<NodeId>,
    freeze: Vec<NodeId>,
    /// Cheapest first, by the price that each had when it was added.
    spill: BinaryHeap<Reverse<(u64, NodeId)>>,
    /// Most frequent first.
    ready: BinaryHeap<Reverse<u32>>,
    copies: Vec<CopyState>,
    /// Whether any copy has been refused.
    has_waited: bool,
    /// The neighbours that the last node to leave has made colourable.
    relieved: Vec<NodeId>,
    stack: Vec<NodeId>,
}

/// Empties `graph`, and returns its nodes in the order in which they left.
pub(super) fn take_apart(graph: &mut Graph, stats: &mut Stats) -> Vec<NodeId> {
    let mut lists = Worklists::new(graph);
    loop {
        if let Some(id) = lists.simplify.pop() {
            if lists.graph[id].state == State::Simplify {
                lists.remove(id);
            }
        } else if let Some(Reverse(copy)) = lists.ready.pop() {
            if lists.copies[copy as usize] == CopyState::Ready && lists.coalesce(copy as usize) {
                stats.count("coloring-coalesce");
            }
        } else if let Some(id) = lists.freeze.pop() {
            if lists.graph[id].state == State::Freeze {
                stats.count("coloring-freeze");
                lists.give_up_copies(id);
            }
        } else if let Some(id) = lists.cheapest_spill() {
            lists.remove(id);
            lists.give_up_copies(id);
        } else {
            return lists.stack;
        }
    }
}

impl<'g, 'a> Worklists<'g, 'a> {
    fn new(graph: &'g mut Graph<'a>) -> Self {
        let state = |may_coalesce| if may_coalesce { CopyState::Ready } else { CopyState::Settled };
        let mut lists = Self {
            simplify: Vec::new(),
            freeze: Vec::new(),
            spill: BinaryHeap::new(),
            ready: (0..graph.copies.len() as u32).map(Reverse).collect(),
            copies: graph.copies.iter().map(|copy| state(copy.may_coalesce)).collect(),
            has_waited: false,
            relieved: Vec::new(),
            stack: Vec::with_capacity(graph.ids().len()),
            graph,
        };
        lists.graph.ids().for_each(|id| lists.classify(id));
        lists
    }

    /// Puts `id` on the worklist where it now belongs.
    fn classify(&mut self, id: NodeId) {
        let node = &self.graph[id];
        let is_open = |&copy: &u32| self.copies[copy as usize] != CopyState::Settled;
        self.graph[id].state = if !node.is_in_graph() {
            return;
        } else if !node.is_colourable() {
            self.spill.push(Reverse((self.price(id), id)));
            State::Spill
        } else if self.graph.links[id.index()].copies.iter().any(is_open) {
            self.freeze.push(id);
            State::Freeze
        } else {
            self.simplify.push(id);
            State::Simplify
        };
    }

    /// Chaitin's measure: the cost of spilling a node, for each neighbour that this relieves.
    fn price(&self, id: NodeId) -> u64 {
        let node = &self.graph[id];
        let relieved = u64::from(node.squeeze / self.graph.weight(id, id).max(1)).max(1);
        self.graph.links[id.index()]
            .cost
            .checked_mul(1 << 10)
            .map_or(u64::MAX, |cost| cost / relieved)
    }

    /// Prices rise as neighbours leave, so the cheapest entry is checked before it is believed.
    fn cheapest_spill(&mut self) -> Option<NodeId> {
        while let Some(Reverse((listed, id))) = self.spill.pop() {
            if self.graph[id].state == State::Spill {
                match self.price(id) {
                    price if price <= listed => return Some(id),
                    price => self.spill.push(Reverse((price, id))),
                }
            }
        }
        None
    }

    fn remove(&mut self, id: NodeId) {
        self.graph[id].state = State::Stacked;
        self.stack.push(id);

        self.graph.relieve(id, &mut self.relieved);
        for index in 0..self.relieved.len() {
            self.reclassify(self.relieved[index]);
        }
    }

    fn change_squeeze(&mut self, id: NodeId, less: u32, more: u32) {
        let node = &mut self.graph[id];
        let was_colourable = node.is_colourable();
        node.squeeze = node.squeeze - less + more;
        if node.is_colourable() != was_colourable {
            self.reclassify(id);
        }
    }

    fn reclassify(&mut self, id: NodeId) {
        self.classify(id);
        if self.graph[id].is_colourable() && self.has_waited {
            self.retry_copies(id);
            for index in 0..self.graph.links[id.index()].neighbours.len() {
                self.retry_copies(self.graph.links[id.index()].neighbours[index]);
            }
        }
    }

    fn retry_copies(&mut self, id: NodeId) {
        for &copy in &self.graph.links[id.index()].copies {
            if self.copies[copy as usize] == CopyState::Waiting {
                self.copies[copy as usize] = CopyState::Ready;
                self.ready.push(Reverse(copy));
            }
        }
    }

    fn ends(&self, copy: usize) -> [NodeId; 2] {
        self.graph.copies[copy].ends.map(|end| self.graph.representative(end))
    }

    fn settle(&mut self, copy: usize) {
        self.copies[copy] = CopyState::Settled;
        self.ends(copy).into_iter().for_each(|end| self.classify(end));
    }

    fn give_up_copies(&mut self, id: NodeId) {
        for index in 0..self.graph.links[id.index()].copies.len() {
            let copy = self.graph.links[id.index()].copies[index] as usize;
            if self.copies[copy] != CopyState::Settled {
                self.settle(copy);
            }
        }
    }

    /// Makes one node of the ends of `copy`, if that cannot make the graph harder to colour.
    fn coalesce(&mut self, copy: usize) -> bool {
        let mut ends = self.ends(copy);
        // The smaller joins the larger, which keeps chains of representatives short.
        ends.sort_by_key(|&end| Reverse(self.graph.links[end.index()].members.len()));
        let [a, b] = ends;
        let apart = a != b && !self.graph.links[a.index()].neighbours.contains(&b);
        let Some((kind, blocked, choices)) =
            apart.then(|| self.graph.joint_choices(a, b)).flatten()
        else {
            self.settle(copy);
            return false;
        };
        let mut all: Vec<_> = self.graph.neighbours(a).chain(self.graph.neighbours(b)).collect();
        all.sort_unstable();
        let shared = all.chunk_by(|x, y| x == y).map(|same| (same[0], same.len() == 2));
        let neighbours: Vec<_> = shared.collect();
        let is_safe = self.briggs(&neighbours, kind, choices)
            || self.george(a, b, kind, choices)
            || self.george(b, a, kind, choices);
        if is_safe {
            self.merge(ends, kind, blocked, choices);
            self.settle(copy);
        } else {
            self.copies[copy] = CopyState::Waiting;
            self.has_waited = true;
        }
        is_safe
    }

    /// Briggs's test: the joint node is colourable once its colourable neighbours are gone. One
    /// that is a neighbour of both ends loses the weight of one.
    fn briggs(&self, neighbours: &[(NodeId, bool)], kind: Kind, choices: u32) -> bool {
        let graph = &*self.graph;
        let staying = neighbours.iter().filter(|&&(other, of_both)| {
            let relief = if of_both { graph.weights.of(graph[other].kind, kind) } else { 0 };
            graph[other].squeeze.saturating_sub(relief) >= graph[other].choices
        });
        staying.map(|&(other, _)| graph.weights.of(kind, graph[other].kind)).sum::<u32>() < choices
    }

    /// George's test: `guest` takes no choice from `host`, and brings it only colourable neighbours.
    fn george(&self, host: NodeId, guest: NodeId, kind: Kind, choices: u32) -> bool {
        let graph = &*self.graph;
        let is_harmless = |other| {
            graph[other].is_colourable() || graph.links[host.index()].neighbours.contains(&other)
        };
        (kind, choices) == (graph[host].kind, graph[host].choices)
            && graph.neighbours(guest).all(is_harmless)
    }

    fn merge(&mut self, [a, b]: [NodeId; 2], kind: Kind, blocked: UnitSet, choices: u32) {
        // Each edge of either end: the neighbour, the weight that it loses, and the end.
        let graph = &mut *self.graph;
        let of = |end| graph.neighbours(end).map(move |other| (other, end));
        let mut edges: Vec<_> =
            of(a).chain(of(b)).map(|(n, end)| (n, graph.weight(n, end), end)).collect();
        edges.sort_unstable();
        graph[b].state = State::Coalesced(a);
        let (cost, copies) =
            (graph.links[b.index()].cost, std::mem::take(&mut graph.links[b.index()].copies));
        let members = std::mem::take(&mut graph.links[b.index()].members);
        graph.joint_blocked.insert(a, blocked);
        (graph[a].kind, graph[a].choices) = (kind, choices);
        let links = &mut graph.links[a.index()];
        links.cost = links.cost.saturating_add(cost);
        links.copies.extend_from_slice(&copies);
        links.members.extend_from_slice(&members);
        for same in edges.chunk_by(|x, y| x.0 == y.0) {
            let other = same[0].0;
            if same.iter().all(|&(.., end)| end == b) {
                self.graph.links[a.index()].neighbours.push(other);
                self.graph.links[other.index()].neighbours.push(a);
            }
            let lost = same.iter().map(|&(_, weight, _)| weight).sum();
            self.change_squeeze(other, lost, self.graph.weight(other, a));
        }
        self.graph[a].squeeze = self.graph.neighbours(a).map(|n| self.graph.weight(a, n)).sum();
        self.retry_copies(a);
    }
}
