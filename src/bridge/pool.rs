//! Judges items on several threads while more of them are still being read.
//!
//! Invariant: results come out in the order in which their items went in, and none is left out.

use anyhow::Result;
use rayon_core::ThreadPoolBuilder;
use std::collections::VecDeque;
use std::sync::mpsc::channel;

/// How many items may queue behind a slow one. It bounds the memory that they and their results take.
const WINDOW: usize = 64;
/// That of a main thread, so that it does not matter to Z3 where an item is judged.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// Runs `judge` on each item that `produce` hands over, and shows the results to `visit` in the items'
/// order. Those of the items so far are shown even if `produce` fails. With no `threads`, each item
/// is judged as it comes.
pub(crate) fn in_order<Item: Send, Judged: Send, Ending>(
    threads: usize,
    produce: impl FnOnce(&mut dyn FnMut(Item) -> Result<()>) -> Result<Ending>,
    judge: impl Fn(Item) -> Judged + Sync,
    mut visit: impl FnMut(Judged) -> Result<()>,
) -> Result<Ending> {
    if threads == 0 {
        return produce(&mut |item| visit(judge(item)));
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build()?;
    let (judge, mut pending) = (&judge, VecDeque::new());
    pool.in_place_scope_fifo(|scope| {
        let ending = produce(&mut |item| {
            let (sender, result) = channel();
            pending.push_back(result);
            scope.spawn_fifo(move |_| drop(sender.send(judge(item))));
            // One whose judge has panicked stays at the front, so nothing after it is shown.
            while let Some(first) = pending.front() {
                let judged = if pending.len() > WINDOW {
                    Some(first.recv()?)
                } else {
                    first.try_recv().ok()
                };
                let Some(judged) = judged else { break };
                pending.pop_front();
                visit(judged)?;
            }
            Ok(())
        });
        pending.iter().try_for_each(|result| visit(result.recv()?))?;
        ending
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;
    use std::sync::Barrier;

    fn numbers(
        threads: usize,
        count: usize,
        judge: impl Fn(usize) + Sync,
        seen: &RefCell<Vec<usize>>,
    ) {
        let produce = |add: &mut dyn FnMut(usize) -> Result<()>| {
            (0..count)
                .try_for_each(|it| add(it).inspect(|()| assert!(seen.borrow().len() + WINDOW > it)))
        };
        let visit = |((), number)| {
            seen.borrow_mut().push(number);
            Ok(())
        };
        in_order(threads, produce, |it| (judge(it), it), visit).unwrap();
    }

    #[test]
    fn a_result_waits_for_those_before_it() {
        let (meeting, seen) = (Barrier::new(2), RefCell::default());
        numbers(2, 3, |it| _ = (it != 1).then(|| meeting.wait()), &seen);
        assert_eq!(seen.into_inner(), [0, 1, 2]);
    }

    #[test]
    fn no_result_comes_out_after_a_judge_that_panicked() {
        let seen = RefCell::default();
        let run = || numbers(2, 3, |it| assert_ne!(it, 1, "a judge's bug"), &seen);
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err());
        assert_eq!(seen.into_inner(), [0]);
    }

    #[test]
    fn every_result_comes_out_and_few_are_held() {
        for threads in [0, 1, 3] {
            let seen = RefCell::default();
            numbers(threads, 1000, |_| {}, &seen);
            assert!(seen.into_inner().into_iter().eq(0..1000));
        }
    }
}
