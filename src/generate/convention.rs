//! The calling convention of one case, and the registers that its original names.
//!
//! Invariant: preserved registers and the link register share no bits. If the entry block may be
//! looped to, no named register shares any with them either, since one register cannot bring two
//! values round the loop.

use super::dice::Dice;
use super::palette::Palette;
use super::tables::{Tables, copies_both_ways, spills_directly};
use super::units::RegUnits;
use crate::Feature::*;
use crate::Features;
use regproof_verify::{Function, PReg};
use std::cmp::Reverse;

/// How the return address gets from the entry to `ret`.
#[derive(Clone, Copy)]
pub(super) enum Link {
    /// `ret` names its register.
    Named(PReg),
    /// It is a parameter of this pool, which `ret` wants back in the register.
    Value(PReg, usize),
}

#[derive(Default)]
pub(super) struct Convention {
    /// What a call clobbers.
    pub(super) caller_saved: Vec<PReg>,
    pub(super) link: Option<Link>,
    /// The allocatable and unallocatable registers in which the original keeps values.
    pub(super) named: Vec<PReg>,
    /// The one of those that comparisons write and arithmetic clobbers.
    pub(super) flags: Option<PReg>,
    /// The reserved and constant registers that the original may read.
    pub(super) readable: Vec<PReg>,
    /// The reserved and constant registers that it may write.
    pub(super) writable: Vec<PReg>,
    /// For each pool of vregs, the unallocatable registers that an operand may be fixed to.
    pub(super) outside: Vec<Vec<PReg>>,
    /// The registers that have a use on entry, other than as a parameter.
    pub(super) busy_on_entry: RegUnits,
}

impl Convention {
    /// Chooses a convention, and writes what it preserves into `function`.
    pub(super) fn choose(
        dice: &mut Dice,
        tables: &Tables,
        on: Features,
        palette: &Palette,
        function: &mut Function,
    ) -> Self {
        let mut convention = Self::default();
        convention.outside_registers(tables, on, palette);
        convention.saved_registers(dice, tables, on, palette, function);
        convention.link_register(dice, tables, on, palette, function);
        convention.named_registers(dice, tables, on, palette);
        convention.reserved_registers(dice, tables, on, function);
        convention
    }

    fn outside_registers(&mut self, tables: &Tables, on: Features, palette: &Palette) {
        let target = &*tables.target;
        for pool in &palette.pools[..palette.vreg_pools] {
            let fits = |&reg: &PReg| {
                on.has(UnallocatableRegisters)
                    && target[reg].width() == pool.width
                    && !palette.blocked.overlaps(target[reg].written())
                    && spills_directly(target, reg)
                    && copies_both_ways(target, &[reg], &tables.facts(pool.class).samples)
            };
            self.outside.push(tables.unallocatable.iter().copied().filter(fits).take(4).collect());
        }
    }

    fn saved_registers(
        &mut self,
        dice: &mut Dice,
        tables: &Tables,
        on: Features,
        palette: &Palette,
        function: &mut Function,
    ) {
        let target = &*tables.target;
        let mut pools: Vec<_> = palette.pools[..palette.vreg_pools].iter().collect();
        let mut callee_saved = RegUnits::default();
        for pool in &pools {
            let count = dice.below(pool.members.len().min(12) / 2 + 1);
            for &reg in pool.members.iter().rev().take(count) {
                if callee_saved.claim(target[reg].written()) && on.has(Preserves) {
                    function.preserves.push(reg);
                    self.busy_on_entry.insert(target[reg].written());
                }
            }
        }
        if !on.has(Calls) {
            return;
        }
        pools.sort_by_key(|pool| Reverse(pool.width));
        let mut clobbered = RegUnits::default();
        let members = pools.iter().flat_map(|pool| &pool.members).copied();
        self.caller_saved.extend(members.filter(|&reg| {
            !callee_saved.overlaps(target[reg].written()) && clobbered.grow(target[reg].written())
        }));
    }

    fn link_register(
        &mut self,
        dice: &mut Dice,
        tables: &Tables,
        on: Features,
        palette: &Palette,
        function: &mut Function,
    ) {
        if palette.vreg_pools == 0 || !dice.chance(40) {
            return;
        }
        let target = &*tables.target;
        let outside = dice.pick(&self.outside[0]);
        let free = |&reg: &PReg| !self.busy_on_entry.overlaps(target[reg].written());
        let Some(reg) = outside.or(palette.pools[0].members.iter().copied().rfind(free)) else {
            return;
        };
        let preloaded = target.preloads().any(|(_, preload)| preload == reg);
        self.caller_saved
            .retain(|&other| !target.overwrites(target.whole(other), target.whole(reg)));
        match dice.below(3) {
            0 if on.has(Preserves) => {
                function.preserves.push(reg);
                self.caller_saved.push(reg);
            }
            1 if on.has(Params) && on.has(Fixed) && !preloaded => {
                self.link = Some(Link::Value(reg, 0));
                self.caller_saved.push(reg);
            }
            _ if outside.is_some() || on.has(NamedRegisters) => self.link = Some(Link::Named(reg)),
            _ => return self.caller_saved.push(reg),
        }
        self.busy_on_entry.insert(target[reg].written());
    }

    fn named_registers(
        &mut self,
        dice: &mut Dice,
        tables: &Tables,
        on: Features,
        palette: &Palette,
    ) {
        let target = &*tables.target;
        let mut taken = self.busy_on_entry.clone();
        if on.has(UnallocatableRegisters) {
            // A limit on a class covers its unallocatable members too.
            let within_limits = |&reg: &PReg| !palette.blocked.overlaps(target[reg].written());
            let regs = dice.rotation(&tables.unallocatable).filter(within_limits).take(3);
            self.named.extend(regs.filter(|&reg| taken.claim(target[reg].written())));
            self.flags = self.named.iter().copied().min_by_key(|&reg| target[reg].width());
        }
        if on.has(NamedRegisters) {
            if !on.has(EntryLoop) && dice.chance(25) {
                taken.clear();
            }
            let aliased = on.has(OverlappingClasses) && !on.has(EntryLoop) && dice.chance(25);
            let most =
                if on.has(Procedures) { dice.one_of([4, 8, 32]) } else { dice.between(1, 2) };
            for pool in &palette.pools[..palette.vreg_pools.min(2)] {
                let regs = dice.rotation(&pool.members);
                let regs = regs.filter(|&reg| taken.claim(target[reg].written()) || aliased);
                self.named.extend(regs.take(most));
            }
        }
        self.named.iter().for_each(|&reg| self.busy_on_entry.insert(target[reg].written()));
    }

    fn reserved_registers(
        &mut self,
        dice: &mut Dice,
        tables: &Tables,
        on: Features,
        function: &Function,
    ) {
        let target = &*tables.target;
        if on.has(ReservedRegisters) {
            self.readable.extend(dice.rotation(&tables.reserved).take(4));
            let base = target.frame_base().filter(|_| function.lowered);
            let fixed = RegUnits::of(target, base.map(|base| base.register));
            let movable = |reg: &&PReg| !fixed.overlaps(target[**reg].written());
            self.writable.extend(self.readable.iter().filter(movable));
            self.readable.extend(dice.pick(&function.reserved).and_then(|own| own.register()));
        }
        if on.has(ConstantRegisters) {
            for reg in dice.rotation(&tables.constants).take(3) {
                self.readable.push(reg);
                self.writable.push(reg);
            }
        }
    }
}
