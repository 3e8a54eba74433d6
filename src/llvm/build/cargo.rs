//! The libraries and programs of a Cargo package or workspace as IR.

use super::{Source, Unit, Wishes};
use crate::terminal::{note, printable};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(super) struct Crate {
    manifest: PathBuf,
    /// Those that pick it, and the user's.
    arguments: Vec<String>,
}

/// Cargo finds its configuration from the folder in which it runs.
fn cargo(manifest: &Path, subcommand: &str) -> Command {
    let mut command = Command::new("cargo");
    command.arg(subcommand).current_dir(manifest.parent().unwrap_or(manifest));
    command
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run cargo")?;
    let said = String::from_utf8_lossy(&output.stderr);
    let error = said.lines().find(|it| it.starts_with("error"));
    ensure!(output.status.success(), "cargo failed: {}", error.unwrap_or(said.trim()));
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

pub(super) fn crates(manifest: &Path, wishes: &Wishes) -> Result<Vec<Unit>> {
    ensure!(manifest.ends_with("Cargo.toml"), "a manifest is named Cargo.toml");
    let manifest = manifest.canonicalize()?;
    let metadata = output(cargo(&manifest, "metadata").args(["--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let has_profile = wishes
        .cargo_flags
        .iter()
        .any(|it| it.starts_with("--profile") || it == "--release" || it == "-r");
    let mut common = vec![format!("--target-dir={}/regproof", text(&metadata["target_directory"]))];
    common.extend(
        (!has_profile).then(|| "--release".into()).into_iter().chain(wishes.cargo_flags.clone()),
    );
    let is_root = manifest.parent() == Some(Path::new(&text(&metadata["workspace_root"])));
    let members =
        list(&metadata[if is_root { "workspace_members" } else { "workspace_default_members" }]);
    let mut units = Vec::new();
    for package in list(&metadata["packages"]).iter().filter(|it| members.contains(&it["id"])) {
        for target in list(&package["targets"]) {
            let picked = match &*text(&target["kind"][0]) {
                "bin" => format!("--bin={}", text(&target["name"])),
                kind if kind.ends_with("lib") => "--lib".into(),
                _ => continue,
            };
            let (name, manifest) =
                (text(&target["src_path"]), text(&package["manifest_path"]).into());
            // Cargo leaves such a program out too, unless it is asked for features.
            if !list(&target["required-features"]).is_empty()
                && !wishes
                    .cargo_flags
                    .iter()
                    .any(|it| it.contains("features") || it.starts_with("-F"))
            {
                note(format_args!("{} is left out, as it needs features", printable(&name)));
                continue;
            }
            let arguments = [picked].into_iter().chain(common.clone()).collect();
            units.push(Unit { name, source: Source::Cargo(Crate { manifest, arguments }) });
        }
    }
    ensure!(!units.is_empty(), "it has no library and no program");
    Ok(units)
}

impl Crate {
    /// Writes the module, and gives the flags with which rustc ran the back end.
    pub(super) fn run(&self, module: &Path) -> Result<Vec<String>> {
        let mut command = cargo(&self.manifest, "rustc");
        command.args(&self.arguments).args([
            "--message-format=json-render-diagnostics",
            "--",
            "-Ccodegen-units=1",
        ]);
        let messages = output(command.arg(format!("--emit=llvm-bc={}", module.display())))?;
        let mut messages =
            messages.lines().rev().filter_map(|it| serde_json::from_str::<Value>(it).ok());
        let level = messages
            .find_map(|it| Some(it["profile"]["opt_level"].as_str()?.replace(['s', 'z'], "2")));
        Ok(vec![
            format!("-O{}", level.context("cargo has built nothing")?),
            "-relocation-model=pic".into(),
        ])
    }
}
