//! A function as the core algorithms see it: values with live ranges and uses along one line of
//! positions, and the registers that they may have.
//!
//! A core places the [`values`](Problem::values) and nothing else. Pinned and `no_spill` vregs,
//! registers that the original names, and preserved registers are looked after by the emitter;
//! a core meets them only as registers that are not [`usable`](Problem::usable), are
//! [blocked](Problem::first_blocked), or come last because they cost a save.

mod blockers;
mod layout;
mod liveness;
mod names;
mod pieces;
mod position;
mod registers;
mod uses;

pub(crate) use blockers::FirstBlocked;
pub(crate) use layout::BlockInfo;
pub(crate) use liveness::{Effect, Plain, UseDef, only_undefines};
pub(crate) use position::{Interval, Phase, Pos};
pub(crate) use registers::forbidden_units;
pub(crate) use uses::{Affinity, Hint, Need, Use, copied_input};

use super::lists::Lists;
use super::machine::{Machine, RegUnits};
use crate::Refusal;
use regproof_verify::{
    BitRange, BlockId, ClassId, Function, Inst, PReg, Target, VReg, VRegInfo, VirtualOperand,
};

use std::ops::Index;
use std::rc::Rc;

/// Something that needs a place. The first values are the vregs, under the same numbers; the
/// rest are pieces of named and preserved registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LiveValue(u32);

impl LiveValue {
    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    /// Its list in a [`Lists`].
    fn list(self) -> u32 {
        self.0
    }

    /// The vreg, for a value that is one.
    pub(crate) fn vreg(self) -> VReg {
        VReg::new(self.index())
    }
}

impl From<VReg> for LiveValue {
    fn from(vreg: VReg) -> Self {
        Self::new(vreg.index())
    }
}

/// What is asked of a value most often.
#[derive(Clone, Copy)]
struct ValueInfo {
    width: u32,
    is_placed_by_core: bool,
    has_placement_flags: bool,
}

/// A function prepared for allocation. Index it with a [`BlockId`].
pub(crate) struct Problem<'a> {
    pub(crate) target: &'a Target,
    pub(crate) function: &'a Function,
    pub(crate) machine: Rc<Machine>,
    pub(super) names: names::Names,
    pub(super) registers: registers::Registers,
    pub(super) pieces: pieces::Pieces,
    order: Vec<BlockId>,
    blocks: Vec<BlockInfo>,
    insts: Vec<(&'a Inst, BlockId)>,
    values: Vec<ValueInfo>,
    ranges: Lists<Interval>,
    uses: Lists<Use>,
    affinities: Lists<Affinity>,
    hints: Lists<Hint>,
    use_defs: Vec<UseDef>,
    /// Where each instruction's uses and defs start, and last where they all end.
    use_def_starts: Vec<usize>,
    /// By block, sorted.
    live_in: Vec<Vec<LiveValue>>,
    blockers: blockers::Blockers,
}

impl<'a> Problem<'a> {
    /// Prepares `function`, which must be valid for `target` and have no allocation yet.
    pub(crate) fn new(target: &'a Target, function: &'a Function) -> Result<Self, Refusal> {
        let machine = Machine::of(target);
        let names = names::Names::new(target, &machine, function);
        let registers = registers::Registers::new(target, &machine, function, &names.units)?;
        let pieces =
            pieces::Pieces::new(target, &machine, function, &names.registers, &registers.reserved);
        let (order, blocks) = layout::lay_out(function);
        let insts =
            order.iter().flat_map(|&id| function[id].insts.iter().map(move |inst| (inst, id)));
        let vregs = function.vregs.iter().map(|vreg| ValueInfo {
            width: target[vreg.class].width(),
            is_placed_by_core: !vreg.stays_in_registers(),
            has_placement_flags: vreg.msg_addr || vreg.msg_data,
        });
        let others = pieces.named().chain(pieces.preserved());
        let others = others.map(|(_, it)| ValueInfo {
            width: it.home.width(),
            is_placed_by_core: false,
            has_placement_flags: false,
        });
        let mut problem = Self {
            insts: insts.collect(),
            values: vregs.chain(others).collect(),
            ranges: Lists::default(),
            uses: Lists::default(),
            affinities: Lists::default(),
            hints: Lists::default(),
            use_defs: Vec::new(),
            use_def_starts: vec![0],
            live_in: Vec::new(),
            blockers: blockers::Blockers::default(),
            target,
            function,
            machine,
            names,
            registers,
            pieces,
            order,
            blocks,
        };
        problem.find_use_defs();
        problem.find_liveness();
        problem.find_uses();
        problem.blockers = problem.find_blockers();
        Ok(problem)
    }

    /// The values that a core places: the vregs that are live somewhere and may be spilled.
    pub(crate) fn values(&self) -> impl Iterator<Item = LiveValue> {
        let vregs = (0..self.function.vregs.len()).map(LiveValue::new);
        vregs.filter(|&value| self.is_placed_by_core(value) && !self.ranges(value).is_empty())
    }

    /// The length of a table that is indexed by [`LiveValue::index`].
    pub(crate) fn value_count(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub(crate) fn is_placed_by_core(&self, value: LiveValue) -> bool {
        self.values[value.index()].is_placed_by_core
    }

    /// The class of a value that is a vreg.
    #[inline]
    pub(crate) fn class(&self, value: LiveValue) -> ClassId {
        self.function[value.vreg()].class
    }

    #[inline]
    pub(crate) fn width(&self, value: LiveValue) -> u32 {
        self.values[value.index()].width
    }

    /// Where `value` is live, in order; they neither overlap nor touch. An input lasts through
    /// [`Phase::Read`], or through [`Phase::Write`] if it is late. A result starts at `Write`, or
    /// at `Read` if it is early or tied to an input that lives on. A dead result has its `Write`.
    #[inline]
    pub(crate) fn ranges(&self, value: LiveValue) -> &[Interval] {
        &self.ranges[value.index()]
    }

    /// In order of position.
    #[inline]
    pub(crate) fn uses(&self, value: LiveValue) -> &[Use] {
        &self.uses[value.index()]
    }

    /// Each is listed under both of its values. Their classes may differ.
    #[inline]
    pub(crate) fn affinities(&self, value: LiveValue) -> &[Affinity] {
        &self.affinities[value.index()]
    }

    #[inline]
    pub(crate) fn hints(&self, value: LiveValue) -> &[Hint] {
        &self.hints[value.index()]
    }

    #[inline]
    pub(crate) fn is_live(&self, value: LiveValue, pos: Pos) -> bool {
        let ranges = self.ranges(value);
        let first = ranges.partition_point(|range| range.end <= pos);
        ranges.get(first).is_some_and(|range| range.contains(pos))
    }

    /// The members of `class` that may hold a value, in allocation order but with the preserved
    /// ones last. A class that is not in use may have none.
    #[inline]
    pub(crate) fn usable(&self, class: ClassId) -> &[PReg] {
        self.registers.usable(&self.machine, class)
    }

    /// Whether `reg` is among those [`usable`](Self::usable) for `class`.
    #[inline]
    pub(crate) fn is_usable(&self, reg: PReg, class: ClassId) -> bool {
        self.target.is_member(reg, class)
            && self.machine.is_allocatable(reg)
            && !self.registers.excluded.overlaps(self.reg_units(reg))
    }

    /// The usable registers that `value`'s placement flags ask for; none for most values.
    #[inline]
    pub(crate) fn preferred(&self, value: LiveValue) -> Vec<PReg> {
        if !self.values[value.index()].has_placement_flags {
            return Vec::new();
        }
        let vreg = &self.function[value.vreg()];
        registers::hinted_members(self.target, &self.machine, vreg, self.usable(vreg.class))
            .collect()
    }

    /// Whether every allocatable member of `class` copies straight to the frame and back.
    pub(crate) fn spills_directly(&self, class: ClassId) -> bool {
        self.machine.spills_directly(class)
    }

    /// See [`Machine::reg_units`].
    #[inline]
    pub(crate) fn reg_units(&self, reg: PReg) -> &RegUnits {
        self.machine.reg_units(reg)
    }

    /// The blocks in the order of their positions, the entry first.
    pub(crate) fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// The starts of the blocks that are [entered in the frame](BlockInfo::entered_in_frame).
    pub(crate) fn frame_entries(&self) -> impl Iterator<Item = Pos> {
        let blocks = self.order.iter().map(|&block| &self[block]);
        blocks.filter(|block| block.entered_in_frame).map(|block| block.interval().start)
    }

    pub(crate) fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The instruction with this number.
    #[inline]
    pub(crate) fn inst(&self, inst: usize) -> &'a Inst {
        self.insts[inst].0
    }

    #[inline]
    pub(crate) fn block_at(&self, pos: Pos) -> BlockId {
        self.insts[pos.inst()].1
    }

    /// How often `pos` is reached for each run of the function.
    #[inline]
    pub(crate) fn frequency(&self, pos: Pos) -> u64 {
        self[self.block_at(pos)].frequency()
    }

    #[inline]
    pub(crate) fn edge_frequency(&self, from: BlockId, to: BlockId) -> u64 {
        self[from].frequency().min(self[to].frequency())
    }

    /// The values that are live as `block` starts, its parameters included, in order. Some may
    /// not be [placed by the core](Self::is_placed_by_core).
    pub(crate) fn live_in(&self, block: BlockId) -> &[LiveValue] {
        &self.live_in[block.index()]
    }

    /// What instruction number `inst` does to which values.
    #[inline]
    pub(crate) fn use_defs(&self, inst: usize) -> &[UseDef] {
        &self.use_defs[self.use_def_starts[inst]..self.use_def_starts[inst + 1]]
    }

    /// One more than the highest [`UseDef::number`].
    pub(crate) fn use_def_count(&self) -> usize {
        self.use_defs.len()
    }

    fn use_defs_mut(&mut self, inst: usize) -> &mut [UseDef] {
        &mut self.use_defs[self.use_def_starts[inst]..self.use_def_starts[inst + 1]]
    }

    /// The vreg operand behind a use or def of instruction number `inst`.
    #[inline]
    pub(crate) fn operand_of(&self, inst: usize, use_def: &UseDef) -> Option<&'a VirtualOperand> {
        self.vreg(use_def.value)?;
        let inst = self.inst(inst);
        let side = if use_def.effect == Effect::Read { &inst.inputs } else { &inst.results };
        side[use_def.operand].as_virtual()
    }

    /// The bits that `operand` names, unless that is all of its vreg.
    #[inline]
    pub(crate) fn part_of(&self, operand: &VirtualOperand) -> Option<BitRange> {
        operand.bits.filter(|bits| bits.width() < self.width(operand.vreg.into()))
    }

    pub(super) fn vreg(&self, value: LiveValue) -> Option<&'a VRegInfo> {
        self.function.vregs.get(value.index())
    }

    /// The register that a pinned or `no_spill` vreg has for the whole function.
    #[inline]
    pub(super) fn dedicated(&self, value: LiveValue) -> Option<PReg> {
        *self.registers.dedicated.get(value.index())?
    }
}

impl Index<BlockId> for Problem<'_> {
    type Output = BlockInfo;
    #[inline]
    fn index(&self, block: BlockId) -> &BlockInfo {
        &self.blocks[block.index()]
    }
}
