//! What the exporter says of a package: Go's machine, and four snapshots of each function.
//!
//! Invariant: every index into a table is within it. The ID of a value or a block may name nothing,
//! since that can be the fault of a pass.

mod code;
mod machine;
mod print;
mod read;

pub(super) use code::{
    Block, BlockId, Form, Function, Home, Index, Meaning, Origin, Part, Position, SsaValue, Stage,
    ValueId, Variable,
};
pub(super) use machine::{Machine, Mask, Opcode, Register, Role, Traits};
pub(super) use read::{Record, records};
