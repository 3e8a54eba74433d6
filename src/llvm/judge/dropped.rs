//! Judges a step after the frame that drops a copy of lanes which are undefined, or only spilled.
//!
//! Only a snapshot from before allocation shows that, and no pair reaches from there across the frame. So the copy
//! becomes an `IMPLICIT_DEF` from the frame's input on, and each stretch is proved with it.
//!
//! Invariant: the proofs lead without a gap from before allocation to the step's own output.

use super::later::Loss;
use super::{Evidence, is_frame};
use crate::bridge::{Finding, JudgedStep, Wanted};
use crate::llvm::facts::{Function, Inst, InstId, Opcode, Operand, Origin, Traits};
use crate::llvm::lower::Task;
use crate::llvm::passes::{self, Standing};
use crate::llvm::targets::Row;
use regproof_verify::pair::{Difference, Outcome, Side};
use std::collections::BTreeMap;

/// How many copies of one step are taken out, each after a run that shows it.
const MOST_COPIES: usize = 8;

impl Task<'_> {
    /// The latest copy that the value has gone through, if the step follows the frame and has dropped that.
    pub(super) fn dropped_copy(&self, difference: &Difference) -> Option<Origin> {
        // The function that stands for an expansion has no steps of its own.
        let mut earlier = self.function.steps.iter().take_while(|it| it.latest < self.step.latest);
        let expands = passes::of_step(&self.step.passes).0 == Standing::Expanding;
        (expands || earlier.any(is_frame)).then_some(())?;
        let is_dropped = |it: &&Inst| match self.shown.in_any_form(Side::Before, it) {
            Some((_, twin)) => twin.opcode.row == Row::Kill,
            None => !self.step.expanded.values().any(|&pseudo| pseudo == it.origin),
        };
        let history = difference.history[0].iter().rev();
        let history = history.filter_map(|&it| Some(self.shown.at(Side::Before, Origin(it))?.1));
        Some(history.filter(|it| it.opcode.row == Row::Copy).find(is_dropped)?.origin)
    }
}

impl Function {
    /// The step with this index, which is wrong for want of `copy`. None if it stays so.
    pub(super) fn judge_without_copy(
        &self,
        index: usize,
        mut copy: Origin,
        wanted: Wanted,
    ) -> Option<JudgedStep> {
        let (step, frame) = (&self.steps[index], self.steps[..index].iter().position(is_frame)?);
        let between = &self.steps[frame..index];
        let input = self.steps[frame].input();
        let all = || self.steps[..frame].iter().filter(|it| it.after.is_some()).collect();
        let (earlier, output) =
            (self.stretch_from_coalescer(input).unwrap_or_else(all), step.after?);
        // With `--passes`, a snapshot may be no step's.
        let made = earlier.last().copied().into_iter().chain(between).filter_map(|it| it.after);
        made.eq(input..output).then_some(())?;
        let outcome = |it: &Self| it.across(&earlier, |it| Some(it.attempts().ok()?.outcome));
        let mut function = self.clone();
        for _ in 0..MOST_COPIES {
            function.undefine(copy, input..output);
            match outcome(&function)? {
                Outcome::Proved(_) => {}
                // The run shows that the copy is needed, unless the stretch differs with it too.
                Outcome::Wrong(_) if matches!(outcome(self)?, Outcome::Proved(_)) => return None,
                _ => break,
            }
            let (judged, loss) = function.judge_step_alone(step, wanted);
            let mut others =
                between.iter().map(|it| function.judge_step_alone(it, Wanted::default()));
            let is_kept =
                |it: &JudgedStep| matches!(it.finding, Finding::Proved(_) | Finding::Unchanged);
            let loss = match (&judged.finding, loss) {
                (_, Some(Loss::Dropped(_))) => loss,
                (Finding::Proved(_), _) => match others.find(|it| !is_kept(&it.0)) {
                    Some((_, earlier_loss)) => earlier_loss,
                    None => return Some(judged),
                },
                (Finding::Wrong(_), _) => return None,
                _ => break,
            };
            let Some(Loss::Dropped(next)) = loss else { break };
            copy = next;
        }
        Some(step.judged((step.doubt_of_undefined(), Evidence::default())))
    }

    /// Makes the result of `copy` undefined in these snapshots.
    fn undefine(&mut self, copy: Origin, snapshots: std::ops::Range<usize>) {
        let opcode = Opcode::invented("IMPLICIT_DEF", Row::ImplicitDef);
        let blocks = self.snapshots[snapshots].iter_mut().flat_map(|it| &mut it.blocks);
        let mut marks = BTreeMap::new();
        for id in blocks.flat_map(|it| &mut it.insts) {
            let inst = &self.insts[id.0 as usize];
            let is_copy = inst.origin == copy && inst.opcode.row == Row::Copy;
            let Some(&result) = inst.access(0).filter(|_| is_copy) else { continue };
            *id = *marks.entry(*id).or_insert_with(|| {
                let (operands, traits) = (vec![Operand::Access(result)], Traits::empty());
                let opcode = opcode.clone();
                self.insts.push(Inst { origin: copy, opcode, traits, spilled: None, operands });
                InstId(self.insts.len() as u32 - 1)
            });
        }
    }
}
