//! Gives each slot that the plan uses a place: frame bytes, or lanes of a vector register.
//!
//! A slot is its value's for as long as that is live. Values that are never live together share
//! one, first of all those between which the function copies.

use super::Plan;
use super::policy::Policy;
use super::state::Area;
use crate::allocate::Problem;
use crate::allocate::frame::Frame;
use crate::allocate::machine::UnitSet;
use crate::allocate::moves::{Loc, Store};
use crate::allocate::problem::{Interval, LiveValue};
use crate::{Refusal, Stats};
use regproof_verify::{ClassId, Location, PReg};
use smallvec::SmallVec;
use std::cmp::Reverse;

/// How many earlier slots of its width a value is tried against.
const PROBES: usize = 16;
/// How many vector registers must keep their lanes free, for copies to stop over at.
const SPARE_HOSTS: usize = 2;

/// Values that share a slot.
#[derive(Default)]
struct Group {
    members: SmallVec<[LiveValue; 4]>,
    /// Where any of them is live, in order.
    ranges: SmallVec<[Interval; 2]>,
    width: u32,
    /// The class of its values, if they may all be kept in lanes.
    scalar: Option<ClassId>,
}

impl Group {
    fn can_take(&self, other: &Self) -> bool {
        let (few, many) =
            if self.ranges.len() < other.ranges.len() { (self, other) } else { (other, self) };
        let is_clear = |range: &Interval| {
            let first = many.ranges.partition_point(|held| held.end <= range.start);
            many.ranges.get(first).is_none_or(|held| !held.overlaps(*range))
        };
        (self.width, self.scalar) == (other.width, other.scalar) && few.ranges.iter().all(is_clear)
    }

    fn take(&mut self, other: Self) {
        self.members.extend_from_slice(&other.members);
        for &range in &other.ranges {
            self.ranges.insert(self.ranges.partition_point(|held| *held < range), range);
        }
    }
}

/// The places of all slots.
pub(super) struct Slots {
    /// By value.
    places: Vec<Option<Loc>>,
    temporary: Option<Loc>,
    /// What moves may not use: the function's excluded units, and the lanes that hold slots.
    pub(super) excluded: UnitSet,
}

impl Slots {
    pub(super) fn assign(
        policy: &Policy,
        plan: &Plan,
        frame: &mut Frame,
        stats: &mut Stats,
    ) -> Result<Self, Refusal> {
        let problem = policy.problem;
        let mut places: Vec<_> = (0..problem.value_count())
            .map(|v| policy.own_bytes(LiveValue::new(v)).map(Loc::from))
            .collect();
        let mut lanes = Lanes::new(problem, plan);
        let mut groups = groups(policy, plan, &lanes);
        join_related(problem, &mut groups);
        for group in pack(groups) {
            (1..group.members.len()).for_each(|_| stats.count("slot-reused"));
            let in_lanes = group.scalar.and_then(|class| lanes.allocate(class, group.width));
            let place = in_lanes
                .inspect(|_| stats.count("lane-spill"))
                .map_or_else(|| frame.allocate(group.width), Ok)?;
            group.members.iter().for_each(|value| places[value.index()] = Some(place));
        }
        let temporary = (plan.temporary_bits > 0)
            .then(|| frame.allocate_aligned(plan.temporary_bits, plan.temporary_alignment));
        Ok(Self { places, temporary: temporary.transpose()?, excluded: lanes.finish() })
    }

    #[inline]
    pub(super) fn resolve(&self, loc: Loc<Area>) -> Loc {
        let area = match loc.store {
            Area::Known(store) => Some(Loc { store, start: 0, width: 0 }),
            Area::Slot(value) => self.places[value.index()],
            Area::Temporary => self.temporary,
        };
        // Only idle moves name a slot that has no place, and they stay idle.
        let (store, start) = area.map_or((Store::Frame, 0), |area| (area.store, area.start));
        Loc { store, start: start + loc.start, width: loc.width }
    }
}

/// By value: a group of its own, if its slot is used and needs a place.
fn groups(policy: &Policy, plan: &Plan, lanes: &Lanes) -> Vec<Group> {
    let problem = policy.problem;
    let mut groups: Vec<_> = (0..problem.value_count()).map(|_| Group::default()).collect();
    let moved = plan
        .moves
        .iter()
        .filter(|step| !step.is_idle())
        .flat_map(|step| step.from.into_iter().chain([step.to]));
    let operands = plan.operand_locs();
    let operands = operands.chain(plan.roots.iter().map(|root| root.at));
    for (loc, is_operand) in moved.map(|loc| (loc, false)).chain(operands.map(|loc| (loc, true))) {
        let Area::Slot(value) = loc.store else { continue };
        let group = &mut groups[value.index()];
        if group.members.is_empty() && policy.own_bytes(value).is_none() {
            group.members.push(value);
            group.ranges.extend_from_slice(problem.ranges(value));
            group.width = policy.slot(value).map_or(0, |slot| slot.width);
            group.scalar = policy.whole_slot(value).and_then(|_| lanes.class_of(value));
        }
        group.scalar = group.scalar.filter(|_| !is_operand);
    }
    groups
}

/// Merges the groups of values that are moved to each other, the most frequent moves first.
fn join_related(problem: &Problem, groups: &mut [Group]) {
    let has_slot = |value: LiveValue| !groups[value.index()].members.is_empty();
    let pairs = problem.values().filter(|&value| has_slot(value)).flat_map(|value| {
        let related =
            problem.affinities(value).iter().filter(move |a| value < a.other && has_slot(a.other));
        related.map(move |affinity| (Reverse(affinity.frequency), value, affinity.other))
    });
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_unstable();
    let mut homes: Vec<usize> = (0..groups.len()).collect();
    for (_, a, b) in pairs {
        let mut pair = [homes[a.index()], homes[b.index()]];
        pair.sort_by_key(|&home| groups[home].members.len());
        let [small, large] = pair;
        if small != large && groups[large].can_take(&groups[small]) {
            let taken = std::mem::take(&mut groups[small]);
            taken.members.iter().for_each(|member| homes[member.index()] = large);
            groups[large].take(taken);
        }
    }
}

/// Merges any groups that fit together.
fn pack(mut groups: Vec<Group>) -> Vec<Group> {
    groups.retain(|group| !group.members.is_empty());
    groups.sort_by_key(|group| (Reverse(group.width), group.ranges.first().copied()));
    let mut packed: Vec<Group> = Vec::new();
    for group in groups {
        match packed.iter_mut().rev().take(PROBES).find(|slot| slot.can_take(&group)) {
            Some(slot) => slot.take(group),
            None => packed.push(group),
        }
    }
    packed
}

/// Hands out the lanes of vector registers that nothing else uses.
struct Lanes<'a> {
    problem: &'a Problem<'a>,
    /// The usable vector registers with lanes that are not taken.
    hosts: Vec<PReg>,
    touched: UnitSet,
    taken: UnitSet,
    /// The lanes that are left of the register taken last.
    room: Option<Loc>,
}

impl<'a> Lanes<'a> {
    fn new(problem: &'a Problem<'a>, plan: &Plan) -> Self {
        let (target, machine, registers) = (problem.target, &problem.machine, &problem.registers);
        let is_usable = |&reg: &PReg| {
            machine.is_writable(target, reg) && !registers.excluded.overlaps(machine.reg_units(reg))
        };
        let hosts: Vec<_> = machine.lane_hosts(target).filter(is_usable).collect();
        let mut touched = problem.names.units.clone();
        if !hosts.is_empty() {
            touched.insert_all(&registers.preserved);
            let operands = plan.operand_locs();
            let locs = plan.moves.iter().map(|step| step.to).chain(operands);
            locs.filter_map(|loc| loc.register())
                .for_each(|reg| touched.insert(machine.reg_units(reg)));
            // A value that is computed again may need a register of its class on the way.
            let computed = plan.moves.iter().filter_map(|step| step.computation.as_ref());
            let workplaces = computed.filter_map(|it| problem.usable(it.class).first());
            workplaces.for_each(|&reg| touched.insert(machine.reg_units(reg)));
            let addresses = target.frame_base().filter(|_| problem.function.lowered);
            let addresses = addresses.iter().flat_map(|base| problem.usable(base.address_class));
            addresses.for_each(|&reg| touched.insert(machine.reg_units(reg)));
        }
        Self { problem, hosts, touched, taken: registers.excluded.clone(), room: None }
    }

    /// The class of `value`, if it is a scalar one and there are lanes at all.
    fn class_of(&self, value: LiveValue) -> Option<ClassId> {
        let target = self.problem.target;
        self.hosts.first()?;
        let class = match self.problem.pieces.get(value) {
            Some(piece) => target.base_class(piece.home.register()?)?,
            None => self.problem.class(value),
        };
        target.is_scalar(class).then_some(class)
    }

    fn suit(&self, lanes: Location, class: ClassId, width: u32) -> bool {
        let target = self.problem.target;
        let scalar = target.whole(target[class].members()[0]);
        width <= lanes.width() && target.can_copy(scalar, lanes) && target.can_copy(lanes, scalar)
    }

    fn allocate(&mut self, class: ClassId, width: u32) -> Option<Loc> {
        let room = self
            .room
            .filter(|room| room.as_location().is_some_and(|at| self.suit(at, class, width)));
        let room = room.or_else(|| self.take_host(class, width))?;
        self.room = Some(room.slice(width, room.width - width));
        Some(room.slice(0, width))
    }

    /// Takes the lowest free vector register, so as not to raise the function's register count;
    /// one of the scalars' own vector class if there is a choice.
    fn take_host(&mut self, class: ClassId, width: u32) -> Option<Loc> {
        let (target, machine) = (self.problem.target, &self.problem.machine);
        let equivalent = machine.equivalent_vector_class(target, class);
        let free = self.hosts.iter().enumerate().filter_map(|(index, &host)| {
            let lanes = target.whole(target[host].lanes()?);
            let is_free =
                !self.touched.overlaps(machine.reg_units(host)) && self.suit(lanes, class, width);
            let is_foreign = !equivalent.is_some_and(|vectors| target.is_member(host, vectors));
            is_free.then_some(((is_foreign, target[host].hardware_index()), index, lanes))
        });
        let (_, index, lanes) =
            free.min_by_key(|&(rank, ..)| rank).filter(|_| self.hosts.len() > SPARE_HOSTS)?;
        self.taken.insert(machine.reg_units(self.hosts.remove(index)));
        Some(lanes.into())
    }

    /// What moves may not use. Frame lowering may have to save a scalar address register in the
    /// middle of a move, so one register's lanes are left to it.
    fn finish(mut self) -> UnitSet {
        let (problem, target) = (self.problem, self.problem.target);
        let addresses = target.frame_base().filter(|_| problem.function.lowered);
        if addresses.is_some_and(|base| !problem.spills_directly(base.address_class))
            && let [_, .., spare] = self.hosts[..]
        {
            self.taken.insert(problem.reg_units(spare));
        }
        self.taken
    }
}
