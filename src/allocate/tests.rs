//! Small campaigns over the shared passes.

use super::problem::{Interval, Pos};
use super::{Assignment, Core, Pipeline, Problem, spill_all::SpillAll};
use crate::{Allocator, Features, Generator, Stats};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regproof_verify::{Target, Verdict, check_against, parse};

/// Gives random registers over random intervals, with no regard for other values or clobbers.
struct Careless;

impl Core for Careless {
    const NAME: &'static str = "careless";

    fn assign(&self, problem: &Problem, _: &mut Stats) -> Assignment {
        let mut random = ChaCha8Rng::seed_from_u64(problem.inst_count() as u64);
        let mut assignment = Assignment::new(problem);
        let end = Pos::before(problem.inst_count());
        for value in problem.values() {
            let mut start = Pos(0);
            while start < end {
                let during = Interval::new(start, Pos(start.0 + random.random_range(1..40)));
                let reg = problem.usable(problem.class(value)).choose(&mut random);
                if let Some(&reg) = reg.filter(|_| random.random_ratio(3, 4)) {
                    assignment.assign(value, during, reg);
                }
                start = during.end;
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
    let stats = prove_all(&Pipeline(SpillAll));
    for event in
        ["lane-spill", "routed-copy", "scavenged-register", "slot-reused", "counter-zeroed"]
    {
        assert!(stats.get(event) > 0, "no {event}");
    }
}

#[test]
fn any_assignment_becomes_a_right_listing() {
    let stats = prove_all(&Pipeline(Careless));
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
    let listing = Pipeline(SpillAll).allocate(target, function, &mut Stats::default());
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
