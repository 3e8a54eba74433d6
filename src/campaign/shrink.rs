//! Reduces a failing case, and says what "the same failure" is.
//!
//! A smaller case must fail in the same way, have no feature that the allocator did not declare, and
//! still be possible to allocate. Otherwise a true finding could become a false alarm.

use super::registry::reference_for;
use super::signature::{cause_is_enough, demands_among};
use super::supervisor::Timeout;
use super::trial::UNSOLVED;
use super::{Outcome, Supervisor, interrupt, size_of_case};
use crate::reduce::{self, Budget, Scope};
use crate::subject::{Kind, Source, Subject, Symptom};
use crate::{Case, Features};
use std::cell::Cell;

/// How often wrong code must happen again before its reduced case is taken to show what it needs.
const RERUNS: usize = 8;
/// How many tries a budget allows that use up the allocator's short time, its full time, and all
/// that the judges may do.
const SHORT_WAITS: u64 = 80;
const FULL_WAITS: u64 = 6;
const UNDECIDED: u64 = 100;

/// Somewhere to run cases. Each gives None if the case could not be run.
pub(super) trait Bench {
    /// What the allocator under test makes of `case`.
    fn run(&mut self, case: &Case) -> Option<Outcome>;
    /// Whether another allocator solves `case`.
    fn is_solvable(&mut self, case: &Case) -> bool;
}

/// Why a case is reduced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To learn which bug it shows. The work is bounded, and a value may come to be lost in a simpler way.
    Triage,
    /// The same, beside a bug that the smallest functions show. The case must not drift into that.
    Distinction,
    /// To be read. It takes as long as it takes, and the value is lost just as it was.
    Reading,
}

/// The smallest case found that fails as another does.
pub(crate) struct Reduced {
    pub(crate) case: Case,
    /// In full.
    pub(crate) symptom: Symptom,
    /// The reducer ran to its end, so the case has only what its failure needs.
    pub(crate) is_minimal: bool,
}

/// Reduces `case`, which has just shown `symptom` in full, for an allocator that has the `declared` features.
pub(super) fn shrink(
    bench: &mut dyn Bench,
    (scope, purpose): (Scope, Purpose),
    declared: Features,
    case: &Case,
    symptom: &Symptom,
) -> Reduced {
    let (mut smallest, mut seen) = (case.clone(), symptom.clone());
    let solvable = bench.is_solvable(case);
    // Any function at all can be shrunk to one that is rightly refused.
    if !solvable && (symptom.kind == Kind::Refused || symptom.cause == UNSOLVED) {
        return Reduced { case: smallest, symptom: seen, is_minimal: false };
    }
    let budget = Budget::new(size_of_case(case));
    let must_stop = &|| (scope.must_stop)() || purpose != Purpose::Reading && budget.is_spent();
    let scope = Scope { must_stop, ..scope };
    let features = |case: &Case| Features::of(&case.target, &case.function);
    let allowed = features(case).iter().fold(declared, Features::with);
    let is_same = |again: &Symptom| match purpose {
        Purpose::Triage => again.is_like(symptom),
        Purpose::Distinction => again.is_much_like(symptom),
        Purpose::Reading => again.is_just_like(symptom),
    };
    let kept = Cell::new(Features::NONE);
    // The last case to be accepted is the result, and its symptom is then at hand.
    let mut accepts = |candidate: &Case| {
        // A hang's message names the target.
        let is_renamed =
            symptom.kind == Kind::Hang && candidate.target.name() != case.target.name();
        let has = features(candidate);
        if is_renamed
            || has.intersection(allowed) != has
            || has.intersection(kept.get()) != kept.get()
        {
            return false;
        }
        let Some(outcome) = bench.run(candidate) else { return false };
        charge(&budget, candidate, &outcome, Timeout::to_repeat(symptom));
        let Some(again) = outcome.symptom().filter(is_same) else { return false };
        let accepted = !solvable || bench.is_solvable(candidate);
        if accepted {
            (smallest, seen) = (candidate.clone(), again);
        }
        accepted
    };
    // On a small enough machine nearly any function runs into an allocator's commonest dead end. So
    // the function goes first, and the demands that are left of it stay while the machine shrinks.
    let mut start = case.clone();
    if purpose != Purpose::Reading && matches!(symptom.kind, Kind::Panic | Kind::Refused) {
        start = reduce::reduce_within(case, Scope { keeps_target: true, ..scope }, &mut accepts);
        kept.set(demands_among(features(&start)));
    }
    let reduced = reduce::reduce_within(&start, scope, &mut accepts);
    let is_minimal = !must_stop();
    if cause_is_enough(symptom) || !is_minimal {
        return Reduced { case: smallest, symptom: seen, is_minimal };
    }
    // The smallest join has a critical edge, and the signature must not blame that without cause.
    if let Some(split) = reduce::without_critical_edges(&reduced).filter(&mut accepts) {
        reduce::reduce_within(&split, scope, &mut accepts);
    }
    let mut reruns = (0..RERUNS).map(|_| bench.run(&smallest).and_then(Outcome::symptom));
    let repeats = reruns.all(|again| again.is_some_and(|again| again.is_like(symptom)));
    let symptom = if repeats || interrupt::requested() { seen } else { seen.into_erratic() };
    Reduced { case: smallest, symptom, is_minimal: !must_stop() }
}

fn charge(budget: &Budget, case: &Case, outcome: &Outcome, wait: Timeout) {
    let size = size_of_case(case) as u64;
    match outcome {
        Outcome::Proved { cost, .. } => budget.spend(size + cost.plain.memory() + cost.plain.moves),
        Outcome::Skipped(_) => budget.spend(size),
        Outcome::Failed(symptom) => {
            budget.spend(symptom.listing.as_ref().map_or(size, |it| it.lines().count() as u64));
            match (symptom.kind, symptom.timed_out, wait) {
                (Kind::Bug, true, _) => budget.spend_one_of(1),
                (_, true, Timeout::Short) => budget.spend_one_of(SHORT_WAITS),
                (_, true, Timeout::Full) => budget.spend_one_of(FULL_WAITS),
                // Filling a process's memory takes seconds, and the judges have no listing to show for it.
                (Kind::Bug, ..) if symptom.cause == Symptom::MEMORY => {
                    budget.spend_one_of(FULL_WAITS)
                }
                _ if symptom.cause == Symptom::MEMORY => budget.spend_one_of(SHORT_WAITS),
                (Kind::Unknown, ..) => budget.spend_one_of(UNDECIDED),
                _ => {}
            }
        }
    }
}

struct InWorker<'a> {
    supervisor: &'a mut Supervisor,
    subject: &'a Subject,
    wait: Timeout,
}

impl Bench for InWorker<'_> {
    fn run(&mut self, case: &Case) -> Option<Outcome> {
        self.supervisor.run_with(&self.subject.source, case, self.wait).ok()?
    }

    fn is_solvable(&mut self, case: &Case) -> bool {
        reference_for(&self.subject.name).is_some_and(|reference| {
            let outcome = self.supervisor.run(&Source::Named(reference.name().into()), case);
            matches!(outcome, Ok(Some(Outcome::Proved { .. })))
        })
    }
}

impl Supervisor {
    /// Shrinks a case on which `subject` showed `symptom`, until `must_stop` says so. None if it does
    /// not fail in that way in a new process.
    pub(crate) fn shrink(
        &mut self,
        subject: &Subject,
        (case, symptom): (&Case, &Symptom),
        purpose: Purpose,
        must_stop: &dyn Fn() -> bool,
    ) -> Option<Reduced> {
        let seen = self.repeats(&subject.source, &[], (case, symptom), Timeout::Full)?;
        let mut bench = InWorker { supervisor: self, subject, wait: Timeout::to_repeat(&seen) };
        // A compiler knows a target by its own names for the registers.
        let scope = Scope {
            keeps_target: subject.compiler().is_some(),
            is_hasty: subject.has_extras() && purpose != Purpose::Reading,
            must_stop: &|| interrupt::requested() || must_stop(),
        };
        let mut reduced = shrink(&mut bench, (scope, purpose), subject.features, case, &seen);
        // It may owe its failure to the tries before it, or be merely slow and have passed for a hang.
        match self.repeats(&subject.source, &[], (&reduced.case, &seen), Timeout::Full) {
            Some(confirmed) if seen.timed_out => reduced.symptom = confirmed,
            Some(_) => {}
            None if interrupt::requested() && !seen.timed_out => {}
            None => reduced = Reduced { case: case.clone(), symptom: seen, is_minimal: false },
        }
        Some(reduced)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Generator;

    /// Judges that run out of memory on every large case.
    struct Exhausted(u64);

    impl Bench for Exhausted {
        fn run(&mut self, case: &Case) -> Option<Outcome> {
            let is_large = size_of_case(case) > 20;
            self.0 += u64::from(is_large);
            is_large.then(|| Symptom::new(Kind::Bug, Symptom::MEMORY, "").into())
        }

        fn is_solvable(&mut self, _: &Case) -> bool {
            true
        }
    }

    #[test]
    fn a_campaign_makes_few_costly_tries_and_the_command_as_many_as_it_takes() {
        let case = Generator::new().size(100).seeded(1);
        let symptom = Symptom::new(Kind::Bug, Symptom::MEMORY, "");
        let tries = |purpose| {
            let mut bench = Exhausted(0);
            let reduced =
                shrink(&mut bench, (Scope::ALL, purpose), Features::all(), &case, &symptom);
            (bench.0 <= 2 * FULL_WAITS, reduced.is_minimal)
        };
        assert_eq!([Purpose::Triage, Purpose::Reading].map(tries), [(true, false), (false, true)]);
    }

    /// Refuses a `late` input, and any two inputs on a machine of few registers.
    struct TwoDeadEnds;

    impl Bench for TwoDeadEnds {
        fn run(&mut self, case: &Case) -> Option<Outcome> {
            let is_cramped = case.target.registers().len() < 8
                && case.function.insts().any(|(_, inst)| inst.inputs.len() > 1);
            let is_late = Features::of(&case.target, &case.function).has(crate::Feature::Late);
            (is_cramped || is_late).then(|| Symptom::new(Kind::Refused, "full", "").into())
        }

        fn is_solvable(&mut self, _: &Case) -> bool {
            true
        }
    }

    #[test]
    fn a_rare_refusal_does_not_become_the_one_that_small_machines_have() {
        let text = "target riscv64\nfn f(%a:gpr(a0)) {\nb:\nop %a(late)\nret %a, %a\n}";
        let mut file = regproof_verify::parse(text).unwrap();
        let case = Case::new(file.target, file.functions.remove(0));
        let (symptom, how) =
            (Symptom::new(Kind::Refused, "full", ""), (Scope::ALL, Purpose::Triage));
        let reduced = shrink(&mut TwoDeadEnds, how, Features::all(), &case, &symptom).case;
        assert!(
            reduced.to_string().contains("late") && reduced.target.registers().len() < 8,
            "{reduced}"
        );
    }
}
