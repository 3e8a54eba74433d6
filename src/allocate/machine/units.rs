//! Register units: the smallest runs of bits that no register of a target cuts in two.
//!
//! Two registers overlap exactly if they share a unit, so overlap is an `and` of bit masks.

use smallvec::SmallVec;
use std::ops::Range;

/// The few units of one location, as masks of 64 units each. Nearly all need one such word.
///
/// Invariant: the words are sorted and distinct, and no mask is zero but the first of an empty set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegUnits {
    first: (u32, u64),
    rest: Vec<(u32, u64)>,
}

impl RegUnits {
    pub(crate) const NONE: &'static Self = &Self { first: (0, 0), rest: Vec::new() };

    pub(super) fn insert(&mut self, units: Range<u32>) {
        let mut next = units.start;
        while next < units.end {
            let len = (units.end - next).min(64 - next % 64);
            let (word, mask) = (next / 64, !0 >> (64 - len) << (next % 64));
            if self.first.1 == 0 || self.first.0 == word {
                self.first = (word, self.first.1 | mask);
            } else if word < self.first.0 {
                self.rest.insert(0, std::mem::replace(&mut self.first, (word, mask)));
            } else {
                match self.rest.binary_search_by_key(&word, |&(word, _)| word) {
                    Ok(index) => self.rest[index].1 |= mask,
                    Err(index) => self.rest.insert(index, (word, mask)),
                }
            }
            next += len;
        }
    }

    /// Each word's index with its mask: unit `u` is bit `u % 64` of word `u / 64`.
    #[inline]
    pub(crate) fn words(&self) -> impl Iterator<Item = (usize, u64)> {
        let all = std::iter::once(&self.first).chain(&self.rest);
        all.map(|&(word, mask)| (word as usize, mask))
    }

    /// Its units in one word.
    #[inline]
    pub(crate) fn mask(&self, word: usize) -> u64 {
        match self.first.0 as usize == word {
            true => self.first.1,
            false => self.rest.iter().find(|it| it.0 as usize == word).map_or(0, |it| it.1),
        }
    }

    /// Whether any word passes `test`. A plain loop is quicker here than a chain of iterators.
    #[inline]
    pub(crate) fn any(&self, mut test: impl FnMut(usize, u64) -> bool) -> bool {
        let first = test(self.first.0 as usize, self.first.1);
        if self.rest.is_empty() {
            return first;
        }
        first || self.rest.iter().any(|&(word, mask)| test(word as usize, mask))
    }

    #[inline]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize, u64)) {
        visit(self.first.0 as usize, self.first.1);
        self.rest.iter().for_each(|&(word, mask)| visit(word as usize, mask));
    }

    /// Each unit, in order.
    pub(crate) fn units(&self) -> impl Iterator<Item = usize> {
        self.words().flat_map(|(word, mask)| {
            let rest = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
            let bits = rest.take_while(|&rest| rest != 0);
            bits.map(move |rest| 64 * word + rest.trailing_zeros() as usize)
        })
    }

    #[inline]
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.any(|word, mask| other.mask(word) & mask != 0)
    }
}

/// Any set of the units of one target. [`Machine::no_units`](super::Machine::no_units) makes one.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct UnitSet(SmallVec<[u64; 12]>);

/// `SmallVec` would clone word by word.
impl Clone for UnitSet {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl UnitSet {
    pub(super) fn empty(units: usize) -> Self {
        Self(SmallVec::from_elem(0, units.div_ceil(64).max(1)))
    }

    /// Unit `u` is bit `u % 64` of word `u / 64`.
    #[inline]
    pub(crate) fn words(&self) -> &[u64] {
        &self.0
    }

    /// Becomes the set with these [`words`](Self::words).
    #[inline]
    pub(crate) fn assign(&mut self, words: &[u64]) {
        match (&mut *self.0, words) {
            ([own], [word]) => *own = *word,
            (own, _) => own.copy_from_slice(words),
        }
    }

    #[inline]
    pub(crate) fn insert(&mut self, reg_units: &RegUnits) {
        reg_units.for_each(|word, mask| self.0[word] |= mask);
    }

    /// Inserts many, most of which lie in the same word as the one before.
    #[inline]
    pub(crate) fn insert_each<'a>(&mut self, each: impl Iterator<Item = &'a RegUnits>) {
        let (mut current, mut gathered) = (0, 0);
        for units in each {
            let (word, mask) = units.first;
            if (word != current) & (mask != 0) | !units.rest.is_empty() {
                self.0[current as usize] |= std::mem::take(&mut gathered);
                self.insert(units);
                current = word;
            }
            gathered |= mask;
        }
        self.0[current as usize] |= gathered;
    }

    /// The same, for masks of one word each.
    #[inline]
    pub(crate) fn insert_words(&mut self, each: impl Iterator<Item = (usize, u64)>) {
        let (mut current, mut gathered) = (0, 0);
        for (word, mask) in each {
            if word != current {
                self.0[std::mem::replace(&mut current, word)] |= std::mem::take(&mut gathered);
            }
            gathered |= mask;
        }
        self.0[current] |= gathered;
    }

    #[inline]
    pub(crate) fn insert_word(&mut self, word: usize, mask: u64) {
        self.0[word] |= mask;
    }

    #[inline]
    pub(crate) fn remove(&mut self, reg_units: &RegUnits) {
        reg_units.for_each(|word, mask| self.0[word] &= !mask);
    }

    #[inline]
    pub(crate) fn overlaps(&self, reg_units: &RegUnits) -> bool {
        reg_units.any(|word, mask| self.0[word] & mask != 0)
    }

    pub(crate) fn covers(&self, reg_units: &RegUnits) -> bool {
        reg_units.words().all(|(word, mask)| mask & !self.0[word] == 0)
    }

    #[inline]
    pub(crate) fn insert_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }

    pub(crate) fn remove_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, less)| *word &= !less);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        match &mut *self.0 {
            [word] => *word = 0,
            words => words.fill(0),
        }
    }
}
