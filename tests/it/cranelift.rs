//! `cranelift`, and Cranelift in a campaign.

use crate::sandbox::{REGPROOF, ROOT, Ran, Sandbox};
use serde_json::Value;

const TRY_CALL: &str = include_str!("../cranelift/try-call.clif");
const PLAIN: &str = "function %f(i64) -> i64 {\nblock0(v0: i64):\n    return v0\n}\n";

fn cranelift(sandbox: &Sandbox, file: &str, flags: &str) -> Ran {
    sandbox.run(&format!("cranelift '{ROOT}/tests/cranelift/{file}' {flags}"))
}

fn column(ran: &Ran, field: &str) -> Vec<String> {
    ran.rows().iter().map(|row| row[field].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_case_has_its_verdict_with_each_algorithm() {
    let cases = [
        ("try-call.clif", ["proved", "proved"], 0),
        ("exchange-equal-halves.clif", ["wrong", "proved"], 1),
        ("result-passed-twice.clif", ["proved", "wrong"], 1),
    ];
    for (file, verdicts, status) in cases {
        let ran = cranelift(&Sandbox::new(), file, "--json").exits(status);
        assert_eq!(column(&ran, "algorithm"), ["backtracking", "single_pass"]);
        assert_eq!(column(&ran, "verdict"), verdicts, "{file}");
    }
}

#[test]
fn a_wrong_allocation_is_told_in_cranelifts_words_and_its_listing_fails_alike() {
    let (sandbox, file) = (Sandbox::new(), "exchange-equal-halves.clif");
    let told = cranelift(&sandbox, file, "--algorithm ion").exits(1);
    told.says("%f [x86_64, backtracking]: wrong")
        .says(" >   inst1: atomically")
        .says("+ rbx = move rcx");
    let row = cranelift(&sandbox, file, "--algorithm ion --json --emit out").exits(1).json();
    let listed = sandbox.run("check --json out/_f-1.rp").exits(1).json();
    assert_eq!([&row["rule"], &row["line"]], [&listed["rule"], &listed["line"]]);
    assert!(row["message"].as_str().unwrap().contains(row["witness"]["found"].as_str().unwrap()));
}

#[test]
fn a_verdict_says_that_emission_is_not_judged() {
    let sandbox = Sandbox::new();
    cranelift(&sandbox, "try-call.clif", "").says("2 proved; judged: regalloc; not judged: emit");
    cranelift(&sandbox, "try-call.clif", "--strict").exits(3);
    cranelift(&sandbox, "try-call.clif", "--strict --passes regalloc").exits(0);
    cranelift(&sandbox, "try-call.clif", "--passes emit").complains("only `regalloc`");
}

#[test]
fn wasm_is_proved_on_four_targets_with_both_algorithms() {
    let sandbox = Sandbox::new();
    let ran = cranelift(&sandbox, "features.wat", "--json").exits(0);
    let mut targets = column(&ran, "target");
    assert_eq!(targets.len(), 3 * 4 * 2);
    targets.dedup();
    assert_eq!(targets, ["x86_64", "aarch64", "riscv64", "s390x"]);
    assert_eq!(ran.json()["function"], "wasm[0]::function[2]::again");

    let module = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x0a\x04\x01\x02\0\x0b";
    let component = [&b"\0asm\x0d\0\x01\0\x01"[..], &[module.len() as u8], module].concat();
    for binary in [&module[..], &component] {
        sandbox.write("a.wasm", binary);
        sandbox.run("cranelift a.wasm --target s390x,arm64").exits(0).says("4 proved");
        sandbox.write("a.wasm", &binary[..binary.len() - 2]);
        sandbox.run("cranelift a.wasm").complains("a.wasm: Cranelift reported an error");
    }
}

#[test]
fn a_file_names_its_targets_unless_the_command_does() {
    let sandbox = Sandbox::new();
    let targets = |header: &str, flags: &str| {
        let args = format!("cranelift --json --algorithm single_pass {flags} -");
        column(&sandbox.feed(&args, &format!("{header}{PLAIN}")).exits(0), "target")
    };
    assert_eq!(targets("", "").len(), 4);
    let three = "target s390x\ntarget pulley64\ntarget x86_64\ntarget x86_64 has_avx\n";
    assert_eq!(targets(three, ""), ["x86_64#1", "x86_64#2", "s390x"]);
    assert_eq!(targets(three, "--target riscv64"), ["riscv64"]);
    sandbox.feed("cranelift -", &format!("target pulley64\n{PLAIN}")).complains("with --target");
}

#[test]
fn settings_go_over_those_of_the_file() {
    let (sandbox, file) = (Sandbox::new(), "result-passed-twice.clif");
    cranelift(&sandbox, file, "--set enable_multi_ret_implicit_sret=false")
        .complains("Too many return values");
    cranelift(&sandbox, file, "--set has_avx --algorithm backtracking").exits(0);
    cranelift(&sandbox, file, "--set has_wings").complains("has_wings");
}

#[test]
fn a_bad_file_or_function_is_named_once_and_hides_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write("windows.clif", format!("\u{feff}{}", TRY_CALL.replace('\n', "\r\n")));
    sandbox.write("typo.clif", PLAIN.replace("return", "retrun"));
    sandbox.write("empty.clif", "");
    let mistyped = PLAIN.replace("%f", "%g").replace("-> i64", "-> i32");
    sandbox.write("half.clif", format!("target aarch64\n{mistyped}{PLAIN}"));
    let ran = sandbox.run("cranelift typo.clif missing.clif empty.clif half.clif windows.clif");
    assert_eq!(ran.err.matches("retrun").count(), 1, "{}", ran.err);
    let ran = ran.complains("missing.clif: ").complains("empty.clif: it has no function");
    ran.complains("half.clif: %g [aarch64, backtracking]: ").says("4 proved");
}

#[test]
fn without_cargo_the_first_use_says_what_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.clif", PLAIN);
    let mut command = sandbox.program(REGPROOF, "cranelift a.clif");
    command.env("REGPROOF_CACHE", sandbox.path("cache")).env("CARGO", sandbox.path("none"));
    Ran::from(command.output().unwrap()).complains("install Rust");
}

/// Runs a campaign, and gives what `cranelift` says of the CLIF that is saved with its wrong code.
fn found(flags: &str, algorithm: &str) -> Ran {
    let sandbox = Sandbox::new();
    let summary =
        sandbox.run(&format!("fuzz --seed 1 --timeout 60 --json {flags}")).exits(1).json();
    let wrong = summary["findings"].as_array().unwrap().iter().find(|it| it["kind"] == "wrong");
    let file = wrong.and_then(|it| it["file"].as_str()).unwrap();
    sandbox.run(&format!("replay --timeout 60 {file}")).exits(1);
    sandbox
        .run(&format!("cranelift --algorithm {algorithm} {}", file.replace(".rp", ".clif")))
        .exits(1)
}

#[test]
fn a_campaign_finds_the_exchange_of_equal_halves() {
    found("--allocator cranelift --target x86_64 --cases 400", "backtracking").says("atomically");
}

#[test]
fn a_campaign_finds_the_result_that_is_passed_twice() {
    found("--allocator cranelift-single-pass --cases 300", "single_pass").says("catch [");
}

#[test]
fn generated_wasm_is_compiled_and_proved() {
    let args = "fuzz --allocator cranelift-wasm --cases 20 --seed 1 --timeout 60 --json";
    let tally: Value = Sandbox::new().run(args).exits(0).json()["allocators"][0].take();
    assert!(tally["proved"].as_u64() >= Some(18) && tally["loads"].as_u64() > Some(0), "{tally}");
}
