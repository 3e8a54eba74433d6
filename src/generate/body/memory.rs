//! Loads from regions of memory, and what the other instructions write there.

use super::Builder;
use crate::Feature::*;
use regproof_verify::{Known, Opcode, Operand};

const REGIONS: [&str; 3] = ["heap", "globals", "io"];

impl Builder<'_, '_> {
    /// A pure load, from a constant address or at an offset from a value.
    pub(super) fn fetch(&mut self) -> Option<()> {
        self.begin();
        let count = self.dice.one_of([1, 0, 1]);
        let pool = self.inputs(count);
        let offset = self.constant(16);
        self.draft.inputs.push(offset.into());
        self.results(1, pool);
        self.emit(Opcode::Pure("fetch".into()));
        let first = self.dice.below(REGIONS.len());
        let regions = REGIONS[first..].iter().take(self.dice.one_of([1, 1, 1, 2]));
        let reads = &mut self.function[self.block].insts.last_mut()?.clauses_mut().reads;
        reads.extend(regions.map(|&name| name.into()));
        reads.sort_unstable();
        Some(())
    }

    /// Says which regions the finished function's effects write, and which inputs may be loads.
    pub(super) fn regions(&mut self) {
        if !self.on.has(MemoryRegions) {
            return;
        }
        let mut is_loaded = vec![false; self.function.vregs.len()];
        for inst in self.function.insts_mut() {
            let needs_places = inst.opcode.known().is_some_and(Known::carries_undefined)
                || !inst.clauses().same.is_empty();
            for input in inst.inputs.iter_mut().filter_map(Operand::as_virtual_mut) {
                let may_fold =
                    is_loaded[input.vreg.index()] && !input.constraints.late && !needs_places;
                input.constraints.memory =
                    may_fold && self.on.has(FoldedLoads) && self.dice.chance(60);
            }
            let loaded = inst.results.iter().filter(|_| !inst.clauses().reads.is_empty());
            loaded.filter_map(Operand::as_virtual).for_each(|it| is_loaded[it.vreg.index()] = true);
            let Opcode::Effect(name) = &inst.opcode else { continue };
            let (silent, writing) = match &**name {
                "call" | "invoke" => (75, 50),
                "store" => (10, 100),
                _ => (10, 15),
            };
            if !self.dice.chance(silent) {
                let region = self.dice.chance(writing).then(|| self.dice.one_of(REGIONS).into());
                inst.clauses_mut().writes = Some(region.into_iter().collect());
            }
        }
    }
}
