//! The command line: one file for each subcommand, each with its `Args` and a `run`.
//!
//! Results go to standard output and progress to standard error.

mod alloc;
mod artifact;
mod bits;
mod bridge;
mod check;
mod compare;
mod cranelift;
mod explain;
mod fuzz;
mod gate;
mod generate;
mod go;
mod input;
mod llvm;
mod mutate;
mod options;
mod output;
mod pairs;
mod reduce;
mod replay;
mod report;
mod run;
mod saved;
mod selftest;
mod status;
mod witness;

use crate::Allocator;
use crate::campaign::{Registry, worker};
use crate::terminal::{note, program};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use status::Status;
use std::io::{self, Write};
use std::process::ExitCode;

/// What a shell reports for a program that a closed pipe ended. It is never mistaken for a proof.
const CLOSED_PIPE: u8 = 141;

const AFTER_HELP: &str = "\
Examples:
  regproof fuzz                                  ten seconds on the default allocators
  regproof fuzz --allocator regalloc2-ion --time 30s
  regproof fuzz --command 'python3 allocator.py' an allocator in any language
  regproof replay findings                       run what was found again
  regproof check listing.rp                      judge one allocation
  regproof explain --html listing.rp > page.html show it in a browser
  regproof cranelift foo.clif foo.wasm           judge Cranelift's allocation
  regproof llvm foo.ll -- -O2 -mtriple=aarch64   judge LLVM's allocation
  regproof go ./...                              judge Go's allocation
  regproof report foo.c -- -O2 > bug.md          reduce a miscompile, run it, and write it up
  regproof gen --seed 1 | regproof alloc --allocator greedy - | regproof check -

Exit status: 0 proved, 1 wrong, 2 malformed input, 3 unknown.";

/// Fuzzes register allocators and proves their output right.
#[derive(Parser)]
#[command(name = "regproof", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Explain(explain::Args),
    Run(run::Args),
    Bits(bits::Args),
    Gen(generate::Args),
    Alloc(alloc::Args),
    Fuzz(fuzz::Args),
    Replay(replay::Args),
    Reduce(reduce::Args),
    Report(report::Args),
    Gate(gate::Args),
    Compare(compare::Args),
    Cranelift(cranelift::Args),
    Llvm(llvm::Args),
    Go(go::Args),
    Selftest(selftest::Args),
    Mutate(mutate::Args),
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  source <(regproof completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(name = crate::llvm::witness::SUBCOMMAND, hide = true)]
    StillWrong(witness::Args),
    #[command(name = worker::SUBCOMMAND, hide = true)]
    Worker {
        memory: Option<u64>,
    },
}

/// Runs the whole `regproof` command, with `allocators` as its default ones.
///
/// Call it first thing in `main`: a campaign runs the allocators in copies of this program, so that
/// it outlives their aborts and hangs.
pub fn main_with(allocators: Vec<Box<dyn Allocator>>) -> ExitCode {
    let registry = &Registry::new(allocators);
    let out = &mut io::stdout();
    let cli = Cli::from_arg_matches(&command_line().get_matches()).unwrap_or_else(|it| it.exit());
    let status = match cli.command {
        Command::Check(args) => check::run(&args, out),
        Command::Explain(args) => explain::run(&args, out),
        Command::Completions { shell } => completions(shell, out),
        Command::Run(args) => run::run(&args, out),
        Command::Bits(args) => bits::run(&args, out),
        Command::Gen(args) => generate::run(&args, registry, out),
        Command::Alloc(args) => alloc::run(&args, registry, out),
        Command::Fuzz(args) => fuzz::run(&args, registry, out),
        Command::Replay(args) => replay::run(&args, registry, out),
        Command::Reduce(args) => reduce::run(&args, registry, out),
        Command::Report(args) => report::run(&args, registry, out),
        Command::StillWrong(args) => witness::run(&args),
        Command::Gate(args) => gate::run(&args, registry, out),
        Command::Compare(args) => compare::run(&args, registry, out),
        Command::Cranelift(args) => cranelift::run(&args, out),
        Command::Llvm(args) => llvm::run(&args, out),
        Command::Go(args) => go::run(&args, out),
        Command::Selftest(args) => selftest::run(&args, out),
        Command::Mutate(args) => mutate::run(&args, out),
        Command::Worker { memory } => worker::serve(registry, memory).map(|()| Status::Success),
    };
    match status.and_then(|status| Ok(out.flush().map(|()| status)?)) {
        Ok(status) => status.into(),
        Err(error) if is_closed_pipe(&error) => CLOSED_PIPE.into(),
        Err(error) => {
            note(format_args!("{}: {error:#}", program()));
            Status::Malformed.into()
        }
    }
}

/// The command line of this program, under its own name.
fn command_line() -> clap::Command {
    fn renamed(command: clap::Command) -> clap::Command {
        let examples = command.get_after_help().map(ToString::to_string);
        match examples.map(|text| text.replace("regproof ", &format!("{} ", program()))) {
            Some(examples) => command.after_help(examples),
            None => command,
        }
    }
    let command = renamed(Cli::command()).mut_subcommands(renamed).name(program());
    match program() {
        "regproof" => command,
        _ => command.version(concat!("(regproof ", env!("CARGO_PKG_VERSION"), ")")),
    }
}

fn completions(shell: clap_complete::Shell, out: &mut dyn Write) -> anyhow::Result<Status> {
    // The generator panics if its writer fails, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_line(), program(), &mut script);
    out.write_all(&script)?;
    Ok(Status::Success)
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe)
}
