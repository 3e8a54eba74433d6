//! Lowers a task with more or fewer instructions pinned, until a pair decides it.
//!
//! Invariant: a proof of any pair will do, but a run that differs counts only where no pin causes that.

use super::Proof;
use crate::bridge::Wanted;
use crate::llvm::lower::{Lowered, Pinning, Task, Unsupported};
use crate::llvm::passes::Liberties;
use regproof_verify::pair::{Mismatch, Outcome, Pair};

/// How many runs are held against the proof of an allocation, where that is wanted. Any other gets one.
const SURVEYED_RUNS: usize = 4;
/// Under a mask, the most instructions for which a pair that pins nothing is tried. The search must
/// choose what each makes of its inactive lanes, and in a longer function that takes long and fails.
const MOST_UNPINNED: usize = 2000;

/// One way of lowering a step, and what came of it.
pub(super) struct Attempt<'a> {
    pub(super) task: Task<'a>,
    pub(super) lowered: Lowered<'a>,
    pub(super) outcome: Outcome,
}

impl<'a> Task<'a> {
    /// In the order in which they are tried.
    fn pinnings(&self) -> &'static [Pinning] {
        match self.liberties {
            // A mask that both sides compute for themselves is seldom seen to be the same.
            it if it.contains(Liberties::RESHAPES) && self.function.machine.lanes.is_some() => {
                &[Pinning::All, Pinning::None]
            }
            it if it.contains(Liberties::RESHAPES) => &[Pinning::None, Pinning::All],
            it if it.contains(Liberties::COMMUTES) => {
                &[Pinning::Kept, Pinning::KeptInOrder, Pinning::None]
            }
            _ => &[Pinning::Kept, Pinning::None],
        }
    }

    /// A proof, if it comes cheaply. Under a mask, a pair that pins nothing is dear and seldom has one.
    pub(super) fn prove_quickly(self, wanted: Wanted) -> Option<Proof> {
        self.prove(wanted, |it| it != Pinning::None || self.function.machine.lanes.is_none())
    }

    /// A proof, where nothing else is of use.
    pub(super) fn prove(self, wanted: Wanted, is_tried: impl Fn(Pinning) -> bool) -> Option<Proof> {
        self.pinnings().iter().filter(|&&it| is_tried(it) && self.can_afford(it)).find_map(
            |&pinning| {
                let task = Task { pinning, ..self };
                let Lowered { pair, .. } =
                    task.lower().ok().filter(|it| it.beyond_slot.is_none())?;
                Some(Proof {
                    judge: pair.prove()?,
                    contradiction: task.contradiction(&pair, wanted),
                })
            },
        )
    }

    /// How a run of a pair that is proved differs, if that is wanted.
    pub(super) fn contradiction(&self, pair: &Pair, wanted: Wanted) -> Option<String> {
        let runs = if self.liberties.contains(Liberties::ASSIGNS) { SURVEYED_RUNS } else { 1 };
        let difference =
            wanted.cross_check.then(|| pair.survey(self.step.latest as u64, runs))??;
        Some(self.fault(&difference).message)
    }

    /// The first attempt that gives a proof, or else the one that best shows what is wrong.
    pub(super) fn attempts(self) -> Result<Attempt<'a>, Unsupported> {
        let attempt = |pinning, decide: fn(&Pair) -> Option<Outcome>| {
            let task = Task { pinning, ..self };
            let lowered = task.lower()?;
            Ok(decide(&lowered.pair).map(|outcome| Attempt { task, lowered, outcome }))
        };
        let may_show_a_fault = |&it: &Pinning| Task { pinning: it, ..self }.may_show_a_fault();
        let pinnings = self.pinnings().iter().copied();
        let affordable: Vec<Pinning> = pinnings.clone().filter(|&it| self.can_afford(it)).collect();
        // A hunt for a run takes longer than a proof, so it waits until no pair has one.
        let is_checked_at_once = matches!(&affordable[..], [only] if may_show_a_fault(only));
        for &pinning in affordable.iter().filter(|_| !is_checked_at_once) {
            if let Some(proved) = attempt(pinning, |it| it.prove().map(Outcome::Proved))? {
                return Ok(proved);
            }
        }
        let mut latest = None;
        for pinning in pinnings.filter(may_show_a_fault) {
            latest = attempt(pinning, |it| Some(it.check()))?;
            if latest.as_ref().is_some_and(Attempt::is_final) {
                break;
            }
        }
        latest.ok_or_else(|| Unsupported("no pair of it can show a fault".into()))
    }

    /// Whether a pair is tried for a proof.
    fn can_afford(&self, pinning: Pinning) -> bool {
        let size = || self.snapshots[0].blocks.iter().map(|it| it.insts.len()).sum::<usize>();
        pinning != Pinning::None || self.function.machine.lanes.is_none() || size() <= MOST_UNPINNED
    }

    /// A pure instruction that is pinned, and has moved or commuted, differs for that reason alone.
    fn may_show_a_fault(&self) -> bool {
        match self.pinning {
            Pinning::None | Pinning::KeptInOrder => true,
            Pinning::All => false,
            Pinning::Kept => !self.liberties.contains(Liberties::COMMUTES),
        }
    }
}

impl Attempt<'_> {
    /// Whether a pair that pins less need not be checked.
    fn is_final(&self) -> bool {
        match &self.outcome {
            Outcome::Wrong(difference) => matches!(difference.mismatch, Mismatch::Input { .. }),
            Outcome::Proved(_) => true,
            _ => !self.task.can_afford(Pinning::None),
        }
    }
}
