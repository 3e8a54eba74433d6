//! The frame of one case: its reserved locals, and the slots of arguments on the stack.
//!
//! Invariant: no slot overlaps a local, and in a lowered function both stay clear of a window of
//! bytes that the frame register reaches.

use super::dice::Dice;
use super::palette::Palette;
use crate::Feature::*;
use crate::Features;
use regproof_verify::{Function, Location, Target};

/// The bytes of the largest local.
const LARGEST_LOCAL: i32 = 1 << 20;

#[derive(Default)]
pub(super) struct Frame {
    first_slot: i32,
    stride: i32,
    /// The number of classes that each have slots of their own; 1 if all share.
    columns: i32,
    /// The row of a call's first argument. At 0, calls overwrite the function's own arguments.
    pub(super) outgoing_row: u32,
}

impl Frame {
    /// Lays the frame out, and writes its locals into `function`.
    pub(super) fn choose(
        dice: &mut Dice,
        target: &Target,
        on: Features,
        palette: &Palette,
        function: &mut Function,
    ) -> Self {
        function.pushes = function.lowered && on.has(Pushes);
        let bytes = |bits: u32| bits.div_ceil(8).next_power_of_two() as i32;
        let stride = palette.pools.iter().map(|pool| bytes(pool.width)).max().unwrap_or(1);
        let mut reserve = |start: i32, len: i32| {
            let local = Location::frame(start, 8 * len as u32);
            function.reserved.extend(local.filter(|_| on.has(ReservedFrame)));
        };
        let end_of_locals = match target.frame_base().filter(|_| function.lowered) {
            Some(base) => {
                let (low, end) = (*base.displacements.start(), base.displacements.end() + 1);
                // Room for two borrowed registers, however wide.
                let helpers = palette.helpers.iter().map(|&reg| bytes(target[reg].width()));
                let widest = helpers.fold(stride, i32::max);
                let window = if widest > 32 { 256 + 2 * widest } else { 256 };
                let start = (end - window).clamp(low, 0);
                let window_end = end.min(start + window);
                let beyond = dice.one_of([0, 64, 4096, 70_000]);
                let above = (end - window_end + beyond).min(LARGEST_LOCAL);
                let below = (start - low + beyond).min(LARGEST_LOCAL);
                reserve(window_end, above);
                // A push needs the bytes below the frame register.
                if dice.chance(70) && !on.has(Pushes) {
                    reserve(start - below, below);
                }
                window_end + above
            }
            None if on.has(ReservedFrame) => {
                let (start, len) = (dice.one_of([0, 8, 3, 16]), dice.one_of([8, 4, 24, 1, 100]));
                reserve(start, len);
                if dice.chance(40) {
                    reserve(-start - len, len);
                }
                start + len
            }
            None => 0,
        };
        Self {
            first_slot: (end_of_locals + stride - 1) / stride * stride,
            stride,
            columns: if on.has(OverlappingClasses) { 1 } else { palette.vreg_pools.max(1) as i32 },
            outgoing_row: dice.one_of([4, 0]),
        }
    }

    /// The slot in `row` for a value of `pool`. Slots in different rows never overlap.
    pub(super) fn slot(&self, row: u32, pool: usize, width: u32) -> Option<Location> {
        let index = row as i32 * self.columns + pool as i32 % self.columns;
        Location::frame(self.first_slot + index * self.stride, width)
    }
}
