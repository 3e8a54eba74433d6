//! A whole campaign: runs a pool, adds up its results, and gives its failures to the triage.

use super::triage::{Failure, Triage};
use super::wire::Counts;
use super::{Extent, Finding, Outcome, Pool, Store, Supervisor, interrupt};
use crate::subject::{Cost, Kind};
use anyhow::Result;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A campaign that is ready to run.
pub(crate) struct Hunt {
    pub(crate) pool: Pool,
    /// Where findings are saved. It is made when the first one is.
    pub(crate) folder: PathBuf,
    /// Findings that are not to be saved again. Those that take no failure are left out of the summary.
    pub(crate) known: Vec<Finding>,
}

/// One allocator's results.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) allocator: String,
    pub(crate) cases: u64,
    pub(crate) proved: u64,
    pub(crate) skipped: u64,
    failed: BTreeMap<Kind, u64>,
    /// Of the listings that were proved.
    pub(crate) cost: Cost,
    /// The time to generate, allocate and judge its cases, on one core.
    busy: Duration,
}

impl Tally {
    pub(crate) fn failed(&self, kind: Kind) -> u64 {
        self.failed.get(&kind).copied().unwrap_or(0)
    }

    pub(crate) fn cases_per_second(&self) -> u64 {
        if self.busy.is_zero() { 0 } else { (self.cases as f64 / self.busy.as_secs_f64()) as u64 }
    }
}

/// What a campaign found.
pub(crate) struct Summary {
    pub(crate) seed: u64,
    /// In the order of the subjects.
    pub(crate) tallies: Vec<Tally>,
    /// In the order of their signatures.
    pub(crate) findings: Vec<Finding>,
    pub(crate) counts: Counts,
    pub(crate) elapsed: Duration,
    pub(crate) interrupted: bool,
}

impl Summary {
    /// The cases of all allocators together.
    pub(crate) fn cases(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.cases).sum()
    }
}

impl Hunt {
    pub(crate) fn run(self) -> Result<Summary> {
        let Pool { plan, subjects, extent, limits, .. } = &self.pool;
        let (began, bar) = (Instant::now(), self.pool.progress_bar());
        let time = match *extent {
            Extent::Time(time) => Some(time),
            Extent::Cases(_) => None,
        };
        let (supervisor, store) = (Supervisor::new(*limits), Store::new(self.folder));
        let mut triage = Triage::new(plan.cases()?, supervisor, store, time, &bar);
        triage.findings = self.known;
        let named =
            subjects.iter().map(|it| Tally { allocator: it.name.clone(), ..Tally::default() });
        let (mut tallies, mut counts) = (named.collect::<Vec<_>>(), Counts::default());
        self.pool.run(&bar, |batch| {
            counts.merge(batch.counts);
            for record in batch.records {
                let (subject, case) = (&subjects[record.trial.subject], record.trial.case);
                let tally = &mut tallies[record.trial.subject];
                tally.cases += 1;
                tally.busy += Duration::from_nanos(record.nanos);
                match record.outcome {
                    Outcome::Proved { cost, .. } => {
                        tally.proved += 1;
                        tally.cost += cost;
                    }
                    Outcome::Skipped(_) => tally.skipped += 1,
                    Outcome::Failed(symptom) => {
                        *tally.failed.entry(symptom.kind).or_default() += 1;
                        let (symptom, features, past) = (*symptom, record.features, record.past);
                        triage.consider(Failure { subject, case, symptom, features, past });
                    }
                }
            }
            let cases: u64 = tallies.iter().map(|tally| tally.cases).sum();
            let findings = triage.findings.iter().filter(|it| it.hits > 0).count();
            bar.set_message(format!("{cases} cases, {findings} findings"));
            ControlFlow::Continue(())
        })?;
        let mut findings = triage.findings;
        findings.retain(|finding| finding.hits > 0);
        findings.sort_by_cached_key(|finding| finding.signature.to_string());
        let (elapsed, interrupted) = (began.elapsed(), interrupt::requested());
        Ok(Summary { seed: plan.seed, tallies, findings, counts, elapsed, interrupted })
    }
}
