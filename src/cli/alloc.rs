//! `regproof alloc`: prints the listings that an allocator gives, without judging them.
//!
//! A linked allocator runs in this process, where a debugger can follow it.

use super::Status;
use super::input::each_function;
use super::options::Allocators;
use crate::adapters::command::CommandAllocator;
use crate::campaign::{Registry, allocate};
use crate::explain::describe_symptom;
use crate::subject::{Source, Symptom};
use crate::terminal::{Colour, note};
use crate::{Case, Stats};
use anyhow::{Result, bail};
use regproof_verify::{Function, validate};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

/// Run an allocator and print its listing, without checking it
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    allocator: Allocators,
    /// A `.rp` file, or - for standard input. Any allocation in it is ignored
    file: PathBuf,
}

pub(super) fn run(args: &Args, registry: &Registry, out: &mut dyn Write) -> Result<Status> {
    let Ok([source]) = <[Source; 1]>::try_from(args.allocator.or_defaults(registry)) else {
        bail!("name one allocator, with --allocator NAME or --command PROGRAM");
    };
    let mut allocator = start(source, registry)?;
    let mut headed = false;
    each_function(std::slice::from_ref(&args.file), |input, target, function| {
        let case = Case::new(target.clone(), function.stripped());
        let place = format!("{}:{}: {}", input.name, function.pos.line, function.name);
        let listing = match allocator(&case)? {
            Ok(listing) => listing,
            Err(symptom) => {
                note(format_args!(
                    "{place}: {}",
                    describe_symptom(Some(&case), &symptom, Colour::Off)
                ));
                return Ok(if symptom.is_unsupported() {
                    Status::Malformed
                } else {
                    Status::Wrong
                });
            }
        };
        if let Err(error) = validate(target, &listing) {
            note(format_args!("{place}: the listing is malformed: {}", error.message));
            return Ok(Status::Wrong);
        }
        if !std::mem::replace(&mut headed, true) {
            write!(out, "{}", target.header())?;
        }
        out.write_all(format!("\n{}", listing.display(target)).as_bytes())?;
        Ok(Status::Success)
    })
}

type Allocate = Box<dyn FnMut(&Case) -> Result<Result<Function, Symptom>>>;

fn start(source: Source, registry: &Registry) -> Result<Allocate> {
    Ok(match source {
        Source::Named(name) => {
            let allocator = registry.named(&name)?;
            Box::new(move |case| Ok(allocate(&*allocator, case, &mut Stats::default())))
        }
        Source::Command(line) => {
            let mut command = CommandAllocator::start(&line)?;
            Box::new(move |case| {
                if !command.is_usable() {
                    command = CommandAllocator::start(&line)?;
                }
                Ok(command.allocate(case, Duration::MAX))
            })
        }
    })
}
