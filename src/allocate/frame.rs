//! Hands out frame bytes that nothing else uses, aligned and within bounds.

use super::moves::{Loc, Store};
use crate::Refusal;
use regproof_verify::limits::MAX_FRAME_OFFSET;
use regproof_verify::{Function, Location, Operand, Target};
use std::ops::Range;

/// The free part of a frame. Bytes are handed out upwards, and never twice.
pub(super) struct Frame<'a> {
    target: &'a Target,
    /// What is left.
    room: Range<i64>,
    /// The bytes to step over, the lowest start last.
    taken: Vec<Range<i64>>,
}

/// The bytes of `location`, if it is in the frame.
pub(super) fn bytes_of(location: Location) -> Option<Range<i64>> {
    let start = i64::from(location.frame_offset()?);
    Some(start..start + i64::from(location.width().div_ceil(8)))
}

/// The frame bytes that `function` names, in no order, each time that it does.
pub(super) fn named_bytes(function: &Function) -> Vec<Range<i64>> {
    let params = function.params.iter().map(|param| param.location);
    let mut bytes: Vec<_> =
        params.chain(function.reserved.iter().copied()).filter_map(bytes_of).collect();
    for (_, inst) in function.insts() {
        let fixed = inst.operands().filter_map(|operand| operand.as_virtual()?.constraints.fixed);
        let placed = inst.operands().filter_map(Operand::location);
        bytes.extend(fixed.chain(placed).chain(inst.clobbers.iter().copied()).filter_map(bytes_of));
    }
    bytes
}

fn bounds(function: &Function) -> Range<i64> {
    let bounds = function.frame.clone().unwrap_or(-MAX_FRAME_OFFSET..MAX_FRAME_OFFSET);
    bounds.start.into()..bounds.end.into()
}

impl<'a> Frame<'a> {
    fn new(target: &'a Target, room: Range<i64>, mut taken: Vec<Range<i64>>) -> Self {
        taken.sort_unstable_by_key(|bytes| std::cmp::Reverse(bytes.start));
        Self { target, room, taken }
    }

    /// The spill area, which lies above the function's own bytes as it would above its locals.
    pub(super) fn spill_area(
        target: &'a Target,
        function: &Function,
        mut taken: Vec<Range<i64>>,
    ) -> Self {
        let mut room = bounds(function);
        if function.frame.is_none() {
            let ends = taken.iter().map(|bytes| bytes.end);
            room.start = ends.filter(|&end| end < room.end / 2).fold(0, i64::max);
        }
        if let Some(base) = target.frame_base().filter(|_| function.lowered) {
            // Lowering may need to save two address registers, and whatever they stop over at.
            let mut near = Frame::within_reach(target, function, taken.clone());
            let first = near.room.start;
            let stops = target.registers().filter(|&reg| target[reg].lanes().is_some());
            let stop = stops.map(|reg| target[reg].width()).take(1);
            let widths = [target[base.register].width(); 3].into_iter().chain(stop);
            let last = widths.filter_map(|width| near.allocate(width).ok()).last();
            taken.extend(last.map(|last| first..(last.start + i64::from(last.width) + 7) / 8));
        }
        Self::new(target, room, taken)
    }

    /// The bytes that the frame register reaches without help.
    pub(super) fn within_reach(
        target: &'a Target,
        function: &Function,
        taken: Vec<Range<i64>>,
    ) -> Self {
        let mut room = bounds(function);
        if let Some(base) = target.frame_base() {
            // A reach may span the whole frame, and bytes close to the base read better.
            room.start = room.start.max((*base.displacements.start()).max(-4096).into());
            room.end = room.end.min(i64::from(*base.displacements.end()) + 1);
        }
        Self::new(target, room, taken)
    }

    pub(super) fn allocate(&mut self, width: u32) -> Result<Loc, Refusal> {
        self.allocate_aligned(width, self.target.slot_alignment(width))
    }

    pub(super) fn allocate_aligned(&mut self, width: u32, alignment: u32) -> Result<Loc, Refusal> {
        let mut start = self.room.start;
        let mut obstacles = self.taken.len();
        let end = loop {
            start += (-start).rem_euclid(alignment.into());
            let end = start + i64::from(width.div_ceil(8));
            match self.taken[..obstacles].last().filter(|bytes| bytes.start < end) {
                Some(bytes) => (start, obstacles) = (start.max(bytes.end), obstacles - 1),
                None => break end,
            }
        };
        if end > self.room.end {
            return Err(Refusal::new("the frame has no room left"));
        }
        self.taken.truncate(obstacles);
        self.room.start = end;
        Ok(Loc { store: Store::Frame, start: 8 * start, width })
    }
}
