//! Places the operands of one instruction: where they already are if that will do, in free
//! registers if there are any, and otherwise wherever the constraints allow.

use super::demand::{Answer, RegChoice, Request};
use super::policy::Policy;
use super::search::search;
use super::state::{Holding, State};
use crate::allocate::Problem;
use crate::allocate::machine::{RegUnits, UnitSet};
use crate::allocate::problem::{Effect, LiveValue, Phase, Pos, UseDef, copied_input};
use crate::{Refusal, Stats};
use regproof_verify::{Operand, PReg};

/// When an operand needs its place to itself.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) reading: bool,
    pub(super) clobbering: bool,
    pub(super) writing: bool,
}

impl Timing {
    /// That of a plain operand.
    pub(super) fn of(operand: &UseDef) -> Self {
        let (writes, spans) = (operand.writes(), operand.late || operand.early);
        Self { reading: !writes || spans, clobbering: spans, writing: writes || spans }
    }
}

/// The units that an instruction's operands have taken so far.
#[derive(Clone)]
pub(super) struct Busy {
    /// By inputs and early results.
    reading: UnitSet,
    /// By results and late inputs.
    writing: UnitSet,
    clobbered: UnitSet,
}

impl Busy {
    pub(super) fn none(problem: &Problem) -> Self {
        let none = || problem.machine.no_units();
        Self { reading: none(), writing: none(), clobbered: none() }
    }

    pub(super) fn assign(&mut self, other: &Self) {
        self.reading.assign(other.reading.words());
        self.writing.assign(other.writing.words());
        self.clobbered.assign(other.clobbered.words());
    }

    /// Becomes what instruction number `inst` takes by name.
    pub(super) fn take_names(&mut self, problem: &Problem, inst: usize) {
        let code = problem.inst(inst);
        self.clobbered.clear();
        problem.add_clobbered(inst, &mut self.clobbered);
        for (operands, units) in
            [(&code.inputs, &mut self.reading), (&code.results, &mut self.writing)]
        {
            units.clear();
            for operand in if problem.names.has_registers() { &operands[..] } else { &[] } {
                if let Operand::Physical(reg) = operand {
                    units.insert(problem.reg_units(*reg));
                }
            }
        }
        if code.opcode.returns() {
            self.reading.insert_all(&problem.registers.preserved);
        }
    }

    #[inline]
    pub(super) fn admits(&self, timing: Timing, units: &RegUnits) -> bool {
        !(timing.reading && self.reading.overlaps(units)
            || timing.writing && self.writing.overlaps(units)
            || timing.clobbering && self.clobbered.overlaps(units))
    }

    #[inline]
    pub(super) fn take(&mut self, timing: Timing, units: &RegUnits) {
        if timing.reading {
            self.reading.insert(units);
        }
        if timing.writing {
            self.writing.insert(units);
        }
    }

    /// Undoes [`take`](Self::take) of units that it [admitted](Self::admits).
    pub(super) fn give_back(&mut self, timing: Timing, units: &RegUnits) {
        if timing.reading {
            self.reading.remove(units);
        }
        if timing.writing {
            self.writing.remove(units);
        }
    }

    /// One word of all that it takes, but for the plain operands, which are in nothing's way.
    pub(super) fn disturbed(&self, named: &Self, with_plain: &Self, word: usize) -> u64 {
        let plain = with_plain.reading.words()[word] & !named.reading.words()[word];
        let written = with_plain.writing.words()[word] & !named.writing.words()[word];
        self.reading.words()[word] & !plain
            | self.writing.words()[word] & !written
            | self.clobbered.words()[word]
    }

    pub(super) fn touches(&self, units: &RegUnits) -> bool {
        self.reading.overlaps(units) || self.destroys(units)
    }

    pub(super) fn destroys(&self, units: &RegUnits) -> bool {
        self.writing.overlaps(units) || self.clobbered.overlaps(units)
    }
}

/// The placing of one instruction.
pub(super) struct Placer<'a> {
    pub(super) policy: &'a Policy<'a>,
    pub(super) state: &'a State,
    pub(super) inst: usize,
    /// Where the active values that outlive the instruction would like to be.
    pub(super) live_through: &'a [Holding],
    /// The units of those, and of the settled values that outlive it.
    pub(super) occupied: &'a UnitSet,
    /// What the instruction takes by name, and for its plain operands.
    pub(super) named: &'a Busy,
    pub(super) requests: &'a mut [Request],
}

impl Placer<'_> {
    /// Answers every request, and leaves what that takes in `busy`.
    pub(super) fn place(mut self, busy: &mut Busy, stats: &mut Stats) -> Result<(), Refusal> {
        if !self.place_forced(busy) {
            return Err(Refusal::new("an operand is fixed to a register that it cannot have"));
        }
        if self.place_greedily(busy) {
            return Ok(());
        }
        stats.count("placement-search");
        self.requests.iter_mut().for_each(|request| request.answer = None);
        self.place_forced(busy);
        self.answer_each(busy, |placer, index, busy| {
            let frame = placer.requests[index].may_be_frame.then_some(Answer::Frame);
            frame.or_else(|| placer.shared(index, busy))
        });
        search(self.policy.problem, self.requests, busy)
    }

    /// Starts afresh, and answers the requests that leave no choice. Says whether all fixed ones are met.
    pub(super) fn place_forced(&mut self, busy: &mut Busy) -> bool {
        busy.assign(self.named);
        self.answer_each(busy, Self::forced);
        self.requests.iter().all(|request| request.fixed.is_none() || request.answer.is_some())
    }

    /// Answers the other requests in turn. Says whether each has found a place.
    pub(super) fn place_greedily(&mut self, busy: &mut Busy) -> bool {
        self.answer_each(busy, Self::preferred);
        self.answer_each(busy, |placer, index, busy| {
            placer
                .shared(index, busy)
                .or_else(|| placer.preferred(index, busy))
                .or_else(|| placer.elsewhere(index, busy))
        });
        self.requests.iter().all(|request| request.answer.is_some())
    }

    /// The register of another input of the same vreg. Whatever that displaces leaves anyway.
    fn shared(&self, index: usize, busy: &Busy) -> Option<Answer> {
        let request = &self.requests[index];
        let value = request.input.filter(|_| request.result.is_none())?.value();
        let same = self.requests.iter().filter(|it| it.input.is_some_and(|it| it.value() == value));
        let choices =
            same.filter_map(|it| request.choice_within(self.policy.problem, it.choice()?.within?));
        choices.filter(|&choice| self.fits(request, choice, busy)).map(Answer::Register).next()
    }

    fn answer_each(
        &mut self,
        busy: &mut Busy,
        answer: impl Fn(&Self, usize, &Busy) -> Option<Answer>,
    ) {
        let problem = self.policy.problem;
        for index in 0..self.requests.len() {
            if self.requests[index].answer.is_none() {
                self.requests[index].answer = answer(self, index, busy);
                let request = &self.requests[index];
                if let Some(choice) = request.choice() {
                    busy.take(
                        request.timing(),
                        &problem.machine.written_units(problem.target, choice.location),
                    );
                }
            }
        }
    }

    /// The answer that takes no choice, or no register.
    fn forced(&self, index: usize, busy: &Busy) -> Option<Answer> {
        let (policy, request) = (self.policy, &self.requests[index]);
        if let Some(input) = request.input.filter(|_| request.result.is_none()) {
            if input.takes_constant
                && policy.constant(input.value(), input.lo(), request.width).is_some()
            {
                return Some(Answer::Constant);
            }
            let joined = policy.joined(input.value()).filter(|_| request.fixed.is_none());
            if let Some(choice) =
                joined.and_then(|reg| request.choice_in_constant(policy.problem, reg))
            {
                return Some(Answer::Register(choice));
            }
        }
        match request.fixed {
            None if !request.may_be_register => Some(Answer::Frame),
            // The copy rules do not let every bank reach a constant register.
            None if copied_input(policy.problem.inst(self.inst), 0).is_some() => None,
            None => request.discarding_choice(policy.problem).map(Answer::Register),
            Some(choice) => {
                self.may_be_fixed(request, choice, busy).then_some(Answer::Register(choice))
            }
        }
    }

    fn may_be_fixed(&self, request: &Request, choice: RegChoice, busy: &Busy) -> bool {
        let problem = self.policy.problem;
        let Some(reg) = choice.location.register() else { return true };
        let is_reserved = problem.target[reg].is_reserved()
            || problem.registers.reserved.overlaps(problem.reg_units(reg));
        let loses_its_value = problem.target[reg].has_constant_bits()
            && request
                .demands()
                .any(|demand| demand.use_def.effect == Effect::Read || demand.use_def.needed);
        // An early result may share with the `$name` that it is tied to, but with no other result.
        let is_tied_to_name = request.early && request.input.is_none() && request.is_tied;
        let fits = self.fits(request, choice, busy)
            || is_tied_to_name && !busy.writing.overlaps(problem.reg_units(reg));
        !is_reserved && !loses_its_value && fits
    }

    fn register_through(&self, value: LiveValue) -> Option<PReg> {
        self.live_through.iter().find(|through| through.value == value)?.loc.register()
    }

    /// A choice that saves a move and displaces nothing.
    fn preferred(&self, index: usize, busy: &Busy) -> Option<Answer> {
        let (policy, problem, request) = (self.policy, self.policy.problem, &self.requests[index]);
        let try_in = |reg: Option<PReg>| {
            let choice = request.choice_within(problem, reg?)?;
            (self.is_harmless(request, choice) && self.fits(request, choice, busy))
                .then_some(Answer::Register(choice))
        };
        let at = |value, phase| policy.register_at(value, Pos::new(self.inst, phase));
        let for_result = || try_in(at(request.result?.value(), Phase::Write));
        let for_input = || {
            let value = request.input?.value();
            let sharer = || {
                let same =
                    |other: &&Request| other.input.is_some_and(|input| input.value() == value);
                self.requests.iter().filter(same).find_map(|other| other.choice()?.within)
            };
            try_in(self.register_through(value))
                .or_else(|| try_in(self.state.register_of(value, problem.width(value))))
                .or_else(|| try_in(at(value, Phase::Read).filter(|_| !request.may_be_frame)))
                .or_else(|| try_in(sharer()))
        };
        for_result().or_else(for_input).or_else(|| try_in(self.across_copy(request)))
    }

    /// In a copy, the register on the other side.
    fn across_copy(&self, request: &Request) -> Option<PReg> {
        let code = self.policy.problem.inst(self.inst);
        let demand = request.demands().next()?;
        let partner = copied_input(code, demand.use_def.operand)?;
        let reads = demand.use_def.effect == Effect::Read;
        if let Operand::Physical(reg) = (if reads { &code.results } else { &code.inputs })[partner]
        {
            return Some(reg);
        }
        let is_partner = |other: &&Request| {
            (if reads { other.result } else { other.input })
                .is_some_and(|d| d.use_def.operand == partner)
        };
        self.requests.iter().find(is_partner)?.choice()?.within
    }

    /// Whether nothing that outlives the instruction has to leave for `request` to have `choice`.
    fn is_harmless(&self, request: &Request, choice: RegChoice) -> bool {
        let problem = self.policy.problem;
        let is_own = request.demands().all(|demand| {
            demand.use_def.effect != Effect::Write
                && self.register_through(demand.value()) == choice.within
        });
        !self.occupied.overlaps(&problem.machine.written_units(problem.target, choice.location))
            || is_own
    }

    /// Whether `request` may have `choice`, if need be together with operands of the same vreg.
    fn fits(&self, request: &Request, choice: RegChoice, busy: &Busy) -> bool {
        let problem = self.policy.problem;
        let units_of =
            |choice: RegChoice| problem.machine.written_units(problem.target, choice.location);
        let units = units_of(choice);
        let gets_along = |other: &Request| {
            let Some(taken) = other.choice().filter(|&taken| units_of(taken).overlaps(&units))
            else {
                return true;
            };
            let same = |a: Option<LiveValue>, b| {
                a.zip(b).is_none_or(|(a, b)| a == b && taken.within == choice.within)
            };
            let input = |request: &Request| request.input.map(|input| input.value());
            let result = |request: &Request| request.result.map(|result| result.value());
            let excludes = |a: &Request, b: &Request| {
                let is_second = a.result.is_some_and(|result| result.use_def.also);
                a.early && b.input.is_some() || (a.late || is_second) && b.result.is_some()
            };
            same(input(request), input(other))
                && same(result(request), result(other))
                && !excludes(request, other)
                && !excludes(other, request)
        };
        busy.admits(request.timing(), &units)
            || self.named.admits(request.timing(), &units) && self.requests.iter().all(gets_along)
    }

    /// The frame if that will do, else a free register, else one whose value must leave.
    fn elsewhere(&self, index: usize, busy: &Busy) -> Option<Answer> {
        let (problem, request) = (self.policy.problem, &self.requests[index]);
        let has_slot = |value| self.policy.whole_slot(value).is_some();
        let mut demands = request.demands();
        let is_simple =
            demands.next().is_some_and(|d| has_slot(d.value())) && demands.next().is_none();
        if request.may_be_frame && is_simple {
            return Some(Answer::Frame);
        }
        let first_choice = |must_be_free: bool| {
            request.members(problem).iter().find_map(|&member| {
                let units = problem.reg_units(member);
                let is_open = !(must_be_free && self.occupied.overlaps(units))
                    && busy.admits(request.timing(), units);
                is_open.then(|| request.choice_at_member(problem, member)).flatten().filter(
                    |choice| {
                        let units = problem.machine.written_units(problem.target, choice.location);
                        busy.admits(request.timing(), &units)
                    },
                )
            })
        };
        let free = first_choice(true).map(Answer::Register);
        free.or(request.may_be_frame.then_some(Answer::Frame))
            .or_else(|| first_choice(false).map(Answer::Register))
    }
}
