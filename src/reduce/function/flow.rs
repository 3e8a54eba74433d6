//! Edits of the graph: fewer edges and fewer blocks, in a plainer order.

use super::operands::{Forwarding, stand_in, vreg_of};
use super::{PLAIN, PLAIN_TERMINATOR, edges_in};
use crate::reduce::picker::Picker;
use crate::subject::blocks_out_of_order;
use regproof_verify::{Block, BlockId, Edge, Function, Inst, Opcode, Target};
use std::collections::BTreeSet;

/// Removes entries with their parameters. One that is left alone is reached by a plain jump.
pub(in crate::reduce) fn drop_entries(_: &Target, function: &mut Function, picker: &mut Picker) {
    if !function.has_several_entries() {
        return;
    }
    let mut kept: Vec<usize> = (0..function[Function::ENTRY].edges.len()).collect();
    picker.thin(&mut kept);
    kept.extend(kept.is_empty().then_some(0));
    function.params.retain_mut(|it| kept.binary_search(&it.entry).map(|to| it.entry = to).is_ok());
    let start = &mut function[Function::ENTRY];
    start.edges = kept.iter().map(|&entry| start.edges[entry].clone()).collect();
    if let [only] = &mut start.edges[..] {
        only.no_code = false;
        start.insts[0].opcode = Opcode::Effect(PLAIN_TERMINATOR.into());
    }
}

/// Removes successors of a terminator, but never its last.
pub(in crate::reduce) fn drop_edges(_: &Target, function: &mut Function, picker: &mut Picker) {
    let start = usize::from(function.has_several_entries());
    for block in function.blocks[start..].iter_mut().filter(|block| block.edges.len() > 1) {
        let first = block.edges[0].clone();
        picker.thin(&mut block.edges);
        if block.edges.is_empty() {
            block.edges.push(first);
        }
        let first = &mut block.edges[0];
        first.no_code &= !std::mem::take(&mut first.unwind);
    }
}

/// Ends a block with `ret` instead of going on.
pub(in crate::reduce) fn return_early(_: &Target, function: &mut Function, picker: &mut Picker) {
    let start = usize::from(function.has_several_entries());
    for block in &mut function.blocks[start..] {
        if !block.edges.is_empty() && picker.picks() {
            block.edges.clear();
            block.insts.pop();
            block.insts.push(Inst::new(Opcode::Ret, Vec::new(), Vec::new()));
        }
    }
}

/// Appends a block to its only predecessor, if that has no other successor.
pub(in crate::reduce) fn join_blocks(_: &Target, function: &mut Function, picker: &mut Picker) {
    let edges_in = edges_in(function);
    let mut forwarding = Forwarding::new(function);
    // Where each block's terminator now is.
    let mut host: Vec<_> = function.block_ids().collect();
    for id in function.block_ids() {
        let mut first = id;
        while host[first.index()] != first {
            first = host[first.index()];
        }
        let [edge] = &function[first].edges[..] else { continue };
        if edges_in[edge.to.index()] != 1 || edge.to == first || !picker.picks() {
            continue;
        }
        let edge = function[first].edges.remove(0);
        let mut defined_here = Vec::new();
        for (&param, arg) in function[edge.to].params.iter().zip(&edge.args) {
            match stand_in(function, arg, param) {
                Some(arg) => forwarding.add(param, arg),
                None => defined_here.push(param.into()),
            }
        }
        let second = &mut function[edge.to];
        let (insts, edges) = (std::mem::take(&mut second.insts), std::mem::take(&mut second.edges));
        host[edge.to.index()] = first;
        let block = &mut function[first];
        if let Some(mut jump) = block.insts.pop()
            && (jump.operands().next().is_some() || !jump.clobbers.is_empty() || jump.safepoint)
        {
            jump.opcode = Opcode::Effect(PLAIN.into());
            block.insts.push(jump);
        }
        if !defined_here.is_empty() {
            block.insts.push(Inst::new(Opcode::Effect(PLAIN.into()), defined_here, Vec::new()));
        }
        block.insts.extend(edge.code.into_iter().chain(insts));
        block.edges = edges;
    }
    forwarding.apply(function);
}

/// Leads the edges into a block with one successor straight to that successor.
pub(in crate::reduce) fn bypass_blocks(_: &Target, function: &mut Function, picker: &mut Picker) {
    let mut exits = vec![None; function.blocks.len()];
    for id in function.block_ids().skip(1) {
        if let [exit] = &function[id].edges[..]
            && exit.to != id
            && picker.picks()
        {
            exits[id.index()] = Some((function[id].params.clone(), exit.clone()));
        }
    }
    for edge in function.blocks.iter_mut().flat_map(|block| &mut block.edges) {
        // The bypassed blocks may form a cycle.
        for _ in 0..exits.len() {
            let Some((params, exit)) = &exits[edge.to.index()] else { break };
            let args = exit.args.iter().map(|arg| {
                let param = params.iter().position(|&param| Some(param) == vreg_of(arg));
                param.map_or(arg, |position| &edge.args[position]).clone()
            });
            (edge.to, edge.args) = (exit.to, args.collect());
        }
    }
}

/// Puts each block after one of its predecessors, and otherwise keeps their order.
pub(in crate::reduce) fn order_blocks(_: &Target, function: &mut Function, picker: &mut Picker) {
    if blocks_out_of_order(function) == 0 || !picker.picks() {
        return;
    }
    let mut numbers = vec![None; function.blocks.len()];
    let (mut ready, mut blocks) = (BTreeSet::from([Function::ENTRY]), Vec::new());
    while let Some(id) = ready.pop_first() {
        numbers[id.index()] = Some(BlockId::new(blocks.len()));
        let successors = function[id].edges.iter().map(|edge| edge.to);
        ready.extend(successors.filter(|to| numbers[to.index()].is_none()));
        blocks.push(function[id].clone());
    }
    for edge in blocks.iter_mut().flat_map(|block| &mut block.edges) {
        edge.to = numbers[edge.to.index()].unwrap_or(edge.to);
    }
    function.blocks = blocks;
}

/// Puts a block on each critical edge, just after its source. None if there is no such edge, or if
/// one cannot be split.
pub(in crate::reduce) fn split_critical_edges(function: &Function) -> Option<Function> {
    let edges_in = edges_in(function);
    let is_critical =
        |from: &Block, edge: &Edge| from.edges.len() > 1 && edges_in[edge.to.index()] > 1;
    let (mut numbers, mut count) = (Vec::new(), 0);
    for block in &function.blocks {
        numbers.push(BlockId::new(count));
        count += 1 + block.edges.iter().filter(|edge| is_critical(block, edge)).count();
    }
    let mut split = function.clone();
    split.blocks.clear();
    for (block, &number) in function.blocks.iter().zip(&numbers) {
        split.blocks.push(block.clone());
        for (index, edge) in block.edges.iter().enumerate() {
            let mut to = numbers[edge.to.index()];
            if is_critical(block, edge) {
                let args = std::mem::take(&mut split[number].edges[index].args);
                let onward = Edge::new(to, args);
                to = Some(split.add_block()).filter(|_| !edge.no_code)?;
                let jump = Opcode::Effect(PLAIN_TERMINATOR.into());
                split[to].insts.push(Inst::new(jump, Vec::new(), Vec::new()));
                split[to].edges.push(onward);
            }
            split[number].edges[index].to = to;
        }
    }
    split.blocks.iter_mut().enumerate().for_each(|(n, block)| block.label = format!("b{n}").into());
    (count > function.blocks.len()).then_some(split)
}
