//! Builds the helper with the user's cargo, once. Cargo fetches Cranelift and regalloc2.

use crate::bridge::cached_helper;
use crate::terminal::note;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// As in `helper/helper.toml`.
pub(super) const VERSION: &str = "Cranelift 0.135.8";
const REGALLOC2: &str = "0.15.4";
/// Names a checkout of regalloc2 to use in place of that release.
const OWN_REGALLOC2: &str = "REGPROOF_REGALLOC2";

const HOOK_MANIFEST: &str = include_str!("helper/hook.toml");
const SOURCES: [(&str, &str); 8] = [
    ("Cargo.toml", include_str!("helper/helper.toml")),
    ("Cargo.lock", include_str!("helper/helper.lock")),
    ("clif.rs", include_str!("helper/clif.rs")),
    ("export.rs", include_str!("helper/export.rs")),
    ("hook.rs", include_str!("helper/hook.rs")),
    ("main.rs", include_str!("helper/main.rs")),
    ("wasm.rs", include_str!("helper/wasm.rs")),
    ("wire.rs", include_str!("helper/wire.rs")),
];

pub(crate) fn helper_program() -> Result<PathBuf> {
    let own = std::env::var_os(OWN_REGALLOC2).map(std::path::absolute).transpose()?;
    let own_source = own.as_deref().map(source_of).transpose();
    let own_source = own_source.with_context(|| format!("{OWN_REGALLOC2} names no checkout"))?;
    let inputs = (HOOK_MANIFEST, REGALLOC2, own_source);
    cached_helper("cranelift-helper", &SOURCES, inputs, |sources, built| {
        // Cargo's work is kept beside the helpers, so that the next one does not compile Cranelift again.
        let folder = sources.with_file_name("cranelift-build");
        std::fs::create_dir_all(folder.join("hook"))?;
        let lock = std::fs::File::create(folder.join("lock"))?;
        lock.lock()?;
        note(format_args!("building a helper with {VERSION}, once; it takes a few minutes"));
        let regalloc2 = own.clone().map_or_else(|| fetch_regalloc2(sources), Ok)?;
        let hook = format!("{HOOK_MANIFEST}path = {}\n", serde_json::to_string(&regalloc2)?);
        for (name, text) in SOURCES.into_iter().chain([("hook/Cargo.toml", &*hook)]) {
            // Cargo goes by the time of a file.
            if std::fs::read_to_string(folder.join(name)).ok().as_deref() != Some(text) {
                std::fs::write(folder.join(name), text)?;
            }
        }
        let messages = cargo(
            &folder,
            &["build", "--target-dir=target", "--message-format=json-render-diagnostics"],
        )?;
        let program = messages.iter().find_map(|message| message["executable"].as_str());
        std::fs::copy(program.context("cargo built no program")?, built)?;
        Ok(())
    })
}

/// The text of a crate, so that an edit of it makes a new helper.
fn source_of(checkout: &Path) -> Result<Vec<Vec<u8>>> {
    let mut texts = vec![std::fs::read(checkout.join("Cargo.toml"))?];
    for entry in walkdir::WalkDir::new(checkout.join("src")).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() {
            texts.push(std::fs::read(path)?);
        }
    }
    Ok(texts)
}

/// The folder in which cargo has unpacked the release. The hook takes its name, so it can only be had by path.
fn fetch_regalloc2(scratch: &Path) -> Result<PathBuf> {
    let package =
        "[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'none.rs'\n[workspace]";
    let manifest = format!("{package}\n[dependencies]\nregalloc2 = '={REGALLOC2}'\n");
    let folder = tempfile::tempdir_in(scratch)?;
    std::fs::write(folder.path().join("Cargo.toml"), manifest)?;
    let metadata = cargo(folder.path(), &["metadata", "--format-version=1"])?;
    let mut packages = metadata.iter().filter_map(|it| it["packages"].as_array()).flatten();
    let manifest = packages.find(|it| it["name"] == "regalloc2").map(|it| &it["manifest_path"]);
    let folder = manifest.and_then(|path| Path::new(path.as_str()?).parent());
    Ok(folder.context("cargo did not fetch regalloc2")?.into())
}

/// The lines of JSON that cargo prints.
fn cargo(folder: &Path, args: &[&str]) -> Result<Vec<serde_json::Value>> {
    let program = std::env::var_os("CARGO").unwrap_or("cargo".into());
    let mut command = Command::new(&program);
    command.args(args).arg("--quiet").current_dir(folder).stdin(Stdio::null());
    let output = command.output().with_context(|| {
        format!("cannot run `{}`: install Rust, or name a cargo in CARGO", program.display())
    })?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "cargo cannot build the helper:\n{}", errors.trim_end());
    let values = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    Ok(values.collect::<Result<_, _>>()?)
}
