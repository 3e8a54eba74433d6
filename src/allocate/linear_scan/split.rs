//! Where to split: a spill may come earlier than it must, and so may a reload, if that takes it
//! out of a loop.

use super::Scan;
use crate::allocate::problem::{BlockInfo, LiveValue, Phase, Pos, Use};

/// How many blocks back a split may move, which keeps the sweep linear.
const HORIZON: usize = 64;

impl<'a> Scan<'a> {
    /// Ends the last segment of `value` at `latest`, or sooner if the value has no use in a loop
    /// that this lies in: it would be loaded again on each trip, just to be held at the header.
    pub(super) fn end_segment(&mut self, value: LiveValue, latest: Pos) {
        let Some(segment) = self.last_segment(value).filter(|last| last.during.end >= latest)
        else {
            return;
        };
        let problem = self.problem;
        let last_use = self.lifetimes.previous_use(value, latest).map(|using| using.pos);
        let segments = &mut self.segments[value.index()];
        let Some(last_use) = last_use.filter(|&pos| pos >= segment.during.start) else {
            segments.pop();
            return;
        };
        let mut best = (problem.frequency(Pos(latest.0 - 1)), latest);
        for block in self.blocks_starting(last_use.next(), Pos(latest.0 - 1)) {
            let start = block.interval().start;
            let frequency = problem.frequency(Pos(start.0 - 1));
            if frequency < best.0 {
                best = (frequency, start);
            }
        }
        if let Some(last) = self.segments[value.index()].last_mut() {
            last.during.end = best.1;
        }
    }

    /// Where the spilled `value` should next compete for a register, at `earliest` or later: at
    /// its next use, or at the start of a block on the way if fewer loads would run there.
    pub(super) fn reload_position(&self, value: LiveValue, earliest: Pos) -> Option<Pos> {
        let (using, start) = self.next_reachable_use(value, earliest)?;
        let mut best = (if using.writes { 0 } else { using.frequency }, start);
        for block in self.blocks_starting(earliest, start) {
            let entry = block.interval().start;
            let loads = self.loads_on_entry(value, block);
            if loads < best.0 && !block.entered_in_frame && self.problem.is_live(value, entry) {
                best = (loads, entry);
            }
        }
        Some(best.1)
    }

    /// The next use that a segment from `earliest` or later can serve, and where that must start.
    fn next_reachable_use(&self, value: LiveValue, earliest: Pos) -> Option<(&'a Use, Pos)> {
        let mut from = earliest;
        loop {
            let using = self.lifetimes.next_use(value, from)?;
            // A load comes before the instruction, and a partial write needs the other bits too.
            let reads = Pos::new(using.pos.inst(), Phase::Read);
            let holds_over = self.problem.is_live(value, Pos::new(reads.inst(), Phase::Clobber));
            let start = if using.writes && !holds_over { using.pos } else { reads };
            if start >= earliest {
                return Some((using, start));
            }
            from = using.pos.next();
        }
    }

    /// How often `value` would be loaded to be in a register as `block` starts. It is taken to
    /// keep that register round any loop that the block heads.
    fn loads_on_entry(&self, value: LiveValue, block: &BlockInfo) -> u64 {
        let preds = block.preds.iter().map(|&(pred, _)| &self.problem[pred]);
        let spilled = preds.filter(|pred| {
            let exit = Pos::new(pred.insts.end - 1, Phase::Write);
            pred.rank < block.rank && self.register_at(value, exit).is_none()
        });
        let on_function_entry = u64::from(block.rank == 0);
        spilled.map(|pred| pred.frequency().min(block.frequency())).sum::<u64>() + on_function_entry
    }

    /// The blocks that start from `first` to `last`, the latest first.
    fn blocks_starting(
        &self,
        first: Pos,
        last: Pos,
    ) -> impl Iterator<Item = &'a BlockInfo> + use<'a> {
        let problem = self.problem;
        let earlier = &problem.order()[..=problem[problem.block_at(last)].rank];
        let blocks = earlier.iter().rev().take(HORIZON).map(move |&block| &problem[block]);
        blocks.take_while(move |block| block.interval().start >= first)
    }
}
