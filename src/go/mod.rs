//! Judges Go's own allocation of flags, registers and stack slots.
//!
//! ```text
//! exporter (Go) ─► facts ─► lower ─► a pair for each step ─► the ordinary judges
//!                       └─► rules
//! ```
//!
//! Invariant: the exporter decides nothing, and each step of each function is proved, wrong, unknown
//! or listed as not judged.

mod direct;
mod facts;
mod fuzzer;
mod judge;
mod lower;
mod process;
mod rules;
mod source;
mod step;
mod story;
#[cfg(test)]
mod tests;
mod toolchain;
mod witness;

pub(crate) use fuzzer::COMPILER;
pub(crate) use judge::PASSES;
pub(crate) use process::Build;
pub(crate) use toolchain::Toolchain;
pub(crate) use witness::Witness;
