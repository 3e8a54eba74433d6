//! Walks through each block, and plans the one parallel move that each instruction needs before it.
//!
//! That move does everything at once: it stores what the last instruction wrote, follows the
//! assignment, brings back what was displaced, and sets up the operands.
//!
//! The work at an instruction is for its operands and for the *active* values. Every other live
//! value is settled in its register, or is in its backing alone. A value becomes active when one of
//! its segments starts or ends, when an operand of it is not plain, or when it is in the way.

use super::demand::Request;
use super::place::Busy;
use super::policy::Policy;
use super::state::{Area, Holding, Snapshot, State};
use super::{Gap, Plan};
use crate::allocate::lists::Lists;
use crate::allocate::machine::{RegUnits, UnitSet};
use crate::allocate::moves::{Loc, Move, Store};
use crate::allocate::problem::{Effect, LiveValue, Phase, Pos, UseDef};
use crate::allocate::{Backing, Problem};
use crate::{Refusal, Stats};
use regproof_verify::{BlockId, Known, PReg};
use smallvec::SmallVec;

pub(super) struct Walker<'a> {
    pub(super) policy: &'a Policy<'a>,
    pub(super) problem: &'a Problem<'a>,
    pub(super) stats: &'a mut Stats,
    pub(super) plan: Plan,
    pub(super) state: State,
    /// The live values that may not be where they are meant to be, some more than once.
    pub(super) active: Vec<LiveValue>,
    /// Settled values that are to be stored after their writes, and are not yet.
    unsaved: Vec<LiveValue>,
    /// By value: the last `round` that dealt with it, or in which it died.
    seen: Vec<u32>,
    /// Counts the parallel moves.
    round: u32,
    /// Where the active values that outlive this instruction are during it.
    pub(super) live_through: Vec<Holding>,
    /// What must be in its slot before this instruction.
    pub(super) stores: Vec<LiveValue>,
    /// This instruction's operands that are simply where the assignment has them.
    pub(super) plain: Vec<(&'a UseDef, Loc<Area>)>,
    /// Its other operands.
    pub(super) requests: Vec<Request>,
    /// What it takes by name; with its plain operands; and with all of them.
    pub(super) named: Busy,
    pub(super) with_plain: Busy,
    pub(super) busy: Busy,
    /// The units of all values that outlive it.
    pub(super) occupied: UnitSet,
    /// The units that matter, and that no move of the parallel move names.
    pub(super) untouched: UnitSet,
    /// What it writes.
    pub(super) written: Vec<(UseDef, Holding)>,
    /// The copies of its inputs that are still good after it.
    pub(super) copies: Vec<Holding>,
    /// Where its late inputs are.
    pub(super) late_inputs: Vec<Holding>,
    /// How many bits of the temporary area the edges have for good.
    pub(super) shadow_bits: u32,
}

/// By instruction: the live values that the assignment moves before it.
pub(super) fn changes(policy: &Policy) -> Lists<LiveValue> {
    let (problem, mut changes) = (policy.problem, Vec::new());
    for value in problem.values() {
        let ranges = problem.ranges(value);
        let (first, last) = (ranges[0].start, ranges[ranges.len() - 1].end);
        for &(during, _) in policy.assignment.segments(value) {
            for pos in [during.start, during.end].into_iter().filter(|&it| it < last) {
                let gap = Pos::before(pos.inst());
                if gap >= first && problem.is_live(value, gap) {
                    changes.push((pos.inst() as u32, value));
                }
            }
        }
    }
    Lists::group(problem.inst_count(), &changes)
}

impl<'a> Walker<'a> {
    pub(super) fn new(policy: &'a Policy<'a>, stats: &'a mut Stats) -> Self {
        let problem = policy.problem;
        Self {
            policy,
            problem,
            stats,
            plan: Plan::new(problem),
            state: State::new(problem),
            active: Vec::new(),
            unsaved: Vec::new(),
            seen: vec![0; problem.value_count()],
            round: 0,
            live_through: Vec::new(),
            stores: Vec::new(),
            plain: Vec::new(),
            requests: Vec::new(),
            named: Busy::none(problem),
            with_plain: Busy::none(problem),
            busy: Busy::none(problem),
            occupied: problem.machine.no_units(),
            untouched: problem.machine.no_units(),
            written: Vec::new(),
            copies: Vec::new(),
            late_inputs: Vec::new(),
            shadow_bits: 0,
        }
    }

    /// Walks `block` up to the results of its terminator, which are left in `written`. The values
    /// that do not enter it where they are meant to be must be `active`.
    pub(super) fn walk(
        &mut self,
        block: BlockId,
        entries: &[Snapshot],
        changes: &Lists<LiveValue>,
    ) -> Result<(), Refusal> {
        self.state.restore(self.policy, &entries[block.index()]);
        self.unsaved.clear();
        let insts = self.problem[block].insts.clone();
        for inst in insts.clone() {
            changes[inst].iter().for_each(|&value| self.follow_assignment(value, inst));
            if self.policy.assignment.always_reload {
                self.spill_everything(inst);
            }
            self.written.clear();
            let is_last = inst + 1 == insts.end;
            if self.policy.removes(inst) {
                self.plan.remove(inst);
                self.kill(inst);
            } else if is_last || !self.copy_between_slots(inst) {
                self.keep(inst, is_last.then_some((block, entries)))?;
            }
            if !is_last {
                self.write_results(inst);
            }
        }
        self.active.clear();
        Ok(())
    }

    /// Makes `value` active, unless instruction number `inst` wants it where it is settled.
    fn follow_assignment(&mut self, value: LiveValue, inst: usize) {
        let at = |phase| self.policy.register_at(value, Pos::new(inst, phase));
        let dies = || !self.problem.is_live(value, Pos::new(inst, Phase::Clobber));
        let now = self.state.settled().get(value).and_then(|it| it.loc.register());
        if now.is_none() || at(Phase::Read) != now || at(Phase::Write) != now && !dies() {
            self.state.unsettle(self.policy, value);
            self.active.push(value);
        }
    }

    /// Makes `value` active, if it is settled.
    #[inline]
    pub(super) fn wake(&mut self, value: LiveValue) {
        if self.state.unsettle(self.policy, value) {
            self.active.push(value);
        }
    }

    /// Wakes the settled values whose units `match`. It looks at all of them, so it is for when
    /// one is known to be in the way.
    pub(super) fn wake_where(&mut self, matches: impl Fn(&RegUnits) -> bool) {
        let settled = self.state.settled().members().iter();
        let found = settled.filter(|it| matches(self.policy.units(it))).map(|it| it.value);
        found.collect::<SmallVec<[_; 8]>>().into_iter().for_each(|value| self.wake(value));
    }

    /// Starts a parallel move, and returns the index of its first part.
    fn begin(&mut self) -> usize {
        self.round += 1;
        self.live_through.clear();
        self.stores.clear();
        self.plain.clear();
        self.plan.moves.len()
    }

    /// Ends the parallel move before instruction number `inst`.
    fn end(&mut self, inst: usize, first: usize) {
        if self.plan.moves.len() > first {
            self.untouched.assign(self.state.settled_units().words());
            let read =
                self.plain.iter().filter(|it| !it.0.writes()).filter_map(|it| it.1.register());
            read.for_each(|reg| self.untouched.insert(self.problem.reg_units(reg)));
            self.plan.close(Gap::Before(inst), first, &self.untouched);
        }
    }

    fn spill_everything(&mut self, inst: usize) {
        let first = self.begin();
        self.choose_live_through(inst);
        self.carry_out();
        self.end(inst, first);
        self.active.extend(self.live_through.iter().map(|through| through.value));
    }

    /// Forgets the values that do not outlive instruction number `inst`.
    fn kill(&mut self, inst: usize) {
        for use_def in self.problem.use_defs(inst).iter().filter(|m| m.arrives && !m.survives) {
            self.state.kill(self.policy, use_def.value);
            if !self.active.is_empty() {
                self.active.retain(|&value| value != use_def.value);
            }
        }
    }

    /// Notes the results of instruction number `inst`, and settles what is in its place after it.
    fn write_results(&mut self, inst: usize) {
        let policy = self.policy;
        for index in 0..self.written.len() {
            let (use_def, holding) = self.written[index];
            let is_new = use_def.plain.is_some() && !use_def.survives;
            if !(is_new && self.settle(holding, inst)) {
                self.state.write(policy, holding, use_def.also);
                self.active.push(holding.value);
            }
        }
        let mut index = 0;
        while let Some(&holding) = self.state.held.get(index) {
            let is_alone =
                self.state.held.iter().filter(|it| it.value == holding.value).count() == 1;
            match is_alone && self.settle(holding, inst) {
                true => _ = self.state.held.swap_remove(index),
                false => index += 1,
            }
        }
        self.active.retain(|&value| !self.state.settled().contains(value));
    }

    /// Settles the only copy of a value, if that is where it is meant to be. Says whether it is.
    fn settle(&mut self, holding: Holding, inst: usize) -> bool {
        let Holding { value, lo, loc } = holding;
        let is_settled = lo == 0
            && self.intended_loc(value, inst) == Some(loc)
            && self.state.settle(self.policy, holding);
        if is_settled && self.policy.is_stored_eagerly(value) && !self.state.is_stored(value) {
            self.unsaved.push(value);
        }
        is_settled
    }

    /// Replaces a copy from one spilled value to another with a move, which costs nothing if the
    /// two come to share a slot. Says whether the instruction is such a copy.
    fn copy_between_slots(&mut self, inst: usize) -> bool {
        let (policy, code) = (self.policy, self.problem.inst(inst));
        let (Some(Known::Copy), &[read, write]) =
            (code.opcode.known(), self.problem.use_defs(inst))
        else {
            return false;
        };
        let slots = policy.whole_slot(read.value).zip(policy.whole_slot(write.value));
        let Some((from, to)) = slots.filter(|(from, to)| from.width == to.width) else {
            return false;
        };
        let is_spilled = |value| {
            self.problem.is_placed_by_core(value)
                && policy.register_at(value, Pos::new(inst, Phase::Write)).is_none()
        };
        let applies = (code.results.len(), code.clobbers.len()) == (1, 0)
            && (read.effect, write.effect, write.needed) == (Effect::Read, Effect::Write, true)
            && !policy.assignment.always_reload
            && !self.state.at_start
            && self.state.is_stored(read.value)
            && is_spilled(read.value)
            && is_spilled(write.value)
            && self.state.holdings(read.value).next().is_none();
        if applies {
            let first = self.begin();
            self.plan.moves.extend(self.state.held.iter().map(|it| Move::copy(it.loc, it.loc)));
            self.plan.moves.push(Move::copy(to, from));
            self.end(inst, first);
            self.plan.remove(inst);
            self.kill(inst);
            self.written.push((write, Holding::whole(write.value, to)));
        }
        applies
    }

    /// Where `value` should be while instruction number `inst` runs, unless that is its backing.
    #[inline]
    fn intended_loc(&self, value: LiveValue, inst: usize) -> Option<Loc<Area>> {
        match self.problem.pieces.get(value) {
            Some(_) if self.policy.is_stored_eagerly(value) => None,
            // Once saved, it stays in the frame until it is read.
            Some(piece) => self.state.holdings(value).next().map(|_| piece.home.into()),
            None => {
                let reg = self.policy.register_at(value, Pos::new(inst, Phase::Write));
                reg.map(|reg| self.whole(reg))
            }
        }
    }

    #[inline]
    pub(super) fn whole(&self, reg: PReg) -> Loc<Area> {
        Loc {
            store: Area::Known(Store::Register(reg)),
            start: 0,
            width: self.problem.target[reg].width(),
        }
    }

    fn keep(&mut self, inst: usize, exit: Option<(BlockId, &[Snapshot])>) -> Result<(), Refusal> {
        let first = self.begin();
        if let Some((block, entries)) = exit {
            self.prepare_codeless_edges(block, entries);
        }
        for use_def in self.problem.use_defs(inst) {
            if !use_def.survives {
                self.seen[use_def.value.index()] = self.round;
            }
            if use_def.plain.is_none() || use_def.survives && use_def.writes() {
                self.wake(use_def.value);
            }
        }
        while let Some(value) = self.unsaved.pop() {
            if self.seen[value.index()] != self.round && self.state.settled().contains(value) {
                self.stores.push(value);
            }
        }
        self.choose_live_through(inst);
        self.place_operands(inst)?;
        self.clear_the_way(inst);
        // They are all active again afterwards, whether or not they are displaced.
        self.active.extend(self.live_through.iter().map(|through| through.value));
        self.displace(inst)?;
        self.assign_operands(inst);
        self.carry_out();
        self.end(inst, first);
        self.active.extend(self.copies.iter().map(|copy| copy.value));
        self.state.held.append(&mut self.copies);
        self.kill(inst);
        if self.problem.inst(inst).safepoint { self.map_roots(inst, exit) } else { Ok(()) }
    }

    /// Empties `active`: those that outlive the instruction go to `live_through` or `stores`.
    pub(super) fn choose_live_through(&mut self, inst: usize) {
        while let Some(value) = self.active.pop() {
            if std::mem::replace(&mut self.seen[value.index()], self.round) == self.round {
                continue;
            }
            let through = self.intended_loc(value, inst).map(|loc| Holding::whole(value, loc));
            if through.is_none() || self.policy.is_stored_eagerly(value) {
                self.stores.push(value);
            }
            if let Some(through) = through.filter(|it| !self.live_through.contains(it)) {
                self.live_through.push(through);
                // The contract keeps vregs apart, but bringing a piece home may write more than it holds.
                let units = self.policy.units(&through);
                if self.state.settled_units().overlaps(units) {
                    self.wake_where(|other| other.overlaps(units));
                }
            }
        }
    }

    /// Plans the moves for `live_through` and `stores`, after which nothing else is held.
    fn carry_out(&mut self) {
        for &through in &self.live_through {
            self.state.fetch(self.policy, through, &mut self.plan.moves, self.stats);
        }
        self.stores
            .retain(|&value| self.policy.slot(value).is_some() && !self.state.is_stored(value));
        self.stores.sort_unstable();
        self.stores.dedup();
        for index in 0..self.stores.len() {
            self.store(self.stores[index]);
        }
        self.stores.iter().for_each(|&value| self.state.set_stored(value));
        self.state.held.clone_from(&self.live_through);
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
