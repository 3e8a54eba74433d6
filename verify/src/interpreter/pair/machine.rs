//! One program of a pair, running on concrete values.

use crate::Bits;
use crate::evaluate::evaluate;
use crate::interpreter::partial::fixed_bits;
use crate::interpreter::value::{Choices, RunValue};
use crate::interpreter::world::{World, key_of, mix};
use crate::pair::{
    Instruction, Kind, Meaning, Operation, Pair, Piece, Place, Point, Side, Source, Variable,
};
use rustc_hash::FxHashSet;

pub(super) struct Machine<'a> {
    pair: &'a Pair,
    side: Side,
    world: &'a World,
    /// None for a variable that is as it was on entry.
    variables: Vec<Option<Box<RunValue>>>,
    immovable: FxHashSet<Bits>,
    pub(super) choices: Choices,
    /// The instructions that have been fetched, in order.
    pub(super) trace: Vec<Point>,
    /// The mask of each blend so far, with its position in the trace.
    pub(super) masks: Vec<(usize, Bits)>,
    /// Whether a mask has been undefined for the lane, so that the run had a freedom that it did not use.
    pub(super) has_open_mask: bool,
    /// Each epoch and value that has been called a reference, or that a collection gave.
    pub(super) references: FxHashSet<(Bits, Bits)>,
    /// Whether some reference has bits that are still to be chosen, so that any value might be it.
    pub(super) has_open_reference: bool,
}

impl<'a> Machine<'a> {
    pub(super) fn new(pair: &'a Pair, side: Side, world: &'a World) -> Self {
        let (variables, has_open_reference) = (vec![None; pair.variables().len()], false);
        let (immovable, choices, trace, masks, has_open_mask, references) = Default::default();
        let mut this = Self {
            pair,
            side,
            world,
            variables,
            immovable,
            choices,
            trace,
            masks,
            has_open_mask,
            references,
            has_open_reference,
        };
        this.immovable = pair.immovable.iter().map(|&place| this.read(place).bits).collect();
        this
    }

    pub(super) fn fetch(&mut self, point: Point) -> (Instruction<'a>, Vec<RunValue>) {
        let inst = self.pair.program(self.side).at(point);
        self.trace.push(point);
        (inst, inst.inputs.iter().map(|&place| self.read(place)).collect())
    }

    fn held(&mut self, variable: Variable) -> &mut RunValue {
        let (pair, world, width) = (self.pair, self.world, self.pair.variable_width(variable));
        let is_defined = self.side == Side::After || pair.is_argument(variable);
        self.variables[variable.index()].get_or_insert_with(|| match is_defined {
            true => Box::new(world.draw(key_of(variable), width).into()),
            false => Box::new(RunValue::undefined(width)),
        })
    }

    fn read(&mut self, place: Place) -> RunValue {
        let (pair, mut at) = (self.pair, 0);
        let mut value = RunValue::undefined(pair.width(place));
        for Piece { source, lo, len, repeated } in pair.pieces(place) {
            let taken = if repeated { 1 } else { len };
            let part: RunValue = match source {
                Source::Variable(variable) => self.held(variable).extract(lo, taken),
                Source::Constant(index) => pair.constants[index as usize].extract(lo, taken).into(),
                Source::Symbol(index) => self
                    .world
                    .symbol(&pair.symbols[index as usize], lo + taken)
                    .extract(lo, taken)
                    .into(),
                Source::Memory(_) => RunValue::undefined(taken),
            };
            value.insert(at, &if repeated { part.sext(len) } else { part });
            at += len;
        }
        self.choices.settle(&mut value, None);
        value
    }

    pub(super) fn write(&mut self, places: &[Place], values: &[RunValue]) {
        for (&place, value) in places.iter().zip(values) {
            let mut at = 0;
            for Piece { source, lo, len, .. } in self.pair.pieces(place) {
                if let Source::Variable(variable) = source {
                    self.held(variable).insert(lo, &value.extract(at, len));
                }
                at += len;
            }
        }
    }

    fn has_lane(&self, mask: &Bits) -> bool {
        self.world.lane.is_some_and(|lane| mask.bit(lane.index))
    }

    pub(super) fn stays(&self, bits: &Bits) -> bool {
        bits.is_zero() || self.immovable.contains(bits)
    }

    /// Runs an instruction that nothing observes.
    pub(super) fn run_silently(&mut self, inst: Instruction, inputs: &[RunValue]) {
        let results = match (inst.kind, inputs) {
            (Kind::Copy, _) => return self.write(inst.results, inputs),
            (Kind::Apply(operation), _) => self.results(operation, inst.results, inputs),
            (Kind::Blend, [mask, active, inactive]) => {
                self.has_open_mask |= self.has_lane(&mask.open);
                self.masks.push((self.trace.len() - 1, mask.bits.clone()));
                vec![if self.has_lane(&mask.bits) { active } else { inactive }.clone()]
            }
            (Kind::Relocate, [epoch, from]) => {
                let key = key_of((self.world.seed, &epoch.bits, &from.bits));
                let moved = Bits::from_words(from.width(), |word| mix(key ^ word as u64));
                self.references.insert((epoch.bits.clone(), moved.clone()));
                vec![match from.open.is_zero() && epoch.open.is_zero() {
                    true if self.stays(&from.bits) => from.clone(),
                    true => moved.into(),
                    false => RunValue::undefined(from.width()),
                }]
            }
            (Kind::Reference, [epoch, value]) => {
                self.has_open_reference |= !value.chosen.is_empty();
                return self.references.extend(
                    value.open.is_zero().then(|| (epoch.bits.clone(), value.bits.clone())),
                );
            }
            (Kind::Undefine, _) => {
                return inst.results.iter().for_each(|&place| self.undefine(place));
            }
            _ => return,
        };
        self.write(inst.results, &results);
    }

    fn undefine(&mut self, place: Place) {
        for Piece { source, lo, len, .. } in self.pair.pieces(place) {
            let Source::Variable(variable) = source else { continue };
            let lost = match self.side {
                Side::Before => RunValue::undefined(len),
                Side::After => {
                    self.world.draw(key_of((self.trace.len(), variable, lo)), len).into()
                }
            };
            self.held(variable).insert(lo, &lost);
        }
    }

    pub(super) fn results(
        &mut self,
        operation: Operation,
        results: &[Place],
        inputs: &[RunValue],
    ) -> Vec<RunValue> {
        let Self { pair, world, .. } = *self;
        let widths = results.iter().map(|&result| pair.width(result));
        let is_open = |input: &RunValue| !input.open.is_zero();
        let key = match *pair.meaning(operation) {
            Meaning::Known(known) => {
                let bits: Vec<Bits> = inputs.iter().map(|input| input.bits.clone()).collect();
                let result = |width| match evaluate(known, &bits, width) {
                    Some(bits) if !inputs.iter().any(is_open) => bits.into(),
                    _ => self.choices.value(&fixed_bits(known, inputs, width)),
                };
                return widths.map(result).collect();
            }
            Meaning::Effect(_) => Some(key_of(("effect", self.trace.len()))),
            Meaning::Pure { commutes, .. } => {
                // An operation may heed one input at most, and undefined bits in the others then
                // leave it no freedom.
                let one = key_of((operation, world.seed)) as usize % (inputs.len() + 1);
                let commuting = commutes.map(|(a, b)| [usize::from(a), usize::from(b)]);
                let class =
                    |index| commuting.filter(|it| it.contains(&index)).map_or(index, |it| it[0]);
                let heeded = inputs
                    .iter()
                    .enumerate()
                    .filter(|&(it, _)| !world.constant_operations || class(it) == class(one));
                let keys = heeded.map(|(index, it)| {
                    (!is_open(it)).then(|| mix(key_of((class(index), &it.bits))))
                });
                keys.into_iter()
                    .try_fold(key_of(operation), |sum, key| Some(sum.wrapping_add(key?)))
            }
        };
        let results = widths.enumerate().map(|(index, width)| match key {
            Some(key) => world.draw(key_of((key, index, width)), width).into(),
            None => self.choices.value(&vec![None; width as usize]),
        });
        results.collect()
    }

    /// The origins of the instructions that made bit `bit` of `place` and then copied it, as it is
    /// before the one that was fetched as number `moment`.
    pub(super) fn history(&self, mut place: Place, mut bit: u32, moment: usize) -> Vec<u32> {
        let (pair, program, mut origins) = (self.pair, self.pair.program(self.side), Vec::new());
        let positioned = |place| {
            pair.pieces(place).scan(0u32, |next, piece| {
                Some((std::mem::replace(next, next.wrapping_add(piece.len)), piece))
            })
        };
        for (moment, &point) in self.trace[..moment].iter().enumerate().rev() {
            let Some((start, piece)) =
                positioned(place).find(|(start, piece)| bit < start + piece.len)
            else {
                break;
            };
            let (inst, wanted) =
                (program.at(point), piece.lo + if piece.repeated { 0 } else { bit - start });
            let writer = inst.results.iter().enumerate().rev().find_map(|(index, &result)| {
                let has_it = |it: &Piece| {
                    it.source == piece.source && (it.lo..it.lo + it.len).contains(&wanted)
                };
                let (start, written) = positioned(result).find(|(_, it)| has_it(it))?;
                matches!(piece.source, Source::Variable(_))
                    .then(|| (index, start.wrapping_add(wanted - written.lo)))
            });
            let Some((index, position)) = writer else { continue };
            let blended = self.masks.binary_search_by_key(&moment, |it| it.0).ok();
            let is_active = blended.map(|it| self.has_lane(&self.masks[it].1));
            origins.extend((is_active != Some(false)).then(|| program.origin(point)));
            (place, bit) = match is_active {
                Some(is_active) => (inst.inputs[if is_active { 1 } else { 2 }], position),
                None if inst.kind == Kind::Copy => (inst.inputs[index], position),
                None => break,
            };
        }
        origins.dedup();
        origins.reverse();
        origins
    }
}
