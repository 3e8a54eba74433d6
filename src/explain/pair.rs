//! Says why a dump is wrong: the lines of each dump that made the two values, and where they meet.
//!
//! Invariant: every note comes from the interpreter's own record of the run.

use super::source::Focus;
use super::terminal::{Excerpt, render, shows_values};
use super::{Difference, Note, Role, Source};
use crate::terminal::{Colour, printable};
use regproof_verify::{Comparison, Dumps, Failure, Function, Known, Site};

/// Of a longer history, the first step and the last ones are told.
const MOST_STEPS: usize = 6;

/// A failure of two dumps, with all that is needed to show it.
pub(crate) struct PairStory<'a> {
    sources: [Source<'a>; 2],
    after: &'a Function,
    failure: &'a Failure,
    /// For the dump before and the one after, in the order in which they happen.
    pub(crate) notes: [Vec<Note>; 2],
}

impl<'a> PairStory<'a> {
    /// None unless the verdict is `wrong`.
    pub(crate) fn new(
        sources: [Source<'a>; 2],
        dumps: &'a Dumps,
        comparison: &'a Comparison,
    ) -> Option<Self> {
        let failure = comparison.verdict.failure()?;
        let note = |side: usize, role, line: u32, text: String| {
            let bytes = Focus::Statement.within(sources[side].line(line));
            Note { role, line, bytes, step: None, text }
        };
        let sides = [(&dumps.before, Role::Held, "right"), (&dumps.after, Role::Brought, "wrong")];
        let mut notes = [0, 1].map(|side| {
            let ((dump, role, quality), history) = (sides[side], &comparison.history[side]);
            let skipped = history.len().saturating_sub(MOST_STEPS);
            let steps = history.iter().take(1).chain(history.iter().skip(1 + skipped));
            let mut notes = Vec::new();
            if shows_values(failure) && history.first().is_none_or(|&it| !makes(dump, it)) {
                let text = format!("the {quality} value is there on entry");
                notes.push(note(side, role, dump.pos.line, text));
            }
            notes.extend(steps.map(|&site| {
                let verb = if makes(dump, site) { "makes" } else { "passes on" };
                note(side, role, dump[site].pos.line, format!("{verb} the {quality} value"))
            }));
            notes
        });
        let (expected, found) = match failure.rule {
            "value" => ("reads the right value", "reads the wrong value"),
            "effect" | "order" => ("this comes next", "this comes in its place"),
            _ => ("the same point of the run", "at fault"),
        };
        let before = comparison.before.map(|site| dumps.before[site].pos.line);
        notes[0].extend(before.map(|line| note(0, Role::Defined, line, expected.into())));
        notes[1].push(note(1, Role::Fault, failure.line, found.into()));
        Some(Self { sources, after: &dumps.after, failure, notes })
    }

    /// The two values, if the failure is about one.
    pub(crate) fn values(&self) -> Option<Difference<'a>> {
        self.failure.witness.as_ref().filter(|_| shows_values(self.failure)).map(Difference)
    }

    /// Both dumps with their notes, the path and the values, ending with an empty line.
    pub(crate) fn text(&self, files: [&str; 2], colour: Colour) -> String {
        let excerpts = [0, 1].map(|side| Excerpt::new(self.sources[side], &self.notes[side]));
        let sides = (0..2).filter(|&side| !self.notes[side].is_empty());
        let snippets = sides.map(|side| {
            let title = format!("{}, {}", ["before", "after"][side], printable(files[side]));
            excerpts[side].snippet(self.notes[side].len() > 1).path(title)
        });
        render(snippets, self.sources[1], self.after, self.failure, colour)
    }
}

/// Whether the instruction gives new bits, and does not just copy some or hand them to a block.
fn makes(dump: &Function, site: Site) -> bool {
    let inst = &dump[site];
    let copies = inst.opcode.known() == Some(Known::Copy) && inst.inputs[0].as_constant().is_none();
    !copies && (!inst.results.is_empty() || !inst.clobbers.is_empty() || inst.safepoint)
}
