//! The page of two dumps: side by side, with the lines that made each value.

use super::page::in_binary;
use crate::explain::{masks_of, path_of};
use crate::report::JudgedPair;
use crate::terminal::printable;
use anyhow::Result;
use regproof_verify::Verdict;
use serde_json::{Value, json};

impl JudgedPair<'_> {
    pub(crate) fn html(&self) -> Result<String> {
        let (story, verdict) = (self.story(), &self.comparison.verdict);
        let dumps = ["before", "after"].into_iter().enumerate().map(|(side, name)| {
            let notes = story.as_ref().map_or(&[][..], |it| &it.notes[side]);
            let notes = (1..).zip(notes).map(
                |(order, it)| json!({"order": order, "line": it.line, "role": it.role, "text": it.text}),
            );
            let notes = Vec::from_iter(notes);
            let lines = self.sources[side].lines().map(|(number, text)| {
                let own = notes.iter().filter(|it| it["line"] == number);
                json!({"number": number, "text": text, "notes": own.cloned().collect::<Value>()})
            });
            let lines: Value = lines.collect();
            json!({"side": name, "file": self.files[side], "story": notes, "lines": lines})
        });
        let headline = match verdict {
            Verdict::Wrong(failure) => Some(failure.message.clone()),
            Verdict::Unknown(reason) => Some(reason.clone()),
            _ => self.coverage(),
        };
        let witness = verdict.failure().and_then(|it| it.witness.as_ref());
        let context = json!({
            "function": self.dumps.after.name,
            "verdict": verdict.name(),
            "headline": headline.map(|it| printable(&it).to_string()),
            "path": witness.map(|it| path_of(&self.dumps.after, it)),
            "masks": witness.map(|it| masks_of(&self.dumps.after, it, |line| line)),
            "values": story.as_ref().and_then(|it| it.values()).map(in_binary),
            "dumps": dumps.collect::<Value>(),
        });
        super::render("pair.html", &context)
    }
}
