//! Shrinks a case while it keeps some property, such as making an allocator fail.
//!
//! Each [`Pass`] offers one kind of edit at many places. The reducer tries them all at once, then
//! in halves, and so on down to one at a time, and repeats the passes until none gains anything.
//! Every accepted candidate is smaller by [`Size`], so this ends. Last come canonical names.
//!
//! A candidate reaches the predicate only if it is valid, has no [`Feature`] that the original
//! lacks, has an allocation if the original has one, and keeps those of the generator's promises
//! that counting can check ([`contract`]). Counting cannot show that a function can be allocated.
//! So a predicate for which that matters, such as "the allocator refuses it", must also ask another
//! allocator to solve the candidate: campaigns ask `spill-all`.

mod budget;
mod contract;
pub(crate) mod dumps;
mod function;
mod machine;
mod passes;
mod picker;
mod size;
#[cfg(test)]
mod tests;

use crate::{Case, Feature, Features};
pub(crate) use budget::Budget;
use contract::Breaches;
use function::Repair;
pub(crate) use function::drop_unreachable_blocks;
pub(crate) use function::has_allocation;
use machine::Sketch;
use passes::{Edit, Pass, Stride};
use picker::Picker;
use regproof_verify::validate;
use rustc_hash::FxHashSet;
use size::Size;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

/// Features that come and go as values lose their readers and classes their members. Any other
/// stays away once it is gone, so that what is left at the end says what the failure needs.
const MAY_RETURN: [Feature; 4] =
    [Feature::DeadResults, Feature::HighPressure, Feature::Rematerialisable, Feature::ClassPrefix];

/// The last of the ever smaller cases that `still_fails` accepted, or else `case`.
///
/// `case` must be valid; it is not itself put to `still_fails`. The same answers give the same
/// result on every machine.
pub(crate) fn reduce(case: &Case, still_fails: &mut dyn FnMut(&Case) -> bool) -> Case {
    reduce_within(case, Scope::ALL, still_fails)
}

/// How far to go.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// The target's description is left alone.
    pub(crate) keeps_target: bool,
    /// The passes that gain little for many questions are left out.
    pub(crate) is_hasty: bool,
    pub(crate) must_stop: &'a dyn Fn() -> bool,
}

impl Scope<'_> {
    pub(crate) const ALL: Self =
        Self { keeps_target: false, is_hasty: false, must_stop: &|| false };
}

/// As [`reduce`].
pub(crate) fn reduce_within(
    case: &Case,
    scope: Scope,
    still_fails: &mut dyn FnMut(&Case) -> bool,
) -> Case {
    let features = Features::of(&case.target, &case.function);
    let mut reducer = Reducer {
        best: case.clone(),
        size: Size::of(case),
        breaches: Breaches::of(case),
        allowed: features,
        is_listing: function::has_allocation(&case.function),
        rejected: FxHashSet::default(),
        scope,
        still_fails,
    };
    let stages = if scope.is_hasty { &passes::HASTY_STAGES[..] } else { &passes::STAGES };
    for stage in stages {
        reducer.exhaust(stage);
    }
    for pass in passes::RENAMING {
        reducer.run(pass);
    }
    reducer.best
}

/// `case` with its critical edges split, which makes it larger. None if it has none, or must keep one.
pub(crate) fn without_critical_edges(case: &Case) -> Option<Case> {
    let split = function::flow::split_critical_edges(&case.function)?;
    validate(&case.target, &split).ok().map(|()| Case::new(case.target.clone(), split))
}

struct Reducer<'a> {
    best: Case,
    size: Size,
    breaches: Breaches,
    allowed: Features,
    is_listing: bool,
    /// Hashes of the candidates that the predicate turned down. Different edits often give the same.
    rejected: FxHashSet<u64>,
    scope: Scope<'a>,
    still_fails: &'a mut dyn FnMut(&Case) -> bool,
}

impl Reducer<'_> {
    /// Runs the passes in a ring until a whole turn gains nothing.
    fn exhaust(&mut self, groups: &[&[Pass]]) {
        let passes = groups.iter().copied().flatten();
        let (count, mut idle) = (passes.clone().count(), 0);
        for pass in passes.cycle() {
            let before = self.size;
            self.run(pass);
            idle = if self.size < before { 0 } else { idle + 1 };
            if idle == count {
                return;
            }
        }
    }

    fn run(&mut self, pass: &Pass) {
        if (self.scope.must_stop)()
            || self.scope.keeps_target && matches!(pass.edit, Edit::Machine(_))
        {
            return;
        }
        let mut places = self.places(pass);
        if pass.stride == Stride::FirstThatWorks {
            (0..places).any(|place| self.attempt(pass, place..place + 1));
            return;
        }
        let mut width = if pass.stride == Stride::Singly { 1 } else { places };
        while places > 0 {
            // From the end, since readers must go before what they read, and earlier places then
            // keep their numbers.
            let mut end = places;
            while end > 0 {
                let start = end.saturating_sub(width);
                if self.attempt(pass, start..end) {
                    places = self.places(pass);
                }
                end = start.min(places);
            }
            if width == 1 {
                return;
            }
            width = width.min(places).div_ceil(2);
        }
    }

    /// The number of places at which `pass` can edit the best case.
    fn places(&self, pass: &Pass) -> usize {
        let (mut function, mut picker) = (self.best.function.clone(), Picker::new(0..0));
        match pass.edit {
            Edit::Function(edit) => edit(&self.best.target, &mut function, &mut picker),
            Edit::Machine(edit) => edit(&mut Sketch::of(&self.best), &mut function, &mut picker),
        }
        picker.offered()
    }

    fn edited(&self, pass: &Pass, places: Range<usize>) -> Option<Case> {
        let (mut case, mut picker) = (self.best.clone(), Picker::new(places));
        match pass.edit {
            Edit::Function(edit) => edit(&case.target, &mut case.function, &mut picker),
            Edit::Machine(edit) => {
                let mut sketch = Sketch::of(&case);
                edit(&mut sketch, &mut case.function, &mut picker);
                case.target = sketch.build(&mut case.function)?;
            }
        }
        // In a listing, another value would be read from the lost one's place.
        let repair = if self.is_listing { Repair::Drop } else { pass.repair };
        function::tidy(&mut case.function, repair, self.allowed.has(Feature::DeadResults));
        Some(case)
    }

    /// Whether editing these places gives a new best case.
    fn attempt(&mut self, pass: &Pass, places: Range<usize>) -> bool {
        if (self.scope.must_stop)() {
            return false;
        }
        let Some(case) = self.edited(pass, places) else { return false };
        let size = Size::of(&case);
        if !(pass.renames || size < self.size) || validate(&case.target, &case.function).is_err() {
            return false;
        }
        let mut hasher = DefaultHasher::new();
        hasher.write(case.to_string().as_bytes());
        let hash = hasher.finish();
        if self.rejected.contains(&hash) {
            return false;
        }
        let (features, breaches) =
            (Features::of(&case.target, &case.function), Breaches::of(&case));
        let is_fair =
            features.intersection(self.allowed) == features && breaches.are_within(&self.breaches);
        if !(is_fair && (self.still_fails)(&case)) {
            self.rejected.insert(hash);
            return false;
        }
        let kept = MAY_RETURN.into_iter().fold(features, Features::with);
        self.allowed = self.allowed.intersection(kept);
        (self.best, self.size, self.breaches) = (case, size, breaches);
        true
    }
}
