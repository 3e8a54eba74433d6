//! `regproof reduce`: shrinks one case, keeping a listing's fault, an allocator's failure or a
//! command's interest.

use super::input::{Input, read_bytes};
use super::options::{self, Allocators, LimitArgs};
use super::pairs::Pairs;
use super::saved::Saved;
use super::{Status, artifact, output, witness};
use crate::Case;
use crate::adapters::command::command_of;
use crate::campaign::{
    Finding, Header, Outcome, Purpose, Registry, Supervisor, interrupt, size_of_case,
    write_atomically,
};
use crate::child::{GLANCE, descendants};
use crate::fuzz_targets::OwnCheck;
use crate::reduce::dumps::{self, Fault};
use crate::reduce::{self, Scope};
use crate::subject::Symptom;
use crate::terminal::note;
use anyhow::{Context, Result, bail, ensure};
use regproof_verify::{Dumps, check, has_pairs};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

/// Reduce a failing case. Ctrl-C gives the smallest so far
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    allocators: Allocators,
    /// An interestingness test: it gets a file as its last argument, and exits 0 to keep it
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["names", "commands", "timeout", "memory"])]
    test: Option<String>,
    /// Write the result here instead of to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The dump from before a pass; FILE is then the dump from after it
    #[arg(long, value_name = "OLD", conflicts_with_all = ["names", "commands"])]
    before: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArgs,
    /// A `.rp` file, a libFuzzer artifact, a file that LLVM miscompiles, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    llvm: super::llvm::Choice,
}

pub(super) fn run(args: &Args, registry: &Registry, out: &mut dyn Write) -> Result<Status> {
    args.out.iter().try_for_each(|path| output::prepare_file("--out", path))?;
    let bytes = read_bytes(&args.file)?;
    let read = || Input::from_bytes(&args.file, bytes.clone());
    let are_dumps = args.before.is_some() || str::from_utf8(&bytes).is_ok_and(has_pairs);
    let text = match &args.test {
        None if witness::is_for_llvm(&args.file) => {
            let toolchain = args.llvm.toolchain()?;
            let whole = witness::of_file(&toolchain, &args.file, &args.llvm)?;
            let reduced = whole.reduced(options::cores())?;
            let [from, to] = [&whole, &reduced].map(|it| it.text.lines().count());
            note(format_args!("reduced from {from} lines to {to}"));
            witness::text(&reduced)
        }
        test if are_dumps => {
            let before = args.before.as_deref().map(Input::read).transpose()?;
            smallest_pair(Pairs::new(before.as_ref(), &read()?), test.as_deref())?
        }
        Some(test) => keeping_interest(&read()?, test)?,
        None => witness::refuse_foreign(&args.file)
            .and_then(|()| keeping_failure(args, bytes, registry))?,
    };
    match &args.out {
        Some(path) => write_atomically(path, &text).with_context(|| path.display().to_string())?,
        None => out.write_all(text.as_bytes())?,
    }
    Ok(Status::Success)
}

fn report(before: &Case, after: &Case) {
    note(format_args!(
        "reduced from {} instructions to {}",
        size_of_case(before),
        size_of_case(after)
    ));
}

/// Reduces the first failure in the file, and gives it as a finding.
fn keeping_failure(args: &Args, bytes: Vec<u8>, registry: &Registry) -> Result<String> {
    if let Some((check, bytes)) = OwnCheck::of_file(&args.file) {
        let (file, name) = (args.file.display(), check.name());
        let reduced = check.run_and_reduce(&bytes).map(|complaint| complaint.to_string());
        return reduced
            .with_context(|| format!("{file}: there is nothing to reduce: `{name}` passes"));
    }
    if args.allocators.chosen().is_empty()
        && let Some(text) = keeping_fault(&args.file, &bytes)?
    {
        return Ok(text);
    }
    let saved = Saved::of_bytes(&args.file, bytes, registry)?;
    let mut supervisor = Supervisor::new(args.limits.limits());
    let mut subjects = options::describe(&args.allocators.or_defaults(registry), &mut supervisor)?;
    if args.allocators.chosen().is_empty() {
        subjects = saved.subjects(&subjects, &mut supervisor)?;
    }
    for subject in &subjects {
        for case in saved.cases_for(subject) {
            let outcome = saved.run(subject, &case, &mut supervisor)?;
            let Some(symptom) = outcome.and_then(Outcome::symptom) else { continue };
            let (file, allocator) = (&saved.name, &subject.name);
            ensure!(
                saved.earlier.is_empty(),
                "{file}: its failure depends on what came before, so its case cannot be reduced alone"
            );
            ensure!(
                !saved.is_of(subject)
                    || saved.still_shows(&case, &symptom)
                    || !args.allocators.chosen().is_empty(),
                "{file}: {allocator} no longer fails as the file says; to reduce this failure, name the allocator: {symptom}"
            );
            interrupt::watch()?;
            let reduced =
                supervisor.shrink(subject, (&case, &symptom), Purpose::Reading, &|| false);
            ensure!(reduced.is_some() || !interrupt::requested(), "interrupted");
            let reduced = reduced.context("the case does not fail in the same way twice")?;
            report(&case, &reduced.case);
            let options = args.limits.limits().options();
            let finding = Finding { options, ..Finding::of_reduced(subject, reduced) };
            let name = args.out.as_deref().and_then(Path::file_name).map(|it| it.to_string_lossy());
            return Ok(finding.text(&finding.replay_command(name.as_deref().unwrap_or("FILE"))));
        }
    }
    let names: Vec<&str> = subjects.iter().map(|subject| &*subject.name).collect();
    bail!("{}: there is nothing to reduce: it does not fail with {}", saved.name, names.join(", "))
}

/// Reduces the first wrong listing in the file, as a listing. None if the file has no listing, or
/// names an allocator that is to make one.
fn keeping_fault(path: &Path, bytes: &[u8]) -> Result<Option<String>> {
    if artifact::is_raw(path, bytes) {
        return Ok(None);
    }
    let input = Input::from_bytes(path, bytes.into())?;
    let file = input.parse()?;
    let mut listings =
        file.functions.into_iter().flatten().filter(reduce::has_allocation).peekable();
    if listings.peek().is_none() || Header::read(&input.text).is_ok_and(|it| it.allocator.is_some())
    {
        return Ok(None);
    }
    let fault = |Case { target, function }: &Case| {
        Some(Symptom::of_failure(target, function, check(target, function).ok()?.failure()?))
    };
    for case in listings.map(|listing| Case::new(file.target.clone(), listing)) {
        if let Some(original) = fault(&case) {
            interrupt::watch()?;
            let keeps = &mut |case: &Case| fault(case).is_some_and(|it| it.is_just_like(&original));
            return Ok(Some(smallest(&case, keeps)));
        }
    }
    bail!(
        "{}: there is nothing to reduce: no listing is wrong, and no allocator is named",
        input.name
    )
}

/// The text of the smallest case that `keeps` accepts, or of the smallest so far after Ctrl-C.
fn smallest(case: &Case, keeps: &mut dyn FnMut(&Case) -> bool) -> String {
    let scope = Scope { must_stop: &interrupt::requested, ..Scope::ALL };
    let smallest = reduce::reduce_within(case, scope, keeps);
    report(case, &smallest);
    smallest.to_string()
}

/// Whether `test` exits with 0 for the file at `path`. Ctrl-C ends it, with all that it started.
fn passes(test: &str, path: &Path) -> Result<bool> {
    let mut command = command_of(test)?;
    command.arg(path).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, began) = (command.spawn()?, Instant::now());
    while !interrupt::requested() {
        if let Some(status) = child.try_wait()? {
            return Ok(status.success());
        }
        std::thread::sleep((began.elapsed() / 8).clamp(GLANCE / 50, GLANCE));
    }
    descendants::kill_with_all(&mut child)?;
    Ok(false)
}

/// Reduces the first function in the file that `test` accepts on its own.
fn keeping_interest(input: &Input, test: &str) -> Result<String> {
    let file = input.parse()?;
    let folder = tempfile::tempdir()?;
    let candidate = folder.path().join("case.rp");
    let accepts = |case: &Case| -> Result<bool> {
        std::fs::write(&candidate, case.to_string())?;
        passes(test, &candidate).with_context(|| format!("cannot run `{test}`"))
    };
    interrupt::watch()?;
    for function in file.functions {
        let case = Case::new(file.target.clone(), function.map_err(|error| input.error(&error))?);
        if accepts(&case)? {
            return Ok(smallest(&case, &mut |case| accepts(case).unwrap_or(false)));
        }
        ensure!(!interrupt::requested(), "interrupted");
    }
    bail!("{}: there is nothing to reduce: `{test}` does not exit with 0 for it", input.name)
}

/// Reduces the first pair that `test` accepts or, without a test, the first that is wrong.
fn smallest_pair(pairs: Pairs, test: Option<&str>) -> Result<String> {
    let ((target, all), folder) = (pairs.parse()?, tempfile::tempdir()?);
    let candidate = folder.path().join("pair.rp");
    let text = |dumps: &Dumps| format!("{}{}", target.header(), dumps.display(&target));
    let accepts = |dumps: &Dumps, test: &str| -> Result<bool> {
        std::fs::write(&candidate, text(dumps))?;
        passes(test, &candidate).with_context(|| format!("cannot run `{test}`"))
    };
    interrupt::watch()?;
    for dumps in all {
        let dumps = dumps?;
        let fault = Fault::of(&target, &dumps);
        if test.map_or(Ok(fault.is_some()), |test| accepts(&dumps, test))? {
            let smallest = dumps::reduce(&dumps, &interrupt::requested, &mut |it| match test {
                Some(test) => it.validate(&target).is_ok() && accepts(it, test).unwrap_or(false),
                None => Fault::of(&target, it) == fault,
            });
            let [from, to] = [&dumps, &smallest].map(dumps::length);
            note(format_args!("reduced from {from} instructions to {to}"));
            return Ok(text(&smallest));
        }
    }
    let cause =
        test.map_or("no pair is wrong".into(), |it| format!("`{it}` exits with 0 for no pair"));
    bail!("{}: there is nothing to reduce: {cause}", pairs.name())
}
