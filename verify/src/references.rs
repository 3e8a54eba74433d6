//! What the original says about references: which a safepoint moves, and which never move.

use crate::graph::Graph;
use crate::{Block, Constant, Function, Inst, Known, Operand, Site, Status, Target, VReg};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// The reference that `operand` is all of.
fn whole_reference(function: &Function, operand: &Operand) -> Option<VReg> {
    let operand = operand.as_virtual().filter(|operand| operand.bits.is_none())?;
    function[operand.vreg].reference.then_some(operand.vreg)
}

/// The constants that the original gives to references, each with its width. An address that
/// stands in the code is of an object that does not move, or the collector would patch the code.
pub(crate) fn immovable<'a>(target: &Target, function: &'a Function) -> Vec<(&'a Constant, u32)> {
    let mut given = Vec::new();
    for block in &function.blocks {
        for inst in block.insts.iter().filter(|inst| {
            inst.status != Status::Inserted
                && matches!(inst.opcode.known(), Some(Known::Imm | Known::Copy))
        }) {
            let results = inst.results.iter().map(|result| whole_reference(function, result));
            given.extend(results.zip(&inst.inputs).filter_map(|(to, from)| Some((to?, from))));
        }
        for edge in &block.edges {
            let pairs = function[edge.to].params.iter().copied().zip(&edge.args);
            given.extend(pairs.filter(|&(param, _)| function[param].reference));
        }
    }
    let mut seen = FxHashSet::default();
    let constants = given.into_iter().filter_map(|(to, from)| {
        let literal =
            || function[from.as_virtual().filter(|it| it.bits.is_none())?.vreg].literal.as_deref();
        Some((from.as_constant().or_else(literal)?, function.vreg_width(target, to)))
    });
    constants.filter(|&constant| seen.insert(constant)).collect()
}

/// For each safepoint, every reference and derived pointer whose value there may be read
/// afterwards, the bases of those pointers, and perhaps more.
pub(crate) fn live_at_safepoints(function: &Function) -> FxHashMap<Site, Vec<VReg>> {
    let mut at_safepoints = FxHashMap::default();
    if !function.has_safepoints() {
        return at_safepoints;
    }
    let graph = Graph::new(function);
    let mut live_in = vec![BTreeSet::new(); function.blocks.len()];
    let mut worklist = crate::graph::Worklist::backward(&graph);
    while let Some(id) = worklist.pop() {
        let block = &function[id];
        let mut live = live_out(function, block, &live_in);
        for (index, inst) in block.insts.iter().enumerate().rev() {
            // A terminator's result may be missing on an edge, so it ends no earlier value.
            if index + 1 < block.insts.len() {
                let results = inst.results.iter().filter_map(Operand::as_virtual);
                for result in results.filter(|result| result.bits.is_none()) {
                    live.remove(&result.vreg);
                }
            }
            // The rest of a reference that is written in part is still a part of one.
            let parts = inst
                .results
                .iter()
                .filter(|it| it.as_virtual().is_some_and(|it| it.bits.is_some()));
            live.extend(references_among(function, parts));
            if inst.safepoint {
                live.extend(references_among(function, late_inputs(inst).map(|(_, it)| it)));
                let bases: Vec<VReg> =
                    live.iter().filter_map(|&it| function[it].derived_from).collect();
                live.extend(bases);
                at_safepoints.insert(Site::new(id, None, index), live.iter().copied().collect());
            }
            live.extend(references_among(function, inst.inputs.iter()));
        }
        for param in &block.params {
            live.remove(param);
        }
        if live.len() > live_in[id.index()].len() {
            live_in[id.index()] = live;
            graph.predecessors(id).iter().for_each(|&(from, _)| worklist.push(from));
        }
    }
    at_safepoints
}

fn live_out(function: &Function, block: &Block, live_in: &[BTreeSet<VReg>]) -> BTreeSet<VReg> {
    let onward = block.edges.iter().flat_map(|edge| &live_in[edge.to.index()]).copied();
    let args = block.edges.iter().flat_map(|edge| &edge.args);
    onward.chain(references_among(function, args)).collect()
}

fn references_among<'a>(
    function: &Function,
    operands: impl Iterator<Item = &'a Operand>,
) -> impl Iterator<Item = VReg> {
    let vregs = operands.filter_map(Operand::as_virtual).map(|operand| operand.vreg);
    vregs.filter(|&vreg| function[vreg].is_relocated())
}

/// The inputs that a safepoint reads again once the collector has run, with their positions.
pub(crate) fn late_inputs(inst: &Inst) -> impl Iterator<Item = (usize, &Operand)> {
    let is_late = |input: &Operand| input.as_virtual().is_some_and(|it| it.constraints.late);
    let heeded =
        inst.inputs.iter().enumerate().filter(|&(index, _)| !inst.clauses().is_ignored(index));
    heeded.filter(move |(_, input)| is_late(input))
}
