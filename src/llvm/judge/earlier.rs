//! Judges a step that only moves values, from an earlier snapshot where its own input is not enough.
//!
//! The coalescer erases a copy of undefined lanes, and the spiller stores nothing for an undefined
//! value. So a register or a slot seems to keep an older value, which a later pass knows that it may
//! lose. What is undefined shows in the input of the coalescer, or of a round of allocation.
//!
//! Invariant: a step is not wrong while a comparison from such a snapshot is undecided.

use super::Evidence;
use crate::bridge::{Finding, Wanted};
use crate::llvm::facts::{Flags, Function, Inst, Step};
use crate::llvm::lower::Task;
use crate::llvm::passes::{self, Liberties, Standing};
use crate::llvm::targets::Row;
use crate::llvm::twins::Twins;
use regproof_verify::Judge;
use regproof_verify::pair::Outcome;

impl Function {
    /// `after` is the snapshot that `step` has made.
    pub(super) fn judge_values(
        &self,
        step: &Step,
        after: usize,
        wanted: Wanted,
    ) -> (Finding, Evidence) {
        let (standing, liberties) = passes::of_step(&step.passes);
        let standing = if standing == Standing::Expanding { Standing::Foreign } else { standing };
        let judge_from = |before: usize, liberties| {
            let snapshots = [&self.snapshots[before], &self.snapshots[after]];
            let twins = &Twins::new(self, snapshots);
            Task::new(self, step, snapshots, twins, liberties).judge(standing, None, wanted)
        };
        let round = self.latest_round(after).filter(|_| liberties == Liberties::SPILLS);
        let from_round = || round.map(|(before, more)| judge_from(before, liberties | more));
        // On a GPU a proof seldom does without the round, and one that fails is dear.
        let mut whole = self.machine.lanes.and_then(|_| from_round());
        if let Some(proved) = whole.take_if(|it| matches!(it.0, Finding::Proved(_))) {
            return proved;
        }
        let own = judge_from(after - 1, liberties);
        let is_wrong = match &own.0 {
            Finding::Proved(_) => return own,
            Finding::Wrong(fault) => fault.rule == "value",
            _ => false,
        };
        match whole.or_else(from_round) {
            Some(proved @ (Finding::Proved(_), _)) => return proved,
            Some(undecided @ (Finding::Unknown(_), _)) if is_wrong => return undecided,
            _ if !is_wrong && !matches!(own.0, Finding::Unknown(_)) => return own,
            _ => {}
        }
        let proved = |judge| (Finding::Proved(judge), Evidence::default());
        let snapshots = [after - 1, after].map(|it| &self.snapshots[it]);
        if !is_wrong && !liberties.contains(Liberties::SPILLS) && self.has_same_code(snapshots) {
            return proved(Judge::Checker);
        }
        match self.outcome_from_coalescer(after) {
            Some(Outcome::Proved(judge)) => proved(judge),
            Some(Outcome::Unknown { .. }) if is_wrong && !liberties.contains(Liberties::SPILLS) => {
                let name = &step.passes[0].name;
                let reason = format!(
                    "after {name}, a value differs that may have been undefined before allocation"
                );
                (Finding::Unknown(reason), Evidence::default())
            }
            _ => own,
        }
    }

    /// From the coalescer's input up to `after`. If a foreign pass has changed the code since, it is
    /// from the input of the first round, where the exporter marks the lanes that are undefined.
    fn outcome_from_coalescer(&self, after: usize) -> Option<Outcome> {
        let changed = self.steps.iter().filter(|it| it.after.is_some_and(|it| it <= after));
        let mut steps: Vec<&Step> =
            changed.skip_while(|it| !it.passes[0].name.contains("register-coalesc")).collect();
        // What follows an asm goto in its block is undefined where that jumps.
        let is_undefined = |it: &Inst| {
            matches!(it.opcode.row, Row::ImplicitDef | Row::AsmGoto)
                || it.accesses().any(|it| it.1.is(Flags::UNDEF))
        };
        self.code(&self.snapshots[steps.first()?.after? - 1]).find(|it| is_undefined(it.1))?;
        let standing = |it: &&Step| passes::of_step(&it.passes).0;
        if steps.iter().map(standing).any(|it| it == Standing::Foreign) {
            steps.drain(
                ..steps.iter().position(|it| {
                    passes::of_step(&it.passes).1.contains(Liberties::FOLDS | Liberties::SPILLS)
                })?,
            );
        }
        let is_of_values = |it| matches!(it, Standing::Understood | Standing::Foreign);
        let [first, .., last] = steps[..] else { return None };
        steps.iter().map(standing).all(is_of_values).then_some(())?;
        let liberties = steps.iter().map(|it| passes::of_step(&it.passes).1).collect();
        let snapshots = [first.after? - 1, after].map(|it| &self.snapshots[it]);
        let disjoint = steps.iter().flat_map(|it| &it.disjoint).copied().collect();
        let (whole, twins) = (Step { disjoint, ..Step::clone(last) }, Twins::new(self, snapshots));
        Some(Task::new(self, &whole, snapshots, &twins, liberties).attempts().ok()?.outcome)
    }

    /// The input of the last round of allocation that came before this snapshot, and its liberties.
    fn latest_round(&self, snapshot: usize) -> Option<(usize, Liberties)> {
        let earlier = self
            .steps
            .iter()
            .rev()
            .filter_map(|it| Some((it.after? - 1, passes::of_step(&it.passes).1)));
        let assigns = |it: &(usize, Liberties)| it.1.contains(Liberties::ASSIGNS);
        let mut earlier = earlier.filter(|it| it.0 + 1 < snapshot);
        let (rewriter, liberties) = earlier.find(assigns)?;
        // Other passes may stand between an allocator and its rewriter.
        let allocator = earlier
            .take_while(|it| !assigns(it))
            .find(|it| it.1 == Liberties::SPILLS | Liberties::FOLDS);
        Some((allocator.map_or(rewriter, |it| it.0), liberties))
    }
}
