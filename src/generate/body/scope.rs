//! The values that an instruction may read, and which of them still want reading.
//!
//! Reads come from a window on the top of the stack, whose size sets the register pressure. A new
//! value is owed some reads, and one that is about to leave the window unpaid is read first.
//!
//! Invariant: every value that is owed a read by the block being written, or by the blocks that it
//! dominates, is at `first_owed` or above.

use super::Builder;
use crate::Feature::*;
use crate::generate::dice::rotated;
use crate::generate::palette::{Home, Palette};
use regproof_verify::VReg;

/// What the walk knows of one vreg.
#[derive(Clone, Copy, Default)]
pub(super) struct VRegState {
    pub(super) pool: usize,
    /// The latest draft that reads it, and the latest that writes it.
    pub(super) read_by: u32,
    pub(super) written_by: u32,
    /// Whether it may only be read where its definition dominates.
    pub(super) confined: bool,
    pub(super) was_read: bool,
    owed: u8,
}

pub(super) struct Scope {
    /// Indexed by vreg.
    pub(super) values: Vec<VRegState>,
    stack: Vec<VReg>,
    first_owed: usize,
    pub(super) counters: Vec<VReg>,
    pub(super) return_address: Option<VReg>,
    free_homes: Vec<Home>,
    /// Whether new values are `scratch`.
    in_scratch: bool,
    /// The `scratch` vregs of the latest procedure that had any.
    stale_scratch: Vec<VReg>,
    /// How many more values may be undefined on some path. Each is live all the way from the entry.
    strays_left: u32,
}

impl Scope {
    pub(super) fn new(palette: &Palette) -> Self {
        Self {
            values: Vec::new(),
            stack: Vec::new(),
            first_owed: 0,
            counters: Vec::new(),
            return_address: None,
            free_homes: palette.homes.clone(),
            in_scratch: false,
            stale_scratch: Vec::new(),
            strays_left: 2,
        }
    }

    pub(super) fn height(&self) -> usize {
        self.stack.len()
    }

    pub(super) fn first_owed(&self) -> usize {
        self.first_owed
    }

    pub(super) fn enter(&mut self, height: usize, first_owed: usize) {
        self.stack.truncate(height);
        self.first_owed = first_owed;
    }

    pub(super) fn push(&mut self, vreg: VReg, owed: u8) {
        self.values[vreg.index()].owed = owed;
        self.stack.push(vreg);
    }

    pub(super) fn note_read(&mut self, vreg: VReg) {
        let value = &mut self.values[vreg.index()];
        (value.owed, value.was_read) = (value.owed.saturating_sub(1), true);
    }

    pub(super) fn set_return_address(&mut self, vreg: VReg) {
        self.values[vreg.index()].confined = true;
        self.return_address = Some(vreg);
    }

    /// Makes new values `scratch`, and returns the height of the stack below them.
    pub(super) fn start_scratch(&mut self) -> usize {
        self.in_scratch = true;
        self.height()
    }

    pub(super) fn take_stray(&mut self) -> bool {
        let left = self.strays_left;
        self.strays_left = left.saturating_sub(1);
        left > 0
    }

    /// Moves `first_owed` past what is paid, and past what `draft` reads outside the top `window`.
    pub(super) fn settle(&mut self, draft: u32, window: usize) {
        while let Some(vreg) = self.stack.get(self.first_owed) {
            let value = &self.values[vreg.index()];
            let leaving = self.stack.len() - self.first_owed >= window;
            if value.owed > 0 && !(leaving && value.read_by == draft) {
                break;
            }
            self.first_owed += 1;
        }
    }

    /// The oldest value outside the top `window` that is owed a read, and that `draft` lacks.
    pub(super) fn overdue(&self, draft: u32, window: usize) -> Option<VReg> {
        let end = (self.stack.len() + 1).saturating_sub(window.max(1));
        self.stack.get(self.first_owed..end)?.iter().copied().find(|vreg| {
            let value = &self.values[vreg.index()];
            value.owed > 0 && value.read_by != draft
        })
    }
}

impl Builder<'_, '_> {
    pub(super) fn value(&self, vreg: VReg) -> VRegState {
        self.scope.values[vreg.index()]
    }

    pub(super) fn width(&self, vreg: VReg) -> u32 {
        self.palette.pools[self.value(vreg).pool].width
    }

    pub(super) fn new_vreg(&mut self, pool: usize) -> VReg {
        let vreg = self.function.add_vreg(self.palette.pools[pool].class);
        self.scope.values.push(VRegState { pool, ..VRegState::default() });
        self.function[vreg].scratch = self.scope.in_scratch;
        if self.sometimes(PlacementHints, 25) {
            let (flags, info) = (self.dice.between(1, 7), &mut self.function[vreg]);
            [info.msg_addr, info.msg_data, info.buffer_addr] =
                [1, 2, 4].map(|bit| flags & bit != 0);
        }
        vreg
    }

    /// Sometimes makes a new vreg `pinned` or `no_spill`, and says whether it did.
    pub(super) fn give_home(&mut self, vreg: VReg) -> bool {
        let pool = self.value(vreg).pool;
        let free = self.scope.free_homes.iter().position(|home| home.pool == pool);
        let Some(index) = free.filter(|_| self.dice.chance(40)) else { return false };
        let (home, info) = (self.scope.free_homes.remove(index), &mut self.function[vreg]);
        (info.pinned, info.no_spill) = (home.pinned, home.pinned.is_none());
        true
    }

    /// Puts a value that has just been written in scope, unless it is to be dead.
    pub(super) fn define(&mut self, vreg: VReg) {
        // A value that is written again stays where it was, for the code after a join to read.
        let percent = if self.value(vreg).was_read { 50 } else { 8 };
        if !self.sometimes(DeadResults, percent) {
            let owed = if self.dice.chance(self.style.lingering) { u8::MAX } else { 1 };
            self.scope.push(vreg, owed);
        }
    }

    /// A value in the window that passes `test`.
    pub(super) fn find_value(&mut self, test: impl Fn(&Self, VReg) -> bool) -> Option<VReg> {
        let start = self.scope.height().saturating_sub(self.style.window);
        let offset = self.dice.below(self.scope.height() - start);
        rotated(&self.scope.stack[start..], offset).find(|&vreg| test(self, vreg))
    }

    /// A value for the draft to read that passes `test`.
    pub(super) fn pick_where(&mut self, test: impl Fn(&Self, VReg) -> bool) -> Option<VReg> {
        let repeats = self.on.has(RepeatedOperands);
        let fresh =
            |this: &Self, vreg| this.value(vreg).read_by != this.draft.id && test(this, vreg);
        let percent = if self.draft.constrained { 25 } else { 4 };
        if !self.draft.inputs.is_empty() && self.sometimes(RepeatedOperands, percent) {
            let earlier = &self.draft.inputs[self.dice.below(self.draft.inputs.len())];
            if let Some(earlier) = earlier.as_virtual().filter(|earlier| test(self, earlier.vreg)) {
                return Some(earlier.vreg);
            }
        }
        let overdue = self.scope.overdue(self.draft.id, self.style.window);
        (overdue.filter(|&vreg| test(self, vreg)))
            .or_else(|| self.distant_value().filter(|&vreg| fresh(self, vreg)))
            .or_else(|| self.find_value(fresh))
            .or_else(|| self.find_value(|this, vreg| repeats && test(this, vreg)))
    }

    pub(super) fn pick(&mut self) -> Option<VReg> {
        self.pick_where(|_, _| true)
    }

    /// Rarely, a value from outside the window: one of the function's first, or one whose
    /// definition need not dominate.
    fn distant_value(&mut self) -> Option<VReg> {
        if !self.dice.chance(6) {
            return None;
        }
        if self.sometimes(NonSsa, 30) && self.scope.take_stray() {
            let count = self.draft.first_new_vreg;
            let vreg = VReg::new(count.checked_sub(1 + self.dice.below(count.min(16)))?);
            return Some(vreg).filter(|&vreg| !self.value(vreg).confined);
        }
        let first = &self.scope.stack[..self.scope.height().min(4)];
        self.dice.pick(first).filter(|_| self.on.has(HighPressure))
    }

    /// A vreg of `pool` for the draft to write again.
    pub(super) fn pick_rewritable(&mut self, pool: usize) -> Option<VReg> {
        let fits = |this: &Self, vreg| {
            let value = this.value(vreg);
            value.pool == pool
                && value.written_by != this.draft.id
                && (value.was_read || value.read_by == this.draft.id)
        };
        if self.scope.in_scratch {
            let stale = self.dice.pick(&self.scope.stale_scratch);
            if let Some(vreg) = stale.filter(|&vreg| fits(self, vreg)) {
                return Some(vreg);
            }
        }
        self.find_value(fits)
    }

    /// Reads the values that have left the window unread.
    pub(super) fn read_overdue(&mut self) {
        self.read_all_but(self.style.window + 2);
    }

    /// Reads every value that is owed a read, except in the top `window` of the stack.
    pub(super) fn read_all_but(&mut self, window: usize) {
        // No draft has the largest id, so this sees every debt.
        while let Some(first) = self.scope.overdue(u32::MAX, window) {
            self.store(first, window.min(self.style.window));
        }
    }

    /// Reads the `scratch` values above `height`, and takes them out of scope.
    pub(super) fn end_scratch(&mut self, height: usize) {
        let first_owed = self.scope.first_owed.min(height);
        self.scope.first_owed = self.scope.first_owed.max(height);
        self.read_all_but(0);
        let ended = self.scope.stack.drain(height..);
        self.scope.stale_scratch = ended.filter(|&vreg| self.function[vreg].scratch).collect();
        self.scope.first_owed = first_owed;
        self.scope.in_scratch = false;
    }
}
