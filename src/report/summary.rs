//! The end of a campaign: its findings, a row for each allocator, and what occurred how often.

use super::Table;
use crate::campaign::{Counts, Finding, Summary, Tally};
use crate::explain::describe_symptom;
use crate::subject::Kind;
use crate::terminal::{Colour, printable};
use crate::{Feature, allocate};
use regproof_verify::Judge;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

/// A campaign's summary, as it is to be shown.
pub(crate) struct CampaignReport<'a> {
    pub(crate) summary: &'a Summary,
    /// Whether to show how often each feature, allocator path and judge occurred.
    pub(crate) stats: bool,
}

impl CampaignReport<'_> {
    /// The line of `fuzz --json`.
    pub(crate) fn json(&self) -> Value {
        let summary = self.summary;
        let mut line = json!({
            "cases": summary.cases(),
            "seed": summary.seed,
            "seconds": summary.elapsed.as_secs_f64(),
            "interrupted": summary.interrupted,
            "allocators": summary.tallies.iter().map(tally_json).collect::<Value>(),
            "findings": summary.findings.iter().map(finding_json).collect::<Value>(),
        });
        if self.stats {
            let [features, events, proofs] = with_zeros(&summary.counts).map(|(_, counts)| counts);
            line["stats"] = json!({"features": features, "events": events, "proofs": proofs});
        }
        line
    }

    fn table(&self) -> Table {
        let tallies = &self.summary.tallies;
        let is_shown = |&kind: &Kind| {
            matches!(kind, Kind::Wrong | Kind::Unknown)
                || tallies.iter().any(|it| it.failed(kind) > 0)
        };
        let kinds: Vec<Kind> = Kind::ALL.into_iter().filter(is_shown).collect();
        let skips = tallies.iter().any(|tally| tally.skipped > 0);
        let outcomes = kinds.iter().map(|kind| kind.name()).chain(skips.then_some("skipped"));
        let headings = ["allocator", "cases", "proved"].into_iter().chain(outcomes);
        let mut table = Table::new(headings.chain(["loads", "stores", "moves", "cases/s"]));
        for tally in tallies {
            let outcomes =
                kinds.iter().map(|&it| tally.failed(it)).chain(skips.then_some(tally.skipped));
            let plain = tally.cost.plain;
            let rest = [plain.loads, plain.stores, plain.moves, tally.cases_per_second()];
            table.row(
                &tally.allocator,
                [tally.cases, tally.proved].into_iter().chain(outcomes).chain(rest),
            );
        }
        table
    }
}

impl Display for CampaignReport<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let summary = self.summary;
        if self.stats {
            for (heading, counts) in with_zeros(&summary.counts) {
                let mut table = Table::new([heading, "count"]);
                counts.iter().for_each(|(name, count)| table.row(name, [count]));
                writeln!(f, "{table}")?;
            }
        }
        summary.findings.iter().try_for_each(|finding| describe_finding(f, finding))?;
        writeln!(f, "{}", self.table())?;
        let (cases, seconds, seed) = (summary.cases(), summary.elapsed.as_secs_f64(), summary.seed);
        let found = match summary.findings.len() {
            0 => "no findings".into(),
            count => counted(count as u64, "finding"),
        };
        let end = if summary.interrupted { ", interrupted" } else { "" };
        writeln!(f, "{} in {seconds:.1} s from seed {seed}{end}: {found}", counted(cases, "case"))
    }
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn describe_finding(f: &mut Formatter, finding: &Finding) -> fmt::Result {
    let symptom =
        describe_symptom(finding.case.as_ref(), &finding.symptom, Colour::of_standard_output());
    write!(f, "{}: {symptom}", printable(&finding.subject.name))?;
    let size = finding
        .instructions()
        .map(|size| format!("; its case has {}", counted(size as u64, "instruction")));
    writeln!(f, "    seen {}{}", counted(finding.hits, "time"), size.unwrap_or_default())?;
    match &finding.file {
        Some(file) => {
            writeln!(
                f,
                "    saved; to run it again: {}\n",
                printable(&finding.replay_command(&file.to_string_lossy()))
            )
        }
        // It could not be saved, so this is the only copy.
        None if finding.case.is_some() => {
            writeln!(f, "{}", finding.text(&finding.replay_command("FILE")))
        }
        None => writeln!(f),
    }
}

pub(super) fn finding_json(finding: &Finding) -> Value {
    json!({
        "allocator": finding.subject.name,
        "kind": finding.symptom.kind,
        "signature": finding.signature.to_string(),
        "form": finding.signature.form(),
        "file": finding.file.as_ref().map(|file| file.to_string_lossy()),
        "instructions": finding.instructions(),
        "hits": finding.hits,
        "message": finding.symptom.message,
    })
}

pub(super) fn tally_json(tally: &Tally) -> Value {
    let plain = tally.cost.plain;
    let mut row = json!({
        "allocator": tally.allocator,
        "cases": tally.cases,
        "proved": tally.proved,
        "skipped": tally.skipped,
        "loads": plain.loads,
        "stores": plain.stores,
        "moves": plain.moves,
        "cases_per_second": tally.cases_per_second(),
    });
    Kind::ALL.into_iter().for_each(|kind| row[kind.name()] = tally.failed(kind).into());
    row
}

/// The counts under their headings, with a zero for all that could have occurred and did not.
pub(super) fn with_zeros(counts: &Counts) -> [(&'static str, BTreeMap<&str, u64>); 3] {
    fn fill<'a>(
        names: impl IntoIterator<Item = &'a str>,
        counts: &'a BTreeMap<String, u64>,
    ) -> BTreeMap<&'a str, u64> {
        let counted = counts.iter().map(|(name, &count)| (name.as_str(), count));
        names.into_iter().map(|name| (name, 0)).chain(counted).collect()
    }
    [
        ("feature", fill(Feature::ALL.iter().map(|feature| feature.name()), &counts.features)),
        ("allocator path", fill(allocate::EVENTS.iter().copied(), &counts.events)),
        ("proved by", fill([Judge::Checker, Judge::Tracker].map(Judge::name), &counts.proofs)),
    ]
}
