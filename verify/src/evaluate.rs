//! The meaning of the known opcodes that compute, on concrete values.

use crate::validate::constant_width;
use crate::{Bits, Function, Inst, Integer, Known, Location, Target};

/// The value of the immediate that is input `index` of a well-shaped known instruction.
pub(crate) fn immediate(
    target: &Target,
    function: &Function,
    inst: &Inst,
    index: usize,
    value: &Integer,
) -> Option<Bits> {
    let width = constant_width(target, function, inst, index)?;
    Some(match inst.opcode.known()?.takes_position(index) {
        true => Bits::from_u64(width, value.to_position().into()),
        false => value.to_bits(width),
    })
}

/// The frame location that is `displacement` bytes from an address `distance` past frame byte 0.
/// Addresses wrap at their width.
pub(crate) fn frame_location(distance: &Bits, displacement: i32, width: u32) -> Option<Location> {
    let displacement = Integer::from(i64::from(displacement)).to_bits(distance.width());
    let offset = Integer::signed(&distance.add(&displacement)).to_i64()?;
    Location::frame(offset.try_into().ok()?, width)
}

/// The result, of `width` bits, of a well-shaped instruction with one result. None for `undef`.
pub(crate) fn evaluate(known: Known, inputs: &[Bits], width: u32) -> Option<Bits> {
    let count = |count: u32| Bits::from_u64(width, count.into());
    let single_bit = |position: &Bits| Bits::from_u64(width, 1).shl(position.saturate(width));
    use Known::*;
    Some(match (known, inputs) {
        (Copy | Imm | Zext, [x]) => x.zext(width),
        (Sext, [x]) => x.sext(width),
        (Extract, [x, lo]) => x.extract(lo.saturate(x.width()), width),
        (Insert, [x, y, at]) => {
            let mut result = x.clone();
            result.insert(at.saturate(width), y);
            result
        }
        (Add, [a, b]) => a.add(b),
        (Sub, [a, b]) => a.sub(b),
        (Mul, [a, b]) => a.mul(b),
        (And, [a, b]) => a.zip(b, |a, b| a & b),
        (Or, [a, b]) => a.zip(b, |a, b| a | b),
        (Xor, [a, b]) => a.zip(b, |a, b| a ^ b),
        (Not, [x]) => x.not(),
        (Smul, [a, b]) => a.sext(width).mul(&b.sext(width)),
        (Umul, [a, b]) => a.zext(width).mul(&b.zext(width)),
        (Shl, [x, n]) => x.shl(n.saturate(width)),
        (Lshr, [x, n]) => x.lshr(n.saturate(width)),
        (Ashr, [x, n]) if x.sign() => x.not().lshr(n.saturate(width)).not(),
        (Ashr, [x, n]) => x.lshr(n.saturate(width)),
        (Bset, [x, n]) => x.zip(&single_bit(n), |x, bit| x | bit),
        (Bclr, [x, n]) => x.zip(&single_bit(n), |x, bit| x & !bit),
        (Clz, [x]) => count(x.leading_zeros()),
        (Clo, [x]) => count(x.not().leading_zeros()),
        (Ctz, [x]) => count(x.trailing_zeros()),
        (Cto, [x]) => count(x.not().trailing_zeros()),
        _ => return None,
    })
}

#[cfg(test)]
pub(crate) mod tests;
