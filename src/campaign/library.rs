//! Campaigns inside the caller's own process, for a `#[test]` or a fuzz target.
//!
//! They outlive a panic of the allocator, but not an abort or a hang: [`main_with`](crate::main_with)
//! does that.

use super::registry::reference_for;
use super::shrink::{Bench, shrink};
use super::trial::{self, Detail};
use super::{Finding, Machine, Outcome, Plan, Purpose, Reduced, case_of_bytes, saved_earlier};
use crate::reduce::Scope;
use crate::subject::{Kind, Subject, Symptom};
use crate::{Allocator, Case, Stats};
use regproof_verify::parse;

/// Runs `allocator` on the function that a fuzzer's bytes stand for. This is a whole fuzz target.
///
/// # Panics
///
/// If the allocation is not right, with the case as the text of a finding. One that the judges
/// cannot decide passes. `regproof reduce` makes the case small.
#[track_caller]
pub fn fuzz_one(allocator: &dyn Allocator, bytes: &[u8]) {
    let case = case_of_bytes(bytes, allocator.features());
    if let Some(symptom) = failure(allocator, &case).filter(|it| it.kind != Kind::Unknown) {
        fail(allocator, case, symptom);
    }
}

/// Runs `allocator` on `cases` functions, spread over all targets and the same on every machine.
///
/// # Panics
///
/// At the first allocation that is not proved, with the reduced case as the text of a finding;
/// and if the allocator calls more than nine cases in ten unsupported.
#[track_caller]
pub fn fuzz_cases(allocator: &dyn Allocator, cases: u64) {
    let plan = Plan { seed: 0, machines: Machine::all(), size: None };
    let planned = plan.cases().expect("the built-in targets are well formed");
    let mut proved = 0;
    for case in (0..cases).map(|index| planned.get(index, allocator.features())) {
        match attempt(allocator, &case) {
            Ok(_) => proved += 1,
            Err(symptom) if symptom.is_unsupported() => {}
            Err(symptom) => {
                let reduced = shrink_in_process(allocator, &case, &symptom);
                fail(allocator, reduced.case, reduced.symptom);
            }
        }
    }
    assert!(proved > 0_u64, "the campaign checked nothing");
    assert!(
        proved >= cases / 10,
        "only {proved} of {cases} cases were proved; the rest are unsupported"
    );
}

/// Runs `allocator` on each function of a finding, or of any other `.rp` text.
///
/// # Panics
///
/// If an allocation is not proved, or if the text is malformed or has no function.
#[track_caller]
pub fn replay(allocator: &dyn Allocator, text: &str) {
    let file = match parse(text) {
        Ok(file) => file,
        Err(error) => panic!("the case is malformed: {error}"),
    };
    assert!(!file.functions.is_empty(), "the text has no function");
    match saved_earlier(text) {
        Ok(earlier) => earlier.iter().for_each(|case| drop(attempt(allocator, case))),
        Err(error) => panic!("{error:#}"),
    }
    for function in file.functions {
        let case = Case::new(file.target.clone(), function.stripped());
        if let Err(symptom) = attempt(allocator, &case) {
            fail(allocator, case, symptom);
        }
    }
}

/// The smallest case on which `allocator` shows `symptom`. If it does not show it again, that is `case`.
pub(crate) fn shrink_in_process(
    allocator: &dyn Allocator,
    case: &Case,
    symptom: &Symptom,
) -> Reduced {
    let mut bench = InProcess(allocator);
    match bench.run(case).and_then(Outcome::symptom).filter(|again| symptom.is_repeated_by(again)) {
        Some(seen) => {
            shrink(&mut bench, (Scope::ALL, Purpose::Triage), allocator.features(), case, &seen)
        }
        None => Reduced {
            case: case.clone(),
            symptom: symptom.clone().into_erratic(),
            is_minimal: false,
        },
    }
}

pub(crate) fn failure(allocator: &dyn Allocator, case: &Case) -> Option<Symptom> {
    attempt(allocator, case).err().filter(|symptom| !symptom.is_unsupported())
}

fn attempt(allocator: &dyn Allocator, case: &Case) -> Result<Outcome, Symptom> {
    let allocated = trial::allocate(allocator, case, &mut Stats::default());
    trial::judge(allocator.name(), case, allocated, Detail::Full)
        .map(|(_, cost)| Outcome::Proved { cost, nanos: 0 })
}

#[track_caller]
fn fail(allocator: &dyn Allocator, case: Case, symptom: Symptom) -> ! {
    let finding = Finding::new(&Subject::linked(allocator), case, symptom);
    panic!("\n{}", finding.text("regproof::replay(&allocator, THIS_TEXT)"))
}

struct InProcess<'a>(&'a dyn Allocator);

impl Bench for InProcess<'_> {
    fn run(&mut self, case: &Case) -> Option<Outcome> {
        // What counts is how the case behaves once it has been saved and read back.
        let mut file = parse(&case.to_string()).ok()?;
        Some(
            attempt(self.0, &Case::new(file.target, file.functions.pop()?))
                .unwrap_or_else(Outcome::from),
        )
    }

    fn is_solvable(&mut self, case: &Case) -> bool {
        reference_for(self.0.name()).is_some_and(|reference| trial::solves(reference, case))
    }
}
