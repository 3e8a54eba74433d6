//! What pure opaque operations give, and the regions of memory that they may depend on.
//!
//! Invariant: within a run, the same operation on the same inputs and memory gives the same bits.

use super::Execution;
use super::value::RunValue;
use super::world::key_of;
use crate::{Bits, Clauses, Constant, FoldedLoad, Inst, Operand, VirtualOperand};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How often memory has been written. Only kept instructions write it, so both programs have one.
#[derive(Default)]
pub(super) struct Memory<'a> {
    anywhere: u64,
    regions: FxHashMap<&'a str, u64>,
}

impl<'a> Memory<'a> {
    pub(super) fn note_writes(&mut self, inst: &'a Inst) {
        match inst.written_regions() {
            Some(regions) => {
                regions.iter().for_each(|it| *self.regions.entry(it).or_default() += 1)
            }
            None => self.anywhere += 1,
        }
    }

    /// A number for what a load with these clauses can see.
    fn version(&self, clauses: &Clauses) -> u64 {
        let of_region = |name: &str| self.anywhere + self.regions.get(name).unwrap_or(&0);
        clauses.reads.iter().fold(0, |key, name| key_of((key, name, of_region(name))))
    }
}

/// An opaque operation, its inputs as constants or as bits, its results' widths, and its memory.
pub(super) type Application<'a> =
    (&'a str, Vec<(Option<&'a Constant>, Bits)>, SmallVec<[u32; 2]>, u64);

/// One run of a pure opaque operation.
pub(super) struct Call<'a, 'c> {
    pub(super) name: &'a str,
    pub(super) operands: &'a [Operand],
    pub(super) clauses: &'c Clauses,
    pub(super) widths: &'c [u32],
    /// Whether the original is free to choose the bits of the inputs that are open.
    pub(super) is_removed: bool,
}

impl<'a> Execution<'a> {
    /// Its results, end to end.
    pub(super) fn apply(&mut self, call: Call<'a, '_>, inputs: &[RunValue]) -> RunValue {
        let Call { name, operands, clauses, widths, is_removed } = call;
        let heeds = |&(index, _): &(usize, &RunValue)| !clauses.is_ignored(index);
        let chosen =
            |this: &mut Self| this.choices.value(&vec![None; widths.iter().sum::<u32>() as usize]);
        let commutes = clauses.commutes.map(|(a, b)| (usize::from(a), usize::from(b)));
        if self.world.constant_operations {
            // It heeds one input at most, so undefined bits in the others leave it no freedom.
            let index = (key_of((name, self.world.seed)) % (inputs.len() as u64 + 1)) as usize;
            let is_alone = commutes.is_none_or(|(a, b)| index != a && index != b);
            return match inputs.iter().enumerate().nth(index).filter(|it| is_alone && heeds(it)) {
                Some((_, input)) if !input.open.is_zero() => chosen(self),
                input => self.drawn(key_of((name, input.map(|it| &it.1.bits))), widths).into(),
            };
        }
        if is_removed && inputs.iter().enumerate().filter(heeds).any(|(_, it)| !it.open.is_zero()) {
            return chosen(self);
        }
        let bits = |it: (usize, &RunValue)| {
            if heeds(&it) { it.1.bits.clone() } else { Bits::zero(it.1.width()) }
        };
        let constants = operands.iter().map(Operand::as_constant);
        let mut arguments: Vec<_> = constants.zip(inputs.iter().enumerate().map(bits)).collect();
        if let Some((a, b)) =
            commutes.filter(|&(a, b)| key_of(&arguments[a]) > key_of(&arguments[b]))
        {
            arguments.swap(a, b);
        }
        let application = (name, arguments, widths.into(), self.memory.version(clauses));
        let with_bits = inputs.iter().enumerate().filter(heeds).map(|(_, it)| it.bits.clone());
        let with_bits = with_bits.filter(|bits| bits.width() > 0);
        // A solver's model tells no two states of memory apart here, so it gives no load its result.
        let given = Some(&self.world.given.applications)
            .filter(|it| !it.is_empty() && clauses.reads.is_empty());
        let given =
            given.and_then(|it| it.get(&(with_bits.collect(), widths.iter().sum())).cloned());
        let first_time = given.unwrap_or_else(|| self.drawn(key_of(&application), widths));
        self.applied.entry(application).or_insert(first_time).clone().into()
    }

    pub(super) fn folded_load(
        &mut self,
        load: &'a FoldedLoad,
        of: &VirtualOperand,
        width: u32,
    ) -> Bits {
        let (name, operands, unfolded) = (&*load.opcode, &load.inputs[..], load.giving(of));
        let is_idle =
            !self.is_active_in_allocated() && self.function.reads_mask(self.target, &unfolded);
        let read = |input: &Operand| match input.location() {
            Some(at) if is_idle && self.function.is_masked(self.target, &unfolded, input) => {
                Bits::zero(at.width())
            }
            at => at.map_or(Bits::zero(0), |at| self.state.read(at)),
        };
        let inputs: Vec<RunValue> = operands.iter().map(|input| read(input).into()).collect();
        let (clauses, widths) = (unfolded.clauses(), &[width]);
        self.apply(Call { name, operands, clauses, widths, is_removed: false }, &inputs).bits
    }
}
