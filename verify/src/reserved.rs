//! What is reserved in one function: the target's reserved registers, and the function's own.

use crate::target::span::SpanSet;
use crate::{Function, Location, Target};

pub(crate) struct Reserved<'a> {
    target: &'a Target,
    /// What the function adds, stable or not.
    own: SpanSet,
    /// The part of that which is not stable. A stable register stays stable if it is named again.
    volatile: SpanSet,
}

impl<'a> Reserved<'a> {
    pub(crate) fn new(target: &'a Target, function: &Function) -> Self {
        let named = function.reserved.iter().map(|&location| target.occupied(location));
        let volatile: SpanSet =
            named.flat_map(|spans| target.reserved_bits().removed_from(&spans)).collect();
        let stable = function.stable.iter().flat_map(|&reg| target[reg].occupied());
        Self { target, own: stable.chain(volatile.spans()).copied().collect(), volatile }
    }

    /// Whether `location` is in anything reserved.
    #[inline]
    pub(crate) fn holds(&self, location: Location) -> bool {
        location.register().is_some_and(|reg| self.target[reg].is_reserved())
            || self.meets(&self.own, location)
    }

    /// Whether a write of `location` changes anything reserved.
    #[inline]
    pub(crate) fn is_written_by(&self, location: Location) -> bool {
        let (target, reg) = (self.target, location.register().map(|reg| &self.target[reg]));
        let changes = |set: &SpanSet| set.overlaps(&target.units_written(location));
        reg.is_some_and(|reg| {
            reg.is_reserved() || reg.writes_reserved && changes(target.reserved_bits())
        }) || !self.own.spans().is_empty() && changes(&self.own)
    }

    /// Whether each read of `location` may give another value.
    #[inline]
    pub(crate) fn is_volatile(&self, location: Location) -> bool {
        let reg = location.register().map(|reg| &self.target[reg]);
        reg.is_some_and(|reg| reg.is_reserved() && !reg.is_stable())
            || self.meets(&self.volatile, location)
    }

    #[inline]
    fn meets(&self, set: &SpanSet, location: Location) -> bool {
        !set.spans().is_empty() && set.overlaps(&self.target.units_held(location))
    }
}
