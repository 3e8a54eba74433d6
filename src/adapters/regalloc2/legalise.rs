//! Brings one instruction's constraints within regalloc2's contract, as a compiler would.
//!
//! Invariant: a constraint is only ever made stricter, so an output that meets regalloc2's
//! constraints meets the original's. A shape that the contract allows reaches regalloc2, even where
//! that is known to fail on it.
//!
//! | the original has | regalloc2 gets |
//! | --- | --- |
//! | a tie on the stack, or of a fixed result | both operands fixed to one place |
//! | a tie to a fixed or narrowed input | the same, in one function of two |
//! | a tie to an `any` input | a tie in a register or, if those are short, on the stack |
//! | an `early` tie to a vreg that is another input too | a tie to a copy of it |
//! | a result fixed to a clobbered register | no such clobber |
//! | a result that needs a clobbered register | that result fixed to one |
//! | a register result on a branch (fastalloc) | that result fixed, in three functions of four |

use super::Regalloc2;
use super::choices::Choices;
use super::machine::{Machine, NO_LIMIT};
use super::pressure::{self, Reserved};
use super::program::{Origin, Program};
use crate::Refusal;
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, VReg};
use rustc_hash::FxHashMap;

/// `Reuse` has five bits for its operand.
const MAX_REUSES: usize = 32;

/// Where an operand must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Want {
    Any,
    Stack,
    /// A register numbered below this limit.
    Register(usize),
    Fixed(PReg),
}

/// An operand on its way to regalloc2.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) vreg: VReg,
    pub(super) want: Want,
    pub(super) is_result: bool,
    /// An `early` result or a `late` input.
    pub(super) throughout: bool,
    /// An `early` result, even a tied one. It may not be given a clobbered register.
    pub(super) shuns_clobbers: bool,
    /// On a result: the demand whose register it takes.
    pub(super) reuses: Option<usize>,
    /// On an input: a result takes its register.
    pub(super) reused: bool,
}

impl Demand {
    pub(super) fn new(vreg: VReg, want: Want, is_result: bool) -> Self {
        Self {
            vreg,
            want,
            is_result,
            throughout: false,
            shuns_clobbers: false,
            reuses: None,
            reused: false,
        }
    }

    pub(super) fn holds_early(&self) -> bool {
        !self.is_result || self.throughout
    }

    pub(super) fn holds_late(&self) -> bool {
        self.is_result || self.throughout || self.reused
    }

    fn operand(&self, reuse: Option<usize>) -> Operand {
        let constraint = match (reuse, self.want) {
            (Some(input), _) => OperandConstraint::Reuse(input),
            (_, Want::Any) => OperandConstraint::Any,
            (_, Want::Stack) => OperandConstraint::Stack,
            (_, Want::Register(NO_LIMIT)) => OperandConstraint::Reg,
            (_, Want::Register(limit)) => OperandConstraint::Limit(limit),
            (_, Want::Fixed(place)) => OperandConstraint::FixedReg(place),
        };
        let kind = if self.is_result { OperandKind::Def } else { OperandKind::Use };
        let is_late = self.is_result != self.throughout;
        let position = if is_late { OperandPos::Late } else { OperandPos::Early };
        Operand::new(self.vreg, constraint, kind, position)
    }
}

/// One instruction, before it is legal.
pub(super) struct Draft {
    pub(super) origin: Origin,
    /// The results, then the inputs.
    pub(super) demands: Vec<Demand>,
    pub(super) clobbers: PRegSet,
    /// How many of its operands are `$name`.
    pub(super) named: usize,
    pub(super) is_branch: bool,
    pub(super) is_ret: bool,
}

impl Draft {
    pub(super) fn new(origin: Origin, demands: Vec<Demand>) -> Self {
        let clobbers = PRegSet::empty();
        Self { origin, demands, clobbers, named: 0, is_branch: false, is_ret: false }
    }

    /// Appends the instruction to `program`, after any copies that it needs.
    pub(super) fn emit(
        mut self,
        algorithm: Regalloc2,
        machine: &Machine,
        choices: Choices,
        program: &mut Program,
    ) -> Result<(), Refusal> {
        self.copy_shared_inputs(program);
        self.settle_ties(machine, choices)?;
        self.fit(algorithm, machine, choices)?;

        let demands = &self.demands;
        let mut order: Vec<usize> = (0..demands.len()).collect();
        order.sort_by_key(|&index| choices.rank(index, demands[index].is_result));
        if order.iter().skip(MAX_REUSES).any(|&index| demands[index].reused) {
            order.sort_by_key(|&index| !demands[index].reused);
        }
        let mut positions = vec![0; order.len()];
        order.iter().enumerate().for_each(|(position, &index)| positions[index] = position);
        if order.iter().skip(MAX_REUSES).any(|&index| demands[index].reused) {
            unsupported!("more than {MAX_REUSES} tied results on one instruction");
        }
        let first_source = program.sources.len();
        program.sources.extend(&positions);
        let sources = first_source..program.sources.len();

        let operands = order.iter().map(|&index| {
            demands[index].operand(demands[index].reuses.map(|input| positions[input]))
        });
        let named = std::iter::repeat_n(Operand::fixed_nonallocatable(machine.named), self.named);
        let inst = program.push(self.origin, operands.chain(named));
        (inst.sources, inst.clobbers) = (sources, self.clobbers);
        (inst.is_branch, inst.is_ret) = (self.is_branch, self.is_ret);
        Ok(())
    }

    /// Gives a vreg of its own to the input of each `early` tie, for which regalloc2 has no constraint.
    fn copy_shared_inputs(&mut self, program: &mut Program) {
        let demands = &mut self.demands;
        let early_ties = demands.iter().filter(|result| result.throughout);
        let apart: Vec<usize> = early_ties.filter_map(|result| result.reuses).collect();
        if apart.is_empty() {
            return;
        }
        let mut reads: FxHashMap<VReg, usize> = FxHashMap::default();
        demands.iter().for_each(|demand| *reads.entry(demand.vreg).or_default() += 1);
        for index in apart {
            let input = &mut demands[index];
            let Some(count @ 2..) = reads.get_mut(&input.vreg) else { continue };
            *count -= 1;
            let copy = program.new_vreg(input.vreg.class());
            program.push(Origin::Copy, [Operand::any_def(copy), Operand::reg_use(input.vreg)]);
            input.vreg = copy;
        }
    }

    /// Leaves only ties that `Reuse` can say: to an input in a register, of a result that asks no more.
    fn settle_ties(&mut self, machine: &Machine, choices: Choices) -> Result<(), Refusal> {
        let mut slots = machine.tie_slots.each_ref().map(|slots| slots.iter().copied());
        for index in 0..self.demands.len() {
            let result = self.demands[index];
            let Some(tied) = result.reuses else { continue };
            let input = self.demands[tied];
            let class = input.vreg.class();
            if input.throughout || input.reused || class != result.vreg.class() {
                unsupported!("a tie to an input that is `late`, tied twice, or of another class");
            }
            let want = match (input.want, result.want) {
                (fixed @ Want::Fixed(_), _) | (_, fixed @ Want::Fixed(_)) => fixed,
                (Want::Stack, _) | (_, Want::Stack) => match slots[class as usize].next() {
                    Some(slot) => Want::Fixed(slot),
                    None => unsupported!("so many ties on the stack"),
                },
                (Want::Register(a), Want::Register(b)) => Want::Register(a.min(b)),
                (narrow @ Want::Register(_), _) | (_, narrow @ Want::Register(_)) => narrow,
                (Want::Any, Want::Any) => Want::Register(NO_LIMIT),
            };
            self.demands[index] = Demand { want, throughout: false, ..result };
            self.demands[tied] = Demand { want, reused: true, ..input };
            if let Want::Fixed(place) = want
                && (result.want == want
                    || !choices.reuses_any_register()
                    || machine.env.fixed_stack_slots.contains(&place))
            {
                self.fix(index, place);
            }
        }
        Ok(())
    }

    /// Fixes a result to `place`, and with it the input that it is tied to.
    fn fix(&mut self, result: usize, place: PReg) {
        self.demands[result].want = Want::Fixed(place);
        if let Some(input) = self.demands[result].reuses.take() {
            self.demands[input].want = Want::Fixed(place);
            self.demands[input].reused = false;
        }
    }

    /// Fixes results to registers until the instruction is one that regalloc2 must be able to
    /// allocate.
    fn fit(
        &mut self,
        algorithm: Regalloc2,
        machine: &Machine,
        choices: Choices,
    ) -> Result<(), Refusal> {
        let fixes_all =
            self.is_branch && algorithm == Regalloc2::Fastalloc && choices.fixes_branch_results();
        loop {
            for demand in &self.demands {
                match demand.want {
                    Want::Fixed(place) if demand.is_result => self.clobbers.remove(place),
                    Want::Fixed(place) if demand.throughout && self.clobbers.contains(place) => {
                        unsupported!("a `late` input in a clobbered place")
                    }
                    Want::Register(..NO_LIMIT) if algorithm == Regalloc2::Fastalloc => {
                        unsupported!("a narrowed class to fastalloc, which has no `Limit`")
                    }
                    _ => {}
                }
            }
            let Some(reserved) = Reserved::by(&self.demands) else {
                unsupported!("two values that are fixed to one place at one time");
            };
            let short = pressure::shortage(machine, &self.demands, &reserved, self.clobbers);
            let must_be_fixed = |it: &Demand| match it.want {
                Want::Register(..NO_LIMIT) => it.reuses.is_some() && !choices.reuses_any_register(),
                Want::Register(_) => it.is_result && fixes_all,
                _ => false,
            };
            if short.is_none() && !self.demands.iter().any(must_be_fixed) {
                return Ok(());
            }
            let candidates = self.demands.iter().enumerate().filter_map(|(index, result)| {
                let (true, Want::Register(limit)) = (result.is_result, result.want) else {
                    return None;
                };
                let class = result.vreg.class();
                let holder = result.reuses.map_or(result, |input| &self.demands[input]);
                let range = pressure::registers_below(machine, class, limit).into_iter();
                let free = range.filter(|&place| reserved.admits(holder, place));
                let free =
                    free.filter(|&it| !(result.shuns_clobbers && self.clobbers.contains(it)));
                let place = free.min_by_key(|&place| !self.clobbers.contains(place))?;
                let helps = short.map_or(must_be_fixed(result), |(scarce, within)| {
                    scarce == class && limit <= within && self.clobbers.contains(place)
                });
                // The results with the fewest registers to choose from go first.
                helps.then_some((limit, !holder.holds_early(), index, place))
            });
            match candidates.min() {
                Some((.., index, place)) => self.fix(index, place),
                None => unsupported!("an instruction that needs so many registers"),
            }
        }
    }
}
