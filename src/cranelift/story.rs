//! The allocated VCode on the way to a failure. No verdict depends on it.

use super::judge::Allocated;
use regalloc2::{Allocation, Block, Edit, Function, Inst, InstOrEdit};
use regproof_regalloc2::Names;
use regproof_verify::Failure;

/// How many lines are shown before the instruction at fault, and at most after it.
const CONTEXT: (usize, usize) = (16, 3);

pub(super) fn lines(allocated: &Allocated, failure: &Failure) -> Vec<String> {
    let (Allocated { input, output, .. }, Some(site)) = (allocated, failure.site) else {
        return Vec::new();
    };
    let path = failure.witness.as_ref().map_or(vec![site.block], |it| it.path.clone());
    let path: Vec<Block> = path.iter().map(|block| Block::new(block.index())).collect();
    let at_fault = input.block_insns(Block::new(site.block.index())).first().index() + site.index;
    let (mut lines, mut marked) = (Vec::new(), 0);
    for &block in path.iter().rev().take(CONTEXT.0).rev() {
        lines.push(format!("block{}{}:", block.index(), listed(input.block_params(block))));
        for item in output.block_insts_and_edits(input, block) {
            lines.push(match item {
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    format!("  + {} = move {}", place(allocated, to), place(allocated, from))
                }
                InstOrEdit::Inst(inst) => {
                    marked = if inst.index() == at_fault { lines.len() } else { marked };
                    format!("  {}", described(allocated, block, inst))
                }
            });
        }
    }
    let shown = marked.saturating_sub(CONTEXT.0)..=marked + CONTEXT.1;
    let lines = lines.iter().enumerate().filter(|(index, _)| shown.contains(index));
    let mut story: Vec<String> = lines
        .map(|(index, line)| format!("{} {line}", if index == marked { " >" } else { "  " }))
        .collect();
    if path.len() > 1 {
        let names: Vec<String> =
            path.iter().map(|block| format!("block{}", block.index())).collect();
        story.push(format!("   path: {}", names.join(" -> ")));
    }
    story
}

fn place(allocated: &Allocated, at: Allocation) -> String {
    at.as_reg().and_then(|reg| allocated.register(reg)).unwrap_or_else(|| at.to_string())
}

fn listed(vregs: &[regalloc2::VReg]) -> String {
    let names: Vec<String> = vregs.iter().map(ToString::to_string).collect();
    if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) }
}

/// Its text, where its operands are, and what it passes to other blocks.
fn described(allocated: &Allocated, block: Block, inst: Inst) -> String {
    let Allocated { input, output, .. } = allocated;
    let operands = input.inst_operands(inst).iter().zip(output.inst_allocs(inst));
    let mut facts: Vec<String> = operands
        .filter(|(operand, _)| operand.as_fixed_nonallocatable().is_none())
        .map(|(operand, &at)| format!("{}@{}", operand.vreg(), place(allocated, at)))
        .collect();
    facts.dedup();
    for (edge, to) in input.block_succs(block).iter().enumerate().filter(|_| input.is_branch(inst))
    {
        facts.push(format!(
            "-> block{}{}",
            to.index(),
            listed(input.branch_blockparams(block, inst, edge))
        ));
    }
    let text = format!("inst{}: {}", inst.index(), allocated.inst(inst).unwrap_or_default());
    if facts.is_empty() { text } else { format!("{text}  ; {}", facts.join(" ")) }
}
