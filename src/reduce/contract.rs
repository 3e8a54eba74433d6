//! The generator's promises to allocators, as far as counting can check them.
//!
//! A case written by hand may break some from the start, and the counts are rough. So the reducer
//! only asks that no count grows.

use crate::generate::RegUnits;
use crate::{Case, Values};
use regproof_verify::{
    ClassId, Function, Inst, Location, Operand, PReg, Target, VReg, VirtualOperand,
};
use std::collections::BTreeMap;

/// The usable registers that a routed copy may count on.
const STOP_OVERS: usize = 2;
/// The usable address registers that a lowered function has.
const ADDRESS_REGISTERS: usize = 3;

/// How often each promise is broken.
pub(super) struct Breaches([usize; 10]);

impl Breaches {
    pub(super) fn of(case: &Case) -> Self {
        let Case { target, function } = case;
        let mut room = Room::new(target, function);
        let base = target.frame_base().filter(|_| function.lowered);
        let no_addresses = base.is_some_and(|it| room.of(it.address_class) < ADDRESS_REGISTERS);
        let crowded = function.insts().filter(|(_, inst)| room.is_crowded(inst)).count();
        let mut classes: Vec<ClassId> = function.vregs.iter().map(|vreg| vreg.class).collect();
        classes.sort_unstable();
        classes.dedup();
        Self([
            // Even a function without values comes with a class that could hold one.
            usize::from(target.classes().all(|class| room.of(class) == 0)),
            usize::from(no_addresses),
            crowded,
            classes.iter().filter(|&&class| room.of(class) == 0).count(),
            classes.iter().filter(|&&class| room.lacks_stop_overs(class)).count(),
            constrained_residents(function),
            results_on_shared_edges(function),
            undefined_references(target, function),
            ways_back_to_entries(function),
            function.insts().filter(|(_, inst)| shares_unlike_places(inst)).count(),
        ])
    }

    pub(super) fn are_within(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).all(|(&own, other)| own <= other)
    }
}

/// The registers that are left for ordinary values.
struct Room<'a> {
    target: &'a Target,
    function: &'a Function,
    taken: RegUnits,
    by_class: BTreeMap<ClassId, usize>,
}

impl<'a> Room<'a> {
    fn new(target: &'a Target, function: &'a Function) -> Self {
        let reserved = function.reserved.iter().filter_map(|location| location.register());
        let reserved = reserved.chain(function.stable.iter().copied());
        let limited = function.limits.iter().flat_map(|&limit| target.beyond_limit(limit));
        let pinned = function.vregs.iter().filter_map(|vreg| vreg.pinned);
        let taken = RegUnits::of(target, reserved.chain(limited).chain(pinned));
        let mut room = Self { target, function, taken, by_class: BTreeMap::new() };
        for vreg in function.vregs.iter().filter(|vreg| vreg.no_spill && vreg.pinned.is_none()) {
            if let Some(&reg) = target[vreg.class].members().iter().rfind(|&&it| room.is_usable(it))
            {
                room.taken.insert(target[reg].written());
            }
        }
        room
    }

    fn is_usable(&self, reg: PReg) -> bool {
        let reg = &self.target[reg];
        let is_special = reg.is_reserved() || reg.is_unallocatable() || reg.has_constant_bits();
        !is_special && !self.taken.overlaps(reg.written())
    }

    /// How many values of `class` fit at once.
    fn of(&mut self, class: ClassId) -> usize {
        if let Some(&known) = self.by_class.get(&class) {
            return known;
        }
        let mut filled = RegUnits::default();
        let usable = self.target[class].members().iter().filter(|&&reg| self.is_usable(reg));
        let count = usable.filter(|&&reg| filled.claim(self.target[reg].occupied())).count();
        self.by_class.insert(class, count);
        count
    }

    /// The class of which `operand` takes up a usable member, if it must.
    fn need(&self, operand: &VirtualOperand) -> Option<ClassId> {
        let (vreg, constraints) = (&self.function[operand.vreg], operand.constraints);
        let class = constraints.class.unwrap_or(vreg.class);
        let needs = match constraints.fixed.map(Location::register) {
            Some(reg) => {
                reg.is_some_and(|it| self.is_usable(it) && self.target.is_member(it, class))
            }
            None => !(constraints.any || constraints.stack || vreg.stays_in_registers()),
        };
        (needs && operand.bits.is_none()).then_some(class)
    }

    /// Whether `inst` needs more registers of a class than there are, as it starts or as it ends.
    fn is_crowded(&mut self, inst: &Inst) -> bool {
        let mut needs: BTreeMap<ClassId, [usize; 2]> = BTreeMap::new();
        let inputs = virtuals(&inst.inputs).map(|it| (it, true, it.constraints.late));
        let results = virtuals(&inst.results)
            .filter(|it| it.constraints.tied.is_none())
            .map(|it| (it, it.constraints.early, true));
        for (operand, at_start, at_end) in inputs.chain(results) {
            if let Some(class) = self.need(operand) {
                let [start, end] = needs.entry(class).or_default();
                *start += usize::from(at_start);
                *end += usize::from(at_end);
            }
        }
        needs.into_iter().any(|(class, [start, end])| start.max(end) > self.of(class))
    }

    fn lacks_stop_overs(&self, class: ClassId) -> bool {
        let target = self.target;
        let member = target.whole(target[class].members()[0]);
        let Some(slot) = Location::frame(0, member.width()) else { return false };
        let both_ways = |a, b| target.can_copy(a, b) && target.can_copy(b, a);
        let stop_overs = target.registers().filter(|&reg| {
            let stop = target.whole(reg);
            self.is_usable(reg) && both_ways(member, stop) && both_ways(stop, slot)
        });
        !both_ways(member, slot) && stop_overs.take(STOP_OVERS).count() < STOP_OVERS
    }
}

fn virtuals(operands: &[Operand]) -> impl Iterator<Item = &VirtualOperand> {
    operands.iter().filter_map(Operand::as_virtual)
}

/// The operands of `pinned` and `no_spill` vregs that have a constraint, or that a result is tied to.
fn constrained_residents(function: &Function) -> usize {
    let stays = |it: &VirtualOperand| function[it.vreg].stays_in_registers();
    let of_inst = |inst: &Inst| {
        let all = inst.operands().filter_map(Operand::as_virtual);
        let ties = virtuals(&inst.results).filter_map(|result| result.constraints.tied);
        let tied = ties.filter_map(|index| inst.inputs[usize::from(index)].as_virtual());
        let constrained = all.filter(|it| it.constraints != Default::default());
        constrained.chain(tied).filter(|it| stays(it)).count()
    };
    function.insts().map(|(_, inst)| of_inst(inst)).sum()
}

/// Whether two inputs that may need one place differ in their vregs or their constraints.
fn shares_unlike_places(inst: &Inst) -> bool {
    let mut pairs =
        inst.clauses().same.iter().copied().chain(inst.cancels_itself().then_some((0, 1)));
    pairs.any(|(a, b)| inst.inputs[usize::from(a)] != inst.inputs[usize::from(b)])
}

fn undefined_references(target: &Target, function: &Function) -> usize {
    if !function.vregs.iter().any(|vreg| vreg.reference) {
        return 0;
    }
    let values = Values::new(target, function);
    let vregs = (0..function.vregs.len()).map(VReg::new);
    vregs
        .filter(|&vreg| function[vreg].is_relocated() && values.may_be_undefined(vreg, None))
        .count()
}

fn ways_back_to_entries(function: &Function) -> usize {
    if !function.has_several_entries() {
        return 0;
    }
    let edges_in = super::function::edges_in(function);
    function[Function::ENTRY].edges.iter().map(|edge| edges_in[edge.to.index()] - 1).sum()
}

/// The `no_code` edges that may carry a terminator's result into a block with other ways in.
fn results_on_shared_edges(function: &Function) -> usize {
    let edges_in = super::function::edges_in(function);
    let mut count = 0;
    for block in &function.blocks {
        let has_results = block.insts.last().is_some_and(|last| !last.results.is_empty());
        let mut shared: Vec<_> = block.edges.iter().filter(|edge| edge.no_code).collect();
        shared.retain(|edge| edges_in[edge.to.index()] > 1);
        shared.sort_unstable_by_key(|edge| edge.to);
        count += shared.windows(2).filter(|pair| pair[0].to == pair[1].to).count();
        count += shared.iter().filter(|edge| has_results && !edge.unwind).count();
    }
    count
}
