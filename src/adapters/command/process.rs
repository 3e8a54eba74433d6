//! The child behind a command: sends it a line, and gives its answer or the reason why there is none.
//!
//! The child may be a wrapper, which holds the pipes open after the allocator behind it has died. So
//! a silence is a hang only once it is clear that nothing has crashed.
//!
//! Invariant: no call waits much longer than it is allowed to, whatever the child does.

use super::command_of;
use crate::child::{GLANCE, Listener, Stopwatch, descendants};
use crate::subject::{Kind, Symptom};
use anyhow::{Context, Result};
use regproof_verify::limits::MAX_FILE_BYTES;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::Duration;

/// How long a process that is on its way out may take to get there.
pub(super) const LAST_MOMENT: Duration = Duration::from_millis(500);
/// After this much silence, and again at each doubling, a wrapper's processes are looked at.
const FIRST_LOOK: Duration = Duration::from_millis(40);
/// Stands for the exit status of a wrapper's child, which only the wrapper learns.
const BEHIND_A_WRAPPER: &str = "behind its wrapper";

pub(super) struct Process {
    child: Child,
    /// None once the child's input is closed.
    input: Option<Sender<String>>,
    output: Receiver<Vec<u8>>,
    errors: Listener,
    /// The child's descendants when it was ready for work.
    helpers: Vec<u32>,
}

impl Process {
    pub(super) fn start(line: &str) -> Result<Self> {
        let mut command = command_of(line)?;
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) = pipes.context("its pipes are missing")?;
        // A write blocks as a read does, once the pipe is full and nobody reads it.
        let (input, requests) = mpsc::channel::<String>();
        std::thread::spawn(move || {
            requests.iter().try_for_each(|it| stdin.write_all(it.as_bytes()))
        });
        let (lines, output) = mpsc::sync_channel(1);
        std::thread::spawn(move || forward_lines(stdout, &lines));
        let errors = Listener::new(stderr);
        Ok(Self { child, input: Some(input), output, errors, helpers: Vec::new() })
    }

    /// Notes which processes the child needs, now that it is ready for work.
    pub(super) fn take_stock(&mut self) {
        let living = descendants::of(self.child.id()).into_iter().filter(|it| !it.has_ended());
        self.helpers = living.map(|it| it.pid).collect();
    }

    pub(super) fn takes_requests(&self) -> bool {
        self.input.is_some()
    }

    /// If the child is gone, [`answer`](Self::answer) finds out why.
    pub(super) fn send(&self, line: String) {
        let _ = self.input.as_ref().map(|input| input.send(line));
    }

    /// The next line that is not blank. It lacks its newline if the output ended there.
    pub(super) fn answer(&mut self, allowed: Duration) -> Result<Vec<u8>, Symptom> {
        let (mut stopwatch, mut look) = (Stopwatch::start(), FIRST_LOOK);
        let said_before = self.errors.lines_heard();
        loop {
            match self.output.recv_timeout(GLANCE) {
                Ok(line) => return Ok(line),
                Err(RecvTimeoutError::Disconnected) => return Err(self.crash()),
                Err(RecvTimeoutError::Timeout) => {}
            }
            // What it started may hold its output open.
            if self.child.try_wait().is_ok_and(|ended| ended.is_some_and(|it| !it.success())) {
                return self.output.recv_timeout(FIRST_LOOK).map_err(|error| match error {
                    RecvTimeoutError::Disconnected => self.crash(),
                    RecvTimeoutError::Timeout => self.crash().formerly(Kind::Hang),
                });
            }
            let waited = stopwatch.read();
            if waited > allowed {
                return Err(self.after_silence(allowed, said_before));
            }
            if waited > look && self.takes_requests() {
                look *= 2;
                // The end of its input ends a wrapper. An allocator that still lives answers first.
                if self.has_lost_a_helper() {
                    self.input = None;
                }
            }
        }
    }

    /// Whether one of the child's processes has ended, and the rest are idle.
    fn has_lost_a_helper(&self) -> bool {
        if self.helpers.is_empty() {
            return false;
        }
        let now = descendants::of(std::process::id());
        let lives = |pid: &u32| now.iter().any(|it| it.pid == *pid && !it.has_ended());
        !self.helpers.iter().all(lives) && !now.iter().any(|it| it.is_busy())
    }

    /// Why no answer came in the time that was `allowed`.
    fn after_silence(&mut self, allowed: Duration, said_before: u64) -> Symptom {
        let has_complained = self.errors.lines_heard() > said_before;
        let is_bereft = self.has_lost_a_helper() || self.ends_within(Duration::ZERO).is_some();
        self.input = None;
        let end = self.output.recv_timeout((allowed / 4).clamp(FIRST_LOOK, LAST_MOMENT));
        let has_crashed = match &end {
            Ok(line) if line.ends_with(b"\n") => false,
            Ok(_) | Err(RecvTimeoutError::Timeout) => is_bereft,
            // It was idle, as a wrapper is that starts a process for each function.
            Err(RecvTimeoutError::Disconnected) => {
                let failed = self.ends_within(LAST_MOMENT).is_some_and(|it| !it.success());
                let is_mute = self.errors.lines_heard() == said_before;
                is_bereft || has_complained || failed && is_mute
            }
        };
        let mut symptom = match has_crashed {
            true => Symptom::crash(BEHIND_A_WRAPPER, self.errors.words()).formerly(Kind::Hang),
            false => Symptom::timeout(allowed),
        };
        if end.is_ok() && !has_crashed {
            let hint =
                "The reply came once its input was closed. End it with a newline, and flush.";
            symptom.evidence.push(hint.into());
        }
        symptom.timed_out = true;
        symptom
    }

    /// The child's status, if it has ended by itself after `time` at most.
    pub(super) fn ends_within(&mut self, time: Duration) -> Option<ExitStatus> {
        let mut stopwatch = Stopwatch::start();
        loop {
            let status = self.child.try_wait().ok()?;
            if status.is_some() || stopwatch.read() >= time {
                return status;
            }
            std::thread::sleep(GLANCE / 10);
        }
    }

    /// The end of a child that will say no more.
    pub(super) fn crash(&mut self) -> Symptom {
        let status = self.takes_requests().then(|| self.ends_within(LAST_MOMENT)).flatten();
        self.input = None;
        match status {
            Some(status) => Symptom::crash(status, self.errors.last_words()),
            None => Symptom::crash(BEHIND_A_WRAPPER, self.errors.last_words()).formerly(Kind::Hang),
        }
    }
}

fn forward_lines(output: ChildStdout, lines: &SyncSender<Vec<u8>>) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while let Ok(1..) = output.by_ref().take(MAX_FILE_BYTES).read_until(b'\n', &mut line) {
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if !text.trim_ascii().is_empty() && lines.send(text.to_vec()).is_err() {
            return;
        }
        line.clear();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
