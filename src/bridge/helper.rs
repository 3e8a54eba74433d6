//! A program that is compiled against the user's compiler on first use, and then kept.

use anyhow::{Context, Result, ensure};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The path of the helper for these `sources` and `inputs`. If there is none yet, `build` is given
/// a folder with the sources, and the file to make.
pub(crate) fn cached_helper(
    name: &str,
    sources: &[(&str, &str)],
    inputs: impl Hash,
    build: impl FnOnce(&Path, &Path) -> Result<()>,
) -> Result<PathBuf> {
    let (cache, mut hasher) = (cache()?, DefaultHasher::new());
    (sources, inputs).hash(&mut hasher);
    let helper = cache.join(format!("{name}-{:016x}", hasher.finish()));
    if helper.exists() {
        return Ok(helper);
    }
    // A build may take minutes, so a second process waits for the first.
    let lock = std::fs::File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    if !helper.exists() {
        // It is built beside its place and renamed, so that another process never finds half of one.
        let folder = tempfile::tempdir_in(cache)?;
        let built = folder.path().join(name);
        sources
            .iter()
            .try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
        build(folder.path(), &built)?;
        std::fs::rename(built, &helper)?;
    }
    Ok(helper)
}

/// What a program prints, without the white space round it. If it fails, the error has its message.
pub(crate) fn answer_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let [answer, error] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "{program} failed: {}", error.trim());
    Ok(answer.trim().into())
}

fn cache() -> Result<PathBuf> {
    let chosen = std::env::var_os("REGPROOF_CACHE").map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("regproof")));
    let folder = folder.context("there is no cache folder: name one in REGPROOF_CACHE")?;
    std::fs::create_dir_all(&folder).with_context(|| {
        format!("cannot create {}: name another cache folder in REGPROOF_CACHE", folder.display())
    })?;
    Ok(std::path::absolute(folder)?)
}
