//! Which operands of one instruction must be apart.
//!
//! A write counts with every bit that it changes. A few operands are compared pair by pair, and
//! many are sorted once, so tens of thousands cost no more for each than two do.

use super::{Broken, Rules, broken};
use crate::target::span::{Span, SpanSet};
use crate::{Inst, Location, Operand, Target};
use smallvec::SmallVec;
use std::cell::OnceCell;

const FEW: usize = 32;

/// The bits of some locations.
#[derive(Default)]
pub(super) struct RegisterUnits {
    spans: SmallVec<[Span; FEW]>,
    sorted: OnceCell<SpanSet>,
}

impl RegisterUnits {
    #[inline]
    pub(super) fn held(target: &Target, locations: impl Iterator<Item = Location>) -> Self {
        let mut units = Self::default();
        locations.for_each(|at| units.spans.extend(target.units_held(at).iter().copied()));
        units
    }

    #[inline]
    fn written(target: &Target, locations: impl Iterator<Item = Location>) -> Self {
        let mut units = Self::default();
        locations.for_each(|at| units.spans.extend(target.units_written(at).iter().copied()));
        units
    }

    #[inline]
    fn overlaps(&self, spans: &[Span]) -> bool {
        match self.spans.len() {
            ..=FEW => spans.iter().any(|span| self.spans.iter().any(|own| own.overlaps(*span))),
            _ => self.sorted.get_or_init(|| self.spans.iter().copied().collect()).overlaps(spans),
        }
    }

    /// The bits that more than one of the locations has.
    pub(super) fn shared(&self) -> SpanSet {
        let repeats = |at: usize| self.spans[..at].iter().any(|it| it.overlaps(self.spans[at]));
        if self.spans.len() <= FEW && !(1..self.spans.len()).any(repeats) {
            return SpanSet::default();
        }
        let mut spans = self.spans.clone();
        spans.sort_unstable();
        let mut covered = Span::new(0, 0);
        let shared = spans.into_iter().filter_map(|span| {
            let common = covered.intersection(span);
            covered.end = covered.end.max(span.end);
            common
        });
        shared.collect()
    }
}

impl Rules<'_> {
    fn places<'a>(
        &self,
        operands: impl IntoIterator<Item = &'a Operand>,
    ) -> impl Iterator<Item = Location> {
        operands.into_iter().filter_map(|operand| operand.held_in(self.target))
    }

    #[inline]
    pub(super) fn results_apart(&self, inst: &Inst) -> Result<(), Broken> {
        let (target, places) = (self.target, || self.places(&inst.results));
        if inst.results.len() < 2
            || RegisterUnits::written(target, places()).shared().spans().is_empty()
        {
            return Ok(());
        }
        let set_by = |at| target.occupied(at).into_iter().chain(target.zeroed(at).iter().copied());
        let twice =
            RegisterUnits { spans: places().flat_map(set_by).collect(), ..Default::default() }
                .shared();
        // Two lanes of one register may both spoil it, so spoiled bits only count against set ones.
        let spoiled: SpanSet = places().flat_map(|at| target.spoiled(at)).collect();
        for result in &inst.results {
            let mut set = self.places([result]).flat_map(set_by);
            if set.any(|span| twice.overlaps(&[span]) || spoiled.overlaps(&[span])) {
                broken!("results-overlap", "the result `{}` overlaps another", self.show(result));
            }
        }
        Ok(())
    }

    /// The base of a frame access is read like an input, and late if that access is. That of a
    /// result must last until the result is stored.
    pub(super) fn bases_apart(&self, inst: &Inst) -> Result<(), Broken> {
        let target = self.target;
        let early = self.places(inst.results.iter().filter(|it| it.constraints().early));
        let early = RegisterUnits::written(target, early);
        let results = RegisterUnits::written(target, self.places(&inst.results));
        let clobbers = RegisterUnits::written(target, inst.clobbers.iter().copied());
        for (index, operand) in inst.operands().enumerate() {
            let Some((base, _)) = operand.location().and_then(Location::address) else { continue };
            let (bits, asked, shown) =
                (target[base].occupied(), operand.constraints(), self.show(operand));
            if early.overlaps(bits) {
                broken!("early", "an early result overlaps the base of `{shown}`");
            }
            if asked.late && (results.overlaps(bits) || clobbers.overlaps(bits)) {
                broken!(
                    "late",
                    "the base of the late input `{shown}` overlaps a result or a clobber"
                );
            }
            // An exchange, an update in place and a push have their address before they write.
            let is_one_step =
                inst.opcode.known().is_some() || asked.tied.is_some() || target[base].is_stable();
            if index < inst.results.len()
                && (clobbers.overlaps(bits) || !is_one_step && results.overlaps(bits))
            {
                broken!(
                    "base-register",
                    "the base of the result `{shown}` is lost before that is stored"
                );
            }
        }
        Ok(())
    }

    /// An early result is written while the instruction runs: it is apart from what that still
    /// reads, from what it destroys, and from what the collector and the caller will look at.
    pub(super) fn early_results(&self, inst: &Inst) -> Result<(), Broken> {
        let target = self.target;
        let folded = inst.inputs.iter().filter_map(Operand::folded_load).flat_map(|it| &it.inputs);
        let read = RegisterUnits::held(target, self.places(inst.inputs.iter().chain(folded)));
        let clobbers = RegisterUnits::written(target, inst.clobbers.iter().copied());
        let preserved = self.function.preserves.iter().filter(|_| inst.opcode.returns());
        let needed = inst.stack_map().chain(preserved.map(|&reg| target.whole(reg)));
        let (needed, read_twice) = (RegisterUnits::held(target, needed), OnceCell::new());
        for result in inst.results.iter().filter(|result| result.constraints().early) {
            let Some(at) = result.held_in(target) else { continue };
            let (written, shown) = (target.units_written(at), self.show(result));
            let tied = result.constraints().tied.map(|index| &inst.inputs[usize::from(index)]);
            let hits_input = match tied.and_then(|input| input.held_in(target)) {
                None => read.overlaps(&written),
                Some(own) => {
                    let own: SpanSet = target.occupied(own).into_iter().collect();
                    read_twice.get_or_init(|| read.shared()).overlaps(&written)
                        || read.overlaps(&own.removed_from(&written))
                }
            };
            if hits_input {
                broken!("early", "the early result `{shown}` overlaps an input");
            }
            // Where the original names the place, it says of itself that the two get along.
            let is_named =
                || self.is_prescribed(result) || tied.is_some_and(|it| self.is_prescribed(it));
            if clobbers.overlaps(&target.units_held(at)) && !is_named() {
                broken!("early", "the early result `{shown}` overlaps a clobber");
            }
            if needed.overlaps(&written) {
                broken!(
                    "early",
                    "the early result `{shown}` overlaps a root or a preserved register"
                );
            }
        }
        Ok(())
    }

    pub(super) fn late_inputs(&self, inst: &Inst) -> Result<(), Broken> {
        let target = self.target;
        let late = || inst.inputs.iter().filter(|input| input.constraints().late);
        let writes = || self.places(&inst.results).chain(inst.clobbers.iter().copied());
        let held = RegisterUnits::held(target, self.places(late()));
        let Some(write) = writes().find(|&at| held.overlaps(&target.units_written(at))) else {
            return Ok(());
        };
        let lost = late().filter(|&it| self.places([it]).any(|at| target.overwrites(write, at)));
        let lost: String = lost.take(1).map(|input| self.show(input).to_string()).collect();
        broken!("late", "the late input `{lost}` overlaps a result or a clobber")
    }
}
