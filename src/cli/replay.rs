//! `regproof replay`: runs saved cases again. It is red for as long as one of them fails.

use super::Status;
use super::options::{self, Allocators, LimitArgs};
use super::saved::{self, Saved};
use crate::campaign::{Outcome, Registry, Supervisor};
use crate::explain::describe_symptom;
use crate::fuzz_targets::OwnCheck;
use crate::subject::Subject;
use crate::terminal::{Colour, note, printable};
use anyhow::{Result, ensure};
use serde_json::json;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Rerun saved cases, by default each on the allocator that it names
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    allocators: Allocators,
    /// Print a line of JSON for each case and allocator
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
    /// Findings, other `.rp` files, libFuzzer artifacts, folders of those, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: &Args, registry: &Registry, out: &mut dyn Write) -> Result<Status> {
    let mut supervisor = Supervisor::new(args.limits.limits());
    let usual = options::describe(&args.allocators.or_defaults(registry), &mut supervisor)?;
    let mut status = None;
    for path in saved::files(&args.paths)? {
        if let Some((check, bytes)) = OwnCheck::of_file(&path) {
            status = status.max(Some(replay_own(&path, check, &bytes, args.json, out)?));
            continue;
        }
        let loaded = Saved::read(&path, registry).and_then(|saved| {
            let subjects = match args.allocators.chosen().is_empty() {
                true => saved.subjects(&usual, &mut supervisor)?,
                false => usual.clone(),
            };
            Ok((saved, subjects))
        });
        match loaded {
            Ok((saved, subjects)) => {
                for subject in &subjects {
                    status = status.max(replay(&saved, subject, &mut supervisor, args.json, out)?);
                }
            }
            Err(error) => {
                note(format_args!("{error:#}"));
                status = Some(Status::Malformed);
            }
        }
    }
    ensure!(status.is_some(), "nothing was checked: no case is within an allocator's contract");
    Ok(status.unwrap_or(Status::Success))
}

/// Runs an input of one of the fuzz targets that test regproof itself.
fn replay_own(
    path: &Path,
    check: OwnCheck,
    bytes: &[u8],
    json: bool,
    out: &mut dyn Write,
) -> Result<Status> {
    let (file, name) = (path.display().to_string(), check.name());
    let message = check.run(bytes).map(|complaint| complaint.message());
    let verdict = if message.is_some() { "bug" } else { "passed" };
    match (json, &message) {
        (true, _) => {
            let row =
                json!({ "file": file, "check": name, "verdict": verdict, "message": message });
            writeln!(out, "{row}")?
        }
        (_, Some(it)) => writeln!(out, "{}: {name}: a bug in regproof: {it}", printable(&file))?,
        (_, None) => writeln!(out, "{}: {name}: {verdict}", printable(&file))?,
    }
    Ok(if message.is_some() { Status::Wrong } else { Status::Success })
}

/// None if no case was checked.
fn replay(
    saved: &Saved,
    subject: &Subject,
    supervisor: &mut Supervisor,
    json: bool,
    out: &mut dyn Write,
) -> Result<Option<Status>> {
    let (file, allocator) = (&saved.name, &subject.name);
    let (cases, mut status) = (saved.cases_for(subject), None);
    if cases.is_empty() {
        note(format_args!("{file}: skipped: it has features that {allocator} does not declare"));
    }
    for case in cases {
        let Some(outcome) = saved.run(subject, &case, supervisor)? else { break };
        let (verdict, message, text, result) = match &outcome {
            Outcome::Proved { .. } => ("proved", None, "proved\n".into(), Some(Status::Success)),
            Outcome::Skipped(why) => {
                // To call a finding's case unsupported is no fix.
                let is_finding = saved.header.seen.is_some() && saved.is_of(subject);
                if is_finding {
                    note(format_args!(
                        "{file}: nothing was checked: {allocator} now calls its own finding unsupported"
                    ));
                }
                (
                    "skipped",
                    Some(why),
                    format!("skipped: {}\n", printable(why)),
                    is_finding.then_some(Status::Malformed),
                )
            }
            Outcome::Failed(it) => (
                it.kind.name(),
                Some(&it.message),
                describe_symptom(Some(&case), it, Colour::of_standard_output()).to_string(),
                Some(it.kind.into()),
            ),
        };
        let function = &case.function.name;
        if json {
            let row = json!({
                "file": file, "function": function, "allocator": allocator, "verdict": verdict, "message": message,
            });
            writeln!(out, "{row}")?;
        } else {
            write!(out, "{}: {text}", printable(&format!("{file}: {function}: {allocator}")))?;
        }
        status = status.max(result);
    }
    Ok(status)
}
