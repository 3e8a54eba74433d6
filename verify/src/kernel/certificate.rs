//! What the search hands to the kernel. None of it is trusted, so it has no invariant.

use super::{Goal, Lanes, Slice, TermId};
use crate::model::typed_index;
use crate::pair::{Point, Side, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

typed_index! {
    /// A node of a layout.
    pub(crate) NodeId(u32)
}
typed_index! {
    /// One program's copy of a variable.
    pub(crate) Slot(u32)
}

impl NodeId {
    /// The node at which both programs start.
    pub(crate) const ENTRY: Self = Self(0);
    /// A successor that is left out, as in the layout of one path. That gives no proof.
    pub(crate) const NONE: Self = Self(u32::MAX);
}

impl Slot {
    #[inline]
    pub(crate) fn of(side: Side, variable: Variable) -> Self {
        Self::new(2 * variable.index() + side as usize)
    }

    pub(crate) fn side(self) -> Side {
        if self.0.is_multiple_of(2) { Side::Before } else { Side::After }
    }

    pub(crate) fn variable(self) -> Variable {
        Variable::new(self.index() / 2)
    }
}

/// A straight stretch of each program.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// By [`Side`]. One may be empty.
    pub(crate) stretches: [Range<Point>; 2],
    pub(crate) dominator: NodeId,
    /// Among the layout's: one for each way of the branch that ends the node, or else just one.
    pub(crate) successors: Range<u32>,
    /// Among the layout's, in rising order.
    pub(crate) phis: Range<u32>,
    /// It falls from a node with an empty stretch to its successors.
    pub(crate) rank: u32,
}

/// Which points of the two programs go together, and where their variables need phis.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// In a preorder of the dominator tree.
    pub(crate) nodes: Vec<Node>,
    pub(crate) successors: Vec<NodeId>,
    pub(crate) phis: Vec<Slot>,
    /// The slots that may have phis. Any other is written by one node, which dominates its reads,
    /// or else each node writes it before reading it.
    pub(crate) merged: Vec<Slot>,
    /// Where a node's events change their order: for each one before, its position after.
    pub(crate) orders: FxHashMap<NodeId, Vec<u32>>,
}

impl Layout {
    pub(crate) fn successors_of(&self, node: NodeId) -> &[NodeId] {
        let Range { start, end } = self.nodes[node.index()].successors;
        &self.successors[start as usize..end as usize]
    }

    pub(crate) fn phis_of(&self, node: NodeId) -> &[Slot] {
        let Range { start, end } = self.nodes[node.index()].phis;
        &self.phis[start as usize..end as usize]
    }
}

/// Why the obligations of an execution hold. Its values are that execution's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Certificate {
    /// What each of these reads of undefined bits gives. Any other gives something unknown.
    pub(crate) choices: FxHashMap<TermId, Slice>,
    pub(crate) arguments: Vec<Argument>,
    /// For each obligation, the index of the argument that proves it.
    pub(crate) argued_by: Vec<u8>,
}

/// One induction over the graph.
#[derive(Clone, Debug, Default)]
pub(crate) struct Argument {
    /// Whether the known opcodes have their meaning, or are just functions.
    pub(crate) interpreted: bool,
    /// What each of these phis equals, and is rewritten to.
    pub(crate) definitions: FxHashMap<TermId, Slice>,
    /// Each holds from the start of the latest join whose phis it has.
    pub(crate) facts: Vec<Goal>,
    /// The equations that take the second of two rules: commuting inputs correspond crosswise, or
    /// the left is undefined though a collection has moved one of the two.
    pub(crate) crossed: FxHashSet<Goal>,
    /// The equations that a solver vouches for.
    pub(crate) lemmas: FxHashSet<Goal>,
    /// The lanes that each of these masks has, from the start of the latest join whose phis it has.
    pub(crate) masks: FxHashMap<Slice, Lanes>,
    /// The lanes in which each of these goals holds. Any other holds in all.
    pub(crate) guards: FxHashMap<Goal, Lanes>,
    /// The equations whose sides have the same lanes.
    pub(crate) equal_masks: FxHashSet<Goal>,
}
