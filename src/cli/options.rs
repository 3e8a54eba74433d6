//! The groups of options that several subcommands share.

use super::input::Input;
use crate::campaign::{Extent, Limits, Machine, Plan, Pool, Registry, Shard, Supervisor};
use crate::generate::idle_features;
use crate::subject::{Source, Subject};
use crate::terminal::note;
use crate::terminal::unknown_name;
use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use regproof_verify::Target;
use std::path::Path;
use std::time::Duration;

/// The name of the target that is a new machine in each case.
const RANDOM: &str = "random";

/// Which allocators to run.
#[derive(clap::Args)]
pub(super) struct Allocators {
    /// An allocator's name. --help lists them all
    ///
    /// Ours: linear-scan, greedy, coloring, spill-all; faulty:NAME has a planted fault
    ///
    /// regalloc2: regalloc2-ion, regalloc2-fastalloc
    ///
    /// Cranelift: cranelift, cranelift-single-pass, cranelift-wasm, cranelift-wasm-single-pass
    ///
    /// LLVM: llvm-greedy, llvm-fast
    ///
    /// Go: go
    #[arg(long = "allocator", value_name = "NAME")]
    names: Vec<String>,
    /// An allocator in any language, which reads and writes JSON lines. No shell is run
    #[arg(long = "command", value_name = "PROGRAM")]
    commands: Vec<String>,
}

impl Allocators {
    /// Those that were asked for.
    pub(super) fn chosen(&self) -> Vec<Source> {
        let named = self.names.iter().cloned().map(Source::Named);
        named.chain(self.commands.iter().cloned().map(Source::Command)).collect()
    }

    /// Those that were asked for, or else the default ones.
    pub(super) fn or_defaults(&self, registry: &Registry) -> Vec<Source> {
        Some(self.chosen())
            .filter(|chosen| !chosen.is_empty())
            .unwrap_or_else(|| registry.defaults())
    }
}

/// Starts each allocator once, to see that it exists and to learn its features.
pub(super) fn describe(sources: &[Source], supervisor: &mut Supervisor) -> Result<Vec<Subject>> {
    let mut subjects: Vec<Subject> = Vec::new();
    for source in sources {
        let subject = supervisor.describe(source)?;
        match subjects.iter().find(|earlier| earlier.name == subject.name) {
            Some(earlier) => {
                ensure!(*earlier == subject, "two allocators are called `{}`", subject.name)
            }
            None => {
                idle_features(subject.features)
                    .for_each(|it| note(format_args!("warning: {}: {it}", subject.name)));
                subjects.push(subject)
            }
        }
    }
    Ok(subjects)
}

/// What an allocator may use.
#[derive(clap::Args)]
pub(super) struct LimitArgs {
    /// The time limit for one function [default: 3s per 1000 instructions]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// The memory limit for each process, in MiB; 0 for none
    #[arg(long, value_name = "MIB", default_value_t = Limits::MEMORY_MIB)]
    memory: u32,
}

impl LimitArgs {
    pub(super) fn limits(&self) -> Limits {
        Limits::new(self.timeout, self.memory)
    }
}

/// Reads `90s`, `1h30m` and the like. A bare number is of seconds.
pub(super) fn duration(text: &str) -> Result<Duration> {
    let time =
        text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))?;
    ensure!(!time.is_zero(), "it must be more than zero");
    Ok(time)
}

/// Reads the size of a function.
pub(super) fn size() -> RangedU64ValueParser<usize> {
    (1..=10_000_000).into()
}

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Which functions to make, and on how many cores to run them.
#[derive(clap::Args)]
pub(super) struct Workload {
    /// A target's name, `random`, or a `.rp` file; may be repeated. --help lists them
    ///
    /// Built in: x86_64, x86_64-avx, aarch64, aarch64-linux, riscv64, hexagon, amdgpu, intel-gen
    ///
    /// By default: `random` and the built-in ones that suit the allocator, or a compiler's own
    ///
    /// Cranelift also has s390x
    #[arg(long = "target", value_name = "TARGET")]
    targets: Vec<String>,
    /// The approximate number of instructions per function [default: it varies]
    #[arg(long, value_name = "INSTS", value_parser = size())]
    size: Option<usize>,
    /// The number of worker processes [default: one for each core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::from(1..=1024))]
    jobs: Option<usize>,
    #[command(flatten)]
    pub(super) limits: LimitArgs,
}

impl Workload {
    pub(super) fn pool(&self, subjects: Vec<Subject>, seed: u64, extent: Extent) -> Result<Pool> {
        let targets = subjects.iter().map(|it| Some((it.compiler()?.targets)()));
        let of_compilers = targets.collect::<Option<Vec<_>>>().and_then(|lists| {
            lists.into_iter().reduce(|a, b| a.into_iter().filter(|it| b.contains(it)).collect())
        });
        let machines = match (self.targets.is_empty(), of_compilers) {
            (true, Some(names)) => names.into_iter().map(machine).collect::<Result<_>>()?,
            (true, None) => Machine::all(),
            (false, _) => self.targets.iter().map(|name| machine(name)).collect::<Result<_>>()?,
        };
        Ok(Pool {
            plan: Plan { seed, machines, size: self.size },
            subjects,
            extent,
            shard: Shard::WHOLE,
            jobs: self.jobs.unwrap_or_else(cores),
            limits: self.limits.limits(),
            count_features: false,
            most_timeouts: None,
        })
    }

    pub(super) fn supervisor(&self) -> Supervisor {
        Supervisor::new(self.limits.limits())
    }
}

/// The target with this name, or in the file at this path.
pub(super) fn machine(name: &str) -> Result<Machine> {
    let known = || Target::built_in_names().map(|known| -> &str { known }).chain([RANDOM]);
    match Target::built_in(name) {
        Some(target) => Ok(Machine::Fixed(target.header())),
        None if name == "s390x" => Ok(Machine::Fixed(crate::cranelift::S390X.into())),
        None if name == RANDOM => Ok(Machine::Random),
        None if name == "-" || name.ends_with(".rp") || Path::new(name).is_file() => {
            Ok(Machine::Fixed(Input::read(Path::new(name))?.target()?.header()))
        }
        None => Err(unknown_name("target", name, known())),
    }
}
