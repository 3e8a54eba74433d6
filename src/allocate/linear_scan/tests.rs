use super::LinearScan;
use crate::allocate::EVENTS;
use crate::allocate::trial::{COALESCIBLE, Trial, check_assignments};

#[test]
fn assignments_keep_the_contract_and_every_path_is_taken() {
    let stats = check_assignments(LinearScan);
    for event in EVENTS.iter().filter(|event| event.starts_with("linear-scan-")) {
        assert!(stats.get(event) > 0, "{event}");
    }
}

#[test]
fn hints_remove_copies_ties_and_block_arguments() {
    let trial = Trial::of(LinearScan, COALESCIBLE);
    assert_eq!(trial.inserted(), 0);
}

#[test]
fn a_hole_in_one_interval_holds_another() {
    let trial = Trial::of(
        LinearScan,
        "fn f(%a:two(r0), %b:two(r1)) {
        entry:
          use %a
          %c:two = load
          use %c
          %a = load
          ret %a, %b
        }",
    );
    assert_eq!((trial.inserted(), trial.stats.get("linear-scan-hole-filled")), (0, 1));
}

#[test]
fn the_value_that_is_needed_last_is_evicted_and_gets_a_second_chance() {
    let trial = Trial::of(
        LinearScan,
        "fn f(%late:two(r0), %soon:two(r1)) {
        entry:
          %new:two = load
          use %new, %soon
          use %late
          other
          ret %late
        }",
    );
    assert_eq!(trial.stats.get("linear-scan-eviction"), 1);
    assert_eq!(trial.spill_code().len(), 2);
}

#[test]
fn spills_and_reloads_are_moved_out_of_a_loop() {
    let trial = Trial::of(
        LinearScan,
        "fn f(%used:two(r0), %passing:two(r1)) {
        entry:
          call clobbers(r0 r1)
          use %passing
          jump -> loop
        loop:
          %t:two = load
          use %t, %used
          br -> loop, done
        done:
          ret %passing
        }",
    );
    let places = trial.spill_code();
    assert!(!places.iter().any(|place| place == "loop" || place == "loop->loop"), "{places:?}");
}

#[test]
fn a_value_keeps_its_register_past_the_lookahead() {
    let filler = "%t:two = load\nuse %t\n".repeat(800);
    let trial = Trial::of(LinearScan, &format!("fn f(%x:two(r1)) {{\nentry:\n{filler}ret %x\n}}"));
    assert!(trial.stats.get("linear-scan-split") > 0);
    assert_eq!(trial.inserted(), 0);
}
