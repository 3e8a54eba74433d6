//! What is known of one bit, and the logic of such bits.
//!
//! Invariant: two bits that are the [`same`](Bit::same) have the same value on every run.

/// 0, 1, a bit that has a number, or not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bit(u64);

impl Bit {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const ONE: Self = Self(1);
    pub(crate) const UNKNOWN: Self = Self(2);

    /// Some bit that is the same for the same number.
    pub(crate) fn reference(number: u64) -> Self {
        Self(number + 3)
    }

    pub(crate) fn referent(self) -> Option<u64> {
        self.0.checked_sub(3)
    }

    /// Whether both are constant, or have consecutive numbers.
    pub(crate) fn is_followed_by(self, high: Self) -> bool {
        self.constant().map_or(high.0 == self.0 + 1, |_| high.constant().is_some())
    }

    pub(crate) fn constant(self) -> Option<bool> {
        (self.0 < 2).then_some(self == Self::ONE)
    }

    pub(super) fn same(self, other: Self) -> bool {
        self == other && self != Self::UNKNOWN
    }

    pub(super) fn not(self) -> Self {
        self.constant().map_or(Self::UNKNOWN, |value| (!value).into())
    }

    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::ZERO, _) | (_, Self::ZERO) => Self::ZERO,
            (Self::ONE, bit) | (bit, Self::ONE) => bit,
            _ => self.either(other),
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::ONE, _) | (_, Self::ONE) => Self::ONE,
            (Self::ZERO, bit) | (bit, Self::ZERO) => bit,
            _ => self.either(other),
        }
    }

    pub(super) fn xor(self, other: Self) -> Self {
        match (self, other) {
            (Self::ZERO, bit) | (bit, Self::ZERO) => bit,
            _ if self.same(other) => Self::ZERO,
            _ => Self::UNKNOWN,
        }
    }

    /// A bit that is one or the other.
    pub(super) fn either(self, other: Self) -> Self {
        if self == other { self } else { Self::UNKNOWN }
    }
}

impl From<bool> for Bit {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}
