//! One allocator on one case, in this process, and what the judges make of it.

use super::panics::catching;
use super::registry::{BASELINE, reference_for};
use super::renumber::renumber;
use crate::subject::{Cost, Kind, Symptom};
use crate::{Allocator, Case, Features, Generator, Stats};
use arbitrary::Unstructured;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regproof_verify::{Function, Judge, Verdict, check_against, cross_check, validate};
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// How one case ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Proved {
        cost: Cost,
        /// The time that the allocator took.
        nanos: u64,
    },
    Failed(Box<Symptom>),
    /// The case is outside the allocator's contract, for this reason.
    Skipped(String),
}

impl Outcome {
    /// See [`Symptom::on_target`].
    pub(super) fn on_target(self, name: &str) -> Self {
        match self {
            Self::Failed(symptom) => symptom.on_target(name).into(),
            other => other,
        }
    }

    pub(crate) fn symptom(self) -> Option<Symptom> {
        match self {
            Self::Proved { .. } | Self::Skipped(_) => None,
            Self::Failed(symptom) => Some(*symptom),
        }
    }
}

impl From<Symptom> for Outcome {
    fn from(symptom: Symptom) -> Self {
        match symptom.is_unsupported() {
            true => Self::Skipped(symptom.message),
            false => Self::Failed(Box::new(symptom)),
        }
    }
}

/// Whether a symptom is to carry its evidence and its listing, which take time to print.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Brief,
    Full,
}

/// The case that a fuzzer's bytes stand for, for an allocator with these features.
pub(crate) fn case_of_bytes(bytes: &[u8], features: Features) -> Case {
    // libFuzzer starts with a few bytes and adds more slowly, and those alone make trivial functions.
    // The same bytes follow every input, so that a small mutation stays small.
    static FILLER: LazyLock<[u8; 8192]> = LazyLock::new(|| {
        let mut filler = [0; _];
        ChaCha8Rng::seed_from_u64(0).fill_bytes(&mut filler);
        filler
    });
    let bytes = [bytes, FILLER.get(bytes.len()..).unwrap_or_default()].concat();
    let mut case = Generator::new().features(features).generate(&mut Unstructured::new(&bytes));
    renumber(&mut case.function);
    case
}

/// The number of instructions in `case`, terminators included.
pub(crate) fn size_of_case(case: &Case) -> usize {
    case.function.blocks.iter().map(|block| block.insts.len()).sum()
}

/// What `allocator` makes of `case`.
pub(crate) fn allocate(
    allocator: &dyn Allocator,
    case: &Case,
    stats: &mut Stats,
) -> Result<Function, Symptom> {
    catching(Kind::Panic, || allocator.allocate(&case.target, &case.function, stats))?
        .map_err(|refusal| Symptom::refusal(&refusal))
}

/// Whether `allocator` gives `case` a listing that is proved.
pub(super) fn solves(allocator: &dyn Allocator, case: &Case) -> bool {
    allocate(allocator, case, &mut Stats::default()).is_ok_and(|listing| {
        let verdict = catching(Kind::Bug, || check_against(&case.target, &case.function, &listing));
        matches!(verdict, Ok(Ok(Verdict::Proved(_))))
    })
}

/// Judges what the allocator called `name` made of `case`: who proved it, and its cost.
pub(super) fn judge(
    name: &str,
    case: &Case,
    allocated: Result<Function, Symptom>,
    detail: Detail,
) -> Result<(Judge, Cost), Symptom> {
    let judged = allocated.and_then(|it| catching(Kind::Bug, || judge_listing(case, &it, detail))?);
    judged.map_err(|symptom| blame(name, case, symptom))
}

/// What is wrong with `listing`, a listing of `case` that was made earlier. None if it is proved.
pub(crate) fn failure_of_listing(case: &Case, listing: &Function) -> Option<Symptom> {
    catching(Kind::Bug, || judge_listing(case, listing, Detail::Brief)).flatten().err()
}

fn judge_listing(
    case: &Case,
    listing: &Function,
    detail: Detail,
) -> Result<(Judge, Cost), Symptom> {
    let Case { target, function } = case;
    // The judges' random choices come from the case alone, so that a replay makes the same ones.
    let seed = (size_of_case(case) as u64) << 32 | function.vregs.len() as u64;
    let checked = cross_check(target, Some(function), listing, seed).map_err(|error| {
        let message = format!("the listing is malformed: {}", error.message);
        Symptom::new(Kind::Wrong, "malformed", message).in_manner(&error.message)
    })?;
    let mut symptom = match (&checked.contradiction, &checked.verdict) {
        (Some(how), _) => {
            let message = format!("the judges contradict each other: {how}");
            Symptom::told_by(Kind::Bug, &message)
        }
        (None, Verdict::Proved(judge)) => return Ok((*judge, Cost::of(listing))),
        (None, Verdict::Wrong(failure)) => Symptom::of_failure(target, listing, failure),
        (None, Verdict::Unknown(reason)) => Symptom::new(Kind::Unknown, "undecided", reason),
        (None, other) => Symptom::new(Kind::Unknown, "undecided", other.name()),
    };
    if detail == Detail::Full {
        symptom.listing = Some(listing.display(target).to_string());
    }
    Err(symptom)
}

/// `symptom`, unless the allocator was given what it should not have been.
fn blame(name: &str, case: &Case, symptom: Symptom) -> Symptom {
    if let Err(error) = validate(&case.target, &case.function) {
        return Symptom::new(Kind::Bug, "invalid-input", format!("the input is invalid: {error}"));
    }
    let excusable = symptom.kind == Kind::Refused && !symptom.is_unsupported() && name != BASELINE;
    if excusable && !reference_for(name).is_some_and(|baseline| solves(baseline, case)) {
        let message = format!("neither {name} nor {BASELINE} allocates this: {}", symptom.message);
        return Symptom::new(Kind::Bug, UNSOLVED, message);
    }
    symptom
}

/// The cause of a refusal that the baseline shares. A generated function can always be allocated.
pub(super) const UNSOLVED: &str = "unsolved";
