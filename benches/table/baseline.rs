//! The default `fuzz` loop of this build against that of release 0.1.0.
//!
//! Each draws its own functions, so the count of cases is weighted by their mean size.

use crate::row;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::Path;
use std::process::Command;

const CASES: usize = 700;
/// The two take turns this often, so that both meet the same load.
const ROUNDS: u64 = 3;
const TARGETS: [&str; 7] =
    ["x86_64", "aarch64", "riscv64", "hexagon", "amdgpu", "intel-gen", "random"];

pub fn fuzz_loop() -> Result<()> {
    let released = std::env::var_os("REGPROOF_BASELINE")
        .context("REGPROOF_BASELINE must name a build of release 0.1.0; scripts/bench makes one")?;
    let programs = [Path::new(env!("CARGO_BIN_EXE_regproof")), Path::new(&released)];
    let mut rates = [0.0; 2];
    let mut seconds = [0.0; 2];
    for seed in 1..=ROUNDS {
        for (program, seconds) in programs.iter().zip(&mut seconds) {
            *seconds += campaign_seconds(program, seed)?;
        }
    }
    for ((program, seconds), rate) in programs.iter().zip(seconds).zip(&mut rates) {
        *rate = ROUNDS as f64 * CASES as f64 * mean_size(program)? / seconds;
    }
    let [ours, theirs] = rates;
    row(
        "the default `fuzz` loop against release 0.1.0's",
        format!("{:.2} times: {ours:.0} instructions a second against {theirs:.0}", ours / theirs),
    );
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// The CPU time of a campaign and its worker, from the last line of the shell's `times`.
fn campaign_seconds(program: &Path, seed: u64) -> Result<f64> {
    let out = tempfile::tempdir()?;
    let script = format!(r#""$0" fuzz --seed {seed} --cases {CASES} --jobs 1 --out "$1" && times"#);
    let text = output(Command::new("sh").arg("-c").arg(script).arg(program).arg(out.path()))?;
    let times = text.lines().last().unwrap_or_default().split_whitespace().map(|time| {
        let (minutes, seconds) = time.strip_suffix('s')?.split_once('m')?;
        Some(60.0 * minutes.parse::<f64>().ok()? + seconds.parse::<f64>().ok()?)
    });
    times.sum::<Option<f64>>().context("the shell's `times` cannot be read")
}

/// The instructions in a function of `program`'s generator.
fn mean_size(program: &Path) -> Result<f64> {
    const EACH: usize = 500;
    let mut insts = 0;
    for (seed, target) in TARGETS.iter().enumerate() {
        let arguments = format!("gen --json --count {EACH} --seed {seed} --target {target}");
        for line in output(Command::new(program).args(arguments.split(' ')))?.lines() {
            let request: Value = serde_json::from_str(line)?;
            let blocks = request["function"]["blocks"].as_array().context("no blocks")?;
            insts += blocks.iter().filter_map(|it| it["insts"].as_array()).flatten().count();
        }
    }
    Ok(insts as f64 / (EACH * TARGETS.len()) as f64)
}
