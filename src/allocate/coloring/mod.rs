//! `coloring`: iterated register coalescing, after George and Appel (1996).
//!
//! Each round builds the interference graph of the [webs](web), takes it apart by simplifying,
//! coalescing, freezing and choosing spills, and colours it optimistically in the reverse order.
//! A web that finds no colour is spilled, which leaves shorter webs round its uses, and the next
//! round starts afresh. Registers overlap, so [`squeeze`] stands in for a node's degree.
//!
//! Invariant: webs that are live at once never get registers that overlap.

mod graph;
mod select;
mod simplify;
mod squeeze;
#[cfg(test)]
mod tests;
mod web;

use super::{Assignment, Core, CoreFault, Problem, Values, backing};
use crate::Stats;
use graph::Graph;
use web::Webs;

/// After this many rounds a web without a colour just stays spilled. Few functions need half.
const MOST_ROUNDS: usize = 10;

pub(super) struct Coloring;

impl Core for Coloring {
    const NAME: &'static str = "coloring";

    fn assign(&self, problem: &Problem, fault: Option<CoreFault>, stats: &mut Stats) -> Assignment {
        let values = Values::new(problem.target, problem.function);
        let mut assignment = Assignment::new(problem);
        let spills = backing::choose_remats(problem, &values, &mut assignment);
        let maker = Webs::new(problem, &values, &spills);
        let mut webs = maker.whole_values(stats);
        for round in 1..=MOST_ROUNDS {
            let mut graph = Graph::build(problem, &webs);
            if fault == Some(CoreFault::BadCoalesce) {
                graph.drop_edges_between_copies();
            }
            let order = simplify::take_apart(&mut graph, stats);
            let colours = select::colour(&graph, &webs, &order, stats);
            let mut shorter = Vec::new();
            for (web, _) in webs.iter().zip(&colours).filter(|(_, colour)| colour.is_none()) {
                maker.spill(web, &mut shorter);
            }
            if shorter.is_empty() || round == MOST_ROUNDS {
                for (web, reg) in webs.iter().zip(colours).filter_map(|(web, c)| Some((web, c?))) {
                    web.ranges.iter().for_each(|&range| assignment.assign(web.value, range, reg));
                }
                break;
            }
            stats.count("coloring-rebuild");
            let mut colours = colours.iter();
            webs.retain(|_| colours.next().is_some_and(Option::is_some));
            webs.append(&mut shorter);
        }
        assignment
    }
}
