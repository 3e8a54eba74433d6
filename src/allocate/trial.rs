//! What the tests of a core share.
//!
//! The emitter repairs any assignment, so a proof says little about a core. These check the
//! assignment itself, and what the listing costs.

use super::problem::Interval;
use super::{Core, Pipeline, Problem};
use crate::{Allocator, Generator, Stats};
use regproof_verify::{Function, Inst, Status, Verdict, check_against, parse};

const TARGET: &str = "target toy {
  reg r0..r3 zero : 32
  class gpr = r0..r3 zero
  class three = r0..r2
  class two = r0 r1
  class pair : 2 of r0..r3 align 2
  constant zero = 0
}
";

/// A proved allocation for the toy target.
pub(super) struct Trial {
    pub(super) listing: Function,
    pub(super) stats: Stats,
}

impl Trial {
    pub(super) fn of(core: impl Core, function: &str) -> Self {
        let file = parse(&format!("{TARGET}{function}")).unwrap();
        let (target, function, mut stats) = (&file.target, &file.functions[0], Stats::default());
        let listing = Pipeline(core).allocate(target, function, &mut stats).unwrap();
        let verdict = check_against(target, function, &listing).unwrap();
        assert!(matches!(verdict, Verdict::Proved(_)), "{verdict:?}\n{}", listing.display(target));
        Self { listing, stats }
    }

    pub(super) fn inserted(&self) -> usize {
        self.listing.insts().filter(|(_, inst)| inst.status == Status::Inserted).count()
    }

    /// Where each load and store is: `BLOCK`, or `BLOCK->SUCCESSOR` on an edge.
    pub(super) fn spill_code(&self) -> Vec<String> {
        let spills =
            |inst: &Inst| inst.operands().filter_map(|o| o.location()).any(|l| l.is_frame());
        let sites = self.listing.insts().filter(|(_, inst)| spills(inst));
        let names = sites.map(|(site, _)| {
            let block = &self.listing[site.block];
            match site.edge {
                Some(edge) => {
                    format!("{}->{}", block.label, self.listing[block.edges[edge].to].label)
                }
                None => block.label.to_string(),
            }
        });
        names.collect()
    }
}

/// Checks on generated functions that `core` gives out only usable registers, and never two that
/// overlap to values that are live at once. Returns the paths that it took.
pub(super) fn check_assignments(core: impl Core) -> Stats {
    let mut stats = Stats::default();
    for seed in 0..400 {
        let case = Generator::new().seeded(seed);
        let problem = Problem::new(&case.target, &case.function).unwrap();
        let assignment = core.assign(&problem, &mut stats);
        let mut held = Vec::new();
        for value in problem.values() {
            for &(during, reg) in assignment.segments(value) {
                assert!(problem.is_usable(reg, problem.class(value)), "seed {seed}");
                let live = problem[value].ranges.iter().filter(|range| range.overlaps(during));
                let clip =
                    |r: &Interval| Interval::new(r.start.max(during.start), r.end.min(during.end));
                held.extend(live.map(|range| (clip(range), reg)));
            }
        }
        held.sort_unstable();
        for (index, &(during, reg)) in held.iter().enumerate() {
            let meanwhile =
                held[index + 1..].iter().take_while(|(other, _)| other.overlaps(during));
            for &(_, other) in meanwhile {
                assert!(!problem.reg_units(reg).overlaps(problem.reg_units(other)), "seed {seed}");
            }
        }
    }
    stats
}
