//! Parallel moves: turns "these bits go there, all at once" into a sequence of legal instructions.
//!
//! This module orders the moves and breaks their cycles; `route` carries out a single one. It
//! needs no free register: it borrows one, and saves it in the frame meanwhile.
//!
//! Invariant: every register bit that matters is untouched or is named by a move, if only by an idle one.

mod loc;
mod route;
#[cfg(test)]
mod tests;

pub(super) use loc::{Computation, Loc, Move, Store};

use super::frame::Frame;
use super::machine::{Machine, RegUnits, Runs, UnitSet, one_run, runs};
use crate::{Refusal, Stats};
use regproof_verify::{Inst, Known, PReg, Target};
use std::borrow::Cow;

/// The frame's place among the addresses of bits, far above every register.
const FRAME_ADDRESS: u64 = 1 << 48;

/// A move that is still to be made.
struct Pending {
    step: Move,
    reads: Runs,
    writes: Runs,
    /// How many other moves must first read what this one overwrites.
    waits: usize,
}

fn overlap(a: &Runs, b: &Runs) -> bool {
    a.iter().any(|a| b.iter().any(|b| a.start < b.end && b.start < a.end))
}

/// Writes the code of one function's parallel moves.
pub(super) struct Mover<'a> {
    target: &'a Target,
    machine: &'a Machine,
    stats: &'a mut Stats,
    /// What may not be used even for a moment.
    excluded: UnitSet,
    frame: Frame<'a>,
    /// Frame bytes for the span of one parallel move, and whether each is in use.
    scratch: Vec<(Loc, bool)>,
    pending: Vec<Pending>,
    /// What is live, and is named by no move.
    untouched: UnitSet,
    /// Destinations that hold their final bits.
    finished: Vec<Loc>,
    /// Both ends of each copy in progress, the innermost last.
    under_way: Vec<[Loc; 2]>,
    /// The registers at which those are stopping over.
    scavenged: Vec<PReg>,
    /// Whether nothing is known to be dead.
    all_live: bool,
    code: Vec<Inst>,
}

impl<'a> Mover<'a> {
    pub(super) fn new(
        target: &'a Target,
        machine: &'a Machine,
        excluded: UnitSet,
        frame: Frame<'a>,
        stats: &'a mut Stats,
    ) -> Self {
        Self {
            target,
            machine,
            stats,
            excluded,
            frame,
            scratch: Vec::new(),
            pending: Vec::new(),
            untouched: machine.no_units(),
            finished: Vec::new(),
            under_way: Vec::new(),
            scavenged: Vec::new(),
            all_live: false,
            code: Vec::new(),
        }
    }

    pub(super) fn count(&mut self, event: &'static str) {
        self.stats.count(event);
    }

    /// Frame bytes that stay the caller's.
    pub(super) fn allocate(&mut self, width: u32) -> Result<Loc, Refusal> {
        self.frame.allocate(width)
    }

    /// Appends code that makes all of `moves` at once. Destinations that overlap must agree.
    /// `untouched` has the [words](UnitSet::words) of the other units that are live.
    pub(super) fn parallel(
        &mut self,
        moves: impl IntoIterator<Item = Move>,
        untouched: &[u64],
        code: &mut Vec<Inst>,
    ) -> Result<(), Refusal> {
        self.scratch.iter_mut().for_each(|(_, in_use)| *in_use = false);
        self.finished.clear();
        self.untouched.assign(untouched);
        moves.into_iter().for_each(|step| self.add(step));
        std::mem::swap(&mut self.code, code);
        let outcome = self.drain();
        std::mem::swap(&mut self.code, code);
        outcome
    }

    /// Appends a copy that leaves every other register as it finds it.
    pub(super) fn lone_copy(
        &mut self,
        to: Loc,
        from: Loc,
        code: &mut Vec<Inst>,
    ) -> Result<(), Refusal> {
        self.all_live = true;
        let outcome = self.parallel([Move::copy(to, from)], self.machine.no_units().words(), code);
        self.all_live = false;
        outcome
    }

    fn add(&mut self, step: Move) {
        if step.is_idle() {
            return self.finished.push(step.to);
        }
        let reads = step.from.map(|from| self.bits(from)).unwrap_or_default();
        if step.computation.is_none() && reads == self.bits(step.to) {
            return self.finished.push(step.to);
        }
        let writes = match step.to.register().and(step.to.as_location()) {
            Some(location) => self.machine.written_runs(self.target, location),
            None => self.bits(step.to),
        };
        let mut waits = 0;
        for other in &mut self.pending {
            other.waits += usize::from(overlap(&other.writes, &reads));
            waits += usize::from(overlap(&writes, &other.reads));
        }
        self.pending.push(Pending { step, reads, writes, waits });
    }

    /// The fast path for a parallel move of one `step`: appends it if it is a load or a store that
    /// one instruction makes, and says whether it is.
    pub(super) fn lone_access(&self, step: &Move, code: &mut Vec<Inst>) -> bool {
        let from = step.from.filter(|_| step.computation.is_none());

        let from =
            from.filter(|from| (from.store == Store::Frame) != (step.to.store == Store::Frame));
        let ends = from
            .filter(|&from| self.is_direct(step.to, from))
            .and_then(|from| step.to.as_location().zip(from.as_location()));
        ends.map(|(to, from)| code.push(Inst::inserted_copy(to, from))).is_some()
    }

    fn drain(&mut self) -> Result<(), Refusal> {
        while !self.pending.is_empty() {
            match self.pending.iter().position(|pending| pending.waits == 0) {
                Some(ready) => self.perform(ready)?,
                None => self.break_cycle()?,
            }
        }
        Ok(())
    }

    fn perform(&mut self, index: usize) -> Result<(), Refusal> {
        let Pending { step, reads, writes, .. } = &mut self.pending[index];
        let (to, from, overlaps_itself) = (step.to, step.from, overlap(reads, writes));
        match (step.computation.take(), from) {
            (Some(computation), _) => self.compute(to, &computation, from)?,
            // Made in several steps, it would overwrite bits before reading them.
            (None, Some(from)) if overlaps_itself && !self.is_direct(to, from) => {
                let parked = self.scratch(from.width)?;
                self.copy(parked, from)?;
                self.copy(to, parked)?;
            }
            (None, Some(from)) => {
                self.copy(to, from)?;
                self.share_load(to, from);
            }
            (None, None) => {}
        }
        self.finish(index);
        Ok(())
    }

    /// Lets other moves from the frame bytes `from` read the register that they were loaded into.
    fn share_load(&mut self, to: Loc, from: Loc) {
        if from.store == Store::Frame && to.store != Store::Frame {
            for index in 0..self.pending.len() {
                let step = &self.pending[index].step;
                let is_plain = step.from == Some(from) && step.computation.is_none();
                if is_plain
                    && !overlap(&self.pending[index].writes, &self.bits(to))
                    && self.is_direct(step.to, to)
                {
                    self.redirect(index, to);
                }
            }
        }
    }

    fn finish(&mut self, index: usize) {
        let done = self.pending.remove(index);
        for other in &mut self.pending {
            other.waits -= usize::from(overlap(&other.writes, &done.reads));
        }
        self.finished.push(done.step.to);
    }

    /// Makes move `index` read `from` instead.
    fn redirect(&mut self, index: usize, from: Loc) {
        let new = self.bits(from);
        let old = std::mem::replace(&mut self.pending[index].reads, new.clone());
        self.pending[index].step.from = Some(from);
        for (_, other) in self.pending.iter_mut().enumerate().filter(|(other, _)| *other != index) {
            other.waits += usize::from(overlap(&other.writes, &new));
            other.waits -= usize::from(overlap(&other.writes, &old));
        }
    }

    /// Every move waits for another: gets the source of one out of the way. A free register is
    /// best, then a swap, then the frame.
    fn break_cycle(&mut self) -> Result<(), Refusal> {
        self.count("move-cycle");
        let wanted = &self.pending[0].writes;
        let blocker = self.pending[1..].iter().position(|other| overlap(wanted, &other.reads));
        let blocker = blocker.and_then(|at| Some((at + 1, self.pending[at + 1].step.from?)));
        let Some((index, from)) = blocker else {
            return Err(Refusal::new("a move waits for nothing"));
        };
        let parked = match self.free_register_for(self.pending[index].step.to, from) {
            Some(reg) => reg,
            None if self.swap(index, from)? => return Ok(()),
            None => self.scratch(from.width)?,
        };
        self.copy(parked, from)?;
        for other in 0..self.pending.len() {
            if self.pending[other].step.from == Some(from) {
                self.redirect(other, parked);
            }
        }
        Ok(())
    }

    /// A register that no move involves, at which bits can rest between `from` and `to`.
    fn free_register_for(&self, to: Loc, from: Loc) -> Option<Loc> {
        let mut busy = self.live_units();
        self.pending.iter().for_each(|pending| busy.insert(&self.units(pending.step.to)));
        let class = from.register().or(to.register()).and_then(|reg| self.target.base_class(reg));
        let alike = class.map_or(&[][..], |class| self.machine.allocatable(class));
        let kinds = self.machine.stops(self.target).iter().filter(|kind| !kind.last_resort);
        let others = kinds.filter(|_| class.is_none()).flat_map(|kind| kind.registers(from.width));
        let free = alike.iter().copied().chain(others).filter(|&reg| {
            self.target[reg].width() >= from.width
                && self.machine.vector_behind(reg).is_none()
                && !busy.overlaps(self.machine.reg_units(reg))
        });
        let mut locs = free.map(|reg| self.whole(reg).slice(0, from.width));
        locs.find(|&loc| self.is_direct(loc, from) && self.may_copy(to, loc))
    }

    /// Makes move `index` by exchanging its two registers, if that harms no other move.
    fn swap(&mut self, index: usize, from: Loc) -> Result<bool, Refusal> {
        let Pending { step, reads, writes, .. } = &self.pending[index];
        let to = step.to;
        let is_plain =
            |loc: Loc| loc.register().is_some_and(|reg| !self.machine.zeroes(self.target, reg));
        let reads_either_whole = |other: &Pending| {
            [Some(from), Some(to)].contains(&other.step.from)
                || !overlap(&other.reads, reads) && !overlap(&other.reads, writes)
        };
        let possible = step.computation.is_none()
            && is_plain(from)
            && is_plain(to)
            && !overlap(reads, writes)
            && self.is_direct(to, from)
            && self.is_direct(from, to)
            && self.pending.iter().any(|other| other.step.to == from)
            && self.pending.iter().all(reads_either_whole)
            && !self.untouched.overlaps(&self.units(from))
            && !self.finished.iter().any(|&done| overlap(&self.bits(done), reads));
        if !possible {
            return Ok(false);
        }
        self.count("swap");
        let pair = vec![to.location()?.into(), from.location()?.into()];
        self.code.push(Inst::inserted(Known::Swap, pair.clone(), pair));
        self.finish(index);
        for other in (0..self.pending.len()).rev() {
            match self.pending[other].step.from {
                Some(source) if source == from => self.redirect(other, to),
                Some(source) if source == to => self.redirect(other, from),
                _ => {}
            }
            if self.pending[other].step.is_idle() {
                self.finish(other);
            }
        }
        Ok(true)
    }

    /// The units that cannot be overwritten now.
    fn live_units(&self) -> UnitSet {
        let mut live = self.untouchable_units(&[]);
        live.insert_all(&self.untouched);
        self.under_way.iter().flatten().for_each(|&loc| live.insert(&self.units(loc)));
        let sources = self.pending.iter().filter_map(|pending| pending.step.from);
        sources.chain(self.finished.iter().copied()).for_each(|loc| live.insert(&self.units(loc)));
        live
    }

    /// The units that cannot even be borrowed for a copy between `ends`.
    fn untouchable_units(&self, ends: &[Loc]) -> UnitSet {
        let mut units = self.excluded.clone();
        self.scavenged.iter().for_each(|&reg| units.insert(self.machine.reg_units(reg)));
        ends.iter().for_each(|&loc| units.insert(&self.units(loc)));
        units
    }

    fn scratch(&mut self, width: u32) -> Result<Loc, Refusal> {
        let mut known = self.scratch.iter_mut();
        if let Some((loc, in_use)) = known.find(|(loc, in_use)| loc.width == width && !*in_use) {
            *in_use = true;
            return Ok(*loc);
        }
        let loc = self.frame.allocate(width)?;
        self.scratch.push((loc, true));
        Ok(loc)
    }

    fn release(&mut self, scratch: Loc) {
        let known = self.scratch.iter_mut().filter(|(loc, _)| *loc == scratch);
        known.for_each(|(_, in_use)| *in_use = false);
    }

    fn whole(&self, reg: PReg) -> Loc {
        self.target.whole(reg).into()
    }

    /// The addresses of the bits of `loc`, from the least significant up.
    fn bits(&self, loc: Loc) -> Runs {
        match loc.register().and(loc.as_location()) {
            Some(location) => runs(self.target, location),
            None => {
                let start = FRAME_ADDRESS.wrapping_add_signed(loc.start);
                one_run(start..start + u64::from(loc.width))
            }
        }
    }

    fn units(&self, loc: Loc) -> Cow<'a, RegUnits> {
        let location = loc.register().and(loc.as_location());
        location.map(|at| self.machine.written_units(self.target, at)).unwrap_or_default()
    }
}
