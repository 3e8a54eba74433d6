//! What the generator works out once about a target, and shares between cases.

use super::units::RegUnits;
use regproof_verify::{ClassId, Location, PReg, Target, VRegInfo};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

/// What matters about a class when choosing features.
#[derive(Debug)]
pub(super) struct ClassFacts {
    /// All that writing its members changes.
    pub(super) footprint: RegUnits,
    pub(super) overlaps_itself: bool,
    pub(super) has_constant: bool,
    /// A member from each set of banks, to ask the copy rules about.
    pub(super) samples: SmallVec<[PReg; 2]>,
    /// Whether its members copy straight to and from the frame and each other.
    pub(super) direct: bool,
}

impl ClassFacts {
    pub(super) fn new(target: &Target, class: ClassId) -> Self {
        let mut footprint = RegUnits::default();
        let (mut overlaps_itself, mut has_constant) = (false, false);
        let mut samples = SmallVec::<[PReg; 2]>::new();
        for &reg in target[class].members() {
            has_constant |= target[reg].has_constant_bits();
            if target[reg].is_reserved() || target[reg].is_unallocatable() {
                continue;
            }
            overlaps_itself |= footprint.overlaps(target[reg].written());
            footprint.insert(target[reg].written());
            if samples.iter().all(|&seen| bank_mask(target, seen) != bank_mask(target, reg)) {
                samples.push(reg);
            }
        }
        let direct = samples.iter().all(|&reg| spills_directly(target, reg))
            && copies(target, &samples, &samples);
        Self { footprint, overlaps_itself, has_constant, samples, direct }
    }
}

fn bank_mask(target: &Target, reg: PReg) -> u32 {
    target.banks_of(reg).fold(0, |mask, bank| mask | 1 << bank.index())
}

/// Whether one copy leads from each of `from` to each of `to`.
pub(super) fn copies(target: &Target, from: &[PReg], to: &[PReg]) -> bool {
    from.iter().all(|&a| to.iter().all(|&b| target.can_copy(target.whole(a), target.whole(b))))
}

pub(super) fn copies_both_ways(target: &Target, a: &[PReg], b: &[PReg]) -> bool {
    copies(target, a, b) && copies(target, b, a)
}

pub(super) fn spills_directly(target: &Target, reg: PReg) -> bool {
    let place = target.whole(reg);
    Location::frame(0, place.width())
        .is_some_and(|slot| target.can_copy(place, slot) && target.can_copy(slot, place))
}

#[derive(Debug)]
pub(super) struct Tables {
    pub(super) target: Arc<Target>,
    /// Allocatable registers that between them have every allocatable bit, views left out.
    pub(super) roots: Vec<PReg>,
    /// The reserved registers that share nothing with a register that is not.
    pub(super) reserved: Vec<PReg>,
    pub(super) constants: Vec<PReg>,
    /// The unallocatable registers that no write of an allocatable one disturbs.
    pub(super) unallocatable: Vec<PReg>,
    /// Two registers of each bank, if any copy is illegal, for copies to be routed through.
    pub(super) stop_overs: Vec<PReg>,
    /// Whether it has placement hints, which are for instrumentation tools.
    pub(super) instrumented: bool,
    /// For each register, whether it can be written without harm to anything reserved.
    writable: Vec<bool>,
    classes: Vec<OnceLock<ClassFacts>>,
}

impl Tables {
    pub(super) fn new(shared: Arc<Target>) -> Self {
        let target = &*shared;
        let [mut reserved_bits, mut open_bits, mut allocatable_bits] = <[RegUnits; 3]>::default();
        for reg in target.registers() {
            let bits = if target[reg].is_reserved() { &mut reserved_bits } else { &mut open_bits };
            bits.grow(target[reg].occupied());
        }
        let is_writable = |reg: PReg| {
            let (register, written) = (&target[reg], target[reg].written());
            !register.is_reserved()
                && !register.has_constant_bits()
                && (!reserved_bits.overlaps(written) || open_bits.covers(written))
        };
        let writable: Vec<bool> = target.registers().map(is_writable).collect();
        let matching = |test: &mut dyn FnMut(PReg) -> bool| -> Vec<PReg> {
            target.registers().filter(|&reg| test(reg)).collect()
        };
        let roots = matching(&mut |reg| {
            writable[reg.index()]
                && !target[reg].is_unallocatable()
                && allocatable_bits.grow(target[reg].written())
        });
        let apart = |reg: PReg| !allocatable_bits.overlaps(target[reg].written());
        let reserved = matching(&mut |reg| {
            target[reg].is_reserved()
                && !target[reg].has_constant_bits()
                && apart(reg)
                && !open_bits.overlaps(target[reg].written())
        });
        let unallocatable = matching(&mut |reg| {
            writable[reg.index()] && target[reg].is_unallocatable() && apart(reg)
        });
        let mut message = VRegInfo::new("message", ClassId::new(0));
        (message.msg_addr, message.msg_data) = (true, true);
        let instrumented = target.hinted_registers(&message).next().is_some();
        Self {
            roots,
            reserved,
            constants: matching(&mut |reg| target[reg].constant().is_some()),
            unallocatable,
            stop_overs: stop_overs(target, &writable),
            instrumented,
            writable,
            classes: target.classes().map(|_| OnceLock::new()).collect(),
            target: shared,
        }
    }

    pub(super) fn facts(&self, class: ClassId) -> &ClassFacts {
        self.classes[class.index()].get_or_init(|| ClassFacts::new(&self.target, class))
    }

    /// Whether an allocator may keep a vreg in `reg`, unless a function says otherwise.
    pub(super) fn is_allocatable(&self, reg: PReg) -> bool {
        self.writable[reg.index()] && !self.target[reg].is_unallocatable()
    }

    pub(super) fn allocatable(&self, class: ClassId) -> impl Iterator<Item = PReg> {
        self.target[class].members().iter().copied().filter(|&reg| self.is_allocatable(reg))
    }
}

fn stop_overs(target: &Target, writable: &[bool]) -> Vec<PReg> {
    if target.banks().len() == 0 {
        return Vec::new();
    }
    let mut by_bank = BTreeMap::<_, SmallVec<[PReg; 2]>>::new();
    for reg in target.registers().filter(|reg| writable[reg.index()]) {
        let mask = bank_mask(target, reg);
        if mask.count_ones() > 1 {
            continue;
        }
        let chosen = by_bank.entry((mask, target[reg].is_unallocatable())).or_default();
        let harms = |&other: &PReg| target.overwrites(target.whole(reg), target.whole(other));
        if chosen.len() < 2 && !chosen.iter().any(harms) {
            chosen.push(reg);
        }
    }
    let regs: Vec<PReg> = by_bank.into_values().flatten().collect();
    let unruled =
        copies(target, &regs, &regs) && regs.iter().all(|&reg| spills_directly(target, reg));
    if unruled { Vec::new() } else { regs }
}
