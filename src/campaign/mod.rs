//! Runs allocators on many cases, and turns what goes wrong into a few small findings.
//!
//! ```text
//! plan ─► pool ─► supervisor ═pipe═► worker ─► trial
//!          └─► triage ─► repeat, shrink ─► finding ─► store
//! ```
//!
//! The code under test runs in worker processes, so nothing that it does ends a campaign. Results
//! are used in the order of their cases, so they do not depend on the number of workers.

mod circumstances;
mod cost;
pub(crate) mod descendants;
mod finding;
mod form;
mod hunt;
pub(crate) mod interrupt;
mod library;
mod listener;
mod loops;
mod loss;
mod panics;
mod past;
mod plan;
mod pool;
mod registry;
mod renumber;
mod repeat;
mod shrink;
mod signature;
mod stopwatch;
mod store;
mod supervisor;
mod symptom;
mod triage;
mod trial;
mod wire;
pub(crate) mod worker;

pub(crate) use cost::{Cost, Traffic};
pub(crate) use finding::{Finding, Header, saved_earlier, saved_listing};
pub(crate) use hunt::{Hunt, Summary, Tally};
pub(crate) use library::{failure, shrink_in_process};
pub use library::{fuzz_cases, fuzz_one, replay};
pub(crate) use listener::Listener;
pub(crate) use panics::catching;
pub(crate) use plan::{Machine, Plan, Shard, case_seed};
pub(crate) use pool::{Extent, Pool};
pub use registry::allocator;
pub(crate) use registry::{BASELINE, Registry, Source, Subject, feature_named, unknown_name};
pub(crate) use shrink::{Purpose, Reduced};
pub(crate) use signature::Signature;
pub(crate) use stopwatch::{GLANCE, Stopwatch};
pub(crate) use store::{Store, write_atomically};
pub(crate) use supervisor::{Limits, Supervisor};
pub(crate) use symptom::{Kind, Symptom};
pub(crate) use trial::{Outcome, allocate, case_of_bytes, failure_of_listing, size_of_case};
pub(crate) use wire::Counts;
