//! `regproof mutate`: tests the judges on right listings with one change in each.

use super::Status;
use super::options::cores;
use crate::campaign::write_atomically;
use crate::mutate::trial::{Observer, Oddity, Report, Tally, Trial};
use crate::report::Table;
use crate::terminal::{note, printable};
use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use indicatif::ProgressBar;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most files that a run saves of contradictions, and again of undecided mutants.
const MOST_SAVED: u64 = 100;

/// Test the tool itself: mutate proved listings, and cross-check the provers and the interpreter
#[derive(clap::Args)]
pub(super) struct Args {
    /// Check this many mutants
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u64).range(1..=1 << 48))]
    cases: u64,
    /// The same seed gives the same mutants
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::from(1..=1024))]
    jobs: Option<usize>,
    /// The approximate number of instructions per function [default: it varies]
    #[arg(long, value_name = "INSTS", value_parser = super::options::size())]
    size: Option<usize>,
    /// Only delete, move or redirect one spill, reload or move
    #[arg(long)]
    edits_only: bool,
    /// Mutate pairs of dumps, including their CFGs and instruction order
    #[arg(long, conflicts_with = "edits_only")]
    pairs: bool,
    /// The folder for contradictions and unknown mutants, up to 100 of each
    #[arg(long, value_name = "DIR", default_value = "findings")]
    out: PathBuf,
    /// Print the summary as one line of JSON
    #[arg(long)]
    json: bool,
}

struct Saver<'a> {
    args: &'a Args,
    bar: ProgressBar,
    contradictions: AtomicU64,
    unknowns: AtomicU64,
}

impl Observer for Saver<'_> {
    fn advance(&self, mutants: u64) {
        self.bar.inc(mutants);
    }

    fn notice(&self, oddity: Oddity) {
        let (kind, count) = match oddity.is_contradiction {
            true => ("contradiction", &self.contradictions),
            false => ("unknown", &self.unknowns),
        };
        if count.fetch_add(1, Relaxed) >= MOST_SAVED {
            return;
        }
        let Args { out, seed, edits_only, pairs, .. } = self.args;
        let mix = match (edits_only, pairs) {
            (true, _) => "edit",
            (_, true) => "pair",
            _ => "mutant",
        };
        let path = out.join(format!("{kind}-{mix}-{seed}-{}.rp", oddity.index));
        let text = format!("; {}\n{}", printable(&oddity.note), oddity.text);
        let said = match std::fs::create_dir_all(out).and_then(|()| write_atomically(&path, &text))
        {
            Ok(()) => format!("{}: {}", path.display(), oddity.note),
            Err(error) => format!("{} is not saved: {error:#}", path.display()),
        };
        self.bar.suspend(|| note(said));
    }
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    ensure!(!args.out.is_file(), "--out {} is a file, not a folder", args.out.display());
    let bar = ProgressBar::new(args.cases);
    let saver = Saver { args, bar, contradictions: 0.into(), unknowns: 0.into() };
    let trial = Trial {
        seed: args.seed,
        mutants: args.cases,
        size: args.size,
        edits_only: args.edits_only,
        pairs: args.pairs,
    };
    let report = trial.run(args.jobs.unwrap_or_else(cores), &saver);
    saver.bar.finish_and_clear();
    let total = report.total();
    match args.json {
        true => writeln!(out, "{}", json(args.seed, &report)?)?,
        false => write!(out, "{}", table(&report))?,
    }
    if report.unproved > 0 {
        let count = report.unproved;
        note(format_args!("{count} functions got no proved listing: `regproof fuzz` shows why"));
    }
    if report.unpaired > 0 {
        let (count, all) = (report.unpaired, report.unpaired + report.listings);
        note(format_args!("{count} of {all} listings gave no proved pair, and were passed over"));
    }
    ensure!(total.mutants == args.cases, "only {} mutants could be made", total.mutants);
    Ok(if total.contradictions == 0 { Status::Success } else { Status::Wrong })
}

fn json(seed: u64, report: &Report) -> Result<serde_json::Value> {
    let mut line = serde_json::to_value(report.total())?;
    line["seed"] = seed.into();
    line["listings"] = report.listings.into();
    line["unproved_listings"] = report.unproved.into();
    line["unpaired_listings"] = report.unpaired.into();
    line["mutations"] = serde_json::to_value(&report.by_mutation)?;
    Ok(line)
}

fn table(report: &Report) -> Table {
    let headings = ["mutants", "past the rules", "proved", "wrong", "unknown", "contradictions"];
    let mut table = Table::new(["mutation"].into_iter().chain(headings));
    let total = report.total();
    for (mutation, tally) in report.by_mutation.iter().chain([(&"all", &total)]) {
        let Tally { mutants, past_rules, proved, wrong, unknown, contradictions } = *tally;
        table.row(mutation, [mutants, past_rules, proved, wrong, unknown, contradictions]);
    }
    table
}
