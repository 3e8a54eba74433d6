use super::*;
use regproof_verify::parse;

const TARGET: &str = "target t {
  reg r0..r5 sp : 64
  reg v0..v2 : 128
  class gpr = r0..r5
  class low = r0..r2
  class odd = r1 r3 r5
  class vec = v0..v2
  stable sp
  slot_align 16
}
";

fn allocate(algorithm: Regalloc2, name: &str, text: &str) -> Result<String, Refusal> {
    let file = parse(&format!("{TARGET}fn {name}{text}")).unwrap();
    let (target, input) = (&file.target, &file.functions[0]);
    let listing = algorithm.allocate(target, input, &mut Stats::default())?;
    let printed = listing.display(target).to_string();
    let verdict = regproof_verify::check_against(target, input, &listing).unwrap();
    assert!(verdict.is_proved(), "{}: {verdict:?}\n{printed}", algorithm.name());
    Ok(printed)
}

/// Proves both algorithms' listings, under names enough to meet each choice of environment.
fn proves(text: &str) {
    for algorithm in [Regalloc2::Ion, Regalloc2::Fastalloc] {
        for name in 0..16 {
            allocate(algorithm, &format!("f{name}"), text).unwrap();
        }
    }
}

#[test]
fn critical_edges_constant_arguments_and_a_loop_to_the_entry() {
    proves(
        "(%n:gpr(r0), %m:gpr([8])) preserves(r5) {
        entry:
          br %n -> loop(%n, 0), entry
        loop(%a:gpr, %b:gpr):
          op $sp, %m clobbers(r5)
          br %a -> loop(%b, %a), done
        done:
          ret %b(r0)
        }",
    );
}

/// fastalloc reloads at the end of `back` what it takes to be in a register in `on`.
#[test]
fn nothing_comes_between_the_parameters_return_and_the_entry() {
    proves(
        "(%a:gpr(r1), %b:gpr(r2)) reserved(r3..r5) {
        entry:
          %c:gpr = op %a
          goto -> on, back
        back:
          goto -> entry
        on:
          %d:gpr([8]) = op
          %e:gpr = op
          %f:gpr = op %c, %e
          ret %d(r0), %e([8]), %f
        }",
    );
}

#[test]
fn slots_of_two_sizes_lie_apart_from_the_named_bytes() {
    proves(
        "(%a:gpr([0]), %x:vec(v0), %y:vec(v1), %b:gpr(r1)) reserved([8]:64) {
        entry:
          %c:gpr = call clobbers(r0..r5 v0..v2 [16]:64)
          op %a, %x, %y, %b, %c
          ret
        }",
    );
}

#[test]
fn ties_outside_the_contract_are_legalised() {
    proves(
        "(%a:gpr(r0)) {
        entry:
          %b:gpr(tied 0, r1) = op %a(r1) clobbers(r1)
          %c:gpr(tied 0) = op %b(stack)
          %d:gpr(tied 0, early) = op %c(any), %c
          ret %d, %a
        }",
    );
}

#[test]
fn an_early_result_is_never_put_in_a_clobbered_register() {
    proves("() reserved(r2..r5) {\nentry:\n%a:gpr(early) = op clobbers(r1)\nret\n}");
}

/// The operands that regalloc2 gets for the one instruction in `body`, under 16 names.
fn sent(algorithm: Regalloc2, body: &str) -> Vec<String> {
    let operands = |name| {
        let file =
            parse(&format!("{TARGET}fn f{name}(%a:gpr(r0)) {{\nentry:\n{body}\n}}")).unwrap();
        let (target, function) = (&file.target, &file.functions[0]);
        let choices = Choices::of(target, function);
        let survey = Survey::of(target, function, choices).unwrap();
        let machine = Machine::new(target, function, &survey, choices).unwrap();
        let program = lower::lower(algorithm, target, function, &machine, choices).unwrap();
        let operands = program.operands[program.insts[1].operands.clone()].iter();
        let mut words: Vec<String> =
            operands.map(|it| format!("{} {}", it.vreg(), it.constraint())).collect();
        words.sort();
        words.join(", ").replace(|c: char| c.is_ascii_digit() && c != '0', "0")
    };
    (0..16).map(operands).collect()
}

#[test]
fn what_the_contract_allows_is_not_worked_round() {
    let always = [
        ("op %a(stack), %a\nret", "v0 reg, v0 stack"),
        ("op %a(r0), %a(r0)\nret", "v0 fixed(p0i), v0 fixed(p0i)"),
    ];
    for (body, operands) in always {
        assert_eq!(sent(Regalloc2::Ion, body), [operands; 16], "{body}");
    }
    let sometimes = [
        ("%b:gpr = invoke -> next\nnext:\nret %b", "v0 reg"),
        ("%b:gpr(tied 0) = op %a(r0)\nret", "v0 fixed(p0i), v0 reuse(0)"),
    ];
    for (body, operands) in sometimes {
        let sent = sent(Regalloc2::Fastalloc, body);
        assert!(sent.iter().any(|it| it == operands), "{sent:?}");
    }
}

#[test]
fn a_prefix_of_any_length_is_a_limit_for_ion_alone() {
    let text = "(%a:gpr(r3), %b:gpr(r4), %c:gpr(r5)) {
        entry:
          op %a(low), %b(low), %c(low)
          %d:gpr(tied 0) = op %a(low)
          op %a, %d
          ret
        }";
    allocate(Regalloc2::Ion, "f", text).unwrap();
    assert!(allocate(Regalloc2::Fastalloc, "f", text).unwrap_err().reason.contains("Limit"));
}

#[test]
fn a_scratch_register_holds_nothing_across_an_instruction() {
    let text = "(%a:gpr([8])) {\nentry:\nop %a([16])\nop %a([24])\nret\n}";
    let listings = (0..16).map(|name| allocate(Regalloc2::Ion, &format!("f{name}"), text).unwrap());
    let lost: Vec<usize> = listings.map(|it| it.matches("= undef").count()).collect();
    assert!(lost.contains(&2) && lost.contains(&0), "{lost:?}");
}

#[test]
fn what_cannot_be_expressed_is_named_and_is_no_finding() {
    let cases = [
        ("%a = op\n ret %a", "SSA"),
        (
            "br -> one, two\n one:\n %b:gpr = op\n j -> two\n two:\n j -> end(%b)\n end(%c:gpr):\n ret",
            "SSA",
        ),
        ("ret %a[0:8]", "some bits"),
        ("ret %a(low), %a(odd)", "shares only some members"),
        ("ret %a(v0[0:64])", "no member"),
        ("%b:gpr = op\n ret %a(r1), %b(r1)", "one place"),
        ("op %a([0])\n ret %a([4])", "overlap"),
    ];
    for (body, cause) in cases {
        for algorithm in [Regalloc2::Ion, Regalloc2::Fastalloc] {
            let text = format!("(%a:gpr(r0)) {{\nentry:\n{body}\n}}");
            let refusal = allocate(algorithm, "f", &text).unwrap_err();
            assert!(refusal.unsupported && refusal.reason.contains(cause), "{body}: {refusal}");
        }
    }
}

/// regalloc2 has bugs, so not every listing is right. But nearly every function must reach it, and
/// no listing may be malformed, or be of another function.
#[test]
fn generated_functions_reach_regalloc2_and_most_are_proved() {
    for allocator in all() {
        let generator = crate::Generator::new().features(allocator.features());
        let (mut proved, mut unsupported) = (0, 0);
        for case in (0..1000).map(|seed| generator.seeded(seed)) {
            let (target, input) = (&case.target, &case.function);
            let allocate = || allocator.allocate(target, input, &mut Stats::default());
            match std::panic::catch_unwind(std::panic::AssertUnwindSafe(allocate)) {
                Ok(Ok(listing)) => {
                    let verdict = regproof_verify::check_against(target, input, &listing).unwrap();
                    let alone = regproof_verify::check(target, &listing).unwrap();
                    assert_eq!(verdict.name(), alone.name(), "{case}");
                    proved += usize::from(verdict.is_proved());
                }
                Ok(Err(refusal)) => unsupported += usize::from(refusal.unsupported),
                Err(_) => {}
            }
        }
        assert!(
            proved >= 600 && unsupported <= 10,
            "{}: {proved}, {unsupported}",
            allocator.name()
        );
    }
}
