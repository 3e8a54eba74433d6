//! `docs/format.md` and `docs/recipes.md` say what the code does.

use regproof_verify::{check, limits, parse};
use std::collections::BTreeSet;

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn manual() -> String {
    page("format")
}

#[test]
fn each_example_is_proved_unless_a_line_is_marked_wrong() {
    let manual = manual() + &page("recipes");
    let examples: Vec<&str> =
        manual.split("```").filter_map(|block| block.strip_prefix("rp")).collect();
    assert_eq!(examples.len(), 21);
    for example in examples {
        let file = parse(example).unwrap();
        let verdict = check(&file.target, &file.functions[0]).unwrap();
        let marked = (1..).zip(example.lines()).find(|(_, line)| line.contains("<- wrong"));
        assert_eq!(verdict.is_proved(), marked.is_none(), "{example}");
        assert_eq!(verdict.failure().map(|failure| failure.line), marked.map(|(line, _)| line));
    }
}

#[test]
fn its_rules_are_those_that_the_labelled_cases_break() {
    let manual = manual();
    let section = manual.split("\n## ").find(|text| text.starts_with("When an")).unwrap();
    let cells = section.lines().filter_map(|row| row.rsplit('|').nth(1)).skip(2);
    let listed: BTreeSet<&str> =
        cells.flat_map(str::split_whitespace).map(|rule| rule.trim_matches('`')).collect();
    let files = crate::labelled_files();
    let lines = files.iter().flat_map(|(_, text)| text.lines());
    let marked = lines.filter_map(|line| Some(line.split_once("<- wrong: ")?.1));
    assert_eq!(listed, marked.chain(["other-function"]).collect());
}

#[test]
fn it_has_each_limit() {
    let manual = manual().replace(',', "");
    let limits = [
        limits::MAX_FILE_BYTES as usize,
        limits::MAX_WIDTH as usize,
        limits::MAX_REGISTERS,
        limits::MAX_REGISTER_NAME,
        limits::MAX_CLASSES,
        limits::MAX_BANKS,
        limits::MAX_OPERANDS,
        limits::MAX_SECOND_PLACES,
        limits::MAX_CLAUSE_ENTRIES,
        limits::MAX_CLOBBER_WIDTH as usize,
        limits::MAX_FRAME_OFFSET as usize,
    ];
    for limit in limits {
        assert!(manual.contains(&format!("| {limit} |")), "{limit}");
    }
}
