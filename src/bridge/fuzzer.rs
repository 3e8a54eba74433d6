//! A compiler as the subject of a campaign: a case becomes its input, and what is judged is its
//! allocation of that.

use super::{Finding, JudgedFunction};
use crate::Case;
use crate::subject::{Cost, Kind, Subject, Symptom};
use anyhow::Result;
use regproof_verify::Judge;

/// A row of the campaign's table of compilers.
pub(crate) struct Compiler {
    /// Its names for `--allocator`.
    pub(crate) allocators: &'static [&'static str],
    /// The subcommand that judges its files.
    pub(crate) command: &'static str,
    /// The built-in targets that it has a counterpart of.
    pub(crate) targets: fn() -> Vec<&'static str>,
    /// Adds *extras* to a generated case: instructions without vregs, which only this compiler reads.
    pub(crate) widen: Option<fn(&mut Case)>,
    /// For the first line of a case's input and the name of its file: how to compile it without regproof.
    pub(crate) plain_command: fn(&str, &str) -> String,
    /// Is given one of `allocators`. It builds the helper, if that is not cached.
    pub(crate) start: fn(&'static str) -> Result<Box<dyn Fuzzer>>,
}

pub(crate) trait Fuzzer: Send {
    fn subject(&self) -> &Subject;

    /// With `evidence`, a symptom has its explanation and the compiler's input. `compiled` may be called
    /// once the compiler has ended, so that the judges' time is not taken for its own.
    fn run(
        &mut self,
        case: &Case,
        evidence: bool,
        compiled: &dyn Fn(),
    ) -> Result<Result<(Judge, Cost), Symptom>>;
}

impl JudgedFunction {
    /// The verdict as a campaign has it.
    pub(crate) fn outcome(&self, evidence: bool) -> Result<Judge, Symptom> {
        if let Some(how) = self.steps.iter().find_map(|step| step.contradiction.as_ref()) {
            let message = format!("the judges contradict each other: {how}");
            return Err(Symptom::told_by(Kind::Bug, &message));
        }
        match self.decisive().map(|step| &step.finding) {
            Some(Finding::Wrong(fault)) => {
                let mut symptom = Symptom::new(Kind::Wrong, fault.rule, &fault.message);
                symptom.evidence = fault.story.iter().filter(|_| evidence).cloned().collect();
                Err(symptom)
            }
            Some(Finding::Unknown(reason)) => Err(Symptom::new(Kind::Unknown, "undecided", reason)),
            _ => Ok(self.judge()),
        }
    }
}
