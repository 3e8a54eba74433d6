//! Turns what a user names into modules of IR, each with the flags that its build gives the back end.
//!
//! Invariant: nothing is written into the user's own build.

mod cargo;
mod clang;

use super::Toolchain;
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What LLVM compiles in one go.
pub(crate) struct Unit {
    /// As a verdict names it.
    pub(crate) name: String,
    source: Source,
}

enum Source {
    Ir(PathBuf),
    Clang(clang::Compilation),
    Cargo(cargo::Crate),
    /// An entry of a build, and why it cannot be compiled.
    Unreadable(String),
}

/// The user's wishes for sources that are not IR.
#[derive(Default)]
pub(crate) struct Wishes<'a> {
    /// For each C or C++ file, after its build's own.
    pub(crate) compiler_flags: Vec<String>,
    pub(crate) cargo_flags: Vec<String>,
    pub(crate) llc_flags: &'a [OsString],
}

/// A module, and the flags for llc that its build has.
pub(crate) struct Prepared {
    pub(crate) file: PathBuf,
    pub(crate) flags: Vec<OsString>,
    /// It holds the file, if that has been made.
    _folder: Option<tempfile::TempDir>,
}

/// Whether the path names a whole build, whose functions are too many to list.
pub(crate) fn is_build(path: &Path) -> bool {
    path.is_dir() || path.extension().is_some_and(|it| it == "json" || it == "toml")
}

pub(crate) fn is_source(path: &Path) -> bool {
    let extension = path.extension().and_then(|it| it.to_str());
    matches!(
        extension,
        Some("c" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "cppm" | "C" | "CPP" | "i" | "ii")
    )
}

pub(crate) fn units(path: &Path, wishes: &Wishes) -> Result<Vec<Unit>> {
    let one = |source| Ok(vec![Unit { name: path.display().to_string(), source }]);
    match path.extension().and_then(|it| it.to_str()) {
        _ if path.is_dir() => {
            let files = ["compile_commands.json", "build/compile_commands.json", "Cargo.toml"];
            let file = files.iter().map(|it| path.join(it)).find(|it| it.exists());
            let lacks =
                || format!("{} has no compile_commands.json and no Cargo.toml", path.display());
            units(&file.with_context(lacks)?, wishes)
        }
        Some("json") => clang::database(path, wishes).with_context(|| path.display().to_string()),
        Some("toml") => cargo::crates(path, wishes).with_context(|| path.display().to_string()),
        _ if is_source(path) => one(Source::Clang(clang::alone(path, wishes)?)),
        _ => one(Source::Ir(path.into())),
    }
}

impl Unit {
    pub(crate) fn prepare(&self, toolchain: &Toolchain) -> Result<Prepared> {
        let made = |make: &dyn Fn(&Path) -> Result<Vec<String>>| {
            let folder = tempfile::tempdir()?;
            let file = folder.path().join("module.bc");
            let flags = make(&file)?.into_iter().map(Into::into).collect();
            Ok(Prepared { file, flags, _folder: Some(folder) })
        };
        match &self.source {
            Source::Ir(file) => {
                Ok(Prepared { file: file.clone(), flags: Vec::new(), _folder: None })
            }
            Source::Clang(compilation) => made(&|file| compilation.run(toolchain, file)),
            Source::Cargo(it) => made(&|file| it.run(file)),
            Source::Unreadable(cause) => bail!("{cause}"),
        }
    }
}

/// The version of the LLVM that wrote a module, if the module says.
pub(crate) fn producer(file: &Path) -> Option<u32> {
    let bytes = std::fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let major = |version: &str| version.split('.').next()?.parse().ok();
    let of_clang = text.split_once("clang version ").and_then(|it| major(it.1));
    // Rust's bitcode has it as in `22.1.2-rust-1.95.0`, after the names of its symbols.
    let of_rust = || {
        let mut parts = text.split_once("-rust-1.")?.0.rsplitn(3, '.');
        let ending = parts.nth(2)?;
        major(ending.get(ending.len().checked_sub(2)?..)?)
    };
    of_clang.or_else(of_rust)
}
