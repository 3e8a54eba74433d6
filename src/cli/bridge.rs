//! What the commands that judge a compiler share: their flags, and how they show their verdicts.

use super::Status;
use crate::bridge::{Finding, JudgedFunction};
use crate::terminal::{Colour, printable};
use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(clap::Args)]
pub(super) struct Options {
    /// Print a line of JSON for each function
    #[arg(long)]
    json: bool,
    /// Write each pass that changes a function into this folder, as a `.rp` file
    #[arg(long, value_name = "DIR")]
    pub(super) emit: Option<PathBuf>,
    /// Check only these passes, named as the compiler names them
    #[arg(long, value_name = "PASS,…", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) passes: Vec<String>,
    /// Report a function as unknown if any of its passes could not be checked
    #[arg(long)]
    strict: bool,
}

/// Shows each function as it comes, and keeps the counts for the summary.
pub(super) struct Report<'a> {
    options: &'a Options,
    out: &'a mut dyn Write,
    colour: Colour,
    pub(super) status: Status,
    /// What tells apart the compilations of one function, such as its target. Each is a field in JSON.
    pub(super) variant: Vec<(&'static str, String)>,
    /// It leaves out the functions that are proved, and ends with the faults by their causes.
    pub(super) is_brief: bool,
    /// For each pass and rule: how many functions break it, and the first of them.
    causes: BTreeMap<(Arc<str>, &'static str), (usize, String)>,
    /// How many functions are proved, wrong and unknown.
    counts: [usize; 3],
    /// Each pass, with the number of functions in which it was not judged.
    passes: Vec<(Arc<str>, usize)>,
    /// The names of the files so far, in lower case for file systems that ignore it.
    emitted: FxHashSet<String>,
}

const VERDICTS: [(&str, Status); 3] =
    [("proved", Status::Success), ("wrong", Status::Wrong), ("unknown", Status::Unknown)];

impl<'a> Report<'a> {
    pub(super) fn new(options: &'a Options, out: &'a mut dyn Write) -> Self {
        let (counts, passes, emitted) = Default::default();
        Self {
            options,
            out,
            colour: Colour::of_standard_output(),
            status: Status::Success,
            variant: Vec::new(),
            is_brief: false,
            causes: BTreeMap::new(),
            counts,
            passes,
            emitted,
        }
    }

    pub(super) fn show(&mut self, file: &str, function: &JudgedFunction) -> Result<()> {
        if let Some(folder) = &self.options.emit {
            self.emit(folder, function)?;
        }
        let coverage = function.coverage();
        for &(pass, gap) in &coverage {
            let known = self.passes.iter().position(|it| it.0 == *pass).unwrap_or_else(|| {
                self.passes.push((pass.clone(), 0));
                self.passes.len() - 1
            });
            self.passes[known].1 += usize::from(gap.is_some());
        }
        let gap = coverage
            .iter()
            .find_map(|&(pass, gap)| Some((pass, gap?)))
            .filter(|_| self.options.strict);
        let (step, mut fault) = (function.decisive(), None);
        let (verdict, message) = match (step.map(|it| &it.finding), gap) {
            (Some(Finding::Wrong(it)), _) => (1, Some(fault.insert(it).message.clone())),
            (Some(Finding::Unknown(reason)), _) => (2, Some(reason.clone())),
            (_, Some((pass, reason))) => (2, Some(format!("{pass} is not judged: {reason}"))),
            _ => (0, None),
        };
        let (word, status) = VERDICTS[verdict];
        (self.counts[verdict], self.status) = (self.counts[verdict] + 1, self.status.max(status));
        let named = |is_judged| {
            coverage
                .iter()
                .filter(move |it| it.1.is_none() == is_judged)
                .map(|it| &**it.0)
                .collect::<Vec<_>>()
        };
        if let Some((step, fault)) = step.zip(fault) {
            let first = || (0, format!("{file}: {}", function.name));
            self.causes.entry((step.passes[0].clone(), fault.rule)).or_insert_with(first).0 += 1;
        }
        if !self.options.json && self.is_brief && verdict == 0 {
            return Ok(());
        }
        if !self.options.json {
            let message = message.map(|it| format!(": {}", printable(&it))).unwrap_or_default();
            let story =
                fault.iter().flat_map(|it| &it.story).map(|line| format!("{}\n", printable(line)));
            let variant = Vec::from_iter(self.variant.iter().map(|it| &*it.1)).join(", ");
            let variant = if variant.is_empty() { variant } else { format!(" [{variant}]") };
            let (file, name, word) =
                (printable(file), printable(&function.name), self.colour.verdict(word));
            return Ok(self.out.write_all(
                format!("{file}: {name}{variant}: {word}{message}\n{}", story.collect::<String>())
                    .as_bytes(),
            )?);
        }
        let rounds = function.steps.iter().filter(|it| it.is_round).count();
        let mut row = json!({"file": file, "function": function.name, "verdict": word, "rounds": rounds, "judged": named(true), "not_judged": named(false)});
        self.variant.iter().for_each(|(field, value)| row[field] = value.as_str().into());
        let reasons =
            coverage.iter().filter_map(|&(pass, gap)| Some((pass.to_string(), Value::from(gap?))));
        row["why_not_judged"] = Value::Object(reasons.collect());
        match message {
            Some(message) => row["message"] = message.into(),
            None => (row["judge"], row["covers"]) = (function.judge().name().into(), "pass".into()),
        }
        if let Some(step) = step {
            (row["passes"], row["pass"]) =
                (step.title.as_str().into(), step.passes.first().map(|it| &**it).into());
        }
        if let Some(fault) = fault {
            (row["judge"], row["rule"], row["line"]) =
                (fault.judge.name().into(), fault.rule.into(), fault.line.into());
            fault.witness.iter().for_each(|witness| row["witness"] = witness.clone());
        }
        Ok(self.out.write_all(format!("{row}\n").as_bytes())?)
    }

    /// Ends the output for people with a line on what the verdicts cover.
    pub(super) fn finish(self) -> Result<Status> {
        let total: usize = self.counts.iter().sum();
        if self.options.json || total == 0 {
            return Ok(self.status);
        }
        for ((pass, rule), (count, first)) in self.causes.iter().filter(|_| self.is_brief) {
            writeln!(
                self.out,
                "{count} wrong in {pass}, by the rule `{rule}`; the first is {}",
                printable(first)
            )?;
        }
        let counts = VERDICTS
            .iter()
            .zip(self.counts)
            .filter(|it| it.1 > 0)
            .map(|((word, _), count)| format!("{count} {word}"));
        let list =
            |items: Vec<String>| if items.is_empty() { "none".into() } else { items.join(", ") };
        let judged = self.passes.iter().filter(|it| it.1 == 0).map(|it| it.0.to_string());
        let gaps = self
            .passes
            .iter()
            .filter(|it| it.1 > 0)
            .map(|(pass, count)| format!("{pass} (in {count} of {total})"));
        let line = format!(
            "{}; judged: {}; not judged: {}",
            list(counts.collect()),
            list(judged.collect()),
            list(gaps.collect())
        );
        writeln!(self.out, "{}", printable(&line))?;
        Ok(self.status)
    }

    /// A round of allocation is `FUNCTION-N.rp`, and any other step `FUNCTION.PASS-N.rp`.
    fn emit(&mut self, folder: &Path, function: &JudgedFunction) -> Result<()> {
        const LONGEST_NAME: usize = 100;
        let plain = |name: &str, kept: char| -> String {
            name.chars()
                .map(|c| if c.is_ascii_alphanumeric() || c == kept { c } else { '_' })
                .take(LONGEST_NAME)
                .collect()
        };
        for (step, text) in
            function.steps.iter().filter_map(|step| Some((step, step.text.as_ref()?)))
        {
            let pass = step
                .passes
                .first()
                .filter(|_| !step.is_round)
                .map(|it| format!(".{}", plain(it, '-')));
            let stem = plain(&function.name, '_') + &pass.unwrap_or_default();
            let mut names = (1..).map(|number| format!("{stem}-{number}.rp"));
            let path = folder.join(
                names.find(|name| self.emitted.insert(name.to_lowercase())).unwrap_or_default(),
            );
            let written =
                std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}
