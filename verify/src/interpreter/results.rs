//! What one instruction gives, in either program, from the inputs that it finds there.

use super::opaque::Call;
use super::partial::fixed_bits;
use super::value::RunValue;
use super::world::key_of;
use super::{Execution, Values};
use crate::evaluate::evaluate;
use crate::{Bits, Known, Opcode, Site, Status};
use smallvec::{SmallVec, smallvec};

impl<'a> Execution<'a> {
    pub(super) fn results(&mut self, site: Site, inputs: &[RunValue]) -> Values {
        let mut results = self.first_results(site, inputs);
        let repeated = self.function[site].repeated_results().flatten();
        repeated.for_each(|first| results.push(results[first].clone()));
        results
    }

    fn first_results(&mut self, site: Site, inputs: &[RunValue]) -> Values {
        let inst = &self.function[site];
        let widths = inst
            .first_results()
            .iter()
            .filter_map(|result| self.function.operand_width(self.target, result));
        let widths: SmallVec<[u32; 2]> = widths.collect();
        let width = widths.iter().sum();
        let may_choose =
            inst.status == Status::Removed && inputs.iter().any(|input| !input.open.is_zero());
        let all: RunValue = match (&inst.opcode, inputs) {
            _ if widths.is_empty() => return Values::new(),
            (Opcode::Known(Known::Copy), _) => return inputs.iter().cloned().collect(),
            (Opcode::Known(Known::Swap), _) => return inputs.iter().rev().cloned().collect(),
            (Opcode::Known(Known::Zext), [x]) => x.extract(0, width),
            (Opcode::Known(Known::Sext), [x]) => x.sext(width),
            (Opcode::Known(Known::Extract), [x, lo]) => {
                x.extract(lo.bits.saturate(x.width()), width)
            }
            (Opcode::Known(Known::Insert), [x, y, at]) => {
                let mut result = x.clone();
                result.insert(at.bits.saturate(width), y);
                result
            }
            _ if inst.cancels_itself() => Bits::zero(width).into(),
            (&Opcode::Known(known), _) if may_choose => {
                self.choices.value(&fixed_bits(known, inputs, width))
            }
            (&Opcode::Known(known), _) => {
                let inputs: SmallVec<[Bits; 2]> =
                    inputs.iter().map(|input| input.bits.clone()).collect();
                evaluate(known, &inputs, width)
                    .map_or_else(|| RunValue::undefined(width), RunValue::from)
            }
            (Opcode::Pure(name), _) => {
                let (operands, clauses, widths) = (&inst.inputs[..], inst.clauses(), &widths[..]);
                let is_removed = inst.status == Status::Removed;
                self.apply(Call { name, operands, clauses, widths, is_removed }, inputs)
            }
            _ => self.given_or_drawn(site, key_of(self.moment(site)), &widths).into(),
        };
        if widths.len() == 1 {
            return smallvec![all];
        }
        let positions =
            widths.iter().scan(0, |next, &width| Some(std::mem::replace(next, *next + width)));
        positions.zip(&widths).map(|(lo, &width)| all.extract(lo, width)).collect()
    }

    fn given_or_drawn(&self, site: Site, key: u64, widths: &[u32]) -> Bits {
        self.world
            .given
            .results
            .get(&self.moment(site))
            .cloned()
            .unwrap_or_else(|| self.drawn(key, widths))
    }

    /// Results of these widths, end to end.
    pub(super) fn drawn(&self, key: u64, widths: &[u32]) -> Bits {
        if let &[width] = widths {
            return self.world.draw(key_of((key, 0_u32, width)), width);
        }
        let mut all = Bits::zero(widths.iter().sum());
        let mut lo = 0;
        for &width in widths {
            all.insert(lo, &self.world.draw(key_of((key, lo, width)), width));
            lo += width;
        }
        all
    }
}
