//! Confirms a miscompile by running it beside builds of the same module that are not wrong.
//!
//! Invariant: it is confirmed only if two such builds agree with each other, and it differs from them.

use super::driver::{self, ROUNDS, System};
use super::witness::{Witness, first_miscompile};
use crate::bridge::{Confirmation, Run, Runner};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

/// What is added to the flags, for a build that may lack the fault.
const OTHER_BUILDS: [&str; 4] = [
    "-O0",
    "-O2",
    "-O1 -regalloc=basic -enable-shrink-wrap=false",
    "-O2 -frame-pointer=all -join-liveintervals=false",
];

/// The module with the C convention throughout, and no object that needs the stack realigned. What it
/// computes is the same, unless that depends on addresses.
fn with_plain_frames(module: &str) -> String {
    let is_convention = |word: &str| {
        word.starts_with(|it: char| it.is_ascii_lowercase())
            && (word.ends_with("cc") || word.ends_with("_pcs"))
    };
    let plain = |line: &str| match line.rsplit_once(", align ") {
        Some((object, alignment))
            if line.contains(" = alloca ") && alignment.parse().is_ok_and(|it: u32| it > 8) =>
        {
            format!("{object}, align 8\n")
        }
        _ => {
            // A convention stands before the callee's name, and so before any text of assembly.
            let (head, rest) = line.split_at(line.find(['@', '"', '(']).unwrap_or(0));
            let kept = head.split_inclusive(' ').filter(|it| !is_convention(it.trim_end()));
            kept.chain([rest, "\n"]).collect()
        }
    };
    module.lines().map(plain).collect()
}

impl Witness<'_> {
    /// The error says why it is not confirmed.
    pub(crate) fn confirm(&self) -> Result<Confirmation> {
        ensure!(
            self.extension == "ll",
            "MIR cannot be compiled in another way, for a result to expect"
        );
        let is_undefined = |it: &str| it.contains(" asm ") && it.contains(" \"\", \"=");
        ensure!(
            !self.text.lines().any(is_undefined),
            "its inline assembly leaves its results undefined"
        );
        let (folder, triple) = (tempfile::tempdir()?, self.triple()?);
        let file = self.saved_in(folder.path())?;
        let system = System::of(&triple)
            .with_context(|| format!("there is no way to run code for {triple}"))?;
        let runner = Runner(system.qemu);
        let is_program = runner.is_native()
            && self.text.lines().any(|it| it.starts_with("define") && it.contains(" @main("));
        let actual = self.run(&file, &self.flags, system, is_program)?;
        let own = OTHER_BUILDS.iter().map(|&it| (it.to_owned(), system));
        // A fault of the frame is often in every build of the module as it is.
        let plain = file.with_file_name("plain.ll");
        std::fs::write(&plain, with_plain_frames(&self.text))?;
        let sibling =
            system.sibling.filter(|_| !is_program).and_then(|it| Some((it, System::of(it)?)));
        let foreign = sibling.into_iter().flat_map(|(it, system)| {
            ["-O0", "-O2"].map(|level| (format!("{level} -mtriple={it}"), system))
        });
        let builds = own.chain(foreign);
        let builds = [&file, &plain].map(|file| builds.clone().map(move |it| (file, it)));
        let right = builds.into_iter().flatten().filter_map(|(file, (more, system))| {
            let flags: Vec<OsString> =
                self.flags.iter().cloned().chain(more.split(' ').map(Into::into)).collect();
            first_miscompile(self.toolchain, (file, &flags), None, Stdio::null())
                .ok()?
                .is_none()
                .then_some(())?;
            self.run(file, &flags, system, is_program).ok()
        });
        let first = actual.expected_of(right)?;
        if is_program {
            return Ok(runner.of_program(&first, &actual));
        }
        let [right, wrong] = [&first, &actual].map(|it| it.printed.as_chunks::<16>().0);
        let round = (0..ROUNDS).find(|&it| right.get(it) != wrong.get(it)).unwrap_or(0);
        let [expected, actual] = [(right, &first), (wrong, &actual)].map(|(rounds, run)| match rounds.get(round) {
            Some(both) => {
                let number = |bytes: &[u8]| {
                    let fold = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
                    if system.sibling.is_some() { bytes.iter().rev().fold(0, fold) } else { bytes.iter().fold(0, fold) }
                };
                format!("the result {}, and the checksum {:016x} of its calls, its stores and the caller's registers", number(&both[..8]), number(&both[8..]))
            }
            None => format!("it {}", run.ending),
        });
        let call =
            driver::shown_call(&self.text, &self.miscompile.function, round).unwrap_or_default();
        Ok(Confirmation { run: format!("{call}, {}", runner.manner()), expected, actual })
    }

    fn triple(&self) -> Result<String> {
        let given =
            self.flags.iter().rev().find_map(|it| Some(it.to_str()?.split_once("-mtriple=")?.1));
        let stated = || self.text.split_once("target triple = \"")?.1.split('"').next();
        given.or_else(stated).map_or_else(
            || Ok(self.toolchain.run("llvm-config", ["--host-target"])?.trim().into()),
            |it| Ok(it.into()),
        )
    }

    fn run(
        &self,
        file: &Path,
        flags: &[OsString],
        system: &System,
        is_program: bool,
    ) -> Result<Run> {
        let [source, own, driver, program] =
            ["driver.ll", "own.o", "driver.o", "program"].map(|it| file.with_file_name(it));
        let compile = |source: &Path, object: &Path, more: &[&str]| {
            let rest = [source.into(), "-filetype=obj".into(), "-o".into(), object.into()];
            self.toolchain
                .run("llc", flags.iter().cloned().chain(more.iter().map(Into::into)).chain(rest))
        };
        compile(file, &own, &[])?;
        if is_program {
            let linked = Command::new("c++")
                .arg("-no-pie")
                .args([&own, Path::new("-o"), &program])
                .output()
                .context("cannot run c++")?;
            ensure!(linked.status.success(), "it cannot be linked");
        } else {
            let text =
                driver::module(system, &std::fs::read_to_string(file)?, &self.miscompile.function);
            std::fs::write(&source, text.context("its signature cannot be read")?)?;
            compile(&source, &driver, &["-O2"])?;
            self.toolchain.run("ld.lld", [&own, &driver, Path::new("-o"), &program])?;
        }
        Runner(system.qemu).run(&program)
    }
}
