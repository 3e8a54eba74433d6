//! Proves a group of a GPU's steps by one pair.
//!
//! Some twenty steps change a function there, most of them by little, and a pair under the mask is dear.
//! On other targets a group saves nothing.
//!
//! Invariant: this gives only proofs. A step that breaks a rule is in no group that has one, and is
//! judged alone, as is any other that is left.

use super::Proof;
use crate::bridge::Wanted;
use crate::llvm::facts::{Function, Step};
use crate::llvm::lower::Task;
use crate::llvm::passes::{self, Liberties};
use crate::llvm::rules;
use crate::llvm::twins::Twins;

/// Where a group that has no proof is cut: by the first of these that parts it.
const CUTS: [fn(&Step) -> bool; 2] = [spills_scalars, allocates];

fn spills_scalars(step: &Step) -> bool {
    &*step.passes[0].name == "si-lower-sgpr-spills"
}

fn allocates(step: &Step) -> bool {
    passes::of_step(&step.passes).1.contains(Liberties::FOLDS | Liberties::SPILLS)
}

/// What the two-address pass commutes is told by the names of vregs, which the coalescer changes. And
/// one pass rewrites every change of the mask, so that the two programs share no term for one.
fn starts_group(step: &Step) -> bool {
    step.coalesces() || passes::of_step(&step.passes).1.contains(Liberties::SINKS_COMPARISONS)
}

impl Function {
    /// For each of `steps`, a proof that takes it in, if there is one. `has_frame` says that the frame
    /// is judged, and with it that returns restore the callee-saved scalars. Otherwise only a pair that
    /// starts after their spills demands that.
    pub(super) fn prove_in_groups(
        &self,
        steps: &[Step],
        has_frame: bool,
        wanted: Wanted,
    ) -> Vec<Option<Proof>> {
        // If a group fails, it is most often in a round of allocation.
        let first_round = steps.iter().find(|it| allocates(it));
        let go_together = |earlier: &Step, later: &Step| {
            self.machine.lanes.is_some()
                && !wanted.texts
                && [earlier, later].iter().all(|it| self.only_moves_values(it))
                && (has_frame || !spills_scalars(earlier))
                && !starts_group(later)
                && !first_round.is_some_and(|it| std::ptr::eq(it, later))
        };
        steps.chunk_by(go_together).flat_map(|group| self.prove_group(group, wanted)).collect()
    }

    fn prove_group(&self, group: &[Step], wanted: Wanted) -> Vec<Option<Proof>> {
        let changed: Vec<&Step> = group.iter().filter(|it| it.after.is_some()).collect();
        if changed.len() < 2 {
            return vec![None; group.len()];
        }
        let keeps_rules = changed.iter().all(|it| self.keeps_rules(it));
        let proof =
            keeps_rules.then(|| self.across(&changed, |it| it.prove_quickly(wanted))).flatten();
        let parts_it = |starts: &&fn(&Step) -> bool| changed[1..].iter().any(|it| starts(it));
        match CUTS.iter().find(parts_it).filter(|_| proof.is_none()) {
            Some(starts) => {
                let parts = group.chunk_by(|_, it| it.after.is_none() || !starts(it));
                parts.flat_map(|part| self.prove_group(part, wanted)).collect()
            }
            None => group.iter().map(|it| it.after.and_then(|_| proof.clone())).collect(),
        }
    }

    pub(super) fn keeps_rules(&self, step: &Step) -> bool {
        step.after.is_none_or(|after| {
            let snapshots = [after - 1, after].map(|it| &self.snapshots[it]);
            let (twins, liberties) = (Twins::new(self, snapshots), passes::of_step(&step.passes).1);
            rules::first_breach(Task::new(self, step, snapshots, &twins, liberties)).is_none()
        })
    }
}
