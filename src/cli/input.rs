//! Reads the files that a command is given. Every error names its file.

use super::Status;
use crate::report::note;
use anyhow::{Context, Result, anyhow, ensure};
use regproof_verify::limits::MAX_FILE_BYTES;
use regproof_verify::{Error, File, Function, Target, parse_each};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The text of one `.rp` file.
pub(super) struct Input {
    /// What messages call it: its path, or `-`.
    pub(super) name: String,
    pub(super) text: String,
    folder: PathBuf,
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
        Ok(Self { name, text, folder: path.parent().unwrap_or(path).to_owned() })
    }

    /// The target, and each function or what is wrong with it. There is at least one.
    pub(super) fn parse(&self) -> Result<File<Result<Function, Error>>> {
        let file = parse_each(&self.text, Some(&self.folder)).map_err(|e| self.error(&e))?;
        let last_line = || self.text.lines().count();
        ensure!(
            !file.functions.is_empty(),
            "{}:{}:1: the file has no function",
            self.name,
            last_line()
        );
        Ok(file)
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

/// Calls `visit` on each function of each file, and gives the status of them all.
///
/// A malformed file or function is reported and does not hide the others. That includes one for
/// which `visit` fails with an [`Error`]; any other failure of `visit` ends the walk.
pub(super) fn each_function(
    paths: &[PathBuf],
    mut visit: impl FnMut(&Input, &Arc<Target>, Function) -> Result<Status>,
) -> Result<Status> {
    let malformed = |error: anyhow::Error| {
        note(format_args!("{error:#}"));
        Status::Malformed
    };
    let mut status = Status::Success;
    for path in paths {
        let (file, input) = match Input::read(path).and_then(|input| Ok((input.parse()?, input))) {
            Ok(parsed) => parsed,
            Err(error) => {
                status = malformed(error);
                continue;
            }
        };
        for function in file.functions {
            let function = function.map_err(anyhow::Error::from);
            status = status.max(match function.and_then(|f| visit(&input, &file.target, f)) {
                Ok(status) => status,
                Err(error) => malformed(input.error(&error.downcast()?)),
            });
        }
    }
    Ok(status)
}
