//! Places an instruction's operands. Most are plain, and are where the assignment has them. The
//! contract keeps those apart, so they need no search.
//!
//! The others become requests, which are placed around the plain ones. If that fails, all of them
//! become requests.

use super::demand::gather;
use super::place::{Busy, Placer, Timing};
use super::state::Area;
use super::walk::Walker;
use crate::allocate::moves::Loc;
use crate::allocate::problem::{Phase, Plain, Pos, UseDef, copied_input};
use crate::{Refusal, Stats};
use regproof_verify::PReg;

impl Walker<'_> {
    /// Fills `plain`, answers the `requests`, and leaves all that they take in `busy`.
    pub(super) fn place_operands(&mut self, inst: usize) -> Result<(), Refusal> {
        let (problem, use_defs) = (self.problem, self.problem.use_defs(inst));
        self.named.take_names(problem, inst);
        self.with_plain.assign(&self.named);
        let (inputs, results) = use_defs.split_at(use_defs.partition_point(|it| !it.writes()));
        for input in inputs.iter().filter(|it| it.plain.is_some()) {
            match self.plain_input(input) {
                Some(loc) => self.plain.push((input, loc)),
                None => self.wake(input.value),
            }
        }
        self.find_occupied(inst);
        for result in results.iter().filter(|it| it.plain.is_some()) {
            if let Some(loc) = self.plain_result(inst, result) {
                self.plain.push((result, loc));
            }
        }
        self.requests.clear();
        if self.plain.len() == use_defs.len() {
            self.busy.assign(&self.with_plain);
            return Ok(());
        }
        // One end of a copy may do best in the register of the other, which a plain operand keeps.
        if self.plain.is_empty() || copied_input(problem.inst(inst), 0).is_none() {
            let mut plain = self.plain.iter().map(|(it, _)| it.number).peekable();
            let rest = use_defs.iter().filter(|it| plain.next_if_eq(&it.number).is_none());
            gather(problem, inst, rest, &mut self.requests)?;
            let (mut placer, busy, _) = self.placer(inst);
            if placer.place_forced(busy) && placer.place_greedily(busy) {
                return Ok(());
            }
        }
        self.plain.clear();
        self.with_plain.assign(&self.named);
        use_defs.iter().for_each(|it| self.wake(it.value));
        self.find_occupied(inst);
        gather(problem, inst, use_defs.iter(), &mut self.requests)?;
        let (placer, busy, stats) = self.placer(inst);
        placer.place(busy, stats)
    }

    fn placer(&mut self, inst: usize) -> (Placer<'_>, &mut Busy, &mut Stats) {
        let Self { policy, state, live_through, occupied, with_plain, requests, .. } = self;
        let placer =
            Placer { policy, state, inst, live_through, occupied, named: with_plain, requests };
        (placer, &mut self.busy, self.stats)
    }

    fn find_occupied(&mut self, inst: usize) {
        self.choose_live_through(inst);
        self.occupied.assign(self.state.settled_units().words());
        let dying = self.plain.iter().filter(|(input, _)| !input.survives);
        for reg in dying.filter_map(|(_, loc)| loc.register()) {
            self.occupied.remove(self.problem.reg_units(reg));
        }
        self.live_through.iter().for_each(|it| self.occupied.insert(self.policy.units(it)));
    }

    /// The register in which `input` is settled, or its slot if it is nowhere else and that will do.
    fn plain_input(&mut self, input: &UseDef) -> Option<Loc<Area>> {
        let value = Some(input.value).filter(|_| input.arrives)?;
        if let Some(settled) = self.state.settled().get(value) {
            let (units, timing) = (self.policy.units(settled), Timing::of(input));
            // Several inputs may be one value, so they are held against the names alone.
            let is_admitted =
                accepts(input, settled.loc.register()?) && self.named.admits(timing, units);
            return is_admitted.then(|| self.with_plain.take(timing, units)).map(|()| settled.loc);
        }
        let is_spilled = input.plain == Some(Plain::Either)
            && self.state.is_stored(value)
            && !self.state.held.iter().chain(&self.live_through).any(|it| it.value == value);
        self.policy.whole_slot(value).filter(|_| is_spilled)
    }

    /// The register that the assignment gives `result`, or its slot if it has none and that will do.
    fn plain_result(&mut self, inst: usize, result: &UseDef) -> Option<Loc<Area>> {
        let (problem, value) = (self.problem, result.value);
        let may_be_discarded =
            || !result.needed && !problem.machine.constant_members(problem.class(value)).is_empty();
        if result.survives || may_be_discarded() {
            return None;
        }
        let Some(reg) = self.policy.register_at(value, Pos::new(inst, Phase::Write)) else {
            let may_be_slot = result.plain == Some(Plain::Either) && !result.arrives;
            return self.policy.whole_slot(value).filter(|_| may_be_slot);
        };
        let (units, timing) = (problem.reg_units(reg), Timing::of(result));
        let is_clear = accepts(result, reg)
            && self.with_plain.admits(timing, units)
            && !self.occupied.overlaps(units);
        is_clear.then(|| self.with_plain.take(timing, units)).map(|()| self.whole(reg))
    }
}

fn accepts(operand: &UseDef, reg: PReg) -> bool {
    !matches!(operand.plain, Some(Plain::Fixed(fixed)) if fixed != reg)
}
