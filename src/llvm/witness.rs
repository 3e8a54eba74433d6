//! A module in which LLVM miscompiles a function, and the same made small by `llvm-reduce`.
//!
//! Invariant: whatever is done to the module, it keeps a fault of the same rule in the same pass.

use super::{Ending, Exporter, Input, Toolchain, Wanted};
use crate::bridge::{Fault, Finding};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// The subcommand by which `llvm-reduce` asks whether a module still has the fault.
pub(crate) const SUBCOMMAND: &str = "llvm-still-wrong";

pub(crate) struct Miscompile {
    pub(crate) function: String,
    pub(crate) pass: String,
    pub(crate) fault: Box<Fault>,
}

pub(crate) struct Witness<'a> {
    pub(super) toolchain: &'a Toolchain,
    pub(crate) flags: Vec<OsString>,
    /// `ll` or `mir`.
    pub(crate) extension: &'static str,
    pub(crate) text: String,
    pub(crate) miscompile: Miscompile,
}

/// The first miscompile in a module. With a pass and a rule, only such a one.
pub(crate) fn first_miscompile(
    toolchain: &Toolchain,
    (file, flags): (&Path, &[OsString]),
    like: Option<[&str; 2]>,
    errors: Stdio,
) -> Result<Option<Miscompile>> {
    // A later pass may make up for a lost value, and the module would be reduced to one that is right.
    let is_final = |&[pass, rule]: &[&str; 2]| rule != "value" || pass == "prologepilog";
    let picked = like.filter(is_final).map(|[pass, _]| format!("-regproof-passes={pass}").into());
    let (flags, mut found) =
        (Vec::from_iter(picked.into_iter().chain(flags.iter().cloned())), None);
    let ending = Exporter::start(toolchain, &flags, errors)?.judge(
        Input::File(file),
        Wanted::default(),
        0,
        |function| {
            for step in function.steps {
                if let Finding::Wrong(fault) = step.finding
                    && like.is_none_or(|it| it == [&*step.passes[0], fault.rule])
                {
                    found.get_or_insert(Miscompile {
                        function: function.name.clone(),
                        pass: step.passes[0].to_string(),
                        fault,
                    });
                }
            }
            Ok(())
        },
    )?;
    let is_settled = found.is_some() || like.is_some() || matches!(ending, Ending::Compiled);
    ensure!(is_settled, "LLVM {} cannot compile it", toolchain.version);
    Ok(found)
}

impl<'a> Witness<'a> {
    /// None if no function of the module is wrong.
    pub(crate) fn find(
        toolchain: &'a Toolchain,
        file: &Path,
        flags: Vec<OsString>,
    ) -> Result<Option<Self>> {
        let Some(miscompile) = first_miscompile(toolchain, (file, &flags), None, Stdio::inherit())?
        else {
            return Ok(None);
        };
        let (extension, text) = match file.extension().is_some_and(|it| it == "mir") {
            true => ("mir", std::fs::read_to_string(file)?),
            false => ("ll", toolchain.run("opt", [file.as_os_str(), "-S".as_ref()])?),
        };
        Ok(Some(Self { toolchain, flags, extension, text, miscompile }))
    }

    pub(super) fn saved_in(&self, folder: &Path) -> Result<PathBuf> {
        let file = folder.join("case").with_extension(self.extension);
        std::fs::write(&file, &self.text)?;
        Ok(file)
    }

    /// None unless the text has the same fault.
    fn with_text(&self, text: &str, folder: &Path) -> Result<Option<Self>> {
        // These two lines name the files that it has been through.
        let lines = text.lines().filter(|it| {
            !it.trim_start().starts_with("; ModuleID")
                && !it.trim_start().starts_with("source_filename")
        });
        let text = Vec::from_iter(lines).join("\n").trim().to_owned() + "\n";
        let file = folder.join("candidate").with_extension(self.extension);
        std::fs::write(&file, &text)?;
        let like = [&*self.miscompile.pass, self.miscompile.fault.rule];
        let found =
            first_miscompile(self.toolchain, (&file, &self.flags), Some(like), Stdio::null())?;
        Ok(found.map(|miscompile| Self { text, miscompile, flags: self.flags.clone(), ..*self }))
    }

    /// The function at fault with no other. None if the fault needs another, or the module is MIR.
    pub(crate) fn extracted(&self) -> Result<Option<Self>> {
        if self.extension == "mir" {
            return Ok(None);
        }
        let folder = tempfile::tempdir()?;
        let (file, function) =
            (self.saved_in(folder.path())?, format!("--func={}", self.miscompile.function));
        let text = self
            .toolchain
            .run("llvm-extract", [file.as_os_str(), function.as_ref(), "-S".as_ref()]);
        text.map_or(Ok(None), |text| self.with_text(&text, folder.path()))
    }

    pub(crate) fn reduced(&self, jobs: usize) -> Result<Self> {
        let (folder, alone) = (tempfile::tempdir()?, self.extracted()?);
        let (file, Miscompile { pass, fault, .. }) =
            (alone.as_ref().unwrap_or(self).saved_in(folder.path())?, &self.miscompile);
        let prefixed = |prefix: &str, rest: &dyn AsRef<std::ffi::OsStr>| {
            OsString::from_iter([prefix.as_ref(), rest.as_ref()])
        };
        let asked = [
            SUBCOMMAND.into(),
            prefixed("--llvm-config=", &self.toolchain.llvm_config),
            format!("--pass={pass}").into(),
            format!("--rule={}", fault.rule).into(),
        ];
        let asked = asked.into_iter().chain(self.flags.iter().map(|it| prefixed("--flag=", it)));
        let result = folder.path().join("reduced").with_extension(self.extension);
        let mut arguments = vec![
            file.into(),
            prefixed("--test=", &std::env::current_exe()?),
            prefixed("-o=", &result),
        ];
        arguments.extend(asked.map(|it| prefixed("--test-arg=", &it)));
        match self.extension {
            "mir" => arguments.extend(
                self.flags.iter().filter(|it| it.to_string_lossy().contains("-mtriple=")).cloned(),
            ),
            _ => arguments.push(format!("-j={jobs}").into()),
        }
        // It crashes on some MIR, and has then saved the smallest so far.
        let ended = self.toolchain.run("llvm-reduce", arguments);
        let text =
            std::fs::read_to_string(&result).or_else(|_| ended.map(|_| self.text.clone()))?;
        self.with_text(&text, folder.path())?.context("the fault does not show on every run")
    }

    /// The command that compiles it, for someone who has no regproof.
    pub(crate) fn command(&self, file: &str) -> String {
        let flags = self.flags.iter().map(|it| it.to_string_lossy());
        let words = flags.map(|it| {
            if it.contains(|c: char| !c.is_ascii_alphanumeric() && !"-=+,._/".contains(c)) {
                shlex::try_quote(&it).unwrap_or_default().into_owned()
            } else {
                it.into_owned()
            }
        });
        Vec::from_iter(["llc".into()].into_iter().chain(words).chain([file.into()])).join(" ")
    }

    /// What llc prints, without its directives.
    pub(crate) fn assembly(&self) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let arguments = [self.saved_in(folder.path())?.into(), "-o=-".into()];
        let text = self.toolchain.run("llc", self.flags.iter().cloned().chain(arguments))?;
        let is_directive = |line: &&str| {
            line.starts_with("\t.")
                || line.trim().is_empty()
                || line.contains("-- End function")
                || line.starts_with(".Lfunc_")
        };
        Ok(text.lines().filter(|it| !is_directive(it)).flat_map(|it| [it, "\n"]).collect())
    }
}

/// The flags in a first line such as `; llc -O2 THIS_FILE`, which a finding and a reduced module have.
pub(crate) fn noted_flags(file: &Path) -> Option<Vec<OsString>> {
    let text = std::fs::read_to_string(file).ok()?;
    let flags =
        text.lines().next()?.get(2..)?.strip_prefix("llc")?.trim_end().strip_suffix("THIS_FILE")?;
    Some(shlex::split(flags)?.into_iter().map(Into::into).collect())
}
