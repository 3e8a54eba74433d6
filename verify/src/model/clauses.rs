//! What few instructions say beside their operands. It is kept out of line, so the rest stay small.

use super::{Inst, Location, Opcode, Operand, VirtualOperand};
use std::sync::Arc;

/// The rarer clauses of an [`Inst`]. Inputs are named by their indices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Clauses {
    /// Two inputs that may take each other's constraints, since their order changes nothing.
    pub commutes: Option<(u16, u16)>,
    /// Pairs of inputs that must be in one place.
    pub same: Vec<(u16, u16)>,
    /// The inputs that need a place, but on whose bits nothing depends.
    pub ignores: Vec<u16>,
    /// The regions of memory that a pure instruction's results depend on.
    pub reads: Vec<Arc<str>>,
    /// The only regions that an instruction with effects writes. None if it does not say.
    pub writes: Option<Vec<Arc<str>>>,
    /// In a [dump](crate::Dumps), the only regions that an instruction with effects reads or writes.
    /// Two that have none in common may change their order. None if it does not say.
    pub touches: Option<Vec<Arc<str>>>,
    /// In a function with a [mask](super::Function::mask), the lanes that it runs in whatever that says.
    pub reach: Option<Reach>,
    /// The allocator's: each of the two inputs that commute is at the other's location.
    pub exchanged: bool,
    /// The allocator's: the derived pointers in a safepoint's stack map.
    pub derived: Vec<DerivedRoot>,
}

impl Clauses {
    pub(super) const NONE: &Self = &Self {
        commutes: None,
        same: Vec::new(),
        ignores: Vec::new(),
        reads: Vec::new(),
        writes: None,
        touches: None,
        reach: None,
        exchanged: false,
        derived: Vec::new(),
    };

    /// Without what the allocator has added.
    pub(crate) fn of_original(&self) -> Self {
        Self { exchanged: false, derived: Vec::new(), ..self.clone() }
    }

    /// Whether nothing depends on the bits of input `index`.
    pub fn is_ignored(&self, index: usize) -> bool {
        self.ignores.iter().any(|&ignored| usize::from(ignored) == index)
    }
}

/// The lanes of an instruction that ignores the execution mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reach {
    /// `lanes(all)`.
    WholeWave,
    /// `lanes(N)`.
    Lane(u32),
}

impl Reach {
    /// Whether an instruction with this reach runs in `lane`.
    pub fn has(self, lane: u32) -> bool {
        self == Self::WholeWave || self == Self::Lane(lane)
    }
}

/// An entry of a stack map: a pointer that the collector moves as far as it moves a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DerivedRoot {
    /// Where the pointer is.
    pub pointer: Location,
    /// The root that holds its base.
    pub base: Location,
}

impl DerivedRoot {
    /// `pointer from base`.
    pub fn new(pointer: Location, base: Location) -> Self {
        Self { pointer, base }
    }
}

/// A load that is folded into the instruction which uses its result: a memory operand.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoldedLoad {
    /// The name of the original's load, which is pure and opaque.
    pub opcode: Arc<str>,
    /// Its inputs, as bare registers and constants.
    pub inputs: Vec<Operand>,
    /// The regions that it [reads](Clauses::reads).
    pub reads: Vec<Arc<str>>,
}

impl FoldedLoad {
    /// `{opcode inputs reads(regions)}`.
    pub fn new(opcode: Arc<str>, inputs: Vec<Operand>, reads: Vec<Arc<str>>) -> Self {
        Self { opcode, inputs, reads }
    }

    /// The load as inserted code, without its result.
    pub(crate) fn unfolded(&self) -> Inst {
        let opcode = Opcode::Pure(self.opcode.clone());
        let mut load = Inst::inserted(opcode, Vec::new(), self.inputs.clone());
        load.clauses_mut().reads.clone_from(&self.reads);
        load
    }

    /// The same with a result, whose class says whether it is a scalar or a vector.
    pub(crate) fn giving(&self, operand: &VirtualOperand) -> Inst {
        let mut load = self.unfolded();
        load.results.push(Operand::Virtual(VirtualOperand { at: None, ..operand.clone() }));
        load
    }
}
