mod claims;
mod probe;

use super::*;
use crate::terminal::Colour;
use crate::{Generator, Mutator, Stats};

/// The headline, and each note as its line in the body and its text.
fn told(body: &str) -> (String, Vec<String>) {
    let text = format!("target x86_64\nfn f(%a:gpr(rdi)) reserved(r9) {{\nentry:\n{body}\n}}");
    let file = parse(&text).unwrap();
    let (listing, source) = (&file.functions[0], Source::within(&text, 2));
    let verdict = check(&file.target, listing).unwrap();
    let it = Explanation::new(source, &file.target, listing, verdict.failure().unwrap());
    claims::confirm(&file.target, &it, &text);
    let notes = it.notes.iter().map(|note| format!("{}: {}", note.line as i32 - 3, note.text));
    (it.headline.clone(), notes.collect())
}

#[test]
fn a_lost_value_is_told_from_its_last_place_to_its_read() {
    let (headline, notes) = told(
        "+ [0] = copy rdi\n%b:gpr@rdi = op\n+ [0] = copy rdi\n+ rax = copy [0]\nret %a@rax, %b@rdi",
    );
    assert_eq!(headline, "`rax` should hold `%a`, but holds `%b`");
    let expected = [
        "-1: `%a` has its value on entry",
        "1: `%a` is copied to `[0]`",
        "3: this overwrites `[0]` with `%b`; no copy of `%a` is left",
        "4: this copies `%b` to `rax`",
        "5: this reads `%a` from `rax`",
    ];
    assert_eq!(notes, expected);
}

#[test]
fn a_clobber_of_another_name_is_said_to_reach_the_register() {
    let (_, notes) = told("call clobbers(edi)\nret %a@rdi");
    assert!(notes[1].starts_with("1: this clobbers `edi`, and with it `rdi`"), "{notes:?}");
}

#[test]
fn a_broken_rule_points_at_its_operand() {
    assert_eq!(told("ret %a(rax)@rdi").1, ["1: this breaks the rule `fixed`"]);
}

#[test]
fn each_result_of_an_instruction_has_its_own_name() {
    let (headline, notes) = told(
        "+ rcx = copy rdi\n%quot:gpr@rax, %rem:gpr@rdx = div %a@rdi\n$rcx = copy %rem@rdx\nret %a@rcx",
    );
    assert_eq!(headline, "`rcx` should hold `%a`, but holds `%rem`");
    assert!(notes.contains(&"3: this overwrites `rcx` with `%rem`".into()), "{notes:?}");
}

#[test]
fn a_value_is_named_as_of_its_line_and_by_its_bits() {
    let cases = [
        // The vreg has had another value since.
        ("%b:gpr@rdi = op\n%b@rsi = op\nret %a@rdi", "an earlier value of `%b`"),
        ("%b:gpr@rsi = op\n+ dil = copy rsi[8:16]\nret %a@rdi", "`%b[8:16]` in bits [0:8]"),
        // Neither of two undefined inputs is the other.
        (
            "- %u:gpr = undef\n%b:gpr@rax = not %u@rax\n%c:gpr@rcx = not %u@rcx\n$rdi = copy %c@rcx\nret %a@rdi",
            "`%c`",
        ),
        ("%b:gpr@rdi = copy $r9\n%b@rsi = copy $r9\nret %a@rdi", "an earlier value of `%b`"),
        ("+ edi = copy edi\nret %a@rdi", "zeros in bits [32:64]"),
    ];
    for (body, found) in cases {
        assert_eq!(told(body).0, format!("`rdi` should hold `%a`, but holds {found}"));
    }
    let (_, notes) =
        told("%b:gpr@rsi = op\n- %c:gpr = copy %b\nop %c@rsi\n+ rsi = imm 1\nret %c@rsi");
    assert_eq!(notes[0], "1: `%b`, which becomes `%c`, is put in `rsi`");
    let (_, notes) = told("+ rbx = copy rdi\n%a@rdi = op\nret %a@rbx");
    assert_eq!(notes[1], "1: this copies `%a` to `rbx`");
}

#[test]
fn what_is_computed_from_a_reference_changes_when_its_object_moves() {
    let (headline, _) = told(
        "%p:gpr ref@rbx = new\n%b:gpr@rcx = add %p@rbx, 8\nsafepoint roots(rbx)\n%c:gpr@rdx = add %p@rbx, 8\nret %c@rcx",
    );
    assert_eq!(headline, "`rcx` should hold `%c`, but holds `%b`");
    // The trace does not know that the root holds a reference, but it moves all the same.
    let (headline, _) =
        told("%p:gpr ref@rbx = new\n%b:gpr@rcx = xor %p@rbx, 0\nsafepoint roots(rcx)\nret %b@rcx");
    assert_eq!(headline, "`rcx` should hold `%b`, but holds a result of `xor`");
}

#[test]
fn every_wrong_mutant_is_explained_at_its_line_and_by_the_values_that_the_interpreter_has() {
    let (allocators, mut explained, mut confirmed) = (crate::allocate::ours(), 0, 0);
    for (seed, allocator) in (0..300).zip(allocators.iter().cycle()) {
        let Case { target, function } = Generator::new().size(12).seeded(seed);
        let listing = allocator.allocate(&target, &function, &mut Stats::default()).unwrap();
        let bytes: Vec<u8> = (0..256).map(|at| ((at + seed) * (at + 7) * 37 % 251) as u8).collect();
        let (mutator, mut bytes) =
            (Mutator::new(&target, &listing), arbitrary::Unstructured::new(&bytes));
        for mutant in (0..4).filter_map(|_| mutator.mutant(&mut bytes)) {
            let text = Case::new(target.clone(), mutant.listing).to_string();
            let file = parse(&text).unwrap();
            let listing = &file.functions[0];
            let Verdict::Wrong(failure) = check(&target, listing).unwrap() else { continue };
            let it = Explanation::new(
                Source::within(&text, listing.pos.line),
                &target,
                listing,
                &failure,
            );
            assert_eq!(
                it.notes.last().map(|note| (note.role, note.line)),
                Some((Role::Fault, failure.line))
            );
            assert!(it.text(Colour::Off).contains(&format!("{} |", failure.line)), "{text}");
            confirmed += claims::confirm(&target, &it, &text);
            explained += 1;
        }
    }
    assert!(explained > 600 && confirmed > 1200, "{explained} {confirmed}");
}
