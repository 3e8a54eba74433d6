//! Which registers this function may use, and the ones that single vregs have to themselves.

use crate::Refusal;
use crate::allocate::machine::{Machine, UnitSet};
use regproof_verify::{ClassId, Function, PReg, Target, VRegInfo};
use std::cell::OnceCell;

/// The registers of a target, as one function sees them.
pub(crate) struct Registers {
    /// What the function reserves.
    pub(crate) reserved: UnitSet,
    /// That, what lies beyond its limits, and the dedicated registers.
    pub(crate) excluded: UnitSet,
    /// What the function must preserve.
    pub(crate) preserved: UnitSet,
    /// By vreg: the register that a pinned or `no_spill` one has for the whole function.
    pub(super) dedicated: Vec<Option<PReg>>,
    /// By class, worked out when first asked for.
    usable: Vec<OnceCell<Vec<PReg>>>,
}

impl Registers {
    pub(super) fn new(
        target: &Target,
        machine: &Machine,
        function: &Function,
        named: &UnitSet,
    ) -> Result<Self, Refusal> {
        let mut reserved = machine.no_units();
        function.reserved.iter().for_each(|&at| reserved.insert(&machine.held_units(target, at)));
        function
            .stable
            .iter()
            .for_each(|&reg| reserved.insert(&machine.held_units(target, target.whole(reg))));
        let mut preserved = machine.no_units();
        function.preserves.iter().for_each(|&reg| preserved.insert(machine.reg_units(reg)));
        let mut registers = Self {
            excluded: forbidden_units(target, machine, function),
            reserved,
            preserved,

            dedicated: function.vregs.iter().map(|vreg| vreg.pinned).collect(),
            usable: target.classes().map(|_| OnceCell::new()).collect(),
        };
        for &reg in registers.dedicated.iter().flatten() {
            registers.excluded.insert(machine.reg_units(reg));
        }
        registers.dedicate(target, machine, function, named)?;
        Ok(registers)
    }

    /// Chooses a register for each `no_spill` vreg. One that finds none goes first next time.
    fn dedicate(
        &mut self,
        target: &Target,
        machine: &Machine,
        function: &Function,
        named: &UnitSet,
    ) -> Result<(), Refusal> {
        let vregs = function.vregs.iter().enumerate();
        let mut waiting: Vec<_> =
            vregs.filter(|(_, vreg)| vreg.no_spill && vreg.pinned.is_none()).collect();
        waiting.sort_by_key(|(_, vreg)| std::cmp::Reverse(target[vreg.class].width()));
        for attempt in 0..=8 * waiting.len() {
            let mut taken = self.excluded.clone();
            let stuck = waiting.iter().position(|&(index, vreg)| {
                let is_free = |&reg: &PReg| {
                    let units = machine.reg_units(reg);
                    ![&taken, named, &self.preserved].iter().any(|set| set.overlaps(units))
                };
                let members = machine.allocatable(vreg.class);
                let (low, high) = members.split_at(attempt / waiting.len() % members.len().max(1));
                let hinted = hinted_members(target, machine, vreg, members);
                let choice = hinted.chain(high.iter().chain(low).copied()).find(is_free);
                self.dedicated[index] = choice;
                choice.inspect(|&reg| taken.insert(machine.reg_units(reg))).is_none()
            });
            let Some(stuck) = stuck else {
                self.excluded = taken;
                return Ok(());
            };
            waiting[..=stuck].rotate_right(1);
        }
        Err(Refusal::new("the `no_spill` vregs cannot each have a register of their own"))
    }

    #[inline]
    pub(super) fn usable(&self, machine: &Machine, class: ClassId) -> &[PReg] {
        self.usable[class.index()].get_or_init(|| {
            let mut usable = machine.allocatable(class).to_vec();
            if !self.excluded.is_empty() {
                usable.retain(|&reg| !self.excluded.overlaps(machine.reg_units(reg)));
            }
            if !self.preserved.is_empty() {
                let is_preserved =
                    |reg: &mut PReg| self.preserved.overlaps(machine.reg_units(*reg));
                let costly: Vec<_> = usable.extract_if(.., is_preserved).collect();
                usable.extend(costly);
            }
            usable
        })
    }
}

/// The units that `function` reserves, and those beyond its limits.
pub(crate) fn forbidden_units(target: &Target, machine: &Machine, function: &Function) -> UnitSet {
    let mut units = machine.no_units();
    let beyond = function.limits.iter().flat_map(|&limit| target.beyond_limit(limit));
    let beyond = beyond.chain(function.stable.iter().copied());
    for location in beyond.map(|reg| target.whole(reg)).chain(function.reserved.iter().copied()) {
        units.insert(&machine.held_units(target, location));
    }
    units
}

/// Those of `members` that lie within the registers that `vreg`'s placement flags ask for.
pub(super) fn hinted_members<'a>(
    target: &Target,
    machine: &'a Machine,
    vreg: &VRegInfo,
    members: &'a [PReg],
) -> impl Iterator<Item = PReg> + use<'a> {
    let mut hinted = machine.no_units();
    target.hinted_registers(vreg).for_each(|reg| hinted.insert(machine.reg_units(reg)));
    let members = if hinted.is_empty() { &[] } else { members };
    members.iter().copied().filter(move |&reg| hinted.covers(machine.reg_units(reg)))
}
