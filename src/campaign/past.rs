//! Which cases an allocator's process has been given, for a failure that depends on them.

use std::collections::VecDeque;
use std::ops::Range;

/// The most cases that are remembered. A finding may have to hold them all.
const LONGEST: u64 = 4096;

/// The numbers of the latest cases, in order. They mostly follow each other, so this is cheap to copy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Past {
    runs: VecDeque<Range<u64>>,
    length: u64,
}

impl Past {
    pub(super) fn push(&mut self, case: u64) {
        match self.runs.back_mut().filter(|run| run.end == case) {
            Some(run) => run.end += 1,
            None => self.runs.push_back(case..case + 1),
        }
        if self.length < LONGEST {
            self.length += 1;
        } else if let Some(oldest) = self.runs.front_mut() {
            oldest.start += 1;
            self.runs.pop_front_if(|oldest| oldest.is_empty());
        }
    }

    pub(super) fn cases(&self) -> impl Iterator<Item = u64> {
        self.runs.iter().cloned().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_cases_are_kept_in_order() {
        let cases: Vec<u64> = (0..2 * LONGEST).filter(|case| case % 5 != 0).collect();
        let mut past = Past::default();
        cases.iter().for_each(|&case| past.push(case));
        assert_eq!(Vec::from_iter(past.cases()), cases[cases.len() - LONGEST as usize..]);
    }
}
