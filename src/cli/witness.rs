//! How `reduce` and `report` get a miscompile out of a file for LLVM, and how `llvm-reduce` asks for it.

use super::Status;
use super::llvm::Choice;
use crate::llvm::witness::{Witness, first_miscompile, noted_flags};
use crate::llvm::{Toolchain, build};
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(long)]
    llvm_config: OsString,
    #[arg(long)]
    pass: String,
    #[arg(long)]
    rule: String,
    #[arg(long)]
    flag: Vec<OsString>,
    file: PathBuf,
}

/// Succeeds if the file has the fault.
pub(super) fn run(Args { llvm_config, pass, rule, flag, file }: &Args) -> Result<Status> {
    let toolchain = Toolchain::new(Some(llvm_config))?;
    let found = first_miscompile(&toolchain, (file, flag), Some([pass, rule]), Stdio::null())?;
    Ok(if found.is_some() { Status::Success } else { Status::Unknown })
}

pub(super) fn is_for_llvm(file: &Path) -> bool {
    build::is_source(file)
        || file.extension().is_some_and(|it| it == "ll" || it == "bc" || it == "mir")
}

/// Fails for a file that only another command reads, which would be taken for a broken `.rp` file.
pub(super) fn refuse_foreign(file: &Path) -> Result<()> {
    let command = match file.extension().and_then(|it| it.to_str()) {
        Some("clif" | "wasm" | "wat") => "cranelift",
        Some("go") => "go",
        Some("json" | "toml") => "llvm",
        _ => return Ok(()),
    };
    bail!(
        "{}: this command does not take such a file, but `regproof {command}` judges it",
        file.display()
    )
}

pub(super) fn of_file<'a>(
    toolchain: &'a Toolchain,
    file: &Path,
    choice: &Choice,
) -> Result<Witness<'a>> {
    std::fs::metadata(file).with_context(|| format!("cannot read {}", file.display()))?;
    let unit = build::units(file, &choice.wishes()?)?.pop().context("it has no code")?;
    let prepared = unit.prepare(toolchain).with_context(|| unit.name.clone())?;
    let given =
        noted_flags(file).filter(|_| choice.flags.is_empty()).unwrap_or(choice.flags.clone());
    let mut flags: Vec<OsString> =
        prepared.flags.iter().filter(|it| !given.contains(it)).cloned().collect();
    flags.extend(given);
    let witness =
        Witness::find(toolchain, &prepared.file, flags).with_context(|| unit.name.clone())?;
    witness.with_context(|| {
        format!("{}: no function of it is wrong with LLVM {}", unit.name, toolchain.version)
    })
}

/// Its text, under the command that `reduce` and `report` take their flags from.
pub(super) fn text(witness: &Witness) -> String {
    let comment = if witness.extension == "mir" { '#' } else { ';' };
    format!("{comment} {}\n{}", witness.command("THIS_FILE"), witness.text)
}
