//! Asks whether a value that is lost in LLVM's books is still in its register.
//!
//! A pass may call a live value undefined, and the allocator may happen to leave it where it is read. The
//! pass is at fault, but the code is right unless one after the frame acts on what it has said.
//!
//! Invariant: this makes a step `unknown` and never `proved`, and only by a proof from that step's input to
//! the code that the frame is made for.

use super::is_frame;
use crate::bridge::{Finding, Wanted};
use crate::llvm::facts::{Flags, Function, Inst, InstId, Operand, Step};
use crate::llvm::lower::Pinning;
use crate::llvm::targets::Row;

/// Under a mask, the most instructions for which a pair that pins nothing is tried. Most fail, and slowly.
const MOST_MASKED: usize = 150;

/// None if it becomes no code. It lacks the flags and operands that only say what is undefined.
fn as_it_runs(inst: &Inst) -> Option<Inst> {
    let has = |at, flag| inst.access(at).is_some_and(|it| it.is(flag));
    match inst.opcode.row {
        Row::ImplicitDef | Row::Kill => return None,
        Row::Copy if has(0, Flags::DEAD) || has(1, Flags::UNDEF) => return None,
        _ => {}
    }
    let is_annotation = |it: &Operand| {
        inst.opcode.row == Row::Copy
            && it.access().is_some_and(|it| it.flags.contains(Flags::DEF | Flags::IMPLICIT))
    };
    let kept = inst.operands.iter().filter(|it| !is_annotation(it));
    let operands = kept.map(|it| it.without(Flags::UNDEF)).collect();
    Some(Inst { operands, ..inst.clone() })
}

impl Function {
    /// The index of the step that makes the frame, if its input runs as that of the step with this index
    /// does. Or as that of the coalescer does, which alone shows all that is undefined.
    pub(super) fn runs_rightly_from(&self, index: usize) -> Option<usize> {
        let frame = index + self.steps[index..].iter().position(is_frame)?;
        let input = self.steps[frame].input();
        let mut function = self.clone();
        for block in &mut function.snapshots[input].blocks {
            let first = function.insts.len() as u32;
            function.insts.extend(self.insts_of(block).filter_map(as_it_runs));
            block.insts = (first..function.insts.len() as u32).map(InstId).collect();
        }
        let is_cheap = self.machine.lanes.is_none()
            || self.code(&self.snapshots[input]).count() <= MOST_MASKED;
        let is_tried = |it| it != Pinning::None || is_cheap;
        let is_proved = |steps: Vec<&Step>| match steps[..] {
            _ if steps.last().and_then(|it| it.after) != Some(input) => false,
            [only] => {
                let judged = function.judge_step_alone(only, Wanted::default()).0;
                matches!(judged.finding, Finding::Proved(_))
            }
            _ => function.across(&steps, |it| it.prove(Wanted::default(), is_tried)).is_some(),
        };
        let own: Vec<&Step> =
            self.steps[index..frame].iter().filter(|it| it.after.is_some()).collect();
        let longer = self.steps_from_coalescer(input).filter(|it| it.len() > own.len());
        [Some(own), longer].into_iter().flatten().any(is_proved).then_some(frame)
    }
}
