//! An explanation as text: the lines that matter with remarks under them, the path, and the values.

use super::{Difference, Explanation, Note, Role, Source, masks_of, path_of};
use crate::terminal::{Colour, printable};
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::AnsiColor;
use regproof_verify::{Failure, Function};
use std::collections::BTreeMap;

/// Bits in a row of a value, and in each of its digits.
const HEXADECIMAL: (u32, u32) = (128, 4);
/// Longer lines are cut around what is marked in them.
const COLUMNS: usize = 140;
/// A function of up to this many lines is shown whole.
const SHORT_LINES: usize = 24;

impl Explanation<'_> {
    /// All but the headline, ending with an empty line.
    pub(crate) fn text(&self, colour: Colour) -> String {
        let excerpt = Excerpt::new(self.source, &self.notes);
        let snippet = excerpt.snippet(self.trace.is_some() && self.notes.len() > 1);
        render([snippet], self.source, self.listing, self.failure, colour)
    }

    /// Whether the witness has a right value to set beside the wrong one.
    pub(crate) fn shows_values(&self) -> bool {
        shows_values(self.failure)
    }
}

pub(super) fn shows_values(failure: &Failure) -> bool {
    matches!(failure.rule, "value" | "preserved" | "mask")
}

/// The snippets, and below them the path through `function` and the values.
pub(super) fn render<'a>(
    snippets: impl IntoIterator<Item = Snippet<'a, Annotation<'a>>>,
    source: Source,
    function: &Function,
    failure: &Failure,
    colour: Colour,
) -> String {
    let remark = |name: &'static str, text: String| Level::NOTE.with_name(name).message(text);
    let mut group = Group::with_level(Level::ERROR).elements(snippets);
    if let Some(witness) = &failure.witness {
        group = group.element(remark("path", path_of(function, witness)));
        if witness.lane.is_some() {
            let masks = masks_of(function, witness, |line| source.shown(line));
            group = group.element(remark("masks", masks.join("\n")));
        }
        if shows_values(failure) {
            group = group.element(remark("values", values(Difference(witness), colour)));
        }
    }
    let renderer = if colour == Colour::On { Renderer::styled() } else { Renderer::plain() };
    format!("{}\n\n", renderer.term_width(COLUMNS).render(&[group]))
}

/// The lines of a function that some notes need.
pub(super) struct Excerpt<'a> {
    source: Source<'a>,
    notes: &'a [Note],
    text: String,
    /// Where in `text` the line of each note starts.
    starts: BTreeMap<u32, usize>,
    /// In a reduced case every line matters, those off the failing path too.
    is_whole: bool,
}

impl<'a> Excerpt<'a> {
    pub(super) fn new(source: Source<'a>, notes: &'a [Note]) -> Self {
        let mut starts: BTreeMap<u32, usize> = notes.iter().map(|it| (it.line, 0)).collect();
        let (mut text, mut left) = (String::new(), starts.len());
        let is_whole = source.lines().nth(SHORT_LINES).is_none();
        for (number, line) in source.lines() {
            if let Some(start) = starts.get_mut(&number) {
                (*start, left) = (text.len(), left - 1);
            } else if !is_whole && (left == 0 || left == starts.len()) {
                continue;
            }
            for c in line.chars() {
                // Each byte keeps its place, so that the notes still point at the right ones.
                match c.is_control() && c != '\t' {
                    true => text.extend(std::iter::repeat_n('?', c.len_utf8())),
                    false => text.push(c),
                }
            }
            text.push('\n');
        }
        Self { source, notes, text, starts, is_whole }
    }

    pub(super) fn snippet(&self, numbered: bool) -> Snippet<'_, Annotation<'_>> {
        let annotations = self.notes.iter().zip(1..).map(|(note, number)| {
            let kind = match note.role {
                Role::Fault | Role::Destroyed => AnnotationKind::Primary,
                _ => AnnotationKind::Context,
            };
            let number = if numbered { format!("{number}. ") } else { String::new() };
            let label =
                (!note.text.is_empty()).then(|| format!("{number}{}", printable(&note.text)));
            let start = self.starts.get(&note.line).copied().unwrap_or(0);
            kind.span(start + note.bytes.start..start + note.bytes.end).label(label)
        });
        let first = match self.is_whole {
            true => Some(self.source.first()),
            false => self.starts.keys().next().copied(),
        };
        Snippet::source(&self.text)
            .fold(!self.is_whole)
            .line_start(first.map_or(1, |line| self.source.shown(line)) as usize)
            .annotations(annotations)
    }
}

/// Both values in hexadecimal, with a mark under each digit that differs.
fn values(difference: Difference, colour: Colour) -> String {
    let mut lines = vec![difference.summary()];
    for row in difference.rows(HEXADECIMAL.0, HEXADECIMAL.1) {
        let (mut expected, mut found, mut marks) = (String::new(), String::new(), String::new());
        for digits in row.digits.chunk_by(|a, b| a.differs == b.differs) {
            let colour = if digits[0].differs { colour } else { Colour::Off };
            let mark = if digits[0].differs { "^" } else { " " };
            let right: String = digits.iter().map(|it| it.expected).collect();
            let wrong: String = digits.iter().map(|it| it.found).collect();
            expected += &colour.paint(AnsiColor::Green, &right);
            found += &colour.paint(AnsiColor::Red, &wrong);
            marks += &colour.paint(AnsiColor::Red, &mark.repeat(digits.len()));
        }
        let bits = row.bits.map(|bits| format!("  in bits {bits}")).unwrap_or_default();
        lines.push(format!("expected  0x{expected}{bits}"));
        lines.push(format!("found     0x{found}"));
        lines.push(format!("            {}", marks.trim_end()));
    }
    lines.join("\n")
}
