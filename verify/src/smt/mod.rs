//! Z3: as the solver whose word the kernel takes, as a source of values for the interpreter, and
//! as an independent check on the kernel's own rules.
//!
//! Only `unsat` counts towards a proof. A model counts for nothing until the interpreter has
//! replayed it, and a query that runs out of time decides nothing.

mod confirm;
mod encoder;
mod models;
mod oracle;
mod semantics;
mod solver;
#[cfg(test)]
mod soundness;

pub use confirm::{Confirmation, confirm};
pub(crate) use models::replay_models;
pub(crate) use oracle::prove;
