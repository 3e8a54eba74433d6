//! `regproof bits`: shows what the bit tracker knows of each result.

use super::Status;
use super::input::each_function;
use crate::explain::operand_name;
use crate::terminal::printable;
use anyhow::Result;
use std::io::Write;
use std::path::PathBuf;

/// Show the known bits of each result, and the unreachable blocks
#[derive(clap::Args)]
pub(super) struct Args {
    /// `.rp` files, with or without allocations, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    each_function(&args.files, |_, target, function| {
        let report = regproof_verify::known_bits(target, &function)?;
        writeln!(out, "fn {}", printable(&function.name))?;
        let mut results = report.results.iter().peekable();
        for (site, inst) in function.insts() {
            let reached = report.unreachable.binary_search(&site.block).is_err();
            if site.index == 0 && site.edge.is_none() {
                let note = if reached { "" } else { " unreachable" };
                writeln!(out, "{}:{note}", function[site.block].label)?;
            }
            if reached {
                writeln!(out, "  {}", printable(&function.display_inst(target, site).to_string()))?;
            }
            while let Some(result) = results.next_if(|result| result.site == site) {
                let name = operand_name(target, &function, &inst.results[result.index]);
                writeln!(out, "      {name}: {}", printable(&result.description))?;
            }
        }
        Ok(Status::Success)
    })
}
