//! Lowers what the execution mask does to an instruction.
//!
//! Invariant: an instruction is lowered as if it ran in every lane, between [`Lowering::hold_lanes`]
//! and [`Lowering::restore_lanes`], which blend each vector that it may change with what that held.

use super::Lowering;
use super::inst::Places;
use crate::pair::{Place, Side};
use crate::target::span::SpanSet;
use crate::{Bits, Inst, Operand, Reach};

/// For each vector that an instruction may change: its program, the mask, its place, and its old bits.
pub(super) type Held = Vec<(Side, [Place; 3])>;

impl Lowering<'_> {
    pub(super) fn mask(&mut self) -> Option<Place> {
        self.listing.mask.map(|reg| self.machine.place(self.target.whole(reg)))
    }

    /// The lanes that `inst` runs in, if the function has a mask.
    fn lanes(&mut self, inst: &Inst) -> Option<Place> {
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
        let is_masked =
            listing.is_masked(target, inst, input) && !(self.dump.is_some() && inst.is_assertion());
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

    pub(super) fn hold_lanes(&mut self, inst: &Inst, sides: &[Side]) -> Held {
        let (target, listing, mut held) = (self.target, self.listing, Held::new());
        let Some(lanes) = self.lanes(inst) else { return held };
        for &side in sides {
            let (lanes, mut places) = (self.set_aside(side, lanes), Places::new());
            let mut spans: Vec<_> = inst
                .clobbers
                .iter()
                .filter(|it| !it.is_frame())
                .flat_map(|&it| target.written(it))
                .collect();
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
            let vectors = lost.removed_from(&spans).into_iter().filter(|&it| target.has_lanes(it));
            places.extend(vectors.map(|it| self.machine.stored(it)));
            held.extend(places.into_iter().map(|it| (side, [lanes, it, self.set_aside(side, it)])));
        }
        held
    }

    pub(super) fn restore_lanes(&mut self, held: Held) {
        held.into_iter()
            .for_each(|(side, [lanes, it, old])| self.on(side).blend(it, lanes, it, old));
    }
}
