//! `regproof gen`: prints random functions, as one file.

use super::{Status, options};
use crate::adapters::command::request;
use crate::campaign::{Machine, Plan, Registry};
use crate::generate::idle_features;
use crate::subject::feature_named;
use crate::terminal::note;
use crate::{Case, Features};
use anyhow::Result;
use std::io::{BufWriter, Write};

/// Print random functions
#[derive(clap::Args)]
pub(super) struct Args {
    /// The same seed gives the same functions on every machine
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The number of functions
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// A target's name, `random`, or a `.rp` file. --help lists them
    ///
    /// Built in: x86_64, x86_64-avx, aarch64, aarch64-linux, riscv64, hexagon, amdgpu, intel-gen
    #[arg(long, default_value = "x86_64")]
    target: String,
    /// The approximate number of instructions per function [default: it varies]
    #[arg(long, value_name = "INSTS", value_parser = options::size())]
    size: Option<usize>,
    /// Use only the features that this allocator supports
    #[arg(long, value_name = "NAME")]
    allocator: Option<String>,
    /// Use only these features, separated by commas
    #[arg(long, value_name = "NAMES")]
    features: Option<String>,
    /// Print each function as the line of JSON that a --command program gets
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, registry: &Registry, out: &mut dyn Write) -> Result<Status> {
    let mut features = args.features.as_deref().map_or(Ok(Features::latest()), named_features)?;
    if let Some(name) = &args.allocator {
        features = features.intersection(registry.named(name)?.features());
    }
    idle_features(features).for_each(|it| note(format_args!("warning: {it}")));
    let cases =
        |machine| Plan { seed: args.seed, machines: vec![machine], size: args.size }.cases();
    let first = cases(options::machine(&args.target)?)?.get(0, features);
    // A file has one target, so a random one serves for all of its functions.
    let target = first.target;
    let rest = cases(Machine::Fixed(target.header()))?;
    let rest = (1..args.count).map(|index| rest.get(index, features).function);
    let mut out = BufWriter::new(out);
    if !args.json {
        write!(out, "{}", target.header())?;
    }
    for (index, mut function) in std::iter::once(first.function).chain(rest).enumerate() {
        if args.count > 1 {
            function.name = format!("{}_{index}", function.name);
        }
        match args.json {
            true => writeln!(out, "{}", request(&Case::new(target.clone(), function), index == 0))?,
            false => write!(out, "\n{}", function.display(&target))?,
        }
    }
    out.flush()?;
    Ok(Status::Success)
}

fn named_features(list: &str) -> Result<Features> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(feature_named).collect()
}
