//! The classes of one case, and which of their registers the function may use.
//!
//! What allocation will need is set aside first: some members of each class, stop-overs, address
//! registers and homes. Reservations and limits then take only from the rest.
//!
//! Invariant: every pool has a member, and none overlaps anything reserved, limited or a home.

use super::dice::{Dice, rotated};
use super::tables::{Tables, copies_both_ways};
use super::units::RegUnits;
use crate::Feature::*;
use crate::Features;
use regproof_verify::{ClassId, Function, Limit, PReg};
use std::cmp::Reverse;

/// The members of a class from which witness placements are drawn. The class may have more.
pub(super) struct Pool {
    pub(super) class: ClassId,
    pub(super) width: u32,
    pub(super) members: Vec<PReg>,
    /// Whether an operand of the class may be in the frame.
    pub(super) direct: bool,
    /// The other classes that an operand may be constrained to.
    pub(super) alternatives: Vec<Alternative>,
}

#[derive(Clone, Copy)]
pub(super) struct Alternative {
    pub(super) pool: usize,
    /// Whether all its members are in the vreg's class.
    pub(super) within: bool,
}

/// A register that one `pinned` or `no_spill` vreg can have to itself.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub(super) pool: usize,
    /// None for `no_spill`, where the allocator has to find the register.
    pub(super) pinned: Option<PReg>,
}

#[derive(Default)]
pub(super) struct Palette {
    /// First those that vregs have as their class, then those that only constraints name.
    pub(super) pools: Vec<Pool>,
    pub(super) vreg_pools: usize,
    pub(super) homes: Vec<Home>,
    /// The stop-overs and address registers.
    pub(super) helpers: Vec<PReg>,
    /// What is reserved by the function, beyond its limits, or a home.
    pub(super) blocked: RegUnits,
}

impl Palette {
    /// Chooses the classes, and writes the reservations and limits into `function`.
    pub(super) fn choose(
        dice: &mut Dice,
        tables: &Tables,
        allowed: Features,
        on: Features,
        function: &mut Function,
    ) -> Self {
        let mut chooser = Chooser {
            tables,
            allowed,
            on,
            classes: Vec::new(),
            needed: RegUnits::default(),
            palette: Self::default(),
        };
        chooser.classes(dice);
        chooser.set_aside(dice, function);
        chooser.homes(dice);
        if on.has(PressureLimits) {
            chooser.limit(dice, function);
        }
        if on.has(FunctionReserved) {
            chooser.reserve(dice, function);
        }
        chooser.pools(dice);
        chooser.palette
    }

    /// A pool for a new vreg. The first is the most likely, as a machine's integers are.
    pub(super) fn any_pool(&self, dice: &mut Dice) -> usize {
        dice.below(self.vreg_pools + 1).saturating_sub(1)
    }
}

struct Chooser<'a> {
    tables: &'a Tables,
    allowed: Features,
    on: Features,
    classes: Vec<ClassId>,
    /// What must stay usable.
    needed: RegUnits,
    palette: Palette,
}

impl Chooser<'_> {
    /// Whether using `class` beside those chosen brings in no feature that is ruled out.
    fn may_use(&self, class: ClassId) -> bool {
        let (tables, facts) = (self.tables, self.tables.facts(class));
        let copies_to = |&other: &ClassId| {
            copies_both_ways(&tables.target, &facts.samples, &tables.facts(other).samples)
        };
        let others = self.classes.iter().chain(self.palette.pools.iter().map(|pool| &pool.class));
        tables.allocatable(class).next().is_some()
            && (self.allowed.has(ConstantRegisters) || !facts.has_constant)
            && (self.allowed.has(CopyRules) || facts.direct && { others }.all(copies_to))
    }

    fn overlaps_chosen(&self, class: ClassId) -> bool {
        let footprint = &self.tables.facts(class).footprint;
        self.classes.iter().any(|&other| self.tables.facts(other).footprint.intersects(footprint))
    }

    fn classes(&mut self, dice: &mut Dice) {
        let overlapping = self.on.has(OverlappingClasses);
        let count = match self.on.has(SeveralClasses) {
            true if overlapping => dice.between(2, 5),
            true => dice.between(1, 3),
            false => 1,
        };
        let all: Vec<ClassId> = self.tables.target.classes().collect();
        for round in 0..count {
            let start = if round == 0 && !dice.chance(55) { 0 } else { dice.below(all.len()) };
            let fitting = || {
                rotated(&all, start).filter(|&class| {
                    let tangled =
                        || self.tables.facts(class).overlaps_itself || self.overlaps_chosen(class);
                    !self.classes.contains(&class)
                        && self.may_use(class)
                        && (overlapping || !tangled())
                })
            };
            let aliasing = match round > 0 && overlapping && dice.chance(60) {
                true => fitting().take(6).find(|&class| self.overlaps_chosen(class)),
                false => None,
            };
            let class = aliasing.or_else(|| fitting().next());
            self.classes.extend(class);
        }
    }

    fn set_aside(&mut self, dice: &mut Dice, function: &mut Function) {
        let (tables, target) = (self.tables, &*self.tables.target);
        let mut helpers = Vec::new();
        if self.allowed.has(CopyRules) {
            helpers.extend(&tables.stop_overs);
        }
        if let Some(base) = target.frame_base().filter(|_| self.on.has(Lowered)) {
            let mut taken = RegUnits::default();
            let members = tables.allocatable(base.address_class);
            let bases: Vec<PReg> =
                members.filter(|&reg| taken.claim(target[reg].written())).take(3).collect();
            function.lowered = bases.len() == 3 && tables.facts(base.address_class).direct;
            if function.lowered {
                helpers.extend(bases);
            }
        }
        self.needed = RegUnits::of(target, helpers.iter().copied());
        self.palette.helpers = helpers;
        for &class in &self.classes {
            let count = dice.one_of([4, 3, 6, 2, 5, 8, 3, 4, 6, 2, 12, 1]);
            for reg in tables.allocatable(class).take(count) {
                self.needed.insert(target[reg].written());
            }
        }
    }

    fn homes(&mut self, dice: &mut Dice) {
        let (tables, target) = (self.tables, &*self.tables.target);
        for feature in [Pinned, NoSpill].into_iter().filter(|&feature| self.on.has(feature)) {
            for _ in 0..dice.between(1, 2) {
                let pool = dice.below(self.classes.len());
                let Some(&class) = self.classes.get(pool) else { return };
                let mut members = tables.allocatable(class);
                if let Some(reg) = members.find(|&reg| self.needed.claim(target[reg].written())) {
                    self.palette.blocked.insert(target[reg].written());
                    let pinned = (feature == Pinned).then_some(reg);
                    self.palette.homes.push(Home { pool, pinned });
                }
            }
        }
    }

    fn limit(&mut self, dice: &mut Dice, function: &mut Function) {
        let (tables, target) = (self.tables, &*self.tables.target);
        let mut classes = self.classes.clone();
        // A limit on wide registers binds the narrow ones within them too.
        classes.sort_by_key(|&class| Reverse(target[class].width()));
        for class in classes {
            let footprint = &tables.facts(class).footprint;
            let bound = |limit: &Limit| tables.facts(limit.class).footprint.intersects(footprint);
            if function.limits.iter().any(bound) {
                continue;
            }
            let needed = (0..).zip(target[class].members()).filter_map(|(position, &reg)| {
                let index = target[reg].hardware_index().unwrap_or(position);
                self.needed.overlaps(target[reg].written()).then_some(index + 1)
            });
            let limit = Limit::new(class, needed.max().unwrap_or(1) + dice.one_of([0, 0, 1, 4]));
            let mut binds = false;
            for reg in target.beyond_limit(limit) {
                self.palette.blocked.insert(target[reg].written());
                binds = true;
            }
            function.limits.extend(binds.then_some(limit));
        }
    }

    fn reserve(&mut self, dice: &mut Dice, function: &mut Function) {
        let (tables, target) = (self.tables, &*self.tables.target);
        let count = if dice.chance(75) { usize::MAX } else { dice.between(1, 3) };
        let mut spare: Vec<PReg> = (dice.rotation(&tables.roots))
            .filter(|&reg| {
                let written = target[reg].written();
                let mut classes = self.classes.iter();
                classes.any(|&class| tables.facts(class).footprint.overlaps(written))
                    && !self.needed.overlaps(written)
                    && !self.palette.blocked.covers(written)
            })
            .take(count)
            .collect();
        spare.sort_unstable();
        for reg in spare {
            self.palette.blocked.insert(target[reg].written());
            function.reserved.push(target.whole(reg));
        }
    }

    fn pool(&self, dice: &mut Dice, class: ClassId) -> Pool {
        let (tables, target) = (self.tables, &*self.tables.target);
        // With a `no_spill` vreg, one instruction has to clobber every pool.
        let few = self.palette.homes.iter().any(|home| home.pinned.is_none());
        let most = if few { 8 } else { 32 };
        let all = target[class].members();
        let start = if all.len() > most && dice.chance(30) { dice.below(all.len()) } else { 0 };
        let usable = |&reg: &PReg| {
            tables.is_allocatable(reg) && !self.palette.blocked.overlaps(target[reg].written())
        };
        Pool {
            class,
            width: target[class].width(),
            members: rotated(all, start).filter(usable).take(most).collect(),
            direct: tables.facts(class).direct,
            alternatives: Vec::new(),
        }
    }

    fn pools(&mut self, dice: &mut Dice) {
        self.palette.pools = self.classes.iter().map(|&class| self.pool(dice, class)).collect();
        self.palette.vreg_pools = self.classes.len();
        if self.on.has(ClassPrefix) || self.on.has(ClassConstraint) {
            (0..self.classes.len()).for_each(|pool| self.alternatives(dice, pool));
        }
    }

    fn alternatives(&mut self, dice: &mut Dice, own: usize) {
        let (target, class) = (&*self.tables.target, self.classes[own]);
        let peers: Vec<ClassId> = (target.classes())
            .filter(|&other| other != class && target[other].width() == target[class].width())
            .collect();
        for other in dice.rotation(&peers).take(6) {
            let members = target[other].members();
            let within = members.iter().all(|&reg| target.is_member(reg, class));
            let wanted = match target[class].members().starts_with(members) {
                true => self.on.has(ClassPrefix),
                false => {
                    self.on.has(ClassConstraint) && (within || self.on.has(OverlappingClasses))
                }
            };
            if !wanted || !self.may_use(other) {
                continue;
            }
            let pool = self.pool(dice, other);
            let pools = &mut self.palette.pools;
            if !pool.members.is_empty() {
                let alternative = Alternative { pool: pools.len(), within };
                pools[own].alternatives.push(alternative);
                pools.push(pool);
            }
        }
    }
}
