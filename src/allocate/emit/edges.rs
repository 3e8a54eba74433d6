//! Decides where values are as each block starts, and plans the moves on the edges into it.
//!
//! An edge that takes no code has its moves at the top of its successor, if it is the only way
//! in. The others are the business of `codeless`.

use super::state::{Holding, State, argument_bits, part_of_constant};
use super::walk::Walker;
use super::{Gap, Plan};
use crate::Refusal;
use crate::allocate::moves::Move;
use crate::allocate::problem::LiveValue;
use regproof_verify::{BlockId, Edge, Function, Operand};
use smallvec::SmallVec;

impl Walker<'_> {
    /// Plans the whole function. Values enter the `cautious` blocks in the frame.
    pub(super) fn plan(mut self, cautious: &[bool]) -> Result<Plan, Refusal> {
        let (problem, function) = (self.problem, self.problem.function);
        let mut entries = vec![State::default(); function.blocks.len()];
        for &block in problem.order()[1..].iter().filter(|&&block| problem[block].entered_in_frame)
        {
            entries[block.index()] = self.codeless_entry(block, cautious[block.index()]);
        }
        // By block and edge: where values are once the terminator has run.
        let mut exits: Vec<SmallVec<[State; 2]>> = vec![SmallVec::new(); function.blocks.len()];
        if function.has_several_entries() {
            for (number, edge) in function[Function::ENTRY].edges.iter().enumerate() {
                if problem[edge.to].entered_in_frame {
                    return Err(Refusal::new("an edge leads back to one of several entries"));
                }
                exits[0].push(self.arrival(Some((Function::ENTRY, number)))?);
            }
        } else {
            entries[0] = self.arrival(None)?;
        }
        for &block in &problem.order()[usize::from(function.has_several_entries())..] {
            if block != Function::ENTRY && !problem[block].entered_in_frame {
                entries[block.index()] = self.entry(block, &exits);
            }
            self.walk(block, &entries)?;
            exits[block.index()] =
                function[block].edges.iter().map(|edge| self.exit(edge)).collect();
        }
        for (block, states) in function.block_ids().zip(exits) {
            for (index, (edge, state)) in function[block].edges.iter().zip(states).enumerate() {
                self.state = state;
                self.cross(block, index, &entries[edge.to.index()]);
            }
        }
        Ok(self.plan)
    }

    /// Where values are when the function is called, or comes to one of its entries by `edge`.
    fn arrival(&self, edge: Option<(BlockId, usize)>) -> Result<State, Refusal> {
        let (problem, mut state) = (self.problem, State::default());
        state.at_start = true;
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
                _ if self.policy.slot(value).is_some() => state.set_stored(value),
                _ => {}
            }
        }
        Ok(state)
    }

    /// Where values are as `block` starts. A slot counts as current if it is on every edge seen
    /// so far, and the edges still to come are unlikely to need a store for that.
    fn entry(&self, block: BlockId, exits: &[SmallVec<[State; 2]>]) -> State {
        let (policy, problem, mut state) = (self.policy, self.problem, State::default());
        let preds = &problem[block].preds;
        let seen: SmallVec<[&State; 4]> =
            preds.iter().filter_map(|&(pred, edge)| exits[pred.index()].get(edge)).collect();
        let mut params: SmallVec<[LiveValue; 8]> =
            problem.function[block].params.iter().map(|&p| p.into()).collect();
        params.sort_unstable();
        let mut taken = problem.machine.no_units();
        // Pieces come last among the values, and have the first claim on their homes.
        for &value in problem.live_in(block).iter().rev() {
            let always_stored = seen.iter().all(|exit| exit.is_stored(value))
                && params.binary_search(&value).is_err();
            let loc = match problem.pieces.get(value) {
                Some(piece) => {
                    let is_home =
                        seen.iter().any(|exit| exit.held.iter().any(|held| held.value == value));
                    let stays = is_home && !policy.is_stored_eagerly(value);
                    stays.then(|| taken.insert(&piece.reg_units)).map(|()| piece.home.into())
                }
                None => (policy.register_at(value, problem[block].interval().start))
                    .filter(|&reg| !taken.overlaps(problem.reg_units(reg)))
                    .inspect(|&reg| taken.insert(problem.reg_units(reg)))
                    .map(|reg| self.whole(reg)),
            };
            state.held.extend(loc.map(|loc| Holding::whole(value, loc)));
            let stays_stored =
                always_stored && (seen.len() == preds.len() || policy.is_written_once(value));
            if policy.slot(value).is_some()
                && (loc.is_none() || stays_stored || policy.is_stored_eagerly(value))
            {
                state.set_stored(value);
            }
        }
        state
    }

    /// The state on `edge`, out of the block that has just been walked.
    fn exit(&self, edge: &Edge) -> State {
        let mut state = self.state.clone();
        for &(result, holding) in self.written.iter().filter(|it| edge.has_result(it.0.operand)) {
            state.write(self.policy, holding, result.also);
        }
        state
    }

    /// What gives `value` its bits on `edge`, if it is a parameter there.
    pub(super) fn argument<'e>(&self, edge: &'e Edge, value: LiveValue) -> Option<&'e Operand> {
        let params = &self.problem.function[edge.to].params;
        params
            .iter()
            .position(|&param| LiveValue::from(param) == value)
            .map(|index| &edge.args[index])
    }

    /// Plans the moves that bring about `wanted` at the far end of `edge`.
    pub(super) fn deliver(&mut self, edge: &Edge, wanted: Holding) {
        let value = wanted.value;
        let source = match self.argument(edge, value) {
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
    fn cross(&mut self, block: BlockId, index: usize, entry: &State) {
        let (problem, edge) = (self.problem, &self.problem.function[block].edges[index]);
        if edge.no_code && problem[edge.to].entered_in_frame {
            let is_stranded = !self.arrives_intact(block, edge, entry);
            return self.plan.stranded.extend(is_stranded.then_some(edge.to));
        }
        let first = self.plan.moves.len();
        for &value in entry.stored() {
            match (self.argument(edge, value), self.policy.slot(value)) {
                (None, _) if self.state.is_stored(value) => {}
                (None, _) => self.store(value),
                (Some(_), slot) => {
                    slot.into_iter().for_each(|at| self.deliver(edge, Holding::whole(value, at)))
                }
            }
        }
        entry.held.iter().for_each(|&holding| self.deliver(edge, holding));
        let gap = if edge.no_code { Gap::Top(edge.to) } else { Gap::Edge(block, index) };
        self.plan.close(gap, first);
    }
}
