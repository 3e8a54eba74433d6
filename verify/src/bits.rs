//! Bit vectors of any width, with arithmetic that wraps at that width.
//!
//! Invariant: the bits of the last word past the width are zero, so equal values have equal words.

use smallvec::SmallVec;
use std::fmt;

/// A concrete value of a fixed width. Bit 0 is the least significant.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bits {
    width: u32,
    words: SmallVec<[u64; 2]>,
}

/// A word with its lowest `len` bits set.
pub(crate) fn low_mask(len: u32) -> u64 {
    if len >= 64 { !0 } else { (1 << len) - 1 }
}

impl Bits {
    /// All zeros.
    pub fn zero(width: u32) -> Self {
        Self::from_words(width, |_| 0)
    }

    /// `value`, cut or zero-extended to `width`.
    pub fn from_u64(width: u32, value: u64) -> Self {
        Self::from_words(width, |index| if index == 0 { value } else { 0 })
    }

    /// Takes each 64 bits from `word`, lowest first.
    pub fn from_words(width: u32, mut word: impl FnMut(usize) -> u64) -> Self {
        let mut words = match width.div_ceil(64) as usize {
            1 => SmallVec::from_buf_and_len([word(0), 0], 1),
            count => (0..count).map(word).collect(),
        };
        if let Some(last) = words.last_mut() {
            *last &= low_mask((width - 1) % 64 + 1);
        }
        Self { width, words }
    }

    /// The number of bits.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// One bit; false past the width.
    pub fn bit(&self, index: u32) -> bool {
        self.word(index as usize / 64) >> (index % 64) & 1 == 1
    }

    /// Whether no bit is set.
    pub fn is_zero(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    /// The unsigned value, if it fits.
    pub fn to_u64(&self) -> Option<u64> {
        let fits = self.words.iter().skip(1).all(|&word| word == 0);
        fits.then(|| self.word(0))
    }

    pub(crate) fn ones(width: u32) -> Self {
        Self::from_words(width, |_| !0)
    }

    pub(crate) fn from_fn(width: u32, mut bit: impl FnMut(u32) -> bool) -> Self {
        let mut bits = Self::zero(width);
        for index in 0..width {
            bits.words[index as usize / 64] |= u64::from(bit(index)) << (index % 64);
        }
        bits
    }

    pub(crate) fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    /// The 64 bits from `lo` up, with zeros past the width.
    pub(crate) fn word_at(&self, lo: u32) -> u64 {
        let (index, shift) = (lo as usize / 64, lo % 64);
        match shift {
            0 => self.word(index),
            _ => self.word(index) >> shift | self.word(index + 1) << (64 - shift),
        }
    }

    pub(crate) fn sign(&self) -> bool {
        self.width > 0 && self.bit(self.width - 1)
    }

    /// `len` bits from `lo` up, with zeros past the width.
    pub(crate) fn extract(&self, lo: u32, len: u32) -> Self {
        Self::from_words(len, |index| self.word_at(lo + 64 * index as u32))
    }

    /// Overwrites up to 64 bits, which must lie within the width.
    pub(crate) fn set_field(&mut self, at: u32, len: u32, value: u64) {
        let (index, shift) = (at as usize / 64, at % 64);
        let (mask, value) = (low_mask(len), value & low_mask(len));
        self.words[index] = self.words[index] & !(mask << shift) | value << shift;
        if shift + len > 64 {
            let back = 64 - shift;
            self.words[index + 1] = self.words[index + 1] & !(mask >> back) | value >> back;
        }
    }

    /// Overwrites the bits from `at` up with `part`, which must lie within the width.
    pub(crate) fn insert(&mut self, at: u32, part: &Self) {
        for (lo, &word) in (0..part.width).step_by(64).zip(&part.words) {
            self.set_field(at + lo, (part.width - lo).min(64), word);
        }
    }

    pub(crate) fn zext(&self, width: u32) -> Self {
        self.extract(0, width)
    }

    /// Sign-extends, or cuts.
    pub(crate) fn sext(&self, width: u32) -> Self {
        if self.sign() { self.not().zext(width).not() } else { self.zext(width) }
    }

    /// Combines two values word by word, lowest first.
    pub(crate) fn zip(&self, other: &Self, mut combine: impl FnMut(u64, u64) -> u64) -> Self {
        Self::from_words(self.width, |i| combine(self.word(i), other.word(i)))
    }

    pub(crate) fn not(&self) -> Self {
        Self::from_words(self.width, |index| !self.word(index))
    }

    pub(crate) fn add(&self, other: &Self) -> Self {
        let mut carry = false;
        self.zip(other, |a, b| {
            let sum;
            (sum, carry) = a.carrying_add(b, carry);
            sum
        })
    }

    pub(crate) fn sub(&self, other: &Self) -> Self {
        self.not().add(other).not()
    }

    pub(crate) fn mul(&self, other: &Self) -> Self {
        let mut product = Self::zero(self.width).words;
        for (shift, &factor) in other.words.iter().enumerate() {
            let mut carry = 0;
            for (sum, &word) in product.iter_mut().skip(shift).zip(&self.words) {
                (*sum, carry) = word.carrying_mul_add(factor, carry, *sum);
            }
        }
        Self::from_words(self.width, |index| product[index])
    }

    pub(crate) fn shl(&self, amount: u32) -> Self {
        let mut shifted = Self::zero(self.width);
        if amount < self.width {
            shifted.insert(amount, &self.extract(0, self.width - amount));
        }
        shifted
    }

    pub(crate) fn lshr(&self, amount: u32) -> Self {
        self.extract(amount.min(self.width), self.width)
    }

    pub(crate) fn leading_zeros(&self) -> u32 {
        match self.words.iter().rposition(|&word| word != 0) {
            Some(top) => self.width - (64 * top as u32 + self.words[top].ilog2() + 1),
            None => self.width,
        }
    }

    pub(crate) fn trailing_zeros(&self) -> u32 {
        match self.words.iter().position(|&word| word != 0) {
            Some(low) => 64 * low as u32 + self.words[low].trailing_zeros(),
            None => self.width,
        }
    }

    /// The unsigned value, or `cap` if that is less.
    pub(crate) fn saturate(&self, cap: u32) -> u32 {
        self.to_u64().map_or(cap, |n| n.min(cap.into()) as u32)
    }
}

/// Hexadecimal, with `0x` and without leading zeros.
impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = self.words.iter().rev().skip_while(|&&word| word == 0);
        write!(f, "{:#x}", words.next().unwrap_or(&0))?;
        words.try_for_each(|word| write!(f, "{word:016x}"))
    }
}

impl fmt::Debug for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}:{}", self.width)
    }
}
