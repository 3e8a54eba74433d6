//! Values that live in a particular register: those that the original names as `$r`, and the
//! entry values of the registers that it must preserve.
//!
//! Names overlap, so their bits are cut into pieces that every name has all of or none of. Each
//! piece is a value of its own, which can be saved and brought back.

use super::LiveValue;
use crate::allocate::machine::{Machine, RegUnits, UnitSet, run};
use regproof_verify::{BitRange, Function, Location, PReg, Span, Target};
use std::ops::Range;

/// Some bits that the original keeps in a particular register.
pub(crate) struct Piece {
    bits: Range<u64>,
    pub(crate) home: Location,
    /// The units that bringing it home changes.
    pub(crate) reg_units: RegUnits,
}

/// The pieces of a function: first those of names, then those that are preserved.
pub(crate) struct Pieces {
    pieces: Vec<Piece>,
    named: usize,
    first_value: usize,
}

impl Pieces {
    pub(super) fn new(
        target: &Target,
        machine: &Machine,
        function: &Function,
        names: &[PReg],
        reserved: &UnitSet,
    ) -> Self {
        let is_reserved = |reg: PReg| {
            target[reg].is_reserved()
                || reserved.overlaps(&machine.held_units(target, target.whole(reg)))
        };
        let kept: Vec<_> = names.iter().copied().filter(|&reg| !is_reserved(reg)).collect();
        let mut pieces = cut(target, machine, &kept, names, &is_reserved);
        let named = pieces.len();
        pieces.extend(cut(target, machine, &function.preserves, &function.preserves, &is_reserved));
        Self { pieces, named, first_value: function.vregs.len() }
    }

    pub(crate) fn len(&self) -> usize {
        self.pieces.len()
    }

    /// The piece that `value` is, unless it is a vreg.
    #[inline]
    pub(crate) fn get(&self, value: LiveValue) -> Option<&Piece> {
        self.pieces.get(value.index().checked_sub(self.first_value)?)
    }

    fn values(&self, indices: Range<usize>) -> impl Iterator<Item = (LiveValue, &Piece)> {
        indices.map(|index| (LiveValue::new(self.first_value + index), &self.pieces[index]))
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = (LiveValue, &Piece)> {
        self.values(0..self.named)
    }

    pub(crate) fn preserved(&self) -> impl Iterator<Item = (LiveValue, &Piece)> {
        self.values(self.named..self.len())
    }

    pub(crate) fn is_preserved(&self, value: LiveValue) -> bool {
        value.index() >= self.first_value + self.named
    }

    /// The pieces of names that lie wholly within `bits`.
    pub(super) fn named_within(&self, bits: Range<u64>) -> impl Iterator<Item = LiveValue> {
        let named = &self.pieces[..self.named];
        let first = named.partition_point(|piece| piece.bits.start < bits.start);
        let end = named.partition_point(|piece| piece.bits.end <= bits.end);
        self.values(first..end).map(|(value, _)| value)
    }
}

/// The bits of `regs` in order of address, cut wherever one of `edges` starts or ends.
fn cut(
    target: &Target,
    machine: &Machine,
    regs: &[PReg],
    edges: &[PReg],
    is_reserved: &impl Fn(PReg) -> bool,
) -> Vec<Piece> {
    let spans = edges.iter().flat_map(|&reg| [target[reg].occupied(), target[reg].written()]);
    let mut cuts: Vec<_> = spans.flatten().flat_map(|span| [span.start(), span.end()]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let mut parts = Vec::new();
    for &reg in regs {
        for span in target[reg].occupied() {
            let rest = &cuts[cuts.partition_point(|&cut| cut < span.start())..];
            let inside = rest.array_windows().take_while(|[_, end]| *end <= span.end());
            parts.extend(inside.map(|&[start, end]| (start..end, reg)));
        }
    }
    // Of the registers that have a piece, the narrowest gives it the best name.
    parts.sort_unstable_by_key(|(bits, reg)| (bits.start, target[*reg].width(), *reg));
    parts.dedup_by_key(|(bits, _)| bits.start);
    let pieces = parts.into_iter().filter_map(|(bits, reg)| {
        let root = machine.root_at(target, bits.start);
        let is_exact = target[reg].written().iter().map(run).eq([bits.clone()]);
        let holder = if is_exact || is_reserved(root) { reg } else { root };
        let home = Location::in_register(holder, bits_within(target[holder].spans(), &bits)?)?;
        Some(Piece { bits, home, reg_units: machine.written_units(target, home).into_owned() })
    });
    pieces.collect()
}

/// Which bits of a register with these `spans` lie at the addresses `bits`.
fn bits_within(spans: &[Span], bits: &Range<u64>) -> Option<BitRange> {
    let index = spans.iter().position(|span| run(span).contains(&bits.start))?;
    let below: u64 = spans[..index].iter().map(|span| span.end() - span.start()).sum();
    let lo = below + bits.start - spans[index].start();
    BitRange::new(lo as u32, (lo + bits.end - bits.start) as u32)
}
