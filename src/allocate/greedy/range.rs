//! The live range: what the queue holds, and what is given one register or none.

use crate::allocate::problem::{Interval, LiveValue, Phase, Pos, Problem};
use regproof_verify::{ClassId, PReg};
use smallvec::SmallVec;

/// Added to each size, in positions, so that among short ranges the number of uses counts for
/// more than an accident of length.
const SIZE_BIAS: f32 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RangeId(u32);

impl RangeId {
    pub(super) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a range may still try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// It may evict lighter ranges.
    New,
    /// It found nothing to evict, and is split at its next turn.
    Waiting,
    /// One instruction's use. It may evict a range of any other stage, and is never evicted.
    SingleUse,
    /// It has no use that needs a register, and takes one only if that is left over.
    Gap,
}

/// Some positions at which one value is live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Segment {
    pub(super) during: Interval,
    pub(super) value: LiveValue,
}

impl Segment {
    /// When it needs its register. A value that changes register within an instruction is moved
    /// before it, so a segment that starts once the inputs are read needs its register for them too.
    pub(super) fn occupied(&self) -> Interval {
        let Interval { start, end } = self.during;
        let is_moved_in = start == Pos::new(start.inst(), Phase::Clobber);
        Interval::new(if is_moved_in { Pos::new(start.inst(), Phase::Read) } else { start }, end)
    }
}

/// An operand, a parameter or a block argument that is cheaper if its value is in a register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    pub(super) pos: Pos,
    /// What it costs otherwise, in loads and in stores.
    pub(super) loads: f32,
    pub(super) stores: f32,
    /// Whether the register is needed until the results are written.
    pub(super) lasts: bool,
    /// Whether, if the value is spilled, a register must still be found for the operand.
    pub(super) needs_temporary: bool,
    pub(super) class: Option<ClassId>,
}

/// A move at `pos` that disappears if the range is given the right register.
#[derive(Clone, Copy, Debug)]
pub(super) struct CopyHint {
    pub(super) pos: Pos,
    pub(super) partner: Partner,
    pub(super) frequency: u64,
}

/// The other side of a move.
#[derive(Clone, Copy, Debug)]
pub(super) enum Partner {
    Register(PReg),
    /// Whichever register this value has at that position.
    LiveValue(LiveValue, Pos),
}

/// Invariant: segments, demands and copy hints are each in order of position, and no two segments
/// overlap. Every demand and copy hint lies within a segment.
#[derive(Debug)]
pub(super) struct LiveRange {
    pub(super) segments: SmallVec<[Segment; 2]>,
    pub(super) demands: SmallVec<[Demand; 3]>,
    pub(super) copy_hints: Vec<CopyHint>,
    /// The class of its values.
    pub(super) class: ClassId,
    /// The subclass that meets the class constraints of its demands, as far as one can.
    pub(super) narrowed: ClassId,
    /// The same for all ranges that are cut from one.
    pub(super) family: usize,
    pub(super) stage: Stage,
    /// How many region splits lie behind it.
    pub(super) region_splits: u8,
    /// It can be evicted only by a range with a higher number, and then takes that number.
    pub(super) cascade: u32,
    /// What spilling it would cost, for each position that this would set free.
    pub(super) weight: f32,
    pub(super) reg: Option<PReg>,
}

impl LiveRange {
    pub(super) fn empty(class: ClassId, family: usize) -> Self {
        Self {
            segments: SmallVec::new(),
            demands: SmallVec::new(),
            copy_hints: Vec::new(),
            class,
            narrowed: class,
            family,
            stage: Stage::New,
            region_splits: 0,
            cascade: 0,
            weight: 0.0,
            reg: None,
        }
    }

    /// A copy. `SmallVec` would clone item by item.
    pub(super) fn duplicate(&self) -> Self {
        Self {
            segments: SmallVec::from_slice(&self.segments),
            demands: SmallVec::from_slice(&self.demands),
            copy_hints: self.copy_hints.clone(),
            ..*self
        }
    }

    /// From its first position to its last. It must have a segment.
    pub(super) fn extent(&self) -> Interval {
        let last = self.segments.len() - 1;
        Interval::new(self.segments[0].during.start, self.segments[last].during.end)
    }

    /// How many positions it is live at.
    pub(super) fn size(&self) -> u32 {
        self.segments.iter().map(|segment| segment.during.end.0 - segment.during.start.0).sum()
    }

    pub(super) fn is_local(&self, problem: &Problem) -> bool {
        let extent = self.extent();
        extent.end <= problem[problem.block_at(extent.start)].interval().end
    }

    /// Sets its stage and weight from its demands. A gap comes with what it saves as its weight.
    pub(super) fn weigh(&mut self) {
        if self.demands.is_empty() {
            self.stage = Stage::Gap;
        }
        let cost: f32 = self.demands.iter().map(|demand| demand.loads + demand.stores).sum();
        self.weight = match self.stage {
            Stage::SingleUse => f32::INFINITY,
            Stage::Gap => self.weight / (self.size() as f32 + SIZE_BIAS),
            Stage::New | Stage::Waiting => cost / (self.size() as f32 + SIZE_BIAS),
        };
    }
}
