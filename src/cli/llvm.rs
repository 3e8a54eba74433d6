//! `regproof llvm`: judges LLVM's passes on each function in some files, or in a whole build.

use super::Status;
use super::bridge::{Options, Report};
use super::input::read_bytes;
use super::options::cores;
use crate::bridge::JudgedFunction;
use crate::llvm::build::{self, Prepared, Unit, Wishes};
use crate::llvm::{Ending, Exporter, Input, Toolchain, Wanted};
use crate::terminal::{note, printable};
use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Mutex;
use std::sync::mpsc::channel;

/// LLVM runs in one thread, and cannot keep more judges than this busy.
const MOST_THREADS: usize = 4;

/// Prove LLVM's machine passes, from PHI elimination to pseudo expansion
#[derive(clap::Args)]
#[command(after_help = "Examples:
  regproof llvm foo.ll -- -O2 -mtriple=aarch64
  regproof llvm --cflags '-Iinclude -fstack-clash-protection' foo.c
  regproof llvm build/compile_commands.json
  regproof llvm --cargo-flags '--profile dev' Cargo.toml
  regproof llvm --strict --passes register-coalescer,machine-cp foo.ll
  regproof llvm --llvm-config build/bin/llvm-config bug.mir -- -run-pass=greedy,virtregrewriter")]
pub(super) struct Args {
    #[command(flatten)]
    options: Options,
    /// Check only this function, by its symbol's name; LLVM still compiles the whole module
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Flags for `cargo rustc`, such as features or a profile [default: --release]
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cargo_flags: Option<String>,
    /// `.ll`, `.bc`, `.mir`, C or C++ files, compile_commands.json, Cargo.toml, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    llvm: Choice,
}

/// Which LLVM compiles a file, and how.
#[derive(clap::Args)]
pub(super) struct Choice {
    /// The llvm-config of LLVM 14 to 22 [default: $LLVM_CONFIG, or one on the PATH]
    #[arg(long, value_name = "PROGRAM")]
    llvm_config: Option<OsString>,
    /// Flags for clang, for each C or C++ file
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Option<String>,
    /// Flags as for llc
    #[arg(last = true, value_name = "LLC_FLAGS")]
    pub(super) flags: Vec<OsString>,
}

fn words(flags: &Option<String>) -> Result<Vec<String>> {
    let flags = flags.as_deref().unwrap_or_default();
    shlex::split(flags).with_context(|| format!("a quote is not closed in `{flags}`"))
}

impl Choice {
    pub(super) fn toolchain(&self) -> Result<Toolchain> {
        Toolchain::new(self.llvm_config.as_deref())
    }

    pub(super) fn wishes(&self) -> Result<Wishes<'_>> {
        Ok(Wishes {
            compiler_flags: words(&self.cflags)?,
            llc_flags: &self.flags,
            ..Wishes::default()
        })
    }
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    let toolchain = &args.llvm.toolchain()?;
    let wishes = Wishes { cargo_flags: words(&args.cargo_flags)?, ..args.llvm.wishes()? };
    let units: Vec<Vec<Unit>> =
        args.files.iter().map(|it| build::units(it, &wishes)).collect::<Result<_>>()?;
    let units: Vec<Unit> = units.into_iter().flatten().collect();
    let mut report = Report::new(&args.options, out);
    report.is_brief = args.files.iter().any(|it| build::is_build(it));
    let bar =
        if report.is_brief { ProgressBar::new(units.len() as u64) } else { ProgressBar::hidden() };
    let workers = cores().min(units.len());
    let threads =
        if workers == cores() && workers > 1 { 0 } else { (cores() / workers).min(MOST_THREADS) };
    // Each unit has a channel, so that the output keeps their order.
    let (senders, receivers): (Vec<_>, Vec<_>) = units.iter().map(|_| channel()).unzip();
    let (waiting, mut failed) = (Mutex::new(units.iter().zip(senders)), 0);
    let mut is_silent = true;
    let mut missing: Vec<&String> = args.functions.iter().collect();
    std::thread::scope(|scope| {
        let work = || {
            while let Some((unit, sender)) = waiting.lock().ok().and_then(|mut it| it.next()) {
                let send = |function| Ok(sender.send(Ok(function))?);
                if judge(args, toolchain, unit, threads, send)
                    .is_err_and(|error| sender.send(Err(error)).is_err())
                {
                    break;
                }
            }
        };
        for _ in 0..workers {
            std::thread::Builder::new()
                .stack_size(crate::bridge::STACK_BYTES)
                .spawn_scoped(scope, work)?;
        }
        for (unit, receiver) in units.iter().zip(receivers) {
            let mut has_spoken = false;
            for judged in receiver {
                (has_spoken, is_silent) = (true, false);
                judged.iter().for_each(|it| missing.retain(|&name| *name != it.name));
                match judged {
                    Ok(function) if report.is_brief => {
                        bar.suspend(|| report.show(&unit.name, &function))?
                    }
                    Ok(function) => report.show(&unit.name, &function)?,
                    Err(error) => {
                        bar.suspend(|| note(format_args!("{}: {error:#}", printable(&unit.name))));
                        (report.status, failed) = (Status::Malformed, failed + 1);
                    }
                }
            }
            // A build may well have files of data alone.
            if !has_spoken && !report.is_brief && args.functions.is_empty() {
                note(format_args!("{}: no function reached the passes that are judged", unit.name));
                report.status = Status::Malformed;
            }
            bar.inc(1);
        }
        anyhow::Ok(())
    })?;
    bar.finish_and_clear();
    for name in missing {
        note(format_args!("no function `{}` reached the passes that are judged", printable(name)));
        report.status = Status::Malformed;
    }
    if report.is_brief && is_silent && args.functions.is_empty() {
        note("no function of the build reached the passes that are judged");
        report.status = Status::Malformed;
    } else if report.is_brief {
        note(format_args!(
            "{} of {} files were compiled and judged",
            units.len() - failed,
            units.len()
        ));
    }
    report.finish()
}

fn judge(
    args: &Args,
    toolchain: &Toolchain,
    unit: &Unit,
    threads: usize,
    visit: impl FnMut(JudgedFunction) -> Result<()>,
) -> Result<()> {
    let prepared = unit.prepare(toolchain)?;
    let Prepared { file, flags, .. } = &prepared;
    let picked = args.options.passes.iter().map(|name| format!("-regproof-passes={name}").into());
    let flags: Vec<OsString> =
        picked.chain(flags.iter().chain(&args.llvm.flags).cloned()).collect();
    let piped = (file == Path::new("-")).then(|| read_bytes(file)).transpose()?;
    let input = piped.as_deref().map_or(Input::File(file), Input::Text);
    let (wanted, version) =
        (Wanted { texts: args.options.emit.is_some(), cross_check: false }, &toolchain.version);
    let mut exporter = Exporter::start(toolchain, &flags, Stdio::inherit())?;
    exporter.choose(&args.functions);
    let what = match exporter.judge(input, wanted, threads, visit)? {
        Ending::Compiled => return Ok(()),
        Ending::Failed => "reported an error".into(),
        Ending::Died(how) => {
            format!("{}, with {how}", if how.code().is_some() { "stopped" } else { "crashed" })
        }
    };
    match build::producer(file).filter(|&it| it > toolchain.major) {
        Some(newer) => bail!(
            "LLVM {version} {what}. This IR is from LLVM {newer}, which is newer: choose that with --llvm-config"
        ),
        None => bail!("LLVM {version} {what}"),
    }
}
