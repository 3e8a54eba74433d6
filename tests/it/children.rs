//! `fuzz --command` with children that misbehave, and campaigns that are cut short.

use crate::sandbox::{ROOT, Sandbox, faulty, unruly};
use serde_json::Value;

const CAMPAIGN: &str = "--cases 8 --size 4 --seed 1 --jobs 1 --target riscv64 --json";

/// The one finding of a campaign that went on after each failure.
fn finding(how: &str, options: &str) -> Value {
    let sandbox = Sandbox::new();
    let summary =
        sandbox.run(&format!("fuzz {} {CAMPAIGN} {options}", unruly(how))).exits(1).json();
    let [finding] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary}") };
    let proved = summary["allocators"][0]["proved"].as_u64().unwrap();
    assert!(proved > 0 && finding["hits"] == 8 - proved, "{summary}");
    let replayed =
        sandbox.run(&format!("replay findings --json {} {options}", unruly(how))).exits(1);
    assert_eq!(replayed.json()["verdict"], finding["kind"]);
    finding.clone()
}

#[track_caller]
fn assert_finding(finding: &Value, kind: &str, words: &str) {
    assert!(
        finding["kind"] == kind && finding["message"].as_str().unwrap().contains(words),
        "{finding}"
    );
}

#[test]
fn the_python_example_is_proved_on_every_target() {
    let args = format!(
        "fuzz --command \"python3 '{ROOT}/examples/allocator.py'\" --cases 140 --seed 1 --json"
    );
    assert_eq!(Sandbox::new().run(&args).exits(0).json()["allocators"][0]["proved"], 140);
}

#[test]
fn a_crash_is_a_finding_with_the_childs_last_words() {
    assert_finding(&finding("crash", ""), "panic", "RuntimeError: out of <luck> & ideas");
    assert_finding(&finding("abort", ""), "panic", "the process ended");
}

#[test]
fn a_crash_in_the_middle_of_a_reply_is_a_crash() {
    let args = format!("fuzz {} {CAMPAIGN}", faulty("break-off-if-tied"));
    assert_finding(&Sandbox::new().run(&args).exits(1).json()["findings"][0], "panic", "ended");
}

#[cfg(target_os = "linux")]
#[test]
fn a_crash_behind_a_wrapper_is_a_crash_and_a_hang_there_a_hang() {
    let run = format!("python3 '{ROOT}/tests/it/children/faulty.py'");
    let each = format!(
        "{run} $1 </dev/null\nwhile read -r it; do printf '%s\\n' \"$it\" | {run} $1 | sed 1d; done"
    );
    let wrappers = [
        format!("cat | {run} $1"),
        format!("sleep 600 & exec {run} $1"),
        format!("{run} $1; sleep 600"),
        each,
    ];
    for (wrapper, fault) in wrappers.iter().map(|it| (it, "crash")).chain([(&wrappers[0], "hang")])
    {
        let sandbox = Sandbox::new();
        sandbox.write("wrapper", wrapper);
        sandbox.write("f.rp", "target riscv64\nfn f() {\nb:\nret\n}");
        let args =
            format!("replay f.rp --json --timeout 3s --command 'sh wrapper {fault}-if-always'");
        let row = sandbox.run(&args).exits(1).json();
        let (kind, words) =
            if fault == "hang" { ("hang", "no answer") } else { ("panic", "AssertionError") };
        assert!(
            row["verdict"] == kind && row["message"].as_str().unwrap().contains(words),
            "{wrapper}: {row}"
        );
    }
}

#[test]
fn after_a_hang_a_slow_answer_still_has_the_whole_time() {
    let args = format!("fuzz {} {CAMPAIGN} --timeout 2s", faulty("hang-if-fifth dawdle-if-always"));
    let summary = Sandbox::new().run(&args).exits(1).json();
    assert_eq!([&summary["allocators"][0]["proved"], &summary["allocators"][0]["hang"]], [7, 1]);
    assert_finding(&summary["findings"][0], "hang", "in 2s on target riscv64");
    assert_finding(&summary["findings"][0], "hang", "--timeout");
}

#[test]
fn a_feature_that_cannot_occur_is_pointed_out() {
    let sandbox = Sandbox::new();
    let warning = "`calls` never occurs, since it needs `clobbers` too";
    assert!(sandbox.run("gen --features calls").exits(0).err.contains(warning));
    let request = sandbox.run("gen --features calls,clobbers --json").exits(0);
    assert!(
        request.err.is_empty()
            && request.json()["target"]["classes"]["gpr"]["allocatable"].is_array()
    );
}

#[test]
fn garbage_and_refusals_are_findings() {
    assert_finding(&finding("garbage", ""), "wrong", "not JSON");
    assert_finding(&finding("refuse", ""), "refused", "too hard");
}

#[test]
fn chatter_and_unsupported_cases_are_not() {
    let run = |how| Sandbox::new().run(&format!("fuzz {} {CAMPAIGN}", unruly(how))).exits(0).json();
    assert_eq!(run("chatter")["allocators"][0]["proved"], 8);
    assert!(run("unsupported")["allocators"][0]["skipped"].as_u64() > Some(0));
}

#[cfg(unix)]
#[test]
fn a_child_that_does_not_declare_its_features_is_an_error() {
    let fuzz = |command: &str| Sandbox::new().run(&format!("fuzz --command \"{command}\""));
    fuzz("./no-such-program").complains("cannot run");
    fuzz("true").complains("did not declare its features");
    fuzz("echo hello").complains("`hello`");
    fuzz(r#"echo '{\"features\": [\"tide\"]}'"#).complains("no feature `tide`");
    fuzz(r#"echo '{\"features\": [], \"protocol\": 2}'"#).complains("protocol 2");
}

#[cfg(target_os = "linux")]
mod cut_short {
    use super::*;
    use crate::sandbox::{REGPROOF, Ran};
    use rustix::process::{Pid, Signal, kill_process};
    use std::time::Duration;

    /// Waits for something that must happen. The limit only turns a hung test into a failed one.
    #[track_caller]
    fn wait_until(mut has_happened: impl FnMut() -> bool) {
        let mut glances = (0..6000).inspect(|_| std::thread::sleep(Duration::from_millis(20)));
        assert!(glances.any(|_| has_happened()));
    }

    /// The names of the processes that left a trace in `pids` and still run.
    fn survivors(sandbox: &Sandbox) -> Vec<String> {
        let stat = |pid: String| std::fs::read_to_string(format!("/proc/{pid}/stat")).ok();
        let stats = sandbox.list("pids").into_iter().filter_map(stat);
        let running = stats.filter(|stat| !stat.contains(") Z "));
        running.map(|stat| stat.split(['(', ')']).nth(1).unwrap().to_owned()).collect()
    }

    fn with_pids() -> Sandbox {
        let sandbox = Sandbox::new();
        std::fs::create_dir(sandbox.path("pids")).unwrap();
        sandbox
    }

    #[test]
    fn memory_is_capped() {
        assert_finding(&finding("memory", "--memory 500"), "panic", "MemoryError");
    }

    #[test]
    fn a_hang_is_a_finding_and_leaves_no_process() {
        let sandbox = with_pids();
        let args = format!("fuzz {} {CAMPAIGN} --timeout 2s", unruly("hang pids"));
        let summary = sandbox.run(&args).exits(1).json();
        assert_finding(&summary["findings"][0], "hang", "no answer");
        assert_eq!(summary["cases"], 8);
        assert!(sandbox.list("pids").len() > 3);
        wait_until(|| survivors(&sandbox).is_empty());
    }

    #[test]
    fn a_signal_in_the_middle_of_a_hang_leaves_no_process() {
        for signal in [Signal::INT, Signal::KILL] {
            let sandbox = with_pids();
            let args = format!("fuzz --time 1h --timeout 1h --seed 1 {}", unruly("hang pids"));
            let campaign = sandbox.program(REGPROOF, &args).spawn().unwrap();
            wait_until(|| survivors(&sandbox).contains(&"sleep".into()));
            kill_process(Pid::from_child(&campaign), signal).unwrap();
            campaign.wait_with_output().unwrap();
            wait_until(|| survivors(&sandbox).is_empty());
        }
    }

    #[test]
    fn ctrl_c_prints_the_summary() {
        let sandbox = Sandbox::new();
        let args = format!("fuzz --time 1h --seed 1 {}", unruly("refuse"));
        let campaign = sandbox.program(REGPROOF, &args).spawn().unwrap();
        wait_until(|| !sandbox.list("findings").is_empty());
        kill_process(Pid::from_child(&campaign), Signal::INT).unwrap();
        Ran::from(campaign.wait_with_output().unwrap()).exits(1).says("interrupted: 1 finding");
        sandbox.run(&format!("replay findings {}", unruly("refuse"))).exits(1);
    }

    #[test]
    fn sigterm_gives_the_gates_summary_and_its_xml_and_never_a_pass() {
        let sandbox = with_pids();
        let args = format!("gate --cases 1000000 --junit reports/gate.xml {}", unruly("well pids"));
        let gate = sandbox.program(REGPROOF, &args).spawn().unwrap();
        wait_until(|| sandbox.list("pids").len() > 2);
        kill_process(Pid::from_child(&gate), Signal::TERM).unwrap();
        Ran::from(gate.wait_with_output().unwrap()).exits(2).says("the gate failed");
        assert!(sandbox.read("reports/gate.xml").contains("<failure message=\"interrupted"));
    }

    #[test]
    fn sigterm_ends_a_reduction_and_its_test_with_the_smallest_case_so_far() {
        let sandbox = with_pids();
        sandbox.write("f.rp", "target riscv64\nfn f() {\nb:\n hay\n needle\n ret\n}\n");
        sandbox.write("test", "grep -q needle $1 && exit; sleep 600 & touch pids/$!; wait");
        let reduce = sandbox.program(REGPROOF, "reduce --test 'sh test' f.rp").spawn().unwrap();
        wait_until(|| !survivors(&sandbox).is_empty());
        kill_process(Pid::from_child(&reduce), Signal::TERM).unwrap();
        wait_until(|| survivors(&sandbox).is_empty());
        Ran::from(reduce.wait_with_output().unwrap()).exits(0).says("needle");
    }

    /// A limit on the size of files kills a process in the very write that passes it. If that signal
    /// is ignored, the write fails as on a full disk.
    #[test]
    fn neither_a_kill_in_mid_write_nor_a_full_disk_damages_a_finding() {
        let sandbox = Sandbox::new();
        let campaign =
            format!("fuzz {} --cases 8 --size 4 --seed 1 --target x86_64", unruly("no-spills"));
        sandbox.run(&campaign).exits(1);
        let findings = || {
            let names = sandbox.list("findings").into_iter().filter(|name| name.ends_with(".rp"));
            Vec::from_iter(names.map(|name| sandbox.read(format!("findings/{name}"))))
        };
        let before = findings();
        let limited = |trap: &str| {
            let script = format!(
                "-c '{trap} ulimit -c 0; ulimit -f 1; exec \"$@\"' sh '{REGPROOF}' {campaign}"
            );
            Ran::from(sandbox.program("sh", &script).output().unwrap())
        };
        let full = limited("trap \"\" XFSZ;").exits(1).says("; regproof finding");
        assert!(full.err.contains("cannot save"), "{full:?}");
        assert_eq!(limited("").status, None);
        assert_eq!(sandbox.list("findings").len(), before.len() + 1, "a write was cut short");
        assert_eq!(findings(), before);
    }
}
