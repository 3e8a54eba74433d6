//! Cuts a range that has no register into smaller ones, as gently as will help.
//!
//! Invariant: every way of cutting either makes at least two parts, or says that it does not apply.

use super::Allocation;
use super::range::{LiveRange, RangeId, Stage};
use super::select::Hints;
use super::stretches::{Flow, Stretches};

/// Region splits that may lie behind one range. Each looks at all of it, so this keeps the time in
/// proportion to its size.
const MOST_REGION_SPLITS: u8 = 4;
/// A range with more stretches than this is cut near its middle, so that cuts nest only so deep.
const LONG: usize = 32;

type Parts = Vec<(usize, LiveRange)>;

impl Allocation<'_> {
    pub(super) fn split(&mut self, id: RangeId, hints: &Hints) {
        let stretches = Stretches::of(self.problem, &self[id]);
        if self[id].region_splits >= MOST_REGION_SPLITS || !self.split_region(id, hints, &stretches)
        {
            self.split_at_uses(id, &stretches);
        }
        if !self.is_part(id) {
            self.first_cuts[id.index()] = Some(stretches);
        }
    }

    fn split_at_uses(&mut self, id: RangeId, stretches: &Stretches) {
        let whole = self.take(id);
        let cut = |event, parts: Parts| (parts.len() > 1).then_some((event, parts));
        let (event, parts) = match whole.is_local(self.problem) {
            true => cut("greedy-local-split", around_longest_gap(&whole, stretches)),
            false => cut("greedy-loop-split", self.around_hottest_loops(&whole, stretches))
                .or_else(|| cut("greedy-block-split", by_block(&whole, stretches))),
        }
        .unwrap_or_else(|| ("greedy-use-split", around_uses(&whole, stretches)));
        self.stats.count(event);
        parts.into_iter().for_each(|(_, part)| self.add_part(part));
    }

    fn take(&mut self, id: RangeId) -> LiveRange {
        let empty = LiveRange::empty(self[id].class, self[id].family);
        std::mem::replace(&mut self[id], empty)
    }

    fn add_part(&mut self, part: LiveRange) {
        if part.stage != Stage::SingleUse
            || part.demands.iter().any(|demand| demand.needs_temporary)
        {
            let id = self.add(part);
            self.enqueue(id);
        }
    }

    /// Gives one register to the parts of the range where it is free and worth having.
    fn split_region(&mut self, id: RangeId, hints: &Hints, stretches: &Stretches) -> bool {
        let Some(region) = self.best_region(id, hints, stretches) else { return false };
        let mut whole = self.take(id);
        whole.region_splits += 1;
        let inside = &region.inside;
        for (first, part) in stretches.carve(&whole, |flow| inside[flow.from] == inside[flow.to]) {
            if inside[first] {
                let part = self.add(part);
                self.assign(part, region.reg);
            } else {
                self.add_part(part);
            }
        }
        self.stats.count("greedy-region-split");
        true
    }

    /// Parts the range where it enters and leaves the deepest loops that use it. Without their
    /// cold surroundings those parts weigh more, and may evict what the whole could not.
    fn around_hottest_loops(&self, whole: &LiveRange, stretches: &Stretches) -> Parts {
        let depth = |index: usize| self.problem[stretches.all[index].block].loop_depth;
        let uses = (0..stretches.all.len()).filter(|&index| stretches.all[index].is_use());
        let deepest = uses.map(depth).max().unwrap_or(0);
        stretches.carve(whole, |flow| (depth(flow.from) >= deepest) == (depth(flow.to) >= deepest))
    }
}

/// Makes a range of each block's uses and the gaps between them.
fn by_block(whole: &LiveRange, stretches: &Stretches) -> Parts {
    let mut is_local = Vec::with_capacity(stretches.all.len());
    for block in stretches.all.chunk_by(|a, b| a.block == b.block) {
        let first = block.iter().position(|stretch| stretch.is_use()).unwrap_or(block.len());
        let last = block.iter().rposition(|stretch| stretch.is_use()).unwrap_or(0);
        is_local.extend((0..block.len()).map(|index| (first..=last).contains(&index)));
    }
    stretches.carve(whole, |&Flow { from, to, .. }| match (is_local[from], is_local[to]) {
        (true, true) => from < to && stretches.all[from].block == stretches.all[to].block,
        (from, to) => from == to,
    })
}

/// Cuts out the gap that frees a register for longest at the cost of one load.
fn around_longest_gap(whole: &LiveRange, stretches: &Stretches) -> Parts {
    let all = &stretches.all;
    let margin = if all.len() > LONG { all.len() / 4 } else { 0 };
    let length = |&index: &usize| match all[index].is_use() {
        true => 0,
        false => all[index].during.end.0 - all[index].during.start.0,
    };
    let gap = (margin..all.len() - margin).max_by_key(length);
    stretches.carve(whole, |flow| Some(flow.from) != gap && Some(flow.to) != gap)
}

/// Spills the range: each use is on its own.
fn around_uses(whole: &LiveRange, stretches: &Stretches) -> Parts {
    stretches.carve(whole, |f| !stretches.all[f.from].is_use() && !stretches.all[f.to].is_use())
}
