//! Two programs in one flat form, with one meaning for both: what every source is lowered to.
//!
//! Use it to judge a compiler whose code has no [listing](crate::Function). A [`Builder`] takes the
//! program from before a pass and the one from after it, and [`Pair::check`] says whether the
//! second does only what the first may do.
//!
//! ```
//! use regproof_verify::pair::{Builder, Outcome, Side};
//!
//! let mut pair = Builder::new();
//! let (x, y, ret) = (pair.argument(64), pair.variable(64), pair.effect("ret"));
//! pair.copy(&[y], &[x]);
//! pair.branch(ret, &[y], &[]);
//! pair.switch_to(Side::After);
//! pair.branch(ret, &[x], &[]);
//! assert!(matches!(pair.finish()?.check(), Outcome::Proved(_)));
//! # Ok::<(), regproof_verify::Error>(())
//! ```
//!
//! # Meaning
//!
//! Each program has its own copy of every variable, and starts at its first instruction. An
//! *argument* starts with the same unknown bits in both, and any other variable starts undefined.
//! An instruction reads all its inputs, and then writes its results in their order.
//!
//! A *behaviour* is the sequence of a run's *events*, each with its operation and the bits of its
//! inputs. The results of an effect, and the way that it branches, may depend on all the events so
//! far. Those of a pure operation depend on its inputs, and on the widths of its operands.
//!
//! A proof holds whichever way each branch goes. So a difference may be shown on a path that goes two
//! ways on one condition of a few bits.
//!
//! Copies pass undefined bits on, one by one. Any other instruction takes some value for each
//! undefined bit that it reads, anew at each read, and gives defined results. In the program after,
//! as on a machine, undefined bits are unknown but keep their value until they are written.
//!
//! A pair with [blends](Builder::blend) runs on a *wave*: as many lanes as its masks have bits, which
//! all take one path. Each variable has a value in each lane, and each instruction runs in every lane
//! by itself, except that an effect, a branch and an opaque operation that is not
//! [lanewise](Builder::lanewise) may depend on the inputs of all lanes.

mod builder;
mod memory;
mod outcome;

pub use builder::Builder;
pub use outcome::{Difference, Lane, Mismatch, Outcome};

use crate::model::typed_index;
use crate::{Bits, Known};
use std::ops::Range;
use std::sync::Arc;

/// One of the two programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The one that says what may happen.
    Before,
    /// The one that is judged.
    After,
}

/// Bits that an instruction reads or writes: of variables, of memory, or constant. A write of
/// constant bits is discarded. Using a place with another builder than its own may panic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place(u32);

/// Where a block starts. Each program may have a block of its own for the same label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

/// What an instruction computes, or its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation(u32);

typed_index! {
    /// A variable. Each program has its own copy.
    pub(crate) Variable(u32)
}

/// The index of an instruction in its program.
pub(crate) type Point = u32;

impl Operation {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Place {
    /// Set in a place that is a list of pieces, and not all of one variable.
    const COMPOUND: u32 = 1 << 31;

    #[inline]
    pub(crate) fn as_variable(self) -> Option<Variable> {
        (self.0 & Self::COMPOUND == 0).then_some(Variable(self.0))
    }

    fn compound_index(self) -> usize {
        (self.0 & !Self::COMPOUND) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Variable(Variable),
    /// By its index among the pair's constants.
    Constant(u32),
    /// An unknown number, the same wherever this index stands.
    Symbol(u32),
    /// A range that the builder has yet to cut into variables. A finished pair has none.
    Memory(u32),
}

/// `len` bits of a source from `lo` up, or its bit `lo` repeated `len` times.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub(crate) source: Source,
    pub(crate) lo: u32,
    pub(crate) len: u32,
    pub(crate) repeated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Meaning {
    Known(Known),
    /// Some function, the same for the same name and widths. Two of its inputs may commute.
    Pure {
        name: Arc<str>,
        commutes: Option<(u16, u16)>,
        result_widths: Box<[u32]>,
        is_lanewise: bool,
    },
    Effect(Arc<str>),
}

/// See the [`Builder`]'s method of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Copy,
    Undefine,
    Apply(Operation),
    Event(Operation),
    Blend,
    Relocate,
    Reference,
    Root,
    Assert,
    Goto,
    Branch(Operation),
}

#[derive(Clone, Copy, Debug)]
struct Record {
    kind: Kind,
    /// Where its results start among the operands, and where its inputs do. Those end where the
    /// next instruction's operands start. A terminator has labels in place of results.
    results: u32,
    inputs: u32,
    origin: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a> {
    pub(crate) kind: Kind,
    pub(crate) results: &'a [Place],
    pub(crate) inputs: &'a [Place],
}

/// Invariant: it is not empty, it ends in a terminator, and each label that it names has a block.
#[derive(Default)]
pub(crate) struct Program {
    records: Vec<Record>,
    operands: Vec<Place>,
    /// Where the block of each label starts.
    blocks: Vec<Point>,
}

impl Kind {
    pub(crate) fn is_terminator(self) -> bool {
        matches!(self, Self::Goto | Self::Branch(_))
    }
}

impl Program {
    pub(crate) fn len(&self) -> Point {
        self.records.len() as Point
    }

    #[inline]
    pub(crate) fn kind(&self, point: Point) -> Kind {
        self.records[point as usize].kind
    }

    pub(crate) fn origin(&self, point: Point) -> u32 {
        self.records[point as usize].origin
    }

    #[inline]
    pub(crate) fn at(&self, point: Point) -> Instruction<'_> {
        let Record { kind, results, inputs, .. } = self.records[point as usize];
        let next = self.records.get(point as usize + 1);
        let end = next.map_or(self.operands.len(), |next| next.results as usize);
        let results = if kind.is_terminator() { inputs } else { results };
        let results = &self.operands[results as usize..inputs as usize];
        Instruction { kind, results, inputs: &self.operands[inputs as usize..end] }
    }

    /// Where the terminator at `point` may go.
    pub(crate) fn successors(&self, point: Point) -> impl ExactSizeIterator<Item = Point> + Clone {
        let Record { results, inputs, .. } = self.records[point as usize];
        let labels = &self.operands[results as usize..inputs as usize];
        labels.iter().map(|label| self.blocks[label.0 as usize])
    }
}

/// Says, of the origins of two events of the program before, whether either order means the same.
type Independence = Box<dyn Fn(u32, u32) -> bool + Send + Sync>;

/// Two well-formed programs, from a [`Builder`].
pub struct Pair {
    programs: [Program; 2],
    /// The width of each variable, and whether it is an argument.
    variables: Vec<(u16, bool)>,
    /// The pieces of each place that is not a whole variable, and its width.
    compounds: Vec<(Range<u32>, u32)>,
    pieces: Vec<Piece>,
    meanings: Vec<Meaning>,
    pub(crate) constants: Vec<Bits>,
    pub(crate) symbols: Vec<Arc<str>>,
    /// The constants that no collection moves, beside zero.
    pub(crate) immovable: Vec<Place>,
    /// For each variable that stands for memory, the address of its first bit.
    pub(crate) addresses: Vec<(Variable, i64)>,
    pub(crate) independence: Option<Independence>,
    /// The width of every mask, if there is a blend.
    pub(crate) lanes: Option<u32>,
}

impl Pair {
    pub(crate) fn variables(&self) -> impl ExactSizeIterator<Item = Variable> + use<> {
        (0..self.variables.len()).map(Variable::new)
    }

    #[inline]
    pub(crate) fn variable_width(&self, variable: Variable) -> u32 {
        self.variables[variable.index()].0.into()
    }

    pub(crate) fn is_argument(&self, variable: Variable) -> bool {
        self.variables[variable.index()].1
    }

    #[inline]
    pub(crate) fn width(&self, place: Place) -> u32 {
        match place.as_variable() {
            Some(variable) => self.variable_width(variable),
            None => self.compounds[place.compound_index()].1,
        }
    }

    /// The pieces of `place`, lowest first.
    #[inline]
    pub(crate) fn pieces(&self, place: Place) -> impl Iterator<Item = Piece> {
        let whole = place.as_variable().map(|variable| Piece {
            source: Source::Variable(variable),
            lo: 0,
            len: self.variable_width(variable),
            repeated: false,
        });
        let run = if whole.is_some() { &(0..0) } else { &self.compounds[place.compound_index()].0 };
        whole.into_iter().chain(self.pieces[run.start as usize..run.end as usize].iter().copied())
    }

    /// About how many new values a run of every instruction makes.
    pub(crate) fn new_values(&self) -> usize {
        let made = [Side::Before, Side::After].into_iter().flat_map(|side| {
            let program = self.program(side);
            program.records.iter().zip(0..).map(move |(record, point)| match record.kind {
                Kind::Apply(_) | Kind::Blend | Kind::Relocate => {
                    2 * (record.inputs - record.results) as usize
                }
                Kind::Event(_) if side == Side::After => (record.inputs - record.results) as usize,
                Kind::Undefine if side == Side::After => {
                    program.at(point).results.iter().map(|&it| self.pieces(it).size_hint().0).sum()
                }
                _ => 0,
            })
        });
        made.sum()
    }

    pub(crate) fn meaning(&self, operation: Operation) -> &Meaning {
        &self.meanings[operation.index()]
    }

    #[inline]
    pub(crate) fn is_effect(&self, operation: Operation) -> bool {
        matches!(self.meaning(operation), Meaning::Effect(_))
    }

    pub(crate) fn is_lanewise(&self, operation: Operation) -> bool {
        matches!(
            self.meaning(operation),
            Meaning::Known(_) | Meaning::Pure { is_lanewise: true, .. }
        )
    }

    pub(crate) fn commuting_inputs(&self, operation: Operation) -> Option<(usize, usize)> {
        match *self.meaning(operation) {
            Meaning::Known(known) => known.commutes().then_some((0, 1)),
            Meaning::Pure { commutes, .. } => commutes.map(|(a, b)| (a.into(), b.into())),
            Meaning::Effect(_) => None,
        }
    }

    #[inline]
    fn have_same_widths(&self, a: &[Place], b: &[Place]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| self.width(a) == self.width(b))
    }

    /// Whether the two do the same, to operands of the same widths.
    #[inline]
    pub(crate) fn are_alike(&self, a: Instruction, b: Instruction) -> bool {
        a.kind == b.kind
            && self.have_same_widths(a.inputs, b.inputs)
            && self.have_same_widths(a.results, b.results)
    }

    /// Whether the two events of the program before may happen in either order.
    pub(crate) fn are_independent(&self, first: Point, second: Point) -> bool {
        let before = self.program(Side::Before);
        let says = self.independence.as_ref();
        says.is_some_and(|says| says(before.origin(first), before.origin(second)))
    }

    #[inline]
    pub(crate) fn program(&self, side: Side) -> &Program {
        &self.programs[side as usize]
    }
}
