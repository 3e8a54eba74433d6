//! The inputs and results of an instruction, their constraints, and their allocated places.

use super::{BitRange, ClassId, Constant, FoldedLoad, Location, PReg, VReg};
use crate::Target;

/// An input, a result or a block argument.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand {
    /// `%v`: a vreg, or some bits of one.
    Virtual(VirtualOperand),
    /// `$r`: a physical register that the original itself names.
    Physical(PReg),
    /// An immediate or a symbol.
    Constant(Constant),
    /// A bare location. Inserted code has these, and only inserted code.
    Location(Location),
}

impl Operand {
    /// The vreg operand, if it is one.
    pub fn as_virtual(&self) -> Option<&VirtualOperand> {
        match self {
            Self::Virtual(operand) => Some(operand),
            _ => None,
        }
    }

    /// The vreg operand, if it is one.
    pub fn as_virtual_mut(&mut self) -> Option<&mut VirtualOperand> {
        match self {
            Self::Virtual(operand) => Some(operand),
            _ => None,
        }
    }

    /// The immediate or symbol, if it is one.
    pub fn as_constant(&self) -> Option<&Constant> {
        match self {
            Self::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// The location that the allocator chose: a bare one, or the one after a vreg's `@`.
    pub fn location(&self) -> Option<Location> {
        match self {
            Self::Location(location) => Some(*location),
            Self::Virtual(operand) => operand.location(),
            _ => None,
        }
    }

    /// Where the allocated program has it: its [`location`](Self::location), or its `$` register.
    pub(crate) fn held_in(&self, target: &Target) -> Option<Location> {
        match self {
            Self::Physical(reg) => Some(target.whole(*reg)),
            _ => self.location(),
        }
    }

    /// The load that stands in its place, if one does.
    pub fn folded_load(&self) -> Option<&FoldedLoad> {
        match &self.as_virtual()?.at {
            Some(Place::Load(load)) => Some(load),
            _ => None,
        }
    }

    /// The inputs of its folded load, or else itself.
    pub(crate) fn or_folded_inputs(&mut self) -> &mut [Self] {
        match self {
            Self::Virtual(VirtualOperand { at: Some(Place::Load(load)), .. }) => &mut load.inputs,
            _ => std::slice::from_mut(self),
        }
    }

    /// What the original asks of its place: nothing, unless it is a vreg.
    #[inline]
    pub(crate) fn constraints(&self) -> &Constraints {
        self.as_virtual().map_or(&Constraints::NONE, |operand| &operand.constraints)
    }

    /// As [`location`](Self::location), to change it.
    pub fn location_mut(&mut self) -> Option<&mut Location> {
        match self {
            Self::Location(location)
            | Self::Virtual(VirtualOperand { at: Some(Place::Location(location)), .. }) => {
                Some(location)
            }
            _ => None,
        }
    }
}

impl From<VirtualOperand> for Operand {
    fn from(operand: VirtualOperand) -> Self {
        Self::Virtual(operand)
    }
}

impl From<VReg> for Operand {
    fn from(vreg: VReg) -> Self {
        Self::Virtual(VirtualOperand::new(vreg))
    }
}

impl From<Location> for Operand {
    fn from(location: Location) -> Self {
        Self::Location(location)
    }
}

impl From<Constant> for Operand {
    fn from(constant: Constant) -> Self {
        Self::Constant(constant)
    }
}

/// `%v[BITS](CONSTRAINTS)@PLACE`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VirtualOperand {
    /// The vreg.
    pub vreg: VReg,
    /// Which of its bits; None for all. A write keeps the others.
    pub bits: Option<BitRange>,
    /// What the original asks of its place.
    pub constraints: Constraints,
    /// The place that the allocator chose.
    pub at: Option<Place>,
}

impl VirtualOperand {
    /// All of `vreg`, in a register of its class, not yet allocated.
    pub fn new(vreg: VReg) -> Self {
        Self { vreg, bits: None, constraints: Constraints::default(), at: None }
    }

    /// Its place, if that is a location.
    pub fn location(&self) -> Option<Location> {
        match self.at {
            Some(Place::Location(location)) => Some(location),
            _ => None,
        }
    }
}

/// Where an allocator put a vreg operand.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// In a register or the frame.
    Location(Location),
    /// Nowhere: the instruction holds the value itself.
    Constant(Constant),
    /// In memory: the instruction does the load itself.
    Load(Box<FoldedLoad>),
}

impl From<Constant> for Place {
    fn from(constant: Constant) -> Self {
        Self::Constant(constant)
    }
}

impl From<FoldedLoad> for Place {
    fn from(load: FoldedLoad) -> Self {
        Self::Load(Box::new(load))
    }
}

impl From<Location> for Place {
    fn from(location: Location) -> Self {
        Self::Location(location)
    }
}

/// The constraints of one operand. All of them must hold; the default asks for a member of the
/// vreg's class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Constraints {
    /// That register, or those frame bytes.
    pub fixed: Option<Location>,
    /// A member of that class.
    pub class: Option<ClassId>,
    /// `any`: the vreg's class, or the frame.
    pub any: bool,
    /// `stack`: the frame.
    pub stack: bool,
    /// `const`, on an input: an immediate or a symbol will do too.
    pub constant: bool,
    /// On a result: the location of that input.
    pub tied: Option<u16>,
    /// On a result: apart from every input that it is not tied to.
    pub early: bool,
    /// On an input: apart from every result and clobber.
    pub late: bool,
    /// On a result: it is a second place for an earlier result of the same vreg, which the
    /// instruction writes to both. Such results come last.
    pub also: bool,
    /// `memory`, on an input: a [folded load](Place::Load) will do too.
    pub memory: bool,
}

impl Constraints {
    const NONE: Self = Self {
        fixed: None,
        class: None,
        any: false,
        stack: false,
        constant: false,
        tied: None,
        early: false,
        late: false,
        also: false,
        memory: false,
    };

    /// Asks for `location` and nothing else.
    pub fn fixed(location: Location) -> Self {
        Self { fixed: Some(location), ..Self::default() }
    }
}
