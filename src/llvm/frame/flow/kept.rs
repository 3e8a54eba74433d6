//! What one of the program's own instructions does to the state, and what it asks of the frame.

use super::{Flow, Kind};
use crate::llvm::facts::{Attributes, Flags, Inst, Literal, Traits};
use crate::llvm::frame::Subject;
use crate::llvm::frame::effect::{Effect, Execution};
use crate::llvm::frame::plan::{destroys_in_name_only, is_call};
use crate::llvm::frame::state::Arguments;
use crate::llvm::frame::value::{AbstractValue, Sum, Symbol};
use crate::llvm::targets::{Row, x86};

impl<'a> Flow<'a, '_> {
    pub(super) fn kept(&mut self, inst: &'a Inst, old: &'a Inst) {
        let subject = self.subject;
        self.compared = None;
        if old.is(Traits::HAS_FRAME_INDEX) {
            self.objects(inst, old);
        } else if self.follows_pointers && self.state.has_escaped {
            self.indirect(inst);
        }
        let (mut reads_sp, mut writes_sp, mut is_derived) = (false, None, false);
        for (_, access) in old.accesses() {
            let Some(reg) = access.physical() else { continue };
            if subject.is_reserved(reg) && subject.is_stack_pointer(reg) {
                reads_sp |= access.is_use() && !access.is(Flags::IMPLICIT);
                writes_sp = writes_sp.max(access.is_def().then_some(!access.is(Flags::IMPLICIT)));
            } else if access.is_use() && subject.is_reserved(reg) {
                let value = self.state.read(subject, reg);
                if value.static_address().is_some()
                    || subject.machine.overlap(reg, subject.convention.frame_register)
                {
                    self.note(inst, Kind::Reads(reg, value));
                }
            } else if access.is_use()
                && self.follows_pointers
                && !old.is(Traits::LOADS | Traits::CALL)
            {
                is_derived |= self.state.read(subject, reg).may_be_in_frame();
            }
        }
        is_derived |= self.follows_pointers
            && old.is(Traits::HAS_FRAME_INDEX)
            && !old.is(Traits::LOADS | Traits::CALL);
        let is_asm = matches!(old.opcode.row, Row::InlineAsm | Row::AsmGoto);
        if old.is(Traits::RETURN) {
            self.note(inst, Kind::Exit(old));
        } else if is_call(old) {
            self.call(inst);
        } else if !is_asm {
            if reads_sp || writes_sp.is_some() {
                self.reads_stack_pointer(inst);
            }
            writes_sp.inspect(|&is_explicit| self.writes_stack_pointer(inst, is_explicit));
        }
        if is_derived || !self.state.registers.is_empty() {
            self.results(
                inst,
                if is_derived { AbstractValue::Derived } else { AbstractValue::Unknown },
            );
        }
    }

    pub(super) fn results(&mut self, inst: &Inst, value: AbstractValue) {
        let (subject, machine) = (self.subject, self.subject.machine);
        let mask = inst
            .literals()
            .find_map(|it| if let Literal::Mask(mask) = it { Some(mask) } else { None });
        let keeps_reserved = destroys_in_name_only(inst);
        let is_spared = |reg| keeps_reserved && subject.is_reserved(reg);
        if let Some(mask) = mask {
            self.state.registers.retain(|it| machine.preserves(mask, it.0) || is_spared(it.0));
        }
        for (_, result) in inst.accesses().filter(|it| it.1.is_def()) {
            let Some(reg) = result.physical().filter(|&it| !subject.is_stack_pointer(it)) else {
                continue;
            };
            let is_marked_only = result.flags.contains(Flags::IMPLICIT | Flags::DEAD)
                && !result.is(Flags::DESCRIBED)
                && subject.is_reserved(reg)
                && mask.is_some_and(|mask| machine.preserves(mask, reg));
            if !is_spared(reg) && !is_marked_only {
                self.state.write(
                    machine,
                    reg,
                    if result.is(Flags::IMPLICIT) { AbstractValue::Unknown } else { value },
                );
            }
        }
    }

    fn objects(&mut self, inst: &'a Inst, old: &'a Inst) {
        let Subject { function, table, stack_pointer, .. } = *self.subject;
        for at in (0..old.operands.len()).filter(|_| old.opcode.row != Row::Nothing) {
            let Some(Literal::Frame(index)) = old.literal(at) else { continue };
            let read = |reg| self.state.read(self.subject, reg);
            let [was, is] = [old, inst].map(|it| {
                table.addressing(Execution::new(function, it, stack_pointer, &read), at, old)
            });
            let start = is.address - (was.address - Symbol::Object(index));
            let fits = is.fits;
            self.uses_object(
                index,
                !old.is(Traits::LOADS | Traits::STORES)
                    || old.opcode.row != Row::Opaque && old.is(Traits::CALL | Traits::SIDE_EFFECTS),
            );
            self.note(inst, Kind::Object { index, start, is_access: true, fits });
        }
    }

    fn indirect(&mut self, inst: &'a Inst) {
        let may_reach = inst.is(Traits::LOADS | Traits::STORES)
            && !inst.is(Traits::CALL | Traits::RETURN | Traits::INVARIANT)
            && !self.subject.convention.off_stack.contains(&inst.origin);
        if may_reach {
            let address = match inst.opcode.address.filter(|_| self.subject.abi.return_address > 0)
            {
                Some(at) => at..at + x86::ADDRESS,
                None => usize::from(inst.is(Traits::STORES))..usize::MAX,
            };
            let mut registers = inst
                .accesses()
                .filter(|(at, it)| address.contains(at) && it.is_use() && !it.is(Flags::IMPLICIT));
            let is_derived = registers.any(|it| {
                it.1.physical()
                    .is_some_and(|reg| self.state.read(self.subject, reg).may_be_in_frame())
            });
            self.note(inst, Kind::Indirect(is_derived));
        }
    }

    fn overwrites(&mut self, inst: &'a Inst, limit: AbstractValue) {
        self.note(inst, Kind::Overwrites(limit));
        self.state.forget_cells_below(&self.bounds, limit);
    }

    fn call(&mut self, inst: &'a Inst) {
        let (abi, number) = (&self.subject.abi, self.plan.sequence_of(inst));
        let sequence = number
            .map(|it| &self.plan.sequences[it as usize])
            .filter(|it| it.call == Some(inst.origin));
        let is_dynamic = self.state.sp.has(|it| it == Symbol::Dynamic);
        let in_alloca = sequence.map_or(0, |it| it.in_alloca);
        let unsaid =
            if abi.beside_arguments > 0 { self.subject.convention.most_outgoing } else { 0 };
        let outgoing = abi.beside_arguments + sequence.map_or(unsaid, |it| it.outgoing) - in_alloca;
        self.overwrites(inst, self.state.sp + outgoing);
        let outer = sequence.and_then(|it| it.outer);
        let arguments = self.state.arguments.take_if(|it| Some(it.sequence) != outer);
        let arguments = arguments.filter(|it| Some(it.sequence) == number);
        let Some(sequence) = sequence else { return };
        self.note(
            inst,
            Kind::Call { are_arguments_in_place: arguments.is_none_or(|it| it.skew == Some(0)) },
        );
        if !(is_dynamic && in_alloca > 0) {
            // A callee rounds what it pops to the stack's alignment, whatever its caller expects.
            let alignment = self.subject.convention.stack_alignment;
            let popped =
                sequence.popped.min((sequence.outgoing + alignment - 1) / alignment * alignment);
            self.state.move_stack(&self.bounds, self.state.sp + popped);
        }
    }

    fn reads_stack_pointer(&mut self, inst: &Inst) {
        if self.subject.convention.has(Attributes::HAS_DYNAMIC_OBJECTS) {
            self.raise_floor();
        }
        self.state.arguments = self.plan.sequence_of(inst).map(|sequence| {
            let earlier = self.state.arguments.filter(|it| it.sequence == sequence);
            Arguments {
                sequence,
                skew: earlier.map_or(Some(0), |it| it.skew.filter(|&it| it == 0)),
            }
        });
    }

    /// The program may come to set the stack pointer to what it is now.
    fn raise_floor(&mut self) {
        if let Some(sp) = self.state.sp.top().filter(Sum::is_static) {
            self.bounds.floor = self.bounds.floor.map_or(Some(sp), |it| self.bounds.higher(it, sp));
        }
    }

    fn writes_stack_pointer(&mut self, inst: &'a Inst, is_explicit: bool) {
        if is_explicit && self.subject.convention.has(Attributes::HAS_DYNAMIC_OBJECTS) {
            return self.allocates(inst);
        }
        // Without an alloca, a stack pointer that the program has saved is the one that it has now.
        let moved = self.effects(inst, None).into_iter().flatten().find_map(|it| match it {
            Effect::Set(reg, value) if self.subject.is_stack_pointer(reg) => {
                value.top().map(|_| value)
            }
            _ => None,
        });
        self.state.move_stack(&self.bounds, moved.unwrap_or(self.state.sp));
        if !is_explicit {
            self.overwrites(inst, self.state.sp);
        }
    }

    /// The program lowers the stack pointer by a multiple of its alignment, or restores it.
    pub(super) fn allocates(&mut self, inst: &'a Inst) {
        self.raise_floor();
        self.state.touch();
        self.state.forget_dynamic();
        self.state.arguments = None;
        self.state.sp = Symbol::Dynamic.into();
        self.overwrites(inst, self.state.sp);
    }
}
