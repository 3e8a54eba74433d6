//! The index page of a campaign: its findings, each with a page of its own, and its figures.

use super::finding::row_and_page;
use crate::campaign::{Summary, Tally, write_atomically};
use crate::report::summary::{tally_json, with_zeros};
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Writes `index.html` and the findings' pages into `folder`, and gives the path of the first.
pub(crate) fn write_index(summary: &Summary, folder: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let findings = summary.findings.iter().zip(1..).map(|(finding, number)| {
        let (row, page) = row_and_page(finding, number)?;
        save(folder.join(row["page"].as_str().unwrap_or_default()), &page)?;
        Ok(row)
    });
    let per_case = |title: &str, figure: fn(&Tally) -> u64| {
        let tallies = summary.tallies.iter().filter(|tally| tally.proved > 0);
        bars(title, tallies.map(|it| (&*it.allocator, figure(it) as f64 / it.proved as f64)))
    };
    let speeds = summary.tallies.iter().map(|it| (&*it.allocator, it.cases_per_second() as f64));
    let counts = with_zeros(&summary.counts).map(|(title, counts)| {
        bars(title, counts.into_iter().map(|(name, count)| (name, count as f64)))
    });
    let context = json!({
        "cases": summary.cases(),
        "seed": summary.seed.to_string(),
        "seconds": summary.elapsed.as_secs(),
        "findings": findings.collect::<Result<Value>>()?,
        "tallies": summary.tallies.iter().map(tally_json).collect::<Value>(),
        "costs": [
            per_case("loads", |it| it.cost.plain.loads),
            per_case("stores", |it| it.cost.plain.stores),
            per_case("moves", |it| it.cost.plain.moves),
            per_case("loads and stores, weighted by loop depth", |it| it.cost.weighted.memory()),
            bars("cases a second", speeds),
        ],
        "counts": counts,
    });
    save(folder.join("index.html"), &super::render("index.html", &context)?)
}

fn save(path: PathBuf, page: &str) -> Result<PathBuf> {
    write_atomically(&path, page).with_context(|| format!("cannot save {}", path.display()))?;
    Ok(path)
}

fn bars<'a>(title: &str, figures: impl Iterator<Item = (&'a str, f64)>) -> Value {
    let figures: Vec<_> = figures.collect();
    let most = figures.iter().map(|it| it.1).fold(f64::MIN_POSITIVE, f64::max);
    let bars = figures.iter().map(|&(name, figure)| {
        let text = format!("{figure:.*}", usize::from(figure.fract() != 0.0));
        json!({"name": name, "figure": text, "percent": (100.0 * figure / most).round()})
    });
    json!({"title": title, "bars": bars.collect::<Value>()})
}
