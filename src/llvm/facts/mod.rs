//! What the exporter says of a machine, and of a function after each pass that changes it.
//!
//! Invariant: each register, class, mask and symbol that the code names has been described.

mod code;
mod convention;
mod machine;
mod print;
mod read;
mod shapes;

pub(super) use code::*;
pub(super) use convention::{Attributes, CallingConvention, Convention};
pub(super) use machine::*;
pub(super) use read::{Message, Reader};
pub(super) use shapes::{Atom, width_of};

macro_rules! llvm_number {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(super) struct $name(pub(super) u32);
    )*};
}

llvm_number! {
    Reg,
    Class,
    /// A sub-register index. 0 stands for the whole register.
    SubIndex,
    Mask,
    Symbol,
    BlockNumber,
    /// Which `MachineInstr` an instruction is. It stays the same while passes change or move it.
    Origin,
    /// One state of an instruction, by its index among those of its function.
    InstId,
}

impl SubIndex {
    pub(super) const WHOLE: Self = Self(0);
}
