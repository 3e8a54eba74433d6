//! What is known of a result's bits, given what is known of the inputs', at any width.
//!
//! Invariant: on every run, each result bit that is not unknown has the value that it names.
//! The opcodes that only move bits need no function here: a pair spells them as copies of slices.

mod bit;

pub(crate) use bit::Bit;

use crate::evaluate::evaluate;
use crate::{Bits, Known};
use smallvec::SmallVec;
use std::iter::repeat_n;

/// The `width` result bits of a well-shaped instruction.
pub(crate) fn transfer(known: Known, inputs: &[&[Bit]], width: usize) -> Vec<Bit> {
    let constants: Option<SmallVec<[Bits; 2]>> =
        inputs.iter().map(|input| constant(input)).collect();
    if let Some(result) = constants.and_then(|inputs| evaluate(known, &inputs, width as u32)) {
        return known_bits(&result);
    }
    let bitwise = |a: &[Bit], b: &[Bit], op: fn(Bit, Bit) -> Bit| {
        a.iter().zip(b).map(|(&a, &b)| op(a, b)).collect()
    };
    let zero_extended = |x: &[Bit]| extended(x, Bit::ZERO, width);
    let sign_extended = |x: &[Bit]| extended(x, x[x.len() - 1], width);
    use Known::*;
    match (known, inputs) {
        (Add, [a, b]) => ripple(a, b, add_with_carry),
        (Sub, [a, b]) => ripple(a, b, subtract_with_borrow),
        (Mul, [a, b]) => multiply(a, b),
        (Umul, [a, b]) => multiply(&zero_extended(a), &zero_extended(b)),
        (Smul, [a, b]) => multiply(&sign_extended(a), &sign_extended(b)),
        (And, [a, b]) => bitwise(a, b, Bit::and),
        (Or, [a, b]) => bitwise(a, b, Bit::or),
        (Xor, [a, b]) => bitwise(a, b, Bit::xor),
        (Not, [x]) => x.iter().map(|bit| bit.not()).collect(),
        (Lshr, [x, n]) => shift_right(x, Bit::ZERO, n),
        (Ashr, [x, n]) => shift_right(x, x[width - 1], n),
        (Shl, [x, n]) => reversed(&shift_right(&reversed(x), Bit::ZERO, n)),
        (Bset, [x, n]) => overwrite_bit(x, n, Bit::ONE),
        (Bclr, [x, n]) => overwrite_bit(x, n, Bit::ZERO),
        (Clz, [x]) => count_run(&reversed(x), Bit::ZERO, width),
        (Clo, [x]) => count_run(&reversed(x), Bit::ONE, width),
        (Ctz, [x]) => count_run(x, Bit::ZERO, width),
        (Cto, [x]) => count_run(x, Bit::ONE, width),
        _ => vec![Bit::UNKNOWN; width],
    }
}

pub(crate) fn known_bits(value: &Bits) -> Vec<Bit> {
    (0..value.width()).map(|index| value.bit(index).into()).collect()
}

fn constant(bits: &[Bit]) -> Option<Bits> {
    let all_known = bits.iter().all(|bit| bit.constant().is_some());
    all_known.then(|| Bits::from_fn(bits.len() as u32, |index| bits[index as usize] == Bit::ONE))
}

fn extended(x: &[Bit], fill: Bit, width: usize) -> Vec<Bit> {
    x.iter().copied().chain(std::iter::repeat(fill)).take(width).collect()
}

fn reversed(x: &[Bit]) -> Vec<Bit> {
    x.iter().rev().copied().collect()
}

/// The least and the greatest value that `n` can have, each at most `cap`.
pub(crate) fn bounds(n: &[Bit], cap: usize) -> (usize, usize) {
    let value = |is_set: fn(&Bit) -> bool| {
        n.iter().rev().fold(0, |high, bit| cap.min(2 * high + usize::from(is_set(bit))))
    };
    (value(|&bit| bit == Bit::ONE), value(|&bit| bit != Bit::ZERO))
}

fn ripple(a: &[Bit], b: &[Bit], stage: fn(Bit, Bit, Bit) -> (Bit, Bit)) -> Vec<Bit> {
    let mut carry = Bit::ZERO;
    let results = a.iter().zip(b).map(|(&a, &b)| {
        let result;
        (result, carry) = stage(a, b, carry);
        result
    });
    results.collect()
}

fn differ(a: Bit, b: Bit) -> bool {
    a.constant().is_some() && a.not() == b
}

/// Two equal addends are the carry, and leave the third as the sum. Two that differ leave the
/// third as the carry.
fn add_with_carry(a: Bit, b: Bit, carry: Bit) -> (Bit, Bit) {
    let orders = [(a, b, carry), (a, carry, b), (b, carry, a)];
    let equal = orders.iter().find(|(x, y, _)| x.same(*y)).map(|&(x, _, third)| (third, x));
    let opposite =
        || orders.iter().find(|(x, y, _)| differ(*x, *y)).map(|&(.., third)| (Bit::UNKNOWN, third));
    equal.or_else(opposite).unwrap_or((Bit::UNKNOWN, Bit::UNKNOWN))
}

fn subtract_with_borrow(a: Bit, b: Bit, borrow: Bit) -> (Bit, Bit) {
    match () {
        () if a.same(b) => (borrow, borrow),
        () if a.same(borrow) => (b, b),
        () if b.same(borrow) => (a, b),
        () if differ(a, b) => (Bit::UNKNOWN, b),
        () if differ(a, borrow) => (Bit::UNKNOWN, borrow),
        () => (Bit::UNKNOWN, Bit::UNKNOWN),
    }
}

/// Long multiplication is exact for a power of two, but quadratic. So it is kept for a factor
/// with few bits that may be set, and otherwise only the zeros at both ends are found.
fn multiply(a: &[Bit], b: &[Bit]) -> Vec<Bit> {
    const FEW_BITS: usize = 3;
    let width = a.len();
    let may_be_set = |x: &[Bit]| x.iter().filter(|&&bit| bit != Bit::ZERO).count();
    let (dense, sparse) = if may_be_set(a) < may_be_set(b) { (b, a) } else { (a, b) };
    if may_be_set(sparse) <= FEW_BITS {
        let rows = sparse.iter().enumerate().filter(|&(_, &factor)| factor != Bit::ZERO);
        return rows.fold(vec![Bit::ZERO; width], |sum, (shift, &factor)| {
            let row = repeat_n(Bit::ZERO, shift).chain(dense.iter().map(|&bit| bit.and(factor)));
            ripple(&sum, &row.take(width).collect::<Vec<_>>(), add_with_carry)
        });
    }
    let low_zeros = |x: &[Bit]| x.iter().take_while(|&&bit| bit == Bit::ZERO).count();
    let length = |x: &[Bit]| x.iter().rposition(|&bit| bit != Bit::ZERO).map_or(0, |top| top + 1);
    let unknown = low_zeros(a) + low_zeros(b)..length(a) + length(b);
    (0..width)
        .map(|index| if unknown.contains(&index) { Bit::UNKNOWN } else { Bit::ZERO })
        .collect()
}

/// A result bit is known if every bit that some possible amount would bring there is the same.
fn shift_right(x: &[Bit], fill: Bit, n: &[Bit]) -> Vec<Bit> {
    let width = x.len();
    let (least, most) = bounds(n, width);
    let source = extended(x, fill, 2 * width);
    let mut run_end = 0;
    let results = (0..width).map(|index| {
        let first = index + least;
        run_end = run_end.max(first);
        while run_end < index + most && source[run_end + 1].same(source[first]) {
            run_end += 1;
        }
        if run_end == index + most { source[first] } else { Bit::UNKNOWN }
    });
    results.collect()
}

fn overwrite_bit(x: &[Bit], n: &[Bit], value: Bit) -> Vec<Bit> {
    let (least, most) = bounds(n, x.len());
    let results = x.iter().enumerate().map(|(index, &bit)| match (least..=most).contains(&index) {
        true if least == most => value,
        true => bit.either(value),
        false => bit,
    });
    results.collect()
}

/// How many bits at the start of `x` are `wanted`. The count's high bits are known as far as the
/// least and the greatest possible counts agree.
fn count_run(x: &[Bit], wanted: Bit, width: usize) -> Vec<Bit> {
    let least = x.iter().take_while(|&&bit| bit == wanted).count();
    let most = x.iter().take_while(|&&bit| bit != wanted.not()).count();
    let above = |count: usize, index: usize| count.checked_shr(index as u32).unwrap_or(0);
    let results = (0..width).map(|index| match above(least, index) == above(most, index) {
        true => (above(least, index) & 1 == 1).into(),
        false => Bit::UNKNOWN,
    });
    results.collect()
}

#[cfg(test)]
mod tests;
