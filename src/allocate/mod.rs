//! Our allocators. Each is a [`Core`] that decides where values live; the rest is shared.
//!
//! ```text
//! simplify ─► problem ─► core ─► contract ─► emit ─► restore ─► lower ─► pair
//! ```
//!
//! The shared code checks a core's assignment against the [`contract`], and turns any that keeps it
//! into a right listing. So all of them handle the same functions.

mod assignment;
mod backing;
mod coloring;
mod contract;
mod emit;
mod frame;
mod greedy;
mod lanes;
mod linear_scan;
mod lists;
mod lower;
mod machine;
mod moves;
mod pairs;
mod problem;
mod simplify;
mod sparse;
mod spill_all;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod trial;
mod values;

pub use values::{Fill, Narrowing, Values};

pub(crate) use lanes::run_on_whole_wave;

use assignment::{Assignment, Backing, Remat};
use contract::Breach;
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
    ours_with(None)
}

/// A mistake that a core makes on request, so that `selftest` can show that it is found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CoreFault {
    /// Linear scan overlooks the values that are in a hole.
    MissedInterference,
    /// Greedy evicts only the first of the ranges in its way.
    WrongEviction,
    /// Colouring takes the two ends of a copy never to interfere.
    BadCoalesce,
}

/// Our allocators, of which the one that can make `fault` does.
pub(crate) fn ours_with(fault: Option<CoreFault>) -> Vec<Box<dyn Allocator>> {
    vec![
        Box::new(Pipeline(linear_scan::LinearScan, fault)),
        Box::new(Pipeline(greedy::Greedy, fault)),
        Box::new(Pipeline(coloring::Coloring, fault)),
        Box::new(Pipeline(spill_all::SpillAll, fault)),
    ]
}

/// An allocation algorithm.
trait Core: Send + Sync {
    /// Its name as an [`Allocator`].
    const NAME: &'static str;

    /// Decides where the values of `problem` live. Without a `fault`, that keeps the [`contract`].
    fn assign(&self, problem: &Problem, fault: Option<CoreFault>, stats: &mut Stats) -> Assignment;
}

/// A core with the shared passes before and after it.
struct Pipeline<C>(C, Option<CoreFault>);

/// The outer error is a bug, and the inner one says that the function does not fit this way.
type Attempt = Result<Result<Function, Refusal>, Breach>;

impl<C: Core> Pipeline<C> {
    fn allocate_plain(&self, target: &Target, function: &Function, stats: &mut Stats) -> Attempt {
        let problem = match Problem::new(target, function) {
            Ok(problem) => problem,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let assignment = self.0.assign(&problem, self.1, stats);
        contract::check(&problem, &assignment)?;
        Ok(emit::emit(&problem, assignment, stats))
    }

    fn allocate_simplified(
        &self,
        target: &Target,
        function: &Function,
        optimise: bool,
        stats: &mut Stats,
    ) -> Attempt {
        let mut counted = Stats::default();
        let simplified = match Simplified::new(target, function, optimise, &mut counted) {
            Ok(simplified) => simplified,
            Err(refusal) => return Ok(Err(refusal)),
        };
        Ok(self.allocate_plain(target, &simplified.function, &mut counted)?.map(|listing| {
            stats.merge(&counted);
            simplified.restore(function, listing)
        }))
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
            true => self.allocate_plain(target, function, stats)??,
            false => match self.allocate_simplified(target, function, true, stats)? {
                Ok(listing) => listing,
                // A commuted input or a folded load's address may leave an instruction short of registers.
                Err(_) => self.allocate_simplified(target, function, false, stats)??,
            },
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
