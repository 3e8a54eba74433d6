//! regproof against regalloc2, on the functions of regalloc2's own generator.

use crate::measure::{alone, best, megabytes};
use crate::row;
use anyhow::{Context, Result, ensure};
use arbitrary::Unstructured;
use rand::{RngCore, SeedableRng};
use regalloc2::checker::Checker;
use regalloc2::fuzzing::func::{Func, Options, machine_env};
use regalloc2::{Ctx, Function as _, MachineEnv, Output, RegallocOptions};
use regproof::verify::{check, check_against, cross_check};
use regproof::{Case, Features, Generator, Stats, check_regalloc2, regalloc2_listing};

/// Those of its fuzz target for ion, less the one that makes functions which cannot be allocated.
const OPTIONS: Options = Options {
    reused_inputs: true,
    fixed_regs: true,
    fixed_nonallocatable: true,
    clobbers: true,
    reftypes: true,
    callsite_ish_constraints: true,
    cold_blocks: true,
    ..Options::DEFAULT
};

fn random_bytes(seed: u64, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    rand_chacha::ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

fn generated(bytes: &[u8], options: &Options) -> Option<Func> {
    Func::arbitrary_with_options(&mut Unstructured::new(bytes), options).ok()
}

fn ion<'a>(function: &Func, env: &MachineEnv, context: &'a mut Ctx) -> &'a Output {
    regalloc2::run_with_ctx(function, env, &RegallocOptions::default(), context).expect("ion fails")
}

fn their_checker(function: &Func, env: &MachineEnv, output: &Output) {
    let mut checker = Checker::new(function, env);
    checker.prepare(output);
    checker.run().expect("regalloc2's checker objects");
}

fn our_checker(function: &Func, env: &MachineEnv, output: &Output) {
    assert!(check_regalloc2(function, env, output).is_ok_and(|verdict| verdict.is_proved()));
}

fn small() -> impl Iterator<Item = Func> {
    (0..).filter_map(|seed| generated(&random_bytes(seed, 1 << 16), &OPTIONS)).take(300)
}

/// Both are the seconds for one instruction.
fn speed(ours: f64, theirs: f64) -> String {
    format!(
        "{:.2} times as fast: {:.2} µs against {:.2} µs",
        theirs / ours,
        ours * 1e6,
        theirs * 1e6
    )
}

/// Ours validate their input and write a whole listing, and ion does neither.
pub fn allocators() -> Result<()> {
    const NAMES: [&str; 3] = ["linear-scan", "greedy", "coloring"];
    let (env, context) = (&machine_env(), &mut Ctx::default());
    let (mut insts, mut theirs, mut ours) = (0.0, 0.0, [0.0; NAMES.len()]);
    for function in small() {
        insts += function.num_insts() as f64;
        theirs += best(|| ion(&function, env, context).edits.len());
        let case = regalloc2_listing(&function, env, ion(&function, env, context))?;
        let mut input = case.function.stripped();
        input.frame = None;
        for (name, seconds) in NAMES.iter().zip(&mut ours) {
            let allocator = regproof::allocator(name).context("no such allocator")?;
            let allocate = || allocator.allocate(&case.target, &input, &mut Stats::default());
            allocate()?;
            *seconds += best(allocate);
        }
    }
    for (name, seconds) in NAMES.iter().zip(ours) {
        row(&format!("`{name}` against ion"), speed(seconds / insts, theirs / insts));
    }
    Ok(())
}

pub fn small_functions() -> Result<()> {
    let (env, context) = (&machine_env(), &mut Ctx::default());
    let [mut insts, mut allocating, mut theirs] = [0.0; 3];
    let [mut ours, mut all_judges] = [0.0; 2];
    for function in small() {
        insts += function.num_insts() as f64;
        allocating += best(|| ion(&function, env, context).edits.len());
        let output = ion(&function, env, context);
        theirs += best(|| their_checker(&function, env, output));
        let case = regalloc2_listing(&function, env, output)?;
        ours += best(|| our_checker(&function, env, output));
        all_judges += best(|| cross_check(&case.target, None, &case.function, 0));
    }
    let against = |ours: f64, theirs: f64| speed(ours / insts, theirs / insts);
    let size = insts / 300.0;
    row(
        &format!("`check_regalloc2` against its checker, {size:.0} instructions"),
        against(ours, theirs),
    );
    row("`check_regalloc2` against ion allocating", against(ours, allocating));
    row(
        "a campaign's proof and runs of the listing against ion allocating",
        against(all_judges, allocating),
    );
    let proving = proving_greedy()?;
    row(
        "proving `greedy`'s listings with all features, in ion's time for an instruction",
        format!("{:.2}: {:.2} µs", proving / (allocating / insts), proving * 1e6),
    );
    Ok(())
}

/// The seconds for each instruction of the original.
fn proving_greedy() -> Result<f64> {
    let greedy = regproof::allocator("greedy").context("no greedy")?;
    let generator = Generator::new().features(Features::latest()).size(200);
    let (mut seconds, mut insts) = (0.0, 0);
    for Case { target, function, .. } in (0..200).map(|seed| generator.seeded(seed)) {
        let listing = greedy.allocate(&target, &function, &mut Stats::default())?;
        seconds += best(|| assert!(check(&target, &listing).is_ok_and(|it| it.is_proved())));
        insts += function.insts().count();
    }
    Ok(seconds / insts as f64)
}

pub fn huge_function() -> Result<()> {
    let options = Options { num_blocks: 4500..=4500, num_vregs_per_block: 18..=30, ..OPTIONS };
    let function = (0..200).find_map(|seed| generated(&random_bytes(seed, 1 << 24), &options));
    let function = function.context("regalloc2's generator rejects every input")?;
    let (env, context) = (&machine_env(), &mut Ctx::default());
    let output = ion(&function, env, context);
    let mut theirs = 0.0;
    let their_memory = megabytes(|| theirs = alone(|| their_checker(&function, env, output)).0);
    let judge = || our_checker(&function, env, output);
    let (ours, memory) = (best(judge), megabytes(judge));
    row(
        &format!("`check_regalloc2` against its checker, {} instructions", function.num_insts()),
        format!(
            "{:.0} times as fast: {ours:.3} s and {memory:.0} MB against {theirs:.1} s and {their_memory:.0} MB",
            theirs / ours
        ),
    );
    Ok(())
}

pub fn fuzz_loops() -> Result<()> {
    let (env, context) = (&machine_env(), &mut Ctx::default());
    let inputs: Vec<_> = (0..1500).map(|seed| random_bytes(seed, 1 << 16)).collect();
    let (seconds, insts) = alone(|| {
        let functions = inputs.iter().filter_map(|bytes| generated(bytes, &OPTIONS));
        let sizes = functions.map(|function| {
            their_checker(&function, env, ion(&function, env, context));
            function.num_insts()
        });
        sizes.sum::<usize>()
    });
    let theirs = insts as f64 / seconds;

    let allocator = regproof::allocator("regalloc2-ion").context("no regalloc2-ion")?;
    let generator = Generator::new().features(allocator.features()).size(200);
    // Our generator reaches ion's panics, which take their time and count no instruction.
    std::panic::set_hook(Box::new(|_| {}));
    let (seconds, insts) = alone(|| {
        let judged = (0..1500).filter_map(|seed| {
            let Case { target, function, .. } = generator.seeded(seed);
            let allocate = || allocator.allocate(&target, &function, &mut Stats::default());
            let listing = std::panic::catch_unwind(std::panic::AssertUnwindSafe(allocate));
            check_against(&target, &function, &listing.ok()?.ok()?).ok()?;
            Some(function.insts().count())
        });
        judged.sum::<usize>()
    });
    drop(std::panic::take_hook());
    ensure!(insts > 0, "ion allocated nothing");
    let ours = insts as f64 / seconds;
    row(
        "our fuzz loop against regalloc2's",
        format!("{:.2} times: {ours:.0} instructions a second against {theirs:.0}", ours / theirs),
    );
    Ok(())
}
