//! Lowers what the execution mask does to an instruction.
//!
//! Invariant: an instruction is lowered as if it ran in every lane, between [`Lowering::hold_lanes`]
//! and [`Lowering::restore_lanes`], which blend each vector that it may change with what that held.

use super::Lowering;
use super::inst::Places;
use crate::pair::{Operation, Place, Side};
use crate::target::span::SpanSet;
use crate::{Bits, Inst, Operand, Reach};

/// For each vector that an instruction may change: its program, the mask, its place, and its old bits.
pub(super) type Held = Vec<(Side, [Place; 3])>;

impl Lowering<'_> {
    pub(super) fn mask(&mut self) -> Option<Place> {
        self.listing.mask.map(|reg| self.machine.place(self.target.whole(reg)))
    }

    /// The lanes that `inst` runs in, if the function has a mask.
    pub(super) fn lanes(&mut self, inst: &Inst) -> Option<Place> {
        let mask = self.mask()?;
        let count = self.machine.pair.width(mask);
        Some(match inst.clauses().reach {
            None => mask,
            Some(Reach::WholeWave) => self.machine.pair.constant(&Bits::ones(count)),
            Some(Reach::Lane(it)) => {
                self.machine.pair.constant(&Bits::from_fn(count, |at| at == it))
            }
        })
    }

    /// What the instruction takes from an input at `place`: nothing of the other lanes. If it is
    /// lanewise, the program after may compute anything there, since those lanes are not written.
    pub(super) fn read_lanes(
        &mut self,
        side: Side,
        inst: &Inst,
        input: &Operand,
        place: Place,
    ) -> Place {
        let Self { target, listing, .. } = *self;
        let is_masked = listing.is_masked(target, inst, input)
            && !listing.reads_as_scalar(target, inst, input)
            && !(self.dump.is_some() && inst.is_assertion());
        if let Some(at) = self.scalar_load(side, inst, input) {
            return self.uniform_bytes(at);
        }
        let Some(lanes) = is_masked.then(|| self.lanes(inst)).flatten() else { return place };
        let (pair, width) =
            (&mut self.machine.pair, listing.operand_width(target, input).unwrap_or(1));
        let others = match self.dump.map_or(side, |it| it.side) {
            _ if listing.reads_mask(target, inst) => pair.constant(&Bits::zero(width)),
            Side::Before => pair.variable(width),
            Side::After => return place,
        };
        let read = pair.variable(width);
        self.on(side).blend(read, lanes, place, others);
        read
    }

    /// The operation for the lanes in which `inst` runs.
    pub(super) fn in_lanes(&mut self, inst: &Inst, operation: Operation) -> Operation {
        let Self { target, listing, .. } = *self;
        let is_vector =
            |it| listing.is_masked(target, inst, it) && !listing.is_scalar_vreg(target, it);
        let is_lanewise = listing.mask.is_some() && inst.results.iter().all(is_vector);
        if is_lanewise { self.machine.pair.lanewise(operation) } else { operation }
    }

    /// Asserts that the allocated program reads the same at both places, where `inst` writes its result.
    pub(super) fn assert_cancels(&mut self, inst: &Inst, first: Place, mut second: Place) {
        let is_masked = self.listing.is_masked(self.target, inst, &inst.results[0]);
        if let Some(lanes) = self.lanes(inst).filter(|_| is_masked) {
            second = self.set_aside(Side::After, second);
            self.on(Side::After).blend(second, lanes, second, first);
        }
        self.on(Side::After).assert(first, second);
    }

    /// Both programs write a volatile vector in the same lanes.
    pub(super) fn show_lanes(&mut self, inst: &Inst) {
        let lanes = self.lanes(inst);
        let shows = |_: &Place| self.listing.shows_lanes(self.target, &self.reserved, inst);
        if let Some(lanes) = lanes.filter(shows) {
            let operation = self.machine.pair.effect("lanes of a write");
            self.on_both(|pair| pair.event(operation, &[], &[lanes]));
        }
    }

    pub(super) fn hold_lanes(&mut self, inst: &Inst, sides: &[Side]) -> Held {
        let (target, listing, mut held) = (self.target, self.listing, Held::new());
        let Some(lanes) = self.lanes(inst) else { return held };
        for &side in sides {
            let (lanes, mut places) = (self.set_aside(side, lanes), Places::new());
            let mut spans = Vec::new();
            for result in inst.results.iter().filter(|it| listing.is_masked(target, inst, it)) {
                match (self.location(side, result), result.as_virtual()) {
                    (Some(location), _) => spans.extend(target.written(location)),
                    (None, Some(it)) if target.is_scalar(listing[it.vreg].class) => {}
                    (None, _) => places.extend(self.operand(side, result)),
                }
            }
            // What it writes or clobbers as a scalar, it destroys in every lane.
            let scalars = inst.results.iter().filter(|it| !listing.is_masked(target, inst, it));
            let scalars = scalars.filter_map(|it| self.location(side, it));
            let clobbers = inst.clobbers.iter().copied().filter(|&it| !target.is_vector(it));
            let lost: SpanSet = clobbers.chain(scalars).flat_map(|it| target.written(it)).collect();
            let clobbered = inst.clobbers.iter().filter(|it| !it.is_frame());
            let changed: Vec<_> =
                clobbered.flat_map(|&it| target.written(it)).chain(spans.clone()).collect();
            let vectors: Vec<_> = lost
                .removed_from(&changed)
                .into_iter()
                .filter(|&it| target.has_lanes(it))
                .collect();
            places.extend(vectors.iter().map(|&it| self.machine.stored(it)));
            held.extend(places.into_iter().map(|it| (side, [lanes, it, self.set_aside(side, it)])));
            // Where a vector result lies in that, the other lanes are left with nothing.
            let emptied = vectors.into_iter().collect::<SpanSet>().removed_from(&spans);
            for span in emptied.into_iter().filter(|&it| target.has_lanes(it)) {
                let (place, nothing) =
                    (self.machine.stored(span), self.machine.pair.variable(span.len()));
                held.push((side, [lanes, place, nothing]));
            }
        }
        held
    }

    pub(super) fn restore_lanes(&mut self, held: Held) {
        held.into_iter()
            .for_each(|(side, [lanes, it, old])| self.on(side).blend(it, lanes, it, old));
    }
}
