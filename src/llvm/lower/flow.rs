//! Blocks and edges. A machine block is cut after each instruction that can leave it: a branch,
//! an asm goto, or the call that may throw. A PHI is a copy on each edge into its block.

use super::longjmp::Resumptions;
use super::places::Spans;
use super::{Lowering, Ordering};
use crate::llvm::facts::{
    Access, Block, BlockNumber, Flags, Inst, Literal, Storage, SubIndex, Traits,
};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::Row;
use regproof_verify::pair::{Label, Place};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Graph<'a> {
    blocks: FxHashMap<BlockNumber, (&'a Block, Label)>,
    /// The edges out of the current block that have code of their own, which is yet to be added.
    edges: Vec<Edge>,
    /// The successors of the current block that an instruction has led to.
    taken: Vec<BlockNumber>,
}

struct Edge {
    label: Label,
    to: BlockNumber,
    /// The registers whose values are known on it.
    known: Vec<(Storage, i64)>,
}

impl<'a> Graph<'a> {
    pub(super) fn block(&self, number: BlockNumber) -> &'a Block {
        self.blocks[&number].0
    }

    pub(super) fn label(&self, number: BlockNumber) -> Label {
        self.blocks[&number].1
    }

    fn is_pad(&self, number: BlockNumber) -> bool {
        self.block(number).unwinder.is_some()
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn blocks(&mut self) {
        let blocks = &self.snapshot.blocks;
        let labelled = blocks.iter().map(|it| (it.number, (it, self.pair.label()))).collect();
        let graph = &mut Graph { blocks: labelled, edges: Vec::new(), taken: Vec::new() };
        let is_known =
            |block: &Block| block.successors.iter().all(|it| graph.blocks.contains_key(it));
        if blocks.is_empty() || !blocks.iter().all(is_known) {
            self.trouble.get_or_insert(super::Unsupported("an edge leads to no block".into()));
            return;
        }
        let resumptions = &self.resumptions(graph);
        self.pair.origin(0);
        self.name_entry_mask();
        for (index, block) in blocks.iter().enumerate() {
            self.block = block;
            self.pair.start(graph.label(block.number));
            graph.taken.clear();
            self.landing();
            self.rejoin();
            self.body(graph, resumptions, blocks.get(index + 1).map(|next| next.number));
            for edge in std::mem::take(&mut graph.edges) {
                self.edge_code(graph, edge);
            }
        }
        self.second_returns(graph, resumptions);
    }

    fn body(
        &mut self,
        graph: &mut Graph<'a>,
        resumptions: &Resumptions,
        next: Option<BlockNumber>,
    ) {
        let (function, block) = (self.function, self.block);
        let pads: Vec<BlockNumber> =
            block.successors.iter().copied().filter(|&it| graph.is_pad(it)).collect();
        let last = |test: fn(&Inst) -> bool| function.insts_of(block).rposition(test);
        let thrower = (!pads.is_empty())
            .then(|| {
                last(|it| it.is(Traits::CALL))
                    .or_else(|| last(|it| it.opcode.row == Row::InlineAsm))
            })
            .flatten();
        // With no call to throw, a pad is entered from the end. Merging blocks drops such edges.
        let mut throws_at_end =
            thrower.is_none() && !pads.is_empty() && last(|it| it.is(Traits::RETURN)).is_none();
        graph.taken.extend(pads.iter().filter(|_| throws_at_end));
        throws_at_end &= !self.may(Liberties::RESHAPES);
        let branch = self.analysed_branch(next);
        let mut successors = self.has_blends().then(|| block.successors.iter());
        for (position, inst) in function.insts_of(block).enumerate() {
            self.position = position;
            if let Some(successors) = successors.take_if(|_| inst.is(Traits::TERMINATOR)) {
                self.part(successors.map(|&it| graph.block(it)));
            }
            if inst.is(Traits::TERMINATOR) && std::mem::take(&mut throws_at_end) {
                self.unwind(graph, &pads);
            }
            if !inst.is(Traits::BUNDLED) {
                self.open_bundle();
            }
            if inst.opcode.row == Row::Phi
                || branch.is_some() && inst.traits.contains(Traits::BRANCH | Traits::TERMINATOR)
            {
                continue;
            }
            if self.leaves(graph, inst) {
                return;
            }
            self.long_jumps(resumptions, inst);
            if thrower == Some(position) {
                self.end_overwritten();
                self.pair.origin(inst.origin.0);
                self.unwind(graph, &pads);
            }
        }
        self.part(successors.into_iter().flatten().map(|&it| graph.block(it)));
        if throws_at_end {
            self.unwind(graph, &pads);
        }
        self.bundled.clear();
        if let Some((branch, ways)) = branch {
            return self.conditional_branch(graph, branch, ways);
        }
        let is_next = |&to: &BlockNumber| Some(to) == next && !graph.is_pad(to);
        let onward = block.successors.iter().filter(|&to| is_next(to) || !graph.taken.contains(to));
        let onward: Vec<BlockNumber> = onward.copied().collect();
        let ways: Vec<Label> =
            onward.into_iter().map(|to| self.edge(graph, to, Vec::new())).collect();
        match *ways {
            [only] => self.pair.goto(only),
            _ => {
                let end = self.pair.effect("end");
                self.pair.branch(end, &[], &ways);
            }
        }
    }

    fn unwind(&mut self, graph: &mut Graph<'a>, pads: &[BlockNumber]) {
        graph.taken.extend(pads);
        let ways = pads.iter().map(|&pad| self.edge(graph, pad, Vec::new())).collect();
        self.may_leave("unwinds", ways);
    }

    /// Goes on in a new block, unless something outside the function picks one of `ways`.
    pub(super) fn may_leave(&mut self, cause: &str, mut ways: Vec<Label>) {
        let (rest, operation) = (self.pair.label(), self.pair.effect(cause));
        ways.insert(0, rest);
        self.pair.branch(operation, &[], &ways);
        self.pair.start(rest);
    }

    /// Adds an instruction with the edges that it has. True if nothing follows it.
    fn leaves(&mut self, graph: &mut Graph<'a>, inst: &'a Inst) -> bool {
        if !inst.is(Traits::TERMINATOR) && inst.opcode.row != Row::AsmGoto {
            self.instruction(inst, None);
            return false;
        }
        if self.conditional_tail_call(inst).or_else(|| self.branch_on_mask(graph, inst)).is_some() {
            return false;
        }
        let ends = inst.is(Traits::BARRIER)
            && !inst.is(Traits::PREDICATED)
            && inst.opcode.row != Row::AsmGoto;
        let mut targets = self.targets(graph, inst);
        let is_jump = ends
            && inst.is(Traits::BRANCH)
            && !inst.is(Traits::INDIRECT_BRANCH)
            && targets.len() == 1;
        if is_jump && inst.accesses().all(|(_, it)| it.is(Flags::IMPLICIT)) {
            let to = self.edge(graph, targets[0], Vec::new());
            self.pair.origin(inst.origin.0);
            self.pair.goto(to);
            return true;
        }
        let is_left = |to: &&BlockNumber| !graph.taken.contains(to) && !targets.contains(to);
        let others: Vec<BlockNumber> =
            self.block.successors.iter().filter(|it| ends && is_left(it)).copied().collect();
        targets.extend(others);
        graph.taken.extend(&targets);
        let way = (!targets.is_empty()).then(|| self.pair.variable(32));
        self.instruction(inst, way);
        if inst.opcode.row == Row::AsmGoto {
            self.end_overwritten();
        }
        let Some(way) = way else {
            let end = self.pair.effect("end");
            ends.then(|| self.pair.branch(end, &[], &[]));
            return ends;
        };
        self.save_for_second_return(inst);
        let rest = (!ends).then(|| self.pair.label());
        let ways: Vec<Label> =
            targets.into_iter().map(|to| self.edge(graph, to, Vec::new())).chain(rest).collect();
        let choice = self.pair.effect("way");
        self.pair.branch(choice, &[way], &ways);
        rest.inspect(|&rest| self.pair.start(rest)).is_none()
    }

    /// The successors that `inst` names, or that its jump table has.
    fn targets(&self, graph: &Graph, inst: &Inst) -> Vec<BlockNumber> {
        let successors = &self.block.successors;
        let named = inst
            .literals()
            .filter_map(|it| if let Literal::Block(to) = it { Some(to) } else { None });
        let mut targets: Vec<BlockNumber> = named.filter(|to| successors.contains(to)).collect();
        // Up to LLVM 15, an asm goto names the addresses of its targets.
        let is_address = |it| matches!(it, Literal::Symbol(it) if self.function[it].text.contains("blockaddress"));
        if inst.opcode.row == Row::AsmGoto && targets.is_empty() && inst.literals().any(is_address)
        {
            targets.extend(successors.iter().filter(|&&to| graph.block(to).is_asm_target));
        }
        // Thumb's branch through a table is not marked as indirect.
        let is_table =
            |it| matches!(it, Literal::Symbol(it) if self.function[it].jump_table.is_some());
        let is_indirect = inst.is(Traits::INDIRECT_BRANCH)
            || inst.is(Traits::BRANCH) && inst.literals().any(is_table);
        if is_indirect && targets.is_empty() {
            let successors: FxHashSet<&BlockNumber> = successors.iter().collect();
            let literals = self.function.insts_of(self.block).rev().flat_map(Inst::literals);
            let named = literals.filter_map(|it| {
                if let Literal::Symbol(it) = it { self.function[it].jump_table } else { None }
            });
            let tables = &self.snapshot.jump_tables;
            let fits = |table: &&Vec<BlockNumber>| {
                !table.is_empty() && table.iter().all(|to| successors.contains(to))
            };
            let widest = || {
                tables
                    .iter()
                    .filter(fits)
                    .rev()
                    .max_by_key(|it| it.iter().collect::<FxHashSet<_>>().len())
            };
            targets.extend(
                named
                    .filter_map(|it| tables.get(it))
                    .find(fits)
                    .or_else(widest)
                    .into_iter()
                    .flatten(),
            );
        }
        targets
    }

    pub(super) fn taken_edge(&mut self, graph: &mut Graph<'a>, to: BlockNumber) -> Label {
        graph.taken.push(to);
        self.edge(graph, to, Vec::new())
    }

    /// Where the edge from the current block to `to` starts.
    pub(super) fn edge(
        &mut self,
        graph: &mut Graph<'a>,
        to: BlockNumber,
        known: Vec<(Storage, i64)>,
    ) -> Label {
        let has_phi = self
            .function
            .insts_of(graph.block(to))
            .next()
            .is_some_and(|it| it.opcode.row == Row::Phi);
        if !has_phi && known.is_empty() {
            return graph.label(to);
        }
        if let Some(edge) = graph.edges.iter().find(|it| it.to == to && it.known == known) {
            return edge.label;
        }
        let label = self.pair.label();
        graph.edges.push(Edge { label, to, known });
        label
    }

    fn edge_code(&mut self, graph: &Graph<'a>, Edge { label, to, known }: Edge) {
        self.pair.start(label);
        self.bundled.clear();
        for (storage, value) in known {
            let register = self.spans(storage);
            let value = self.number(value, super::places::width(&register));
            self.assign(&register, &value);
        }
        let (mut results, mut inputs): (Vec<Place>, Vec<Place>) = Default::default();
        let from = Some(Literal::Block(self.block.number));
        for phi in
            self.function.insts_of(graph.block(to)).take_while(|it| it.opcode.row == Row::Phi)
        {
            if self.is_vector_phi(phi) {
                continue;
            }
            let source = (1..phi.operands.len()).step_by(2).find(|&at| phi.literal(at + 1) == from);
            let Some((result, source)) = phi.access(0).zip(source.and_then(|at| phi.access(at)))
            else {
                self.unsupported(phi, "lacks an input for this block");
                continue;
            };
            let (result, value) = (self.spans(result.storage), self.read(source));
            let value = self.fitted(value, super::places::width(&result));
            self.pair.origin(phi.origin.0);
            results.push(self.place(&result));
            inputs.push(self.place(&value));
        }
        if !results.is_empty() {
            self.pair.copy(&results, &inputs);
        }
        self.pair.goto(graph.label(to));
    }

    /// The instructions of a bundle all read before any of them writes, unless a use says otherwise.
    fn open_bundle(&mut self) {
        self.bundled.clear();
        let rest = &self.block.insts[self.position..];
        let count =
            1 + rest[1..].iter().take_while(|&&id| self.function[id].is(Traits::BUNDLED)).count();
        let mut written = Spans::new();
        for inst in rest[..count].iter().map(|&id| &self.function[id]).filter(|_| count > 1) {
            for (_, read) in inst
                .accesses()
                .filter(|(_, it)| it.is_use() && !it.is(Flags::INTERNAL | Flags::UNDEF))
            {
                let spans = self.spans(read.storage);
                if super::places::overlap(&written, &spans)
                    && self.bundled.iter().all(|it| it.0 != read.storage)
                {
                    let saved = self.saved(&spans);
                    self.bundled.push((read.storage, saved));
                }
            }
            for (_, result) in inst.accesses().filter(|(_, it)| it.is_def()) {
                written.extend(self.spans(result.storage));
            }
        }
    }

    /// LLVM's liveness has every edge leave from the end of its block. So a vreg that the rest of
    /// the block overwrites unread is dead on an edge from the current instruction too.
    fn end_overwritten(&mut self) {
        let starts_anew = |it: &Access| {
            it.is_def()
                && (it.is(Flags::UNDEF)
                    || matches!(it.storage, Storage::Virtual { part: SubIndex::WHOLE, .. }))
        };
        let mut seen = FxHashSet::default();
        for inst in self.function.insts_of(self.block).skip(self.position + 1) {
            let vregs = inst.accesses().filter_map(|(_, it)| Some((it.vreg()?, it)));
            seen.extend(vregs.clone().filter(|(_, it)| !starts_anew(it)).map(|it| it.0));
            for (_, fresh) in vregs.filter(|(number, _)| seen.insert(*number)) {
                let vreg = self.whole_vreg(fresh.storage);
                self.undefine(&vreg);
            }
        }
    }

    /// The unwinder leaves new values in some registers of a landing pad.
    fn landing(&mut self) {
        let Some(unwinder) = &self.block.unwinder else { return };
        let first = self.function.insts_of(self.block).find(|it| it.opcode.row != Row::Phi);
        if let Some(first) = first {
            self.pair.origin(first.origin.0);
            self.note_ordering(first, Ordering::Barrier);
        }
        let lost =
            unwinder.preserved.map(|mask| self.places.lost(mask).clone()).unwrap_or_default();
        self.undefine(&lost);
        let results: Vec<Spans> =
            unwinder.results.iter().map(|&reg| self.spans(Storage::Physical(reg))).collect();
        let results: Vec<Place> = results.iter().map(|spans| self.place(spans)).collect();
        let landing = self.pair.effect("landing");
        self.pair.event(landing, &results, &[]);
    }
}
