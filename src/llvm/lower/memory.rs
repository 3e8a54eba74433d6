//! Spills, reloads, and the instructions into which a pass has folded one of those, or a load.

use super::operation::Key;
use super::places::{Spans, cut, width};
use super::{Lowering, Ordering, SIDES};
use crate::llvm::facts::{Access, Architecture, Flags, Inst, Literal, Operand, Storage, Traits};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::{self, Fill, View, amdgpu, systemz, x86};
use regproof_verify::pair::Place;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What the folded instructions of a step show of the instructions that they came from.
#[derive(Default)]
pub(super) struct Folds {
    /// By the operation and the input: it reads no more bits than its form with an address does.
    pub(super) narrowed: FxHashMap<(u32, usize), u32>,
    /// By the literals of an address: the widths at which it is loaded, where they differ.
    widths: FxHashMap<Vec<Literal>, Vec<u32>>,
}

impl<'a> Lowering<'a> {
    /// The position, index and width of the first spill slot that `inst` names.
    fn slot_of(&self, inst: &Inst) -> Option<(usize, i32, u32)> {
        inst.operands.iter().enumerate().find_map(|(at, operand)| match *operand {
            Operand::Literal(Literal::Frame(index)) => {
                Some((at, index, self.places.slot_width(self.snapshot, index)?))
            }
            _ => None,
        })
    }

    /// None, with nothing added, unless `inst` only moves registers to or from the start of a slot.
    pub(super) fn spill(&mut self, inst: &'a Inst) -> Option<()> {
        let (at, index, size) = self.slot_of(inst)?;
        let narrow = targets::narrow_access(self.machine, inst)
            .filter(|_| inst.immediate(at + 1) == Some(0));
        let is_x86 = self.machine.architecture == Architecture::X86;
        let registers: SmallVec<[&Access; 2]> = match inst.spilled.or(narrow.map(|_| 0)) {
            _ if is_x86 && inst.opcode.row != targets::Row::Opaque => return None,
            Some(spilled)
                if inst.literals().filter(|it| matches!(it, Literal::Frame(_))).count() == 1 =>
            {
                [inst.access(spilled)?][..].into()
            }
            _ => self.undeclared_spill(inst, at)?,
        };
        let (view, mut offset, mut moves) =
            (View::of(inst), 0, SmallVec::<[(Access, Spans); 2]>::new());
        for register in registers {
            let full = self.operand_width(register);
            let exact = narrow.map(|it| it.0).or(inst.opcode.access_width);
            let width =
                exact.unwrap_or(full.min(size.checked_sub(offset).filter(|&rest| rest > 0)?));
            let slot = Storage::Slot { index, offset, width };
            moves.push(if register.is_def() {
                let value = cut(&self.spans(slot), 0..full);
                (*register, self.extended(value, full, narrow.map_or(Fill::Undefined, |it| it.1)))
            } else {
                let value = self.read(register);
                (Access::plain(slot, Flags::DEF), self.fitted(value, width))
            });
            offset += width;
        }
        self.move_to(&view, &moves);
        Some(())
    }

    /// Targets do not own up to every spill: that of a pair or of a register list is often missing.
    fn undeclared_spill(&self, inst: &'a Inst, slot: usize) -> Option<SmallVec<[&'a Access; 2]>> {
        /// ARM has its condition "always", and an alignment; x86 has a scale.
        const HARMLESS: [i64; 3] = [14, 16, 1];
        let loads = inst.is(Traits::LOADS);
        let is_accepted = loads != inst.is(Traits::STORES)
            && !inst.is(Traits::CALL | Traits::TERMINATOR | Traits::PREDICATED);
        let is_plain = matches!(inst.opcode.row, targets::Row::Opaque);
        (is_accepted && is_plain && targets::is_whole_spill(self.machine, inst)).then_some(())?;
        let has_offset = |(at, operand): (usize, &Operand)| match operand.literal() {
            None | Some(Literal::NoRegister | Literal::Immediate(0)) => false,
            Some(Literal::Immediate(value)) => match self.machine.architecture {
                Architecture::X86 => at != slot + 1,
                Architecture::Other => {
                    !HARMLESS[..2].contains(&value)
                        || !inst.opcode.name.starts_with(['V', 'S', 'L', 't', 'M'])
                }
                _ => true,
            },
            Some(_) => at != slot,
        };
        // AMX has the stride of its rows in the address, and AMDGPU its stack pointer.
        let is_data = |&(at, it): &(usize, &Access)| match self.machine.architecture {
            _ if it.is(Flags::IMPLICIT) => false,
            Architecture::X86 => !(slot..slot + x86::ADDRESS).contains(&at),
            Architecture::AmdGpu => at < slot,
            _ => true,
        };
        let registers: SmallVec<[&Access; 2]> =
            inst.accesses().filter(is_data).map(|it| it.1).collect();
        let is_spill = !registers.is_empty() && registers.iter().all(|it| it.is_def() == loads);
        (is_spill && !inst.operands.iter().enumerate().any(has_offset)).then_some(registers)
    }

    /// An instruction that is not understood may read and write all of each slot that it names.
    pub(super) fn with_slots(&self, inst: &'a Inst, has_frame_index: bool) -> View<'a> {
        let mut view = View::of(inst);
        if self.machine.architecture == Architecture::SystemZ {
            systemz::normalise(&mut view);
        }
        if self.machine.architecture == Architecture::AmdGpu {
            amdgpu::normalise(self.machine, &mut view);
        }
        if let (targets::Row::RelativeLoad, Some(Literal::Symbol(entry))) =
            (view.row, inst.literal(1))
        {
            let first =
                Operand::Literal(Literal::Symbol(self.function.first_with_same_address(entry)));
            view.operands = [inst.operands[0], first]
                .into_iter()
                .chain(inst.operands.iter().skip(3).copied())
                .collect();
        }
        for (at, operand) in inst.operands.iter().enumerate().filter(|_| has_frame_index) {
            if let Some(Literal::Frame(index)) = operand.literal()
                && let Some(width) = self.places.slot_width(self.snapshot, index)
            {
                let slot = Storage::Slot { index, offset: 0, width };
                view.operands.to_mut()[at] = targets::operand(slot, Flags::empty());
                view.operands
                    .to_mut()
                    .extend(inst.is(Traits::STORES).then(|| targets::operand(slot, Flags::DEF)));
            }
        }
        view
    }

    /// The register form of an instruction with a slot for its address.
    fn unfolded_slot(&self, inst: &'a Inst) -> Option<View<'a>> {
        let (at, index, _) = self.slot_of(inst)?;
        match self.machine.architecture {
            Architecture::X86 => {
                let (_, offset) = x86::frame_address(&inst.operands[at..])
                    .filter(|_| inst.opcode.address == Some(at))?;
                x86::unfold(
                    inst,
                    at,
                    Storage::Slot { index, offset, width: self.access_width(inst)? },
                )
            }
            Architecture::SystemZ => systemz::unfold(inst, at, |at, width| {
                let Literal::Frame(index) = inst.literal(at)? else { return None };
                let offset = u32::try_from(inst.immediate(at + 1)?).ok()?.checked_mul(8)?;
                self.places.slot_width(self.snapshot, index).map(|_| Storage::Slot {
                    index,
                    offset,
                    width,
                })
            }),
            _ => None,
        }
    }

    /// A pseudo such as a tail call has no assembly to tell its width, and reads a pointer.
    fn access_width(&self, inst: &Inst) -> Option<u32> {
        let pointer = || {
            self.snapshot
                .stack_pointer
                .filter(|_| inst.is(Traits::CALL))
                .map(|reg| self.machine[reg].width)
        };
        inst.opcode.access_width.or_else(pointer)
    }

    /// The address of an x86 load that a pass may have folded, or unfolded, and its width.
    fn foldable_load(&self, inst: &'a Inst) -> Option<(usize, &'a [Operand], u32)> {
        let at = inst.opcode.address.filter(|_| {
            self.machine.architecture == Architecture::X86 && self.may(Liberties::FOLDS)
        })?;
        let survives = self.task.twins.in_any_form(self.side, inst).is_some();
        // Its forms are known only as it stands.
        (!survives || !self.machine.commutes(&inst.opcode)).then_some(())?;
        let is_changed = self.may(Liberties::UNTIES) && !survives;
        let is_load = inst.is(Traits::LOADS)
            && !x86::writes_address(inst)
            && (self.is_invariant(inst) || is_changed);
        Some((
            at,
            inst.operands.get(at..at + x86::ADDRESS).filter(|_| is_load)?,
            self.access_width(inst)?,
        ))
    }

    pub(super) fn is_invariant(&self, inst: &Inst) -> bool {
        let is_pooled =
            |literal| matches!(literal, Literal::Symbol(it) if self.function[it].is_pooled);
        !self.may(Liberties::RESHAPES)
            && (inst.is(Traits::INVARIANT) || inst.literals().any(is_pooled))
    }

    /// The register form of `inst`, after the load that it has.
    pub(super) fn unfold(&mut self, inst: &'a Inst, has_frame_index: bool) -> Option<View<'a>> {
        if has_frame_index && self.slot_of(inst).is_some() {
            return self.unfolded_slot(inst);
        }
        let (at, address, width) = self.foldable_load(inst)?;
        let view = x86::unfold(inst, at, Storage::Loaded)?;
        self.loaded = self.load(inst, address, width);
        Some(view)
    }

    fn load(&mut self, inst: &'a Inst, address: &[Operand], bits: u32) -> Spans {
        // A register of zeros or of ones is folded as a new entry of the constant pool.
        if let Some(Literal::Symbol(entry)) = address[3].literal()
            && let Some((filling, size)) = self.function[entry].filling
            && bits <= size
            && address[2].access().is_none()
        {
            return self.number(filling, bits);
        }
        let view = View::of(inst);
        let mut inputs: SmallVec<[Place; 4]> = SmallVec::new();
        for register in address.iter().filter_map(Operand::access) {
            let spans = self.input(&view, register, self.operand_width(register));
            inputs.push(self.place(&spans));
        }
        let literals: Vec<Literal> = address.iter().filter_map(Operand::literal).collect();
        let (is_invariant, value) = (self.is_invariant(inst), self.temporary(bits));
        let is_ordered = !is_invariant && inst.is(Traits::ORDERED);
        inputs.extend((!is_invariant).then_some(self.token));
        let narrower =
            self.folds.widths.get(&literals).into_iter().flatten().filter(|&&it| it < bits);
        let mut lo = 0;
        for hi in narrower.copied().chain([bits]).collect::<SmallVec<[u32; 2]>>() {
            let (operation, result) = (
                self.operation_of(Key::load(address, lo), "load", is_ordered),
                self.place(&cut(&value, lo..hi)),
            );
            if is_ordered {
                self.note_ordering(inst, Ordering::Barrier);
                self.pair.event(operation, &[result, self.token], &inputs);
            } else {
                self.pair.apply(operation, &[result], &inputs);
            }
            lo = hi;
        }
        value
    }

    /// Learns from each instruction with an address that only one side has.
    pub(super) fn survey_folds(&mut self) {
        let can_fold =
            matches!(self.machine.architecture, Architecture::X86 | Architecture::SystemZ);
        if !can_fold || !self.may(Liberties::FOLDS) {
            return;
        }
        for (side, snapshot) in SIDES.into_iter().zip(self.task.snapshots) {
            (self.side, self.snapshot) = (side, snapshot);
            for (_, inst) in self.function.code(snapshot) {
                if self.may_have_swapped(inst) {
                    self.novel = Some(inst);
                }
                let is_move = matches!(inst.opcode.row, targets::Row::Move(..));
                if !inst.is(Traits::LOADS)
                    || self.twin(inst).is_some()
                    || is_move && inst.spilled.is_some() && self.slot_of(inst).is_some()
                {
                    continue;
                }
                let view = self.unfolded_slot(inst).or_else(|| {
                    let (at, address, bits) = self.foldable_load(inst)?;
                    let widths = self
                        .folds
                        .widths
                        .entry(address.iter().filter_map(Operand::literal).collect())
                        .or_default();
                    if let Err(position) = widths.binary_search(&bits) {
                        widths.insert(position, bits);
                    }
                    self.loaded = self.undefined(bits);
                    x86::unfold(inst, at, Storage::Loaded)
                });
                if let Some(view) = view.filter(|_| !is_move) {
                    self.note_narrowing(view);
                }
            }
        }
    }

    /// To fold a reload, SystemZ may swap a comparison, and the condition of what reads it.
    fn may_have_swapped(&self, inst: &Inst) -> bool {
        self.machine.architecture == Architecture::SystemZ
            && inst.opcode.name.starts_with(['C', 'K'])
            && self.slot_of(inst).is_some()
            && self.twin(inst).is_none()
    }

    fn note_narrowing(&mut self, view: View<'a>) {
        let (view, symmetric) = self.canonical(view);
        let is_folded = |it: &Access| {
            it.is_use() && matches!(it.storage, Storage::Slot { .. } | Storage::Loaded)
        };
        let Some((at, folded)) = view.accesses().find(|(_, it)| is_folded(it)) else { return };
        let bits = if let Storage::Slot { width, .. } = folded.storage {
            width
        } else {
            width(&self.loaded)
        };
        for at in symmetric.filter(|it| it.contains(&at)).unwrap_or([at; 2]) {
            self.folds.narrowed.insert((view.name.number(), at), bits);
        }
    }
}
