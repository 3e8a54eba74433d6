//! Finds the lanes of each mask that is a phi, so that a mask which is restored is seen to be the one
//! that was saved.
//!
//! A phi's definition may name the phi itself, as a free choice: in a divergent loop entered under
//! `e`, the mask is `e & phi`, and the lanes that have left are `e & !phi`. Any other join is worked
//! out from its arguments. At a loop's header a [`Guess`] is made, and weakened until it holds.

use super::Search;
use super::tracker::Definitions;
use crate::Known;
use crate::kernel::{
    Head, LaneSets, Lanes, Layout, Masks, NodeId, Rewriter, Scope, Slice, Slot, TermId,
};
use crate::pair::{Kind, Meaning, Place, Side, Source, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

const UPDATES_PER_RENAMED: usize = 256;
/// How many masks a part of one phi may be a half of. Where a condition is undefined, its halves hold
/// whatever they did, and the pairs of those grow as the square.
const MOST_PAIRINGS: usize = 3;
const MOST_SWEEPS: usize = 64;
/// How many of the masks of one join a later one is related to.
const MOST_RELATED: usize = 4;
/// The most nodes in the diagram of such a relation, which may double with each mask.
const LARGEST_RELATION: usize = 32;

/// How hard one argument by lanes tries.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// Whether it only finds which masks are equal, and claims each fact for all lanes.
    pub(super) is_coarse: bool,
    /// A fact with operations is another on each way into its join, so their number may double at each.
    pub(super) most_terms: usize,
    /// A diagram may double with each mask of which nothing is known.
    pub(super) most_results: usize,
}

impl Effort {
    pub(super) fn is_spent(self, rewriter: &Rewriter) -> bool {
        let sets = &rewriter.execution.lanes;
        rewriter.terms().count() > self.most_terms
            || sets.result_count() > self.most_results
            || sets.is_spent()
    }
}

/// From the strongest to the weakest. The *leader* is a header's first mask that varies, and the
/// *entrants* are the lanes that either has on entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Guess {
    Invariant,
    /// It has the entrants that the leader has not.
    Rest,
    /// It has some of those.
    Apart,
    /// It has some of the entrants.
    Within,
    Free,
}

/// What a mask is to the execution mask.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Role {
    /// It is in a variable by which something is blended.
    Current,
    /// Its lanes are switched on.
    Saved,
    /// It only narrows another, so all that counts is whether both programs have the same.
    Condition,
}

struct Phi {
    mask: Slice,
    role: Role,
    guess: Guess,
    /// Those of a header that have always come round the loop alike have the same.
    class: usize,
}

impl Search<'_> {
    /// Whether some known opcode does more than combine masks.
    pub(crate) fn has_arithmetic(&self) -> bool {
        use Known::{And, Not, Or, Xor};
        let (pair, terms) = (self.execution.pair(), self.execution.terms());
        (0..terms.count()).map(|it| terms.whole(TermId::new(it))).any(|value| {
            let Head::Apply(operation) = terms.head(value) else { return false };
            let &Meaning::Known(known) = pair.meaning(operation) else { return false };
            !matches!(known, And | Or | Xor | Not) || Some(value.len()) != pair.lanes
        })
    }

    /// Whether the program after updates nearly every variable that the program before does, as when a
    /// pass renames nothing. The two then seldom differ in inactive lanes.
    pub(crate) fn shares_variables(&self) -> bool {
        let pair = self.execution.pair();
        let updated = |side| {
            let program = pair.program(side);
            let blends =
                (0..program.len()).map(|it| program.at(it)).filter(|it| it.kind == Kind::Blend);
            let updates = blends.filter(|it| it.inputs.contains(&it.results[0]));
            let pieces = updates.flat_map(|it| pair.pieces(it.results[0]));
            pieces
                .filter_map(|it| if let Source::Variable(it) = it.source { Some(it) } else { None })
        };
        let mut is_shared = vec![false; pair.variables().len()];
        updated(Side::After).for_each(|it| is_shared[it.index()] = true);
        let (mut all, mut others) = (0, 0);
        for variable in updated(Side::Before) {
            (all, others) = (all + 1, others + usize::from(!is_shared[variable.index()]));
        }
        others <= all / UPDATES_PER_RENAMED
    }

    /// For each variable, whether a blend has it in its mask.
    pub(super) fn mask_variables(&self) -> Vec<bool> {
        let pair = self.execution.pair();
        let mut is_mask = vec![false; pair.variables().len()];
        let mark = |is_mask: &mut [bool], place| {
            for piece in pair.pieces(place) {
                if let Source::Variable(variable) = piece.source {
                    is_mask[variable.index()] = true;
                }
            }
        };
        for program in [Side::Before, Side::After].map(|side| pair.program(side)) {
            let blends = (0..program.len()).filter(|&it| program.kind(it) == Kind::Blend);
            blends.for_each(|it| mark(&mut is_mask, program.at(it).inputs[0]));
            // A mask that is cut down to the lanes of a symbol is still the execution mask.
            let is_symbol =
                |&it: &Place| pair.pieces(it).all(|it| matches!(it.source, Source::Symbol(_)));
            for inst in (0..program.len()).map(|it| program.at(it)) {
                if let (Kind::Apply(_), &[result], [whole, bound]) =
                    (inst.kind, inst.results, inst.inputs)
                    && result.as_variable().is_some_and(|it| is_mask[it.index()])
                    && is_symbol(bound)
                {
                    mark(&mut is_mask, *whole);
                }
            }
        }
        is_mask
    }
}

/// `value` with each phi that may be undefined replaced by that of the same variable after.
fn as_after(rewriter: &mut Rewriter, layout: &Layout, value: Slice) -> Option<Slice> {
    let (execution, mut bits) = (&mut *rewriter.execution, Vec::new());
    for mut part in execution.terms().parts(value) {
        let terms = execution.terms();
        if terms.is_weak(part) {
            let Head::Phi(index) = terms.head(part) else { return None };
            let slots = layout.phis_of(terms.scope(part).join()?);
            let twin = Slot::of(Side::After, slots[index as usize].variable());
            (slots.get(index as usize + 1) == Some(&twin)).then_some(())?;
            let whole = terms.whole(TermId::new(part.term().index() + 1));
            part = execution.slice(whole, part.lo(), part.len());
        }
        bits.extend(execution.terms().spell(part));
    }
    Some(execution.spelt(&bits, value))
}

/// Choices for the conditions that may be undefined, where both programs keep them in one variable.
/// Until those are made, no mask of one program is related to any of the other.
pub(super) fn choose_conditions(rewriter: &mut Rewriter, layout: &Layout) -> Definitions {
    let terms = rewriter.terms();
    let all = (0..terms.count()).map(|it| terms.whole(TermId::new(it)));
    let masks = all.filter(|it| Some(it.len()) == rewriter.execution.pair().lanes);
    let inputs: Vec<Slice> =
        masks.filter_map(|it| rewriter.as_bitwise(it)).flat_map(|it| it.1).collect();
    let choices = inputs.into_iter().filter_map(|input| {
        let Head::Choice(index) = rewriter.terms().head(input) else { return None };
        (rewriter.value(input, None) == input).then_some(())?;
        let of = rewriter.value(rewriter.execution.chosen_of(index), None);
        let chosen = as_after(rewriter, layout, of)?;
        rewriter.execution.may_choose(input.term(), chosen).then_some((input.term(), chosen))
    });
    choices.collect()
}

/// A part of `mask` that is of a phi, at the latest join that `mask` depends on.
fn latest_phi(rewriter: &Rewriter, mask: Slice) -> Option<Slice> {
    let terms = rewriter.terms();
    let is_latest = |&it: &Slice| {
        matches!(terms.head(it), Head::Phi(_)) && terms.scope(it) == terms.scope(mask)
    };
    terms.parts(mask).into_iter().find(is_latest)
}

/// The variable of that phi.
pub(super) fn variable_of_phi(
    rewriter: &Rewriter,
    layout: &Layout,
    mask: Slice,
) -> Option<Variable> {
    let terms = rewriter.terms();
    let Head::Phi(index) = terms.head(latest_phi(rewriter, mask)?) else { return None };
    Some(layout.phis_of(terms.scope(mask).join()?)[index as usize].variable())
}

/// The masks with phis that bear on some blend, by their joins. None if they are too many.
fn survey(
    rewriter: &mut Rewriter,
    layout: &Layout,
    is_mask: &[bool],
    compared: &[Slice],
    most_terms: usize,
) -> Option<BTreeMap<NodeId, Vec<Phi>>> {
    let terms = rewriter.terms();
    let blends =
        (0..terms.count()).map(TermId::new).filter(|&it| terms.get(it).head == Head::Blend);
    let mut roots: Vec<Slice> = blends.map(|it| terms.inputs(it)[0]).collect();
    roots.dedup();
    let mut pending: Vec<_> =
        roots.into_iter().map(|it| (rewriter.value(it, None), Role::Saved)).collect();
    pending.splice(..0, compared.iter().map(|&it| (it, Role::Condition)));
    let (mut roles, mut computed) = (FxHashMap::<Slice, Role>::default(), FxHashSet::default());
    let mut pairings = FxHashMap::default();
    while let Some((mask, mut role)) = pending.pop() {
        let terms = rewriter.terms();
        (terms.count() <= most_terms).then_some(())?;
        let slot = variable_of_phi(rewriter, layout, mask);
        if slot.is_some_and(|it| is_mask[it.index()]) {
            role = Role::Current;
        }
        if terms.is_weak(mask) || roles.get(&mask).is_some_and(|&known| known <= role) {
            continue;
        }
        if let Some((known, inputs)) = rewriter.as_bitwise(mask) {
            // A mask may be restored and narrowed again with no blend between, so only its reader tells.
            let narrows = matches!(known, Known::And | Known::Not);
            let onward = if narrows { Role::Condition } else { Role::Saved };
            if computed.insert(mask) {
                pending.extend(inputs.into_iter().map(|it| (it, onward)));
            }
        } else if let Some(join) = slot.and(rewriter.join_of_mask(mask)) {
            let count = pairings.entry(latest_phi(rewriter, mask)).or_insert(0);
            *count +=
                usize::from(rewriter.terms().parts(mask).len() > 1 && !roles.contains_key(&mask));
            if *count > MOST_PAIRINGS && role != Role::Current {
                continue;
            }
            let (ways, onward) = (rewriter.execution.ways(join), role.max(Role::Saved));
            pending.extend(ways.map(|way| (rewriter.value(mask, Some(way)), onward)));
            roles.insert(mask, role);
        }
    }
    let mut joins = BTreeMap::<NodeId, Vec<Phi>>::new();
    for (mask, role) in roles {
        if let Some(join) = rewriter.join_of_mask(mask) {
            let phi = Phi { mask, role, guess: Guess::Invariant, class: 0 };
            joins.entry(join).or_default().push(phi);
        }
    }
    joins.values_mut().for_each(|phis| phis.sort_unstable_by_key(|it| (it.role, it.mask)));
    Some(joins)
}

/// Whether the diagram of `set` has more than `most` nodes.
pub(super) fn is_larger(sets: &LaneSets, set: Lanes, most: usize) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![set]);
    while let Some(next) = pending.pop().filter(|_| seen.len() <= most) {
        if let Some((_, within, outside)) = sets.node(next).filter(|_| seen.insert(next)) {
            pending.extend([within, outside]);
        }
    }
    seen.len() > most
}

/// Widens sets of lanes until a join can name them.
#[derive(Default)]
pub(super) struct Widener {
    done: FxHashMap<(Lanes, NodeId), Lanes>,
    /// Whether a join names no mask but symbols and constants.
    is_coarse: bool,
}

impl Widener {
    pub(super) fn new(is_coarse: bool) -> Self {
        Self { is_coarse, ..Self::default() }
    }

    /// The least set around `set` with no atom that `join` lacks, or that is later than `horizon`.
    /// One join always comes with one horizon.
    pub(super) fn widened(
        &mut self,
        rewriter: &mut Rewriter,
        set: Lanes,
        join: NodeId,
        horizon: TermId,
    ) -> Lanes {
        let mut pending = vec![set];
        let done = |this: &Self, it: Lanes| match it {
            Lanes::NONE | Lanes::ALL => Some(it),
            _ => this.done.get(&(it, join)).copied(),
        };
        while let Some(next) = pending.pop() {
            let node = rewriter.execution.lanes.node(next).filter(|_| done(self, next).is_none());
            let Some((atom @ (latest, mask), within, outside)) = node else { continue };
            let (Some(a), Some(b)) = (done(self, within), done(self, outside)) else {
                pending.extend([next, within, outside]);
                continue;
            };
            let terms = rewriter.terms();
            let is_known = latest <= horizon
                && terms.encloses(terms.scope(mask), Scope::phis(join))
                && (!self.is_coarse
                    || matches!(terms.head(mask), Head::Symbol(_) | Head::Constant(_)));
            let sets = &mut rewriter.execution.lanes;
            let test = if is_known { sets.atom(atom) } else { a };
            let wider = if is_known { sets.choose([test, a, b]) } else { sets.or(a, b) };
            self.done.insert((next, join), wider);
        }
        done(self, set).unwrap_or(Lanes::ALL)
    }
}

struct Sweep<'r, 'a, 'p> {
    rewriter: &'r mut Rewriter<'a, 'p>,
    widener: Widener,
    definitions: FxHashMap<Slice, Lanes>,
}

impl Sweep<'_, '_, '_> {
    fn ways(&self, join: NodeId, back: bool) -> Vec<usize> {
        let execution = &*self.rewriter.execution;
        execution.ways(join).filter(|&way| (execution.way(way).from >= join) == back).collect()
    }

    fn arguments(&mut self, mask: Slice, ways: &[usize]) -> Vec<Lanes> {
        let arguments = ways.iter().map(|&way| {
            let argument = self.rewriter.value(mask, Some(way));
            self.rewriter.lanes(argument)
        });
        arguments.collect()
    }

    /// The lanes that one of `sets` may have, as far as `join` can tell.
    fn union(&mut self, sets: &[Lanes], join: NodeId) -> Lanes {
        let any = TermId::new(u32::MAX as usize);
        sets.iter().fold(Lanes::NONE, |all, &set| {
            let set = self.widener.widened(self.rewriter, set, join, any);
            self.rewriter.execution.lanes.or(all, set)
        })
    }

    fn define(&mut self, mask: Slice, set: Lanes) {
        self.rewriter.masks.sets.insert(mask, set);
        self.definitions.insert(mask, set);
    }

    fn merge(&mut self, join: NodeId, phis: &[Phi]) {
        let ways = self.ways(join, false);
        let mut alike = FxHashMap::<Vec<Lanes>, Lanes>::default();
        // For each way, the lanes in which the masks so far are what it gives them.
        let mut fitting = vec![Lanes::ALL; ways.len()];
        for phi in phis {
            let arguments = self.arguments(phi.mask, &ways);
            let (first, own) = (arguments[0], self.rewriter.atom(phi.mask));
            let set = if arguments.iter().all(|&it| it == first)
                && self.union(&[first], join) == first
            {
                first
            } else if let Some(&set) = alike.get(&arguments) {
                set
            } else if phi.role == Role::Condition {
                *alike.entry(arguments).or_insert(own)
            } else {
                let sets = &mut self.rewriter.execution.lanes;
                let halves = fitting.iter().zip(&arguments);
                let (on, off): (Vec<Lanes>, Vec<Lanes>) =
                    halves.map(|(&fit, &it)| (sets.and(fit, it), sets.without(fit, it))).unzip();
                let (on, off) = (self.union(&on, join), self.union(&off, join));
                let sets = &mut self.rewriter.execution.lanes;
                let surely_on = sets.without(on, off);
                let set = sets.choose([own, on, surely_on]);
                for (fit, &argument) in
                    fitting.iter_mut().zip(&arguments).filter(|_| alike.len() < MOST_RELATED)
                {
                    if [set, argument].iter().any(|&it| is_larger(sets, it, LARGEST_RELATION)) {
                        continue;
                    }
                    let (within, outside) =
                        (sets.and(*fit, argument), sets.without(*fit, argument));
                    let closer = sets.choose([set, within, outside]);
                    if !is_larger(sets, closer, LARGEST_RELATION) {
                        *fit = closer;
                    }
                }
                *alike.entry(arguments).or_insert(set)
            };
            self.define(phi.mask, set);
        }
    }

    fn guess(&mut self, join: NodeId, phis: &[Phi]) {
        let ways = self.ways(join, false);
        let (mut alike, mut leader) = (FxHashMap::default(), None);
        for phi in phis {
            let arguments = self.arguments(phi.mask, &ways);
            let (entrants, own) = (self.union(&arguments, join), self.rewriter.atom(phi.mask));
            let sets = &mut self.rewriter.execution.lanes;
            let set =
                *alike.entry((phi.class, arguments)).or_insert_with(|| match (phi.guess, leader) {
                    (Guess::Invariant, _) => entrants,
                    (Guess::Free, _) => own,
                    (_, None) => leader.insert((entrants, sets.and(entrants, own))).1,
                    (guess, Some((theirs, leading))) => {
                        let both = sets.or(entrants, theirs);
                        let rest = sets.without(both, leading);
                        match guess {
                            Guess::Rest => rest,
                            Guess::Apart => sets.and(rest, own),
                            _ => sets.and(both, own),
                        }
                    }
                });
            self.define(phi.mask, set);
        }
    }

    /// Weakens the guesses at a header that do not hold, and says whether all did.
    fn review(&mut self, join: NodeId, phis: &mut [Phi]) -> bool {
        let (back, mut all_hold) = (self.ways(join, true), true);
        let (mut classes, mut firsts) = (FxHashMap::default(), FxHashMap::default());
        for phi in phis {
            let (set, next) = (self.definitions[&phi.mask], classes.len());
            let arguments = self.arguments(phi.mask, &back);
            let class = *classes.entry((phi.class, arguments)).or_insert(next);
            // One that has only been taken for another keeps its guess.
            let is_apart = *firsts.entry((set, phi.class)).or_insert(class) != class;
            phi.class = class;
            let mut ways = self.rewriter.execution.ways(join);
            if !ways.all(|way| self.rewriter.has_lanes_on(phi.mask, set, way)) {
                all_hold = false;
                phi.guess = match phi.guess {
                    guess if is_apart && guess != Guess::Invariant => guess,
                    _ if phi.role == Role::Condition => Guess::Free,
                    Guess::Invariant => Guess::Rest,
                    Guess::Rest => Guess::Apart,
                    Guess::Apart => Guess::Within,
                    Guess::Within | Guess::Free => Guess::Free,
                };
            }
        }
        all_hold
    }
}

/// Definitions that hold on every edge, which `rewriter` is left with. `is_mask` is by variable,
/// and `compared` has the masks that must be equal though nothing is blended by them.
pub(super) fn define(
    rewriter: &mut Rewriter,
    layout: &Layout,
    is_mask: &[bool],
    compared: &[Slice],
    effort: Effort,
) -> FxHashMap<Slice, Lanes> {
    let mut joins =
        survey(rewriter, layout, is_mask, compared, effort.most_terms).unwrap_or_default();
    joins
        .values_mut()
        .flatten()
        .filter(|_| effort.is_coarse)
        .for_each(|it| it.role = Role::Condition);
    for _ in 0..MOST_SWEEPS {
        let mut sweep =
            Sweep { rewriter, widener: Widener::default(), definitions: FxHashMap::default() };
        for (&join, phis) in &joins {
            if effort.is_spent(sweep.rewriter) || sweep.widener.done.len() > effort.most_terms {
                sweep.rewriter.masks = Masks::default();
                return FxHashMap::default();
            }
            match sweep.ways(join, true).is_empty() {
                true => sweep.merge(join, phis),
                false => sweep.guess(join, phis),
            }
        }
        let mut all_hold = true;
        for (&join, phis) in &mut joins {
            all_hold &= sweep.ways(join, true).is_empty() || sweep.review(join, phis);
        }
        if all_hold {
            return sweep.definitions;
        }
        rewriter.masks = Masks::default();
    }
    FxHashMap::default()
}
