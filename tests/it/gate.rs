//! `gate`: what passes, what fails, and its reports.

use crate::sandbox::{ROOT, Sandbox, faulty, unruly};
use quick_xml::events::Event;

const CAMPAIGN: &str = "--cases 8 --size 4 --seed 1 --target riscv64";

#[test]
fn the_corpus_ends_as_each_of_its_files_expects() {
    let args = format!("gate --corpus '{ROOT}/corpus' --cases 0 --json");
    let report = Sandbox::new().run(&args).exits(0).json();
    assert!(
        report["checks"].as_array().unwrap().iter().all(|it| it["state"] != "fixed"),
        "{report}"
    );
}

#[test]
fn a_gate_that_checked_nothing_fails() {
    Sandbox::new().run("gate --cases 0").complains("checked nothing");
}

#[test]
fn a_new_finding_fails_a_known_one_passes_and_a_fixed_one_is_reported() {
    let sandbox = Sandbox::new();
    let gate = |how, options| sandbox.run(&format!("gate {} {CAMPAIGN} {options}", unruly(how)));
    gate("refuse", "--out known").exits(1).says("FAILED");
    gate("refuse", "--known known").exits(0).says("0 failed, 2 known");
    gate("no-spills", "--known known").exits(1);
    gate("well", "--known known --github").exits(0).says("::notice file=known/").says("1 fixed");

    let finding = sandbox.read(format!("known/{}", sandbox.list("known")[0]));
    for (expected, status) in [("proved", 1), ("panic", 1), ("refused, for now", 0)] {
        sandbox.write(
            "corpus/case.rp",
            finding.replace("expected: proved", &format!("expected: {expected}")),
        );
        gate("refuse", "").exits(status);
    }
}

#[test]
fn a_failure_that_needs_earlier_cases_fails_and_is_saved_with_them() {
    for (deed, kind) in [("hang", "hang"), ("crash", "panic"), ("forget", "wrong")] {
        let (sandbox, broken) = (Sandbox::new(), faulty(&format!("{deed}-if-fifth")));
        let gate = format!("gate {broken} {CAMPAIGN} --jobs 1 --timeout 2s");
        sandbox.run(&gate).exits(1).says("depends on what came before").says("4 earlier functions");
        let text = sandbox.read(format!("findings/{}", sandbox.list("findings")[0]));
        let replay =
            text.lines().find_map(|line| line.strip_prefix("; replay: regproof ")).unwrap();
        sandbox.run(replay).exits(1).says(&format!("slots.py: {kind}: "));
        sandbox.run(&format!("replay findings {}", faulty(""))).exits(0);
    }
}

#[test]
fn an_allocator_must_get_a_fair_share_of_its_cases_proved() {
    let sandbox = Sandbox::new();
    let gate = |faults, options| {
        sandbox.run(&format!(
            "gate {} --cases 20 --size 4 --jobs 1 --target riscv64 {options}",
            faulty(faults)
        ))
    };
    gate("skip-if-most", "").exits(1).says("--min-proved");
    gate("skip-if-most", "--min-proved 25").exits(0);
    gate("skip-if-fifth", "").exits(0);
    gate("skip-if-fifth", "--min-proved 100").exits(1);
    gate("skip-if-always", "--junit gate.xml").complains("every case unsupported");
    assert!(sandbox.read("gate.xml").contains("<failure"));
    gate("refuse-if-always", "--out known").exits(1);
    gate("refuse-if-always", "--known known").exits(1).says("only 0 of 20");
    let beside = format!("fuzz {} --allocator greedy --cases 5", faulty("skip-if-always"));
    sandbox.run(&beside).complains("every case unsupported");
}

#[test]
fn a_saved_case_that_is_skipped_fails() {
    let sandbox = Sandbox::new();
    let gate =
        |faults, options| sandbox.run(&format!("gate {} {CAMPAIGN} {options}", faulty(faults)));
    gate("refuse-if-tied", "--out saved").exits(1);
    gate("", "--corpus saved").exits(0);
    for options in ["--corpus saved", "--known saved"] {
        gate("skip-if-tied", options).exits(1).says("skipped: not for me").says(" 0 fixed");
    }
    sandbox.write("saved/plain.rp", "target riscv64\nfn f() {\nb:\nret\n}");
    sandbox.run(&format!("replay saved {}", faulty("skip-if-tied"))).complains("its own finding");
    sandbox.write("saved/late.rp", "target riscv64\nfn f() {\nb:\n%a:gpr = op\nret %a(late)\n}");
    gate("", "--corpus saved").exits(1).says("late.rp: slots.py: skipped");
}

#[test]
fn an_allocators_words_stay_text_in_every_report() {
    for (how, words) in [("crash", "<luck> & ideas"), ("garbage", "[2J]]> not JSON")] {
        let sandbox = Sandbox::new();
        let args = format!(
            "gate {} {CAMPAIGN} --github --json --junit gate.xml --out 'a,b:%'",
            unruly(how)
        );
        let ran = sandbox.run(&args).exits(1).says("::error file=a%2Cb%3A%25/");
        assert_eq!((ran.out.lines().count(), &ran.json()["passed"]), (2, &false.into()));
        let xml = sandbox.read("gate.xml");
        assert!(!xml.contains(['\u{1b}']) && !ran.out.contains('\u{1b}') && !xml.contains(words));
        assert!(quick_xml::escape::unescape(&xml).unwrap().contains(words), "{xml}");
        let mut reader = quick_xml::Reader::from_str(&xml);
        let events = std::iter::repeat_with(|| reader.read_event().unwrap());
        let elements =
            events.take_while(|it| *it != Event::Eof).filter(|it| matches!(it, Event::Start(_)));
        assert_eq!(elements.count(), 4, "suites, suite, case and failure: {xml}");
    }
}
