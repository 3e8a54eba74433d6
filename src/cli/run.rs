//! `regproof run`: interprets functions by their real branches, and shows what they compute.

use super::Status;
use super::input::each_function;
use crate::report::Judged;
use crate::terminal::{Colour, printable};
use anyhow::Result;
use regproof_verify::{
    Bits, Ending, Event, Function, Integer, Operand, RunOptions, Target, Verdict,
};
use std::io::Write;
use std::path::PathBuf;

/// Interpret a function; with an allocation, run both programs side by side
#[derive(clap::Args)]
pub(super) struct Args {
    /// The next parameter's value; may be repeated. The rest get small numbers
    #[arg(long = "arg", value_name = "NUMBER", value_parser = integer, allow_hyphen_values = true)]
    arguments: Vec<Integer>,
    /// Force the first branches to take these successors, such as 0,1,0
    #[arg(long, value_name = "EDGES", value_delimiter = ',')]
    path: Vec<usize>,
    /// Seeds opaque results, and branches other than br and switch
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Stop after about this many instructions
    #[arg(long, value_name = "N", default_value_t = RunOptions::default().max_steps)]
    steps: usize,
    /// A `.rp` file, or - for standard input
    file: PathBuf,
}

fn integer(text: &str) -> Result<Integer, &'static str> {
    Integer::parse(text).ok_or("expected a decimal or 0x number")
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    let mut options = RunOptions::default();
    (options.arguments, options.path) = (args.arguments.clone(), args.path.clone());
    (options.seed, options.max_steps) = (args.seed, args.steps);
    each_function(std::slice::from_ref(&args.file), |input, target, function| {
        let run = regproof_verify::run(target, &function, &options)?;
        writeln!(out, "fn {}", printable(&function.name))?;
        for event in &run.events {
            writeln!(
                out,
                "{:>6}  {}",
                function[event.site].pos.line,
                printable(&describe(target, &function, event))
            )?;
        }
        match run.ending {
            Ending::Differed(failure) => {
                let verdict = &Verdict::Wrong(failure);
                let judged = Judged { file: &input.name, target, listing: &function, verdict };
                let source = input.source(&function);
                write!(out, "{}", judged.text(source, Colour::of_standard_output()))?;
                return Ok(Status::Wrong);
            }
            Ending::OutOfSteps => writeln!(
                out,
                "stopped after {} instructions; --steps allows more",
                run.events.len()
            )?,
            _ => writeln!(out, "left the function after {} instructions", run.events.len())?,
        }
        Ok(Status::Success)
    })
}

/// The instruction with values for operands, as in `add 0x2, 1 -> %sum = 0x3`.
fn describe(target: &Target, function: &Function, event: &Event) -> String {
    let inst = &function[event.site];
    let value = |bits: &Option<Bits>| bits.as_ref().map_or("undefined".to_owned(), Bits::to_string);
    let inputs = inst.inputs.iter().zip(&event.inputs).map(|(input, bits)| match input {
        Operand::Constant(constant) => constant.to_string(),
        _ => value(bits),
    });
    let results = inst.results.iter().zip(&event.results);
    let results = results.map(|(result, bits)| {
        format!("{} = {}", crate::explain::operand_name(target, function, result), value(bits))
    });
    let (inputs, results) =
        (inputs.collect::<Vec<_>>().join(", "), results.collect::<Vec<_>>().join(", "));
    let call = format!("{} {inputs}", inst.opcode.name());
    format!("{}{}{results}", call.trim_end(), if results.is_empty() { "" } else { " -> " })
}
