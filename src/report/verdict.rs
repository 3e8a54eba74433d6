//! One function's verdict, with the evidence if it is wrong.

use crate::explain::{Explanation, Source};
use crate::subject::witness_json;
use crate::terminal::{Colour, printable};
use regproof_verify::{Function, Target, Verdict};
use serde_json::{Value, json};

/// A listing from a file, and its verdict.
pub(crate) struct Judged<'a> {
    pub(crate) file: &'a str,
    pub(crate) target: &'a Target,
    pub(crate) listing: &'a Function,
    pub(crate) verdict: &'a Verdict,
}

impl Judged<'_> {
    /// The line of `check --json`.
    pub(crate) fn json(&self) -> Value {
        let Self { file, listing, verdict, .. } = self;
        let mut row = json!({"file": file, "function": listing.name, "verdict": verdict.name()});
        match verdict {
            Verdict::Proved(judge) => {
                row["judge"] = judge.name().into();
                row["covers"] = "allocation".into();
            }
            Verdict::Wrong(failure) => {
                row["judge"] = failure.judge.name().into();
                row["rule"] = failure.rule.into();
                row["line"] = failure.line.into();
                row["message"] = failure.message.as_str().into();
                if let Some(witness) = &failure.witness {
                    row["witness"] = witness_json(listing, witness);
                }
            }
            Verdict::Unknown(reason) => row["message"] = reason.as_str().into(),
            _ => {}
        }
        row
    }

    /// The verdict on a line, and below that the explanation if it is `wrong`.
    pub(crate) fn text(&self, source: Source, colour: Colour) -> String {
        let Self { target, listing, verdict, .. } = *self;
        match verdict.failure().map(|failure| Explanation::new(source, target, listing, failure)) {
            Some(it) => {
                format!("{}: {}\n{}", self.head(colour), printable(&it.headline), it.text(colour))
            }
            None => format!("{}\n", self.line(colour)),
        }
    }

    /// The verdict on a line, without its end.
    pub(crate) fn line(&self, colour: Colour) -> String {
        match self.verdict {
            Verdict::Wrong(it) => format!("{}: {}", self.head(colour), printable(&it.message)),
            Verdict::Unknown(reason) => format!("{}: {}", self.head(colour), printable(reason)),
            _ => self.head(colour),
        }
    }

    fn head(&self, colour: Colour) -> String {
        let Self { file, listing, verdict, .. } = self;
        let line = verdict.failure().map_or(listing.pos.line, |failure| failure.line);
        let word = colour.verdict(verdict.name());
        format!("{}:{line}: {}: {word}", printable(file), printable(&listing.name))
    }
}
