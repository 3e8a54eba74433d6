//! Cranelift's register allocation, on CLIF and on Wasm.
//!
//! ```text
//! file or generated case ═pipe═► helper: Cranelift, regalloc2 ═pipe═► exported ─► judge
//! ```
//!
//! The helper is built from `helper/` on first use. It only exports, and `regproof-regalloc2` judges.

mod exported;
mod fuzzer;
mod generate;
mod judge;
mod process;
mod story;
mod targets;
mod toolchain;
#[path = "helper/wire.rs"]
mod wire;

pub(crate) use fuzzer::{COMPILER, S390X};
pub(crate) use judge::{ALLOCATION, EMISSION};
pub(crate) use process::{Algorithm, Format, Helper, Request, Trouble};
pub(crate) use targets::Isa;
pub(crate) use toolchain::helper_program;
