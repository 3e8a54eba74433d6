//! What a target says about one register and about one class.

use super::span::{Span, SpanSet, Spans};
use crate::{Bits, ClassId, Location, PReg};
use smallvec::SmallVec;
use std::sync::Arc;

/// A physical register: one with storage of its own, a view, or a tuple.
#[derive(Clone, Debug)]
pub struct Register {
    pub(super) name: Arc<str>,
    pub(super) location: Location,
    /// Its bits, lowest first, constant ones included.
    pub(super) spans: Spans,
    /// Other bits that a write of all of it clears.
    pub(super) zeroed: Spans,
    /// Other bits that a write of any of it leaves undefined.
    pub(super) spoiled: Spans,
    /// Other bits that a write of all of it leaves undefined.
    pub(super) clobbered: Spans,
    pub(super) occupied: SpanSet,
    pub(super) written: SpanSet,
    pub(super) has_constant_bits: bool,
    pub(super) constant: Option<Bits>,
    pub(super) reserved: bool,
    pub(super) volatile: bool,
    pub(super) unallocatable: bool,
    /// Whether a write of it changes anything reserved, and anything unallocatable.
    pub(crate) writes_reserved: bool,
    pub(crate) writes_unallocatable: bool,
    pub(super) hardware_index: Option<u32>,
    pub(super) lanes: Option<PReg>,
    /// Sorted.
    pub(super) classes: SmallVec<[ClassId; 4]>,
    /// A bit for each bank that it shares a bit with.
    pub(super) banks: u32,
}

impl Register {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its width in bits.
    pub fn width(&self) -> u32 {
        self.location.width()
    }

    /// Its bits from the least significant up, constant ones included.
    #[inline]
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// The bits that hold its value, by address. A constant's bits are not among them.
    #[inline]
    pub fn occupied(&self) -> &[Span] {
        self.occupied.spans()
    }

    /// The bits that a write of it changes, by address: its own, those that it zeroes or clobbers,
    /// and the other side of a `lanes` declaration.
    #[inline]
    pub fn written(&self) -> &[Span] {
        self.written.spans()
    }

    /// The value that it always reads as, if it is constant.
    pub fn constant(&self) -> Option<&Bits> {
        self.constant.as_ref()
    }

    /// Whether any of its bits is constant, and so discards what is written.
    pub fn has_constant_bits(&self) -> bool {
        self.has_constant_bits
    }

    /// Whether it is reserved, stable or not.
    pub fn is_reserved(&self) -> bool {
        self.reserved
    }

    /// Whether it is reserved, but reads the same until the original writes it.
    pub fn is_stable(&self) -> bool {
        self.reserved && !self.volatile
    }

    /// Whether only a fixed constraint, `$name` or inserted code may use it.
    pub fn is_unallocatable(&self) -> bool {
        self.unallocatable
    }

    /// The number by which instructions encode it. A view or tuple has that of its first part.
    pub fn hardware_index(&self) -> Option<u32> {
        self.hardware_index
    }

    /// The register that is this one seen lane by lane. A write to either spoils the other.
    pub fn lanes(&self) -> Option<PReg> {
        self.lanes
    }
}

/// Registers of one width that can stand in for each other.
#[derive(Clone, Debug)]
pub struct Class {
    pub(super) name: Arc<str>,
    pub(super) width: u32,
    pub(super) members: Vec<PReg>,
    pub(super) takes_immediates: bool,
    /// A bit for each bank that a member shares a bit with.
    pub(super) banks: u32,
}

impl Class {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The width of each member.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// Its members in allocation order; at least one.
    #[inline]
    pub fn members(&self) -> &[PReg] {
        &self.members
    }

    /// Whether an input constrained to this class may be a constant instead, as with `const`.
    pub fn takes_immediates(&self) -> bool {
        self.takes_immediates
    }
}
