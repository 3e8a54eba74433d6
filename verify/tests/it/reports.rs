//! What a user is shown: messages, witnesses, runs and known bits.

use regproof_verify::{
    Bits, Ending, Failure, File, Run, RunOptions, Verdict, check, known_bits, parse, run,
};

fn file(function: &str) -> File {
    parse(&format!("target x86_64\n{function}")).unwrap()
}

fn verdict(function: &str) -> Verdict {
    let file = file(function);
    check(&file.target, &file.functions[0]).unwrap()
}

fn failure(function: &str) -> Failure {
    verdict(function).failure().unwrap().clone()
}

fn ran(function: &str, arguments: &[i64], path: &[usize]) -> Result<Run, String> {
    let (file, mut options) = (file(function), RunOptions::default());
    options.arguments = arguments.iter().map(|&value| value.into()).collect();
    (options.path, options.max_steps) = (path.to_vec(), 100);
    run(&file.target, &file.functions[0], &options).map_err(|error| error.to_string())
}

fn numbers(values: &[Option<Bits>]) -> Vec<Option<u64>> {
    values.iter().map(|value| value.as_ref()?.to_u64()).collect()
}

fn returned(function: &str, arguments: &[i64], path: &[usize]) -> Vec<Option<u64>> {
    let run = ran(function, arguments, path).unwrap();
    assert!(matches!(run.ending, Ending::Exited), "{:?}", run.ending);
    numbers(&run.events.last().unwrap().inputs)
}

fn described(function: &str) -> Vec<String> {
    let file = file(function);
    let report = known_bits(&file.target, &file.functions[0]).unwrap();
    report.results.into_iter().map(|result| result.description).collect()
}

const SUM: &str = "fn sum(%n:gpr(rdi)) {
entry:
  + rax = imm 0
  jump -> loop(%n, 0)
loop(%i:gpr, %acc:gpr):
  %acc2:gpr@rax = add %acc@rax, %i@rdi
  %i2:gpr@rdi = sub %i@rdi, 1
  br %i2@rdi -> loop(%i2, %acc2), done
done:
  ret %acc2@rax
}";

#[test]
fn a_witness_has_the_path_and_the_bits() {
    let failure = failure(
        "fn f() {
         entry:
           - %a:gpr16[0:8] = imm 5
           + ax = imm 0x105
           br -> done, done
           + edge 1: ax = imm 0x206
         done:
           ret %a@ax
         }",
    );
    assert_eq!(
        failure.message,
        "`%a@ax` holds 0x206, but in the original it is 0x5 in the bits 0xff"
    );
    let witness = failure.witness.unwrap();
    let path: Vec<usize> = witness.path.iter().map(|block| block.index()).collect();
    assert_eq!((path, witness.edges), (vec![0, 1], vec![1]));
    let values = [witness.expected, witness.found, witness.defined].map(|bits| bits.to_u64());
    assert_eq!(values, [5, 0x206, 0xff].map(Some));
}

#[test]
fn a_broken_rule_names_its_operand_and_has_no_witness() {
    let failure = failure("fn f(%a:gpr(rdi)) {\nentry:\n  ret %a(rax)@rdi\n}");
    assert_eq!(failure.message, "`%a(rax)@rdi` must be in `rax`");
    assert!(failure.witness.is_none());
}

#[test]
fn unknown_names_the_line_that_is_in_doubt() {
    let verdict = verdict("fn f() {\nentry:\n  + rax = xor rsp, 0\n  + rcx = copy [rax]\n  ret\n}");
    let Verdict::Unknown(reason) = verdict else { panic!("{verdict:?}") };
    assert_eq!(reason, "cannot follow the address in `+ rcx = copy [rax + 0]:64` on line 5");
}

#[test]
fn a_run_follows_the_real_branches_with_or_without_an_allocation() {
    assert_eq!(returned(SUM, &[10], &[]), [Some(55)]);
    let sum = file(SUM);
    let original = sum.functions[0].stripped().display(&sum.target).to_string();
    assert_eq!(returned(&original, &[10], &[]), [Some(55)]);
    assert_eq!(returned(SUM, &[10], &[0, 0, 1]), [Some(19)]);
    assert!(matches!(ran(SUM, &[0], &[]).unwrap().ending, Ending::OutOfSteps));
}

#[test]
fn a_switch_takes_that_successor_or_the_last() {
    let switch = "fn f(%x:gpr(rdi)) {
        entry:
          - %u:gpr = undef
          switch %x@rdi -> done(10), done(11), done(12)
          + edge 0: rax = imm 10
          + edge 1: rax = imm 11
          + edge 2: rax = imm 12
        done(%r:gpr):
          ret %r@rax, %u@rax, 7
        }";
    for (x, result) in [(0, 10), (1, 11), (2, 12), (3, 12), (-1, 12)] {
        assert_eq!(returned(switch, &[x], &[]), [Some(result), None, None]);
    }
}

#[test]
fn a_run_stops_where_the_programs_differ() {
    let run = ran(&SUM.replace("imm 0", "imm 1"), &[3], &[]).unwrap();
    let Ending::Differed(failure) = run.ending else { panic!("{:?}", run.ending) };
    assert_eq!(failure.line, 7);
    assert_eq!(failure.message, "`%acc@rax` holds 0x1, but in the original it is 0x0");
}

#[test]
fn a_run_that_cannot_be_made_says_why() {
    let cause = |function: &str, arguments, path| ran(function, arguments, path).unwrap_err();
    assert_eq!(cause(SUM, &[1, 2], &[]), "2:1: `sum` has 1 parameters, and is given 2 arguments");
    assert_eq!(cause(SUM, &[1], &[1]), "5:3: the path asks for successor 1, and there is none");
    let broken = cause(&SUM.replace("+ rax", "+ rsp"), &[], &[]);
    assert!(broken.starts_with("4:3: the allocation breaks a rule: "), "{broken}");
}

#[test]
fn known_bits_are_named_by_where_they_come_from() {
    let function = r#"fn f(%x:gpr(rdi)) {
        entry:
          %a:gpr = lshr %x, 56
          %b:gpr16 = sext %x[8:16]
          %l:gpr16 = load
          %c:gpr16 = and %l, 0xff0
          %s:gpr8 = imm "s"
          %u:gpr8 = undef
          %d:gpr8 = copy $ah
          br -> define, join(%l, %s)
        define:
          %k:gpr8 = imm 5
          jump -> join(%b, %s)
        join(%p:gpr16, %q:gpr8):
          %e:gpr8, %f:gpr8 = copy %p[8:16], %k
          ret
        }"#;
    let expected = [
        "[0:8] = %x[56:64], [8:64] = 0",
        "[0:8] = %x[8:16], [8:16] = copies of %x[15:16]",
        "[0:16] = ?",
        "[0:4] = 0, [4:12] = %l[4:12], [12:16] = 0",
        "[0:8] = \"s\"[0:8]",
        "[0:8] = undefined",
        "[0:8] = (rax on entry)[8:16]",
        "[0:8] = 5",
        "[0:8] = (%p at join)[8:16]",
        "[0:8] = 5 or undefined",
    ];
    assert_eq!(described(function), expected);
}

#[test]
fn known_bits_cover_inserted_code_and_the_results_of_a_terminator() {
    let function = "fn f(%x:gpr(rdi)) {
        entry:
          + eax = zext dil
          %a:gpr8@al = imm 3 -> done, done without(0)
        done:
          ret
        }";
    assert_eq!(described(function), ["[0:8] = %x[0:8], [8:32] = 0", "[0:8] = 3"]);
}

#[test]
fn known_conditions_make_blocks_unreachable() {
    let file = file(
        "fn f(%x:gpr(rdi)) {
         entry:
           %odd:gpr = or %x, 1
           br %odd -> b1, b2
         b1:
           %two:gpr = and %x, 2
           switch %two -> b3, b4, b5, b6
         b2:
           ret
         b3:
           ret
         b4:
           ret
         b5:
           ret
         b6:
           ret
         }",
    );
    let report = known_bits(&file.target, &file.functions[0]).unwrap();
    assert_eq!(Vec::from_iter(report.unreachable.iter().map(|block| block.index())), [2, 4, 6]);
}

#[test]
fn nothing_is_known_of_what_a_kept_instruction_makes_of_undefined_bits() {
    let function = "fn f() {\nentry:\n  %u:gpr8 = undef\n  %a:gpr8 = or %u, 0\n  ret\n}";
    assert_eq!(described(function), ["[0:8] = undefined", "[0:8] = ?"]);
}

#[test]
fn an_address_through_a_register_becomes_a_frame_offset() {
    let text = |base| {
        format!(
            "target riscv64\nfn f() {{\nb:\n+ t0 = add {base}, 4096\n+ [t0 + 8] = copy a0\nret\n}}"
        )
    };
    let plain = |base| {
        let file = parse(&text(base)).unwrap();
        let listing = regproof_verify::with_frame_offsets(&file.target, &file.functions[0])?;
        Some(listing.display(&file.target).to_string())
    };
    assert!(plain("sp").unwrap().contains("+ [4104]"));
    assert_eq!(plain("a1"), None);
}

#[test]
fn a_witness_takes_the_one_path_that_loses_the_value() {
    let diamond = |n| format!("br -> done, next{n}\nnext{n}:\n");
    let maze: String = (0..40).map(diamond).collect();
    let body = format!("op clobbers(rax)\n{maze}use %a[0:8]@al\nret\ndone:\nret");
    let failure = failure(&format!("fn f(%a:gpr(rax)) {{\nentry:\n{body}\n}}"));
    assert_eq!(failure.witness.unwrap().path.len(), 41);
}
