//! What a caller counts on at a return, in the steps after the code that restores it has been added.
//!
//! LLVM lists only the callee-saved vector registers, and its return names no more. Invariant: all
//! that is added here is an input of both programs' returns, so it only demands more.

use super::super::Lowering;
use super::super::places::{self, Spans};
use crate::llvm::facts::{Inst, Reg, Snapshot, Step, Storage};
use crate::llvm::targets::amdgpu::{self, Row};
use regproof_verify::pair::{Place, Side};

/// The first scalar register that holds no argument of a call. It has half of the return address.
const FIRST_SAVED: u32 = 30;

#[derive(Default)]
pub(super) struct Restored {
    scalars: Vec<Reg>,
    /// The vector registers whose inactive lanes are the caller's.
    vectors: Vec<Reg>,
}

impl Lowering<'_> {
    pub(super) fn survey_returns(&mut self) {
        let (function, machine, before) = (self.function, self.machine, self.task.snapshots[0]);
        let convention = function.convention.as_ref();
        let makes_frame = |it: &Step| &*it.passes[0].name == "prologepilog";
        if makes_frame(self.task.step)
            || convention.is_some_and(|it| it.calling.is_gpu_entry() != Some(false))
        {
            return;
        }
        let mut named: Vec<Reg> = self.places.named().collect();
        named.sort_unstable();
        let is_pointer = |&it: &Reg| {
            matches!(&*machine[it].name, "sgpr33" | "sgpr34")
                && machine.is_in_mask(it, before.reserved)
        };
        // Inline assembly may clobber one, and the step that saves it then returns with another value.
        let [saved, saved_after] = self.task.snapshots.map(|it| self.saved_in_lanes(it));
        let pointers =
            named.iter().copied().filter(|it| is_pointer(it) && !saved_after.contains(it));
        self.wave.restored.scalars = saved.into_iter().chain(pointers).collect();
        let has_frame = !before.restored.is_empty()
            || function.steps.iter().any(|it| makes_frame(it) && it.latest < self.task.step.latest);
        named.retain(|&it| {
            has_frame && self.has_blends() && amdgpu::is_vector(machine, Storage::Physical(it))
        });
        // The widest first, so that one which is part of another is left out.
        named.sort_by_key(|&it| std::cmp::Reverse(machine[it].width));
        let mut covered = Spans::new();
        for reg in named {
            let spans = self.spans(Storage::Physical(reg));
            if !places::contains(&covered, &spans) {
                covered.extend(spans);
                self.wave.restored.vectors.push(reg);
            }
        }
        if let Some(exec) = self.wave.exec.filter(|_| !covered.is_empty()) {
            self.survey_outsiders(exec);
        }
    }

    /// The callee-saved scalars that the entry block spills before it has written them.
    fn saved_in_lanes(&self, snapshot: &Snapshot) -> Vec<Reg> {
        let (machine, convention) = (self.machine, self.function.convention.as_ref());
        let is_saved = |&reg: &Reg| {
            let number = machine[reg].name.strip_prefix("sgpr").and_then(|it| it.parse().ok());
            number.is_some_and(|it: u32| it >= FIRST_SAVED)
                || convention.is_some_and(|it| it.callee_saved.contains(&reg))
        };
        let (mut written, mut saved) = (Vec::new(), Vec::new());
        let entry = snapshot.blocks.first();
        for inst in entry.into_iter().flat_map(|it| self.function.insts_of(it)) {
            let spills = matches!(amdgpu::row_of(inst), Some(Row::SpillToLane | Row::WriteLane));
            let scalar = inst.access(1).filter(|_| spills).and_then(|it| it.physical());
            let is_intact = |&reg: &Reg| !written.iter().any(|&it| machine.overlap(it, reg));
            saved.extend(scalar.filter(is_saved).filter(is_intact));
            written.extend(inst.defined());
        }
        saved
    }

    /// Each register that the return `inst` reads without naming it, and what it reads there.
    pub(in crate::llvm::lower) fn restored_for_caller(&mut self, inst: &Inst) -> Vec<(Reg, Place)> {
        if amdgpu::ends_wave(inst) {
            return Vec::new();
        }
        let Restored { scalars, vectors } = &self.wave.restored;
        let masks = scalars.iter().map(|&it| (it, None));
        let insiders = self.wave.outsiders.as_ref().map(|it| it.insiders);
        let masks: Vec<_> = masks.chain(vectors.iter().map(|&it| (it, insiders))).collect();
        let read = masks.into_iter().map(|(reg, insiders)| {
            let spans = self.spans(Storage::Physical(reg));
            let (all, bits) = (self.place(&spans), places::width(&spans));
            let Some(mask) = insiders.filter(|_| self.side == Side::Before) else {
                return (reg, all);
            };
            let (inactive, undefined) = (self.scratch(bits), self.undefined(bits)[0].of);
            self.pair.blend(inactive, mask, undefined, all);
            (reg, inactive)
        });
        read.collect()
    }
}
