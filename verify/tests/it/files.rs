//! The ways in which a sound file can be written, and the sizes that it can have.

use regproof_verify::limits::MAX_OPERANDS;
use regproof_verify::{Judge, Verdict, check, parse, parse_each};

const TARGET: &str = "target toy {\n  reg r0 r1 : 64 ; \"two\n  class gpr = r0..r1\n}\n";
const FUNCTIONS: &str = "fn right(%a:gpr(r0)) {
entry:
  + r1 = copy r0
  ret %a(r1)@r1, \";\"
}

fn wrong(%a:gpr(r0)) {
entry:
  ret %a(r1)@r1
}
";

/// For each function, the line at which it is wrong; None if it is proved.
fn wrong_lines(text: &str) -> Vec<Option<u32>> {
    let file = parse(text).unwrap();
    let verdicts = file.functions.iter().map(|listing| check(&file.target, listing).unwrap());
    let line = |verdict: Verdict| verdict.failure().unwrap().line;
    verdicts.map(|verdict| (!verdict.is_proved()).then(|| line(verdict))).collect()
}

#[test]
fn white_space_line_ends_and_a_byte_order_mark_make_no_difference() {
    let plain = format!("{TARGET}{FUNCTIONS}");
    let variants = [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        plain.replace(' ', "\t"),
        plain.replace(' ', "\u{a0}"),
        plain.replace("  ", "").replace(" = ", "=").replace("+ ", "+").replace(" {", "{"),
        plain.replace('\n', " \t; a comment }\n").replace('@', " @ "),
        plain.trim_end().to_owned(),
    ];
    for text in variants {
        assert_eq!(wrong_lines(&text), [None, Some(13)], "{text}");
    }
    assert_eq!(wrong_lines(TARGET), []);
}

#[test]
fn keywords_and_odd_words_can_be_names() {
    let text = "target t {
          reg edge 0a é.1 : 8
          class fn = edge 0a é.1
        }
        fn 1.x(%0:fn(edge)) {
        vreg:
          + 0a = copy edge
          + edge = copy 0a
          %é_.:fn@é.1 = vreg %0@0a -> procedure(%0), 2
        procedure(%pure:fn):
          target %pure@edge -> 2
        2:
          ret %é_.@é.1
        }";
    assert_eq!(wrong_lines(text), [None]);
}

#[test]
fn a_target_is_read_from_a_file_beside_this_one() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("my toy.rp", &format!("\u{feff}{}", TARGET.replace('\n', "\r\n")));
    write("self.rp", "target \"self.rp\"");
    write("bad.rp", "target t {\n  reg a : 0\n}");
    let read = |name| parse_each(&format!("target \"{name}\"\n{FUNCTIONS}"), Some(folder.path()));
    let file = read("my toy.rp").unwrap();
    assert!(check(&file.target, file.functions[0].as_ref().unwrap()).unwrap().is_proved());
    for (name, cause) in [("self.rp", "1:8: a target"), ("bad.rp", "2:11: "), ("none.rp", "")] {
        let message = read(name).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("1:8: in the target \"{name}\": {cause}")),
            "{message}"
        );
    }
}

#[test]
fn a_malformed_function_spoils_only_itself() {
    let body = "entry:\n  ret\n}";
    let text = format!(
        "{TARGET}fn a() {{\n  ?\n}}\nfn b() {{ #\n{body}\nfn c()\n{body}\nfn d() {{\nfn e() {{\n{body}"
    );
    let functions = parse_each(&text, None).unwrap().functions.into_iter();
    let outcomes = functions.map(|read| read.map(|it| it.name).map_err(|error| error.pos.line));
    assert_eq!(Vec::from_iter(outcomes), [Err(6), Err(8), Err(12), Err(16), Ok("e".to_owned())]);
}

#[test]
fn no_cut_or_lost_character_causes_a_panic() {
    let text = format!("{TARGET}{FUNCTIONS}");
    let mut refused = 0;
    for at in 0..text.len() {
        for damaged in [&text[..at], &[&text[..at], &text[at + 1..]].concat()] {
            match parse(damaged) {
                Ok(file) => file.functions.iter().for_each(|it| drop(check(&file.target, it))),
                Err(error) => refused += usize::from(error.pos.line > 0),
            }
        }
    }
    assert!(refused > text.len(), "only {refused} were refused");
}

/// A function whose call gives `count` values, each in a slot, and whose `ret` reads them all.
fn with_operands(count: usize, between: &str) -> String {
    let operands = (0..count).map(|index| format!("%{index}:gpr(any)@[{}]", 8 * index));
    let operands = Vec::from_iter(operands).join(", ");
    format!("{TARGET}fn f() {{\nentry:\n{operands} = call\n{between}\nret {operands}\n}}")
}

#[test]
fn large_instructions_have_every_operand_checked() {
    assert_eq!(wrong_lines(&with_operands(65_535, "")), [None]);
    let last_is_lost = format!("+ [{}] = copy r0", 8 * 65_534);
    assert_eq!(wrong_lines(&with_operands(65_535, &last_is_lost)), [Some(9)]);
    let error = parse(&with_operands(MAX_OPERANDS + 1, "")).unwrap_err();
    assert!(error.message.contains("past the limit of 65536 operands"), "{error}");
}

#[test]
fn large_graphs_do_not_exhaust_the_stack() {
    let blocks: String =
        (0..30_000).map(|index| format!("b{index}:\nbr -> b{}, b0\n", index + 1)).collect();
    let chain = |last| format!("{TARGET}fn f(%a:gpr(r0)) {{\n{blocks}b30000:\nret %a@{last}\n}}");
    assert_eq!(wrong_lines(&chain("r0")), [None]);
    assert_eq!(wrong_lines(&chain("r1")), [Some(60_007)]);
}

#[test]
fn a_long_chain_of_rematerialisations_is_proved_by_the_checker() {
    let judge = |length: usize| {
        let original = "- %a = pure f %a\n".repeat(length);
        let allocated = "+ r0 = pure f r0\n".repeat(length);
        let text =
            format!("{TARGET}fn f(%a:gpr(r0)) {{\nentry:\n{original}{allocated}ret %a@r0\n}}");
        let file = parse(&text).unwrap();
        match check(&file.target, &file.functions[0]).unwrap() {
            Verdict::Proved(judge) => judge,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!([1, 1000, 50_000].map(judge), [Judge::Checker; 3]);
}

#[test]
fn each_of_many_slices_of_one_register_is_checked() {
    let ranges = || (1..=32).flat_map(|hi| (0..hi).map(move |lo| format!("[{lo}:{hi}]")));
    let uses: String = ranges().map(|bits| format!("use %a{bits}@r0{bits}\n")).collect();
    let repeated = |last: &str| {
        let body = format!("jump -> h\nh:\n{uses}{uses}{last}\n{uses}br -> h, x\nx:\nret");
        format!("{TARGET}fn f(%a:gpr(r0)) {{\nentry:\n{body}\n}}")
    };
    assert_eq!(wrong_lines(&repeated("")), [None]);
    assert!(wrong_lines(&repeated("use %a[3:7]@r0[4:8]"))[0].is_some());
}

#[test]
fn the_one_wrong_path_among_many_is_found() {
    let restoring_edge = |index: usize| index.count_ones() % 2;
    let block = |index: usize| {
        let (next, edge) = (index + 1, restoring_edge(index));
        format!("b{index}:\nbr -> b{next}, b{next}\n+ edge {edge}: r0 = copy r1\n")
    };
    let blocks: String = (0..64).map(block).collect();
    let text = format!("{TARGET}fn f(%a:gpr(r1)) {{\n{blocks}b64:\nret %a@r0\n}}");
    assert_eq!(wrong_lines(&text), [Some(199)]);
}
