//! A function's text as its author wrote it, and where in a line each part of an instruction is.
//!
//! The model keeps only where an instruction starts. The parser has accepted every line here, so
//! telling quotes, brackets and comments apart is enough to find the rest.

use regproof_verify::{Inst, Operand};
use std::ops::Range;

/// In a listing of LLVM's, a comment on the `fn` line may be this and then the name of the pass.
const LLVM_PASS: &str = "after LLVM's ";
/// The other comments there quote LLVM's instructions: before the pass, this, and after it.
const LLVM_BECOMES: &str = "  ==>  ";

/// LLVM's own text of an instruction.
pub(crate) struct Quote<'a> {
    /// None unless the pass changed it.
    pub(crate) before: Option<&'a str>,
    pub(crate) after: &'a str,
}

/// The text of a file, from the first line of one function on.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    text: &'a str,
    /// The number that the model has for the first line.
    first: u32,
    /// The number that people see for it.
    first_shown: u32,
}

impl<'a> Source<'a> {
    pub(crate) fn new(text: &'a str, first: u32) -> Self {
        Self { text, first, first_shown: first }
    }

    /// The function that starts on line `first` of a whole file.
    #[cfg(test)]
    pub(crate) fn within(file: &'a str, first: u32) -> Self {
        let file = file.trim_start_matches('\u{feff}');
        let before = file.split_inclusive('\n').take(first.saturating_sub(1) as usize);
        Self::new(&file[before.map(str::len).sum()..], first)
    }

    pub(crate) fn numbered_from(self, first_shown: u32) -> Self {
        Self { first_shown, ..self }
    }

    /// The model's number for the `fn` line.
    pub(super) fn first(self) -> u32 {
        self.first
    }

    /// The number that people see for the model's `line`.
    pub(crate) fn shown(self, line: u32) -> u32 {
        line.saturating_sub(self.first) + self.first_shown
    }

    /// Each line of the function with the model's number for it, up to the closing brace.
    pub(crate) fn lines(self) -> impl Iterator<Item = (u32, &'a str)> {
        let mut closed = false;
        (self.first..).zip(self.text.lines()).take_while(move |(_, line)| {
            !std::mem::replace(&mut closed, line.trim_start().starts_with('}'))
        })
    }

    /// The pass whose work this is, if a listing of LLVM's names it.
    pub(crate) fn llvm_pass(self) -> Option<&'a str> {
        self.comment(self.first)?.strip_prefix(LLVM_PASS)
    }

    /// The instruction of LLVM's that `line` stands for.
    pub(crate) fn quote(self, line: u32) -> Option<Quote<'a>> {
        let text = self.comment(line).filter(|_| line != self.first)?;
        let (before, after) = text.split_once(LLVM_BECOMES).unzip();
        Some(Quote { before, after: after.unwrap_or(text) })
    }

    fn comment(self, line: u32) -> Option<&'a str> {
        let text = self.line(line);
        Some(text[comment_start(text)? + 1..].trim())
    }

    pub(super) fn line(self, line: u32) -> &'a str {
        self.text.lines().nth(line.saturating_sub(self.first) as usize).unwrap_or_default()
    }
}

/// A part of a line.
#[derive(Clone, Copy)]
pub(super) enum Focus<'a> {
    Statement,
    /// An operand, counting the results and then the inputs.
    Operand(&'a Inst, usize),
    /// A list such as `clobbers(…)`.
    List(&'static str),
    /// The first operand with the vreg of this name.
    Vreg(&'a str),
}

impl Focus<'_> {
    /// Its bytes in `line`, or those of the whole statement if the line does not spell it out.
    pub(super) fn within(self, line: &str) -> Range<usize> {
        let code = blanked(line);
        let start = match self {
            Self::Statement => None,
            Self::Operand(inst, index) => operand_start(&code, inst, index),
            Self::List(word) => code.rfind(&format!("{word}(")),
            Self::Vreg(name) => vreg_mentions(line)
                .find(|at| line[at.start + 1..at.end] == *name)
                .map(|at| at.start),
        };
        match start {
            Some(start) => start..start + operand_length(&code[start..]),
            None => code.len() - code.trim_start().len()..code.len(),
        }
    }
}

/// The bytes of each `%name` in `line`.
pub(crate) fn vreg_mentions(line: &str) -> impl Iterator<Item = Range<usize>> {
    let code = blanked(line);
    let ends_name = |c: char| !(c.is_alphanumeric() || c == '_' || c == '.');
    let mentions = code.match_indices('%').map(|(start, _)| {
        start..code[start + 1..].find(ends_name).map_or(code.len(), |length| start + 1 + length)
    });
    mentions.collect::<Vec<_>>().into_iter()
}

/// Where the `;` of the comment in `line` is.
pub(crate) fn comment_start(line: &str) -> Option<usize> {
    let code = blanked(line).len();
    Some(code + line[code..].find(';')?)
}

/// The bytes between the brackets of `clobbers(…)` in `line`.
pub(crate) fn clobber_list(line: &str) -> Option<Range<usize>> {
    let code = blanked(line);
    let start = code.rfind(" clobbers(")? + " clobbers(".len();
    let list = start..start + code[start..].find(')')?;
    (!code[list.clone()].contains('%')).then_some(list)
}

/// `line` up to its last token, with `_` for each byte between quotes.
fn blanked(line: &str) -> String {
    let (mut code, mut quoted, mut escaped) = (String::new(), false, false);
    for c in line.chars() {
        match c {
            ';' if !quoted => break,
            '"' if !escaped => {
                quoted = !quoted;
                code.push(c);
            }
            _ if quoted => code.extend(std::iter::repeat_n('_', c.len_utf8())),
            _ => code.push(c),
        }
        escaped = quoted && c == '\\' && !escaped;
    }
    code.truncate(code.trim_end().len());
    code
}

fn operand_start(code: &str, inst: &Inst, index: usize) -> Option<usize> {
    let sigil = |operand: &Operand| match operand {
        Operand::Virtual(_) => Some('%'),
        Operand::Physical(_) => Some('$'),
        _ => None,
    };
    let own = sigil(inst.operands().nth(index)?)?;
    let earlier = inst.operands().take(index).filter(|it| sigil(it) == Some(own)).count();
    // A literal is a vreg that the line shows without its sigil.
    inst.operands()
        .filter(|it| sigil(it) == Some(own))
        .nth(code.matches(own).count())
        .is_none()
        .then_some(())?;
    code.match_indices(own).nth(earlier).map(|(start, _)| start)
}

/// The length of the operand or list that `code` starts with.
fn operand_length(code: &str) -> usize {
    let mut depth = 0;
    let end = code.char_indices().find(|&(at, c)| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        let goes_on = || {
            let after = code[at..].trim_start();
            let is_mark = after.strip_prefix("ref").is_some_and(|it| it.starts_with(['(', '@']));
            is_mark || after.starts_with(['(', '@']) || code[..at].trim_end().ends_with(['@', ':'])
        };
        depth < 0 || depth == 0 && (",=".contains(c) || c.is_whitespace() && !goes_on())
    });
    end.map_or(code.len(), |(at, _)| at)
}
