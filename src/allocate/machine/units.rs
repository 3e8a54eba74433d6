//! Register units: the smallest runs of bits that no register of a target cuts in two.
//!
//! Two registers overlap exactly if they share a unit, so overlap is an `and` of bit masks.

use smallvec::SmallVec;
use std::ops::Range;

/// The few units of one location, as masks of 64 units each.
///
/// Invariant: the words are sorted and distinct, and no mask is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegUnits(SmallVec<[(u32, u64); 2]>);

impl RegUnits {
    pub(super) fn insert(&mut self, units: Range<u32>) {
        let mut next = units.start;
        while next < units.end {
            let len = (units.end - next).min(64 - next % 64);
            let (word, mask) = (next / 64, !0 >> (64 - len) << (next % 64));
            match self.0.binary_search_by_key(&word, |&(word, _)| word) {
                Ok(index) => self.0[index].1 |= mask,
                Err(index) => self.0.insert(index, (word, mask)),
            }
            next += len;
        }
    }

    /// Each word's index with its mask: unit `u` is bit `u % 64` of word `u / 64`.
    pub(crate) fn words(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().map(|&(word, mask)| (word as usize, mask))
    }

    /// Each unit, in order.
    pub(crate) fn units(&self) -> impl Iterator<Item = usize> {
        self.words().flat_map(|(word, mask)| {
            let rest = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
            let bits = rest.take_while(|&rest| rest != 0);
            bits.map(move |rest| 64 * word + rest.trailing_zeros() as usize)
        })
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|a| other.0.iter().any(|b| a.0 == b.0 && a.1 & b.1 != 0))
    }
}

/// Any set of the units of one target. [`Machine::no_units`](super::Machine::no_units) makes one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct UnitSet(SmallVec<[u64; 12]>);

impl UnitSet {
    pub(super) fn empty(units: usize) -> Self {
        Self(SmallVec::from_elem(0, units.div_ceil(64)))
    }

    pub(crate) fn insert(&mut self, reg_units: &RegUnits) {
        reg_units.words().for_each(|(word, mask)| self.0[word] |= mask);
    }

    pub(crate) fn insert_word(&mut self, word: usize, mask: u64) {
        self.0[word] |= mask;
    }

    pub(crate) fn remove(&mut self, reg_units: &RegUnits) {
        reg_units.words().for_each(|(word, mask)| self.0[word] &= !mask);
    }

    pub(crate) fn overlaps(&self, reg_units: &RegUnits) -> bool {
        reg_units.words().any(|(word, mask)| self.0[word] & mask != 0)
    }

    pub(crate) fn covers(&self, reg_units: &RegUnits) -> bool {
        reg_units.words().all(|(word, mask)| mask & !self.0[word] == 0)
    }

    pub(crate) fn insert_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }

    pub(crate) fn remove_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, less)| *word &= !less);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub(crate) fn clear(&mut self) {
        self.0.fill(0);
    }
}
