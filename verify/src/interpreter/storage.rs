//! The registers and frame of a running program, in words that exist once they are touched.

use super::value::RunValue;
use super::world::World;
use crate::bits::low_mask;
use crate::{Bits, Span};
use rustc_hash::FxHashMap;

/// The words that `span` touches: each one's index, the first bit in it, and how many.
fn fields(span: Span) -> impl Iterator<Item = (u64, u32, u32)> {
    (span.start / 64..span.end.div_ceil(64)).map(move |index| {
        let (start, end) = (span.start.max(64 * index), span.end.min(64 * index + 64));
        (index, (start % 64) as u32, (end - start) as u32)
    })
}

/// Storage in which every bit has a value. A word that was never written has its entry value.
#[derive(Clone, Default)]
pub(super) struct Storage(FxHashMap<u64, u64>);

impl Storage {
    fn word(&self, world: &World, index: u64) -> u64 {
        self.0.get(&index).copied().unwrap_or_else(|| world.word(index))
    }

    pub(super) fn read(&self, world: &World, span: Span) -> Bits {
        if span.start % 64 + u64::from(span.len()) <= 64 {
            return Bits::from_u64(
                span.len(),
                self.word(world, span.start / 64) >> (span.start % 64),
            );
        }
        let mut bits = Bits::zero(span.len());
        let mut at = 0;
        for (index, lo, len) in fields(span) {
            bits.set_field(at, len, self.word(world, index) >> lo);
            at += len;
        }
        bits
    }

    /// Writes `span` with what `source` gives for each field, from the field's position in the span.
    pub(super) fn write(&mut self, world: &World, span: Span, mut source: impl FnMut(u32) -> u64) {
        let mut at = 0;
        for (index, lo, len) in fields(span) {
            let mask = low_mask(len) << lo;
            let kept = if len == 64 { 0 } else { self.word(world, index) & !mask };
            self.0.insert(index, kept | source(at) << lo & mask);
            at += len;
        }
    }
}

/// The registers as the original sees them through `$name`.
#[derive(Default)]
pub(super) struct NamedStorage(FxHashMap<u64, RunValue>);

impl NamedStorage {
    fn word(&mut self, world: &World, on_entry: &Storage, index: u64) -> &mut RunValue {
        self.0
            .entry(index)
            .or_insert_with(|| Bits::from_u64(64, on_entry.word(world, index)).into())
    }

    pub(super) fn read(&mut self, world: &World, on_entry: &Storage, span: Span) -> RunValue {
        if span.start % 64 + u64::from(span.len()) <= 64 {
            let word = self.word(world, on_entry, span.start / 64);
            return word.extract((span.start % 64) as u32, span.len());
        }
        let mut value = RunValue::undefined(span.len());
        let mut at = 0;
        for (index, lo, len) in fields(span) {
            value.insert(at, &self.word(world, on_entry, index).extract(lo, len));
            at += len;
        }
        value
    }

    pub(super) fn write(
        &mut self,
        world: &World,
        on_entry: &Storage,
        span: Span,
        value: &RunValue,
    ) {
        let mut at = 0;
        for (index, lo, len) in fields(span) {
            self.word(world, on_entry, index).insert(lo, &value.extract(at, len));
            at += len;
        }
    }
}
