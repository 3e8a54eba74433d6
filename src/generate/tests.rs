//! What the generator promises, checked on many seeds.

use super::*;
use crate::Feature;
use quickcheck::{Gen, QuickCheck};
use regproof_verify::{Inst, Known, Operand, VirtualOperand, parse, validate};
use std::collections::BTreeMap;

fn latest() -> Generator {
    Generator::new().features(Features::latest())
}

fn instructions(case: &Case) -> usize {
    case.function.insts().count()
}

fn assert_valid_within(case: &Case, allowed: Features) -> Features {
    if let Err(error) = validate(&case.target, &case.function) {
        panic!("{error}\n{case}");
    }
    let found = Features::of(&case.target, &case.function);
    let extra: Vec<Feature> = found.iter().filter(|&feature| !allowed.has(feature)).collect();
    assert!(extra.is_empty(), "{extra:?} in\n{case}");
    found
}

#[test]
fn every_feature_occurs_and_every_case_is_valid() {
    let (generator, cases) = (latest(), 3000);
    let mut counts: BTreeMap<Feature, u64> =
        Feature::ALL.iter().map(|&feature| (feature, 0)).collect();
    let mut total = 0;
    for seed in 0..cases {
        let case = generator.seeded(seed);
        total += instructions(&case) as u64;
        for feature in assert_valid_within(&case, Features::latest()).iter() {
            *counts.entry(feature).or_default() += 1;
        }
    }
    counts.retain(|_, &mut count| count < cases / 100);
    assert!(counts.is_empty(), "in under 1% of cases: {counts:?}");
    assert!((25..=35).contains(&(total / cases)), "the mean size is {}", total / cases);
}

#[test]
fn a_feature_that_is_ruled_out_never_occurs() {
    for (index, &feature) in (0..).zip(Feature::ALL) {
        let allowed = Features::latest().without(feature);
        let generator = Generator::new().features(allowed);
        for seed in 0..150 {
            assert_valid_within(&generator.seeded(index << 16 | seed), allowed);
        }
    }
}

#[test]
fn any_set_of_features_is_kept_to() {
    let mut stream = ChaCha8Rng::seed_from_u64(0);
    for seed in 0..3000 {
        let percent = [0, 30, 60, 90][seed as usize % 4];
        let allowed = Feature::ALL.iter().copied().filter(|_| stream.next_u32() % 100 < percent);
        let allowed = allowed.collect();
        assert_valid_within(&Generator::new().features(allowed).seeded(seed), allowed);
    }
}

#[test]
fn short_and_monotonous_bytes_give_valid_cases() {
    for fill in 0..=255 {
        for len in [0, 1, 70, 200, 20_000] {
            let case = latest().generate(&mut Unstructured::new(&vec![fill; len]));
            assert_valid_within(&case, Features::latest());
        }
    }
}

#[test]
fn the_size_is_about_what_was_asked_for() {
    for (size, seeds) in [(100, 200), (20_000, 6)] {
        for seed in 0..seeds {
            let case = latest().size(size).seeded(seed);
            assert_valid_within(&case, Features::latest());
            let found = instructions(&case);
            assert!(
                (size * 3 / 4..size * 2 + 100).contains(&found),
                "{found} for {size}, seed {seed}"
            );
        }
    }
}

#[test]
fn a_generated_function_prints_and_parses_back_to_the_same_text() {
    fn round_trips(seed: u64) {
        let case = latest().seeded(seed);
        let text = case.to_string();
        let mut file = parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let read = Case::new(file.target, file.functions.remove(0));
        let names = |it: &Case| Features::of(&it.target, &it.function).iter().collect::<Vec<_>>();
        assert_eq!(names(&read), names(&case), "{text}");
        assert_eq!(read.to_string(), text);
    }
    let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).tests(1000);
    check.quickcheck(round_trips as fn(u64));
}

/// A change to the generator or to a built-in target changes this hash; a change of machine must
/// not.
#[test]
fn a_seed_gives_the_same_case_on_every_machine() {
    let text: String = (0..200).map(|seed| latest().seeded(seed).to_string()).collect();
    let fnv = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325, fnv);
    assert_eq!(hash, 0x81fb_3f2d_8a34_e9ee, "{hash:#x}");
}

fn vregs(operands: &[Operand]) -> impl Iterator<Item = &VirtualOperand> {
    operands.iter().filter_map(Operand::as_virtual)
}

fn tied_inputs(inst: &Inst) -> impl Iterator<Item = &VirtualOperand> {
    let ties = vregs(&inst.results).filter_map(|result| result.constraints.tied);
    ties.filter_map(|index| inst.inputs[usize::from(index)].as_virtual())
}

fn is_clobbered(inst: &Inst, operand: &VirtualOperand) -> bool {
    operand.constraints.fixed.is_some_and(|fixed| inst.clobbers.contains(&fixed))
}

fn has_late_input(inst: &Inst) -> bool {
    vregs(&inst.inputs).any(|input| input.constraints.late)
}

#[test]
fn constraints_meet_on_instructions_and_on_branches() {
    type Shape = (&'static str, fn(&Inst) -> bool);
    let shapes: [Shape; 9] = [
        ("tied to fixed", |i| tied_inputs(i).any(|v| v.constraints.fixed.is_some())),
        ("tied to the frame", |i| tied_inputs(i).any(|v| v.constraints.stack)),
        ("tied beside late", |i| tied_inputs(i).next().is_some() && has_late_input(i)),
        ("fixed input clobbered", |i| vregs(&i.inputs).any(|v| is_clobbered(i, v))),
        ("fixed result clobbered", |i| vregs(&i.results).any(|v| is_clobbered(i, v))),
        ("early beside late", |i| {
            vregs(&i.results).any(|v| v.constraints.early) && has_late_input(i)
        }),
        ("late and fixed", |i| {
            vregs(&i.inputs).any(|v| v.constraints.late && v.constraints.fixed.is_some())
        }),
        ("partial result", |i| vregs(&i.results).any(|v| v.bits.is_some())),
        ("one vreg in two fixed places", |i| {
            let fixed = || vregs(&i.inputs).filter_map(|v| Some((v.vreg, v.constraints.fixed?)));
            fixed().any(|(a, here)| fixed().any(|(b, there)| a == b && here != there))
        }),
    ];
    let mut missing: Vec<(Shape, bool)> =
        shapes.into_iter().flat_map(|shape| [(shape, false), (shape, true)]).collect();
    let mut opcodes = Known::ALL.to_vec();
    for seed in 0..5000 {
        let function = latest().seeded(seed).function;
        for (site, inst) in function.insts() {
            let block = &function[site.block];
            let branches = site.index + 1 == block.insts.len() && !block.edges.is_empty();
            missing.retain(|&((_, matches), on_branch)| on_branch != branches || !matches(inst));
            opcodes.retain(|&known| inst.opcode.known() != Some(known));
        }
    }
    let missing: Vec<_> = missing.iter().map(|&((name, _), on_branch)| (name, on_branch)).collect();
    assert_eq!((missing, opcodes), (vec![], vec![]));
}

#[test]
fn nothing_is_required_beyond_a_limit() {
    let generator = latest().random_target();
    for seed in 0..3000 {
        let case = generator.seeded(seed);
        let (target, function) = (&case.target, &case.function);
        let beyond = function.limits.iter().flat_map(|&limit| target.beyond_limit(limit));
        let beyond = units::RegUnits::of(target, beyond);
        let operands = function.insts().flat_map(|(_, inst)| inst.operands());
        let required = operands.filter_map(|operand| match operand {
            Operand::Physical(reg) => Some(*reg).filter(|&reg| {
                !target[reg].is_reserved()
                    && !function.stable.contains(&reg)
                    && !function.reserved.contains(&target.whole(reg))
            }),
            _ => operand.as_virtual()?.constraints.fixed?.register(),
        });
        let pinned = function.vregs.iter().filter_map(|vreg| vreg.pinned);
        for reg in required.chain(pinned).chain(function.preserves.iter().copied()) {
            assert!(!beyond.overlaps(target[reg].written()), "{} in\n{case}", target[reg].name());
        }
    }
}
