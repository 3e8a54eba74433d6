//! Decides which slots are merged, and where they need phis.
//!
//! After Cytron et al., for 64 slots at a time. A slot needs none if no node reads what another
//! wrote, or if one node alone writes it and dominates its reads. So a value that is written once
//! costs nothing in the blocks that it lives through.

use super::lists::Lists;
use crate::kernel::{Layout, NodeId, Slot};
use crate::pair::{Pair, Place, Side, Source};

const UNUSED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Usage {
    /// The latest node to write it. The entry counts as writing the entry value.
    writer: u32,
    has_several_writers: bool,
    is_carried: bool,
    is_merged: bool,
}

struct Survey<'a> {
    pair: &'a Pair,
    usages: Vec<Usage>,
    /// For each node, the first later one that it does not dominate.
    ends: Vec<u32>,
    /// Each slot that has several writers, with each of them.
    writes: Vec<(Slot, u32)>,
}

impl Survey<'_> {
    #[inline]
    fn read(&mut self, slot: Slot, node: u32) {
        let usage = &mut self.usages[slot.index()];
        if usage.writer != node {
            usage.writer = if usage.writer == UNUSED { 0 } else { usage.writer };
            usage.is_carried |= usage.writer != node;
            usage.is_merged |= node >= self.ends[usage.writer as usize];
        }
    }

    #[inline]
    fn write(&mut self, slot: Slot, node: u32) {
        let usage = &mut self.usages[slot.index()];
        let previous = std::mem::replace(&mut usage.writer, node);
        if previous != node && previous != UNUSED {
            self.writes.push((slot, previous));
            usage.has_several_writers = true;
        }
    }

    #[inline(always)]
    fn access(&mut self, side: Side, place: Place, node: u32, is_written: bool) {
        match place.as_variable() {
            Some(variable) if is_written => self.write(Slot::of(side, variable), node),
            Some(variable) => self.read(Slot::of(side, variable), node),
            None => self.access_pieces(side, place, node, is_written),
        }
    }

    #[inline(never)]
    fn access_pieces(&mut self, side: Side, place: Place, node: u32, is_written: bool) {
        for piece in self.pair.pieces(place) {
            let Source::Variable(variable) = piece.source else { continue };
            if !is_written || piece.len < self.pair.variable_width(variable) {
                self.read(Slot::of(side, variable), node);
            }
            if is_written {
                self.write(Slot::of(side, variable), node);
            }
        }
    }
}

/// Fills in `layout.merged`, and returns each writer of each of those by its index there.
fn merged_writes(pair: &Pair, layout: &mut Layout) -> Vec<(u32, u32)> {
    let mut ends: Vec<u32> = (1..=layout.nodes.len() as u32).collect();
    for (index, node) in layout.nodes.iter().enumerate().rev() {
        ends[node.dominator.index()] = ends[node.dominator.index()].max(ends[index]);
    }
    let unused =
        Usage { writer: UNUSED, has_several_writers: false, is_carried: false, is_merged: false };
    let mut survey =
        Survey { pair, usages: vec![unused; 2 * pair.variables().len()], ends, writes: Vec::new() };
    for (index, node) in (0..).zip(&layout.nodes) {
        for side in [Side::Before, Side::After] {
            for inst in node.stretches[side as usize].clone().map(|it| pair.program(side).at(it)) {
                inst.inputs.iter().for_each(|&place| survey.access(side, place, index, false));
                inst.results.iter().for_each(|&place| survey.access(side, place, index, true));
            }
        }
    }
    let (Survey { mut usages, writes: earlier, .. }, mut writes) = (survey, Vec::new());
    // From here on, a merged slot's `writer` is its index.
    for (slot, usage) in usages.iter_mut().enumerate() {
        usage.is_merged |= usage.has_several_writers && usage.is_carried;
        if usage.is_merged {
            let index = layout.merged.len() as u32;
            writes.push((index, std::mem::replace(&mut usage.writer, index)));
            layout.merged.push(Slot::new(slot));
        }
    }
    let earlier = earlier.into_iter().map(|(slot, node)| (usages[slot.index()], node));
    writes.extend(
        earlier.filter(|(usage, _)| usage.is_merged).map(|(usage, node)| (usage.writer, node)),
    );
    writes
}

/// Each node's dominance frontier, unless those are larger in all than `budget`.
fn frontiers(layout: &Layout, predecessors: &Lists<u32>, mut budget: usize) -> Option<Lists<u32>> {
    let (mut pairs, mut latest) = (Vec::new(), vec![UNUSED; layout.nodes.len()]);
    for (join, node) in (0..).zip(&layout.nodes) {
        for mut from in predecessors[join as usize].iter().map(|&from| from as usize) {
            while from != node.dominator.index()
                && std::mem::replace(&mut latest[from], join) != join
            {
                budget = budget.checked_sub(1)?;
                pairs.push((from as u32, join));
                from = layout.nodes[from].dominator.index();
            }
        }
    }
    Some(Lists::new(latest.len(), &pairs))
}

/// None if there would be more than `most`.
pub(super) fn place(pair: &Pair, layout: &mut Layout, most: usize) -> Option<()> {
    let (writes, count) = (merged_writes(pair, layout), layout.nodes.len());
    if writes.is_empty() {
        return Some(());
    }
    let mut edges = Vec::with_capacity(layout.successors.len());
    for from in 0..count {
        let successors = layout.successors_of(NodeId::new(from)).iter();
        edges.extend(successors.map(|to| (to.index() as u32, from as u32)));
    }
    let predecessors = Lists::new(count, &edges);
    // In a deep nest of loops the frontiers grow as the square, and a phi everywhere is cheaper.
    let Some(frontiers) = frontiers(layout, &predecessors, (layout.merged.len() + 4) * edges.len())
    else {
        layout.phis = layout.merged.clone();
        let joins =
            layout.nodes.iter_mut().enumerate().filter(|(it, _)| predecessors[*it].len() > 1);
        joins.for_each(|(_, node)| node.phis = 0..layout.phis.len() as u32);
        return Some(());
    };

    let groups = layout.merged.len().div_ceil(64);
    let writes: Vec<_> =
        writes.iter().map(|&(slot, node)| (slot / 64, (slot as u8 % 64, node))).collect();
    let writes = Lists::new(groups, &writes);
    // For each node, the slots that it has yet to pass on to its frontier, and those with phis.
    let (mut unsent, mut with_phis) = (vec![0u64; count], vec![0u64; count]);
    let (mut pending, mut joins, mut found, mut total) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for group in 0..groups {
        for &(slot, node) in &writes[group] {
            pending.extend((unsent[node as usize] == 0).then_some(node as usize));
            unsent[node as usize] |= 1 << slot;
        }
        while let Some(node) = pending.pop() {
            let slots = std::mem::take(&mut unsent[node]);
            for join in frontiers[node].iter().map(|&join| join as usize) {
                let new = slots & !with_phis[join];
                joins.extend((with_phis[join] == 0).then_some(join));
                pending.extend((new != 0 && unsent[join] == 0).then_some(join));
                with_phis[join] |= new;
                unsent[join] |= new;
            }
        }
        for join in joins.drain(..) {
            let slots = std::mem::take(&mut with_phis[join]);
            found.push((join as u32, (group, slots)));
            total = Some(total + slots.count_ones() as usize).filter(|&total| total <= most)?;
        }
    }
    layout.phis.reserve_exact(total);
    let found = Lists::new(count, &found);
    for (index, node) in layout.nodes.iter_mut().enumerate() {
        let start = layout.phis.len() as u32;
        for &(group, mut slots) in &found[index] {
            while slots != 0 {
                layout.phis.push(layout.merged[64 * group + slots.trailing_zeros() as usize]);
                slots &= slots - 1;
            }
        }
        node.phis = start..layout.phis.len() as u32;
    }
    Some(())
}
