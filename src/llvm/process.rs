//! A running exporter, which compiles one file after another with the same flags.

use super::facts::{Function, Message, Reader};
use super::{Toolchain, Wanted};
use crate::bridge::{JudgedFunction, in_order};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

const KEEP_THE_HEAP: &str = "glibc.malloc.trim_threshold=0x10000000:glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.tcache_count=1000";

pub(crate) enum Input<'a> {
    File(&'a Path),
    Text(&'a [u8]),
}

/// How LLVM ended a file.
pub(crate) enum Ending {
    Compiled,
    /// It has printed an error, and can go on.
    Failed,
    Died(ExitStatus),
}

pub(crate) struct Exporter {
    child: Child,
    requests: ChildStdin,
    facts: BufReader<ChildStdout>,
    /// The functions to judge. If there is none, all are.
    chosen: Vec<String>,
}

impl Exporter {
    /// LLVM's own messages go to `errors`.
    pub(crate) fn start(toolchain: &Toolchain, flags: &[OsString], errors: Stdio) -> Result<Self> {
        let mut command = Command::new(&toolchain.exporter);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::arg0(&mut command, "llc");
        command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors);
        // The names in the trace of a crash cost as much as hundreds of functions do.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        // LLVM frees all that it has between modules, and glibc would give that back page by page.
        command.env("GLIBC_TUNABLES", KEEP_THE_HEAP);
        let mut child = command.spawn().context("cannot start the exporter")?;
        let (requests, output) =
            child.stdin.take().zip(child.stdout.take()).context("the exporter has no pipes")?;
        Ok(Self {
            child,
            requests,
            facts: BufReader::with_capacity(1 << 16, output),
            chosen: Vec::new(),
        })
    }

    pub(crate) fn choose(&mut self, functions: &[String]) {
        self.chosen = functions.into();
    }

    /// Compiles a file, and shows the verdict on each function to `visit`, in LLVM's order.
    pub(crate) fn judge(
        &mut self,
        input: Input,
        wanted: Wanted,
        threads: usize,
        mut visit: impl FnMut(JudgedFunction) -> Result<()>,
    ) -> Result<Ending> {
        // Of a function that LLVM did not finish, only a `wrong` is certain.
        let chosen = self.chosen.clone();
        let judge = |function: Function| {
            (chosen.is_empty() || chosen.contains(&function.name)).then_some(())?;
            Some(function.judge(wanted)).filter(|it| function.is_whole || it.is_wrong())
        };
        let show = |judged: Option<JudgedFunction>| judged.map_or(Ok(()), &mut visit);
        in_order(threads, |add| self.export(input, add), judge, show)
    }

    /// Compiles a file, and shows each function to `visit`, the last one even if it is cut short.
    pub(super) fn export(
        &mut self,
        input: Input,
        visit: impl FnMut(Function) -> Result<()>,
    ) -> Result<Ending> {
        let (kind, bytes) = match input {
            Input::File(path) => ('p', path.as_os_str().as_encoded_bytes()),
            Input::Text(text) => ('t', text),
        };
        // If the exporter has refused its flags, it is gone, and its status says so.
        let _ = self
            .requests
            .write_all(&[format!("{} {kind}", bytes.len()).as_bytes(), bytes].concat());
        Ok(match read(&mut self.facts, visit)? {
            Some(true) => Ending::Compiled,
            Some(false) => Ending::Failed,
            None => Ending::Died(self.child.wait()?),
        })
    }
}

/// Reads the facts of one file. Says whether LLVM compiled it, unless they break off.
pub(super) fn read(
    facts: &mut impl Read,
    mut visit: impl FnMut(Function) -> Result<()>,
) -> Result<Option<bool>> {
    let (mut reader, mut record, mut head) = (Reader::default(), Vec::new(), [[0; 4]; 2]);
    let ending = loop {
        if facts.read_exact(head.as_flattened_mut()).is_err() {
            break None;
        }
        let [tag, words] = head.map(u32::from_ne_bytes);
        record.resize(4 * words as usize, 0);
        if facts.read_exact(&mut record).is_err() {
            break None;
        }
        match reader.record(tag, &record).context("the exporter's output is malformed")? {
            None => {}
            Some(Message::Function) => visit(reader.take_function())?,
            Some(Message::Done(is_compiled)) => break Some(is_compiled),
        }
    };
    Some(reader.take_function()).filter(|it| !it.steps.is_empty()).map_or(Ok(()), visit)?;
    Ok(ending)
}

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
