//! Gives the nodes their colours, in the reverse of the order in which they left the graph.
//!
//! A node that left as a possible spill often finds one too, since neighbours may share theirs.

use super::graph::{Graph, NodeId};
use super::web::Web;
use crate::Stats;
use crate::allocate::machine::RegUnits;
use regproof_verify::PReg;
use smallvec::SmallVec;

/// The register of each web; None for one that must be spilled.
pub(super) fn colour(
    graph: &Graph,
    webs: &[Web],
    order: &[NodeId],
    stats: &mut Stats,
) -> Vec<Option<PReg>> {
    let problem = graph.problem;
    let mut colours = vec![None; webs.len()];
    let mut units = vec![RegUnits::NONE; webs.len()];
    let mut taken = problem.machine.no_units();
    for &id in order.iter().rev() {
        let (node, links) = (&graph[id], &graph.links[id.index()]);
        taken.assign(graph.blocked(id).words());
        taken.insert_each(links.neighbours.iter().map(|other| units[other.index()]));
        let class = graph.weights.class(node.kind);
        let is_free = |&reg: &PReg| !taken.overlaps(problem.reg_units(reg));
        let copy_hints = copy_hints(graph, webs, id, &colours);
        let preferred = problem.preferred(webs[id.index()].value);
        let hinted = copy_hints.iter().chain(&preferred).copied();
        let hinted = hinted.filter(|&reg| problem.is_usable(reg, class)).find(is_free);
        let colour = hinted.or_else(|| problem.usable(class).iter().copied().find(is_free));
        if colour.is_some() && !node.is_colourable() {
            stats.count("coloring-optimistic-success");
        }
        for member in &links.members {
            colours[member.index()] = colour;
            units[member.index()] = colour.map_or(RegUnits::NONE, |reg| problem.reg_units(reg));
        }
    }
    colours
}

/// The registers that would save node `id` a move, the best first: those that it is fixed to,
/// and the colours across the copies that were not coalesced.
fn copy_hints(
    graph: &Graph,
    webs: &[Web],
    id: NodeId,
    colours: &[Option<PReg>],
) -> SmallVec<[PReg; 4]> {
    let mut copy_hints: SmallVec<[(PReg, u64); 4]> = SmallVec::new();
    for web in graph.links[id.index()].members.iter().map(|member| &webs[member.index()]) {
        let hints = graph.problem.hints(web.value).iter().filter(|hint| web.covers(hint.pos));
        hints.for_each(|hint| copy_hints.push((hint.reg, hint.frequency)));
    }
    for copy in graph.links[id.index()].copies.iter().map(|&copy| &graph.copies[copy as usize]) {
        let colour = copy.ends.iter().find_map(|end| colours[end.index()]);
        copy_hints.extend(colour.map(|reg| (reg, copy.frequency)));
    }
    if copy_hints.is_empty() {
        return SmallVec::new();
    }
    copy_hints.sort_unstable();
    copy_hints.dedup_by(|next, last| {
        let same = next.0 == last.0;
        last.1 += if same { next.1 } else { 0 };
        same
    });
    copy_hints.sort_by_key(|&(_, saved)| std::cmp::Reverse(saved));
    copy_hints.into_iter().map(|(reg, _)| reg).collect()
}
