//! Where bits are kept: a register reference and a bit range.

use super::{PReg, RegRef};
use std::num::NonZeroU32;

/// The bits `lo..hi` of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BitRange {
    lo: u32,
    width: NonZeroU32,
}

impl BitRange {
    /// `lo..hi`, unless that is empty.
    #[inline]
    pub fn new(lo: u32, hi: u32) -> Option<Self> {
        let width = NonZeroU32::new(hi.checked_sub(lo)?)?;
        Some(Self { lo, width })
    }

    /// The first bit.
    pub fn lo(self) -> u32 {
        self.lo
    }

    /// One past the last bit.
    pub fn hi(self) -> u32 {
        self.lo + self.width.get()
    }

    /// The number of bits.
    pub fn width(self) -> u32 {
        self.width.get()
    }
}

/// A register, some bits of one, or bytes of the frame.
///
/// [`Target::whole`](crate::Target::whole) gives the location of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    reg: RegRef,
    /// For a frame access through a register, that register; `reg` is then the displacement.
    base: RegRef,
    bits: BitRange,
}

impl Location {
    /// Some bits of a register. All of its bits are the register itself.
    #[inline]
    pub fn in_register(reg: PReg, bits: BitRange) -> Option<Self> {
        let (reg, base) = (RegRef::physical(reg)?, RegRef::NONE);
        Some(Self { reg, base, bits })
    }

    /// `width` bits at a byte offset of the frame. None if that is empty or past the limits.
    #[inline]
    pub fn frame(offset: i32, width: u32) -> Option<Self> {
        let (reg, base) = (RegRef::stack_slot(offset)?, RegRef::NONE);
        let bits = BitRange::new(0, width)?;
        Some(Self { reg, base, bits })
    }

    /// `width` bits at `displacement` bytes from the address that `base` holds.
    pub fn based(base: PReg, displacement: i32, width: u32) -> Option<Self> {
        let base = RegRef::physical(base)?;
        Self::frame(displacement, width).map(|plain| Self { base, ..plain })
    }

    /// The register or stack slot.
    pub fn reg_ref(self) -> RegRef {
        self.reg
    }

    /// The register, unless this is in the frame.
    #[inline]
    pub fn register(self) -> Option<PReg> {
        self.reg.as_physical()
    }

    /// Whether this is in the frame, by offset or through a register.
    #[inline]
    pub fn is_frame(self) -> bool {
        self.reg.as_stack_slot().is_some()
    }

    /// The byte offset, if this is in the frame and has no base register.
    #[inline]
    pub fn frame_offset(self) -> Option<i32> {
        self.reg.as_stack_slot().filter(|_| self.base == RegRef::NONE)
    }

    /// The base register and the displacement, if this is a frame access through a register.
    #[inline]
    pub fn address(self) -> Option<(PReg, i32)> {
        self.base.as_physical().zip(self.reg.as_stack_slot())
    }

    /// Which bits of the register or slot.
    pub fn bits(self) -> BitRange {
        self.bits
    }

    /// The number of bits.
    pub fn width(self) -> u32 {
        self.bits.width()
    }

    /// Some bits of this location. None if they lie outside it, or start within a frame byte.
    pub fn slice(self, part: BitRange) -> Option<Self> {
        if part.hi() > self.width() {
            return None;
        }
        let (reg, lo) = match self.reg.as_stack_slot() {
            Some(_) if !part.lo().is_multiple_of(8) => return None,
            Some(offset) => (RegRef::stack_slot(offset + (part.lo() / 8) as i32)?, 0),
            None => (self.reg, self.bits.lo() + part.lo()),
        };
        let bits = BitRange::new(lo, lo + part.width())?;
        Some(Self { reg, bits, ..self })
    }
}
