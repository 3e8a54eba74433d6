//! Finds an instruction on the other side of a step, if the pass has kept it.

use super::facts::{Block, Function, Inst, Origin, Snapshot};
use regproof_verify::pair::Side;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::OnceCell;

pub(super) type Placed<'a> = (&'a Block, &'a Inst);

pub(super) struct Twins<'a> {
    /// By origin, and then by side.
    placed: Vec<[Option<Placed<'a>>; 2]>,
    /// Whether two instructions that stay in a block have changed their order.
    pub(super) are_reordered: bool,
    /// What writes each vreg before the step.
    definitions: OnceCell<FxHashMap<u32, SmallVec<[Origin; 2]>>>,
}

impl<'a> Twins<'a> {
    pub(super) fn new(function: &'a Function, snapshots: [&'a Snapshot; 2]) -> Self {
        let mut placed = vec![[None; 2]; function.origins.max(1)];
        let mut positions = vec![0u32; placed.len()];
        for (position, it) in (0..).zip(function.code(snapshots[0])) {
            (placed[it.1.origin.0 as usize][0], positions[it.1.origin.0 as usize]) =
                (Some(it), position);
        }
        let mut are_reordered = false;
        for block in &snapshots[1].blocks {
            let mut latest = 0;
            for inst in function.insts_of(block) {
                let origin = inst.origin.0 as usize;
                placed[origin][1] = Some((block, inst));
                if placed[origin][0].is_some_and(|(was, _): Placed| was.number == block.number) {
                    are_reordered |=
                        std::mem::replace(&mut latest, positions[origin]) > positions[origin];
                }
            }
        }
        Self { placed, are_reordered, definitions: OnceCell::new() }
    }

    /// Another number for the same instruction, which the other side has for none.
    pub(super) fn alias(&self, origin: Origin) -> Origin {
        Origin(origin.0 + self.placed.len() as u32)
    }

    pub(super) fn at(&self, side: Side, origin: Origin) -> Option<Placed<'a>> {
        self.placed[origin.0 as usize % self.placed.len()][side as usize]
    }

    /// The twin of an instruction on `side`. One whose opcode has changed has none.
    pub(super) fn of(&self, side: Side, inst: &Inst) -> Option<Placed<'a>> {
        self.in_any_form(side, inst)
            .filter(|(_, twin)| std::sync::Arc::ptr_eq(&twin.opcode, &inst.opcode))
    }

    pub(super) fn in_any_form(&self, side: Side, inst: &Inst) -> Option<Placed<'a>> {
        self.placed[inst.origin.0 as usize][1 - side as usize]
    }

    pub(super) fn definitions(&self, vreg: Option<u32>) -> Option<impl Iterator<Item = &'a Inst>> {
        let all = self.definitions.get_or_init(|| {
            let mut all: FxHashMap<u32, SmallVec<_>> = FxHashMap::default();
            for (_, inst) in self.placed.iter().filter_map(|it| it[0]) {
                let written =
                    inst.accesses().filter_map(|(_, it)| it.vreg().filter(|_| it.is_def()));
                written.for_each(|vreg| all.entry(vreg).or_default().push(inst.origin));
            }
            all
        });
        Some(all.get(&vreg?)?.iter().filter_map(|&it| Some(self.at(Side::Before, it)?.1)))
    }
}
