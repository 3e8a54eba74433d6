//! `regproof`, with an old regalloc2 behind the names `regalloc2-ion` and `regalloc2-fastalloc`.
//!
//! The adapter is compiled as it stands. To it this crate is regalloc2: today's types, and a `run`
//! that hands the function to the old release.

extern crate self as regalloc2;

#[path = "../../src/adapters/regalloc2/mod.rs"]
mod adapter;
mod bridge;

use bridge::run;
use current::*;
use regproof::{Allocator, Feature, Features, Refusal, Stats, verify};

/// One of the adapter's allocators, without what the old release cannot express.
struct Old(Box<dyn Allocator>);

impl Allocator for Old {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn version(&self) -> &str {
        option_env!("OLD_REGALLOC2").unwrap_or("an old release")
    }

    fn features(&self) -> Features {
        let features = self.0.features();
        let features =
            if cfg!(feature = "limit") { features } else { features.without(Feature::ClassPrefix) };
        // The oldest releases panic on a fixed use that is late and a fixed result that is early, as not allowed.
        let features = if cfg!(feature = "algorithms") {
            features
        } else {
            features.without(Feature::Late).without(Feature::Early)
        };
        if cfg!(feature = "stack") { features } else { features.without(Feature::Stack) }
    }

    fn allocate(
        &self,
        target: &verify::Target,
        function: &verify::Function,
        stats: &mut Stats,
    ) -> Result<verify::Function, Refusal> {
        self.0.allocate(target, function, stats)
    }
}

fn main() -> std::process::ExitCode {
    regproof::main_with(adapter::all().into_iter().map(|it| Box::new(Old(it)) as _).collect())
}
