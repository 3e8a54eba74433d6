//! Points in the function, once its blocks are laid out in a line.

use std::ops::Range;

/// One of the four moments of an instruction, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The gap before it, where moves go. A block's first such moment is its entry.
    Before,
    /// It reads its inputs.
    Read,
    /// It loses its clobbers.
    Clobber,
    /// It writes its results. A terminator's is its block's exit.
    Write,
}

/// A moment of an instruction: four times the instruction's number, plus the [`Phase`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Pos(pub(crate) u32);

impl Pos {
    pub(crate) fn new(inst: usize, phase: Phase) -> Self {
        Self(4 * inst as u32 + phase as u32)
    }

    /// The gap before instruction number `inst`.
    pub(crate) fn before(inst: usize) -> Self {
        Self::new(inst, Phase::Before)
    }

    /// The number of its instruction, in the linear order.
    pub(crate) fn inst(self) -> usize {
        self.0 as usize / 4
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The positions from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Interval {
    pub(crate) start: Pos,
    pub(crate) end: Pos,
}

impl Interval {
    pub(crate) fn new(start: Pos, end: Pos) -> Self {
        Self { start, end }
    }

    /// Every moment of these instructions.
    pub(crate) fn of_insts(insts: &Range<usize>) -> Self {
        Self::new(Pos::before(insts.start), Pos::before(insts.end))
    }

    pub(crate) fn contains(self, pos: Pos) -> bool {
        self.start <= pos && pos < self.end
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        (self.start < other.end) & (other.start < self.end)
    }
}
