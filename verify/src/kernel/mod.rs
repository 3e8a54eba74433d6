//! The kernel: checks a certificate, and alone makes a [`Proof`].
//!
//! # Theorem
//!
//! A *behaviour* of a program is the sequence of events of one of its runs, finite or not, as
//! [`pair`](crate::pair) defines it. The program after *refines* the program before if, whatever
//! the arguments, symbols, opaque operations and effects give, each behaviour of it is a behaviour
//! of the program before up to the order of independent events, and its assertions and roots hold.
//!
//! **If [`execute`] accepts a layout, and [`Execution::check`] then accepts a certificate, the
//! program after refines the program before.**
//!
//! # Why
//!
//! Fix a run of the program after. We build a run of the program before beside it.
//!
//! 1. *The runs stay together.* Each node of the [`Layout`] is a stretch of each program with the
//!    same events, and wherever the two may go next there is a node that starts there. So the two
//!    runs are one path of nodes. One program stands still only while the rank falls, so neither
//!    runs for ever alone.
//! 2. *Terms say what the variables hold.* Each atom stands for what the latest run of its node
//!    gave. A variable that may have changed since the end of a join's dominator has a phi there,
//!    so by induction on the path a variable's term is its value, and has atoms of dominators only.
//!    An atom of a node on no cycle has one value in the whole run, and may stand anywhere.
//! 3. *The run before is determined.* Its events take the inputs and results of their partners.
//!    Each other read of undefined bits is a `Choice`, and takes the one value that the certificate
//!    gives it, for all obligations alike. The run after never depends on a choice. This is a
//!    legal run, with the same events, provided that each input and each choice agrees with every
//!    bit that is defined. Those are the obligations, with the assertions and the roots.
//! 4. *The obligations hold.* A goal follows from other goals by a [rule](goals), and never from
//!    itself. Or it is a fact, or is rewritten by a definition; each of those is about the phis of
//!    one join, and is itself a goal on every edge into that join. By induction on the path it holds
//!    whenever the join is entered, and so wherever those phis are in scope.
//! 5. *Lanes.* In a pair with blends each term has a value in each lane, and all of the above is said
//!    of every lane at once. An obligation is needed in all lanes, but any other goal only in its
//!    *guard*: a [set of lanes](lanes), which is a Boolean function of the bits that some masks have
//!    for the lane. A rule says in which lanes each premise is needed, and those must lie within that
//!    premise's guard. A fact's guard names only what its join can, and is taken back over each edge
//!    with it. The definition of a mask is a fact too, and is shown on each edge bit by bit.
//!
//! A goal may also be taken on the word of a [`Solver`], and the proof then says so.

mod arithmetic;
mod certificate;
mod execution;
mod goals;
mod lanes;
mod masks;
mod rewrite;
mod state;
mod terms;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use certificate::{Argument, Certificate, Layout, Node, NodeId, Slot};
pub(crate) use execution::{Execution, Obligation};
pub(crate) use goals::{Goal, Goals};
pub(crate) use lanes::{LaneSets, Lanes};
pub(crate) use masks::{Masks, Premises};
pub(crate) use rewrite::Rewriter;
pub(crate) use terms::{Head, Scope, Slice, TermId, Terms};
pub(crate) use walk::execute;

use crate::pair::Pair;
use rustc_hash::{FxHashMap, FxHashSet};

/// What is wrong with a layout or a certificate. It says nothing of the pair.
pub(crate) type Refusal = &'static str;

fn require(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(refusal)
}

/// Evidence that the program after refines the program before. Only this module can make one.
pub(crate) struct Proof<'p> {
    pair: &'p Pair,
    trusts_solver: bool,
}

impl Proof<'_> {
    /// Whether it takes a solver's word, if it is a proof of `pair` at all.
    pub(crate) fn trusts_solver(&self, pair: &Pair) -> Option<bool> {
        std::ptr::eq(self.pair, pair).then_some(self.trusts_solver)
    }
}

/// Decides equations that the kernel's own rules cannot. Its word is trusted.
pub(crate) trait Solver {
    /// Whether the two defined values are equal, whatever their atoms stand for.
    fn are_equal(&mut self, execution: &Execution, left: Slice, right: Slice) -> bool;
}

impl<'p> Execution<'p> {
    /// Checks that `certificate` proves every obligation.
    pub(crate) fn check(
        &mut self,
        certificate: &Certificate,
        mut solver: Option<&mut dyn Solver>,
    ) -> Result<Proof<'p>, Refusal> {
        let Certificate { choices, arguments, argued_by } = certificate;
        require(self.is_whole, "the layout leaves out a successor")?;
        let mut goals = vec![Vec::new(); arguments.len()];
        for (index, obligation) in self.obligations(choices).enumerate() {
            let own = argued_by.get(index).and_then(|&it| goals.get_mut(usize::from(it)));
            own.ok_or("an obligation has no argument")?.push(obligation.goal);
        }
        for (argument, goals) in arguments.iter().zip(goals) {
            let mut rewriter = Rewriter::new(self, choices, argument.interpreted)?;
            argument.definitions.iter().try_for_each(|(&phi, &it)| rewriter.define(phi, it))?;
            rewriter.masks.sets.clone_from(&argument.masks);
            let facts = argument.facts.iter().copied().collect();
            let (proved, solver) = (FxHashMap::default(), solver.as_mut().map(|it| &mut **it as _));
            let mut checker = Checker { rewriter, argument, facts, proved, solver };
            checker.check_induction()?;
            for goal in goals {
                let goal = checker.rewriter.goal(goal, None);
                checker.prove(goal, Lanes::ALL)?;
            }
        }
        require(!self.lanes.is_spent(), "the masks are too intricate")?;
        let trusts_solver = arguments.iter().any(|argument| !argument.lemmas.is_empty());
        Ok(Proof { pair: self.pair, trusts_solver })
    }
}

struct Checker<'a, 'p> {
    rewriter: Rewriter<'a, 'p>,
    argument: &'a Argument,
    facts: FxHashSet<Goal>,
    /// The goals that a rule has been applied to, and whether all its premises are proved by now.
    proved: FxHashMap<Goal, bool>,
    solver: Option<&'a mut dyn Solver>,
}

impl Checker<'_, '_> {
    /// Proves each fact and each definition on every edge into its join.
    fn check_induction(&mut self) -> Result<(), Refusal> {
        let Argument { facts, definitions, masks, .. } = self.argument;
        let terms = self.rewriter.terms();
        let equations = definitions.iter().map(|(&phi, &it)| Goal::Refines(terms.whole(phi), it));
        let equations: Vec<_> = equations.collect();
        // A definition rewrites its term in every lane, so it must hold in every lane.
        require(
            equations.iter().all(|&it| self.guard(it) == Lanes::ALL),
            "a definition is guarded",
        )?;
        for fact in equations.iter().chain(facts) {
            let join = self.rewriter.join_of(*fact).ok_or("a fact is not about one join")?;
            for way in self.rewriter.execution.ways(join) {
                let lanes = self.rewriter.lanes_on(self.guard(*fact), way);
                let goal = self.rewriter.goal(*fact, Some(way));
                self.prove(goal, lanes.ok_or("a guard is not known at its join")?)?;
            }
        }
        for (&mask, &set) in masks {
            let join = self.rewriter.join_of_mask(mask).ok_or("a mask is of no join")?;
            let mut ways = self.rewriter.execution.ways(join);
            require(ways.all(|it| self.rewriter.has_lanes_on(mask, set, it)), "a mask differs")?;
        }
        Ok(())
    }

    fn guard(&self, goal: Goal) -> Lanes {
        self.argument.guards.get(&self.rewriter.as_fact(goal)).copied().unwrap_or(Lanes::ALL)
    }

    /// Whether `goal` holds in `lanes` with no rule. If not, it is enough to prove it in its guard.
    fn is_given(&mut self, goal: Goal, lanes: Lanes) -> Result<bool, Refusal> {
        if lanes == Lanes::NONE || matches!(goal, Goal::Refines(left, right) if left == right) {
            return Ok(true);
        }
        let guard = self.guard(goal);
        let beyond = self.rewriter.execution.lanes.without(lanes, guard);
        require(beyond == Lanes::NONE, "a goal is needed outside its guard")?;
        Ok(self.facts.contains(&self.rewriter.as_fact(goal)))
    }

    fn prove(&mut self, goal: Goal, lanes: Lanes) -> Result<(), Refusal> {
        if self.is_given(goal, lanes)? {
            return Ok(());
        }
        let mut pending = vec![(goal, false)];
        while let Some((goal, premises_are_proved)) = pending.pop() {
            if premises_are_proved {
                self.proved.insert(goal, true);
            } else if let Some(&is_proved) = self.proved.get(&goal) {
                require(is_proved, "a goal depends on itself")?;
            } else {
                self.proved.insert(goal, false);
                pending.push((goal, true));
                for (premise, lanes) in self.premises(goal)? {
                    pending.extend((!self.is_given(premise, lanes)?).then_some((premise, false)));
                }
            }
        }
        Ok(())
    }

    fn premises(&mut self, goal: Goal) -> Result<Premises, Refusal> {
        let (lanes, Self { rewriter, argument, solver, .. }) = (self.guard(goal), self);
        if argument.equal_masks.contains(&goal) {
            return require(rewriter.is_of_equal_masks(goal), "masks differ")
                .map(|()| [][..].into());
        }
        if argument.lemmas.contains(&goal) {
            let Goal::Refines(left, right) = goal else { return Err("a lemma is no equation") };
            let holds = rewriter.execution.pair.lanes.is_none()
                && !rewriter.terms().is_weak(left)
                && !rewriter.terms().is_weak(right)
                && solver.as_mut().is_some_and(|it| it.are_equal(rewriter.execution, left, right));
            return require(holds, "no solver vouches for a lemma").map(|()| Premises::new());
        }
        if let Some(premises) = rewriter.split(goal, lanes) {
            return Ok(premises);
        }
        let crossed = argument.crossed.contains(&goal);
        let goals =
            rewriter.decompose(goal, crossed).or_else(|| rewriter.strengthen(goal, crossed));
        Ok(rewriter.inherit(goal, lanes, &goals.ok_or("no rule proves a goal")?))
    }
}
