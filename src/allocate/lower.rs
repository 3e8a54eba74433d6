//! Frame lowering: makes inserted code reach the frame through a base register.
//!
//! A slot within reach becomes an offset from the frame register. For one beyond it, a scavenger
//! finds a dead register to hold the address, or frees one through an emergency slot, which is
//! itself within reach, or by a push. A frame pointer serves in place of the frame register
//! wherever it reaches. The pass takes nothing from the allocator but its listing.

use super::frame::{Frame, named_bytes};
use super::machine::{Machine, UnitSet};
use super::moves::{Loc, Mover};
use super::problem::forbidden_units;
use crate::{Refusal, Stats};
use regproof_verify::{
    BitRange, Block, Constant, FrameBase, Function, Inst, Known, Location, Operand, PReg, Site,
    Status, Target,
};
use smallvec::SmallVec;

/// Lowers every frame access of the inserted code in `listing`.
pub(super) fn lower_frame(
    target: &Target,
    listing: &mut Function,
    stats: &mut Stats,
) -> Result<(), Refusal> {
    let base =
        target.frame_base().ok_or_else(|| Refusal::new("the target has no frame register"))?;
    if listing.insts().any(|(_, inst)| has_far_access(base, inst)) {
        let machine = Machine::of(target);
        Scavenger::new(target, &machine, base, listing, stats).run(listing)?;
    }
    let pointer = FramePointer::of(target, base, listing);
    let sites: Vec<Site> =
        listing.insts().filter(|(_, it)| it.status == Status::Inserted).map(|it| it.0).collect();
    for site in sites {
        for location in listing[site].operands_mut().filter_map(Operand::location_mut) {
            let Some(offset) = location.frame_offset() else { continue };
            let through =
                pointer.filter(|it| it.set_at < site).map(|it| (it.register, offset - it.offset));
            let through =
                through.filter(|(_, displacement)| base.displacements.contains(displacement));
            through.inspect(|_| stats.count("frame-pointer-access"));
            let (register, displacement) = through.unwrap_or((base.register, offset));
            *location =
                Location::based(register, displacement, location.width()).unwrap_or(*location);
        }
    }
    Ok(())
}

/// A stable register that the entry block points into the frame, and that nothing else writes.
#[derive(Clone, Copy)]
struct FramePointer {
    register: PReg,
    offset: i32,
    set_at: Site,
}

impl FramePointer {
    fn of(target: &Target, base: &FrameBase, listing: &Function) -> Option<Self> {
        let register =
            *listing.stable.iter().find(|&&it| target.is_member(it, base.address_class))?;
        let changes = |inst: &Inst| {
            let named = inst.results.iter().filter_map(|it| {
                if let Operand::Physical(reg) = *it { Some(target.whole(reg)) } else { None }
            });
            named
                .chain(inst.clobbers.iter().copied())
                .any(|at| target.overwrites(at, target.whole(register)))
        };
        let mut writers = listing.insts().filter(|(_, inst)| changes(inst));
        let (set_at, inst) = writers.next().filter(|_| writers.next().is_none())?;
        let offset = match (
            inst.opcode.known()?,
            inst.inputs.strip_prefix(&[Operand::Physical(base.register)])?,
        ) {
            (Known::Copy, []) => 0,
            (Known::Add, [by]) => i16::try_from(by.as_constant()?.as_int()?.to_i64()?).ok()?.into(),
            _ => return None,
        };
        let is_early = set_at.block == Function::ENTRY
            && set_at.index + 1 < listing[Function::ENTRY].insts.len();
        (is_early && inst.results == [Operand::Physical(register)]).then_some(Self {
            register,
            offset,
            set_at,
        })
    }
}

/// The bytes that the push of an address register takes.
fn push_size(target: &Target, base: &FrameBase) -> i32 {
    target[base.register].width().div_ceil(8).next_power_of_two() as i32
}

fn far_offset(base: &FrameBase, location: Location) -> Option<i32> {
    location.frame_offset().filter(|offset| !base.displacements.contains(offset))
}

fn has_far_access(base: &FrameBase, inst: &Inst) -> bool {
    let mut locations = inst.operands().filter_map(Operand::location);
    inst.status == Status::Inserted && locations.any(|at| far_offset(base, at).is_some())
}

/// Which registers may yet be read, found backwards.
struct Liveness<'a> {
    target: &'a Target,
    machine: &'a Machine,
    preserved: UnitSet,
}

impl Liveness<'_> {
    fn place(&self, operand: &Operand) -> Option<Location> {
        match operand {
            Operand::Physical(reg) => Some(self.target.whole(*reg)),
            _ => operand.location(),
        }
    }

    fn step_back(&self, inst: &Inst, live: &mut UnitSet) {
        if inst.status == Status::Removed {
            return;
        }
        let written = inst.results.iter().filter_map(|result| self.place(result));
        // A write of some bits keeps the others of its units.
        for reg in
            written.chain(inst.clobbers.iter().copied()).filter_map(|at| self.target.as_whole(at))
        {
            live.remove(self.machine.reg_units(reg));
        }
        let folded = inst.inputs.iter().filter_map(Operand::folded_load).flat_map(|it| &it.inputs);
        let inputs = inst.inputs.iter().chain(folded).filter_map(|input| self.place(input));
        let derived = inst.clauses().derived.iter().map(|root| root.pointer);
        for read in inputs.chain(inst.roots.iter().copied()).chain(derived) {
            live.insert(&self.machine.held_units(self.target, read));
        }
        if inst.opcode.returns() {
            live.insert_all(&self.preserved);
        }
    }

    fn after(&self, block: &Block, live_in: &[UnitSet]) -> UnitSet {
        let mut live = self.machine.no_units();
        for edge in &block.edges {
            let mut on_edge = live_in[edge.to.index()].clone();
            edge.code.iter().rev().for_each(|inst| self.step_back(inst, &mut on_edge));
            live.insert_all(&on_edge);
        }
        live
    }

    fn at_block_starts(&self, listing: &Function) -> Vec<UnitSet> {
        let mut preds = vec![Vec::new(); listing.blocks.len()];
        for (index, block) in listing.blocks.iter().enumerate() {
            block.edges.iter().for_each(|edge| preds[edge.to.index()].push(index));
        }
        let mut live_in = vec![self.machine.no_units(); preds.len()];
        let mut pending: Vec<usize> = (0..preds.len()).collect();
        let mut is_pending = vec![true; preds.len()];
        while let Some(index) = pending.pop() {
            is_pending[index] = false;
            let mut live = self.after(&listing.blocks[index], &live_in);
            listing.blocks[index]
                .insts
                .iter()
                .rev()
                .for_each(|inst| self.step_back(inst, &mut live));
            if live != live_in[index] {
                live_in[index] = live;
                let stale = preds[index]
                    .iter()
                    .filter(|&&pred| !std::mem::replace(&mut is_pending[pred], true));
                pending.extend(stale);
            }
        }
        live_in
    }
}

struct Scavenger<'a> {
    target: &'a Target,
    machine: &'a Machine,
    base: &'a FrameBase,
    liveness: Liveness<'a>,
    /// The registers that may hold an address.
    candidates: Vec<PReg>,
    emergency_slots: Vec<Loc>,
    /// Whether a register may be pushed: the function allows it, and has nothing in those bytes.
    may_push: bool,
    mover: Mover<'a>,
}

impl<'a> Scavenger<'a> {
    fn new(
        target: &'a Target,
        machine: &'a Machine,
        base: &'a FrameBase,
        listing: &Function,
        stats: &'a mut Stats,
    ) -> Self {
        let mut excluded = forbidden_units(target, machine, listing);
        listing
            .vregs
            .iter()
            .filter_map(|vreg| vreg.pinned)
            .for_each(|pin| excluded.insert(machine.reg_units(pin)));
        for operand in listing.insts().flat_map(|(_, inst)| inst.operands()) {
            // Neither lanes in use nor a vreg that may not be spilled can be saved and restored.
            let is_dedicated =
                operand.as_virtual().is_some_and(|v| listing[v.vreg].stays_in_registers());
            let reg = operand.location().and_then(Location::register);
            if let Some(reg) =
                reg.filter(|&reg| is_dedicated || machine.vector_behind(reg).is_some())
            {
                excluded.insert(&machine.held_units(target, target.whole(reg)));
            }
        }
        let may_serve = |&reg: &PReg| {
            !excluded.overlaps(&machine.held_units(target, target.whole(reg)))
                && (!machine.zeroes(target, reg) || !excluded.overlaps(machine.reg_units(reg)))
                && target.can_copy(target.whole(base.register), target.whole(reg))
        };
        let candidates =
            machine.allocatable(base.address_class).iter().copied().filter(may_serve).collect();
        let mut preserved = machine.no_units();
        listing.preserves.iter().for_each(|&reg| preserved.insert(machine.reg_units(reg)));
        let (named, pushed) = (named_bytes(listing), -i64::from(push_size(target, base)));
        let may_push = listing.pushes
            && listing.frame.as_ref().is_none_or(|it| i64::from(it.start) <= pushed && it.end >= 0)
            && !named.iter().any(|bytes| bytes.start < 0 && pushed < bytes.end);
        let frame = Frame::within_reach(target, listing, named);
        Self {
            target,
            machine,
            base,
            liveness: Liveness { target, machine, preserved },
            candidates,
            emergency_slots: Vec::new(),
            may_push,
            mover: Mover::new(target, machine, excluded, frame, stats),
        }
    }

    fn run(mut self, listing: &mut Function) -> Result<(), Refusal> {
        let live_in = self.liveness.at_block_starts(listing);
        for block in &mut listing.blocks {
            let live = self.liveness.after(block, &live_in);
            self.lower_code(&mut block.insts, live)?;
            for edge in &mut block.edges {
                self.lower_code(&mut edge.code, live_in[edge.to.index()].clone())?;
            }
        }
        Ok(())
    }

    /// Lowers the far accesses of `code`, after which `live` is live.
    fn lower_code(&mut self, code: &mut Vec<Inst>, mut live: UnitSet) -> Result<(), Refusal> {
        let mut reversed = Vec::with_capacity(code.len());
        while let Some(inst) = code.pop() {
            let mut before = live.clone();
            self.liveness.step_back(&inst, &mut before);
            if !has_far_access(self.base, &inst) {
                reversed.push(inst);
            } else if let Some(lowered) = self.lower_inst(inst.clone(), &before)? {
                reversed.extend(lowered.into_iter().rev());
            } else {
                code.extend(in_place(&inst).map_or_else(|| halves(self.target, &inst), Ok)?);
                continue;
            }
            live = before;
        }
        reversed.reverse();
        *code = reversed;
        Ok(())
    }

    /// The code that stands for `inst`; None if its operands leave no register for an address.
    fn lower_inst(&mut self, mut inst: Inst, live: &UnitSet) -> Result<Option<Vec<Inst>>, Refusal> {
        let (target, machine) = (self.target, self.machine);
        let (mut operands, mut bases) = (machine.no_units(), machine.no_units());
        let places = inst.operands().filter_map(Operand::location);
        places.for_each(|at| operands.insert(&machine.written_units(target, at)));
        let mut addresses: SmallVec<[(PReg, i32, bool); 2]> = SmallVec::new();
        for location in inst.operands_mut().filter_map(Operand::location_mut) {
            let Some(offset) = far_offset(self.base, *location) else { continue };
            let clear_of = |units: &UnitSet| {
                let mut candidates = self.candidates.iter().copied();
                candidates.find(|&reg| {
                    ![units, &bases].iter().any(|set| set.overlaps(machine.reg_units(reg)))
                })
            };
            let dead = clear_of(live);
            let Some(reg) = dead.or_else(|| clear_of(&operands)) else { return Ok(None) };
            bases.insert(machine.reg_units(reg));
            addresses.push((reg, offset, dead.is_none()));
            *location = Location::based(reg, 0, location.width()).unwrap_or(*location);
        }
        if let [(reg, offset, true)] = addresses[..]
            && let Some(code) = self.with_pushed(reg, offset, &inst)
        {
            self.mover.count("pushed-register");
            return Ok(Some(code));
        }
        let mut code = Vec::new();
        let mut saved: SmallVec<[(Loc, Loc); 2]> = SmallVec::new();
        for &(reg, _, must_save) in &addresses {
            self.mover.count(if must_save { "emergency-slot" } else { "scavenged-register" });
            for holder in self.mover.destroyed_by(reg).into_iter().filter(|_| must_save) {
                let slot = self.emergency_slot(holder.width, &saved)?;
                self.mover.lone_copy(slot, holder, &mut code)?;
                saved.push((holder, slot));
            }
        }
        for &(reg, offset, _) in &addresses {
            code.push(self.address_in(reg, offset));
        }
        code.push(inst);
        saved
            .into_iter()
            .try_for_each(|(holder, slot)| self.mover.lone_copy(holder, slot, &mut code))?;
        Ok(Some(code))
    }

    /// `reg = frame register + offset`.
    fn address_in(&self, reg: PReg, offset: i32) -> Inst {
        let [to, from] = [reg, self.base.register].map(|reg| self.target.whole(reg).into());
        Inst::inserted(Known::Add, vec![to], vec![from, Constant::from(i64::from(offset)).into()])
    }

    /// `inst` with the address of its one slot in `reg`, whose value is on the stack meanwhile.
    fn with_pushed(&self, reg: PReg, offset: i32, inst: &Inst) -> Option<Vec<Inst>> {
        let (target, sp, whole) = (self.target, self.base.register, self.target.whole(reg));
        let (size, top) = (push_size(target, self.base), Location::based(sp, 0, whole.width())?);
        let minds_the_push =
            |at: Location| at.frame_offset().is_some() || target.overwrites(target.whole(sp), at);
        let is_possible = self.may_push
            && target[reg].written() == target[reg].occupied()
            && [(whole, top), (top, whole), (target.whole(sp), target.whole(sp))]
                .iter()
                .all(|&(from, to)| target.can_copy(from, to))
            && !inst.operands().filter_map(Operand::location).any(minds_the_push);
        is_possible.then(|| {
            vec![
                self.address_in(sp, -size),
                Inst::inserted_copy(top, whole),
                self.address_in(reg, offset + size),
                inst.clone(),
                Inst::inserted_copy(whole, top),
                self.address_in(sp, size),
            ]
        })
    }

    fn emergency_slot(&mut self, width: u32, in_use: &[(Loc, Loc)]) -> Result<Loc, Refusal> {
        let is_free =
            |slot: &&Loc| slot.width == width && in_use.iter().all(|(_, used)| used != *slot);
        if let Some(&slot) = self.emergency_slots.iter().find(is_free) {
            return Ok(slot);
        }
        let slot = self.mover.allocate(width)?;
        self.emergency_slots.push(slot);
        Ok(slot)
    }
}

/// A computation between the frame and a register, as a copy and then a computation on one side.
fn in_place(inst: &Inst) -> Option<[Inst; 2]> {
    let [Operand::Location(to)] = inst.results[..] else { return None };
    let mut computation = inst.clone();
    let mut inputs = computation.inputs.iter_mut().filter_map(Operand::location_mut);
    let from = inputs.find(|from| from.is_frame() != to.is_frame())?;
    let fits =
        inst.opcode.known() != Some(Known::Copy) && (!to.is_frame() || from.width() == to.width());
    let beside = to.slice(BitRange::new(0, from.width())?).filter(|_| fits)?;
    let copy = Inst::inserted_copy(beside, std::mem::replace(from, beside));
    Some([copy, computation])
}

/// A load or a store as two, for a register so wide that it has every address register in it.
fn halves(target: &Target, inst: &Inst) -> Result<[Inst; 2], Refusal> {
    let split = || {
        let (Some(Known::Copy), [to], [from]) =
            (inst.opcode.known(), &inst.results[..], &inst.inputs[..])
        else {
            return None;
        };
        let (to, from) = (to.location()?, from.location()?);
        let middle = (to.width() / 2).next_multiple_of(8);
        let half = |lo, hi| {
            let bits = BitRange::new(lo, hi)?;
            let (to, from) = (to.slice(bits)?, from.slice(bits)?);
            let alignment = target.slot_alignment(bits.width()) as i32;
            let is_aligned =
                [to, from].iter().all(|at| at.frame_offset().is_none_or(|o| o % alignment == 0));
            is_aligned.then(|| Inst::inserted_copy(to, from))
        };
        let cut_at = |at| Some([half(0, at)?, half(at, to.width())?]);
        (8..=middle).rev().step_by(8).chain((middle..to.width()).step_by(8)).find_map(cut_at)
    };
    split().ok_or_else(|| Refusal::new("no register can hold the address of a far slot"))
}
