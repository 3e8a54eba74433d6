//! `regproof cranelift`: judges Cranelift's allocation of each function in some files.

use super::Status;
use super::bridge::{Options, Report};
use super::input::{Input, malformed, read_bytes};
use super::options::cores;
use crate::bridge::{JudgedFunction, in_order};
use crate::cranelift::{
    ALLOCATION, Algorithm, EMISSION, Format, Helper, Isa, Request, helper_program,
};
use crate::terminal::unknown_name;
use anyhow::{Result, anyhow, ensure};
use rustc_hash::FxHashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Prove Cranelift's register allocation of CLIF or Wasm
#[derive(clap::Args)]
#[command(after_help = "Examples:
  regproof cranelift foo.clif
  regproof cranelift --target aarch64 --algorithm single_pass foo.wasm
  regproof cranelift --target x86_64 --set has_avx --set opt_level=none foo.wat")]
pub(super) struct Args {
    /// The targets [default: a CLIF file's own, or else all four]
    #[arg(long = "target", value_name = "TARGET,…", value_delimiter = ',')]
    targets: Vec<Isa>,
    /// regalloc2's algorithms, overriding the file's [default: both]
    #[arg(long = "algorithm", value_name = "ALGORITHM,…", value_delimiter = ',')]
    algorithms: Vec<Algorithm>,
    /// A Cranelift or ISA setting, overriding the file's
    #[arg(long = "set", value_name = "NAME[=VALUE]", value_parser = setting)]
    settings: Vec<String>,
    #[command(flatten)]
    options: Options,
    /// `.clif`, `.wasm` or `.wat` files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

fn setting(text: &str) -> Result<String> {
    ensure!(!text.is_empty() && !text.contains(char::is_whitespace), "a setting is one word");
    ensure!(!text.starts_with("regalloc_algorithm"), "choose that with --algorithm");
    Ok(text.into())
}

struct Source {
    name: String,
    format: Format,
    bytes: Vec<u8>,
    /// The targets that it is judged on.
    isas: Vec<Isa>,
}

/// What one target and algorithm make of one file.
struct Batch {
    source: Arc<Source>,
    algorithm: Algorithm,
    /// Each with its target.
    functions: Vec<(String, JudgedFunction)>,
    complaints: Vec<String>,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    let passes = &args.options.passes;
    if let Some(pass) = passes.iter().find(|it| ![ALLOCATION, EMISSION].contains(&it.as_str())) {
        return Err(unknown_name("pass", pass, [ALLOCATION, EMISSION].into_iter()));
    }
    ensure!(
        passes.is_empty() || passes.iter().any(|it| it == ALLOCATION),
        "only `{ALLOCATION}` can be judged"
    );
    let (mut report, mut program) = (Report::new(&args.options, out), None::<PathBuf>);
    let mut said = FxHashSet::default();
    let show = |batch: Result<Batch>| -> Result<()> {
        let Batch { source, algorithm, functions, complaints } = batch?;
        for (target, function) in functions {
            report.variant = vec![("target", target), ("algorithm", algorithm.name().into())];
            report.show(&source.name, &function)?;
        }
        // A file that cannot be parsed is the same on every target.
        for complaint in complaints.into_iter().map(|it| format!("{}: {it}", source.name)) {
            if said.insert(complaint.clone()) {
                report.status = malformed(anyhow!(complaint));
            }
        }
        Ok(())
    };
    let mut unread = Status::Success;
    let produce = |add: &mut dyn FnMut(_) -> Result<()>| {
        for file in &args.files {
            let Ok(source) =
                read(file, &args.targets).map(Arc::new).map_err(|it| unread = malformed(it))
            else {
                continue;
            };
            let program = match &program {
                Some(program) => program,
                None => program.insert(helper_program()?),
            };
            for &isa in &source.isas {
                for algorithm in chosen(Algorithm::ALL, &args.algorithms) {
                    add((program.clone(), Arc::clone(&source), isa, algorithm))?;
                }
            }
        }
        Ok(())
    };
    let judge = |(program, source, isa, algorithm): (PathBuf, _, _, _)| {
        judge(args, &program, source, isa, algorithm)
    };
    in_order(cores(), produce, judge, show)?;
    Ok(report.finish()?.max(unread))
}

/// Those of `all` that are `named`, each once; all of them if none is.
fn chosen<T: PartialEq>(all: impl IntoIterator<Item = T>, named: &[T]) -> impl Iterator<Item = T> {
    all.into_iter().filter(|it| named.is_empty() || named.contains(it))
}

/// The format goes by the content, since standard input has no name.
fn read(path: &Path, targets: &[Isa]) -> Result<Source> {
    let (name, bytes) = (path.display().to_string(), read_bytes(path)?);
    let isas = chosen(Isa::ALL, targets).collect();
    if bytes.starts_with(b"\0asm") {
        return Ok(Source { name, format: Format::Wasm, bytes, isas });
    }
    let text = Input::from_bytes(path, bytes)?.text;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let code =
        text.lines().map(str::trim_start).filter(|it| !it.is_empty() && !it.starts_with(';'));
    if code.clone().next().is_some_and(|line| line.starts_with('(')) {
        return Ok(Source { name, format: Format::Wasm, bytes: text.into(), isas });
    }
    let triples: Vec<&str> = code
        .map(str::split_whitespace)
        .filter_map(|mut words| words.next().filter(|&it| it == "target").and(words.next()))
        .filter(|_| targets.is_empty())
        .collect();
    let named: Vec<Isa> = triples.iter().copied().filter_map(Isa::of_triple).collect();
    ensure!(
        triples.is_empty() || !named.is_empty(),
        "{name}: it is for {}; choose one of Cranelift's native targets with --target",
        triples.join(", ")
    );
    Ok(Source {
        name,
        format: Format::Clif,
        isas: chosen(isas, &named).collect(),
        bytes: text.into(),
    })
}

fn judge(
    args: &Args,
    program: &Path,
    source: Arc<Source>,
    isa: Isa,
    algorithm: Algorithm,
) -> Result<Batch> {
    let (mut functions, mut complaints) = (Vec::new(), Vec::new());
    // Wasm has vectors, which RISC-V has only as an extension.
    let vectors = (source.format == Format::Wasm && isa == Isa::Riscv64).then(|| "has_v".into());
    let settings = &vectors.into_iter().chain(args.settings.iter().cloned()).collect::<Vec<_>>();
    let request = Request { format: source.format, isa, algorithm, settings, bytes: &source.bytes };
    let passes = &args.options.passes;
    let trouble = Helper::start(program)?.compile(&request, |function| {
        let (name, target) = (function.name, format!("{}{}", isa.name(), function.variant));
        let troubles = function.trouble.iter();
        complaints
            .extend(troubles.map(|it| format!("{name} [{target}, {}]: {it}", algorithm.name())));
        if let Some(allocated) = function.allocated {
            let mut judged = allocated.judged(name, args.options.emit.is_some());
            judged.steps.retain(|step| {
                passes.is_empty() || passes.iter().any(|it| **it == *step.passes[0])
            });
            functions.push((target, judged));
        }
    })?;
    complaints.extend(trouble.map(|it| it.to_string()));
    if functions.is_empty() && complaints.is_empty() {
        complaints.push("it has no function".into());
    }
    Ok(Batch { source, algorithm, functions, complaints })
}
