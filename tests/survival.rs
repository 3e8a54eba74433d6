//! A campaign outlives a linked allocator that takes its whole process down.
//!
//! This program is both sides: with `MISDEED` set, it is `regproof` around such an allocator.

use libtest_mimic::{Arguments, Trial};
use regproof::verify::{Function, Target};
use regproof::{Allocator, Feature, Features, Refusal, Stats};
use serde_json::Value;
use std::hint::black_box;
use std::process::{Command, ExitCode};

/// Each misdeed, with the kind and the message that its finding must have.
const MISDEEDS: [(&str, &str, &str); 7] = [
    ("panic", "panic", "tests/survival.rs"),
    ("abort", "panic", "the process ended"),
    ("exit", "panic", "the process ended"),
    ("overflow", "panic", "stack overflow"),
    ("memory", "panic", "out of memory"),
    ("hang", "hang", "no answer"),
    ("malformed", "wrong", "malformed"),
];

fn main() -> ExitCode {
    if let Ok(misdeed) = std::env::var("MISDEED") {
        return regproof::main_with(vec![Box::new(Unruly(misdeed))]);
    }
    let trials = MISDEEDS.map(|(misdeed, kind, message)| {
        Trial::test(format!("a_campaign_outlives_{misdeed}"), move || {
            outlives(misdeed, kind, message);
            Ok(())
        })
        .with_ignored_flag(misdeed == "memory" && !cfg!(target_os = "linux"))
    });
    let named = Trial::test("the_program_goes_by_its_own_name", || {
        goes_by_its_own_name();
        Ok(())
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().chain([named]).collect())
        .exit_code()
}

struct Unruly(String);

impl Allocator for Unruly {
    fn name(&self) -> &str {
        "unruly"
    }

    fn features(&self) -> Features {
        Features::NONE.with(Feature::DeadResults)
    }

    fn allocate(
        &self,
        _: &Target,
        function: &Function,
        _: &mut Stats,
    ) -> Result<Function, Refusal> {
        print!("output without an end of line");
        eprint!("and more of it");
        match self.0.as_str() {
            "panic" => panic!("no register"),
            "abort" => std::process::abort(),
            "exit" => std::process::exit(0),
            "overflow" => descend(0),
            "memory" => drop(black_box(Vec::<u8>::with_capacity(1 << 30))),
            "hang" => std::thread::sleep(std::time::Duration::MAX),
            _ => {}
        }
        let mut listing = function.clone();
        listing.blocks.clear();
        Ok(listing)
    }
}

fn descend(depth: u64) {
    let frame = black_box([depth; 64]);
    if black_box(true) {
        descend(depth + 1);
    }
    black_box(frame);
}

fn goes_by_its_own_name() {
    let (program, folder) = (std::env::current_exe().unwrap(), tempfile::tempdir().unwrap());
    let name = program.file_stem().unwrap().to_str().unwrap();
    for args in [
        "--help",
        "completions --help",
        "completions bash",
        "check no.rp --html",
        "replay --allocator no no.rp",
        "fuzz --cases 1",
    ] {
        let mut command = Command::new(&program);
        let output = command
            .args(args.split(' '))
            .env("MISDEED", "panic")
            .current_dir(&folder)
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            said.contains(name) && !said.contains("regproof ") && !said.contains("regproof:"),
            "{said}"
        );
    }
}

fn outlives(misdeed: &str, kind: &str, message: &str) {
    let folder = tempfile::tempdir().unwrap();
    let timeout = if misdeed == "hang" { "200ms" } else { "60s" };
    let run = |args: &str| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(args.split(' ')).args(["--json", "--memory", "500", "--timeout", timeout]);
        let output = command.env("MISDEED", misdeed).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let summary = run(
        "fuzz --allocator unruly --allocator spill-all --cases 4 --seed 1 --size 3 --target riscv64",
    );
    assert_eq!(summary["allocators"][0][kind], 4, "{summary}");
    assert_eq!(summary["allocators"][1]["proved"], 4, "{summary}");
    let [finding] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary}") };
    assert!(finding["message"].as_str().unwrap().contains(message), "{finding}");
    assert_eq!((&finding["hits"], &finding["instructions"]), (&4.into(), &1.into()));
    assert_eq!(run("replay findings")["verdict"], kind);
}
