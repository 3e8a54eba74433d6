//! Keeps one worker process, and turns its death or its silence into a symptom.
//!
//! A worker that is lost is killed with everything that it started, and the next request gets a
//! new one.

use super::wire::{Envelope, Reply, Request};
use super::{Outcome, interrupt, size_of_case, worker};
use crate::Case;
use crate::child::marked::{Crumb, Step};
use crate::child::{GLANCE, Listener, Stopwatch, descendants};
use crate::subject::{Kind, Source, Subject, Symptom};
use crate::terminal::note;
use anyhow::{Context, Result, bail};
use regproof_verify::limits::MAX_FILE_BYTES;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// The default time for an allocator, for each thousand instructions.
const TIMEOUT: Duration = Duration::from_secs(3);
/// Our own steps, and starting a command, may take this many times the allocator's default.
const OWN_STEPS: u32 = 20;
/// While a hang is reduced, this fraction of the time is enough to say that it probably happens again.
const HASTE: u32 = 20;
/// A worker times a command itself, and has this much longer to find out why it is silent.
const INQUEST: Duration = Duration::from_secs(5);

/// After this long without a command's first line, its author is told what is missing.
const SLOW_START: Duration = Duration::from_secs(3);
const SPEAK_FIRST: &str =
    "the allocator must declare its features first, end that line with a newline, and flush";

/// What the code under test may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// For one function. None grows with the function's size.
    timeout: Option<Duration>,
    /// In bytes.
    memory: Option<u64>,
}

/// How long to wait for an allocator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timeout {
    Full,
    /// Only for a search, whose result is then confirmed in full.
    Short,
}

impl Timeout {
    pub(super) fn to_repeat(symptom: &Symptom) -> Self {
        if symptom.timed_out { Self::Short } else { Self::Full }
    }
}

impl Limits {
    /// The default for each process.
    pub(crate) const MEMORY_MIB: u32 = 2048;

    /// With 0 for `memory_mib`, memory is not limited.
    pub(crate) fn new(timeout: Option<Duration>, memory_mib: u32) -> Self {
        Self { timeout, memory: (memory_mib > 0).then_some(u64::from(memory_mib) << 20) }
    }

    /// The options that set these limits, as far as they are not the usual ones.
    pub(crate) fn options(self) -> Vec<String> {
        let timeout =
            self.timeout.map(|it| ("--timeout", humantime::format_duration(it).to_string()));
        let mib = self.memory.unwrap_or(0) >> 20;
        let memory = (mib != u64::from(Self::MEMORY_MIB)).then(|| ("--memory", mib.to_string()));
        timeout.into_iter().chain(memory).flat_map(|(flag, value)| [flag.into(), value]).collect()
    }

    /// How long to wait for a worker whose latest step, with the allocator of `source`, is `step`.
    pub(super) fn wait(self, source: &Source, step: Step, size: usize, wait: Timeout) -> Duration {
        let is_timed = matches!(source, Source::Command(_)) && step == Step::Allocating;
        let extra = if is_timed { INQUEST } else { Duration::ZERO };
        self.allowance(step, size, wait).saturating_add(extra)
    }

    /// The time that `step` may take on a function of `size` instructions.
    pub(super) fn allowance(self, step: Step, size: usize, wait: Timeout) -> Duration {
        let default = TIMEOUT.saturating_mul(u32::try_from(size / 1000 + 1).unwrap_or(u32::MAX));
        let timeout = self.timeout.unwrap_or(default);
        match (step, wait) {
            (Step::Allocating, Timeout::Full) => timeout,
            (Step::Allocating, Timeout::Short) => (timeout / HASTE).max(timeout.min(5 * GLANCE)),
            _ => default.saturating_mul(OWN_STEPS).max(timeout),
        }
    }
}

/// What came of a request.
pub(super) enum Answer {
    Reply(Reply),
    /// The worker died or hung in the trial at this position.
    Lost(usize, Symptom),
    Interrupted,
}

/// The way to a worker.
pub(crate) struct Supervisor {
    pub(super) limits: Limits,
    process: Option<Process>,
}

impl Supervisor {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, process: None }
    }

    /// Whether the next request goes to the process that had the last one.
    pub(super) fn has_worker(&self) -> bool {
        self.process.is_some()
    }

    /// The next request gets a new process, which knows nothing of earlier ones.
    pub(super) fn dismiss(&mut self) {
        self.process = None;
    }

    /// Starts an allocator, to learn its name and its features.
    pub(crate) fn describe(&mut self, source: &Source) -> Result<Subject> {
        // A compiler's helper is built here, where the user sees it and no clock runs.
        source.start_compiler().transpose()?;
        let limits = self.limits;
        let allowance = |_| limits.allowance(Step::Starting, 0, Timeout::Full);
        match self.ask(&Request::Describe(source.clone()), &allowance)? {
            Answer::Reply(Reply::Described(subject)) => Ok(subject),
            _ => bail!("interrupted"),
        }
    }

    /// Runs an allocator on `case`, by way of its text. None after Ctrl-C.
    pub(crate) fn run(&mut self, source: &Source, case: &Case) -> Result<Option<Outcome>> {
        self.run_with(source, case, Timeout::Full)
    }

    pub(super) fn run_with(
        &mut self,
        source: &Source,
        case: &Case,
        wait: Timeout,
    ) -> Result<Option<Outcome>> {
        let (limits, size) = (self.limits, size_of_case(case));
        let allowed = limits.allowance(Step::Allocating, size, wait);
        let request = Request::Single { source: source.clone(), text: case.to_string(), allowed };
        let outcome =
            match self.ask(&request, &|Crumb(step, _)| limits.wait(source, step, size, wait))? {
                Answer::Reply(Reply::Single(outcome)) => outcome,
                Answer::Lost(_, symptom) => symptom.into(),
                _ => return Ok(None),
            };
        Ok(Some(outcome.on_target(case.target.name())))
    }

    /// Sends `request` and waits, at each step for as long as `allowance` says.
    pub(super) fn ask(
        &mut self,
        request: &Request,
        allowance: &dyn Fn(Crumb) -> Duration,
    ) -> Result<Answer> {
        if interrupt::requested() {
            return Ok(Answer::Interrupted);
        }
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(self.limits).context("cannot start a worker process")?,
        };
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        // If the worker is gone, the wait below finds out why.
        let _ = process.requests.write_all(&line);
        let (asked, mut has_warned) = (Instant::now(), false);
        let (mut stopwatch, mut timed) = (Stopwatch::start(), process.listener.latest());
        let (Crumb(step, position), symptom) = loop {
            match process.replies.recv_timeout(GLANCE) {
                // A signal to all processes of a job ends the allocator too, and that is no crash.
                Ok(Envelope { is_last: true, .. }) if interrupt::requested() => {
                    return Ok(Answer::Interrupted);
                }
                Ok(Envelope { reply, is_last }) => {
                    self.process = (!is_last).then_some(process);
                    return match reply {
                        Reply::Error(message) => bail!(message),
                        reply => Ok(Answer::Reply(reply)),
                    };
                }
                // Ctrl-C can catch a new worker before it has left the terminal's process group.
                Err(_) if interrupt::requested() => return Ok(Answer::Interrupted),
                Err(RecvTimeoutError::Disconnected) => {
                    let symptom = Symptom::crash(process.kill()?, process.listener.last_words());
                    break (process.listener.latest().0, symptom);
                }
                Err(RecvTimeoutError::Timeout) => {
                    let latest = process.listener.latest();
                    if latest != timed {
                        (stopwatch, timed) = (Stopwatch::start(), latest);
                    }
                    if matches!(request, Request::Describe(Source::Command(_)))
                        && asked.elapsed() > SLOW_START
                        && !std::mem::replace(&mut has_warned, true)
                    {
                        note(format_args!("still waiting: {SPEAK_FIRST}"));
                    }
                    let allowed = allowance(timed.0);
                    if stopwatch.read() > allowed {
                        break (timed.0, Symptom::timeout(allowed));
                    }
                }
            }
        };
        let ours =
            |cause, who| Symptom::new(Kind::Bug, cause, format!("{who}: {}", symptom.message));
        Ok(Answer::Lost(
            position,
            match step {
                Step::Allocating => symptom,
                Step::Generating => ours(Symptom::GENERATOR, "the generator failed"),
                Step::Judging => ours(&symptom.cause, "the judges failed"),
                Step::Starting if symptom.kind == Kind::Hang => {
                    bail!("{}: {SPEAK_FIRST}", symptom.message)
                }
                Step::Starting => bail!("the allocator did not start: {}", symptom.message),
                Step::Waiting => bail!("a worker failed between cases: {}", symptom.message),
            },
        ))
    }
}

struct Process {
    child: Child,
    requests: ChildStdin,
    replies: Receiver<Envelope>,
    listener: Listener,
    status: Option<ExitStatus>,
}

impl Process {
    fn start(limits: Limits) -> Result<Self> {
        // If the program has been rebuilt since it started, only Linux still has this version.
        let program = std::env::current_exe().ok().filter(|path| path.exists());
        let mut command = Command::new(program.unwrap_or_else(|| "/proc/self/exe".into()));
        command.arg(worker::SUBCOMMAND).args(limits.memory.map(|bytes| bytes.to_string()));
        // A backtrace would push the cause of a crash out of the last words, and is slow to make.
        command.env("RUST_BACKTRACE", "0");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = descendants::spawn_apart(&mut command)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((requests, output), errors) = pipes.context("its pipes are missing")?;
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while let Ok(1..) = output.by_ref().take(MAX_FILE_BYTES).read_until(b'\n', &mut line) {
                if crate::child::marked::received(&line)
                    .is_some_and(|reply| sender.send(reply).is_err())
                {
                    break;
                }
                line.clear();
            }
        });
        Ok(Self { child, requests, replies, listener: Listener::new(errors), status: None })
    }

    fn kill(&mut self) -> std::io::Result<ExitStatus> {
        // After the wait, the number may be another process's.
        if let Some(status) = self.status {
            return Ok(status);
        }
        Ok(*self.status.insert(descendants::kill_with_all(&mut self.child)?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}
