//! What a known finding lets through the gate: its own bug, and no other.

use crate::sandbox::{ROOT, Ran, Sandbox, faulty};

fn gate(sandbox: &Sandbox, faults: &str, options: &str) -> Ran {
    // Each crash and each malformed reply starts a new Python, so those get the fewest cases that will do.
    let extent = if faults.contains("-if-branches") {
        "--cases 4 --size 4 --seed 3"
    } else {
        "--cases 20 --size 8"
    };
    sandbox
        .run(&format!("gate {} {extent} --target riscv64 --min-proved 0 {options}", faulty(faults)))
}

#[test]
fn a_bare_wrong_value_covers_no_other_bug() {
    let sandbox = Sandbox::new();
    gate(&sandbox, "second-store", "--out known --json").exits(1).says("slots.py wrong value\"");
    let report = gate(&sandbox, "second-store", "--known known --json").exits(0).json();
    let checks = report["checks"].as_array().unwrap();
    let took: u64 = checks.iter().filter_map(|check| check["took"].as_u64()).sum();
    assert!(took > 0 && report["proved"] == 20 - took, "{report}");
    gate(&sandbox, "second-store", "--known known").says(&format!("(took {took} generated cases)"));
    assert_eq!(sandbox.list("findings"), [""; 0]);
    for other in ["edges", "parameters", "second-load", "tied-store"] {
        gate(&sandbox, &format!("second-store {other}"), "--known known").exits(1);
    }
}

#[test]
fn nor_does_a_crash_a_refusal_or_a_malformed_reply() {
    for deed in ["crash", "refuse", "garbage"] {
        let (sandbox, own) = (Sandbox::new(), format!("{deed}-if-branches"));
        gate(&sandbox, &own, "--out known").exits(1);
        gate(&sandbox, &own, "--known known").exits(0);
        gate(&sandbox, &format!("{own} {deed}-if-tied"), "--known known").exits(1);
    }
}

#[test]
fn a_known_case_that_fails_in_a_new_way_is_no_longer_known() {
    let known = format!("--known '{ROOT}/tests/it/released/second-store.rp'");
    let args = format!("gate {} --cases 0 {known}", faulty("garbage-if-always"));
    Sandbox::new().run(&args).exits(1).says("no longer fails as its file");
}

#[test]
fn findings_of_the_first_release_cover_their_own_bugs() {
    for fault in ["second-store", "break-off-if-tied"] {
        let known = format!("--known '{ROOT}/tests/it/released/{fault}.rp'");
        gate(&Sandbox::new(), fault, &known).exits(0);
        gate(&Sandbox::new(), &format!("{fault} edges"), &known).exits(1);
    }
}

#[test]
fn a_run_never_makes_its_own_findings_known() {
    let sandbox = Sandbox::new();
    gate(&sandbox, "refuse-if-tied", "").exits(1);
    let again = |options| gate(&sandbox, "refuse-if-tied edges", options);
    for options in ["--known findings", "--known ./findings/", "--known . --out findings/a"] {
        again(options).exits(1).says("unaccepted");
    }
    again("--known findings").exits(1);
    again("--known findings --known findings/unaccepted").exits(0);
}
