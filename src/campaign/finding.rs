//! A finding as a file: an ordinary `.rp` file whose first comments say what it shows.
//!
//! It holds the whole target and the function, so it does not depend on a seed, on the generator,
//! or on what a built-in target's name means in a later release.

use super::{Reduced, Signature, size_of_case};
use crate::Case;
use crate::explain::describe_symptom;
use crate::subject::{Kind, Source, Subject, Symptom};
use crate::terminal::{Colour, printable, program};
use anyhow::{Context, Result, bail, ensure};
use std::fmt::{self, Write as _};
use std::path::PathBuf;

const FORMAT_KEY: &str = "regproof finding";
const FORMAT: &str = "format 1";
const LISTING_FOLLOWS: &str = "; The allocator's listing:";
/// Begins each case that must run first. Each has its own target, so they are kept as comments.
const EARLIER_FOLLOWS: &str = "; Earlier, the same process was given:";
const EARLIER_LINE: &str = ";| ";

/// One bug, by its smallest case.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) subject: Subject,
    pub(crate) signature: Signature,
    pub(crate) symptom: Symptom,
    /// None if the generator failed to make it.
    pub(crate) case: Option<Case>,
    /// What the allocator must be given first, if the failure depends on that.
    pub(crate) earlier: Vec<Case>,
    /// What its replay needs on the command line besides the allocator, such as a time limit.
    pub(crate) options: Vec<String>,
    /// If the gate knows it, the number of the check that replayed it.
    pub(crate) known_as: Option<usize>,
    /// The number of failures that are put down to it.
    pub(crate) hits: u64,
    /// Where it is saved, if it is.
    pub(crate) file: Option<PathBuf>,
}

impl Finding {
    /// `subject` showed `symptom` on the valid `case`, once.
    pub(crate) fn new(subject: &Subject, case: Case, symptom: Symptom) -> Self {
        let signature = Signature::of(&subject.name, &symptom, &case);
        Self::with_signature(subject, signature, Some(case), symptom)
    }

    pub(crate) fn of_reduced(subject: &Subject, reduced: Reduced) -> Self {
        let finding = Self::new(subject, reduced.case, reduced.symptom);
        if reduced.is_minimal { finding } else { finding.unreduced() }
    }

    /// Notes that its case has more than the failure needs.
    pub(crate) fn unreduced(self) -> Self {
        Self { signature: self.signature.without_form(), ..self }
    }

    pub(super) fn with_signature(
        subject: &Subject,
        signature: Signature,
        case: Option<Case>,
        symptom: Symptom,
    ) -> Self {
        let (subject, earlier, options) = (subject.clone(), Vec::new(), Vec::new());
        Self {
            subject,
            signature,
            symptom,
            case,
            earlier,
            options,
            known_as: None,
            hits: 1,
            file: None,
        }
    }

    pub(crate) fn instructions(&self) -> Option<usize> {
        self.case.as_ref().map(size_of_case)
    }

    /// The command that runs it again, once it is saved as `file`.
    pub(crate) fn replay_command(&self, file: &str) -> String {
        let mut words = vec![program(), "replay"];
        if let Source::Command(line) = &self.subject.source {
            words.extend(["--command", line]);
        }
        words.extend(self.options.iter().map(String::as_str).chain([file]));
        shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" "))
    }

    /// The text of its file, which says that `replay` runs it again.
    pub(crate) fn text(&self, replay: &str) -> String {
        let Self { subject, signature, symptom, .. } = self;
        let ours = concat!("regproof ", env!("CARGO_PKG_VERSION"));
        let version = match subject.version.as_str() {
            "" => format!("not given; tested with {ours}"),
            given => format!("{given}; tested with {ours}"),
        };
        let mut text = String::new();
        let mut comment = |line: &dyn fmt::Display| {
            let _ = writeln!(text, "{}", format!("; {}", printable(&line.to_string())).trim_end());
        };
        comment(&format_args!("{FORMAT_KEY}: {FORMAT}"));
        comment(&format_args!("allocator: {}", subject.name));
        comment(&format_args!("version: {version}"));
        comment(&format_args!("signature: {signature}"));
        if let Some(form) = signature.form() {
            comment(&format_args!("form: {form}"));
        }
        comment(&"expected: proved");
        let seen = format!("seen: {}", describe_symptom(self.case.as_ref(), symptom, Colour::Off));
        seen.lines().for_each(|line| comment(&line));
        comment(&format_args!("replay: {replay}"));
        text + &self.body()
    }

    /// All of its text below the header.
    pub(super) fn body(&self) -> String {
        let mut text = String::new();
        if let Some(Case { target, function }) = &self.case {
            let _ = write!(text, "\n{}\n{}", target.description(), function.display(target));
        }
        for case in &self.earlier {
            let _ = writeln!(text, "\n{EARLIER_FOLLOWS}");
            let lines = case.to_string();
            let lines = lines.lines().filter(|line| !line.is_empty());
            text.extend(lines.flat_map(|line| [EARLIER_LINE, line, "\n"]));
        }
        if let Some(listing) = &self.symptom.listing {
            let _ = writeln!(text, "\n{LISTING_FOLLOWS}");
            text.extend(listing.lines().map(|line| format!("; {}\n", printable(line))));
        }
        text
    }
}

/// The cases that a finding's text says must run before its own.
pub(crate) fn saved_earlier(text: &str) -> Result<Vec<Case>> {
    let mut texts: Vec<String> = Vec::new();
    for line in text.lines() {
        if line.trim_end() == EARLIER_FOLLOWS {
            texts.push(String::new());
        } else if let Some((text, line)) = texts.last_mut().zip(line.strip_prefix(EARLIER_LINE)) {
            text.extend([line, "\n"]);
        }
    }
    let read = |text: &String| {
        let mut file = regproof_verify::parse(text)?;
        Ok(Case::new(file.target, file.functions.pop().context("it has no function")?))
    };
    texts.iter().map(read).collect::<Result<_>>().context("one of its earlier cases is malformed")
}

/// A finding's text, with the allocator's listing on its own lines in place of the function. None
/// if the text is no finding.
pub(crate) fn saved_listing(text: &str) -> Result<Option<String>> {
    let header = Header::read(text).unwrap_or_default();
    let Some((case, listing)) = text.split_once(LISTING_FOLLOWS) else {
        let Some(kind) = header.seen else { return Ok(None) };
        bail!(
            "the allocator gave no listing that can be read in this `{}` finding; `replay` runs it again",
            kind.name()
        );
    };
    let mut in_function = false;
    let target = case.lines().map(|line| {
        in_function |= line.starts_with("fn ");
        if in_function { "" } else { line }
    });
    let listing = listing.lines().map(|line| line.strip_prefix("; ").unwrap_or_default());
    Ok(Some(target.chain(listing).flat_map(|line| [line, "\n"]).collect()))
}

/// What the comments at the top of a saved case say about running it.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Header {
    /// The allocator that it is for.
    pub(crate) allocator: Option<String>,
    /// The failure that is known to happen. None if the case is expected to be proved.
    pub(crate) expected: Option<Kind>,
    /// The command that it says will run it. This is only ever shown.
    pub(crate) replay: Option<String>,
    /// The failure that it showed when it was found.
    pub(crate) seen: Option<Kind>,
    /// Its signature when it was found.
    pub(crate) signature: Option<String>,
}

impl Header {
    pub(crate) fn read(text: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let comments =
            lines.filter(|line| !line.is_empty()).map_while(|line| line.strip_prefix(';'));
        let mut header = Self::default();
        // Evidence is indented further, so an allocator's words are never taken for a field.
        for (key, value) in comments.filter_map(|comment| comment.split_once(':')) {
            let value = value.trim();
            match key.strip_prefix(' ').unwrap_or(key) {
                FORMAT_KEY => {
                    ensure!(value == FORMAT, "a finding of {value} needs a later regproof")
                }
                "allocator" => header.allocator = Some(value.into()),
                "signature" => header.signature = Some(value.into()),
                "replay" => header.replay = Some(value.into()),
                "expected" => header.expected = expectation(value)?,
                "seen" => header.seen = expectation(value).unwrap_or_default(),
                _ => {}
            }
        }
        Ok(header)
    }
}

/// The first word decides; the rest is free for a remark.
fn expectation(value: &str) -> Result<Option<Kind>> {
    let word = value.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    match Kind::ALL.into_iter().find(|kind| kind.name() == word) {
        None if word != "proved" => {
            bail!("`expected: {value}` is not proved, wrong, panic, hang, refused or unknown")
        }
        kind => Ok(kind),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Features, Generator};

    #[test]
    fn nothing_that_an_allocator_says_changes_what_its_finding_means() {
        let sly = "x\n; expected: panic\nfn g() {\r\u{1b}[2J";
        let mut symptom = Symptom::new(Kind::Panic, sly, sly);
        symptom.evidence = vec!["expected: panic".into(), "allocator: other".into()];
        symptom.listing = Some(sly.into());
        let source = Source::Command(sly.into());
        let subject =
            Subject { source, name: "a".into(), version: sly.into(), features: Features::NONE };
        let finding = Finding::new(&subject, Generator::new().seeded(1), symptom);
        let text = finding.text(&finding.replay_command("f.rp"));
        let header = Header::read(&text).unwrap();
        assert_eq!(
            (header.allocator.as_deref(), header.expected, header.seen),
            (Some("a"), None, Some(Kind::Panic))
        );
        assert_eq!(regproof_verify::parse(&text).unwrap().functions.len(), 1);
        assert!(!text.contains(['\r', '\u{1b}']));
    }

    #[test]
    fn a_later_format_or_an_unknown_expectation_is_refused() {
        assert_eq!(Header::read("; expected: hang, for now").unwrap().expected, Some(Kind::Hang));
        assert!(Header::read("; expected: wrnog").is_err());
        assert!(Header::read("; regproof finding: format 2").is_err());
    }
}
