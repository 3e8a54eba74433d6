//! Turns what could not be proved into a path for an interpreter to try.

use super::align::Parting;
use crate::kernel::{Execution, Layout, NodeId, Obligation};
use crate::pair::{Kind, Pair, Point, Side};
use std::ops::Range;

/// For some effects of the program after, in rising order, whether their masks have a lane that is in
/// doubt. Chance would seldom bring one deep into a nest of branches.
pub(crate) type Steering = Vec<(Point, bool)>;

/// An instruction that is in doubt, and a path to it on which it may go wrong.
#[derive(Clone, Debug, Default)]
pub(crate) struct Suspect {
    pub(crate) origin: u32,
    /// For each program, the successor that each of its branches takes from the entry on.
    pub(crate) branches: [Vec<usize>; 2],
    /// How many of those of the program after come before the trouble starts. Any other way to
    /// that point does as well.
    pub(crate) lead_in: usize,
    /// The nodes on the way, if the programs are aligned.
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) steering: Steering,
}

impl Suspect {
    fn pass(&mut self, pair: &Pair, stretches: &[Range<Point>; 2], successor: Option<usize>) {
        for side in [Side::Before, Side::After] {
            let last = stretches[side as usize].clone().next_back();
            if last.is_some_and(|last| matches!(pair.program(side).kind(last), Kind::Branch(_))) {
                self.branches[side as usize].extend(successor);
            }
        }
    }

    pub(super) fn of_parting(pair: &Pair, Parting(alignment, last): &Parting) -> Self {
        let earlier =
            |&step: &usize| (step != 0).then(|| alignment.steps[step].found_from as usize);
        let mut steps: Vec<usize> = std::iter::successors(Some(*last), earlier).collect();
        steps.reverse();
        let (after, start) = (pair.program(Side::After), alignment.steps[*last].stretches[1].start);
        let mut suspect = Self { origin: after.origin(start), ..Self::default() };
        for &[from, to] in steps.array_windows() {
            let successor = alignment.successors(from).iter().position(|&it| it as usize == to);
            suspect.pass(pair, &alignment.steps[from].stretches, successor);
        }
        Self { lead_in: suspect.branches[1].len(), ..suspect }
    }

    /// A path to `obligation` that takes the ways of `trail` in their order.
    pub(super) fn of_obligation(
        execution: &Execution,
        layout: &Layout,
        obligation: Obligation,
        mut trail: Vec<usize>,
    ) -> Self {
        let (mut nodes, mut node, mut troubled) = (vec![obligation.node], obligation.node, 1);
        while node != NodeId::ENTRY {
            let taken = trail.pop_if(|&mut way| execution.way(way).to == node);
            // The first way in is from an earlier node, so this meets every dominator.
            node = execution.way(taken.unwrap_or(execution.ways(node).start)).from;
            nodes.push(node);
            troubled = if taken.is_some() { nodes.len() } else { troubled };
        }
        nodes.reverse();
        let origin = execution.pair().program(obligation.side).origin(obligation.point);
        let mut suspect = Self { origin, ..Self::default() };
        for (index, &[from, to]) in nodes.array_windows().enumerate() {
            let successor = layout.successors_of(from).iter().position(|&it| it == to);
            suspect.pass(execution.pair(), &layout.nodes[from.index()].stretches, successor);
            if index < nodes.len() - troubled {
                suspect.lead_in = suspect.branches[1].len();
            }
        }
        Self { nodes, ..suspect }
    }
}
