//! `regproof fuzz`: the campaign.

use super::options::{self, Allocators, Workload};
use super::{Status, output};
use crate::campaign::{Extent, Hunt, Registry, Shard, interrupt};
use crate::report::{CampaignReport, write_index};
use crate::terminal::note;
use anyhow::{Result, bail, ensure};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Run allocators on random functions, and prove each result
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    allocators: Allocators,
    /// The same seed gives the same cases [default: from the clock]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run this many cases for each allocator
    #[arg(long, value_name = "N", conflicts_with = "time", value_parser = clap::value_parser!(u64).range(1..))]
    cases: Option<u64>,
    /// Run for this long, such as 60s or 8h
    #[arg(long, default_value = "10s", value_parser = options::duration)]
    time: Duration,
    /// Run part I of N. Merge the shards' findings by copying
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// The folder for findings
    #[arg(long, value_name = "DIR", default_value = "findings")]
    out: PathBuf,
    /// Count each feature, each code path in our allocators, and each prover's proofs
    #[arg(long)]
    stats: bool,
    /// Also write index.html, with charts and a page for each finding
    #[arg(long)]
    html: bool,
    /// Print the summary as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workload: Workload,
}

pub(super) fn run(args: &Args, registry: &Registry, out: &mut dyn Write) -> Result<Status> {
    output::check_folder("--out", &args.out)?;
    let sources = args.allocators.or_defaults(registry);
    let subjects = options::describe(&sources, &mut args.workload.supervisor())?;
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos().into();
    let extent = args.cases.map_or(Extent::Time(args.time), Extent::Cases);
    let mut pool = args.workload.pool(subjects, args.seed.unwrap_or_else(now), extent)?;
    (pool.shard, pool.count_features) = (args.shard, args.stats || args.html);
    interrupt::watch()?;
    let summary = Hunt { pool, folder: args.out.clone(), known: Vec::new() }.run()?;
    let report = CampaignReport { summary: &summary, stats: args.stats };
    match args.json {
        true => writeln!(out, "{}", report.json())?,
        false => write!(out, "{report}")?,
    }
    if args.html {
        note(format_args!("wrote {}", write_index(&summary, &args.out)?.display()));
    }
    let status = summary.findings.iter().map(|finding| Status::from(finding.symptom.kind)).max();
    let proved = summary.tallies.iter().any(|tally| tally.proved > 0);
    ensure!(proved || status.is_some(), "the campaign checked nothing");
    let mut tallies = summary.tallies.iter().filter(|_| status.is_none());
    if let Some(idle) = tallies.find(|tally| tally.skipped > 0 && tally.proved == 0) {
        bail!("{} called every case unsupported", idle.allocator);
    }
    Ok(status.unwrap_or(Status::Success))
}
