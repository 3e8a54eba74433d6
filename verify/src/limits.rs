//! The largest input that is accepted.
//!
//! Input past a limit is refused before any memory is spent on it.

/// Bits in a register, and so in any value.
pub const MAX_WIDTH: u32 = 8192;
/// Registers in a target, counting views and tuples.
pub const MAX_REGISTERS: usize = 65_535;
/// Bytes in a register's name.
pub const MAX_REGISTER_NAME: usize = 255;
/// Classes in a target.
pub const MAX_CLASSES: usize = 4096;
/// Banks in a target.
pub const MAX_BANKS: usize = 31;
/// Inputs of one instruction, and likewise its results and its clobbers.
pub const MAX_OPERANDS: usize = 65_536;
/// A frame offset lies in `-MAX_FRAME_OFFSET..MAX_FRAME_OFFSET`, in bytes.
pub const MAX_FRAME_OFFSET: i32 = 1 << 29;
/// Bits in one clobbered range of the frame.
pub const MAX_CLOBBER_WIDTH: u32 = 1 << 24;
/// Bytes in a file.
pub const MAX_FILE_BYTES: u64 = 1 << 28;
/// The most results with `also` in one instruction.
pub const MAX_SECOND_PLACES: usize = 256;
/// Entries in one `same`, `ignores`, `reads` or `writes` of an instruction.
pub const MAX_CLAUSE_ENTRIES: usize = 256;
