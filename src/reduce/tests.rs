use super::*;
use crate::campaign::Registry;
use crate::faults::{FAULTS, PREFIX};
use crate::subject::Kind;
use crate::{Allocator, Generator, Stats};
use regproof_verify::{Operand, Target, Verdict, check, check_against, parse};

fn instructions(case: &Case) -> usize {
    case.function.insts().count()
}

fn features(case: &Case) -> Features {
    Features::of(&case.target, &case.function)
}

fn read(text: &str) -> Case {
    let mut file = parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    Case::new(file.target, file.functions.remove(0))
}

fn allocator(name: &str) -> std::sync::Arc<dyn Allocator> {
    Registry::new(Vec::new()).named(name).unwrap()
}

/// None if `allocator` refuses the case or panics.
fn verdict(allocator: &dyn Allocator, Case { target, function, .. }: &Case) -> Option<Verdict> {
    let allocate = || allocator.allocate(target, function, &mut Stats::default());
    let listing = std::panic::catch_unwind(std::panic::AssertUnwindSafe(allocate)).ok()?.ok()?;
    check_against(target, function, &listing).ok()
}

/// The cases that `name` gets wrong among the first seeds, each reduced.
fn reduced_failures(name: &str, seeds: u64) -> impl Iterator<Item = Case> {
    let (subject, baseline) = (allocator(name), allocator("spill-all"));
    let generator = Generator::new().features(subject.features());
    (0..seeds).filter_map(move |seed| {
        let broken_rule = |case: &Case| Some(verdict(&*subject, case)?.failure()?.rule);
        let is_solved = |case: &Case| verdict(&*baseline, case).is_some_and(|it| it.is_proved());
        let case = generator.seeded(seed);
        let rule = broken_rule(&case)?;
        Some(reduce(&case, &mut |case| broken_rule(case) == Some(rule) && is_solved(case)))
    })
}

#[test]
fn every_candidate_is_valid_reads_back_and_has_no_new_feature() {
    for seed in 0..30 {
        let case = Generator::new().seeded(seed);
        let (allowed, mut asked, mut last) = (features(&case), seed, case.to_string());
        let smallest = reduce(&case, &mut |candidate| {
            let text = candidate.to_string();
            assert_eq!(read(&text).to_string(), text);
            assert_eq!(features(candidate).intersection(allowed), features(candidate), "{text}");
            // Accepting few keeps the case large for long enough to meet every pass.
            asked += 1;
            let accepts = asked % 7 == 0 && instructions(candidate) * 2 > instructions(&case);
            if accepts {
                last = text;
            }
            accepts
        });
        assert_eq!(smallest.to_string(), last);
    }
}

#[test]
fn a_target_keeps_a_class_even_where_the_function_needs_none() {
    for seed in 0..10 {
        let Case { target, function } = reduce(&Generator::new().seeded(seed), &mut |_| true);
        assert!(function.vregs.is_empty());
        assert!(target.classes().any(|class| target.allocatable(class).next().is_some()));
    }
}

#[test]
fn the_same_answers_give_the_same_result() {
    let case = Generator::new().size(40).seeded(3);
    let run = || reduce(&case, &mut |it| it.to_string().len() % 3 != 0).to_string();
    assert_eq!(run(), run());
}

#[test]
fn one_cause_gives_one_text_on_every_target() {
    let has_late_input = |case: &Case| {
        let inputs = case.function.insts().flat_map(|(_, inst)| &inst.inputs);
        inputs.filter_map(Operand::as_virtual).any(|input| input.constraints.late)
    };
    let other_definitions = [Feature::Params, Feature::StackArgs, Feature::Counters];
    let allowed = other_definitions.into_iter().fold(Features::all(), Features::without);
    for name in Target::built_in_names() {
        let generator = Generator::new().features(allowed).target(Target::built_in(name).unwrap());
        let mut cases = (0..).map(|seed| generator.seeded(seed));
        let case = cases.find(|it| has_late_input(it) && !features(it).has(Feature::NonSsa));
        let smallest = reduce(&case.unwrap(), &mut |case| has_late_input(case));
        let function = smallest.function.display(&smallest.target).to_string();
        assert_eq!(function, "fn f() {\nb0:\n  %0:c0 = op\n  ret %0(late)\n}\n", "{name}");
        assert_eq!(smallest.target.registers().len(), 1, "{smallest}");
    }
}

#[test]
fn a_sketch_that_is_not_edited_describes_the_same_machine() {
    let built_in = Target::built_in_names().filter_map(Target::built_in);
    let random = (0..100).map(|seed| Generator::new().random_target().seeded(seed).target);
    for target in built_in.chain(random) {
        let mut case = Generator::new().target(target.clone()).seeded(0);
        let before = case.function.display(&target).to_string();
        let again = Sketch::of(&case).build(&mut case.function).expect("it can be read");
        assert_eq!(case.function.display(&again).to_string(), before);
        let facts = |target: &Target| -> Vec<String> {
            let slot = regproof_verify::Location::frame(0, 8).unwrap();
            let first = target.whole(regproof_verify::PReg::new(0));
            let copies = |a| [slot, first].map(|b| (target.can_copy(a, b), target.can_copy(b, a)));
            let of_register = |id: regproof_verify::PReg| {
                let reg = &target[id];
                let storage =
                    (reg.name(), reg.spans(), reg.written() == reg.occupied(), reg.lanes());
                let role =
                    (reg.constant(), reg.is_reserved(), reg.is_stable(), reg.is_unallocatable());
                format!(
                    "{storage:?} {role:?} {:?} {:?}",
                    reg.hardware_index(),
                    copies(target.whole(id))
                )
            };
            let classes = target.classes().map(|class| format!("{:?}", target[class]));
            let rest = format!("{:?} {}", target.frame_base(), target.slot_alignment(4096));
            target.registers().map(of_register).chain(classes).chain([rest]).collect()
        };
        facts(&again).iter().zip(facts(&target)).for_each(|(a, b)| assert_eq!(*a, b));
    }
}

#[test]
fn a_failure_that_needs_pressure_shrinks_with_the_register_file() {
    let linear_scan = allocator("linear-scan");
    let spills = |Case { target, function, .. }: &Case| {
        linear_scan.allocate(target, function, &mut Stats::default()).is_ok_and(|listing| {
            let mut operands = listing.insts().flat_map(|(_, inst)| inst.operands());
            operands.any(|operand| operand.location().is_some_and(|at| at.is_frame()))
        })
    };
    let values: String = (0..300).map(|n| format!("%{n}:vgpr = load\n")).collect();
    let reads: String = (0..300).map(|n| format!("store %{n}\n")).collect();
    let case = read(&format!("target amdgpu\nfn f() {{\nentry:\n{values}{reads}ret\n}}"));
    assert!(spills(&case));
    let smallest = reduce(&case, &mut |case| spills(case));
    assert!(instructions(&smallest) <= 4, "{smallest}");
    assert!(smallest.target.registers().len() <= 2, "{smallest}");
}

#[test]
fn a_wrong_listing_stays_a_listing() {
    let case = read(
        "target riscv64
        fn f(%a:gpr(a0), %b:gpr(a1)) preserves(s1) {
        entry:
          %c:gpr@a2 = add %a@a0, %b@a1
          + [0] = copy a2
          br %c@a2 -> then, done
        then:
          %d:gpr@a3 = load %b@a1
          call %d(a3)@a3 clobbers(a0..a7)
          + a2 = copy [0]
          jump -> done
        done:
          store %c@a2
          ret %a(a0)@a0
        }",
    );
    let line = |case: &Case| Some(check(&case.target, &case.function).unwrap().failure()?.line);
    assert_eq!(line(&case), Some(14));
    let smallest = reduce(&case, &mut |case| line(case) == Some(14));
    let function = smallest.function.display(&smallest.target).to_string();
    assert_eq!(function, "fn f(%0:c0(r0)) {\nb0:\n  op clobbers(r0)\n  ret %0@r0\n}\n");
}

#[test]
fn regalloc2s_wrong_code_reduces_to_a_dozen_instructions() {
    for name in ["regalloc2-ion", "regalloc2-fastalloc"] {
        let reduced: Vec<Case> = reduced_failures(name, 1000).take(8).collect();
        assert!(!reduced.is_empty(), "{name} made no mistake");
        reduced.iter().for_each(|case| assert!(instructions(case) <= 12, "{case}"));
    }
}

#[test]
fn planted_faults_reduce_to_a_median_of_six_instructions() {
    let wrong_code = FAULTS.iter().filter(|fault| fault.kind() == Kind::Wrong);
    let reduced = wrong_code
        .filter_map(|fault| reduced_failures(&format!("{PREFIX}{}", fault.name), 40).next());
    let mut sizes: Vec<usize> = reduced.map(|case| instructions(&case)).collect();
    sizes.sort_unstable();
    assert!(sizes.len() * 2 > FAULTS.len(), "only {} faults were met", sizes.len());
    assert!(sizes[sizes.len() / 2] <= 6, "{sizes:?}");
}

#[test]
fn a_hasty_reduction_tries_the_extras_alone_first() {
    let flow = [Feature::Branches, Feature::Loops, Feature::BlockParams, Feature::Params];
    let mut case = Generator::new().features(flow.into_iter().collect()).size(200).seeded(3);
    let extra =
        |name| regproof_verify::Inst::new(regproof_verify::Opcode::named(name), vec![], vec![]);
    let last = case.function.blocks.len() - 1;
    case.function.blocks[0].insts.insert(0, extra("one"));
    case.function.blocks[last].insts.insert(0, extra("other"));
    let tries = [false, true].map(|is_hasty| {
        let mut tries = 0;
        let reduced =
            reduce_within(&case, Scope { is_hasty, keeps_target: true, ..Scope::ALL }, &mut |it| {
                tries += 1;
                let has = |name| it.function.insts().any(|it| it.1.opcode.name() == name);
                has("one") && has("other")
            });
        assert!(!is_hasty || instructions(&reduced) == 3, "{reduced}");
        tries
    });
    assert!(last > 0 && 2 * tries[1] < tries[0], "{tries:?}");
}
