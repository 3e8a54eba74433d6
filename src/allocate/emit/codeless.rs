//! Edges that take no code and join others: all that they need is done before the terminator.
//!
//! A value crosses in the register that its successor wants, in the hope that the terminator
//! leaves it there. If it does not, the function is planned again with that successor marked
//! cautious, and values cross in the frame. Arguments then travel in shadow slots, since a
//! parameter's own may still be needed on another edge.

use super::state::{Area, Holding, Snapshot, argument_bits};
use super::walk::Walker;
use crate::allocate::machine::RegUnits;
use crate::allocate::moves::Loc;
use crate::allocate::problem::LiveValue;
use regproof_verify::{BlockId, Edge, Inst, Operand};

impl<'a> Walker<'a> {
    /// The edges into `block` that take no code, each with its terminator.
    fn codeless_edges(
        &self,
        block: BlockId,
    ) -> impl Iterator<Item = (&'a Inst, &'a Edge)> + use<'a> {
        let problem = self.problem;
        let edges = problem[block].preds.iter().map(move |&(pred, edge)| {
            (problem.inst(problem[pred].insts.end - 1), &problem.function[pred].edges[edge])
        });
        edges.filter(|(_, edge)| edge.no_code)
    }

    /// Where values are as `block` starts.
    pub(super) fn codeless_entry(&mut self, block: BlockId, cautious: bool) -> Snapshot {
        let (problem, mut state) = (self.problem, Snapshot::default());
        let mut taken = problem.machine.no_units();
        // Pieces come last among the values, and have the first claim on their homes.
        for &value in problem.live_in(block).iter().rev() {
            let is_piece = problem.pieces.get(value).is_some();
            let is_param = !is_piece && problem.function[block].params.contains(&value.vreg());
            let loc = self.crossing_register(block, value, cautious);
            let loc = loc.filter(|(_, units)| is_piece || !taken.overlaps(units));
            if let Some((loc, units)) = loc {
                taken.insert(units);
                state.held.push(Holding::whole(value, loc));
            }
            match self.policy.slot(value) {
                Some(_) if is_param && loc.is_none() => {
                    let shadow =
                        self.plan.temporary(problem, &mut self.shadow_bits, problem.width(value));
                    state.held.push(Holding::whole(value, shadow));
                }
                Some(_) if !is_param && (loc.is_none() || self.policy.is_stored_eagerly(value)) => {
                    state.stored.push(value);
                }
                _ => {}
            }
        }
        state
    }

    /// The register in which `value` can enter `block`, with its units.
    fn crossing_register(
        &self,
        block: BlockId,
        value: LiveValue,
        cautious: bool,
    ) -> Option<(Loc<Area>, &'a RegUnits)> {
        let problem = self.problem;
        if let Some(reg) = problem.dedicated(value) {
            return Some((self.whole(reg), problem.reg_units(reg)));
        }
        let (loc, units) = match problem.pieces.get(value) {
            Some(_) if self.policy.is_stored_eagerly(value) => return None,
            Some(piece) => (piece.home.into(), &piece.reg_units),
            None if cautious => return None,
            None => {
                let reg = self.policy.register_at(value, problem[block].interval().start)?;
                (self.whole(reg), problem.reg_units(reg))
            }
        };
        let gets_across = |(last, edge): (&Inst, &Edge)| {
            self.carrier(edge, value).is_some() && !self.may_disturb(last, units, cautious)
        };
        self.codeless_edges(block).all(gets_across).then_some((loc, units))
    }

    /// The value of which a copy, made before the terminator, is `value` after `edge`.
    fn carrier(&self, edge: &Edge, value: LiveValue) -> Option<LiveValue> {
        let Some(arg) = self.argument(edge, value) else { return Some(value) };
        let arg = arg.as_virtual().filter(|arg| self.problem.part_of(arg).is_none())?;
        Some(arg.vreg.into()).filter(|&arg| self.problem.is_placed_by_core(arg))
    }

    /// Whether `inst` takes any of `units` by name, or, to the `cautious`, might be given them.
    fn may_disturb(&self, inst: &Inst, units: &RegUnits, cautious: bool) -> bool {
        let (problem, target) = (self.problem, self.problem.target);
        let may_be_given = cautious
            && problem.machine.allocatable_units().overlaps(units)
            && !problem.registers.excluded.overlaps(units);
        let hits = |location| problem.machine.written_units(target, location).overlaps(units);
        let takes = |operand: &Operand| {
            operand.as_virtual().is_some_and(|v| v.constraints.fixed.map_or(may_be_given, hits))
        };
        let names = |operand: &Operand| matches!(*operand, Operand::Physical(reg) if hits(target.whole(reg)));
        inst.operands().any(takes)
            || inst.results.iter().any(names)
            || inst.clobbers.iter().copied().any(hits)
    }

    /// Adds what must be done before the terminator of `block` for the edges that take no code.
    pub(super) fn prepare_codeless_edges(&mut self, block: BlockId, entries: &[Snapshot]) {
        let problem = self.problem;
        let edges = problem.function[block].edges.iter();
        for edge in edges.filter(|edge| edge.no_code && problem[edge.to].entered_in_frame) {
            self.stats.count("codeless-crossing");
            let entry = &entries[edge.to.index()];
            self.stores.extend(&entry.stored);
            self.wake_where(|_| true);
            for &holding in entry.held.iter().filter(|held| problem.dedicated(held.value).is_none())
            {
                match holding.loc.register().and(self.carrier(edge, holding.value)) {
                    Some(value) if self.live_through.contains(&Holding { value, ..holding }) => {}
                    Some(value) => self.live_through.push(Holding { value, ..holding }),
                    None => self.deliver(self.argument(edge, holding.value), holding),
                }
            }
        }
    }

    /// Whether the terminator of `block` has undone nothing that was prepared for `edge`.
    pub(super) fn arrives_intact(&self, block: BlockId, edge: &Edge, entry: &Snapshot) -> bool {
        let problem = self.problem;
        let use_defs = problem.use_defs(problem[block].insts.end - 1);
        let is_written = |value| {
            use_defs.iter().any(|m| m.value == value && m.writes() && edge.has_result(m.operand))
        };
        let is_in_place = |holding: &Holding| {
            let source =
                self.argument(edge, holding.value).map_or(Some((holding.value, 0)), argument_bits);
            match (holding.loc.register(), problem.dedicated(holding.value)) {
                (_, Some(reg)) => {
                    holding.loc == self.whole(reg) && source == Some((holding.value, 0))
                }
                (Some(_), _) => source.is_some_and(|(value, _)| {
                    self.state.holdings(value).any(|it| *it == Holding { value, ..*holding })
                }),
                (None, _) => source.is_none_or(|(value, _)| !is_written(value)),
            }
        };
        entry.held.iter().all(is_in_place) && !entry.stored.iter().copied().any(is_written)
    }
}
