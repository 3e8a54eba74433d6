//! Which bits a location reads and writes, and which registers those bits belong to.
//!
//! Every method takes a location that is valid for the target. A frame access through a base
//! register has no bits until its address is known.

use super::Target;
use super::span::{self, Span, SpanSet, Spans, Units};
use crate::{BitRange, Bits, ClassId, Location, PReg};
use smallvec::SmallVec;

/// A register with storage of its own.
#[derive(Clone, Debug)]
pub(super) struct Root {
    pub(super) span: Span,
    /// The bits that a write to any of `span` leaves undefined.
    pub(super) spoils: Option<Span>,
    /// Every register that has some of these bits, this one first.
    pub(super) users: Vec<PReg>,
}

/// A part of a location's value.
pub(crate) enum Piece {
    Stored(Span),
    Constant(Bits),
}

impl Piece {
    pub(crate) fn width(&self) -> u32 {
        match self {
            Self::Stored(span) => span.len(),
            Self::Constant(bits) => bits.width(),
        }
    }
}

impl Target {
    /// The bits of `location`, lowest first, constant ones included.
    pub(crate) fn spans(&self, location: Location) -> Spans {
        let bits = location.bits();
        match (location.register(), location.frame_offset()) {
            (Some(reg), _) if bits.width() == self[reg].width() => {
                Spans::from_slice(&self[reg].spans)
            }
            (Some(reg), _) => span::slice(&self[reg].spans, bits.lo(), bits.width()),
            (_, Some(offset)) => Spans::from_slice(&[Span::frame(offset, bits.width())]),
            _ => Spans::new(),
        }
    }

    /// The parts of `location`'s value, lowest first.
    pub(crate) fn pieces(&self, location: Location) -> SmallVec<[Piece; 2]> {
        let spans = self.spans(location);
        if !location.register().is_some_and(|reg| self[reg].has_constant_bits) {
            return spans.into_iter().map(Piece::Stored).collect();
        }
        let mut pieces = SmallVec::new();
        for mut rest in spans {
            let first = self.constants.partition_point(|(held, _)| held.end <= rest.start);
            for (held, value) in &self.constants[first..] {
                let Some(common) = held.intersection(rest) else { break };
                if rest.start < common.start {
                    pieces.push(Piece::Stored(Span { end: common.start, ..rest }));
                }
                let lo = (common.start - held.start) as u32;
                pieces.push(Piece::Constant(value.extract(lo, common.len())));
                rest.start = common.end;
                if rest.len() == 0 {
                    break;
                }
            }
            if rest.len() > 0 {
                pieces.push(Piece::Stored(rest));
            }
        }
        pieces
    }

    /// The bits that hold a value in `location`.
    pub(crate) fn occupied(&self, location: Location) -> Spans {
        match self.as_whole(location) {
            Some(reg) => Spans::from_slice(self[reg].occupied()),
            None => self.constant_bits.removed_from(&self.spans(location)),
        }
    }

    /// The other bits that a write of `location` clears.
    pub(crate) fn zeroed(&self, location: Location) -> &[Span] {
        self.as_whole(location).map_or(&[], |reg| &self[reg].zeroed)
    }

    /// The other bits that a write of `location` leaves undefined.
    pub(crate) fn spoiled(&self, location: Location) -> Spans {
        let mut spoiled = match location.register() {
            Some(reg) if self.whole(reg) == location => Spans::from_slice(&self[reg].spoiled),

            Some(reg) if !self[reg].spoiled.is_empty() => self.spoiled_by(&self.spans(location)),
            _ => Spans::new(),
        };
        spoiled.extend_from_slice(self.as_whole(location).map_or(&[], |reg| &self[reg].clobbered));
        spoiled
    }

    pub(super) fn spoiled_by(&self, spans: &[Span]) -> Spans {
        let spoiled: SpanSet = spans.iter().filter_map(|&span| self.root_of(span).spoils).collect();
        Spans::from_slice(spoiled.spans())
    }

    /// Every bit that a write of `location` changes.
    pub(crate) fn written(&self, location: Location) -> Spans {
        match self.as_whole(location) {
            Some(reg) => Spans::from_slice(self[reg].written()),
            None => self.occupied(location).into_iter().chain(self.spoiled(location)).collect(),
        }
    }

    /// As [`occupied`](Self::occupied), but borrowed where it can be.
    #[inline]
    pub(crate) fn units_held(&self, location: Location) -> Units<'_> {
        match (self.as_whole(location), location.frame_offset()) {
            (Some(reg), _) => Units::Borrowed(self[reg].occupied()),
            (_, Some(offset)) => Units::One(Span::frame(offset, location.width())),
            _ => Units::Owned(self.occupied(location)),
        }
    }

    /// As [`written`](Self::written), but borrowed where it can be.
    #[inline]
    pub(crate) fn units_written(&self, location: Location) -> Units<'_> {
        match (self.as_whole(location), location.frame_offset()) {
            (Some(reg), _) => Units::Borrowed(self[reg].written()),
            (_, Some(offset)) => Units::One(Span::frame(offset, location.width())),
            _ => Units::Owned(self.written(location)),
        }
    }

    /// Whether a write of `written` changes a bit of `other`.
    pub fn overwrites(&self, written: Location, other: Location) -> bool {
        let other = self.units_held(other);
        let changed = self.units_written(written);
        changed.iter().any(|&a| other.iter().any(|&b| a.overlaps(b)))
    }

    pub(crate) fn reserved_bits(&self) -> &SpanSet {
        &self.reserved_bits
    }

    pub(crate) fn unallocatable_bits(&self) -> &SpanSet {
        &self.unallocatable_bits
    }

    pub(super) fn root_index(&self, span: Span) -> usize {
        self.roots.partition_point(|root| root.span.end <= span.start)
    }

    fn root_of(&self, span: Span) -> &Root {
        &self.roots[self.root_index(span)]
    }

    /// The register with storage of its own that has `span`, which is not in the frame.
    pub(crate) fn root_register(&self, span: Span) -> PReg {
        self.root_of(span).users[0]
    }

    /// The registers that might share the lowest bit of `location`.
    fn neighbours(&self, location: Location) -> &[PReg] {
        match location.register().and(self.spans(location).first()) {
            Some(&span) => &self.root_of(span).users,
            None => &[],
        }
    }

    /// The registers that name exactly the given bits of `reg`. A write to one may zero others.
    pub fn sub_registers(&self, reg: PReg, bits: BitRange) -> impl Iterator<Item = PReg> {
        let part = self.whole(reg).slice(bits);
        let spans = part.map(|part| self.spans(part)).unwrap_or_default();
        let neighbours = part.map_or(&[][..], |part| self.neighbours(part));
        neighbours.iter().copied().filter(move |&other| self[other].spans == spans)
    }

    /// The smallest class that has the given bits of every member of `class` as a member.
    pub fn sub_register_class(&self, class: ClassId, bits: BitRange) -> Option<ClassId> {
        let has_every_part = |&narrow: &ClassId| {
            self[narrow].width() == bits.width()
                && self[class].members().iter().all(|&reg| {
                    self.sub_registers(reg, bits).any(|part| self.is_member(part, narrow))
                })
        };
        let candidates = self.classes().filter(has_every_part);
        candidates.min_by_key(|&narrow| self[narrow].members().len())
    }

    /// Whether `location` is, by any name, the given bits of `reg`.
    pub(crate) fn is_part_of(&self, location: Location, bits: BitRange, reg: PReg) -> bool {
        let part = self.whole(reg).slice(bits);
        part.is_some_and(|part| self.spans(part) == self.spans(location))
    }

    /// Whether `location` is, by any name, the given bits of a member of `class`.
    pub(crate) fn is_part_of_member(
        &self,
        location: Location,
        bits: BitRange,
        class: ClassId,
    ) -> bool {
        let mut neighbours = self.neighbours(location).iter();
        neighbours.any(|&reg| self.is_member(reg, class) && self.is_part_of(location, bits, reg))
    }
}
