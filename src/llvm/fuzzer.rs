//! LLVM's allocators as subjects of a campaign.
//!
//! A case becomes LLVM IR of the same shape, and what is judged is LLVM's allocation of that. One
//! exporter serves a worker's every batch, so LLVM starts once.

use super::{Ending, Exporter, Input, Toolchain, Wanted, cost, ir};
use crate::Case;
use crate::bridge::{self, Compiler};
use crate::campaign::{Cost, Kind, Source, Subject, Symptom};
use anyhow::{Context, Result, ensure};
use regproof_verify::Judge;
use std::io::Read;
use tempfile::NamedTempFile;

pub(crate) const COMPILER: Compiler = Compiler {
    allocators: &["llvm-greedy", "llvm-fast"],
    command: "llvm",
    targets: || ir::target_names().collect(),
    start,
};

/// The first to read `ptr` and the present form of `callbr` without a flag.
const OLDEST: u32 = 15;

/// LLVM's ways of saying that inline assembly asks for what it cannot give.
const OUT_OF_CONTRACT: [&str; 8] = [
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
    /// The exporter, and the file that its messages go to.
    running: Option<(Exporter, std::fs::File)>,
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
    Ok(Box::new(Fuzzer { toolchain, subject, flag, running: None }))
}

impl bridge::Fuzzer for Fuzzer {
    fn subject(&self) -> &Subject {
        &self.subject
    }

    fn run(&mut self, case: &Case, evidence: bool) -> Result<Result<(Judge, Cost), Symptom>> {
        let module = match ir::module(case) {
            Ok(module) => format!("; llc {} THIS_FILE\n{module}", self.flag),
            Err(refusal) => return Ok(Err(Symptom::refusal(&refusal))),
        };
        let outcome = self.compile(&module, evidence)?;
        Ok(outcome.map_err(|it| if evidence { it.with_input("ll", module) } else { it }))
    }
}

impl Fuzzer {
    fn compile(&mut self, module: &str, evidence: bool) -> Result<Result<(Judge, Cost), Symptom>> {
        let (exporter, messages) = match &mut self.running {
            Some(running) => running,
            None => {
                let log = NamedTempFile::new()?;
                let flags = [self.flag.into(), "-regproof-modules-are-alike".into()];
                let exporter = Exporter::start(&self.toolchain, &flags, log.reopen()?.into())?;
                self.running.insert((exporter, log.into_file()))
            }
        };
        let mut judged = None;
        let wanted = Wanted { texts: false, cross_check: true };
        let ending = exporter.export(Input::Text(module.as_bytes()), |function| {
            judged = Some((function.judge(wanted), cost::of(&function)));
            Ok(())
        })?;
        let mut said = Vec::new();
        messages.read_to_end(&mut said)?;
        let said = String::from_utf8_lossy(&said);
        let error =
            said.lines().find(|line| line.contains("error: ") || line.contains("LLVM ERROR"));
        if matches!(ending, Ending::Died(_)) {
            self.running = None;
        }
        Ok(match (ending, error) {
            (Ending::Compiled, _) => {
                let (function, cost) = judged.context("LLVM allocated no function")?;
                function.outcome(evidence).map(|judge| (judge, cost))
            }
            (_, Some(error)) if OUT_OF_CONTRACT.iter().any(|words| error.contains(words)) => {
                Err(Symptom::refusal(&crate::Refusal::unsupported(error)))
            }
            (Ending::Failed, _) => Err(Symptom::told_by(Kind::Refused, error.unwrap_or(&said))),
            (Ending::Died(status), _) => Err(crash(status, error, &said)),
        })
    }
}

/// A crash is told from others by its message and by the pass that was running.
fn crash(status: std::process::ExitStatus, error: Option<&str>, said: &str) -> Symptom {
    let pass =
        said.lines().rev().find_map(|line| line.split_once("Running pass '")?.1.split('\'').next());
    let cause = error.or_else(|| said.lines().find(|line| line.contains("Assertion")));
    let (pass, cause) =
        (pass.unwrap_or("no pass"), cause.map_or(status.to_string(), str::to_owned));
    Symptom::told_by(Kind::Panic, &format!("crash in {pass}: {cause}"))
}
