//! `regproof report`: writes a bug report for a compiler's or an allocator's maintainers.

use super::llvm::Choice;
use super::options::{Allocators, LimitArgs, cores, describe};
use super::saved::Saved;
use super::{Status, output, witness};
use crate::bridge::{Confirmation, Fault};
use crate::campaign::{Outcome, Registry, Supervisor, write_atomically};
use crate::go;
use crate::report::bug::{Bug, Evidence};
use crate::subject::{Kind, Subject, Symptom};
use crate::terminal::note;
use anyhow::{Context, Result, bail};
use std::io::Write;
use std::path::{Path, PathBuf};

/// Reduce a miscompile, and write a self-contained bug report in Markdown
#[derive(clap::Args)]
#[command(after_help = "Examples:
  regproof report foo.c -- -O2 -mtriple=riscv64 > bug.md
  regproof report findings/llvm-greedy-wrong-0123456789.rp --out bug.md")]
pub(super) struct Args {
    #[command(flatten)]
    allocators: Allocators,
    /// Write the report here instead of to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Do not run llvm-reduce on an LLVM module
    #[arg(long)]
    no_reduce: bool,
    #[command(flatten)]
    limits: LimitArgs,
    /// A finding, or a `.ll`, `.bc`, `.mir`, C, C++ or Go file that is miscompiled
    file: PathBuf,
    #[command(flatten)]
    llvm: Choice,
}

pub(super) fn run(args: &Args, registry: &Registry, out: &mut dyn Write) -> Result<Status> {
    args.out.iter().try_for_each(|path| output::prepare_file("--out", path))?;
    let bug = match witness::is_for_llvm(&args.file) {
        true => of_llvm(args, &args.file)?,
        false if args.file.extension().is_some_and(|it| it == "go") => of_go(&args.file)?,
        false => witness::refuse_foreign(&args.file).and_then(|()| of_finding(args, registry))?,
    };
    match &args.out {
        Some(path) => {
            write_atomically(path, &bug.to_string()).with_context(|| path.display().to_string())?
        }
        None => write!(out, "{bug}")?,
    }
    Ok(Status::Success)
}

fn of_llvm(args: &Args, file: &Path) -> Result<Bug> {
    let toolchain = args.llvm.toolchain()?;
    let whole = witness::of_file(&toolchain, file, &args.llvm)?;
    let reduced = (!args.no_reduce).then(|| {
        note("reducing it with llvm-reduce");
        whole.reduced(cores())
    });
    let reduced = reduced.transpose()?;
    let shown = reduced.as_ref().unwrap_or(&whole);
    // The reducer keeps the fault, but not that the function can be run.
    let larger = || {
        whole
            .extracted()
            .ok()
            .flatten()
            .and_then(|it| it.confirm().ok())
            .or_else(|| whole.confirm().ok())
    };
    let confirmation = match shown.confirm() {
        Ok(confirmation) => Ok((confirmation, "this input")),
        Err(cause) => larger().map(|it| (it, "the input before it was reduced")).ok_or(cause),
    };
    let (name, miscompile) = (format!("case.{}", shown.extension), &shown.miscompile);
    Ok(Bug {
        title: format!("Wrong code after {}", miscompile.pass),
        version: format!("LLVM {}", toolchain.version),
        command: Some(shown.command(&name) + " -o -"),
        input: (name, shown.text.clone()),
        legend: None,
        output: Some(("The code that it gives", shown.assembly()?)),
        fault: lines_of(&miscompile.fault),
        rule: Some(miscompile.fault.rule.into()),
        evidence: evidence(confirmation),
    })
}

fn of_go(file: &Path) -> Result<Bug> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let (witness, name) = (go::Witness::find(file)?, "case.go");
    Ok(Bug {
        title: format!("Wrong code after {}", witness.passes),
        version: witness.version().into(),
        command: Some(witness.command(name)),
        input: (name.into(), text),
        legend: None,
        output: Some(("The code that it gives", witness.assembly()?)),
        fault: lines_of(&witness.fault),
        rule: Some(witness.fault.rule.into()),
        evidence: evidence(witness.confirm().map(|it| (it, "this input"))),
    })
}

fn lines_of(fault: &Fault) -> Vec<String> {
    [&fault.message].into_iter().chain(&fault.story).cloned().collect()
}

fn evidence(confirmation: Result<(Confirmation, &'static str)>) -> Evidence {
    match confirmation {
        Ok((it, of)) => Evidence::Run { of, run: it.run, expected: it.expected, actual: it.actual },
        Err(cause) => Evidence::NotRun(format!("{cause:#}")),
    }
}

fn of_finding(args: &Args, registry: &Registry) -> Result<Bug> {
    let (saved, mut supervisor) =
        (Saved::read(&args.file, registry)?, Supervisor::new(args.limits.limits()));
    let mut subjects = describe(&args.allocators.or_defaults(registry), &mut supervisor)?;
    if args.allocators.chosen().is_empty() {
        subjects = saved.subjects(&subjects, &mut supervisor)?;
    }
    for subject in &subjects {
        for case in saved.cases_for(subject) {
            let Some(symptom) =
                saved.run(subject, &case, &mut supervisor)?.and_then(Outcome::symptom)
            else {
                continue;
            };
            let is_llvm = subject.compiler().is_some_and(|it| it.command == "llvm");
            if let Some(input) =
                symptom.input.as_ref().filter(|_| is_llvm && symptom.kind == Kind::Wrong)
            {
                let folder = tempfile::tempdir()?;
                let file = folder.path().join("finding").with_extension(&input.extension);
                std::fs::write(&file, &input.text)?;
                return of_llvm(args, &file);
            }
            return Ok(of_symptom(subject, case.to_string(), symptom));
        }
    }
    bail!("{}: there is nothing to report: it does not fail", saved.name)
}

fn of_symptom(subject: &Subject, case: String, symptom: Symptom) -> Bug {
    const LEGEND: &str = "The target lists the registers and their classes. `%n` is a virtual register, and what \
        follows it in brackets is its constraint. In the allocation, `@` gives an operand's place, `[n]` is a \
        stack slot, and a line with `+` is one that the allocator has inserted.";
    let (input, command, legend) = match (symptom.input.as_deref(), subject.compiler()) {
        (Some(input), Some(compiler)) => {
            let (first, rest) = input.text.split_once('\n').unwrap_or_default();
            let name = format!("case.{}", input.extension);
            ((name.clone(), rest.into()), Some((compiler.plain_command)(first, &name)), None)
        }
        _ => (("the function".into(), case), None, Some(LEGEND)),
    };
    let what = match symptom.kind {
        Kind::Wrong => "Wrong code from",
        Kind::Panic => "A crash of",
        Kind::Hang => "A hang of",
        Kind::Refused => "A valid function is refused by",
        Kind::Unknown | Kind::Bug => "No verdict on",
    };
    Bug {
        title: format!("{what} {}", subject.name),
        version: format!("{} {}", subject.name, subject.version).trim().into(),
        input,
        command,
        legend,
        output: symptom.listing.map(|it| ("The allocation that it gives", it)),
        fault: [symptom.message].into_iter().chain(symptom.evidence).collect(),
        rule: (symptom.kind == Kind::Wrong).then_some(symptom.cause),
        evidence: Evidence::NotRun("only LLVM's IR and Go programs can be run".into()),
    }
}
