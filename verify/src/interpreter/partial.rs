//! The result bits of a known opcode that no choice of its open input bits can change.
//!
//! Invariant: a bit that is given here has that value for every choice. Leaving one out only grants
//! the original more freedom.

use super::value::RunValue;
use crate::evaluate::evaluate;
use crate::{Bits, Known};

pub(super) fn fixed_bits(known: Known, inputs: &[RunValue], width: u32) -> Vec<Option<bool>> {
    use Known::*;
    let is_closed = |index: usize| inputs.get(index).is_none_or(|input| input.open.is_zero());
    let lowest_open = || inputs.iter().map(|input| input.open.trailing_zeros()).min().unwrap_or(0);
    // Each of these result bits depends on one open bit of each input at most, or on none at all.
    let simple = match known {
        And | Or | Xor | Not => width,
        Shl | Lshr | Ashr | Bset | Bclr if is_closed(1) => width,
        Add | Sub | Mul | Smul | Umul => lowest_open(),
        _ => 0,
    };
    let results = (0..1 << inputs.len()).filter_map(|filled: u32| {
        let inputs = inputs.iter().enumerate().map(|(index, input)| match filled >> index & 1 {
            0 => input.bits.zip(&input.open, |bits, open| bits & !open),
            _ => input.bits.zip(&input.open, |bits, open| bits | open),
        });
        evaluate(known, &inputs.collect::<Vec<Bits>>(), width)
    });
    let results: Vec<Bits> = results.collect();
    // A count is no more than its input has bits.
    let longest = matches!(known, Clz | Clo | Ctz | Cto).then(|| inputs[0].width().ilog2() + 1);
    let bits = (0..width).map(|index| {
        let first = results.first()?.bit(index);
        let is_simple = index < simple || longest.is_some_and(|longest| index >= longest);
        (is_simple && results.iter().all(|result| result.bit(index) == first)).then_some(first)
    });
    bits.collect()
}
