//! `regproof selftest`: hunts each planted fault with the ordinary campaign.
//!
//! The generator is told nothing of the fault. A case counts only if the same allocator without
//! the fault is proved on it, so no other bug can stand in for the planted one.

use super::Status;
use crate::campaign::{Extent, Limits, Machine, Outcome, Plan, Pool, Shard, interrupt};
use crate::faults::{self, FAULTS, Fault};
use crate::subject::{Kind, Subject, Symptom};
use crate::{Allocator, Case, Stats};
use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use regproof_verify::{CrossCheck, cross_check};
use serde::Serialize;
use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;

/// How long the planted hang is waited for. Its host takes a thousandth of that.
const HANG_TIMEOUT: Duration = Duration::from_millis(500);

/// Test the tool itself: check that fuzzing finds each planted allocator bug
#[derive(clap::Args)]
pub(super) struct Args {
    /// Look for only these faults
    #[arg(value_name = "FAULT")]
    faults: Vec<String>,
    /// The same seed gives the same cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Give up on a fault after this many cases
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,
    /// Print a line of JSON for each fault
    #[arg(long)]
    json: bool,
}

/// How the hunt for one fault ended.
#[derive(Serialize)]
struct Hunted {
    fault: &'static str,
    found: bool,
    /// The cases that were run, the one that showed it included.
    cases: u64,
    kind: Kind,
    /// The rule that the listing broke, or the like.
    cause: Option<String>,
    /// The judges that would not pass that listing. A panic or a hang has none.
    judges: Vec<&'static str>,
    mistake: &'static str,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    let chosen = match args.faults.is_empty() {
        true => FAULTS.iter().collect(),
        false => args.faults.iter().map(|name| faults::find(name)).collect::<Result<Vec<_>>>()?,
    };
    let width = chosen.iter().map(|fault| fault.name.len()).max().unwrap_or(0).max("fault".len());
    if !args.json {
        writeln!(out, "{:width$}  found  cases  seen by", "fault")?;
    }
    interrupt::watch()?;
    let (mut counts, mut missed) = (Vec::new(), 0);
    for fault in chosen {
        let hunted = hunt(fault, args)?;
        ensure!(!interrupt::requested(), "interrupted");
        if args.json {
            writeln!(out, "{}", serde_json::to_string(&hunted)?)?;
        } else {
            let (found, seen_by) = match (hunted.found, hunted.kind) {
                (false, _) => ("no", "nobody".into()),
                (true, Kind::Wrong) => ("yes", hunted.judges.join(", ")),
                (true, Kind::Refused) => ("yes", "the check of its core's contract".into()),
                (true, kind) => ("yes", format!("the campaign, as a {}", kind.name())),
            };
            writeln!(out, "{:width$}  {found:5}  {:5}  {seen_by}", hunted.fault, hunted.cases)?;
        }
        missed += usize::from(!hunted.found);
        counts.push(hunted.cases);
    }
    counts.sort_unstable();
    if let (false, Some(worst)) = (args.json, counts.last()) {
        let (all, median) = (counts.len(), counts[counts.len() / 2]);
        writeln!(out, "\nfound {} of {all}; median {median} cases, worst {worst}", all - missed)?;
    }
    Ok(if missed == 0 { Status::Success } else { Status::Wrong })
}

fn hunt(fault: &'static Fault, args: &Args) -> Result<Hunted> {
    let planted = faults::named(fault.name).zip(fault.host());
    let (faulty, host) = planted.with_context(|| format!("`{}` has no host", fault.name))?;
    let timeout = (fault.kind() == Kind::Hang).then_some(HANG_TIMEOUT);
    let pool = Pool {
        plan: Plan { seed: args.seed, machines: Machine::all(), size: None },
        subjects: vec![Subject::linked(&*faulty)],
        extent: Extent::Cases(args.cases),
        shard: Shard::WHOLE,
        // Most faults show in the first batch, so more workers would only run cases in vain.
        jobs: 1,
        limits: Limits::new(timeout, Limits::MEMORY_MIB),
        count_features: false,
        most_timeouts: None,
    };
    let (name, kind, mistake) = (fault.name, fault.kind(), fault.summary);
    let mut hunted =
        Hunted { fault: name, found: false, cases: 0, kind, cause: None, judges: vec![], mistake };
    let cases = pool.plan.cases()?;
    pool.run(&ProgressBar::hidden(), |batch| {
        for record in batch.records {
            hunted.cases += 1;
            let failure = Outcome::symptom(record.outcome).filter(|symptom| symptom.kind == kind);
            let Some(Symptom { cause, .. }) = failure else { continue };
            let case = cases.get(record.trial.case, faulty.features());
            if !judged(&*host, &case).is_some_and(|checked| checked.verdict.is_proved()) {
                continue;
            }
            if kind == Kind::Wrong {
                let Some(checked) = judged(&*faulty, &case) else { continue };
                hunted.judges = checked.objectors.iter().map(|judge| judge.name()).collect();
            }
            (hunted.found, hunted.cause) = (true, Some(cause));
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    })?;
    Ok(hunted)
}

/// What all the judges make of an allocator's listing. None if it gives none that is well formed.
fn judged(allocator: &dyn Allocator, Case { target, function }: &Case) -> Option<CrossCheck> {
    let listing = allocator.allocate(target, function, &mut Stats::default()).ok()?;
    cross_check(target, Some(function), &listing, 0).ok()
}
