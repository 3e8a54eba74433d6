//! A machine's registers, as data.
//!
//! A [`Target`] is only ever made by reading its description, so every one is consistent and can
//! be printed again. Nothing in the project asks for a target's name to decide what to do.

mod banks;
mod builtin;
mod declare;
mod finish;
mod instructions;
mod names;
mod properties;
mod register;
pub(crate) mod span;
mod storage;

pub use banks::Bank;
pub use register::{Class, Register};
pub use span::Span;

pub(crate) use declare::Builder;
pub(crate) use names::register_list;
pub(crate) use storage::Piece;

use crate::{BankId, Bits, ClassId, Known, Limit, Location, PReg, VRegInfo};
use rustc_hash::FxHashMap;
use span::SpanSet;
use std::ops::{Index, Range, RangeInclusive};
use std::sync::Arc;

/// A machine description. Indexing it with an id of another target may panic.
#[derive(Clone, Debug, Default)]
pub struct Target {
    identity: u64,
    name: String,
    built_in: bool,
    /// The lines of its description, without comments.
    statements: Vec<String>,
    registers: Vec<Register>,
    classes: Vec<Class>,
    banks: Vec<Bank>,
    register_names: FxHashMap<Arc<str>, PReg>,
    class_names: FxHashMap<Arc<str>, ClassId>,
    /// The registers with storage of their own, by address.
    roots: Vec<storage::Root>,
    /// The constant bits, by address, with their values.
    constants: Vec<(Span, Bits)>,
    constant_bits: SpanSet,
    /// The bits that are declared reserved or stable.
    reserved_bits: SpanSet,
    unallocatable_bits: SpanSet,
    /// For each bank, and last for the frame, the mask of those that it cannot be copied to.
    no_copy: [u32; 32],
    preloads: Vec<(Arc<str>, PReg)>,
    msg_addr_hint: Vec<PReg>,
    msg_data_hint: Vec<PReg>,
    frame_to_frame: bool,
    max_slot_align: Option<u32>,
    frame_base: Option<FrameBase>,
    /// The classes of which one access moves two members, each with its reach in members.
    pairs: Vec<(ClassId, Range<i32>)>,
    /// What an inserted opcode clobbers unasked, and whether only with an operand in the frame.
    implicit_clobbers: Vec<(Known, bool, Vec<PReg>)>,
    has_clobbering_views: bool,
}

/// How a target's instructions reach the frame.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FrameBase {
    /// The stable register that holds the address of frame byte 0 on entry.
    pub register: PReg,
    /// The displacements that an access can encode.
    pub displacements: RangeInclusive<i32>,
    /// The other registers that can serve as a base.
    pub address_class: ClassId,
}

impl Target {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A number that only its clones share within this process: a key for tables derived from it.
    pub fn identity(&self) -> u64 {
        self.identity
    }

    /// Every register, in the order of declaration.
    pub fn registers(&self) -> impl ExactSizeIterator<Item = PReg> + use<> {
        (0..self.registers.len()).map(PReg::new)
    }

    /// Every class, in the order of declaration.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = ClassId> + use<> {
        (0..self.classes.len()).map(ClassId::new)
    }

    /// Every bank, in the order of declaration.
    pub fn banks(&self) -> impl ExactSizeIterator<Item = BankId> + use<> {
        (0..self.banks.len()).map(BankId::new)
    }

    /// The register with this name or alias, or the one in which the preloaded value of this name arrives.
    pub fn register_named(&self, name: &str) -> Option<PReg> {
        self.register_names.get(name).copied()
    }

    pub(crate) fn register_names(&self) -> impl Iterator<Item = &str> {
        self.register_names.keys().map(|name| &**name)
    }

    pub(crate) fn class_names(&self) -> impl Iterator<Item = &str> {
        self.class_names.keys().map(|name| &**name)
    }

    /// The class with this name.
    pub fn class_named(&self, name: &str) -> Option<ClassId> {
        self.class_names.get(name).copied()
    }

    /// The location that is all of `reg`.
    #[inline]
    pub fn whole(&self, reg: PReg) -> Location {
        self[reg].location
    }

    /// The register, if `location` is all of one.
    #[inline]
    pub fn as_whole(&self, location: Location) -> Option<PReg> {
        location.register().filter(|&reg| self.whole(reg) == location)
    }

    /// Whether `reg` is a member of `class`.
    #[inline]
    pub fn is_member(&self, reg: PReg, class: ClassId) -> bool {
        self[reg].classes.binary_search(&class).is_ok()
    }

    /// The members of `class` that any of its vregs may have: those that are not reserved,
    /// unallocatable or constant. A function may reserve more.
    pub fn allocatable(&self, class: ClassId) -> impl Iterator<Item = PReg> {
        let is_special =
            |it: &Register| it.is_reserved() || it.is_unallocatable() || it.has_constant_bits();
        self[class].members().iter().copied().filter(move |&reg| !is_special(&self[reg]))
    }

    /// The largest class that has `reg`; of equals, the first. A class that takes immediates
    /// describes an operand rather than a register, so it counts only if there is no other.
    pub fn base_class(&self, reg: PReg) -> Option<ClassId> {
        let classes = self[reg].classes.iter().copied();
        classes
            .rev()
            .max_by_key(|&class| (!self[class].takes_immediates(), self[class].members().len()))
    }

    /// The largest class whose members are all in both `a` and `b`; of equals, the first.
    pub fn common_subclass(&self, a: ClassId, b: ClassId) -> Option<ClassId> {
        let within = |class: &ClassId| {
            let mut members = self[*class].members().iter();
            members.all(|&reg| self.is_member(reg, a) && self.is_member(reg, b))
        };
        let candidates = self.classes().filter(within);
        candidates.min_by_key(|&class| std::cmp::Reverse(self[class].members().len()))
    }

    /// The members of a class that `limit` puts out of use, with all that overlaps them: those
    /// whose hardware index, or else whose position in the class, is its count or more.
    pub fn beyond_limit(&self, limit: Limit) -> impl Iterator<Item = PReg> {
        let members = (0..).zip(self[limit.class].members());
        members.filter_map(move |(position, &reg)| {
            (self[reg].hardware_index().unwrap_or(position) >= limit.count).then_some(reg)
        })
    }

    /// The values that the hardware loads before a function starts, and where.
    pub fn preloads(&self) -> impl Iterator<Item = (&str, PReg)> {
        self.preloads.iter().map(|(name, reg)| (&**name, *reg))
    }

    /// The registers that `vreg`'s placement flags prefer it to lie within.
    pub fn hinted_registers(&self, vreg: &VRegInfo) -> impl Iterator<Item = PReg> {
        let address = vreg.msg_addr.then_some(&self.msg_addr_hint);
        let data = vreg.msg_data.then_some(&self.msg_data_hint);
        address.into_iter().chain(data).flatten().copied()
    }

    /// Whether an inserted instruction may touch more than one frame location.
    pub fn frame_to_frame(&self) -> bool {
        self.frame_to_frame
    }

    /// The number of bytes that the offset of a frame access of `width` bits is a multiple of:
    /// the largest power of two that divides its size, up to the target's `slot_align`.
    #[inline]
    pub fn slot_alignment(&self, width: u32) -> u32 {
        let natural = 1 << width.div_ceil(8).max(1).trailing_zeros();
        self.max_slot_align.map_or(1, |most| most.min(natural))
    }

    /// How the frame is reached, if the target says.
    pub fn frame_base(&self) -> Option<&FrameBase> {
        self.frame_base.as_ref()
    }

    /// The `target` statement that a file needs: the name alone if it is built in.
    pub fn header(&self) -> String {
        match self.built_in {
            true => format!("target {}\n", self.name),
            false => self.description(),
        }
    }

    /// The whole description, `target NAME { … }`, even if it is built in.
    pub fn description(&self) -> String {
        let lines: String = self.statements.iter().flat_map(|line| ["  ", line, "\n"]).collect();
        format!("target {} {{\n{lines}}}\n", self.name)
    }
}

impl Index<PReg> for Target {
    type Output = Register;
    #[inline]
    fn index(&self, reg: PReg) -> &Register {
        &self.registers[reg.index()]
    }
}

impl Index<ClassId> for Target {
    type Output = Class;
    #[inline]
    fn index(&self, class: ClassId) -> &Class {
        &self.classes[class.index()]
    }
}

impl Index<BankId> for Target {
    type Output = Bank;
    #[inline]
    fn index(&self, bank: BankId) -> &Bank {
        &self.banks[bank.index()]
    }
}
