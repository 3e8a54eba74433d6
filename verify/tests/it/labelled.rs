//! Each listing in `tests/cases` gets the verdict that its name ends in.
//!
//! `_bad` is wrong at its line marked `; <- wrong`, by the rule that follows the mark if one does.
//! `_unknown` is neither wrong nor proved. `_ok` is proved by the checker, or with `_tracker` before
//! that ending by the tracker. With `_smt` there, only Z3 decides it.

use regproof_verify::{CrossCheck, Judge, Verdict, check, cross_check, parse};

fn needs_solver(name: &str) -> bool {
    name.contains("_smt_")
}

/// The judge that proves the right listing `name`.
fn prover(name: &str) -> Judge {
    match name.rsplit('_').nth(1) {
        _ if needs_solver(name) => Judge::Smt,
        Some("tracker") => Judge::Tracker,
        _ => Judge::Checker,
    }
}

fn is_as_labelled(name: &str, lines: &[&str], first_line: u32, verdict: &Verdict) -> bool {
    let undecided = needs_solver(name) && !cfg!(feature = "smt");
    match (if undecided { Some("unknown") } else { name.rsplit('_').next() }, verdict) {
        (Some("ok"), Verdict::Proved(judge)) => *judge == prover(name),
        (Some("unknown"), Verdict::Unknown(_)) => true,
        (Some("bad"), Verdict::Wrong(failure)) if failure.line >= first_line => {
            let mark = lines[failure.line as usize - 1].split_once("; <- wrong");
            mark.is_some_and(|(_, rule)| {
                ["", failure.rule].contains(&rule.trim_start_matches(':').trim())
            })
        }
        _ => false,
    }
}

fn has_the_right_objectors(name: &str, all: &CrossCheck) -> bool {
    match &all.verdict {
        _ if needs_solver(name) => true,
        Verdict::Proved(Judge::Checker) => all.objectors.is_empty(),
        Verdict::Proved(_) => all.objectors == [Judge::Checker],
        Verdict::Wrong(failure) if failure.judge == Judge::Rules || failure.rule == "address" => {
            all.objectors == [failure.judge]
        }
        // The provers of values have no view on what a root holds, nor on undefined bits.
        Verdict::Wrong(failure) if matches!(failure.rule, "root" | "same") => {
            all.objectors.contains(&Judge::Interpreter)
        }
        Verdict::Wrong(_) => all.objectors == [Judge::Checker, Judge::Tracker, Judge::Interpreter],
        _ => !all.objectors.contains(&Judge::Interpreter),
    }
}

#[test]
fn every_case_gets_its_verdict_and_no_judge_contradicts_it() {
    let mut faults = Vec::new();
    let mut count = 0;
    for (path, text) in crate::labelled_files() {
        let file = parse(&text).unwrap_or_else(|error| panic!("{}:{error}", path.display()));
        let lines: Vec<&str> = text.lines().collect();
        for (listing, seed) in file.functions.iter().zip(1..) {
            let name = &listing.name;
            let as_labelled = |verdict| is_as_labelled(name, &lines, listing.pos.line, verdict);
            let verdict = check(&file.target, listing).unwrap();
            let all = cross_check(&file.target, None, listing, seed).unwrap();
            if !as_labelled(&verdict) {
                faults.push(format!("{name}: {verdict:?}"));
            } else if !as_labelled(&all.verdict)
                || !has_the_right_objectors(name, &all)
                || all.contradiction.is_some()
            {
                faults.push(format!("{name}: {all:?}"));
            }
            count += 1;
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 300, "only {count} cases were found");
}
