use super::*;
use Feature::*;

fn seen(rule: &str, features: &[Feature], change: fn(&mut Symptom)) -> Signature {
    let mut symptom = Symptom::new(Kind::Wrong, rule, "");
    change(&mut symptom);
    Signature::new("a", &symptom, features.iter().copied().collect())
}

fn wrong(rule: &str, features: &[Feature]) -> Signature {
    seen(rule, features, |_| {})
}

fn by(allocator: &str, signature: &Signature) -> Signature {
    Signature { allocator: allocator.into(), ..signature.clone() }
}

#[test]
fn a_lost_value_covers_those_with_at_least_its_needs() {
    let known = wrong("value", &[Late, Params]);
    assert!(known.covers(&wrong("preserved", &[Late, Preserves])));
    assert!(!known.covers(&wrong("value", &[Tied])));
    assert!(!known.covers(&wrong("tied", &[Late])));
    assert!(!known.covers(&by("b", &known)));
    let disordered = seen("value", &[Branches], |it| it.circumstances.block_order = true);
    assert_eq!(disordered.to_string(), "a wrong value +block-order");
    assert!(!disordered.covers(&wrong("value", &[Branches, Clobbers])));
}

#[test]
fn any_other_rule_is_its_own_signature() {
    assert!(wrong("early", &[Early, Stack]).covers(&wrong("early", &[Early])));
    assert!(!wrong("early", &[Early]).covers(&wrong("late", &[Early, Late])));
    assert!(wrong(CARELESS, &[]).covers(&wrong("late", &[Late])));
    assert!(!wrong(CARELESS, &[]).covers(&wrong("tied", &[Tied])));
}

#[test]
fn a_mechanism_covers_all_that_involves_it_and_nothing_else() {
    let overlap = |it: &mut Symptom| it.circumstances.overlapping_registers = true;
    let (known, other) = (seen("late", &[Late], overlap), seen("limit", &[], overlap));
    assert!(known.covers(&other) && known.to_string() == other.to_string());
    assert!(!known.covers(&wrong("late", &[Late])) && wrong("late", &[]).covers(&known));
    assert!(!known.covers(&seen("value", &[Late], overlap)));
}

#[test]
fn one_line_that_panics_for_other_constraints_is_another_finding() {
    let panic = |place, features| seen(place, features, |it| it.kind = Kind::Panic);
    let known = panic("a.rs:1", &[Tied, Loops]);
    assert_eq!(known.to_string(), "a panic a.rs:1 +tied");
    assert!(known.covers(&panic("a.rs:1", &[Tied, Clobbers])));
    assert!(!known.covers(&panic("a.rs:1", &[Fixed, Clobbers])));
    assert!(!known.covers(&panic("a.rs:2", &[Tied])));
    assert!(known.may_hide_another() && !panic("a.rs:1", &[Loops]).may_hide_another());
}

#[test]
fn so_is_one_refusal() {
    let refusal = |features| seen("full", features, |it| it.kind = Kind::Refused);
    assert!(!refusal(&[Clobbers]).covers(&refusal(&[Any])));
    assert!(!refusal(&[Clobbers]).covers(&refusal(&[Fixed])));
    assert!(!refusal(&[Tied]).covers(&refusal(&[ClassPrefix, BranchResults])));
    let (vague, other) = (refusal(&[Loops]), refusal(&[Any]));
    assert!(vague.may_explain(&other) && !vague.covers(&other) && vague.covers(&refusal(&[])));
}

#[test]
fn a_reduced_refusal_with_one_more_demand_is_shown_beside_the_first() {
    let reduced = |operand: &str| {
        let text = format!(
            "target riscv64\nfn f(%a:gpr(a0)) {{\nb:\n%b:gpr = op\nop %a(any), {operand}\nret\n}}"
        );
        let mut file = regproof_verify::parse(&text).unwrap();
        let case = Case::new(file.target, file.functions.remove(0));
        Signature::of("a", &Symptom::new(Kind::Refused, "full", ""), &case)
    };
    let (frequent, rare) = (reduced("%b"), reduced("%b(late)"));
    assert!(frequent.covers(&rare) && frequent.leaves_room_for(&rare));
    assert!(!frequent.leaves_room_for(&reduced("%b(any)")));
    assert!(!frequent.leaves_room_for(&rare.without_form()));
}

#[test]
fn erratic_failures_are_one_finding_that_hides_no_other() {
    let erratic = |features| seen("value", features, |it| it.recurrence = Recurrence::Erratic);
    assert!(erratic(&[Late]).covers(&erratic(&[Tied, CriticalEdges])));
    assert!(!erratic(&[]).covers(&wrong("value", &[Tied])));
}

#[test]
fn a_file_name_has_nothing_of_a_path_or_a_shell() {
    let plain = wrong("value", &[]);
    let stem = by("-../$(my) <ra>\n", &plain).file_stem("");
    assert!(stem.starts_with("my-ra-wrong-"), "{stem}");
    assert_ne!(stem, by("my ra", &plain).file_stem(""));
}

#[test]
fn a_compiler_s_fault_is_told_by_its_pass_and_rule_whatever_its_case_needs() {
    let in_pass = |rule, pass: &str, features: &[Feature]| {
        let symptom = Symptom::new(Kind::Wrong, rule, "").in_pass(pass.into());
        Signature::new("a", &symptom, features.iter().copied().collect())
    };
    let known = in_pass("value", "greedy asm goto", &[NoCodeEdges, Loops]);
    assert_eq!(known.to_string(), "a wrong value in greedy asm goto");
    assert!(
        known.covers(&in_pass("value", "greedy asm goto", &[Tied])) && !known.may_hide_another()
    );
    assert!(!known.covers(&in_pass("value", "machine-cp aarch64", &[NoCodeEdges, Loops])));
    assert!(!known.covers(&in_pass("early", "greedy asm goto", &[NoCodeEdges, Loops])));
    assert!(
        ["a wrong value +loops", "a wrong placement +no-code-edges"]
            .iter()
            .all(|it| known.has_cause_of(it))
    );
}
