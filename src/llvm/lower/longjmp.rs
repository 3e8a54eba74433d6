//! Calls that return twice. From any call that a `setjmp` dominates, the run may come back to it,
//! with the registers and vregs as they were there, and the spill slots as they are now.

use super::Lowering;
use super::flow::Graph;
use super::places::{Span, Spans};
use crate::llvm::facts::{BlockNumber, Inst, Literal, Origin, Traits};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::Row;
use regproof_verify::pair::{Label, Place};
use rustc_hash::FxHashSet;

pub(super) struct Resumption<'a> {
    setjmp: &'a Inst,
    /// Its block, and its position there.
    at: (BlockNumber, usize),
    dominated: FxHashSet<BlockNumber>,
    /// Where `longjmp` leads, and where the first return goes on.
    labels: [Label; 2],
}

pub(super) type Resumptions<'a> = Vec<Resumption<'a>>;

/// For each `setjmp` of the current program: what it saves, and where.
pub(super) type Saved = rustc_hash::FxHashMap<Origin, [Vec<Place>; 2]>;

impl<'a> Lowering<'a> {
    /// Only a pass that assigns spill slots can go wrong by a second return.
    pub(super) fn resumptions(&mut self, graph: &Graph<'a>) -> Resumptions<'a> {
        let mut found = Resumptions::new();
        self.saved_by.clear();
        let blocks = if self.may(Liberties::SPILLS) { &self.snapshot.blocks[..] } else { &[] };
        for block in blocks {
            let returns_twice = |(_, it): &(usize, &Inst)| {
                it.is(Traits::RETURNS_TWICE) || it.opcode.row == Row::SetJump
            };
            for (position, setjmp) in
                self.function.insts_of(block).enumerate().filter(returns_twice)
            {
                let (mut bypassed, mut pending) =
                    (FxHashSet::from_iter([block.number]), vec![blocks[0].number]);
                while let Some(number) = pending.pop() {
                    if bypassed.insert(number) {
                        pending.extend(&graph.block(number).successors);
                    }
                }
                let dominated =
                    blocks.iter().map(|it| it.number).filter(|it| !bypassed.contains(it)).collect();
                let labels = [self.pair.label(), self.pair.label()];
                found.push(Resumption { setjmp, at: (block.number, position), dominated, labels });
                let registers = self.every_register();
                let shadows = registers.iter().map(|it| self.pair.variable(it.len)).collect();
                let registers = registers.iter().map(|&it| self.place(&[it])).collect();
                self.saved_by.insert(setjmp.origin, [registers, shadows]);
            }
        }
        found
    }

    fn every_register(&mut self) -> Spans {
        let (mut spans, mut seen) = (self.places.volatile(), FxHashSet::<Span>::default());
        let accesses = self.function.code(self.snapshot).flat_map(|(_, inst)| inst.accesses());
        for (_, access) in accesses.filter(|(_, it)| it.vreg().is_some()) {
            spans.extend(self.whole_vreg(access.storage).into_iter().filter(|&it| seen.insert(it)));
        }
        spans
    }

    pub(super) fn save_for_second_return(&mut self, inst: &Inst) {
        if let Some([registers, shadows]) = self.saved_by.get(&inst.origin) {
            self.pair.copy(shadows, registers);
        }
    }

    /// Follows each instruction that is no terminator.
    pub(super) fn long_jumps(&mut self, resumptions: &Resumptions, inst: &Inst) {
        if resumptions.is_empty() || !inst.is(Traits::CALL) {
            return;
        }
        let here = (self.block.number, self.position);
        if let Some(own) = resumptions.iter().find(|it| it.at == here) {
            self.save_for_second_return(inst);
            return self.pair.start(own.labels[1]);
        }
        let is_after = |it: &&Resumption| {
            it.dominated.contains(&here.0) || it.at.0 == here.0 && it.at.1 < here.1
        };
        let ways: Vec<Label> = resumptions.iter().filter(is_after).map(|it| it.labels[0]).collect();
        if !ways.is_empty() {
            self.may_leave("longjmp", ways);
        }
    }

    pub(super) fn second_returns(&mut self, graph: &Graph<'a>, resumptions: &Resumptions) {
        for &Resumption { setjmp, labels: [second, first], .. } in resumptions {
            self.pair.origin(setjmp.origin.0);
            self.pair.start(second);
            let [registers, shadows] = &self.saved_by[&setjmp.origin];
            self.pair.copy(registers, shadows);
            let is_result = |it: &crate::llvm::facts::Access| {
                it.is_def()
                    && it.physical().is_some_and(|reg| !self.places.register(reg).is_reserved)
            };
            let results: Vec<_> =
                setjmp.accesses().map(|it| it.1).filter(|it| is_result(it)).collect();
            for result in results {
                let spans = self.spans(result.storage);
                let (returns, result) = (self.pair.effect("returns again"), self.place(&spans));
                self.pair.event(returns, &[result], &[]);
            }
            let named = setjmp
                .literals()
                .find_map(|it| if let Literal::Block(to) = it { Some(to) } else { None });
            self.pair.goto(named.map_or(first, |to| graph.label(to)));
        }
    }
}
