//! Finds where a vreg that may not be spilled gets its value back from the frame.
//!
//! Inserted code names no vregs, so each read of such a vreg is traced backwards: its bits through
//! the machine's moves, and its name through the original's copies and block arguments. A load
//! that is met under a name which may not be spilled, and which has a value there, is a reload.
//!
//! A trace ends where its register is given something new, so the work is that of the live ranges.

use super::Broken;
use crate::graph::Graph;
use crate::target::span::{self, Span, SpanSet};
use crate::{Edge, Function, Inst, Known, Location, Operand, Site, Status, Target, VReg};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The reload on the lowest line.
pub(super) fn first_reload(
    target: &Target,
    function: &Function,
    graph: &Graph,
) -> Option<(Site, Broken)> {
    function.vregs.iter().find(|vreg| vreg.stays_in_registers())?;
    let (seen, pending, loads) = Default::default();
    let mut tracer = Tracer { target, function, graph, seen, pending, loads, found_value: false };
    for (site, inst) in function.insts() {
        for read in inst.inputs.iter().filter_map(Operand::as_virtual) {
            let at = read.location().filter(|_| function[read.vreg].stays_in_registers());
            for span in
                at.filter(|at| !at.is_frame()).into_iter().flat_map(|at| target.occupied(at))
            {
                tracer.follow(site, read.vreg, Some(span));
            }
        }
    }
    tracer.run();
    let mut loads = std::mem::take(&mut tracer.loads);
    loads.sort_unstable_by_key(|&(site, vreg)| (function[site].pos, site, vreg));
    let (site, vreg) = loads.into_iter().find(|&(site, vreg)| {
        tracer.follow(site, vreg, None);
        tracer.run();
        tracer.found_value
    })?;
    let message = format!("this reloads %{}, which may not be spilled", function[vreg].name);
    Some((site, ("no-spill", message)))
}

/// Just before a site, a vreg is in these bits of a register. Without bits, the question is only
/// whether it has a value there.
type Trace = (Site, VReg, Option<Span>);

struct Tracer<'a> {
    target: &'a Target,
    function: &'a Function,
    graph: &'a Graph,
    seen: FxHashSet<Trace>,
    pending: Vec<Trace>,
    loads: Vec<(Site, VReg)>,
    found_value: bool,
}

impl Tracer<'_> {
    fn follow(&mut self, site: Site, vreg: VReg, bits: Option<Span>) {
        if self.seen.insert((site, vreg, bits)) {
            self.pending.push((site, vreg, bits));
        }
    }

    fn run(&mut self) {
        let Self { target, function, .. } = *self;
        while let Some((site, vreg, bits)) = self.pending.pop() {
            let block = &function[site.block];
            let edge = site.edge.map(|number| &block.edges[number]);
            let concerns = |inst: &Inst| {
                inst.operands()
                    .any(|operand| operand.as_virtual().is_some_and(|it| it.vreg == vreg))
                    || bits.is_some_and(|bits| {
                        writes(target, inst)
                            .any(|at| target.units_written(at).iter().any(|it| it.overlaps(bits)))
                    })
            };
            let earlier = &edge.map_or(&block.insts, |edge| &edge.code)[..site.index];
            if let Some(index) = earlier.iter().rposition(concerns) {
                self.step(Site { index, ..site }, vreg, bits, None);
            } else if let Some(number) = site.edge {
                self.found_value |= bits.is_none()
                    && function.arrivals(Some((site.block, number))).any(|it| it.vreg == vreg);
                self.step(Site::new(site.block, None, block.insts.len() - 1), vreg, bits, edge);
            } else if !(block.procedure && function[vreg].scratch) {
                self.leave_block(site, vreg, bits);
            }
        }
    }

    /// Goes on from the top of a block into the edges that lead to it.
    fn leave_block(&mut self, Site { block, .. }: Site, vreg: VReg, bits: Option<Span>) {
        let function = self.function;
        let param = function[block].params.iter().position(|&param| param == vreg);
        let arrives =
            || function[vreg].counter || function.arrivals(None).any(|it| it.vreg == vreg);
        self.found_value |=
            bits.is_none() && (param.is_some() || block == Function::ENTRY && arrives());
        for &(from, number) in self.graph.predecessors(block) {
            let edge = &function[from].edges[number];
            if let Some(vreg) =
                param.map_or(Some(vreg), |at| Some(edge.args[at].as_virtual()?.vreg))
            {
                self.follow(Site::new(from, Some(number), edge.code.len()), vreg, bits);
            }
        }
    }

    /// Goes back over one instruction; over a terminator, from `edge`.
    fn step(&mut self, site: Site, mut vreg: VReg, bits: Option<Span>, edge: Option<&Edge>) {
        let (target, inst) = (self.target, &self.function[site]);
        let results = inst
            .results
            .iter()
            .enumerate()
            .filter(|&(index, _)| edge.is_none_or(|it| it.has_result(index)));
        let carries = inst.opcode.known().is_some_and(Known::carries_undefined);
        let written_name = vreg;
        let renames = carries && inst.opcode.known() != Some(Known::Insert);
        let mut own = results.clone().filter_map(|(index, it)| Some((index, it.as_virtual()?)));
        if let Some((index, result)) = own.find(|(_, result)| result.vreg == vreg) {
            self.found_value |= bits.is_none() && inst.opcode.known() != Some(Known::Undef);
            if result.bits.is_none() {
                let source = inst.inputs.get(inst.partner(index).unwrap_or(0)).filter(|_| renames);
                let Some(source) = source.and_then(Operand::as_virtual) else { return };
                vreg = source.vreg;
            }
        }
        let Some(bits) = bits.filter(|_| inst.status != Status::Removed) else {
            return self.follow(site, vreg, bits);
        };
        let written: SpanSet = match edge.is_some_and(|edge| edge.unwind) {
            true => inst.clobbers.iter().flat_map(|&at| target.written(at)).collect(),
            false => writes(target, inst).flat_map(|at| target.written(at)).collect(),
        };
        written
            .removed_from(&[bits])
            .into_iter()
            .for_each(|rest| self.follow(site, vreg, Some(rest)));
        // What the original writes to a part of the vreg is new there.
        let is_part = |result: &Operand| {
            result.as_virtual().is_some_and(|it| it.vreg == written_name && it.bits.is_some())
        };
        let moved = results
            .filter(|(_, result)| carries && !is_part(result) || inst.status == Status::Inserted);
        for (index, result) in moved {
            let mut below = 0;
            for span in result.held_in(target).into_iter().flat_map(|at| target.spans(at)) {
                if let Some(common) = span.intersection(bits) {
                    let lo = below + (common.start() - span.start()) as u32;
                    self.enter_inputs(site, vreg, index, lo..lo + common.len());
                }
                below += span.len();
            }
        }
    }

    /// Goes on from the bits `run` of result `index` to those that they are made of.
    fn enter_inputs(&mut self, site: Site, vreg: VReg, index: usize, run: Range<u32>) {
        let (target, inst) = (self.target, &self.function[site]);
        for input in inst.partner(index).map_or(0..inst.inputs.len(), |it| it..it + 1) {
            let Some(source) = inst.inputs.get(input).and_then(|it| it.held_in(target)) else {
                continue;
            };
            for part in sources(inst, input, run.clone(), source.width()) {
                let (lo, len) =
                    (part.start, part.end.min(source.width()).saturating_sub(part.start));
                if len > 0 && !source.is_frame() {
                    let spans = span::slice(&target.spans(source), lo, len);
                    spans.into_iter().for_each(|span| self.follow(site, vreg, Some(span)));
                } else if len > 0 && self.function[vreg].stays_in_registers() {
                    self.loads.push((site, vreg));
                }
            }
        }
    }
}

fn writes(target: &Target, inst: &Inst) -> impl Iterator<Item = Location> {
    inst.results.iter().filter_map(|it| it.held_in(target)).chain(inst.clobbers.iter().copied())
}

/// The bits of the input at `index`, `width` wide, that the bits `run` of the result come from.
fn sources(inst: &Inst, index: usize, run: Range<u32>, width: u32) -> [Range<u32>; 2] {
    let position = inst.inputs.last().and_then(|last| last.as_constant()?.as_int());
    let at = position.map_or(0, |position| position.to_position());
    let inserted = inst.inputs.get(1).and_then(Operand::location).map_or(0, Location::width);
    let (Range { start, end }, none) = (run, 0..0);
    match inst.opcode.known() {
        Some(Known::Copy | Known::Swap | Known::Zext) => [start..end, none],
        Some(Known::Sext) => [start.min(width - 1)..end, none],
        Some(Known::Extract) => [start + at..end + at, none],
        Some(Known::Insert) if index == 1 => {
            [start.saturating_sub(at)..end.saturating_sub(at), none]
        }
        Some(Known::Insert) => [start..end.min(at), start.max(at + inserted)..end],
        _ => [0..width, none],
    }
}
