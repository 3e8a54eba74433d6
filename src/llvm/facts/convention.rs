//! What a function's frame must obey: its calling convention, and its attributes.

use super::read::Words;
use super::{Origin, Reg};
use rustc_hash::FxHashSet;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(in crate::llvm) struct Attributes: u32 {
        const NO_RED_ZONE = 1;
        /// Its callers may not have aligned the stack.
        const REALIGNS = 1 << 1;
        const NAKED = 1 << 2;
        const HAS_FUNCLETS = 1 << 3;
        const CALLS_EH_RETURN = 1 << 4;
        const HAS_DYNAMIC_OBJECTS = 1 << 5;
        const TAKES_FRAME_ADDRESS = 1 << 6;
        /// llc's `-tailcallopt`.
        const GUARANTEES_TAIL_CALLS = 1 << 7;
        const WINDOWS = 1 << 8;
        /// On AArch64, only Darwin or a flag gives one.
        const OPTIONAL_RED_ZONE = 1 << 9;
        const AIX = 1 << 10;
        const Z_OS = 1 << 11;
        const SHRINK_WRAPPED = 1 << 12;
        const NO_RETURN = 1 << 13;
        const CAN_REALIGN = 1 << 14;
        /// x86's mask registers have 16 bits, though LLVM gives them 64.
        const NARROW_MASKS = 1 << 15;
    }
}

/// By LLVM's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::llvm) struct CallingConvention(u32);

impl std::fmt::Display for CallingConvention {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "cc {}", self.0)
    }
}

impl CallingConvention {
    pub(in crate::llvm) const FAST: Self = Self(8);
    pub(in crate::llvm) const TAIL: Self = Self(18);
    pub(in crate::llvm) const SWIFT_TAIL: Self = Self(20);
    pub(in crate::llvm) const X86_64_SYSV: Self = Self(78);
    pub(in crate::llvm) const WIN64: Self = Self(79);
    pub(in crate::llvm) const X86_INTERRUPT: Self = Self(83);

    /// On AMDGPU, whether it is a kernel's or a shader's. None if it is not that of a plain call either.
    pub(in crate::llvm) fn is_gpu_entry(self) -> Option<bool> {
        match self.0 {
            76 | 87..=91 | 93 | 95 | 96 => Some(true),
            0 | 8 | 9 | 100 => Some(false),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(in crate::llvm) struct Convention {
    pub(in crate::llvm) attributes: Attributes,
    pub(in crate::llvm) calling: CallingConvention,
    pub(in crate::llvm) pointer_bytes: i64,
    /// That of the stack pointer at a call.
    pub(in crate::llvm) stack_alignment: i64,
    /// The most bytes of arguments that a call takes on the stack.
    pub(in crate::llvm) most_outgoing: i64,
    /// The least and the greatest number by which a scalable size is multiplied.
    pub(in crate::llvm) vscale: [i64; 2],
    /// The frame pointer if there is one, and else the stack pointer.
    pub(in crate::llvm) frame_register: Reg,
    pub(in crate::llvm) callee_saved: Vec<Reg>,
    /// Those of them that inline assembly must not clobber. LLVM warns of it.
    pub(in crate::llvm) unclobberable: Vec<Reg>,
    /// The objects whose distances were fixed before allocation, each with its offset among them.
    pub(in crate::llvm) local_block: Vec<(i32, i64)>,
    /// If it is shrink-wrapped: the loads and stores that are known to touch none of its objects.
    pub(in crate::llvm) off_stack: FxHashSet<Origin>,
}

impl Convention {
    pub(in crate::llvm) fn has(&self, any: Attributes) -> bool {
        self.attributes.intersects(any)
    }

    /// Whether it removes its own arguments from the stack, so that any tail call is possible.
    pub(in crate::llvm) fn pops_arguments(&self) -> bool {
        matches!(self.calling, CallingConvention::TAIL | CallingConvention::SWIFT_TAIL)
            || self.calling == CallingConvention::FAST
                && self.has(Attributes::GUARANTEES_TAIL_CALLS)
    }
}

pub(super) fn convention(words: &mut Words) -> Option<Convention> {
    /// RISC-V's longest vectors have 65,536 bits.
    const GREATEST_VSCALE: i64 = 1024;
    let (attributes, calling) = (Attributes::from_bits(words.word()?)?, words.word()?);
    let mut number = || words.word().map(i64::from);
    Some(Convention {
        attributes,
        calling: CallingConvention(calling),
        pointer_bytes: number()?,
        stack_alignment: number()?.max(1),
        most_outgoing: number()?,
        vscale: [number()?, Some(number()?).filter(|&it| it > 0).unwrap_or(GREATEST_VSCALE)],
        frame_register: Reg(words.word()?),
        callee_saved: words.list(Reg)?,
        unclobberable: words.list(Reg)?,
        local_block: words.many(|words| Some((words.word()? as i32, words.wide()?)))?,
        off_stack: words.list(Origin)?.into_iter().collect(),
    })
}
