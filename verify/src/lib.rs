//! Proves that a register allocation computes what the original function does.
//!
//! Or that any pass does: see [`Dumps`] and [`pair`]. This crate knows nothing of how the code is made.
//!
//! ```
//! let file = regproof_verify::parse(
//!     "target toy {
//!        reg r0 r1 : 64
//!        class gpr = r0 r1
//!      }
//!      fn f(%a:gpr(r0)) {
//!      entry:
//!        + r1 = copy r0
//!        ret %a(r1)@r1
//!      }",
//! )?;
//! assert!(regproof_verify::check(&file.target, &file.functions[0])?.is_proved());
//! # Ok::<(), regproof_verify::Error>(())
//! ```

// Certificates, oracles and given values are read by the solver's code alone. Dead code is still
// reported in a build with that feature.
#![cfg_attr(not(feature = "smt"), allow(dead_code, unused_imports))]

mod bits;
mod error;
mod evaluate;
mod graph;
mod interpreter;
mod judges;
mod kernel;
pub mod limits;
mod lower;
mod model;
pub mod pair;
mod references;
mod reserved;
mod rules;
mod search;
#[cfg(feature = "smt")]
mod smt;
mod target;
mod text;
mod transfer;
mod validate;
mod vector;
mod verdict;

pub use bits::Bits;
pub use error::Error;
pub use interpreter::{Ending, Event, Run, RunOptions};
pub use judges::dumps::{Comparison, Dumps};
pub use judges::listing::{CrossCheck, check, check_against, cross_check, run};
pub use judges::offsets::with_frame_offsets;
pub use model::*;
pub use search::report::{BitsReport, ResultBits, known_bits};
#[cfg(feature = "smt")]
pub use smt::{Confirmation, confirm};
pub use target::{Bank, Class, FrameBase, Register, Span, Target};
pub use text::{File, has_pairs, parse, parse_dumps, parse_each, parse_pairs, parse_target};
pub use validate::validate;
pub use verdict::{Failure, Judge, Reading, Verdict, Witness};
