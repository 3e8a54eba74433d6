//! Region splitting: the parts of a range that are worth keeping in a register that is free only
//! here and there.
//!
//! The value must be loaded somewhere on each path from interference to a use, and stored
//! somewhere on each path from a write to interference. The region's border goes through the
//! least frequent point of each such path, which keeps that code out of loops. LLVM settles the
//! same question with a Hopfield network over bundles of edges.

use super::Allocation;
use super::range::{LiveRange, RangeId};
use super::select::Hints;
use super::stretches::{Flow, Stretch, Stretches};
use regproof_verify::PReg;

/// A register, and for each stretch whether it is to be there.
pub(super) struct Region {
    pub(super) reg: PReg,
    pub(super) inside: Vec<bool>,
}

impl Allocation<'_> {
    /// The region in the most promising register, if that is cheaper than spilling everywhere.
    pub(super) fn best_region(
        &self,
        id: RangeId,
        hints: &Hints,
        stretches: &Stretches,
    ) -> Option<Region> {
        let count = stretches.all.len();
        let (mut best, mut best_promise) = (None, 0.0);
        let mut free = vec![true; count];
        let is_use = |index: usize| stretches.all[index].is_use();
        let at_use = stretches.flows.iter().filter(|flow| is_use(flow.from) || is_use(flow.to));
        let at_use: Vec<Flow> = at_use.copied().collect();
        let (blocked, words) = self.blocked_by_stretch(stretches);
        // For a few words of units, those that are busy during each stretch.
        let mut recent: [(usize, Vec<u64>); 4] = std::array::from_fn(|_| (usize::MAX, Vec::new()));
        for reg in self.candidates(id, hints) {
            free.fill(true);
            for (word, units) in self.problem.reg_units(reg).words() {
                let (known, busy) = &mut recent[word % 4];
                if std::mem::replace(known, word) != word {
                    let each = stretches.all.iter().zip(blocked.chunks(words));
                    busy.clear();
                    busy.extend(
                        each.map(|(it, own)| self.matrix.busy(word, it.during) | own[word]),
                    );
                }
                free.iter_mut().zip(busy).for_each(|(free, busy)| *free &= *busy & units == 0);
            }
            let promise = promise(&at_use, &free);
            if promise > best_promise {
                (best, best_promise) = (Some((reg, free.clone())), promise);
            }
        }
        let (reg, free) = best?;
        let inside = place(stretches, &free);
        let everywhere = spill_cost(stretches, &vec![false; count]);
        (spill_cost(stretches, &inside) < everywhere).then_some(Region { reg, inside })
    }

    /// The words of the units that the original needs during each stretch, and how many each has.
    fn blocked_by_stretch(&self, stretches: &Stretches) -> (Vec<u64>, usize) {
        let mut units = self.problem.machine.no_units();
        let mut all = Vec::with_capacity(stretches.all.len() * units.words().len());
        for stretch in &stretches.all {
            units.clear();
            for segment in stretches.segments(stretch) {
                self.problem.add_blocked(segment.value, segment.occupied(), &mut units);
            }
            all.extend_from_slice(units.words());
        }
        (all, units.words().len())
    }

    /// Takes the registers from the gaps of `family`, as it was before any cut, in which they save
    /// nothing. Until every part has had its turn, it is not known which will have to be loaded.
    pub(super) fn release_idle_gaps(&mut self, family: &LiveRange) {
        let kept = self.first_cuts[family.family].take();
        let mut stretches = kept.unwrap_or_else(|| Stretches::of(self.problem, family));
        stretches.start_in_frame(self.problem);
        let has_register = |stretch: &Stretch| {
            let first = stretches.segments(stretch)[0];
            stretch.is_use() || self.register_at(first.value, first.during.start).is_some()
        };
        let held: Vec<bool> = stretches.all.iter().map(has_register).collect();
        if !stretches.all.iter().zip(&held).any(|(stretch, &held)| held && !stretch.is_use()) {
            return;
        }
        let inside = place(&stretches, &held);
        if spill_cost(&stretches, &inside) > spill_cost(&stretches, &held) {
            return;
        }
        for (index, stretch) in stretches.all.iter().enumerate() {
            if held[index] && !inside[index] && !stretch.is_use() {
                stretches.segments(stretch).iter().for_each(|segment| self.release(segment));
            }
        }
    }
}

/// A quick guess at what a register saves: how often the value can stay there next to a use.
fn promise(at_use: &[Flow], free: &[bool]) -> f32 {
    let kept = |flow: &Flow| f32::from(u8::from(free[flow.from] & free[flow.to])) * flow.frequency;
    at_use.iter().map(kept).sum()
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forwards,
    Backwards,
}

/// For each stretch, how often the value can travel there from where `start` is not zero, through stretches
/// that are `open`: the lowest frequency on the best path, or zero if there is none.
fn reach(
    stretches: &Stretches,
    direction: Direction,
    start: impl Fn(usize) -> f32,
    open: impl Fn(usize) -> bool,
) -> Vec<f32> {
    let mut reach: Vec<f32> = (0..stretches.all.len()).map(start).collect();
    let count = stretches.flows.len();
    // Blocks are in reverse postorder, so this takes one round, and about one more for each level of loops.
    let has_loop = stretches.flows.iter().any(|flow| flow.to <= flow.from);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for step in 0..count {
            let (flow, near, far);
            if direction == Direction::Forwards {
                flow = stretches.flows[step];
                (near, far) = (flow.from, flow.to);
            } else {
                flow = stretches.flows[count - 1 - step];
                (near, far) = (flow.to, flow.from);
            }
            let offered = reach[near].min(flow.frequency);
            let is_better = (offered > reach[far]) & open(far);
            reach[far] = if is_better { offered } else { reach[far] };
            changed |= is_better & has_loop;
        }
    }
    reach
}

/// Which of the `free` stretches to keep in the register.
fn place(stretches: &Stretches, free: &[bool]) -> Vec<bool> {
    use Direction::{Backwards, Forwards};
    let all = &stretches.all;
    let always = |holds: bool| if holds { f32::INFINITY } else { 0.0 };
    let in_frame = |index: usize| all[index].arrivals.max(always(!free[index]));
    let reads = |index: usize| always(free[index] && all[index].loads > 0.0);
    let writes = |index: usize| always(free[index] && all[index].stores > 0.0);
    let is_free_gap = |index: usize| free[index] && !all[index].is_use();
    let is_unread = |index: usize| free[index] && all[index].loads == 0.0;

    let load_earlier = reach(stretches, Forwards, in_frame, is_unread);
    let load_later = reach(stretches, Backwards, reads, is_unread);
    let saves_load = |index: usize| {
        is_unread(index) && (all[index].is_use() || load_later[index] > load_earlier[index])
    };
    // A gap may be clear of interference and yet lead only to where the value is loaded anyway.
    let feeds_use = reach(stretches, Backwards, reads, saves_load);

    let store_earlier = reach(stretches, Forwards, writes, |index| free[index]);
    let store_later = reach(
        stretches,
        Backwards,
        |index| always(!free[index]),
        |index| free[index] && all[index].stores == 0.0,
    );
    let saves_store = |index: usize| {
        store_later[index] > 0.0
            && store_earlier[index] > store_later[index].max(load_earlier[index])
    };

    let gaps: Vec<bool> = (0..all.len())
        .map(|index| is_free_gap(index) && (feeds_use[index] > 0.0 || saves_store(index)))
        .collect();
    // A use on its own gains nothing from this register, and may do better in another range.
    let mut inside = gaps.clone();
    for flow in stretches.flows.iter().filter(|flow| free[flow.from] && free[flow.to]) {
        let ends = [flow.from, flow.to];
        if ends.iter().all(|&end| gaps[end] || all[end].is_use()) {
            ends.iter().for_each(|&end| inside[end] = true);
        }
    }
    inside
}

/// The cost of the loads and stores if only the stretches `inside` have a register.
fn spill_cost(stretches: &Stretches, inside: &[bool]) -> f32 {
    let outside = |cost: fn(&Stretch) -> f32| -> f32 {
        let all = stretches.all.iter().zip(inside);
        all.filter(|(_, inside)| !**inside).map(|(stretch, _)| cost(stretch)).sum()
    };
    let crossing = |from: bool| -> f32 {
        let flows = stretches.flows.iter();
        flows.filter(|f| inside[f.from] == from && inside[f.to] != from).map(|f| f.frequency).sum()
    };
    let after_each_write: f32 = stretches.all.iter().map(|stretch| stretch.stores).sum();
    let stores = after_each_write.min(outside(|stretch| stretch.stores) + crossing(true));
    let entered = stretches.all.iter().zip(inside).filter(|(_, inside)| **inside);
    let arrivals: f32 = entered.map(|(stretch, _)| stretch.arrivals).sum();
    outside(|stretch| stretch.loads) + crossing(false) + arrivals + stores
}
