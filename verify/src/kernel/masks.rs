//! The lanes of a mask, and the rule by which a goal about a blend is split among them.
//!
//! Invariant: the set of a mask is the mask itself, as a function of its atoms bit by bit, wherever
//! the mask is in scope and provided that the definitions of masks hold there.

use super::terms::Values;
use super::{Goal, Head, Lanes, NodeId, Rewriter, Scope, Slice, TermId, Terms};
use crate::pair::Meaning;
use crate::{Bits, Known};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Goals, each with the lanes in which it is needed.
pub(crate) type Premises = SmallVec<[(Goal, Lanes); 4]>;

#[derive(Default)]
pub(crate) struct Masks {
    /// The set of each mask so far. The definitions come first.
    pub(crate) sets: FxHashMap<Slice, Lanes>,
    taken_back: FxHashMap<(Lanes, usize), Lanes>,
}

impl Terms {
    /// `active` in the lanes of `mask`, and `inactive` in the others.
    pub(super) fn blend(&mut self, mask: Slice, active: Slice, inactive: Slice) -> Slice {
        let [active, inactive] = [(active, 1), (inactive, 2)].map(|(value, arm)| {
            let parts = self.parts(value).into_iter().map(|part| {
                self.as_blend(part).filter(|it| it[0] == mask).map_or(part, |it| it[arm])
            });
            let parts: Values = parts.collect();
            self.concat(&parts)
        });
        match self.bits(mask) {
            Some(bits) if bits.not().is_zero() => active,
            _ if active == inactive => active,
            _ => self.operation(Head::Blend, active.len(), &[mask, active, inactive]),
        }
    }

    /// The mask and the two arms, if `value` is some bits of a blend.
    pub(super) fn as_blend(&mut self, value: Slice) -> Option<[Slice; 3]> {
        let (Head::Blend, &[mask, a, b]) = (self.head(value), self.inputs(value.term())) else {
            return None;
        };
        let [a, b] = [a, b].map(|arm| self.slice(arm, value.lo(), value.len()));
        Some([mask, a, b])
    }
}

impl Rewriter<'_, '_> {
    /// The opcode and the inputs, if all of `mask` is computed bit by bit.
    pub(crate) fn as_bitwise(&self, mask: Slice) -> Option<(Known, Values)> {
        let (terms, pair) = (self.terms(), self.execution.pair);
        let known = match terms.head(mask) {
            Head::Xor => Known::Xor,
            Head::Apply(it) if let &Meaning::Known(known) = pair.meaning(it) => known,
            _ => return None,
        };
        let fits = matches!(known, Known::And | Known::Or | Known::Xor | Known::Not | Known::Copy);
        (fits && mask == terms.whole(mask.term()))
            .then(|| (known, terms.inputs(mask.term()).into()))
    }

    /// The lanes of `mask` as an atom, whatever its definition.
    pub(crate) fn atom(&mut self, mask: Slice) -> Lanes {
        let parts = self.terms().parts(mask);
        let latest = parts.iter().fold(parts[0].term(), |latest, it| latest.max(it.term()));
        match self.terms().bits(mask).cloned() {
            Some(bits) => self.listed(&bits, 0, bits.width().next_power_of_two()),
            None => self.execution.lanes.atom((latest, mask)),
        }
    }

    /// The lanes of a constant among the `count` from `first` on, as a function of the bits of a lane's
    /// number. Each of those is the atom of the constant whose lanes have it.
    fn listed(&mut self, bits: &Bits, first: u32, count: u32) -> Lanes {
        let (width, half) = (bits.width(), count / 2);
        if half == 0 {
            return if bits.bit(first.min(width - 1)) { Lanes::ALL } else { Lanes::NONE };
        }
        let [upper, lower] = [first + half, first].map(|it| self.listed(bits, it, half));
        if upper == lower {
            return upper;
        }
        let has_bit = |word: usize, bit: u32| (64 * word as u32 + bit) & half != 0;
        let word = |word| (0..64).fold(0, |all, bit| all | u64::from(has_bit(word, bit)) << bit);
        let uppers = self.execution.constant(Bits::from_words(width, word));
        let test = self.execution.lanes.atom((TermId::new(0), uppers));
        self.execution.lanes.choose([test, upper, lower])
    }

    /// The lanes of `mask`, which is defined.
    pub(crate) fn lanes(&mut self, mask: Slice) -> Lanes {
        let mut pending = Values::from_slice(&[mask]);
        while let Some(next) = pending.pop() {
            if self.masks.sets.contains_key(&next) {
                continue;
            }
            let (known, inputs) = self.as_bitwise(next).unwrap_or((Known::Copy, Values::new()));
            if let Some(&input) = inputs.iter().find(|it| !self.masks.sets.contains_key(it)) {
                pending.extend([next, input]);
                continue;
            }
            let sets = &mut self.execution.lanes;
            let set = inputs.iter().map(|it| self.masks.sets[it]).reduce(|a, b| match known {
                Known::And => sets.and(a, b),
                Known::Or => sets.or(a, b),
                _ => {
                    let not_b = sets.without(Lanes::ALL, b);
                    sets.choose([a, not_b, b])
                }
            });
            let set =
                set.map(|it| if known == Known::Not { sets.without(Lanes::ALL, it) } else { it });
            let set = set.unwrap_or_else(|| self.atom(next));
            self.masks.sets.insert(next, set);
        }
        self.masks.sets[&mask]
    }

    /// The join at whose start `mask` can have a definition.
    pub(crate) fn join_of_mask(&self, mask: Slice) -> Option<NodeId> {
        self.join_of(Goal::Refines(mask, mask)).filter(|_| !mask.is_undefined())
    }

    /// What `set` will be at the start of a join, at the end of `way`. None if the join cannot name it.
    pub(crate) fn lanes_on(&mut self, set: Lanes, way: usize) -> Option<Lanes> {
        let (join, mut pending) = (Scope::phis(self.execution.way(way).to), vec![set]);
        let done = |this: &Self, it: Lanes| match this.execution.lanes.node(it) {
            Some(_) => this.masks.taken_back.get(&(it, way)).copied(),
            None => Some(it),
        };
        while let Some(next) = pending.pop() {
            let node = self.execution.lanes.node(next).filter(|_| done(self, next).is_none());
            let Some((atom @ (_, mask), within, outside)) = node else { continue };
            let (Some(a), Some(b)) = (done(self, within), done(self, outside)) else {
                pending.extend([next, within, outside]);
                continue;
            };
            let (terms, scope) = (self.terms(), self.terms().common_scope(&[mask]));
            (terms.encloses(scope, join) && !terms.is_weak(mask)).then_some(())?;
            let earlier = self.value(mask, Some(way));
            let test =
                if scope == join { self.lanes(earlier) } else { self.execution.lanes.atom(atom) };
            let earlier = self.execution.lanes.choose([test, a, b]);
            self.masks.taken_back.insert((next, way), earlier);
        }
        done(self, set)
    }

    /// Whether `mask` has the lanes `set` when its join is entered by `way`.
    pub(crate) fn has_lanes_on(&mut self, mask: Slice, set: Lanes, way: usize) -> bool {
        let earlier = self.value(mask, Some(way));
        Some(self.lanes(earlier)) == self.lanes_on(set, way)
    }

    /// The two masks that `left` and `right` are the same bits of, or else those two themselves.
    pub(crate) fn as_masks(&self, left: Slice, right: Slice) -> [Slice; 2] {
        let wholes = [left, right].map(|it| self.terms().whole(it.term()));
        let are_masks = wholes.iter().all(|it| Some(it.len()) == self.execution.pair.lanes);
        let are_alike = (left.lo(), left.len()) == (right.lo(), right.len());
        if are_masks && are_alike { wholes } else { [left, right] }
    }

    /// Whether `goal` is of two masks that have the same lanes.
    pub(crate) fn is_of_equal_masks(&mut self, goal: Goal) -> bool {
        let Goal::Refines(left, right) = goal else { return false };
        let [left, right] = self.as_masks(left, right);
        !self.terms().is_weak(left)
            && !self.terms().is_weak(right)
            && self.lanes(left) == self.lanes(right)
    }

    /// The premises from which `goal` follows in `lanes`, if a side is a blend by a defined mask.
    pub(crate) fn split(&mut self, goal: Goal, lanes: Lanes) -> Option<Premises> {
        let Goal::Refines(left, right) = goal else { return None };
        let (side, [mask, arms @ ..]) = [left, right]
            .into_iter()
            .enumerate()
            .find_map(|(side, it)| Some((side, self.execution.terms.as_blend(it)?)))?;
        (!self.terms().is_weak(mask) && !left.is_undefined()).then_some(())?;
        let (mask, sets) = (self.lanes(mask), &mut self.execution.lanes);
        let goals = arms.map(|it| [Goal::Refines(it, right), Goal::Refines(left, it)][side]);
        Some(goals.into_iter().zip([sets.and(lanes, mask), sets.without(lanes, mask)]).collect())
    }

    /// `goals`, which `goal` has been decomposed to, with the lanes in which they give it in `lanes`.
    /// An operation that is not lanewise needs its inputs in every lane.
    pub(crate) fn inherit(&self, goal: Goal, lanes: Lanes, goals: &[Goal]) -> Premises {
        let crosses = |it: Slice| match self.terms().head(it) {
            Head::Apply(operation) => !self.execution.pair.is_lanewise(operation),
            head => head == Head::Moved,
        };
        let keeps = matches!(goal, Goal::Refines(_, right) if !crosses(right));
        goals.iter().map(|&it| (it, if keeps { lanes } else { Lanes::ALL })).collect()
    }
}
