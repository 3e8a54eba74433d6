//! Judges each step of a function: by the rules, and then as a pair.

use super::facts::{Function, Index, Stage};
use super::lower::lower;
use super::lower::variables::{Sharing, also_in_memory};
use super::rules::first_breach;
use super::step::Step;
use crate::bridge::{Finding, JudgedFunction, JudgedStep, Wanted};
use regproof_verify::pair::Outcome;

/// In the order in which they run. `stackalloc` is a part of `regalloc`, and `mergelocals` of `AllocFrame`.
pub(crate) const PASSES: [&str; 6] =
    ["flagalloc", "regalloc", "stackalloc", "trim", "AllocFrame", "mergelocals"];

/// How many runs are held against a proof, where that is wanted.
const SURVEYED_RUNS: usize = 4;

impl Function {
    /// Judges the steps that have one of `passes`, or all if that is empty.
    pub(super) fn judge(&self, wanted: Wanted, passes: &[String]) -> JudgedFunction {
        let [scheduled, flagged, allocated, emitted] =
            &[Stage::Scheduled, Stage::Flagged, Stage::Allocated, Stage::Emitted]
                .map(|stage| Index::new(self, stage));
        let frame = if self.machine.optimises { &PASSES[3..5] } else { &PASSES[4..5] };
        // The code as it is emitted is held against the allocator's input, where each read has its width.
        let all = [
            (&PASSES[..1], scheduled, flagged),
            (&PASSES[1..3], flagged, allocated),
            (frame, flagged, emitted),
            (&PASSES[5..], emitted, emitted),
        ];
        let mut steps: Vec<JudgedStep> = Vec::with_capacity(all.len());
        for (names, before, after) in all {
            if passes.is_empty() || passes.iter().any(|it| names.contains(&it.as_str())) {
                let is_in_doubt = |it: &JudgedStep| it.is_round && !it.title.is_empty();
                let step = Step { function: self, passes: names, before, after };
                steps.push(step.judge(wanted, steps.iter().any(is_in_doubt)));
            }
        }
        JudgedFunction { name: self.name.clone(), steps }
    }
}

impl Step<'_> {
    fn judge(self, wanted: Wanted, follows_doubt: bool) -> JudgedStep {
        let mut judged = JudgedStep {
            passes: self.passes.iter().map(|&it| it.into()).collect(),
            title: String::new(),
            is_round: self.after.stage == Stage::Allocated,
            finding: Finding::Unchanged,
            text: None,
            contradiction: None,
        };
        judged.finding = match follows_doubt {
            true => Finding::NotJudged("regalloc is not proved".into()),
            false => self.find(wanted, &mut judged),
        };
        if matches!(judged.finding, Finding::Wrong(_) | Finding::Unknown(_)) {
            judged.title = self.passes.join(", ");
        }
        judged
    }

    fn find(self, wanted: Wanted, evidence: &mut JudgedStep) -> Finding {
        let (function, mut sharing) = (self.function, None);
        let pair = if self.before.stage == Stage::Emitted {
            let Some(found) = Sharing::of(function, self.after) else { return Finding::Unchanged };
            sharing.insert(found).lower(self)
        } else if let Some(breach) = first_breach(function, self.before) {
            return Finding::Unknown(self.doubt(None, &format!("in its input {}", breach.cause)));
        } else if let Some(breach) = first_breach(function, self.after) {
            return Finding::Wrong(self.breach(&breach).into());
        } else {
            lower(self)
        };
        let pair = match pair {
            Ok(pair) => pair,
            Err(error) => return Finding::Unknown(self.doubt(None, &error.to_string())),
        };
        evidence.text = wanted.texts.then(|| self.text(&pair)).flatten();
        let unseen = also_in_memory(function, self.after);
        match pair.check() {
            Outcome::Proved(_) if let Some(name) = unseen => {
                let cause =
                    format!("{name} holds spilled values, and is also a variable in memory");
                Finding::Unknown(self.doubt(None, &cause))
            }
            Outcome::Proved(judge) => {
                let difference =
                    wanted.cross_check.then(|| pair.survey(0, SURVEYED_RUNS)).flatten();
                evidence.contradiction =
                    difference.map(|it| self.fault(&it, sharing.as_ref()).message);
                Finding::Proved(judge)
            }
            Outcome::Wrong(difference) => {
                Finding::Wrong(self.fault(&difference, sharing.as_ref()).into())
            }
            Outcome::Unknown { origin, reason, .. } => {
                Finding::Unknown(self.doubt(origin, &reason))
            }
            _ => Finding::Unknown(self.doubt(None, "the judges could not decide")),
        }
    }
}
