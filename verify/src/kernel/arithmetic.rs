//! Normal forms of the known opcodes: sums, xors, and the bits that are known.
//!
//! Invariant: each function gives a value that equals what it is asked for, whatever the atoms
//! stand for. All values here are defined. Equal forms are equal values, so `x + 8 + 8` is `x + 16`
//! and `a ^ b ^ b` is `a`; the converse need not hold.

use super::terms::Values;
use super::{Head, Slice, Terms};
use crate::transfer::{Bit, known_bits, transfer};
use crate::{Bits, Known};

/// A sum or an xor with more operands than this is not merged into another, since a long chain of
/// them would take quadratic time.
const MOST_OPERANDS: usize = 12;

/// A constant, and values with their factors. Each value is extended with zeros.
struct Linear {
    constant: Bits,
    rows: Vec<(Slice, Bits)>,
}

fn negated(bits: &Bits) -> Bits {
    Bits::zero(bits.width()).sub(bits)
}

impl Terms {
    pub(crate) fn spell(&self, value: Slice) -> Vec<Bit> {
        let mut bits = Vec::with_capacity(value.len() as usize);
        for part in self.parts(value) {
            match (self.bits(part), self.repeated_bit(part)) {
                (Some(constant), _) => bits.extend(known_bits(constant)),
                (_, Some(bit)) => bits.extend((0..part.len()).map(|_| bit.bit(0))),
                _ => bits.extend((0..part.len()).map(|index| part.bit(index))),
            }
        }
        bits
    }

    /// The value with these bits, and those of `otherwise` where they are unknown.
    pub(super) fn spelt(&mut self, bits: &[Bit], otherwise: Slice) -> Slice {
        let known = |(&bit, own)| if bit == Bit::UNKNOWN { own } else { bit };
        let bits: Vec<Bit> = bits.iter().zip(self.spell(otherwise)).map(known).collect();
        let mut parts = Values::new();
        for run in bits.chunk_by(|&low, &high| low.is_followed_by(high)) {
            let len = run.len() as u32;
            parts.push(match Slice::of_bit(run[0]) {
                Some(first) => Slice::new(first.term(), first.lo(), len),
                None => self.constant(Bits::from_fn(len, |index| run[index as usize] == Bit::ONE)),
            });
        }
        self.concat(&parts)
    }

    /// The result of a known opcode, whose term would have the head `own`.
    pub(super) fn known(&mut self, known: Known, own: Head, width: u32, inputs: &[Slice]) -> Slice {
        let (one, ones) = (Bits::from_u64(width, 1), Bits::ones(width));
        match (known, inputs) {
            (Known::Add, &[a, b]) => self.sum(width, &[(a, one.clone()), (b, one)]),
            (Known::Sub, &[a, b]) => self.sum(width, &[(a, one), (b, ones)]),
            (Known::Mul, &[a, b] | &[b, a]) if let Some(factor) = self.bits(b) => {
                self.sum(width, &[(a, factor.clone())])
            }
            (Known::Xor, &[a, b]) => self.xor(a, b),
            (Known::Not, &[x]) => {
                let ones = self.constant(ones);
                self.xor(x, ones)
            }
            _ => {
                let mut inputs = Values::from(inputs);
                if known.commutes() {
                    inputs.sort_unstable();
                }
                let spelt: Vec<Vec<Bit>> = inputs.iter().map(|&input| self.spell(input)).collect();
                let spelt: Vec<&[Bit]> = spelt.iter().map(Vec::as_slice).collect();
                let bits = transfer(known, &spelt, width as usize);
                let own = self.operation(own, width, &inputs);
                self.spelt(&bits, own)
            }
        }
    }

    /// The rows of a `Sum` with these inputs, its constant among them.
    fn rows(&self, inputs: &[Slice]) -> Vec<(Slice, Bits)> {
        let scaled =
            inputs[1..].chunks(2).filter_map(|row| Some((row[1], self.bits(row[0])?.clone())));
        scaled.chain([(inputs[0], Bits::from_u64(inputs[0].len(), 1))]).collect()
    }

    /// The `Sum` with these inputs, in normal form.
    pub(super) fn sum_of(&mut self, inputs: &[Slice]) -> Slice {
        self.sum(inputs[0].len(), &self.rows(inputs))
    }

    fn sum(&mut self, width: u32, rows: &[(Slice, Bits)]) -> Slice {
        let linear = self.linear(width, rows);
        let own = self.sum_term(&linear);
        if let Some(&spelt) = self.spelt_sums.get(&own.term()) {
            return spelt;
        }
        // The known bits come from the normal form, so that equal sums have the same ones.
        let mut bits = known_bits(&linear.constant);
        for (value, factor) in linear.rows {
            let (known, factor) =
                if factor.sign() { (Known::Sub, negated(&factor)) } else { (Known::Add, factor) };
            let mut row = self.spell(value);
            row.resize(bits.len(), Bit::ZERO);
            let row = transfer(Known::Mul, &[&row, &known_bits(&factor)], bits.len());
            bits = transfer(known, &[&bits, &row], bits.len());
        }
        let spelt = self.spelt(&bits, own);
        self.spelt_sums.insert(own.term(), spelt);
        spelt
    }

    fn sum_term(&mut self, Linear { constant, rows }: &Linear) -> Slice {
        let (mut inputs, width) = (vec![self.constant(constant.clone())], constant.width());
        rows.iter().for_each(|(it, factor)| inputs.extend([self.constant(factor.clone()), *it]));
        if rows.is_empty() { inputs[0] } else { self.operation(Head::Sum, width, &inputs) }
    }

    fn linear(&mut self, width: u32, rows: &[(Slice, Bits)]) -> Linear {
        let mut sum = Linear { constant: Bits::zero(width), rows: Vec::new() };
        rows.iter().for_each(|(value, factor)| self.add_row(&mut sum, *value, factor, true));
        let mut rows = std::mem::take(&mut sum.rows);
        rows.sort_unstable_by_key(|row| row.0);
        while let Some((value, mut factor)) = rows.pop() {
            // The low bits of a value count as all of it where the rest are multiplied out.
            let is_alike = |(other, factor): &mut (Slice, Bits)| {
                let is_prefix = (other.term(), other.lo()) == (value.term(), value.lo());
                *other == value || is_prefix && other.len() + factor.trailing_zeros() == width
            };
            while let Some((_, more)) = rows.pop_if(is_alike) {
                factor = factor.add(&more);
            }
            self.add_row(&mut sum, value, &factor, false);
        }
        sum
    }

    /// Adds `value` times `factor`. With `merges`, a sum within it adds its own rows.
    fn add_row(&mut self, sum: &mut Linear, value: Slice, factor: &Bits, merges: bool) {
        let width = factor.width();
        // The bits above these are multiplied out of the result.
        let useful = width - factor.trailing_zeros();
        if useful == 0 {
            return;
        }
        let value = self.slice(value, 0, value.len().min(useful));
        let inner = (merges && value.len() == useful).then(|| self.inner_sum(value)).flatten();
        let mut parts = Values::new();
        self.append_bits(&mut parts, value, 0, inner.map_or(value.len(), |(start, _)| start));
        let mut factor = factor.clone();
        for part in parts {
            match (self.head(part), self.inputs(part.term())) {
                _ if let Some(bits) = self.bits(part) => {
                    sum.constant = sum.constant.add(&bits.zext(width).mul(&factor))
                }
                (Head::Xor, &[mask, x])
                    if merges && self.bits(mask).is_some_and(|it| it.not().is_zero()) =>
                {
                    sum.constant =
                        sum.constant.add(&Bits::ones(part.len()).zext(width).mul(&factor));
                    let x = self.slice(x, part.lo(), part.len());
                    self.add_row(sum, x, &negated(&factor), false);
                }
                _ => sum.rows.push((part, factor.clone())),
            }
            factor = factor.shl(part.len());
        }
        for (value, inner_factor) in
            inner.map_or(Vec::new(), |(_, it)| self.rows(self.inputs(it.term())))
        {
            self.add_row(sum, value, &inner_factor.zext(width).mul(&factor), false);
        }
    }

    /// A position and a sum, if the bits of `value` from there up are the low bits of that sum.
    fn inner_sum(&mut self, value: Slice) -> Option<(u32, Slice)> {
        let mut position = 0;
        self.parts(value).into_iter().find_map(|part| {
            position += part.len();
            let start = (position - part.len()).checked_sub(part.lo())?;
            let (own, len) = (self.whole(part.term()), value.len() - start);
            if self.head(own) != Head::Sum
                || len > own.len()
                || self.inputs(own.term()).len() > 2 * MOST_OPERANDS
            {
                return None;
            }
            let (top, spelt) =
                (self.slice(value, start, len), self.spelt_sums.get(&own.term()).copied());
            spelt
                .into_iter()
                .chain([own])
                .any(|it| self.slice(it, 0, len) == top)
                .then_some((start, own))
        })
    }

    pub(super) fn xor(&mut self, left: Slice, right: Slice) -> Slice {
        let parts = self
            .aligned(left, right)
            .into_iter()
            .map(|pair| self.xor_of_parts(pair))
            .collect::<Values>();
        self.concat(&parts)
    }

    fn xor_of_parts(&mut self, pair: [Slice; 2]) -> Slice {
        let (mut mask, mut operands) = (Bits::zero(pair[0].len()), Values::new());
        for part in pair {
            let inner = Values::from(self.inputs(part.term()));
            let merges = self.head(part) == Head::Xor && inner.len() <= MOST_OPERANDS;
            let own = if merges {
                inner.iter().map(|&it| self.slice(it, part.lo(), part.len())).collect()
            } else {
                vec![part]
            };
            for operand in own {
                match (self.bits(operand), operands.binary_search(&operand)) {
                    (Some(bits), _) => mask = mask.zip(bits, |a, b| a ^ b),
                    (_, Ok(twice)) => drop(operands.remove(twice)),
                    (_, Err(position)) => operands.insert(position, operand),
                }
            }
        }
        operands.insert(0, self.constant(mask.clone()));
        match operands[..] {
            [constant] => constant,
            [_, only] if mask.is_zero() => only,
            [_, only] => {
                let bits = transfer(
                    Known::Xor,
                    &[&self.spell(only), &known_bits(&mask)],
                    only.len() as usize,
                );
                let own = self.operation(Head::Xor, mask.width(), &operands);
                self.spelt(&bits, own)
            }
            _ => self.operation(Head::Xor, mask.width(), &operands),
        }
    }

    /// Another equation that implies `left = right`, in which all that the two share has cancelled.
    /// None unless a side is a sum or an xor.
    pub(super) fn balanced(&mut self, left: Slice, right: Slice) -> Option<[Slice; 2]> {
        let width = left.len();
        let zero = self.constant(Bits::zero(width));
        let sides = if [left, right].iter().any(|&it| matches!(self.inner_sum(it), Some((0, _)))) {
            let difference =
                self.linear(width, &[(left, Bits::from_u64(width, 1)), (right, Bits::ones(width))]);
            match &difference.rows[..] {
                [(a, factor), (b, other)]
                    if difference.constant.is_zero()
                        && a.len() == b.len()
                        && negated(factor) == *other =>
                {
                    [*a, *b]
                }
                _ => [self.sum_term(&difference), zero],
            }
        } else if self.head(left) == Head::Xor || self.head(right) == Head::Xor {
            let difference = self.xor(left, right);
            match (self.head(difference), self.inputs(difference.term())) {
                (Head::Xor, &[mask, a, b]) if mask == zero => [a, b],
                _ => [difference, zero],
            }
        } else {
            return None;
        };
        (sides != [left, right] && sides != [right, left]).then_some(sides)
    }
}
