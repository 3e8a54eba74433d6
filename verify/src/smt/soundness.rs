//! Z3 proves the transfer functions sound: whatever values the input bits have,
//! each result bit that one claims to know is what the opcode's meaning gives.

use super::semantics::{joined, meaning, part_of};
use super::solver::{Answer, Solver};
use crate::Known;
use crate::interpreter::mix;
use crate::transfer::{Bit, transfer};
use z3::ast::{BV, Bool};

/// The widths of an instruction's inputs, and of its result.
type Shape = (Vec<usize>, usize);

fn computing_opcodes() -> impl Iterator<Item = Known> {
    let computes =
        |known: &Known| !known.carries_undefined() && !matches!(known, Known::Imm | Known::Undef);
    Known::ALL.iter().copied().filter(computes)
}

/// The shapes of `known` with a first input of `width` bits, and any free width among `others`.
fn shapes(known: Known, width: usize, others: &[usize]) -> Vec<Shape> {
    use Known::*;
    match known {
        Not => vec![(vec![width], width)],
        Smul | Umul => vec![(vec![width, width], 2 * width)],
        Shl | Lshr | Ashr | Bset | Bclr => {
            others.iter().map(|&n| (vec![width, n], width)).collect()
        }
        Clz | Clo | Ctz | Cto => others.iter().map(|&result| (vec![width], result)).collect(),
        _ => vec![(vec![width, width], width)],
    }
}

/// Every list of `len` bits, up to the renaming of references.
fn every_input(len: usize) -> Vec<Vec<Bit>> {
    (0..len).fold(vec![Vec::new()], |shorter, _| {
        let longer = shorter.into_iter().flat_map(|bits: Vec<Bit>| {
            let fresh =
                bits.iter().filter_map(|bit| bit.referent()).max().map_or(0, |last| last + 1);
            let options = [Bit::ZERO, Bit::ONE, Bit::UNKNOWN]
                .into_iter()
                .chain((0..=fresh).map(Bit::reference));
            options.map(move |bit| [&bits[..], &[bit]].concat())
        });
        longer.collect()
    })
}

/// Runs of constants, of one repeated bit and of consecutive bits, which may recur.
fn sampled_input(len: usize, random: &mut u64) -> Vec<Bit> {
    let mut below = |bound: usize| {
        *random = mix(*random);
        (*random % bound as u64) as usize
    };
    let mut bits = Vec::new();
    while bits.len() < len {
        let (kind, first) = (below(8), [bits.len(), below(len)][below(2)]);
        let run = 1 + [below(3), below(len), len / 2][below(3)];
        bits.extend((0..run).map(|index| match kind {
            0..3 => Bit::ZERO,
            3 => Bit::ONE,
            4 => Bit::from(below(2) == 1),
            5 => Bit::reference(first as u64),
            _ => Bit::reference((first + index) as u64),
        }));
    }
    bits[..len].to_vec()
}

fn term_for(bit: Bit, position: usize) -> BV {
    match (bit.constant(), bit.referent()) {
        (Some(value), _) => BV::from_u64(value.into(), 1),
        (_, Some(number)) => BV::new_const(format!("named{number}"), 1),
        _ => BV::new_const(format!("unknown{position}"), 1),
    }
}

type Transfer = fn(Known, &[&[Bit]], usize) -> Vec<Bit>;

/// The condition under which a bit that `transfer` claims is false, and how many it claims.
fn false_claim(
    transfer: Transfer,
    known: Known,
    (widths, width): &Shape,
    bits: &[Bit],
) -> (Bool, usize) {
    let terms: Vec<BV> =
        bits.iter().enumerate().map(|(position, &bit)| term_for(bit, position)).collect();
    let (bits, terms) = (bits.split_at(widths[0]), terms.split_at(widths[0]));
    let inputs: Vec<BV> =
        [terms.0, terms.1][..widths.len()].iter().map(|terms| joined(terms)).collect();
    let truth = meaning(known, &inputs, *width as u32).unwrap();
    let result = transfer(known, &[bits.0, bits.1][..widths.len()], *width);
    assert_eq!(result.len(), *width);
    let claims = (0..).zip(result).filter(|&(_, bit)| bit != Bit::UNKNOWN);
    let wrong: Vec<Bool> =
        claims.map(|(index, bit)| part_of(&truth, index, 1).ne(term_for(bit, 0))).collect();
    (Bool::or(&wrong), wrong.len())
}

fn is_impossible(condition: Bool) -> bool {
    matches!(Solver::new(u32::MAX, 1).ask(&[condition]), Answer::Impossible)
}

#[test]
fn every_transfer_function_is_sound_on_every_small_input() {
    for known in computing_opcodes() {
        let mut claimed = 0;
        let small = (1..=5).flat_map(|width| shapes(known, width, &[1, 2, 3]));
        for shape in small.filter(|(widths, _)| widths.iter().sum::<usize>() <= 6) {
            for batch in every_input(shape.0.iter().sum()).chunks(500) {
                let (wrong, counts): (Vec<Bool>, Vec<usize>) =
                    batch.iter().map(|bits| false_claim(transfer, known, &shape, bits)).unzip();
                assert!(is_impossible(Bool::or(&wrong)), "{known:?} is unsound at {shape:?}");
                claimed += counts.iter().sum::<usize>();
            }
        }
        assert!(claimed > 1000, "{known:?} claims only {claimed} bits");
    }
}

#[test]
fn every_transfer_function_is_sound_on_sampled_wide_inputs() {
    let mut random = 1;
    for known in computing_opcodes() {
        for width in [32, 64, 128] {
            let halved = if matches!(known, Known::Smul | Known::Umul) { width / 2 } else { width };
            let mut claimed = 0;
            for shape in shapes(known, halved, &[8, width]).iter().cycle().take(16) {
                let bits: Vec<Bit> =
                    shape.0.iter().flat_map(|&len| sampled_input(len, &mut random)).collect();
                let (wrong, count) = false_claim(transfer, known, shape, &bits);
                assert!(is_impossible(wrong), "{known:?} is not shown sound on {bits:?}");
                claimed += count;
            }
            assert!(claimed > 0, "{known:?} claims nothing at {width} bits");
        }
    }
}

#[test]
fn an_unsound_transfer_function_is_caught() {
    let without_carry: Transfer = |_, inputs, width| transfer(Known::Xor, inputs, width);
    let shape = (vec![2, 2], 2);
    let wrong: Vec<Bool> = every_input(4)
        .iter()
        .map(|bits| false_claim(without_carry, Known::Add, &shape, bits).0)
        .collect();
    assert!(!is_impossible(Bool::or(&wrong)));
}
