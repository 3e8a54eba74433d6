//! One move, however many instructions the target needs for it.
//!
//! A copy that is not legal as it stands is cut into parts or sent through stop-overs, by the
//! shortest route that the copy rules allow. Each step shortens the route or narrows the copy,
//! and each borrowed register is out of reach for the next, so the recursion is shallow.

use super::{Computation, Loc, Mover, Store};
use crate::Refusal;
use crate::allocate::machine::{StopKind, UnitSet, run};
use regproof_verify::{Inst, Location, Operand, PReg};
use smallvec::SmallVec;
use std::ops::Range;

/// How many copies may be under way at once. Only a target whose stop-overs can be saved
/// through nothing but each other gets there.
const DEEPEST: usize = 16;

/// The use of a register for a moment.
struct Scavenged {
    reg: PReg,
    /// What had to be saved for it, and where.
    saved: SmallVec<[(Loc, Loc); 1]>,
}

/// The next place on a route.
enum Hop<'a> {
    Registers(&'a StopKind),
    Frame,
}

fn no_route() -> Refusal {
    Refusal::new("no usable registers lead from one place to another under the copy rules")
}

impl<'a> Mover<'a> {
    /// Stands for `loc` before the copy rules, which ask only for its bank.
    fn bank_of(&self, loc: Loc) -> Option<Location> {
        loc.register().map_or(Location::frame(0, 8), |reg| Some(self.target.whole(reg)))
    }

    fn is_legal(&self, to: Option<Location>, from: Option<Location>) -> bool {
        to.zip(from).is_some_and(|(to, from)| {
            self.target.can_copy(from, to)
                && (self.target.frame_to_frame() || !to.is_frame() || !from.is_frame())
        })
    }

    pub(super) fn may_copy(&self, to: Loc, from: Loc) -> bool {
        self.is_legal(self.bank_of(to), self.bank_of(from))
    }

    /// Whether one operand can name `loc`.
    fn is_accessible(&self, loc: Loc) -> bool {
        let alignment = || 8 * i64::from(self.target.slot_alignment(loc.width));
        loc.store != Store::Frame || loc.start % alignment() == 0
    }

    /// Whether one instruction can make the copy.
    pub(super) fn is_direct(&self, to: Loc, from: Loc) -> bool {
        self.is_accessible(to) && self.is_accessible(from) && self.may_copy(to, from)
    }

    pub(super) fn copy(&mut self, to: Loc, from: Loc) -> Result<(), Refusal> {
        if to.store == Store::Frame && from.store == Store::Frame && self.under_way.is_empty() {
            self.count("slot-to-slot");
        }
        if self.is_direct(to, from) {
            self.code.push(Inst::inserted_copy(to.location()?, from.location()?));
            return Ok(());
        }
        if self.under_way.len() >= DEEPEST {
            return Err(no_route());
        }
        self.under_way.push([to, from]);
        let (mut lo, whole) = (0, to.width);
        while lo < to.width {
            let (to, from) = (to.slice(lo, to.width - lo), from.slice(lo, to.width - lo));
            let (to, from) = (self.within_one_bank(to), self.within_one_bank(from));
            let width = self.accessible_width(to, from);
            if lo == 0 && width < whole {
                self.count("split-copy");
            }
            self.copy_part(to.slice(0, width), from.slice(0, width))?;
            lo += width;
        }
        self.under_way.pop();
        Ok(())
    }

    /// The low bits of `loc`, as far as they are in one bank.
    fn within_one_bank(&self, loc: Loc) -> Loc {
        if loc.register().is_none_or(|reg| self.target.banks_of(reg).count() <= 1) {
            return loc;
        }
        self.bits(loc).first().map_or(loc, |bits| self.in_root(bits))
    }

    /// How many of the low bits of both can be reached at once.
    fn accessible_width(&self, to: Loc, from: Loc) -> u32 {
        let mut width = to.width.min(from.width);
        let in_frame = [to, from].into_iter().filter(|loc| loc.store == Store::Frame);
        for within_byte in in_frame.map(|loc| loc.start.rem_euclid(8) as u32) {
            width = if within_byte == 0 { width } else { width.min(8 - within_byte) };
        }
        let fits = |width| [to, from].iter().all(|loc| self.is_accessible(loc.slice(0, width)));
        while width > 8 && !fits(width) {
            width = width.next_power_of_two() / 2;
        }
        width
    }

    fn copy_part(&mut self, to: Loc, from: Loc) -> Result<(), Refusal> {
        if self.is_direct(to, from) {
            return self.copy(to, from);
        }
        if !self.is_accessible(to) || !self.is_accessible(from) {
            return self.copy_within_byte(to, from);
        }
        if to.store != Store::Frame || from.store != Store::Frame {
            self.count("routed-copy");
        }
        match self.next_hop(to, from).ok_or_else(no_route)? {
            Hop::Frame => self.copy_through_frame(to, from),
            Hop::Registers(kind) => {
                let (untouchable, live) = (self.untouchable_units(&[to, from]), self.live_units());
                let (_, reg) =
                    self.stop_over(kind, to.width, &live, &untouchable).ok_or_else(no_route)?;
                let scavenged = self.scavenge(std::iter::once(reg), &[to, from])?;
                let stop = self.whole(scavenged.reg);
                let stride = self.stride(reg, to.width);
                for lo in (0..to.width).step_by(stride as usize) {
                    let width = stride.min(to.width - lo);
                    self.copy(stop.slice(0, width), from.slice(lo, width))?;
                    self.copy(to.slice(lo, width), stop.slice(0, width))?;
                }
                self.end_scavenge(scavenged)
            }
        }
    }

    fn copy_through_frame(&mut self, to: Loc, from: Loc) -> Result<(), Refusal> {
        let stop = self.scratch(to.width)?;
        self.copy(stop, from)?;
        self.copy(to, stop)?;
        self.release(stop);
        Ok(())
    }

    /// Copies bits that start within a frame byte, by way of a register that holds the byte's
    /// lower bits too.
    fn copy_within_byte(&mut self, to: Loc, from: Loc) -> Result<(), Refusal> {
        let loads = !self.is_accessible(from);
        let inner = if loads { from } else { to };
        let below = inner.start.rem_euclid(8);
        let byte = Loc { start: inner.start - below, width: below as u32 + inner.width, ..inner };
        let kinds = self.machine.stops(self.target).iter().filter(|kind| {
            let (frame, sample) = (self.bank_of(byte), Some(kind.sample));
            let reaches_register = match loads {
                true => to.store == Store::Frame || self.is_legal(self.bank_of(to), sample),
                false => from.store == Store::Frame || self.is_legal(sample, self.bank_of(from)),
            };
            self.is_legal(frame, sample) && self.is_legal(sample, frame) && reaches_register
        });
        let target = self.target;
        let regs: Vec<_> = kinds.flat_map(|kind| kind.registers(byte.width)).collect();
        let regs = regs.iter().copied().filter(|&reg| target[reg].width() >= byte.width);
        let untouchable = self.untouchable_units(&[to, from]);
        let is_stuck = regs.clone().all(|reg| untouchable.overlaps(self.machine.reg_units(reg)));
        if is_stuck && to.store != from.store {
            // No register will do but the other end, if that. Between frame bytes, any can be borrowed.
            return self.copy_through_frame(to, from);
        }
        // These registers are saved without a stop-over, so one that is scavenged already can be borrowed too.
        let in_use = if is_stuck { std::mem::take(&mut self.scavenged) } else { Vec::new() };
        let all_live = self.all_live;
        self.all_live |= is_stuck;
        let scavenged = self.scavenge(regs, &[to, from])?;
        self.all_live = all_live;
        self.scavenged.splice(..0, in_use);
        let stop = self.whole(scavenged.reg).slice(0, byte.width);
        let bits = stop.slice(below as u32, inner.width);
        self.copy(stop, byte)?;
        if loads {
            self.copy(to, bits)?;
        } else {
            self.copy(bits, from)?;
            self.copy(byte, stop)?;
        }
        self.end_scavenge(scavenged)
    }

    /// The register of `kind` that carries `width` bits in the fewest pairs of moves, and how many.
    /// Saving a live one counts as a pair, so a wide one is borrowed before a narrow one that is free.
    fn stop_over(
        &self,
        kind: &StopKind,
        width: u32,
        live: &UnitSet,
        untouchable: &UnitSet,
    ) -> Option<(u32, PReg)> {
        let offer = |busy: &UnitSet, saves: u32| {
            let reg =
                kind.registers(width).find(|&reg| !busy.overlaps(self.machine.reg_units(reg)))?;
            Some((width.div_ceil(self.stride(reg, width)) + saves, reg))
        };
        let free = if self.all_live { None } else { offer(live, 0) };
        free.into_iter().chain(offer(untouchable, 1)).min_by_key(|&(pairs, _)| pairs)
    }

    /// How many of `width` bits `reg` carries at a time: whole bytes, if it has as many.
    fn stride(&self, reg: PReg, width: u32) -> u32 {
        match self.target[reg].width() {
            room if room >= width => width,
            ..8 => 1,
            room => 1 << room.ilog2(),
        }
    }

    /// The first stop on a shortest route, preferring one with a free register.
    fn next_hop(&self, to: Loc, from: Loc) -> Option<Hop<'a>> {
        let (untouchable, live) = (self.untouchable_units(&[to, from]), self.live_units());
        let out_of_reach = self.untouchable_units(&[]);
        let kinds = self.machine.stops(self.target);
        let first_clear_of = |kind: &StopKind, units: &UnitSet| {
            kind.registers(to.width).find(|&reg| !units.overlaps(self.machine.reg_units(reg)))
        };
        let sample = |hop: &Hop| match hop {
            Hop::Registers(kind) => Some(kind.sample),
            Hop::Frame => Location::frame(0, 8),
        };
        let cost = |hop: &Hop| match hop {
            Hop::Registers(kind) => Some(self.stop_over(kind, to.width, &live, &untouchable)?.0),
            Hop::Frame => Some(2),
        };
        [false, true].into_iter().find_map(|desperate| {
            let open = kinds.iter().filter(|kind| desperate || !kind.last_resort);
            let open = open.filter(|kind| first_clear_of(kind, &out_of_reach).is_some());
            let mut unreached: SmallVec<[Hop; 8]> = open.map(Hop::Registers).collect();
            unreached.push(Hop::Frame);
            let mut goals: SmallVec<[_; 8]> = SmallVec::from_elem(self.bank_of(to), 1);
            while !goals.is_empty() {
                let leads_on =
                    |hop: &Hop| goals.iter().any(|&goal| self.is_legal(goal, sample(hop)));
                let (nearer, rest): (SmallVec<[Hop; 8]>, _) =
                    unreached.into_iter().partition(leads_on);
                (goals, unreached) = (nearer.iter().map(sample).collect(), rest);
                let first =
                    nearer.into_iter().filter(|hop| self.is_legal(sample(hop), self.bank_of(from)));
                let priced = first.filter_map(|hop| Some((cost(&hop)?, hop)));
                if let Some((_, hop)) = priced.min_by_key(|&(cost, _)| cost) {
                    return Some(hop);
                }
            }
            None
        })
    }

    /// Takes the first of `regs` that is free, or else saves the first that can be borrowed.
    fn scavenge(
        &mut self,
        mut regs: impl Iterator<Item = PReg> + Clone,
        ends: &[Loc],
    ) -> Result<Scavenged, Refusal> {
        let (machine, live, untouchable) =
            (self.machine, self.live_units(), self.untouchable_units(ends));
        let is_free = |&reg: &PReg| !live.overlaps(machine.reg_units(reg));
        if let Some(reg) = if self.all_live { None } else { regs.clone().find(is_free) } {
            self.scavenged.push(reg);
            return Ok(Scavenged { reg, saved: SmallVec::new() });
        }
        let reg =
            regs.find(|&reg| !untouchable.overlaps(machine.reg_units(reg))).ok_or_else(no_route)?;
        self.count("borrowed-register");
        self.scavenged.push(reg);
        let mut saved = SmallVec::new();
        for holder in self.destroyed_by(reg) {
            let scratch = self.scratch(holder.width)?;
            self.copy(scratch, holder)?;
            saved.push((holder, scratch));
        }
        Ok(Scavenged { reg, saved })
    }

    /// What may be live, and is lost when `reg` is written.
    pub(crate) fn destroyed_by(&self, reg: PReg) -> SmallVec<[Loc; 1]> {
        let (target, machine) = (self.target, self.machine);
        // Lanes that hold slots are excluded, so of other lanes only the vector side is live.
        if !machine.zeroes(target, reg) {
            return SmallVec::from_elem(self.whole(machine.vector_behind(reg).unwrap_or(reg)), 1);
        }
        let written = target[reg].written().iter().map(|span| self.in_root(&run(span)));
        written
            .filter(|loc| loc.register().and_then(|r| machine.vector_behind(r)).is_none())
            .collect()
    }

    /// The bits at these addresses, as part of the register whose storage they are.
    fn in_root(&self, bits: &Range<u64>) -> Loc {
        let root = self.machine.root_at(self.target, bits.start);
        let lo = bits.start - self.target[root].spans()[0].start();
        self.whole(root).slice(lo as u32, (bits.end - bits.start) as u32)
    }

    fn end_scavenge(&mut self, scavenged: Scavenged) -> Result<(), Refusal> {
        for (holder, scratch) in scavenged.saved {
            self.copy(holder, scratch)?;
            self.release(scratch);
        }
        self.scavenged.pop();
        Ok(())
    }

    /// Sets `to` to bits of what `computation` makes of `from`.
    pub(super) fn compute(
        &mut self,
        to: Loc,
        computation: &Computation,
        from: Option<Loc>,
    ) -> Result<(), Refusal> {
        if computation.opcode.known().is_none() {
            return self.compute_in_class(to, computation, from);
        }
        if to.width == computation.width && self.compute_directly(to, computation, from)? {
            return Ok(());
        }
        let whole = self.scratch(computation.width)?;
        if !self.compute_directly(whole, computation, from)? {
            // Whatever its bank, the input can be read from the frame.
            let input = from.map(|from| self.scratch(from.width)).transpose()?;
            input.zip(from).map_or(Ok(()), |(input, from)| self.copy(input, from))?;
            let scavenged =
                self.scavenge(self.machine.allocatable(computation.class).iter().copied(), &[])?;
            let result = self.whole(scavenged.reg);
            if !self.compute_directly(result, computation, input)? {
                return Err(no_route());
            }
            self.copy(whole, result)?;
            self.end_scavenge(scavenged)?;
        }
        self.copy(to, whole.slice(computation.lo, to.width))
    }

    /// Runs an opaque instruction as the original does: on members of its class.
    fn compute_in_class(
        &mut self,
        to: Loc,
        computation: &Computation,
        from: Option<Loc>,
    ) -> Result<(), Refusal> {
        let members = self.machine.allocatable(computation.class);
        let is_member =
            to.width == computation.width && members.iter().any(|&reg| self.whole(reg) == to);
        if is_member && from.is_none_or(|from| self.is_direct(to, from)) {
            return self.compute_in_place(to, computation, from);
        }
        let parked = self.scratch(computation.width)?;
        from.map_or(Ok(()), |from| self.copy(parked, from))?;
        let scavenged = self.scavenge(members.iter().copied(), &[])?;
        let register = self.whole(scavenged.reg);
        self.compute_in_place(register, computation, from.and(Some(parked)))?;
        self.copy(parked, register)?;
        self.end_scavenge(scavenged)?;
        self.copy(to, parked.slice(computation.lo, to.width))
    }

    fn compute_in_place(
        &mut self,
        register: Loc,
        computation: &Computation,
        from: Option<Loc>,
    ) -> Result<(), Refusal> {
        from.filter(|&from| from != register).map_or(Ok(()), |from| self.copy(register, from))?;
        let at = register.location()?;
        let inputs = computation.inputs.iter().map(|input| match *input {
            Operand::Physical(reg) => self.target.whole(reg).into(),
            Operand::Virtual(_) => at.into(),
            _ => input.clone(),
        });
        self.code.push(Inst::inserted(
            computation.opcode.clone(),
            vec![at.into()],
            inputs.collect(),
        ));
        Ok(())
    }

    /// Does so in one instruction, if that is legal.
    fn compute_directly(
        &mut self,
        to: Loc,
        computation: &Computation,
        from: Option<Loc>,
    ) -> Result<bool, Refusal> {
        let mut inputs = computation.inputs.clone();
        for input in &mut inputs {
            let source = match input {
                Operand::Physical(reg) => Some(self.whole(*reg)),
                Operand::Virtual(_) => from,
                _ => None,
            };
            match source {
                Some(source) if self.is_direct(to, source) => *input = source.location()?.into(),
                Some(_) => return Ok(false),
                None => {}
            }
        }
        if self.is_accessible(to) {
            let results = vec![to.location()?.into()];
            self.code.push(Inst::inserted(computation.opcode.clone(), results, inputs));
        }
        Ok(self.is_accessible(to))
    }
}
