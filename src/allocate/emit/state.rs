//! Where the bits of the live values are at one point, and the moves that take them elsewhere.

use super::policy::Policy;
use crate::Stats;
use crate::allocate::machine::UnitSet;
use crate::allocate::moves::{Computation, Loc, Move, Store};
use crate::allocate::problem::LiveValue;
use crate::allocate::sparse::{Keyed, SparseSet};
use crate::allocate::{Backing, Problem, Remat};
use regproof_verify::{Bits, Constant, Integer, Operand, PReg};

/// Where bits are, before slots have their places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Area {
    Known(Store),
    Slot(LiveValue),
    /// Frame bytes for one instruction's operands, or for one edge's arguments.
    Temporary,
}

impl From<Store> for Area {
    fn from(store: Store) -> Self {
        Self::Known(store)
    }
}

impl Loc<Area> {
    pub(super) fn register(self) -> Option<PReg> {
        match self.store {
            Area::Known(Store::Register(reg)) => Some(reg),
            _ => None,
        }
    }
}

/// The bits of `value` from `lo` up are in `loc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Holding {
    pub(super) value: LiveValue,
    pub(super) lo: u32,
    pub(super) loc: Loc<Area>,
}

impl Holding {
    pub(super) fn whole(value: LiveValue, loc: Loc<Area>) -> Self {
        Self { value, lo: 0, loc }
    }

    fn hi(&self) -> u32 {
        self.lo + self.loc.width
    }

    /// The part that holds the value's bits `lo..hi`, if there is any.
    fn part(&self, lo: u32, hi: u32) -> Option<Self> {
        let (lo, hi) = (lo.max(self.lo), hi.min(self.hi()));
        (lo < hi).then(|| Self { lo, loc: self.loc.slice(lo - self.lo, hi - lo), ..*self })
    }
}

impl Keyed for Holding {
    fn key(&self) -> LiveValue {
        self.value
    }
}

/// A [`State`] at one end of an edge.
#[derive(Clone, Debug, Default)]
pub(super) struct Snapshot {
    pub(super) settled: Vec<Holding>,
    pub(super) held: Vec<Holding>,
    pub(super) stored: Vec<LiveValue>,
    pub(super) at_start: bool,
}

impl Snapshot {
    #[inline]
    pub(super) fn holdings(&self) -> impl Iterator<Item = &Holding> {
        self.settled.iter().chain(&self.held)
    }
}

/// Bits of a live value that are nowhere here, and are not rematerialised, are undefined.
///
/// Invariant: a settled value is whole in the register that it is meant to be in. It has no entry
/// in `held`, and shares no unit with another settled value.
pub(super) struct State {
    /// Most values in registers are settled, and cost nothing until something unsettles them.
    settled: SparseSet<Holding>,
    settled_units: UnitSet,
    /// Every other copy, but those in the values' own slots.
    pub(super) held: Vec<Holding>,
    /// The values whose slots are current.
    stored: SparseSet<LiveValue>,
    /// Whether the counters are yet to be given their zeros.
    pub(super) at_start: bool,
}

impl State {
    pub(super) fn new(problem: &Problem) -> Self {
        Self {
            settled: SparseSet::new(problem.value_count()),
            settled_units: problem.machine.no_units(),
            held: Vec::new(),
            stored: SparseSet::new(problem.value_count()),
            at_start: false,
        }
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        Snapshot {
            settled: self.settled.members().to_vec(),
            held: self.held.clone(),
            stored: self.stored.members().to_vec(),
            at_start: self.at_start,
        }
    }

    pub(super) fn restore(&mut self, policy: &Policy, snapshot: &Snapshot) {
        self.settled.assign(&snapshot.settled);
        self.settled_units.clear();
        snapshot.settled.iter().for_each(|it| self.settled_units.insert(policy.units(it)));
        self.held.clone_from(&snapshot.held);
        self.stored.assign(&snapshot.stored);
        self.at_start = snapshot.at_start;
    }

    pub(super) fn settled(&self) -> &SparseSet<Holding> {
        &self.settled
    }

    pub(super) fn settled_units(&self) -> &UnitSet {
        &self.settled_units
    }

    /// Makes `holding`, the only copy of its value, a settled one. Says whether its units allow it.
    #[inline]
    pub(super) fn settle(&mut self, policy: &Policy, holding: Holding) -> bool {
        let units = policy.units(&holding);
        let is_clear = !self.settled_units.overlaps(units);
        if is_clear {
            self.settled_units.insert(units);
            self.settled.insert(holding);
        }
        is_clear
    }

    /// Moves `value` to `held`, and says whether it was settled.
    #[inline]
    pub(super) fn unsettle(&mut self, policy: &Policy, value: LiveValue) -> bool {
        let Some(holding) = self.settled.remove(value) else { return false };
        self.settled_units.remove(policy.units(&holding));
        self.held.push(holding);
        true
    }

    /// Every copy of `value` but the one in its slot.
    #[inline]
    pub(super) fn holdings(&self, value: LiveValue) -> impl Iterator<Item = &Holding> + Clone {
        self.settled
            .get(value)
            .into_iter()
            .chain(self.held.iter().filter(move |it| it.value == value))
    }

    pub(super) fn stored(&self) -> &[LiveValue] {
        self.stored.members()
    }

    pub(super) fn is_stored(&self, value: LiveValue) -> bool {
        self.stored.contains(value)
    }

    pub(super) fn set_stored(&mut self, value: LiveValue) {
        self.stored.insert(value);
    }

    #[inline]
    pub(super) fn kill(&mut self, policy: &Policy, value: LiveValue) {
        match self.settled.remove(value) {
            Some(holding) => self.settled_units.remove(policy.units(&holding)),
            None => self.held.retain(|held| held.value != value),
        }
        self.stored.remove(value);
    }

    /// Notes that an instruction has written new bits of a value, whose other bits stay. If it
    /// has `also` just written them elsewhere, those stay too.
    pub(super) fn write(&mut self, policy: &Policy, new: Holding, also: bool) {
        let (value, slot) = (new.value, policy.slot(new.value));
        self.unsettle(policy, value);
        let mut rest = Vec::new();
        if !also && new.loc.width < policy.problem.width(value) {
            let stored = slot.filter(|_| self.is_stored(value)).map(|at| Holding::whole(value, at));
            for old in self.held.iter().filter(|held| held.value == value).chain(&stored) {
                rest.extend(old.part(0, new.lo).into_iter().chain(old.part(new.hi(), u32::MAX)));
            }
        }
        if !also {
            self.kill(policy, value);
        }
        self.held.extend(rest);
        match slot == Some(new.loc) {
            true => self.set_stored(value),
            false => self.held.push(new),
        }
    }

    /// A register that holds all of `value`.
    pub(super) fn register_of(&self, value: LiveValue, width: u32) -> Option<PReg> {
        let whole = self.holdings(value).filter(|held| held.loc.width == width);
        whole.filter(|held| held.loc.start == 0).find_map(|held| held.loc.register())
    }

    /// Adds the moves that bring about `wanted`.
    pub(super) fn fetch(
        &self,
        policy: &Policy,
        wanted: Holding,
        moves: &mut Vec<Move<Area>>,
        stats: &mut Stats,
    ) {
        let Holding { value, mut lo, .. } = wanted;
        let stored = policy.slot(value).filter(|_| self.is_stored(value));
        let stored = stored.map(|slot| Holding::whole(value, slot));
        let covered = |held: &Holding| held.lo <= lo && wanted.hi() <= held.hi();
        let mut held = self.holdings(value);
        let only = match (held.next(), held.next()) {
            (Some(one), None) if one.loc.register().is_some() => Some(one),
            (None, _) => stored.as_ref(),
            _ => None,
        };
        if let Some(only) = only.filter(|it| covered(it) && wanted.loc.store != Area::Slot(value)) {
            return moves
                .push(Move::copy(wanted.loc, only.loc.slice(lo - only.lo, wanted.loc.width)));
        }
        let sources = self.holdings(value).chain(&stored);
        if !sources.clone().any(covered)
            && let Some(computed) = self.computed(policy, wanted, stats)
        {
            return moves.push(computed);
        }
        while lo < wanted.hi() {
            let parts = sources.clone().filter_map(|held| held.part(lo, wanted.hi()));
            let parts = parts.filter_map(|part| Some((wanted.part(part.lo, part.hi())?, part.loc)));
            let best =
                parts.min_by_key(|(to, from)| (to.lo, to.loc != *from, from.register().is_none()));
            let Some((to, from)) = best else { break };
            moves.push(Move::copy(to.loc, from));
            lo = to.hi();
        }
    }

    /// The move that makes `wanted` from something other than a copy of it, if there is one.
    fn computed(&self, policy: &Policy, wanted: Holding, stats: &mut Stats) -> Option<Move<Area>> {
        let (problem, Holding { value, lo, loc: to }) = (policy.problem, wanted);
        let class = problem.vreg(value)?.class;
        let computed = |remat: &Remat, from| {
            let (opcode, inputs) = (remat.opcode.clone(), remat.inputs.clone());
            let computation =
                Computation { opcode, inputs, width: problem.width(value), lo, class };
            Move { to, from, computation: Some(Box::new(computation)) }
        };
        match policy.backing(value) {
            _ if self.at_start && problem.vreg(value)?.counter => {
                stats.count("counter-zeroed");
                Some(Move::constant(to, 0.into(), class))
            }
            &Backing::Narrow { extend: Some(extend), .. } if self.is_stored(value) => {
                let remat = Remat { opcode: extend.into(), inputs: vec![value.vreg().into()] };
                Some(computed(&remat, policy.slot(value)))
            }
            Backing::Remat(remat) => {
                stats.count("rematerialised");
                if let Some(constant) = policy.constant(value, lo, to.width) {
                    return Some(Move::constant(to, constant, class));
                }
                let from = match remat.values().next() {
                    Some(input) => Some(self.loc_of(policy, input)?),
                    None => None,
                };
                Some(computed(remat, from))
            }
            _ => None,
        }
    }

    /// Somewhere that holds all of `value`.
    fn loc_of(&self, policy: &Policy, value: LiveValue) -> Option<Loc<Area>> {
        let width = policy.problem.width(value);
        let held = self.holdings(value).find(|held| held.loc.width == width);
        held.map(|held| held.loc).or(policy.slot(value).filter(|_| self.is_stored(value)))
    }
}

/// `width` bits of `constant` from `lo` up, where it has `whole` bits. Part of a symbol has no name.
pub(super) fn part_of_constant(
    constant: &Constant,
    whole: u32,
    lo: u32,
    width: u32,
) -> Option<Constant> {
    if width == whole {
        return Some(constant.clone());
    }
    let bits = constant.as_int()?.to_bits(whole);
    let word = |index: usize| {
        let first = lo + 64 * index as u32;
        (0..64).fold(0, |word, bit| word | u64::from(bits.bit(first + bit)) << bit)
    };
    Some(Constant::Int(Integer::signed(&Bits::from_words(width, word))))
}

/// The vreg bits that a block argument names, unless it is a constant.
pub(super) fn argument_bits(arg: &Operand) -> Option<(LiveValue, u32)> {
    let arg = arg.as_virtual()?;
    Some((arg.vreg.into(), arg.bits.map_or(0, |bits| bits.lo())))
}
