//! Runs jobs on several threads while more of them are still being read.
//!
//! Invariant: results come out in the order in which their jobs went in, and none is left out.

use anyhow::Result;
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, Scope};

/// How many jobs may queue behind a slow one. It bounds the memory that they and their results take.
const WINDOW: usize = 64;
/// That of a main thread, so that it does not matter to Z3 where a job runs.
pub(crate) const STACK_BYTES: usize = 8 << 20;

type Job<'scope> = Box<dyn FnOnce() + Send + 'scope>;

/// Runs `judge` on each item that `produce` hands over, on `threads` threads, and shows the results
/// to `visit` in the items' order. Those of the items so far are shown even if `produce` fails.
pub(crate) fn in_order<Item: Send, Judged: Send, Ending>(
    threads: usize,
    produce: impl FnOnce(&mut dyn FnMut(Item) -> Result<()>) -> Result<Ending>,
    judge: impl Fn(Item) -> Judged + Sync,
    mut visit: impl FnMut(Judged) -> Result<()>,
) -> Result<Ending> {
    let judge = &judge;
    std::thread::scope(|scope| {
        let mut pool = Pool::new(scope, threads)?;
        let ending = produce(&mut |item| {
            pool.add(move || judge(item));
            while let Some(judged) = pool.next_due()? {
                visit(judged)?;
            }
            Ok(())
        });
        while let Some(judged) = pool.next()? {
            visit(judged)?;
        }
        ending
    })
}

pub(crate) struct Pool<'scope, T> {
    /// None if there are no threads.
    jobs: Option<Sender<Job<'scope>>>,
    results: VecDeque<Receiver<T>>,
}

impl<'scope, T: Send + 'scope> Pool<'scope, T> {
    /// With no `threads`, each job runs as it is added.
    pub(crate) fn new(scope: &'scope Scope<'scope, '_>, threads: usize) -> Result<Self> {
        let (jobs, queue) = channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..threads {
            let queue = Arc::clone(&queue);
            let jobs = std::iter::from_fn(move || queue.lock().ok()?.recv().ok());
            let thread = Builder::new().stack_size(STACK_BYTES);
            thread.spawn_scoped(scope, || jobs.for_each(|job| job()))?;
        }
        Ok(Self { jobs: (threads > 0).then_some(jobs), results: VecDeque::new() })
    }

    pub(crate) fn add(&mut self, job: impl FnOnce() -> T + Send + 'scope) {
        let (sender, result) = channel();
        self.results.push_back(result);
        let job = move || drop(sender.send(job()));
        match &self.jobs {
            Some(jobs) => drop(jobs.send(Box::new(job))),
            None => job(),
        }
    }

    /// The next result, if it is ready or too many jobs are behind it.
    pub(crate) fn next_due(&mut self) -> Result<Option<T>> {
        if self.results.len() > WINDOW {
            return self.next();
        }
        let ready = self.results.front().and_then(|result| result.try_recv().ok());
        Ok(ready.inspect(|_| drop(self.results.pop_front())))
    }

    /// Waits for the next result. If its job panicked, this and every later call is an error: a
    /// function that lacked one of its steps might be called proved.
    pub(crate) fn next(&mut self) -> Result<Option<T>> {
        let result = self.results.front().map(Receiver::recv).transpose()?;
        self.results.pop_front();
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_waits_for_those_before_it() {
        let (release, released) = channel();
        let (finish, finished) = channel();
        std::thread::scope(|scope| {
            let mut pool = Pool::new(scope, 2).unwrap();
            pool.add(move || released.recv().unwrap());
            pool.add(|| "second");
            pool.add(move || finish.send(()).map(|()| "third").unwrap());
            finished.recv().unwrap();
            let early = pool.next_due().unwrap();
            release.send("first").unwrap();
            let rest: Vec<_> = std::iter::from_fn(|| pool.next().unwrap()).collect();
            assert_eq!((early, rest), (None, vec!["first", "second", "third"]));
        });
    }

    #[test]
    fn no_result_comes_out_after_a_job_that_panicked() {
        let mut results = Vec::new();
        let run = std::panic::AssertUnwindSafe(|| {
            std::thread::scope(|scope| {
                let mut pool = Pool::new(scope, 2).unwrap();
                pool.add(|| 1);
                pool.add(|| panic!("a judge's bug"));
                pool.add(|| 3);
                results.extend((0..3).map(|_| pool.next().ok()));
            })
        });
        assert!(std::panic::catch_unwind(run).is_err());
        assert_eq!(results, [Some(Some(1)), None, None]);
    }

    #[test]
    fn every_result_comes_out_and_few_are_held() {
        for threads in [0, 1, 3] {
            std::thread::scope(|scope| {
                let (mut pool, mut results) = (Pool::new(scope, threads).unwrap(), Vec::new());
                for number in 0..1000 {
                    pool.add(move || number);
                    results.extend(std::iter::from_fn(|| pool.next_due().unwrap()));
                    assert!(results.len() + WINDOW > number);
                }
                results.extend(std::iter::from_fn(|| pool.next().unwrap()));
                assert!(results.into_iter().eq(0..1000));
            });
        }
    }
}
