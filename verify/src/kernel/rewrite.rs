//! Rewrites a value by the choices, the definitions and the normal forms, or takes it back over an
//! edge.
//!
//! Invariant: a rewritten value equals the given one wherever that is in scope, provided that the
//! definitions hold there. One that is taken back over an edge equals, at the end of that edge, what
//! the given one will be at the start of the join.

use super::terms::Values;
use super::{Execution, Goal, Head, Masks, NodeId, Refusal, Scope, Slice, TermId, Terms, require};
use crate::pair::Meaning;
use rustc_hash::FxHashMap;

pub(crate) struct Rewriter<'a, 'p> {
    pub(crate) execution: &'a mut Execution<'p>,
    choices: &'a FxHashMap<TermId, Slice>,
    pub(super) interpreted: bool,
    definitions: FxHashMap<TermId, Slice>,
    done: FxHashMap<(TermId, Option<usize>), Slice>,
    pub(crate) masks: Masks,
    /// The nodes that call each value a reference of each epoch, once that has been asked.
    references: Option<FxHashMap<(Slice, Slice), Vec<NodeId>>>,
}

impl<'a, 'p> Rewriter<'a, 'p> {
    pub(crate) fn new(
        execution: &'a mut Execution<'p>,
        choices: &'a FxHashMap<TermId, Slice>,
        interpreted: bool,
    ) -> Result<Self, Refusal> {
        let are_known = choices.iter().all(|(&choice, &value)| execution.may_choose(choice, value));
        require(are_known, "a choice is not known where it is made")?;
        let (definitions, done, masks) = Default::default();
        Ok(Self { execution, choices, interpreted, definitions, done, masks, references: None })
    }

    /// Rewrites `phi` to `value` from now on.
    pub(crate) fn define(&mut self, phi: TermId, value: Slice) -> Result<(), Refusal> {
        let (terms, whole) = (self.terms(), self.terms().whole(phi));
        let is_sound = matches!(terms.head(whole), Head::Phi(_))
            && whole.len() == value.len()
            && terms.encloses(terms.common_scope(&[value]), terms.scope(whole))
            && !terms.is_weak(whole)
            && !terms.is_weak(value);
        require(is_sound, "a definition is not of a defined phi, in terms that its join has")?;
        self.definitions.insert(phi, value);
        Ok(())
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.execution.terms
    }

    /// A measure of the work so far.
    pub(crate) fn rewritten_count(&self) -> usize {
        self.done.len()
    }

    /// `goal` rewritten or, with a way into its join, taken back over that.
    pub(crate) fn goal(&mut self, goal: Goal, way: Option<usize>) -> Goal {
        match goal {
            Goal::Refines(left, right) => {
                Goal::Refines(self.value(left, way), self.value(right, way))
            }
            Goal::Stays(value) => Goal::Stays(self.value(value, way)),
            Goal::Reference { epoch, value, at } => {
                let at = way.map_or(at, |way| self.execution.way(way).from);
                Goal::Reference { epoch: self.value(epoch, way), value: self.value(value, way), at }
            }
        }
    }

    pub(crate) fn value(&mut self, value: Slice, way: Option<usize>) -> Slice {
        let (mut term, mut pending) = (value.term(), Vec::new());
        loop {
            match self.outcome(term, way) {
                Some(all) if term == value.term() => return self.part_of(all, value),
                Some(_) => {}
                None => {
                    pending.push(term);
                    let (mut inputs, waiting) = (self.inputs(term), pending.len());
                    for input in &mut inputs {
                        match self.outcome(input.term(), way) {
                            Some(all) => *input = self.part_of(all, *input),
                            None => pending.push(input.term()),
                        }
                    }
                    if pending.len() == waiting {
                        let rebuilt = self.rebuilt(term, &inputs);
                        self.done.insert((term, way), rebuilt);
                    }
                }
            }
            term = pending.pop().unwrap_or(value.term());
        }
    }

    fn part_of(&mut self, all: Slice, part: Slice) -> Slice {
        self.execution.terms.slice(all, part.lo(), part.len())
    }

    /// What all of `term` becomes, unless its inputs have to be rewritten first.
    #[inline]
    fn outcome(&mut self, term: TermId, way: Option<usize>) -> Option<Slice> {
        let (terms, whole) = (self.terms(), self.terms().whole(term));
        match (terms.head(whole), way) {
            (_, Some(way)) if terms.scope(whole) != Scope::phis(self.execution.way(way).to) => {
                Some(whole)
            }
            (Head::Phi(phi), Some(way)) => {
                Some(self.value(self.execution.argument(way, phi), None))
            }
            (Head::Phi(_), None) => Some(self.definitions.get(&term).copied().unwrap_or(whole)),
            (_, None)
                if !terms.get(term).has_choice
                    && (!self.interpreted || terms.inputs(term).is_empty()) =>
            {
                Some(whole)
            }
            _ => self.done.get(&(term, way)).copied(),
        }
    }

    /// A choice stands for what is chosen, or for the value that it is of if that is defined.
    fn inputs(&self, term: TermId) -> Values {
        let terms = self.terms();
        let Head::Choice(index) = terms.get(term).head else { return terms.inputs(term).into() };
        let defined = Some(self.execution.chosen_of(index)).filter(|&of| !terms.is_weak(of));
        defined.or(self.choices.get(&term).copied()).into_iter().collect()
    }

    fn rebuilt(&mut self, term: TermId, inputs: &[Slice]) -> Slice {
        let Execution { terms, pair, .. } = &mut *self.execution;
        let whole = terms.whole(term);
        match (terms.head(whole), inputs) {
            (_, []) => whole,
            (Head::Choice(_), &[value]) => value,
            (Head::Concat, _) => terms.concat(inputs),
            (Head::Repeat, &[bit]) => terms.repeat(bit, whole.len()),
            (Head::Moved, &[epoch, from]) => terms.moved(epoch, from),
            (Head::Blend, &[mask, active, inactive]) => terms.blend(mask, active, inactive),
            (Head::Sum, _) => terms.sum_of(inputs),
            (Head::Xor, _) => inputs[1..].iter().fold(inputs[0], |all, &next| terms.xor(all, next)),
            (head @ Head::Apply(operation), _) => match pair.meaning(operation) {
                &Meaning::Known(known) if self.interpreted => {
                    terms.known(known, head, whole.len(), inputs)
                }
                _ => terms.operation(head, whole.len(), inputs),
            },
            (head, _) => terms.operation(head, whole.len(), inputs),
        }
    }

    /// Whether a node that dominates `at` calls `value` a reference of `epoch`.
    pub(super) fn is_called_reference(&mut self, epoch: Slice, value: Slice, at: NodeId) -> bool {
        if self.references.is_none() {
            let mut references = FxHashMap::<_, Vec<_>>::default();
            for index in 0..self.execution.references.len() {
                let (epoch, value, node) = self.execution.references[index];
                let nodes = references
                    .entry((self.value(epoch, None), self.value(value, None)))
                    .or_default();
                // Without those that another dominates, only the last before `at` can dominate it.
                if !nodes.last().is_some_and(|&last| self.terms().dominates(last, node)) {
                    nodes.push(node);
                }
            }
            self.references = Some(references);
        }
        let nodes = self.references.as_ref().and_then(|all| all.get(&(epoch, value)));
        let last = nodes.and_then(|nodes| nodes[..nodes.partition_point(|&it| it <= at)].last());
        last.is_some_and(|&node| self.terms().dominates(node, at))
    }
}
