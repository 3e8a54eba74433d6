//! When the original itself needs a register: clobbers, fixed operands, and values kept by name.

use super::{Effect, Interval, LiveValue, Phase, Plain, Pos, Problem, UseDef};
use crate::allocate::machine::UnitSet;
use regproof_verify::{Location, Operand, PReg};
use std::collections::BTreeMap;

/// One instruction's need of some units of a word.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) during: Interval,
    pub(crate) word: usize,
    pub(crate) mask: u64,
    /// The value of the operand that is fixed there, which may itself be there meanwhile.
    pub(crate) owner: Option<LiveValue>,
}

impl Claim {
    pub(crate) fn is_for(&self, value: LiveValue) -> bool {
        self.owner == Some(value)
    }
}

/// Where some units of a word are first needed.
#[derive(Clone, Copy)]
pub(crate) struct FirstBlocked {
    pub(crate) pos: Pos,
    pub(crate) word: usize,
    pub(crate) mask: u64,
}

/// The units of one word that hold named values from each position on, in order.
type Timeline = Vec<(Pos, u64)>;

/// The steps of `timeline` that are in force at some time `during` an interval.
fn steps(timeline: &Timeline, during: Interval) -> impl Iterator<Item = (Pos, u64)> {
    let first = timeline.partition_point(|&(from, _)| from <= during.start).saturating_sub(1);
    timeline[first..].iter().copied().take_while(move |&(from, _)| from < during.end)
}

#[derive(Default)]
pub(super) struct Blockers {
    /// In the order of their starts.
    claims: Vec<Claim>,
    /// Where each instruction's claims start, and last where they all end.
    starts: Vec<u32>,
    /// For each word that has a named value.
    named: Vec<(usize, Timeline)>,
    ever: UnitSet,
}

impl Problem<'_> {
    /// The claims of the instructions that `during` touches.
    #[inline]
    pub(crate) fn claims(&self, during: Interval) -> &[Claim] {
        let Blockers { claims, starts, .. } = &self.blockers;
        let end = (during.end.0 as usize).div_ceil(4);
        &claims[starts[during.start.inst()] as usize..starts[end] as usize]
    }

    /// The first position of `during` at which the original needs `reg`, or a register that
    /// overlaps it, for something other than `value`.
    pub(crate) fn first_blocked(
        &self,
        value: LiveValue,
        reg: PReg,
        during: Interval,
    ) -> Option<Pos> {
        let units = self.reg_units(reg);
        if !self.blockers.ever.overlaps(units) {
            return None;
        }
        let mut end = self.first_named(reg, during).unwrap_or(during.end);
        for claim in self.claims(during) {
            if claim.mask & units.mask(claim.word) == 0 {
                continue;
            } else if claim.during.start >= end {
                break;
            } else if !claim.is_for(value) && claim.during.overlaps(during) {
                end = end.min(claim.during.start.max(during.start));
            }
        }
        (end < during.end).then_some(end)
    }

    /// The first position of `during` at which some of `reg` holds a value that the original names.
    pub(crate) fn first_named(&self, reg: PReg, during: Interval) -> Option<Pos> {
        let firsts = self.blockers.named.iter().filter_map(|(word, timeline)| {
            let mask = Some(self.reg_units(reg).mask(*word)).filter(|&mask| mask != 0)?;
            steps(timeline, during).find(|(_, held)| held & mask != 0)
        });
        firsts.map(|(from, _)| from.max(during.start)).min()
    }

    /// Adds to `units` all that the original needs at some position of `during` for something
    /// other than `value`. It answers for every register at once, but not when.
    pub(crate) fn add_blocked(&self, value: LiveValue, during: Interval, units: &mut UnitSet) {
        units.insert_words(self.claims(during).iter().map(|claim| {
            let counts = claim.during.overlaps(during) & !claim.is_for(value);
            (claim.word, claim.mask * u64::from(counts))
        }));
        for (word, timeline) in &self.blockers.named {
            units.insert_word(*word, steps(timeline, during).fold(0, |all, (_, held)| all | held));
        }
    }

    /// As [`Self::add_blocked`] for each of `ranges`, and also lists in order where each unit is
    /// first needed. `units` and `firsts` must be empty.
    pub(crate) fn find_blocked(
        &self,
        value: LiveValue,
        ranges: impl Iterator<Item = Interval> + Clone,
        units: &mut UnitSet,
        firsts: &mut Vec<FirstBlocked>,
    ) {
        for range in ranges.clone() {
            for claim @ &Claim { during, word, mask, .. } in self.claims(range) {
                if mask & !units.words()[word] != 0
                    && during.overlaps(range)
                    && !claim.is_for(value)
                {
                    units.insert_word(word, mask);
                    firsts.push(FirstBlocked { pos: during.start.max(range.start), word, mask });
                }
            }
        }
        for &(word, ref timeline) in &self.blockers.named {
            let mut seen = 0;
            for range in ranges.clone() {
                for (from, mask) in steps(timeline, range) {
                    if mask & !seen != 0 {
                        seen |= mask;
                        firsts.push(FirstBlocked { pos: from.max(range.start), word, mask });
                    }
                }
            }
            units.insert_word(word, seen);
        }
        firsts.sort_by_key(|first| first.pos);
    }

    /// Adds to `units` the clobbers of instruction number `inst`.
    pub(crate) fn add_clobbered(&self, inst: usize, units: &mut UnitSet) {
        let moment = clobber_phase(inst);
        let clobbers = self.claims(moment).iter().filter(|claim| claim.during == moment);
        clobbers.for_each(|claim| units.insert_word(claim.word, claim.mask));
    }

    pub(super) fn find_blockers(&self) -> Blockers {
        let mut blockers = Blockers { ever: self.machine.no_units(), ..Blockers::default() };
        let mut clobbered = self.machine.no_units();
        blockers.starts.reserve(self.insts.len() + 1);
        for inst in 0..self.insts.len() {
            let first = blockers.claims.len();
            blockers.starts.push(first as u32);
            self.claim_clobbers(inst, &mut clobbered, &mut blockers.claims);
            self.claim_operands(inst, &mut blockers.claims);
            blockers.claims[first..].sort_by_key(|claim| claim.during.start);
        }
        blockers.starts.push(blockers.claims.len() as u32);
        blockers.ever.insert_words(blockers.claims.iter().map(|claim| (claim.word, claim.mask)));
        let mut timelines = BTreeMap::<usize, Timeline>::new();
        for (value, piece) in self.pieces.named() {
            let units = self.machine.held_units(self.target, piece.home);
            blockers.ever.insert(&units);
            for (word, mask) in units.words() {
                let ends = self.ranges(value).iter().flat_map(|range| [range.start, range.end]);
                timelines.entry(word).or_default().extend(ends.map(|pos| (pos, mask)));
            }
        }
        blockers.named = timelines.into_iter().collect();
        // Pieces share no unit, so each start and end simply toggles its own.
        for (_, named) in &mut blockers.named {
            named.sort_unstable();
            let mut held = 0;
            for (_, mask) in named.iter_mut() {
                held ^= *mask;
                *mask = held;
            }
            named.dedup_by(|next, last| {
                let same_pos = next.0 == last.0;
                *last = if same_pos { *next } else { *last };
                same_pos
            });
        }
        blockers
    }

    /// Makes one claim for each word.
    fn claim_clobbers(&self, inst: usize, units: &mut UnitSet, claims: &mut Vec<Claim>) {
        let clobbers = &self.inst(inst).clobbers;
        if clobbers.is_empty() {
            return;
        }
        units.clear();
        clobbers.iter().for_each(|&at| units.insert(&self.machine.written_units(self.target, at)));
        let words = units.words().iter().enumerate().filter(|(_, mask)| **mask != 0);
        let during = clobber_phase(inst);
        claims.extend(words.map(|(word, &mask)| Claim { during, word, mask, owner: None }));
    }

    fn claim_operands(&self, inst: usize, claims: &mut Vec<Claim>) {
        let mut claim = |location: Location, first, last, owner| {
            let during = Interval::new(Pos::new(inst, first), Pos::new(inst, last).next());
            let units = self.machine.written_units(self.target, location);
            let words = units.words().filter(|&(_, mask)| mask != 0);
            claims.extend(words.map(|(word, mask)| Claim { during, word, mask, owner }));
        };
        let code = self.inst(inst);
        for result in code.results.iter().filter(|_| self.names.has_registers()) {
            if let Operand::Physical(reg) = result {
                claim(self.target.whole(*reg), Phase::Write, Phase::Write, None);
            }
        }
        let may_be_fixed = |it: &&UseDef| matches!(it.plain, None | Some(Plain::Fixed(_)));
        for use_def in self.use_defs(inst).iter().filter(may_be_fixed) {
            let Some(operand) = self.operand_of(inst, use_def) else { continue };
            let (constraints, value) = (operand.constraints, use_def.value);
            let Some(fixed) = constraints.fixed else { continue };
            let (first, last) = match use_def.effect {
                Effect::Read if constraints.late => (Phase::Read, Phase::Write),
                Effect::Read => (Phase::Read, Phase::Read),
                Effect::Kill => continue,
                _ if constraints.early => (Phase::Read, Phase::Write),
                _ => (Phase::Write, Phase::Write),
            };
            claim(fixed, first, last, Some(value));
        }
    }
}

fn clobber_phase(inst: usize) -> Interval {
    Interval::new(Pos::new(inst, Phase::Clobber), Pos::new(inst, Phase::Write))
}
