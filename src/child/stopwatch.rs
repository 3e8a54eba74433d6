//! Times a wait for code under test.

use std::time::{Duration, Instant};

/// How often a wait looks at the clock and at Ctrl-C.
pub(crate) const GLANCE: Duration = Duration::from_millis(10);
/// The most that the time between two readings counts for.
const LONGEST_STEP: Duration = Duration::from_millis(250);

/// A clock that is read at every [`GLANCE`]. If a reading comes far later, the whole machine or job
/// stood still, and that is not held against an allocator.
pub(crate) struct Stopwatch {
    read_at: Instant,
    elapsed: Duration,
}

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self { read_at: Instant::now(), elapsed: Duration::ZERO }
    }

    pub(crate) fn read(&mut self) -> Duration {
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        self.elapsed += (self.read_at - before).min(LONGEST_STEP);
        self.elapsed
    }
}
