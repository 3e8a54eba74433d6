//! Findings are not lost on their way to the disk, nor misread on their way back.

use crate::sandbox::{ROOT, Sandbox, faulty};

const CAMPAIGN: &str = "--cases 10 --size 6 --seed 1 --target riscv64";

#[test]
fn a_stored_finding_is_never_changed_and_never_saved_twice() {
    let sandbox = Sandbox::new();
    let fuzz =
        |faults| sandbox.run(&format!("fuzz {} {CAMPAIGN} --json", faulty(faults))).exits(1).json();
    let first = fuzz("second-store")["findings"][0].take();
    let file = first["file"].as_str().unwrap();
    let edited = sandbox.read(file).replace("expected: proved", "expected: wrong, for now");
    sandbox.write(file, &edited);
    let names = sandbox.list("findings");
    fuzz("second-store");
    assert_eq!(sandbox.list("findings"), names);
    let second = fuzz("second-load")["findings"][0].take();
    assert!(second["signature"] == first["signature"] && second["file"] != first["file"]);
    assert_eq!(sandbox.read(file), edited);

    sandbox.write(file, "something else");
    assert_ne!(fuzz("second-store")["findings"][0]["file"], file);
    assert_eq!(sandbox.read(file), "something else");
}

#[test]
fn outputs_are_checked_before_any_work() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    for args in [
        "fuzz --out file/a",
        "gate --out file",
        "gate --junit file/a.xml",
        "gate --junit .",
        "reduce f.rp --out file/a.rp",
    ] {
        let flag = args.split(' ').find(|word| word.starts_with("--")).unwrap();
        sandbox.run(&format!("{args} --command ./never-started")).complains(flag);
    }
    sandbox.run("gate --cases 1 --junit a/b/gate.xml").exits(0);
    assert!(sandbox.read("a/b/gate.xml").contains("failures=\"0\""));
}

#[test]
fn text_is_never_taken_for_a_fuzzers_bytes() {
    let sandbox = Sandbox::new();
    let finding = sandbox.read(format!("{ROOT}/corpus/finding-format-1.rp"));
    let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let texts = [
        format!("```text\n{finding}```\n").into_bytes(),
        wide(&format!("\u{feff}{finding}")),
        wide(&finding),
        sandbox.read(format!("{ROOT}/tests/llvm/asm-goto.ll")).into_bytes(),
        [b"caf\xe9\n", finding.as_bytes()].concat(),
    ];
    for name in ["bug", "bug.txt", "crash-1", "crash-1.md"] {
        for text in &texts {
            sandbox.write(name, text);
            assert_eq!(sandbox.run(&format!("replay {name}")).complains(name).out, "");
        }
        sandbox.write(name, &finding);
        sandbox.run(&format!("replay {name}")).exits(1).says("regalloc2-fastalloc: wrong");
    }
    sandbox.write("crash-2", "ab\n");
    sandbox.run("replay crash-2").exits(0);
}

#[test]
fn a_wrong_listing_is_reduced_to_the_fault_that_it_shows() {
    let sandbox = Sandbox::new();
    let listing = "target riscv64\nfn f() frame[0:0] {\nb:\n%a:gpr@a0, %b:gpr@a1 = op\n+ a2 = copy a1\n\
        op %a@a0\nop clobbers(a1)\nop %a@a0, %b@a1\nret\n}";
    let small = sandbox.feed("reduce -", listing).exits(0).says("clobbers").out;
    assert!(small.len() < listing.len() && !small.contains("copy"), "{small}");
    sandbox.feed("check -", &small).exits(1).says("clobber");
    sandbox.feed("reduce -", &listing.replace("clobbers(a1)", "")).complains("no listing is wrong");
}
