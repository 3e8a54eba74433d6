//! Lowers the two snapshots of a step to a pair.
//!
//! Invariant: an instruction is an event, which must stay with its inputs, unless the step may
//! repeat it. So memory needs no meaning: all that reads or writes it keeps its order.

mod allocated;
mod comparisons;
mod places;
mod unallocated;
pub(super) mod variables;

use super::facts::{Block, BlockId, Origin, Part, Role, SsaValue, Stage, Traits};
use super::step::Step;
use places::Places;
use regproof_verify::Error;
use regproof_verify::pair::{Builder, Label, Operation, Pair, Place, Side};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type PlaceList = SmallVec<[Place; 4]>;

/// The snapshot after must have passed the rules.
pub(super) fn lower(step: Step) -> Result<Pair, Error> {
    let mut lowering = Lowering::new(step);
    lowering.unallocated(Side::Before);
    match step.after.stage {
        Stage::Scheduled | Stage::Flagged => lowering.unallocated(Side::After),
        Stage::Allocated | Stage::Emitted => lowering.allocated(),
    }
    lowering.pair.finish()
}

struct Lowering<'a> {
    step: Step<'a>,
    pair: Builder,
    places: Places,
    labels: FxHashMap<u32, Label>,
    /// By form: as an event, and as a pure operation.
    operations: Vec<[Option<Operation>; 2]>,
}

impl<'a> Lowering<'a> {
    fn new(step: Step<'a>) -> Self {
        let mut pair = Builder::new();
        let values = step.function.values(step.after.stage).count();
        pair.reserve(2 * values + 2 * step.after.blocks.len(), 4 * values);
        Self {
            places: Places::new(step, &mut pair),
            labels: FxHashMap::default(),
            operations: vec![[None; 2]; step.function.forms.len()],
            pair,
            step,
        }
    }

    fn is_of_flags(&self) -> bool {
        self.step.after.stage == Stage::Flagged
    }

    fn label(&mut self, block: BlockId) -> Label {
        *self.labels.entry(block.0).or_insert_with(|| self.pair.label())
    }

    fn mark(&mut self, origin: Origin) {
        self.pair.origin(origin.into());
    }

    /// Whether the step may drop `value`, or compute it again. `flagalloc` may if it makes flags
    /// without memory, and `regalloc` if its row says so and its arguments never move.
    fn is_pure(&self, side: Side, value: &'a SsaValue) -> bool {
        let function = self.step.function;
        let mut args = self.step.index(side).args(value);
        match self.is_of_flags() {
            true => {
                function.type_of(value).parts.contains(&Part::Flags)
                    && args.all(|it| function.part(it) != Part::Placeless)
            }
            false => {
                function.has(value, Traits::REMATERIALISABLE)
                    && args.all(|it| function.role(it) == Role::Fixed)
            }
        }
    }

    /// The parts of the result that its instruction writes, each with its index. A part of a tuple
    /// has at least a word, since its selector's type may be the wider.
    fn written(&self, value: &'a SsaValue) -> impl Iterator<Item = (usize, Part)> + use<'a> {
        let function = self.step.function;
        let of = function.type_of(value);
        let least = if of.is_tuple { function.machine.word } else { 0 };
        of.parts.iter().enumerate().filter_map(move |(index, &part)| match part {
            Part::Placeless => None,
            Part::Flags => Some((index, part)),
            Part::Bits(width) => {
                function.output_mask(value, index).map(|_| (index, Part::Bits(width.max(least))))
            }
        })
    }

    fn instruction(
        &mut self,
        side: Side,
        value: &'a SsaValue,
        results: &[Place],
        inputs: &[Place],
    ) {
        let (function, is_pure) = (self.step.function, self.is_pure(side, value));
        let known = &mut self.operations[value.form as usize][usize::from(is_pure)];
        let operation = *known.get_or_insert_with(|| {
            let name = function.meaning(function.form(value)).to_string();
            if is_pure { self.pair.pure(&name) } else { self.pair.effect(&name) }
        });
        match is_pure {
            true => self.pair.apply(operation, results, inputs),
            false => self.pair.event(operation, results, inputs),
        }
    }

    /// Ends `block`, whose edges lead to `labels`.
    fn end(&mut self, block: &Block, inputs: &[Place], labels: &[Label]) {
        self.mark(Origin::End(block.id));
        if let (Some(_), &[only]) = (block.only_successor(), labels) {
            return self.pair.goto(only);
        }
        let operation = self.pair.effect(&self.step.function.kinds[block.kind as usize]);
        self.pair.branch(operation, inputs, labels);
    }

    fn successors(&mut self, block: &Block) -> SmallVec<[Label; 2]> {
        block.successors.iter().map(|it| self.label(it.0)).collect()
    }
}
