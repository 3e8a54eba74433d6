//! Fuzzes register allocators and proves their output right.

mod adapters;
mod allocate;
mod allocator;
mod bridge;
mod campaign;
mod child;
mod cli;
mod cranelift;
mod explain;
mod faults;
mod features;
#[doc(hidden)]
pub mod fuzz_targets;
mod generate;
mod go;
mod listing;
mod llvm;
mod mutate;
mod reduce;
mod report;
mod stats;
mod subject;
mod terminal;

pub use adapters::regalloc2_output::{check_regalloc2, regalloc2_listing};
pub use allocate::{Fill, Narrowing, Values};
pub use allocator::{Allocator, Refusal};
pub use campaign::{allocator, fuzz_cases, fuzz_one, replay};
pub use cli::main_with;
pub use features::{Feature, Features};
pub use generate::{Case, Generator};
pub use listing::Listing;
pub use mutate::{Mutant, Mutator};
pub use regproof_verify as verify;
pub use stats::Stats;
