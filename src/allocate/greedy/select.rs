//! Chooses a register for a whole range: a free one, or the one that is cheapest to clear.

use super::Allocation;
use super::range::{LiveRange, Partner, RangeId, Segment, Stage};
use crate::allocate::problem::Pos;
use crate::allocate::{CoreFault, Narrowing};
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
        for &Segment { during, value } in if self.is_part(id) { &range.segments[..] } else { &[] } {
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

    /// Whether no other value holds any of `reg` during a range.
    fn is_free(&self, id: RangeId, reg: PReg) -> bool {
        let (segments, reg_units) = (&self[id].segments, self.problem.reg_units(reg));
        let other =
            |holder| if holder == id { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        segments.iter().all(|s| self.matrix.for_each_holder(s, reg_units, other).is_continue())
    }

    /// Whether the original itself needs `reg` during a range.
    fn is_blocked(&self, id: RangeId, reg: PReg) -> bool {
        let mut segments = self[id].segments.iter();
        segments.any(|it| self.problem.first_blocked(it.value, reg, it.occupied()).is_some())
    }

    pub(super) fn free_register(&mut self, id: RangeId, hints: &Hints) -> Option<PReg> {
        let (problem, range) = (self.problem, &self.ranges[id.index()]);
        // Neighbouring registers mostly share a word of units, so the last few are remembered.
        let mut recent = [(usize::MAX, 0); 8];
        let mut is_free = |&reg: &PReg| {
            !self.blocked.overlaps(problem.reg_units(reg))
                && !problem.reg_units(reg).any(|word, units| {
                    let (known, busy) = &mut recent[word % 8];
                    if std::mem::replace(known, word) != word {
                        let each = range.segments.iter().map(|s| self.matrix.busy(word, s.during));
                        *busy = each.fold(0, |all, busy| all | busy);
                    }
                    *busy & units != 0
                })
        };
        let flagged = problem.preferred(range.segments[0].value);
        let flagged = flagged
            .into_iter()
            .filter(|&reg| problem.is_usable(reg, range.narrowed))
            .find(&mut is_free);
        // A part may share a leaf of the matrix with its neighbour, which is no obstacle.
        let is_free_for_part =
            |reg| !self.blocked.overlaps(problem.reg_units(reg)) && self.is_free(id, reg);
        let mut suits =
            |reg: &PReg| if self.is_part(id) { is_free_for_part(*reg) } else { is_free(reg) };
        let hinted = || hints.iter().map(|&(reg, _)| reg).find(&mut suits);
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
        let is_open = |&reg: &PReg| !self.blocked.overlaps(self.problem.reg_units(reg));
        for reg in self.candidates(id, hints).filter(is_open) {
            if let Some((victims, heaviest)) = self.victims(id, reg, cascade, limit) {
                (best, limit) = (Some((reg, victims)), heaviest);
            }
        }
        let (reg, mut victims) = best?;
        if self.fault == Some(CoreFault::WrongEviction) {
            victims.truncate(1);
        }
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
        can_clear.then_some((victims, heaviest))
    }

    /// Moves each range to its best hint, if that has fallen free or was not yet known at its turn.
    pub(super) fn recolor_hints(&mut self) {
        for id in (0..self.ranges.len()).map(RangeId::new) {
            let range = &self[id];
            let Some(now) = range.reg.filter(|_| !range.copy_hints.is_empty()) else { continue };
            if !self.problem.preferred(range.segments[0].value).is_empty() {
                continue;
            }
            let hints = self.hints(id);
            let kept = hints.iter().find(|&&(reg, _)| reg == now).map_or(0, |&(_, votes)| votes);
            let mut better = hints.iter().take_while(|&&(_, votes)| votes > kept);
            if let Some(&(reg, _)) =
                better.find(|&&(reg, _)| !self.is_blocked(id, reg) && self.is_free(id, reg))
            {
                self.unassign(id);
                self.assign(id, reg);
            }
        }
    }
}
