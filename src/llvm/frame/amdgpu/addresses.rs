//! Follows the addresses that AMDGPU's frame code computes.
//!
//! A lane's address counts that lane's bytes. Where scratch memory is a buffer, the stack pointer counts
//! those of the whole wave, and so is that many times larger.

use super::Rewriter;
use crate::llvm::facts::{Flags, Inst, Literal, Operand, Origin, Reg, Storage};
use crate::llvm::targets::{Row, amdgpu};
use std::collections::BTreeMap;

/// `frames` times the lane's address of the frame, plus `offset`, plus what `index` holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) frames: i64,
    pub(super) offset: i64,
    pub(super) index: Option<Storage>,
}

/// What registers are known to hold. A vector register holds it in the active lanes.
pub(super) type Known = BTreeMap<Reg, Address>;

impl Address {
    pub(super) fn new(frames: i64, offset: i64) -> Self {
        Self { frames, offset, index: None }
    }

    fn plus(self, other: Self) -> Option<Self> {
        let (frames, offset) =
            (self.frames.checked_add(other.frames)?, self.offset.checked_add(other.offset)?);
        let index = self.index.or(other.index);
        (self.index.is_none() || other.index.is_none()).then_some(Self { frames, offset, index })
    }

    fn times(self, factor: i64) -> Option<Self> {
        self.index.is_none().then_some(Self::new(
            self.frames.checked_mul(factor)?,
            self.offset.checked_mul(factor)?,
        ))
    }

    fn over(self, divisor: i64) -> Option<Self> {
        let is_exact =
            self.index.is_none() && self.frames % divisor == 0 && self.offset % divisor == 0;
        is_exact.then(|| Self::new(self.frames / divisor, self.offset / divisor))
    }

    fn constant(self) -> Option<i64> {
        (self == Self::new(0, self.offset)).then_some(self.offset)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Move,
    Add,
    Subtract,
    Multiply,
    ShiftLeft,
    ShiftRight,
    /// The count is the first input.
    ShiftRightReversed,
}

impl Arithmetic {
    pub(super) fn of(inst: &Inst) -> Option<Self> {
        let name = inst.opcode.name.trim_end_matches("_e32").trim_end_matches("_e64");
        let is_clamped = inst.opcode.name.ends_with("_e64")
            && inputs(inst).nth(2).is_some_and(|it| it != Operand::Literal(Literal::Immediate(0)));
        Some(match name {
            _ if matches!(inst.opcode.row, Row::Copy | Row::Move(..)) => Self::Move,
            "S_ADD_I32" | "S_ADD_U32" | "V_ADD_U32" | "V_ADD_CO_U32" if !is_clamped => Self::Add,
            // The frame's code may make a scalar address in a vector, alike in all lanes.
            "V_READFIRSTLANE_B32" => Self::Move,
            "S_SUB_I32" | "S_SUB_U32" => Self::Subtract,
            "S_MUL_I32" => Self::Multiply,
            "S_LSHL_B32" => Self::ShiftLeft,
            "S_LSHR_B32" => Self::ShiftRight,
            "V_LSHRREV_B32" => Self::ShiftRightReversed,
            _ => return None,
        })
    }
}

pub(super) fn inputs(inst: &Inst) -> impl Iterator<Item = Operand> {
    inst.operands
        .iter()
        .copied()
        .filter(|it| it.is_explicit() && it.access().is_none_or(|it| it.is_use()))
}

/// A load or a store of scratch memory. Its data are operand 0.
#[derive(PartialEq, Eq)]
pub(super) struct Scratch<'a> {
    /// As in `LOAD_DWORDX2`, whatever form its address has.
    pub(super) stem: &'a str,
    /// None if it is not known. Its index is a register.
    pub(super) address: Option<Address>,
    /// Its explicit operands after the address.
    pub(super) policy: Vec<Option<Literal>>,
}

impl Rewriter<'_> {
    /// How many units of the stack pointer a lane's byte has.
    pub(super) fn unit(&self) -> i64 {
        self.machine.lanes.filter(|_| !self.machine.has_flat_scratch).map_or(1, i64::from)
    }

    /// The offset in the frame that the stack pointer stands for.
    pub(super) fn in_lane(&self, pointer: Address) -> Option<i64> {
        self.in_frame(pointer.over(self.unit())?)
    }

    pub(super) fn in_frame(&self, address: Address) -> Option<i64> {
        (address == Address::new((!self.is_entry).into(), address.offset)).then_some(address.offset)
    }

    pub(super) fn value(&self, operand: Operand, known: &Known) -> Option<Address> {
        match operand {
            Operand::Access(it) => {
                known.get(&it.physical().filter(|_| !it.is(Flags::UNDEF))?).copied()
            }
            Operand::Literal(Literal::Immediate(it)) => Some(Address::new(0, it)),
            Operand::Literal(Literal::Frame(it)) => {
                Some(Address::new((!self.is_entry).into(), self.after.frame.object(it)?.offset))
            }
            Operand::Literal(_) => None,
        }
    }

    /// What `inst` gives its first result, if that is known. A sum may have one input that is not: its
    /// index, which is that register.
    pub(super) fn result(&self, inst: &Inst, known: &Known) -> Option<Address> {
        let (kind, mut inputs) = (Arithmetic::of(inst)?, inputs(inst));
        self.has_word_result(inst).then_some(())?;
        let mut next = || {
            let input = inputs.next()?;
            let index = input.access().filter(|_| kind == Arithmetic::Add).map(|it| it.storage);
            self.value(input, known)
                .or(index.map(|it| Address { index: Some(it), ..Address::new(0, 0) }))
        };
        let power =
            |count: Address| count.constant().filter(|it| (0..32).contains(it)).map(|it| 1 << it);
        let first = next()?;
        match kind {
            Arithmetic::Move => Some(first),
            Arithmetic::Add => first.plus(next()?),
            Arithmetic::Subtract => first.plus(next()?.times(-1)?),
            Arithmetic::Multiply => first.times(next()?.constant()?),
            Arithmetic::ShiftLeft => first.times(power(next()?)?),
            Arithmetic::ShiftRight => first.over(power(next()?)?),
            Arithmetic::ShiftRightReversed => next()?.over(power(first)?),
        }
    }

    fn has_word_result(&self, inst: &Inst) -> bool {
        inst.access(0).and_then(|it| it.physical()).is_some_and(|it| self.machine[it].width == 32)
    }

    /// Adds what `inst` computes, and notes it. Its other results are lost, as is the first if that is
    /// not known. Says whether it is.
    pub(super) fn compute(&mut self, origin: Origin, inst: &Inst, known: &mut Known) -> bool {
        let mut result = self.result(inst, known).zip(inst.access(0).and_then(|it| it.physical()));
        if let Some((Address { index: Some(index @ Storage::Physical(_)), .. }, _)) = &mut result {
            // The register may be overwritten before the sum is complete.
            let kept = self.program.slot(32);
            // In a loop, its other lanes would otherwise hold those of the round before.
            self.program.undefine(kept);
            self.program.copy(kept, std::mem::replace(index, kept));
        }
        self.forget(inst, known);
        let is_own = |reg: Reg| result.is_some_and(|it| self.machine.overlap(it.1, reg));
        let lost: Vec<Reg> =
            inst.defined().filter(|&it| !is_own(it) && !self.is_set_up(it)).collect();
        lost.into_iter().for_each(|it| self.program.undefine(Storage::Physical(it)));
        if let Some((address, to)) = result {
            known.insert(to, address);
            if !self.is_set_up(to) {
                self.set_address(origin, to, address);
            }
        }
        result.is_some()
    }

    /// Whether neither program has the frame code's writes of `reg`.
    pub(super) fn is_set_up(&self, reg: Reg) -> bool {
        let is_reserved = self.machine.is_in_mask(reg, self.after.reserved);
        self.machine[reg].name == "sgpr32"
            || self.is_entry
                && is_reserved
                && !self.is_vector(reg)
                && !self.machine[reg].name.starts_with("exec")
    }

    /// Drops what `inst` may make untrue.
    pub(super) fn forget(&self, inst: &Inst, known: &mut Known) {
        let machine = self.machine;
        let changes_mask = amdgpu::writes_exec(machine, inst);
        known.retain(|&reg, _| {
            let is_clobbered = |it| matches!(it, Literal::Mask(mask) if !machine.preserves(mask, reg) && !machine.is_in_mask(reg, self.after.reserved));
            !(inst.defined().any(|it| machine.overlap(it, reg)) || inst.literals().any(is_clobbered) || changes_mask && self.is_vector(reg))
        });
    }

    pub(super) fn scratch<'i>(&self, inst: &'i Inst, known: &Known) -> Option<Scratch<'i>> {
        let name = &*inst.opcode.name;
        // The operands that count a lane's bytes, the last of which is the immediate, and the one that
        // counts the wave's.
        let (stem, own, shared): (_, &[usize], _) =
            match (name.strip_prefix("BUFFER_"), name.strip_prefix("SCRATCH_")) {
                (Some(rest), _) if let Some(stem) = rest.strip_suffix("_OFFEN") => {
                    (stem, &[1, 4], Some(3))
                }
                (Some(rest), _) => (rest.strip_suffix("_OFFSET")?, &[3], Some(2)),
                (_, Some(rest)) if let Some(stem) = rest.strip_suffix("_ST") => (stem, &[1], None),
                (_, Some(rest)) if let Some(stem) = rest.strip_suffix("_SVS") => {
                    (stem, &[1, 2, 3], None)
                }
                (_, rest) => (rest?.trim_end_matches("_SADDR"), &[1, 2], None),
            };
        let part = |&at: &usize| {
            let operand = *inst.operands.get(at)?;
            let index = operand
                .access()
                .map(|it| Address { index: Some(it.storage), ..Address::new(0, 0) });
            self.value(operand, known).or(index)
        };
        let shared = match shared.and_then(|at| inst.operands.get(at)) {
            Some(Operand::Access(it))
                if it.physical().is_some_and(|it| self.machine[it].name == "sgpr_null") =>
            {
                None
            }
            other => other.map(|&it| self.value(it, known)?.over(self.unit())),
        };
        let address = own
            .iter()
            .map(part)
            .chain(shared)
            .try_fold(Address::new(0, 0), |sum, it| sum.plus(it?));
        let rest =
            inst.operands.get(own[own.len() - 1] + 1..)?.iter().take_while(|it| it.is_explicit());
        Some(Scratch { stem, address, policy: rest.map(Operand::literal).collect() })
    }
}
