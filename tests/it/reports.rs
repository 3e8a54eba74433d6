//! From a user's own build to a verdict, a reduced case and a bug report.

use crate::sandbox::{ROOT, Sandbox, has};

const LLVM: &str = "--llvm-config llvm-config-22";
/// With `-fstack-clash-protection` on RISC-V, LLVM 22 probes the stack through the register of `x`.
const PROBED: &str = "
void look(char *, long, long, long, long, long, long, long);
long twice(long a) { return 2 * a; }
void late(long a0, long a1, long a2, long a3, long a4, long a5, long a6, long a7) {
  char buffer[40000];
  register long x __asm__(\"t1\");
  __asm__ volatile(\"li %0, 77\" : \"=r\"(x));
  long kept = x;
  if (kept != a1) look(buffer, kept, a2, a3, a4, a5, a6, a7);
}
";

#[test]
fn a_c_file_becomes_a_reduced_case_and_a_report_that_is_confirmed_by_running() {
    if !["llvm-config-22", "clang-22", "ld.lld-22", "qemu-riscv64"].into_iter().all(has) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("a b.c", PROBED);
    let input = format!(
        "{LLVM} --cflags=-fstack-clash-protection 'a b.c' -- -O2 -mtriple=riscv64-linux-gnu"
    );
    sandbox.run(&format!("llvm {input}")).exits(1).says("twice: proved").says("late: wrong");

    sandbox.run(&format!("reduce --out small.ll {input}")).exits(0);
    let small = sandbox.read("small.ll");
    assert!(
        small.starts_with("; llc ") && !small.contains("twice") && small.lines().count() < 30,
        "{small}"
    );
    sandbox
        .run(&format!("report {LLVM} --no-reduce small.ll"))
        .exits(0)
        .says("# Wrong code after prologepilog");

    let report = sandbox.run(&format!("report --no-reduce {input}")).exits(0);
    let report =
        report.says("LLVM 22").says("-mtriple=riscv64-linux-gnu case.ll -o -").says("sub\tt1, sp");
    report
        .says("## Confirmed by running")
        .says("under qemu-riscv64")
        .says("expected: the result 0");
}

#[test]
fn a_fault_that_every_build_has_is_confirmed_beside_the_c_convention() {
    if !["llvm-config-22", "ld.lld-22", "qemu-aarch64"].into_iter().all(has) {
        return;
    }
    let file = format!("{ROOT}/tests/llvm/base-save-round-asm-goto.ll");
    let report = format!("report {LLVM} --no-reduce '{file}' -- -O2 -mtriple=x86_64-linux");
    Sandbox::new().run(&report).exits(0).says("## Confirmed by running").says("the result 7,");
}

#[test]
fn a_report_says_when_it_is_not_confirmed_and_a_right_file_gives_none() {
    if !has("llvm-config-22") {
        return;
    }
    let (sandbox, folder) = (Sandbox::new(), format!("{ROOT}/tests/llvm"));
    let flags = "-mtriple=aarch64 -start-before=register-coalescer";
    sandbox
        .run(&format!(
            "report {LLVM} --no-reduce '{folder}/coalescer-swapped-lanes.mir' -- {flags}"
        ))
        .exits(0)
        .says("# Wrong code after register-coalescer")
        .says("## Not confirmed by running");
    sandbox
        .run(&format!("reduce {LLVM} '{folder}/frames.ll'"))
        .exits(2)
        .complains("no function of it is wrong");
}

#[test]
fn a_finding_of_regalloc2_becomes_a_report() {
    Sandbox::new()
        .run(&format!("report '{ROOT}/corpus/regalloc2/ion-late-fixed-twice.rp'"))
        .exits(0)
        .says("# Wrong code from regalloc2-ion")
        .says("## The allocation that it gives");
}

#[test]
fn a_compilation_database_is_judged_with_its_flags_past_a_file_that_fails() {
    if !has("llvm-config-22") || !has("clang-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("probed.c", PROBED);
    sandbox.write("broken.c", "int f( {");
    sandbox.write("data.c", "int table[4] = {1};");
    sandbox.write(
        "sum.cpp",
        "template <class T> T sum(T a) { return a + STEP; } int use(int a) { return sum(a); }",
    );
    let entry = |file: &str, command: &str| serde_json::json!({"directory": ".", "file": file, "command": format!("{command} -MD -o {file}.o -c {file}")});
    let entries = [
        entry("broken.c", "cc"),
        entry(
            "probed.c",
            "ccache riscv64-linux-gnu-gcc -O2 -fstack-clash-protection -fconserve-stack",
        ),
        entry("data.c", "cc"),
        entry("sum.cpp", "g++ -DSTEP=2"),
        entry("start.S", "cc"),
    ];
    sandbox.write("compile_commands.json", serde_json::to_string(&entries).unwrap());
    let ran = sandbox.run(&format!("llvm {LLVM} .")).exits(2);
    let ran = ran.complains("broken.c: clang cannot compile it").complains("3 of 4 files");
    ran.says("1 wrong in prologepilog, by the rule `value`; the first is probed.c: late")
        .says("3 proved, 1 wrong");
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 5);
}

#[test]
fn a_build_says_what_it_leaves_out_and_writes_nothing() {
    if !has("clang-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("f.c", "int f(int a) { return a + STEP; }");
    sandbox.write("data.c", "int table[4] = {1};");
    sandbox.write("flags", "-MD -MF f.d");
    let build = |entries: &[(&str, &str)], flags: &str| {
        let entry = |&(file, command)| serde_json::json!({"directory": ".", "file": file, "command": command});
        sandbox.write(
            "compile_commands.json",
            serde_json::Value::from_iter(entries.iter().map(entry)).to_string(),
        );
        sandbox.run(&format!("llvm {LLVM} {flags} ."))
    };
    let entries = [("f.c", "cc @flags -c -- f.c"), ("f.c", "cc 'f.c"), ("f.m", "cc f.m")];
    let ran = build(&entries, "--cflags=-DSTEP=1").exits(2).says("1 proved");
    ran.complains("its command cannot be read").complains("such as f.m");
    assert!(!sandbox.path("f.d").exists());
    build(&[("data.c", "cc data.c")], "").exits(2).complains("no function of the build");
    build(&[("f.c", "avr-gcc -D'STEP=__AVR__' f.c")], "").exits(0).says("1 proved");
}

#[test]
fn a_c_file_gets_the_flags_that_are_typed() {
    if !has("clang-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("f.c", "int f(int a) { return a + __aarch64__; }");
    let run = |words: &str| sandbox.run(&format!("llvm {LLVM} f.c {words}"));
    run("-- -mtriple aarch64").exits(0).says("1 proved");
    run("-- -march=aarch64").exits(2).complains("-mtriple");
    run("--cflags=-fno-such -- -mtriple=aarch64").exits(2).complains("-fno-such");
}

#[test]
fn a_file_that_was_never_judged_is_not_called_right() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("junk.ll", "junk");
    sandbox.write("f.clif", "test compile");
    for command in ["reduce", "report"] {
        sandbox.run(&format!("{command} {LLVM} junk.ll")).exits(2).complains("cannot compile it");
        sandbox.run(&format!("{command} f.clif")).exits(2).complains("`regproof cranelift`");
    }
}

#[test]
fn a_workspace_has_all_its_members_judged() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let package = |name| {
        format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n")
    };
    let optional = "[features]\ncli = []\n[[bin]]\nname = \"cli\"\npath = \"cli.rs\"\nrequired-features = [\"cli\"]\n";
    sandbox
        .write("Cargo.toml", package("root") + optional + "[workspace]\nmembers = [\"member\"]\n");
    std::fs::create_dir(sandbox.path("member")).unwrap();
    sandbox.write("member/Cargo.toml", package("member"));
    sandbox.write("cli.rs", "fn main() {}");
    for file in ["lib.rs", "member/lib.rs"] {
        sandbox.write(file, "#[inline(never)]\npub fn next(a: u32) -> u32 { a + 1 }\n");
    }
    let ran = sandbox.run(&format!("llvm {LLVM} --cargo-flags=-r Cargo.toml"));
    assert!(ran.exits(0).says("2 proved").err.contains("cli.rs is left out"));
}

#[test]
fn a_cargo_package_is_judged_in_its_profile() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "Cargo.toml",
        "[package]\nname = \"tiny\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n",
    );
    sandbox.write(
        "lib.rs",
        "#[inline(never)]\npub fn sum(all: &[u32]) -> u32 { all.iter().fold(0, |a, b| a ^ b) }\n",
    );
    sandbox.run(&format!("llvm {LLVM} Cargo.toml")).exits(0).says("1 proved").says("greedy");
    sandbox
        .run(&format!("llvm {LLVM} --cargo-flags '--profile dev' Cargo.toml"))
        .exits(0)
        .says("regallocfast");
}

#[test]
fn ir_from_a_newer_llvm_is_called_that() {
    if !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "new.ll",
        "define void @f() unheard_of { ret void }\n!0 = !{!\"clang version 31.1.0\"}\n",
    );
    sandbox
        .run(&format!("llvm {LLVM} new.ll"))
        .exits(2)
        .complains("This IR is from LLVM 31, which is newer");
}
