//! `llvm`, and LLVM's allocators in a campaign, on LLVM 22.

use crate::sandbox::{REGPROOF, ROOT, Ran, Sandbox, has};

fn llvm(sandbox: &Sandbox, file: &str, rest: &str) -> Ran {
    sandbox.run(&format!("llvm --llvm-config llvm-config-22 '{ROOT}/tests/llvm/{file}' {rest}"))
}

/// Holds each entry of `cases.tsv` for this version against its verdict.
fn cases(version: &str) {
    let (sandbox, table) = (Sandbox::new(), include_str!("../llvm/cases.tsv"));
    for row in table.lines().skip(1) {
        let [file, wrong, proved, flags] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let command = format!(
            "llvm --llvm-config llvm-config-{version} '{ROOT}/tests/llvm/{file}' -- {flags}"
        );
        for (_, status) in [(wrong, 1), (proved, 0)].into_iter().filter(|it| it.0.contains(version))
        {
            sandbox.run(&command).exits(status);
        }
    }
}

#[test]
fn each_case_has_its_verdict() {
    if has("llvm-config-22") {
        cases("22");
    }
}

#[test]
fn a_difference_that_is_not_in_the_assembly_is_not_called_wrong() {
    if has("llvm-config-22") {
        let flags = "-mtriple=aarch64 -enable-subreg-liveness -start-before=register-coalescer";
        let sandbox = Sandbox::new();
        llvm(&sandbox, "part-of-spill-changed.mir", &format!("-- {flags}"))
            .exits(3)
            .says("a tuple");
        llvm(&sandbox, "marked-undefined.ll", "-- -O2").exits(3).says("as undefined");
        llvm(&sandbox, "base-pointer-borrowed.ll", "-- -O2").exits(3).says("may not read it");
        llvm(&sandbox, "undef-input-folded.ll", "-- -O2 -relocation-model=pic")
            .exits(3)
            .says("nothing has written");
        let frame = "--strict -- -mtriple=amdgcn-amd-amdhsa -run-pass=prologepilog";
        llvm(&sandbox, "spill-to-object.mir", frame).exits(3).says("for its slot");
        let lanes = "-- -mtriple=amdgcn -mcpu=gfx900 -start-before=register-coalescer";
        llvm(&sandbox, "scheduler-flags-live-part.mir", lanes).exits(3).says("that is no code");
        let gpu = "-O0 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a";
        let vectors = "-mtriple=riscv64 -mattr=+v,+m -start-before=register-coalescer";
        for (file, flags) in [
            ("mark-over-physical.mir", flags),
            ("lanes-marked-in-loop.ll", gpu),
            ("mark-before-foreign-pass.mir", vectors),
            ("marked-lanes-renamed.ll", "-O2"),
            ("undefined-by-flag-alone.mir", vectors),
            ("mark-over-live-part.mir", flags),
        ] {
            llvm(&sandbox, file, &format!("-- {flags}")).exits(3).says("but a later one may");
        }
    }
}

#[test]
fn a_call_whose_arguments_are_lost_before_the_first_step_is_not_proved() {
    if has("llvm-config-22") {
        let sandbox = Sandbox::new();
        llvm(&sandbox, "guard-splits-tail-call.ll", "-- -O2").exits(3).says("nothing has set");
        llvm(&sandbox, "guard-splits-tail-call.ll", "-- -O0").exits(0);
    }
}

#[test]
fn a_step_that_a_later_one_makes_up_for_is_wrong_by_itself() {
    if has("llvm-config-22") {
        let only = "--passes phi-node-elimination -- -O2";
        llvm(&Sandbox::new(), "copy-undone-by-coalescer.ll", only).exits(1);
        let only =
            "--passes si-lower-sgpr-spills,postrapseudos -- -O0 -mtriple=amdgcn -mcpu=gfx90a";
        llvm(&Sandbox::new(), "lanes-marked-in-loop.ll", only).exits(1);
    }
}

#[test]
fn multiply_adds_that_are_untied_are_judged() {
    for processor in ["gfx90a", "gfx1100"].into_iter().filter(|_| has("llvm-config-22")) {
        let flags = format!("--strict -- -O2 -mcpu={processor}");
        llvm(&Sandbox::new(), "multiply-add-untied.ll", &flags).exits(0);
    }
}

#[test]
fn a_gpu_s_frame_is_judged_with_scalars_in_memory_and_carries() {
    if has("llvm-config-22") {
        let sandbox = Sandbox::new();
        for file in ["scalars-in-memory.ll", "carry-of-constant.ll"] {
            llvm(&sandbox, file, "--strict -- -O2 -mcpu=gfx900").exits(0);
        }
        let flags = "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -run-pass=prologepilog";
        llvm(&sandbox, "address-in-tuple.mir", &format!("--strict -- {flags}")).exits(0);
    }
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-19-dev"]
fn each_case_has_its_verdict_on_older_versions() {
    cases("16");
    cases("19");
}

#[test]
fn a_verdict_says_which_passes_it_covers() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let row = llvm(&sandbox, "faults.ll", "--json -- -mtriple=x86_64").exits(0).json();
    let judged = row["judged"].as_array().unwrap();
    for pass in [
        "phi-node-elimination",
        "register-coalescer",
        "machine-scheduler",
        "greedy",
        "virtregrewriter",
        "branch-folder",
    ] {
        assert!(judged.contains(&pass.into()), "{pass}: {row}");
    }
    assert_eq!(row["rounds"], 1);
    // The stackifier turns registers into a stack, which has no meaning here.
    let row = llvm(&sandbox, "x87-spill.ll", "--json -- -mtriple=x86_64").exits(0).json();
    assert!(row["not_judged"].as_array().unwrap().contains(&"x86-fp-stackifier".into()), "{row}");
    llvm(&sandbox, "x87-spill.ll", "-- -mtriple=x86_64")
        .exits(0)
        .says("not judged: x86-fp-stackifier (in 1 of 1)");
    llvm(&sandbox, "x87-spill.ll", "--strict -- -mtriple=x86_64")
        .exits(3)
        .says("plus: unknown: x86-fp-stackifier is not judged");
    let picked = llvm(
        &sandbox,
        "x87-spill.ll",
        "--json --strict --passes machine-cp,twoaddressinstruction -- -mtriple=x86_64",
    );
    assert_eq!(
        picked.exits(0).json()["judged"],
        serde_json::json!(["twoaddressinstruction", "machine-cp"])
    );
    llvm(&sandbox, "x87-spill.ll", "--passes machine-pc").complains("no such pass");
    llvm(&sandbox, "x87-spill.ll", "--passes register-coalescer -- -O0")
        .complains("none of the passes");
}

#[test]
fn what_passes_rewrite_is_judged() {
    if !has("llvm-config-22") {
        return;
    }
    let passes = "twoaddressinstruction,aarch64-copyelim,riscv-copyelim,machine-cp,branch-folder,tailduplication";
    for triple in ["x86_64", "i686", "aarch64", "riscv64", "s390x"] {
        llvm(
            &Sandbox::new(),
            "rewritten.ll",
            &format!("--strict --passes {passes} -- -mtriple={triple}"),
        )
        .exits(0);
    }
}

#[test]
fn each_file_gets_its_own_code_model() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let function = "@g = dso_local global i8 0\ndefine ptr @f() { ret ptr @g }\n";
    let large =
        format!("{function}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"Code Model\", i32 4}}");
    sandbox.write("large.ll", &large);
    let command = "llvm --llvm-config llvm-config-22 large.ll - -- -mtriple=x86_64 -print-after=finalize-isel";
    let said = sandbox.feed(command, function).exits(0).err;
    assert!(said.contains("MOV64ri @g") && said.contains("MOV32ri64 @g"), "{said}");
}

#[test]
fn the_guilty_pass_is_named_where_no_allocator_runs() {
    if has("llvm-config-22") {
        let (sandbox, file) = (Sandbox::new(), "coalescer-swapped-lanes.mir");
        for flags in [
            "-run-pass=register-coalescer",
            "-start-before=register-coalescer -stop-after=machine-scheduler",
        ] {
            let row = llvm(&sandbox, file, &format!("--json -- -mtriple=aarch64 {flags}"))
                .exits(1)
                .json();
            assert_eq!((&row["pass"], &row["rounds"]), (&"register-coalescer".into(), &0.into()));
        }
        llvm(&sandbox, file, "-- -mtriple=aarch64 -run-pass=register-coalescer")
            .says("bb.2 before: ST1Threev2d")
            .says("bb.2  after: ST1Threev2d");
    }
}

#[test]
fn a_miscompile_is_told_in_llvm_s_words_and_its_listing_has_the_same_verdict() {
    if has("llvm-config-22") {
        let sandbox = Sandbox::new();
        let ran = llvm(&sandbox, "landing-pad-reload.ll", "--emit out -- -O0").exits(1);
        ran.says("f: wrong: in bb.").says(".pad  after: STRXui killed $x0, %stack.");
        let emitted = sandbox.run("check --json out/f-1.rp").exits(1).json();
        let row = llvm(&sandbox, "landing-pad-reload.ll", "--json -- -O0").exits(1).json();
        assert_eq!((&row["line"], &row["witness"]), (&emitted["line"], &emitted["witness"]));
        sandbox.run("explain out/f-1.rp").exits(1);
        sandbox.run("check out/f.phi-node-elimination-1.rp").exits(0);
        llvm(&sandbox, "landing-pad-reload.ll", "-- -O2").exits(0);
    }
}

#[test]
fn the_other_bugs_of_the_manual_are_wrong() {
    if has("llvm-config-22") {
        let sandbox = Sandbox::new();
        for (file, level, rule) in [
            ("asm-goto-spill.ll", 2, "value"),
            ("asm-goto-live-in.ll", 0, "value"),
            ("return-address-clobbers.ll", 0, "value"),
            ("output-in-clobber.ll", 0, "results-overlap"),
        ] {
            assert_eq!(
                llvm(&sandbox, file, &format!("--json -- -O{level}")).exits(1).json()["rule"],
                rule
            );
        }
    }
}

#[test]
fn every_allocator_is_proved_on_every_target_under_pressure() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let triples = [
        "x86_64",
        "x86_64 -mattr=+avx2",
        "i686 -mattr=+sse2",
        "aarch64",
        "aarch64_be",
        "riscv64 -mattr=+m,+d,+zba,+zbb",
        "hexagon",
        "armv7",
    ];
    for triple in triples {
        for allocator in ["greedy", "basic", "pbqp", "fast -O0"] {
            let flags = format!("--json -- -mtriple={triple} -regalloc={allocator}");
            assert_eq!(llvm(&sandbox, "pressure.ll", &flags).exits(0).rows().len(), 2, "{flags}");
        }
    }
}

#[test]
fn a_reproducer_in_machine_ir_runs_as_it_stands() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let stop =
        format!("'{ROOT}/tests/llvm/pressure.ll' -mtriple=x86_64 -stop-before=greedy,1 -o f.mir");
    Ran::from(sandbox.program("llc-22", &stop).output().unwrap()).exits(0);
    for flags in [
        "-run-pass=greedy",
        "-run-pass=greedy,virtregrewriter -o -",
        "-start-before=greedy -verify-machineinstrs",
    ] {
        let ran =
            sandbox.run(&format!("llvm --llvm-config llvm-config-22 --json f.mir -- {flags}"));
        assert_eq!(ran.exits(0).rows().len(), 2, "{flags}");
    }
}

#[test]
fn functions_are_shown_in_order_even_if_llvm_then_crashes() {
    if !has("llvm-config-22") {
        return;
    }
    let names: Vec<String> = (0..200).map(|number| format!("f{number}")).collect();
    let function = |(number, name): (usize, &String)| {
        let stores = "store volatile i64 0, ptr %p\n".repeat(if number % 9 == 0 { 300 } else { 1 });
        format!("define void @{name}(ptr %p) {{\n{stores}ret void\n}}\n")
    };
    let module: String = names.iter().enumerate().map(function).collect();
    let crash = "define void @last() {\n call void @llvm.x86.sse2.pause()\n ret void\n}";
    let command = "llvm --llvm-config llvm-config-22 --json - -- -mtriple=riscv64 -O0";
    let shown = |text: &str, status| -> Vec<String> {
        let rows = Sandbox::new().feed(command, text).exits(status).rows();
        rows.iter().map(|row| row["function"].as_str().unwrap().into()).collect()
    };
    assert_eq!(shown(&module, 0), names);
    assert_eq!(shown(&(module + crash), 2), names);
}

#[test]
fn what_is_missing_or_malformed_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run("llvm --llvm-config ./none f.ll").complains("install LLVM's development files");
    if !has("llvm-config-22") {
        return;
    }
    let command = "llvm --llvm-config llvm-config-22";
    sandbox.feed(&format!("{command} -"), "define nonsense").complains("error: expected type");
    sandbox.feed(&format!("{command} -"), "").complains("no function");
    sandbox.run(&format!("{command} none.ll")).complains("none.ll: No such file");
    llvm(&sandbox, "asm-goto.ll", "-- -no-such-flag").complains("Unknown command line argument");
    let crashes = "define void @f() {\n call void @llvm.x86.sse2.pause()\n ret void\n}";
    sandbox
        .feed(&format!("{command} - -- -mtriple=riscv64"), crashes)
        .complains("crashed, with signal");
    let mut without_compiler = sandbox.program(REGPROOF, &format!("{command} f.ll"));
    without_compiler.env("REGPROOF_CACHE", "cache").env("CXX", "./none");
    Ran::from(without_compiler.output().unwrap()).complains("install g++ or clang");
}

#[test]
fn a_campaign_proves_its_cases_and_a_finding_comes_with_a_file_for_llc() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let run = |args: &str| {
        Ran::from(
            sandbox.program(REGPROOF, args).env("LLVM_CONFIG", "llvm-config-22").output().unwrap(),
        )
    };
    // Some of these cases show real faults of LLVM's.
    let summary =
        run("fuzz --allocator llvm-greedy --cases 40 --seed 1 --size 10 --timeout 60 --json")
            .json();
    let count = |kind: &str| summary["allocators"][0][kind].as_u64().unwrap_or(0);
    assert!(
        count("proved") >= 30 && count("unknown") + count("bug") + count("refused") == 0,
        "{summary}"
    );
    let summary =
        run("fuzz --allocator llvm-fast --target aarch64 --cases 20 --seed 3 --timeout 60 --json")
            .exits(1)
            .json();
    let files = summary["findings"].as_array().unwrap().iter().filter_map(|it| it["file"].as_str());
    let finding = std::path::Path::new({ files }.find(|it| it.contains("-wrong-")).unwrap());
    run(&format!("replay {}", finding.display())).exits(1);
    let module = finding.with_extension("ll");
    Ran::from(sandbox.program("llc-22", &format!("-O0 {}", module.display())).output().unwrap())
        .exits(0);
    run(&format!("llvm {} -- -O0", module.display())).exits(1);
}

#[test]
fn llvm_takes_the_mir_that_a_case_has_changed() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    for (target, class) in [("x86_64", "gpr"), ("aarch64", "gpr_sp"), ("riscv64", "gprc")] {
        let changes: String = (1..9).map(|seed| format!("llvm_mutate {seed}\n")).collect();
        let body =
            format!("%a:{class}, %b:{class} = op\n{changes}%c:{class} = add %a, %b\nop %a, %c");
        sandbox.write("f.rp", format!("target {target}\nfn f() {{\nb0:\n{body}\nret\n}}\n"));
        let mut replay =
            sandbox.program(REGPROOF, "replay --allocator llvm-greedy --timeout 60 f.rp");
        Ran::from(replay.env("LLVM_CONFIG", "llvm-config-22").output().unwrap()).exits(0);
    }
}

#[test]
fn only_the_chosen_functions_are_judged_and_one_that_is_missing_is_named() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("two.ll", "define void @a() {\n ret void\n}\ndefine void @b() {\n ret void\n}\n");
    let run =
        |names| sandbox.run(&format!("llvm --llvm-config llvm-config-22 --json {names} two.ll"));
    let rows = run("--function b").exits(0).rows();
    assert!(rows.len() == 1 && rows[0]["function"] == "b", "{rows:?}");
    run("--function b --function c").complains("no function `c`");
}
