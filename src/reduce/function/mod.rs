//! Edits of the function.
//!
//! An edit may leave blocks unreachable and reads without a definition: [`tidy`] deals with those.
//! It keeps every index in range, and may otherwise give something invalid, which is then skipped.

pub(super) mod attributes;
pub(super) mod flow;
pub(super) mod insts;
pub(super) mod names;
mod operands;
mod tidy;
pub(super) mod values;

pub(crate) use tidy::drop_unreachable_blocks;
pub(super) use tidy::{Repair, compact_vregs, tidy};

use regproof_verify::{Function, Opcode, Operand, Status};

/// The name of an instruction whose operation does not matter.
pub(super) const PLAIN: &str = "op";
/// The same for a terminator with successors.
const PLAIN_TERMINATOR: &str = "goto";

pub(super) fn is_plain(opcode: &Opcode) -> bool {
    match opcode {
        Opcode::Effect(name) => [PLAIN, PLAIN_TERMINATOR].contains(&&**name),
        other => *other == Opcode::Ret,
    }
}

/// Whether `function` is a listing.
pub(crate) fn has_allocation(function: &Function) -> bool {
    function.insts().any(|(_, inst)| {
        let mut operands = inst.operands().filter_map(Operand::as_virtual);
        inst.status != Status::Kept || operands.any(|operand| operand.at.is_some())
    })
}

/// For each block, the number of edges into it. The call counts as one into the entry.
pub(super) fn edges_in(function: &Function) -> Vec<usize> {
    let mut counts = vec![0; function.blocks.len()];
    counts[Function::ENTRY.index()] = 1;
    for edge in function.blocks.iter().flat_map(|block| &block.edges) {
        counts[edge.to.index()] += 1;
    }
    counts
}
