//! Puts the blocks in a line and estimates how often each runs.
//!
//! The order is a reverse postorder, so every block but the entry comes after one of its
//! predecessors, and an edge that goes backwards closes a loop.

use super::Interval;
use regproof_verify::{BlockId, Function};
use smallvec::SmallVec;
use std::ops::Range;

/// How many times a loop is taken to run.
const TRIPS: u64 = 10;
/// Deeper loops weigh no more, so that sums of frequencies cannot overflow.
const DEEPEST: u32 = 8;

/// What is known of one block.
#[derive(Clone, Debug, Default)]
pub(crate) struct BlockInfo {
    /// The numbers of its instructions.
    pub(crate) insts: Range<usize>,
    /// Its place in the order.
    pub(crate) rank: usize,
    /// The edges into it: a block, and which of its successors this is.
    pub(crate) preds: SmallVec<[(BlockId, usize); 2]>,
    pub(crate) loop_depth: u32,
    frequency: u64,
    /// Whether an edge that takes no code joins others here. Its moves then run before the
    /// terminator, and values cross in the frame if that needs their registers.
    pub(crate) entered_in_frame: bool,
}

impl BlockInfo {
    pub(crate) fn interval(&self) -> Interval {
        Interval::of_insts(&self.insts)
    }

    /// How often it runs for each run of the function.
    pub(crate) fn frequency(&self) -> u64 {
        self.frequency
    }
}

/// The blocks in order, and what is known of each, by id.
pub(super) fn lay_out(function: &Function) -> (Vec<BlockId>, Vec<BlockInfo>) {
    let mut blocks = vec![BlockInfo::default(); function.blocks.len()];
    for block in function.block_ids() {
        for (index, edge) in function[block].edges.iter().enumerate() {
            blocks[edge.to.index()].preds.push((block, index));
        }
    }
    let mut order = reverse_postorder(function, &mut blocks);
    if find_loops(&order, &mut blocks) {
        // Now that depths are known, the search can keep each loop's blocks together.
        order = reverse_postorder(function, &mut blocks);
    }
    let mut next = 0;
    for &block in &order {
        let info = &mut blocks[block.index()];
        info.insts = next..next + function[block].insts.len();
        next = info.insts.end;
        info.frequency = TRIPS.pow(info.loop_depth.min(DEEPEST));
        let joins = info.preds.len() > 1 || block == Function::ENTRY;
        info.entered_in_frame =
            joins && info.preds.iter().any(|&(pred, edge)| function[pred].edges[edge].no_code);
    }
    (order, blocks)
}

fn reverse_postorder(function: &Function, blocks: &mut [BlockInfo]) -> Vec<BlockId> {
    let mut order = Vec::with_capacity(blocks.len());
    let mut seen = vec![false; blocks.len()];
    let mut stack = vec![(Function::ENTRY, false)];
    while let Some((block, finished)) = stack.pop() {
        if finished {
            order.push(block);
        } else if !std::mem::replace(&mut seen[block.index()], true) {
            stack.push((block, true));
            let first = stack.len();
            stack.extend(function[block].edges.iter().map(|edge| (edge.to, false)));
            // What is searched first is laid out last: the ways out of a loop.
            stack[first..].sort_by_key(|(to, _)| std::cmp::Reverse(blocks[to.index()].loop_depth));
        }
    }
    order.reverse();
    order.iter().enumerate().for_each(|(rank, block)| blocks[block.index()].rank = rank);
    order
}

/// Sets each block's loop depth, and says whether there is any loop. A loop is a header and the
/// later blocks from which an edge back to it can be reached.
fn find_loops(order: &[BlockId], blocks: &mut [BlockInfo]) -> bool {
    let mut latest_header = vec![None; blocks.len()];
    let mut pending = Vec::new();
    for (rank, &header) in order.iter().enumerate() {
        pending.extend(blocks[header.index()].preds.iter().map(|&(pred, _)| pred));
        while let Some(block) = pending.pop() {
            let info = &mut blocks[block.index()];
            if info.rank >= rank && latest_header[block.index()].replace(header) != Some(header) {
                info.loop_depth += 1;
                pending.extend(info.preds.iter().map(|&(pred, _)| pred));
            }
        }
    }
    latest_header.iter().any(Option::is_some)
}
