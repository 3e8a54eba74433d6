//! A failure from a campaign as text, with its story if it has a listing.

use super::Relisted;
use crate::Case;
use crate::subject::Symptom;
use crate::terminal::{Colour, printable};
use std::fmt::{self, Display};

/// The symptom on a line, and its explanation or its evidence below that.
pub(crate) fn describe_symptom(
    case: Option<&Case>,
    symptom: &Symptom,
    colour: Colour,
) -> impl Display {
    fmt::from_fn(move |f| {
        let relisted = case.and_then(|case| Relisted::of(case, symptom));
        if let Some(it) = relisted.as_ref().and_then(Relisted::explanation) {
            writeln!(f, "{}: {}", colour.verdict("wrong"), printable(&it.headline))?;
            it.text(colour).trim_end().lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        } else {
            writeln!(f, "{}", printable(&symptom.to_string()))?;
        }
        symptom.evidence.iter().try_for_each(|line| writeln!(f, "    {}", printable(line)))
    })
}
