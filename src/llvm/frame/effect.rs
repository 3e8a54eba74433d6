//! What one instruction does to registers and memory, as its row of a table says.
//!
//! Invariant: every effect reads the registers and the memory as they were before the instruction.
//! A register that the instruction defines, and that no effect writes, becomes unknown.

use super::value::{AbstractValue, Sum, Symbol};
use crate::llvm::facts::{BlockNumber, Flags, Function, Inst, Literal, Operand, Reg};
use smallvec::SmallVec;

/// A range of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub(super) address: AbstractValue,
    pub(super) size: Sum,
}

impl Extent {
    pub(super) fn end(&self) -> AbstractValue {
        self.address + self.size
    }
}

pub(super) fn bytes(address: AbstractValue, count: i64) -> Extent {
    Extent { address, size: Sum::fixed(count) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Set(Reg, AbstractValue),
    /// To the first from the second, as many low bits as both have.
    Copy(Reg, Reg),
    /// A register of one bit, to bit `at` of another.
    Deposit {
        to: Reg,
        from: Reg,
        at: u32,
    },
    /// The other way.
    Extract {
        to: Reg,
        from: Reg,
        at: u32,
    },
    /// Its address must be a multiple of this.
    Aligned(AbstractValue, i64),
    /// It signs or authenticates the return address, with this address as a part of the key.
    Keyed(AbstractValue),
    /// It destroys a value that no operand shows, in this way.
    Destroys(&'static str),
    /// Its immediate cannot be encoded, for a reason that a signature cannot give.
    Misfit,
    /// Into the low bits of the register.
    Load(Reg, Extent),
    /// Of the low bits of a register, or of bits that nothing will read.
    Store(Option<Reg>, Extent),
    /// A load of which no more is said.
    Read(Extent),
    /// The flags now tell whether the two are equal.
    Compare(AbstractValue, AbstractValue),
    /// The branch that follows is taken until this has been counted down to zero.
    Count(AbstractValue),
    /// It may go to this block. With a flag: exactly if what was last compared is equal, or is not.
    Branch(BlockNumber, Option<bool>),
}

impl Effect {
    pub(super) fn extent(&self) -> Option<Extent> {
        match *self {
            Self::Load(_, extent) | Self::Store(_, extent) | Self::Read(extent) => Some(extent),
            _ => None,
        }
    }

    pub(super) fn result(&self) -> Option<Reg> {
        match *self {
            Self::Set(reg, _) | Self::Copy(reg, _) | Self::Load(reg, _) => Some(reg),
            _ => None,
        }
    }
}

pub(super) type Effects = SmallVec<[Effect; 2]>;

/// What a row reads its instruction through. Operands are named by their positions.
pub(super) struct Execution<'a> {
    pub(super) function: &'a Function,
    pub(super) inst: &'a Inst,
    /// The instruction that follows it in its block.
    pub(super) next: Option<&'a Inst>,
    pub(super) stack_pointer: Reg,
    read: &'a dyn Fn(Reg) -> AbstractValue,
    /// None once the instruction has turned out not to have the form that its row describes.
    effects: Option<Effects>,
}

impl<'a> Execution<'a> {
    pub(super) fn new(
        function: &'a Function,
        inst: &'a Inst,
        stack_pointer: Reg,
        read: &'a dyn Fn(Reg) -> AbstractValue,
    ) -> Self {
        Self { function, inst, next: None, stack_pointer, read, effects: Some(Effects::new()) }
    }

    pub(super) fn finish(self) -> Option<Effects> {
        self.effects
    }

    pub(super) fn reg(&self, at: usize) -> Option<Reg> {
        self.inst.access(at)?.physical()
    }

    /// No register counts as zero.
    pub(super) fn get(&self, at: usize) -> AbstractValue {
        match self.inst.operands.get(at) {
            Some(Operand::Access(it)) => it.physical().map_or(AbstractValue::Unknown, self.read),
            Some(Operand::Literal(Literal::NoRegister)) => 0.into(),
            Some(&Operand::Literal(Literal::Immediate(value))) => value.into(),
            Some(&Operand::Literal(Literal::Frame(index))) => Symbol::Object(index).into(),
            _ => AbstractValue::Unknown,
        }
    }

    pub(super) fn value_of(&self, reg: Option<Reg>) -> AbstractValue {
        reg.map_or(AbstractValue::Unknown, self.read)
    }

    pub(super) fn named(&self, name: &str) -> Option<Reg> {
        self.function.machine.named(name)
    }

    pub(super) fn part(&self, at: usize, index: &str) -> Option<Reg> {
        self.function.machine.sub_register(self.reg(at)?, index)
    }

    /// The number in the name of a register.
    pub(super) fn number(&self, at: usize) -> Option<i64> {
        self.function.machine[self.reg(at)?].name.trim_matches(char::is_alphabetic).parse().ok()
    }

    /// Whether it names a routine that has this in its name.
    pub(super) fn calls(&self, name: &str) -> bool {
        self.inst
            .literals()
            .any(|it| matches!(it, Literal::Symbol(it) if self.function[it].text.contains(name)))
    }

    pub(super) fn sp(&self) -> AbstractValue {
        (self.read)(self.stack_pointer)
    }

    /// None says that the instruction has a form which its row does not describe.
    pub(super) fn add(&mut self, effect: Option<Effect>) {
        match self.effects.as_mut().zip(effect) {
            Some((effects, effect)) => effects.push(effect),
            None => self.effects = None,
        }
    }

    pub(super) fn require(&mut self, holds: bool) {
        self.effects.take_if(|_| !holds);
    }

    pub(super) fn encodes(&mut self, fits: bool) {
        if !fits {
            self.add(Some(Effect::Misfit));
        }
    }

    pub(super) fn set(&mut self, at: usize, value: AbstractValue) {
        self.add(self.reg(at).map(|reg| Effect::Set(reg, value)));
    }

    pub(super) fn set_sp(&mut self, value: AbstractValue) {
        self.add(Some(Effect::Set(self.stack_pointer, value)));
    }

    pub(super) fn copy(&mut self, to: usize, from: usize) {
        match self.reg(from) {
            Some(from) => self.add(self.reg(to).map(|to| Effect::Copy(to, from))),
            None => self.set(to, self.get(from)),
        }
    }

    /// A sum, which is a copy if it adds nothing.
    pub(super) fn set_sum(&mut self, to: usize, from: usize, addend: AbstractValue) {
        match addend.constant() {
            Some(0) => self.copy(to, from),
            _ => self.set(to, self.get(from) + addend),
        }
    }

    pub(super) fn load(&mut self, at: usize, extent: Extent) {
        self.add(self.reg(at).map(|reg| Effect::Load(reg, extent)));
    }

    pub(super) fn store(&mut self, at: usize, extent: Extent) {
        let is_data = |reg: &Reg| {
            !self.function.machine[*reg].is_constant
                && self.inst.access(at).is_some_and(|it| !it.is(Flags::UNDEF))
        };
        self.add(Some(Effect::Store(self.reg(at).filter(is_data), extent)));
    }

    /// A load or a store of a register that is no operand.
    pub(super) fn access(&mut self, loads: bool, reg: Option<Reg>, extent: Extent) {
        self.add(reg.map(|it| {
            if loads { Effect::Load(it, extent) } else { Effect::Store(Some(it), extent) }
        }));
    }

    pub(super) fn read(&mut self, extent: Extent) {
        self.add(Some(Effect::Read(extent)));
    }

    pub(super) fn overwrite(&mut self, extent: Extent) {
        self.add(Some(Effect::Store(None, extent)));
    }

    pub(super) fn compare(&mut self, a: AbstractValue, b: AbstractValue) {
        self.add(Some(Effect::Compare(a, b)));
    }

    pub(super) fn branch(&mut self, at: usize, if_equal: Option<bool>) {
        let Some(Literal::Block(to)) = self.inst.literal(at) else { return self.add(None) };
        self.add(Some(Effect::Branch(to, if_equal)));
    }
}
