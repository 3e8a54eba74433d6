//! Gives one function to every allocator, and compares what the interpreter sees their code do.
//!
//! Each listing runs beside the original, and then the listings' effects are held against each
//! other. No proof is asked of our own allocators, so this does not rest on the other judges.

use super::own::Objection;
use crate::campaign::{allocate, case_of_bytes};
use crate::{Allocator, Case, Feature, Features, Stats, adapters};
use regproof_verify::{
    Bits, Ending, Function, Inst, Opcode, RunOptions, Site, Status, Target, check, run,
};
use std::sync::LazyLock;

const RUNS: u64 = 2;
const STEPS: usize = 300;

/// With these a function may read undefined bits, on which two right listings can differ.
const MAY_READ_UNDEFINED: [Feature; 5] = [
    Feature::Undefined,
    Feature::NonSsa,
    Feature::Procedures,
    Feature::NamedRegisters,
    Feature::UnallocatableRegisters,
];

static OURS: LazyLock<Vec<Box<dyn Allocator>>> = LazyLock::new(crate::allocate::ours);
static ADAPTED: LazyLock<Vec<Box<dyn Allocator>>> = LazyLock::new(adapters::regalloc2::all);

/// The first byte says whether the function keeps to what every allocator handles.
pub(super) fn case(bytes: &[u8]) -> Case {
    let (first, rest) = bytes.split_first().unwrap_or((&0, bytes));
    let narrowing = ADAPTED.iter().filter(|_| first % 2 == 0).map(|it| it.features());
    case_of_bytes(rest, narrowing.fold(Features::latest(), Features::intersection))
}

pub(super) fn examine(case: &Case) -> Result<(), Objection> {
    let features = Features::of(&case.target, &case.function);
    let mut listings = Vec::new();
    for allocator in OURS.iter() {
        let name = allocator.name();
        let listing = allocate(&**allocator, case, &mut Stats::default()).map_err(|symptom| {
            Objection::new(format!("{name} {}", symptom.cause), format_args!("{name}: {symptom}"))
        })?;
        listings.push((name, listing));
    }
    // regalloc2's known bugs would end every run at once. Its own targets report those.
    for allocator in ADAPTED.iter().filter(|it| features.intersection(it.features()) == features) {
        if let Ok(listing) = allocate(&**allocator, case, &mut Stats::default())
            && check(&case.target, &listing).is_ok_and(|verdict| verdict.failure().is_none())
        {
            listings.push((allocator.name(), listing));
        }
    }
    let is_determined = !MAY_READ_UNDEFINED.into_iter().any(|feature| features.has(feature));
    compare(&case.target, &mut listings, is_determined)
}

/// Runs listings of one function. If that `is_determined`, they must all have the same effects.
pub(super) fn compare(
    target: &Target,
    listings: &mut [(&str, Function)],
    is_determined: bool,
) -> Result<(), Objection> {
    align(listings);
    for seed in 0..RUNS {
        let mut first = None;
        for (name, listing) in &*listings {
            let effects = effects(target, listing, seed).map_err(|what| {
                Objection::new(format!("{name} misbehaves"), format_args!("{name}: {what}"))
            })?;
            match &first {
                None => first = Some((name, effects)),
                Some((other, expected)) if is_determined && effects != *expected => {
                    let what = format!("{other} and {name} have different effects");
                    return Err(Objection::new(what.clone(), what));
                }
                Some(_) => {}
            }
        }
    }
    Ok(())
}

/// Pads the listings so that each instruction of the original has one position in them all. The
/// interpreter draws an opaque result by position, so they then meet the same values.
fn align(listings: &mut [(&str, Function)]) {
    let padding = Inst::inserted(Opcode::Pure("nop".into()), Vec::new(), Vec::new());
    let ends_run = |inst: &Inst| inst.status != Status::Inserted;
    let longest = |listing: &Function| {
        let runs = listing.blocks.iter().flat_map(|block| block.insts.split_inclusive(ends_run));
        runs.map(<[Inst]>::len).collect::<Vec<_>>()
    };
    let lengths = listings.iter().map(|(_, listing)| longest(listing));
    let lengths = lengths.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect());
    for (_, listing) in listings {
        let mut lengths = lengths.iter().flatten();
        for block in &mut listing.blocks {
            let mut padded = Vec::new();
            for run in block.insts.split_inclusive(ends_run) {
                let missing = lengths.next().map_or(0, |length| length - run.len());
                padded.extend(std::iter::repeat_n(&padding, missing).chain(run).cloned());
            }
            block.insts = padded;
        }
    }
}

/// An instruction with effects, and what it read.
type Effect = (Site, Vec<Option<Bits>>);

fn effects(target: &Target, listing: &Function, seed: u64) -> Result<Vec<Effect>, String> {
    let mut options = RunOptions::default();
    (options.seed, options.max_steps) = (seed, STEPS);
    let run = run(target, listing, &options).map_err(|error| error.message)?;
    if let Ending::Differed(failure) = run.ending {
        return Err(failure.message);
    }
    let events = run.events.into_iter().filter(|event| !listing[event.site].opcode.is_pure());
    Ok(events.map(|event| (event.site, event.inputs)).collect())
}
