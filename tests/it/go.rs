//! `go`, and Go's allocator in a campaign.

use crate::sandbox::{REGPROOF, ROOT, Ran, Sandbox, has};
use serde_json::json;

fn run_with(sandbox: &Sandbox, variable: (&str, &str), args: &str) -> Ran {
    sandbox.program(REGPROOF, args).env(variable.0, variable.1).output().unwrap().into()
}

#[test]
fn real_packages_are_proved_and_the_verdict_says_what_it_covers() {
    if !has("go") {
        return;
    }
    let sandbox = Sandbox::new();
    for architecture in ["amd64", "arm64"] {
        let ran = run_with(
            &sandbox,
            ("GOARCH", architecture),
            "go --json --strict math math/cmplx unicode/utf8",
        );
        let rows = ran.exits(0).rows();
        assert!(rows.len() > 200 && rows.iter().all(|it| it["verdict"] == "proved"));
        let row = rows.iter().find(|it| it["function"] == "math.Jn").unwrap();
        let passes = ["flagalloc", "regalloc", "stackalloc", "trim", "AllocFrame", "mergelocals"];
        assert_eq!((&row["judged"], &row["not_judged"]), (&json!(passes), &json!([])));
        assert!(row["file"].as_str().unwrap().ends_with("math/jn.go") && row["covers"] == "pass");
        assert!(!rows.iter().any(|it| it["function"].as_str().unwrap().starts_with("math/bits.")));
    }
}

#[test]
fn chosen_passes_are_emitted_for_check() {
    if !has("go") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("go --passes flagalloc,stackalloc --emit out '{ROOT}/tests/go/pressure.go'"))
        .exits(0)
        .says("judged: flagalloc, regalloc, stackalloc; not judged: none");
    let files: Vec<String> = sandbox.list("out").iter().map(|it| format!("out/{it}")).collect();
    assert!(files.len() >= 18, "{files:?}");
    sandbox.run(&format!("check {}", files.join(" "))).exits(0);
    sandbox.run("go --passes regaloc math").complains("Did you mean `regalloc`?");
}

#[test]
fn a_module_is_judged_where_it_is_and_its_errors_are_passed_on() {
    if !has("go") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("my module/go.mod", "module example.com/m\n\ngo 1.24\n");
    sandbox.write(
        "my module/good/a.go",
        "\u{feff}package good\r\nfunc Größe(a int) int { return -a }\r\n",
    );
    sandbox.write("my module/types/a.go", "package types\nconst A = 1\n");
    let go = |packages: &str| sandbox.run(&format!("go {packages} -- -C 'my module'"));
    go("./...").exits(0).says("a.go: example.com/m/good.Größe: proved");
    go("./types").complains("no function");
    go("./absent").complains("absent");
    sandbox.write("my module/bad/a.go", "package bad\nfunc F() int { return nothing }\n");
    go("./...").says("good.Größe: proved").complains("undefined: nothing");
    sandbox.run("go math -- -toolexec=time").complains("-toolexec cannot be used");
    run_with(&sandbox, ("GOARCH", "wasm"), "go math").complains("wasm");
}

#[test]
fn a_go_that_is_missing_or_too_old_is_named() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    let folder = sandbox.path("bin").display().to_string();
    for args in ["go math", "fuzz --allocator go"] {
        run_with(&sandbox, ("PATH", &folder), args).complains("regproof needs the `go` of Go 1.");
    }
    let answer = json!({"GOARCH": "amd64", "GOCACHE": "", "GOFLAGS": "", "GOROOT": "", "GOTOOLDIR": "", "GOVERSION": "go1.19.8"});
    sandbox.write("bin/go", format!("#!/bin/sh\necho '{answer}'\n"));
    std::fs::set_permissions(sandbox.path("bin/go"), PermissionsExt::from_mode(0o755)).unwrap();
    run_with(&sandbox, ("PATH", &folder), "go math").complains("is go1.19.8, and regproof needs");
}

#[test]
fn a_campaign_proves_generated_functions() {
    if has("go") {
        let ran = Sandbox::new()
            .run("fuzz --allocator go --cases 30 --seed 1 --size 60 --jobs 2 --timeout 60");
        let out = ran.exits(0).says("no findings").out;
        let row = out.lines().find(|it| it.starts_with("go ")).unwrap().split_whitespace();
        let numbers: Vec<u64> =
            row.skip(1).map(|it| it.replace(',', "").parse().unwrap()).collect();
        // Cases, proved, wrong, unknown, loads and stores: the functions are under pressure.
        assert!(numbers[..4] == [30, 30, 0, 0] && numbers[4] > 100 && numbers[5] > 100, "{out}");
    }
}

#[test]
fn a_reload_from_a_narrower_slot_is_wrong_and_is_reported_with_a_run() {
    if !has("go") {
        return;
    }
    let (sandbox, file) = (Sandbox::new(), format!("'{ROOT}/tests/go/narrow-slot-as-source.go'"));
    let run = |args: String| run_with(&sandbox, ("GOARCH", "amd64"), &args);
    run(format!("go {file}")).exits(1).says("main.rotate: wrong").says("LoadReg <int16>");
    run(format!("go {file} -- -gcflags=-N")).exits(0);
    let report =
        run(format!("report {file}")).exits(0).says("MOVW").says("## Confirmed by running");
    report.says(r#"expected: it prints "true"#).says(r#"actual:   it prints "false"#);
    run(format!("report '{ROOT}/tests/go/pressure.go'")).complains("no function of it is wrong");
}
