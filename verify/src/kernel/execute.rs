//! Runs both programs on symbolic values, once down the dominator tree of a layout, and collects
//! what is left to prove.
//!
//! It checks the layout as it goes, which gives steps 1 to 3 of the [theorem](super). In each node
//! the program after runs first, and the events of the program before take their results from it.

use super::state::State;
use super::terms::Values;
use super::{
    Goal, Head, Layout, Node, NodeId, Refusal, Scope, Slot, TermId, Terms, Value, require,
};
use crate::Known;
use crate::limits::MAX_WIDTH;
use crate::pair::{Instruction, Kind, Meaning, Operation, Pair, Piece, Place, Point, Side, Source};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A goal that must hold in `node`, for the sake of an instruction of the program on `side`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Obligation {
    pub(crate) goal: Goal,
    pub(crate) node: NodeId,
    pub(crate) side: Side,
    pub(crate) point: Point,
}

/// A read of a weak value by the program before.
struct Choice {
    term: TermId,
    of: Value,
    node: NodeId,
    point: Point,
}

/// An edge between nodes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Way {
    pub(crate) from: NodeId,
    pub(crate) to: NodeId,
    /// Where the arguments of `to`'s phis start.
    pub(super) arguments: u32,
}

pub(crate) struct Execution<'p> {
    pub(crate) pair: &'p Pair,
    pub(super) terms: Terms,
    /// Whether the layout follows every successor.
    pub(super) is_whole: bool,
    obligations: Vec<Obligation>,
    choices: Vec<Choice>,
    /// Each epoch and value that a node calls a reference.
    pub(super) references: Vec<(Value, Value, NodeId)>,
    /// By `to`, and then by `from`.
    ways: Vec<Way>,
    first_ways: Vec<u32>,
    pub(super) arguments: Vec<Value>,
}

impl Execution<'_> {
    pub(crate) fn terms(&self) -> &Terms {
        &self.terms
    }

    /// Only what keeps the invariants of the terms is visible outside the kernel.
    pub(crate) fn terms_mut(&mut self) -> &mut Terms {
        &mut self.terms
    }

    pub(crate) fn references(&self) -> &[(Value, Value, NodeId)] {
        &self.references
    }

    pub(crate) fn node_count(&self) -> usize {
        self.first_ways.len() - 1
    }

    pub(crate) fn ways(&self, to: NodeId) -> Range<usize> {
        self.first_ways[to.index()] as usize..self.first_ways[to.index() + 1] as usize
    }

    pub(crate) fn way(&self, way: usize) -> Way {
        self.ways[way]
    }

    /// What the phi with this index takes on `way`.
    pub(crate) fn argument(&self, way: usize, phi: u32) -> Value {
        self.arguments[(self.ways[way].arguments + phi) as usize]
    }

    /// The value that the choice with this index is of.
    pub(crate) fn chosen_of(&self, index: u32) -> Value {
        self.choices[index as usize].of
    }

    /// Whether `choice` may be taken to give `value`, which must not itself depend on a choice.
    pub(crate) fn may_choose(&self, choice: TermId, value: Value) -> bool {
        let (terms, choice) = (&self.terms, self.terms.whole(choice));
        matches!(terms.head(choice), Head::Choice(_))
            && value.len() == choice.len()
            && terms.encloses(terms.scope(value), terms.scope(choice))
            && !terms.is_weak(value)
            && !terms.get(value.term()).has_choice
    }

    /// All that is left to prove, once `chosen` is.
    pub(crate) fn obligations(
        &self,
        chosen: &FxHashMap<TermId, Value>,
    ) -> impl Iterator<Item = Obligation> {
        let made = self.choices.iter().filter_map(|&Choice { term, of, node, point }| {
            Some(Obligation {
                goal: Goal::Refines(of, *chosen.get(&term)?),
                node,
                side: Side::Before,
                point,
            })
        });
        self.obligations.iter().copied().chain(made)
    }

    /// Until now every phi of the program before has counted as weak. Keeps those that an undefined
    /// bit can reach.
    fn settle_weakness(&mut self) {
        let terms = &self.terms;
        let suspects: Vec<TermId> =
            (1..terms.table.len()).map(TermId::new).filter(|&it| terms.get(it).is_weak).collect();
        let mut users = Vec::new();
        for &term in &suspects {
            let mut uses =
                |input: Value| users.extend(terms.is_weak(input).then_some((input.term(), term)));
            match (terms.get(term).head, terms.get(term).scope.join()) {
                (Head::Phi(phi), Some(join)) => {
                    self.ways(join).for_each(|way| uses(self.argument(way, phi)))
                }
                _ => terms.inputs(term).iter().copied().for_each(uses),
            }
        }
        users.sort_unstable();
        suspects.iter().for_each(|term| self.terms.table[term.index()].is_weak = false);
        let mut pending = vec![Value::undefined(1).term()];
        while let Some(weak) = pending.pop() {
            let first = users.partition_point(|&(input, _)| input < weak);
            for &(_, user) in users[first..].iter().take_while(|&&(input, _)| input == weak) {
                if !std::mem::replace(&mut self.terms.table[user.index()].is_weak, true) {
                    pending.push(user);
                }
            }
        }
    }
}

/// What is left to prove of `pair`, if `layout` is sound.
pub(crate) fn execute<'p>(pair: &'p Pair, layout: &Layout) -> Result<Execution<'p>, Refusal> {
    let mut walk = Walk::new(pair, layout)?;
    // A cycle through a node has an edge that leads from it or a later one, to it or an earlier one.
    let mut latest_way_back = None;
    for (index, node) in layout.nodes.iter().enumerate() {
        let (id, execution) = (NodeId::new(index), &walk.execution);
        latest_way_back =
            latest_way_back.max(execution.ways(id).last().map(|it| execution.way(it).from));
        walk.scope = if latest_way_back < Some(id) { Scope::EVERYWHERE } else { Scope::body(id) };
        walk.node(id, node)?;
    }
    walk.state.finish()?;
    walk.execution.settle_weakness();
    Ok(walk.execution)
}

fn run_of<'a, T>(table: &'a [T], run: &Range<u32>) -> Result<&'a [T], Refusal> {
    table.get(run.start as usize..run.end as usize).ok_or("a list lies outside the layout")
}

/// For each node, the first later one that it does not dominate.
fn subtree_ends(nodes: &[Node]) -> Result<Vec<NodeId>, Refusal> {
    let (mut ends, mut path) = (vec![NodeId::NONE; nodes.len()], vec![NodeId::ENTRY]);
    for (index, node) in nodes.iter().enumerate().skip(1) {
        while let Some(left) = path.pop_if(|last| *last != node.dominator) {
            ends[left.index()] = NodeId::new(index);
        }
        require(!path.is_empty(), "the nodes are not in a preorder of their dominators")?;
        path.push(NodeId::new(index));
    }
    Ok(ends)
}

struct Walk<'p, 'l> {
    pair: &'p Pair,
    layout: &'l Layout,
    execution: Execution<'p>,
    state: State,
    constants: Vec<Value>,
    symbols: Vec<Value>,
    /// The entry values of the variables that have been asked for theirs.
    entries: FxHashMap<usize, Value>,
    /// For each node, the next of its ways to be filled in.
    next_ways: Vec<u32>,
    node: NodeId,
    /// That of the current node's atoms.
    scope: Scope,
    /// The current node's events and branch in the program after, each with where its inputs and
    /// then its results are in `operands`.
    events: Vec<(Point, usize)>,
    operands: Vec<Value>,
}

impl<'p, 'l> Walk<'p, 'l> {
    fn new(pair: &'p Pair, layout: &'l Layout) -> Result<Self, Refusal> {
        let Layout { nodes, successors, .. } = layout;
        let starts_at_the_start =
            nodes.first().is_some_and(|it| it.stretches.iter().all(|it| it.start == 0));
        require(
            starts_at_the_start && nodes.len() < 1 << 30,
            "the layout has no entry, or is too large",
        )?;
        let mut ways = Vec::with_capacity(successors.len());
        for (from, node) in (0..).map(NodeId::new).zip(nodes) {
            let followed =
                run_of(successors, &node.successors)?.iter().filter(|&&to| to != NodeId::NONE);
            ways.extend(followed.map(|&to| Way { from, to, arguments: 0 }));
        }
        ways.sort_by_key(|way| way.to);
        let (mut first_ways, mut arguments) = (vec![0; nodes.len() + 1], 0);
        for way in &mut ways {
            let to = nodes.get(way.to.index()).filter(|_| way.to != NodeId::ENTRY);
            way.arguments = arguments as u32;
            arguments +=
                run_of(&layout.phis, &to.ok_or("an edge leads to the entry, or nowhere")?.phis)?
                    .len();
            first_ways[way.to.index() + 1] += 1;
        }
        require(arguments < 1 << 31 && nodes[0].phis.is_empty(), "too many phis")?;
        (0..nodes.len()).for_each(|index| first_ways[index + 1] += first_ways[index]);

        let mut terms =
            Terms::new(subtree_ends(nodes)?, layout.phis.len() + pair.variables().len());
        let constants = pair.constants.iter().map(|bits| terms.constant(bits.clone())).collect();
        let symbols = (0..pair.symbols.len() as u32)
            .map(|it| terms.atom(Head::Symbol(it), MAX_WIDTH, Scope::EVERYWHERE, false))
            .collect();
        let mut walk = Self {
            pair,
            layout,
            state: State::new(2 * pair.variables().len(), nodes.len()),
            constants,
            symbols,
            entries: FxHashMap::default(),
            next_ways: first_ways.clone(),
            node: NodeId::ENTRY,
            scope: Scope::EVERYWHERE,
            events: Vec::new(),
            operands: Vec::new(),
            execution: Execution {
                pair,
                terms,
                is_whole: !successors.contains(&NodeId::NONE),
                obligations: Vec::new(),
                choices: Vec::new(),
                references: Vec::new(),
                ways,
                first_ways,
                arguments: vec![Value::undefined(1); arguments],
            },
        };
        for &slot in &layout.merged {
            require(slot.variable().index() < pair.variables().len(), "a slot is of no variable")?;
            walk.initialise(slot, true);
        }
        for &place in &pair.immovable {
            let constant = walk.read(Side::After, place);
            walk.execution.terms.immovable.insert(constant);
        }
        Ok(walk)
    }

    fn initialise(&mut self, slot: Slot, is_merged: bool) -> Value {
        let (variable, terms) = (slot.variable(), &mut self.execution.terms);
        let width = self.pair.variable_width(variable);
        let new = || terms.atom(Head::Entry(variable), width, Scope::EVERYWHERE, false);
        let value = match slot.side() == Side::After || self.pair.is_argument(variable) {
            true => *self.entries.entry(variable.index()).or_insert_with(new),
            false => Value::undefined(width),
        };
        self.state.initialise(slot, value, is_merged);
        value
    }

    #[inline]
    fn held(&mut self, slot: Slot) -> Value {
        self.state.read(slot).unwrap_or_else(|| self.initialise(slot, false))
    }

    #[inline]
    fn read(&mut self, side: Side, place: Place) -> Value {
        match place.as_variable() {
            Some(variable) => self.held(Slot::of(side, variable)),
            None => self.read_pieces(side, place),
        }
    }

    fn read_pieces(&mut self, side: Side, place: Place) -> Value {
        let mut parts = Values::new();
        for Piece { source, lo, len, repeated } in self.pair.pieces(place) {
            let all = match source {
                Source::Variable(variable) => self.held(Slot::of(side, variable)),
                Source::Constant(index) => self.constants[index as usize],
                Source::Symbol(index) => self.symbols[index as usize],
                Source::Memory(_) => unreachable!("a finished pair has no uncut memory"),
            };
            let terms = &mut self.execution.terms;
            let bit = repeated.then(|| terms.slice(all, lo, 1));
            let (all, lo) = bit.map_or((all, lo), |bit| (terms.repeat(bit, len), 0));
            terms.append_bits(&mut parts, all, lo, lo + len);
        }
        self.execution.terms.joined(&parts)
    }

    /// Writes each piece of `place` with what `bits` gives for its position in the place and its length.
    #[inline]
    fn write_with(
        &mut self,
        side: Side,
        place: Place,
        bits: impl Fn(&mut Terms, u32, u32) -> Value,
    ) {
        let mut position = 0;
        for Piece { source, lo, len, .. } in self.pair.pieces(place) {
            if let Source::Variable(variable) = source {
                let (slot, width) = (Slot::of(side, variable), self.pair.variable_width(variable));
                let mut value = bits(&mut self.execution.terms, position, len);
                if len < width {
                    let (old, terms, mut parts) =
                        (self.held(slot), &mut self.execution.terms, Values::new());
                    for (from, lo, hi) in [(old, 0, lo), (value, 0, len), (old, lo + len, width)] {
                        terms.append_bits(&mut parts, from, lo, hi);
                    }
                    value = terms.joined(&parts);
                }
                self.state.write(slot, value);
            }
            position = position.wrapping_add(len);
        }
    }

    #[inline]
    fn write(&mut self, side: Side, place: Place, value: Value) {
        match place.as_variable() {
            Some(variable) => self.state.write(Slot::of(side, variable), value),
            None => self.write_with(side, place, |terms, lo, len| terms.slice(value, lo, len)),
        }
    }

    fn demand(&mut self, goal: Goal, point: Point) {
        self.execution.obligations.push(Obligation {
            goal,
            node: self.node,
            side: Side::After,
            point,
        });
    }

    /// What the instruction at `point` takes `value` to be.
    fn chosen(&mut self, value: Value, point: Point) -> Value {
        let Self { execution: Execution { terms, choices, .. }, node, .. } = self;
        if !terms.is_weak(value) {
            return value;
        }
        let choice =
            terms.atom(Head::Choice(choices.len() as u32), value.len(), Scope::body(*node), false);
        choices.push(Choice { term: choice.term(), of: value, node: *node, point });
        choice
    }

    /// Appends to `operands` the results of `operation` on those from `start` on.
    fn compute(&mut self, operation: Operation, results: &[Place], start: usize, point: Point) {
        let Self { pair, execution: Execution { terms, .. }, operands, scope, .. } = self;
        let widths = results.iter().map(|&result| pair.width(result));
        if pair.is_effect(operation) {
            operands
                .extend(widths.map(|width| terms.atom(Head::Outcome(point), width, *scope, false)));
        } else if *pair.meaning(operation) == Meaning::Known(Known::Copy) {
            operands.push(operands[start]);
        } else if let [result] = *results {
            operands.push(terms.operation(
                Head::Apply(operation),
                pair.width(result),
                &operands[start..],
            ));
        } else if !results.is_empty() {
            let all = terms.operation(Head::Apply(operation), 1, &operands[start..]);
            operands.extend(
                (0..)
                    .zip(widths)
                    .map(|(it, width)| terms.operation(Head::Select(it), width, &[all])),
            );
        }
    }

    /// Runs an instruction, and leaves its inputs and results at the end of `operands`.
    #[inline]
    fn run(
        &mut self,
        side: Side,
        point: Point,
        Instruction { kind, results, inputs }: Instruction,
    ) {
        let start = self.operands.len();
        for &input in inputs {
            let value = self.read(side, input);
            let value =
                if matches!(kind, Kind::Apply(_)) { self.chosen(value, point) } else { value };
            self.operands.push(value);
        }
        match (kind, &self.operands[start..]) {
            (Kind::Apply(operation) | Kind::Event(operation), _) => {
                self.compute(operation, results, start, point)
            }
            (Kind::Relocate, &[epoch, from]) => {
                let epoch = self.chosen(epoch, point);
                self.operands.push(self.execution.terms.moved(epoch, from));
            }
            (Kind::Reference, &[epoch, value]) => {
                self.execution.references.push((epoch, value, self.node))
            }
            (Kind::Root, &[epoch, value]) => {
                self.demand(Goal::Reference { epoch, value, at: self.node }, point)
            }
            (Kind::Assert, &[expected, found]) => {
                self.demand(Goal::Refines(expected, found), point)
            }
            (Kind::Undefine, _) => {
                let scope = self.scope;
                let lost = |terms: &mut Terms, _, len| match side {
                    Side::Before => Value::undefined(len),
                    Side::After => terms.atom(Head::Garbage(point), len, scope, false),
                };
                return results.iter().for_each(|&place| self.write_with(side, place, lost));
            }
            _ => {}
        }
        self.write_results(side, results, self.operands.len() - results.len());
    }

    #[inline]
    fn write_results(&mut self, side: Side, results: &[Place], first: usize) {
        (first..)
            .zip(results)
            .for_each(|(index, &place)| self.write(side, place, self.operands[index]));
    }

    /// Runs an event or a branch of the program before as the one with this position after.
    fn follow(&mut self, before: Instruction, position: usize) -> Result<(), Refusal> {
        let &(point, start) = self.events.get(position).ok_or("an event has no partner")?;
        let (pair, after) = (self.pair, self.pair.program(Side::After).at(point));
        require(pair.are_alike(before, after), "two partners differ")?;
        for (index, &input) in (start..).zip(before.inputs) {
            let (expected, found) = (self.read(Side::Before, input), self.operands[index]);
            if expected != found && !expected.is_undefined() {
                self.demand(Goal::Refines(expected, found), point);
            }
        }
        self.write_results(Side::Before, before.results, start + before.inputs.len());
        Ok(())
    }

    fn node(&mut self, id: NodeId, node: &Node) -> Result<(), Refusal> {
        let (pair, phis) = (self.pair, run_of(&self.layout.phis, &node.phis)?);
        let are_merged = phis.iter().all(|&slot| self.state.is_merged(slot));
        require(
            are_merged && phis.is_sorted_by(|a, b| a < b),
            "the phis are not distinct merged slots",
        )?;
        self.node = id;
        self.state.enter(id, node.dominator);
        for (index, &slot) in (0..).zip(phis) {
            let (width, is_weak) =
                (pair.variable_width(slot.variable()), slot.side() == Side::Before);
            self.state.write(
                slot,
                self.execution.terms.atom(Head::Phi(index), width, Scope::phis(id), is_weak),
            );
        }

        let [before, after] = [Side::Before, Side::After].map(|side| End::of(pair, side, node));
        let (before, after) = (before?, after?);
        let is_paired = before.branch.is_some() && after.branch.is_some();
        let is_silent = |end: &End| end.branch.is_none_or(|operation| !pair.is_effect(operation));
        require(is_paired || is_silent(&before) && is_silent(&after), "an event has no partner")?;
        let is_observed =
            |kind| matches!(kind, Kind::Event(_)) || is_paired && matches!(kind, Kind::Branch(_));

        self.events.clear();
        self.operands.clear();
        for point in node.stretches[Side::After as usize].clone() {
            let (inst, start) = (pair.program(Side::After).at(point), self.operands.len());
            self.run(Side::After, point, inst);
            if is_observed(inst.kind) {
                self.events.push((point, start))
            } else {
                self.operands.truncate(start)
            }
        }
        let (order, kept) = (self.layout.orders.get(&id), self.operands.len());
        let (mut count, mut reordered) = (0, Vec::new());
        for point in node.stretches[Side::Before as usize].clone() {
            let inst = pair.program(Side::Before).at(point);
            if !is_observed(inst.kind) {
                self.run(Side::Before, point, inst);
                self.operands.truncate(kept);
                continue;
            }
            let position =
                order.and_then(|order| order.get(count)).map_or(count, |&it| it as usize);
            self.follow(inst, position)?;
            count += 1;
            if order.is_some() {
                // An insertion sort, which meets each pair that is out of order once.
                let passed = reordered.iter().rev().take_while(|&&(other, _)| other >= position);
                let may_pass = |&(other, earlier): &(usize, Point)| {
                    other != position && pair.are_independent(earlier, point)
                };
                require(
                    passed.clone().all(may_pass),
                    "events that depend on each other change their order",
                )?;
                reordered.insert(reordered.len() - passed.count(), (position, point));
            }
        }
        require(count == self.events.len(), "an event has no partner")?;
        self.edges(node, [before, after])
    }

    fn edges(&mut self, node: &Node, ends: [End; 2]) -> Result<(), Refusal> {
        let successors = run_of(&self.layout.successors, &node.successors)?;
        let counts = ends.iter().filter(|end| end.branch.is_some()).map(|end| end.next.len());
        let counts_fit = counts.clone().all(|count| count == successors.len());
        require(
            counts_fit && (counts.count() > 0 || successors.len() == 1),
            "a successor is missing",
        )?;
        for (index, &id) in successors.iter().enumerate().filter(|&(_, &id)| id != NodeId::NONE) {
            let to = &self.layout.nodes[id.index()];
            let next =
                ends.iter().map(|end| end.next[if end.branch.is_some() { index } else { 0 }]);
            require(
                next.eq(to.stretches.iter().map(|it| it.start)),
                "a successor starts elsewhere",
            )?;
            let both_move = !node.stretches.iter().any(Range::is_empty);
            require(both_move || to.rank < node.rank, "one program may stand still for ever")?;
            let phis = run_of(&self.layout.phis, &to.phis)?;
            require(
                phis.iter().all(|&slot| self.state.is_merged(slot)),
                "a phi is of a scoped slot",
            )?;
            self.state.check_edge(to.dominator, phis)?;
            let first = self.execution.ways[self.next_ways[id.index()] as usize].arguments as usize;
            self.next_ways[id.index()] += 1;
            (first..)
                .zip(phis)
                .for_each(|(index, &slot)| self.execution.arguments[index] = self.held(slot));
        }
        Ok(())
    }
}

/// How one program's stretch of a node ends.
struct End {
    branch: Option<Operation>,
    next: smallvec::SmallVec<[Point; 4]>,
}

impl End {
    fn of(pair: &Pair, side: Side, node: &Node) -> Result<Self, Refusal> {
        let (program, Range { start, end }) =
            (pair.program(side), node.stretches[side as usize].clone());
        let is_straight = start <= end
            && end <= program.len()
            && (start..end).rev().skip(1).all(|point| !program.kind(point).is_terminator());
        require(is_straight, "a stretch is not straight")?;
        Ok(match (start < end).then(|| program.kind(end - 1)) {
            Some(Kind::Branch(operation)) => {
                Self { branch: Some(operation), next: program.successors(end - 1).collect() }
            }
            Some(Kind::Goto) => Self { branch: None, next: program.successors(end - 1).collect() },
            _ => Self { branch: None, next: smallvec::smallvec![end] },
        })
    }
}
