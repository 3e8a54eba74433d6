//! Finds the user's Go, and builds its compiler with the exporter once.

use crate::bridge::{answer_of, cached_helper};
use crate::terminal::note;
use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

/// The minor versions of Go 1. Another's tables may have constraints that nothing here knows.
const VERSIONS: RangeInclusive<u32> = 25..=26;
/// The first goes into the package `ssa`, and the others beside the compiler's `main`.
const SOURCES: [(&str, &str); 5] = [
    ("access.go", include_str!("exporter/access.go")),
    ("function.go", include_str!("exporter/function.go")),
    ("machine.go", include_str!("exporter/machine.go")),
    ("start.go", include_str!("exporter/start.go")),
    ("wire.go", include_str!("exporter/wire.go")),
];

/// What `go env` says.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) struct Environment {
    pub(super) goarch: String,
    gocache: String,
    pub(super) goflags: String,
    pub(super) goroot: PathBuf,
    pub(super) gotooldir: PathBuf,
    pub(super) goversion: String,
}

impl Environment {
    /// A program of this Go, with none of the user's settings: those are for the user's own code.
    pub(super) fn bare(&self, program: &Path) -> Command {
        let (mut command, settings) = (Command::new(program), std::env::vars_os().map(|it| it.0));
        for name in settings.filter(|it| it.as_encoded_bytes().starts_with(b"GO")) {
            command.env_remove(name);
        }
        command.envs([("GOENV", "off"), ("GOTOOLCHAIN", "local"), ("CGO_ENABLED", "0")]);
        command.env("GOROOT", &self.goroot).env("GOCACHE", &self.gocache);
        command
    }
}

/// An exporter that is ready to run.
#[derive(Clone)]
pub(crate) struct Toolchain {
    pub(super) exporter: PathBuf,
    pub(super) environment: Environment,
    /// Where `go` runs, if not here. The module there may choose another version of Go.
    folder: Option<PathBuf>,
}

impl Toolchain {
    /// That of the `go` on the PATH.
    pub(crate) fn new(folder: Option<&Path>) -> Result<Self> {
        let (oldest, latest) = VERSIONS.into_inner();
        let names = ["GOARCH", "GOCACHE", "GOFLAGS", "GOROOT", "GOTOOLDIR", "GOVERSION"];
        let answer =
            answer_of(go_in(folder).args(["env", "-json"]).args(names)).map_err(|error| {
                anyhow!(
                    "{error:#}: regproof needs the `go` of Go 1.{oldest} to 1.{latest} on the PATH"
                )
            })?;
        let environment: Environment =
            serde_json::from_str(&answer).context("`go env` gave an answer that cannot be read")?;
        let Environment { goarch, goroot, goversion, .. } = &environment;
        ensure!(
            minor_version(goversion).is_some_and(|it| VERSIONS.contains(&it)),
            "the `go` on the PATH is {}, and regproof needs Go 1.{oldest} to 1.{latest}",
            if goversion.is_empty() { "older than 1.16" } else { goversion }
        );
        ensure!(goarch != "wasm", "GOARCH=wasm is not supported: its values are on a stack");
        let sources = goroot.join("src/cmd");
        ensure!(
            sources.join("compile/main.go").exists(),
            "{goversion} has no sources of its compiler in {}",
            sources.display()
        );
        // A developer's compiler changes under the same version.
        let changes = ["compile", "internal"].map(|it| last_change(&sources.join(it)));
        let inputs = (goversion, goroot, changes);
        let exporter = cached_helper("go-exporter", &SOURCES, inputs, |folder, built| {
            note(format_args!("building the compiler of {goversion} with the exporter, once"));
            build(&environment, folder, built).context("the exporter does not compile with this Go")
        })?;
        Ok(Self { exporter, environment, folder: folder.map(Into::into) })
    }

    pub(super) fn go(&self) -> Command {
        go_in(self.folder.as_deref())
    }
}

fn go_in(folder: Option<&Path>) -> Command {
    let mut command = Command::new("go");
    command.args(folder.into_iter().flat_map(|it| [Path::new("-C"), it]));
    command
}

/// As of `go1.26.3`, `go1.26rc1` and `devel go1.26-abcdef`.
fn minor_version(version: &str) -> Option<u32> {
    version.split_once("go1.")?.1.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

fn last_change(folder: &Path) -> Option<SystemTime> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()?.modified().ok()).max()
}

fn build(environment: &Environment, folder: &Path, built: &Path) -> Result<()> {
    let compiler = environment.goroot.join("src/cmd/compile");
    let added = SOURCES.iter().enumerate().map(|(index, (name, _))| {
        let package = if index == 0 { compiler.join("internal/ssa") } else { compiler.clone() };
        (package.join(format!("regproof_{name}")), folder.join(name))
    });
    let overlay = BTreeMap::from([("Replace", added.collect::<BTreeMap<_, _>>())]);
    std::fs::write(folder.join("overlay.json"), serde_json::to_vec(&overlay)?)?;
    let mut command = environment.bare(&environment.goroot.join("bin/go"));
    // A toolchain that `go` has fetched is in the cache of modules, where it allows no overlay.
    command.env("GOMODCACHE", folder.join("modules")).current_dir(folder);
    // The profile and the debugging information would more than double the time.
    command.args(["build", "-overlay=overlay.json", "-pgo=off", "-gcflags=all=-dwarf=false"]);
    answer_of(command.args(["-ldflags=-w", "-o"]).arg(built).arg("cmd/compile")).map(drop)
}

#[cfg(test)]
mod tests {
    use super::minor_version;

    #[test]
    fn every_spelling_of_a_version_is_read() {
        let versions = ["go1.26.3", "go1.26rc1", "devel go1.27-8f1a Mon", "go1.25.0 X:simd", ""];
        assert_eq!(versions.map(minor_version), [Some(26), Some(26), Some(27), Some(25), None]);
    }
}
