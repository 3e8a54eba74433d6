//! Runs the compiler on one text, without `go` and without files, which takes a few milliseconds.

use super::Toolchain;
use super::process::request;
use crate::bridge::{answer_of, cached_helper};
use anyhow::{Context, Result};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// Our targets, each with its `GOARCH`.
pub(super) const ARCHITECTURES: [(&str, &str); 3] =
    [("x86_64", "amd64"), ("aarch64", "arm64"), ("riscv64", "riscv64")];
/// All that the text may import.
const IMPORTS: [&str; 2] = ["math/bits", "sync/atomic"];

pub(super) struct Direct {
    toolchain: Toolchain,
    /// For each architecture, a folder with the archives of the imports.
    imports: PathBuf,
}

impl Direct {
    pub(super) fn new(toolchain: Toolchain) -> Result<Self> {
        let inputs = (&toolchain.exporter, ARCHITECTURES, IMPORTS);
        let imports = cached_helper("go-imports", &[], inputs, |folder, built| {
            ARCHITECTURES.iter().try_for_each(|it| build_imports(&toolchain, it.1, folder, built))
        })?;
        Ok(Self { toolchain, imports })
    }

    /// If it succeeds, its standard output is the facts of the package `p`, whose file is `case.go`.
    pub(super) fn compile(&self, text: &str, architecture: &str) -> Result<Output> {
        let Self { toolchain, imports, .. } = self;
        let mut command = targeting(toolchain, &toolchain.exporter, architecture);
        command.env("GOMAXPROCS", "1").env_remove("REGPROOF_GO_FACTS");
        command.arg(toolchain.environment.gotooldir.join("compile")).arg(request()?);
        command.arg("-I").arg(imports.join(architecture));
        command.args(["-p=p", "-dwarf=false", "-o=/dev/null", "/dev/stdin"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut compiler = command.spawn().context("cannot start Go's compiler")?;
        // If it has died before reading, its status says so.
        let _ = compiler.stdin.take().map(|mut it| write!(it, "//line case.go:1\n{text}"));
        Ok(compiler.wait_with_output()?)
    }
}

fn targeting(toolchain: &Toolchain, program: &Path, architecture: &str) -> Command {
    let mut command = toolchain.environment.bare(program);
    command.envs([("GOOS", "linux"), ("GOARCH", architecture)]);
    command
}

fn build_imports(
    toolchain: &Toolchain,
    architecture: &str,
    folder: &Path,
    built: &Path,
) -> Result<()> {
    let mut list = targeting(toolchain, &toolchain.environment.goroot.join("bin/go"), architecture);
    list.current_dir(folder).args(["list", "-export", "-f={{.Export}}"]).args(IMPORTS);
    for (package, archive) in IMPORTS.iter().zip(answer_of(&mut list)?.lines()) {
        let copy = built.join(architecture).join(format!("{package}.a"));
        copy.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::copy(archive, copy)?;
    }
    Ok(())
}
