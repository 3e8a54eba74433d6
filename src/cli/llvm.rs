//! `regproof llvm`: judges LLVM's passes on each function in some files.

use super::Status;
use super::bridge::{Options, Report};
use super::input::read_bytes;
use super::options::cores;
use crate::llvm::{Ending, Exporter, Input, Toolchain, Wanted};
use crate::report::note;
use anyhow::Result;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// LLVM runs in one thread, and cannot keep more judges than this busy.
const MOST_THREADS: usize = 4;

/// Judge LLVM's register allocation, and the passes around it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  regproof llvm foo.ll -- -O2 -mtriple=aarch64
  regproof llvm --strict --passes register-coalescer,machine-cp foo.ll
  regproof llvm --llvm-config build/bin/llvm-config bug.mir -- -run-pass=greedy,virtregrewriter")]
pub(super) struct Args {
    /// The llvm-config of an LLVM from 14 to 22 [default: $LLVM_CONFIG, or one on the PATH]
    #[arg(long, value_name = "PROGRAM")]
    llvm_config: Option<OsString>,
    #[command(flatten)]
    options: Options,
    /// `.ll`, `.bc` or `.mir` files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Flags as for llc
    #[arg(last = true, value_name = "LLC_FLAGS")]
    flags: Vec<OsString>,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    let toolchain = Toolchain::new(args.llvm_config.as_deref())?;
    let wanted = Wanted { texts: args.options.emit.is_some(), cross_check: false };
    let picked = args.options.passes.iter().map(|name| format!("-regproof-passes={name}").into());
    let flags: Vec<OsString> = picked.chain(args.flags.iter().cloned()).collect();
    let (mut running, mut report) = (None, Report::new(&args.options, out));
    for file in &args.files {
        let exporter = match &mut running {
            Some(exporter) => exporter,
            None => running.insert(Exporter::start(&toolchain, &flags, Stdio::inherit())?),
        };
        let piped = (file == Path::new("-")).then(|| read_bytes(file)).transpose()?;
        let (name, mut functions) = (file.display().to_string(), 0);
        let input = piped.as_deref().map_or(Input::File(file), Input::Text);
        let ending = exporter.judge(input, wanted, cores().min(MOST_THREADS), |function| {
            functions += 1;
            report.show(&name, &function)
        })?;
        let version = &toolchain.version;
        match ending {
            Ending::Compiled if functions > 0 => continue,
            Ending::Compiled => {
                note(format_args!("{name}: no function reached the passes that are judged"))
            }
            Ending::Failed => note(format_args!("{name}: LLVM {version} reported an error")),
            Ending::Died(how) => {
                running = None;
                let what = if how.code().is_some() { "stopped" } else { "crashed" };
                note(format_args!("{name}: LLVM {version} {what}, with {how}"));
            }
        }
        report.status = Status::Malformed;
    }
    report.finish()
}
