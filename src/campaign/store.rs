//! Puts findings on the disk.
//!
//! Invariant: a file is complete or absent, and one that was there before is never changed or
//! removed. It may hold another bug, or its owner's remarks.

use super::Finding;
use anyhow::{Context, Result};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A folder of findings. It is made when the first one is saved.
pub(crate) struct Store {
    folder: PathBuf,
    /// The findings that this process has made, and so may take back, each with the file beside it.
    made: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Store {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, made: Vec::new() }
    }

    /// Saves `finding` under a name that ends in `ending`, with the compiler's input beside it if
    /// it has one. `replay` gives the command that runs a file again.
    pub(crate) fn save(
        &mut self,
        finding: &Finding,
        ending: &str,
        replay: impl Fn(&Path) -> String,
    ) -> Result<PathBuf> {
        let body = finding.body();
        // The name tells the case too, so that folders can be merged by copying.
        let stem = finding.signature.file_stem(&body);
        let mut path = self.folder.join(format!("{stem}{ending}"));
        for taken in 2_u64.. {
            let created = self.create(&path, finding, &replay(&path));
            let created = created.with_context(|| format!("cannot save {}", path.display()))?;
            if created || std::fs::read_to_string(&path).is_ok_and(|text| text.ends_with(&body)) {
                break;
            }
            path = self.folder.join(format!("{stem}-{taken}{ending}"));
        }
        Ok(path)
    }

    /// False if `path` is taken.
    fn create(&mut self, path: &Path, finding: &Finding, replay: &str) -> io::Result<bool> {
        std::fs::create_dir_all(&self.folder)?;
        match written(path, &finding.text(replay))?.persist_noclobber(path) {
            Err(it) if it.error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            result => result?,
        };
        let input = finding.symptom.input.as_ref();
        let input = input.map(|it| (path.with_extension(&it.extension), &it.text));
        self.made.push((path.into(), input.as_ref().map(|it| it.0.clone())));
        input.map_or(Ok(()), |(beside, text)| write_atomically(&beside, text))?;
        Ok(true)
    }

    /// Removes a finding that another has replaced, if this process made its file.
    pub(crate) fn withdraw(&mut self, path: &Path) {
        for (file, beside) in self.made.extract_if(.., |made| made.0 == path) {
            for file in std::iter::once(file).chain(beside) {
                let _ = std::fs::remove_file(file);
            }
        }
    }
}

/// Writes a file that is, whatever happens, either as it was or complete.
pub(crate) fn write_atomically(path: &Path, text: &str) -> io::Result<()> {
    written(path, text)?.persist(path)?;
    Ok(())
}

/// A file with `text`, that is ready to take the name `path`.
fn written(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}
