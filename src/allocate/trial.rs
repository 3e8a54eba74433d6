//! What the tests of a core share.

use super::{Core, Pipeline, Problem, contract};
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

/// A copy, a tie and a block argument, none of which needs a move.
pub(super) const COALESCIBLE: &str = "fn f(%n:gpr(r2)) {
entry:
  %m:gpr = copy %n
  jump -> loop(%m)
loop(%i:gpr):
  %j:gpr(tied 0) = sub %i, 1
  br %j -> loop(%j), done
done:
  ret %j(r2)
}";

/// A proved allocation for the toy target.
pub(super) struct Trial {
    pub(super) listing: Function,
    pub(super) stats: Stats,
}

impl Trial {
    pub(super) fn of(core: impl Core, function: &str) -> Self {
        let file = parse(&format!("{TARGET}{function}")).unwrap();
        let (target, function, mut stats) = (&file.target, &file.functions[0], Stats::default());
        let listing = Pipeline(core, None).allocate(target, function, &mut stats).unwrap();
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

/// Checks on generated functions that `core` keeps its contract. Returns the paths that it took.
pub(super) fn check_assignments(core: impl Core) -> Stats {
    let mut stats = Stats::default();
    for seed in 0..400 {
        let case = Generator::new().seeded(seed);
        let problem = Problem::new(&case.target, &case.function).unwrap();
        let checked = contract::check(&problem, &core.assign(&problem, None, &mut stats));
        assert!(checked.is_ok(), "seed {seed}: {checked:?}");
    }
    stats
}
