//! What each operand of one instruction asks for, with tied operands joined into one request.

use super::place::Timing;
use crate::Refusal;
use crate::allocate::Problem;
use crate::allocate::machine::runs;
use crate::allocate::problem::{Effect, LiveValue, UseDef};
use regproof_verify::{BitRange, ClassId, Location, Operand, PReg, VirtualOperand};

/// One vreg operand.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    pub(super) use_def: UseDef,
    pub(super) part: Option<BitRange>,
    /// The class whose members it may be in, or be part of.
    class: ClassId,
    /// Another class that the member must be in too.
    also: Option<ClassId>,
    pub(super) takes_constant: bool,
}

impl Demand {
    pub(super) fn value(&self) -> LiveValue {
        self.use_def.value
    }

    pub(super) fn lo(&self) -> u32 {
        self.part.map_or(0, BitRange::lo)
    }

    /// Which bits of a member of its class it is; None for all.
    fn bits_of_member(&self, problem: &Problem) -> Option<BitRange> {
        self.part.filter(|part| problem.target[self.class].width() != part.width())
    }

    fn admits(&self, problem: &Problem, reg: PReg) -> bool {
        problem.is_usable(reg, self.class)
            && self.also.is_none_or(|also| problem.target.is_member(reg, also))
    }

    /// Where it is if all of its vreg is in `reg`, provided that it may be there.
    fn within(&self, problem: &Problem, reg: PReg) -> Option<Location> {
        let (target, machine) = (problem.target, &problem.machine);
        let Some(part) = self.part else {
            return self.admits(problem, reg).then(|| target.whole(reg));
        };
        let mut names =
            target.sub_registers(reg, part).filter(|&name| !machine.zeroes(target, name));
        if self.bits_of_member(problem).is_none() {
            return names.find(|&name| self.admits(problem, name)).map(|name| target.whole(name));
        }
        let slice = target.whole(reg).slice(part).filter(|_| self.admits(problem, reg))?;
        let narrow = machine.sub_class(target, self.class, part);
        let name = narrow.and_then(|narrow| names.find(|&name| problem.is_usable(name, narrow)));
        Some(name.map_or(slice, |name| target.whole(name)))
    }

    /// A name for the bits of `location` under which it may be there.
    fn renamed(&self, problem: &Problem, location: Location) -> Option<Location> {
        let target = problem.target;
        let Some(part) = self.bits_of_member(problem) else {
            let mut names = target.sub_registers(location.register()?, location.bits());
            return names.find(|&name| self.admits(problem, name)).map(|name| target.whole(name));
        };
        let bits = runs(target, location);
        let mut members = problem.usable(self.class).iter();
        let has_them = |&reg: &PReg| {
            let slice = target.whole(reg).slice(part);
            slice.is_some_and(|slice| runs(target, slice) == bits) && self.admits(problem, reg)
        };
        members.any(has_them).then_some(location)
    }
}

/// A register location for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RegChoice {
    pub(super) location: Location,
    /// The register of which the location is the operand's own bits, if there is one.
    pub(super) within: Option<PReg>,
}

/// Where a request is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Register(RegChoice),
    /// In frame bytes of the emitter's choice.
    Frame,
    /// By the input's constant value.
    Constant,
}

/// An input, a result, or a result and the input that it is tied to: what needs one location.
#[derive(Clone, Debug)]
pub(super) struct Request {
    pub(super) input: Option<Demand>,
    pub(super) result: Option<Demand>,
    pub(super) width: u32,
    pub(super) fixed: Option<RegChoice>,
    pub(super) may_be_register: bool,
    pub(super) may_be_frame: bool,
    pub(super) late: bool,
    pub(super) early: bool,
    pub(super) is_tied: bool,
    pub(super) answer: Option<Answer>,
}

impl Request {
    fn new(problem: &Problem, use_def: UseDef, operand: &VirtualOperand) -> Result<Self, Refusal> {
        let (constraints, value) = (operand.constraints, use_def.value);
        let (part, own_class) = (problem.part_of(operand), problem.class(value));
        let class = constraints.class.unwrap_or(own_class);
        let is_alike = problem.target[class].width() == problem.width(value);
        let also = Some(own_class).filter(|_| constraints.any && class != own_class && is_alike);
        let takes_constant = problem.takes_constant(operand);
        let demand = Demand { use_def, part, class, also, takes_constant };
        let width = part.map_or(problem.width(value), BitRange::width);
        let dedicated = problem.dedicated(value).map(|reg| problem.target.whole(reg));
        let fixed = dedicated.or(constraints.fixed).map(|fixed| {
            let within =
                problem.target.as_whole(fixed).filter(|_| fixed.width() == problem.width(value));
            let part = part.filter(|_| fixed.width() != width);
            let location = part.map_or(Some(fixed), |part| fixed.slice(part));
            let location = location.filter(|location| location.width() == width);
            let refusal = || Refusal::new("an operand is fixed to a location that cannot hold it");
            location.map(|location| RegChoice { location, within }).ok_or_else(refusal)
        });
        let may_be_frame = constraints.any || constraints.stack || constraints.tied.is_some();
        Ok(Self {
            input: Some(demand).filter(|_| !use_def.writes()),
            result: Some(demand).filter(|_| use_def.writes()),
            width,
            fixed: fixed.transpose()?,
            may_be_register: !constraints.stack,
            may_be_frame: may_be_frame && constraints.class.is_none(),
            late: constraints.late,
            early: constraints.early,
            is_tied: constraints.tied.is_some(),
            answer: None,
        })
    }

    fn tie(&mut self, result: Self) {
        self.result = result.result;
        self.fixed = self.fixed.or(result.fixed);
        self.may_be_register &= result.may_be_register;
        self.may_be_frame &= result.may_be_frame;
        self.early = result.early;
        self.is_tied = true;
        if !self.is_congruent() {
            self.fixed.iter_mut().for_each(|fixed| fixed.within = None);
        }
    }

    /// Whether its operands are the same bits of their vregs.
    fn is_congruent(&self) -> bool {
        self.input.zip(self.result).is_none_or(|(input, result)| input.part == result.part)
    }

    pub(super) fn demands(&self) -> impl Iterator<Item = &Demand> {
        self.input.iter().chain(&self.result)
    }

    /// The operand whose class lists the candidates, and the other if there is one.
    fn leader(&self, problem: &Problem) -> Option<(&Demand, Option<&Demand>)> {
        let (first, second) = match (&self.input, &self.result) {
            (Some(input), Some(result)) => (input, result),
            (input, result) => return Some((input.as_ref().or(result.as_ref())?, None)),
        };
        let rank =
            |d: &Demand| (d.bits_of_member(problem).is_none(), problem.usable(d.class).len());
        Some(if rank(first) <= rank(second) {
            (first, Some(second))
        } else {
            (second, Some(first))
        })
    }

    /// The registers that give all of its choices, through [`Self::choice_at_member`].
    pub(super) fn members<'a>(&self, problem: &'a Problem) -> &'a [PReg] {
        let leader = self.leader(problem).filter(|_| self.may_be_register);
        leader.map_or(&[], |(leader, _)| problem.usable(leader.class))
    }

    pub(super) fn choice_at_member(&self, problem: &Problem, member: PReg) -> Option<RegChoice> {
        let (leader, other) = self.leader(problem)?;
        let holds_vreg = problem.target[member].width() == problem.width(leader.value());
        if let Some(choice) = holds_vreg.then(|| self.choice_within(problem, member)).flatten() {
            return Some(choice);
        }
        let whole = leader.admits(problem, member).then(|| problem.target.whole(member))?;
        let location =
            leader.bits_of_member(problem).map_or(Some(whole), |part| whole.slice(part))?;
        let location = match other {
            Some(other) if leader.bits_of_member(problem).is_some() => {
                other.renamed(problem, location)?
            }
            Some(other) if !other.admits(problem, member) => return None,
            _ => location,
        };
        (location.width() == self.width).then_some(RegChoice { location, within: None })
    }

    /// Its choice if its vregs are in `reg`, provided that it may be there.
    pub(super) fn choice_within(&self, problem: &Problem, reg: PReg) -> Option<RegChoice> {
        if !self.may_be_register || !self.is_congruent() {
            return None;
        }
        let mut locations = self.demands().map(|demand| {
            let fits = problem.target[reg].width() == problem.width(demand.value());
            fits.then(|| demand.within(problem, reg)).flatten()
        });
        let location = locations.next()??;
        locations
            .all(|other| other == Some(location))
            .then_some(RegChoice { location, within: Some(reg) })
    }

    /// Its choice in the constant register `reg`, if its class has that.
    pub(super) fn choice_in_constant(&self, problem: &Problem, reg: PReg) -> Option<RegChoice> {
        let (demand, None) = self.leader(problem)? else { return None };
        let (target, register) = (problem.target, &problem.target[reg]);
        let allowed = self.may_be_register
            && demand.part.is_none()
            && register.constant().is_some()
            && !register.is_reserved()
            && !register.is_unallocatable()
            && !problem.function.reserved.iter().any(|at| at.register() == Some(reg))
            && [demand.class].iter().chain(&demand.also).all(|&class| target.is_member(reg, class));
        allowed.then(|| RegChoice { location: target.whole(reg), within: None })
    }

    /// A choice in a constant register of its class, which discards what is written.
    pub(super) fn discarding_choice(&self, problem: &Problem) -> Option<RegChoice> {
        let result = self.result.filter(|result| !result.use_def.needed)?;
        let constants = problem.machine.constant_members(result.class);
        constants.iter().find_map(|&reg| self.choice_in_constant(problem, reg))
    }

    pub(super) fn choice(&self) -> Option<RegChoice> {
        match self.answer {
            Some(Answer::Register(choice)) => Some(choice),
            _ => None,
        }
    }

    pub(super) fn timing(&self) -> Timing {
        Timing {
            reading: self.input.is_some() || self.early,
            writing: self.result.is_some() || self.late,
            clobbering: self.late || self.early && self.fixed.is_none(),
        }
    }

    /// Whether it can have any register that `other` has, and at no further cost.
    pub(super) fn can_follow(&self, other: &Self) -> bool {
        let asks = |it: &Demand| (it.value(), it.part, it.class, it.also);
        let is_read_only = |it: &Self| it.result.is_none() && it.fixed.is_none();
        is_read_only(self)
            && is_read_only(other)
            && self.may_be_register
            && other.late >= self.late
            && self.input.as_ref().map(asks) == other.input.as_ref().map(asks)
    }
}

/// Replaces `requests` with those of some `use_defs` of instruction number `inst`, in order.
pub(super) fn gather<'u>(
    problem: &Problem,
    inst: usize,
    use_defs: impl Iterator<Item = &'u UseDef>,
    requests: &mut Vec<Request>,
) -> Result<(), Refusal> {
    requests.clear();
    let mut inputs = 0;
    for use_def in use_defs.filter(|use_def| use_def.effect != Effect::Kill) {
        let Some(operand) = problem.operand_of(inst, use_def) else { continue };
        let mut request = Request::new(problem, *use_def, operand)?;
        inputs += usize::from(!use_def.writes());
        let Some(tied) = operand.constraints.tied.map(usize::from) else {
            requests.push(request);
            continue;
        };
        if let Operand::Physical(reg) = problem.inst(inst).inputs[tied] {
            request.fixed = Some(RegChoice { location: problem.target.whole(reg), within: None });
            requests.push(request);
            continue;
        }
        let index = |request: &Request| request.input.map(|input| input.use_def.operand);
        match requests[..inputs]
            .binary_search_by_key(&Some(tied), index)
            .map(|at| &mut requests[at])
        {
            Ok(input) if input.result.is_none() && input.width == request.width => {
                input.tie(request)
            }
            _ => {
                return Err(Refusal::new(
                    "a result is tied to an input whose place it cannot have",
                ));
            }
        }
    }
    Ok(())
}
