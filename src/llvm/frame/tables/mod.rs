//! For each target: the meaning of the instructions that frame code is made of, and its ABI.
//!
//! A row has an opcode, a signature and the effects. The signature has a word for each explicit operand:
//!
//! | word | operand |
//! | --- | --- |
//! | `x`, `x=` | a register of the kind `x` that is read; one that is written |
//! | `*x`, `+x` | one that holds an address; one that holds a small number |
//! | `@1`, `_`, `bb`, `?` | the register of operand 1; no register; a block; anything |
//! | `u12`, `s9`, `s16/4` | an unsigned number of 12 bits; a signed one of 9; one that 4 divides |
//! | `0\|12`, `-8..7` | one of these numbers; one in this range, with its ends |
//! | `[` … `]` | the operands between them are added up to an address |
//!
//! Invariant: these are trusted, so `emulated/` runs each row's instruction and compares.

mod aarch64;
mod arm;
#[cfg(test)]
mod emulated;
mod powerpc;
mod riscv;
mod systemz;
mod x86;

use super::effect::{Effect, Execution};
use super::value::AbstractValue;
use crate::llvm::facts::{Convention, Function, Inst, Machine, Snapshot, Traits};
use crate::llvm::targets::Row as Generic;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

pub(super) struct Table {
    pub(super) rows: Rows,
    pub(super) abi: fn(&Machine, &Convention) -> Result<Abi, &'static str>,
    /// The address that starts at this operand, on a target where it has one form in all instructions.
    /// It is also given the instruction as it was before.
    pub(super) addressing: for<'a> fn(&Execution<'a>, usize, &Inst) -> Option<Addressing<'a>>,
    /// How far the stack pointer must be above its value on entry. None for no ordinary return or tail call.
    pub(super) at_exit: fn(&Exit) -> Option<i64>,
    /// By how much a return or a tail call itself, or the code for its pseudo, raises the stack pointer.
    pub(super) left_to_expansion: fn(&Exit) -> i64,
    /// Whether a write of 32 bits clears the rest of its register.
    pub(super) zero_extends: bool,
}

/// All sizes are in bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Abi {
    /// What a call pushes.
    pub(super) return_address: i64,
    /// From the stack pointer on entry to the fixed object of offset 0.
    pub(super) first_argument: i64,
    /// What a function may write above the stack pointer on entry.
    pub(super) home_area: i64,
    /// What a call needs above the stack pointer, beside what its call sequence says.
    pub(super) beside_arguments: i64,
    /// The room for calls lies below each alloca already.
    pub(super) allocas_leave_room: bool,
    /// The word at the stack pointer leads to the caller's frame. Calls and allocas keep it so.
    pub(super) has_back_chain: bool,
    /// The unwinder takes the arguments of a call off the stack, on its way to a landing pad.
    pub(super) unwinder_pops: bool,
    pub(super) red_zone: i64,
    /// The alignment of the stack on entry, if that is less than at a call.
    pub(super) entry_alignment: Option<i64>,
    /// The register with the return address, if LLVM does not list it as callee-saved.
    pub(super) link: Option<&'static str>,
    /// Reserved registers that a function may destroy.
    pub(super) scratch: &'static [&'static str],
    /// The sub-registers that make up all of a callee-saved register, where it has bits that are not real.
    pub(super) real_parts: &'static [&'static str],
    pub(super) vscale_is_power_of_two: bool,
}

/// A return or a tail call, in the code before.
pub(super) struct Exit<'a> {
    pub(super) function: &'a Function,
    pub(super) snapshot: &'a Snapshot,
    pub(super) convention: &'a Convention,
    pub(super) inst: &'a Inst,
}

impl Exit<'_> {
    /// What a function whose convention pops the arguments takes off the stack.
    fn popped_arguments(&self) -> i64 {
        let ends = self.snapshot.frame.fixed_objects().map(|it| it.offset + it.bytes as i64);
        let end = ends.max().filter(|_| self.convention.pops_arguments()).unwrap_or(0).max(0);
        (end as u64).next_multiple_of(self.convention.stack_alignment as u64) as i64
    }
}

/// How an instruction reaches memory.
pub(super) struct Addressing<'a> {
    /// The same for opcodes that differ only in how they add up their address.
    pub(super) operation: Cow<'a, str>,
    /// The operands that are added up.
    pub(super) parts: SmallVec<[usize; 3]>,
    pub(super) address: AbstractValue,
    /// Whether its offset can be encoded.
    pub(super) fits: bool,
}

impl<'a> Addressing<'a> {
    /// A base, and an offset of so many signed bits in another operand.
    fn displaced(it: &Execution<'a>, base: usize, offset: usize, bits: u32) -> Option<Self> {
        let distance = it.inst.immediate(offset)?;
        Some(Self {
            operation: Cow::Borrowed(&it.inst.opcode.name),
            parts: [base, offset][..].into(),
            address: it.get(base) + distance,
            fits: signed(bits).contains(&distance),
        })
    }
}

fn signed(bits: u32) -> RangeInclusive<i64> {
    i64::MIN >> (64 - bits)..=i64::MAX >> (64 - bits)
}

/// The numbers that a word of a signature allows: those of some ranges that a step divides.
pub(super) struct Numbers {
    pub(super) ranges: Vec<RangeInclusive<i64>>,
    pub(super) step: i64,
}

impl Numbers {
    pub(super) fn parse(word: &str) -> Option<Self> {
        let (word, step) = word.split_once('/').unwrap_or((word, "1"));
        let range = |it: &str| match (it.split_at_checked(1)?, it.split_once("..")) {
            (("u", bits), _) => Some(0..=i64::MAX >> (63 - bits.parse::<u32>().ok()?)),
            (("s", bits), _) => bits.parse().ok().map(signed),
            (_, Some((least, most))) => Some(least.parse().ok()?..=most.parse().ok()?),
            _ => it.parse().ok().map(|only| only..=only),
        };
        Some(Self {
            ranges: word.split('|').map(range).collect::<Option<_>>()?,
            step: step.parse().ok()?,
        })
    }

    fn allow(&self, number: i64) -> bool {
        number % self.step == 0 && self.ranges.iter().any(|it| it.contains(&number))
    }
}

type Meaning = Box<dyn Fn(&mut Execution) + Send + Sync>;

pub(super) struct Row {
    #[cfg(test)]
    pub(super) signature: String,
    /// See the field of this name in [`Addressing`].
    operation: String,
    parts: SmallVec<[usize; 3]>,
    numbers: Vec<(usize, Numbers)>,
    pub(super) meaning: Meaning,
}

impl Row {
    /// Whether each immediate can be encoded.
    pub(super) fn fits(&self, inst: &Inst) -> bool {
        // LLVM may scale a negative offset as unsigned. No encoding has the top bits that this leaves,
        // and they overflow out of the address too.
        self.numbers.iter().all(|(at, numbers)| {
            inst.immediate(*at).is_none_or(|it| numbers.allow(it) || numbers.allow(it << 4 >> 4))
        })
    }

    /// Says that it does what another opcode does, with another form of address.
    fn like(&mut self, operation: &str) {
        self.operation = operation.into();
    }
}

#[derive(Default)]
pub(super) struct Rows(pub(super) FxHashMap<String, Row>);

impl Rows {
    fn add(
        &mut self,
        name: &str,
        signature: &str,
        meaning: impl Fn(&mut Execution) + Send + Sync + 'static,
    ) -> &mut Row {
        let (mut parts, mut numbers, mut is_part) = (SmallVec::new(), Vec::new(), false);
        for (at, word) in signature.split_whitespace().enumerate() {
            is_part |= word.starts_with('[');
            parts.extend(is_part.then_some(at));
            is_part &= !word.ends_with(']');
            numbers.extend(Numbers::parse(word.trim_matches(['[', ']'])).map(|it| (at, it)));
        }
        let row = Row {
            #[cfg(test)]
            signature: signature.into(),
            operation: name.into(),
            parts,
            numbers,
            meaning: Box::new(meaning),
        };
        self.0.entry(name.into()).insert_entry(row).into_mut()
    }

    /// Moves of one register. One with two inputs is a move only if they are the same.
    fn copies(&mut self, names: &[&str], signature: &str) {
        let has_two = signature.contains("@1");
        for name in names {
            self.add(name, signature, move |it| {
                it.require(!has_two || it.reg(1) == it.reg(2));
                it.copy(0, 1);
            });
        }
    }

    /// Instructions that do no more to a frame than to destroy the registers that they define.
    fn inert(&mut self, names: &[&str], signature: &str) {
        names.iter().for_each(|name| _ = self.add(name, signature, |_| {}));
    }
}

impl Table {
    pub(super) fn of(machine: &Machine) -> Option<&'static Self> {
        static X86: LazyLock<Table> = LazyLock::new(x86::table);
        static AARCH64: LazyLock<Table> = LazyLock::new(aarch64::table);
        static RISCV: LazyLock<Table> = LazyLock::new(riscv::table);
        static ARM: LazyLock<Table> = LazyLock::new(arm::table);
        static POWERPC: LazyLock<Table> = LazyLock::new(powerpc::table);
        static SYSTEMZ: LazyLock<Table> = LazyLock::new(systemz::table);
        Some(match &*machine.name {
            "arm" | "armeb" | "thumb" | "thumbeb" => &ARM,
            "powerpc" | "powerpcle" | "powerpc64" | "powerpc64le" => &POWERPC,
            "s390x" => &SYSTEMZ,
            "i386" | "x86_64" => &X86,
            "aarch64" | "aarch64_be" | "aarch64_32" => &AARCH64,
            "riscv32" | "riscv64" => &RISCV,
            _ => return None,
        })
    }

    pub(super) fn row(&self, inst: &Inst) -> Option<&Row> {
        static COPY: LazyLock<Rows> = LazyLock::new(|| {
            let mut rows = Rows::default();
            rows.add("COPY", "", |it| it.copy(0, 1));
            rows.inert(&["IMPLICIT_DEF"], "");
            rows
        });
        let name = Some(&*inst.opcode.name).filter(|_| !inst.is(Traits::PREDICATED))?;
        // Windows' unwinding directives become no code, and x86's pseudos for zeros only write their result.
        let is_inert = || name.starts_with("SEH_") || name.contains("SET0");
        self.rows.0.get(name).or_else(|| COPY.0.get(if is_inert() { "IMPLICIT_DEF" } else { name }))
    }

    /// The address of which the operand at `base` is a part. With no other form known, it is all of it.
    pub(super) fn addressing<'a>(
        &'a self,
        mut it: Execution<'a>,
        base: usize,
        old: &Inst,
    ) -> Addressing<'a> {
        let inst = it.inst;
        let general = match inst.opcode.row {
            Generic::StackMap | Generic::PatchPoint | Generic::Statepoint => {
                Addressing::displaced(&it, base, base + 1, 32)
            }
            _ => (self.addressing)(&it, base, old),
        };
        if let Some(general) = general {
            return general;
        }
        let bare = Addressing {
            operation: Cow::Borrowed(&inst.opcode.name),
            parts: [base][..].into(),
            address: it.get(base),
            fits: true,
        };
        let Some(row) = self.row(inst).filter(|row| !row.parts.is_empty()) else { return bare };
        (row.meaning)(&mut it);
        it.finish().iter().flatten().find_map(Effect::extent).map_or(bare, |extent| Addressing {
            operation: Cow::Borrowed(&row.operation),
            parts: row.parts.clone(),
            address: extent.address,
            fits: row.fits(inst),
        })
    }
}
