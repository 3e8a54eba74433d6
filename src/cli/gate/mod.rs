//! `regproof gate`: replays the corpus and runs a fixed campaign, for CI.
//!
//! A known finding is a saved case, not a signature. Its signature is taken afresh on each run, so
//! the list outlives changes to the allocator's line numbers and to regproof's grouping.
//!
//! Invariant: it passes only if it ran to its end, and nothing that it writes makes a later run pass.

mod corpus;

use super::options::{self, Allocators, Workload};
use super::saved::{self, Saved, UNACCEPTED};
use super::{Status, output};
use crate::campaign::{
    Extent, Finding, Hunt, Registry, Supervisor, Tally, interrupt, write_atomically,
};
use crate::report::{Check, GateReport, State};
use crate::subject::{Kind, Subject};
use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::path::{Path, PathBuf};

const CORPUS: &str = "corpus";
/// The share of its cases that an allocator must get proved, however many known findings take.
const FEWEST_PROVED_PERCENT: u64 = 10;
/// Each hang takes the whole time limit. Unless one is known, the gate has failed and ends after so many.
const MOST_TIMEOUTS: u64 = 10;

/// For CI: replay the corpus and fuzz from a fixed seed, with the same result on every machine
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    allocators: Allocators,
    /// Saved cases, each of which must match its `expected:` line [default: corpus]
    #[arg(long, value_name = "PATH")]
    corpus: Vec<PathBuf>,
    /// Known findings, which are expected to fail
    #[arg(long, value_name = "PATH")]
    known: Vec<PathBuf>,
    /// Do not fail on cases whose verdict is unknown
    #[arg(long)]
    allow_unknown: bool,
    /// The share of each allocator's generated cases that must be proved
    ///
    /// By default 10, and no fewer cases than are skipped or unknown.
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u64).range(..=100))]
    min_proved: Option<u64>,
    /// The seed of the generated cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The number of generated cases for each allocator
    #[arg(long, value_name = "N", default_value_t = 2000)]
    cases: u64,
    /// The folder for findings
    #[arg(long, value_name = "DIR", default_value = "findings")]
    out: PathBuf,
    /// Write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print annotations for GitHub Actions first
    #[arg(long)]
    github: bool,
    /// Print the result as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workload: Workload,
}

pub(super) fn run(args: &Args, registry: &Registry, out: &mut dyn Write) -> Result<Status> {
    output::check_folder("--out", &args.out)?;
    if let Some(path) = &args.junit {
        output::prepare_file("--junit", path)?;
        // Should this run end in an error, an earlier one's report must not stand for it.
        let _ = std::fs::remove_file(path);
    }
    interrupt::watch()?;
    let mut gate = Gate::new(args);
    let (result, interrupted) = (gate.run(registry), interrupt::requested());
    if !interrupted {
        result?;
        ensure!(!gate.checks.is_empty(), "the gate checked nothing");
    }
    let failed = gate.checks.iter().filter(|check| check.state == State::Failed);
    let status =
        failed.map(|it| it.symptom.as_ref().map_or(Status::Wrong, |it| it.kind.into())).max();
    let Gate { mut checks, replayed, findings, tallies, .. } = gate;
    if interrupted {
        let remark = "interrupted before it had checked everything".into();
        checks.push(Check::passed("all allocators", "the whole run".into()).failed(remark));
    }
    let report = GateReport { checks, replayed, findings, tallies, interrupted };
    if let Some(path) = &args.junit {
        write_atomically(path, &report.junit()?).with_context(|| path.display().to_string())?;
    }
    if args.github {
        write!(out, "{}", report.annotations())?;
    }
    match args.json {
        true => writeln!(out, "{}", report.json())?,
        false => write!(out, "{report}")?,
    }
    for Tally { allocator, cases, skipped, .. } in report.tallies.iter().filter(|it| it.cases > 0) {
        ensure!(skipped < cases, "{allocator} called every case unsupported");
    }
    Ok(status.unwrap_or(if interrupted { Status::Malformed } else { Status::Success }))
}

struct Gate<'a> {
    args: &'a Args,
    supervisor: Supervisor,
    checks: Vec<Check>,
    /// The number of checks that are of saved cases. They come first.
    replayed: usize,
    /// The known findings that still happen.
    known: Vec<Finding>,
    findings: Vec<Finding>,
    tallies: Vec<Tally>,
}

impl<'a> Gate<'a> {
    fn new(args: &'a Args) -> Self {
        let (supervisor, checks) = (args.workload.supervisor(), Vec::new());
        let (known, findings, tallies) = (Vec::new(), Vec::new(), Vec::new());
        Self { args, supervisor, checks, replayed: 0, known, findings, tallies }
    }

    fn run(&mut self, registry: &Registry) -> Result<()> {
        let args = self.args;
        let subjects =
            options::describe(&args.allocators.or_defaults(registry), &mut self.supervisor)?;
        let default = [PathBuf::from(CORPUS)];
        let use_default = args.corpus.is_empty() && Path::new(CORPUS).is_dir();
        let known = saved::known_files(&args.known)?;
        let mut corpus = saved::files(if use_default { &default } else { &args.corpus })?;
        let resolved = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        let listed: Vec<PathBuf> = known.iter().map(resolved).collect();
        corpus.retain(|path| !listed.contains(&resolved(path)));
        for (paths, listed) in [(corpus, false), (known, true)] {
            for path in paths {
                self.replay(&Saved::read(&path, registry)?, listed, &subjects)?;
                self.replayed = self.checks.len();
            }
        }
        self.campaign(subjects)
    }

    fn state_of_failure(&self, kind: Kind, is_known: bool) -> State {
        let allowed = kind == Kind::Unknown && self.args.allow_unknown;
        if is_known || allowed { State::Known } else { State::Failed }
    }

    fn campaign(&mut self, subjects: Vec<Subject>) -> Result<()> {
        let args = self.args;
        let mut pool = args.workload.pool(subjects, args.seed, Extent::Cases(args.cases))?;
        let known = std::mem::take(&mut self.known);
        pool.most_timeouts = known.iter().all(|it| !it.symptom.timed_out).then_some(MOST_TIMEOUTS);
        let is_known = saved::has_known_folder(&args.known, &output::nearest_existing(&args.out)?);
        let folder = if is_known { args.out.join(UNACCEPTED) } else { args.out.clone() };
        let summary = Hunt { pool, folder, known }.run()?;
        for tally in summary.tallies.iter().filter(|_| args.cases > 0) {
            let first = self.checks.len();
            let findings = summary.findings.iter().filter(|it| it.subject.name == tally.allocator);
            findings.for_each(|finding| self.add_finding(finding));
            let own = &self.checks[first..];
            let whole =
                Check::passed(&tally.allocator, format!("campaign from seed {}", args.seed));
            let has_failed = own.iter().any(|check| check.state == State::Failed);
            match self.shortfall(tally) {
                _ if has_failed || summary.interrupted => {}
                Some(remark) => self.checks.push(whole.failed(remark)),
                None if own.is_empty() => self.checks.push(whole),
                None => {}
            }
        }
        (self.findings, self.tallies) = (summary.findings, summary.tallies);
        Ok(())
    }

    fn add_finding(&mut self, finding: &Finding) {
        if let Some(took) = finding.known_as.and_then(|index| self.checks[index].took.as_mut()) {
            *took += finding.hits;
        }
        self.checks.push(Check {
            file: finding.file.as_ref().map(|file| file.display().to_string()),
            state: self.state_of_failure(finding.symptom.kind, finding.known_as.is_some()),
            symptom: Some(finding.symptom.clone()),
            case: finding.case.clone(),
            ..Check::passed(&finding.subject.name, finding.signature.to_string())
        });
    }

    /// Why a campaign without new findings shows too little to pass.
    fn shortfall(&self, tally: &Tally) -> Option<String> {
        let Tally { cases, proved, skipped, .. } = *tally;
        if cases < self.args.cases {
            return Some(format!(
                "ended after {cases} cases, since {MOST_TIMEOUTS} had no answer in time"
            ));
        }
        let undecided = skipped + tally.failed(Kind::Unknown);
        let fewest = |percent: u64| cases.saturating_mul(percent).div_ceil(100);
        let needed =
            self.args.min_proved.map_or(fewest(FEWEST_PROVED_PERCENT).max(undecided), fewest);
        (proved < needed).then(|| {
            format!("only {proved} of {cases} cases are proved, and {skipped} skipped; --min-proved allows fewer")
        })
    }
}
