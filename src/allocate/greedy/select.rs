//! Chooses a register for a whole range: a free one, or the one that is cheapest to clear.

use super::Allocation;
use super::range::{LiveRange, Partner, RangeId, Segment, Stage};
use crate::allocate::Narrowing;
use crate::allocate::problem::Pos;
use regproof_verify::{ClassId, PReg, VirtualOperand};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::ops::ControlFlow;

/// How many hints a range tries.
const MOST_HINTS: usize = 4;
/// How many registers are weighed for an eviction or a split, which bounds the time that either
/// takes on a target with thousands.
const MOST_CANDIDATES: usize = 32;
/// A register with more ranges than this in the way is not worth clearing.
const MOST_VICTIMS: usize = 10;

/// Registers that would save moves, the best first, with how often those moves run.
pub(super) type Hints = SmallVec<[(PReg, u64); MOST_HINTS]>;
type Victims = SmallVec<[RangeId; MOST_VICTIMS]>;

impl<'a> Allocation<'a> {
    /// Narrows the class of `range` to each class constraint in turn. An operand that this cannot
    /// satisfy gets a copy from the emitter.
    pub(super) fn narrowest_class(&mut self, range: &LiveRange) -> ClassId {
        let mut operand = VirtualOperand::new(range.segments[0].value.vreg());
        range.demands.iter().filter_map(|demand| demand.class).fold(range.class, |class, wanted| {
            *self.narrowed.entry((class, wanted)).or_insert_with(|| {
                operand.constraints.class = Some(wanted);
                match self.values.narrow(class, &operand) {
                    Narrowing::InPlace(narrow) if !self.problem.usable(narrow).is_empty() => narrow,
                    _ => class,
                }
            })
        })
    }

    pub(super) fn hints(&self, id: RangeId) -> Hints {
        let (range, mut hints) = (&self[id], Hints::new());
        let mut vote = |reg: Option<PReg>, frequency: u64| {
            let Some(reg) = reg else { return };
            if let Some((_, votes)) = hints.iter_mut().find(|(hint, _)| *hint == reg) {
                *votes += frequency;
            } else if hints.len() < MOST_HINTS && self.problem.is_usable(reg, range.narrowed) {
                hints.push((reg, frequency));
            }
        };
        for copy_hint in &range.copy_hints {
            let reg = match copy_hint.partner {
                Partner::Register(reg) => Some(reg),
                Partner::LiveValue(value, pos) => self.register_at(value, pos),
            };
            vote(reg, copy_hint.frequency);
        }
        // Where the value goes on in a range that was cut from this one.
        for &Segment { during, value } in &range.segments {
            if let Some(before) = during.start.0.checked_sub(1) {
                vote(self.register_at(value, Pos(before)), self.problem.frequency(during.start));
            }
            vote(
                self.register_at(value, during.end),
                self.problem.frequency(Pos(during.end.0 - 1)),
            );
        }
        vote(self.family_registers[range.family], 0);
        hints.sort_by_key(|&(_, votes)| Reverse(votes));
        hints
    }

    /// The hints of a range, then a bounded number of the other registers that it may have.
    pub(super) fn candidates<'h>(
        &self,
        id: RangeId,
        hints: &'h Hints,
    ) -> impl Iterator<Item = PReg> + use<'a, 'h> {
        let usable = self.problem.usable(self[id].narrowed);
        // Different ranges look at different parts of a large class.
        let skipped = match usable.len() {
            ..=MOST_CANDIDATES => 0,
            count => id.index() % count * MOST_CANDIDATES % count,
        };
        let others = usable[skipped..].iter().chain(&usable[..skipped]).take(MOST_CANDIDATES);
        let hinted = hints.iter().map(|&(reg, _)| reg);
        hinted.chain(others.copied().filter(|&reg| hints.iter().all(|&(hint, _)| hint != reg)))
    }

    /// Whether the original itself needs `reg` during any of `segments`.
    pub(super) fn is_blocked(&self, segments: &[Segment], reg: PReg) -> bool {
        segments.iter().any(|s| self.problem.first_blocked(s.value, reg, s.during).is_some())
    }

    fn is_free(&self, id: RangeId, reg: PReg) -> bool {
        let (segments, reg_units) = (&self[id].segments, self.problem.reg_units(reg));
        let other =
            |holder| if holder == id { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        segments.iter().all(|s| self.matrix.for_each_holder(s, reg_units, other).is_continue())
            && !self.is_blocked(segments, reg)
    }

    pub(super) fn free_register(&mut self, id: RangeId, hints: &Hints) -> Option<PReg> {
        let (problem, range) = (self.problem, &self.ranges[id.index()]);
        // Neighbouring registers mostly share a word of units, so the last few are remembered.
        let mut recent = [(usize::MAX, 0); 8];
        let mut is_free = |&reg: &PReg| {
            let is_idle = problem.reg_units(reg).words().all(|(word, units)| {
                let (known, busy) = &mut recent[word % 8];
                if std::mem::replace(known, word) != word {
                    let each = range.segments.iter().map(|s| self.matrix.busy(word, s.during));
                    *busy = each.fold(0, |all, busy| all | busy);
                }
                *busy & units == 0
            });
            is_idle && !self.is_blocked(&range.segments, reg)
        };
        let flagged = problem.preferred(range.segments[0].value);
        let flagged =
            flagged.filter(|&reg| problem.is_usable(reg, range.narrowed)).find(&mut is_free);
        let hinted = || hints.iter().map(|&(reg, _)| reg).find(|&reg| self.is_free(id, reg));
        let Some(reg) = flagged.or_else(hinted) else {
            return problem.usable(range.narrowed).iter().copied().find(is_free);
        };
        self.stats.count(if flagged.is_some() { "greedy-message-hint" } else { "greedy-hint" });
        Some(reg)
    }

    /// Clears the register whose heaviest range is lightest, if all of those are lighter than `id`.
    pub(super) fn evict_for(&mut self, id: RangeId, hints: &Hints) -> Option<PReg> {
        let cascade = match self[id].cascade {
            0 => self.next_cascade,
            cascade => cascade,
        };
        let (mut best, mut limit) = (None, self[id].weight);
        for reg in self.candidates(id, hints) {
            if let Some((victims, heaviest)) = self.victims(id, reg, cascade, limit) {
                (best, limit) = (Some((reg, victims)), heaviest);
            }
        }
        let (reg, victims) = best?;
        self.next_cascade += u32::from(cascade == self.next_cascade);
        self[id].cascade = cascade;
        for victim in victims {
            self.unassign(victim);
            self[victim].cascade = self[victim].cascade.max(cascade);
            self.enqueue(victim);
            self.stats.count("greedy-eviction");
        }
        Some(reg)
    }

    /// The ranges that keep `id` out of `reg` and the greatest of their weights, if they can all
    /// be evicted and weigh less than `limit`.
    fn victims(&self, id: RangeId, reg: PReg, cascade: u32, limit: f32) -> Option<(Victims, f32)> {
        let range = &self[id];
        let is_urgent = range.stage == Stage::SingleUse;
        let (mut victims, mut heaviest) = (Victims::new(), 0f32);
        let mut consider = |holder: RangeId| {
            if victims.contains(&holder) {
                return ControlFlow::Continue(());
            }
            let LiveRange { weight, cascade: number, .. } = self[holder];
            if weight >= limit || !is_urgent && (number >= cascade || victims.len() == MOST_VICTIMS)
            {
                return ControlFlow::Break(());
            }
            victims.push(holder);
            heaviest = heaviest.max(weight);
            ControlFlow::Continue(())
        };
        let reg_units = self.problem.reg_units(reg);
        let mut segments = range.segments.iter();
        let can_clear = segments
            .all(|s| self.matrix.for_each_holder(s, reg_units, &mut consider).is_continue());
        (can_clear && !self.is_blocked(&range.segments, reg)).then_some((victims, heaviest))
    }

    /// Moves each range to its best hint, if that has fallen free or was not yet known at its turn.
    pub(super) fn recolor_hints(&mut self) {
        for id in (0..self.ranges.len()).map(RangeId::new) {
            let range = &self[id];
            let Some(now) = range.reg.filter(|_| !range.copy_hints.is_empty()) else { continue };
            if self.problem.preferred(range.segments[0].value).next().is_some() {
                continue;
            }
            let hints = self.hints(id);
            let kept = hints.iter().find(|&&(reg, _)| reg == now).map_or(0, |&(_, votes)| votes);
            let mut better = hints.iter().take_while(|&&(_, votes)| votes > kept);
            if let Some(&(reg, _)) = better.find(|&&(reg, _)| self.is_free(id, reg)) {
                self.unassign(id);
                self.assign(id, reg);
            }
        }
    }
}
