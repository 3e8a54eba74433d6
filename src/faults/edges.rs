//! Mistakes in where the code for an edge is put.

use super::code::{as_load, as_move, is_inserted, remove_marked};
use regproof_verify::{BlockId, Function, Inst, Operand, Target};

/// For each block, how many ways lead into it.
fn predecessor_counts(function: &Function) -> Vec<usize> {
    let mut counts = vec![0; function.blocks.len()];
    counts[Function::ENTRY.index()] = 1;
    let edges = function.blocks.iter().flat_map(|block| &block.edges);
    edges.for_each(|edge| counts[edge.to.index()] += 1);
    counts
}

/// Takes the code off each critical edge, and returns it with the edge's two ends.
fn take_critical_code(listing: &mut Function) -> Vec<(BlockId, BlockId, Vec<Inst>)> {
    let predecessor_counts = predecessor_counts(listing);
    let mut taken = Vec::new();
    for from in listing.block_ids() {
        let edges = &mut listing[from].edges;
        if edges.len() > 1 {
            let critical = edges.iter_mut().filter(|edge| predecessor_counts[edge.to.index()] > 1);
            taken.extend(critical.map(|edge| (from, edge.to, std::mem::take(&mut edge.code))));
        }
    }
    taken
}

pub(super) fn hoist(_: &Target, listing: &mut Function) {
    for (from, _, code) in take_critical_code(listing) {
        let insts = &mut listing[from].insts;
        let branch = insts.len() - 1;
        insts.splice(branch..branch, code);
    }
}

pub(super) fn sink(_: &Target, listing: &mut Function) {
    for (_, to, code) in take_critical_code(listing) {
        listing[to].insts.splice(0..0, code);
    }
}

/// A loop is the blocks from the head of a backward edge to its tail, as linear scan has it.
pub(super) fn drop_exit_reloads(_: &Target, listing: &mut Function) {
    let predecessor_counts = predecessor_counts(listing);
    let mut loops = Vec::new();
    for (tail, block) in listing.block_ids().zip(&listing.blocks) {
        loops.extend(block.edges.iter().filter(|edge| edge.to <= tail).map(|edge| edge.to..=tail));
    }
    for from in listing.block_ids() {
        for index in 0..listing[from].edges.len() {
            let to = listing[from].edges[index].to;
            if !loops.iter().any(|body| body.contains(&from) && !body.contains(&to)) {
                continue;
            }
            listing[from].edges[index].code.retain(|inst| as_load(inst).is_none());
            if predecessor_counts[to.index()] == 1 {
                let head = listing[to].insts.iter().take_while(|inst| is_inserted(inst));
                let reloads: Vec<bool> = head.map(|inst| as_load(inst).is_some()).collect();
                remove_marked(&mut listing[to].insts, &reloads);
            }
        }
    }
}

/// The spill of a terminator's result is placed "after" it, which an edge without code never runs.
pub(super) fn spill_on_fall_through(_: &Target, listing: &mut Function) {
    for from in listing.block_ids() {
        let block = &listing[from];
        let results = block.insts.last().into_iter().flat_map(|branch| &branch.results);
        let results: Vec<_> = results.filter_map(Operand::location).collect();
        let targets: Vec<_> = block.edges.iter().filter(|e| e.no_code).map(|e| e.to).collect();
        for to in targets {
            let mut unspilled = results.clone();
            let mut is_spill = |inst: &Inst| {
                let Some((to, from)) = as_move(inst) else { return false };
                let spills = unspilled.contains(&from);
                unspilled.retain(|&result| result != to);
                spills && to.is_frame()
            };
            let head = listing[to].insts.iter().take_while(|inst| is_inserted(inst));
            let spills: Vec<bool> = head.map(&mut is_spill).collect();
            remove_marked(&mut listing[to].insts, &spills);
        }
    }
}
