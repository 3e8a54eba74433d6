//! Sets of lanes against truth tables, and certificates about lanes that must be refused.

use crate::Known;
use crate::interpreter::mix;
use crate::kernel::{Argument, Goal, Head, LaneSets, Lanes, Refusal, Rewriter, Slice, TermId};
use crate::pair::{Builder, Outcome, Pair, Place, Side};
use crate::search::{Method, Search};

#[test]
fn two_sets_are_one_exactly_if_their_truth_tables_are() {
    const COLUMNS: [u32; 5] = [0xaaaa_aaaa, 0xcccc_cccc, 0xf0f0_f0f0, 0xff00_ff00, 0xffff_0000];
    let mut sets = LaneSets::default();
    let mut known = vec![(Lanes::NONE, 0), (Lanes::ALL, u32::MAX)];
    for (term, table) in (1..).map(TermId::new).zip(COLUMNS) {
        known.push((sets.atom((term, Slice::new(term, 0, 8))), table));
    }
    for round in 0..1500 {
        let [a, b, c] = [0, 1, 2].map(|it| known[mix(3 * round + it) as usize % known.len()]);
        let new = (sets.choose([a.0, b.0, c.0]), a.1 & b.1 | !a.1 & c.1);
        assert!(known.iter().all(|old| (old.0 == new.0) == (old.1 == new.1)));
        known.extend((!known.contains(&new)).then_some(new));
    }
    assert!(known.len() > 500 && !sets.is_spent);
}

#[test]
fn the_lanes_of_constants_combine_as_their_bits_do() {
    let pair = divergent_loop();
    let mut search = Search::new(&pair).ok().unwrap();
    let choices = Default::default();
    let rewriter = &mut Rewriter::new(&mut search.execution, &choices, false).unwrap();
    for width in [1, 5, 8] {
        let sets: Vec<Lanes> = (0..1 << width)
            .map(|bits| {
                let mask = rewriter.execution.constant(crate::Bits::from_u64(width, bits));
                rewriter.lanes(mask)
            })
            .collect();
        assert_eq!(sets.iter().collect::<std::collections::HashSet<_>>().len(), sets.len());
        assert_eq!([sets[0], sets[sets.len() - 1]], [Lanes::NONE, Lanes::ALL]);
        for [a, b] in (0..300).map(|it| [0, 1].map(|half| mix(2 * it + half) as usize % sets.len()))
        {
            assert_eq!(rewriter.execution.lanes.without(sets[a], sets[b]), sets[a & !b]);
        }
    }
}

#[test]
fn the_same_half_of_two_equal_masks_is_equal_and_the_other_is_not() {
    for (half, is_equal) in [(0, true), (4, false)] {
        let pair = pair(|pair, is_after, [mask, x, y, result]| {
            let [and, or, xor] = [Known::And, Known::Or, Known::Xor].map(|it| pair.known(it));
            pair.apply(if is_after { and } else { or }, &[result], &[mask, x]);
            pair.apply(xor, &[result], &[result, if is_after { x } else { mask }]);
            pair.blend(y, mask, x, y);
            let (part, ret) =
                (pair.slice(result, if is_after { half } else { 0 }, 4), pair.effect("ret"));
            pair.branch(ret, &[part], &[]);
        });
        assert_eq!(pair.prove().is_some(), is_equal);
        assert_eq!(matches!(pair.check(), Outcome::Wrong(_)), !is_equal);
    }
}

/// Both programs from one description, with a mask, two more arguments and a variable.
fn pair(program: impl Fn(&mut Builder, bool, [Place; 4])) -> Pair {
    let mut pair = Builder::new();
    let places = [pair.argument(8), pair.argument(8), pair.argument(8), pair.variable(8)];
    for side in [Side::Before, Side::After] {
        pair.switch_to(side);
        program(&mut pair, side == Side::After, places);
    }
    pair.finish().unwrap()
}

/// Returns the lanes of `mask` in `value`.
fn finish(pair: &mut Builder, mask: Place, value: Place) {
    let (zero, ret) = (pair.constant(&crate::Bits::zero(8)), pair.effect("ret"));
    pair.blend(value, mask, value, zero);
    pair.branch(ret, &[value], &[]);
}

/// A loop that narrows the mask. The program after destroys `x` in the lanes that were never on.
fn divergent_loop() -> Pair {
    pair(|pair, is_after, [mask, x, saved, condition]| {
        let ([again, done], load) = ([pair.label(), pair.label()], pair.effect("load"));
        pair.copy(&[saved], &[mask]);
        pair.start(again);
        pair.event(load, &[condition], &[]);
        pair.blend(x, mask, condition, x);
        is_after.then(|| pair.blend(x, saved, x, condition));
        pair.event(pair.known(Known::And), &[mask], &[mask, condition]);
        pair.branch(load, &[], &[again, done]);
        pair.start(done);
        finish(pair, saved, x);
    })
}

fn refusal(damage: impl Fn(&mut Rewriter, &mut Argument)) -> Option<Refusal> {
    let pair = divergent_loop();
    let mut search = Search::new(&pair).ok().unwrap();
    search.advance(Method::Lanes { interpreted: false }, None);
    let certificate = &mut search.certificate;
    let rewriter = &mut Rewriter::new(&mut search.execution, &certificate.choices, false).unwrap();
    damage(rewriter, &mut certificate.arguments[0]);
    search.finish(None).err()
}

#[test]
fn each_claim_about_lanes_is_checked() {
    assert_eq!(refusal(|_, it| assert!(!it.masks.is_empty() && !it.facts.is_empty())), None);
    let is_refused = |cause, damage: &dyn Fn(&mut Rewriter, &mut Argument)| {
        assert!(refusal(damage).is_some_and(|it| it.contains(cause)), "{:?}", refusal(damage));
    };
    is_refused("outside its guard", &|_, it| _ = it.guards.insert(it.facts[0], Lanes::NONE));
    is_refused("no rule", &|_, it| it.guards.clear());
    is_refused("a mask differs", &|_, it| {
        (it.facts, it.guards) = Default::default();
        it.masks.values_mut().for_each(|set| *set = Lanes::ALL)
    });
    is_refused("not known at its join", &|rewriter, it| {
        let terms = rewriter.terms();
        let mut all = (0..terms.count()).map(|it| terms.whole(TermId::new(it)));
        let later = all.find(|&it| matches!(terms.head(it), Head::Outcome(_))).unwrap();
        it.guards.insert(it.facts[0], rewriter.atom(later));
    });
    is_refused("a definition is guarded", &|rewriter, it| {
        let Goal::Refines(phi, value) = it.facts[0] else { panic!("the fact is no equation") };
        it.definitions.insert(phi.term(), value);
        it.guards.insert(Goal::Refines(rewriter.terms().whole(phi.term()), value), Lanes::NONE);
    });
    is_refused("masks differ", &|_, it| {
        it.equal_masks.extend(it.guards.keys().filter(|it| matches!(it, Goal::Refines(..))))
    });
    assert!(refusal(|rewriter, _| rewriter.execution.lanes.is_spent = true).is_some());
}

#[test]
fn only_a_lanewise_operation_may_have_other_inputs_in_the_lanes_that_are_off() {
    for is_lanewise in [false, true] {
        let pair = pair(|pair, is_after, [mask, x, y, result]| {
            let f = pair.pure("f");
            let f = if is_lanewise { pair.lanewise(f) } else { f };
            is_after.then(|| pair.blend(x, mask, x, y));
            pair.apply(f, &[result], &[x]);
            finish(pair, mask, result);
        });
        assert_eq!(matches!(pair.check(), Outcome::Proved(_)), is_lanewise);
    }
}

/// One choice of the mask cannot make a blend give each of its arms.
#[test]
fn nothing_is_proved_through_an_undefined_mask() {
    let pair = pair(|pair, is_after, [mask, x, y, undefined]| {
        let (blended, ret) = (pair.variable(8), pair.effect("ret"));
        pair.blend(blended, if is_after { mask } else { undefined }, x, y);
        pair.branch(ret, &if is_after { [x, blended] } else { [blended; 2] }, &[]);
    });
    assert!(matches!(pair.check(), Outcome::Unknown { .. }));
}
