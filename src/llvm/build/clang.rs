//! C and C++ as IR, by the clang of the chosen LLVM, whichever compiler the build names.

use super::{Source, Unit, Wishes, is_source};
use crate::llvm::Toolchain;
use crate::terminal::{note, printable};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(super) struct Compilation {
    directory: PathBuf,
    /// Without the compiler, and with the source file.
    arguments: Vec<String>,
    /// The user's own, which unlike a build's are never dropped.
    wished: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The level, the triple and the processor for llc are those for clang too.
pub(super) fn alone(file: &Path, wishes: &Wishes) -> Result<Compilation> {
    let mut arguments = vec!["-O2".to_owned()];
    let mut flags = wishes.llc_flags.iter().filter_map(|it| it.to_str());
    while let Some(flag) = flags.next() {
        let bare = flag.trim_start_matches('-');
        let (name, value) = bare.split_once('=').map_or((bare, None), |it| (it.0, Some(it.1)));
        let mut value = || value.or_else(|| flags.next()).unwrap_or_default();
        match name {
            "mtriple" => arguments.push(format!("--target={}", value())),
            "mcpu" => {
                arguments.extend(["-Xclang", "-target-cpu", "-Xclang", value()].map(Into::into))
            }
            "march" => bail!("clang cannot follow llc's -march: name the target with -mtriple"),
            "O0" | "O1" | "O2" | "O3" => arguments.push(format!("-{name}")),
            _ => {}
        }
    }
    let mut wished = wishes.compiler_flags.clone();
    wished.push(Path::new(".").join(file).display().to_string());
    Ok(Compilation { directory: ".".into(), arguments, wished })
}

pub(super) fn database(path: &Path, wishes: &Wishes) -> Result<Vec<Unit>> {
    let text = std::fs::read_to_string(path)?;
    let entries: Vec<Entry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context("it is no compilation database")?;
    let unit = |Entry { directory, file, arguments, command }| {
        let directory = path.parent().unwrap_or(path).join(directory);
        let words =
            arguments.or_else(|| shlex::split(&command?)).context("its command cannot be read");
        let source = match words.and_then(|it| expanded(it, &directory)) {
            Ok(words) => {
                let (arguments, wished) = (for_clang(&words), wishes.compiler_flags.clone());
                Source::Clang(Compilation { directory, arguments, wished })
            }
            Err(error) => Source::Unreadable(format!("{error:#}")),
        };
        Unit { name: file.display().to_string(), source }
    };
    let (sources, others): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|it| is_source(&it.file));
    ensure!(!sources.is_empty(), "it has no C or C++ file");
    if let Some(first) = others.first() {
        let first = printable(&first.file.to_string_lossy()).to_string();
        note(format_args!(
            "left out, as not C or C++: {} of the entries, such as {first}",
            others.len()
        ));
    }
    Ok(sources.into_iter().map(unit).collect())
}

/// A command with the words of its response files, which may name outputs too.
fn expanded(words: Vec<String>, directory: &Path) -> Result<Vec<String>> {
    let expand = |word: String| {
        let Some(name) = word.strip_prefix('@') else { return Ok(vec![word]) };
        let words =
            std::fs::read_to_string(directory.join(name)).ok().and_then(|it| shlex::split(&it));
        words.with_context(|| format!("its response file {name} cannot be read"))
    };
    Ok(words.into_iter().map(expand).collect::<Result<Vec<_>>>()?.concat())
}

/// A build's command without its compiler, and without what would write beside its object file.
fn for_clang(words: &[String]) -> Vec<String> {
    const WITH_VALUE: [&str; 6] = ["-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"];
    const DROPPED: [&str; 9] = [
        "-M",
        "-o",
        "-Wp,-M",
        "-flto",
        "-save-temps",
        "-ftime-trace",
        "-gsplit-dwarf",
        "--coverage",
        "-ftest-coverage",
    ];
    let name =
        |word: &str| Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut words =
        words.iter().skip_while(|it| matches!(&*name(it), "ccache" | "sccache" | "distcc"));
    let (compiler, mut arguments) =
        (words.next().map(|it| name(it)).unwrap_or_default(), Vec::new());
    arguments.extend(compiler.contains("++").then(|| "--driver-mode=g++".into()));
    // A cross compiler has its triple in its name, as `aarch64-linux-gnu-gcc-12` does.
    let triple =
        ["-gcc", "-g++", "-clang", "-cc", "-c++"].iter().find_map(|it| compiler.rsplit_once(it));
    arguments.extend(
        triple
            .filter(|it| it.0.contains('-') || matches!(it.0, "avr" | "msp430"))
            .map(|it| format!("--target={}", it.0)),
    );
    while let Some(word) = words.next() {
        match &**word {
            it if WITH_VALUE.contains(&it) => _ = words.next(),
            "-Xclang" | "-mllvm" => {
                arguments.extend([word].into_iter().chain(words.next()).cloned())
            }
            "--" => {}
            it if DROPPED.iter().any(|start| it.starts_with(start)) => {}
            _ => arguments.push(word.clone()),
        }
    }
    arguments
}

impl Compilation {
    /// Writes the module, and gives the flags with which clang would have run the back end.
    pub(super) fn run(&self, toolchain: &Toolchain, module: &Path) -> Result<Vec<String>> {
        let (clang, mut arguments) = (toolchain.tool("clang")?, self.arguments.clone());
        loop {
            let mut command = Command::new(&clang);
            command
                .args(&arguments)
                .args(&self.wished)
                .args(["-v", "-w", "-c", "-emit-llvm", "-o"])
                .arg(module);
            let output = command.current_dir(&self.directory).output();
            let output = output
                .with_context(|| format!("cannot run clang in {}", self.directory.display()))?;
            let said = String::from_utf8_lossy(&output.stderr);
            if output.status.success() {
                let words = said.lines().find(|it| it.contains(" -cc1 ")).and_then(shlex::split);
                return Ok(back_end_flags(&words.context("clang has compiled nothing")?));
            }
            // A build that was made for GCC has flags of its own.
            let (errors, count) =
                (said.lines().filter(|it| it.contains("error: ")), arguments.len());
            let unknown = errors
                .clone()
                .filter(|it| it.contains("unknown argument") || it.contains("unsupported option"));
            let unknown: Vec<&str> = unknown.filter_map(|it| it.split('\'').nth(1)).collect();
            arguments.retain(|it| !unknown.contains(&&**it));
            if arguments.len() == count {
                bail!("clang cannot compile it: {}", { errors }.next().unwrap_or("it crashed"));
            }
        }
    }
}

/// What clang's own command says of the back end, and the module does not.
fn back_end_flags(words: &[String]) -> Vec<String> {
    let mut flags = vec!["-O0".to_owned()];
    for [word, next] in words.array_windows() {
        match &**word {
            "-O" | "-Og" => flags[0] = "-O1".into(),
            "-Os" | "-Oz" => flags[0] = "-O2".into(),
            "-Ofast" => flags[0] = "-O3".into(),
            "-O0" | "-O1" | "-O2" | "-O3" => flags[0] = word.clone(),
            "-mrelocation-model" => flags.push(format!("-relocation-model={next}")),
            "-mfloat-abi" => flags.push(format!("-float-abi={next}")),
            "-target-abi" => flags.push(format!("-target-abi={next}")),
            "-mllvm" => flags.push(next.clone()),
            _ => flags.extend(word.strip_prefix("-mcmodel=").map(|it| format!("-code-model={it}"))),
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_loses_its_outputs_and_keeps_its_target() {
        let command = "ccache /opt/bin/aarch64-linux-gnu-g++-12 -Os -MD -MF a.d -MTa.o -o a.o -mllvm -opt-x -DA='\"b c\"' -c a.cc";
        assert_eq!(
            for_clang(&shlex::split(command).unwrap()),
            [
                "--driver-mode=g++",
                "--target=aarch64-linux-gnu",
                "-Os",
                "-mllvm",
                "-opt-x",
                "-DA=\"b c\"",
                "-c",
                "a.cc"
            ]
        );
    }
}
