//! Turns results into text, for people and for programs.
//!
//! Invariant: names and messages that came from a file or an allocator stay text. They never
//! become terminal controls, markup or a second line.

pub(crate) mod bug;
mod colour;
mod comparison;
mod gate;
mod html;
mod pair;
mod summary;
mod table;
mod verdict;

pub(crate) use colour::Colour;
pub(crate) use comparison::Comparison;
pub(crate) use gate::{Check, GateReport, State};
pub(crate) use html::{Page, write_index};
pub(crate) use pair::JudgedPair;
pub(crate) use summary::{CampaignReport, describe_symptom};
pub(crate) use table::Table;
pub(crate) use verdict::{Judged, witness_json};

use regproof_verify::{Function, Operand, Target, VirtualOperand};
use std::fmt::{self, Display, Write as _};
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::LazyLock;

/// `text` on one line, with an escape for each character that a terminal or XML would not show.
pub(crate) fn printable(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|c| {
            match c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
                true => c.escape_default().fmt(f),
                false => f.write_char(c),
            }
        })
    })
}

/// `operand` without its constraints and its place.
pub(crate) fn operand_name(target: &Target, function: &Function, operand: &Operand) -> String {
    let bare = operand.as_virtual().map(|operand| {
        let mut bare = VirtualOperand::new(operand.vreg);
        bare.bits = operand.bits;
        Operand::from(bare)
    });
    function.display_operand(target, bare.as_ref().unwrap_or(operand)).to_string()
}

/// What this program is called: `regproof`, or the name of a user's own that is built round it.
pub(crate) fn program() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let path = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
        let name = path.file_name().map_or("regproof".into(), |name| name.to_string_lossy());
        name.strip_suffix(std::env::consts::EXE_SUFFIX).unwrap_or(&name).into()
    });
    &NAME
}

/// Says something on standard error. Nobody may be listening, and that is no failure.
pub(crate) fn note(message: impl Display) {
    let lines: String =
        message.to_string().lines().map(|l| format!("{}\n", printable(l))).collect();
    let _ = std::io::stderr().write_all(lines.as_bytes());
}
