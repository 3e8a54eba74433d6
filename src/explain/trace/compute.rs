//! What an instruction reads, and the values that it gives: moved bits, or a new value.

use super::Trace;
use crate::explain::Part;
use crate::explain::ledger::{Piece, bits_of};
use crate::explain::values::{Origin, ValueId};
use regproof_verify::{Inst, Known, Operand, Status};

/// A constant's width until it is known which bits of it are wanted.
const ANY_WIDTH: u32 = regproof_verify::limits::MAX_WIDTH;

impl Trace<'_> {
    pub(super) fn inputs(&mut self, inst: &Inst) -> Vec<Vec<Piece>> {
        let read = |input: &Operand| {
            let value = match *input {
                Operand::Location(location) => self.read_location(location),
                _ => self.read_original(input, ANY_WIDTH),
            };
            let location = self.held_in(input).filter(|_| inst.status != Status::Removed);
            for range in location.map(|it| self.places.of(it)).unwrap_or_default() {
                if let Some(operand) = input.as_virtual() {
                    self.machine.rename(&range, &value, operand.vreg);
                }
                self.reads.push((self.steps.len() - 1, range));
            }
            value
        };
        inst.inputs.iter().map(read).collect()
    }

    pub(super) fn results(&mut self, inst: &Inst, inputs: &[Vec<Piece>]) -> Vec<Vec<Piece>> {
        let is_second = |it: &&Operand| it.as_virtual().is_some_and(|it| it.constraints.also);
        let first = inst.results.iter().take_while(|result| !is_second(result));
        let widths = first.map(|it| self.listing.operand_width(self.target, it).unwrap_or(0));
        let mut results = self.first_results(inst, inputs, &widths.collect::<Vec<_>>());
        for second in inst.results.iter().filter(is_second) {
            let bits = |it: &Operand| it.as_virtual().map(|it| (it.vreg, it.bits));
            let repeated = inst.results.iter().zip(&results).find(|it| bits(it.0) == bits(second));
            results.push(repeated.map(|(_, value)| value.clone()).unwrap_or_default());
        }
        results
    }

    fn first_results(
        &mut self,
        inst: &Inst,
        inputs: &[Vec<Piece>],
        widths: &[u32],
    ) -> Vec<Vec<Piece>> {
        let Some(width) = widths.first().copied().map(u64::from) else { return Vec::new() };
        let position = || {
            let number = inst.inputs.last()?.as_constant()?.as_int()?.to_i64()?;
            u32::try_from(number).ok().map(u64::from)
        };
        let length = |value: &[Piece]| value.iter().map(|piece| piece.part.len).sum::<u64>();
        match (inst.opcode.known(), inputs, position()) {
            (Some(Known::Copy | Known::Imm), ..) => inputs.to_vec(),
            (Some(Known::Swap), ..) => inputs.iter().rev().cloned().collect(),
            (Some(Known::Undef), ..) => vec![vec![Piece::new(ValueId::GARBAGE, 0, width)]],
            (Some(Known::Extract), [x, _], Some(lo)) => vec![bits_of(x, lo..lo + width)],
            (Some(Known::Insert), [x, y, _], Some(at)) => {
                vec![[bits_of(x, 0..at), y.clone(), bits_of(x, at + length(y)..width)].concat()]
            }
            (Some(Known::Zext | Known::Sext), [x], _) if length(x) < width => {
                let above = Piece::new(self.computed(inst, inputs, widths), 0, width - length(x));
                vec![[&x[..], &[above]].concat()]
            }
            _ => {
                let (value, mut hi) = (self.computed(inst, inputs, widths), 0);
                let result = |&width: &u32| {
                    hi += u64::from(width);
                    vec![Piece::new(value, hi - u64::from(width), width.into())]
                };
                widths.iter().map(result).collect()
            }
        }
    }

    /// The value that is all of an instruction's results, end to end.
    fn computed(&mut self, inst: &Inst, inputs: &[Vec<Piece>], widths: &[u32]) -> ValueId {
        let origin = Origin::Result(inst.opcode.clone());
        let parts = || inputs.iter().flatten().map(|piece| piece.part);
        // Undefined bits may differ from one read to the next, and so may memory.
        let repeats = inst.opcode.is_pure() && inst.clauses().reads.is_empty();
        if !repeats || parts().any(|part| part.value == ValueId::GARBAGE) {
            return self.values.fresh(origin);
        }
        // A reference keeps its identity here when its object moves, but not its bits.
        let epoch = parts().any(|part| self.is_reference(part)).then_some(self.collections);
        let shape = widths.iter().copied().chain([epoch.unwrap_or(0)]).collect();
        self.values.apply((origin, inputs.iter().map(|it| joined(it)).collect(), shape))
    }
}

/// The parts of a value, in the one form that equal values have.
fn joined(pieces: &[Piece]) -> Vec<Part> {
    let mut parts: Vec<Part> = pieces.iter().map(|piece| piece.part).collect();
    parts.dedup_by(|next, last| {
        let follows = next.value == last.value && next.lo == last.lo + last.len;
        last.len += if follows { next.len } else { 0 };
        follows
    });
    parts
}
