//! Runs a compiled program, natively or under qemu-user, to confirm that it is miscompiled.

use anyhow::{Result, bail, ensure};
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Confirmation {
    /// What was run, and on what.
    pub(crate) run: String,
    pub(crate) expected: String,
    pub(crate) actual: String,
}

#[derive(PartialEq)]
pub(crate) struct Run {
    pub(crate) printed: Vec<u8>,
    /// Its standard error, where Go's `println` writes.
    remarked: Vec<u8>,
    /// As in "exits with 0".
    pub(crate) ending: String,
}

/// An architecture, by qemu's name for it.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a>(pub(crate) &'a str);

impl Runner<'_> {
    pub(crate) fn is_native(self) -> bool {
        self.0 == std::env::consts::ARCH
    }

    /// As in "under qemu-aarch64".
    pub(crate) fn manner(self) -> String {
        if self.is_native() { "natively".into() } else { format!("under qemu-{}", self.0) }
    }

    /// Runs `program` in its folder, and leaves its output there.
    pub(crate) fn run(self, program: &Path) -> Result<Run> {
        let mut command = Command::new(program);
        if !self.is_native() {
            command = Command::new(format!("qemu-{}", self.0));
            command.arg(program);
        }
        let [printed, remarked] = ["printed", "remarked"].map(|it| program.with_file_name(it));
        command.stdout(File::create(&printed)?).stderr(File::create(&remarked)?);
        command.current_dir(program.with_file_name("")).stdin(Stdio::null());
        let Ok(mut child) = command.spawn() else {
            bail!("qemu-{} is missing: install qemu-user", self.0)
        };
        let began = Instant::now();
        let ending = loop {
            match child.try_wait()? {
                Some(status) => {
                    break status.code().map_or(
                        format!("is ended by {status}").replace(" (core dumped)", ""),
                        |it| format!("exits with {it}"),
                    );
                }
                None if began.elapsed() > PATIENCE => {
                    break child.kill().and(child.wait()).map(|_| "hangs".into())?;
                }
                None => std::thread::sleep(PATIENCE / 1000),
            }
        };
        Ok(Run { printed: std::fs::read(printed)?, remarked: std::fs::read(remarked)?, ending })
    }

    pub(crate) fn of_program(self, expected: &Run, actual: &Run) -> Confirmation {
        let [expected, actual] = [expected, actual].map(|it| {
            let printed = [&it.printed[..], &it.remarked].concat();
            format!("it prints {:?}, and {}", String::from_utf8_lossy(&printed), it.ending)
        });
        Confirmation { run: format!("the program, {}", self.manner()), expected, actual }
    }
}

impl Run {
    /// What the first two of `right` agree on, if this run differs from it.
    pub(crate) fn expected_of(&self, mut right: impl Iterator<Item = Run>) -> Result<Run> {
        let Some((first, second)) = right.next().zip(right.next()) else {
            bail!("no two other builds lack the fault, so there is no result to expect")
        };
        ensure!(first == second, "its result depends on addresses or on undefined values");
        ensure!(first != *self, "it gave the right result for each input that was tried");
        ensure!(first.ending.starts_with("exits"), "it crashes or hangs in the right builds too");
        Ok(first)
    }
}
