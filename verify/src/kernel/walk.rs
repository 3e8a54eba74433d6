//! Runs both programs on symbolic values, once down the dominator tree of a layout.
//!
//! It checks the layout as it goes, which gives steps 1 to 3 of the [theorem](super). In each node
//! the program after runs first, and the events of the program before take their results from it.

use super::state::State;
use super::terms::Values;
use super::{
    Execution, Goal, Head, Layout, NodeId, Obligation, Refusal, Scope, Slice, Slot, require,
};
use crate::Known;
use crate::limits::MAX_WIDTH;
use crate::pair::Side::{self, After, Before};
use crate::pair::{Instruction, Kind, Meaning, Operation, Pair, Piece, Place, Point, Source};
use std::ops::Range;

/// What is left to prove of `pair`, if `layout` is sound.
pub(crate) fn execute<'p>(pair: &'p Pair, layout: &Layout) -> Result<Execution<'p>, Refusal> {
    let mut out = Execution::new(pair, layout)?;
    let constants = pair.constants.iter().map(|bits| out.terms.constant(bits.clone())).collect();
    let mut atom = |head, width| out.terms.atom(head, width, Scope::EVERYWHERE, false);
    let symbols =
        (0..pair.symbols.len() as u32).map(|it| atom(Head::Symbol(it), MAX_WIDTH)).collect();
    let on_entry = pair.variables().flat_map(|variable| {
        let after = atom(Head::Entry(variable), pair.variable_width(variable));
        [if pair.is_argument(variable) { after } else { Slice::undefined(after.len()) }, after]
    });
    let state = State::new(on_entry, &layout.merged)?;
    let next_ways = (0..layout.nodes.len()).map(|it| out.ways(NodeId::new(it)).start).collect();
    let (scope, events, operands) = (Scope::EVERYWHERE, Vec::new(), Vec::new());
    let mut walk =
        Walk { pair, out, state, constants, symbols, next_ways, scope, events, operands };
    walk.out.terms.immovable = pair.immovable.iter().map(|&it| walk.read(After, it)).collect();

    // A cycle through a node has an edge that leads from it or a later one, to it or an earlier one.
    let mut latest_way_back = None;
    for (id, node) in (0..).map(NodeId::new).zip(&layout.nodes) {
        latest_way_back =
            latest_way_back.max(walk.out.ways(id).last().map(|it| walk.out.way(it).from));
        walk.scope = if latest_way_back < Some(id) { Scope::EVERYWHERE } else { Scope::body(id) };
        if id != NodeId::ENTRY {
            walk.state.enter_next(node.dominator);
        }
        walk.node(layout, id)?;
    }
    walk.out.settle_weakness();
    walk.state.finish().map(|()| walk.out)
}

struct Walk<'p> {
    pair: &'p Pair,
    out: Execution<'p>,
    state: State,
    constants: Vec<Slice>,
    symbols: Vec<Slice>,
    /// For each node, the next of its ways to be given its arguments.
    next_ways: Vec<usize>,
    /// That of the current node's atoms.
    scope: Scope,
    /// The current node's events and branch in the program after, each with where its inputs and
    /// then its results are in `operands`.
    events: Vec<(Point, u32)>,
    operands: Vec<Slice>,
}

impl Walk<'_> {
    #[inline(always)]
    fn read(&mut self, side: Side, place: Place) -> Slice {
        match place.as_variable() {
            Some(variable) => self.state.read(Slot::of(side, variable), &self.out.terms),
            None => self.read_pieces(side, place),
        }
    }

    fn read_pieces(&mut self, side: Side, place: Place) -> Slice {
        let (terms, mut parts) = (&mut self.out.terms, Values::new());
        for Piece { source, lo, len, repeated } in self.pair.pieces(place) {
            let all = match source {
                Source::Variable(variable) => self.state.read(Slot::of(side, variable), terms),
                Source::Constant(index) => self.constants[index as usize],
                Source::Symbol(index) => self.symbols[index as usize],
                Source::Memory(_) => unreachable!("a finished pair has no uncut memory"),
            };
            let bit = repeated.then(|| terms.slice(all, lo, 1));
            let (all, lo) = bit.map_or((all, lo), |bit| (terms.repeat(bit, len), 0));
            terms.append_bits(&mut parts, all, lo, lo + len);
        }
        terms.joined(&parts)
    }

    #[inline(always)]
    fn write(&mut self, side: Side, place: Place, value: Slice) {
        match place.as_variable() {
            Some(variable) => self.state.write(Slot::of(side, variable), value),
            None => self.write_pieces(side, place, Ok(value)),
        }
    }

    /// Writes the bits of a value, or those that the instruction at a point leaves undefined.
    fn write_pieces(&mut self, side: Side, place: Place, bits: Result<Slice, Point>) {
        let (terms, mut position) = (&mut self.out.terms, 0u32);
        for Piece { source, lo, len, .. } in self.pair.pieces(place) {
            if let Source::Variable(variable) = source {
                let (slot, width) = (Slot::of(side, variable), self.pair.variable_width(variable));
                let mut value = match bits {
                    Ok(value) => terms.slice(value, position, len),
                    Err(_) if side == Before => Slice::undefined(len),
                    Err(point) => terms.atom(Head::Garbage(point), len, self.scope, false),
                };
                if len < width {
                    let (old, mut parts) = (self.state.read(slot, terms), Values::new());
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

    fn demand(&mut self, goal: Goal, side: Side, point: Point) {
        self.out.obligations.push(Obligation { goal, node: self.state.node, side, point });
    }

    /// What the instruction at `point` takes `value` to be.
    fn chosen(&mut self, value: Slice, point: Point) -> Slice {
        let (Execution { terms, choices, .. }, node) = (&mut self.out, self.state.node);
        if !terms.is_weak(value) {
            return value;
        }
        let head = Head::Choice(choices.len() as u32);
        let choice = terms.atom(head, value.len(), Scope::body(node), false);
        choices.push((choice.term(), value, node, point));
        choice
    }

    /// Appends to `operands` the results of `operation` on those from `start` on.
    #[inline]
    fn compute(&mut self, operation: Operation, results: &[Place], start: usize, point: Point) {
        let Self { pair, out: Execution { terms, .. }, operands, scope, .. } = self;
        let (own, inputs) = (Head::Apply(operation), &operands[start..]);
        let widths = results.iter().map(|&result| pair.width(result));
        match (pair.meaning(operation), results) {
            (Meaning::Effect(_), _) | (_, []) => {
                operands
                    .extend(widths.map(|it| terms.atom(Head::Outcome(point), it, *scope, false)));
            }
            (Meaning::Known(Known::Copy), _) => operands.push(inputs[0]),
            (_, &[result]) => operands.push(terms.operation(own, pair.width(result), inputs)),
            _ => {
                let all = [terms.operation(own, 1, inputs)];
                let select = |(index, width)| terms.operation(Head::Select(index), width, &all);
                operands.extend((0..).zip(widths).map(select));
            }
        }
    }

    /// Runs an instruction, and leaves its inputs and results at the end of `operands`.
    #[inline(always)]
    fn run(&mut self, side: Side, point: Point, inst: Instruction) {
        let (start, at) = (self.operands.len(), self.state.node);
        for &input in inst.inputs {
            let value = self.read(side, input);
            let computes = matches!(inst.kind, Kind::Apply(_) | Kind::Assert);
            let value = if computes { self.chosen(value, point) } else { value };
            self.operands.push(value);
        }
        match (inst.kind, &self.operands[start..]) {
            (Kind::Apply(it) | Kind::Event(it), _) => self.compute(it, inst.results, start, point),
            (Kind::Relocate, &[epoch, from]) => {
                let epoch = self.chosen(epoch, point);
                self.operands.push(self.out.terms.moved(epoch, from));
            }
            (Kind::Blend, &[mask, active, inactive]) => {
                self.operands.push(self.out.terms.blend(mask, active, inactive))
            }
            (Kind::Reference, &[epoch, value]) => self.out.references.push((epoch, value, at)),
            (Kind::Root, &[epoch, value]) => {
                self.demand(Goal::Reference { epoch, value, at }, side, point)
            }
            (Kind::Assert, &[left, right]) => self.demand(Goal::Refines(left, right), side, point),
            (Kind::Undefine, _) => {
                return inst.results.iter().for_each(|&it| self.write_pieces(side, it, Err(point)));
            }
            _ => {}
        }
        self.write_results(side, inst.results, self.operands.len() - inst.results.len());
    }

    #[inline(always)]
    fn write_results(&mut self, side: Side, results: &[Place], first: usize) {
        (first..).zip(results).for_each(|(index, &it)| self.write(side, it, self.operands[index]));
    }

    /// Runs an event or a branch of the program before as the one with this position after.
    #[inline]
    fn follow(&mut self, inst: Instruction, position: usize) -> Result<(), Refusal> {
        let &(point, start) = self.events.get(position).ok_or("an event has no partner")?;
        require(self.pair.are_alike(inst, self.pair.program(After).at(point)), "partners differ")?;
        for (index, &input) in (start as usize..).zip(inst.inputs) {
            let (expected, found) = (self.read(Before, input), self.operands[index]);
            if expected != found && !expected.is_undefined() {
                self.demand(Goal::Refines(expected, found), After, point);
            }
        }
        self.write_results(Before, inst.results, start as usize + inst.inputs.len());
        Ok(())
    }

    fn node(&mut self, layout: &Layout, id: NodeId) -> Result<(), Refusal> {
        let (pair, stretches) = (self.pair, &layout.nodes[id.index()].stretches);
        self.state.check_phis(layout.phis_of(id))?;
        for (phi, &slot) in (0..).map(Head::Phi).zip(layout.phis_of(id)) {
            let (width, is_weak) = (pair.variable_width(slot.variable()), slot.side() == Before);
            self.state.write(slot, self.out.terms.atom(phi, width, Scope::phis(id), is_weak));
        }
        let ends =
            [last_kind(pair, Before, &stretches[0])?, last_kind(pair, After, &stretches[1])?];
        let is_paired = ends.iter().all(|end| matches!(end, Some(Kind::Branch(_))));
        let is_observed = |kind| match kind {
            Kind::Branch(operation) => is_paired || pair.is_effect(operation),
            _ => matches!(kind, Kind::Event(_)),
        };

        self.events.clear();
        self.operands.clear();
        for point in stretches[After as usize].clone() {
            let (inst, start) = (pair.program(After).at(point), self.operands.len());
            self.run(After, point, inst);
            match is_observed(inst.kind) {
                true => self.events.push((point, start as u32)),
                false => self.operands.truncate(start),
            }
        }
        let (order, kept) = (layout.orders.get(&id), self.operands.len());
        let (mut count, mut sorted) = (0, Vec::<(usize, Point)>::new());
        for point in stretches[Before as usize].clone() {
            let inst = pair.program(Before).at(point);
            if !is_observed(inst.kind) {
                self.run(Before, point, inst);
                self.operands.truncate(kept);
                continue;
            }
            let position = order.and_then(|it| it.get(count)).map_or(count, |&it| it as usize);
            self.follow(inst, position)?;
            count += 1;
            if order.is_some() {
                // An insertion sort, which meets each pair that is out of order once.
                let first = sorted.partition_point(|&(other, _)| other < position);
                let may_pass =
                    |&(other, earlier)| other != position && pair.are_independent(earlier, point);
                require(
                    sorted[first..].iter().all(may_pass),
                    "dependent events change their order",
                )?;
                sorted.insert(first, (position, point));
            }
        }
        require(count == self.events.len(), "an event has no partner")?;
        self.edges(layout, id, ends)
    }

    fn edges(
        &mut self,
        layout: &Layout,
        id: NodeId,
        ends: [Option<Kind>; 2],
    ) -> Result<(), Refusal> {
        let (node, successors) = (&layout.nodes[id.index()], layout.successors_of(id));
        let is_straight = !ends.iter().any(|end| matches!(end, Some(Kind::Branch(_))));
        require(!is_straight || successors.len() == 1, "a successor is missing")?;
        for side in [Before, After] {
            let (program, end) = (self.pair.program(side), node.stretches[side as usize].end);
            let start = |to: &NodeId| {
                layout.nodes.get(to.index()).map(|it| it.stretches[side as usize].start)
            };
            let fits = |(to, point)| start(to).is_none_or(|start| start == point);
            let all_fit = match ends[side as usize]
                .filter(|end| end.is_terminator())
                .map(|it| (it, program.successors(end - 1)))
            {
                Some((Kind::Goto, goal)) => successors.iter().zip(goal.cycle()).all(fits),
                Some((_, goals)) => {
                    goals.len() == successors.len() && successors.iter().zip(goals).all(fits)
                }
                None => successors.iter().all(|to| fits((to, end))),
            };
            require(all_fit, "a successor is missing, or starts elsewhere")?;
        }
        for &to in successors.iter().filter(|&&to| to != NodeId::NONE) {
            let (goal, phis) = (&layout.nodes[to.index()], layout.phis_of(to));
            require(!ends.contains(&None) || goal.rank < node.rank, "a program stands still")?;
            require(self.out.terms.dominates(goal.dominator, id), "an edge avoids a dominator")?;
            self.state.check_phis(phis)?;
            self.state.check_edge(goal.dominator, phis)?;
            let first = self.out.way(self.next_ways[to.index()]).arguments;
            self.next_ways[to.index()] += 1;
            for (argument, &slot) in self.out.arguments[first..].iter_mut().zip(phis) {
                *argument = self.state.read(slot, &self.out.terms);
            }
        }
        Ok(())
    }
}

/// What ends a stretch, unless it is empty.
fn last_kind(pair: &Pair, side: Side, stretch: &Range<Point>) -> Result<Option<Kind>, Refusal> {
    let (program, mut points) = (pair.program(side), stretch.clone());
    require(stretch.start <= stretch.end && stretch.end <= program.len(), "a stretch is astray")?;
    let last = points.next_back().map(|last| program.kind(last));
    require(points.all(|it| !program.kind(it).is_terminator()), "a stretch is not straight")?;
    Ok(last)
}
