//! A Go file with a function that is miscompiled, and what a bug report needs of it.
//!
//! Invariant: the expected result of a run comes only from builds in which no function is wrong.

use super::{Build, Toolchain};
use crate::bridge::{Confirmation, Fault, Finding, Run, Runner, Wanted, answer_of};
use anyhow::{Context, Result, ensure};
use std::path::Path;

/// Builds that may lack the fault.
const OTHER_BUILDS: [&str; 3] = ["-gcflags=-N", "-gcflags=-N -l", "-gcflags=-l"];
/// Each `GOARCH` that can be run, with qemu's name for it.
const EMULATED: [(&str, &str); 7] = [
    ("amd64", "x86_64"),
    ("386", "i386"),
    ("arm64", "aarch64"),
    ("arm", "arm"),
    ("riscv64", "riscv64"),
    ("ppc64le", "ppc64le"),
    ("s390x", "s390x"),
];

pub(crate) struct Witness {
    toolchain: Toolchain,
    file: String,
    function: String,
    pub(crate) passes: String,
    pub(crate) fault: Fault,
}

impl Witness {
    /// The first function of `file` that is wrong.
    pub(crate) fn find(file: &Path) -> Result<Self> {
        let (toolchain, file) = (Toolchain::new(None)?, file.display().to_string());
        let (function, passes, fault) =
            first_fault(&toolchain, &file, &[])?.with_context(|| {
                format!(
                    "{file}: no function of it is wrong with {}",
                    toolchain.environment.goversion
                )
            })?;
        Ok(Self { toolchain, file, function, passes, fault })
    }

    pub(crate) fn version(&self) -> &str {
        &self.toolchain.environment.goversion
    }

    pub(crate) fn command(&self, file: &str) -> String {
        format!("GOARCH={} go build -gcflags=-S {file}", self.toolchain.environment.goarch)
    }

    /// The instructions of the function, each with its line.
    pub(crate) fn assembly(&self) -> Result<String> {
        let mut build = self.toolchain.go();
        let built = build.args(["build", "-gcflags=-S", "-o=/dev/null", &self.file]).output()?;
        let (listing, head) =
            (String::from_utf8_lossy(&built.stderr), self.function.clone() + " STEXT");
        let body = listing.lines().skip_while(|it| !it.starts_with(&head)).skip(1);
        let insts = body.take_while(|it| it.starts_with('\t')).filter_map(|line| {
            let (place, inst) = line.split_once(")\t")?;
            let (offset, line) = (place.split(' ').nth(1)?, place.rsplit(':').next()?);
            let is_code = !inst.starts_with("PCDATA") && !inst.starts_with("FUNCDATA");
            is_code.then(|| format!("{offset}  line {line}\t{inst}\n"))
        });
        Ok(insts.collect())
    }

    /// The error says why it is not confirmed.
    pub(crate) fn confirm(&self) -> Result<Confirmation> {
        ensure!(self.function.starts_with("main."), "only a program, in package main, can be run");
        let goarch = &self.toolchain.environment.goarch;
        let runner = EMULATED.iter().find(|it| it.0 == goarch).map(|it| Runner(it.1));
        let runner = runner.with_context(|| format!("there is no way to run code for {goarch}"))?;
        let actual = self.run(runner, &[])?;
        let right = OTHER_BUILDS.iter().filter_map(|&flag| {
            let flags = [flag.to_owned()];
            first_fault(&self.toolchain, &self.file, &flags).ok()?.is_none().then_some(())?;
            self.run(runner, &flags).ok()
        });
        Ok(runner.of_program(&actual.expected_of(right)?, &actual))
    }

    fn run(&self, runner: Runner, flags: &[String]) -> Result<Run> {
        let folder = tempfile::tempdir()?;
        let (program, mut build) = (folder.path().join("program"), self.toolchain.go());
        answer_of(build.args(["build", "-o"]).arg(&program).args(flags).arg(&self.file))?;
        runner.run(&program)
    }
}

/// The function, the passes and the fault.
fn first_fault(
    toolchain: &Toolchain,
    file: &str,
    flags: &[String],
) -> Result<Option<(String, String, Fault)>> {
    let (files, mut first) = ([file.to_owned()], None);
    let build = Build::new(&files, flags)?;
    let is_compiled = build.judge(toolchain, (Wanted::default(), &[]), 1, |_, function| {
        if let Some(step) = function.decisive().filter(|_| first.is_none())
            && let Finding::Wrong(fault) = &step.finding
        {
            first = Some((function.name.clone(), step.passes.join(" and "), Fault::clone(fault)));
        }
        Ok(())
    })?;
    ensure!(is_compiled, "go reported an error");
    Ok(first)
}
