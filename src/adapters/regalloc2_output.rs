//! The checker of the crate `regproof-regalloc2`, under this crate's names.

use crate::Case;
use regalloc2::{Function, MachineEnv, Output};
use regproof_verify::{Error, Verdict};

/// Judges the `output` that regalloc2 0.15 gave for `function` and `env`, in place of its checker.
///
/// A failure's blocks are regalloc2's. The index of its site is the position, in its block, of the
/// instruction that is at fault or that follows the edit at fault. Blocks that no path reaches, and
/// `debug_locations`, are not judged. The error is for input that is outside regalloc2's contract.
///
/// ```
/// use regalloc2::{Function, MachineEnv, Output, RegallocOptions};
///
/// fn allocate(function: &impl Function, env: &MachineEnv) -> anyhow::Result<Output> {
///     let output = regalloc2::run(function, env, &RegallocOptions::default())?;
///     let verdict = regproof::check_regalloc2(function, env, &output)?;
///     anyhow::ensure!(verdict.is_proved(), "{verdict:?}");
///     Ok(output)
/// }
/// ```
pub fn check_regalloc2(
    function: &impl Function,
    env: &MachineEnv,
    output: &Output,
) -> Result<Verdict, Error> {
    regproof_regalloc2::check(function, env, output)
}

/// What [`check_regalloc2`] judges, as a listing. It prints as a `.rp` file, for `regproof explain`
/// or `regproof reduce`. The error is also for an output that is too wrong to be written as one.
pub fn regalloc2_listing(
    function: &impl Function,
    env: &MachineEnv,
    output: &Output,
) -> Result<Case, Error> {
    let (target, listing) = regproof_regalloc2::listing(function, env, output)?;
    Ok(Case::new(target, listing))
}
