//! AMDGPU's wave: a vector instruction reads and writes only the lanes of the execution mask.
//!
//! An instruction is lowered as on any machine, and then each vector register or slot that it wrote
//! is blended with what it held. So copies, spills, clobbers and `IMPLICIT_DEF` all leave the
//! inactive lanes alone. A function that never changes its mask, and never reaches past it, has no
//! blends: its active lanes are all alike, and the others are never read.

mod addresses;
mod ballot;
mod control;
mod lanes;
mod outsiders;
mod returns;
mod waterfall;

use super::places::{self, Span, Spans, cut, whole, width};
use super::{Lowering, Pinning};
use crate::llvm::facts::{Access, Block, Flags, Inst, Literal, Origin, Storage, Traits};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::amdgpu::{self, Row};
use crate::llvm::targets::{self, View};
use regproof_verify::Known;
use regproof_verify::pair::{Operation, Place, Side};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Default)]
pub(super) struct Wave {
    /// The execution mask, if there are blends.
    exec: Option<Place>,
    /// Whether it is known to have every lane at the current instruction.
    is_full: bool,
    /// How many lanes it is known to have there, if they are the lowest, as for a scalar's spill to memory.
    lowest_lanes: Option<u32>,
    /// Whether the current instruction [is lanewise](amdgpu::is_lanewise).
    is_lanewise: bool,
    /// Each vector register that the step names, and a call may clobber.
    registers: Vec<Span>,
    lanes: lanes::Lanes,
    restored: returns::Restored,
    /// Set if a caller counts on lanes of its own.
    outsiders: Option<outsiders::Outsiders>,
    /// By vreg.
    ballots: FxHashMap<u32, Place>,
    /// For each PHI of vectors, what its predecessors leave for it.
    incoming: FxHashMap<Origin, Spans>,
    /// For an `SI_ELSE`, the mask with which its block was entered.
    entered: Option<Place>,
    /// How many terminators of the current block have been lowered ahead of their turn.
    ahead: usize,
    /// By width, and how many of each the current instruction has taken.
    temporaries: FxHashMap<u32, (Vec<Place>, usize)>,
    taken: Vec<u32>,
    lanewise: FxHashMap<Operation, Operation>,
}

/// A move of one part of a tuple names the whole as both read and written, and leaves it alone.
fn is_only_kept_live(inst: &Inst, access: &Access) -> bool {
    let is_read = |it: &Access| it.is_use() && !it.is(Flags::UNDEF) && it.storage == access.storage;
    matches!(inst.opcode.row, targets::Row::Move(..))
        && !access.is(Flags::DESCRIBED)
        && inst.accesses().any(|it| !it.1.is(Flags::DESCRIBED) && is_read(it.1))
}

impl<'a> Lowering<'a> {
    pub(super) fn survey_wave(&mut self) {
        if self.machine.lanes.is_some() {
            self.survey_mask();
            self.survey_returns();
        }
    }

    /// Decides whether the step has blends.
    fn survey_mask(&mut self) {
        let (machine, function) = (self.machine, self.function);
        let code =
            || self.task.snapshots.into_iter().flat_map(|it| function.code(it)).map(|it| it.1);
        let heeds_lanes = |inst: &Inst| match amdgpu::row_of(inst) {
            Some(Row::Bitwise(_) | Row::PackedMove | Row::Counter) | None => {
                amdgpu::writes_exec(machine, inst) || amdgpu::is_whole_wave(inst)
            }
            Some(_) => true,
        };
        let computes_masks = self.may(Liberties::COMBINES_MASKS);
        let count = machine.lanes.filter(|_| computes_masks || code().any(heeds_lanes));
        let Some(count) = count else { return };
        let mut named: Vec<_> = self.places.named().collect();
        named.sort_unstable();
        let is_mask = |name: &str| name == "exec" || name == "exec_lo" && count == 32;
        self.wave.exec = Some(match named.iter().find(|&&it| is_mask(&machine[it].name)) {
            Some(&exec) => {
                let spans = cut(&self.spans(Storage::Physical(exec)), 0..count);
                self.place(&spans)
            }
            None => self.pair.argument(count),
        });
        for register in named.into_iter().map(Storage::Physical) {
            if amdgpu::is_vector(machine, register) {
                let spans = self.spans(register);
                self.wave.registers.extend(spans);
            }
        }
        self.survey_lanes();
        self.survey_ballots(count);
    }

    pub(super) fn has_blends(&self) -> bool {
        self.wave.exec.is_some()
    }

    /// A variable that lasts until the next instruction.
    fn scratch(&mut self, width: u32) -> Place {
        let (places, taken) = self.wave.temporaries.entry(width).or_default();
        places.extend((*taken == places.len()).then(|| self.pair.variable(width)));
        self.wave.taken.extend((*taken == 0).then_some(width));
        *taken += 1;
        places[*taken - 1]
    }

    fn free_scratch(&mut self) {
        for width in self.wave.taken.drain(..) {
            self.wave.temporaries.entry(width).or_default().1 = 0;
        }
    }

    fn scratch_copy(&mut self, of: Place) -> Place {
        let copy = self.scratch(self.pair.width(of));
        self.pair.copy(&[copy], &[of]);
        copy
    }

    /// Lowers `inst` by `plain`, as if it ran in every lane, and then takes back what it did in the
    /// inactive ones.
    pub(super) fn under_mask(&mut self, inst: &'a Inst, plain: impl FnOnce(&mut Self)) {
        if self.machine.lanes.is_some() && self.relative_address(inst).is_some() {
            return;
        }
        let Some(exec) = self.wave.exec else { return plain(self) };
        self.blended(inst, exec, plain);
        self.wave.lowest_lanes = self.lowest_lanes(inst).unwrap_or(self.wave.lowest_lanes);
        self.follow_outsiders(inst);
    }

    fn blended(&mut self, inst: &'a Inst, exec: Place, plain: impl FnOnce(&mut Self)) {
        self.free_scratch();
        self.wave.is_lanewise = amdgpu::is_lanewise(self.machine, inst);
        let is_full = self.wave.is_full;
        self.wave.is_full = self.fills_mask(inst).unwrap_or(is_full);
        let special = self.control(inst, exec).or_else(|| self.one_lane(inst));
        if special.or_else(|| self.follow_ballot(inst, exec)).is_some() {
            return;
        }
        let written = self.vectors_written(inst);
        let is_whole = is_full || amdgpu::is_whole_wave(inst);
        let is_opaque = matches!(inst.opcode.row, targets::Row::Opaque | targets::Row::InlineAsm);
        let changes_mask =
            (is_opaque || !written.is_empty()) && amdgpu::writes_exec(self.machine, inst);
        let mask = if changes_mask { self.scratch_copy(exec) } else { exec };
        let active = if written.is_empty() || is_whole { exec } else { self.active_mask(exec) };
        let active = if active == exec { mask } else { active };
        let mut kept = SmallVec::<[[Place; 2]; 4]>::new();
        for span in written.iter().filter(|_| !is_whole) {
            let place = self.place(&[*span]);
            kept.push([place, self.scratch_copy(place)]);
        }
        let quads = inst.opcode.name.starts_with("S_WQM_").then(|| self.mask_operand(inst, 1));
        let quads = quads.flatten().map(|it| self.scratch_copy(it));
        plain(self);
        kept.into_iter().for_each(|[place, old]| self.pair.blend(place, active, place, old));
        self.follow_lanes(inst, &written, is_whole);
        if is_opaque {
            self.bound_masks(inst, mask, quads);
        }
    }

    /// The bits of vector registers and of their slots that `inst` may change.
    fn vectors_written(&mut self, inst: &Inst) -> Spans {
        let mut written = Spans::new();
        let mut add = |spans: &[Span]| {
            let mut new = Spans::from_slice(spans);
            places::remove(&mut new, &written);
            written.extend(new);
        };
        let mut has_vector = false;
        for (_, access) in
            inst.accesses().filter(|it| amdgpu::is_vector(self.machine, it.1.storage))
        {
            has_vector = true;
            if is_only_kept_live(inst, access) {
                continue;
            }
            if access.is_def() && access.is(Flags::UNDEF) {
                add(&self.whole_vreg(access.storage));
            } else if access.is_def() {
                add(&self.spans(access.storage));
            }
        }
        // The program of a frame names its slots outright.
        for (_, access) in inst.accesses().filter(|it| has_vector && it.1.is_def()) {
            if matches!(access.storage, Storage::Slot { .. }) {
                add(&self.spans(access.storage));
            }
        }
        for literal in inst.literals() {
            match literal {
                Literal::Frame(index) if has_vector && inst.is(Traits::STORES) => {
                    add(&self.whole_slot(index))
                }
                Literal::Mask(mask) => {
                    let lost = self.places.lost(mask).iter();
                    let is_vector = |it: &&Span| places::overlap(&self.wave.registers, &[**it]);
                    add(&lost.filter(is_vector).copied().collect::<Spans>());
                }
                _ => {}
            }
        }
        written
    }

    /// No bits, unless the frame index is of a spill slot.
    fn whole_slot(&mut self, index: i32) -> Spans {
        let width = self.places.slot_width(self.snapshot, index);
        width.map(|width| self.spans(Storage::Slot { index, offset: 0, width })).unwrap_or_default()
    }

    /// What is known of the masks that an opaque instruction gives. A comparison, a carry and a kill
    /// have only lanes that were active, and whole quads have at least the lanes of `quads`.
    fn bound_masks(&mut self, inst: &Inst, mask: Place, quads: Option<Place>) {
        let name = &*inst.opcode.name;
        let narrows = name.starts_with("V_") && !name.contains("LANE")
            || ["SI_KILL_", "SI_DEMOTE_"].iter().any(|it| name.starts_with(it));
        let Some((known, bound)) =
            quads.map(|it| (Known::Or, it)).or(narrows.then_some((Known::And, mask)))
        else {
            return;
        };
        let count = self.pair.width(mask);
        for (_, result) in inst.accesses().filter(|it| it.1.is_def()) {
            let is_mask = !amdgpu::is_vector(self.machine, result.storage)
                && !name.starts_with("V_S_")
                && (self.operand_width(result) == count || amdgpu::is_exec(self.machine, result));
            if is_mask {
                let spans = cut(&self.spans(result.storage), 0..count);
                let result = self.place(&spans);
                self.pair.apply(self.pair.known(known), &[result], &[bound, result]);
            }
        }
    }

    /// What an operation takes from `spans`: nothing of the inactive lanes. A lanewise one may compute
    /// anything there, since those lanes of its results are not written.
    pub(super) fn active_lanes(&mut self, view: &View, access: &Access, spans: Spans) -> Spans {
        // Copy propagation may give inline assembly the scalar of which its vector was a copy.
        let earlier = || {
            let is_asm = self.side == Side::After && view.row == targets::Row::InlineAsm;
            let at = view.accesses().find(|it| is_asm && std::ptr::eq(it.1, access))?.0;
            self.twin(view.inst)?.access(at)
        };
        // Until it is copied there, a scalar may be tied to a vector.
        let result = access.tied.and_then(|at| view.inst.access(at.into()));
        let is_vector = || {
            [access]
                .into_iter()
                .chain(earlier())
                .chain(result)
                .any(|it| amdgpu::is_vector(self.machine, it.storage))
        };
        let Some(exec) = self.wave.exec.filter(|_| is_vector()) else { return spans };
        let inactive = match self.wave.is_lanewise && !view.is(Traits::RAISES) {
            true if self.side == Side::After => return spans,
            true => self.undefined(width(&spans)),
            false => self.number(0, width(&spans)),
        };
        let (result, active) = (self.scratch(width(&spans)), self.place(&spans));
        let mask = self.active_mask(exec);
        self.pair.blend(result, mask, active, inactive[0].of);
        whole(result, width(&spans))
    }

    /// Whether the current instruction's results depend on the mask, and not just where they go.
    pub(super) fn crosses_lanes(&self, view: &View) -> bool {
        self.has_blends()
            && !self.wave.is_lanewise
            && view.accesses().any(|(_, it)| it.is_use() && amdgpu::is_exec(self.machine, it))
    }

    /// Whether the instruction is an event because masks may be made of its results: the search needs
    /// one term for each.
    pub(super) fn shares_masks(&self, inst: &Inst) -> bool {
        let may_sink =
            self.may(Liberties::SINKS_COMPARISONS) && inst.opcode.name.starts_with("V_CMP");
        may_sink
            || self.task.pinning == Pinning::All
            || self.is_kept(inst) && !self.may(Liberties::RESHAPES)
    }

    /// Whether a result of a move is only there to say which register a copy that it is part of writes.
    pub(super) fn is_part_of_a_copy(&self, inst: &Inst, result: &Access) -> bool {
        self.machine.lanes.is_some()
            && self.side == Side::After
            && !result.is(Flags::DESCRIBED)
            && matches!(
                inst.opcode.row,
                targets::Row::Move(..) | targets::Row::Wave(Row::PackedMove)
            )
            && self.twin(inst).is_none()
            && &*self.task.step.passes[0].name == "postrapseudos"
    }

    /// `operation` as the current instruction has it.
    pub(super) fn by_lane(&mut self, operation: Operation) -> Operation {
        match self.wave.is_lanewise {
            true => *self
                .wave
                .lanewise
                .entry(operation)
                .or_insert_with(|| self.pair.lanewise(operation)),
            false => operation,
        }
    }

    pub(super) fn is_vector_phi(&self, inst: &Inst) -> bool {
        self.has_blends()
            && inst.opcode.row == targets::Row::Phi
            && inst.access(0).is_some_and(|it| amdgpu::is_vector(self.machine, it.storage))
    }

    fn incoming(&mut self, phi: &Inst) -> Option<(Spans, Spans)> {
        let result = self.spans(phi.access(0)?.storage);
        let new = || whole(self.pair.variable(width(&result)), width(&result));
        Some((self.wave.incoming.entry(phi.origin).or_insert_with(new).clone(), result))
    }

    fn masked_copy(&mut self, to: &[Span], from: &[Span]) {
        let (to, from) = (self.place(to), self.place(from));
        self.wave.exec.into_iter().for_each(|exec| self.pair.blend(to, exec, from, to));
    }

    /// Starts a block. Its PHIs give each lane what it was left on its own way here, so they follow
    /// the restoring of the mask.
    pub(super) fn rejoin(&mut self) {
        let Some(exec) = self.wave.exec else { return };
        self.free_scratch();
        self.wave.is_full = self.starts_full();
        self.wave.lowest_lanes = None;
        self.start_outsiders();
        self.restore_mask(exec);
        for phi in self.function.insts_of(self.block) {
            if let Some((incoming, result)) =
                self.is_vector_phi(phi).then(|| self.incoming(phi)).flatten()
            {
                self.pair.origin(phi.origin.0);
                self.masked_copy(&result, &incoming);
            }
        }
    }

    /// Comes before a block's terminators. Its lanes may go different ways, whichever way the wave
    /// goes, so it leaves values for the PHIs of every successor.
    pub(super) fn part(&mut self, successors: impl Iterator<Item = &'a Block>) {
        let (function, from) = (self.function, Some(Literal::Block(self.block.number)));
        let phis = successors.flat_map(|it| {
            function.insts_of(it).take_while(|it| it.opcode.row == targets::Row::Phi)
        });
        for phi in phis.filter(|it| self.is_vector_phi(it)).collect::<Vec<_>>() {
            let source = (1..phi.operands.len()).step_by(2).find(|&at| phi.literal(at + 1) == from);
            let Some((source, (incoming, _))) =
                source.and_then(|at| phi.access(at)).zip(self.incoming(phi))
            else {
                self.unsupported(phi, "lacks an input for this block");
                continue;
            };
            let value = self.read(source);
            let value = self.fitted(value, width(&incoming));
            self.pair.origin(phi.origin.0);
            self.masked_copy(&incoming, &value);
        }
    }

    /// The value of `V_PK_MOV_B32`, if its modifiers only pick halves.
    pub(super) fn packed_move(&mut self, inst: &Inst) -> Option<Spans> {
        const HALF: u32 = 32;
        (5..10).all(|at| inst.immediate(at) == Some(0)).then_some(())?;
        let halves = [1, 3].map(|at| match (inst.immediate(at)?, inst.access(at + 1)) {
            (8, Some(input)) => Some(cut(&self.read(input), 0..HALF)),
            (12, Some(input)) => Some(cut(&self.read(input), HALF..2 * HALF)),
            (8, None) => Some(self.literal(inst.literal(at + 1)?, HALF)),
            _ => None,
        });
        let [low, high] = halves.map(|it| it.filter(|it| width(it) == HALF));
        Some(low?.into_iter().chain(high?).collect())
    }

    /// The operand as a mask, if it is as wide as one.
    fn mask_operand(&mut self, inst: &Inst, at: usize) -> Option<Place> {
        let count = self.pair.width(self.wave.exec?);
        let spans = match inst.access(at) {
            Some(access) if access.is_def() => self.spans(access.storage),
            Some(access) => self.read(access),
            None => self.literal(inst.literal(at)?, count),
        };
        (width(&spans) == count).then(|| self.place(&spans))
    }
}
