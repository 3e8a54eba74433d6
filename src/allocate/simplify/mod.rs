//! Rewrites a function into one whose instructions ask only for places, and a listing of that back.
//!
//! | the original has | the cores see |
//! | --- | --- |
//! | a literal | an `imm` just before its use |
//! | an ignored input | an `undef` just before its use |
//! | two inputs in one place | one of them |
//! | inputs that commute | the one with fewer reads in the tied position |
//! | a load | another just before a later use, or its address as inputs of that use |
//! | a derived pointer | its base as a late input of each safepoint that it lives through |
//!
//! Invariant: vregs, blocks and edges keep their numbers, and so do results and inputs.

mod loads;
mod restore;

use super::problem::{Phase, Pos, Problem};
use crate::{Refusal, Stats, Values};
use loads::Loads;
use regproof_verify::{
    Block, ClassId, Constant, Function, Inst, Known, Opcode, Operand, Target, VReg, VRegInfo,
    VirtualOperand,
};

/// Whether the cores can take `function` as it is.
pub(super) fn is_plain(function: &Function) -> bool {
    !function.vregs.iter().any(|vreg| vreg.literal.is_some() || vreg.derived_from.is_some())
        && !function.insts().any(|(_, inst)| inst.has_clauses() || inst.cancels_itself())
}

/// Where an input of the original finds its place, if not at its own index.
enum Source {
    Input(usize),
    /// It is the load at this position in the block, whose vreg inputs are those from `first` on.
    Folded {
        load: usize,
        first: usize,
    },
}

/// What an instruction of the simplified function stands for.
enum Origin {
    /// Nothing: it is inserted code, unless the core removes it.
    Added,
    /// The original's at this position in the block.
    Own { position: usize, sources: Vec<(usize, Source)> },
}

pub(super) struct Simplified {
    pub(super) function: Function,
    /// By block and instruction.
    origins: Vec<Vec<Origin>>,
}

impl Simplified {
    /// Unless it may `optimise`, it does only what a right listing needs.
    pub(super) fn new(
        target: &Target,
        original: &Function,
        optimise: bool,
        stats: &mut Stats,
    ) -> Result<Self, Refusal> {
        let mut function = original.clone();
        function.vregs.iter_mut().for_each(|vreg| (vreg.literal, vreg.pos) = Default::default());
        let mut rewriter = Rewriter {
            target,
            original,
            values: Values::new(target, original),
            reads: read_counts(original),
            optimise,
            stats,
            vregs: &mut function.vregs,
            code: Vec::new(),
        };
        let mut origins = Vec::new();
        for (block, simple) in original.blocks.iter().zip(&mut function.blocks) {
            rewriter.block(block, simple)?;
            let (insts, own) = rewriter.code.drain(..).unzip();
            simple.insts = insts;
            origins.push(own);
        }
        let mut simplified = Self { function, origins };
        simplified.drop_unread_loads(optimise);
        simplified.keep_bases_alive(target)?;
        Ok(simplified)
    }

    fn drop_unread_loads(&mut self, optimise: bool) {
        let reads = read_counts(&self.function);
        for (block, origins) in self.function.blocks.iter_mut().zip(&mut self.origins) {
            let last = block.insts.len() - 1;
            let is_read =
                |result: &Operand| result.as_virtual().is_none_or(|it| reads[it.vreg.index()] > 0);
            let stays = |&(index, (ref inst, _)): &(usize, (Inst, Origin))| {
                let is_load = optimise
                    && index < last
                    && inst.opcode.is_pure()
                    && !inst.clauses().reads.is_empty();
                !is_load || !inst.clobbers.is_empty() || inst.results.iter().any(is_read)
            };
            let all = std::mem::take(&mut block.insts).into_iter().zip(std::mem::take(origins));
            (block.insts, *origins) = all.enumerate().filter(stays).map(|(_, it)| it).unzip();
        }
    }

    fn keep_bases_alive(&mut self, target: &Target) -> Result<(), Refusal> {
        let function = &self.function;
        let vregs = (0..function.vregs.len()).map(VReg::new);
        let derived: Vec<_> =
            vregs.filter_map(|it| Some((it, function[it].derived_from?))).collect();
        if derived.is_empty() {
            return Ok(());
        }
        let (problem, mut needed) = (Problem::new(target, function)?, Vec::new());
        for (site, _) in function.insts().filter(|(_, inst)| inst.safepoint) {
            let during = Pos::new(problem[site.block].insts.start + site.index, Phase::Clobber);
            let live = derived.iter().filter(|&&(vreg, _)| problem.is_live(vreg.into(), during));
            needed.extend(live.map(|&(_, base)| (site, base)));
        }
        needed.sort_unstable();
        needed.dedup();
        for (site, base) in needed {
            let mut input = VirtualOperand::new(base);
            (input.constraints.late, input.constraints.any) =
                (true, !self.function[base].stays_in_registers());
            self.function[site].inputs.push(input.into());
        }
        Ok(())
    }
}

fn read_counts(function: &Function) -> Vec<u32> {
    let mut counts = vec![0; function.vregs.len()];
    let args = function.blocks.iter().flat_map(|block| &block.edges).flat_map(|edge| &edge.args);
    let reads = function.insts().flat_map(|(_, inst)| &inst.inputs).chain(args);
    reads.filter_map(Operand::as_virtual).for_each(|read| counts[read.vreg.index()] += 1);
    counts
}

struct Rewriter<'a> {
    target: &'a Target,
    original: &'a Function,
    values: Values<'a>,
    reads: Vec<u32>,
    optimise: bool,
    stats: &'a mut Stats,
    vregs: &'a mut Vec<VRegInfo>,
    /// The block being written.
    code: Vec<(Inst, Origin)>,
}

impl Rewriter<'_> {
    fn block(&mut self, block: &Block, simple: &mut Block) -> Result<(), Refusal> {
        let mut loads = Loads::default();
        for (position, mut inst) in std::mem::take(&mut simple.insts).into_iter().enumerate() {
            let mut sources = self.share_places(&mut inst)?;
            if self.optimise && sources.is_empty() {
                self.reuse_loads(&loads, block, position, &mut inst, &mut sources);
            }
            // With an input gone, nothing may reason from the opcode or run it again.
            if !sources.is_empty() && inst.opcode.is_pure() {
                inst.opcode = Opcode::Effect(inst.opcode.name().into());
            } else if self.optimise && sources.is_empty() {
                sources = self.commute(&mut inst);
            }
            for index in 0..inst.inputs.len() {
                let is_ignored = inst.clauses().is_ignored(index);
                self.define_nearby(&mut inst.inputs[index], is_ignored);
            }
            if position + 1 == block.insts.len() {
                let args = simple.edges.iter_mut().flat_map(|edge| &mut edge.args);
                args.for_each(|arg| self.define_nearby(arg, false));
            }
            loads.step(self, block, position);
            self.code.push((inst, Origin::Own { position, sources }));
        }
        Ok(())
    }

    /// Adds an instruction whose one result is a new vreg of `class`.
    fn add(&mut self, class: ClassId, mut inst: Inst) -> VReg {
        let vreg = VReg::new(self.vregs.len());
        self.vregs.push(VRegInfo::new(format!("added.{}", vreg.index()), class));
        inst.results = vec![vreg.into()];
        self.code.push((inst, Origin::Added));
        vreg
    }

    fn define_nearby(&mut self, input: &mut Operand, is_ignored: bool) {
        let Some(input) = input.as_virtual_mut() else { return };
        let Some(info) = self.original.vregs.get(input.vreg.index()) else { return };
        let (event, opcode, inputs) = match info.literal.as_deref() {
            Some(constant) => ("literal", Known::Imm, vec![constant.clone().into()]),
            None if is_ignored
                && self.optimise
                && input.bits.is_none()
                && !info.stays_in_registers() =>
            {
                ("ignored-input", Known::Undef, Vec::new())
            }
            None => return,
        };
        self.stats.count(event);
        input.vreg = self.add(info.class, Inst::new(opcode, Vec::new(), inputs));
    }

    fn share_places(&mut self, inst: &mut Inst) -> Result<Vec<(usize, Source)>, Refusal> {
        let cancelling = self.values.cancels_undefined(inst).then_some((0, 1));
        let mut pairs: Vec<_> = inst.clauses().same.iter().copied().chain(cancelling).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let mut sources = Vec::new();
        for (kept, dropped) in pairs {
            let mut results: Vec<_> =
                inst.results.iter_mut().filter_map(Operand::as_virtual_mut).collect();
            let ties = results
                .iter()
                .filter(|it| it.constraints.tied.is_some_and(|it| it == kept || it == dropped));
            let ties: usize = ties.map(|it| 1 + usize::from(it.constraints.early)).sum();
            let [first, second] = [kept, dropped].map(usize::from);
            if ties > 1 || inst.inputs[first] != inst.inputs[second] {
                return Err(Refusal::unsupported(
                    "two inputs share a place, and ask for different things",
                ));
            }
            let moved = results.iter_mut().filter(|it| it.constraints.tied == Some(dropped));
            moved.for_each(|result| result.constraints.tied = Some(kept));
            // The one that stays must hold the value if either needs it.
            if !inst.clauses().is_ignored(second) {
                inst.clauses_mut().ignores.retain(|&index| index != kept);
            }
            self.stats.count("shared-place");
            inst.inputs[second] = Constant::from(0).into();
            sources.push((second, Source::Input(first)));
        }
        Ok(sources)
    }

    /// A tied input that lives on costs a copy, and one with more reads is the likelier to.
    fn commute(&mut self, inst: &mut Inst) -> Vec<(usize, Source)> {
        let Some((a, b)) = inst.clauses().commutes else { return Vec::new() };
        let (tied, other) = match [a, b].map(|index| is_tied_to(inst, index.into())) {
            [true, false] => (a.into(), b.into()),
            [false, true] => (b.into(), a.into()),
            _ => return Vec::new(),
        };
        let reads = |index: usize| {
            let input = inst.inputs[index].as_virtual().filter(|it| it.bits.is_none())?;
            let is_free = !self.vregs[input.vreg.index()].stays_in_registers();
            is_free.then(|| self.reads.get(input.vreg.index()).copied().unwrap_or(1))
        };
        if reads(tied).zip(reads(other)).is_none_or(|(tied, other)| tied <= other) {
            return Vec::new();
        }
        if let Ok([Operand::Virtual(tied), Operand::Virtual(other)]) =
            inst.inputs.get_disjoint_mut([tied, other])
        {
            std::mem::swap(&mut tied.vreg, &mut other.vreg);
        }
        self.stats.count("commuted");
        vec![(tied, Source::Input(other)), (other, Source::Input(tied))]
    }
}

fn is_tied_to(inst: &Inst, input: usize) -> bool {
    let mut ties = inst.results.iter().filter_map(|result| result.as_virtual()?.constraints.tied);
    ties.any(|index| usize::from(index) == input)
}
