//! Walks both programs along one path, and records which value is where at every step.
//!
//! A kept instruction is taken to read what the original does. On a witness's path that is so up
//! to the instruction at fault, where the walk stops.

mod compute;
mod store;

use super::ledger::{Ledger, Part, Piece, Segment, WriteId};
use super::places::{self, Places};
use super::values::{Origin, ValueId, Values};
use regproof_verify::pair::Lane;
use regproof_verify::{
    BlockId, Constant, Edge, Function, Location, Opcode, Reach, Reading, Site, Status, Target,
    VReg, Witness, with_frame_offsets,
};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;

/// One run of an instruction. Step 0 is the function's entry, and has none.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) site: Option<Site>,
    pub(crate) line: u32,
    pub(crate) block: BlockId,
    /// How many times the path has entered the block, this time included.
    pub(crate) visit: usize,
}

/// In what way a step changes a place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum How {
    Entry,
    /// The result with this index.
    Result(usize),
    /// Other bits that a write of that result clears or spoils.
    Beside(usize),
    /// That result does not exist on the edge that is taken.
    Missing(usize),
    /// That result is early, and so is written before the instruction throws.
    Early(usize),
    Clobber,
    /// A block's parameter gets its argument.
    Argument,
    /// The collector updates a root.
    Moved,
    /// The collector moves an object, and does not know of this copy of its address.
    LeftBehind,
}

#[derive(Clone, Copy)]
pub(super) struct Write {
    pub(super) step: usize,
    pub(super) how: How,
    /// The place as the listing names it.
    pub(super) location: Option<Location>,
}

/// Where on a path a failure is.
pub(crate) struct Fault {
    pub(crate) step: usize,
    /// Those of the places at fault.
    pub(crate) bits: Vec<Range<u64>>,
    /// The address of the bit that the story follows.
    pub(crate) wrong_bit: Option<u64>,
}

/// The record of one path.
pub(crate) struct Trace<'a> {
    pub(crate) target: &'a Target,
    /// The listing, with plain frame offsets if they are known.
    pub(crate) listing: Cow<'a, Function>,
    pub(crate) places: Places<'a>,
    pub(crate) steps: Vec<Step>,
    /// The bits that each step reads in the allocated program.
    pub(crate) reads: Vec<(usize, Range<u64>)>,
    pub(crate) fault: Option<Fault>,
    /// Whether every frame access is known. If not, only the registers' history is true.
    pub(crate) is_complete: bool,
    pub(super) machine: Ledger,
    pub(super) original: Ledger,
    pub(super) values: Values,
    pub(super) writes: Vec<Write>,
    pub(super) visits: Vec<usize>,
    /// The bits that have been in a `ref` vreg or a root, and that a collector may move.
    references: FxHashMap<ValueId, Vec<Part>>,
    /// Under a mask, the lane that is followed.
    lane: Option<Lane<Site>>,
    /// Each step that would have written a place had it run in that lane, with what.
    pub(super) skipped: Vec<(usize, Location, Vec<Piece>)>,
    /// How many safepoints have run.
    collections: u32,
}

impl<'a> Trace<'a> {
    /// The path that takes these successors, from the entry on.
    pub(crate) fn along(target: &'a Target, listing: &'a Function, edges: &[usize]) -> Self {
        let mut trace = Self::on_entry(target, listing);
        let last = trace.follow(listing, edges);
        trace.block(listing, last, None, None);
        trace
    }

    /// The path of `witness`, up to the moment at which the instruction at `site` reads wrongly.
    pub(super) fn up_to(
        target: &'a Target,
        listing: &'a Function,
        witness: &Witness,
        site: Site,
    ) -> Self {
        let mut trace = Self::on_entry(target, listing);
        trace.lane.clone_from(&witness.lane);
        let last = trace.follow(listing, &witness.edges);
        trace.block(listing, last, site.edge, Some(site));
        let inst = trace.listing[site].clone();
        if matches!(witness.reading, Reading::Root(_) | Reading::LateInput(_)) {
            trace.clobber(&inst);
        }
        if matches!(witness.reading, Reading::LateInput(_)) {
            trace.collect(&inst);
        }
        trace
    }

    fn on_entry(target: &'a Target, listing: &'a Function) -> Self {
        let plain = with_frame_offsets(target, listing);
        let entry = Step { site: None, line: listing.pos.line, block: Function::ENTRY, visit: 1 };
        let mut trace = Self {
            target,
            is_complete: plain.is_some(),
            listing: plain.unwrap_or(Cow::Borrowed(listing)),
            places: Places::new(target),
            steps: vec![entry],
            reads: Vec::new(),
            fault: None,
            machine: Ledger::default(),
            original: Ledger::default(),
            values: Values::new(),
            writes: vec![Write { step: 0, how: How::Entry, location: None }],
            visits: vec![0; listing.blocks.len()],
            references: FxHashMap::default(),
            lane: None,
            skipped: Vec::new(),
            collections: 0,
        };
        for vreg in (0..listing.vregs.len()).map(VReg::new) {
            let zero = listing[vreg].counter.then(|| Constant::from(0));
            let Some(first) = listing[vreg].literal.as_deref().cloned().or(zero) else { continue };
            let width = listing.vreg_width(target, vreg).into();
            let first = Piece::new(trace.values.constant(first), 0, width);
            trace.write_original(&vreg.into(), &[first], How::Entry);
        }
        trace.take_parameters(listing, None);
        trace
    }

    fn take_parameters(&mut self, listing: &Function, edge: Option<(BlockId, usize)>) {
        for param in listing.arrivals(edge) {
            let value = self.read_location(param.location);
            for range in self.places.of(param.location) {
                self.machine.rename(&range, &value, param.vreg);
            }
            self.write_original(&param.vreg.into(), &value, How::Entry);
        }
    }

    /// Runs a block for each of `edges`, and gives the one that they lead to.
    fn follow(&mut self, listing: &Function, edges: &[usize]) -> BlockId {
        edges.iter().fold(Function::ENTRY, |block, &edge| {
            self.block(listing, block, Some(edge), None);
            listing[block].edges[edge].to
        })
    }

    /// Runs a block and one edge out of it. At `stop` it takes the step and does nothing.
    fn block(&mut self, listing: &Function, id: BlockId, taken: Option<usize>, stop: Option<Site>) {
        let block = &listing[id];
        let edge = taken.map(|number| &block.edges[number]);
        self.visits[id.index()] += 1;
        if block.procedure {
            self.forget_scratch();
        }
        if let Some(edge) = edge.filter(|_| block.insts[0].opcode == Opcode::Enter) {
            self.steps[0].block = edge.to;
            if taken != Some(0) {
                self.steps[0].line = listing[edge.to].pos.line;
            }
            return self.take_parameters(listing, taken.map(|number| (id, number)));
        }
        let on_edge = (0..edge.map_or(0, |it| it.code.len())).map(|at| Site::new(id, taken, at));
        for site in (0..block.insts.len()).map(|at| Site::new(id, None, at)).chain(on_edge) {
            let (line, visit) = (listing[site].pos.line, self.visits[id.index()]);
            self.steps.push(Step { site: Some(site), line, block: id, visit });
            if stop == Some(site) {
                return;
            }
            let ends_block = site.edge.is_none() && site.index + 1 == block.insts.len();
            self.inst(site, edge.filter(|_| ends_block));
            if let Some(edge) = edge.filter(|_| ends_block) {
                self.pass_arguments(listing, edge);
            }
        }
    }

    fn pass_arguments(&mut self, listing: &Function, edge: &Edge) {
        let params = &listing[edge.to].params;
        let args = edge.args.iter().zip(params);
        let args =
            args.map(|(arg, &it)| self.read_original(arg, listing.vreg_width(self.target, it)));
        for (value, &param) in args.collect::<Vec<_>>().iter().zip(params) {
            if self.target.is_scalar(listing[param].class) || self.runs(None, 1) {
                self.write_original(&param.into(), value, How::Argument);
            }
        }
    }

    /// Whether the lane that is followed is among those of `reach`, or else of the mask at the
    /// current step or a later one.
    fn runs(&self, reach: Option<Reach>, ahead: usize) -> bool {
        let Some(Lane { index, masks, .. }) = &self.lane else { return true };
        // The witness has no step for the entry, but one for the choice among several.
        let step = self.steps.len() - 2 + ahead + usize::from(self.listing.has_several_entries());
        reach.map_or(masks.get(step).is_none_or(|it| it.1.bit(*index)), |it| it.has(*index))
    }

    /// Runs one instruction. A terminator leaves by `edge`.
    fn inst(&mut self, site: Site, edge: Option<&Edge>) {
        let mut inst = self.listing[site].clone();
        let inputs = self.inputs(&inst);
        let results = self.results(&inst, &inputs);
        let runs = self.runs(inst.clauses().reach, 0);
        inst.clobbers.retain(|&it| runs || !self.target.is_vector(it));
        self.clobber(&inst);
        self.collect(&inst);
        if edge.is_some_and(|edge| edge.unwind) {
            for (index, result) in inst.results.iter().enumerate() {
                let early = result.as_virtual().filter(|result| result.constraints.early);
                early
                    .and_then(|it| it.location())
                    .into_iter()
                    .for_each(|at| self.lose(at, How::Early(index)));
            }
            return;
        }
        for (index, (result, value)) in inst.results.iter().zip(results).enumerate() {
            if !runs && self.listing.is_masked(self.target, &inst, result) {
                let place = self.held_in(result).filter(|_| inst.status == Status::Inserted);
                self.skipped.extend(place.map(|it| (self.steps.len() - 1, it, value.to_vec())));
                continue;
            }
            let exists = edge.is_none_or(|edge| edge.has_result(index));
            if exists && inst.status != Status::Inserted {
                self.write_original(result, &value, How::Result(index));
            }
            match self.held_in(result).filter(|_| inst.status != Status::Removed) {
                Some(location) if !exists => self.lose(location, How::Missing(index)),
                Some(location) if inst.status == Status::Inserted => {
                    self.write_machine(location, &value, index)
                }
                Some(location) => {
                    let name = result.as_virtual().map(|it| it.vreg);
                    let own = value.iter().map(|&piece| {
                        let name = name.or(piece.from.and_then(Places::vreg_at));
                        Piece { from: None, name, ..piece }
                    });
                    self.write_machine(location, &own.collect::<Vec<_>>(), index)
                }
                None => {}
            }
        }
    }

    /// Every stay of every value in a register or the frame.
    pub(crate) fn segments(&self) -> &[Segment] {
        &self.machine.segments
    }

    /// Every value that the original has given to a vreg.
    pub(crate) fn bindings(&self) -> impl Iterator<Item = (VReg, &Segment)> {
        let given = self.original.segments.iter().filter(|it| {
            it.start != WriteId::BEFORE_ENTRY && it.piece.part.value != ValueId::GARBAGE
        });
        given.filter_map(|it| Some((Places::vreg_at(it.at)?, it)))
    }

    pub(crate) fn step_of(&self, write: WriteId) -> usize {
        self.writes[write.0].step
    }

    pub(crate) fn origin(&self, segment: &Segment) -> &Origin {
        self.origin_of(segment.piece.part)
    }

    pub(crate) fn origin_of(&self, part: Part) -> &Origin {
        self.values.origin(part.value)
    }

    /// The last write up to the end of `step`.
    pub(super) fn last_write_of(&self, step: usize) -> WriteId {
        WriteId(self.writes.partition_point(|write| write.step <= step) - 1)
    }

    pub(super) fn last_write(&self) -> WriteId {
        WriteId(self.writes.len() - 1)
    }

    /// Records the fault. Even a place that nothing has touched then has a stay to show.
    pub(super) fn blame(&mut self, fault: Fault) {
        self.machine.read(&fault.bits);
        self.fault = Some(fault);
    }

    pub(super) fn whole_vreg(&self, vreg: VReg) -> Range<u64> {
        let width = self.listing.vreg_width(self.target, vreg);
        places::of_vreg(&regproof_verify::VirtualOperand::new(vreg), width)
    }
}
