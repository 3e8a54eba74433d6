//! Which bits of each vreg some read may find undefined.
//!
//! A vreg is cut into parts at the ends of its slices. Each read is followed backwards, part by
//! part, to the writes that reach it. A part is undefined if that leads to the entry, to a
//! procedure's start or to an `undef`, or to a write that carries bits from something undefined.

use super::registers::NamedRegisters;
use crate::allocate::lists::Lists;
use regproof_verify::{BitRange, BlockId, Function, Inst, Known, Operand, Target, VReg};
use smallvec::SmallVec;
use std::ops::Range;

/// A set of one vreg's parts, lowest first.
type Parts = u64;

#[derive(Debug)]
pub(super) struct Undefined {
    /// For each vreg, the sorted bit positions at which a new part starts.
    cuts: Vec<SmallVec<[u32; 4]>>,
    parts: Vec<Parts>,
}

/// A read or a write of a vreg in one node of the [`Graph`].
#[derive(Clone, Copy)]
struct Access<'a> {
    vreg: VReg,
    bits: Option<BitRange>,
    node: usize,
    /// None for a read.
    source: Option<Source<'a>>,
}

/// Where a write takes its bits from.
#[derive(Clone, Copy)]
enum Source<'a> {
    Defined,
    Undefined,
    CarriedFrom(&'a [Operand]),
}

impl<'a> Source<'a> {
    fn of(inst: &'a Inst, result: usize) -> Self {
        let only = |input: usize| Self::CarriedFrom(inst.inputs.get(input..=input).unwrap_or(&[]));
        match inst.opcode.known() {
            Some(Known::Undef) => Self::Undefined,
            Some(Known::Copy) => only(result),
            Some(Known::Swap) => only(result ^ 1),
            Some(known) if known.carries_undefined() => Self::CarriedFrom(&inst.inputs),
            _ => Self::Defined,
        }
    }
}

/// The blocks, and after them a node for each edge: there the terminator's results are written,
/// then the arguments are read, then the parameters are written.
struct Graph<'a> {
    predecessors: Vec<SmallVec<[usize; 2]>>,
    /// By vreg, then node by node, then in the order in which they happen.
    accesses: Vec<Access<'a>>,
}

impl<'a> Graph<'a> {
    fn new(function: &'a Function) -> Self {
        let predecessors = vec![SmallVec::new(); function.blocks.len()];
        let mut graph =
            Self { predecessors, accesses: Vec::with_capacity(4 * function.vregs.len()) };
        for (node, block) in function.blocks.iter().enumerate() {
            let Some((terminator, body)) = block.insts.split_last() else { continue };
            for inst in body {
                graph.read(node, &inst.inputs);
                (0..inst.results.len()).for_each(|result| graph.write(node, inst, result));
            }
            graph.read(node, &terminator.inputs);
            for (number, edge) in block.edges.iter().enumerate() {
                let on_edge = graph.predecessors.len();
                graph.predecessors.push(SmallVec::from_slice(&[node]));
                graph.predecessors[edge.to.index()].push(on_edge);
                for result in (0..terminator.results.len()).filter(|&i| edge.has_result(i)) {
                    graph.write(on_edge, terminator, result);
                }
                for param in function.arrivals(Some((BlockId::new(node), number))) {
                    let (vreg, source) = (param.vreg, Some(Source::Defined));
                    graph.accesses.push(Access { vreg, bits: None, node: on_edge, source });
                }
                graph.read(on_edge, &edge.args);
                for (&vreg, arg) in function[edge.to].params.iter().zip(&edge.args) {
                    let source = Some(Source::CarriedFrom(std::slice::from_ref(arg)));
                    graph.accesses.push(Access { vreg, bits: None, node: on_edge, source });
                }
            }
        }
        let keyed: Vec<_> = graph.accesses.iter().map(|it| (it.vreg.index() as u32, *it)).collect();
        graph.accesses = Lists::group(function.vregs.len(), &keyed).into_items();
        graph
    }

    fn read(&mut self, node: usize, operands: &[Operand]) {
        for read in operands.iter().filter_map(Operand::as_virtual) {
            self.accesses.push(Access { vreg: read.vreg, bits: read.bits, node, source: None });
        }
    }

    fn write(&mut self, node: usize, inst: &'a Inst, result: usize) {
        if let Some(written) = inst.results[result].as_virtual() {
            let source = Some(Source::of(inst, result));
            self.accesses.push(Access { vreg: written.vreg, bits: written.bits, node, source });
        }
    }
}

/// What the walk of one vreg knows of a node. It is stale unless `vreg` is that vreg.
#[derive(Clone, Default)]
struct Visit {
    vreg: Option<VReg>,
    accesses: Range<usize>,
    needed_at_start: Parts,
}

/// The backward walk, with buffers that serve every vreg.
struct Walk<'a> {
    function: &'a Function,
    graph: &'a Graph<'a>,
    visits: Vec<Visit>,
    pending: Vec<(usize, Parts)>,
    /// For each write, the parts of it that reach a read.
    reaching: Vec<Parts>,
}

impl Walk<'_> {
    /// Walks `vreg`, whose accesses are `own`. Returns the parts that a read may find unwritten.
    fn run(&mut self, vreg: VReg, own: Range<usize>, cuts: &[u32], arrives: bool) -> Parts {
        let fresh = |at: usize| Visit { vreg: Some(vreg), accesses: at..at, needed_at_start: 0 };
        for index in own {
            let node = self.graph.accesses[index].node;
            if self.visits[node].vreg != Some(vreg) {
                self.visits[node] = fresh(index);
                self.pending.push((node, 0));
            }
            self.visits[node].accesses.end = index + 1;
        }
        let mut unwritten = 0;
        while let Some((node, mut needed)) = self.pending.pop() {
            let visit = &mut self.visits[node];
            if visit.vreg != Some(vreg) {
                *visit = fresh(0);
            }
            for index in visit.accesses.clone().rev() {
                let access = &self.graph.accesses[index];
                let parts = parts_of(cuts, access.bits);
                self.reaching[index] |= needed & parts;
                needed = if access.source.is_some() { needed & !parts } else { needed | parts };
            }
            needed &= !visit.needed_at_start;
            visit.needed_at_start |= needed;
            let starts_procedure = self.function.blocks.get(node).is_some_and(|b| b.procedure);
            if (starts_procedure && self.function[vreg].scratch) || (node == 0 && !arrives) {
                unwritten |= needed;
            } else if needed != 0 {
                self.pending.extend(self.graph.predecessors[node].iter().map(|&p| (p, needed)));
            }
        }
        unwritten
    }
}

/// The parts that `bits` touch. There are fewer cuts than a [`Parts`] has bits.
fn parts_of(cuts: &[u32], bits: Option<BitRange>) -> Parts {
    let (first, last) = bits.map_or((0, cuts.len()), |bits| {
        (
            cuts.partition_point(|&cut| cut <= bits.lo()),
            cuts.partition_point(|&cut| cut < bits.hi()),
        )
    });
    (Parts::MAX << first) & (Parts::MAX >> (Parts::BITS as usize - 1 - last))
}

impl Undefined {
    pub(super) fn new(target: &Target, function: &Function, registers: &NamedRegisters) -> Self {
        let graph = Graph::new(function);
        let count = function.vregs.len();
        let mut undefined = Self { cuts: vec![SmallVec::new(); count], parts: vec![0; count] };
        let mut arrives: Vec<bool> =
            function.vregs.iter().map(|vreg| vreg.counter || vreg.literal.is_some()).collect();
        function.arrivals(None).for_each(|param| arrives[param.vreg.index()] = true);
        let mut walk = Walk {
            function,
            graph: &graph,
            visits: vec![Visit::default(); graph.predecessors.len()],
            pending: Vec::new(),
            reaching: vec![0; graph.accesses.len()],
        };
        let mut start = 0;
        for own in graph.accesses.chunk_by(|a, b| a.vreg == b.vreg) {
            let (vreg, range) = (own[0].vreg, start..start + own.len());
            start = range.end;
            let width = function.vreg_width(target, vreg);
            let ends = own.iter().filter_map(|access| access.bits).flat_map(|b| [b.lo(), b.hi()]);
            let cuts = &mut undefined.cuts[vreg.index()];
            cuts.extend(ends.filter(|&end| 0 < end && end < width));
            cuts.sort_unstable();
            cuts.dedup();
            undefined.parts[vreg.index()] = if cuts.len() < Parts::BITS as usize {
                walk.run(vreg, range, cuts, arrives[vreg.index()])
            } else {
                cuts.clear();
                1
            };
        }
        undefined.carry(target, registers, &graph.accesses, &walk.reaching);
        undefined
    }

    /// Spreads undefined bits through the writes that carry them, to a fixpoint.
    fn carry(
        &mut self,
        target: &Target,
        registers: &NamedRegisters,
        accesses: &[Access],
        reaching: &[Parts],
    ) {
        // An input and its bits, then the result and its parts.
        let mut flows = Vec::new();
        for (access, &parts) in accesses.iter().zip(reaching).filter(|(_, parts)| **parts != 0) {
            let undefined = &mut self.parts[access.vreg.index()];
            let inputs = match access.source {
                Some(Source::CarriedFrom(inputs)) => inputs,
                Some(Source::Undefined) => {
                    *undefined |= parts;
                    continue;
                }
                _ => continue,
            };
            for input in inputs {
                match input {
                    Operand::Virtual(from) => {
                        flows.push((from.vreg, from.bits, access.vreg, parts))
                    }
                    Operand::Physical(reg) if registers.may_be_undefined(target, *reg) => {
                        *undefined |= parts;
                    }
                    _ => {}
                }
            }
        }
        flows.sort_by_key(|flow| flow.0);
        let vregs = (0..self.parts.len()).map(VReg::new);
        let mut pending: Vec<VReg> = vregs.filter(|&vreg| self.any(vreg, None)).collect();
        while let Some(from) = pending.pop() {
            let own = &flows[flows.partition_point(|flow| flow.0 < from)..];
            for &(_, bits, to, parts) in own.iter().take_while(|flow| flow.0 == from) {
                if self.any(from, bits) && parts & !self.parts[to.index()] != 0 {
                    self.parts[to.index()] |= parts;
                    pending.push(to);
                }
            }
        }
    }

    pub(super) fn any(&self, vreg: VReg, bits: Option<BitRange>) -> bool {
        self.parts[vreg.index()] & parts_of(&self.cuts[vreg.index()], bits) != 0
    }
}
