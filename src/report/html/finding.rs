//! A campaign's finding, as its row of the index and as its page.
//!
//! Invariant: both have the message that the terminal gives.

use super::Page;
use crate::campaign::Finding;
use crate::explain::Relisted;
use crate::report::summary::finding_json;
use crate::terminal::printable;
use anyhow::Result;
use serde_json::{Value, json};
use std::path::Path;

/// The row of `finding` and its page, which the row names. `number` names one that has no file.
pub(super) fn row_and_page(finding: &Finding, number: usize) -> Result<(Value, String)> {
    let (symptom, case) = (&finding.symptom, finding.case.as_ref());
    let file = finding.file.as_deref().and_then(Path::file_name).map(Path::new);
    let relisted = case.and_then(|case| Relisted::of(case, symptom));
    let headline = relisted.as_ref().and_then(Relisted::explanation).map(|it| it.headline);
    let mut row = finding_json(finding);
    row["message"] = printable(headline.as_ref().unwrap_or(&symptom.message)).to_string().into();
    row["file"] = file.map(Path::to_string_lossy).into();
    row["page"] = match file {
        Some(file) => file.with_extension("html").to_string_lossy().into(),
        None => format!("unsaved-{number}.html").into(),
    };
    let saved_as = finding.file.as_deref().map_or("FILE".into(), Path::to_string_lossy);
    row["replay"] = case.map(|_| finding.replay_command(&saved_as)).into();
    row["evidence"] = symptom.evidence.iter().map(|it| printable(it).to_string()).collect();
    if let Some((file, input)) = file.zip(symptom.input.as_ref()) {
        row["module"] = file.with_extension(&input.extension).to_string_lossy().into();
    }
    if file.is_none() && case.is_some() {
        row["unsaved"] = finding.text(&finding.replay_command("FILE")).into();
    }
    let page = match relisted {
        Some(it) => {
            let (source, target, listing, verdict) =
                (it.source, &it.target, &it.listing, &it.verdict);
            Page { origin: &finding.subject.name, source, target, listing, verdict }
                .of_finding(&row)?
        }
        None => {
            let context = json!({
                "finding": row,
                "function": case.map(|it| it.function.display(&it.target).to_string()),
                "target": case.map(|it| it.target.description()),
                "listing": symptom.listing,
            });
            super::render("finding.html", &context)?
        }
    };
    Ok((row, page))
}
