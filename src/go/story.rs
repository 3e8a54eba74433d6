//! Tells a fault in Go's own terms: the pass, the values before and after it, and their source.

use super::facts::{Block, Origin, Part, SsaValue, Stage};
use super::lower::variables::Sharing;
use super::rules::Breach;
use super::step::Step;
use crate::bridge::{Fault, sources_of_value};
use regproof_verify::Judge;
use regproof_verify::pair::{Difference, Mismatch, Pair, Side};
use serde_json::json;

fn when(side: Side) -> &'static str {
    if side == Side::Before { "before" } else { "after" }
}

impl<'a> Step<'a> {
    fn pass_names(&self) -> String {
        self.passes.join(" and ")
    }

    /// The block of `origin`, its text, and its file and line.
    fn shown(&self, side: Side, origin: Origin) -> Option<(u32, String, (&'a str, u32))> {
        let (function, (block, value)) = (self.function, self.index(side).find(origin)?);
        let text = value.map_or_else(|| function.show_end(block), |it| function.show(it));
        Some((block.id.0, text, function.locate(value.map_or(block.position, |it| it.position))))
    }

    /// As in "at sum.go:7, in b2, `Ret v9`: ".
    fn quote(&self, origin: Origin) -> String {
        let quote =
            |(block, text, (file, line))| format!("at {file}:{line}, in b{block}, `{text}`: ");
        self.shown(Side::After, origin).map(quote).unwrap_or_default()
    }

    fn line(&self, side: Side, origin: Origin) -> Option<String> {
        let (block, text, (file, line)) = self.shown(side, origin)?;
        let file = file.rsplit('/').next().unwrap_or(file);
        Some(format!("    b{block} {:>6}: {text}  ({file}:{line})", when(side)))
    }

    pub(super) fn doubt(&self, origin: Option<u32>, reason: &str) -> String {
        let place = origin.map(|it| self.quote(it.into())).unwrap_or_default();
        format!("{place}after {}, {reason}", self.pass_names())
    }

    fn told(&self, rule: &'static str, before: Origin, after: Origin, cause: &str) -> Fault {
        let lines = [(Side::Before, before), (Side::After, after)];
        let lines = lines.into_iter().filter_map(|(side, it)| self.line(side, it));
        let head = format!("  The step at fault is {}:", self.pass_names());
        // Code that was inlined from another file has no line in this one.
        let position = self.shown(Side::After, after).map(|it| it.2);
        let position = position.filter(|it| it.0 == self.function.file);
        Fault {
            sign: String::new(),
            judge: Judge::Rules,
            rule,
            message: self.doubt(Some(after.into()), cause),
            line: position.map_or(self.function.line, |it| it.1),
            witness: None,
            story: std::iter::once(head).chain(lines).collect(),
        }
    }

    pub(super) fn breach(&self, breach: &Breach) -> Fault {
        self.told(breach.rule, breach.origin, breach.origin, &breach.cause)
    }

    pub(super) fn fault(&self, difference: &Difference, sharing: Option<&Sharing<'a>>) -> Fault {
        let after = Origin::from(difference.after);
        let before = difference.before.map_or(after, Origin::from);
        let (path, edges) = self.path(difference);
        let mut fault = match &difference.mismatch {
            Mismatch::Input { index, expected, found, defined, .. } => {
                let cause = self.misread(after, *index, sharing);
                let cause = cause.unwrap_or("an argument is not what it was".into());
                let [expected, found, defined] =
                    [expected, found, defined].map(ToString::to_string);
                let witness = json!({"path": path, "edges": edges, "expected": expected, "found": found, "defined": defined});
                Fault { witness: Some(witness), ..self.told("value", before, after, &cause) }
            }
            _ => self.told(
                "effect",
                before,
                after,
                "this stands where the code before has another effect",
            ),
        };
        fault.judge = Judge::Interpreter;
        fault.story.extend(sources_of_value(difference, |side, it| self.line(side, it.into())));
        fault.story.extend(
            (path.len() > 1).then(|| format!("  The run goes through {}.", path.join(", "))),
        );
        fault
    }

    fn misread(
        &self,
        origin: Origin,
        input: usize,
        sharing: Option<&Sharing<'a>>,
    ) -> Option<String> {
        if let Some(sharing) = sharing {
            let name = sharing.read_by(self.after.find(origin)?.1?, input)?;
            return Some(format!(
                "{name} has been overwritten by a variable that shares its bytes"
            ));
        }
        let read = *self.reads(origin).get(input)?;
        let place = match (self.function.part(read.arg), self.after.stage) {
            (Part::Flags, _) => "the register of flags".into(),
            (_, Stage::Flagged) => format!("v{}", read.arg.id.0),
            _ => self.function.show_home(read.arg.home(0)),
        };
        Some(format!("{place} does not hold v{}", read.original.id.0))
    }

    /// The blocks of the run from the entry on, and the successor taken out of each but the last.
    fn path(&self, difference: &Difference) -> (Vec<String>, Vec<usize>) {
        let goal =
            self.after.find(difference.after.into()).map(|it: (&Block, Option<&SsaValue>)| it.0.id);
        let (mut choices, mut edges) = (difference.path.iter().peekable(), Vec::new());
        let next = |block: &&'a Block| {
            let edge = match (block.only_successor(), choices.peek()) {
                (_, None) if goal == Some(block.id) => return None,
                (Some(_), _) => 0,
                (None, _) => choices.next()?.1,
            };
            let to = self.after.block(block.successors.get(edge)?.0)?;
            edges.push(edge);
            Some(to)
        };
        let blocks = std::iter::successors(self.after.blocks.first(), next);
        let most = (difference.path.len() + 1) * self.after.blocks.len();
        let path: Vec<String> = blocks.take(most).map(|it| format!("b{}", it.id.0)).collect();
        edges.truncate(path.len().saturating_sub(1));
        (path, edges)
    }

    /// The pair as a `.rp` file, with Go's values as comments.
    pub(super) fn text(&self, pair: &Pair) -> Option<String> {
        let comment = |side, origin: Option<u32>| match origin {
            Some(it) => self.shown(side, it.into()).map(|it| format!("b{}: {}", it.0, it.1)),
            None => Some(format!("{} Go's {}", when(side), self.pass_names())),
        };
        pair.to_text(&self.function.name, &comment)
    }
}
