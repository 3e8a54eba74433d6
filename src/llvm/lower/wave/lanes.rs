//! What reaches past the mask: scalars that are spilled to the lanes of a vector register, and
//! `V_SET_INACTIVE`.
//!
//! A register or a slot that may hold spilled scalars has a second variable, its *row*: all its lanes
//! end to end. Invariant: each write of either variable is followed by one of the other. So a masked
//! copy of a row carries no scalars unless the mask is a constant, and a spill destroys what a lane had in the register.

use super::super::Lowering;
use super::super::places::{self, Span, Spans, cut, width};
use crate::llvm::facts::{
    Access, Block, BlockNumber, Flags, Inst, Literal, Snapshot, Storage, Traits,
};
use crate::llvm::targets::amdgpu::{self, Row};
use crate::llvm::targets::{self, View};
use regproof_verify::Bits;
use regproof_verify::pair::{Place, Side};
use rustc_hash::{FxHashMap, FxHashSet};

const LANE_WIDTH: u32 = 32;

#[derive(Default)]
pub(super) struct Lanes {
    /// The rows of each variable.
    rows: FxHashMap<Place, Vec<(Span, Place)>>,
    /// The registers that are written by what is known to be a spill.
    spilled_to: FxHashSet<Storage>,
    /// By side, the blocks that start with every lane active.
    full_blocks: [FxHashSet<BlockNumber>; 2],
}

impl<'a> Lowering<'a> {
    pub(super) fn starts_full(&self) -> bool {
        self.wave.lanes.full_blocks[self.side as usize].contains(&self.block.number)
    }

    /// A pass that merges tails may part a whole-wave copy from the change of the mask before it.
    fn full_blocks(&self, snapshot: &Snapshot) -> FxHashSet<BlockNumber> {
        let last =
            |block: &Block| self.function.insts_of(block).rev().find_map(|it| self.fills_mask(it));
        let ends: FxHashMap<_, _> =
            snapshot.blocks.iter().map(|it| (it.number, (it, last(it)))).collect();
        let mut full: FxHashSet<BlockNumber> = ends.keys().copied().collect();
        let narrowed =
            ends.values().filter(|it| it.1 == Some(false)).flat_map(|it| &it.0.successors);
        let mut pending: Vec<_> =
            narrowed.chain(snapshot.blocks.first().map(|it| &it.number)).collect();
        while let Some(number) = pending.pop() {
            if let (true, Some((block, None))) = (full.remove(number), ends.get(number)) {
                pending.extend(&block.successors);
            }
        }
        full
    }

    /// Gives a row to whatever a scalar may be spilled to, or be carried to from there.
    pub(super) fn survey_lanes(&mut self) {
        let (function, snapshots) = (self.function, self.task.snapshots);
        self.wave.lanes.full_blocks = snapshots.map(|it| self.full_blocks(it));
        for (_, inst) in snapshots.into_iter().flat_map(|it| function.code(it)) {
            let register = match amdgpu::row_of(inst) {
                Some(Row::SpillToLane) => inst.access(0),
                Some(Row::ReloadFromLane) => inst.access(1),
                // Up to LLVM 17 a spill is this, to a register that is reserved for it.
                Some(Row::WriteLane) => inst.access(0).filter(|it| {
                    self.task.twins.at(Side::Before, inst.origin).is_none()
                        || it.physical().is_some_and(|reg| self.places.register(reg).is_reserved)
                }),
                _ => None,
            };
            self.wave.lanes.spilled_to.extend(register.map(|it| it.storage));
        }
        if self.wave.lanes.spilled_to.is_empty() {
            return;
        }
        for (side, snapshot) in super::super::SIDES.into_iter().zip(snapshots) {
            (self.side, self.snapshot) = (side, snapshot);
            for block in &snapshot.blocks {
                self.block = block;
                let (mut is_full, mut lowest) = (self.starts_full(), None);
                for inst in function.insts_of(block) {
                    if let Some((_, _, vector)) = self.lane_spill(inst) {
                        let spans = self.spans(vector.storage);
                        self.add_row(&spans);
                    } else if is_full || lowest.is_some() || amdgpu::is_whole_wave(inst) {
                        self.ends_of_move(inst).iter().flatten().for_each(|it| self.add_row(it));
                    }
                    is_full = self.fills_mask(inst).unwrap_or(is_full);
                    lowest = self.lowest_lanes(inst).unwrap_or(lowest);
                }
            }
        }
    }

    pub(super) fn has_rows(&self) -> bool {
        !self.wave.lanes.rows.is_empty()
    }

    fn row(&self, spans: &[Span]) -> Option<Place> {
        let rows = self.wave.lanes.rows.get(&spans.first()?.of)?;
        rows.iter().find(|it| [it.0] == spans).map(|it| it.1)
    }

    fn add_row(&mut self, spans: &[Span]) {
        if let (&[span @ Span { len: LANE_WIDTH, .. }], None) = (spans, self.row(spans)) {
            let bits = LANE_WIDTH * self.machine.lanes.unwrap_or(1);
            let is_register = places::overlap(&self.wave.registers, spans);
            let row = if is_register { self.pair.argument(bits) } else { self.pair.variable(bits) };
            self.wave.lanes.rows.entry(span.of).or_default().push((span, row));
        }
    }

    /// Where a copy, a spill or a reload of one vector register goes, and where it comes from.
    fn ends_of_move(&mut self, inst: &Inst) -> Option<[Spans; 2]> {
        let is_plain = |it: &&Access| {
            let is_slot = matches!(it.storage, Storage::Slot { .. });
            (is_slot || amdgpu::is_vector(self.machine, it.storage)) && !it.is(Flags::UNDEF)
        };
        let first = inst.access(0).filter(is_plain)?;
        let other = match (inst.opcode.row, inst.literal(1)) {
            (targets::Row::Copy | targets::Row::Move(..), _) => {
                self.spans(inst.access(1).filter(is_plain)?.storage)
            }
            (_, Some(Literal::Frame(index))) if inst.opcode.name.starts_with("SI_SPILL_") => {
                cut(&self.whole_slot(index), 0..LANE_WIDTH)
            }
            _ => return None,
        };
        let own = self.spans(first.storage);
        (width(&own) == LANE_WIDTH)
            .then(|| if first.is_def() { [own, other] } else { [other, own] })
    }

    /// Follows an instruction that has written `written`, in every lane if it `is_whole`.
    pub(super) fn follow_lanes(&mut self, inst: &Inst, written: &[Span], is_whole: bool) {
        let rows = written.iter().filter_map(|it| self.wave.lanes.rows.get(&it.of)).flatten();
        let rows: Vec<_> = rows.filter(|it| places::overlap(written, &[it.0])).copied().collect();
        let ends = if rows.is_empty() { None } else { self.ends_of_move(inst) };
        let is_kill = inst.opcode.row == targets::Row::Kill
            && inst.accesses().any(|(_, it)| it.is_use() && !it.is(Flags::UNDEF));
        for (span, row) in rows.into_iter().filter(|_| !is_kill) {
            let (lowest, all) =
                (self.wave.lowest_lanes.filter(|_| !is_whole), self.pair.width(row));
            let moves_row = |to, from| is_whole || lowest.is_some() || to == from;
            let source = ends.as_ref().filter(|[to, from]| **to == [span] && moves_row(to, from));
            let is_undefined = inst.is(Traits::CALL)
                || matches!(inst.opcode.row, targets::Row::ImplicitDef | targets::Row::Kill);
            match source.and_then(|[_, from]| self.row(from)) {
                Some(source) => {
                    let len = lowest.map_or(all, |it| it * LANE_WIDTH);
                    self.assign(&places::whole(row, len), &places::whole(source, len));
                }
                None if is_undefined => self.pair.undefine(&[row]),
                None => {
                    let (gather, register) = (self.pair.pure("all lanes"), self.place(&[span]));
                    self.pair.apply(gather, &[row], &[register]);
                }
            }
        }
    }

    /// Whether it is a spill and not a reload, the lane, and the vector register.
    fn lane_spill(&self, inst: &'a Inst) -> Option<(bool, u32, &'a Access)> {
        let (is_spill, is_sure) = match amdgpu::row_of(inst)? {
            Row::SpillToLane => (true, true),
            Row::ReloadFromLane => (false, true),
            Row::WriteLane => (true, false),
            Row::ReadLane => (false, false),
            _ => return None,
        };
        let (at, lanes) = (usize::from(!is_spill), self.machine.lanes?);
        let earliest = self.task.twins.at(Side::Before, inst.origin).map_or(inst, |it| it.1);
        (is_sure || self.wave.lanes.spilled_to.contains(&earliest.access(at)?.storage))
            .then_some(())?;
        let lane = u32::try_from(inst.immediate(2)?).ok().filter(|&it| it < lanes)?;
        Some((is_spill, lane, inst.access(at)?))
    }

    /// None, with nothing added, unless `inst` moves a scalar to or from a lane, or sets inactive lanes.
    pub(super) fn one_lane(&mut self, inst: &'a Inst) -> Option<()> {
        if amdgpu::row_of(inst) == Some(Row::SetInactive) {
            return self.set_inactive(inst);
        }
        let (is_spill, lane, vector) = self.lane_spill(inst)?;
        let register = self.spans(vector.storage);
        let cell = [Span { of: self.row(&register)?, lo: lane * LANE_WIDTH, len: LANE_WIDTH }];
        if !is_spill {
            self.move_to(&View::of(inst), &[(*inst.access(0)?, cell[..].into())]);
            return Some(());
        }
        (inst.access(3)?.storage == vector.storage).then_some(())?;
        let scalar = self.sized_operand(inst, 1, LANE_WIDTH)?;
        self.assign(&cell, &scalar);
        let mask = self.pair.constant(&Bits::from_u64(self.machine.lanes?, 1 << lane));
        let (register, scalar) = (self.place(&register), self.place(&scalar));
        self.pair.blend(register, mask, scalar, register);
        Some(())
    }

    fn sized_operand(&mut self, inst: &Inst, at: usize, bits: u32) -> Option<Spans> {
        let spans = match inst.access(at) {
            Some(access) => self.read(access),
            None => self.literal(inst.literal(at)?, bits),
        };
        Some(self.fitted(spans, bits))
    }

    /// Up to LLVM 19 it stands before the whole-wave code. Later it stands within, with modifiers, and
    /// names the mask from before; until that is known, the operand is a vreg that nothing defines.
    fn set_inactive(&mut self, inst: &'a Inst) -> Option<()> {
        let result = self.spans(inst.access(0)?.storage);
        let (saved, bits) = (inst.access(5).filter(|it| !it.is(Flags::IMPLICIT)), width(&result));
        let [active, inactive] = if saved.is_some() { [2, 4] } else { [1, 2] };
        (saved.is_none() || [1, 3].iter().all(|&at| inst.immediate(at) == Some(0))).then_some(())?;
        let mask = match saved
            .filter(|it| self.wave.is_full || it.physical().is_some() && !it.is(Flags::UNDEF))
        {
            Some(saved) => {
                let spans = self.spans(saved.storage);
                self.place(&spans)
            }
            None => self.wave.exec?,
        };
        let (active, inactive) =
            (self.sized_operand(inst, active, bits)?, self.sized_operand(inst, inactive, bits)?);
        let [place, active, inactive] = [&result, &active, &inactive].map(|it| self.place(it));
        self.pair.blend(place, mask, active, inactive);
        self.follow_lanes(inst, &result, true);
        self.other_results(inst, None);
        Some(())
    }
}
