//! The gate's saved cases: whether each ends as it is expected to, and which of them are known findings.
//!
//! Invariant: each function of each file gets at least one check. None drops out in silence.

use super::Gate;
use crate::Case;
use crate::campaign::{Finding, Outcome, Purpose, Signature, size_of_case};
use crate::cli::saved::Saved;
use crate::report::{Check, State};
use crate::subject::{Subject, Symptom};
use anyhow::{Context, Result};

/// A known case with more instructions was probably never reduced, so its form says too much.
const SMALL: usize = 8;

impl Gate<'_> {
    /// If the file is `listed` as known, it is expected to fail as it was seen to.
    pub(super) fn replay(&mut self, saved: &Saved, listed: bool, usual: &[Subject]) -> Result<()> {
        let subjects = saved.subjects(usual, &mut self.supervisor)?;
        for subject in &subjects {
            for case in saved.cases_for(subject) {
                let check = self.check(saved, listed, subject, &case, usual.contains(subject))?;
                self.checks.push(check);
            }
        }
        let names: Vec<&str> = subjects.iter().map(|subject| &*subject.name).collect();
        for (case, features) in saved.cases_for_none_of(&subjects) {
            let remark = format!("skipped: it needs features that are not declared: {features}");
            self.checks.push(saved_check(saved, &names.join(", "), case).failed(remark));
        }
        Ok(())
    }

    fn check(
        &mut self,
        saved: &Saved,
        listed: bool,
        subject: &Subject,
        case: &Case,
        is_hunted: bool,
    ) -> Result<Check> {
        let mut check = saved_check(saved, &subject.name, case);
        let expected = saved.header.expected.or(saved.header.seen.filter(|_| listed));
        let symptom =
            match saved.run(subject, case, &mut self.supervisor)?.context("interrupted")? {
                Outcome::Skipped(why) => return Ok(check.failed(format!("skipped: {why}"))),
                Outcome::Proved { .. } if listed || expected.is_some() => {
                    return Ok(Check { state: State::Fixed, ..check });
                }
                Outcome::Proved { .. } => return Ok(check),
                Outcome::Failed(symptom) => *symptom,
            };
        let mut is_known = expected.map_or(listed, |kind| symptom.is_called(kind));
        // Its bug may be fixed and another have taken its place, which it must not come to cover.
        if is_known && expected == saved.header.seen && !saved.still_shows(case, &symptom) {
            is_known = false;
            check.remark = Some("it no longer fails as its file says".into());
        }
        check.state = self.state_of_failure(symptom.kind, is_known);
        if is_known && is_hunted && self.args.cases > 0 {
            check.took = Some(0);
            self.make_known(saved, subject, case, &symptom);
        }
        Ok(Check { symptom: Some(symptom), case: Some(case.clone()), ..check })
    }

    /// Lets the check that comes next take the campaign's failures of the same bug.
    fn make_known(&mut self, saved: &Saved, subject: &Subject, case: &Case, symptom: &Symptom) {
        let is_large =
            size_of_case(case) > SMALL && Signature::of(&subject.name, symptom, case).is_vague();
        let reduce =
            || self.supervisor.shrink(subject, (case, symptom), Purpose::Distinction, &|| false);
        let reduced = is_large.then(reduce).flatten().filter(|it| it.is_minimal);
        let was_erratic =
            saved.header.signature.as_ref().is_some_and(|it| it.ends_with("+erratic"));
        let symptoms = [symptom.clone()]
            .into_iter()
            .chain(was_erratic.then(|| symptom.clone().into_erratic()));
        let forms = symptoms.map(|symptom| (case.clone(), symptom));
        for (case, symptom) in forms.chain(reduced.map(|it| (it.case, it.symptom))) {
            self.known.push(Finding {
                hits: 0,
                file: Some(saved.name.clone().into()),
                known_as: Some(self.checks.len()),
                ..Finding::new(subject, case, symptom)
            });
        }
    }
}

fn saved_check(saved: &Saved, allocator: &str, case: &Case) -> Check {
    let name = format!("{}: {}", saved.name, case.function.name);
    Check { file: Some(saved.name.clone()), ..Check::passed(allocator, name) }
}
