//! Reads a whole file: its target, then its functions.
//!
//! A fault in the target spoils the file. A fault in a function spoils only that function.

use super::Cursor;
use super::function::FunctionReader;
use crate::error::{fail, suggestion};
use crate::limits::MAX_FILE_BYTES;
use crate::pair::Side;
use crate::target::Builder;
use crate::validate::validate_dump;
use crate::{Dumps, Error, Function, SourcePos, Target, validate};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

/// What a `.rp` file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct File<F = Function> {
    /// The machine.
    pub target: Arc<Target>,
    /// The functions, in order.
    pub functions: Vec<F>,
}

/// Reads a file's text, and fails at its first fault. It may not name another file as its target.
pub fn parse(text: &str) -> Result<File, Error> {
    let File { target, functions } = parse_each(text, None)?;
    let functions = functions.into_iter().collect::<Result<_, _>>()?;
    Ok(File { target, functions })
}

/// Reads a file's text, and goes on after a malformed function. `target "PATH"` is looked for in
/// `folder`, and is an error without one.
pub fn parse_each(
    text: &str,
    folder: Option<&Path>,
) -> Result<File<Result<Function, Error>>, Error> {
    read_file(text, folder, |target, (side, function)| {
        if side.is_some() {
            fail!(
                function.pos,
                "this is one of a pair, which only `check`, `explain` and `reduce` take"
            );
        }
        validate(target, &function).map(|()| function)
    })
}

/// As [`parse_each`], for a file of [dumps](Dumps) that are all from before a pass, or all from after.
pub fn parse_dumps(
    text: &str,
    folder: Option<&Path>,
) -> Result<File<Result<Function, Error>>, Error> {
    read_file(text, folder, |target, (_, dump)| validate_dump(target, &dump).map(|()| dump))
}

/// Whether the first function of `text` is marked `before` or `after`, so that [`parse_pairs`] reads it.
pub fn has_pairs(text: &str) -> bool {
    let Ok(mut lines) = Lines::new(text) else { return false };
    lines.skip_to_function_after(0) != Ok(false) && lines.mark().is_some()
}

/// As [`parse_each`], for a file in which each function stands twice: marked `before`, and `after`.
pub fn parse_pairs(text: &str, folder: Option<&Path>) -> Result<File<Result<Dumps, Error>>, Error> {
    let File { target, functions } = read_file(text, folder, |target, (side, dump)| {
        let Some(side) = side else {
            fail!(dump.pos, "in a file of pairs, each function is marked `before` or `after`");
        };
        validate_dump(target, &dump).map(|()| (side, dump))
    })?;
    let is_sound = functions.iter().all(Result::is_ok);
    let (mut pairs, mut single) = (Vec::new(), FxHashMap::<String, Function>::default());
    for function in functions {
        match function.map(|(side, dump)| (side, single.remove(&dump.name), dump)) {
            Ok((Side::After, Some(before), after) | (Side::Before, Some(after), before)) => {
                pairs.push(Ok(Dumps::new(before, after)))
            }
            Ok((_, None, dump)) => drop(single.insert(dump.name.clone(), dump)),
            Err(error) => pairs.push(Err(error)),
        }
    }
    // Beside a malformed dump, the one that is left over is no further fault.
    let mut single: Vec<Function> = single.into_values().filter(|_| is_sound).collect();
    single.sort_by_key(|dump| dump.pos);
    let lonely = |dump: Function| {
        Error::new(
            dump.pos,
            format!("`{}` needs both a `before` and an `after`", dump.name.escape_debug()),
        )
    };
    pairs.extend(single.into_iter().map(lonely).map(Err));
    Ok(File { target, functions: pairs })
}

/// Hands each function, with its mark, to `finish`.
fn read_file<T>(
    text: &str,
    folder: Option<&Path>,
    finish: impl Fn(&Target, (Option<Side>, Function)) -> Result<T, Error>,
) -> Result<File<Result<T, Error>>, Error> {
    let mut lines = Lines::new(text)?;
    let target = read_target(&mut lines, folder)?;
    let mut functions = Vec::new();
    let mut names = FxHashSet::default();
    let mut next = lines.advance();
    while next != Ok(false) {
        let (start, side) = (lines.number, lines.mark());
        let function = next.and_then(|_| read_function(&mut lines, &target));
        next = match function {
            Ok(_) => lines.advance(),
            Err(_) => lines.skip_to_function_after(start),
        };
        functions.push(function.and_then(|function| {
            if !names.insert((side, function.name.clone())) {
                fail!(function.pos, "function `{}` is defined twice", function.name.escape_debug());
            }
            finish(&target, (side, function))
        }));
    }
    Ok(File { target, functions })
}

/// Reads the target at the start of `text`, which may not name another file.
pub fn parse_target(text: &str) -> Result<Arc<Target>, Error> {
    read_target(&mut Lines::new(text)?, None)
}

/// The lines of a file, with a cursor on the current one.
struct Lines<'a> {
    rest: std::str::Lines<'a>,
    number: u32,
    cursor: Cursor<'a>,
}

impl<'a> Lines<'a> {
    fn new(text: &'a str) -> Result<Self, Error> {
        if text.len() as u64 > MAX_FILE_BYTES {
            fail!(
                SourcePos { line: 1, column: 1 },
                "the file is past the limit of {MAX_FILE_BYTES} bytes"
            );
        }
        let rest = text.strip_prefix('\u{feff}').unwrap_or(text).lines();
        Ok(Self { rest, number: 0, cursor: Cursor::default() })
    }

    /// Moves to the next line that has a statement; false at the end of the file.
    fn advance(&mut self) -> Result<bool, Error> {
        for text in &mut self.rest {
            self.number += 1;
            self.cursor.load(self.number, text)?;
            if !self.cursor.at_end() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Which of a pair the line says that its function is.
    fn mark(&self) -> Option<Side> {
        let sides = [("before", Side::Before), ("after", Side::After)];
        let (_, side) = sides.into_iter().find(|(word, _)| self.cursor.sees(0, word))?;
        self.cursor.sees(1, "fn").then_some(side)
    }

    fn starts_as_function(&self) -> bool {
        let start = usize::from(self.mark().is_some());
        self.cursor.sees(start, "fn") && self.cursor.sees_name(start + 1)
    }

    fn at_function(&self) -> bool {
        self.cursor.ends_with("{") && self.starts_as_function()
    }

    /// As [`advance`](Self::advance), but to the next function's first line, sound or not.
    fn skip_to_function_after(&mut self, line: u32) -> Result<bool, Error> {
        if self.number > line && self.at_function() {
            return Ok(true);
        }
        loop {
            let next = self.advance();
            if next == Ok(false) || self.starts_as_function() {
                return next;
            }
        }
    }

    /// Moves to the next line of the block that opened at `pos`; false at its `}`.
    fn advance_within(&mut self, what: &str, pos: SourcePos) -> Result<bool, Error> {
        if !self.advance()? || self.at_function() {
            fail!(pos, "this {what} has no closing `}}`");
        }
        match self.cursor.eat("}") {
            true => self.cursor.expect_end().map(|()| false),
            false => Ok(true),
        }
    }
}

fn read_target(lines: &mut Lines, folder: Option<&Path>) -> Result<Arc<Target>, Error> {
    if !lines.advance()? {
        fail!(SourcePos { line: 1, column: 1 }, "the file is empty: expected `target`");
    }
    let cursor = &mut lines.cursor;
    let start = cursor.pos();
    cursor.expect("target")?;
    let pos = cursor.pos();
    if let Some(path) = cursor.quoted()? {
        cursor.expect_end()?;
        let Some(folder) = folder else {
            fail!(pos, "a target cannot be read from another file here");
        };
        return load_target(&folder.join(&path))
            .map_err(|cause| Error::new(pos, format!("in the target {path:?}: {cause}")));
    }
    let mut name = cursor.word("the target's name")?.to_owned();
    while cursor.eat("-") {
        name = format!("{name}-{}", cursor.word("the rest of the target's name")?);
    }
    let described = cursor.eat("{");
    cursor.expect_end()?;
    if !described {
        return Target::built_in(&name).ok_or_else(|| {
            let known = Target::built_in_names().collect::<Vec<_>>().join(", ");
            let near =
                Some(suggestion(&name, Target::built_in_names())).filter(|it| !it.is_empty());
            let advice = near.unwrap_or("; describe it in braces".into());
            Error::new(pos, format!("`{name}` is not a built-in target ({known}){advice}"))
        });
    }
    let mut builder = Builder::new(&name);
    while lines.advance_within("target", start)? {
        builder.statement(&mut lines.cursor)?;
    }
    builder.finish().map(Arc::new)
}

fn load_target(path: &Path) -> Result<Arc<Target>, Box<dyn std::error::Error>> {
    let file = std::fs::File::open(path)?;
    let text = std::io::read_to_string(file.take(MAX_FILE_BYTES + 1))?;
    Ok(parse_target(&text)?)
}

fn read_function(lines: &mut Lines, target: &Target) -> Result<Function, Error> {
    let start = lines.cursor.pos();
    if lines.cursor.sees(0, "target") {
        fail!(start, "a file has one target, and this is a second");
    }
    if lines.mark().is_some() {
        lines.cursor.word("a mark")?;
    }
    let mut reader = FunctionReader::open(target, &mut lines.cursor)?;
    while lines.advance_within("function", start)? {
        reader.statement(&mut lines.cursor)?;
    }
    reader.finish()
}
