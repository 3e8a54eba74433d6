//! Each pair of dumps gets the verdict that its name ends in, and a malformed one says why.

use regproof_verify::{Verdict, has_pairs, parse_each, parse_pairs};

const PAIRS: &str = include_str!("../pairs.rp");

/// How many pairs `text` has. Each is proved, or is wrong by the rule and at the line that are marked.
fn check_labels(text: &str) -> usize {
    let (file, lines) = (parse_pairs(text, None).unwrap(), Vec::from_iter(text.lines()));
    for dumps in file.functions.iter().map(|it| it.as_ref().unwrap()) {
        let (name, verdict) = (&dumps.after.name, dumps.check(&file.target).unwrap().verdict);
        let mut marks = dumps.after.insts().filter_map(|(_, inst)| {
            Some((inst.pos.line, lines[inst.pos.line as usize - 1].split_once("; <- wrong: ")?.1))
        });
        match marks.next() {
            Some(mark) => assert_eq!(
                verdict.failure().map(|it| (it.line, it.rule)),
                Some(mark),
                "{name}: {verdict:?}"
            ),
            None => {
                assert!(verdict.is_proved() && !name.ends_with("_bad"), "{name}: {verdict:?}");
                let runs = dumps.survey(&file.target, 0, 8).unwrap().verdict;
                assert!(matches!(runs, Verdict::Unknown(_)), "{name}: {runs:?}");
            }
        }
    }
    file.functions.len()
}

#[test]
fn every_pair_gets_its_verdict() {
    assert!(has_pairs(PAIRS) && check_labels(PAIRS) > 20);
}

#[test]
fn every_pair_under_a_mask_gets_its_verdict() {
    assert!(check_labels(include_str!("../lane_pairs.rp")) >= 10);
}

#[test]
fn a_branch_on_another_lane_is_not_proved() {
    let dump = |side, lane| {
        format!(
            "{side} fn f() mask(exec) {{\nentry:\n  pure any v0 lanes({lane}) -> a, b\na:\n  ret 1\nb:\n  ret 2\n}}\n"
        )
    };
    let is_proved = |lane| {
        let text = format!("target amdgpu\n{}{}", dump("before", 3), dump("after", lane));
        let file = parse_pairs(&text, None).unwrap();
        file.functions[0].as_ref().unwrap().check(&file.target).unwrap().verdict.is_proved()
    };
    assert!(is_proved(3) && !is_proved(4));
}

#[test]
fn the_manuals_pairs_get_their_verdicts() {
    let examples = include_str!("../../../docs/proofs.md").split("```rp\n").skip(1);
    assert!(examples.map(|it| check_labels(it.split("```").next().unwrap())).sum::<usize>() >= 2);
}

#[test]
fn pairs_print_as_they_are_read() {
    let printed = |text: &str| {
        let file = parse_pairs(text, None).unwrap();
        let pairs =
            file.functions.iter().map(|it| it.as_ref().unwrap().display(&file.target).to_string());
        file.target.header() + &pairs.collect::<String>()
    };
    assert_eq!(printed(&printed(PAIRS)), printed(PAIRS));
}

#[test]
fn a_failure_has_the_path_and_the_history_of_both_values() {
    let file = parse_pairs(PAIRS, None).unwrap();
    let dumps =
        file.functions.iter().flatten().find(|it| it.after.name == "lost_copy_bad").unwrap();
    let comparison = dumps.check(&file.target).unwrap();
    let witness = comparison.verdict.failure().unwrap().witness.as_ref().unwrap();
    let labels: Vec<&str> = witness.path.iter().map(|&block| &*dumps.after[block].label).collect();
    assert_eq!(labels, ["loop", "back", "loop"]);
    let lines = comparison.history[1]
        .iter()
        .map(|&it| dumps.after.display_inst(&file.target, it).to_string());
    assert!(
        lines
            .collect::<Vec<_>>()
            .ends_with(&["%x:gpr = copy %y".into(), "%y:gpr = copy %x".into()])
    );
    assert_eq!(dumps.before[comparison.before.unwrap()].opcode.name(), "poll");
}

#[test]
fn a_malformed_pair_names_its_line_and_its_cause() {
    let right = "before fn f() {\nb:\nret\n}\n";
    let cases = [
        ("", 2, "needs both"),
        ("fn f() {\nb:\nret\n}", 6, "is marked `before` or `after`"),
        ("before fn f() {\nb:\nret\n}", 6, "defined twice"),
        ("after fn f() {\nb:\n+ rax = copy rdi\nret\n}", 8, "a dump has no `+`"),
        ("after fn f(%a:gpr(rdi)) {\nb:\nret %a@rdi\n}", 8, "a dump has no `+`"),
        ("after fn f() {\nb:\n%a:gpr, %a(stack, also) = op\nret\n}", 8, "no `also`"),
        ("after fn f() {\nb:\nassert rax, eax\nret\n}", 8, "`assert` takes two"),
        ("after fn f() {\nb:\nrax = add rax, 1 -> b, b\n}", 8, "a branch without effects"),
        ("after fn f() {\nb:\nrax = pure f touches(g)\nret\n}", 8, "`touches` is for"),
    ];
    for (rest, line, cause) in cases {
        let file = parse_pairs(&format!("target x86_64\n{right}{rest}"), None).unwrap();
        let [Err(error)] = &file.functions[..] else { panic!("{rest}") };
        assert!(error.pos.line == line && error.message.contains(cause), "{rest}: {error}");
    }
    let listings = parse_each(PAIRS, None).unwrap().functions;
    assert!(
        listings.iter().all(|it| it.as_ref().is_err_and(|it| it.message.contains("one of a pair")))
    );
}

#[test]
fn no_run_differs_where_a_loop_without_a_branch_has_its_events_in_another_order() {
    use regproof_verify::pair::{Builder, Outcome, Side};
    for count in 2..8 {
        let mut pair = Builder::new();
        let (again, mut events) = (pair.label(), Vec::from_iter(0..count));
        for side in [Side::Before, Side::After] {
            pair.switch_to(side);
            pair.start(again);
            for &event in &events {
                let effect = pair.effect(&format!("store{event}"));
                pair.origin(event);
                pair.event(effect, &[], &[]);
            }
            pair.goto(again);
            events.reverse();
        }
        pair.independent(|_, _| true);
        let pair = pair.finish().unwrap();
        assert!(matches!(pair.check(), Outcome::Proved(_)) && pair.survey(0, 4).is_none());
    }
}
