//! Z3 confirms the proof of each right labelled case, and changes no other verdict.

use regproof_verify::{Judge, Verdict, check, confirm, parse};

#[test]
fn confirmation_agrees_with_every_labelled_verdict() {
    for (_, text) in crate::labelled_files() {
        let file = parse(&text).unwrap();
        // Z3 is not asked about lanes.
        for listing in file.functions.iter().filter(|it| it.mask.is_none()) {
            let (plain, confirmed) =
                (check(&file.target, listing), confirm(&file.target, listing, true));
            let (plain, confirmed) = (plain.unwrap(), confirmed.unwrap());
            assert_eq!(
                confirmed.verdict.name(),
                plain.name(),
                "{}: {:?}",
                listing.name,
                confirmed.verdict
            );
            let by_induction = matches!(plain, Verdict::Proved(Judge::Checker | Judge::Tracker));
            assert_eq!(confirmed.queries, if by_induction { listing.blocks.len() + 1 } else { 0 });
            assert_eq!(confirmed.script.unwrap().matches("(check-sat)").count(), confirmed.queries);
        }
    }
}

#[test]
fn a_product_too_wide_for_z3_refutes_nothing() {
    let text = "target t {\n reg r0 : 1024\n class g = r0\n}
        fn f() {
        entry:
          %zero:g@r0 = imm 0
          - %square:g = mul %zero, %zero
          ret %square@r0
        }";
    let file = parse(text).unwrap();
    assert!(check(&file.target, &file.functions[0]).unwrap().is_proved());
    let verdict = confirm(&file.target, &file.functions[0], false).unwrap().verdict;
    assert!(matches!(&verdict, Verdict::Unknown(why) if why.contains("too wide")), "{verdict:?}");
}
