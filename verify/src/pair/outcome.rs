//! What is concluded about a pair, in terms of its instructions' [origins](super::Builder::origin).

use crate::{Bits, Judge};

/// The answer to "does the program after do only what the program before may do?".
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// It does, on every path.
    Proved(Judge),
    /// It does not, on this run.
    Wrong(Box<Difference>),
    /// There is neither a proof nor such a run.
    #[non_exhaustive]
    Unknown {
        /// The first instruction of the program after that is in doubt, if one is.
        origin: Option<u32>,
        /// Why, in a sentence.
        reason: String,
    },
}

/// A run on which the two programs differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// How they differ.
    pub mismatch: Mismatch,
    /// The instruction that the program before has come to. None for an assertion or a root.
    pub before: Option<u32>,
    /// The instruction that the program after has come to.
    pub after: u32,
    /// Each branch that the program after takes on the way, with the number of the successor.
    pub path: Vec<(u32, usize)>,
    /// For the program before and the one after: the instructions that made the bits at fault and
    /// then copied them, the latest last. Empty if the bits are as they were on entry.
    pub history: [Vec<u32>; 2],
    /// In a pair with [blends](super::Builder::blend), the lane in which they differ.
    pub lane: Option<Lane>,
}

/// One lane of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lane<At = u32> {
    /// Its bit in a mask.
    pub index: u32,
    /// The masks of the program after, in order, each with an instruction that runs under it. The
    /// witness of a listing has every instruction of the run, and any other the first of each mask.
    pub masks: Vec<(At, Bits)>,
}

/// How two programs differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Mismatch {
    /// An input of an event or a branch has other bits.
    #[non_exhaustive]
    Input {
        /// Which input.
        index: usize,
        /// The bits of the program before.
        expected: Bits,
        /// Those of the program after.
        found: Bits,
        /// Which bits count: those that the program before defines.
        defined: Bits,
    },
    /// The program before has an event where the program after has another.
    Event,
    /// Two events that are not independent have changed their order.
    Order,
    /// An assertion fails.
    #[non_exhaustive]
    Assertion {
        /// Its first place.
        expected: Bits,
        /// Its second.
        found: Bits,
    },
    /// A root holds these bits, which are no reference.
    Root(Bits),
}
