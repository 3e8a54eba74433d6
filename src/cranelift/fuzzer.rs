//! Cranelift as the subject of a campaign.
//!
//! A case becomes CLIF of the same shape, or bytes for wasm-smith, and what is judged is regalloc2's
//! allocation of what Cranelift lowers that to. One helper serves a worker's every case.

use super::generate::{self, Settings};
use super::process::Compiled;
use super::toolchain::VERSION;
use super::{Algorithm, Format, Helper, Isa, Request, Trouble, helper_program};
use crate::bridge::{self, Compiler};
use crate::subject::{Cost, Kind, Source, Subject, Symptom};
use crate::{Case, Refusal};
use anyhow::Result;
use regproof_verify::Judge;
use std::path::PathBuf;

pub(crate) const COMPILER: Compiler = Compiler {
    allocators: &[
        "cranelift",
        "cranelift-single-pass",
        "cranelift-wasm",
        "cranelift-wasm-single-pass",
    ],
    command: "cranelift",
    targets: || Isa::ALL.map(Isa::name).into(),
    widen: None,
    plain_command,
    start,
};

/// No built-in target has this name. The generator needs only the number of its registers.
pub(crate) const S390X: &str = "target s390x {\n  reg r2..r14 : 64\n  class gpr = r2..r14\n}\n";

type Outcome = Result<(Judge, Cost), Symptom>;

struct Fuzzer {
    program: PathBuf,
    subject: Subject,
    format: Format,
    algorithm: Algorithm,
    helper: Option<Helper>,
}

fn start(name: &'static str) -> Result<Box<dyn bridge::Fuzzer>> {
    let (source, version) = (Source::Named(name.into()), VERSION.into());
    Ok(Box::new(Fuzzer {
        program: helper_program()?,
        subject: Subject { source, name: name.into(), version, features: generate::features() },
        format: if name.contains("wasm") { Format::Smith } else { Format::Clif },
        algorithm: Algorithm::ALL[usize::from(name.ends_with("single-pass"))],
        helper: None,
    }))
}

impl bridge::Fuzzer for Fuzzer {
    fn subject(&self) -> &Subject {
        &self.subject
    }

    fn run(
        &mut self,
        Case { target, function }: &Case,
        evidence: bool,
        _: &dyn Fn(),
    ) -> Result<Outcome> {
        let Some(isa) = Isa::of_triple(target.name()) else {
            let why =
                format!("the targets for Cranelift are {}", Isa::ALL.map(Isa::name).join(", "));
            return Ok(Err(Symptom::refusal(&Refusal::unsupported(why))));
        };
        let chosen = Settings::choose(isa, &function.name);
        let (bytes, settings) = match self.format {
            Format::Smith => (generate::bytes(function), &chosen.words()[..]),
            _ => (generate::clif(function, &chosen).into(), &[][..]),
        };
        let request = Request {
            format: self.format,
            isa,
            algorithm: self.algorithm,
            settings,
            bytes: &bytes,
        };
        let mut helper = self.helper.take().map_or_else(|| Helper::start(&self.program), Ok)?;
        let mut functions = Vec::new();
        let trouble = helper.compile(&request, |function| functions.push(function))?;
        if !matches!(trouble, Some(Trouble::Death { .. })) {
            self.helper = Some(helper);
        }
        Ok(match trouble.map_or_else(|| outcome(functions, evidence), |it| Err(symptom(it))) {
            Err(symptom) if evidence => Err(self.with_input(symptom, &request)),
            outcome => outcome,
        })
    }
}

/// From a first line as `with_input` writes it.
fn plain_command(first: &str, file: &str) -> String {
    let (words, is_clif) = (Vec::from_iter(first.split(' ')), file.ends_with(".clif"));
    let flags = words.array_windows().filter_map(|&[flag, value]| match flag {
        "--algorithm" if is_clif => {
            Some(format!("--set regalloc_algorithm={}", value.replace('-', "_")))
        }
        "--algorithm" => Some(format!("-O regalloc-algorithm={value}")),
        "--target" => Some(format!("--target {value}")),
        "--set" => Some(format!("-C cranelift-{value}")),
        _ => None,
    });
    let program = if is_clif { "clif-util compile -D" } else { "wasmtime compile" };
    format!("{program} {} {file}", Vec::from_iter(flags).join(" "))
}

impl Fuzzer {
    /// Adds what Cranelift was given, under the command that judges it.
    fn with_input(&mut self, symptom: Symptom, request: &Request) -> Symptom {
        let mut command = format!(";; regproof cranelift --algorithm {}", request.algorithm.name());
        if request.format == Format::Clif {
            let text = String::from_utf8_lossy(request.bytes);
            return symptom.with_input("clif", format!("{command} THIS_FILE\n{text}"));
        }
        command += &format!(" --target {}", request.isa.name());
        request.settings.iter().for_each(|setting| command += &format!(" --set {setting}"));
        match Helper::start(&self.program).ok().and_then(|mut it| it.generated_text(request)) {
            Some(text) => symptom.with_input("wat", format!("{command} THIS_FILE\n{text}")),
            None => symptom,
        }
    }
}

/// The worst failure of any function, or else the cost of those that Cranelift can compile.
fn outcome(functions: Vec<Compiled>, evidence: bool) -> Outcome {
    let (mut proved, mut failures) = (None, Vec::new());
    for Compiled { allocated, trouble, .. } in functions {
        match allocated.map(|it| it.outcome(evidence)) {
            Some(Ok((judge, cost))) => proved.get_or_insert((judge, Cost::default())).1 += cost,
            Some(Err(symptom)) => failures.push(symptom),
            None => {}
        }
        failures.extend(trouble.map(symptom));
    }
    let worst = failures.into_iter().min_by_key(|it| (it.is_unsupported(), it.kind));
    match (worst, proved) {
        (Some(symptom), _) if !symptom.is_unsupported() => Err(symptom),
        (_, Some(proved)) => Ok(proved),
        (skipped, None) => Err(skipped
            .unwrap_or_else(|| Symptom::refusal(&Refusal::unsupported("no function was made")))),
    }
}

fn symptom(trouble: Trouble) -> Symptom {
    const LIMITS: [&str; 3] =
        ["Unsupported feature", "Implementation limit exceeded", "made no module"];
    let message = trouble.to_string();
    match trouble {
        Trouble::Error(error) if LIMITS.iter().any(|it| error.contains(it)) => {
            Symptom::refusal(&Refusal::unsupported(error))
        }
        // Whatever else Cranelift rejects, we should not have written.
        Trouble::Error(_) => Symptom::new(Kind::Bug, "invalid-input", message),
        Trouble::Refusal(_) => Symptom::told_by(Kind::Refused, &message),
        Trouble::Panic { place, .. } => Symptom::new(Kind::Panic, &place, message),
        Trouble::Death { status, last_words } => Symptom::crash(status, last_words),
    }
}
