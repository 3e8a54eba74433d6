//! Decides where values are as each block starts, and plans the moves on the edges into it.
//!
//! An edge that takes no code has its moves at the top of its successor, if it is the only way
//! in. The others are the business of `codeless`.

use super::state::{Holding, Snapshot, argument_bits, part_of_constant};
use super::walk::{Walker, changes};
use super::{Gap, Plan};
use crate::Refusal;
use crate::allocate::moves::Move;
use crate::allocate::problem::LiveValue;
use regproof_verify::{BlockId, Edge, Function, Operand};
use smallvec::SmallVec;
use std::rc::Rc;

/// By block and edge: where values are once the terminator has run.
type Exits = Vec<SmallVec<[Rc<Snapshot>; 2]>>;

/// What the edges into one block bring of one value.
#[derive(Clone, Copy, Default)]
struct Inflow {
    /// On how many of them its slot is current.
    stored: u32,
    /// Whether any of them has it in a register.
    is_held: bool,
    /// Whether it is a parameter of the block. It is set only while an edge is crossed.
    is_param: bool,
}

impl Walker<'_> {
    /// Plans the whole function. Values enter the `cautious` blocks in the frame.
    pub(super) fn plan(mut self, cautious: &[bool]) -> Result<Plan, Refusal> {
        let (problem, function) = (self.problem, self.problem.function);
        let mut entries = vec![Snapshot::default(); function.blocks.len()];
        for &block in problem.order()[1..].iter().filter(|&&block| problem[block].entered_in_frame)
        {
            entries[block.index()] = self.codeless_entry(block, cautious[block.index()]);
        }
        let mut exits: Exits = vec![SmallVec::new(); function.blocks.len()];
        if function.has_several_entries() {
            for (number, edge) in function[Function::ENTRY].edges.iter().enumerate() {
                if problem[edge.to].entered_in_frame {
                    return Err(Refusal::new("an edge leads back to one of several entries"));
                }
                exits[0].push(Rc::new(self.arrival(Some((Function::ENTRY, number)))?));
            }
        } else {
            entries[0] = self.arrival(None)?;
        }
        let changes = changes(self.policy);

        let inflows = &mut vec![Inflow::default(); problem.value_count()];
        for &block in &problem.order()[usize::from(function.has_several_entries())..] {
            match block == Function::ENTRY || problem[block].entered_in_frame {
                true => self.active.extend(problem.live_in(block)),
                false => entries[block.index()] = self.entry(block, &exits, inflows),
            }
            self.walk(block, &entries, &changes)?;
            exits[block.index()] = self.exits(block);
        }
        for (block, states) in function.block_ids().zip(exits) {
            for (index, (edge, state)) in function[block].edges.iter().zip(&states).enumerate() {
                if index == 0 || !Rc::ptr_eq(state, &states[index - 1]) {
                    self.state.restore(self.policy, state);
                }
                self.cross(block, index, &entries[edge.to.index()], inflows);
            }
        }
        Ok(self.plan)
    }

    /// Where values are when the function is called, or comes to one of its entries by `edge`.
    fn arrival(&self, edge: Option<(BlockId, usize)>) -> Result<Snapshot, Refusal> {
        let (problem, mut state) =
            (self.problem, Snapshot { at_start: true, ..Snapshot::default() });
        let live = problem.live_in(Function::ENTRY);
        let mut arrivals = vec![None; problem.value_count()];
        problem.function.arrivals(edge).for_each(|p| arrivals[p.vreg.index()] = Some(p.location));
        for &value in live {
            let dedicated = problem.dedicated(value).map(|reg| problem.target.whole(reg));
            let home = problem.pieces.get(value).map(|piece| piece.home);
            let is_counter = problem.vreg(value).is_some_and(|vreg| vreg.counter);
            match arrivals[value.index()].or(home).or(dedicated) {
                _ if is_counter && !problem[Function::ENTRY].preds.is_empty() => {
                    return Err(Refusal::new(
                        "a loop to the entry leaves nowhere to zero a counter",
                    ));
                }
                _ if is_counter => {}
                Some(at) if self.policy.own_bytes(value).is_none() => {
                    state.held.push(Holding::whole(value, at.into()));
                }
                _ if self.policy.slot(value).is_some() => state.stored.push(value),
                _ => {}
            }
        }
        Ok(state)
    }

    /// Where values are as `block` starts. A slot counts as current if it is on every edge seen
    /// so far, and the edges still to come are unlikely to need a store for that.
    fn entry(&mut self, block: BlockId, exits: &Exits, inflows: &mut [Inflow]) -> Snapshot {
        let (policy, problem) = (self.policy, self.problem);
        let (preds, params) = (&problem[block].preds, &problem.function[block].params);
        let seen: SmallVec<[&Snapshot; 4]> = preds
            .iter()
            .filter_map(|&(pred, edge)| Some(&**exits[pred.index()].get(edge)?))
            .collect();
        let live = problem.live_in(block);
        live.iter().for_each(|value| inflows[value.index()] = Inflow::default());
        for exit in &seen {
            exit.stored.iter().for_each(|value| inflows[value.index()].stored += 1);
            exit.holdings().for_each(|held| inflows[held.value.index()].is_held = true);
        }
        let mut state = Snapshot {
            settled: Vec::with_capacity(live.len()),
            stored: Vec::with_capacity(live.len()),
            ..Snapshot::default()
        };
        params.iter().for_each(|param| inflows[param.index()].stored = 0);
        let mut taken = problem.machine.no_units();
        // Pieces come last among the values, and have the first claim on their homes.
        for &value in live.iter().rev() {
            let (inflow, is_eager) = (inflows[value.index()], policy.is_stored_eagerly(value));
            let piece = problem.pieces.get(value);
            let loc = match piece {
                Some(piece) => (inflow.is_held && !is_eager).then(|| piece.home.into()),
                None => policy
                    .register_at(value, problem[block].interval().start)
                    .map(|reg| self.whole(reg)),
            };
            let mut is_held = false;
            if let Some(holding) = loc.map(|loc| Holding::whole(value, loc)) {
                let units = policy.units(&holding);
                let collides = taken.overlaps(units);
                is_held = !collides || piece.is_some();
                match collides {
                    true => self.active.push(value),
                    false => state.settled.push(holding),
                }
                if is_held {
                    taken.insert(units);
                    state.held.extend(collides.then_some(holding));
                }
            }
            let stays_stored = inflow.stored as usize == seen.len()
                && (seen.len() == preds.len() || policy.is_written_once(value));
            if policy.slot(value).is_some() && (!is_held || stays_stored || is_eager) {
                state.stored.push(value);
            }
        }
        state
    }

    /// The state on each edge out of `block`, which has just been walked.
    fn exits(&mut self, block: BlockId) -> SmallVec<[Rc<Snapshot>; 2]> {
        let edges = &self.problem.function[block].edges;
        if edges.is_empty() {
            return SmallVec::new();
        }
        let before = Rc::new(self.state.snapshot());
        let exit = |(index, edge): (usize, &Edge)| {
            if self.written.is_empty() {
                return before.clone();
            } else if index > 0 {
                self.state.restore(self.policy, &before);
            }
            for &(result, holding) in self.written.iter().filter(|it| edge.has_result(it.0.operand))
            {
                self.state.write(self.policy, holding, result.also);
            }
            Rc::new(self.state.snapshot())
        };
        edges.iter().enumerate().map(exit).collect()
    }

    /// What gives `value` its bits on `edge`, if it is a parameter there.
    pub(super) fn argument<'e>(&self, edge: &'e Edge, value: LiveValue) -> Option<&'e Operand> {
        let params = &self.problem.function[edge.to].params;
        params
            .iter()
            .position(|&param| LiveValue::from(param) == value)
            .map(|index| &edge.args[index])
    }

    /// Plans the moves that bring about `wanted` at the far end of an edge, from its `argument` if it has one.
    pub(super) fn deliver(&mut self, argument: Option<&Operand>, wanted: Holding) {
        let value = wanted.value;
        let source = match argument {
            Some(Operand::Constant(constant)) => {
                let (class, width) = (self.problem.class(value), self.problem.width(value));
                // A constant wraps at its destination's width, which suits a narrow slot too.
                let low = part_of_constant(constant, width, 0, wanted.loc.width);
                let step =
                    Move::constant(wanted.loc, low.unwrap_or_else(|| constant.clone()), class);
                return self.plan.moves.push(step);
            }
            arg => arg.and_then(argument_bits),
        };
        let (value, lo) = source.unwrap_or((value, 0));
        self.state.fetch(
            self.policy,
            Holding { value, lo, ..wanted },
            &mut self.plan.moves,
            self.stats,
        );
    }

    /// Plans edge `index` out of `block`, from the current state to `entry`.
    fn cross(&mut self, block: BlockId, index: usize, entry: &Snapshot, inflows: &mut [Inflow]) {
        let (problem, edge) = (self.problem, &self.problem.function[block].edges[index]);
        if edge.no_code && problem[edge.to].entered_in_frame {
            let is_stranded = !self.arrives_intact(block, edge, entry);
            return self.plan.stranded.extend(is_stranded.then_some(edge.to));
        }
        let first = self.plan.moves.len();
        let params = &problem.function[edge.to].params;
        params.iter().for_each(|param| inflows[param.index()].is_param = true);
        let argument = |this: &Self, value: LiveValue| {
            inflows[value.index()].is_param.then(|| this.argument(edge, value)).flatten()
        };
        for &value in &entry.stored {
            match (argument(self, value), self.policy.slot(value)) {
                (None, _) if self.state.is_stored(value) => {}
                (None, _) => self.store(value),
                (arg, Some(slot)) => self.deliver(arg, Holding::whole(value, slot)),
                (_, None) => {}
            }
        }
        self.untouched.clear();
        for holding in entry.holdings() {
            match argument(self, holding.value) {
                None if self.state.settled().get(holding.value) == Some(holding) => {
                    self.untouched.insert(self.policy.units(holding));
                }
                arg => self.deliver(arg, *holding),
            }
        }
        params.iter().for_each(|param| inflows[param.index()].is_param = false);
        let gap = if edge.no_code { Gap::Top(edge.to) } else { Gap::Edge(block, index) };
        self.plan.close(gap, first, &self.untouched);
    }
}
