//! `regproof go`: judges Go's allocation of each function in some packages.

use super::Status;
use super::bridge::{Options, Report};
use super::options::cores;
use crate::bridge::Wanted;
use crate::go::{Build, PASSES, Toolchain};
use crate::terminal::note;
use crate::terminal::unknown_name;
use anyhow::{Result, ensure};
use std::io::Write;

/// Prove Go's allocation of flags, registers and stack slots
#[derive(clap::Args)]
#[command(after_help = "Examples:
  regproof go ./...
  GOARCH=arm64 regproof go --json std
  regproof go math/big -- -tags=purego -gcflags='-N -l'")]
pub(super) struct Args {
    #[command(flatten)]
    options: Options,
    /// Packages, or the `.go` files of one, as for `go build`
    #[arg(required = true, value_name = "PACKAGE")]
    packages: Vec<String>,
    /// Flags as for `go build`
    #[arg(last = true, value_name = "BUILD_FLAGS")]
    flags: Vec<String>,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    let passes = &args.options.passes;
    if let Some(name) = passes.iter().find(|it| !PASSES.contains(&it.as_str())) {
        return Err(unknown_name("pass", name, PASSES.into_iter()));
    }
    let build = Build::new(&args.packages, &args.flags)?;
    let toolchain = Toolchain::new(build.folder.as_deref())?;
    let wanted = Wanted { texts: args.options.emit.is_some(), cross_check: false };
    let (mut report, mut functions) = (Report::new(&args.options, out), 0);
    let is_compiled = build.judge(&toolchain, (wanted, passes), cores(), |file, function| {
        functions += 1;
        ensure!(!function.steps.is_empty(), "none of these passes runs with these flags");
        report.show(file, function)
    })?;
    if !is_compiled || functions == 0 {
        note(if is_compiled { "these packages have no function" } else { "go reported an error" });
        report.status = Status::Malformed;
    }
    report.finish()
}
