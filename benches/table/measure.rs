//! Time and memory.

use rustix::time::{ClockId, clock_gettime};
use std::hint::black_box;
use std::time::Instant;

/// The seconds that one run takes, and what it gives.
pub fn once<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = black_box(work());
    (start.elapsed().as_secs_f64(), result)
}

/// As [`once`], in this thread's CPU time, to which other processes add little.
pub fn alone<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let now = || {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let start = now();
    let result = black_box(work());
    (now() - start, result)
}

/// The seconds of the quickest of three runs, which is the least disturbed.
pub fn best<T>(mut work: impl FnMut() -> T) -> f64 {
    (0..3).map(|_| alone(&mut work).0).fold(f64::INFINITY, f64::min)
}

/// The most megabytes that `work` has on the heap at once.
pub fn megabytes<T>(work: impl FnOnce() -> T) -> f64 {
    allocation_counter::measure(|| drop(black_box(work()))).bytes_max as f64 / 1e6
}
