//! Tables that depend on the target alone, worked out once for each target and thread.

mod stops;
mod units;

pub(crate) use stops::StopKind;
pub(crate) use units::{RegUnits, UnitSet};

use regproof_verify::{BitRange, ClassId, Location, PReg, Register, Span, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

/// Runs of bits in the target's address space.
pub(crate) type Runs = SmallVec<[Range<u64>; 2]>;

/// How many targets' tables a thread keeps: the built-in ones, and some passing random ones.
const CACHED_TARGETS: usize = 12;

/// What the allocators derive from a target.
pub(crate) struct Machine {
    /// Unit `u` is the bits from `cuts[u]` to `cuts[u + 1]`; the gaps between registers count too.
    cuts: Vec<u64>,
    /// By register.
    reg_units: Vec<RegUnits>,
    /// By class: the members that an allocator may choose freely.
    allocatable: Vec<Vec<PReg>>,
    /// By register: whether it is one of those in any class that has it.
    is_allocatable: Vec<bool>,
    /// By class: its constant members.
    constant_members: Vec<Vec<PReg>>,
    /// The units of all allocatable members.
    allocatable_units: UnitSet,
    /// By class: whether all allocatable members copy straight to the frame and back.
    spills_directly: Vec<bool>,
    reserved_units: UnitSet,

    /// The registers with storage of their own, by address.
    roots: Vec<PReg>,
    /// The vector register behind each register of lanes.
    vectors: FxHashMap<PReg, PReg>,
    stops: OnceCell<Vec<StopKind>>,
    vector_classes: RefCell<FxHashMap<ClassId, Option<ClassId>>>,
    sub_classes: RefCell<FxHashMap<(ClassId, BitRange), Option<ClassId>>>,
}

impl Machine {
    /// The tables of `target`.
    pub(crate) fn of(target: &Target) -> Rc<Self> {
        thread_local! {
            static CACHE: RefCell<Vec<(u64, Rc<Machine>)>> = const { RefCell::new(Vec::new()) };
        }
        CACHE.with_borrow_mut(|cache| {
            let found = cache.iter().position(|(identity, _)| *identity == target.identity());
            let machine = found.map_or_else(|| Rc::new(Self::new(target)), |at| cache.remove(at).1);
            cache.truncate(CACHED_TARGETS - 1);
            cache.insert(0, (target.identity(), machine.clone()));
            machine
        })
    }

    fn new(target: &Target) -> Self {
        let spans = target.registers().flat_map(|reg| target[reg].spans());
        let written = target.registers().flat_map(|reg| target[reg].written());
        let mut cuts: Vec<_> =
            spans.chain(written).flat_map(|span| [span.start(), span.end()]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        // A root is declared before its views, and lies above all storage declared before it.
        let mut top = None;
        let roots = target.registers().filter(|&reg| {
            let span = target[reg].spans()[0];
            let is_root = top.is_none_or(|top| span.start() >= top);
            top = top.max(Some(span.end()));
            is_root
        });
        let vectors = target.registers().filter_map(|reg| Some((target[reg].lanes()?, reg)));
        let mut machine = Self {
            roots: roots.collect(),
            vectors: vectors.collect(),
            reg_units: Vec::new(),
            allocatable: Vec::new(),
            is_allocatable: Vec::new(),
            constant_members: Vec::new(),
            spills_directly: Vec::new(),
            allocatable_units: UnitSet::empty(cuts.len()),
            reserved_units: UnitSet::default(),

            stops: OnceCell::new(),
            vector_classes: RefCell::default(),
            sub_classes: RefCell::default(),
            cuts,
        };
        let written = |reg: PReg| machine.units_of(target[reg].written().iter().map(run));
        machine.reg_units = target.registers().map(written).collect();
        machine.reserved_units = machine.declared_units(target, Register::is_reserved);
        machine.find_allocatable(target);
        machine
    }

    /// A property such as being reserved spreads to all that overlaps the register declared so.
    /// A unit therefore has it only if every register with that unit does.
    fn declared_units(&self, target: &Target, has_property: fn(&Register) -> bool) -> UnitSet {
        let (mut declared, mut ordinary) = (self.no_units(), self.no_units());
        for reg in target.registers() {
            let set = if has_property(&target[reg]) { &mut declared } else { &mut ordinary };
            set.insert(&self.held_units(target, target.whole(reg)));
        }
        declared.remove_all(&ordinary);
        declared
    }

    fn find_allocatable(&mut self, target: &Target) {
        let unallocatable = self.declared_units(target, Register::is_unallocatable);
        let is_allocatable = |reg: PReg| {
            self.is_writable(target, reg)
                && !target[reg].is_unallocatable()
                && !unallocatable.overlaps(self.reg_units(reg))
        };
        self.is_allocatable = target.registers().map(is_allocatable).collect();
        for class in target.classes() {
            let members = target[class].members().iter().copied();
            let constants = members.clone().filter(|&reg| target[reg].constant().is_some());
            self.constant_members.push(constants.collect());
            let members: Vec<_> = members.filter(|&reg| self.is_allocatable(reg)).collect();
            for reg in &members {
                self.allocatable_units.insert(&self.reg_units[reg.index()]);
            }
            let reaches_frame = |&reg: &PReg| {
                let reg = target.whole(reg);
                let frame = Location::frame(0, reg.width());
                frame.is_some_and(|at| target.can_copy(reg, at) && target.can_copy(at, reg))
            };
            self.spills_directly.push(members.iter().all(reaches_frame));
            self.allocatable.push(members);
        }
    }

    /// Whether inserted code may keep a value in `reg`.
    pub(crate) fn is_writable(&self, target: &Target, reg: PReg) -> bool {
        !target[reg].is_reserved()
            && !target[reg].has_constant_bits()
            && !self.reserved_units.overlaps(self.reg_units(reg))
    }

    /// Whether an operand that nothing fixes may be in `reg`.
    #[inline]
    pub(crate) fn is_allocatable(&self, reg: PReg) -> bool {
        self.is_allocatable[reg.index()]
    }

    /// One more than the highest unit.
    pub(crate) fn unit_count(&self) -> usize {
        self.cuts.len()
    }

    /// The empty set of units.
    pub(crate) fn no_units(&self) -> UnitSet {
        UnitSet::empty(self.unit_count())
    }

    /// The units that a write of `reg` changes. Two values interfere in two registers exactly if
    /// these overlap. A constant register has none.
    #[inline]
    pub(crate) fn reg_units(&self, reg: PReg) -> &RegUnits {
        &self.reg_units[reg.index()]
    }

    /// The members of `class` that are not reserved, constant or unallocatable, in order.
    pub(crate) fn allocatable(&self, class: ClassId) -> &[PReg] {
        &self.allocatable[class.index()]
    }

    pub(crate) fn constant_members(&self, class: ClassId) -> &[PReg] {
        &self.constant_members[class.index()]
    }

    pub(crate) fn spills_directly(&self, class: ClassId) -> bool {
        self.spills_directly[class.index()]
    }

    pub(crate) fn allocatable_units(&self) -> &UnitSet {
        &self.allocatable_units
    }

    /// The units that share a bit with any of `runs`.
    pub(crate) fn units_of(&self, runs: impl IntoIterator<Item = Range<u64>>) -> RegUnits {
        let mut reg_units = RegUnits::default();
        for run in runs {
            let first = self.cuts.partition_point(|&cut| cut <= run.start).saturating_sub(1);
            let end = self.cuts.partition_point(|&cut| cut < run.end);
            reg_units.insert(first as u32..end as u32);
        }
        reg_units
    }

    /// The units that hold the value of `location`; none if it is in the frame.
    pub(crate) fn held_units(&self, target: &Target, location: Location) -> RegUnits {
        match target.as_whole(location) {
            Some(reg) => self.units_of(target[reg].occupied().iter().map(run)),
            None => self.units_of(runs(target, location)),
        }
    }

    /// The units that a write of `location` changes; none if it is in the frame.
    #[inline]
    pub(crate) fn written_units(&self, target: &Target, location: Location) -> Cow<'_, RegUnits> {
        match target.as_whole(location) {
            Some(reg) => Cow::Borrowed(self.reg_units(reg)),
            None => Cow::Owned(self.units_of(self.written_runs(target, location))),
        }
    }

    /// The bits of registers that a write of `location` changes.
    pub(crate) fn written_runs(&self, target: &Target, location: Location) -> Runs {
        if let Some(reg) = target.as_whole(location) {
            return match target[reg].written() {
                [span] => one_run(run(span)),
                spans => spans.iter().map(run).collect(),
            };
        }
        let mut written = runs(target, location);
        if !self.vectors.is_empty() {
            for index in 0..written.len() {
                let root = self.root_at(target, written[index].start);
                let other_side = self.other_side(target, root);
                written.extend(other_side.map(|other| run(&target[other].spans()[0])));
            }
        }
        written
    }

    /// The register with storage of its own that has the bit at `address`.
    pub(crate) fn root_at(&self, target: &Target, address: u64) -> PReg {
        let after = self.roots.partition_point(|&root| target[root].spans()[0].start() <= address);
        self.roots[after.saturating_sub(1)]
    }

    /// Whether a write of all of `reg` clears other bits.
    pub(crate) fn zeroes(&self, target: &Target, reg: PReg) -> bool {
        target[reg].written().iter().any(|span| {
            let root = self.root_at(target, span.start());
            let is_own = target[reg].occupied().contains(span);
            let is_spoiled = target[reg].occupied().iter().any(|own| {
                self.other_side(target, self.root_at(target, own.start())) == Some(root)
            });
            !is_own && !is_spoiled
        })
    }

    /// The register that a write of `root` leaves undefined: its lanes, or the reverse.
    fn other_side(&self, target: &Target, root: PReg) -> Option<PReg> {
        target[root].lanes().or_else(|| self.vector_behind(root))
    }

    /// The registers at which copies can stop over, the ordinary ones first.
    pub(crate) fn stops(&self, target: &Target) -> &[StopKind] {
        self.stops.get_or_init(|| self.find_stops(target))
    }

    /// The vector registers that have lanes.
    pub(crate) fn lane_hosts(&self, target: &Target) -> impl Iterator<Item = PReg> {
        let roots = if self.vectors.is_empty() { &[] } else { &self.roots[..] };
        roots.iter().copied().filter(|&root| target[root].lanes().is_some())
    }

    /// The vector register whose lanes `reg` is.
    pub(crate) fn vector_behind(&self, reg: PReg) -> Option<PReg> {
        self.vectors.get(&reg).copied()
    }

    /// [`Target::equivalent_vector_class`], remembered.
    pub(crate) fn equivalent_vector_class(
        &self,
        target: &Target,
        class: ClassId,
    ) -> Option<ClassId> {
        let mut known = self.vector_classes.borrow_mut();
        *known.entry(class).or_insert_with(|| target.equivalent_vector_class(class))
    }

    /// [`Target::sub_register_class`], remembered.
    pub(crate) fn sub_class(
        &self,
        target: &Target,
        class: ClassId,
        bits: BitRange,
    ) -> Option<ClassId> {
        let mut known = self.sub_classes.borrow_mut();
        *known.entry((class, bits)).or_insert_with(|| target.sub_register_class(class, bits))
    }
}

pub(crate) fn run(span: &Span) -> Range<u64> {
    span.start()..span.end()
}

pub(crate) fn one_run(bits: Range<u64>) -> Runs {
    Runs::from_buf_and_len([bits, 0..0], 1)
}

/// The bits of `location` from the least significant up; none if it is in the frame.
pub(crate) fn runs(target: &Target, location: Location) -> Runs {
    let Some(reg) = location.register() else { return Runs::new() };
    let (lo, hi) = (u64::from(location.bits().lo()), u64::from(location.bits().hi()));
    if let [span] = target[reg].spans() {
        return one_run(span.start() + lo..span.start() + hi);
    }
    let mut position = 0;
    let parts = target[reg].spans().iter().filter_map(|span| {
        let first = position;
        position += span.end() - span.start();
        let (from, to) = (lo.max(first), hi.min(position));
        (from < to).then(|| span.start() + (from - first)..span.start() + (to - first))
    });
    parts.collect()
}
