//! The part of a fault's story that is alike for every compiler. No verdict depends on it.

use regproof_verify::pair::{Difference, Mismatch, Side};

/// How many of the instructions that made and copied a value are shown: the first, and the latest.
const MOST_SHOWN: usize = 8;

/// Where the value at fault comes from in each program. `line` shows the instruction of an origin.
pub(crate) fn sources_of_value(
    difference: &Difference,
    line: impl Fn(Side, u32) -> Option<String>,
) -> Vec<String> {
    if !matches!(difference.mismatch, Mismatch::Input { .. }) {
        return Vec::new();
    }
    let sides = [(Side::Before, "before"), (Side::After, "after")];
    let told = sides.into_iter().zip(&difference.history).flat_map(|((side, when), history)| {
        let mut lines: Vec<String> = history.iter().filter_map(|&it| line(side, it)).collect();
        lines.dedup();
        if lines.len() > MOST_SHOWN {
            lines.drain(1..=lines.len() - MOST_SHOWN);
        }
        let how = if lines.is_empty() { "is as it was on entry." } else { "comes from:" };
        std::iter::once(format!("  The value {when} the pass {how}")).chain(lines)
    });
    told.collect()
}
