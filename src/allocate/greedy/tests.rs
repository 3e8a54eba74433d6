use super::*;
use crate::allocate::spill_all::SpillAll;
use crate::allocate::{EVENTS, Pipeline};
use crate::subject::Cost;
use crate::{Allocator, Case, Features, Generator, adapters};
use regproof_verify::{Function, Inst, Site, Status, Target, Verdict, check_against, parse};
use std::panic::{AssertUnwindSafe, catch_unwind};

const TARGET: &str = "target toy {
  reg r0..r2 sp zero : 64
  reg flags : 8
  reg w0..w2 = r0..r2[0:32]
  class gpr = r0..r2 zero
  class word = w0..w2
  stable sp
  constant zero = 0
  unallocatable flags
}
";

fn proved(
    allocator: &dyn Allocator,
    target: &Target,
    function: &Function,
    stats: &mut Stats,
) -> Function {
    let listing = allocator.allocate(target, function, stats).unwrap();
    let verdict = check_against(target, function, &listing).unwrap();
    assert!(
        matches!(verdict, Verdict::Proved(_)),
        "{verdict:?}\n{}{}",
        target.header(),
        listing.display(target)
    );
    listing
}

fn touches_frame(inst: &Inst) -> bool {
    inst.status == Status::Inserted
        && inst.operands().any(|o| o.location().is_some_and(|at| at.is_frame()))
}

/// A proved allocation for the toy target.
struct Outcome {
    listing: Function,
    stats: Stats,
}

impl Outcome {
    fn of(function: &str) -> Self {
        let file = parse(&format!("{TARGET}{function}")).unwrap();
        let mut stats = Stats::default();
        let listing = proved(&Pipeline(Greedy, None), &file.target, &file.functions[0], &mut stats);
        Self { listing, stats }
    }

    fn inserted(&self) -> impl Iterator<Item = (Site, &Inst)> {
        self.listing.insts().filter(|(_, inst)| inst.status == Status::Inserted)
    }

    /// The label of the block that each load and store is in; those on edges are left out.
    fn blocks_with_spill_code(&self) -> Vec<&str> {
        let in_blocks =
            self.inserted().filter(|(site, inst)| site.edge.is_none() && touches_frame(inst));
        in_blocks.map(|(site, _)| &*self.listing[site.block].label).collect()
    }
}

#[test]
fn copies_ties_and_block_arguments_cost_no_move() {
    let outcome = Outcome::of(
        "fn f(%n:gpr(r1)) {
        entry:
          %m:gpr = copy %n
          jump -> loop(%m)
        loop(%i:gpr):
          %j:gpr(tied 0) = sub %i, 1
          br %j -> loop(%j), done
        done:
          ret %j(r1)
        }",
    );
    assert_eq!(outcome.inserted().count(), 0);
}

#[test]
fn a_value_that_a_call_clobbers_still_has_a_register_in_the_loop() {
    let outcome = Outcome::of(
        "fn f(%x:gpr(r0)) {
        entry:
          call clobbers(r0 r1 r2)
          jump -> loop
        loop:
          use %x
          br -> loop, done
        done:
          call clobbers(r0 r1 r2)
          ret %x
        }",
    );
    assert_eq!(outcome.stats.get("greedy-region-split"), 1);
    assert!(!outcome.blocks_with_spill_code().contains(&"loop"));
    assert_eq!(outcome.inserted().filter(|(_, inst)| touches_frame(inst)).count(), 3);
}

#[test]
fn values_that_a_loop_uses_evict_those_that_only_pass_through() {
    let outcome = Outcome::of(
        "fn f(%a:gpr(r0), %b:gpr(r1), %c:gpr(r2)) {
        entry:
          jump -> before
        before:
          %x:gpr = load
          %y:gpr = load
          jump -> loop
        loop:
          %z:gpr = load %x, %y
          br %z -> loop, done
        done:
          ret %a, %b, %c
        }",
    );
    assert!(outcome.stats.get("greedy-eviction") >= 3);
    assert!(!outcome.blocks_with_spill_code().contains(&"loop"));
}

#[test]
fn constants_and_addresses_cross_a_call_without_the_frame() {
    let outcome = Outcome::of(
        "fn f() {
        entry:
          %nought:gpr = copy $zero
          %symbol:gpr = imm \"table\"
          %local:gpr = add $sp, 16
          call clobbers(r0 r1 r2)
          ret %nought, %symbol, %local
        }",
    );
    assert!(outcome.blocks_with_spill_code().is_empty());
    assert_eq!(outcome.inserted().count(), 2);
    assert!(outcome.stats.get("constant-join") > 0);
}

#[test]
fn an_instruction_that_clobbers_the_flags_is_not_run_again() {
    let outcome = Outcome::of(
        "fn f() {
        entry:
          %local:gpr = add $sp, 16 clobbers(flags)
          $flags = call clobbers(r0 r1 r2)
          ret %local, $flags
        }",
    );
    assert_eq!(outcome.stats.get("rematerialised"), 0);
    assert_eq!(outcome.blocks_with_spill_code().len(), 2);
}

#[test]
fn only_the_significant_bits_are_stored() {
    let outcome = Outcome::of(
        "fn f(%w:word(w0)) {
        entry:
          %wide:gpr = sext %w
          call clobbers(r0 r1 r2)
          ret %wide
        }",
    );
    let places =
        outcome.inserted().flat_map(|(_, inst)| inst.operands()).filter_map(|o| o.location());
    let widths: Vec<u32> = places.filter(|at| at.is_frame()).map(|at| at.width()).collect();
    assert_eq!(widths, [32, 32]);
}

/// What each allocator's listings cost in all, over functions that every one of them handles.
fn costs<const N: usize>(allocators: [&dyn Allocator; N]) -> [Cost; N] {
    const CASES: u64 = 300;
    let features = allocators.iter().map(|it| it.features());
    let generator =
        Generator::new().features(features.fold(Features::all(), Features::intersection));
    let (mut totals, mut compared) = ([Cost::default(); N], 0);
    for Case { target, function, .. } in (0..CASES).map(|seed| generator.seeded(seed)) {
        // regalloc2 panics on some functions that are within its contract.
        let cost = |allocator: &dyn Allocator| {
            let run = || allocator.allocate(&target, &function, &mut Stats::default());
            Some(Cost::of(&catch_unwind(AssertUnwindSafe(run)).ok()?.ok()?))
        };
        if let Some(costs) = allocators.into_iter().map(cost).collect::<Option<Vec<_>>>() {
            totals.iter_mut().zip(costs).for_each(|(total, cost)| *total += cost);
            compared += 1;
        }
    }
    assert!(compared > CASES * 3 / 4, "only {compared} functions were compared");
    totals
}

#[test]
fn weighted_traffic_is_under_half_of_spill_alls_and_within_a_quarter_of_ions() {
    let adapted = adapters::regalloc2::all();
    let ion = adapted.iter().find(|it| it.name() == "regalloc2-ion").unwrap();
    let totals = costs([&Pipeline(Greedy, None), &Pipeline(SpillAll, None), &**ion]);
    let [greedy, baseline, ion] = totals.map(|cost| cost.weighted.memory());
    assert!(2 * greedy < baseline, "{greedy} against spill-all's {baseline}");
    assert!(4 * greedy <= 5 * ion, "{greedy} against ion's {ion}");
}

/// Unweighted, because in so few functions one deep nest of loops would decide the sum.
#[test]
fn with_every_feature_traffic_is_under_half_of_spill_alls() {
    let totals = costs([&Pipeline(Greedy, None), &Pipeline(SpillAll, None)]);
    let [greedy, baseline] = totals.map(|cost| cost.plain.memory());
    assert!(2 * greedy < baseline, "{greedy} against {baseline}");
}

#[test]
fn random_functions_are_proved_and_take_every_path() {
    let (generator, mut stats) = (Generator::new(), Stats::default());
    for case in (0..400).map(|seed| generator.seeded(seed)) {
        proved(&Pipeline(Greedy, None), &case.target, &case.function, &mut stats);
    }
    let own = EVENTS.iter().filter(|event| event.starts_with("greedy-"));
    for event in own.chain(&["constant-join", "narrow-spill", "rematerialised"]) {
        assert!(stats.get(event) > 0, "{event} never happened");
    }
}
