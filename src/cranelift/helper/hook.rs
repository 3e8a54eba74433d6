//! Stands in for regalloc2, so that neither it nor Cranelift needs a change.
//!
//! It is regalloc2 itself, but for the one function that Cranelift calls.

pub use real::run_with_ctx as really_run;
pub use real::*;
use std::fmt::Debug;
use std::sync::OnceLock;

/// Takes a function twice: as regalloc2 sees it, and as Cranelift prints it.
pub type Allocate = fn(
    &dyn Function,
    &dyn Debug,
    &MachineEnv,
    &RegallocOptions,
    &mut Ctx,
) -> Result<(), RegAllocError>;

pub static ALLOCATE: OnceLock<Allocate> = OnceLock::new();

pub fn run_with_ctx<'a>(
    function: &(impl Function + Debug),
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &'a mut Ctx,
) -> Result<&'a Output, RegAllocError> {
    let allocate = ALLOCATE.get().expect("the helper sets it as it starts");
    allocate(function, function, env, options, ctx)?;
    Ok(&ctx.output)
}
