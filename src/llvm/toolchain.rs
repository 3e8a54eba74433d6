//! Finds the user's LLVM, and builds the exporter against it once.

use crate::bridge::{answer_of, cached_helper};
use crate::terminal::note;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

const VERSIONS: RangeInclusive<u32> = 14..=22;
const SOURCES: [(&str, &str); 11] = [
    ("main.cpp", include_str!("exporter/main.cpp")),
    ("aliases.h", include_str!("exporter/aliases.h")),
    ("convention.h", include_str!("exporter/convention.h")),
    ("expansions.h", include_str!("exporter/expansions.h")),
    ("forms.h", include_str!("exporter/forms.h")),
    ("instructions.h", include_str!("exporter/instructions.h")),
    ("lanes.h", include_str!("exporter/lanes.h")),
    ("machine.h", include_str!("exporter/machine.h")),
    ("pipeline.h", include_str!("exporter/pipeline.h")),
    ("snapshots.h", include_str!("exporter/snapshots.h")),
    ("wire.h", include_str!("exporter/wire.h")),
];

/// An exporter that is ready to run.
pub(crate) struct Toolchain {
    pub(super) exporter: PathBuf,
    pub(crate) version: String,
    pub(crate) major: u32,
    pub(super) llvm_config: OsString,
    /// The folder of llc and the other programs.
    programs: PathBuf,
}

impl Toolchain {
    /// Without `llvm_config`: `$LLVM_CONFIG`, then `llvm-config`, then the latest `llvm-config-N`.
    pub(crate) fn new(llvm_config: Option<&OsStr>) -> Result<Self> {
        let (program, answers) = find(llvm_config)?;
        let (version, places) = answers.split_once('\n').unwrap_or((&answers, ""));
        let major = version.split('.').next().and_then(|major| major.parse().ok());
        let major = major.filter(|major| VERSIONS.contains(major)).with_context(|| {
            format!("{} is of LLVM {version}, and regproof needs {} to {}: name another with --llvm-config", program.display(), VERSIONS.start(), VERSIONS.end())
        })?;
        let [headers, libraries, programs] = Vec::from_iter(places.lines())[..] else {
            bail!("llvm-config named no folders");
        };
        ensure!(
            Path::new(headers).join("llvm/CodeGen/MachineFunction.h").exists(),
            "LLVM {version} has no headers in {headers}: install llvm-{major}-dev"
        );
        // A developer's LLVM changes with each rebuild, under the same version.
        let inputs = (&answers, last_change(Path::new(libraries)));
        let exporter =
            cached_helper(&format!("llvm-{major}-exporter"), &SOURCES, inputs, |folder, built| {
                note(format_args!("compiling the exporter for LLVM {version}, once"));
                build(&program, libraries, folder, built)
            })?;
        Ok(Self {
            exporter,
            version: version.into(),
            major,
            llvm_config: program,
            programs: programs.into(),
        })
    }

    /// One of this LLVM's own programs, since older ones do not read its IR.
    pub(super) fn tool(&self, name: &str) -> Result<PathBuf> {
        let (path, major) = (self.programs.join(name), self.major);
        let package = ["clang", "lld"].into_iter().find(|it| name.ends_with(it)).unwrap_or("llvm");
        ensure!(
            path.exists(),
            "{} has no {name}: install {package}-{major}",
            self.programs.display()
        );
        Ok(path)
    }

    /// What one of them prints.
    pub(super) fn run(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String> {
        let output = Command::new(self.tool(name)?).args(arguments).output();
        let output = output.with_context(|| format!("cannot run {name}"))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let cause =
            said.lines().find_map(|it| it.split_once("error: ")).map_or(said.trim(), |it| it.1);
        ensure!(output.status.success(), "{name} failed: {cause}");
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

/// An llvm-config, with its version and its three folders, a line each. Each call of it costs a tenth of llc's start.
fn find(named: Option<&OsStr>) -> Result<(OsString, String)> {
    let questions = ["--version", "--includedir", "--libdir", "--bindir"];
    let with_answers = |program: OsString| ask(&program, &questions).map(|it| (program, it));
    let advice = "install LLVM's development files (on Debian, llvm-22-dev), or name their llvm-config with --llvm-config or LLVM_CONFIG";
    if let Some(program) = named.map(OsString::from).or_else(|| std::env::var_os("LLVM_CONFIG")) {
        return with_answers(program).map_err(|error| anyhow!("{error:#}: {advice}"));
    }
    let numbered = VERSIONS.rev().map(|major| format!("llvm-config-{major}").into());
    let mut programs = std::iter::once("llvm-config".into()).chain(numbered);
    programs
        .find_map(|program| with_answers(program).ok())
        .with_context(|| format!("no LLVM was found: {advice}"))
}

fn ask(program: &OsStr, questions: &[&str]) -> Result<String> {
    answer_of(Command::new(program).args(questions))
}

fn last_change(libraries: &Path) -> Option<std::time::SystemTime> {
    let files = std::fs::read_dir(libraries).ok()?.flatten();
    let ours = files.filter(|file| file.file_name().to_string_lossy().starts_with("libLLVM"));
    ours.filter_map(|file| file.path().metadata().ok()?.modified().ok()).max()
}

fn build(llvm_config: &OsStr, libraries: &str, folder: &Path, built: &Path) -> Result<()> {
    let flags = |questions| {
        ask(llvm_config, questions).and_then(|words| {
            shlex::split(&words).context("llvm-config gave flags that cannot be read")
        })
    };
    let compiler = std::env::var("CXX").unwrap_or("c++".into());
    let mut words = compiler.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("c++"));
    command.args(words).args(flags(&["--cxxflags"])?).args(["-std=c++17", "-O1", "-w"]);
    command.arg(folder.join(SOURCES[0].0)).arg("-o").arg(built);
    command
        .args(flags(&["--ldflags", "--libs", "--system-libs"])?)
        .arg(format!("-Wl,-rpath,{libraries}"));
    let output = command.output().map_err(|error| anyhow!("cannot run the C++ compiler `{compiler}` ({error}): install g++ or clang, or name one in CXX"))?;
    ensure!(
        output.status.success(),
        "the exporter does not compile against this LLVM:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
