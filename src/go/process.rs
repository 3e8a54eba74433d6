//! Has `go` compile some packages with the exporter, and reads their facts as they come.
//!
//! Invariant: if `go` succeeds, every package that was asked for has been compiled anew and read.

use super::Toolchain;
use super::facts::{Record, records};
use crate::bridge::{JudgedFunction, Wanted, answer_of, in_order};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, SystemTime};
use tempfile::TempDir;

/// How long to wait before looking for a package's facts again.
const PAUSE: Duration = Duration::from_millis(20);

/// Takes the functions of the package with this index from the folder, if it has been compiled.
fn take(folder: &Path, index: usize) -> Result<Option<Vec<Record>>> {
    let path = folder.join(index.to_string());
    if !path.exists() {
        return Ok(None);
    }
    let bytes = std::fs::read(&path)?;
    std::fs::remove_file(path)?;
    records(&bytes).map(Some)
}

/// The compiler's flag that asks for facts. No two are the same, so `go` has nothing cached for it.
pub(super) fn request() -> Result<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos();
    Ok(format!("-regproof-run={}.{now}", std::process::id()))
}

/// Packages, and the flags of `go build` for them.
pub(crate) struct Build<'a> {
    packages: &'a [String],
    /// The value of `-C`.
    pub(crate) folder: Option<PathBuf>,
    /// The values of each `-gcflags`.
    compiler_flags: Vec<&'a str>,
    others: Vec<&'a str>,
}

/// The name of a flag, and its value if that follows `=`.
fn parts(flag: &str) -> (&str, Option<&str>) {
    let flag = flag.strip_prefix("--").or(flag.strip_prefix('-')).unwrap_or_default();
    flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)))
}

impl<'a> Build<'a> {
    pub(crate) fn new(packages: &'a [String], flags: &'a [String]) -> Result<Self> {
        let mut build =
            Self { packages, folder: None, compiler_flags: Vec::new(), others: Vec::new() };
        let mut flags = flags.iter().map(String::as_str);
        while let Some(flag) = flags.next() {
            let (name, value) = parts(flag);
            let mut value =
                || value.or_else(|| flags.next()).with_context(|| format!("{flag} needs a value"));
            match name {
                "C" => build.folder = Some(value()?.into()),
                "gcflags" => build.compiler_flags.push(value()?),
                "o" => drop(value()?),
                "toolexec" | "n" => bail!("-{name} cannot be used: regproof must run the compiler"),
                _ => build.others.push(flag),
            }
        }
        Ok(build)
    }

    /// Shows the verdict on each function to `visit`, a package after those that it imports. Says
    /// whether `go` succeeded; its messages go to standard error.
    pub(crate) fn judge(
        &self,
        toolchain: &Toolchain,
        (wanted, passes): (Wanted, &[String]),
        threads: usize,
        mut visit: impl FnMut(&str, &JudgedFunction) -> Result<()>,
    ) -> Result<bool> {
        let judge = |record: Record| {
            let function = record.read()?;
            anyhow::Ok((function.judge(wanted, passes), function.file))
        };
        let show = |judged: Result<(JudgedFunction, String)>| {
            judged.and_then(|(function, file)| visit(&file, &function))
        };
        in_order(threads, |add| self.export(toolchain, add), judge, show)
    }

    pub(super) fn export(
        &self,
        toolchain: &Toolchain,
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<bool> {
        // `unsafe`, and a package of tests alone, are not compiled.
        let template = r#"-f={{if and (not .DepOnly) (or .GoFiles .CgoFiles) (ne .ImportPath "unsafe")}}{{.ImportPath}}{{end}}"#;
        let mut list = toolchain.go();
        list.args(["list", "-deps", template]).args(&self.others).args(self.packages);
        let packages = answer_of(&mut list)?;
        let folder = TempDir::with_prefix("regproof-go-")?;
        std::fs::write(folder.path().join("packages"), &packages)?;

        // Unlike `go build`, this links nothing and leaves no file.
        let mut compile = toolchain.go();
        compile
            .env("REGPROOF_GO_FACTS", folder.path())
            .args(["list", "-export"])
            .args(&self.others);
        let exporter = toolchain.exporter.to_str().context("the cache's path is not UTF-8")?;
        let quote = if exporter.contains('\'') { '"' } else { '\'' };
        compile.arg(format!("-toolexec={quote}{exporter}{quote}"));
        let inherited = shlex::split(&toolchain.environment.goflags).unwrap_or_default();
        let inherited = inherited.iter().map(|it| parts(it)).filter(|it| it.0 == "gcflags");
        let own = inherited.filter_map(|it| it.1).chain(self.compiler_flags.iter().copied());
        compile.args(marked(own, &request()?).iter().map(|it| format!("-gcflags={it}")));
        let go = compile.args(self.packages).stdout(Stdio::null()).spawn();
        let mut go = Running(go.context("cannot run go")?);

        for (index, package) in packages.lines().enumerate() {
            loop {
                let ending = go.0.try_wait()?;
                if let Some(records) = take(folder.path(), index)? {
                    break records.into_iter().try_for_each(&mut visit)?;
                }
                match ending {
                    Some(it) => break ensure!(!it.success(), "go did not compile {package}"),
                    None => std::thread::sleep(PAUSE),
                }
            }
        }
        Ok(go.0.wait()?.success())
    }
}

/// Values of `-gcflags` that give each package what the user's `own` do, and `mark` to at least the
/// packages of the command line. The last value whose pattern matches a package is the one that counts.
fn marked<'a>(own: impl Iterator<Item = &'a str>, mark: &str) -> Vec<String> {
    let with_mark = own.flat_map(|value| match value.trim().strip_prefix("all=") {
        // The packages that are only imported stay in the cache.
        Some(flags) => vec![value.into(), format!("{mark} {flags}")],
        None => vec![format!("{value} {mark}")],
    });
    std::iter::once(mark.into()).chain(with_mark).collect()
}

/// Ends `go` if its facts are no longer wanted.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
