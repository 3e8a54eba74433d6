//! Which vreg a bit belongs to at a given step.
//!
//! A name is never stored with a value, since one value can be several results, one vreg can have
//! several values in turn, and several vregs can share one.
//!
//! Invariant: a [`Name`] rests on a binding that the original made no later than that step.

use super::trace::How;
use super::values::ValueId;
use super::{Origin, Part, Places, Segment, Trace};
use regproof_verify::VReg;
use rustc_hash::FxHashMap;
use serde::Serialize;

/// Thousands of vregs can share a constant, so only this many of a bit's bindings are tried.
const NEAREST: usize = 64;

/// How a bit stands to the vreg that it is named after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Age {
    Current,
    /// The original has since given the vreg another value.
    Earlier,
    /// The vreg is a reference, and a collector has since moved its object.
    Stale,
}

#[derive(Clone, Copy)]
pub(crate) struct Name {
    pub(crate) vreg: VReg,
    pub(crate) age: Age,
    /// Which bit of the vreg it is.
    pub(crate) bit: u64,
    /// The original's stay that has the bit.
    pub(crate) binding: Segment,
}

/// The bindings of a finished trace, by value.
pub(crate) struct Names<'a> {
    trace: &'a Trace<'a>,
    /// In the order of their starts: those of one vreg, and under `None` those of all.
    bindings: FxHashMap<(ValueId, Option<VReg>), Vec<&'a Segment>>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(trace: &'a Trace<'a>) -> Self {
        let mut bindings = FxHashMap::<_, Vec<_>>::default();
        for (vreg, binding) in trace.bindings() {
            for owner in [Some(vreg), None] {
                bindings.entry((binding.piece.part.value, owner)).or_default().push(binding);
            }
        }
        bindings.values_mut().for_each(|list| list.sort_by_key(|it| it.start));
        Self { trace, bindings }
    }

    /// The name of `bit` once `step` has run. A current name comes first, and then `preferred`.
    pub(crate) fn best(&self, bit: Part, step: usize, preferred: Option<VReg>) -> Option<Name> {
        let own = preferred.and_then(|vreg| self.within(vreg, bit, step));
        let is_current = |name: &Name| name.age == Age::Current;
        own.filter(is_current).or_else(|| {
            let any = self.find(None, bit, step);
            any.filter(is_current).or(own).or(any)
        })
    }

    /// The name of `bit` once `step` has run, if `vreg` has it or has had it.
    pub(super) fn within(&self, vreg: VReg, bit: Part, step: usize) -> Option<Name> {
        self.find(Some(vreg), bit, step)
    }

    /// The first step after `step` that gives `bit` to `owner`, or without one to any vreg.
    pub(crate) fn next_binding(
        &self,
        owner: Option<VReg>,
        bit: Part,
        step: usize,
    ) -> Option<usize> {
        let later = self.split(owner, bit.value, step).1;
        later.iter().find(|it| it.piece.part.has(bit)).map(|it| self.trace.step_of(it.start))
    }

    fn find(&self, owner: Option<VReg>, bit: Part, step: usize) -> Option<Name> {
        self.bound(owner, bit, step).or_else(|| {
            let &Origin::Stale(value) = self.trace.values.origin(bit.value) else { return None };
            let name = self.bound(owner, Part { value, ..bit }, step)?;
            Some(Name { age: Age::Stale, ..name })
        })
    }

    fn bound(&self, owner: Option<VReg>, bit: Part, step: usize) -> Option<Name> {
        let so_far = self.split(owner, bit.value, step).0.iter().rev();
        let mut holders = so_far.filter(|it| it.piece.part.has(bit)).take(NEAREST);
        let lasts = |it: &&&Segment| it.end.is_none_or(|end| self.trace.step_of(end) > step);
        let (&&binding, age) = match holders.clone().find(lasts) {
            Some(binding) => (binding, Age::Current),
            None => (holders.find(|it| !self.has_parted(it))?, Age::Earlier),
        };
        let address = binding.holding(bit)?.at;
        let vreg = Places::vreg_at(address)?;
        Some(Name { vreg, age, bit: address - self.trace.whole_vreg(vreg).start, binding })
    }

    /// Whether a collector ended `binding`. The vreg is no reference and kept its bits, so what
    /// the value is now it never had.
    fn has_parted(&self, binding: &Segment) -> bool {
        binding.end.is_some_and(|end| self.trace.writes[end.0].how == How::LeftBehind)
    }

    /// The bindings that start up to `step`, and those that start later.
    fn split(
        &self,
        owner: Option<VReg>,
        value: ValueId,
        step: usize,
    ) -> (&[&'a Segment], &[&'a Segment]) {
        let all = self.bindings.get(&(value, owner)).map_or(&[][..], Vec::as_slice);
        all.split_at(all.partition_point(|it| self.trace.step_of(it.start) <= step))
    }
}
