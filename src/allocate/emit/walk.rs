//! Walks through each block, knowing where every live value is, and plans the one parallel move
//! that each instruction needs before it.
//!
//! That move does everything at once: it stores what the last instruction wrote, follows the
//! assignment, brings back what was displaced, and sets up the operands.

use super::demand::{Request, gather};
use super::place::{Busy, Placer};
use super::policy::Policy;
use super::state::{Area, Holding, State};
use super::{Gap, Plan};
use crate::allocate::machine::RegUnits;
use crate::allocate::moves::{Loc, Move};
use crate::allocate::problem::{Effect, LiveValue, Phase, Pos, UseDef};
use crate::allocate::{Backing, Problem};
use crate::{Refusal, Stats};
use regproof_verify::{BlockId, Known, PReg};

pub(super) struct Walker<'a> {
    pub(super) policy: &'a Policy<'a>,
    pub(super) problem: &'a Problem<'a>,
    pub(super) stats: &'a mut Stats,
    pub(super) plan: Plan,
    pub(super) state: State,
    /// The live values that are, or are meant to be, anywhere but in their backing.
    pub(super) active: Vec<LiveValue>,
    /// The instructions at which values are given registers, the earliest last.
    arrivals: Vec<(usize, LiveValue)>,
    /// Where the values that outlive this instruction are during it.
    pub(super) stays: Vec<Holding>,
    /// What must be in its slot before this instruction.
    pub(super) stores: Vec<LiveValue>,
    pub(super) requests: Vec<Request>,
    /// What this instruction writes.
    pub(super) written: Vec<(UseDef, Holding)>,
    /// Where this instruction's late inputs are.
    pub(super) late_inputs: Vec<Holding>,
    /// How many bits of the temporary area the edges have for good.
    pub(super) shadow_bits: u32,
}

impl<'a> Walker<'a> {
    pub(super) fn new(policy: &'a Policy<'a>, stats: &'a mut Stats) -> Self {
        let problem = policy.problem;
        let segments = |value| {
            policy.assignment.segments(value).iter().map(move |s| (s.0.start.inst(), value))
        };
        let mut arrivals: Vec<_> = problem.values().flat_map(segments).collect();
        arrivals.sort_unstable_by(|a, b| b.cmp(a));
        Self {
            policy,
            problem,
            stats,
            plan: Plan::new(problem),
            state: State::default(),
            active: Vec::new(),
            arrivals,
            stays: Vec::new(),
            stores: Vec::new(),
            requests: Vec::new(),
            written: Vec::new(),
            late_inputs: Vec::new(),
            shadow_bits: 0,
        }
    }

    /// Walks `block` from `state` up to the results of its terminator, which are left in `written`.
    pub(super) fn walk(&mut self, block: BlockId, entries: &[State]) -> Result<(), Refusal> {
        self.state.clone_from(&entries[block.index()]);
        self.active.clear();
        self.active.extend(self.problem.live_in(block));
        let insts = self.problem[block].insts.clone();
        for inst in insts.clone() {
            while let Some((_, value)) = self.arrivals.pop_if(|(at, _)| *at <= inst) {
                self.active.extend(self.problem.is_live(value, Pos::before(inst)).then_some(value));
            }
            self.active.sort_unstable();
            self.active.dedup();
            if self.policy.assignment.always_reload {
                self.spill_everything(inst);
            }
            self.written.clear();
            let is_last = inst + 1 == insts.end;
            if self.policy.removes(inst) {
                self.skip(inst);
            } else if is_last || !self.copy_between_slots(inst) {
                self.keep(inst, is_last.then_some((block, entries)))?;
            }
            if !is_last {
                for &(use_def, holding) in &self.written {
                    self.state.write(self.policy, holding, use_def.also);
                    self.active.push(holding.value);
                }
            }
        }
        Ok(())
    }

    fn spill_everything(&mut self, inst: usize) {
        self.stays.clear();
        self.stores.clear();
        for &value in &self.active {
            let home =
                self.intended_loc(value, inst).filter(|_| !self.problem.is_placed_by_core(value));
            match home {
                Some(loc) => self.stays.push(Holding::whole(value, loc)),
                None => self.stores.push(value),
            }
        }
        let first = self.plan.moves.len();
        self.settle();
        self.plan.close(Gap::Before(inst), first);
        self.active.clear();
        self.active.extend(self.stays.iter().map(|stay| stay.value));
    }

    fn skip(&mut self, inst: usize) {
        self.plan.remove(inst);
        self.kill(inst);
        let needed = self.problem.use_defs(inst).iter().filter(|use_def| use_def.needed);
        self.active.extend(needed.map(|use_def| use_def.value));
    }

    /// Forgets the values that do not outlive instruction number `inst`.
    fn kill(&mut self, inst: usize) {
        for use_def in self.problem.use_defs(inst).iter().filter(|m| m.arrives && !m.survives) {
            self.state.forget(use_def.value);
            if let Ok(at) = self.active.binary_search(&use_def.value) {
                self.active.remove(at);
            }
        }
    }

    /// Replaces a copy from one spilled value to another with a move, which costs nothing if the
    /// two come to share a slot. Says whether the instruction is such a copy.
    fn copy_between_slots(&mut self, inst: usize) -> bool {
        let (policy, code) = (self.policy, self.problem.inst(inst));
        let &[read, write] = self.problem.use_defs(inst) else { return false };
        let slots = policy.whole_slot(read.value).zip(policy.whole_slot(write.value));
        let Some((from, to)) = slots.filter(|(from, to)| from.width == to.width) else {
            return false;
        };
        let is_spilled = |value| {
            self.problem.is_placed_by_core(value)
                && policy.register_at(value, Pos::new(inst, Phase::Write)).is_none()
        };
        let applies = code.opcode.known() == Some(Known::Copy)
            && (code.results.len(), code.clobbers.len()) == (1, 0)
            && (read.effect, write.effect, write.needed) == (Effect::Read, Effect::Write, true)
            && !policy.assignment.always_reload
            && !self.state.at_start
            && self.state.is_stored(read.value)
            && is_spilled(read.value)
            && is_spilled(write.value)
            && !self.state.held.iter().any(|held| held.value == read.value);
        if applies {
            let first = self.plan.moves.len();
            self.plan
                .moves
                .extend(self.state.held.iter().map(|held| Move::copy(held.loc, held.loc)));
            self.plan.moves.push(Move::copy(to, from));
            self.plan.close(Gap::Before(inst), first);
            self.plan.remove(inst);
            self.kill(inst);
            self.written.push((write, Holding::whole(write.value, to)));
        }
        applies
    }

    /// Where `value` should be while instruction number `inst` runs, unless that is its backing.
    fn intended_loc(&self, value: LiveValue, inst: usize) -> Option<Loc<Area>> {
        match self.problem.pieces.get(value) {
            Some(_) if self.policy.is_stored_eagerly(value) => None,
            // Once saved, it stays in the frame until it is read.
            Some(piece) => {
                self.state.held.iter().any(|held| held.value == value).then(|| piece.home.into())
            }
            None => self
                .policy
                .register_at(value, Pos::new(inst, Phase::Write))
                .map(|reg| self.whole(reg)),
        }
    }

    pub(super) fn whole(&self, reg: PReg) -> Loc<Area> {
        self.problem.target.whole(reg).into()
    }

    pub(super) fn units(&self, stay: &Holding) -> &'a RegUnits {
        static NONE: std::sync::LazyLock<RegUnits> = std::sync::LazyLock::new(RegUnits::default);
        match (self.problem.pieces.get(stay.value), stay.loc.register()) {
            (Some(piece), _) => &piece.reg_units,
            (None, Some(reg)) => self.problem.reg_units(reg),
            (None, None) => &NONE,
        }
    }

    fn keep(&mut self, inst: usize, exit: Option<(BlockId, &[State])>) -> Result<(), Refusal> {
        let first = self.plan.moves.len();
        self.stays.clear();
        self.stores.clear();
        if let Some((block, entries)) = exit {
            self.prepare_codeless_edges(block, entries);
        }
        self.choose_stays(inst);
        let mut occupied = self.problem.machine.no_units();
        self.stays.iter().for_each(|stay| occupied.insert(self.units(stay)));
        gather(self.problem, inst, &mut self.requests)?;
        let named = Busy::new(self.problem, inst);
        let Self { policy, state, stays, requests, .. } = self;
        let placer =
            Placer { policy, state, inst, stays, occupied: &occupied, named: &named, requests };
        let busy = placer.place(self.stats)?;
        self.displace(inst, &named, &busy, occupied)?;
        let copies = self.assign_operands(inst, &busy);
        self.settle();
        self.plan.close(Gap::Before(inst), first);
        self.state.held.extend(copies);
        self.kill(inst);
        if self.problem.inst(inst).safepoint { self.map_roots(inst, exit) } else { Ok(()) }
    }

    /// Sorts the active values that outlive the instruction into `stays` and `stores`.
    fn choose_stays(&mut self, inst: usize) {
        let use_defs = self.problem.use_defs(inst);
        let for_edges = self.stays.len();
        let mut active = std::mem::take(&mut self.active);
        let mut dying: smallvec::SmallVec<[LiveValue; 8]> =
            use_defs.iter().filter(|m| !m.survives).map(|m| m.value).collect();
        dying.sort_unstable();
        active.retain(|&value| {
            if dying.binary_search(&value).is_ok() {
                return false;
            }
            let loc = self.intended_loc(value, inst);
            let stay = loc.map(|loc| Holding::whole(value, loc));
            self.stays.extend(stay.filter(|stay| !self.stays[..for_edges].contains(stay)));
            if loc.is_none() || self.policy.is_stored_eagerly(value) {
                self.stores.push(value);
            }
            loc.is_some()
        });
        self.active = active;
    }

    /// Plans the moves for `stays` and `stores`, after which nothing else is held.
    fn settle(&mut self) {
        // Most values are where they stay, and both lists are mostly in the order of the values.
        let mut held = self.state.held.iter().peekable();
        for &stay in &self.stays {
            while held.next_if(|it| it.value < stay.value).is_some() {}
            match held.next_if_eq(&&stay) {
                Some(_) => self.plan.moves.push(Move::copy(stay.loc, stay.loc)),
                None => self.state.fetch(self.policy, stay, &mut self.plan.moves, self.stats),
            }
        }
        self.stores.sort_unstable();
        self.stores.dedup();
        self.stores
            .retain(|&value| self.policy.slot(value).is_some() && !self.state.is_stored(value));
        for index in 0..self.stores.len() {
            self.store(self.stores[index]);
        }
        self.stores.iter().for_each(|&value| self.state.set_stored(value));
        self.state.held.clone_from(&self.stays);
        self.state.at_start = false;
    }

    /// Plans the moves that fill the slot of `value`.
    pub(super) fn store(&mut self, value: LiveValue) {
        let Some(loc) = self.policy.slot(value) else { return };
        match (self.problem.pieces.get(value), self.policy.backing(value)) {
            (Some(_), _) if self.problem.pieces.is_preserved(value) => {
                self.stats.count("preserved-register-saved")
            }
            (Some(_), _) => self.stats.count("named-register-saved"),
            (None, Backing::Narrow { .. }) => self.stats.count("narrow-spill"),
            _ => {}
        }
        self.state.fetch(self.policy, Holding::whole(value, loc), &mut self.plan.moves, self.stats);
    }
}
