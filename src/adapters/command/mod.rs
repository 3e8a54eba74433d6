//! An allocator in any language: a child process that exchanges one line of JSON for each case.
//!
//! `docs/your-allocator.md` is the protocol's reference.

mod process;
mod reply;
mod request;

pub(crate) use request::request;

use crate::subject::{Kind, Source, Subject, Symptom, feature_named};
use crate::{Case, Features};
use anyhow::{Context, Result, anyhow, bail, ensure};
use process::{LAST_MOMENT, Process};
use regproof_verify::Function;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

/// The version of the protocol.
const PROTOCOL: u32 = 1;
/// How much of a line that is not understood is quoted.
const EXCERPT: usize = 60;

/// The child's first line.
#[derive(Deserialize)]
struct Greeting {
    features: Vec<String>,
    protocol: Option<u32>,
    name: Option<String>,
    #[serde(default)]
    version: String,
}

/// A running child that has declared its features.
pub(crate) struct CommandAllocator {
    process: Process,
    subject: Subject,
    /// The description of the target that the child was last sent under each name.
    targets: BTreeMap<String, String>,
    usable: bool,
}

/// A command line as a program with its arguments. There is quoting, but no shell.
pub(crate) fn command_of(line: &str) -> Result<Command> {
    let words = shlex::split(line).with_context(|| format!("`{line}` has an open quote"))?;
    let (program, args) = words.split_first().context("the command is empty")?;
    let mut command = Command::new(program);
    command.args(args);
    Ok(command)
}

impl CommandAllocator {
    pub(crate) fn start(line: &str) -> Result<Self> {
        let mut process = Process::start(line).with_context(|| format!("cannot run `{line}`"))?;
        let subject = greet(&mut process, line)
            .with_context(|| format!("`{line}` did not declare its features"))?;
        process.take_stock();
        Ok(Self { process, subject, targets: BTreeMap::new(), usable: true })
    }

    pub(crate) fn subject(&self) -> &Subject {
        &self.subject
    }

    /// False once the child has ended, or has said something after which its lines may be out of step.
    pub(crate) fn is_usable(&self) -> bool {
        self.usable && self.process.takes_requests()
    }

    /// What the child makes of `case` in the time that is `allowed`.
    pub(crate) fn allocate(&mut self, case: &Case, allowed: Duration) -> Result<Function, Symptom> {
        let (name, description) = (case.target.name(), case.target.header());
        let is_new = self.targets.get(name) != Some(&description);
        self.targets.insert(name.into(), description);
        self.process.send(format!("{}\n", request(case, is_new)));
        self.usable = false;
        let line = self.process.answer(allowed)?;
        let answer =
            reply::read(case, &line).map_err(|error| self.not_understood(&line, &error))?;
        self.usable = true;
        answer.map_err(|refusal| Symptom::refusal(&refusal))
    }

    /// A reply that breaks the protocol, unless it broke off because the child died.
    fn not_understood(&mut self, line: &[u8], error: &anyhow::Error) -> Symptom {
        let syntax = serde_json::from_slice::<serde::de::IgnoredAny>(line.trim_ascii_end()).err();
        let is_cut_short = syntax.as_ref().is_some_and(serde_json::Error::is_eof);
        // A dying child's buffers, or its wrapper, may still have ended the line.
        let has_died = is_cut_short
            && (!line.ends_with(b"\n") || self.process.ends_within(LAST_MOMENT / 4).is_some());
        if has_died {
            return self.process.crash().formerly(Kind::Wrong);
        }
        let (excerpt, advice) = (excerpt(line), advice(line));
        let message = format!("the reply `{excerpt}` is not understood: {error:#}{advice}");
        let manner = if syntax.is_some() { "no JSON".into() } else { format!("{error:#}") };
        Symptom::new(Kind::Wrong, Symptom::GARBAGE, message).in_manner(&manner)
    }
}

/// What to do about a line that is no JSON at all.
fn advice(line: &[u8]) -> &'static str {
    match serde_json::from_slice::<serde::de::IgnoredAny>(line) {
        Ok(_) => "",
        Err(_) => {
            " (send each message as one line of JSON in UTF-8, and all else to standard error)"
        }
    }
}

fn excerpt(line: &[u8]) -> String {
    let shown = String::from_utf8_lossy(line[..line.len().min(EXCERPT)].trim_ascii());
    format!("{shown}{}", if line.len() > EXCERPT { "..." } else { "" })
}

/// Reads the child's first line. In a campaign, the worker's supervisor limits the wait.
fn greet(process: &mut Process, command: &str) -> Result<Subject> {
    let line = process.answer(Duration::MAX).map_err(|end| anyhow!(end.message))?;
    let greeting: Greeting = serde_json::from_slice(&line).with_context(|| {
        format!(
            "its first line, `{}`, is not like {{\"features\": []}}{}",
            excerpt(&line),
            advice(&line)
        )
    })?;
    if let Some(other) = greeting.protocol.filter(|&spoken| spoken != PROTOCOL) {
        bail!("it speaks protocol {other}, and this regproof speaks {PROTOCOL}");
    }
    let features: Features =
        greeting.features.iter().map(|name| feature_named(name)).collect::<Result<_>>()?;
    let name = greeting.name.unwrap_or_else(|| "command".into());
    ensure!(!name.trim().is_empty(), "its name is empty");
    Ok(Subject {
        source: Source::Command(command.into()),
        name,
        version: greeting.version,
        features,
    })
}
