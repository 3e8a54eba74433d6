//! Keeps a scalar from being loaded out of frame bytes that differ from lane to lane.
//!
//! Invariant: under a mask, the allocated program, like each dump, has a second copy of the frame, which holds what
//! was stored as a scalar and is undefined where a vector was. A known opcode loads scalars from there.

use super::Lowering;
use crate::pair::{Place, Side};
use crate::{Inst, Known, Location, Operand, Reach, Site};

/// In bits, and beyond every offset of a frame.
const DISTANCE: i64 = 1 << 36;

impl Lowering<'_> {
    pub(super) fn uniform_bytes(&mut self, at: Location) -> Place {
        let span = self.target.occupied(at)[0];
        let (offset, bit) = span.frame_position().unwrap_or_default();
        self.machine.pair.memory(DISTANCE + 8 * offset + i64::from(bit), span.len())
    }

    pub(super) fn has_uniform_bytes(&self, side: Side, at: &Location) -> bool {
        self.listing.mask.is_some() && at.is_frame() && (self.dump.is_some() || side == Side::After)
    }

    /// Where `input` is, if `inst` loads it from the frame as a scalar.
    pub(super) fn scalar_load(&self, side: Side, inst: &Inst, input: &Operand) -> Option<Location> {
        self.listing.mask.and(inst.opcode.known())?;
        let at = self.location(side, input).filter(|at| self.has_uniform_bytes(side, at));
        at.filter(|&at| {
            !self.reserved.is_volatile(at) && !self.listing.is_masked(self.target, inst, input)
        })
    }

    /// Follows a write of `at` that has just been lowered.
    pub(super) fn note_store(&mut self, side: Side, at: Location, is_uniform: bool) {
        if self.has_uniform_bytes(side, &at) {
            let (uniform, stored) = (self.uniform_bytes(at), self.machine.place(at));
            match is_uniform {
                true => self.on(side).copy(&[uniform], &[stored]),
                false => self.on(side).undefine(&[uniform]),
            }
        }
    }

    /// The uniform bytes that the store at `site` is about to write, and their value, if the inserted
    /// copies up to there have passed a scalar through all lanes of a vector.
    pub(super) fn broadcast(&mut self, site: Site) -> Option<(Place, Place)> {
        let Self { target, listing, .. } = *self;
        let copy = |index| {
            let inst = &listing[Site { index, ..site }];
            let is_plain = inst.opcode.known() == Some(Known::Copy) && inst.clobbers.is_empty();
            match (&inst.results[..], &inst.inputs[..], inst.clauses().reach) {
                (&[Operand::Location(to)], &[Operand::Location(from)], Some(Reach::WholeWave)) => {
                    let is_kept = !self.reserved.is_volatile(from)
                        && to.register().is_none_or(|it| !target[it].has_constant_bits());
                    (is_plain && is_kept && to.width() == from.width()).then_some((to, from))
                }
                _ => None,
            }
        };
        let ((to, mut from), mut index) = (copy(site.index)?, site.index);
        self.has_uniform_bytes(Side::After, &to).then_some(())?;
        while !from.is_frame() && target.is_vector(from) {
            index = index.checked_sub(1)?;
            from = copy(index).filter(|it| it.0 == from)?.1;
        }
        // Only vectors have been written since, and a scalar that one of them overlaps is lost by now.
        let scalar =
            if from.is_frame() { self.uniform_bytes(from) } else { self.machine.place(from) };
        Some((self.uniform_bytes(to), self.set_aside(Side::After, scalar)))
    }

    /// The caller may have left a scalar wherever the listing, or the dump before, takes one.
    pub(super) fn note_stores_of_the_caller(&mut self) {
        let (target, callee) = (self.target, self.dump.map_or(self.listing, |it| it.before));
        let insts = callee.mask.iter().flat_map(|_| callee.insts()).map(|it| it.1);
        let loads = insts.filter(|it| it.opcode.known().is_some()).flat_map(|inst| {
            let scalars = inst.inputs.iter().filter(|it| !callee.is_masked(target, inst, it));
            scalars.filter_map(|it| it.held_in(target))
        });
        let params = callee.arrivals(None).filter(|it| target.is_scalar(callee[it.vreg].class));
        loads
            .chain(params.map(|it| it.location))
            .for_each(|at| self.note_store(Side::After, at, true));
    }
}
