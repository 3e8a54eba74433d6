//! One instruction: it reads its inputs, then loses its clobbers, then writes its results.

use super::{Clauses, Known, Location, Opcode, Operand, SourcePos, VirtualOperand};
use std::sync::Arc;

/// What the allocator did with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It is in both programs.
    Kept,
    /// `+`: only the allocated program has it.
    Inserted,
    /// `-`: only the original has it.
    Removed,
}

/// An instruction. A terminator's successors are in its [`Block`](super::Block).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inst {
    /// Where its text starts.
    pub pos: SourcePos,
    /// Kept, inserted or removed.
    pub status: Status,
    /// What it does.
    pub opcode: Opcode,
    /// What it writes.
    pub results: Vec<Operand>,
    /// What it reads.
    pub inputs: Vec<Operand>,
    /// What it leaves undefined.
    pub clobbers: Vec<Location>,
    /// Whether the collector may run in it, between its clobbers and its results.
    pub safepoint: bool,
    /// The stack map that the allocator gave a safepoint: where the collector finds references.
    pub roots: Vec<Location>,
    pub(crate) clauses: Option<Box<Clauses>>,
}

impl Inst {
    /// An instruction of the original.
    #[inline]
    pub fn new(opcode: impl Into<Opcode>, results: Vec<Operand>, inputs: Vec<Operand>) -> Self {
        Self {
            pos: SourcePos::default(),
            status: Status::Kept,
            opcode: opcode.into(),
            results,
            inputs,
            clobbers: Vec::new(),
            safepoint: false,
            roots: Vec::new(),
            clauses: None,
        }
    }

    /// An instruction that an allocator adds, on bare locations and constants.
    #[inline]
    pub fn inserted(
        opcode: impl Into<Opcode>,
        results: Vec<Operand>,
        inputs: Vec<Operand>,
    ) -> Self {
        Self { status: Status::Inserted, ..Self::new(opcode, results, inputs) }
    }

    /// `+ to = copy from`: a move, a spill or a reload.
    #[inline]
    pub fn inserted_copy(to: Location, from: Location) -> Self {
        Self::inserted(Known::Copy, vec![to.into()], vec![from.into()])
    }

    /// Its rarer clauses. Most instructions have none.
    #[inline]
    pub fn clauses(&self) -> &Clauses {
        self.clauses.as_deref().unwrap_or(Clauses::NONE)
    }

    /// As [`clauses`](Self::clauses), to change them.
    pub fn clauses_mut(&mut self) -> &mut Clauses {
        self.clauses.get_or_insert_default()
    }

    /// Whether it has any of those.
    #[inline]
    pub fn has_clauses(&self) -> bool {
        self.clauses.as_deref().is_some_and(|clauses| clauses != Clauses::NONE)
    }

    /// The only regions of memory that it writes; None if it may write any.
    pub fn written_regions(&self) -> Option<&[Arc<str>]> {
        match &self.opcode {
            _ if self.clauses().writes.is_some() => self.clauses().writes.as_deref(),
            _ if self.clauses().touches.is_some() => self.clauses().touches.as_deref(),
            Opcode::Effect(name) if !matches!(&**name, "jump" | "br" | "switch") => None,
            _ => Some(&[]),
        }
    }

    /// Whether it is `x ^ x` or `x - x` of one vreg, which is zero even if that is undefined.
    pub fn cancels_itself(&self) -> bool {
        let [Operand::Virtual(a), Operand::Virtual(b)] = &self.inputs[..] else { return false };
        let lo = |it: &VirtualOperand| it.bits.map_or(0, |bits| bits.lo());
        matches!(self.opcode.known(), Some(Known::Xor | Known::Sub))
            && (a.vreg, lo(a)) == (b.vreg, lo(b))
    }

    /// The results, then the inputs.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.results.iter().chain(&self.inputs)
    }

    /// The results, then the inputs.
    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        self.results.iter_mut().chain(&mut self.inputs)
    }

    /// Each location that the allocator chose: those of the operands, then the stack map's.
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let operands = self.results.iter_mut().chain(&mut self.inputs);
        let operands = operands.flat_map(Operand::or_folded_inputs);
        let derived = self.clauses.iter_mut().flat_map(|clauses| &mut clauses.derived);
        let derived = derived.flat_map(|root| [&mut root.pointer, &mut root.base]);
        operands.filter_map(Operand::location_mut).chain(&mut self.roots).chain(derived)
    }

    /// The same instruction, with each of the [exchanged](Clauses::exchanged) inputs at its own place.
    pub(crate) fn unexchanged(&self) -> Self {
        let mut inst = self.clone();
        inst.clauses_mut().exchanged = false;
        for (to, from) in self.clauses().commutes.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            let place = self.inputs[usize::from(from)].as_virtual().and_then(|it| it.at.clone());
            inst.inputs[usize::from(to)]
                .as_virtual_mut()
                .into_iter()
                .for_each(|it| it.at.clone_from(&place));
        }
        inst
    }

    /// Each location that may be reached through a register: those of the operands, and the clobbers
    /// of inserted code, among which are the bytes that a pop gives up.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = Location> {
        let clobbers = if self.status == Status::Inserted { &self.clobbers[..] } else { &[] };
        self.operands().filter_map(Operand::location).chain(clobbers.iter().copied())
    }

    /// Each location that the collector changes: the roots, then the derived pointers.
    pub(crate) fn stack_map(&self) -> impl Iterator<Item = Location> {
        self.roots.iter().copied().chain(self.clauses().derived.iter().map(|root| root.pointer))
    }

    /// The results without the [second places](super::Constraints::also) at their end.
    pub(crate) fn first_results(&self) -> &[Operand] {
        let is_first = |it: &Operand| it.as_virtual().is_none_or(|it| !it.constraints.also);
        &self.results[..self.results.iter().rposition(is_first).map_or(0, |last| last + 1)]
    }

    /// For each second place among the results, the index of the result that it repeats.
    pub(crate) fn repeated_results(&self) -> impl Iterator<Item = Option<usize>> {
        let bits = |it: &Operand| it.as_virtual().map(|it| (it.vreg, it.bits));
        let first = self.first_results();
        let second = self.results[first.len()..].iter();
        second.map(move |again| first.iter().position(|result| bits(result) == bits(again)))
    }

    /// In a `copy` or a `swap`, the index on the other side that goes with `index` on either.
    pub(crate) fn partner(&self, index: usize) -> Option<usize> {
        match self.opcode.known()? {
            Known::Copy => Some(index),
            Known::Swap => Some(index ^ 1),
            _ => None,
        }
    }
}
