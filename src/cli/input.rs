//! Reads the files that a command is given. Every error names its file.

use super::Status;
use crate::explain::Source;
use crate::terminal::note;
use anyhow::{Context, Result, anyhow, ensure};
use regproof_verify::limits::MAX_FILE_BYTES;
use regproof_verify::{Error, File, Function, Target, parse_each};
use std::cell::OnceCell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The text of one `.rp` file.
pub(super) struct Input {
    /// What messages call it: its path, or `-`.
    pub(super) name: String,
    pub(super) text: String,
    folder: PathBuf,
    /// Where each line of `text` starts, once a function has been shown.
    line_starts: OnceCell<Vec<usize>>,
}

/// The bytes of a file, or of standard input for `-`.
pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> = match path == Path::new("-") {
            true => Box::new(io::stdin()),
            false => Box::new(std::fs::File::open(path)?),
        };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        let within = bytes.len() as u64 <= MAX_FILE_BYTES;
        ensure!(within, "the file is past the limit of {MAX_FILE_BYTES} bytes");
        Ok(bytes)
    };
    read().with_context(|| path.display().to_string())
}

impl Input {
    pub(super) fn read(path: &Path) -> Result<Self> {
        Self::from_bytes(path, read_bytes(path)?)
    }

    pub(super) fn from_bytes(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let name = path.display().to_string();
        let is_wide = [b"\xff\xfe", b"\xfe\xff"].iter().any(|mark| bytes.starts_with(*mark));
        ensure!(!is_wide, "{name}: not UTF-8, but UTF-16; save it as UTF-8");
        let text = String::from_utf8(bytes).with_context(|| format!("{name}: not UTF-8"))?;
        let folder = path.parent().unwrap_or(path).to_owned();
        Ok(Self { name, text, folder, line_starts: OnceCell::new() })
    }

    /// The target, and each function or what is wrong with it. There is at least one.
    pub(super) fn parse(&self) -> Result<File<Result<Function, Error>>> {
        self.parse_with(parse_each)
    }

    /// As [`parse`](Self::parse), with another reader.
    pub(super) fn parse_with<T>(
        &self,
        read: impl FnOnce(&str, Option<&Path>) -> Result<File<T>, Error>,
    ) -> Result<File<T>> {
        let file = read(&self.text, Some(&self.folder)).map_err(|e| self.error(&e))?;
        let last_line = || self.text.lines().count();
        ensure!(
            !file.functions.is_empty(),
            "{}:{}:1: the file has no function",
            self.name,
            last_line()
        );
        Ok(file)
    }

    /// Calls `visit` on each function, and gives the status of them all.
    ///
    /// A malformed file or function is reported and does not hide the others. That includes one for
    /// which `visit` fails with an [`Error`]; any other failure of `visit` ends the walk.
    pub(super) fn each_function(
        &self,
        mut visit: impl FnMut(&Arc<Target>, Function) -> Result<Status>,
    ) -> Result<Status> {
        let file = match self.parse() {
            Ok(file) => file,
            Err(error) => return Ok(malformed(error)),
        };
        file.functions.into_iter().try_fold(Status::Success, |status, function| {
            let function = function.map_err(anyhow::Error::from);
            Ok(status.max(match function.and_then(|it| visit(&file.target, it)) {
                Ok(status) => status,
                Err(error) => malformed(self.error(&error.downcast()?)),
            }))
        })
    }

    /// The text of one of its functions.
    pub(super) fn source(&self, function: &Function) -> Source<'_> {
        let text = self.text.trim_start_matches('\u{feff}');
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        let line = function.pos.line;
        Source::new(&text[starts[line.saturating_sub(1) as usize]..], line)
    }

    /// The target alone. The file need have no function.
    pub(super) fn target(&self) -> Result<Arc<Target>> {
        Ok(parse_each(&self.text, Some(&self.folder)).map_err(|e| self.error(&e))?.target)
    }

    /// `FILE:LINE:COLUMN: cause`.
    pub(super) fn error(&self, error: &Error) -> anyhow::Error {
        anyhow!("{}:{}{error}", self.name, if error.pos.line == 0 { " " } else { "" })
    }
}

/// Reports a malformed input, which does not hide the others.
pub(super) fn malformed(error: anyhow::Error) -> Status {
    note(format_args!("{error:#}"));
    Status::Malformed
}

/// Calls `visit` on each file that can be read, and gives the status of them all.
pub(super) fn each_input(
    paths: &[PathBuf],
    mut visit: impl FnMut(&Input) -> Result<Status>,
) -> Result<Status> {
    paths.iter().try_fold(Status::Success, |status, path| {
        Ok(status.max(match Input::read(path) {
            Ok(input) => visit(&input)?,
            Err(error) => malformed(error),
        }))
    })
}

/// [`Input::each_function`] for each file.
pub(super) fn each_function(
    paths: &[PathBuf],
    mut visit: impl FnMut(&Input, &Arc<Target>, Function) -> Result<Status>,
) -> Result<Status> {
    each_input(paths, |input| input.each_function(|target, it| visit(input, target, it)))
}
