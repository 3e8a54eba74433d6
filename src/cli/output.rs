//! Checks the places that a command will write to, before it does any work that could be lost.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

/// The nearest of `path` and its ancestors that exists, with its links resolved.
pub(super) fn nearest_existing(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok());
    Ok(existing.unwrap_or(&path).canonicalize()?)
}

/// Checks that files can be made in `folder`, which is not itself made until one is.
pub(super) fn check_folder(flag: &str, folder: &Path) -> Result<()> {
    let check = || {
        let existing = nearest_existing(&folder.join("."))?;
        ensure!(existing.is_dir(), "{} is a file, not a folder", existing.display());
        Ok(tempfile::NamedTempFile::new_in(existing).map(drop)?)
    };
    check().with_context(|| format!("{flag} {}", folder.display()))
}

/// Checks that `file` can be written, and makes its folder.
pub(super) fn prepare_file(flag: &str, file: &Path) -> Result<()> {
    let prepare = || {
        let is_folder = file.is_dir() || file.to_string_lossy().ends_with(std::path::is_separator);
        ensure!(!is_folder && file.file_name().is_some(), "it is a folder, not a file");
        // The result takes the place of what is there.
        ensure!(!file.exists() || file.is_file(), "it is not an ordinary file");
        let folder = Path::new(".").join(file.parent().unwrap_or(file));
        std::fs::create_dir_all(&folder)?;
        Ok(tempfile::NamedTempFile::new_in(folder).map(drop)?)
    };
    prepare().with_context(|| format!("{flag} {}", file.display()))
}
