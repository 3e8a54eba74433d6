//! Says in words what the bit tracker knows of each result, and which blocks cannot be reached.
//!
//! Only here do known branch conditions rule out edges. A verdict counts every path.

mod names;

use super::induction::Induction;
use super::{Search, tracker};
use crate::error::fail;
use crate::graph::Graph;
use crate::interpreter::Branch;
use crate::judges::offsets;
use crate::kernel::{Goal, NodeId, Rewriter, Slice};
use crate::lower::{Purpose, lower};
use crate::pair::{Kind, Side};
use crate::transfer::{Bit, bounds};
use crate::{BlockId, Error, Function, Site, Target, rules};
use names::Namer;
use rustc_hash::{FxHashMap, FxHashSet};

/// What is known of the bits in a function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BitsReport {
    /// Every result of every instruction that can be reached, in the order of the text.
    pub results: Vec<ResultBits>,
    /// The blocks that the known conditions of `br` and `switch` never lead to.
    pub unreachable: Vec<BlockId>,
}

/// What is known of the bits of one result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResultBits {
    /// The instruction.
    pub site: Site,
    /// Which of its results.
    pub index: usize,
    /// Runs of bits, lowest first, as in `[0:8] = %x[24:32], [8:64] = 0`. `?` is a bit of which
    /// nothing is known.
    pub description: String,
}

/// Tracks the bits of `function`. If it has an allocation, that must pass the rules.
pub fn known_bits(target: &Target, function: &Function) -> Result<BitsReport, Error> {
    const WIDENING_DELAY: usize = 160;
    let is_allocated = crate::validate::validate_either(target, function)?;
    if function.mask.is_some() {
        fail!(function.pos, "the bit tracker does not follow a function with a `mask`");
    }
    let function = &*rules::complete(target, function);
    let graph = Graph::new(function);
    let resolved = offsets::resolve(target, function, &graph).map_err(|site| {
        Error::new(function[site].pos, "the address of this frame access is not known")
    })?;
    if is_allocated {
        rules::require(target, function, &resolved, &graph)?;
    }
    let lowered = lower(target, function, &resolved, Purpose::Show { is_allocated })?;
    let Ok(Search { layout, mut execution, budget, .. }) = Search::new(&lowered.pair) else {
        fail!(function.pos, "the function is too large for the bit tracker");
    };
    let shown = execution.references().iter().filter_map(|&(index, value, node)| {
        let (site, result) = lowered.shown[execution.terms().bits(index)?.to_u64()? as usize];
        Some((site, result, value, node))
    });
    let mut shown: Vec<(Site, Option<usize>, Slice, NodeId)> = shown.collect();
    let conditions =
        shown.iter().filter(|it| it.1.is_none()).map(|&(site, _, value, _)| (site, value));
    let conditions: FxHashMap<Site, Slice> = conditions.collect();

    let sites: Vec<Site> = function.insts().map(|(site, _)| site).collect();
    let program = lowered.pair.program(Side::After);
    let last = |node: NodeId| layout.nodes[node.index()].stretches[Side::After as usize].end - 1;
    let terminator = |node| {
        matches!(program.kind(last(node)), Kind::Branch(_))
            .then(|| sites[program.origin(last(node)) as usize])
    };
    let is_feasible = |rewriter: &mut Rewriter, way: usize| {
        let way = rewriter.execution.way(way);
        let Some(site) = terminator(way.from) else { return true };
        let immediate = function[site].inputs.first().and_then(Branch::immediate);
        let immediate = immediate.map(|bits| rewriter.execution.constant(bits));
        let condition =
            immediate.or(conditions.get(&site).map(|&value| rewriter.value(value, None)));
        let (bits, successors) =
            (condition.map(|it| rewriter.terms().spell(it)), layout.successors_of(way.from));
        let mut edges = (0..successors.len()).filter(|&edge| successors[edge] == way.to);
        let known = Branch::of(&function[site]).zip(bits);
        known.is_none_or(|(branch, bits)| {
            edges.any(|edge| may_take(branch, &bits, edge, successors.len()))
        })
    };
    let atoms = tracker::atoms_behind(&execution, shown.iter().map(|it| Goal::Stays(it.2)));
    let choices = FxHashMap::default();
    let mut track = |delay| {
        tracker::track(&mut execution, &choices, &atoms, delay, Some((&layout, &is_feasible)))
    };
    let tracked = track(WIDENING_DELAY).or_else(|| track(1)).unwrap_or_default();
    let refused = |refusal| Error::new(function.pos, refusal);
    let mut rewriter = Rewriter::new(&mut execution, &choices, true).map_err(refused)?;
    tracked
        .definitions
        .iter()
        .try_for_each(|(&phi, &it)| rewriter.define(phi, it))
        .map_err(refused)?;

    let nodes =
        (0..layout.nodes.len()).map(NodeId::new).filter(|it| !tracked.unreached.contains(it));
    let reached: FxHashSet<BlockId> =
        nodes.filter_map(|node| Some(terminator(node)?.block)).collect();
    let induction = Induction::new(rewriter, None, budget);
    let label = |node: NodeId| terminator(node).map_or("", |site| &function[site.block].label);
    let mut namer = Namer::new(target, function, &lowered, &layout, &label, induction);
    shown.retain(|it| !tracked.unreached.contains(&it.3));
    shown.sort_by_key(|&(site, result, ..)| (graph.rank(site.block), site, result));
    let results = shown.into_iter().filter_map(|(site, index, value, _)| {
        Some(ResultBits { site, index: index?, description: namer.describe(site, index?, value) })
    });
    let mut results: Vec<ResultBits> = results.collect();
    results.sort_by_key(|result| result.site);
    let unreachable = function.block_ids().filter(|block| !reached.contains(block)).collect();
    Ok(BitsReport { results, unreachable })
}

fn may_take(branch: Branch, condition: &[Bit], edge: usize, count: usize) -> bool {
    let last = count - 1;
    match branch {
        Branch::IfNonZero => {
            let (least, most) = bounds(condition, 1);
            (edge == 0 && most == 1) || (edge == last.min(1) && least == 0)
        }
        Branch::Switch if edge == last => bounds(condition, last).1 == last,
        Branch::Switch => {
            let wanted = |index: usize| edge.checked_shr(index as u32).unwrap_or(0);
            let agrees = |(index, bit): (usize, &Bit)| {
                bit.constant().is_none_or(|set| set == (wanted(index) & 1 == 1))
            };
            wanted(condition.len()) == 0 && condition.iter().enumerate().all(agrees)
        }
    }
}
