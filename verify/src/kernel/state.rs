//! What each slot holds, during a walk down the dominator tree.
//!
//! A *merged* slot's writes are logged, so that they can be undone on the way back up, and so that
//! an edge can be held to having a phi for each slot that changed. Any other slot is *scoped*: it
//! keeps its last write, which is right if one node alone writes it and dominates its reads, or if
//! no node reads what another wrote. A walk that finds it otherwise is refused.

use super::{NodeId, Refusal, Slice, Slot, Terms, require};

#[derive(Clone, Copy)]
struct Held {
    value: Slice,
    /// A merged slot's latest entry in the log, or 0. For a scoped one, the node that wrote it.
    stamp: u32,
    flags: u8,
}

const MERGED: u8 = 1;
/// It has been read or written. The entry node counts as the writer of an entry value that is read.
const USED: u8 = 2;
/// A node has read what another wrote.
const CARRIED: u8 = 4;
const SEVERAL_WRITERS: u8 = 8;

/// The first write of a slot in one node. The latest entries of all slots form a list, in order.
#[derive(Clone, Copy)]
struct Entry {
    slot: Slot,
    /// The slot's entry before this one is out of the list for as long as this is in it.
    old: Held,
    below: u32,
    above: u32,
}

pub(super) struct State {
    slots: Vec<Held>,
    log: Vec<Entry>,
    /// For each node that has been left, how long the log was at its end.
    log_ends: Vec<u32>,
    pub(super) node: NodeId,
    /// Where the current node's entries start.
    start: u32,
    reads_are_dominated: bool,
}

impl State {
    pub(super) fn new(
        values: impl Iterator<Item = Slice>,
        merged: &[Slot],
    ) -> Result<Self, Refusal> {
        let mut slots: Vec<Held> = values.map(|value| Held { value, stamp: 0, flags: 0 }).collect();
        for slot in merged {
            slots.get_mut(slot.index()).ok_or("a slot is of no variable")?.flags = MERGED;
        }
        let old = Held { value: Slice::undefined(1), stamp: 0, flags: 0 };
        let log = vec![Entry { slot: Slot::new(0), old, below: 0, above: 0 }];
        let (log_ends, node) = (Vec::new(), NodeId::ENTRY);
        Ok(Self { slots, log, log_ends, node, start: 1, reads_are_dominated: true })
    }

    /// Leaves the current node for the next, which starts where its dominator ended.
    pub(super) fn enter_next(&mut self, dominator: NodeId) {
        self.log_ends.push(self.log.len() as u32);
        (self.node, self.start) =
            (NodeId::new(self.log_ends.len()), self.log_ends[dominator.index()]);
        for index in (self.start as usize..self.log.len()).rev() {
            let Entry { slot, old, .. } = self.log[index];
            self.relink(old.stamp, true);
            self.slots[slot.index()] = old;
        }
        self.log.truncate(self.start as usize);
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

    #[inline]
    pub(super) fn read(&mut self, slot: Slot, terms: &Terms) -> Slice {
        let held = &mut self.slots[slot.index()];
        held.flags |= USED;
        if held.flags & MERGED == 0 && held.stamp as usize != self.node.index() {
            held.flags |= CARRIED;
            self.reads_are_dominated &=
                terms.dominates(NodeId::new(held.stamp as usize), self.node);
        }
        held.value
    }

    #[inline(always)]
    pub(super) fn write(&mut self, slot: Slot, value: Slice) {
        let (held, node) = (&mut self.slots[slot.index()], self.node.index() as u32);
        let old = *held;
        held.value = value;
        if old.flags & MERGED == 0 {
            held.flags |=
                if old.flags & USED != 0 && old.stamp != node { SEVERAL_WRITERS } else { USED };
            held.stamp = node;
        } else if old.stamp < self.start {
            let entry = self.log.len() as u32;
            (held.stamp, self.log[entry as usize - 1].above) = (entry, entry);
            self.log.push(Entry { slot, old, below: entry - 1, above: 0 });
            self.relink(old.stamp, false);
        }
    }

    pub(super) fn check_phis(&self, phis: &[Slot]) -> Result<(), Refusal> {
        let is_merged =
            |it: &Slot| self.slots.get(it.index()).is_some_and(|it| it.flags & MERGED != 0);
        require(phis.iter().all(is_merged) && phis.is_sorted_by(|a, b| a < b), "phis are malformed")
    }

    /// Checks an edge from the current node to one with these phis, whose dominator dominates both.
    pub(super) fn check_edge(&self, dominator: NodeId, phis: &[Slot]) -> Result<(), Refusal> {
        let top = self.log.len() as u32;
        let since = self.log_ends.get(dominator.index()).copied().unwrap_or(top);
        let changed = phis.iter().filter(|slot| self.slots[slot.index()].stamp >= since);
        let unexplained = changed.fold(top - 1, |entry, _| self.log[entry as usize].below);
        require(unexplained < since, "a slot changes on the way to a join where it has no phi")
    }

    pub(super) fn finish(self) -> Result<(), Refusal> {
        let needs_phi =
            |held: &Held| held.flags & CARRIED != 0 && held.flags & SEVERAL_WRITERS != 0;
        let is_sound = self.reads_are_dominated && !self.slots.iter().any(needs_phi);
        require(is_sound, "a slot that is not merged needs a phi")
    }
}
