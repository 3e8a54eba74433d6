//! What each slot holds, during a walk down the dominator tree.
//!
//! A *merged* slot's writes are logged, so that they can be undone on the way back up, and so that
//! an edge can be held to having a phi for each slot that changed. Any other slot is *scoped*: it
//! keeps its last write, which is right if one node alone writes it and dominates its reads, or if
//! no node reads what another wrote. A walk that finds it otherwise is refused.

use super::{NodeId, Refusal, Slot, Value, require};

#[derive(Clone, Copy)]
struct Held {
    value: Value,
    /// A merged slot's latest entry in the log, or 0. For a scoped one, the node that wrote it.
    stamp: u32,
    is_merged: bool,
    /// Whether it has been read or written, which for its entry value the entry node does.
    is_used: bool,
    has_several_writers: bool,
    is_carried: bool,
}

/// The first write of a slot in one node. The latest entries of all slots form a list, in order.
#[derive(Clone, Copy)]
struct Entry {
    slot: Slot,
    old: Value,
    /// The slot's entry before this one, which is out of the list for as long as this is in it.
    shadowed: u32,
    below: u32,
    above: u32,
}

pub(super) struct State {
    slots: Vec<Held>,
    log: Vec<Entry>,
    /// The dominators of the current node and itself, each with where its entries start.
    path: Vec<(NodeId, u32)>,
    /// For each node, its position in `path` while it is there.
    depths: Vec<Option<u32>>,
    node: NodeId,
    node_start: u32,
    is_consistent: bool,
}

impl State {
    pub(super) fn new(slots: usize, nodes: usize) -> Self {
        let (value, no) = (Value::undefined(1), false);
        let held = Held {
            value,
            stamp: 0,
            is_merged: no,
            is_used: no,
            has_several_writers: no,
            is_carried: no,
        };
        Self {
            slots: vec![held; slots],
            log: vec![Entry { slot: Slot::new(0), old: value, shadowed: 0, below: 0, above: 0 }],
            path: Vec::new(),
            depths: vec![None; nodes],
            node: NodeId::ENTRY,
            node_start: 0,
            is_consistent: true,
        }
    }

    /// Gives a slot that has not been used its entry value.
    pub(super) fn initialise(&mut self, slot: Slot, value: Value, is_merged: bool) {
        let held = &mut self.slots[slot.index()];
        *held = Held { value, is_merged, is_used: true, ..*held };
    }

    pub(super) fn is_merged(&self, slot: Slot) -> bool {
        self.slots.get(slot.index()).is_some_and(|held| held.is_merged)
    }

    /// Goes back to the end of `dominator`, and starts `node`.
    pub(super) fn enter(&mut self, node: NodeId, dominator: NodeId) {
        while let Some((left, start)) = self.path.pop_if(|last| last.0 != dominator) {
            self.depths[left.index()] = None;
            for index in (start as usize..self.log.len()).rev() {
                let Entry { slot, old, shadowed, .. } = self.log[index];
                self.relink(shadowed, true);
                let held = &mut self.slots[slot.index()];
                (held.value, held.stamp) = (old, shadowed);
            }
            self.log.truncate(start as usize);
        }
        (self.node, self.node_start) = (node, self.log.len() as u32);
        self.depths[node.index()] = Some(self.path.len() as u32);
        self.path.push((node, self.node_start));
    }

    /// Takes an entry out of the list, or puts it back.
    #[inline]
    fn relink(&mut self, entry: u32, is_in: bool) {
        if entry != 0 {
            let Entry { below, above, .. } = self.log[entry as usize];
            self.log[below as usize].above = if is_in { entry } else { above };
            self.log[above as usize].below = if is_in { entry } else { below };
        }
    }

    /// None if the slot has not been used.
    #[inline]
    pub(super) fn read(&mut self, slot: Slot) -> Option<Value> {
        let held = &mut self.slots[slot.index()];
        if !held.is_merged && held.stamp as usize != self.node.index() {
            held.is_carried = true;
            self.is_consistent &=
                !held.has_several_writers && self.depths[held.stamp as usize].is_some();
        }
        held.is_used.then_some(held.value)
    }

    #[inline]
    pub(super) fn write(&mut self, slot: Slot, value: Value) {
        let held = &mut self.slots[slot.index()];
        let old = std::mem::replace(&mut held.value, value);
        if !held.is_merged {
            held.has_several_writers |= held.is_used && held.stamp as usize != self.node.index();
            self.is_consistent &= !(held.has_several_writers && held.is_carried);
            (held.stamp, held.is_used) = (self.node.index() as u32, true);
        } else if held.stamp < self.node_start {
            let entry = self.log.len() as u32;
            let shadowed = std::mem::replace(&mut held.stamp, entry);
            self.log[entry as usize - 1].above = entry;
            self.log.push(Entry { slot, old, shadowed, below: entry - 1, above: 0 });
            self.relink(shadowed, false);
        }
    }

    /// Checks an edge out of the current node, to a node with this dominator and these distinct phis.
    pub(super) fn check_edge(&self, dominator: NodeId, phis: &[Slot]) -> Result<(), Refusal> {
        let depth = self.depths[dominator.index()].ok_or("an edge avoids a dominator")? as usize;
        let since = self.path.get(depth + 1).map_or(self.log.len() as u32, |&(_, start)| start);
        let with_phis = phis.iter().filter(|slot| self.slots[slot.index()].stamp >= since);
        let unexplained =
            with_phis.fold(self.log.len() as u32 - 1, |entry, _| self.log[entry as usize].below);
        require(unexplained < since, "a slot changes on the way to a join where it has no phi")
    }

    pub(super) fn finish(self) -> Result<(), Refusal> {
        require(self.is_consistent, "a slot that is not merged needs a phi")
    }
}
