//! Sets the judges against each other on listings that are nearly right.

use super::own::Objection;
use crate::campaign::{allocate, case_of_bytes};
use crate::{Case, Features, Mutator, Stats};
use arbitrary::Unstructured;
use regproof_verify::{check, cross_check};

/// The bytes that steer one mutation. A fixed number keeps the function still while they change.
const BYTES_PER_MUTATION: usize = 16;
const MOST_MUTATIONS: usize = 3;

/// The listing that `bytes` describe: an allocator, some mutations, and then a function.
pub(super) fn mutant(bytes: &[u8]) -> Option<Case> {
    let (&choice, bytes) = bytes.split_first()?;
    let (steering, bytes) = bytes.split_at_checked(BYTES_PER_MUTATION * MOST_MUTATIONS)?;
    let allocators = crate::allocate::ours();
    let (allocator, more) =
        (usize::from(choice) % allocators.len(), usize::from(choice) / allocators.len());
    let case = case_of_bytes(bytes, Features::latest());
    let mut listing = allocate(&*allocators[allocator], &case, &mut Stats::default()).ok()?;
    for steering in steering.chunks(BYTES_PER_MUTATION).take(1 + more % MOST_MUTATIONS) {
        let mutant = Mutator::new(&case.target, &listing).mutant(&mut Unstructured::new(steering));
        listing = mutant.map_or(listing, |mutant| mutant.listing);
    }
    Some(Case::new(case.target, listing))
}

pub(super) fn examine(Case { target, function }: &Case) -> Result<(), Objection> {
    let malformed = |error| Objection::new("malformed-mutant", error);
    let together = cross_check(target, None, function, 0).map_err(malformed)?;
    if let Some(how) = together.contradiction {
        let what = format_args!("the judges contradict each other: {how}");
        return Err(Objection::new("contradiction", what));
    }
    let alone = check(target, function).map_err(malformed)?;
    match (alone.name(), together.verdict.name()) {
        (a @ "proved", b @ "wrong") | (a @ "wrong", b @ "proved") => {
            let what = format_args!("the first judge to decide says {a}, and all together say {b}");
            Err(Objection::new("two-verdicts", what))
        }
        _ => Ok(()),
    }
}
