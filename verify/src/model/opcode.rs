//! What an instruction does: a known operation, an exit, or something opaque.

use std::sync::Arc;

macro_rules! known_opcodes {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// An opcode whose meaning the judges know. All are pure, and wrap at the result's width.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Known {
            $($(#[$doc])* $variant,)*
        }

        impl Known {
            /// Every known opcode.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in a listing.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

known_opcodes! {
    /// Each result takes its input, all at once.
    Copy "copy",
    /// The first result takes the second input, and the second the first.
    Swap "swap",
    /// An immediate or a symbol.
    Imm "imm",
    /// Undefined bits.
    Undef "undef",
    /// Sum.
    Add "add",
    /// Difference.
    Sub "sub",
    /// Product.
    Mul "mul",
    /// Bitwise and.
    And "and",
    /// Bitwise or.
    Or "or",
    /// Bitwise exclusive or.
    Xor "xor",
    /// Bitwise complement.
    Not "not",
    /// Signed product of two inputs of half the result's width.
    Smul "smul",
    /// Unsigned product of two inputs of half the result's width.
    Umul "umul",
    /// Shift left.
    Shl "shl",
    /// Shift right, filling with zeros.
    Lshr "lshr",
    /// Shift right, filling with the sign.
    Ashr "ashr",
    /// Sets one bit.
    Bset "bset",
    /// Clears one bit.
    Bclr "bclr",
    /// Counts leading zeros.
    Clz "clz",
    /// Counts leading ones.
    Clo "clo",
    /// Counts trailing zeros.
    Ctz "ctz",
    /// Counts trailing ones.
    Cto "cto",
    /// Extends with zeros.
    Zext "zext",
    /// Extends with the sign.
    Sext "sext",
    /// `extract X, LO`: the bits of X from LO up.
    Extract "extract",
    /// `insert X, Y, AT`: X with Y in place of its bits from AT up.
    Insert "insert",
}

impl Known {
    /// Whether it only moves bits, so that an undefined input bit gives an undefined result bit.
    pub fn carries_undefined(self) -> bool {
        use Known::*;
        matches!(self, Copy | Swap | Extract | Insert | Zext | Sext)
    }

    /// Whether its two inputs can change places.
    pub(crate) fn commutes(self) -> bool {
        use Known::*;
        matches!(self, Add | Mul | And | Or | Xor | Smul | Umul)
    }

    /// Whether input `index` is a bit position, which as an immediate never wraps.
    pub(crate) fn takes_position(self, index: usize) -> bool {
        use Known::*;
        matches!((self, index), (Shl | Lshr | Ashr | Bset | Bclr | Extract, 1) | (Insert, 2))
    }
}

/// The operation of an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Opcode {
    /// An operation on bits.
    Known(Known),
    /// `ret`: leaves the function, with the preserved registers restored.
    Ret,
    /// `tailcall`: likewise.
    TailCall,
    /// `trap`: leaves the function, and restores nothing.
    Trap,
    /// The only instruction of the first block of a function that has several entries. Its edges
    /// lead to them in the order of the blocks, take no code, and each bring their own
    /// [parameters](super::Param::entry). The text does not show that block.
    Enter,
    /// An opaque operation with effects.
    Effect(Arc<str>),
    /// An opaque operation whose results depend on its inputs and widths alone.
    Pure(Arc<str>),
}

impl Opcode {
    /// What `name` means in a listing, without quotes and without `pure`.
    pub fn named(name: &str) -> Self {
        Self::built_in(name).unwrap_or_else(|| Self::Effect(name.into()))
    }

    pub(crate) fn built_in(name: &str) -> Option<Self> {
        match name {
            "ret" => Some(Self::Ret),
            "tailcall" => Some(Self::TailCall),
            "trap" => Some(Self::Trap),
            _ => Known::from_name(name).map(Self::Known),
        }
    }

    /// Its name, without quotes.
    pub fn name(&self) -> &str {
        match self {
            Self::Known(known) => known.name(),
            Self::Ret => "ret",
            Self::TailCall => "tailcall",
            Self::Trap => "trap",
            Self::Enter => "enter",
            Self::Effect(name) | Self::Pure(name) => name,
        }
    }

    /// The known operation, if it is one.
    pub fn known(&self) -> Option<Known> {
        match *self {
            Self::Known(known) => Some(known),
            _ => None,
        }
    }

    /// Whether an allocator may insert or remove it.
    pub fn is_pure(&self) -> bool {
        matches!(self, Self::Known(_) | Self::Pure(_))
    }

    /// Whether it leaves the function.
    pub fn is_exit(&self) -> bool {
        matches!(self, Self::Ret | Self::TailCall | Self::Trap)
    }

    /// Whether the function's preserved registers must hold their entry values here.
    pub fn returns(&self) -> bool {
        matches!(self, Self::Ret | Self::TailCall)
    }
}

impl From<Known> for Opcode {
    fn from(known: Known) -> Self {
        Self::Known(known)
    }
}
