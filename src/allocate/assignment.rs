//! What a core algorithm decides: which register each value has when, and how it is kept where
//! it has none.
//!
//! A value is spilled wherever it is given no register, so the empty assignment is a right one.
//! [`contract`](super::contract) says what every assignment must keep to.

use super::problem::{Interval, LiveValue, Pos, Problem};
use regproof_verify::{Constant, Known, Opcode, Operand, PReg};
use smallvec::SmallVec;

/// How a value is kept while it has no register.
#[derive(Clone, Debug, Default)]
pub(crate) enum Backing {
    /// In a slot. The emitter chooses between storing it once after each write and storing it
    /// where it leaves a register, and never stores what the slot already holds.
    #[default]
    Slot,
    /// Only its `low` bits are in a slot. `extend` gives the others: `zext`, `sext`, or None if
    /// they are undefined. The emitter uses a whole slot if the class cannot load so.
    Narrow { low: u32, extend: Option<Known> },
    /// Nowhere: it is rematerialised. A pure instruction is removed if its results are all kept so,
    /// and have no register at its `Write`.
    Remat(Remat),
}

/// A pure instruction that gives a value wherever that is live.
///
/// An input is a constant, a constant or stable register that the original never writes, or all
/// of a vreg. The core answers for the result being right. The emitter uses a slot instead unless
/// [`Remat::is_practical`] holds and the vreg among the inputs is backed by a whole slot.
#[derive(Clone, Debug)]
pub(crate) struct Remat {
    pub(crate) opcode: Opcode,
    pub(crate) inputs: Vec<Operand>,
}

impl Remat {
    /// `imm constant`. Such a value needs no register where an input takes a constant.
    pub(crate) fn constant(constant: Constant) -> Self {
        Self { opcode: Known::Imm.into(), inputs: vec![constant.into()] }
    }

    pub(crate) fn as_constant(&self) -> Option<&Constant> {
        let is_copy = matches!(self.opcode.known(), Some(Known::Imm | Known::Copy));
        self.inputs.first().filter(|_| is_copy)?.as_constant()
    }

    /// The vregs among its inputs.
    pub(crate) fn values(&self) -> impl Iterator<Item = LiveValue> {
        self.inputs.iter().filter_map(Operand::as_virtual).map(|input| input.vreg.into())
    }

    /// Whether it can be run wherever `value` is live, whatever the registers hold there. At most
    /// one input may be a vreg, which must be live wherever `value` is.
    pub(crate) fn is_practical(&self, problem: &Problem, value: LiveValue) -> bool {
        let target = problem.target;
        let class = problem.class(value);
        let readable = |input: &Operand| match input {
            Operand::Physical(reg) => {
                let from = target.whole(*reg);
                !problem.registers.excluded.overlaps(problem.reg_units(*reg))
                    && problem
                        .usable(class)
                        .iter()
                        .all(|&to| target.can_copy(from, target.whole(to)))
            }
            Operand::Virtual(input) => {
                problem.part_of(input).is_none()
                    && problem.spills_directly(class)
                    && outlives(problem, input.vreg.into(), value)
            }
            _ => true,
        };
        self.values().count() <= 1 && self.inputs.iter().all(readable)
    }
}

/// Whether `input` is held wherever `value` is live, and after each such instruction too.
fn outlives(problem: &Problem, input: LiveValue, value: LiveValue) -> bool {
    let held = problem.ranges(input);
    let covered = |range: &Interval| {
        let first = held.partition_point(|held| held.end <= range.start);
        held.get(first).is_some_and(|held| held.start <= range.start && range.end <= held.end)
    };
    // A late input lasts through an instruction without being kept after it.
    let ends_late = |inst: usize| {
        problem.use_defs(inst).iter().any(|it| it.value == input && it.late && !it.survives)
    };
    input != value
        && problem.ranges(value).iter().all(covered)
        && !problem.uses(input).iter().any(|using| ends_late(using.pos.inst()))
}

/// A core's decisions.
pub(crate) struct Assignment {
    /// By value, in order, without overlap.
    segments: Vec<SmallVec<[(Interval, PReg); 2]>>,
    pub(super) backings: Vec<Backing>,
    /// Whether a spilled value is loaded for each instruction, even if the one before has left it
    /// in a register.
    pub(crate) always_reload: bool,
}

impl Assignment {
    /// Every value in its slot throughout.
    pub(crate) fn new(problem: &Problem) -> Self {
        Self {
            segments: std::iter::repeat_with(SmallVec::new).take(problem.value_count()).collect(),
            backings: vec![Backing::Slot; problem.value_count()],
            always_reload: false,
        }
    }

    /// Gives `value` the register `reg` `during` an interval, which may span holes in its ranges.
    ///
    /// Moves happen between instructions and on edges. An input is looked for where it is at
    /// `Read`; a result, and whatever lives on, is put where it is at `Write`. So a value that a
    /// call reads and outlives may hold a clobbered register up to `Clobber`.
    pub(crate) fn assign(&mut self, value: LiveValue, during: Interval, reg: PReg) {
        let segments = &mut self.segments[value.index()];
        let at = segments.partition_point(|(earlier, _)| earlier.start < during.start);
        if during.start < during.end {
            segments.insert(at, (during, reg));
        }
    }

    pub(crate) fn set_backing(&mut self, value: LiveValue, backing: Backing) {
        self.backings[value.index()] = backing;
    }

    /// Says that `value` always equals the constant register `reg`. It is then read there where
    /// the constraints allow, and copied from there elsewhere. Give it no register of its own.
    pub(crate) fn join_constant(&mut self, value: LiveValue, reg: PReg) {
        let remat = Remat { opcode: Known::Copy.into(), inputs: vec![Operand::Physical(reg)] };
        self.set_backing(value, Backing::Remat(remat));
    }

    /// The register of `value` at `pos`; None if it is spilled there.
    #[inline]
    pub(crate) fn register_at(&self, value: LiveValue, pos: Pos) -> Option<PReg> {
        let segments = self.segments(value);
        let first = segments.partition_point(|(during, _)| during.end <= pos);
        segments.get(first).filter(|(during, _)| during.contains(pos)).map(|&(_, reg)| reg)
    }

    #[inline]
    pub(crate) fn segments(&self, value: LiveValue) -> &[(Interval, PReg)] {
        &self.segments[value.index()]
    }
}
