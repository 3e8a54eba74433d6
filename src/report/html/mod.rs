//! Self-contained pages: one for a listing, a pair or a finding, and an index of a campaign.
//!
//! Invariant: users' text reaches a page only through the template engine's escaping, or as JSON
//! that the script puts into text nodes.

mod bars;
mod chart;
mod finding;
mod index;
mod page;
mod pair;

pub(crate) use index::write_index;
pub(crate) use page::Page;

use anyhow::Result;
use minijinja::Environment;
use serde_json::Value;

const FILES: [(&str, &str); 11] = [
    ("page.html", include_str!("page.html")),
    ("index.html", include_str!("index.html")),
    ("finding.html", include_str!("finding.html")),
    ("pair.html", include_str!("pair.html")),
    ("values.html", include_str!("values.html")),
    ("about.html", include_str!("about.html")),
    ("style.css", include_str!("style.css")),
    ("graph.js", include_str!("graph.js")),
    ("follow.js", include_str!("follow.js")),
    ("chart.js", include_str!("chart.js")),
    ("view.js", include_str!("view.js")),
];

fn render(template: &str, context: &Value) -> Result<String> {
    let mut environment = Environment::new();
    FILES.into_iter().try_for_each(|(name, text)| environment.add_template(name, text))?;
    Ok(environment.get_template(template)?.render(minijinja::value::Serde(context))?)
}
