//! Places the operands of one instruction: where they already are if that will do, in free
//! registers if there are any, and otherwise wherever the constraints allow.

use super::demand::{Answer, RegChoice, Request};
use super::policy::Policy;
use super::search::search;
use super::state::{Holding, State};
use crate::allocate::Problem;
use crate::allocate::machine::{RegUnits, UnitSet};
use crate::allocate::problem::{Effect, LiveValue, Phase, Pos, copied_input};
use crate::{Refusal, Stats};
use regproof_verify::{Operand, PReg};
use smallvec::SmallVec;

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
    /// What instruction number `inst` takes by name.
    pub(super) fn new(problem: &Problem, inst: usize) -> Self {
        let (target, machine, code) = (problem.target, &problem.machine, problem.inst(inst));
        let none = || machine.no_units();
        let mut busy = Self { reading: none(), writing: none(), clobbered: none() };
        for &clobber in &code.clobbers {
            busy.clobbered.insert(&machine.written_units(target, clobber));
        }
        for (operands, units) in
            [(&code.inputs, &mut busy.reading), (&code.results, &mut busy.writing)]
        {
            for operand in operands {
                if let Operand::Physical(reg) = operand {
                    units.insert(machine.reg_units(*reg));
                }
            }
        }
        if code.opcode.returns() {
            busy.reading.insert_all(&problem.registers.preserved);
        }
        busy
    }

    pub(super) fn admits(&self, request: &Request, units: &RegUnits) -> bool {
        !(request.is_busy_reading() && self.reading.overlaps(units)
            || request.is_busy_writing() && self.writing.overlaps(units)
            || (request.late || request.early && request.fixed.is_none())
                && self.clobbered.overlaps(units))
    }

    pub(super) fn take(&mut self, request: &Request, units: &RegUnits) {
        if request.is_busy_reading() {
            self.reading.insert(units);
        }
        if request.is_busy_writing() {
            self.writing.insert(units);
        }
    }

    /// Undoes [`take`](Self::take) of units that it [admitted](Self::admits).
    pub(super) fn give_back(&mut self, request: &Request, units: &RegUnits) {
        if request.is_busy_reading() {
            self.reading.remove(units);
        }
        if request.is_busy_writing() {
            self.writing.remove(units);
        }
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
    /// Where the values that outlive the instruction would like to be.
    pub(super) stays: &'a [Holding],
    /// The units of those.
    pub(super) occupied: &'a UnitSet,
    /// What the instruction takes by name.
    pub(super) named: &'a Busy,
    pub(super) requests: &'a mut [Request],
}

impl Placer<'_> {
    /// Answers every request, and returns what that takes.
    pub(super) fn place(mut self, stats: &mut Stats) -> Result<Busy, Refusal> {
        let mut busy = self.named.clone();
        self.answer_each(&mut busy, Self::forced);
        if self.requests.iter().any(|request| request.fixed.is_some() && request.answer.is_none()) {
            return Err(Refusal::new("an operand is fixed to a register that it cannot have"));
        }
        let forced: SmallVec<[_; 8]> = self.requests.iter().map(|request| request.answer).collect();
        self.answer_each(&mut busy, Self::preferred);
        self.answer_each(&mut busy, |placer, index, busy| {
            placer.preferred(index, busy).or_else(|| placer.elsewhere(index, busy))
        });
        if self.requests.iter().all(|request| request.answer.is_some()) {
            return Ok(busy);
        }
        stats.count("placement-search");
        busy = self.named.clone();
        self.requests.iter_mut().for_each(|request| request.answer = None);
        self.answer_each(&mut busy, |placer, index, _| {
            forced[index].or(placer.requests[index].may_be_frame.then_some(Answer::Frame))
        });
        search(self.policy.problem, self.requests, &mut busy)?;
        Ok(busy)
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
                        request,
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
                return Some(Answer::RegChoice(choice));
            }
        }
        match request.fixed {
            None if !request.may_be_register => Some(Answer::Frame),
            // The copy rules do not let every bank reach a constant register.
            None if copied_input(policy.problem.inst(self.inst), 0).is_some() => None,
            None => request.discarding_choice(policy.problem).map(Answer::RegChoice),
            Some(choice) => {
                self.may_be_fixed(request, choice, busy).then_some(Answer::RegChoice(choice))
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
        // An early result may share with the `$name` that it is tied to.
        let fits = self.fits(request, choice, busy)
            || request.early && request.input.is_none() && request.is_tied;
        !is_reserved && !loses_its_value && fits
    }

    fn stay_of(&self, value: LiveValue) -> Option<PReg> {
        self.stays.iter().find(|stay| stay.value == value)?.loc.register()
    }

    /// A choice that saves a move and displaces nothing.
    fn preferred(&self, index: usize, busy: &Busy) -> Option<Answer> {
        let (policy, problem, request) = (self.policy, self.policy.problem, &self.requests[index]);
        let try_in = |reg: Option<PReg>| {
            let choice = request.choice_within(problem, reg?)?;
            (self.is_harmless(request, choice) && self.fits(request, choice, busy))
                .then_some(Answer::RegChoice(choice))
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
            try_in(self.stay_of(value))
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
            demand.use_def.effect != Effect::Write && self.stay_of(demand.value()) == choice.within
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
        busy.admits(request, &units)
            || self.named.admits(request, &units) && self.requests.iter().all(gets_along)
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
                let is_open =
                    !(must_be_free && self.occupied.overlaps(units)) && busy.admits(request, units);
                is_open.then(|| request.choice_at_member(problem, member)).flatten().filter(
                    |choice| {
                        let units = problem.machine.written_units(problem.target, choice.location);
                        busy.admits(request, &units)
                    },
                )
            })
        };
        let free = first_choice(true).map(Answer::RegChoice);
        free.or(request.may_be_frame.then_some(Answer::Frame))
            .or_else(|| first_choice(false).map(Answer::RegChoice))
    }
}
