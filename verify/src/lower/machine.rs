//! A target's registers and frame as places of a pair.
//!
//! Invariant: two places share a bit exactly where their locations do. Each register with storage
//! of its own is one variable, and the frame is memory.

use crate::pair::{Builder, Place};
use crate::target::Piece;
use crate::target::span::SpanSet;
use crate::{Bits, Location, PReg, Span, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What a write of a location changes.
#[derive(Clone)]
pub(super) struct Written {
    pub(super) place: Place,
    /// The other bits that it clears, each with its zeros.
    pub(super) zeroed: SmallVec<[(Place, Place); 1]>,
    /// The other bits that it leaves undefined.
    pub(super) spoiled: Option<Place>,
}

pub(crate) struct Machine<'a> {
    pub(super) target: &'a Target,
    pub(super) pair: Builder,
    /// What tells the current epoch of the collector from others, once a safepoint needs it.
    pub(super) epoch: Option<Place>,
    pub(crate) registers: FxHashMap<PReg, Place>,
    locations: FxHashMap<Location, Written>,
    clobbers: FxHashMap<Box<[Location]>, Place>,
}

impl<'a> Machine<'a> {
    pub(super) fn new(target: &'a Target) -> Self {
        let (registers, locations, clobbers) = Default::default();
        Self { target, pair: Builder::new(), epoch: None, registers, locations, clobbers }
    }

    pub(super) fn stored(&mut self, span: Span) -> Place {
        if let Some((offset, bit)) = span.frame_position() {
            return self.pair.memory(8 * offset + i64::from(bit), span.len());
        }
        let root = self.target.root_register(span);
        let all = self.target[root].spans()[0];
        let place = *self.registers.entry(root).or_insert_with(|| self.pair.argument(all.len()));
        self.pair.slice(place, (span.start() - all.start()) as u32, span.len())
    }

    fn all_of(&mut self, spans: &[Span]) -> Place {
        let places: SmallVec<[Place; 4]> = spans.iter().map(|&span| self.stored(span)).collect();
        self.pair.concat(&places)
    }

    /// `location` must not be reached through a register.
    #[inline]
    pub(super) fn place(&mut self, location: Location) -> Place {
        self.locations
            .get(&location)
            .map(|it| it.place)
            .unwrap_or_else(|| self.written(location).place)
    }

    pub(super) fn written(&mut self, location: Location) -> Written {
        if let Some(known) = self.locations.get(&location) {
            return known.clone();
        }
        let target = self.target;
        let pieces = target.pieces(location).into_iter().map(|piece| match piece {
            Piece::Stored(span) => self.stored(span),
            Piece::Constant(bits) => self.pair.constant(&bits),
        });
        let pieces: SmallVec<[Place; 4]> = pieces.collect();
        // Where a tuple's parts meet, its own bits come before zeros, and zeros before spoiling.
        let own: SpanSet = target.occupied(location).into_iter().collect();
        let zeroed = own.removed_from(target.zeroed(location));
        let set: SpanSet = own.spans().iter().chain(&zeroed).copied().collect();
        let spoiled = set.removed_from(&target.spoiled(location));
        let written = Written {
            place: self.pair.concat(&pieces),
            zeroed: zeroed
                .iter()
                .map(|&it| (self.stored(it), self.pair.constant(&Bits::zero(it.len()))))
                .collect(),
            spoiled: (!spoiled.is_empty()).then(|| self.all_of(&spoiled)),
        };
        self.locations.insert(location, written.clone());
        written
    }

    /// Every bit that a write of any of `locations` changes.
    pub(super) fn clobbered(&mut self, locations: &[Location]) -> Place {
        if let Some(&place) = self.clobbers.get(locations) {
            return place;
        }
        let spans: SpanSet = locations.iter().flat_map(|&it| self.target.written(it)).collect();
        let place = self.all_of(spans.spans());
        self.clobbers.insert(locations.into(), place);
        place
    }
}
