//! Storage that remembers all that it has ever held.
//!
//! Invariant: every bit that was ever touched has exactly one segment at each moment. A segment is
//! cut lengthwise when only some of its bits are overwritten, so it always ends as a whole.

use super::values::ValueId;
use regproof_verify::VReg;
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::Range;

/// Some bits in a row of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Part {
    pub(crate) value: ValueId,
    pub(crate) lo: u64,
    pub(crate) len: u64,
}

impl Part {
    pub(super) fn overlaps(self, other: Self) -> bool {
        self.value == other.value && self.lo < other.lo + other.len && other.lo < self.lo + self.len
    }

    pub(super) fn has(self, other: Self) -> bool {
        self.value == other.value
            && self.lo <= other.lo
            && other.lo + other.len <= self.lo + self.len
    }
}

/// A part on its way from one place to another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub(crate) part: Part,
    /// The address that it was copied from.
    pub(crate) from: Option<u64>,
    /// The vreg that the listing last knew it as: a hint for [`Names`](super::Names), no more.
    pub(crate) name: Option<VReg>,
}

impl Piece {
    pub(super) fn new(value: ValueId, lo: u64, len: u64) -> Self {
        Self { part: Part { value, lo, len }, from: None, name: None }
    }

    fn bits(self, skip: u64, len: u64) -> Self {
        let part = Part { lo: self.part.lo + skip, len, ..self.part };
        Self { part, from: self.from.map(|from| from + skip), ..self }
    }
}

/// The bits `wanted` of the value that `pieces` make up, as far as it has them.
pub(super) fn bits_of(pieces: &[Piece], wanted: Range<u64>) -> Vec<Piece> {
    let mut position = 0;
    let within = pieces.iter().filter_map(|piece| {
        let lo = position;
        position += piece.part.len;
        let (start, end) = (wanted.start.max(lo), wanted.end.min(position));
        (start < end).then(|| piece.bits(start - lo, end - start))
    });
    within.collect()
}

/// The number of a write, in the order in which a trace makes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WriteId(pub(super) usize);

impl WriteId {
    /// The one that stands for all that happened before the function started.
    pub(super) const BEFORE_ENTRY: Self = Self(0);
}

/// One stay of some bits in one place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub(crate) at: u64,
    pub(crate) piece: Piece,
    pub(crate) start: WriteId,
    pub(crate) end: Option<WriteId>,
}

impl Segment {
    pub(crate) fn range(&self) -> Range<u64> {
        self.at..self.at + self.piece.part.len
    }

    /// The same stay, for the one bit at `address`.
    pub(super) fn bit_at(&self, address: u64) -> Option<Self> {
        let piece = || self.piece.bits(address - self.at, 1);
        self.range().contains(&address).then(|| Self { at: address, piece: piece(), ..*self })
    }

    /// The same stay, for the one bit of a value, if it holds that.
    pub(super) fn holding(&self, bit: Part) -> Option<Self> {
        let part = self.piece.part;
        self.bit_at(part.has(bit).then(|| self.at + (bit.lo - part.lo))?)
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) segments: Vec<Segment>,
    /// Those that have not ended, by address.
    current: BTreeMap<u64, usize>,
}

impl Ledger {
    pub(super) fn current(&self) -> impl Iterator<Item = &Segment> {
        self.current.values().map(|&index| &self.segments[index])
    }

    fn index_at(&self, address: u64) -> Option<usize> {
        let (_, &index) = self.current.range(..=address).next_back()?;
        self.segments[index].range().contains(&address).then_some(index)
    }

    fn begin(&mut self, segment: Segment) -> usize {
        self.current.insert(segment.at, self.segments.len());
        self.segments.push(segment);
        self.segments.len() - 1
    }

    /// The current segments that cover `range`. Untouched bits get one with their entry value.
    fn covering(&mut self, range: &Range<u64>) -> Vec<usize> {
        let (mut found, mut at) = (Vec::new(), range.start);
        while at < range.end {
            let index = self.index_at(at).unwrap_or_else(|| {
                let end = self.current.range(at..range.end).next().map_or(range.end, |it| *it.0);
                let piece = Piece::new(ValueId::ENTRY, at, end - at);
                self.begin(Segment { at, piece, start: WriteId::BEFORE_ENTRY, end: None })
            });
            at = self.segments[index].range().end;
            found.push(index);
        }
        found
    }

    fn cut(&mut self, address: u64) {
        let Some(index) = self.index_at(address) else { return };
        let whole = self.segments[index];
        let (below, above) = (address - whole.at, whole.range().end - address);
        if below > 0 {
            self.segments[index].piece.part.len = below;
            self.begin(Segment { at: address, piece: whole.piece.bits(below, above), ..whole });
        }
    }

    /// The present stay of the bit at `address`.
    pub(super) fn bit_at(&mut self, address: u64) -> Option<Segment> {
        let index = self.covering(&(address..address + 1))[0];
        self.segments[index].bit_at(address)
    }

    /// Each bit of `ranges`, if it is the same from after the write `first` until after `last`.
    pub(super) fn bits_throughout(
        &self,
        ranges: &[Range<u64>],
        first: WriteId,
        last: WriteId,
    ) -> Vec<Option<Part>> {
        let lasts = |it: &&Segment| it.start <= first && it.end.is_none_or(|end| end > last);
        let mut bits = Vec::new();
        for range in ranges {
            let base = bits.len();
            bits.resize(base + (range.end - range.start) as usize, None);
            for stay in self.segments.iter().filter(lasts) {
                for at in range.start.max(stay.at)..range.end.min(stay.range().end) {
                    let bit = stay.piece.bits(at - stay.at, 1).part;
                    bits[base + (at - range.start) as usize] = Some(bit);
                }
            }
        }
        bits
    }

    pub(super) fn read(&mut self, ranges: &[Range<u64>]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for range in ranges {
            for index in self.covering(range) {
                let held = &self.segments[index];
                let (start, end) = (range.start.max(held.at), range.end.min(held.range().end));
                let piece = held.piece.bits(start - held.at, end - start);
                pieces.push(Piece { from: Some(start), ..piece });
            }
        }
        pieces
    }

    /// Puts `pieces` in `range`, which is as wide as they are.
    pub(super) fn write(&mut self, range: &Range<u64>, pieces: &[Piece], write: WriteId) {
        self.cut(range.start);
        self.cut(range.end);
        for index in self.covering(range) {
            self.segments[index].end = Some(write);
            self.current.remove(&self.segments[index].at);
        }
        let mut at = range.start;
        for &piece in pieces {
            self.begin(Segment { at, piece, start: write, end: None });
            at += piece.part.len;
        }
    }

    /// Leaves garbage in `range`. Where there is garbage already, the first loss stays on record.
    pub(super) fn lose(&mut self, range: &Range<u64>, write: WriteId) {
        if self.read(std::slice::from_ref(range)).iter().any(|it| it.part.value != ValueId::GARBAGE)
        {
            self.write(range, &[Piece::new(ValueId::GARBAGE, 0, range.end - range.start)], write);
        }
    }

    /// Calls what is in `range` by the name of `vreg` from now on, if it is a part of `value`.
    pub(super) fn rename(&mut self, range: &Range<u64>, value: &[Piece], vreg: VReg) {
        for index in self.covering(range) {
            let piece = &mut self.segments[index].piece;
            if value.iter().any(|own| own.part.has(piece.part)) {
                piece.name = Some(vreg);
            }
        }
    }
}
