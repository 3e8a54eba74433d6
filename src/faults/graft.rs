//! Puts the allocation of a doctored function into the true one.
//!
//! The two have the same vregs, blocks, edges and instructions, with the same number of operands.

use regproof_verify::{Function, Operand, Status};

/// `original`, with the places, the roots, the inserted code and the removals of `listing`.
pub(super) fn onto(original: &Function, listing: Function) -> Function {
    let mut grafted = original.clone();
    grafted.frame = listing.frame;
    for (block, allocated) in grafted.blocks.iter_mut().zip(listing.blocks) {
        let mut originals = std::mem::take(&mut block.insts).into_iter();
        for inst in allocated.insts {
            if inst.status == Status::Inserted {
                block.insts.push(inst);
            } else if let Some(mut truth) = originals.next() {
                truth.status = inst.status;
                truth.roots.clone_from(&inst.roots);
                if inst.has_clauses() {
                    truth.clauses_mut().derived.clone_from(&inst.clauses().derived);
                }
                for (operand, placed) in truth.operands_mut().zip(inst.operands()) {
                    if let (Operand::Virtual(operand), Operand::Virtual(placed)) = (operand, placed)
                    {
                        operand.at.clone_from(&placed.at);
                    }
                }
                block.insts.push(truth);
            }
        }
        for (edge, allocated) in block.edges.iter_mut().zip(allocated.edges) {
            edge.code = allocated.code;
        }
    }
    grafted
}
