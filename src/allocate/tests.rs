//! Small campaigns over the shared passes.

use super::problem::{Interval, LiveValue, Phase, Pos};
use super::{Assignment, Core, CoreFault, Pipeline, Problem, contract, spill_all::SpillAll};
use crate::{Allocator, Features, Generator, Stats};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regproof_verify::{Status, Target, Verdict, check_against, parse};

/// Gives random registers over random intervals, wherever the contract allows them.
struct Aimless;

impl Core for Aimless {
    const NAME: &'static str = "aimless";

    fn assign(&self, problem: &Problem, _: Option<CoreFault>, _: &mut Stats) -> Assignment {
        let mut random = ChaCha8Rng::seed_from_u64(problem.inst_count() as u64);
        let mut assignment = Assignment::new(problem);
        let mut taken = vec![problem.machine.no_units(); 4 * problem.inst_count()];
        for value in problem.values() {
            for range in problem.ranges(value) {
                let mut start = range.start;
                while start < range.end {
                    let end = range.end.min(Pos(start.0 + random.random_range(1..40)));
                    let moved = start.min(Pos::new(start.inst(), Phase::Read)).max(range.start);
                    let occupied = &mut taken[moved.0 as usize..end.0 as usize];
                    let reg = problem.usable(problem.class(value)).choose(&mut random);
                    if let Some(&reg) = reg
                        && problem.first_blocked(value, reg, Interval::new(moved, end)).is_none()
                        && !occupied.iter().any(|units| units.overlaps(problem.reg_units(reg)))
                    {
                        occupied.iter_mut().for_each(|units| units.insert(problem.reg_units(reg)));
                        assignment.assign(value, Interval::new(start, end), reg);
                    }
                    start = end;
                }
            }
        }
        assignment
    }
}

/// A generator for each built-in target, and one for random targets.
fn generators() -> impl Iterator<Item = Generator> {
    let built_in = Target::built_in_names().filter_map(Target::built_in);
    let latest = || Generator::new().features(Features::latest());
    built_in.map(move |target| latest().target(target)).chain([latest().random_target()])
}

fn prove_all(allocator: &dyn Allocator) -> Stats {
    let mut stats = Stats::default();
    for generator in generators() {
        for seed in 0..300 {
            let case = generator.seeded(seed);
            let (target, function) = (&*case.target, &case.function);
            let listing = allocator.allocate(target, function, &mut stats);
            let listing =
                listing.unwrap_or_else(|why| panic!("{why}\n{}", function.display(target)));
            let verdict = check_against(target, function, &listing).unwrap();
            assert!(verdict.is_proved(), "{verdict:?}\n{}", listing.display(target));
        }
    }
    stats
}

#[test]
fn spill_all_is_proved_on_every_target() {
    let stats = prove_all(&Pipeline(SpillAll, None));
    for event in
        ["lane-spill", "routed-copy", "scavenged-register", "slot-reused", "counter-zeroed"]
    {
        assert!(stats.get(event) > 0, "no {event}");
    }
}

#[test]
fn any_assignment_that_keeps_the_contract_becomes_a_right_listing() {
    let stats = prove_all(&Pipeline(Aimless, None));
    for event in ["borrowed-register", "displaced-value", "emergency-slot", "move-cycle", "swap"] {
        assert!(stats.get(event) > 0, "no {event}");
    }
    let of_inputs = ["commuted", "shared-place", "ignored-input", "literal", "derived-root"];
    let of_memory =
        ["repeated-load", "folded-load", "frame-pointer-access", "pushed-register", "paired-slots"];
    for event in of_inputs.into_iter().chain(of_memory) {
        assert!(stats.get(event) > 0, "no {event}");
    }
    for (event, _) in stats.iter() {
        assert!(super::EVENTS.contains(&event), "{event} is not listed");
    }
}

#[test]
fn the_example_in_the_page_on_targets_is_allocated_and_proved() {
    let page = include_str!("../../docs/targets.md");
    let example = page.split("```rp").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let generator = crate::Generator::new().target(regproof_verify::parse_target(example).unwrap());
    for case in (0..40).map(|seed| generator.seeded(seed)) {
        assert_eq!(case.target.name(), "dsp");
        for allocator in super::ours() {
            let listing = allocator.allocate(&case.target, &case.function, &mut Stats::default());
            let verdict = check_against(&case.target, &case.function, &listing.unwrap()).unwrap();
            assert!(matches!(verdict, Verdict::Proved(_)), "{verdict:?}\n{case}");
        }
    }
}

fn spill_all(function: &str) -> Result<String, String> {
    let target = "target t {\n reg r0..r2 sp : 32\n class gpr = r0..r2\n stable sp\n}\n";
    let file = parse(&format!("{target}{function}")).unwrap();
    let (target, function) = (&*file.target, &file.functions[0]);
    let listing = Pipeline(SpillAll, None).allocate(target, function, &mut Stats::default());
    let listing = listing.map_err(|refusal| refusal.reason)?;
    let verdict = check_against(target, &function.stripped(), &listing).unwrap();
    assert!(verdict.is_proved(), "{verdict:?}\n{}", listing.display(target));
    Ok(listing.display(target).to_string())
}

#[test]
fn what_cannot_be_allocated_is_refused() {
    for (header, inst, cause) in [
        ("", "use %a(r0), %b(r0)", "fixed to a register"),
        ("", "use %a(sp), %b", "fixed to a register"),
        ("", "use %a(r0, late), %b clobbers(r0)", "fixed to a register"),
        ("reserved(r1, r2)", "use %a, %b", "found no registers"),
        ("frame[0:4]", "use %a, %b", "no room"),
    ] {
        let body = format!("%a:gpr = load\n%b:gpr = load\n{inst}\nret");
        let outcome = spill_all(&format!("fn f() {header} {{\nentry:\n{body}\n}}"));
        assert!(outcome.as_ref().is_err_and(|why| why.contains(cause)), "{inst}: {outcome:?}");
    }
}

#[test]
fn slots_keep_within_the_frame_and_a_listing_can_be_allocated_again() {
    let body = "%a:gpr = load\n%b:gpr = load\nuse %a, %b\n%c:gpr = load\nret %c";
    let function = format!("fn f() reserved([20]:32) frame[16:28] {{\nentry:\n{body}\n}}");
    let listing = spill_all(&function).unwrap();
    assert_eq!(spill_all(&listing), Ok(listing));
}

#[test]
fn each_clause_of_the_contract_is_checked() {
    let file = parse(
        "target t {
           reg r0..r3 sp : 32
           reg pair = r0 r1
           class gpr = r0..r3
           class wide = pair
         }
         fn f(%a:gpr(r0), %b:gpr(r1)) {
         entry:
           %p:wide = load %b
           call clobbers(r2)
           $r3 = load
           use %p, $r3
           ret %a(r1)
         }",
    )
    .unwrap();
    let (target, [a, b, p]) = (&*file.target, [0, 1, 2].map(LiveValue::new));
    let problem = Problem::new(target, &file.functions[0]).unwrap();
    let breach = |segments: &[(LiveValue, u32, u32, &str)]| {
        let mut assignment = Assignment::new(&problem);
        for &(value, start, end, name) in segments {
            let during = Interval::new(Pos(start), Pos(end));
            assignment.assign(value, during, target.register_named(name).unwrap());
        }
        let checked = contract::check(&problem, &assignment);
        checked.err().map(|it| crate::Refusal::from(it).reason).unwrap_or_default()
    };
    // An instruction has four positions, and `%b` dies at 2.
    let kept = [(a, 0, 6, "r2"), (a, 16, 20, "r1"), (b, 0, 20, "r1"), (p, 0, 20, "pair")];
    assert_eq!(breach(&kept), "");
    for (segments, cause) in [
        (&[(a, 0, 4, "sp")][..], "may not have"),
        (&[(a, 0, 4, "r0"), (a, 2, 4, "r1")], "two registers at once"),
        (&[(a, 0, 4, "r1"), (b, 0, 4, "r1")], "%b has `r1`, and %a has `r1`"),
        (&[(a, 0, 8, "r1"), (p, 0, 8, "pair")], "two live values overlap"),
        (&[(a, 2, 4, "r1"), (b, 0, 2, "r1")], "two live values overlap"),
        (&[(a, 0, 7, "r2")], "the original needs"),
        (&[(a, 7, 8, "r2")], "the original needs"),
        (&[(a, 12, 16, "r3")], "the original needs"),
    ] {
        assert!(breach(segments).contains(cause), "{segments:?}: {}", breach(segments));
    }
}

/// How many instructions each of our allocators inserts, in a listing that is proved.
fn inserted_by_each(text: &str) -> Vec<usize> {
    let file = parse(text).unwrap();
    let (target, function) = (&*file.target, &file.functions[0]);
    let counts = super::ours().into_iter().map(|allocator| {
        let listing = allocator.allocate(target, function, &mut Stats::default()).unwrap();
        assert!(check_against(target, function, &listing).unwrap().is_proved());
        listing.insts().filter(|(_, inst)| inst.status == Status::Inserted).count()
    });
    counts.collect()
}

#[test]
fn a_wide_register_is_borrowed_before_a_narrow_one_that_is_free() {
    let counts = inserted_by_each(
        "target t {
           reg big : 1024
           reg bit : 1
           class wide = big
           class flag = bit
         }
         fn f() {
         entry:
           %a:wide = load
           %b:wide = load
           use %b, %a([0]), %a([128])
           ret %a, %b(stack)
         }",
    );
    assert!(counts.iter().all(|&count| count <= 20), "{counts:?}");
}

#[test]
fn late_reads_of_one_vreg_share_the_only_register_that_is_left() {
    let target = "target t {\n reg r0..r2 : 32\n class two = r0 r1\n class low = r0\n class all = r0..r2\n}\n";
    for body in [
        "%a:two, %b:two = op\n%c:two(r0) = op %b(late), %b(late)\nret %a, %c",
        // Here the first register that fits is the wrong one, so it takes the search.
        "%a:all, %b:all, %d:all = op\n%c:all(r2) = op %b(late), %b(late), %b, %d(low, late)\nret %a, %c",
    ] {
        let counts = inserted_by_each(&format!("{target}fn f() {{\nentry:\n{body}\n}}"));
        assert!(counts.iter().all(|&count| count <= 12), "{counts:?}");
    }
}
