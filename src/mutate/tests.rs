use super::trial::{Observer, Oddity, Trial, proved_listing};
use super::*;
use crate::{Case, Generator, allocate};
use quickcheck::{Gen, QuickCheck, TestResult};
use rand::seq::SliceRandom;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regproof_verify::{BlockId, PReg, check, check_against, parse_target};

struct NoContradiction;

impl Observer for NoContradiction {
    fn advance(&self, _: u64) {}

    fn notice(&self, oddity: Oddity) {
        assert!(!oddity.is_contradiction, "{}\n{}", oddity.note, oddity.text);
    }
}

#[test]
fn the_judges_agree_on_mutants_that_mostly_get_past_the_rules() {
    let trial = Trial { seed: 1, mutants: 3000, size: None, edits_only: false, pairs: false };
    let report = trial.run(1, &NoContradiction);
    let total = report.total();
    assert_eq!((total.mutants, total.contradictions, report.unproved), (3000, 0, 0));
    assert!(total.past_rules >= 1500 && total.proved >= 300 && total.wrong >= 300, "{total:?}");
    assert_eq!(report.by_mutation.len(), MUTATIONS.len());
}

#[test]
fn the_judges_agree_on_pairs_and_new_blocks_keep_a_pair_right() {
    let trial = Trial { seed: 3, mutants: 1000, size: Some(20), edits_only: false, pairs: true };
    let report = trial.run(1, &NoContradiction);
    let total = report.total();
    assert!(total.mutants == 1000 && total.proved >= 200 && total.wrong >= 200, "{total:?}");
    assert!(total.unknown < 60 && report.unpaired < report.listings, "{report:?}");
    assert!(["split-block", "duplicate-block"].iter().all(|it| report.by_mutation[it].proved > 0));
}

#[test]
fn edits_only_has_three_mutations_and_threads_change_nothing() {
    let trial = Trial { seed: 2, mutants: 600, size: Some(20), edits_only: true, pairs: false };
    let report = trial.run(1, &NoContradiction);
    assert!(report.by_mutation.keys().eq(&["drop-edit", "move-edit", "redirect-edit"]));
    assert_eq!(report, trial.run(2, &NoContradiction));
}

/// A machine on which any order of the indices 0 to 5, in every kind of register, is as good.
const SYMMETRIC: &str = "target symmetric {
  reg r0..r5 : 64
  reg w0..w5 = r0..r5[0:32] zeroing
  reg b0..b5 = r0..r5[0:8]
  reg v0..v5 : 128
  reg sp zero flags : 64
  class gpr = r0..r5 zero
  class word = w0..w5
  class byte = b0..b5
  class vec = v0..v5
  stable sp
  constant zero = 0
  unallocatable flags
}";

/// Checks that `change` leaves the verdict on a listing, and on some mutants of it, as it was.
fn keeps_verdicts(
    generator: &Generator,
    seed: u64,
    change: fn(&Target, &mut Function, &mut ChaCha8Rng),
) -> TestResult {
    let Case { target, function } = generator.seeded(seed);
    let allocators = allocate::ours();
    let allocator = &allocators[(seed % allocators.len() as u64) as usize];
    let Some(listing) = proved_listing(&**allocator, &target, &function) else {
        return TestResult::error("the listing is not proved");
    };
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut bytes = [0; 512];
    random.fill_bytes(&mut bytes);
    let (mutator, bytes) = (Mutator::new(&target, &listing), &mut Unstructured::new(&bytes));
    let mutants = (0..6).filter_map(|_| mutator.mutant(bytes)).map(|mutant| mutant.listing);
    for before in mutants.chain([listing.clone()]) {
        let mut after = before.clone();
        change(&target, &mut after, &mut random);
        let was = check_against(&target, &function, &before).unwrap();
        let is = check(&target, &after).unwrap();
        if was.name() != is.name() {
            let (before, after) = (before.display(&target), after.display(&target));
            return TestResult::error(format!("{was:?}\n{before}\n{is:?}\n{after}"));
        }
    }
    TestResult::passed()
}

fn holds(property: fn(u64) -> TestResult) {
    QuickCheck::new().rng(Gen::from_size_and_seed(100, 7)).tests(150).quickcheck(property);
}

fn rename_registers(target: &Target, listing: &mut Function, random: &mut ChaCha8Rng) {
    let mut order = [0, 1, 2, 3, 4, 5];
    order.shuffle(random);
    let rename = |reg: &mut PReg| {
        if reg.index() < 24 {
            *reg = PReg::new(reg.index() / 6 * 6 + order[reg.index() % 6]);
        }
    };
    let relocate = |place: &mut Location| {
        if let Some(mut reg) = place.register() {
            rename(&mut reg);
            *place = target.whole(reg).slice(place.bits()).unwrap();
        }
    };
    listing.preserves.iter_mut().for_each(rename);
    listing.vregs.iter_mut().filter_map(|vreg| vreg.pinned.as_mut()).for_each(rename);
    listing.reserved.iter_mut().for_each(relocate);
    listing.params.iter_mut().for_each(|param| relocate(&mut param.location));
    for inst in listing.insts_mut() {
        inst.clobbers.iter_mut().chain(&mut inst.roots).for_each(relocate);
        for operand in inst.operands_mut() {
            operand.location_mut().into_iter().for_each(relocate);
            match operand {
                Operand::Physical(reg) => rename(reg),
                Operand::Virtual(it) => it.constraints.fixed.iter_mut().for_each(relocate),
                _ => {}
            }
        }
    }
}

#[test]
fn renaming_registers_changes_no_verdict() {
    holds(|seed| {
        // A pressure limit tells registers apart by their position.
        let features = crate::Features::all().without(crate::Feature::PressureLimits);
        let generator =
            Generator::new().features(features).target(parse_target(SYMMETRIC).unwrap());
        keeps_verdicts(&generator, seed, rename_registers)
    });
}

fn reorder_blocks(_: &Target, listing: &mut Function, random: &mut ChaCha8Rng) {
    let mut positions: Vec<BlockId> = listing.block_ids().collect();
    positions[1 + usize::from(listing.has_several_entries())..].shuffle(random);
    for (mut block, &position) in listing.blocks.clone().into_iter().zip(&positions) {
        block.edges.iter_mut().for_each(|edge| edge.to = positions[edge.to.index()]);
        listing[position] = block;
    }
    // Entries are numbered by their order.
    if listing.has_several_entries() {
        let edges = &mut listing[Function::ENTRY].edges;
        let blocks: Vec<BlockId> = edges.iter().map(|edge| edge.to).collect();
        edges.sort_by_key(|edge| edge.to);
        for param in &mut listing.params {
            param.entry = blocks.iter().filter(|&&other| other < blocks[param.entry]).count();
        }
    }
}

#[test]
fn reordering_blocks_changes_no_verdict() {
    holds(|seed| keeps_verdicts(&Generator::new(), seed, reorder_blocks));
}
