//! Chooses how each value is kept where it has no register: as a constant register, as an
//! instruction to run again, as its low bits, or whole in a slot.

use crate::allocate::problem::{LiveValue, Need, Problem, Use};
use crate::allocate::{Assignment, Backing, Fill, Remat, Values};
use regproof_verify::{ClassId, Constant, Constraints, Inst, Known, Operand, PReg, VRegInfo};
use rustc_hash::FxHashMap;

/// What spilling a value means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spill {
    /// A slot of its own, which may be narrow.
    Slot,
    /// A whole slot: a [`Remat`] reads it, or it is coalesced with other values.
    WholeSlot,
    /// An `imm`, or nothing where an operand takes a constant.
    Constant,
    /// An instruction on constants and invariant registers, run again.
    Rematerialised,
    /// An instruction on another value, which may have to be loaded for it.
    Derived,
    /// It is read from a constant register, and never needs another.
    Joined,
}

impl Spill {
    /// Whether `using` costs anything if the value has no register there.
    pub(super) fn costs_at(self, using: &Use) -> bool {
        using.need != Need::Frame
            && match self {
                Self::Slot | Self::WholeSlot => true,
                Self::Rematerialised | Self::Derived => !using.writes,
                Self::Constant => !using.writes && !using.takes_constant,
                Self::Joined => false,
            }
    }

    /// How much, against other ways of spilling.
    pub(super) fn relative_cost(self) -> u64 {
        match self {
            Self::Slot | Self::WholeSlot => 8,
            Self::Rematerialised | Self::Derived => 4,
            Self::Constant | Self::Joined => 1,
        }
    }

    pub(super) fn has_slot(self) -> bool {
        matches!(self, Self::Slot | Self::WholeSlot)
    }

    /// What bringing the value back costs, where a load costs 1.
    pub(super) fn load_cost(self) -> f32 {
        if matches!(self, Self::Constant | Self::Rematerialised) { 0.1 } else { 1.0 }
    }
}

/// Finds the values that can be rematerialised. Returns how each is spilled, by value.
pub(super) fn choose_remats(
    problem: &Problem,
    values: &Values,
    assignment: &mut Assignment,
) -> Vec<Spill> {
    let mut spills = vec![Spill::Slot; problem.value_count()];
    let mut constant_members = FxHashMap::default();
    let is_pure = |inst| problem.inst(inst).opcode.is_pure();
    let is_given = |vreg: &VRegInfo| vreg.counter || vreg.literal.is_some();
    if !(0..problem.inst_count()).any(is_pure) && !problem.function.vregs.iter().any(is_given) {
        return spills;
    }
    for value in problem.values() {
        let Some(constant) = values.constant(value.vreg()) else { continue };
        let class = problem.class(value);
        let members = constant_members.entry(class).or_insert_with(|| constants_in(problem, class));
        spills[value.index()] = match members.iter().find(|&&reg| holds(problem, reg, constant)) {
            Some(&reg) => {
                assignment.join_constant(value, reg);
                Spill::Joined
            }
            None => {
                assignment.set_backing(value, Backing::Remat(Remat::constant(constant.clone())));
                Spill::Constant
            }
        };
    }
    for value in problem.values() {
        // A rematerialisation cannot read what is itself rematerialised.
        let has_slot =
            |input: LiveValue| problem.is_placed_by_core(input) && spills[input.index()].has_slot();
        let is_usable =
            |remat: &Remat| remat.values().all(has_slot) && remat.is_practical(problem, value);
        if spills[value.index()] == Spill::Slot
            && let Some(remat) = remats(problem, values, value).find(is_usable)
        {
            remat.values().for_each(|input| spills[input.index()] = Spill::WholeSlot);
            let reads_value = remat.values().next().is_some();
            spills[value.index()] =
                if reads_value { Spill::Derived } else { Spill::Rematerialised };
            assignment.set_backing(value, Backing::Remat(remat));
        }
    }
    spills
}

fn constants_in(problem: &Problem, class: ClassId) -> Vec<PReg> {
    let target = problem.target;
    let members = target[class].members();
    if problem.machine.allocatable(class).len() == members.len() {
        return Vec::new();
    }
    let is_readable = |reg: PReg| !target[reg].is_reserved() && !target[reg].is_unallocatable();
    let constants = members.iter().copied().filter(|&reg| target[reg].constant().is_some());
    constants.filter(|&reg| is_readable(reg)).collect()
}

fn holds(problem: &Problem, reg: PReg, constant: &Constant) -> bool {
    let both = problem.target[reg].constant().zip(constant.as_int());
    both.is_some_and(|(held, wanted)| wanted.to_bits(held.width()) == *held)
}

/// The ways to compute `value` again: as a copy of the vreg that can replace it, or by its own
/// definition.
fn remats(problem: &Problem, values: &Values, value: LiveValue) -> impl Iterator<Item = Remat> {
    let (vreg, source) = (value.vreg(), values.copy_source(value.vreg()));
    let copy = (source != vreg && values.can_replace(vreg, source))
        .then(|| Remat { opcode: Known::Copy.into(), inputs: vec![source.into()] });
    let definition = values.recomputable(vreg).filter(|inst| runs_anywhere(problem, value, inst));
    let again =
        definition.map(|inst| Remat { opcode: inst.opcode.clone(), inputs: inst.inputs.clone() });
    copy.into_iter().chain(again)
}

/// Whether the definition of `value` can be run again where the flags may be live and its fixed
/// registers taken. An opaque one is run with its input and its result in one register of its class.
fn runs_anywhere(problem: &Problem, value: LiveValue, inst: &Inst) -> bool {
    let mut operands = inst.operands().filter_map(Operand::as_virtual);
    inst.clobbers.is_empty()
        && match inst.opcode.known() {
            Some(known) => {
                problem.target.implicit_clobbers(known, true).next().is_none()
                    && operands.all(|operand| operand.constraints.fixed.is_none())
            }
            None => operands.all(|operand| {
                let Constraints { fixed, class, stack, early, late, tied, .. } =
                    operand.constraints;
                let is_tied_to_a_name =
                    tied.is_some_and(|it| inst.inputs[usize::from(it)].as_virtual().is_none());
                fixed.is_none()
                    && class.is_none()
                    && !(stack || early || late || is_tied_to_a_name)
                    && operand.bits.is_none()
                    && problem.class(operand.vreg.into()) == problem.class(value)
            }),
        }
}

/// Narrows the slot of each value whose high bits are known or do not matter.
pub(super) fn choose_narrow_slots(
    problem: &Problem,
    values: &Values,
    spills: &[Spill],
    assignment: &mut Assignment,
) {
    for value in problem.values().filter(|value| spills[value.index()] == Spill::Slot) {
        let Some((bits, fill)) = values.significant_bits(value.vreg()) else { continue };
        let low = bits.next_power_of_two().max(8);
        let extend = match fill {
            Fill::Zeros => Some(Known::Zext),
            Fill::Sign => Some(Known::Sext),
            Fill::Anything => None,
        };
        if low < problem.width(value) {
            assignment.set_backing(value, Backing::Narrow { low, extend });
        }
    }
}
