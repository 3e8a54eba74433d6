//! A waterfall: a loop that serves its lanes one value at a time, each in one round.
//!
//! A proof counts the path on which the loop is left with a lane still active, and so unserved. What
//! the loop writes is made undefined in that lane, and the allocator's moves are made for it too.
//!
//! Invariant: all that is added here is under the mask at the exit, which is empty in every real run.

use super::super::Lowering;
use super::Spans;
use crate::llvm::facts::{Block, Inst, Traits};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::{Row, amdgpu};
use regproof_verify::pair::{Place, Side};

const MOST_BLOCKS: usize = 4;

impl<'a> Lowering<'a> {
    /// Follows the current block's branch back to `header`, where that is not taken.
    pub(super) fn leave_waterfall(&mut self, header: &Block, exec: Place) {
        let (function, blocks) = (self.function, &self.snapshot.blocks);
        let position = |block: &Block| blocks.iter().position(|it| it.number == block.number);
        let is_waterfall =
            function.insts_of(header).any(|it| it.opcode.name.starts_with("V_READFIRSTLANE"));
        let range = is_waterfall.then(|| position(header).zip(position(self.block))).flatten();
        let body = range.and_then(|(first, last)| blocks.get(first..=last));
        let body = body.filter(|it| it.len() <= MOST_BLOCKS).unwrap_or_default();
        let code = body.iter().flat_map(|it| function.insts_of(it));
        if self.side == Side::After {
            let moves: Vec<&Inst> = code.filter(|it| self.is_allocators_move(it)).collect();
            return moves.into_iter().for_each(|it| self.instruction(it, None));
        }
        let mut written = Spans::new();
        let is_masked = |it: &&Inst| {
            !it.is(Traits::CALL)
                && !amdgpu::is_whole_wave(it)
                && amdgpu::row_of(it) != Some(amdgpu::Row::SpillToLane)
        };
        for inst in code.filter(is_masked) {
            written.extend(self.vectors_written(inst));
        }
        for span in written {
            let (place, undefined) = (self.place(&[span]), self.undefined(span.len)[0].of);
            let mask = self.active_mask(exec);
            self.pair.blend(place, mask, undefined, place);
        }
    }

    /// Whether the step has inserted `inst` to move vectors, and nothing else, in the active lanes.
    fn is_allocators_move(&self, inst: &Inst) -> bool {
        let is_spill =
            ["SI_SPILL_V", "SI_SPILL_A"].iter().any(|it| inst.opcode.name.starts_with(it));
        let mut results = inst.accesses().filter(|it| it.1.is_def());
        self.may(Liberties::SPILLS)
            && (is_spill || matches!(inst.opcode.row, Row::Copy | Row::Move(..)))
            && !amdgpu::is_whole_wave(inst)
            && results.all(|it| amdgpu::is_vector(self.machine, it.1.storage))
            && self.task.twins.in_any_form(Side::After, inst).is_none()
    }
}
