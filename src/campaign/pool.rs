//! Shares a plan's cases among workers, and hands back their results in the order of the cases.

use super::past::Past;
use super::supervisor::{Answer, Timeout};
use super::wire::{Batch, Record, Reply, Request, Trial};
use super::{Limits, Outcome, Plan, Shard, Supervisor, interrupt};
use crate::Features;
use crate::child::marked::{Crumb, Step};
use crate::subject::Subject;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

/// The most cases that a worker is sent at once.
const BATCH: u64 = 32;

/// How much of a plan to run.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Extent {
    /// This many cases for each allocator, in all shards together.
    Cases(u64),
    Time(Duration),
}

/// Every subject on every case of a plan.
pub(crate) struct Pool {
    pub(crate) plan: Plan,
    pub(crate) subjects: Vec<Subject>,
    pub(crate) extent: Extent,
    pub(crate) shard: Shard,
    pub(crate) jobs: usize,
    pub(crate) limits: Limits,
    pub(crate) count_features: bool,
    /// The run ends early once this many trials have used up their time.
    pub(crate) most_timeouts: Option<u64>,
}

/// What the threads of one run share.
struct Run<'a> {
    pool: &'a Pool,
    began: Instant,
    cancelled: AtomicBool,
    timeouts: AtomicU64,
}

/// One thread's worker.
struct Station {
    supervisor: Supervisor,
    /// For each subject, what this worker has given it.
    pasts: Vec<Past>,
}

impl Pool {
    /// A bar for [`run`](Self::run). It shows only on a terminal.
    pub(crate) fn progress_bar(&self) -> ProgressBar {
        let length = match self.extent {
            Extent::Cases(total) => self.shard.share(&self.plan, total),
            Extent::Time(time) => time.as_millis() as u64,
        };
        let style = ProgressStyle::with_template("{elapsed:>3} {bar:40} {percent:>3}% {wide_msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
    }

    /// Runs the trials, and gives each batch to `consume` on this thread until it has had enough.
    /// The workers go on while it is busy.
    pub(crate) fn run(
        &self,
        bar: &ProgressBar,
        mut consume: impl FnMut(Batch) -> ControlFlow<()>,
    ) -> Result<()> {
        let run =
            Run { pool: self, began: Instant::now(), cancelled: false.into(), timeouts: 0.into() };
        let batches = Mutex::new(self.batches().enumerate());
        let next = || batches.lock().unwrap_or_else(PoisonError::into_inner).next();
        let (sender, results) = mpsc::channel();
        std::thread::scope(|scope| {
            for sender in vec![sender; self.jobs] {
                let (run, next) = (&run, &next);
                scope.spawn(move || {
                    let pasts = vec![Past::default(); self.subjects.len()];
                    let mut station = Station { supervisor: Supervisor::new(self.limits), pasts };
                    while let Some((number, trials)) = next().filter(|_| !run.is_over()) {
                        let cases = (trials.len() / self.subjects.len()) as u64;
                        let _ = sender.send((number, run.batch(&mut station, trials)));
                        match self.extent {
                            Extent::Cases(_) => bar.inc(cases),
                            Extent::Time(_) => {
                                bar.set_position(run.began.elapsed().as_millis() as u64)
                            }
                        }
                    }
                });
            }
            let result = in_order(results).try_for_each(|batch| match batch {
                Ok(batch) => consume(batch).map_break(Ok),
                Err(error) => ControlFlow::Break(Err(error)),
            });
            run.cancelled.store(true, Relaxed);
            result.break_value().unwrap_or(Ok(()))
        })
    }

    fn batches(&self) -> impl Iterator<Item = Vec<Trial>> + Send {
        let total = match self.extent {
            Extent::Cases(total) => total,
            Extent::Time(_) => u64::MAX,
        };
        let size = (self.shard.share(&self.plan, total) / self.jobs as u64 / 4).clamp(1, BATCH);
        let mut cases = self.shard.cases(&self.plan).take_while(move |&case| case < total).fuse();
        std::iter::from_fn(move || {
            let each = |case| (0..self.subjects.len()).map(move |subject| Trial { case, subject });
            let trials: Vec<Trial> = cases.by_ref().take(size as usize).flat_map(each).collect();
            (!trials.is_empty()).then_some(trials)
        })
    }
}

/// Numbered items in the order of their numbers. At the end, some numbers may be missing.
fn in_order<T>(numbered: mpsc::Receiver<(usize, T)>) -> impl Iterator<Item = T> {
    let (mut early, mut due) = (BTreeMap::new(), 0);
    std::iter::from_fn(move || {
        while !early.contains_key(&due) {
            let Ok((number, item)) = numbered.recv() else { break };
            early.insert(number, item);
        }
        due += 1;
        early.pop_first().map(|(_, item)| item)
    })
}

impl Run<'_> {
    fn is_over(&self) -> bool {
        let late = matches!(self.pool.extent, Extent::Time(time) if self.began.elapsed() >= time);
        let is_stuck =
            self.pool.most_timeouts.is_some_and(|most| self.timeouts.load(Relaxed) >= most);
        late || is_stuck || self.cancelled.load(Relaxed) || interrupt::requested()
    }

    /// Runs `trials`, or those that there is time for.
    fn batch(&self, station: &mut Station, mut trials: Vec<Trial>) -> Result<Batch> {
        let mut done = Batch::default();
        // How many of the first trials passed in a worker that was lost before it could say so.
        let mut again = 0;
        while !trials.is_empty() && !self.is_over() {
            let asked = if again > 0 { &trials[..again] } else { &trials };
            let records = match self.ask(&mut station.supervisor, asked)? {
                Answer::Reply(Reply::Batch(part)) => {
                    trials.drain(..part.records.len());
                    done.counts.merge(part.counts);
                    // They have brought this worker just as near to its end.
                    if again == part.records.len() {
                        station.supervisor.dismiss();
                    }
                    again = again.saturating_sub(part.records.len());
                    part.records
                }
                Answer::Lost(position, symptom) => {
                    trials[..position]
                        .iter()
                        .for_each(|it| station.pasts[it.subject].push(it.case));
                    again = position;
                    let (trial, outcome) = (trials.remove(position), symptom.into());
                    // The case went with its worker, so it may have had any feature.
                    let (features, past) = (Features::all(), Past::default());
                    vec![Record { trial, outcome, nanos: 0, features, past }]
                }
                _ => break,
            };
            for mut record in records {
                let Trial { case, subject } = record.trial;
                if let Outcome::Failed(symptom) = &record.outcome {
                    self.timeouts.fetch_add(symptom.timed_out.into(), Relaxed);
                    record.outcome = record.outcome.on_target(self.pool.plan.target_name(case));
                    record.past = station.pasts[subject].clone();
                }
                station.pasts[subject].push(case);
                done.records.push(record);
            }
            if !station.supervisor.has_worker() {
                station.pasts.fill(Past::default());
            }
        }
        done.records.sort_by_key(|record| record.trial);
        Ok(done)
    }

    fn ask(&self, supervisor: &mut Supervisor, trials: &[Trial]) -> Result<Answer> {
        let Pool { plan, subjects, limits, count_features, .. } = self.pool;
        let size = plan.size.unwrap_or(0);
        let request = Request::Batch {
            plan: plan.clone(),
            subjects: subjects.clone(),
            trials: trials.to_vec(),
            count_features: *count_features,
            allowed: limits.allowance(Step::Allocating, size, Timeout::Full),
        };
        supervisor.ask(&request, &|Crumb(step, position)| {
            let subject = &subjects[trials.get(position).map_or(0, |trial| trial.subject)];
            limits.wait(&subject.source, step, size, Timeout::Full)
        })
    }
}
