//! Values of the original, some of whose bits may be open.
//!
//! An undefined bit may be anything at each read. A removed instruction with undefined inputs
//! gives *chosen* bits: one may be anything at its first read, and must be the same from then on.
//! That grants the original more freedom than it has, so a difference is always a real one.

use crate::Bits;

/// A chosen bit, by its index among a run's choices.
pub(super) type Choice = u32;

#[derive(Clone, Debug)]
pub(super) struct RunValue {
    /// Under an open bit, this has some junk.
    pub(super) bits: Bits,
    /// Which bits are undefined or chosen.
    pub(super) open: Bits,
    /// The chosen bits, by position.
    pub(super) chosen: Vec<(u32, Choice)>,
}

impl From<Bits> for RunValue {
    fn from(bits: Bits) -> Self {
        Self { open: Bits::zero(bits.width()), bits, chosen: Vec::new() }
    }
}

impl RunValue {
    pub(super) fn undefined(width: u32) -> Self {
        Self { bits: Bits::zero(width), open: Bits::ones(width), chosen: Vec::new() }
    }

    pub(super) fn width(&self) -> u32 {
        self.bits.width()
    }

    /// `len` bits from `lo` up, with zeros past the width.
    pub(super) fn extract(&self, lo: u32, len: u32) -> Self {
        let within = self.chosen.iter().filter(|(position, _)| (lo..lo + len).contains(position));
        Self {
            bits: self.bits.extract(lo, len),
            open: self.open.extract(lo, len),
            chosen: within.map(|&(position, choice)| (position - lo, choice)).collect(),
        }
    }

    pub(super) fn insert(&mut self, at: u32, part: &Self) {
        self.bits.insert(at, &part.bits);
        self.open.insert(at, &part.open);
        self.chosen.retain(|(position, _)| !(at..at + part.width()).contains(position));
        self.chosen.extend(part.chosen.iter().map(|&(position, choice)| (at + position, choice)));
    }

    pub(super) fn sext(&self, width: u32) -> Self {
        let sign = self.chosen.iter().find(|&&(position, _)| position + 1 == self.width());
        let copies = sign
            .into_iter()
            .flat_map(|&(_, choice)| (self.width()..width).map(move |at| (at, choice)));
        let chosen = self.chosen.iter().copied().chain(copies).collect();
        Self { bits: self.bits.sext(width), open: self.open.sext(width), chosen }
    }
}

/// What each chosen bit has turned out to be.
#[derive(Default)]
pub(super) struct Choices(Vec<Option<bool>>);

impl Choices {
    /// A value with these bits, and a new choice wherever one is None.
    pub(super) fn value(&mut self, bits: &[Option<bool>]) -> RunValue {
        let width = bits.len() as u32;
        let unmade = (0..width).filter(|&index| bits[index as usize].is_none());
        let chosen: Vec<(u32, Choice)> = unmade.zip(self.0.len() as Choice..).collect();
        self.0.resize(self.0.len() + chosen.len(), None);
        RunValue {
            bits: Bits::from_fn(width, |index| bits[index as usize] == Some(true)),
            open: Bits::from_fn(width, |index| bits[index as usize].is_none()),
            chosen,
        }
    }

    /// Closes each chosen bit of `value` that has been made. With `found`, the others are made to
    /// match it first.
    pub(super) fn settle(&mut self, value: &mut RunValue, found: Option<&Bits>) {
        value.chosen.retain(|&(position, choice)| {
            let made = &mut self.0[choice as usize];
            *made = made.or(found.map(|found| found.bit(position)));
            if let Some(bit) = *made {
                value.bits.set_field(position, 1, bit.into());
                value.open.set_field(position, 1, 0);
            }
            made.is_none()
        });
    }
}
