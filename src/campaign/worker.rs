//! The process in which the code under test runs. It serves requests until its input closes.
//!
//! Invariant: it outlives its supervisor by a moment at most, even while an allocator hangs, and it
//! takes every process that it started with it.

use super::panics::catching;
use super::past::Past;
use super::plan::Cases;
use super::trial::{self, Detail};
use super::wire::{self, Batch, Envelope, Record, Reply, Request, Trial};
use super::{Outcome, Registry};
use crate::adapters::command::CommandAllocator;
use crate::bridge::Fuzzer;
use crate::child::descendants;
use crate::child::marked::{Crumb, Step};
use crate::subject::{Kind, Source, Subject, Symptom};
use crate::{Allocator, Case, Features, Stats};
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// The subcommand that makes this program a worker.
pub(crate) const SUBCOMMAND: &str = "worker";
/// A batch is answered after this long, so that a campaign can end on time.
const MOMENT: Duration = Duration::from_millis(100);
/// Nobody waits for the orphans that a worker adopts. It counts its descendants this often, and asks
/// to be replaced if it has more than so many.
const CENSUS: (Duration, usize) = (Duration::from_secs(2), 500);

/// Serves requests. `memory` caps the bytes of this process, and of each that it starts.
pub(crate) fn serve(registry: &Registry, memory: Option<u64>) -> Result<()> {
    confine(memory).context("cannot limit a worker's memory")?;
    descendants::adopt_orphans();
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        end_with_children();
    });
    let mut worker = Worker { registry, running: BTreeMap::new(), allowed: Duration::MAX };
    let mut counted = Instant::now();
    for line in requests {
        let reply = worker.answer(serde_json::from_str(&line)?);
        drop_crumb(Step::Waiting, 0);
        let reply = reply.unwrap_or_else(|error| Reply::Error(format!("{error:#}")));
        let mut is_last = !worker.running.values().all(Running::is_usable);
        if counted.elapsed() > CENSUS.0 {
            counted = Instant::now();
            is_last |= descendants::of(std::process::id()).len() > CENSUS.1;
        }
        if crate::child::marked::send(&mut io::stdout(), &Envelope { reply, is_last }).is_err() {
            break;
        }
    }
    end_with_children()
}

#[cfg(unix)]
fn confine(memory: Option<u64>) -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    // The data limit leaves out address space that is merely reserved, as a JVM's is.
    for (resource, wanted) in [(Resource::Core, Some(0)), (Resource::Data, memory)] {
        let limit = getrlimit(resource);
        let current = limit.current.into_iter().chain(wanted).min();
        setrlimit(resource, Rlimit { current, ..limit })?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn confine(_memory: Option<u64>) -> io::Result<()> {
    Ok(())
}

fn end_with_children() -> ! {
    // The supervisor made this process the leader of a group of its own.
    descendants::kill_all_of(std::process::id());
    std::process::exit(0)
}

fn drop_crumb(step: Step, position: usize) {
    let _ = crate::child::marked::send(&mut io::stderr(), &Crumb(step, position));
}

enum Running {
    Linked(Arc<dyn Allocator>),
    Command(Box<CommandAllocator>),
    Compiler(Box<dyn Fuzzer>),
}

impl Running {
    fn is_usable(&self) -> bool {
        !matches!(self, Self::Command(command) if !command.is_usable())
    }
}

struct Worker<'a> {
    registry: &'a Registry,
    running: BTreeMap<Source, Running>,
    /// The time for one function of the present request.
    allowed: Duration,
}

impl Worker<'_> {
    fn answer(&mut self, request: Request) -> Result<Reply> {
        Ok(match request {
            Request::Describe(source) => Reply::Described(match self.start(&source, 0)? {
                Running::Linked(allocator) => Subject::linked(&**allocator),
                Running::Command(command) => command.subject().clone(),
                Running::Compiler(fuzzer) => fuzzer.subject().clone(),
            }),
            Request::Batch { plan, subjects, trials, count_features, allowed } => {
                self.allowed = allowed;
                Reply::Batch(self.batch(&plan.cases()?, &subjects, &trials, count_features)?)
            }
            Request::Single { source, text, allowed } => {
                self.allowed = allowed;
                let mut file =
                    regproof_verify::parse(&text).context("a case cannot be read back")?;
                let case = Case::new(file.target, file.functions.pop().context("a case is empty")?);
                Reply::Single(self.run(&source, &case, 0, Detail::Full, &mut Tallies::default())?)
            }
        })
    }

    fn start(&mut self, source: &Source, position: usize) -> Result<&mut Running> {
        if !self.running.get(source).is_some_and(Running::is_usable) {
            drop_crumb(Step::Starting, position);
            let running = match source {
                Source::Named(name) => match source.start_compiler() {
                    Some(fuzzer) => Running::Compiler(fuzzer?),
                    None => Running::Linked(self.registry.named(name)?),
                },
                Source::Command(line) => Running::Command(Box::new(CommandAllocator::start(line)?)),
            };
            self.running.insert(source.clone(), running);
        }
        self.running.get_mut(source).context("the allocator was just started")
    }

    fn batch(
        &mut self,
        cases: &Cases,
        subjects: &[Subject],
        trials: &[Trial],
        count_features: bool,
    ) -> Result<Batch> {
        let began = Instant::now();
        let (mut records, mut tallies) = (Vec::new(), Tallies::default());
        'cases: for same_case in trials.chunk_by(|a, b| a.case == b.case) {
            // Allocators with the same features share one function.
            let mut made: Vec<(Features, Result<Case, Symptom>, Duration)> = Vec::new();
            for &trial in same_case {
                let (position, subject) = (records.len(), &subjects[trial.subject]);
                let known = made.iter().position(|made| made.0 == subject.features);
                let which = known.unwrap_or_else(|| {
                    drop_crumb(Step::Generating, position);
                    let start = Instant::now();
                    let case = catching(Kind::Bug, || cases.get(trial.case, subject.features));
                    made.push((subject.features, case, start.elapsed()));
                    made.len() - 1
                });
                let (start, (_, case, generating)) = (Instant::now(), &made[which]);
                let outcome = match case {
                    Ok(case) if subject.compiler().is_some() => {
                        let case = &subject.widened(case.clone());
                        self.run(&subject.source, case, position, Detail::Brief, &mut tallies)?
                    }
                    Ok(case) => {
                        self.run(&subject.source, case, position, Detail::Brief, &mut tallies)?
                    }
                    Err(symptom) => symptom.clone().into(),
                };
                let nanos = (start.elapsed() + *generating).as_nanos() as u64;
                let has_failed = matches!(outcome, Outcome::Failed(_));
                let wanted = case.as_ref().ok().filter(|_| has_failed || count_features);
                let found = wanted.and_then(features_of).unwrap_or_default();
                if count_features {
                    found.iter().for_each(|feature| tallies.features.count(feature.name()));
                }
                let features = if has_failed { found } else { Features::NONE };
                records.push(Record { trial, outcome, nanos, features, past: Past::default() });
                // Were the worker lost in a later trial, this one might not fail a second time.
                if has_failed || !self.running.values().all(Running::is_usable) {
                    break 'cases;
                }
            }
            if began.elapsed() > MOMENT {
                break;
            }
        }
        Ok(Batch { records, counts: tallies.into() })
    }

    fn run(
        &mut self,
        source: &Source,
        case: &Case,
        position: usize,
        detail: Detail,
        tallies: &mut Tallies,
    ) -> Result<Outcome> {
        let allowed = self.allowed;
        let running = self.start(source, position)?;
        drop_crumb(Step::Allocating, position);
        let start = Instant::now();
        let judged = |allocated, name: &str| {
            let nanos = start.elapsed().as_nanos() as u64;
            drop_crumb(Step::Judging, position);
            (trial::judge(name, case, allocated, detail), nanos)
        };
        let (outcome, nanos) = match running {
            Running::Linked(it) => {
                judged(trial::allocate(&**it, case, &mut tallies.events), it.name())
            }
            Running::Command(it) => judged(it.allocate(case, allowed), &it.subject().name),
            Running::Compiler(it) => {
                let compiled = &|| drop_crumb(Step::Judging, position);
                (it.run(case, detail == Detail::Full, compiled)?, start.elapsed().as_nanos() as u64)
            }
        };
        Ok(match outcome {
            Ok((judge, cost)) => {
                tallies.proofs.count(judge.name());
                Outcome::Proved { cost, nanos }
            }
            Err(symptom) => symptom.into(),
        })
    }
}

/// None if the generator made a function so broken that it cannot be examined.
fn features_of(case: &Case) -> Option<Features> {
    catching(Kind::Bug, || Features::of(&case.target, &case.function)).ok()
}

/// [`wire::Counts`] while they are being counted, when no name needs to be copied.
#[derive(Default)]
struct Tallies {
    features: Stats,
    events: Stats,
    proofs: Stats,
}

impl From<Tallies> for wire::Counts {
    fn from(Tallies { features, events, proofs }: Tallies) -> Self {
        let owned = |stats: Stats| stats.iter().map(|(name, count)| (name.into(), count)).collect();
        Self { features: owned(features), events: owned(events), proofs: owned(proofs) }
    }
}
