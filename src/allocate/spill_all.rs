//! `spill-all`, the baseline: every value is in its slot between instructions.

use super::{Assignment, Core, CoreFault, Problem};
use crate::Stats;

pub(super) struct SpillAll;

impl Core for SpillAll {
    const NAME: &'static str = "spill-all";

    fn assign(&self, problem: &Problem, _: Option<CoreFault>, _: &mut Stats) -> Assignment {
        let mut assignment = Assignment::new(problem);
        assignment.always_reload = true;
        assignment
    }
}
