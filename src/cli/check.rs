//! `regproof check`: judges listings, and pairs of dumps.

use super::Status;
use super::input::{Input, each_input, malformed};
use super::pairs::Pairs;
use crate::campaign::Header;
use crate::report::Judged;
use crate::terminal::{Colour, note};
use anyhow::{Context, Result, ensure};
use regproof_verify::{Error, Function, Target, Verdict};
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

/// Prove an allocation, or any pass from dumps of its input and its output
#[derive(clap::Args)]
pub(super) struct Args {
    /// Print a line of JSON for each function
    #[arg(long)]
    json: bool,
    /// Confirm each proof with Z3; an unconfirmed proof becomes unknown
    #[arg(long)]
    smt: bool,
    /// Like --smt, and also write the queries to this file as SMT-LIB
    #[arg(long, value_name = "FILE")]
    smt_lib: Option<PathBuf>,
    /// The dump from before a pass; FILE is then the dump from after it
    #[arg(long, value_name = "OLD", conflicts_with_all = ["smt", "smt_lib"])]
    before: Option<PathBuf>,
    /// `.rp` files with listings or before/after dumps, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    ensure!(
        cfg!(feature = "smt") || !args.confirms(),
        "this build has no Z3: install libz3-dev and pkg-config, then build with `cargo build --release --features smt`"
    );
    let (mut script, colour) = (String::new(), Colour::of_standard_output());
    let mut has_listings = false;
    let before = args.before.as_deref().map(Input::read).transpose()?;
    let status = each_input(&args.files, |input| match Pairs::of(before.as_ref(), input) {
        Some(pairs) => check_pairs(args, pairs, colour, out),
        None => {
            has_listings = true;
            check_listings(args, input, &mut script, colour, out)
        }
    })?;
    // Programs read the lines as they are, and have `covers` in the JSON.
    if has_listings && status == Status::Success && !args.json && std::io::stderr().is_terminal() {
        note("`proved` covers the allocation as listed, and no pass before or after it");
    }
    if let Some(path) = &args.smt_lib {
        std::fs::write(path, script).with_context(|| path.display().to_string())?;
    }
    Ok(status)
}

fn check_listings(
    args: &Args,
    input: &Input,
    script: &mut String,
    colour: Colour,
    out: &mut dyn Write,
) -> Result<Status> {
    input.each_function(|target, listing| {
        let (verdict, queries) =
            args.judge(target, &listing, script).map_err(|it| advised(it, &input.text))?;
        let judged = Judged { file: &input.name, target, listing: &listing, verdict: &verdict };
        let confirmed = args.confirms() && verdict.is_proved();
        if args.json {
            let mut row = judged.json();
            if confirmed {
                row["confirming_queries"] = queries.into();
            }
            writeln!(out, "{row}")?;
        } else if confirmed {
            writeln!(out, "{}, and confirmed by Z3", judged.line(colour))?;
        } else if verdict.failure().is_some() {
            write!(out, "{}", judged.text(input.source(&listing), colour))?;
        } else {
            writeln!(out, "{}", judged.line(colour))?;
        }
        Ok(Status::from(&verdict))
    })
}

fn check_pairs(args: &Args, pairs: Pairs, colour: Colour, out: &mut dyn Write) -> Result<Status> {
    ensure!(!args.confirms(), "{}: --smt confirms listings, not pairs", pairs.name());
    let (target, all) = match pairs.parse() {
        Ok(parsed) => parsed,
        Err(error) => return Ok(malformed(error)),
    };
    all.into_iter().try_fold(Status::Success, |status, dumps| {
        let (comparison, dumps) = match dumps.and_then(|it| Ok((pairs.check(&target, &it)?, it))) {
            Ok(checked) => checked,
            Err(error) => return Ok(malformed(error)),
        };
        let judged = pairs.judged(&target, &dumps, &comparison);
        match args.json {
            true => writeln!(out, "{}", judged.json())?,
            false => write!(out, "{}", judged.text(colour))?,
        }
        Ok(status.max(Status::from(&comparison.verdict)))
    })
}

/// A finding's function is the allocator's input, which is easily taken for its output.
fn advised(mut error: Error, text: &str) -> Error {
    if Header::read(text).is_ok_and(|header| header.seen.is_some()) {
        error.message += "; the file is a finding, so use `explain` or `replay`";
    }
    error
}

impl Args {
    fn confirms(&self) -> bool {
        self.smt || self.smt_lib.is_some()
    }

    /// The verdict, and how many queries confirmed it. They are added to `script` if it is wanted.
    #[cfg_attr(not(feature = "smt"), expect(unused_variables, clippy::ptr_arg))]
    fn judge(
        &self,
        target: &Target,
        listing: &Function,
        script: &mut String,
    ) -> Result<(Verdict, usize), Error> {
        #[cfg(feature = "smt")]
        if self.confirms() {
            let confirmation = regproof_verify::confirm(target, listing, self.smt_lib.is_some())?;
            script.extend(confirmation.script);
            return Ok((confirmation.verdict, confirmation.queries));
        }
        Ok((regproof_verify::check(target, listing)?, 0))
    }
}
