//! The transfer functions claim nothing that [`evaluate`] denies, and know what they should.

use super::{Bit, transfer};
use crate::evaluate::evaluate;
use crate::evaluate::tests::{Application, below, holds};
use crate::{Bits, Known};
use quickcheck::{Arbitrary, Gen};

/// An application, and something true about each bit of its inputs. A reference with an odd
/// number stands for a bit that is set.
#[derive(Clone, Debug)]
struct Blurred(Application, Vec<Vec<Bit>>);

impl Arbitrary for Blurred {
    fn arbitrary(random: &mut Gen) -> Self {
        let case = Application::arbitrary(random);
        let blur = |input: Bits| {
            let rarity = *random.choose(&[1, 2, 4, input.width(), 4 * input.width()]).unwrap();
            let rarities = Vec::from_iter(0..rarity);
            let bits = (0..input.width()).map(|index| match random.choose(&rarities) {
                Some(0) => match below(3, random) {
                    0 => Bit::UNKNOWN,
                    name => Bit::reference((2 * name + u32::from(input.bit(index))).into()),
                },
                _ => input.bit(index).into(),
            });
            bits.collect()
        };
        let inputs = case.inputs().into_iter().map(blur).collect();
        Self(case, inputs)
    }
}

#[test]
fn every_known_result_bit_is_what_the_interpreter_computes() {
    fn agrees(Blurred(case, inputs): Blurred) -> bool {
        let inputs: Vec<&[Bit]> = inputs.iter().map(Vec::as_slice).collect();
        let claimed = transfer(case.known, &inputs, case.width as usize);
        let computed = evaluate(case.known, &case.inputs(), case.width).unwrap();
        let value = |bit: &Bit| bit.constant().or(bit.referent().map(|number| number % 2 == 1));
        let mut claims = (0..).zip(claimed.iter().map(value));
        claimed.len() == case.width as usize
            && claims.all(|(index, claim)| claim.is_none_or(|set| set == computed.bit(index)))
    }
    holds(3000, agrees as fn(_) -> _);
}

/// Highest bit first: `0`, `1`, `?` for unknown, and a letter for a reference.
fn spelt(text: &str) -> Vec<Bit> {
    let bits = text.bytes().rev().map(|letter| match letter {
        b'0' | b'1' => (letter == b'1').into(),
        b'?' => Bit::UNKNOWN,
        _ => Bit::reference(letter.into()),
    });
    bits.collect()
}

#[test]
fn what_plainly_follows_is_known() {
    use Known::*;
    let table = [
        (And, "01abaa? aa01ab?", "0a0ba??"),
        (Or, "01abaa? aa01ab?", "a1a1a??"),
        (Xor, "0aaa1? a0aba?", "aa0???"),
        (Not, "01a", "10?"),
        (Add, "0abc 0abc", "abc0"),
        (Add, "ab00 00cd", "abcd"),
        (Add, "00ab 00cd", "0???"),
        (Add, "001a 000a", "0a?0"),
        (Sub, "abc abc", "000"),
        (Sub, "abcd 00cd", "ab00"),
        (Sub, "a0 01", "?1"),
        (Sub, "0a0 0a1", "111"),
        (Sub, "110a 000b", "1???"),
        (Sub, "001a 010b", "11??"),
        (Sub, "000a 001b", "11??"),
        (Sub, "00b0 0c01", "???1"),
        (Sub, "0100 0a01", "aa11"),
        (Sub, "000 0a1", "1?1"),
        (Sub, "010 0a1", "aa1"),
        (Mul, "abcd 0010", "bcd0"),
        (Mul, "00000101 000000ab", "0000abab"),
        (Mul, "0000000abcd00 00000000efgh0", "00????????000"),
        (Umul, "ab 10", "0ab0"),
        (Smul, "ab 01", "aaab"),
        (Shl, "abcd 01", "bcd0"),
        (Shl, "abc0 1a", "?000"),
        (Lshr, "abcd 10", "00ab"),
        (Lshr, "aaab c", "?aa?"),
        (Lshr, "abcd 1ef", "0000"),
        (Ashr, "abcd 1e", "aaa?"),
        (Bset, "abcd 01", "ab1d"),
        (Bset, "1bcd 1e", "1?cd"),
        (Bclr, "ab0d 0e", "ab0?"),
        (Clz, "00a1bcde", "01?"),
        (Clo, "1111a0bc", "10?"),
        (Ctz, "abcd", "0???"),
        (Cto, "a011", "010"),
    ];
    let faults = table.into_iter().filter(|&(known, inputs, result)| {
        let inputs: Vec<Vec<Bit>> = inputs.split(' ').map(spelt).collect();
        let inputs: Vec<&[Bit]> = inputs.iter().map(Vec::as_slice).collect();
        transfer(known, &inputs, result.len()) != spelt(result)
    });
    assert_eq!(faults.collect::<Vec<_>>(), []);
}
