//! A subtarget's registers, classes and opcodes, as far as the code so far has named them.

use super::shapes::Shape;
use super::{Class, Mask, Reg, SubIndex};
use crate::llvm::targets::Row;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::llvm) enum Architecture {
    X86,
    AArch64,
    RiscV,
    SystemZ,
    AmdGpu,
    #[default]
    Other,
}

/// It grows as functions are read, so each is judged with a copy, which shares what has not changed.
#[derive(Clone, Default)]
pub(in crate::llvm) struct Machine {
    /// As a triple starts: `i386`, `thumb`, `powerpc64le`.
    pub(in crate::llvm) name: Arc<str>,
    pub(in crate::llvm) architecture: Architecture,
    pub(in crate::llvm) big_endian: bool,
    /// How many lanes a wave has, on a GPU.
    pub(in crate::llvm) lanes: Option<u32>,
    /// Whether a GPU's stack pointer counts the bytes of one lane, and not those of the wave.
    pub(in crate::llvm) has_flat_scratch: bool,
    pub(super) indices: Arc<FxHashMap<SubIndex, Index>>,
    pub(super) registers: Arc<Vec<Option<Arc<Register>>>>,
    pub(super) classes: Arc<Vec<RegisterClass>>,
    pub(super) parts: Arc<FxHashMap<(Class, SubIndex), Arc<Part>>>,
    pub(super) masks: Arc<Vec<Vec<u32>>>,
    pub(super) forms: Arc<FxHashMap<Name, FxHashMap<Immediates, Arc<Form>>>>,
}

impl Machine {
    pub(in crate::llvm) fn is_in_mask(&self, reg: Reg, mask: Mask) -> bool {
        let word = self.masks[mask.0 as usize].get(reg.0 as usize / 32);
        word.is_some_and(|word| word >> (reg.0 % 32) & 1 == 1)
    }

    /// A new mask, which lacks each register that overlaps one of these.
    pub(in crate::llvm) fn mask_without(&mut self, mask: Mask, others: &[Reg]) -> Mask {
        let mut words = self.masks[mask.0 as usize].clone();
        for reg in self.described().filter(|&it| others.iter().any(|&to| self.overlap(it, to))) {
            words[reg.0 as usize / 32] &= !(1 << (reg.0 % 32));
        }
        Arc::make_mut(&mut self.masks).push(words);
        Mask(self.masks.len() as u32 - 1)
    }

    fn described(&self) -> impl Iterator<Item = Reg> {
        (0..).zip(self.registers.iter()).filter(|it| it.1.is_some()).map(|it| Reg(it.0))
    }

    /// None unless the code or its convention has named the register, or one that contains it.
    pub(in crate::llvm) fn named(&self, name: &str) -> Option<Reg> {
        self.described().find(|&reg| self[reg].name == name)
    }

    pub(in crate::llvm) fn sub_register(&self, reg: Reg, index: &str) -> Option<Reg> {
        self[reg].parts.iter().find(|it| self.index_name(it.0) == index).map(|it| it.1)
    }

    pub(in crate::llvm) fn overlap(&self, a: Reg, b: Reg) -> bool {
        a == b || self[a].units.iter().any(|unit| self[b].units.contains(unit))
    }

    /// Whether a call with this mask keeps every bit of the register.
    pub(in crate::llvm) fn preserves(&self, mask: Mask, reg: Reg) -> bool {
        self[reg].shape.iter().all(|atom| self.is_in_mask(atom.owner, mask))
    }

    /// None if no member of the class has the sub-register.
    pub(in crate::llvm) fn part(&self, class: Class, index: SubIndex) -> Option<&Part> {
        self.parts.get(&(class, index)).map(|part| &**part)
    }

    pub(in crate::llvm) fn index_name(&self, index: SubIndex) -> &str {
        self.indices.get(&index).map_or("", |it| &it.name)
    }

    /// The bits of `reg` that an operand of the class has. x86's FR32 has only the low 32.
    pub(in crate::llvm) fn width_in(&self, class: Option<Class>, reg: Reg) -> u32 {
        let register = &self[reg];
        let stated = class.map(|class| self[class].width).filter(|&it| it < register.class_width);
        register.width.min(stated.unwrap_or(u32::MAX))
    }

    pub(in crate::llvm) fn commutes(&self, opcode: &Opcode) -> bool {
        self.forms.contains_key(&opcode.operation)
    }

    /// What commuting makes of an instruction. Only that of a commutable opcode is looked up.
    pub(in crate::llvm) fn form(
        &self,
        name: &Name,
        immediates: impl FnOnce() -> Immediates,
    ) -> Option<&Form> {
        self.forms.get(name)?.get(&immediates()).map(|form| &**form)
    }
}

impl std::ops::Index<Reg> for Machine {
    type Output = Register;
    fn index(&self, reg: Reg) -> &Register {
        self.registers[reg.0 as usize].as_ref().expect("the exporter describes what it names")
    }
}

impl std::ops::Index<Class> for Machine {
    type Output = RegisterClass;
    fn index(&self, class: Class) -> &RegisterClass {
        &self.classes[class.0 as usize]
    }
}

#[derive(Clone)]
pub(super) struct Index {
    pub(super) name: String,
    pub(super) offset: Option<u32>,
}

pub(in crate::llvm) struct Register {
    pub(in crate::llvm) name: String,
    /// That of its shape.
    pub(in crate::llvm) width: u32,
    /// That of its widest class; 0 if it is in none.
    pub(super) class_width: u32,
    pub(in crate::llvm) is_constant: bool,
    /// It widens one register, as RAX does EAX, and is no tuple.
    pub(in crate::llvm) is_extension: bool,
    pub(in crate::llvm) shape: Shape,
    pub(super) parts: Vec<(SubIndex, Reg)>,
    pub(in crate::llvm) units: Vec<u32>,
}

#[derive(Clone, Default)]
pub(in crate::llvm) struct RegisterClass {
    pub(in crate::llvm) name: String,
    pub(super) width: u32,
}

/// The bits of a vreg that a sub-register index names.
pub(in crate::llvm) struct Part {
    /// Lowest first. Most parts are one run.
    pub(in crate::llvm) runs: SmallVec<[Range<u32>; 1]>,
    /// The width of the vreg.
    pub(in crate::llvm) whole: u32,
    /// What this part is in one member of the class.
    pub(in crate::llvm) example: Reg,
    /// What an allocator may make of it, sorted.
    pub(in crate::llvm) allowed: Vec<Reg>,
}

/// The name of an operation, which is quick to compare.
#[derive(Clone, Debug)]
pub(in crate::llvm) struct Name {
    pub(super) number: u32,
    pub(in crate::llvm) text: Arc<str>,
}

impl Name {
    pub(in crate::llvm) fn number(&self) -> u32 {
        self.number
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Name {}

impl std::hash::Hash for Name {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.number.hash(state);
    }
}

#[derive(Debug)]
pub(in crate::llvm) struct Opcode {
    /// As LLVM spells it.
    pub(in crate::llvm) name: Arc<str>,
    /// The same for opcodes that differ only in their encoding.
    pub(in crate::llvm) operation: Name,
    /// The operation of its form with a register in place of its address, or without its condition or its tie.
    pub(in crate::llvm) unfolded: Name,
    pub(in crate::llvm) row: Row,
    /// The first operand of its address, where the target marks that.
    pub(in crate::llvm) address: Option<usize>,
    /// How many bits of memory it touches, where that is known.
    pub(in crate::llvm) access_width: Option<u32>,
    /// LLVM's `TSFlags`, whose meaning is the target's.
    pub(in crate::llvm) target_flags: u64,
}

impl Opcode {
    /// One that LLVM does not have, for an instruction that only moves bits.
    pub(in crate::llvm) fn invented(name: &str, row: Row) -> Arc<Self> {
        let name: Arc<str> = name.into();
        let operation = Name { number: u32::MAX - 2, text: name.clone() };
        let (unfolded, address, access_width, target_flags) = (operation.clone(), None, None, 0);
        Arc::new(Self { name, operation, unfolded, row, address, access_width, target_flags })
    }
}

/// The position and value of each explicit immediate.
pub(in crate::llvm) type Immediates = SmallVec<[(u32, i64); 2]>;

/// The least of the forms that commuting gives an instruction.
pub(in crate::llvm) struct Form {
    pub(in crate::llvm) operation: Name,
    pub(in crate::llvm) operands: Vec<FormOperand>,
    /// Those of them that may stand in any order.
    pub(in crate::llvm) symmetric: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(in crate::llvm) enum FormOperand {
    /// The instruction's own, by its index.
    Taken(usize),
    Immediate(i64),
}
