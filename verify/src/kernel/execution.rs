//! What running both programs leaves: terms, the arguments of the phis, and obligations.
//!
//! Invariant: only the kernel changes these, except that anyone may add terms and sets of lanes.

use super::{Goal, Head, LaneSets, Layout, NodeId, Refusal, Slice, TermId, Terms, require};
use crate::Bits;
use crate::pair::{Pair, Point, Side};
use crate::transfer::Bit;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A goal that must hold in `node`, for the sake of an instruction of the program on `side`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Obligation {
    pub(crate) goal: Goal,
    pub(crate) node: NodeId,
    pub(crate) side: Side,
    pub(crate) point: Point,
}

/// An edge between nodes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Way {
    pub(crate) from: NodeId,
    pub(crate) to: NodeId,
    /// Where the arguments of `to`'s phis start.
    pub(super) arguments: usize,
}

pub(crate) struct Execution<'p> {
    pub(super) pair: &'p Pair,
    pub(super) terms: Terms,
    pub(crate) lanes: LaneSets,
    /// Whether the layout follows every successor.
    pub(super) is_whole: bool,
    pub(super) obligations: Vec<Obligation>,
    /// For each choice: its term, the weak value that it is of, and where the program before reads that.
    pub(super) choices: Vec<(TermId, Slice, NodeId, Point)>,
    /// Each epoch and value that a node calls a reference.
    pub(super) references: Vec<(Slice, Slice, NodeId)>,
    /// By `to`, and then by `from`.
    ways: Vec<Way>,
    first_ways: Vec<u32>,
    pub(super) arguments: Vec<Slice>,
}

impl<'p> Execution<'p> {
    /// As before anything has run, if the layout is a graph with a tree on it.
    pub(super) fn new(pair: &'p Pair, layout: &Layout) -> Result<Self, Refusal> {
        let Layout { nodes, successors, phis, .. } = layout;
        let lies_in = |run: &Range<u32>, len| run.start <= run.end && run.end as usize <= len;
        let (mut ends, mut path) = (vec![NodeId::NONE; nodes.len()], Vec::new());
        let mut ways = Vec::with_capacity(successors.len());
        for (from, node) in (0..).map(NodeId::new).zip(nodes) {
            let is_listed = lies_in(&node.successors, successors.len());
            require(is_listed && lies_in(&node.phis, phis.len()), "a list is out of bounds")?;
            while let Some(left) = path.pop_if(|last| *last != node.dominator) {
                ends[NodeId::index(left)] = from;
            }
            require(path.is_empty() == (from == NodeId::ENTRY), "the nodes are out of order")?;
            path.push(from);
            let followed = layout.successors_of(from).iter().filter(|&&to| to != NodeId::NONE);
            ways.extend(followed.map(|&to| Way { from, to, arguments: 0 }));
        }
        ways.sort_unstable_by_key(|way| (way.to, way.from));
        let (mut first_ways, mut count) = (vec![0; nodes.len() + 1], 0);
        for way in &mut ways {
            require((1..nodes.len()).contains(&way.to.index()), "an edge leads to no later node")?;
            way.arguments = count;
            count += layout.phis_of(way.to).len();
            first_ways[way.to.index() + 1] += 1;
        }
        (0..nodes.len()).for_each(|index| first_ways[index + 1] += first_ways[index]);
        let entry = nodes.first().map(|it| it.stretches.each_ref().map(|stretch| stretch.start));
        require(entry == Some([0, 0]) && nodes[0].phis.is_empty(), "the entry is not the start")?;

        let terms =
            Terms::new(ends, (phis.len() + pair.variables().len() + pair.new_values()) * 9 / 8);
        let is_whole = !successors.contains(&NodeId::NONE);
        let (lanes, obligations, choices, references) = Default::default();
        let arguments = vec![Slice::undefined(1); count];
        Ok(Self {
            pair,
            terms,
            lanes,
            is_whole,
            obligations,
            choices,
            references,
            ways,
            first_ways,
            arguments,
        })
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.terms
    }

    pub(crate) fn pair(&self) -> &'p Pair {
        self.pair
    }

    /// The constant with these bits.
    pub(crate) fn constant(&mut self, bits: Bits) -> Slice {
        self.terms.constant(bits)
    }

    pub(crate) fn slice(&mut self, value: Slice, lo: u32, len: u32) -> Slice {
        self.terms.slice(value, lo, len)
    }

    /// The value with these bits, and those of `otherwise` where they are unknown.
    pub(crate) fn spelt(&mut self, bits: &[Bit], otherwise: Slice) -> Slice {
        self.terms.spelt(bits, otherwise)
    }

    pub(crate) fn references(&self) -> &[(Slice, Slice, NodeId)] {
        &self.references
    }

    pub(crate) fn ways(&self, to: NodeId) -> Range<usize> {
        self.first_ways[to.index()] as usize..self.first_ways[to.index() + 1] as usize
    }

    pub(crate) fn way(&self, way: usize) -> Way {
        self.ways[way]
    }

    /// What the phi with this index takes on `way`.
    pub(crate) fn argument(&self, way: usize, phi: u32) -> Slice {
        self.arguments[self.ways[way].arguments + phi as usize]
    }

    /// The value that the choice with this index is of.
    pub(crate) fn chosen_of(&self, index: u32) -> Slice {
        self.choices[index as usize].1
    }

    /// Whether `choice` may be taken to give `value`, which must not itself depend on a choice.
    pub(crate) fn may_choose(&self, choice: TermId, value: Slice) -> bool {
        let (terms, choice) = (&self.terms, self.terms.whole(choice));
        matches!(terms.head(choice), Head::Choice(_))
            && value.len() == choice.len()
            && terms.encloses(terms.common_scope(&[value]), terms.scope(choice))
            && !terms.is_weak(value)
            && !terms.get(value.term()).has_choice
    }

    /// All that is left to prove, once `chosen` is.
    pub(crate) fn obligations(
        &self,
        chosen: &FxHashMap<TermId, Slice>,
    ) -> impl Iterator<Item = Obligation> {
        let made = self.choices.iter().filter_map(|&(term, of, node, point)| {
            let goal = Goal::Refines(of, *chosen.get(&term)?);
            Some(Obligation { goal, node, side: Side::Before, point })
        });
        self.obligations.iter().copied().chain(made)
    }

    /// Until now every phi of the program before has counted as weak. Keeps those that an undefined
    /// bit can reach.
    pub(super) fn settle_weakness(&mut self) {
        let (terms, mut users) = (&self.terms, Vec::new());
        for user in (1..terms.count()).map(TermId::new).filter(|&it| terms.get(it).is_weak) {
            let mut uses = |it: Slice| users.extend(terms.is_weak(it).then_some((it.term(), user)));
            terms.inputs(user).iter().copied().for_each(&mut uses);
            if let (Head::Phi(phi), Some(join)) =
                (terms.get(user).head, terms.get(user).scope.join())
            {
                self.ways(join).for_each(|way| uses(self.argument(way, phi)));
            }
        }
        self.terms.table[1..].iter_mut().for_each(|term| term.is_weak = false);
        let mut pending = vec![Slice::undefined(1).term()];
        if !users.iter().any(|&(input, _)| input == pending[0]) {
            return;
        }
        users.sort_unstable();
        while let Some(weak) = pending.pop() {
            let first = users.partition_point(|&(input, _)| input < weak);
            for &(_, user) in users[first..].iter().take_while(|&&(input, _)| input == weak) {
                let was_weak = std::mem::replace(&mut self.terms.table[user.index()].is_weak, true);
                pending.extend((!was_weak).then_some(user));
            }
        }
    }
}
