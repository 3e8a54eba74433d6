//! The verdict on two dumps, with what it covers and the evidence if it is wrong.

use super::Judged;
use crate::explain::{PairStory, Source};
use crate::terminal::Colour;
use regproof_verify::{Comparison, Dumps, Target};
use serde_json::Value;

/// What two dumps cannot say of each other, so that their `proved` leaves it out.
const NOT_COVERED: [&str; 5] =
    ["classes", "pins", "limits", "early and late operands", "legality of copies"];

/// Two dumps from files, and their verdict. Each array has the dump before and then the one after.
pub(crate) struct JudgedPair<'a> {
    pub(crate) files: [&'a str; 2],
    pub(crate) sources: [Source<'a>; 2],
    pub(crate) target: &'a Target,
    pub(crate) dumps: &'a Dumps,
    pub(crate) comparison: &'a Comparison,
}

impl JudgedPair<'_> {
    fn after(&self) -> Judged<'_> {
        let (listing, verdict) = (&self.dumps.after, &self.comparison.verdict);
        Judged { file: self.files[1], target: self.target, listing, verdict }
    }

    pub(super) fn story(&self) -> Option<PairStory<'_>> {
        PairStory::new(self.sources, self.dumps, self.comparison)
    }

    /// What a `proved` covers, and what it does not.
    pub(super) fn coverage(&self) -> Option<String> {
        let text = || format!("same effects and values; not {}", NOT_COVERED.join(", "));
        self.comparison.verdict.is_proved().then(text)
    }

    /// The line of `check --json`.
    pub(crate) fn json(&self) -> Value {
        let mut row = self.after().json();
        if let Some(site) = self.comparison.before {
            row["before_line"] = self.dumps.before[site].pos.line.into();
        }
        if self.comparison.verdict.is_proved() {
            row["covers"] = "pass".into();
            row["not_covered"] = NOT_COVERED.into_iter().collect();
        }
        row
    }

    /// The verdict on a line, and below that the explanation if it is `wrong`.
    pub(crate) fn text(&self, colour: Colour) -> String {
        let coverage = self.coverage().map(|it| format!(" ({it})")).unwrap_or_default();
        let story = self.story().map(|it| it.text(self.files, colour)).unwrap_or_default();
        format!("{}{coverage}\n{story}", self.after().line(colour))
    }
}
