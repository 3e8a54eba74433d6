//! Questions about the values of a function that is not yet allocated, and need not be in SSA form.
//!
//! Invariant: every answer holds at every read of the vreg, on every path. Where that cannot be
//! shown the answer is the cautious one: no definition, no constant, possibly undefined.

mod known;
mod registers;
#[cfg(test)]
mod tests;
mod undefined;
mod writes;

use known::Facts;
use registers::NamedRegisters;
use regproof_verify::{
    BitRange, ClassId, Constant, Function, Inst, Operand, PReg, Site, Target, VReg, VirtualOperand,
};
use std::sync::OnceLock;
use undefined::Undefined;
use writes::{Writes, Written};

/// What is known of a function's vregs.
///
/// ```
/// use regproof::{Fill, Values, verify};
///
/// let file = verify::parse(
///     "target toy {
///        reg r0..r3 : 64
///        class gpr = r0..r3
///      }
///      fn f(%x:gpr(r0)) {
///      entry:
///        %low:gpr = and %x, 0xff
///        %same:gpr = copy %low
///        ret %same
///      }",
/// )?;
/// let values = Values::new(&file.target, &file.functions[0]);
/// let [low, same] = [1, 2].map(verify::VReg::new);
/// assert!(values.can_replace(same, low));
/// assert_eq!(values.significant_bits(same), Some((8, Fill::Zeros)));
/// # Ok::<(), verify::Error>(())
/// ```
#[derive(Debug)]
pub struct Values<'a> {
    target: &'a Target,
    function: &'a Function,
    /// Each analysis is made when it is first needed.
    writes: OnceLock<Writes>,
    registers: OnceLock<NamedRegisters>,
    undefined: OnceLock<Undefined>,
    facts: OnceLock<Vec<Facts>>,
}

/// What lies above the significant bits of a vreg.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fill {
    /// Zeros.
    Zeros,
    /// Copies of the highest significant bit.
    Sign,
    /// Bits that are never defined or never read, so that any will do.
    Anything,
}

/// How an operand's class constraint can be met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Narrowing {
    /// Every member of this class suits both the vreg and the operand.
    InPlace(ClassId),
    /// No class does, so the operand needs a copy of the value in this one.
    CopyTo(ClassId),
}

impl<'a> Values<'a> {
    /// Analyses `function`, which must be [valid](regproof_verify::validate) for `target` and
    /// have no inserted code. It takes time in proportion to the total size of the live ranges.
    pub fn new(target: &'a Target, function: &'a Function) -> Self {
        let (writes, registers, undefined, facts) = Default::default();
        Self { target, function, writes, registers, undefined, facts }
    }

    fn writes(&self) -> &Writes {
        self.writes.get_or_init(|| Writes::new(self.target, self.function))
    }

    fn facts(&self, vreg: VReg) -> &Facts {
        &self.facts.get_or_init(|| known::learn(self))[vreg.index()]
    }

    fn registers(&self) -> &NamedRegisters {
        self.registers.get_or_init(|| NamedRegisters::new(self.target, self.function))
    }

    /// The instruction that writes `vreg`, if it writes all of it and nothing else writes any.
    pub fn definition(&self, vreg: VReg) -> Option<Site> {
        match self.writes().of(vreg) {
            Written::By { site, .. } => Some(site),
            _ => None,
        }
    }

    pub(crate) fn is_written_once(&self, vreg: VReg) -> bool {
        !matches!(self.writes().of(vreg), Written::Never | Written::Variously)
    }

    /// The vreg that `vreg` is a copy of, through any number of copies; otherwise `vreg` itself.
    /// The two hold the same bits wherever `vreg` is read.
    pub fn copy_source(&self, vreg: VReg) -> VReg {
        self.facts(vreg).copy_source.unwrap_or(vreg)
    }

    /// The instruction that computes `vreg`'s low bits, looking through copies and extensions.
    pub fn origin(&self, vreg: VReg) -> Option<Site> {
        self.definition(self.facts(vreg).origin.unwrap_or(vreg))
    }

    /// The value that `vreg` holds wherever it is defined, looking through copies, extensions and
    /// constant registers. An integer is given as two's complement at the vreg's width.
    pub fn constant(&self, vreg: VReg) -> Option<&Constant> {
        self.facts(vreg).constant.as_ref()
    }

    /// Whether every read of `old` could read `new` instead: `old` is a copy of `new`, directly or
    /// not, and wherever `new` may be kept, `old` may be.
    pub fn can_replace(&self, old: VReg, new: VReg) -> bool {
        let (was, is) = (&self.function[old], &self.function[new]);
        let fits = |&reg: &PReg| self.target.is_member(reg, was.class);
        let mut sources = std::iter::successors(Some(old), |&v| self.facts(v).copy_of);
        old == new
            || (self.copy_source(old) == self.copy_source(new)
                && !was.stays_in_registers()
                && !is.stays_in_registers()
                && (was.class == is.class || self.target[is.class].members().iter().all(fits))
                && sources.any(|source| source == new))
    }

    /// How a value that is kept in `class` can meet the class constraint of `operand`.
    pub fn narrow(&self, class: ClassId, operand: &VirtualOperand) -> Narrowing {
        let target = self.target;
        let Some(wanted) = operand.constraints.class.filter(|&wanted| wanted != class) else {
            return Narrowing::InPlace(class);
        };
        let narrowed = match operand.bits {
            // The constraint is on the slice, so it is the slices of the members that must suit.
            Some(bits) if target[wanted].width() != target[class].width() => {
                let suits = |&reg: &PReg| {
                    target.sub_registers(reg, bits).any(|part| target.is_member(part, wanted))
                };
                target[class].members().iter().all(suits).then_some(class)
            }
            _ => target.common_subclass(class, wanted),
        };
        narrowed.map_or(Narrowing::CopyTo(wanted), Narrowing::InPlace)
    }

    /// Whether, on some path, a read of `vreg` may find one of `bits` undefined. None asks about
    /// all of its bits.
    pub fn may_be_undefined(&self, vreg: VReg, bits: Option<BitRange>) -> bool {
        let analyse = || Undefined::new(self.target, self.function, self.registers());
        self.undefined.get_or_init(analyse).any(vreg, bits)
    }

    /// Whether `inst` is `t ^ t` or `t - t` of bits that may be undefined, and so needs one place.
    pub(crate) fn cancels_undefined(&self, inst: &Inst) -> bool {
        let input =
            inst.inputs.first().and_then(Operand::as_virtual).filter(|_| inst.cancels_itself());
        input.is_some_and(|input| self.may_be_undefined(input.vreg, input.bits))
    }

    /// How many low bits of `vreg` matter and what lies above them, if that is fewer than all.
    pub fn significant_bits(&self, vreg: VReg) -> Option<(u32, Fill)> {
        let used = (self.writes().used_bits(vreg).max(1), Fill::Anything);
        let candidates = std::iter::once(used).chain(self.facts(vreg).significant);
        let width = self.function.vreg_width(self.target, vreg);
        candidates
            .min_by_key(|&(bits, _)| bits)
            .filter(|&(bits, _)| bits < width && !self.function[vreg].is_relocated())
    }

    /// Whether `reg` reads the same all through the function: it is constant, or it is stable and
    /// the function never writes it.
    pub fn is_invariant(&self, reg: PReg) -> bool {
        self.target[reg].constant().is_some()
            || (self.target[reg].is_stable() && !self.registers().is_changed(self.target, reg))
    }

    /// The definition of `vreg`, if running it again at any read of `vreg` gives the same bits: it
    /// is pure, reads no memory, has no other result, and its inputs are defined and cannot have
    /// changed since.
    /// Finding those inputs in registers, and minding the clobbers, is left to the caller.
    pub fn recomputable(&self, vreg: VReg) -> Option<&'a Inst> {
        let inst = &self.function[self.definition(vreg)?];
        let unchanged = |input: &Operand| match input {
            Operand::Constant(_) => true,
            Operand::Physical(reg) => self.is_invariant(*reg),
            Operand::Virtual(input) => self.is_settled(input.vreg) && self.is_settled(vreg),
            _ => false,
        };
        let alone =
            inst.opcode.is_pure() && inst.results.len() == 1 && inst.clauses().reads.is_empty();
        (alone && !self.function[vreg].is_relocated() && inst.inputs.iter().all(unchanged))
            .then_some(inst)
    }

    /// Whether `vreg` has one write, which comes before each read on every path, and keeps its
    /// value from then on. If one settled vreg is computed from another, then the other is not
    /// written again between that computation and a read of its result.
    fn is_settled(&self, vreg: VReg) -> bool {
        self.is_written_once(vreg)
            && !self.function[vreg].scratch
            && !self.function[vreg].is_relocated()
            && !self.may_be_undefined(vreg, None)
    }
}
