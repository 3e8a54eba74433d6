//! Our allocators. Each is a [`Core`] that decides where values live; the rest is shared.
//!
//! ```text
//! function ─► simplify ─► problem ─► core ─► assignment ─► emit ─► restore ─► lower ─► pair ─► listing
//! ```
//!
//! The shared code turns any assignment into a right listing, so a core can cost moves but not
//! correctness, and all of them handle the same functions.

mod assignment;
mod backing;
mod coloring;
mod emit;
mod frame;
mod greedy;
mod lanes;
mod linear_scan;
mod lower;
mod machine;
mod moves;
mod pairs;
mod problem;
mod simplify;
mod spill_all;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod trial;
mod values;

pub use values::{Fill, Narrowing, Values};

pub(crate) use lanes::run_on_whole_wave;

use assignment::{Assignment, Backing, Remat};
use problem::Problem;
use simplify::Simplified;

use crate::{Allocator, Features, Refusal, Stats};
use regproof_verify::{Function, Inst, Status, Target, validate};

/// Every event that our allocators count in [`Stats`].
pub(crate) const EVENTS: &[&str] = &[
    "born-in-slot",
    "borrowed-register",
    "codeless-crossing",
    "coloring-class-narrowed",
    "coloring-coalesce",
    "coloring-freeze",
    "coloring-optimistic-success",
    "coloring-rebuild",
    "commuted",
    "constant-in-place",
    "constant-join",
    "copy-removed",
    "counter-zeroed",
    "derived-root",
    "discarded-result",
    "displaced-value",
    "emergency-slot",
    "folded-load",
    "frame-crossing",
    "frame-pointer-access",
    "greedy-block-split",
    "greedy-coalesce",
    "greedy-eviction",
    "greedy-hint",
    "greedy-local-split",
    "greedy-loop-split",
    "greedy-message-hint",
    "greedy-region-split",
    "greedy-use-split",
    "ignored-input",
    "lane-spill",
    "linear-scan-eviction",
    "linear-scan-hint",
    "linear-scan-hole-filled",
    "linear-scan-second-chance",
    "linear-scan-split",
    "literal",
    "move-cycle",
    "named-register-saved",
    "narrow-spill",
    "paired-slots",
    "placement-search",
    "preserved-register-saved",
    "pushed-register",
    "rematerialised",
    "repeated-load",
    "root-in-frame",
    "root-in-register",
    "routed-copy",
    "scavenged-register",
    "several-roots",
    "shared-place",
    "slot-reused",
    "slot-to-slot",
    "split-copy",
    "swap",
];

/// Our allocators.
pub(crate) fn ours() -> Vec<Box<dyn Allocator>> {
    vec![
        Box::new(Pipeline(linear_scan::LinearScan)),
        Box::new(Pipeline(greedy::Greedy)),
        Box::new(Pipeline(coloring::Coloring)),
        Box::new(Pipeline(spill_all::SpillAll)),
    ]
}

/// An allocation algorithm.
trait Core: Send + Sync {
    /// Its name as an [`Allocator`].
    const NAME: &'static str;

    /// Decides where the values of `problem` live.
    fn assign(&self, problem: &Problem, stats: &mut Stats) -> Assignment;
}

/// A core with the shared passes before and after it.
struct Pipeline<C>(C);

impl<C: Core> Pipeline<C> {
    fn allocate_plain(
        &self,
        target: &Target,
        function: &Function,
        stats: &mut Stats,
    ) -> Result<Function, Refusal> {
        let problem = Problem::new(target, function)?;
        let assignment = self.0.assign(&problem, stats);
        emit::emit(&problem, assignment, stats)
    }

    fn allocate_simplified(
        &self,
        target: &Target,
        function: &Function,
        optimise: bool,
        stats: &mut Stats,
    ) -> Result<Function, Refusal> {
        let mut counted = Stats::default();
        let simplified = Simplified::new(target, function, optimise, &mut counted)?;
        let listing = self.allocate_plain(target, &simplified.function, &mut counted)?;
        stats.merge(&counted);
        Ok(simplified.restore(function, listing))
    }
}

impl<C: Core> Allocator for Pipeline<C> {
    fn name(&self) -> &str {
        C::NAME
    }

    fn features(&self) -> Features {
        Features::latest()
    }

    fn allocate(
        &self,
        target: &Target,
        function: &Function,
        stats: &mut Stats,
    ) -> Result<Function, Refusal> {
        validate(target, function).map_err(|error| Refusal::new(error.to_string()))?;
        let is_allocated = |inst: &Inst| inst.status != Status::Kept;
        let original =
            function.insts().any(|(_, inst)| is_allocated(inst)).then(|| function.stripped());
        let function = original.as_ref().unwrap_or(function);
        if let Some(unmasked) = lanes::Unmasked::new(target, function)? {
            let listing = self.allocate(target, &unmasked.function, stats)?;
            return Ok(unmasked.restore(target, function, listing));
        }
        let mut listing = match simplify::is_plain(function) {
            true => self.allocate_plain(target, function, stats)?,
            // A commuted input or a folded load's address may leave an instruction short of registers.
            false => self
                .allocate_simplified(target, function, true, stats)
                .or_else(|_| self.allocate_simplified(target, function, false, stats))?,
        };
        if function.lowered {
            lower::lower_frame(target, &mut listing, stats)?;
        }
        if target.pairs().len() > 0 {
            pairs::pair_accesses(target, &mut listing, stats);
        }
        Ok(listing)
    }
}
