//! Whether an instruction's operands can all have registers, by regalloc2's own rules.
//!
//! Those are stricter than the format's: a clobber is a result, so no other result may share its
//! register, and a class has 63 registers at most. An instruction that does not fit is never sent,
//! so that a failure to allocate is always regalloc2's.

use super::legalise::{Demand, Want};
use super::machine::{Machine, NO_LIMIT};
use regalloc2::{PReg, PRegSet, RegClass};
use smallvec::SmallVec;

/// The places that fixed operands take, at each end of an instruction.
#[derive(Default)]
pub(super) struct Reserved {
    early: PRegSet,
    late: PRegSet,
}

impl Reserved {
    /// None if two values are fixed to one place at one time.
    pub(super) fn by(demands: &[Demand]) -> Option<Self> {
        let (mut reserved, mut read) = (Self::default(), SmallVec::<[_; 8]>::new());
        // Inputs of one vreg may share a place, so the one that holds it longest stands for them.
        let longest_first = [true, false]
            .into_iter()
            .flat_map(|late| demands.iter().filter(move |it| it.holds_late() == late));
        for demand in longest_first.filter(|demand| demand.reuses.is_none()) {
            let Want::Fixed(place) = demand.want else { continue };
            if !demand.reused && read.contains(&(demand.vreg, place)) {
                continue;
            }
            if !reserved.admits(demand, place) {
                return None;
            }
            read.push((demand.vreg, place));
            if demand.holds_early() {
                reserved.early.add(place);
            }
            if demand.holds_late() {
                reserved.late.add(place);
            }
        }
        Some(reserved)
    }

    /// Whether `place` is free for as long as `demand` needs one.
    pub(super) fn admits(&self, demand: &Demand, place: PReg) -> bool {
        !(demand.holds_early() && self.early.contains(place)
            || demand.holds_late() && self.late.contains(place))
    }
}

/// The narrowest range of registers, as a class and a limit, that has too few for `demands`.
pub(super) fn shortage(
    machine: &Machine,
    demands: &[Demand],
    reserved: &Reserved,
    clobbers: PRegSet,
) -> Option<(RegClass, usize)> {
    // Each entry needs a register of its own. Inputs that are alike can share one.
    let mut needs: SmallVec<[_; 16]> = SmallVec::new();
    for (index, demand) in demands.iter().enumerate() {
        if let (Want::Register(limit), None) = (demand.want, demand.reuses) {
            let own = demand.reused.then_some(index);
            let times = (demand.holds_early(), demand.holds_late());
            needs.push((demand.vreg.class(), limit, times, demand.vreg, own));
        }
    }
    needs.sort_unstable();
    needs.dedup();
    for of_class in needs.chunk_by(|a, b| a.0 == b.0) {
        let class = of_class[0].0;
        let (mut early, mut late, mut both) = (0, 0, 0);
        for of_limit in of_class.chunk_by(|a, b| a.1 == b.1) {
            let limit = of_limit[0].1;
            for &(_, _, (at_start, at_end), ..) in of_limit {
                early += u32::from(at_start);
                late += u32::from(at_end);
                both += u32::from(at_start && at_end);
            }
            let range = registers_below(machine, class, limit);
            let free_early = range & reserved.early.invert();
            let free_late = range & (reserved.late | clobbers).invert();
            let free_both = free_early & free_late;
            if early > free_early.len() || late > free_late.len() || both > free_both.len() {
                return Some((class, limit));
            }
        }
    }
    None
}

/// The allocatable registers of `class` that `limit` admits.
pub(super) fn registers_below(machine: &Machine, class: RegClass, limit: usize) -> PRegSet {
    let mut admitted = machine.allocatable(class);
    if limit < NO_LIMIT {
        let mut below = PRegSet::empty();
        below.add_up_to(PReg::new(limit, class));
        admitted.intersect_from(below);
    }
    admitted
}
