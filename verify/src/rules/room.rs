//! How much of the machine an allocation may use: pressure limits, the frame's size, alignment.

use super::{Broken, broken};
use crate::graph::{Graph, Worklist};
use crate::target::span::SpanSet;
use crate::{BlockId, Function, Inst, Location, Operand, Site, Target};
use std::cell::OnceCell;

pub(super) struct Room<'a> {
    target: &'a Target,
    function: &'a Function,
    beyond_limits: SpanSet,
    /// The frame bytes that the original names anywhere. They are not the allocator's choice.
    named: OnceCell<SpanSet>,
    owners: OnceCell<Owners>,
}

/// Which of the bytes that the original names are the function's to write, and where.
struct Owners {
    /// Those of any instruction but an exit, such as a call's arguments.
    everywhere: SpanSet,
    /// By block, those that are parameters on every path to it.
    since_entry: Vec<Option<SpanSet>>,
    /// By block, those that every exit after it names.
    until_exit: Vec<Option<SpanSet>>,
}

impl<'a> Room<'a> {
    pub(super) fn new(target: &'a Target, function: &'a Function) -> Self {
        let beyond = function.limits.iter().flat_map(|&limit| target.beyond_limit(limit));
        // A reserved register, such as the frame register, is in use whatever the limit.
        let stable = function.stable.iter().flat_map(|&reg| target[reg].occupied());
        let in_use: SpanSet = stable.chain(target.reserved_bits().spans()).copied().collect();
        let beyond_limits =
            beyond.flat_map(|reg| in_use.removed_from(target[reg].occupied())).collect();
        Self { target, function, beyond_limits, named: OnceCell::new(), owners: OnceCell::new() }
    }

    /// The message follows the name of what is at `location`.
    #[inline]
    pub(super) fn allows(&self, location: Location, is_written: bool) -> Result<(), Broken> {
        let Some(offset) = location.frame_offset() else {
            let touched = if is_written { Target::units_written } else { Target::units_held };
            if !self.function.limits.is_empty()
                && self.beyond_limits.overlaps(&touched(self.target, location))
            {
                broken!("limit", "uses a register past the function's pressure limit");
            }
            return Ok(());
        };
        if let Some(frame) = self.function.frame.as_ref().filter(|_| self.is_outside(location))
            && !self.is_named(location)
        {
            broken!(
                "frame-size",
                "lies outside the frame, which is [{}:{}]",
                frame.start,
                frame.end
            );
        }
        let alignment = self.target.slot_alignment(location.width());
        if offset as u32 & (alignment - 1) != 0 && !self.is_named(location) {
            broken!("alignment", "is not aligned to {alignment} bytes");
        }
        Ok(())
    }

    fn is_outside(&self, location: Location) -> bool {
        let bounds = self.function.frame.as_ref().zip(location.frame_offset());
        let bytes = location.width().div_ceil(8) as i32;
        bounds.is_some_and(|(frame, offset)| offset < frame.start || offset + bytes > frame.end)
    }

    fn is_named(&self, location: Location) -> bool {
        let named = self.named.get_or_init(|| {
            let params = self.function.params.iter().map(|param| param.location);
            self.bytes(params.chain(self.function.insts().flat_map(|(_, inst)| fixed_places(inst))))
        });
        named.contains(&self.target.spans(location))
    }

    fn bytes(&self, locations: impl Iterator<Item = Location>) -> SpanSet {
        locations.filter(|at| at.is_frame()).flat_map(|at| self.target.spans(at)).collect()
    }

    /// Bytes outside the frame are the caller's, except on the paths on which it hands them over.
    #[inline]
    pub(super) fn owns_what_is_written(
        &self,
        site: Site,
        inst: &Inst,
        graph: &Graph,
    ) -> Result<(), Broken> {
        if self.function.frame.is_none() {
            return Ok(());
        }
        let clobbers = inst.clobbers.iter().filter(|_| inst.status == crate::Status::Inserted);
        let written = inst.results.iter().filter_map(Operand::location).chain(clobbers.copied());
        for at in written.chain(inst.stack_map()).filter(|&at| self.is_outside(at)) {
            let owners = self.owners.get_or_init(|| self.find_owners(graph));
            let onward =
                site.edge.map_or(site.block, |edge| self.function[site.block].edges[edge].to);
            let on_paths =
                [&owners.since_entry[site.block.index()], &owners.until_exit[onward.index()]];
            let rest = owners.everywhere.removed_from(&self.target.spans(at));
            if !on_paths
                .into_iter()
                .flatten()
                .fold(rest, |rest, own| own.removed_from(&rest))
                .is_empty()
            {
                let at = at.display(self.target);
                broken!(
                    "frame-size",
                    "`{at}` lies outside the frame, and on some path through here it is the caller's"
                );
            }
        }
        Ok(())
    }

    fn find_owners(&self, graph: &Graph) -> Owners {
        let function = self.function;
        let params = |edge| self.bytes(function.arrivals(edge).map(|param| param.location));
        let mut since_entry = vec![None; function.blocks.len()];
        since_entry[Function::ENTRY.index()] = Some(params(None));
        let mut worklist = Worklist::forward(graph);
        while let Some(id) = worklist.pop() {
            for (number, edge) in function[id].edges.iter().enumerate() {
                let is_entry = id == Function::ENTRY && function.has_several_entries();
                let owned = if is_entry {
                    Some(params(Some((id, number))))
                } else {
                    since_entry[id.index()].clone()
                };
                narrow(&mut since_entry, edge.to, owned, &mut worklist);
            }
        }
        let of_exit = |block: &crate::Block| {
            block
                .edges
                .is_empty()
                .then(|| self.bytes(block.insts.last().into_iter().flat_map(fixed_places)))
        };
        let mut until_exit: Vec<_> = function.blocks.iter().map(of_exit).collect();
        let mut worklist = Worklist::backward(graph);
        while let Some(id) = worklist.pop() {
            for &(from, _) in graph.predecessors(id) {
                let owned = until_exit[id.index()].clone();
                narrow(&mut until_exit, from, owned, &mut worklist);
            }
        }
        let others = function.insts().filter(|(_, inst)| !inst.opcode.is_exit());
        let everywhere = self.bytes(others.flat_map(|(_, inst)| fixed_places(inst)));
        Owners { everywhere, since_entry, until_exit }
    }
}

/// Keeps for `block` only what `owned` has too. None stands for everything.
fn narrow(
    sets: &mut [Option<SpanSet>],
    block: BlockId,
    owned: Option<SpanSet>,
    worklist: &mut Worklist,
) {
    let known = &mut sets[block.index()];
    let common =
        owned.map(|owned| known.as_ref().map_or(owned.clone(), |it| it.intersection(&owned)));
    if common.is_some() && common != *known {
        *known = common;
        worklist.push(block);
    }
}

fn fixed_places(inst: &Inst) -> impl Iterator<Item = Location> {
    inst.operands().filter_map(|operand| operand.constraints().fixed)
}
