//! The page of one listing: its graph, its text, and a chart of its registers and slots.

use super::chart::chart;
use crate::explain::{
    Difference, Explanation, Quote, Source, Trace, clobber_list, comment_start, masks_of, tours,
    vreg_mentions,
};
use crate::terminal::printable;
use anyhow::Result;
use regproof_verify::{Function, Opcode, Target, Verdict};
use serde_json::{Value, json};

/// Bits in a row of a value, and in each of its digits.
const BINARY: (u32, u32) = (64, 1);

/// A list of clobbers with more bytes than this is folded.
const LONGEST_CLOBBERS: usize = 100;

/// Both values of a witness, for `values.html`.
pub(super) fn in_binary(values: Difference) -> Value {
    json!({"summary": values.summary(), "rows": values.rows(BINARY.0, BINARY.1)})
}

pub(crate) struct Page<'a> {
    /// Where the listing comes from: a file, or an allocator.
    pub(crate) origin: &'a str,
    pub(crate) source: Source<'a>,
    pub(crate) target: &'a Target,
    pub(crate) listing: &'a Function,
    pub(crate) verdict: &'a Verdict,
}

impl Page<'_> {
    pub(crate) fn html(&self) -> Result<String> {
        self.of_finding(&Value::Null)
    }

    /// The page of the finding that has this row in a campaign's index.
    pub(super) fn of_finding(&self, finding: &Value) -> Result<String> {
        let &Self { origin, source, target, listing, verdict } = self;
        let explanation = verdict.failure().map(|it| Explanation::new(source, target, listing, it));
        let explanation = explanation.as_ref();
        let notes = explanation.map_or(&[][..], |it| &it.notes);
        let lines = source.lines().map(|(number, text)| {
            let notes = (1..).zip(notes).filter(|(_, it)| it.line == number && !it.text.is_empty());
            let notes = notes.map(|(order, it)| json!({"order": order, "role": it.role, "text": it.text}));
            json!({"number": source.shown(number), "parts": parts(text), "notes": notes.collect::<Value>()})
        });
        let story = notes.iter().filter(|it| !it.text.is_empty());
        let story = story
            .map(|it| json!({"line": source.shown(it.line), "step": it.step, "role": it.role, "text": it.text}));
        let headline = match verdict {
            Verdict::Unknown(reason) => Some(reason),
            _ => explanation.map(|it| &it.headline),
        };
        let headline = headline.map(|it| printable(it).to_string());
        let witness =
            explanation.filter(|it| it.shows_values()).and_then(|it| it.failure.witness.as_ref());
        let values = witness.map(Difference);
        let context = json!({
            "origin": origin,
            "finding": finding,
            "llvm": self.llvm(),
            "function": listing.name,
            "verdict": verdict.name(),
            "headline": headline,
            "story": story.collect::<Value>(),
            "path": explanation.and_then(Explanation::path),
            "masks": witness.map(|it| masks_of(listing, it, |line| source.shown(line))),
            "values": values.map(in_binary),
            "lines": lines.collect::<Value>(),
            "data": {
                "blocks": self.blocks(),
                "charts": self.charts(explanation),
                "vreg": explanation.and_then(|it| it.vreg).map(|vreg| &*listing[vreg].name),
                "line": verdict.failure().map(|failure| source.shown(failure.line)),
            },
        });
        super::render("page.html", &context)
    }

    /// The pass, and LLVM's own text of the instruction at fault, if the listing is LLVM's.
    fn llvm(&self) -> Option<Value> {
        if self.target.name() != "llvm" {
            return None;
        }
        let at_fault = match self.verdict.failure().and_then(|it| self.source.quote(it.line)) {
            Some(Quote { before: Some(before), after }) => {
                vec![("before", before), ("at fault", after)]
            }
            Some(Quote { after, .. }) => vec![("at fault", after)],
            None => Vec::new(),
        };
        Some(json!({"pass": self.source.llvm_pass(), "at_fault": at_fault}))
    }

    fn blocks(&self) -> Value {
        let blocks = self.listing.blocks.iter().map(|block| {
            json!({
                "label": if block.insts[0].opcode == Opcode::Enter { "entries" } else { &block.label },
                "line": self.source.shown(block.pos.line),
                "successors": block.edges.iter().map(|edge| edge.to.index()).collect::<Value>(),
            })
        });
        blocks.collect()
    }

    /// The run to the fault or, without one, some paths. Misshapen code cannot be run.
    fn charts(&self, explanation: Option<&Explanation>) -> Vec<Value> {
        let of = |trace: &Trace| chart(trace, |line| self.source.shown(line));
        match explanation {
            Some(Explanation { trace: Some(trace), .. }) => return vec![of(trace)],
            Some(it) if it.failure.rule == "shape" => return Vec::new(),
            _ => {}
        }
        if let Some(trace) = explanation.and_then(|it| it.run_through_rule(self.target)) {
            return vec![of(&trace)];
        }
        let paths = tours(self.listing).into_iter();
        paths.map(|edges| of(&Trace::along(self.target, self.listing, &edges))).collect()
    }
}

/// `line` in parts, each with its kind. The padding before a comment would wrap, and is left out.
fn parts(line: &str) -> Vec<(&'static str, &str)> {
    let (code, comment) = line.split_at(comment_start(line).unwrap_or(line.len()));
    let padding = code.trim_end().len();
    let code =
        if padding > 0 && code[padding..].starts_with(' ') { &code[..=padding] } else { code };
    let mut marked: Vec<_> = vreg_mentions(code).map(|bytes| ("vreg", bytes)).collect();
    let clobbers = clobber_list(code).filter(|bytes| bytes.len() > LONGEST_CLOBBERS);
    marked.extend(clobbers.map(|bytes| ("folded", bytes)));
    marked.sort_by_key(|(_, bytes)| bytes.start);
    let (mut parts, mut at) = (Vec::new(), 0);
    for (kind, bytes) in marked {
        parts.extend([("text", &code[at..bytes.start]), (kind, &code[bytes.clone()])]);
        at = bytes.end;
    }
    parts.extend([("text", &code[at..]), ("comment", comment)]);
    parts.retain(|(_, text)| !text.is_empty());
    parts
}
