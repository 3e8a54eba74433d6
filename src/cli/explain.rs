//! `regproof explain`: shows why a listing or a pair is wrong, in the terminal or as a page.

use super::Status;
use super::input::Input;
use super::pairs::Pairs;
use crate::campaign::{saved_listing, write_atomically};
use crate::report::{Judged, Page};
use crate::terminal::Colour;
use crate::terminal::unknown_name;
use anyhow::{Context, Result};
use regproof_verify::{Verdict, check};
use std::io::Write;
use std::path::PathBuf;

/// Show why a listing, a pair of dumps or a finding is wrong
#[derive(clap::Args)]
#[command(after_help = "Example:\n  regproof explain --html finding.rp > finding.html")]
pub(super) struct Args {
    /// Write a self-contained page with the CFG, the listing and the live ranges
    #[arg(long)]
    html: bool,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The function to show [default: the first that is not proved, or else the first]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The dump from before a pass; FILE is then the dump from after it
    #[arg(long, value_name = "OLD")]
    before: Option<PathBuf>,
    /// A listing, a pair of dumps, a finding, or - for standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Status> {
    let mut input = Input::read(&args.file)?;
    input.text = saved_listing(&input.text).context(input.name.clone())?.unwrap_or(input.text);
    let before = args.before.as_deref().map(Input::read).transpose()?;
    let colour = if args.out.is_some() { Colour::Off } else { Colour::of_standard_output() };
    let (text, status) = match Pairs::of(before.as_ref(), &input) {
        Some(pairs) => of_pair(args, pairs, colour)?,
        None => of_listing(args, &input, colour)?,
    };
    match &args.out {
        Some(path) => write_atomically(path, &text).with_context(|| path.display().to_string())?,
        None => out.write_all(text.as_bytes())?,
    }
    Ok(status)
}

fn of_listing(args: &Args, input: &Input, colour: Colour) -> Result<(String, Status)> {
    let file = input.parse()?;
    let listings: Result<Vec<_>, _> = file.functions.into_iter().collect();
    let (target, listings) = (&*file.target, listings.map_err(|error| input.error(&error))?);
    let judge = |listing: &_| check(target, listing).map_err(|error| input.error(&error));
    let (listing, verdict) = &args.choose(&listings, |it| &it.name, judge, Verdict::is_proved)?;
    let source = input.source(listing);
    let text = match args.html {
        true => Page { origin: &input.name, source, target, listing, verdict }.html()?,
        false => Judged { file: &input.name, target, listing, verdict }.text(source, colour),
    };
    Ok((text, Status::from(verdict)))
}

fn of_pair(args: &Args, pairs: Pairs, colour: Colour) -> Result<(String, Status)> {
    let (target, all) = pairs.parse()?;
    let all: Vec<_> = all.into_iter().collect::<Result<_>>()?;
    let judge = |dumps: &_| pairs.check(&target, dumps);
    let (dumps, comparison) =
        args.choose(&all, |it| &it.after.name, judge, |it| it.verdict.is_proved())?;
    let judged = pairs.judged(&target, dumps, &comparison);
    let text = if args.html { judged.html()? } else { judged.text(colour) };
    Ok((text, Status::from(&comparison.verdict)))
}

impl Args {
    /// The function to show, and its verdict.
    fn choose<'a, F, V>(
        &self,
        functions: &'a [F],
        name: impl Fn(&F) -> &String,
        judge: impl Fn(&F) -> Result<V>,
        is_proved: impl Fn(&V) -> bool,
    ) -> Result<(&'a F, V)> {
        let mut first = None;
        for function in functions {
            if self.function.as_ref().is_none_or(|wanted| wanted == name(function)) {
                let verdict = judge(function)?;
                if !is_proved(&verdict) {
                    return Ok((function, verdict));
                }
                first.get_or_insert((function, verdict));
            }
        }
        let names = functions.iter().map(|it| name(it).as_str());
        let wanted = self.function.as_deref().unwrap_or_default();
        first.ok_or_else(|| unknown_name("function", wanted, names))
    }
}
