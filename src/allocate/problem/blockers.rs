//! When the original itself needs a register: clobbers, fixed operands, and values kept by name.

use super::{Effect, Interval, LiveValue, Phase, Pos, Problem};
use crate::allocate::machine::UnitSet;
use regproof_verify::{Location, Operand, PReg};

/// One instruction's need of some units of a word.
#[derive(Clone, Copy)]
struct Claim {
    during: Interval,
    mask: u64,
    /// A value that may be in this very register meanwhile.
    owner: Option<(LiveValue, PReg)>,
}

/// What happens to 64 units.
#[derive(Clone, Default)]
struct Timeline {
    /// In order of instruction.
    claims: Vec<Claim>,
    /// The units that hold named values from each position on, in order.
    named: Vec<(Pos, u64)>,
}

#[derive(Default)]
pub(super) struct Blockers {
    timelines: Vec<Timeline>,
    ever: UnitSet,
}

impl Problem<'_> {
    /// The first position of `during` at which the original needs `reg`, or a register that
    /// overlaps it, for something other than `value`.
    pub(crate) fn first_blocked(
        &self,
        value: LiveValue,
        reg: PReg,
        during: Interval,
    ) -> Option<Pos> {
        let reg_units = self.reg_units(reg);
        if !self.blockers.ever.overlaps(reg_units) {
            return None;
        }
        let mut end = during.end;
        for (word, mask) in reg_units.words() {
            let Timeline { claims, named } = &self.blockers.timelines[word];
            let first = claims.partition_point(|c| c.during.start.inst() < during.start.inst());
            for claim in &claims[first..] {
                if Pos::before(claim.during.start.inst()) >= end {
                    break;
                }
                let is_other = claim.mask & mask != 0 && claim.owner != Some((value, reg));
                if is_other && claim.during.overlaps(during) {
                    end = end.min(claim.during.start.max(during.start));
                }
            }
            let first = named.partition_point(|&(from, _)| from <= during.start).saturating_sub(1);
            let mut steps = named[first..].iter().take_while(|&&(from, _)| from < end);
            if let Some(&(from, _)) = steps.find(|(_, held)| held & mask != 0) {
                end = from.max(during.start);
            }
        }
        (end < during.end).then_some(end)
    }

    /// Adds to `units` all that the original needs at some position of `during` for something
    /// other than `value`. It answers for every register at once, but not when.
    pub(crate) fn add_blocked(&self, value: LiveValue, during: Interval, units: &mut UnitSet) {
        for (word, Timeline { claims, named }) in self.blockers.timelines.iter().enumerate() {
            let first = claims.partition_point(|c| c.during.start.inst() < during.start.inst());
            let claims = claims[first..].iter();
            let claims = claims.take_while(|c| Pos::before(c.during.start.inst()) < during.end);
            let others = claims.filter(|c| c.owner.is_none_or(|(owner, _)| owner != value));
            let claimed = others.filter(|c| c.during.overlaps(during)).map(|c| c.mask);
            let first = named.partition_point(|&(from, _)| from <= during.start).saturating_sub(1);
            let steps = named[first..].iter().take_while(|&&(from, _)| from < during.end);
            let masks = claimed.chain(steps.map(|&(_, held)| held));
            units.insert_word(word, masks.fold(0, |all, mask| all | mask));
        }
    }

    pub(super) fn find_blockers(&self) -> Blockers {
        let timelines = vec![Timeline::default(); self.machine.unit_count().div_ceil(64)];
        let mut blockers = Blockers { timelines, ever: self.machine.no_units() };
        for inst in 0..self.insts.len() {
            self.claim_for(inst, &mut blockers);
        }
        for (value, piece) in self.pieces.named() {
            let units = self.machine.held_units(self.target, piece.home);
            blockers.ever.insert(&units);
            for (word, mask) in units.words() {
                let ends = self[value].ranges.iter().flat_map(|range| [range.start, range.end]);
                blockers.timelines[word].named.extend(ends.map(|pos| (pos, mask)));
            }
        }
        // Pieces share no unit, so each start and end simply toggles its own.
        for Timeline { named, .. } in &mut blockers.timelines {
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

    fn claim_for(&self, inst: usize, blockers: &mut Blockers) {
        let mut claim = |location: Location, first, last, owner| {
            let during = Interval::new(Pos::new(inst, first), Pos::new(inst, last).next());
            let units = self.machine.written_units(self.target, location);
            blockers.ever.insert(&units);
            for (word, mask) in units.words() {
                let claims = &mut blockers.timelines[word].claims;
                match claims.last_mut() {
                    Some(last) if (last.during, last.owner) == (during, owner) => last.mask |= mask,
                    _ => claims.push(Claim { during, mask, owner }),
                }
            }
        };
        let code = self.inst(inst);
        code.clobbers.iter().for_each(|&at| claim(at, Phase::Clobber, Phase::Clobber, None));
        for result in &code.results {
            if let Operand::Physical(reg) = result {
                claim(self.target.whole(*reg), Phase::Write, Phase::Write, None);
            }
        }
        for use_def in self.use_defs(inst) {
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
            claim(fixed, first, last, fixed.register().map(|reg| (value, reg)));
        }
    }
}
