//! Follows a value that a step has lost through the later steps, since the code may still be right.
//!
//! A later pass may undo the mistake, as when the coalescer removes a misplaced copy. Or the step has
//! only marked a register as undefined, which is no code, and no later pass acts on the mark.
//!
//! Invariant: a verdict changes only if the kernel's proofs lead without a gap from the step's input to
//! the same code as before. It becomes `proved` unless the mark outlasts the steps, or one of
//! them is not judged.

use super::{Evidence, Proof};
use crate::bridge::{Finding, JudgedStep, Wanted};
use crate::llvm::facts::{Function, Inst, Origin, Step};
use crate::llvm::lower::Task;
use crate::llvm::passes::{self, Liberties};
use crate::llvm::targets::Row;
use regproof_verify::pair::{Difference, Mismatch, Side};

/// How many marks are taken out of a function, each after a run that shows it.
pub(super) const MOST_MARKS: usize = 3;
const OUTLASTS: &str = "no pass that is judged acts on that, but a later one may";

/// What a step has made of a value.
#[derive(Clone, Copy)]
pub(super) enum Loss {
    /// This `IMPLICIT_DEF` has overwritten it.
    Marked(Origin),
    /// The step has dropped this copy of it.
    Dropped(Origin),
    Other,
}

impl Task<'_> {
    /// None unless the two sides differ in a value.
    pub(super) fn loss(&self, difference: &Difference) -> Option<Loss> {
        matches!(difference.mismatch, Mismatch::Input { .. }).then_some(())?;
        let is_mark = |it: &&Inst| it.opcode.row == Row::ImplicitDef;
        let history = difference.history[1].iter();
        let mut history = history.filter_map(|&it| Some(self.twins.at(Side::After, Origin(it))?.1));
        let mark = history.next().filter(is_mark);
        // What a dropped copy was to overwrite may have been marked long before.
        let is_new = mark.is_some_and(|it| self.twins.of(Side::After, it).is_none());
        let dropped = self.dropped_copy(difference).filter(|_| !is_new).map(Loss::Dropped);
        Some(dropped.or(mark.map(|it| Loss::Marked(it.origin))).unwrap_or(Loss::Other))
    }
}

/// Whether a step has not acted on a mark, or is wrong or not judged in any case.
fn is_no_worse(without_mark: &JudgedStep, with_mark: &JudgedStep) -> bool {
    matches!(
        (&without_mark.finding, &with_mark.finding),
        (Finding::Proved(_) | Finding::Unchanged, _)
            | (Finding::Wrong(_), Finding::Wrong(_))
            | (Finding::NotJudged(_), Finding::NotJudged(_))
    ) || matches!(&without_mark.finding, Finding::Unknown(reason) if reason.ends_with(OUTLASTS))
}

impl Function {
    /// `judged` and `losses` have an entry for each of the last steps.
    pub(super) fn follow_losses(
        &self,
        judged: &mut [JudgedStep],
        losses: &[Option<Loss>],
        wanted: Wanted,
        spare_marks: usize,
    ) {
        let (first, mut settled) = (self.steps.len() - judged.len(), 0);
        for (index, &loss) in (first..).zip(losses).filter(|_| self.is_whole) {
            let (step, rest) = (&self.steps[index], &mut judged[index - first..]);
            let Some(loss) = loss.filter(|_| index >= settled) else { continue };
            if let Loss::Dropped(copy) = loss
                && let Some(again) = self.judge_without_copy(index, copy, wanted)
            {
                rest[0] = again;
                continue;
            }
            if let Loss::Marked(mark) = loss
                && let Some(again) = self.judge_without_mark(index, mark, wanted, spare_marks)
                && again.iter().zip(&*rest).all(|(new, old)| is_no_worse(new, old))
                && !matches!(again[0].finding, Finding::Wrong(_))
            {
                let has_gap = again.iter().any(|it| matches!(it.finding, Finding::NotJudged(_)));
                if has_gap
                    || self.keeps_mark(mark)
                    || !matches!(again[0].finding, Finding::Proved(_))
                {
                    rest[0] = step.judged((
                        Finding::Unknown(self.doubt_of_mark(index, mark)),
                        Evidence::default(),
                    ));
                    continue;
                }
                return rest.iter_mut().zip(again).for_each(|(old, new)| *old = new);
            }
            if let Some(proof) = self.proof_up_to_a_later_step(index, wanted) {
                rest[0] = step.judged(proof.found());
                continue;
            }
            let Some(frame) = self.runs_rightly_from(index) else { return };
            settled = frame;
            for (at, judged) in (index..frame).zip(rest).filter(|it| losses[it.0 - first].is_some())
            {
                if let Finding::Wrong(fault) = &judged.finding {
                    let message = &fault.message;
                    let reason = format!(
                        "{message}. That is only by LLVM's flags, and the register still has it; {OUTLASTS}"
                    );
                    *judged =
                        self.steps[at].judged((Finding::Unknown(reason), Evidence::default()));
                }
            }
        }
    }

    /// The steps from this index on. None if that one loses a value in some other way too.
    fn judge_without_mark(
        &self,
        index: usize,
        mark: Origin,
        wanted: Wanted,
        spare_marks: usize,
    ) -> Option<Vec<JudgedStep>> {
        let (spare_marks, function) =
            (spare_marks.checked_sub(1)?, self.without_mark(index, mark)?);
        let (alone, loss) = function.judge_step_alone(&self.steps[index], Wanted::default());
        let is_of_marks =
            matches!((alone.finding, loss), (Finding::Proved(_), _) | (_, Some(Loss::Marked(_))));
        let mut again = is_of_marks.then(|| function.judge_steps(index, wanted, spare_marks))?;
        for (judged, step) in again.iter_mut().zip(&self.steps[index..]).skip(1) {
            if matches!(judged.finding, Finding::Wrong(_))
                && let Some(hoisted) = self.with_mark_on_entry(&function, step, mark)
            {
                *judged = hoisted.judge_step_alone(step, wanted).0;
            }
        }
        Some(again)
    }

    /// `unmarked`, with `mark` first in the input of `step`. Without its mark, a physical register would
    /// have its value from the entry in a loop's first round, and a pass that renames it would lose that.
    fn with_mark_on_entry(&self, unmarked: &Self, step: &Step, mark: Origin) -> Option<Self> {
        let input = step.after? - 1;
        let mut code = self.snapshots[input].blocks.iter().flat_map(|it| &it.insts);
        let &id =
            code.find(|&&id| self[id].origin == mark && self[id].opcode.row == Row::ImplicitDef)?;
        self[id].defined().next()?;
        let mut function = unmarked.clone();
        function.snapshots[input].blocks.first_mut()?.insts.insert(0, id);
        Some(function)
    }

    /// Whether the passes after the last step can see `mark`.
    fn keeps_mark(&self, mark: Origin) -> bool {
        self.snapshots.last().is_some_and(|last| self.code(last).any(|it| it.1.origin == mark))
    }

    fn doubt_of_mark(&self, index: usize, mark: Origin) -> String {
        let step = &self.steps[index];
        let placed = self.code(&self.snapshots[step.latest]).find(|it| it.1.origin == mark);
        let place =
            placed.map(|(block, it)| format!("in {}, `{}`", self.label(block), self.show(it)));
        format!(
            "after {}, {} marks a live value as undefined; {OUTLASTS}",
            step.passes[0].name,
            place.unwrap_or_default()
        )
    }

    /// The function with no `mark` from the step with this index on. None unless every pass from there
    /// to the expansion of pseudos is a step, since any might act on the mark.
    fn without_mark(&self, index: usize, mark: Origin) -> Option<Self> {
        let (first, steps) = (self.steps[index].after?, &self.steps[index..]);
        let is_whole = steps.iter().filter_map(|it| it.after).eq(first..self.snapshots.len());
        (is_whole && steps.iter().any(|it| &*it.passes[0].name == "postrapseudos")).then_some(())?;
        let mut function = self.clone();
        let is_mark = |it: &Inst| it.origin == mark && it.opcode.row == Row::ImplicitDef;
        for block in function.snapshots[first..].iter_mut().flat_map(|it| &mut it.blocks) {
            block.insts.retain(|&id| !is_mark(&self[id]));
        }
        Some(function)
    }

    /// From the input of the step with this index to the output of the coalescer, of a round of
    /// allocation, or of the last step before the frame or the expansion of pseudos.
    fn proof_up_to_a_later_step(&self, index: usize, wanted: Wanted) -> Option<Proof> {
        let changed = self.steps[index..].iter().filter(|it| it.after.is_some());
        let steps: Vec<&Step> = changed.take_while(|it| self.only_moves_values(it)).collect();
        let may_undo = |&last: &usize| {
            last + 1 == steps.len()
                || steps[last].coalesces()
                || passes::of_step(&steps[last].passes).1.contains(Liberties::ASSIGNS)
        };
        let mut ends = (1..steps.len()).filter(may_undo);
        ends.find_map(|last| self.across(&steps[..=last], |it| it.prove_quickly(wanted)))
    }
}
