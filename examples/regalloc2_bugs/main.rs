//! The bugs of docs/bugs.md, shown with regalloc2 alone: nothing here uses regproof.
//!
//! ```text
//! cargo run --release --example regalloc2_bugs
//! ```
//!
//! It prints each allocation with its edits, follows one path through it, and asks regalloc2's
//! checker too. A debug build may stop earlier, at one of regalloc2's assertions.

mod cases;
mod function;

use function::Case;
use regalloc2::checker::Checker;
use regalloc2::{
    Allocation, Block, Edit, Function, InstOrEdit, OperandConstraint, OperandKind, Output, VReg,
};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn main() {
    for case in cases::all() {
        println!("== {}", case.name);
        println!("=> {}\n", failure(&case).unwrap_or("nothing goes wrong".into()));
    }
}

#[test]
fn each_case_still_fails() {
    for case in cases::all() {
        assert!(failure(&case).is_some(), "{}", case.name);
    }
}

fn failure(case: &Case) -> Option<String> {
    let output = match catch_unwind(AssertUnwindSafe(|| case.allocate())) {
        Ok(Ok(output)) => output,
        Ok(Err(error)) => return Some(format!("refused: {error}")),
        Err(_) => return Some("a panic".into()),
    };
    print(case, &output);
    let checker_accepts = catch_unwind(AssertUnwindSafe(|| {
        let env = case.machine();
        let mut checker = Checker::new(case, &env);
        checker.prepare(&output);
        checker.run().is_ok()
    }));
    let opinion = if checker_accepts.unwrap_or(false) { "accepts" } else { "rejects" };
    Some(format!("{}; regalloc2's checker {opinion} it", wrong_read(case, &output)?))
}

fn print(case: &Case, output: &Output) {
    for block in (0..case.num_blocks()).map(Block::new) {
        println!("block {}:", block.index());
        for item in output.block_insts_and_edits(case, block) {
            match item {
                InstOrEdit::Edit(Edit::Move { from, to }) => println!("  move {from} to {to}"),
                InstOrEdit::Inst(inst) => {
                    let placed = case.inst_operands(inst).iter().zip(output.inst_allocs(inst));
                    let operands = placed.map(|(operand, at)| format!("{operand} in {at}"));
                    let lost =
                        case.inst_clobbers(inst).into_iter().map(|reg| format!("clobbers {reg}"));
                    println!(
                        "  inst {}: {}",
                        inst.index(),
                        operands.chain(lost).collect::<Vec<_>>().join(", ")
                    );
                }
            }
        }
    }
}

/// The first read on the case's path that is misplaced, or does not find its vreg.
fn wrong_read(case: &Case, output: &Output) -> Option<String> {
    let mut holds: BTreeMap<Allocation, Vec<VReg>> = BTreeMap::new();
    for (step, &block) in case.path.iter().enumerate() {
        for item in output.block_insts_and_edits(case, Block::new(block)) {
            let inst = match item {
                InstOrEdit::Inst(inst) => inst,
                InstOrEdit::Edit(Edit::Move { from, to }) => {
                    holds.insert(*to, holds.get(from).cloned().unwrap_or_default());
                    continue;
                }
            };
            let placed = case.inst_operands(inst).iter().zip(output.inst_allocs(inst));
            let (results, inputs): (Vec<_>, Vec<_>) =
                placed.partition(|(it, _)| it.kind() == OperandKind::Def);
            for (input, at) in inputs {
                if let OperandConstraint::FixedReg(reg) = input.constraint()
                    && *at != Allocation::reg(reg)
                {
                    return Some(format!("inst {} has `{input}` in {at}", inst.index()));
                }
                if !holds.get(at).is_some_and(|vregs| vregs.contains(&input.vreg())) {
                    return Some(format!(
                        "inst {} reads {} from {at}, which does not hold it",
                        inst.index(),
                        input.vreg()
                    ));
                }
            }
            case.inst_clobbers(inst)
                .into_iter()
                .for_each(|reg| drop(holds.remove(&Allocation::reg(reg))));
            for (result, at) in results {
                holds.values_mut().for_each(|vregs| vregs.retain(|&it| it != result.vreg()));
                holds.insert(*at, vec![result.vreg()]);
            }
        }
        for (argument, parameter) in
            case.path.get(step + 1).into_iter().flat_map(|&next| case.arguments(block, next))
        {
            holds
                .values_mut()
                .filter(|vregs| vregs.contains(&argument))
                .for_each(|vregs| vregs.push(parameter));
        }
    }
    None
}
