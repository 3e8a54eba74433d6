//! Judges LLVM's own register allocation, and the passes around it.
//!
//! ```text
//! exporter (C++) ─► facts ─► lower, with each target's table ─► pair ─► the ordinary judges
//!                        └─► rules
//! ```
//!
//! Invariant: the C++ decides nothing, and a step that changes a function is proved, wrong, unknown
//! or listed as not judged.

pub(crate) mod build;
mod confirm;
mod cost;
mod driver;
mod excuses;
mod facts;
mod frame;
mod fuzzer;
mod ir;
mod judge;
mod lower;
mod passes;
mod process;
mod rules;
mod signs;
mod story;
mod targets;
#[cfg(test)]
mod tests;
mod toolchain;
mod twins;
pub(crate) mod witness;

pub(crate) use crate::bridge::Wanted;
pub(crate) use fuzzer::COMPILER;
pub(crate) use process::{Ending, Exporter, Input};
pub(crate) use toolchain::Toolchain;
