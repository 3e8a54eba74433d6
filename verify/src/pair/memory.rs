//! Cuts addressed storage into variables, wherever a range that the programs name starts or ends.
//!
//! Invariant: two places share a bit of a variable exactly where they shared an address.

use super::{Pair, Piece, Place, Source, Variable};
use crate::limits::MAX_WIDTH;
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Default)]
pub(super) struct Memory {
    pub(super) ranges: Vec<Range<i64>>,
    pub(super) places: FxHashMap<(i64, u32), Place>,
}

impl Memory {
    /// The addresses that `piece` reads, if it is in memory.
    fn addresses(&self, piece: Piece) -> Option<Range<i64>> {
        let Source::Memory(range) = piece.source else { return None };
        let start = self.ranges[range as usize].start + i64::from(piece.lo);
        Some(start..start + i64::from(if piece.repeated { 1 } else { piece.len }))
    }

    /// None if the ranges overlap so much that their pieces would not fit in memory.
    pub(super) fn cut(&self, pair: &mut Pair) -> Option<()> {
        const MOST_PIECES: usize = 1 << 26;
        if self.ranges.is_empty() {
            return Some(());
        }
        // A range that is wider than any value can only be made undefined. It counts where a part
        // of it is read, and needs no variables elsewhere.
        let narrow = |range: &Range<i64>| range.end - range.start <= MAX_WIDTH.into();
        let slices = pair.pieces.iter().filter(|piece| match piece.source {
            Source::Memory(range) => !narrow(&self.ranges[range as usize]),
            _ => false,
        });
        let slices = slices.filter_map(|&piece| self.addresses(piece));
        let named = self.ranges.iter().cloned().chain(slices);
        let mut cuts: Vec<i64> = named.flat_map(|range| [range.start, range.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut cells = Vec::new();
        for &[start, end] in cuts.array_windows() {
            if end.abs_diff(start) <= MAX_WIDTH.into() {
                let variable = Variable::new(pair.variables.len());
                pair.variables.push(((end - start) as u16, true));
                pair.addresses.push((variable, start));
                cells.push((start..end, variable));
            }
        }

        let uncut = std::mem::take(&mut pair.pieces);
        for (run, _) in &mut pair.compounds {
            let start = pair.pieces.len() as u32;
            for &piece in &uncut[run.start as usize..run.end as usize] {
                let Some(wanted) = self.addresses(piece) else {
                    pair.pieces.push(piece);
                    continue;
                };
                let first = cells.partition_point(|(cell, _)| cell.end <= wanted.start);
                let met = cells[first..].iter().take_while(|(cell, _)| cell.start < wanted.end);
                pair.pieces.extend(met.map(|(cell, variable)| {
                    let (from, to) = (cell.start.max(wanted.start), cell.end.min(wanted.end));
                    let len = if piece.repeated { piece.len } else { (to - from) as u32 };
                    let (source, lo) = (Source::Variable(*variable), (from - cell.start) as u32);
                    Piece { source, lo, len, ..piece }
                }));
            }
            *run = start..Some(pair.pieces.len()).filter(|&end| end <= MOST_PIECES)? as u32;
        }
        name_whole_variables(pair);
        Some(())
    }
}

/// Most slots end up as one variable, which is quicker to read and write than a list of pieces.
fn name_whole_variables(pair: &mut Pair) {
    let simplest = pair.compounds.iter().enumerate().map(|(index, (run, _))| {
        match pair.pieces[run.start as usize..run.end as usize] {
            [Piece { source: Source::Variable(variable), len, repeated: false, .. }]
                if len == pair.variable_width(variable) =>
            {
                Place(variable.0)
            }
            _ => Place(Place::COMPOUND | index as u32),
        }
    });
    let simplest: Vec<Place> = simplest.collect();
    let operands = pair.programs.iter_mut().flat_map(|program| &mut program.operands);
    for operand in operands.filter(|operand| operand.as_variable().is_none()) {
        *operand = simplest[operand.compound_index()];
    }
}
