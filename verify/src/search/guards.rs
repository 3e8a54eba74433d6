//! Works backward from the obligations of a pair with blends, and finds the lanes in which each goal
//! is needed.
//!
//! It is a liveness analysis of equations, whose lattice is sets of lanes. A blend splits a goal's
//! lanes among its arms, and a goal that is needed in none is dropped. Nothing is taken back, so
//! where inputs commute it goes by what they look like, and starts again if that proves wrong.

use super::induction::Trail;
use super::masks::{self, Effort, Widener};
use super::suspect::Steering;
use super::tracker::Definitions;
use super::{MOST_RESTARTS, MOST_SUSPECTS, Search};
use crate::kernel::{
    Argument, Certificate, Goal, Head, Lanes, Layout, NodeId, Obligation, Premises, Rewriter,
    Slice, TermId,
};
use crate::pair::{Kind, Meaning};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

/// Facts about phis alone are finite. Those with operations may grow on each way round a loop.
const MOST_GROWTH: u8 = 6;
/// The most nodes in the diagram of a claim's lanes. Past it, the claim is made for more lanes.
const LARGEST_GUARD: usize = 1000;
const MOST_RETRIES: usize = 6;
/// After this many claims have failed, the rest are not followed.
const MOST_FAILURES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    /// One that the kernel finds by itself.
    Plain,
    Crossed,
    Fact,
    EqualMasks,
    None,
}

#[derive(Clone, Copy)]
enum Cause {
    Obligation(usize),
    /// The claim with this index, on a way into its join if it is a fact.
    Claim(usize, Option<usize>),
}

struct Claim {
    goal: Goal,
    lanes: Lanes,
    rule: Rule,
    /// What first needed it.
    cause: Cause,
    /// How many facts with operations have led to it over a way back.
    growth: u8,
    is_queued: bool,
}

struct Guards<'a, 'p> {
    rewriter: Rewriter<'a, 'p>,
    layout: &'a Layout,
    widener: Widener,
    claims: Vec<Claim>,
    indices: FxHashMap<Goal, usize>,
    /// The latest first, so that a claim has most of its lanes before it is followed.
    queue: BinaryHeap<(TermId, usize)>,
    /// The goals whose inputs go the other way than they look.
    flipped: FxHashSet<Goal>,
    /// New choices that would help, if any may be made.
    choices: Option<Definitions>,
    budget: usize,
    effort: Effort,
}

impl Search<'_> {
    /// Adds an argument for all of `open`, or returns choices to make first.
    pub(super) fn argue_by_lanes(
        &mut self,
        open: &[(usize, Obligation)],
        interpreted: bool,
        is_coarse: bool,
    ) -> Option<Definitions> {
        let (is_current, most_terms) = (self.mask_variables(), self.most_terms);
        let most_results = self.execution.lanes.result_count() + most_terms;
        let effort = Effort { is_coarse, most_terms, most_results };
        let Self { execution, layout, certificate, trails, failures, .. } = self;
        let Certificate { choices, arguments, argued_by } = certificate;
        let mut rewriter = Rewriter::new(execution, choices, interpreted).ok()?;
        let conditions = masks::choose_conditions(&mut rewriter, layout);
        if !conditions.is_empty() && self.restarts < MOST_RESTARTS {
            return Some(conditions);
        }
        let pair = rewriter.execution.pair();
        let mut compared = Vec::new();
        for (_, Obligation { goal, side, point, .. }) in open {
            let combines = matches!(pair.program(*side).kind(*point), Kind::Event(it) if matches!(pair.meaning(it), Meaning::Known(_)));
            let is_mask = |&it: &Slice| {
                Some(it.len()) == pair.lanes
                    && (combines
                        || rewriter.as_bitwise(it).is_some()
                        || masks::variable_of_phi(&rewriter, layout, it)
                            .is_some_and(|it| is_current[it.index()]))
            };
            compared.extend(goal.values().into_iter().filter(is_mask));
        }
        compared.iter_mut().for_each(|it| *it = rewriter.value(*it, None));
        let masks = masks::define(&mut rewriter, layout, &is_current, &compared, effort);
        let widener = Widener::new(is_coarse);
        let (claims, indices, queue, flipped) = Default::default();
        let (choices, budget) = ((self.restarts < MOST_RESTARTS).then(Definitions::default), 0);
        let mut guards = Guards {
            rewriter,
            layout,
            widener,
            claims,
            indices,
            queue,
            flipped,
            choices,
            budget,
            effort,
        };
        for retry in 0..=MOST_RETRIES {
            guards.budget = 4 * self.budget;
            let is_settled = guards.follow_all(open);
            let failed: Vec<usize> = (0..guards.claims.len())
                .filter(|&it| guards.claims[it].rule == Rule::None)
                .collect();
            let is_choosing = guards.choices.as_ref().is_some_and(|it| !it.is_empty())
                && !effort.is_spent(&guards.rewriter);
            // Where the last choices have mended next to nothing, more of them will not.
            let mut gains =
                || failures.replace(failed.len()).is_none_or(|it| 8 * failed.len() < 7 * it);
            if is_choosing && (failed.is_empty() || !is_coarse && gains()) {
                return guards.choices;
            }
            if is_settled && failed.is_empty() {
                open.iter().for_each(|&(index, _)| argued_by[index] = arguments.len() as u8);
                arguments.push(Argument { interpreted, masks, ..guards.argument() });
                trails.clear();
                break;
            }
            if is_coarse {
                break;
            }
            if retry == 0 {
                let mut found: Vec<_> = failed.iter().map(|&it| (guards.trail(it), it)).collect();
                found.sort_by_key(|((obligation, trail), _)| (*obligation, trail.len()));
                found.dedup_by(|later, earlier| later.0 == earlier.0);
                let found =
                    found.into_iter().take(MOST_SUSPECTS).map(|((index, mut trail), claim)| {
                        let steering = guards.steering(claim, &mut trail);
                        (open[index].1, trail, steering)
                    });
                *trails = found.collect();
            }
            if !guards.flip(&failed) {
                break;
            }
        }
        None
    }
}

impl Guards<'_, '_> {
    /// Says whether it came to an end.
    fn follow_all(&mut self, open: &[(usize, Obligation)]) -> bool {
        (self.claims, self.indices, self.queue) = Default::default();
        for (index, (_, obligation)) in open.iter().enumerate() {
            let goal = self.rewriter.goal(obligation.goal, None);
            self.need(goal, Lanes::ALL, Cause::Obligation(index), 0);
        }
        let mut failures = 0;
        while let Some((_, index)) = self.queue.pop() {
            let is_choosing = self.choices.as_ref().is_some_and(|it| !it.is_empty());
            if self.budget == 0
                || self.effort.is_spent(&self.rewriter)
                || failures > MOST_FAILURES && !is_choosing
                || failures > 0 && self.effort.is_coarse
            {
                return false;
            }
            self.budget -= 1;
            self.claims[index].is_queued = false;
            let rule = self.follow(index);
            failures += usize::from(
                std::mem::replace(&mut self.claims[index].rule, rule) != rule && rule == Rule::None,
            );
        }
        true
    }

    fn need(&mut self, goal: Goal, lanes: Lanes, cause: Cause, growth: u8) {
        if lanes == Lanes::NONE || matches!(goal, Goal::Refines(left, right) if left == right) {
            return;
        }
        let index = *self.indices.entry(goal).or_insert_with(|| {
            let (lanes, rule) = (Lanes::NONE, Rule::Plain);
            self.claims.push(Claim { goal, lanes, rule, cause, growth, is_queued: false });
            self.claims.len() - 1
        });
        let claim = &mut self.claims[index];
        let sets = &mut self.rewriter.execution.lanes;
        let mut wider = sets.or(claim.lanes, lanes);
        while wider != claim.lanes
            && masks::is_larger(sets, wider, LARGEST_GUARD)
            && let Some((_, within, outside)) = sets.node(wider)
        {
            wider = sets.or(within, outside);
        }
        if std::mem::replace(&mut claim.lanes, wider) != wider && !claim.is_queued {
            let [left, right] = goal.values();
            claim.is_queued = true;
            self.queue.push((left.term().max(right.term()), index));
        }
    }

    fn follow(&mut self, index: usize) -> Rule {
        let Claim { goal, lanes, growth, rule, .. } = self.claims[index];
        let Goal::Refines(left, right) = goal else { return Rule::None };
        if rule == Rule::EqualMasks
            || self.may_be_of_masks(left, right) && self.rewriter.is_of_equal_masks(goal)
        {
            return Rule::EqualMasks;
        }
        let commutes = self.rewriter.commuting_inputs(right);
        let crossed = commutes.is_some_and(|it| self.crosses(left, right, it));
        let premises = match self.choose(left, right) {
            true => Some(Premises::new()),
            false => self.rewriter.split(goal, lanes),
        };
        let premises = premises.or_else(|| {
            let goals = self.rewriter.decompose(goal, crossed)?;
            Some(self.rewriter.inherit(goal, lanes, &goals))
        });
        let premises = match (premises, self.rewriter.join_of(goal)) {
            (Some(premises), _) => premises,
            (None, Some(join)) if growth <= MOST_GROWTH => return self.induct(index, join),
            _ => match self.rewriter.strengthen(goal, crossed) {
                Some(goals) => self.rewriter.inherit(goal, lanes, &goals),
                None => return Rule::None,
            },
        };
        for (premise, lanes) in premises {
            self.need(premise, lanes, Cause::Claim(index, None), growth);
        }
        if crossed { Rule::Crossed } else { Rule::Plain }
    }

    fn may_be_of_masks(&self, left: Slice, right: Slice) -> bool {
        let [left, right] = self.rewriter.as_masks(left, right);
        let is_known = |it| {
            self.rewriter.masks.sets.contains_key(&it) || self.rewriter.as_bitwise(it).is_some()
        };
        Some(left.len()) == self.rewriter.execution.pair().lanes
            && (is_known(left) || is_known(right))
    }

    fn induct(&mut self, index: usize, join: NodeId) -> Rule {
        let Claim { goal, lanes, growth, .. } = self.claims[index];
        let horizon = self.last_phi(goal, join);
        let lanes = self.widener.widened(&mut self.rewriter, lanes, join, horizon);
        self.claims[index].lanes = lanes;
        let terms = self.rewriter.terms();
        let mut parts = goal.values().into_iter().flat_map(|it| terms.parts(it));
        let has_operation = parts.any(|it| !terms.inputs(it.term()).is_empty());
        for way in self.rewriter.execution.ways(join) {
            let Some(lanes) = self.rewriter.lanes_on(lanes, way) else { return Rule::None };
            let grows = has_operation && self.rewriter.execution.way(way).from >= join;
            let earlier = self.rewriter.goal(goal, Some(way));
            self.need(earlier, lanes, Cause::Claim(index, Some(way)), growth + u8::from(grows));
        }
        Rule::Fact
    }

    /// The last phi of `join`, some phi of which `goal` has. A join's phis are neighbours among the terms.
    fn last_phi(&self, goal: Goal, join: NodeId) -> TermId {
        let terms = self.rewriter.terms();
        let is_own = |it: &Slice| terms.scope(*it).join() == Some(join);
        let first = goal.values().into_iter().find(is_own);
        let inner = |it: &Slice| terms.inputs(it.term()).iter().copied().find(is_own);
        match std::iter::successors(first, inner).last().map(|it| (it.term(), terms.head(it))) {
            Some((term, Head::Phi(index))) => {
                TermId::new(term.index() - index as usize + self.layout.phis_of(join).len() - 1)
            }
            _ => TermId::new(terms.count()),
        }
    }

    /// Makes a choice, if `left` is one that is open: what it is of, with the undefined arms taken
    /// out, or else what the program after has.
    fn choose(&mut self, left: Slice, right: Slice) -> bool {
        let execution = &mut *self.rewriter.execution;
        let (Head::Choice(index), Some(_)) = (execution.terms().head(left), &self.choices) else {
            return false;
        };
        let (choice, of) = (left.term(), execution.chosen_of(index));
        let of = self.rewriter.value(of, None);
        let candidates = [self.defined_arms(of), Some(right)];
        let execution = &*self.rewriter.execution;
        let chosen = candidates.into_iter().flatten().find(|&it| execution.may_choose(choice, it));
        chosen
            .zip(self.choices.as_mut())
            .map(|(it, choices)| choices.entry(choice).or_insert(it))
            .is_some()
    }

    fn defined_arms(&mut self, value: Slice) -> Option<Slice> {
        let (mut pending, mut bits) = (vec![value], Vec::new());
        let execution = &mut *self.rewriter.execution;
        while let Some(next) = pending.pop() {
            let terms = execution.terms();
            match (terms.head(next), terms.inputs(next.term())) {
                _ if !terms.is_weak(next) => bits.extend(terms.spell(next)),
                (Head::Concat, parts) => pending.extend(parts.iter().rev()),
                (Head::Blend, &[_, active, inactive]) if inactive.is_undefined() => {
                    pending.push(execution.slice(active, next.lo(), next.len()))
                }
                _ => return None,
            }
        }
        Some(execution.spelt(&bits, value))
    }

    fn crosses(&self, left: Slice, right: Slice, (a, b): (usize, usize)) -> bool {
        let terms = self.rewriter.terms();
        if terms.head(left) != terms.head(right) {
            return false;
        }
        let [ours, theirs] =
            [left, right].map(|side| [a, b].map(|it| self.look(terms.inputs(side.term())[it], 3)));
        let agreeing =
            |order: [usize; 2]| (0..2).filter(|&it| ours[it] == theirs[order[it]]).count();
        (agreeing([1, 0]) > agreeing([0, 1])) != self.flipped.contains(&Goal::Refines(left, right))
    }

    /// A hash of where the lowest bit of `value` first came from, through `depth` operations.
    fn look(&self, value: Slice, depth: u32) -> u64 {
        let (execution, terms) = (&*self.rewriter.execution, self.rewriter.terms());
        let (mut term, mut bit) = (value.term(), value.lo());
        loop {
            let inputs = terms.inputs(term);
            let source = match (terms.get(term).head, terms.get(term).scope.join()) {
                (Head::Blend, _) => inputs[1],
                (Head::Choice(index), _) => execution.chosen_of(index),
                (Head::Phi(phi), Some(join)) => execution.argument(execution.ways(join).start, phi),
                (Head::Concat, _) => {
                    let has_it =
                        |it: &&Slice| bit.checked_sub(it.len()).map(|rest| bit = rest).is_none();
                    inputs.iter().find(has_it).map_or(inputs[0], |it| *it)
                }
                (head, _) if !inputs.is_empty() => {
                    let inner =
                        inputs.iter().filter(|_| depth > 0).map(|&it| self.look(it, depth - 1));
                    return FxBuildHasher.hash_one((head, bit, inner.fold(0, u64::wrapping_add)));
                }
                _ => return FxBuildHasher.hash_one((term, bit)),
            };
            (term, bit) = (source.term(), source.lo() + bit);
        }
    }

    fn causes(&self, claim: usize) -> impl Iterator<Item = Cause> {
        std::iter::successors(Some(self.claims[claim].cause), |cause| match *cause {
            Cause::Claim(index, _) => Some(self.claims[index].cause),
            Cause::Obligation(_) => None,
        })
    }

    /// The obligation that needs a claim, and the ways between them.
    fn trail(&self, claim: usize) -> (usize, Trail) {
        self.causes(claim).fold((0, Trail::new()), |(obligation, mut trail), cause| match cause {
            Cause::Obligation(index) => (index, trail),
            Cause::Claim(_, way) => {
                trail.extend(way);
                (obligation, trail)
            }
        })
    }

    /// What takes a lane along `trail` to where `claim` fails, and on to the obligation that needs it.
    /// Adds the ways on which the phis among the conditions can have what that takes.
    fn steering(&mut self, claim: usize, trail: &mut Trail) -> Steering {
        const MOST_ATOMS: usize = 4096;
        let causes = self.causes(claim).filter_map(|it| match it {
            Cause::Claim(index, _) => Some(self.claims[index].lanes),
            Cause::Obligation(_) => None,
        });
        let (causes, mut set): (Vec<Lanes>, _) = (causes.collect(), self.claims[claim].lanes);
        let (rewriter, mut steering) = (&mut self.rewriter, Steering::new());
        let narrow = |rewriter: &mut Rewriter, set: &mut Lanes, to: Lanes| {
            let both = rewriter.execution.lanes.and(*set, to);
            *set = if both == Lanes::NONE { *set } else { both };
            both != Lanes::NONE
        };
        causes.into_iter().for_each(|it| _ = narrow(rewriter, &mut set, it));
        for _ in 0..MOST_ATOMS {
            let Some(((_, mask), within, outside)) = rewriter.execution.lanes.node(set) else {
                break;
            };
            let has_lane = within != Lanes::NONE;
            set = if has_lane { within } else { outside };
            let (execution, terms) = (&*rewriter.execution, rewriter.terms());
            if let Head::Outcome(point) = terms.head(mask) {
                steering.push((point, has_lane));
            } else if let Some(join) = rewriter.join_of_mask(mask) {
                let mut ways: Vec<usize> = execution.ways(join).collect();
                ways.retain(|&it| execution.way(it).from < join);
                let taken = trail.iter().copied().find(|it| ways.contains(it));
                let at = trail.iter().take_while(|&&it| execution.way(it).to < join).count();
                ways.retain(|&it| taken.is_none_or(|taken| it == taken));
                let fitting = ways.into_iter().find(|&way| {
                    let argument = rewriter.value(mask, Some(way));
                    let on = rewriter.lanes(argument);
                    let off = rewriter.execution.lanes.without(Lanes::ALL, on);
                    narrow(rewriter, &mut set, if has_lane { on } else { off })
                });
                trail.splice(at..at, fitting.filter(|_| taken.is_none()));
            }
        }
        steering.sort_by_key(|it| it.0);
        steering.dedup_by_key(|it| it.0);
        steering
    }

    /// For each claim that has failed, flips the nearest cause that commutes and is as yet unflipped.
    /// Says whether each had one.
    fn flip(&mut self, failed: &[usize]) -> bool {
        let nearest = failed.iter().map(|&claim| {
            self.causes(claim).find_map(|cause| {
                let Cause::Claim(index, None) = cause else { return None };
                let goal = self.claims[index].goal;
                let commutes = self.rewriter.commuting_inputs(goal.values()[1]).is_some();
                (commutes && !self.flipped.contains(&goal)).then_some(goal)
            })
        });
        let nearest = nearest.collect::<Option<Vec<Goal>>>().filter(|it| !it.is_empty());
        nearest.map(|goals| self.flipped.extend(goals)).is_some()
    }

    fn argument(&self) -> Argument {
        let by = |rule| self.claims.iter().filter(move |it| it.rule == rule).map(|it| it.goal);
        let guarded = self.claims.iter().filter(|it| it.lanes != Lanes::ALL);
        Argument {
            facts: by(Rule::Fact).collect(),
            crossed: by(Rule::Crossed).collect(),
            equal_masks: by(Rule::EqualMasks).collect(),
            guards: guarded.map(|it| (it.goal, it.lanes)).collect(),
            ..Argument::default()
        }
    }
}
