//! The features that depend on where vregs are written and read.

use super::flow::Dominators;
use super::{Survey, original};
use crate::Feature::*;
use crate::generate::units::RegUnits;
use regproof_verify::{Block, BlockId, ClassId, Function, Operand, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

/// No more live values than this count as high pressure, however few the registers.
const ORDINARY_PRESSURE: usize = 24;

#[derive(Clone, Copy)]
enum Definition {
    /// From before the instruction at this position on.
    From(BlockId, usize),
    /// As this result of the block's terminator, which some edge lacks.
    OnEdges(BlockId, usize),
}

fn vregs(operands: &[Operand]) -> impl Iterator<Item = VReg> {
    operands.iter().filter_map(|operand| Some(operand.as_virtual()?.vreg))
}

impl Survey<'_> {
    pub(super) fn values(&mut self, dominators: &Dominators) {
        let function = self.function;
        let definitions = self.definitions();
        let reaches = |vreg: VReg, at: BlockId, position: usize| match definitions[vreg.index()] {
            Some(Definition::From(block, from)) if block == at => from <= position,
            Some(Definition::From(block, _)) => dominators.dominates(block, at),
            Some(Definition::OnEdges(block, result)) => function[block].edges.iter().any(|edge| {
                edge.has_result(result)
                    && dominators.edges_in[edge.to.index()] == 1
                    && dominators.dominates(edge.to, at)
            }),
            None => false,
        };
        let mut latest_reader = vec![None; function.vregs.len()];
        for (id, block) in function.block_ids().zip(&function.blocks) {
            for (position, inst) in original(block).enumerate() {
                for vreg in vregs(&inst.inputs).filter(|&vreg| function[vreg].literal.is_none()) {
                    self.note(NonSsa, !reaches(vreg, id, position));
                    let reader = Some((id, position));
                    let repeated =
                        std::mem::replace(&mut latest_reader[vreg.index()], reader) == reader;
                    self.note(RepeatedOperands, repeated);
                }
            }
            for edge in &block.edges {
                for vreg in vregs(&edge.args) {
                    let on_this_edge = matches!(definitions[vreg.index()],
                        Some(Definition::OnEdges(from, result)) if from == id && edge.has_result(result));
                    self.note(NonSsa, !on_this_edge && !reaches(vreg, id, usize::MAX));
                    latest_reader[vreg.index()] = Some((id, usize::MAX));
                }
            }
        }
        let mut results =
            function.blocks.iter().flat_map(original).flat_map(|inst| vregs(&inst.results));
        self.note(DeadResults, results.any(|vreg| latest_reader[vreg.index()].is_none()));
        self.pressure();
    }

    /// The last definition of each vreg.
    fn definitions(&mut self) -> Vec<Option<Definition>> {
        let function = self.function;
        let on_entry = Definition::From(Function::ENTRY, 0);
        let mut definitions: Vec<_> = function
            .vregs
            .iter()
            .map(|vreg| (vreg.counter || vreg.literal.is_some()).then_some(on_entry))
            .collect();
        let mut in_ssa_form = true;
        let mut define = |vreg: VReg, definition, whole: bool| {
            in_ssa_form &= definitions[vreg.index()].replace(definition).is_none() && whole;
        };
        let mut arrivals = vec![0; function.vregs.len()];
        function.params.iter().for_each(|param| arrivals[param.vreg.index()] += 1);
        let entries =
            function[Function::ENTRY].edges.iter().filter(|_| function.has_several_entries());
        let entries: Vec<BlockId> = entries.map(|edge| edge.to).collect();
        for param in &function.params {
            // What every entry has counts as defined once, before them all.
            match entries.get(param.entry).filter(|_| arrivals[param.vreg.index()] < entries.len())
            {
                Some(&entry) => define(param.vreg, Definition::From(entry, 0), true),
                None if param.entry == 0 => define(param.vreg, on_entry, true),
                None => {}
            }
        }
        for (id, block) in function.block_ids().zip(&function.blocks) {
            block.params.iter().for_each(|&param| define(param, Definition::From(id, 0), true));
            let count = original(block).count();
            for (position, inst) in original(block).enumerate() {
                for (index, result) in inst.results.iter().enumerate() {
                    let Some(result) = result.as_virtual().filter(|it| !it.constraints.also) else {
                        continue;
                    };
                    let lost = position + 1 == count
                        && block.edges.iter().any(|edge| !edge.has_result(index));
                    let definition = match lost {
                        true => Definition::OnEdges(id, index),
                        false => Definition::From(id, position + 1),
                    };
                    define(result.vreg, definition, result.bits.is_none());
                }
            }
        }
        self.note(NonSsa, !in_ssa_form);
        definitions
    }

    fn pressure(&mut self) {
        let (target, function) = (self.target, self.function);
        let mut peaks = vec![0; target.classes().len()];
        let (mut live, mut counts) = (FxHashSet::default(), FxHashMap::default());
        for block in &function.blocks {
            live.clear();
            counts.clear();
            self.block_pressure(block, &mut live, &mut counts, &mut peaks);
        }
        if peaks.iter().all(|&peak| peak <= ORDINARY_PRESSURE) {
            return;
        }
        let limited = function.limits.iter().flat_map(|&limit| target.beyond_limit(limit));
        let limited = RegUnits::of(target, limited);
        for (class, peak) in
            target.classes().zip(peaks).filter(|&(_, peak)| peak > ORDINARY_PRESSURE)
        {
            let usable = target[class].members().iter().filter(|&&reg| {
                let bits = target[reg].occupied();
                !target[reg].is_reserved()
                    && !self.reserved_bits.overlaps(bits)
                    && !limited.overlaps(bits)
            });
            let registers = usable.count();
            self.note(HighPressure, peak > registers + registers / 2);
        }
    }

    /// Raises each class's peak to the most values that `block` itself has yet to read at once.
    fn block_pressure(
        &self,
        block: &Block,
        live: &mut FxHashSet<VReg>,
        counts: &mut FxHashMap<ClassId, usize>,
        peaks: &mut [usize],
    ) {
        let args = block.edges.iter().flat_map(|edge| vregs(&edge.args)).map(|vreg| (vreg, true));
        let backwards = block.insts.iter().rev().flat_map(|inst| {
            let written = vregs(&inst.results).map(|vreg| (vreg, false));
            written.chain(vregs(&inst.inputs).map(|vreg| (vreg, true)))
        });
        let takes_room = |&(vreg, _): &(VReg, bool)| self.function[vreg].literal.is_none();
        for (vreg, read) in args.chain(backwards).filter(takes_room) {
            let class = self.function[vreg].class;
            let count = counts.entry(class).or_default();
            if read && live.insert(vreg) {
                *count += 1;
                peaks[class.index()] = peaks[class.index()].max(*count);
            } else if !read && live.remove(&vreg) {
                *count -= 1;
            }
        }
    }
}
