//! One input for each entry of docs/bugs.md.

use crate::function::{Case, SLOT, p, v};
use regalloc2::Algorithm::{Fastalloc, Ion};
use regalloc2::Operand;
use regalloc2::OperandConstraint::{self, Any, FixedReg, Limit, Reg, Reuse, Stack};
use regalloc2::OperandKind::{Def, Use};
use regalloc2::OperandPos::{Early, Late};

fn def(vreg: usize, constraint: OperandConstraint) -> Operand {
    Operand::new(v(vreg), constraint, Def, Late)
}

fn early(vreg: usize, constraint: OperandConstraint) -> Operand {
    Operand::new(v(vreg), constraint, Def, Early)
}

fn read(vreg: usize, constraint: OperandConstraint) -> Operand {
    Operand::new(v(vreg), constraint, Use, Early)
}

fn late(vreg: usize, constraint: OperandConstraint) -> Operand {
    Operand::new(v(vreg), constraint, Use, Late)
}

fn fixed(reg: usize) -> OperandConstraint {
    FixedReg(p(reg))
}

pub fn all() -> Vec<Case> {
    [wrong_in_ion(), wrong_in_fastalloc(), panics_and_refusals()].into_iter().flatten().collect()
}

#[rustfmt::skip]
fn wrong_in_ion() -> Vec<Case> {
    vec![
        Case::new("ion-late-fixed-twice", Ion, 2)
            .inst(&[def(0, Reg)])
            .inst(&[late(0, fixed(0)), late(0, fixed(1))]).to(&[]),
        Case::new("ion-late-fixed-slot", Ion, 1)
            .inst(&[def(0, Reg)])
            .inst(&[late(0, Reg), late(0, fixed(SLOT))]).to(&[]),
        Case::new("ion-tie-beside-fixed-twice", Ion, 3)
            .inst(&[def(0, Reg), def(1, Reg)])
            .inst(&[read(0, Reg), read(1, fixed(2)), read(1, fixed(1)), def(2, Reuse(0))])
            .inst(&[]).to(&[]),
        Case::new("ion-limit-beside-fixed-twice", Ion, 3)
            .inst(&[def(0, Reg)])
            .inst(&[read(0, Limit(2)), read(0, fixed(0)), read(0, fixed(2))]).to(&[]),
        Case::new("ion-two-ties", Ion, 3)
            .inst(&[def(0, fixed(SLOT)), def(1, fixed(2))])
            .inst(&[read(0, Reg), read(0, Reg), read(1, Reg), def(2, Reuse(0)), def(3, Reuse(2))])
            .inst(&[]).to(&[]),
        Case::new("ion-tie-to-fixed", Ion, 2)
            .inst(&[def(0, fixed(0))])
            .inst(&[read(0, fixed(1)), def(1, Reuse(0))])
            .inst(&[read(1, fixed(0))]).to(&[]),
        Case::new("ion-clobber-into-join", Ion, 1)
            .inst(&[def(0, Reg)]).inst(&[]).to(&[1, 2])
            .inst(&[]).clobbering(0).to(&[3])
            .inst(&[]).to(&[3])
            .inst(&[read(0, Reg)]).to(&[])
            .along(&[0, 1, 3]),
        Case::new("ion-early-first-in-block", Ion, 1)
            .inst(&[]).to(&[3])
            .inst(&[]).clobbering(0).inst(&[]).to(&[2, 5])
            .inst(&[]).to(&[4])
            .inst(&[early(0, Reg)]).inst(&[]).to(&[4])
            .inst(&[read(0, Reg)]).inst(&[]).to(&[1])
            .inst(&[]).to(&[])
            .along(&[0, 3, 4, 1, 2, 4]),
    ]
}

#[rustfmt::skip]
fn wrong_in_fastalloc() -> Vec<Case> {
    vec![
        Case::new("fastalloc-stack-result", Fastalloc, 1)
            .inst(&[def(0, Stack)])
            .inst(&[read(0, Reg)]).to(&[]),
        Case::new("fastalloc-block-order", Fastalloc, 1)
            .inst(&[]).to(&[2])
            .inst(&[read(0, Reg)]).to(&[])
            .inst(&[def(0, Reg)]).inst(&[]).to(&[1])
            .along(&[0, 2, 1]),
        Case::new("fastalloc-branch-result-as-argument", Fastalloc, 1)
            .inst(&[def(0, Any)]).block(&[], &[1], &[v(0)])
            .inst(&[read(0, Reg)]).inst(&[read(1, Reg)]).block(&[v(1)], &[], &[])
            .along(&[0, 1]),
        Case::new("fastalloc-result-passed-twice", Fastalloc, 1)
            .inst(&[def(0, Any)]).block(&[], &[1], &[v(0), v(0)])
            .inst(&[read(1, Reg)]).inst(&[read(2, Reg)]).block(&[v(1), v(2)], &[], &[])
            .along(&[0, 1]),
        Case::new("fastalloc-tie-to-fixed", Fastalloc, 1)
            .inst(&[def(0, Reg)])
            .inst(&[read(0, fixed(0)), def(1, Reuse(0))])
            .inst(&[read(0, Reg)]).to(&[]),
        Case::new("fastalloc-branch-results", Fastalloc, 2)
            .inst(&[def(0, fixed(SLOT)), def(1, fixed(1))]).to(&[1])
            .inst(&[read(0, Reg), read(1, Reg)]).to(&[])
            .along(&[0, 1]),
    ]
}

#[rustfmt::skip]
fn panics_and_refusals() -> Vec<Case> {
    vec![
        Case::new("ion-early-first-panic-1", Ion, 1)
            .inst(&[]).to(&[4])
            .inst(&[]).block(&[], &[2], &[v(0)])
            .inst(&[read(2, Reg)]).block(&[v(1)], &[], &[])
            .inst(&[def(0, fixed(SLOT))]).inst(&[]).to(&[1])
            .inst(&[early(2, fixed(SLOT))]).inst(&[]).to(&[3]),
        Case::new("ion-early-first-panic-2", Ion, 1)
            .inst(&[]).to(&[4])
            .inst(&[]).block(&[], &[5], &[v(0)])
            .inst(&[]).block(&[], &[5], &[v(1)])
            .inst(&[early(1, Reg)]).inst(&[]).to(&[2])
            .inst(&[def(2, Reg), def(0, Any)]).inst(&[]).to(&[1])
            .inst(&[]).block(&[v(3)], &[3], &[]),
        Case::new("ion-early-first-panic-3", Ion, 1)
            .inst(&[def(0, Reg)]).inst(&[]).to(&[4])
            .inst(&[]).to(&[5])
            .inst(&[read(1, Any)]).inst(&[]).to(&[2])
            .inst(&[read(0, Reg)]).inst(&[]).to(&[1])
            .inst(&[early(1, Reg)]).inst(&[]).to(&[3])
            .inst(&[]).clobbering(0).to(&[2]),
        Case::new("ion-crossed-ties-panic", Ion, 2)
            .inst(&[def(0, Reg), def(1, Reg)])
            .inst(&[read(1, Reg), read(0, fixed(1)), def(2, fixed(1)), def(3, Reuse(0))])
            .inst(&[]).to(&[]),
        Case::new("ion-refusal", Ion, 2)
            .inst(&[def(0, Reg), def(1, Reg)])
            .inst(&[read(0, Reg), read(1, Reg), def(2, Reuse(0)), def(3, Reg)])
            .inst(&[read(2, Reg), read(3, Reg)]).to(&[]),
        Case::new("fastalloc-refusal", Fastalloc, 2)
            .inst(&[def(0, Reg), def(1, Reg)])
            .inst(&[def(2, Reg)])
            .inst(&[read(1, Reg), read(2, Any), read(0, Reg)]).to(&[]),
        Case::new("ion-stack-and-register", Ion, 1)
            .inst(&[def(0, Reg)])
            .inst(&[read(0, Stack), read(0, Reg)]).to(&[]),
        Case::new("ion-same-fixed-twice", Ion, 2)
            .inst(&[def(0, fixed(0))])
            .inst(&[def(1, Reg)])
            .inst(&[read(1, Reg), read(0, fixed(1)), read(0, fixed(1))]).to(&[]),
        Case::new("fastalloc-same-fixed-twice", Fastalloc, 2)
            .inst(&[def(0, Reg)])
            .inst(&[read(0, fixed(0)), read(0, fixed(0))]).to(&[]),
        Case::new("fastalloc-branch-result-in-register", Fastalloc, 2)
            .inst(&[def(0, Reg)]).to(&[1])
            .inst(&[read(0, Reg)]).to(&[]),
        Case::new("ion-repeated-input", Ion, 1)
            .inst(&[def(0, fixed(0))])
            .inst(&[read(0, Reg), read(0, Reg), def(1, Reg)])
            .inst(&[read(0, Reg)]).to(&[]),
        Case::new("fastalloc-repeated-input", Fastalloc, 2)
            .inst(&[def(0, fixed(1))])
            .inst(&[read(0, Reg), read(0, Reg), read(0, Reg)]).inst(&[]).to(&[1])
            .inst(&[read(0, Reg)]).to(&[]),
        Case::new("fastalloc-early-beside-late", Fastalloc, 2)
            .inst(&[def(0, Reg)])
            .inst(&[read(0, Reg), def(1, Reg), early(2, Reg)])
            .inst(&[]).to(&[]),
        Case::new("fastalloc-no-scratch", Fastalloc, 1)
            .inst(&[def(0, Reg), def(1, fixed(SLOT))])
            .inst(&[read(1, Reg)]).to(&[]),
    ]
}
