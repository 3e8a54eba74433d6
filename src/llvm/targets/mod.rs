//! What each target's opcodes mean, where a pass relies on it. Any other opcode is opaque.
//!
//! Invariant: these are tables and pure functions of an instruction. They never ask which pass ran.

pub(super) mod aarch64;
pub(super) mod amdgpu;
pub(super) mod riscv;
pub(super) mod systemz;
pub(super) mod x86;

use super::facts::{
    Access, Architecture, Flags, Inst, Literal, Machine, Name, Operand, Storage, Traits,
};
use std::borrow::Cow;

/// The meaning of an opcode. That of one with an address holds once the address is unfolded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Row {
    Opaque,
    /// It becomes no code, and reads nothing.
    Nothing,
    Phi,
    Copy,
    Kill,
    ImplicitDef,
    RegSequence,
    InsertSubreg,
    ExtractSubreg,
    SubregToReg,
    InlineAsm,
    AsmGoto,
    StackMap,
    PatchPoint,
    Statepoint,
    /// It marks where `longjmp` comes back to, by its block operand.
    SetJump,
    /// Operand 0 takes the low bits of operand 1, which may be an immediate or a symbol.
    Move(Option<u32>, Fill),
    Constant(i64),
    /// A move for some operands only: see [`transfer`].
    Idiom,
    /// It is opaque, and has a form without its tie.
    Tied,
    /// ARM's load of an address relative to a label. Each repetition has its own pool entry and label.
    RelativeLoad,
    X86(x86::Row),
    Wave(amdgpu::Row),
}

/// What a move leaves in the bits of its result above those that it moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fill {
    Undefined,
    Zeros,
    Sign,
}

pub(super) struct Description {
    pub(super) row: Row,
    pub(super) operation: String,
    pub(super) unfolded: String,
}

pub(super) fn describe(architecture: Architecture, name: &str, has_address: bool) -> Description {
    let row = match name {
        "PHI" => Row::Phi,
        "COPY" | "WWM_COPY" => Row::Copy,
        "KILL" => Row::Kill,
        "IMPLICIT_DEF" | "INIT_UNDEF" => Row::ImplicitDef,
        _ if name.contains("InitUndef") => Row::ImplicitDef,
        "REG_SEQUENCE" => Row::RegSequence,
        "INSERT_SUBREG" => Row::InsertSubreg,
        "EXTRACT_SUBREG" => Row::ExtractSubreg,
        "SUBREG_TO_REG" => Row::SubregToReg,
        "INLINEASM" => Row::InlineAsm,
        "INLINEASM_BR" => Row::AsmGoto,
        "STACKMAP" => Row::StackMap,
        "PATCHPOINT" => Row::PatchPoint,
        "STATEPOINT" => Row::Statepoint,
        "EH_SjLj_Setup" | "EH_SjLj_Setup_Custom" => Row::SetJump,
        "LIFETIME_START"
        | "LIFETIME_END"
        | "PSEUDO_PROBE"
        | "JUMP_TABLE_DEBUG_INFO"
        | "FAKE_USE" => Row::Nothing,
        _ => match architecture {
            Architecture::X86 => x86::row(name),
            Architecture::AArch64 => aarch64::row(name),
            Architecture::RiscV => riscv::row(name),
            Architecture::SystemZ => systemz::row(name),
            Architecture::AmdGpu => amdgpu::row(name),
            Architecture::Other if name.ends_with("LDRpci_pic") => Row::RelativeLoad,
            Architecture::Other => Row::Opaque,
        },
    };
    let (operation, unfolded) = match architecture {
        Architecture::X86 if has_address => (name.into(), x86::stem(name)),
        Architecture::X86 if row == Row::Tied => {
            (x86::stem(name), x86::blend(name).unwrap_or_default())
        }
        Architecture::RiscV => (name.into(), name.trim_end_matches("_TIED").into()),
        Architecture::X86 => (x86::stem(name), name.trim_end_matches("cc").into()),
        Architecture::SystemZ => systemz::names(name),
        Architecture::AmdGpu => (amdgpu::operation(name), amdgpu::untied(name)),
        _ => (name.into(), name.into()),
    };
    Description { row, operation, unfolded }
}

/// An instruction in the form that is given a meaning: unfolded, or commuted, or as it stands.
#[derive(Clone)]
pub(super) struct View<'a> {
    pub(super) inst: &'a Inst,
    pub(super) name: &'a Name,
    pub(super) row: Row,
    pub(super) traits: Traits,
    pub(super) operands: Cow<'a, [Operand]>,
}

impl<'a> View<'a> {
    pub(super) fn of(inst: &'a Inst) -> Self {
        let opcode = &*inst.opcode;
        let row = if opcode.address.is_some() { Row::Opaque } else { opcode.row };
        Self {
            inst,
            name: &opcode.operation,
            row,
            traits: inst.traits,
            operands: inst.operands[..].into(),
        }
    }

    /// With these operands in place of its own, and an address that is no longer among them.
    pub(super) fn unfolded(inst: &'a Inst, operands: Vec<Operand>, accesses: Traits) -> Self {
        let traits = inst.traits - accesses - Traits::INVARIANT - Traits::ORDERED;
        Self {
            inst,
            name: &inst.opcode.unfolded,
            row: inst.opcode.row,
            traits,
            operands: operands.into(),
        }
    }

    pub(super) fn accesses(&self) -> impl Iterator<Item = (usize, &Access)> + Clone {
        self.operands.iter().enumerate().filter_map(|(index, it)| Some((index, it.access()?)))
    }

    pub(super) fn access(&self, index: usize) -> Option<&Access> {
        self.operands.get(index)?.access()
    }

    pub(super) fn immediate(&self, index: usize) -> Option<i64> {
        match self.operands.get(index)?.literal()? {
            Literal::Immediate(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn is(&self, any: Traits) -> bool {
        self.traits.intersects(any)
    }
}

pub(super) fn operand(storage: Storage, flags: Flags) -> Operand {
    Operand::Access(Access::plain(storage, flags))
}

/// Operand 0 takes the low `bits` of operand `from`.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub(super) from: usize,
    pub(super) bits: Option<u32>,
    pub(super) fill: Fill,
}

/// What an instruction moves, if its operands make it a move.
pub(super) fn transfer(machine: &Machine, view: &View) -> Option<Transfer> {
    match (view.row, machine.architecture) {
        (Row::Idiom, Architecture::AArch64) => aarch64::idiom(machine, view),
        (Row::Idiom, Architecture::RiscV) => riscv::idiom(machine, view),
        _ => declared_move(view),
    }
}

/// What the target calls a move, if it has one source and one result, whatever the flags say.
fn declared_move(view: &View) -> Option<Transfer> {
    let unusual =
        Traits::PREDICATED | Traits::LOADS | Traits::STORES | Traits::SIDE_EFFECTS | Traits::RAISES;
    (view.is(Traits::MOVE) && !view.is(unusual)).then_some(())?;
    let counts = |it: &(usize, &Access)| {
        it.1.is(Flags::DESCRIBED) && (it.1.is_def() || !it.1.is(Flags::IMPLICIT))
    };
    let mut registers = view.accesses().filter(counts);
    let is_plain = matches!((registers.next()?, registers.next()?), ((0, to), (1, from)) if to.is_def() && from.is_use());
    // ARM's condition "always" is the only immediate that a plain move has.
    let mut literals = view.operands.iter().filter_map(Operand::literal);
    let is_bare = literals.all(|it| matches!(it, Literal::NoRegister | Literal::Immediate(14)));
    (is_plain && is_bare && registers.next().is_none()).then_some(Transfer {
        from: 1,
        bits: None,
        fill: Fill::Undefined,
    })
}

/// Whether every bit of the register reads as zero.
pub(super) fn is_zero_register(machine: &Machine, access: &Access) -> bool {
    access.physical().is_some_and(|reg| is_zero(machine, &machine[reg].name))
}

pub(super) fn is_zero(machine: &Machine, name: &str) -> bool {
    match machine.architecture {
        Architecture::AArch64 => matches!(name, "wzr" | "xzr"),
        Architecture::RiscV => matches!(name, "x0" | "x0_w" | "x0_h"),
        _ => false,
    }
}

/// Whether an instruction that writes this many low bits of a wider register clears the rest.
pub(super) fn clears_above(machine: &Machine, inst: &Inst, width: u32, is_vector: bool) -> bool {
    let is_real = matches!(
        inst.opcode.row,
        Row::Opaque | Row::Move(..) | Row::Constant(_) | Row::Idiom | Row::Tied | Row::X86(_)
    );
    is_real
        && match machine.architecture {
            Architecture::AArch64 => true,
            Architecture::X86 if is_vector => x86::is_vex(&inst.opcode.name),
            Architecture::X86 => width == 32,
            _ => false,
        }
}

/// Whether the sub-register index is one that [`clears_above`] can hold of, and if it is a vector's.
pub(super) fn low_part(machine: &Machine, index: &str) -> Option<bool> {
    match (machine.architecture, index) {
        (Architecture::X86, "sub_32bit") | (Architecture::AArch64, "sub_32") => Some(false),
        (Architecture::X86, "sub_xmm" | "sub_ymm") => Some(true),
        (Architecture::AArch64, "bsub" | "hsub" | "ssub" | "dsub" | "zsub") => Some(true),
        _ => None,
    }
}

/// Whether an access of a spill slot that the target does not declare moves whole registers. It does
/// on any target that folds nothing else into a slot.
pub(super) fn is_whole_spill(machine: &Machine, inst: &Inst) -> bool {
    let names: &[&str] = match machine.architecture {
        Architecture::X86 => &x86::WHOLE_SPILLS,
        Architecture::RiscV => &riscv::WHOLE_SPILLS,
        Architecture::SystemZ => return systemz::WHOLE_SPILLS.contains(&&*inst.opcode.name),
        _ => return true,
    };
    names.iter().any(|name| inst.opcode.name.starts_with(name))
}

/// The width of an access of a slot that is narrower than its register, and what a load fills in.
pub(super) fn narrow_access(machine: &Machine, inst: &Inst) -> Option<(u32, Fill)> {
    (machine.architecture == Architecture::RiscV)
        .then(|| riscv::narrow_access(&inst.opcode.name))?
}
