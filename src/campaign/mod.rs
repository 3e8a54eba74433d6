//! Runs allocators on many cases, and turns what goes wrong into a few small findings.
//!
//! ```text
//! plan ─► pool ─► supervisor ═pipe═► worker ─► trial
//!          └─► triage ─► repeat, shrink ─► finding ─► store
//! ```
//!
//! The code under test runs in worker processes, so nothing that it does ends a campaign. Results
//! are used in the order of their cases, so they do not depend on the number of workers.

mod finding;
mod form;
mod hunt;
pub(crate) mod interrupt;
mod library;
mod panics;
mod past;
mod plan;
mod pool;
mod registry;
mod renumber;
mod repeat;
mod shrink;
mod signature;
mod store;
mod supervisor;
mod triage;
mod trial;
mod wire;
pub(crate) mod worker;

pub(crate) use finding::{Finding, Header, saved_earlier, saved_listing};
pub(crate) use hunt::{Hunt, Summary, Tally};
pub(crate) use library::{failure, shrink_in_process};
pub use library::{fuzz_cases, fuzz_one, replay};
pub(crate) use panics::catching;
pub(crate) use plan::{Machine, Plan, Shard};
pub(crate) use pool::{Extent, Pool};
pub use registry::allocator;
pub(crate) use registry::{BASELINE, Registry};
pub(crate) use shrink::{Purpose, Reduced};
pub(crate) use signature::Signature;
pub(crate) use store::{Store, write_atomically};
pub(crate) use supervisor::{Limits, Supervisor};
pub(crate) use trial::{Outcome, allocate, case_of_bytes, failure_of_listing, size_of_case};
pub(crate) use wire::Counts;
