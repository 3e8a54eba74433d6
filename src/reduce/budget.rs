//! Bounds a reduction in work and not in seconds, so that it ends alike on every machine.

use std::cell::Cell;

/// What any reduction may use, in the units of [`work`].
const BASE: u64 = 1_000_000;
/// A large case gets this many tries at its full size besides.
const FULL_TRIES: u64 = 50;
/// What any try costs, however small its case.
const OVERHEAD: u64 = 40;
/// Above this many instructions, judging a listing may cost more than in proportion.
const LARGE: u64 = 1000;

/// The work that is left for one reduction.
pub(crate) struct Budget(Cell<u64>);

/// What it costs to allocate and judge a listing of this many instructions.
fn work(instructions: u64) -> u64 {
    instructions.saturating_mul(LARGE + instructions) / LARGE + OVERHEAD
}

impl Budget {
    /// For a case of this many instructions.
    pub(crate) fn new(instructions: usize) -> Self {
        Self(work(instructions as u64).saturating_mul(FULL_TRIES).saturating_add(BASE).into())
    }

    /// Pays for a try whose listing had this many instructions.
    pub(crate) fn spend(&self, instructions: u64) {
        self.0.update(|left| left.saturating_sub(work(instructions)));
    }

    /// Pays for a try that took a time of its own, and of which the budget is to allow `count`.
    pub(crate) fn spend_one_of(&self, count: u64) {
        self.0.update(|left| left.saturating_sub(BASE / count));
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_allows_thousands_of_small_listings_and_few_huge_ones() {
        let tries = |case, listing| {
            let budget = Budget::new(case);
            (0..).take_while(|_| !budget.is_spent()).inspect(|_| budget.spend(listing)).count()
        };
        assert!(tries(100, 200) > 3000);
        assert!(tries(100, 16_000) < 5);
        assert!(tries(16_000, 16_000) >= 50);
    }
}
