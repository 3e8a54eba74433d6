//! Go's allocator as the subject of a campaign.
//!
//! A case becomes a Go function of the same shape, and what is judged is Go's allocation of that.

use super::direct::{ARCHITECTURES, Direct};
use super::facts::{Block, Function, Part, Role, Stage, records};
use super::{Toolchain, source};
use crate::bridge::{self, Compiler, Wanted};
use crate::subject::{Cost, Kind, Source, Subject, Symptom, Traffic};
use crate::{Case, Refusal};
use anyhow::{Context, Result};
use regproof_verify::Judge;
use rustc_hash::FxHashMap;
use std::process::Output;

pub(crate) const COMPILER: Compiler = Compiler {
    allocators: &["go"],
    command: "go",
    targets: || ARCHITECTURES.map(|it| it.0).into(),
    widen: None,
    plain_command: |first, file| {
        first
            .trim_start_matches("// ")
            .replace("regproof go THIS_FILE", &format!("go build -gcflags=-S {file}"))
    },
    start,
};

struct Fuzzer {
    compiler: Direct,
    subject: Subject,
}

fn start(name: &'static str) -> Result<Box<dyn bridge::Fuzzer>> {
    let toolchain = Toolchain::new(None)?;
    let (source, version) = (Source::Named(name.into()), toolchain.environment.goversion.clone());
    let subject = Subject { source, name: name.into(), version, features: source::features() };
    Ok(Box::new(Fuzzer { compiler: Direct::new(toolchain)?, subject }))
}

impl bridge::Fuzzer for Fuzzer {
    fn subject(&self) -> &Subject {
        &self.subject
    }

    fn run(
        &mut self,
        case: &Case,
        evidence: bool,
        _: &dyn Fn(),
    ) -> Result<Result<(Judge, Cost), Symptom>> {
        let Some((_, architecture)) = ARCHITECTURES.iter().find(|it| it.0 == case.target.name())
        else {
            let reason = format!("the targets for Go are {}", (COMPILER.targets)().join(", "));
            return Ok(Err(Symptom::refusal(&Refusal::unsupported(reason))));
        };
        let text =
            format!("// GOARCH={architecture} regproof go THIS_FILE\n{}", source::file(case));
        let outcome = outcome(&self.compiler.compile(&text, architecture)?, evidence)?;
        Ok(outcome.map_err(|it| if evidence { it.with_input("go", text) } else { it }))
    }
}

fn outcome(compiled: &Output, evidence: bool) -> Result<Result<(Judge, Cost), Symptom>> {
    if !compiled.status.success() {
        return Ok(Err(failure(compiled)));
    }
    let mut subject = None;
    for record in records(&compiled.stdout)? {
        let function = record.read()?;
        match function.judge(Wanted { texts: false, cross_check: true }, &[]).outcome(evidence) {
            Ok(judge) if function.name == "p.F" => subject = Some((judge, cost(&function))),
            Ok(_) => {}
            Err(symptom) => return Ok(Err(symptom)),
        }
    }
    subject.map(Ok).context("Go compiled no function")
}

/// A crash is told from others by its message, without the place where it happened.
fn failure(compiled: &Output) -> Symptom {
    let said =
        [&compiled.stdout, &compiled.stderr].map(|it| String::from_utf8_lossy(it)).join("\n");
    let first = said.lines().next().unwrap_or_default();
    match first.split_once("internal compiler error: ") {
        Some((_, cause)) => Symptom::told_by(Kind::Panic, &format!("crash: {cause}")),
        None if first.starts_with("case.go:") => {
            Symptom::told_by(Kind::Bug, &format!("the generated Go is invalid: {first}"))
        }
        None => {
            Symptom::crash(compiled.status, said.trim().lines().take(3).map(Into::into).collect())
        }
    }
}

/// The reloads, spills and copies of the code after `regalloc`.
fn cost(function: &Function) -> Cost {
    let blocks = &function.snapshots[Stage::Allocated as usize];
    let positions: FxHashMap<u32, usize> = blocks.iter().map(|it| it.id.0).zip(0..).collect();
    let successors = |block: &Block| {
        block.successors.iter().filter_map(|it| positions.get(&it.0.0).copied()).collect()
    };
    let traffic = |block: &Block| {
        let placed = block.values.iter().filter(|it| function.part(it) != Part::Placeless);
        let count = |role| placed.clone().filter(|it| function.role(it) == role).count() as u64;
        Traffic { loads: count(Role::Reload), stores: count(Role::Spill), moves: count(Role::Copy) }
    };
    let (successors, traffic): (Vec<_>, Vec<_>) =
        blocks.iter().map(|it| (successors(it), traffic(it))).unzip();
    Cost::of_blocks(&successors, &traffic)
}
