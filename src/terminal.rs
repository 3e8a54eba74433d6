//! What every layer needs in order to speak to the user: safe text, colour and notes.
//!
//! Invariant: a name or a message that came from a file or an allocator never becomes a terminal control.

use anstream::{AutoStream, ColorChoice};
use anstyle::AnsiColor;
use anyhow::anyhow;
use std::fmt::{self, Display, Write as _};
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Colour {
    On,
    Off,
}

impl Colour {
    /// On for a terminal, unless `NO_COLOR` or the like says otherwise.
    pub(crate) fn of_standard_output() -> Self {
        match AutoStream::choice(&std::io::stdout()) {
            ColorChoice::Never => Self::Off,
            _ => Self::On,
        }
    }

    /// A verdict, or the kind of a finding.
    pub(crate) fn verdict(self, word: &str) -> String {
        let colour = match word {
            "proved" => AnsiColor::Green,
            "unknown" => AnsiColor::Yellow,
            _ => AnsiColor::Red,
        };
        self.paint(colour, word)
    }

    pub(crate) fn paint(self, colour: AnsiColor, text: &str) -> String {
        let style = colour.on_default().bold();
        match self {
            Self::On => format!("{style}{text}{style:#}"),
            Self::Off => text.into(),
        }
    }
}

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

/// The error for a `name` that is none of the `known` ones, with the nearest if one is near.
pub(crate) fn unknown_name<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> anyhow::Error {
    let known: Vec<&str> = known.collect();
    let scored = known.iter().map(|known| (strsim::jaro_winkler(name, known), known));
    let nearest = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = nearest.map(|(_, near)| format!(" Did you mean `{near}`?")).unwrap_or_default();
    anyhow!("there is no {what} `{name}`.{hint} The choices are {}", known.join(", "))
}
