//! Tests the judges against each other, on many mutants of our allocators' listings.
//!
//! Invariant: mutant `i` of a seed is the same whatever the number of threads.

use super::{Mutator, one_in, pairs};
use crate::generate::case_seed;
use crate::{Allocator, Case, Generator, Stats, allocate};
use arbitrary::Unstructured;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regproof_verify::{Dumps, Error, Function, Judge, Target, Verdict, check, cross_check};
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The mutants that a thread takes on at once.
const SHARE: u64 = 256;
/// The most mutants of one listing. They share the cost of generating and allocating it.
const PER_LISTING: usize = 48;
/// The operands in all the mutants of one listing, so that a large one does not take all the time.
const OPERANDS_PER_LISTING: usize = 2000;
/// The most functions that one share draws. Only a broken allocator makes it need so many.
const MOST_LISTINGS: usize = 1024;
/// The most changes to the graph and the order in one pair.
const MOST_CHANGES: usize = 4;
/// The interpreter's runs of each pair that is proved.
const PAIR_RUNS: usize = 8;

/// What the judges said of some mutants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Tally {
    pub(crate) mutants: u64,
    /// Those that break no rule, so that only their values can be wrong.
    pub(crate) past_rules: u64,
    pub(crate) proved: u64,
    pub(crate) wrong: u64,
    pub(crate) unknown: u64,
    /// Those on which one judge disproved another, panicked, or could not read the listing.
    pub(crate) contradictions: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.mutants += other.mutants;
        self.past_rules += other.past_rules;
        self.proved += other.proved;
        self.wrong += other.wrong;
        self.unknown += other.unknown;
        self.contradictions += other.contradictions;
    }
}

/// A mutant that someone should look at.
pub(crate) struct Oddity {
    /// Its number in the trial.
    pub(crate) index: u64,
    pub(crate) is_contradiction: bool,
    /// The mutation, and what the judges said.
    pub(crate) note: String,
    /// The mutant as a `.rp` file.
    pub(crate) text: String,
}

/// The results of a trial.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Report {
    pub(crate) by_mutation: BTreeMap<&'static str, Tally>,
    /// The listings that were mutated.
    pub(crate) listings: u64,
    /// The functions that were passed over, since they got no listing that was proved.
    pub(crate) unproved: u64,
    /// The listings that were passed over, since they gave no pair that was proved.
    pub(crate) unpaired: u64,
}

impl Report {
    pub(crate) fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.by_mutation.values().for_each(|&tally| total += tally);
        total
    }

    fn merge(mut self, other: Self) -> Self {
        for (mutation, tally) in other.by_mutation {
            *self.by_mutation.entry(mutation).or_default() += tally;
        }
        self.listings += other.listings;
        self.unproved += other.unproved;
        self.unpaired += other.unpaired;
        self
    }
}

/// A run of mutants.
pub(crate) struct Trial {
    pub(crate) seed: u64,
    pub(crate) mutants: u64,
    pub(crate) size: Option<usize>,
    pub(crate) edits_only: bool,
    /// The mutants are pairs of dumps, not listings.
    pub(crate) pairs: bool,
}

/// Who is told of a trial as it goes, from any thread.
pub(crate) trait Observer: Sync {
    /// This many more mutants are done.
    fn advance(&self, mutants: u64);
    fn notice(&self, oddity: Oddity);
}

impl Trial {
    pub(crate) fn run(&self, threads: usize, observer: &impl Observer) -> Report {
        let next = AtomicU64::new(0);
        let work = || {
            let (generator, allocators) = (
                self.size
                    .into_iter()
                    .fold(Generator::new().features(crate::Features::latest()), Generator::size),
                allocate::ours(),
            );
            let starts = std::iter::repeat_with(|| next.fetch_add(SHARE, Relaxed));
            let shares = starts.take_while(|&start| start < self.mutants).map(|start| {
                let share = start..self.mutants.min(start.saturating_add(SHARE));
                let report = self.share(share, &generator, &allocators, observer);
                observer.advance(report.total().mutants);
                report
            });
            shares.fold(Report::default(), Report::merge)
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            let reports = workers.into_iter().map(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            reports.fold(Report::default(), Report::merge)
        })
    }

    fn share(
        &self,
        mut due: Range<u64>,
        generator: &Generator,
        allocators: &[Box<dyn Allocator>],
        observer: &impl Observer,
    ) -> Report {
        let mut random = ChaCha8Rng::seed_from_u64(case_seed(self.seed, due.start));
        let mut report = Report::default();
        for allocator in allocators.iter().cycle().take(MOST_LISTINGS) {
            if due.is_empty() {
                break;
            }
            let Case { target, function } = generator.seeded(random.next_u64());
            let Some(listing) = proved_listing(&**allocator, &target, &function) else {
                report.unproved += 1;
                continue;
            };
            if self.pairs && !is_proved_as_pair(&target, &listing) {
                report.unpaired += 1;
                continue;
            }
            report.listings += 1;
            let mutator = Mutator::new(&target, &listing);
            let mutator = if self.edits_only { mutator.edits_only() } else { mutator };
            let operands: usize = listing.insts().map(|(_, inst)| inst.operands().count()).sum();
            let count = (OPERANDS_PER_LISTING / operands.max(1)).clamp(1, PER_LISTING);
            let mutants = (0..count.min(operands)).filter_map(|_| {
                let mut bytes = [0; 128];
                random.fill_bytes(&mut bytes);
                let bytes = &mut Unstructured::new(&bytes);
                match self.pairs {
                    true => pair_mutant(&target, &mutator, bytes),
                    false => mutator
                        .mutant(bytes)
                        .map(|it| (it.mutation, Subject::Listing(it.listing.into()))),
                }
            });
            for ((mutation, subject), index) in mutants.zip(&mut due) {
                let (tally, remark) = judge(&target, &subject, index);
                *report.by_mutation.entry(mutation).or_default() += tally;
                if let Some(remark) = remark {
                    observer.notice(Oddity {
                        index,
                        is_contradiction: tally.contradictions > 0,
                        note: format!("{mutation}: {remark}"),
                        text: match subject {
                            Subject::Listing(it) => Case::new(target.clone(), *it).to_string(),
                            Subject::Pair(it) => {
                                format!("{}{}", target.header(), it.display(&target))
                            }
                        },
                    });
                }
            }
        }
        report
    }
}

pub(super) fn proved_listing(
    allocator: &dyn Allocator,
    target: &Target,
    function: &Function,
) -> Option<Function> {
    let attempt = || {
        let listing = allocator.allocate(target, function, &mut Stats::default()).ok()?;
        check(target, &listing).is_ok_and(|verdict| verdict.is_proved()).then_some(listing)
    };
    catch_unwind(AssertUnwindSafe(attempt)).ok()?
}

/// A mutant of either kind.
enum Subject {
    Listing(Box<Function>),
    Pair(Box<Dumps>),
}

impl Subject {
    /// The verdict, and how the interpreter's runs contradict it, if they do.
    fn cross_check(&self, target: &Target, seed: u64) -> Result<(Verdict, Option<String>), Error> {
        let dumps = match self {
            Self::Listing(listing) => {
                let checked = cross_check(target, None, listing, seed)?;
                return Ok((checked.verdict, checked.contradiction));
            }
            Self::Pair(dumps) => dumps,
        };
        let verdict = dumps.check(target)?.verdict;
        let runs =
            verdict.is_proved().then(|| dumps.survey(target, seed, PAIR_RUNS)).transpose()?;
        let failure = runs.as_ref().and_then(|it| it.verdict.failure());
        Ok((verdict, failure.map(|it| format!("proved, but a run shows: {}", it.message))))
    }
}

fn is_proved_as_pair(target: &Target, listing: &Function) -> bool {
    pairs::dumps_of(listing)
        .is_some_and(|it| it.check(target).is_ok_and(|it| it.verdict.is_proved()))
}

/// The dumps of a mutant of the listing or of the listing itself, with a few changes in the dump
/// after. The name is of the last change.
fn pair_mutant(
    target: &Target,
    mutator: &Mutator,
    bytes: &mut Unstructured,
) -> Option<(&'static str, Subject)> {
    let mutant = if one_in(bytes, 2) { mutator.mutant(bytes) } else { None };
    let mut dumps = pairs::dumps_of(mutant.as_ref().map_or(mutator.listing, |it| &it.listing))?;
    let mut name = mutant.map(|it| it.mutation);
    for _ in 0..MOST_CHANGES {
        if name.is_none() || one_in(bytes, 3) {
            name = pairs::change(&mut dumps.after, bytes).or(name);
        }
    }
    // Not every change keeps a dump well formed: a procedure must stay in one piece, say.
    dumps.validate(target).ok()?;
    Some((name?, Subject::Pair(Box::new(dumps))))
}

/// The tally of one mutant, and what is odd about it, if anything is.
fn judge(target: &Target, mutant: &Subject, seed: u64) -> (Tally, Option<String>) {
    let mut tally = Tally { mutants: 1, ..Tally::default() };
    let broken = Tally { contradictions: 1, ..tally };
    let (verdict, contradiction) =
        match catch_unwind(AssertUnwindSafe(|| mutant.cross_check(target, seed))) {
            Ok(Ok(checked)) => checked,
            Ok(Err(error)) => return (broken, Some(format!("malformed: {error}"))),
            Err(_) => return (broken, Some("a judge panicked".into())),
        };
    let verdict = &verdict;
    tally.past_rules = verdict.failure().is_none_or(|it| it.judge != Judge::Rules).into();
    let mut remark = None;
    match verdict {
        Verdict::Proved(_) => tally.proved = 1,
        Verdict::Wrong(_) => tally.wrong = 1,
        _ => tally.unknown = 1,
    }
    if let Some(how) = contradiction {
        tally.contradictions = 1;
        remark = Some(format!("the judges contradict each other: {how}"));
    } else if let Verdict::Unknown(reason) = verdict {
        remark = Some(format!("unknown: {reason}"));
    }
    (tally, remark)
}
