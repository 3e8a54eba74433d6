//! Each normal form has the value of the expression that it is of, and equal sums have one form.

use super::programs::Dice;
use crate::evaluate::evaluate;
use crate::kernel::{Head, NodeId, Scope, Slice, Terms};
use crate::pair::{Builder, Operation, Variable};
use crate::{Bits, Known};

const WIDTH: u32 = 8;

fn operation(known: Known) -> Operation {
    Builder::new().known(known)
}

struct Algebra {
    terms: Terms,
    atoms: [Slice; 3],
}

impl Algebra {
    fn new() -> Self {
        let mut terms = Terms::new(vec![NodeId::NONE], 0);
        let atoms = [0, 1, 2]
            .map(|it| terms.atom(Head::Entry(Variable::new(it)), WIDTH, Scope::EVERYWHERE, false));
        Self { terms, atoms }
    }

    fn number(&mut self, value: u64) -> Slice {
        self.terms.constant(Bits::from_u64(WIDTH, value))
    }

    fn apply(&mut self, known: Known, inputs: &[Slice]) -> Slice {
        self.terms.known(known, Head::Apply(operation(known)), inputs[0].len(), inputs)
    }

    fn evaluate(&self, value: Slice, atoms: [u64; 3]) -> Bits {
        let width = self.terms.whole(value.term()).len();
        let inputs: Vec<Bits> =
            self.terms.inputs(value.term()).iter().map(|&it| self.evaluate(it, atoms)).collect();
        let all = match self.terms.head(value) {
            Head::Entry(variable) => Bits::from_u64(width, atoms[variable.index()]),
            Head::Concat => inputs
                .iter()
                .rev()
                .fold(Bits::zero(width), |high, low| high.shl(low.width()).add(&low.zext(width))),
            Head::Repeat => inputs[0].sext(width),
            Head::Sum => inputs[1..]
                .chunks(2)
                .fold(inputs[0].clone(), |sum, row| sum.add(&row[0].mul(&row[1].zext(width)))),
            Head::Xor => {
                inputs.iter().fold(Bits::zero(width), |all, next| all.zip(next, |a, b| a ^ b))
            }
            Head::Apply(it) => evaluate(Known::ALL[it.index()], &inputs, width).unwrap(),
            _ => self.terms.bits(value).unwrap().clone(),
        };
        all.extract(value.lo(), value.len())
    }
}

#[test]
fn a_normal_form_has_the_value_of_its_expression() {
    use Known::*;
    for seed in 0..1500 {
        let (dice, mut algebra) = (&mut Dice(seed), Algebra::new());
        let worlds: [[u64; 3]; 6] = std::array::from_fn(|_| {
            [(); 3].map(|()| [0, 255, dice.below(256), dice.below(256)][dice.below(4)] as u64)
        });
        let mut pool = algebra.atoms.to_vec();
        pool.extend(
            [dice.below(256), 1 << dice.below(8), dice.below(5)]
                .map(|it| algebra.number(it as u64)),
        );
        for _ in 0..10 {
            let [a, b] = [(); 2].map(|()| {
                pool[pool.len() - 1 - dice.below(pool.len()).min(dice.below(pool.len()))]
            });
            let (at, known) = (
                1 + dice.below(7) as u32,
                [Add, Add, Sub, Sub, Mul, Xor, Xor, Not, And, Or, Shl, Ashr][dice.below(12)],
            );
            // Now and then at a narrower width, with the bits of another value or a sign above.
            let len = if dice.below(4) == 0 { at } else { WIDTH };
            let lo = dice.below(2) as u32 * (WIDTH - len);
            let inputs = [a, b].map(|it| algebra.terms.slice(it, lo, len));
            let inputs = &inputs[..if known == Not { 1 } else { 2 }];
            let result = algebra.apply(known, inputs);
            for world in worlds {
                let bits: Vec<Bits> =
                    inputs.iter().map(|&it| algebra.evaluate(it, world)).collect();
                assert_eq!(
                    Some(algebra.evaluate(result, world)),
                    evaluate(known, &bits, len),
                    "seed {seed}"
                );
            }
            let sign = algebra.terms.slice(result, len - 1, 1);
            let high = (len < WIDTH).then(|| {
                if dice.below(2) == 0 {
                    algebra.terms.repeat(sign, WIDTH - len)
                } else {
                    algebra.terms.slice(b, len, WIDTH - len)
                }
            });
            pool.push(algebra.terms.concat(&Vec::from_iter([result].into_iter().chain(high))));
            let Some([left, right]) = algebra.terms.balanced(a, b) else { continue };
            for world in worlds {
                let [a, b, left, right] = [a, b, left, right].map(|it| algebra.evaluate(it, world));
                assert!(left != right || a == b, "seed {seed}");
            }
        }
    }
}

#[test]
fn equal_sums_and_xors_have_one_form() {
    use Known::*;
    let mut algebra = Algebra::new();
    let ([x, y, z], [zero, one, two, three, eight]) =
        (algebra.atoms, [0, 1, 2, 3, 8].map(|it| algebra.number(it)));
    // Each is a value, and what is done to it in turn.
    let mut form = |first: Slice, steps: &[(Known, Slice)]| {
        steps.iter().fold(first, |value, &(known, other)| {
            algebra.apply(known, &[value, other][..if known == Not { 1 } else { 2 }])
        })
    };
    assert_eq!(form(x, &[(Add, one), (Add, two)]), form(three, &[(Add, x)]));
    assert_eq!(form(x, &[(Add, y), (Add, z), (Sub, y)]), form(z, &[(Add, x)]));
    assert_eq!(form(x, &[(Add, eight), (Sub, eight)]), x);
    assert_eq!(
        form(x, &[(Add, y), (Shl, three), (Add, z)]),
        form(y, &[(Add, x), (Mul, eight), (Add, z)])
    );
    assert_eq!(form(x, &[(Add, x), (Add, x), (Add, y)]), form(x, &[(Mul, three), (Add, y)]));
    assert_eq!(form(x, &[(Not, x), (Add, one)]), form(zero, &[(Sub, x)]));
    assert_eq!(form(x, &[(Xor, y), (Xor, three), (Xor, x), (Xor, three)]), y);
    assert_eq!(form(x, &[(Add, eight), (And, three)]), form(x, &[(And, three)]));
    assert_eq!(form(x, &[(Mul, y)]), form(y, &[(Mul, x)]));
    assert_ne!(form(x, &[(Sub, y)]), form(y, &[(Sub, x)]));
}

#[test]
fn what_two_sides_share_cancels() {
    let mut algebra = Algebra::new();
    let [x, y, z] = algebra.atoms;
    for known in [Known::Add, Known::Xor] {
        let [left, right] = [x, z].map(|it| algebra.apply(known, &[it, y]));
        let sides = algebra.terms.balanced(left, right);
        assert!(sides == Some([x, z]) || sides == Some([z, x]));
        assert!(algebra.terms.balanced(left, z).and(algebra.terms.balanced(z, left)).is_some());
    }
}

#[test]
fn bits_that_an_operation_leaves_alone_keep_their_form() {
    let mut algebra = Algebra::new();
    let ([x, y, _], [zero, three]) = (algebra.atoms, [0, 3].map(|it| algebra.number(it)));
    let (flipped, terms) = (algebra.apply(Known::Xor, &[x, three]), &mut algebra.terms);
    assert_eq!(terms.slice(flipped, 2, 2), terms.slice(x, 2, 2));
    assert_eq!(terms.slice(Slice::undefined(WIDTH), 2, 2), Slice::undefined(2));
    assert_eq!(terms.moved(y, zero), zero);
    let bit = terms.slice(x, 0, 1);
    let repeated = terms.repeat(bit, WIDTH);
    assert_eq!(terms.repeated_bit(repeated), Some(bit));
}
