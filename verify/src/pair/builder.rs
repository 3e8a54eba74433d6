//! Writes the two programs of a pair, and refuses any that is malformed.
//!
//! Invariant: a pair that is finished has operands of fitting widths, so nothing later checks them.

use super::memory::Memory;
use super::{
    Kind, Label, Meaning, Operation, Pair, Piece, Place, Point, Program, Record, Side, Source,
};
use crate::limits::MAX_WIDTH;
use crate::{Bits, Error, Known, SourcePos};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

/// Builds a [`Pair`]. Places, labels and operations serve both programs. Instructions go to the
/// program before, until [`switch_to`](Self::switch_to) says otherwise.
///
/// The first mistake is remembered, and [`finish`](Self::finish) gives it.
pub struct Builder {
    pair: Pair,
    side: Side,
    origin: u32,
    labels: u32,
    memory: Memory,
    operations: FxHashMap<Meaning, Operation>,
    constants: FxHashMap<Bits, Place>,
    symbols: FxHashMap<Arc<str>, u32>,
    edge_variables: FxHashMap<(usize, u32), Place>,
    mistake: Option<&'static str>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

/// Places and operations.
impl Builder {
    /// Two empty programs.
    pub fn new() -> Self {
        let pair = Pair {
            programs: Default::default(),
            variables: Vec::new(),
            compounds: Vec::new(),
            pieces: Vec::new(),
            meanings: Known::ALL.iter().map(|&known| Meaning::Known(known)).collect(),
            constants: Vec::new(),
            symbols: Vec::new(),
            immovable: Vec::new(),
            addresses: Vec::new(),
            independence: None,
            lanes: None,
        };
        Self {
            pair,
            side: Side::Before,
            origin: 0,
            labels: 0,
            memory: Memory::default(),
            operations: FxHashMap::default(),
            constants: FxHashMap::default(),
            symbols: FxHashMap::default(),
            edge_variables: FxHashMap::default(),
            mistake: None,
        }
    }

    /// Makes room in each program for about this many instructions, with this many operands in all.
    pub fn reserve(&mut self, instructions: usize, operands: usize) {
        for program in &mut self.pair.programs {
            program.records.reserve(instructions);
            program.operands.reserve(operands);
        }
    }

    #[inline]
    fn require(&mut self, holds: bool, mistake: &'static str) {
        if !holds {
            self.mistake.get_or_insert(mistake);
        }
    }

    #[inline]
    fn new_variable(&mut self, width: u32, is_argument: bool) -> Place {
        self.require((1..=MAX_WIDTH).contains(&width), "a variable is empty, or too wide");
        self.pair.variables.push((width as u16, is_argument));
        Place(self.pair.variables.len() as u32 - 1)
    }

    fn compound(&mut self, pieces: &[Piece]) -> Place {
        let start = self.pair.pieces.len() as u32;
        self.pair.pieces.extend(pieces);
        let width = pieces.iter().fold(0u32, |sum, piece| sum.saturating_add(piece.len));
        self.pair.compounds.push((start..self.pair.pieces.len() as u32, width));
        Place(Place::COMPOUND | (self.pair.compounds.len() as u32 - 1))
    }

    fn all_of(&mut self, source: Source, len: u32) -> Place {
        self.require(len > 0, "a place is empty");
        self.compound(&[Piece { source, lo: 0, len, repeated: false }])
    }

    /// A new variable that starts undefined, as a virtual register does.
    #[inline]
    pub fn variable(&mut self, width: u32) -> Place {
        self.new_variable(width, false)
    }

    /// A new variable that starts with the same bits in both programs, as a physical register does.
    pub fn argument(&mut self, width: u32) -> Place {
        self.new_variable(width, true)
    }

    /// `width` bits from a bit address up, of storage such as a frame. Ranges may overlap in any
    /// way. All of it starts with the same bits in both programs.
    pub fn memory(&mut self, address: i64, width: u32) -> Place {
        self.require(address.checked_add(width.into()).is_some(), "an address is too large");
        if let Some(&place) = self.memory.places.get(&(address, width)) {
            return place;
        }
        let place = self.all_of(Source::Memory(self.memory.ranges.len() as u32), width);
        self.memory.ranges.push(address..address.saturating_add(width.into()));
        self.memory.places.insert((address, width), place);
        place
    }

    /// These bits.
    pub fn constant(&mut self, bits: &Bits) -> Place {
        if let Some(&place) = self.constants.get(bits) {
            return place;
        }
        self.require(bits.width() <= MAX_WIDTH, "a constant is too wide");
        let place = self.all_of(Source::Constant(self.pair.constants.len() as u32), bits.width());
        self.pair.constants.push(bits.clone());
        self.constants.insert(bits.clone(), place);
        place
    }

    /// The low bits of an unknown number, which is the same for the same name.
    pub fn symbol(&mut self, name: &str, width: u32) -> Place {
        self.require(width <= MAX_WIDTH, "a symbol is too wide");
        let index = *self.symbols.entry(name.into()).or_insert_with_key(|name| {
            self.pair.symbols.push(name.clone());
            self.pair.symbols.len() as u32 - 1
        });
        self.all_of(Source::Symbol(index), width)
    }

    /// The number of bits in `place`.
    #[inline]
    pub fn width(&self, place: Place) -> u32 {
        self.pair.width(place)
    }

    /// `len` bits of `place`, from `lo` up.
    pub fn slice(&mut self, place: Place, lo: u32, len: u32) -> Place {
        let (width, hi) = (self.width(place), lo.saturating_add(len));
        self.require(len > 0 && hi <= width, "a slice is empty, or lies outside its place");
        if len == width {
            return place;
        }
        let mut next = 0u32;
        let within = self.pair.pieces(place).filter_map(|piece| {
            let start = next;
            next = next.saturating_add(piece.len);
            let (from, to) = (start.max(lo), next.min(hi));
            let skipped = if piece.repeated { 0 } else { from - start };
            (from < to).then(|| Piece { lo: piece.lo + skipped, len: to - from, ..piece })
        });
        self.compound(&within.collect::<SmallVec<[Piece; 4]>>())
    }

    /// The places end to end, lowest first.
    pub fn concat(&mut self, places: &[Place]) -> Place {
        if let [only] = *places {
            return only;
        }
        let pieces = places.iter().flat_map(|&place| self.pair.pieces(place));
        self.compound(&pieces.collect::<SmallVec<[Piece; 4]>>())
    }

    /// `count` copies of the top bit of `place`. They cannot be written.
    pub fn sign(&mut self, place: Place, count: u32) -> Place {
        self.require(count > 0, "a place is empty");
        let top = self.slice(place, self.width(place).saturating_sub(1), 1);
        let copies = self.pair.pieces(top).map(|bit| Piece { len: count, repeated: true, ..bit });
        self.compound(&copies.collect::<SmallVec<[Piece; 1]>>())
    }

    fn operation(&mut self, meaning: Meaning) -> Operation {
        *self.operations.entry(meaning).or_insert_with_key(|meaning| {
            self.pair.meanings.push(meaning.clone());
            Operation(self.pair.meanings.len() as u32 - 1)
        })
    }

    /// An opcode that computes, or `copy`, which here gives defined bits as any operation does.
    /// The others that only move bits are [copies](Self::copy) of slices.
    pub fn known(&self, known: Known) -> Operation {
        Operation(known as u32)
    }

    /// Some function of its inputs, the same for the same name and the same widths of operands.
    pub fn pure(&mut self, name: &str) -> Operation {
        self.opaque(name, None)
    }

    fn opaque(&mut self, name: &str, commutes: Option<(u16, u16)>) -> Operation {
        let (name, result_widths) = (name.into(), [].into());
        self.operation(Meaning::Pure { name, commutes, result_widths, is_lanewise: false })
    }

    /// As [`pure`](Self::pure), but exchanging these two inputs changes no result.
    pub fn commutative(&mut self, name: &str, first: u16, second: u16) -> Operation {
        self.opaque(name, Some((first, second)))
    }

    /// As the pure `operation`, but its results in a lane depend on its inputs in that lane alone.
    pub fn lanewise(&mut self, operation: Operation) -> Operation {
        let mut meaning = self.pair.meaning(operation).clone();
        let Meaning::Pure { is_lanewise, .. } = &mut meaning else { return operation };
        *is_lanewise = true;
        self.operation(meaning)
    }

    /// An operation with effects, whose results may be anything.
    pub fn effect(&mut self, name: &str) -> Operation {
        self.operation(Meaning::Effect(name.into()))
    }

    /// Says that no collection moves this constant or symbol. Zero never moves.
    pub fn immovable(&mut self, place: Place) {
        let is_fixed = |it: Piece| matches!(it.source, Source::Constant(_) | Source::Symbol(_));
        let is_constant = self.pair.pieces(place).all(is_fixed) && self.is_value(place);
        self.require(is_constant, "only a constant is immovable");
        self.pair.immovable.push(place);
    }

    /// Lets events change their order, between two branches, where `independent` holds of them. It
    /// is given the [origins](Self::origin) of two events of the program before, the earlier first.
    pub fn independent(&mut self, independent: impl Fn(u32, u32) -> bool + Send + Sync + 'static) {
        self.pair.independence = Some(Box::new(independent));
    }
}

/// Instructions.
impl Builder {
    /// Adds the instructions that follow to this program.
    #[inline]
    pub fn switch_to(&mut self, side: Side) {
        self.side = side;
    }

    /// Marks the instructions that follow with a number of the caller's, by which an
    /// [outcome](super::Outcome) names them. The same number in both programs is a hint that two
    /// events or branches go together. No proof trusts it.
    #[inline]
    pub fn origin(&mut self, origin: u32) {
        self.origin = origin;
    }

    #[inline]
    fn program(&mut self) -> &mut Program {
        &mut self.pair.programs[self.side as usize]
    }

    #[inline]
    fn is_value(&self, place: Place) -> bool {
        place.as_variable().is_some() || (1..=MAX_WIDTH).contains(&self.width(place))
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, results: &[Place], inputs: &[Place]) {
        let (origin, program, mut all) = (self.origin, self.program(), 0);
        let start = program.operands.len() as u32;
        for places in [results, inputs] {
            program.operands.extend(places.iter().inspect(|place| all |= place.0));
        }
        let middle = start + results.len() as u32;
        program.records.push(Record { kind, results: start, inputs: middle, origin });
        if all & Place::COMPOUND != 0 {
            self.check_compounds(kind, if kind.is_terminator() { &[] } else { results }, inputs);
        }
    }

    fn check_compounds(&mut self, kind: Kind, results: &[Place], inputs: &[Place]) {
        let is_sound = results.iter().all(|&it| self.pair.pieces(it).all(|piece| !piece.repeated))
            && (kind == Kind::Undefine || results.iter().all(|&it| self.is_value(it)))
            && inputs.iter().all(|&it| self.is_value(it));
        self.require(is_sound, "an operand is empty or too wide, or cannot be written");
    }

    /// Each result takes the bits of its input, all at once.
    #[inline]
    pub fn copy(&mut self, results: &[Place], inputs: &[Place]) {
        let fits = self.pair.have_same_widths(results, inputs);
        self.require(fits, "the two sides of a copy differ in width");
        self.push(Kind::Copy, results, inputs);
    }

    /// Makes the places undefined, as a clobber does. They may be of any width.
    #[inline]
    pub fn undefine(&mut self, places: &[Place]) {
        self.push(Kind::Undefine, places, &[]);
    }

    /// The results of a pure operation. Nothing observes it, so it may be moved, repeated or dropped.
    pub fn apply(&mut self, operation: Operation, results: &[Place], inputs: &[Place]) {
        self.require(!self.pair.is_effect(operation), "an effect must be an event");
        let operation = self.fitted(operation, results, inputs);
        self.push(Kind::Apply(operation), results, inputs);
    }

    /// An event: both programs must have it, with the same inputs. The operation may be pure.
    #[inline]
    pub fn event(&mut self, operation: Operation, results: &[Place], inputs: &[Place]) {
        let operation = match self.pair.is_effect(operation) {
            true => operation,
            false => self.fitted(operation, results, inputs),
        };
        self.push(Kind::Event(operation), results, inputs);
    }

    /// The operation for just these operands: one with several results is another for other widths.
    fn fitted(&mut self, operation: Operation, results: &[Place], inputs: &[Place]) -> Operation {
        let widths = |places: &[Place]| places.iter().map(|&it| self.width(it)).collect();
        let [results, inputs]: [SmallVec<[u32; 4]>; 2] = [results, inputs].map(widths);
        let (fits, several) = match self.pair.meaning(operation) {
            &Meaning::Known(known) => (has_shape(known, &results, &inputs), None),
            Meaning::Pure { name, commutes, is_lanewise, .. } => {
                let width = |index: u16| inputs.get(usize::from(index));
                let several = (results.len() > 1).then(|| Meaning::Pure {
                    name: name.clone(),
                    commutes: *commutes,
                    result_widths: results[..].into(),
                    is_lanewise: *is_lanewise,
                });
                (commutes.is_none_or(|(a, b)| width(a).is_some() && width(a) == width(b)), several)
            }
            Meaning::Effect(_) => (true, None),
        };
        self.require(fits, "the operands of an operation have the wrong shape");
        several.map_or(operation, |meaning| self.operation(meaning))
    }

    /// Copies `active` in each lane whose bit of `mask` is set, and `inactive` in the others. All the
    /// masks of a pair have one width. Nothing is proved through a mask that may be undefined.
    pub fn blend(&mut self, result: Place, mask: Place, active: Place, inactive: Place) {
        let (lanes, fits) =
            (self.width(mask), self.pair.have_same_widths(&[result; 2], &[active, inactive]));
        let is_uniform = *self.pair.lanes.get_or_insert(lanes) == lanes;
        self.require(fits && is_uniform, "the arms of a blend, or two masks, differ in width");
        self.push(Kind::Blend, &[result], &[mask, active, inactive]);
    }

    /// Where the collection that `epoch` names moves the reference `from`. Zero and the
    /// [immovable](Self::immovable) constants stay. One undefined bit makes all of it undefined.
    pub fn relocate(&mut self, result: Place, epoch: Place, from: Place) {
        self.require(self.width(result) == self.width(from), "a reference changes its width");
        self.push(Kind::Relocate, &[result], &[epoch, from]);
    }

    /// Says that `value`, if it is defined, is a reference during `epoch`.
    pub fn reference(&mut self, epoch: Place, value: Place) {
        self.push(Kind::Reference, &[], &[epoch, value]);
    }

    /// Demands, in the program after, that `value` never moves, or is a reference during `epoch`,
    /// or is what that epoch's collection gave.
    pub fn root(&mut self, epoch: Place, value: Place) {
        self.require(self.side == Side::After, "only the program after has roots");
        self.push(Kind::Root, &[], &[epoch, value]);
    }

    /// Demands that two places hold the same bits. In the program before, that must be so on the run
    /// that repeats the events of the program after.
    pub fn assert(&mut self, expected: Place, found: Place) {
        self.require(
            self.width(expected) == self.width(found),
            "an assertion's sides differ in width",
        );
        self.push(Kind::Assert, &[], &[expected, found]);
    }

    /// A new label.
    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// Starts the block of `label`. A block that has no terminator yet goes on into it.
    pub fn start(&mut self, label: Label) {
        if !self.program().records.last().is_some_and(|last| last.kind.is_terminator()) {
            self.goto(label);
        }
        let (index, program) = (label.0 as usize, self.program());
        program.blocks.resize(program.blocks.len().max(index + 1), Point::MAX);
        let start = program.len();
        let is_new = std::mem::replace(&mut program.blocks[index], start) == Point::MAX;
        self.require(is_new, "a label has two blocks in one program");
    }

    /// The variable that carries argument `index` of this width over an edge. Going through these,
    /// a block parameter is written in its own block alone, so it costs nothing at other joins.
    pub fn edge_variable(&mut self, index: usize, width: u32) -> Place {
        if let Some(&place) = self.edge_variables.get(&(index, width)) {
            return place;
        }
        let place = self.argument(width);
        self.edge_variables.insert((index, width), place);
        place
    }

    /// Ends the block with a jump, which nothing observes.
    pub fn goto(&mut self, label: Label) {
        self.push(Kind::Goto, &[Place(label.0)], &[]);
    }

    /// Ends the block with a choice of successor. With an effect that is an event, and without
    /// successors it ends the run. With a pure operation, the inputs alone decide, and nothing
    /// observes it.
    pub fn branch(&mut self, operation: Operation, inputs: &[Place], successors: &[Label]) {
        let is_sound = match self.pair.meaning(operation) {
            Meaning::Known(_) => false,
            Meaning::Pure { .. } => !successors.is_empty(),
            Meaning::Effect(_) => true,
        };
        self.require(is_sound, "a branch is an effect, or is opaque and has successors");
        let labels: SmallVec<[Place; 4]> = successors.iter().map(|label| Place(label.0)).collect();
        self.push(Kind::Branch(operation), &labels, inputs);
    }

    /// The pair, or the first mistake in it.
    pub fn finish(mut self) -> Result<Pair, Error> {
        let is_whole = self.pair.programs.iter().all(is_whole);
        self.require(is_whole, "a block has no terminator, or a label has no block");
        let Pair { programs: [before, after], pieces, variables, .. } = &self.pair;
        let longest = [before.operands.len(), after.operands.len(), pieces.len(), variables.len()];
        self.require(longest.iter().all(|&len| len < 1 << 29), "the programs are too large");
        if let Some(mistake) = self.mistake {
            return Err(Error::new(SourcePos::default(), mistake));
        }
        let too_many = || Error::new(SourcePos::default(), "too many ranges of memory overlap");
        self.memory.cut(&mut self.pair).ok_or_else(too_many)?;
        // A huge pair would otherwise keep up to twice the room that it needs.
        for program in self.pair.programs.iter_mut().filter(|program| program.len() > 1 << 16) {
            program.records.shrink_to_fit();
            program.operands.shrink_to_fit();
        }
        Ok(self.pair)
    }
}

fn is_whole(program: &Program) -> bool {
    let terminators = program.records.iter().filter(|record| record.kind.is_terminator());
    let mut labels =
        terminators.flat_map(|it| &program.operands[it.results as usize..it.inputs as usize]);
    program.records.last().is_some_and(|last| last.kind.is_terminator())
        && labels.all(|it| program.blocks.get(it.0 as usize).is_some_and(|&at| at < program.len()))
}

fn has_shape(known: Known, results: &[u32], inputs: &[u32]) -> bool {
    use Known::*;
    match (known, results, inputs) {
        (Add | Sub | Mul | And | Or | Xor, [result], [a, b]) => a == result && b == result,
        (Copy | Not, [result], [x]) | (Shl | Lshr | Ashr | Bset | Bclr, [result], [x, _]) => {
            x == result
        }
        (Smul | Umul, [result], [a, b]) => a == b && a.checked_add(*b) == Some(*result),
        (Clz | Clo | Ctz | Cto, [_], [_]) => true,
        _ => false,
    }
}
