//! Typed indices, and the 32-bit register reference that can hold any kind of register.

use crate::limits::MAX_FRAME_OFFSET;

/// Defines an index type. `new` saturates, so an index that is too large names nothing and the
/// validator reports it, rather than wrapping round to name something else.
macro_rules! typed_index {
    ($(#[$doc:meta])* $visibility:vis $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name($raw);

        impl $name {
            /// The one at `index` in its table.
            $visibility const fn new(index: usize) -> Self {
                Self(if index < <$raw>::MAX as usize { index as $raw } else { <$raw>::MAX })
            }

            /// Its position in its table.
            $visibility const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use typed_index;

typed_index! {
    /// A physical register of a target: one with storage of its own, a view or a tuple.
    pub PReg(u32)
}
typed_index! {
    /// A virtual register of a function.
    pub VReg(u32)
}
typed_index! {
    /// A register class of a target.
    pub ClassId(u16)
}
typed_index! {
    /// A register bank of a target.
    pub BankId(u8)
}
typed_index! {
    /// A block of a function.
    pub BlockId(u32)
}

/// A place in a file. Both numbers start at 1; the default, 0, means "not from a file".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct SourcePos {
    /// The line.
    pub line: u32,
    /// The column, in characters.
    pub column: u32,
}

/// Nothing, a physical register, a stack slot or a virtual register, in 32 bits.
///
/// The four name spaces are disjoint, and every conversion is checked. A stack slot is named by
/// its byte offset in the frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegRef(u32);

impl RegRef {
    /// No register.
    pub const NONE: Self = Self(0);

    const FIRST_PHYSICAL: u32 = 1;
    const FIRST_SLOT: u32 = 1 << 30;
    const FIRST_VIRTUAL: u32 = 1 << 31;

    /// Refers to `reg`, if its index fits the name space.
    #[inline]
    pub fn physical(reg: PReg) -> Option<Self> {
        let raw = reg.0.checked_add(Self::FIRST_PHYSICAL)?;
        (raw < Self::FIRST_SLOT).then_some(Self(raw))
    }

    /// Refers to the slot at a byte offset, if that is within the frame's limits.
    #[inline]
    pub fn stack_slot(offset: i32) -> Option<Self> {
        let within = (-MAX_FRAME_OFFSET..MAX_FRAME_OFFSET).contains(&offset);
        within.then(|| Self(Self::FIRST_SLOT + (offset + MAX_FRAME_OFFSET) as u32))
    }

    /// Refers to `vreg`, if its index fits the name space.
    pub fn virtual_reg(vreg: VReg) -> Option<Self> {
        vreg.0.checked_add(Self::FIRST_VIRTUAL).map(Self)
    }

    /// The physical register, if this is one.
    #[inline]
    pub fn as_physical(self) -> Option<PReg> {
        let within = (Self::FIRST_PHYSICAL..Self::FIRST_SLOT).contains(&self.0);
        within.then(|| PReg(self.0 - Self::FIRST_PHYSICAL))
    }

    /// The byte offset of the stack slot, if this is one.
    #[inline]
    pub fn as_stack_slot(self) -> Option<i32> {
        let within = (Self::FIRST_SLOT..Self::FIRST_VIRTUAL).contains(&self.0);
        within.then(|| (self.0 - Self::FIRST_SLOT) as i32 - MAX_FRAME_OFFSET)
    }

    /// The virtual register, if this is one.
    pub fn as_virtual(self) -> Option<VReg> {
        self.0.checked_sub(Self::FIRST_VIRTUAL).map(VReg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn views(reg: RegRef) -> (Option<usize>, Option<i32>, Option<usize>) {
        let physical = reg.as_physical().map(PReg::index);
        (physical, reg.as_stack_slot(), reg.as_virtual().map(VReg::index))
    }

    #[test]
    fn each_name_space_round_trips_at_both_ends_and_is_no_other() {
        assert_eq!(size_of::<RegRef>(), 4);
        assert_eq!(views(RegRef::NONE), (None, None, None));
        for index in [0, (1 << 30) - 2] {
            let reg = RegRef::physical(PReg::new(index)).unwrap();
            assert_eq!(views(reg), (Some(index), None, None));
        }
        for offset in [-MAX_FRAME_OFFSET, 0, MAX_FRAME_OFFSET - 1] {
            let slot = RegRef::stack_slot(offset).unwrap();
            assert_eq!(views(slot), (None, Some(offset), None));
        }
        for index in [0, (1 << 31) - 1] {
            let vreg = RegRef::virtual_reg(VReg::new(index)).unwrap();
            assert_eq!(views(vreg), (None, None, Some(index)));
        }
    }

    #[test]
    fn an_index_past_its_name_space_is_refused() {
        assert_eq!(RegRef::physical(PReg::new((1 << 30) - 1)), None);
        assert_eq!(RegRef::physical(PReg::new(usize::MAX)), None);
        assert_eq!(RegRef::stack_slot(MAX_FRAME_OFFSET), None);
        assert_eq!(RegRef::stack_slot(-MAX_FRAME_OFFSET - 1), None);
        assert_eq!(RegRef::virtual_reg(VReg::new(1 << 31)), None);
    }
}
