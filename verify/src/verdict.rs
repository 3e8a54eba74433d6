//! What the judges conclude about a listing.

use crate::pair::Lane;
use crate::{Bits, BlockId, Location, PReg, Site};

/// The answer to "is this allocation right?".
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// Every rule holds, on every path.
    Proved(Judge),
    /// A rule is broken, and here is the evidence.
    Wrong(Box<Failure>),
    /// The judges could not decide, for this reason.
    Unknown(String),
}

impl Verdict {
    /// `proved`, `wrong` or `unknown`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proved(_) => "proved",
            Self::Wrong(_) => "wrong",
            Self::Unknown(_) => "unknown",
        }
    }

    /// Whether the allocation is proved right.
    pub fn is_proved(&self) -> bool {
        matches!(self, Self::Proved(_))
    }

    /// The evidence, if the allocation is wrong.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Wrong(failure) => Some(failure),
            _ => None,
        }
    }
}

/// One of the ways in which a listing is examined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Judge {
    /// Constraints, reserved registers, and what may be inserted or removed.
    Rules,
    /// Symbolic dataflow over all paths.
    Checker,
    /// Abstract interpretation, bit by bit.
    Tracker,
    /// Concrete runs of both programs.
    Interpreter,
    /// Bit-vector queries to Z3.
    Smt,
}

impl Judge {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rules => "rules",
            Self::Checker => "checker",
            Self::Tracker => "tracker",
            Self::Interpreter => "interpreter",
            Self::Smt => "z3",
        }
    }
}

/// Why an allocation is wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The judge that found it.
    pub judge: Judge,
    /// The rule's short name, such as `value`, `tied` or `reserved`. It has no detail of the case.
    pub rule: &'static str,
    /// The instruction at fault; None if it is the function as a whole.
    pub site: Option<Site>,
    /// Its line; 0 if the function was built in memory.
    pub line: u32,
    /// What goes wrong, in a sentence.
    pub message: String,
    /// A run that shows it, unless the text alone breaks a rule.
    pub witness: Option<Witness>,
}

impl Failure {
    /// A broken rule that a listing has no words for, found by the program that makes the listing.
    pub fn of_rule(rule: &'static str, message: String) -> Box<Self> {
        Box::new(Self { judge: Judge::Rules, rule, site: None, line: 0, message, witness: None })
    }
}

/// One of the things that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reading {
    /// The input with this index.
    Input(usize),
    /// That input again, once the collector has run.
    LateInput(usize),
    /// A register that the function must preserve.
    Preserved(PReg),
    /// The base of a frame access.
    Base(PReg),
    /// A root of a stack map.
    Root(Location),
    /// The frame register, which inserted code has moved.
    FrameRegister(PReg),
    /// The execution mask, which inserted code has changed.
    Mask(PReg),
}

/// A run on which the two programs differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Witness {
    /// The blocks that it visits, from the entry to the one at fault.
    pub path: Vec<BlockId>,
    /// The successor that it takes out of each block but the last.
    pub edges: Vec<usize>,
    /// What the instruction at fault finds wrong.
    pub reading: Reading,
    /// The bits of the original.
    pub expected: Bits,
    /// The bits that the allocated program has instead.
    pub found: Bits,
    /// Which bits count: those that the original defines.
    pub defined: Bits,
    /// In a function with a mask, the lane that has these bits.
    pub lane: Option<Lane<Site>>,
}

impl Witness {
    /// For a program that judges pairs of its own. The bits are `expected`, `found` and `defined`.
    pub fn new(path: Vec<BlockId>, edges: Vec<usize>, reading: Reading, bits: [Bits; 3]) -> Self {
        let [expected, found, defined] = bits;
        Self { path, edges, reading, expected, found, defined, lane: None }
    }
}
