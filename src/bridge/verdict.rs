//! What was found of each step of a compiler's pipeline, and the verdict that those make.
//!
//! Invariant: a pass counts as judged only if every step in which it ran is.

use crate::subject::witness_json;
use regproof_verify::{Judge, Verdict, parse_pairs};
use std::sync::Arc;

/// What is wanted beside the verdicts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted {
    /// The text of every pair.
    pub(crate) texts: bool,
    /// That each proof be held against some runs.
    pub(crate) cross_check: bool,
}

pub(crate) struct JudgedFunction {
    pub(crate) name: String,
    /// In the order in which they ran.
    pub(crate) steps: Vec<JudgedStep>,
}

/// One pass, or a few that make sense only together.
pub(crate) struct JudgedStep {
    /// As the compiler's own flags spell them.
    pub(crate) passes: Vec<Arc<str>>,
    /// What the compiler calls them in prose. Empty unless the step is wrong or unknown.
    pub(crate) title: String,
    /// Whether it assigns registers.
    pub(crate) is_round: bool,
    pub(crate) finding: Finding,
    /// The pair as a `.rp` file, if that was wanted.
    pub(crate) text: Option<String>,
    /// How a run differs, though the step is proved. That is a bug in regproof.
    pub(crate) contradiction: Option<String>,
}

pub(crate) enum Finding {
    Unchanged,
    Proved(Judge),
    Wrong(Box<Fault>),
    /// Why there is neither a proof nor a fault.
    Unknown(String),
    /// What the step did that is given no meaning.
    NotJudged(String),
}

#[derive(Clone)]
pub(crate) struct Fault {
    pub(crate) judge: Judge,
    pub(crate) rule: &'static str,
    pub(crate) message: String,
    /// The line of the step's text.
    pub(crate) line: u32,
    /// The field `witness` of `check --json`, if a run shows the fault.
    pub(crate) witness: Option<serde_json::Value>,
    /// Lines that show the compiler's own instructions.
    pub(crate) story: Vec<String>,
    /// What tells its cause from others that break this rule in this pass. It may be empty.
    pub(crate) sign: String,
}

impl Fault {
    /// Takes the line and the witness from the step's text, so that `check` gives the same ones.
    pub(crate) fn locate_in(&mut self, text: &str) {
        // Judging a text takes far more memory than the pair that it was written from.
        const LONGEST_TEXT: usize = 16 << 20;
        if text.len() > LONGEST_TEXT {
            return;
        }
        let Ok(file) = parse_pairs(text, None) else { return };
        let Some(Ok(dumps)) = file.functions.first() else { return };
        if let Ok(Verdict::Wrong(failure)) = dumps.check(&file.target).map(|it| it.verdict) {
            self.line = failure.line;
            self.witness = failure.witness.as_ref().map(|it| witness_json(&dumps.after, it));
        }
    }
}

impl JudgedFunction {
    /// The first step that is wrong, or else the first that is unknown.
    pub(crate) fn decisive(&self) -> Option<&JudgedStep> {
        let wrong = self.steps.iter().find(|it| matches!(it.finding, Finding::Wrong(_)));
        wrong.or_else(|| self.steps.iter().find(|it| matches!(it.finding, Finding::Unknown(_))))
    }

    pub(crate) fn is_wrong(&self) -> bool {
        self.decisive().is_some_and(|it| matches!(it.finding, Finding::Wrong(_)))
    }

    /// The dearest judge that a proof needed.
    pub(crate) fn judge(&self) -> Judge {
        let needed = |judge| {
            self.steps.iter().any(|it| matches!(it.finding, Finding::Proved(by) if by == judge))
        };
        [Judge::Smt, Judge::Tracker].into_iter().find(|&it| needed(it)).unwrap_or(Judge::Checker)
    }

    /// Each pass once, in the order of its first run, with a step of it that is not judged if it has one.
    pub(crate) fn coverage(&self) -> Vec<(&Arc<str>, Option<&str>)> {
        let mut passes: Vec<(&Arc<str>, Option<&str>)> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let gap =
                if let Finding::NotJudged(reason) = &step.finding { Some(&**reason) } else { None };
            for pass in &step.passes {
                match passes.iter_mut().find(|it| it.0 == pass) {
                    Some(known) => known.1 = known.1.or(gap),
                    None => passes.push((pass, gap)),
                }
            }
        }
        passes
    }
}
