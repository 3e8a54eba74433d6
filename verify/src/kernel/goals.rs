//! What can be claimed of values, and the rules by which one claim follows from others.
//!
//! Invariant: wherever a goal is in scope, its premises are too, and it holds if they all do.

use super::{Head, NodeId, Rewriter, Slice};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Goal {
    /// Each bit of the first is undefined, or is the same as in the second. The second is defined,
    /// or else all undefined, which says that the first is too.
    Refines(Slice, Slice),
    /// No collection moves it, or it has an undefined bit.
    Stays(Slice),
    /// The value, which is defined, stays or is a reference of the epoch, at the end of node `at`.
    Reference { epoch: Slice, value: Slice, at: NodeId },
}

pub(crate) type Goals = SmallVec<[Goal; 4]>;

impl Rewriter<'_, '_> {
    /// The join at whose start `goal` can be a fact: that of its latest atom, which must be a phi.
    pub(crate) fn join_of(&self, goal: Goal) -> Option<NodeId> {
        let terms = self.terms();
        let (values, is_well_formed) = match goal {
            Goal::Refines(left, right) => (
                [left, right],
                left.len() == right.len() && (right.is_undefined() || !terms.is_weak(right)),
            ),
            Goal::Stays(value) => ([value, value], true),
            Goal::Reference { epoch, value, .. } => {
                ([epoch, value], !terms.is_weak(epoch) && !terms.is_weak(value))
            }
        };
        terms.common_scope(&values).join().filter(|_| is_well_formed)
    }

    /// The fact that would give `goal`.
    #[inline]
    pub(crate) fn as_fact(&self, goal: Goal) -> Goal {
        let Goal::Reference { epoch, value, at } = goal else { return goal };
        Goal::Reference { epoch, value, at: self.join_of(goal).unwrap_or(at) }
    }

    /// The inputs that commute, if `value` is of an operation that has such.
    pub(crate) fn commuting_inputs(&self, value: Slice) -> Option<(usize, usize)> {
        let Head::Apply(operation) = self.terms().head(value) else { return None };
        self.execution.pair.commuting_inputs(operation)
    }

    /// The premises of the rule that fits the shape of `goal`, if one does.
    pub(crate) fn decompose(&mut self, goal: Goal, crossed: bool) -> Option<Goals> {
        let terms = self.terms();
        match goal {
            Goal::Refines(left, right) if left == right || left.is_undefined() => {
                Some(Goals::new())
            }
            Goal::Refines(left, right) => {
                let may_compute = self.interpreted && !terms.is_weak(left) && !terms.is_weak(right);
                let terms = &mut self.execution.terms;
                if let Some([a, b]) = may_compute.then(|| terms.balanced(left, right)).flatten() {
                    return Some(smallvec![Goal::Refines(a, b)]);
                }
                if terms.head(left) == Head::Concat || terms.head(right) == Head::Concat {
                    return Some(
                        terms
                            .aligned(left, right)
                            .iter()
                            .map(|&[a, b]| Goal::Refines(a, b))
                            .collect(),
                    );
                }
                self.congruence(left, right, crossed)
            }
            Goal::Stays(value) | Goal::Reference { value, .. } if terms.stays(value) => {
                Some(Goals::new())
            }
            Goal::Stays(value) => Some(smallvec![Goal::Stays(self.as_moved(value, true)?.1)]),
            Goal::Reference { epoch, value, at } => {
                let is_moved_now = self.as_moved(value, true).is_some_and(|(by, _)| by == epoch);
                (is_moved_now || self.is_called_reference(epoch, value, at)).then(Goals::new)
            }
        }
    }

    /// The same bits of the same operation agree if its inputs do.
    fn congruence(&mut self, left: Slice, right: Slice, crossed: bool) -> Option<Goals> {
        let commuting = self.commuting_inputs(right).filter(|_| crossed);
        let terms = &mut self.execution.terms;
        if terms.head(left) == Head::Repeat || terms.head(right) == Head::Repeat {
            let [a, b] = [left, right].map(|it| terms.slice(it, 0, 1));
            let is_uniform =
                terms.repeat(a, left.len()) == left && terms.repeat(b, right.len()) == right;
            return is_uniform.then(|| smallvec![Goal::Refines(a, b)]);
        }
        let shape = |it: Slice| {
            (terms.head(it), it.lo(), terms.whole(it.term()).len(), terms.inputs(it.term()).len())
        };
        let (ours, mut theirs) = (terms.inputs(left.term()), terms.inputs(right.term()).to_vec());
        commuting.into_iter().for_each(|(a, b)| theirs.swap(a, b));
        let fits = shape(left) == shape(right)
            && !ours.is_empty()
            && terms.head(left) != Head::Blend
            && (terms.head(left) != Head::Moved || ours[0] == theirs[0])
            && ours.iter().zip(&theirs).all(|(a, b)| a.len() == b.len());
        fits.then(|| ours.iter().zip(theirs).map(|(&a, b)| Goal::Refines(a, b)).collect())
    }

    /// The epoch and the old place, if `value` is a reference that has moved, or with `whole` false
    /// some bits of one.
    fn as_moved(&self, value: Slice, whole: bool) -> Option<(Slice, Slice)> {
        match (self.terms().head(value), self.terms().inputs(value.term())) {
            (Head::Moved, &[epoch, from]) if !whole || from.len() == value.len() => {
                Some((epoch, from))
            }
            _ => None,
        }
    }

    /// Premises that ask for more than `goal` does, for when nothing else proves it.
    pub(crate) fn strengthen(&mut self, goal: Goal, crossed: bool) -> Option<Goals> {
        match goal {
            Goal::Refines(left, right) => {
                // A reference that stays is where it was, whether or not a collection has met it.
                for (index, side) in [left, right].into_iter().enumerate() {
                    if let Some((_, from)) = self.as_moved(side, false).filter(|_| !crossed) {
                        let mut sides = [left, right];
                        sides[index] = self.execution.terms.slice(from, side.lo(), side.len());
                        return Some(smallvec![
                            Goal::Stays(from),
                            Goal::Refines(sides[0], sides[1])
                        ]);
                    }
                }
                let may_be_undefined = self.terms().is_weak(left) && !right.is_undefined();
                may_be_undefined
                    .then(|| smallvec![Goal::Refines(left, Slice::undefined(left.len()))])
            }
            Goal::Reference { value, .. } => Some(smallvec![Goal::Stays(value)]),
            Goal::Stays(_) => None,
        }
    }
}
