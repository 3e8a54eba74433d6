//! Keeps a scalar from being loaded out of frame bytes that differ from lane to lane.
//!
//! Invariant: under a mask, the allocated program has a second copy of the frame, which holds what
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

    fn has_uniform_bytes(&self, side: Side, at: &Location) -> bool {
        self.listing.mask.is_some()
            && at.is_frame()
            && self.dump.map_or(side, |it| it.side) == Side::After
    }

    /// Where `input` is, if `inst` loads it from the frame as a scalar.
    pub(super) fn scalar_load(&self, side: Side, inst: &Inst, input: &Operand) -> Option<Location> {
        self.listing.mask.and(inst.opcode.known())?;
        let at = self.location(side, input).filter(|at| self.has_uniform_bytes(side, at));
        at.filter(|_| !self.listing.is_masked(self.target, inst, input))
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

    /// Keeps a scalar that the inserted copies up to `site` have passed through all lanes of a vector.
    pub(super) fn note_broadcast(&mut self, site: Site) -> Option<()> {
        let Self { target, listing, .. } = *self;
        let copy = |index| {
            let inst = &listing[Site { index, ..site }];
            let is_plain = inst.opcode.known() == Some(Known::Copy) && inst.clobbers.is_empty();
            match (&inst.results[..], &inst.inputs[..], inst.clauses().reach) {
                (&[Operand::Location(to)], &[Operand::Location(from)], Some(Reach::WholeWave)) => {
                    (is_plain && to.width() == from.width()).then_some((to, from))
                }
                _ => None,
            }
        };
        listing.mask?;
        let ((to, mut from), mut index) = (copy(site.index)?, site.index);
        self.has_uniform_bytes(Side::After, &to).then_some(())?;
        while !from.is_frame() && target.is_vector(from) {
            index = index.checked_sub(1)?;
            from = copy(index).filter(|it| it.0 == from)?.1;
        }
        // Only vectors have been written since, and a scalar that one of them overlaps is lost by now.
        let scalar =
            if from.is_frame() { self.uniform_bytes(from) } else { self.machine.place(from) };
        let uniform = self.uniform_bytes(to);
        self.on(Side::After).copy(&[uniform], &[scalar]);
        Some(())
    }

    /// The caller may have left a scalar wherever one is loaded.
    pub(super) fn note_stores_of_the_caller(&mut self) {
        for (_, inst) in self.listing.mask.iter().flat_map(|_| self.listing.insts()) {
            let loads = inst.inputs.iter().filter_map(|it| self.scalar_load(Side::After, inst, it));
            for at in loads.collect::<Vec<_>>() {
                self.note_store(Side::After, at, true);
            }
        }
    }
}
