//! What "smaller" means.

use super::function::{PLAIN, is_plain};
use crate::Case;
use regproof_verify::{Clauses, Constraints, Function, Inst, Operand, VRegInfo};

/// The size of a case. An earlier field outweighs all the later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    /// Instructions, blocks and edges.
    shape: usize,
    /// Operands, constraints and all else that a reader of the function must take in.
    detail: usize,
    blocks_out_of_order: usize,
    vreg_classes: usize,
    registers: usize,
    classes: usize,
    description: usize,
}

impl Size {
    pub(super) fn of(Case { target, function }: &Case) -> Self {
        let edges: usize = function.blocks.iter().map(|block| block.edges.len()).sum();
        let mut vreg_classes: Vec<_> = function.vregs.iter().map(|vreg| vreg.class).collect();
        vreg_classes.sort_unstable();
        vreg_classes.dedup();
        Self {
            shape: function.insts().count() + function.blocks.len() + edges,
            detail: of_header(function) + of_blocks(function),
            blocks_out_of_order: crate::subject::blocks_out_of_order(function),
            vreg_classes: vreg_classes.len(),
            registers: target.registers().len(),
            classes: target.classes().len(),
            description: target.description().len(),
        }
    }
}

fn count<const N: usize>(flags: [bool; N]) -> usize {
    flags.into_iter().filter(|&set| set).count()
}

fn of_header(function: &Function) -> usize {
    let of_vreg = |v: &VRegInfo| {
        let hints = count([v.msg_addr, v.msg_data, v.buffer_addr]);
        1 + hints + count([v.is_relocated(), v.counter, v.scratch, v.no_spill, v.pinned.is_some()])
    };
    let Function { params, preserves, reserved, limits, .. } = function;
    params.len()
        + preserves.len()
        + reserved.len()
        + limits.len()
        + count([
            function.frame.is_some(),
            function.lowered,
            function.pushes,
            function.mask.is_some(),
        ])
        + function.stable.len()
        + function.vregs.iter().map(of_vreg).sum::<usize>()
}

fn of_blocks(function: &Function) -> usize {
    let mut size = function.insts().map(|(_, inst)| of_inst(inst)).sum();
    for block in &function.blocks {
        size += block.params.len() + usize::from(block.procedure);
        for edge in &block.edges {
            size += edge.without.len() + usize::from(edge.no_code);
            size += edge.args.iter().map(of_operand).sum::<usize>();
        }
    }
    size
}

fn of_inst(inst: &Inst) -> usize {
    let opcode = match is_plain(&inst.opcode) {
        true => 0,
        false => 1 + usize::from(inst.opcode.name() != PLAIN),
    };
    let stack_map = usize::from(inst.safepoint) + inst.roots.len();
    let Clauses { commutes, same, ignores, reads, writes, derived, reach, .. } = inst.clauses();
    let clauses = count([commutes.is_some(), writes.is_some(), reach.is_some()])
        + same.len()
        + ignores.len()
        + reads.len()
        + derived.len();
    opcode
        + stack_map
        + clauses
        + inst.clobbers.len()
        + inst.operands().map(of_operand).sum::<usize>()
}

fn of_operand(operand: &Operand) -> usize {
    match operand {
        Operand::Virtual(operand) => {
            let Constraints {
                fixed, class, any, stack, constant, tied, early, late, memory, ..
            } = operand.constraints;
            let places = count([fixed.is_some(), class.is_some(), any, stack, constant, memory]);
            4 + places + count([operand.bits.is_some(), tied.is_some(), early, late])
        }
        Operand::Constant(constant) => 1 + usize::from(*constant != 1.into()),
        _ => 4,
    }
}
