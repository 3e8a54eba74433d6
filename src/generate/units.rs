//! Sets of register bits.
//!
//! Invariant: the runs are sorted, and no two touch.

use regproof_verify::{PReg, Span, Target};

#[derive(Clone, Debug, Default)]
pub(crate) struct RegUnits {
    runs: Vec<(u64, u64)>,
}

impl RegUnits {
    /// All that writing each of `regs` changes.
    pub(crate) fn of(target: &Target, regs: impl IntoIterator<Item = PReg>) -> Self {
        let mut footprint = Self::default();
        regs.into_iter().for_each(|reg| footprint.insert(target[reg].written()));
        footprint
    }

    pub(super) fn clear(&mut self) {
        self.runs.clear();
    }

    fn first_ending_after(&self, address: u64) -> Option<(u64, u64)> {
        self.runs.get(self.runs.partition_point(|&(_, end)| end <= address)).copied()
    }

    fn overlaps_run(&self, start: u64, end: u64) -> bool {
        self.first_ending_after(start).is_some_and(|(first, _)| first < end)
    }

    pub(crate) fn overlaps(&self, spans: &[Span]) -> bool {
        spans.iter().any(|span| self.overlaps_run(span.start(), span.end()))
    }

    pub(super) fn intersects(&self, other: &Self) -> bool {
        other.runs.iter().any(|&(start, end)| self.overlaps_run(start, end))
    }

    pub(super) fn covers(&self, spans: &[Span]) -> bool {
        spans.iter().all(|span| {
            self.first_ending_after(span.start())
                .is_some_and(|(start, end)| start <= span.start() && span.end() <= end)
        })
    }

    pub(crate) fn insert(&mut self, spans: &[Span]) {
        for span in spans {
            let first = self.runs.partition_point(|&(_, end)| end < span.start());
            let touched = self.runs[first..].iter().take_while(|run| run.0 <= span.end()).count();
            if touched == 0 {
                self.runs.insert(first, (span.start(), span.end()));
                continue;
            }
            let (start, end) = (self.runs[first].0, self.runs[first + touched - 1].1);
            self.runs[first] = (start.min(span.start()), end.max(span.end()));
            self.runs.drain(first + 1..first + touched);
        }
    }

    /// Inserts `spans` if none of their bits is here yet, and says whether it did.
    pub(crate) fn claim(&mut self, spans: &[Span]) -> bool {
        let free = !self.overlaps(spans);
        if free {
            self.insert(spans);
        }
        free
    }

    /// Inserts `spans` if some of their bits are missing, and says whether it did.
    pub(super) fn grow(&mut self, spans: &[Span]) -> bool {
        let missing = !self.covers(spans);
        if missing {
            self.insert(spans);
        }
        missing
    }
}
