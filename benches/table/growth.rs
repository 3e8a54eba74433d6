//! How time and memory grow with the size of a function, and with the number of workers.

use crate::measure::{alone, best, megabytes, once};
use crate::{row, shapes};
use anyhow::{Context, Result, ensure};
use regproof::verify::{Target, Verdict, check, parse, parse_pairs};
use regproof::{Generator, Stats};
use std::process::{Command, Stdio};

const SIZES: [usize; 3] = [10_000, 100_000, 1_000_000];

pub fn workers() -> Result<()> {
    let out = tempfile::tempdir()?;
    let campaign = |jobs: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regproof"));
        command.args(["fuzz", "--seed", "1", "--cases", "3000", "--jobs", jobs, "--out"]);
        let (seconds, status) = once(|| command.arg(out.path()).stdout(Stdio::null()).status());
        ensure!(status?.success(), "the campaign failed");
        Ok(seconds)
    };
    row("two workers against one", format!("{:.2} times", campaign("1")? / campaign("2")?));
    Ok(())
}

pub fn allocators() -> Result<()> {
    let target = Target::built_in("aarch64").context("no aarch64")?;
    for name in ["linear-scan", "greedy", "coloring", "spill-all"] {
        let allocator = regproof::allocator(name).context("no such allocator")?;
        let seconds = |size| -> Result<f64> {
            let generator = Generator::new().target(target.clone()).size(size);
            let mut total = 0.0;
            for case in (0..5).map(|seed| generator.seeded(seed)) {
                let (seconds, listing) =
                    alone(|| allocator.allocate(&target, &case.function, &mut Stats::default()));
                total += listing.map(|_| seconds / 5.0)?;
            }
            Ok(total)
        };
        let (small, large) = (seconds(10_000)?, seconds(100_000)?);
        let figure = format!("{:.1} times the time: {large:.2} s", large / small);
        row(&format!("{name}, from 10,000 to 100,000 instructions"), figure);
    }
    Ok(())
}

fn verdict(text: &str) -> Result<Verdict> {
    let file = parse(text)?;
    Ok(check(&file.target, &file.functions[0])?)
}

pub fn shapes() -> Result<()> {
    for (name, write) in shapes::ALL {
        let (mut seconds, mut memory, mut text) = (Vec::new(), Vec::new(), String::new());
        for size in SIZES {
            text = write(size);
            let mut outcome = None;
            memory.push(megabytes(|| outcome = Some(verdict(&text))));
            let outcome = outcome.context("no verdict")??;
            ensure!(outcome.is_proved(), "{name}, {size} instructions: {outcome:?}");
            seconds.push(best(|| verdict(&text)));
        }
        let (finding, outcome) = alone(|| verdict(&shapes::spoiled(&text)));
        ensure!(outcome?.failure().is_some(), "{name}: the planted mistake is not found");
        let parsed = megabytes(|| parse(&text));
        let steps = |it: &[f64]| format!("{:.1} and {:.1}", it[1] / it[0], it[2] / it[1]);
        let (time, most) = (seconds[2], memory[2]);
        row(
            &format!("parsing and checking, {name}"),
            format!(
                "{} times the time, {} times the memory; {time:.2} s and {most:.0} MB ({parsed:.0} to parse), `wrong` in {finding:.2} s",
                steps(&seconds),
                steps(&memory)
            ),
        );
    }
    Ok(())
}

/// The first pair of a file.
pub fn pair_file(path: &str) -> Result<()> {
    let file =
        parse_pairs(&std::fs::read_to_string(path)?, None).with_context(|| path.to_owned())?;
    let dumps = file.functions.into_iter().next().context("it is empty")??;
    let judge = || dumps.check(&file.target);
    let (name, size) = (judge()?.verdict.name(), dumps.after.insts().count());
    let (seconds, memory) = (best(judge), megabytes(judge));
    let stem = std::path::Path::new(path).file_stem().unwrap_or_default().display();
    row(
        &format!("checking {stem}, {size} instructions"),
        format!("{name} in {seconds:.3} s and {memory:.0} MB"),
    );
    Ok(())
}
