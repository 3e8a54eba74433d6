use super::Coloring;
use crate::allocate::EVENTS;
use crate::allocate::trial::{COALESCIBLE, Trial, check_assignments};

#[test]
fn assignments_keep_the_contract_and_every_path_is_taken() {
    let stats = check_assignments(Coloring);
    for event in EVENTS.iter().filter(|event| event.starts_with("coloring-")) {
        assert!(stats.get(event) > 0, "{event}");
    }
}

#[test]
fn copies_ties_and_block_arguments_are_coalesced() {
    let trial = Trial::of(Coloring, COALESCIBLE);
    assert_eq!((trial.inserted(), trial.stats.get("coloring-coalesce")), (0, 3));
}

/// By degree, `%once` has three neighbours and four colours, and so would never be the one spilled.
#[test]
fn a_pair_weighs_two_on_a_single_register() {
    let trial = Trial::of(
        Coloring,
        "fn f() {
        entry:
          %once:gpr = load
          %p:pair = load
          %q:pair = load
          jump -> loop
        loop:
          br %p, %q -> loop, done
        done:
          ret %once
        }",
    );
    assert_eq!(trial.spill_code(), ["entry", "done"]);
    assert_eq!(trial.stats.get("coloring-rebuild"), 1);
}

#[test]
fn the_value_that_no_loop_uses_is_spilled() {
    let trial = Trial::of(
        Coloring,
        "fn f(%used:two(r0), %passing:two(r1)) {
        entry:
          use %passing
          use %passing
          jump -> loop
        loop:
          %t:two = load
          br %t, %used -> loop, done
        done:
          ret %passing
        }",
    );
    assert_eq!(trial.spill_code(), ["entry", "done"]);
}

#[test]
fn constants_and_copies_cross_a_call_without_slots_of_their_own() {
    let trial = Trial::of(
        Coloring,
        "fn f(%x:gpr(r0)) {
        entry:
          %nought:gpr = copy $zero
          %seven:gpr = imm 7
          %same:gpr = copy %x
          call clobbers(r0..r3)
          use %nought, %seven, %same
          ret %x
        }",
    );
    let stores = trial.listing.insts().flat_map(|(_, inst)| &inst.results);
    assert_eq!(stores.filter_map(|result| result.location()).filter(|at| at.is_frame()).count(), 1);
    assert!(trial.stats.get("constant-join") > 0);
}
