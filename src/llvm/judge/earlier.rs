//! Judges a step that only moves values, from an earlier snapshot where its own input is not enough.
//!
//! The coalescer erases a copy of undefined lanes, and the spiller stores nothing for an undefined
//! value. So a register or a slot seems to keep an older value, which a later pass knows that it may
//! lose. What is undefined shows in the input of the coalescer, or of a round of allocation.
//!
//! Invariant: a step is not wrong while a comparison from such a snapshot is undecided.

use super::{Evidence, Proof};
use crate::bridge::{Finding, Wanted};
use crate::llvm::facts::{Flags, Function, Inst, Step};
use crate::llvm::frame;
use crate::llvm::lower::Task;
use crate::llvm::passes::{self, Liberties, Standing};
use crate::llvm::targets::Row;
use crate::llvm::twins::Twins;
use regproof_verify::pair::Outcome;

impl Step {
    pub(super) fn doubt_of_undefined(&self) -> Finding {
        let name = &self.passes[0].name;
        Finding::Unknown(format!(
            "after {name}, a value differs that may have been undefined before allocation"
        ))
    }
}

impl Function {
    /// `after` is the snapshot that `step` has made.
    pub(super) fn judge_values(
        &self,
        step: &Step,
        after: usize,
        wanted: Wanted,
    ) -> (Finding, Evidence) {
        let (standing, liberties) = passes::of_step(&step.passes);
        let is_foreign = standing == Standing::Expanding || self.knows_more_here(step, after);
        let standing = if is_foreign { Standing::Foreign } else { standing };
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
            _ if !is_wrong && !self.may_be_settled(step, &own.0) => return own,
            _ => {}
        }
        let Some(steps) = self.steps_from_coalescer(after) else { return own };
        if !is_wrong || liberties.contains(Liberties::SPILLS) {
            return self.across(&steps, |it| it.prove(wanted, |_| true)).map_or(own, Proof::found);
        }
        match self.across(&steps, |it| Some(it.attempts().ok()?.outcome)) {
            Some(Outcome::Proved(judge)) => (Finding::Proved(judge), Evidence::default()),
            Some(Outcome::Unknown { .. }) => (step.doubt_of_undefined(), Evidence::default()),
            _ => own,
        }
    }

    /// Whether a pass that is understood elsewhere relies on what this target's instructions do. R600
    /// reverses a branch by changing what sets its predicate. And before allocation, a comparison may be
    /// hoisted to where more lanes are active.
    fn knows_more_here(&self, step: &Step, after: usize) -> bool {
        let mut accesses = self.code(&self.snapshots[after]).flat_map(|it| it.1.accesses());
        match &*step.passes[0].name {
            "machinelicm" => {
                self.machine.lanes.is_some() && accesses.any(|it| it.1.vreg().is_some())
            }
            _ => {
                &*self.machine.name == "r600"
                    && passes::of_step(&step.passes).1.contains(Liberties::RESHAPES)
            }
        }
    }

    /// Whether a longer comparison may prove a step that is not wrong. A GPU's own passes reuse dead
    /// scalars, which the undefined half of a pair may then read.
    fn may_be_settled(&self, step: &Step, own: &Finding) -> bool {
        match own {
            Finding::NotJudged(_) => self.machine.lanes.is_some() && self.keeps_rules(step),
            _ => matches!(own, Finding::Unknown(_)),
        }
    }

    /// As [`stretch_from_coalescer`](Self::stretch_from_coalescer), if anything is undefined there.
    pub(super) fn steps_from_coalescer(&self, after: usize) -> Option<Vec<&Step>> {
        let input = self.steps.iter().filter(|it| it.coalesces()).find_map(|it| it.after)? - 1;
        // What follows an asm goto in its block is undefined where that jumps.
        let is_undefined = |it: &Inst| {
            matches!(it.opcode.row, Row::ImplicitDef | Row::AsmGoto)
                || it.accesses().any(|it| it.1.is(Flags::UNDEF))
        };
        self.code(&self.snapshots[input]).find(|it| is_undefined(it.1))?;
        self.stretch_from_coalescer(after)
    }

    /// From the coalescer's input up to `after`. If a foreign pass has changed the code since, it is
    /// from the input of the first round, where the exporter marks the lanes that are undefined.
    pub(super) fn stretch_from_coalescer(&self, after: usize) -> Option<Vec<&Step>> {
        let changed = self.steps.iter().filter(|it| it.after.is_some_and(|it| it <= after));
        let mut steps: Vec<&Step> = changed.skip_while(|it| !it.coalesces()).collect();
        if steps.is_empty() {
            return None;
        }
        let standing = |it: &&Step| passes::of_step(&it.passes).0;
        if steps.iter().map(standing).any(|it| it == Standing::Foreign) {
            steps.drain(
                ..steps.iter().position(|it| {
                    passes::of_step(&it.passes).1.contains(Liberties::FOLDS | Liberties::SPILLS)
                })?,
            );
        }
        Some(steps)
    }

    /// Has `decide` compare the input of the first of `steps` with the output of the last, if there are
    /// several and all only move values. They are all those in that stretch which change the code.
    pub(super) fn across<Decision>(
        &self,
        steps: &[&Step],
        decide: impl FnOnce(Task) -> Option<Decision>,
    ) -> Option<Decision> {
        let [first, .., last] = steps[..] else { return None };
        steps.iter().all(|it| self.only_moves_values(it)).then_some(())?;
        let liberties = steps.iter().map(|it| passes::of_step(&it.passes).1).collect();
        let snapshots = [first.after? - 1, last.after?].map(|it| &self.snapshots[it]);
        let disjoint = steps.iter().flat_map(|it| &it.disjoint).copied().collect();
        let (whole, twins) = (Step { disjoint, ..Step::clone(last) }, Twins::new(self, snapshots));
        let reserved = self.snapshots[first.after?].reserved;
        decide(Task { reserved, ..Task::new(self, &whole, snapshots, &twins, liberties) })
    }

    /// Whether its pair is lowered from LLVM's snapshots as they are.
    pub(super) fn only_moves_values(&self, step: &Step) -> bool {
        match passes::of_step(&step.passes).0 {
            Standing::Understood | Standing::Foreign => true,
            Standing::Expanding => !frame::has_table(&self.machine),
            Standing::Framing => false,
        }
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
