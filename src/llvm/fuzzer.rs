//! LLVM's allocators as subjects of a campaign.
//!
//! A case becomes LLVM IR of the same shape, and what is judged is LLVM's allocation of that. One
//! exporter serves a worker's every batch, so LLVM starts once.

use super::{Ending, Exporter, Input, Toolchain, Wanted, cost, ir};
use crate::Case;
use crate::bridge::{self, Compiler, Finding, JudgedFunction};
use crate::subject::{Cost, Kind, Source, Subject, Symptom};
use anyhow::{Context, Result, ensure};
use regproof_verify::Judge;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsStr;
use std::io::{Read, Write};
use tempfile::NamedTempFile;

pub(crate) const COMPILER: Compiler = Compiler {
    allocators: &["llvm-greedy", "llvm-fast"],
    command: "llvm",
    targets: || ir::target_names().collect(),
    widen: Some(ir::widen),
    plain_command: |first, file| {
        first.trim_start_matches([';', '#', ' ']).replace("THIS_FILE", file)
    },
    start,
};

/// The first to read `ptr` and the present form of `callbr` without a flag.
const OLDEST: u32 = 15;

/// LLVM's ways of saying that a case asks for a target, a convention or registers that it cannot give.
const OUT_OF_CONTRACT: [&str; 17] = [
    "no libcall available for stack protector",
    "unable to lower stackguard",
    "No available targets are compatible",
    "attribute not supported with",
    "guaranteed tail call under win64",
    "Unsupported calling convention",
    "packed-stack + backchain",
    "write to reserved register",
    "Interference usage of base pointer",
    "no registers from class available",
    "for recoloring reached",
    "illegal VGPR to SGPR copy",
    "cannot find enough VGPRs",
    "requires more registers",
    "ran out of registers",
    "allocate output register",
    "allocate input reg",
];

struct Fuzzer {
    toolchain: Toolchain,
    subject: Subject,
    /// The one by which llc chooses the allocator.
    flag: &'static str,
    /// By llc's flags: an exporter, and the file that its messages go to.
    running: BTreeMap<String, (Exporter, std::fs::File)>,
}

fn start(name: &'static str) -> Result<Box<dyn bridge::Fuzzer>> {
    let toolchain = Toolchain::new(None)?;
    let version = format!("LLVM {}", toolchain.version);
    ensure!(
        toolchain.major >= OLDEST,
        "{name} needs LLVM {OLDEST} or later, not {version}: name another in LLVM_CONFIG"
    );
    let source = Source::Named(name.into());
    let subject = Subject { source, name: name.into(), version, features: ir::features() };
    let flag = if name == "llvm-fast" { "-O0" } else { "-O2" };
    Ok(Box::new(Fuzzer { toolchain, subject, flag, running: BTreeMap::new() }))
}

impl bridge::Fuzzer for Fuzzer {
    fn subject(&self) -> &Subject {
        &self.subject
    }

    fn run(
        &mut self,
        case: &Case,
        evidence: bool,
        compiled: &dyn Fn(),
    ) -> Result<Result<(Judge, Cost), Symptom>> {
        let module = match ir::module(case, self.flag != "-O0") {
            Ok(module) => module,
            Err(refusal) => return Ok(Err(Symptom::refusal(&refusal))),
        };
        let ir::Module { extension, flags, text, .. } = self.mutated(module)?;
        let (comment, flags) = match extension {
            "mir" => ('#', format!("{flags} -start-before={}", self.coalescer())),
            _ => (';', flags),
        };
        let flags = format!("{} {}", self.flag, flags.trim()).trim_end().to_owned();
        let text = format!("{comment} llc {flags} THIS_FILE\n{text}");
        let outcome = self.compile(
            &text,
            format!("{flags} -x={}", extension.replace("ll", "ir")),
            evidence,
            compiled,
        )?;
        Ok(outcome.map_err(|it| if evidence { it.with_input(extension, text) } else { it }))
    }
}

impl Fuzzer {
    fn coalescer(&self) -> &'static str {
        if self.toolchain.major < 17 { "simple-register-coalescing" } else { "register-coalescer" }
    }

    /// IR that llc fails on is left as it is, so that the exporter tells how.
    fn mutated(&self, mut module: ir::Module) -> Result<ir::Module> {
        let Some(mutation) = module.mutation.take() else { return Ok(module) };
        let mut file = NamedTempFile::new()?;
        file.write_all(module.text.as_bytes())?;
        let stop = format!("-stop-before={}", self.coalescer());
        let flags = [self.flag, &stop, "-simplify-mir", "-o", "-"].map(OsStr::new);
        Ok(match self.toolchain.run("llc", flags.into_iter().chain([file.path().as_os_str()])) {
            Ok(mir) => ir::Module { extension: "mir", text: mutation.apply(&mir), ..module },
            Err(_) => module,
        })
    }

    fn compile(
        &mut self,
        module: &str,
        flags: String,
        evidence: bool,
        compiled: &dyn Fn(),
    ) -> Result<Result<(Judge, Cost), Symptom>> {
        let (exporter, messages) = match self.running.entry(flags.clone()) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(vacant) => {
                let log = NamedTempFile::new()?;
                let flags: Vec<_> = flags
                    .split(' ')
                    .chain(["-regproof-modules-are-alike"])
                    .map(Into::into)
                    .collect();
                let exporter = Exporter::start(&self.toolchain, &flags, log.reopen()?.into())?;
                vacant.insert((exporter, log.into_file()))
            }
        };
        let mut exported = None;
        let ending = exporter.export(Input::Text(module.as_bytes()), |function| {
            exported = Some(function);
            Ok(())
        })?;
        compiled();
        let mut said = Vec::new();
        messages.read_to_end(&mut said)?;
        let said = String::from_utf8_lossy(&said);
        let error =
            said.lines().find(|line| line.contains("error: ") || line.contains("LLVM ERROR"));
        if matches!(ending, Ending::Died(_)) {
            self.running.remove(&flags);
        }
        Ok(match (ending, error) {
            (Ending::Compiled, _) => {
                let exported = exported.context("LLVM allocated no function")?;
                let (function, cost) = (
                    exported.judge(Wanted { texts: false, cross_check: true }),
                    cost::of(&exported),
                );
                let outcome = function.outcome(evidence).map(|judge| (judge, cost));
                outcome.map_err(|symptom| symptom.in_pass(culprit(&function)))
            }
            (_, Some(error)) if OUT_OF_CONTRACT.iter().any(|words| error.contains(words)) => {
                Err(Symptom::refusal(&crate::Refusal::unsupported(error)))
            }
            (Ending::Failed, _) => Err(Symptom::told_by(Kind::Refused, error.unwrap_or(&said))),
            (Ending::Died(status), _) => Err(crash(status, error, &said)),
        })
    }
}

/// What tells one cause from another that breaks the same rule.
fn culprit(function: &JudgedFunction) -> String {
    function.decisive().map_or(String::new(), |step| match &step.finding {
        Finding::Wrong(fault) => format!("{} {}", step.passes[0], fault.sign),
        _ => step.passes[0].to_string(),
    })
}

/// A crash is told from others by its message and by the pass that was running.
fn crash(status: std::process::ExitStatus, error: Option<&str>, said: &str) -> Symptom {
    let pass =
        said.lines().rev().find_map(|line| line.split_once("Running pass '")?.1.split('\'').next());
    let cause = error.or_else(|| said.lines().find(|line| line.contains("Assertion")));
    let (pass, cause) =
        (pass.unwrap_or("no pass"), cause.map_or(status.to_string(), str::to_owned));
    Symptom::told_by(Kind::Panic, &format!("crash in {pass}: {cause}")).in_pass(String::new())
}
