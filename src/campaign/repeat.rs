//! Finds out what it takes to see a failure again: its case alone, or earlier cases too.
//!
//! Every try is in a new process, so that nothing but the cases of that try can matter.

use super::supervisor::Timeout;
use super::{Outcome, Supervisor, interrupt};
use crate::Case;
use crate::subject::{Kind, Source, Symptom};
use anyhow::Result;

/// The search for the earlier cases that matter ends after this many tries, or cases in all tries.
const TRIES: usize = 24;
const CASES: usize = 10_000;

impl Supervisor {
    /// Runs `case` in a new process, after the `earlier` ones. None after Ctrl-C.
    pub(crate) fn run_afresh(
        &mut self,
        source: &Source,
        earlier: &[Case],
        case: &Case,
    ) -> Result<Option<Outcome>> {
        self.run_after(source, earlier, case, Timeout::Full)
    }

    fn run_after(
        &mut self,
        source: &Source,
        earlier: &[Case],
        case: &Case,
        wait: Timeout,
    ) -> Result<Option<Outcome>> {
        self.dismiss();
        for before in earlier {
            let outcome = self.run(source, before)?;
            // With the process, what the case was to meet is gone.
            let is_fatal = |it: &Symptom| matches!(it.kind, Kind::Panic | Kind::Hang);
            if !self.has_worker() && matches!(&outcome, Some(Outcome::Failed(it)) if is_fatal(it)) {
                return Ok(outcome);
            }
        }
        self.run_with(source, case, wait)
    }

    /// `symptom` in full, if `case` shows it in a new process after the `earlier` ones.
    pub(super) fn repeats(
        &mut self,
        source: &Source,
        earlier: &[Case],
        (case, symptom): (&Case, &Symptom),
        wait: Timeout,
    ) -> Option<Symptom> {
        let again = self.run_after(source, earlier, case, wait).ok()??.symptom();
        again.filter(|again| symptom.is_repeated_by(again))
    }

    /// Few of the `earlier` cases after which `case` shows `symptom`, and the symptom in full. None
    /// if it does not show it after them all.
    pub(super) fn needed_before(
        &mut self,
        source: &Source,
        earlier: &[Case],
        failure: (&Case, &Symptom),
        must_stop: &dyn Fn() -> bool,
    ) -> Option<(Vec<Case>, Symptom)> {
        let seen = self.repeats(source, earlier, failure, Timeout::Full)?;
        let (mut kept, wait) = (earlier.to_vec(), Timeout::to_repeat(&seen));
        let (mut width, mut start, mut work) = (kept.len().div_ceil(2), 0, 0);
        for _ in 0..TRIES {
            if start >= kept.len() {
                (width, start) = (width / 2, 0);
            }
            if width == 0
                || kept.len() == 1
                || work > CASES
                || must_stop()
                || interrupt::requested()
            {
                break;
            }
            let fewer = [&kept[..start], &kept[kept.len().min(start + width)..]].concat();
            work += fewer.len();
            match self.repeats(source, &fewer, failure, wait) {
                Some(_) => (width, kept) = (width.min(fewer.len().div_ceil(2)), fewer),
                None => start += width,
            }
        }
        let is_shorter = kept.len() < earlier.len();
        let again = is_shorter.then(|| self.repeats(source, &kept, failure, Timeout::Full));
        Some(again.flatten().map_or_else(|| (earlier.to_vec(), seen), |again| (kept, again)))
    }
}
