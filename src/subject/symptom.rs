//! What was seen when a case did not end in a proof.

use super::circumstances::Circumstances;
use super::loss::Loss;
use crate::Refusal;
use regproof_verify::{Failure, Function, Target};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

/// A message is cut after this many characters, since an allocator can say anything.
const LONGEST_MESSAGE: usize = 2000;
/// The number of words that [`gist`] keeps.
const GIST_WORDS: usize = 8;

/// The broad ways in which a case can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// The listing is wrong or malformed, or the reply is no listing at all.
    Wrong,
    /// The allocator panicked, aborted, or ran out of stack or memory.
    Panic,
    /// The allocator did not answer in time.
    Hang,
    /// The allocator refused a function that can be allocated.
    Refused,
    /// The judges could not decide.
    Unknown,
    /// regproof itself is at fault.
    Bug,
}

impl Kind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Wrong, Self::Panic, Self::Hang, Self::Refused, Self::Unknown, Self::Bug];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Wrong => "wrong",
            Self::Panic => "panic",
            Self::Hang => "hang",
            Self::Refused => "refused",
            Self::Unknown => "unknown",
            Self::Bug => "bug",
        }
    }
}

/// What it takes to see a failure again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Recurrence {
    /// Its case, for all that is known.
    Always,
    /// Its case, after others in the same process.
    AfterOthers,
    /// Luck: the same case has also been seen not to fail in this way.
    Erratic,
}

/// A file that is saved beside a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CompilerInput {
    pub(crate) extension: String,
    pub(crate) text: String,
}

/// One failure of one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Symptom {
    pub(crate) kind: Kind,
    /// The broken rule, the place of the panic, or the like. It has no detail of the case.
    pub(crate) cause: String,
    /// What else tells it from others with that cause, such as the signal of a crash. Often empty.
    pub(crate) manner: String,
    /// Whether those two name the part of a compiler that is at fault, so that its case says no more.
    pub(crate) is_located: bool,
    /// What happened, in a sentence or so.
    pub(crate) message: String,
    /// The instruction at fault, the path and the values, where those were asked for.
    pub(crate) evidence: Vec<String>,
    /// The allocator's listing, where that was asked for and can be printed.
    pub(crate) listing: Option<String>,
    /// The case in a compiler's own language, where that is what failed.
    pub(crate) input: Option<Box<CompilerInput>>,
    /// Of a wrong listing.
    pub(crate) circumstances: Circumstances,
    /// Of a wrong value.
    pub(crate) loss: Option<Loss>,
    pub(crate) recurrence: Recurrence,
    /// It showed only once the allocator's time was up.
    pub(crate) timed_out: bool,
    /// The kind that release 0.1.0 took this crash for, and that its findings therefore name.
    pub(crate) former_kind: Option<Kind>,
}

impl Symptom {
    /// The cause of a reply that does not follow the protocol.
    pub(crate) const GARBAGE: &str = "protocol";
    /// The cause of a refusal of what is outside the allocator's contract. It is no failure.
    const UNSUPPORTED: &str = "(unsupported)";
    /// The cause of a generator that aborted or hung, so that there is no case to show.
    pub(crate) const GENERATOR: &str = "generator";
    /// The cause of a process that ran out of memory.
    pub(crate) const MEMORY: &str = "memory";
    /// The cause when a step has not ended in time.
    pub(crate) const TIMEOUT: &str = "timeout";

    pub(crate) fn new(kind: Kind, cause: &str, message: impl AsRef<str>) -> Self {
        let message = message.as_ref().chars().take(LONGEST_MESSAGE).collect();
        Self {
            kind,
            cause: cause.into(),
            manner: String::new(),
            is_located: false,
            message,
            evidence: Vec::new(),
            listing: None,
            input: None,
            circumstances: Circumstances::default(),
            loss: None,
            recurrence: Recurrence::Always,
            timed_out: false,
            former_kind: None,
        }
    }

    pub(crate) fn with_input(self, extension: &str, text: String) -> Self {
        Self { input: Some(CompilerInput { extension: extension.into(), text }.into()), ..self }
    }

    /// Notes that the case did not fail in this way when it was run again.
    pub(crate) fn into_erratic(mut self) -> Self {
        self.evidence.push("It does not fail in this way on every run.".into());
        Self { recurrence: Recurrence::Erratic, ..self }
    }

    /// Notes that the case fails only after `count` others in the same process.
    pub(crate) fn after_others(mut self, count: usize) -> Self {
        let functions = if count == 1 { "function" } else { "functions" };
        self.evidence.push(format!(
            "It depends on what came before: the same process was given {count} earlier {functions}."
        ));
        Self { recurrence: Recurrence::AfterOthers, ..self }
    }

    /// Tells it from others with its cause by the plain words of `text`.
    pub(crate) fn in_manner(self, text: &str) -> Self {
        Self { manner: gist(text), ..self }
    }

    /// Tells it from others with its cause by the part of a compiler that is at fault.
    pub(crate) fn in_pass(self, pass: String) -> Self {
        Self { manner: pass, is_located: true, ..self }
    }

    pub(crate) fn formerly(self, kind: Kind) -> Self {
        Self { former_kind: Some(kind), ..self }
    }

    /// Whether a saved finding of this `kind` may mean it.
    pub(crate) fn is_called(&self, kind: Kind) -> bool {
        self.kind == kind || self.former_kind == Some(kind)
    }

    /// No answer came in the time that was `allowed`.
    pub(crate) fn timeout(allowed: Duration) -> Self {
        let message = format!("no answer in {}", humantime::format_duration(allowed));
        Self { timed_out: true, ..Self::new(Kind::Hang, Self::TIMEOUT, message) }
    }

    /// A hang says on which target it was, since a large one can make a right allocator slow.
    pub(crate) fn on_target(mut self, name: &str) -> Self {
        if self.kind == Kind::Hang {
            self.message += &format!(" on target {name}; if it is only slow, raise --timeout");
        }
        self
    }

    /// A symptom that only its message tells from others of its kind.
    pub(crate) fn told_by(kind: Kind, message: &str) -> Self {
        Self::new(kind, &gist(message), message)
    }

    pub(crate) fn refusal(refusal: &Refusal) -> Self {
        match refusal.unsupported {
            true => Self::new(Kind::Refused, Self::UNSUPPORTED, &refusal.reason),
            false => Self::told_by(Kind::Refused, &refusal.reason),
        }
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        self.cause == Self::UNSUPPORTED
    }

    /// The end of a process that should have gone on, from its status and its last lines.
    pub(crate) fn crash(status: impl fmt::Display, last_words: Vec<String>) -> Self {
        let said = |words| last_words.iter().any(|line| line.contains(words));
        let ended = format!("the process ended ({status})");
        let last = last_words.iter().rfind(|line| !line.starts_with("note: "));
        let (cause, message) = match last {
            _ if said("overflowed its stack") => ("stack-overflow".into(), "stack overflow".into()),
            _ if said("memory allocation of") => (Self::MEMORY.into(), "out of memory".into()),
            Some(line) => (gist(line), format!("{ended}: {line}")),
            None => ("abort".into(), ended),
        };
        Self {
            evidence: last_words,
            manner: status.to_string(),
            ..Self::new(Kind::Panic, &cause, message)
        }
    }

    /// What a judge found wrong with `listing`.
    pub(crate) fn of_failure(target: &Target, listing: &Function, failure: &Failure) -> Self {
        Self {
            circumstances: Circumstances::of(target, listing, failure),
            loss: Loss::of(target, listing, failure),
            ..Self::new(Kind::Wrong, failure.rule, &failure.message)
        }
    }

    /// Whether `other`, of the same case, is this failure again. Of several faults in one listing, the
    /// judges name the first by its line, and a case that was never printed has no lines.
    pub(crate) fn is_repeated_by(&self, other: &Self) -> bool {
        let is_judged = |it: &Self| it.kind == Kind::Wrong && it.manner.is_empty();
        self.is_like(other) || is_judged(self) && is_judged(other)
    }

    /// Whether `other` is like it, and lacks a store if and only if it does.
    pub(crate) fn is_much_like(&self, other: &Self) -> bool {
        let mistake = |it: &Self| it.loss.and_then(|loss| loss.fate.if_telling());
        self.is_like(other) && mistake(self) == mistake(other)
    }

    /// Whether `other` is like it, and loses its value in just the same way.
    pub(crate) fn is_just_like(&self, other: &Self) -> bool {
        self.is_like(other) && self.loss.map(|it| it.fate) == other.loss.map(|it| it.fate)
    }

    /// Whether `other` is the same failure, perhaps of another case.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.kind, &self.cause, &self.manner) == (other.kind, &other.cause, &other.manner)
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Bug => write!(f, "bug in regproof: {}", self.message),
            kind => write!(f, "{}: {}", kind.name(), self.message),
        }
    }
}

/// The plain words of a message, without the names and numbers that change from case to case.
fn gist(message: &str) -> String {
    let words = message.split([' ', '\t', '\n', '(', ')', ',', ':', ';']);
    let plain = words.filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic));
    plain.take(GIST_WORDS).collect::<Vec<_>>().join("-").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_that_differ_in_names_and_numbers_are_alike() {
        let refused = |message| Symptom::told_by(Kind::Refused, message);
        let first = refused("no register for %12 in `gpr` (block b3)");
        assert!(first.is_like(&refused("no register for %x in `vec` (block b10)")));
        assert!(!first.is_like(&refused("no slot for %12 in `gpr` (block b3)")));
    }
}
