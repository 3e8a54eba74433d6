//! `regproof compare`: tabulates what allocators' spill code costs on the same functions.

use super::Status;
use super::input::each_function;
use super::options::{self, Allocators, Workload};
use crate::campaign::{Extent, Registry};
use crate::report::Comparison;
use crate::subject::Subject;
use crate::{Case, Feature, Features};
use anyhow::{Result, ensure};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;

const LEGEND: &str = "\
w.: weighted by 10 for each loop around it, up to four. /NAME: weighted loads and stores as a
ratio to NAME's. mean/NAME: that ratio for each function, averaged.";

/// Compare allocators' spills, reloads, moves and time on the same functions
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    allocators: Allocators,
    /// The same seed gives the same functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The number of functions
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,
    /// Print one line of JSON for each table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workload: Workload,
    /// `.rp` files to use instead of random functions, or - for standard input
    #[arg(value_name = "FILE", conflicts_with_all = ["seed", "cases", "targets", "size"])]
    files: Vec<PathBuf>,
}

pub(super) fn run(args: &Args, registry: &Registry, out: &mut dyn Write) -> Result<Status> {
    let mut given = Vec::new();
    let status = each_function(&args.files, |_, target, function| {
        given.push(Case::new(target.clone(), function.stripped()));
        Ok(Status::Success)
    })?;
    if status != Status::Success {
        return Ok(status);
    }
    let groups = match args.allocators.chosen() {
        chosen if !chosen.is_empty() => vec![chosen],
        _ => vec![registry.native(), [registry.native(), registry.adapted()].concat()],
    };
    let mut compared = false;
    for sources in groups {
        let subjects = options::describe(&sources, &mut args.workload.supervisor())?;
        let comparison = match given.is_empty() {
            true => on_random_functions(args, subjects)?,
            false => on_given_functions(args, &subjects, &given)?,
        };
        compared |= !comparison.is_empty();
        match args.json {
            true => writeln!(out, "{}", comparison.json())?,
            false => write!(out, "{comparison}")?,
        }
    }
    if !args.json {
        writeln!(out, "{LEGEND}")?;
    }
    ensure!(compared, "there is no function that every allocator got proved");
    Ok(Status::Success)
}

fn on_random_functions(args: &Args, mut subjects: Vec<Subject>) -> Result<Comparison> {
    let common =
        subjects.iter().map(|it| it.features).fold(Features::latest(), Features::intersection);
    subjects.iter_mut().for_each(|subject| subject.features = common);
    let title = format!("With {} of {} features", common.iter().count(), Feature::ALL.len());
    let mut comparison = Comparison::new(title, &subjects);
    let pool = args.workload.pool(subjects, args.seed, Extent::Cases(args.cases))?;
    pool.run(&pool.progress_bar(), |batch| {
        for records in batch.records.chunk_by(|a, b| a.trial.case == b.trial.case) {
            comparison.add(&records.iter().map(|record| &record.outcome).collect::<Vec<_>>());
        }
        ControlFlow::Continue(())
    })?;
    Ok(comparison)
}

fn on_given_functions(args: &Args, subjects: &[Subject], cases: &[Case]) -> Result<Comparison> {
    let mut comparison = Comparison::new("From the files".into(), subjects);
    let mut supervisor = args.workload.supervisor();
    for case in cases {
        let outcomes = subjects.iter().map(|subject| supervisor.run(&subject.source, case));
        let outcomes = outcomes.collect::<Result<Vec<_>>>()?;
        comparison.add(&outcomes.iter().flatten().collect::<Vec<_>>());
    }
    Ok(comparison)
}
