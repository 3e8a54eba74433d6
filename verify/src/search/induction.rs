//! Works backward from a goal by the kernel's rules, and makes a fact of what they cannot decompose.
//!
//! After Rideau and Leroy, "Validating register allocation and spilling" (CC 2010), but from phi to
//! phi and not from block to block. A goal is assumed while its premises are followed, depth first.
//! When one fails, all that was assumed since the nearest goal with another tactic is taken back.
//!
//! Invariant between attempts: each goal that is assumed follows from the facts, as does each fact
//! on each edge into its join.

use crate::kernel::{Argument, Goal, Goals, Head, NodeId, Rewriter, Slice, Solver, TermId};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tactic {
    /// Takes a read of undefined bits to give what the program after has.
    Choose,
    Decompose,
    /// Decomposes, with commuting inputs crosswise.
    Cross,
    AskSolver,
    Induct,
    Strengthen,
    /// Shows the left to be undefined, where a collection has moved one of the two.
    Undefine,
}

const TACTICS: [Tactic; 7] = {
    use Tactic::*;
    [Choose, Decompose, Cross, AskSolver, Induct, Strengthen, Undefine]
};

/// A goal, the visit that needs it, and the way into that visit's join on which it is needed.
#[derive(Clone, Copy)]
struct Need {
    goal: Goal,
    parent: Option<u32>,
    way: Option<u32>,
}

#[derive(Clone, Copy)]
struct Visit {
    need: Need,
    /// The tactic in use, by its index.
    tactic: u8,
    was_decomposed: bool,
    /// How many other goals were waiting, and how many choices had been made.
    waiting: u32,
    chosen: u32,
}

/// The ways, earliest first, along which a goal comes to something that cannot be proved.
pub(super) type Trail = Vec<usize>;

pub(super) struct Induction<'a, 'p> {
    pub(super) rewriter: Rewriter<'a, 'p>,
    solver: Option<&'a mut dyn Solver>,
    /// Whether each goal that has been met is assumed, or has failed.
    verdicts: FxHashMap<Goal, bool>,
    visits: Vec<Visit>,
    waiting: Vec<Need>,
    /// How many facts with operations in them this attempt has made at each join.
    compound_facts: FxHashMap<NodeId, u32>,
    /// What is left of the goals and terms that may be made.
    budget: usize,
    pub(super) argument: Argument,
    /// New choices that would help, if any may be made. With one, the argument has to be made again.
    pub(super) choices: Option<FxHashMap<TermId, Slice>>,
    /// Those, in their order.
    chosen: Vec<TermId>,
}

impl<'a, 'p> Induction<'a, 'p> {
    pub(super) fn new(
        rewriter: Rewriter<'a, 'p>,
        solver: Option<&'a mut dyn Solver>,
        budget: usize,
    ) -> Self {
        let (verdicts, visits, waiting, compound_facts, argument, chosen) = Default::default();
        Self {
            rewriter,
            solver,
            verdicts,
            visits,
            waiting,
            compound_facts,
            budget,
            argument,
            choices: None,
            chosen,
        }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.budget == 0
    }

    /// Adds to the argument what proves `goal`, which is rewritten already.
    pub(super) fn attempt(&mut self, goal: Goal) -> Result<(), Trail> {
        self.visits.clear();
        if !self.compound_facts.is_empty() {
            self.compound_facts = FxHashMap::default();
        }
        self.waiting.push(Need { goal, parent: None, way: None });
        let mut first_trail = None;
        while let Some(need) = self.waiting.pop() {
            if matches!(need.goal, Goal::Refines(left, right) if left == right) {
                continue;
            }
            let is_lost = match self.verdicts.entry(need.goal) {
                Entry::Occupied(known) => !known.get(),
                Entry::Vacant(new) => {
                    new.insert(true);
                    let (waiting, chosen) = (self.waiting.len() as u32, self.chosen.len() as u32);
                    self.visits.push(Visit {
                        need,
                        tactic: 0,
                        was_decomposed: false,
                        waiting,
                        chosen,
                    });
                    !self.try_from(0)
                }
            };
            if is_lost {
                let trail = first_trail.take().unwrap_or_else(|| self.trail(need));
                if !self.backtrack(need.parent) {
                    return Err(trail);
                }
                first_trail = Some(trail);
            }
        }
        for Visit { need: Need { goal, .. }, tactic, .. } in self.visits.drain(..) {
            match TACTICS[usize::from(tactic)] {
                Tactic::Cross | Tactic::Undefine => drop(self.argument.crossed.insert(goal)),
                Tactic::AskSolver => drop(self.argument.lemmas.insert(goal)),
                Tactic::Induct if self.rewriter.as_fact(goal) == goal => {
                    self.argument.facts.push(goal)
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn trail(&self, need: Need) -> Trail {
        let needs =
            std::iter::successors(Some(need), |it| Some(self.visits[it.parent? as usize].need));
        needs.filter_map(|need| Some(need.way? as usize)).collect()
    }

    /// Goes on with another tactic for the visit `from`, or for the nearest that needs it.
    fn backtrack(&mut self, mut from: Option<u32>) -> bool {
        while let Some(index) = from.map(|index| index as usize) {
            self.visits.drain(index + 1..).for_each(|it| _ = self.verdicts.remove(&it.need.goal));
            let Visit { need, tactic, waiting, chosen, .. } = self.visits[index];
            self.waiting.truncate(waiting as usize);
            // Other choices stand even if the attempt fails, since a later method may need them.
            let was_wrong = TACTICS[usize::from(tactic)] == Tactic::Choose;
            let goes_on = self.try_from(tactic + 1);
            if let Some(choices) = self.choices.as_mut().filter(|_| goes_on || was_wrong) {
                self.chosen.drain(chosen as usize..).for_each(|choice| _ = choices.remove(&choice));
            }
            if goes_on {
                return true;
            }
            from = need.parent;
        }
        false
    }

    /// Applies the first tactic that fits the latest visit. If none does, that goal has failed.
    fn try_from(&mut self, first: u8) -> bool {
        let (index, terms) = (self.visits.len() - 1, self.rewriter.terms().count());
        let tactic = (first..TACTICS.len() as u8)
            .find(|&it| self.budget > 0 && self.apply(TACTICS[usize::from(it)], index));
        self.budget = self.budget.saturating_sub(1 + self.rewriter.terms().count() - terms);
        match tactic {
            Some(tactic) => self.visits[index].tactic = tactic,
            None => self
                .visits
                .drain(index..)
                .for_each(|it| _ = self.verdicts.insert(it.need.goal, false)),
        }
        tactic.is_some()
    }

    fn apply(&mut self, tactic: Tactic, index: usize) -> bool {
        let Visit { need: Need { goal, .. }, was_decomposed, .. } = self.visits[index];
        let equation =
            if let Goal::Refines(left, right) = goal { Some((left, right)) } else { None };
        // The kernel would split a blend, and that is for another method.
        let is_blend = |it| self.rewriter.terms().head(it) == Head::Blend;
        if equation.is_some_and(|it| !it.0.is_undefined() && (is_blend(it.0) || is_blend(it.1))) {
            return false;
        }
        let premises = match tactic {
            Tactic::Choose => equation.and_then(|(left, right)| self.choose(left, right)),
            Tactic::Decompose => self.rewriter.decompose(goal, false),
            Tactic::Cross => {
                let commutes =
                    equation.is_some_and(|it| self.rewriter.commuting_inputs(it.1).is_some());
                commutes.then(|| self.rewriter.decompose(goal, true)).flatten()
            }
            Tactic::AskSolver => equation
                .filter(|&(left, right)| self.solver_vouches(left, right))
                .map(|_| Goals::new()),
            // Where the parts of a goal fail, only a solver can make more of the whole on each edge.
            Tactic::Induct => {
                return (!was_decomposed || self.solver.is_some()) && self.induct(goal, index);
            }
            // The kernel decomposes whatever it can.
            Tactic::Strengthen => {
                (!was_decomposed).then(|| self.rewriter.strengthen(goal, false)).flatten()
            }
            Tactic::Undefine => {
                let is_moved = |it| self.rewriter.terms().head(it) == Head::Moved;
                let fits =
                    !was_decomposed && equation.is_some_and(|it| is_moved(it.0) || is_moved(it.1));
                fits.then(|| self.rewriter.strengthen(goal, true)).flatten()
            }
        };
        let Some(premises) = premises else { return false };
        self.visits[index].was_decomposed |= tactic == Tactic::Decompose;
        let parent = Some(index as u32);
        self.waiting.extend(premises.into_iter().rev().map(|goal| Need {
            goal,
            parent,
            way: None,
        }));
        true
    }

    fn choose(&mut self, choice: Slice, value: Slice) -> Option<Goals> {
        let execution = &*self.rewriter.execution;
        let Head::Choice(index) = execution.terms().head(choice) else { return None };
        let choices =
            self.choices.as_mut().filter(|_| execution.may_choose(choice.term(), value))?;
        let Entry::Vacant(unmade) = choices.entry(choice.term()) else { return None };
        unmade.insert(value);
        self.chosen.push(choice.term());
        let of = execution.chosen_of(index);
        Some(smallvec::smallvec![self.rewriter.goal(Goal::Refines(of, value), None)])
    }

    fn solver_vouches(&mut self, left: Slice, right: Slice) -> bool {
        let (execution, terms) = (&*self.rewriter.execution, self.rewriter.terms());
        let solver = self.solver.as_mut().filter(|_| !terms.is_weak(left) && !terms.is_weak(right));
        solver.is_some_and(|solver| solver.are_equal(execution, left, right))
    }

    fn induct(&mut self, goal: Goal, index: usize) -> bool {
        /// Facts about phis alone are finite. Those with operations may grow on each way round a loop.
        const MOST_COMPOUND_FACTS: u32 = 48;
        let Some(join) = self.rewriter.join_of(goal) else { return false };
        let (terms, fact) = (self.rewriter.terms(), self.rewriter.as_fact(goal));
        if fact != goal {
            self.waiting.push(Need { goal: fact, parent: Some(index as u32), way: None });
            return true;
        }
        let is_atom = |value: Slice| terms.inputs(value.term()).is_empty();
        if matches!(goal, Goal::Refines(left, right) if !is_atom(left) || !is_atom(right)) {
            let count = self.compound_facts.entry(join).or_default();
            *count += 1;
            if *count > MOST_COMPOUND_FACTS {
                return false;
            }
        }
        let ways = self.rewriter.execution.ways(join);
        self.budget = self.budget.saturating_sub(ways.len());
        for way in ways.rev() {
            let goal = self.rewriter.goal(goal, Some(way));
            if !matches!(goal, Goal::Refines(left, right) if left == right) {
                self.waiting.push(Need { goal, parent: Some(index as u32), way: Some(way as u32) });
            }
        }
        true
    }
}
