//! What a vreg's only definition says of its value: a constant, a copy, or known high bits.
//!
//! Blocks are visited after their dominators, so one pass has seen the definition of every input
//! that is sure to be defined.

use super::writes::Written;
use super::{Fill, Values};
use regproof_verify::{Bits, Constant, Function, Inst, Integer, Known, Operand, Target, VReg};

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub(super) constant: Option<Constant>,
    /// The vreg that it is a direct copy of.
    pub(super) copy_of: Option<VReg>,
    /// The far end of the chain of `copy_of`.
    pub(super) copy_source: Option<VReg>,
    /// The far end of the chain of copies and extensions.
    pub(super) origin: Option<VReg>,
    pub(super) significant: Option<(u32, Fill)>,
}

/// The fewest low bits from which `value` can be extended again.
fn significant_in(value: &Bits) -> (u32, Fill) {
    let negative = value.bit(value.width() - 1);
    let differing = (0..value.width()).rev().find(|&index| value.bit(index) != negative);
    let length = differing.map_or(0, |index| index + 1);
    if negative { (length + 1, Fill::Sign) } else { (length.max(1), Fill::Zeros) }
}

fn slice(value: &Bits, lo: u32, width: u32) -> Bits {
    Bits::from_words(width, |word| {
        let lo = lo + 64 * word as u32;
        (0..64).fold(0, |bits, index| bits | u64::from(value.bit(lo + index)) << index)
    })
}

/// The facts of each vreg.
pub(super) fn learn(values: &Values) -> Vec<Facts> {
    let facts = values.function.vregs.iter().map(|_| Facts::default()).collect();
    let mut learner = Learner { values, target: values.target, function: values.function, facts };
    learner.learn_facts();
    learner.facts
}

/// The facts so far. It must not ask `values` for any.
struct Learner<'a> {
    values: &'a Values<'a>,
    target: &'a Target,
    function: &'a Function,
    facts: Vec<Facts>,
}

impl Learner<'_> {
    fn constant(&self, vreg: VReg) -> Option<&Constant> {
        self.facts[vreg.index()].constant.as_ref()
    }

    fn learn_facts(&mut self) {
        let function = self.function;
        for (index, info) in function.vregs.iter().enumerate() {
            if info.counter && self.values.writes().of(VReg::new(index)) == Written::OnArrival {
                self.facts[index].constant = Some(0.into());
            }
            if let Some(literal) = info.literal.as_deref() {
                let width = self.target[info.class].width();
                let wrapped = literal.as_int().map(|it| Integer::signed(&it.to_bits(width)));
                self.facts[index].constant =
                    Some(wrapped.map_or_else(|| literal.clone(), Constant::Int));
            }
        }
        let mut seen = vec![false; function.blocks.len()];
        let mut pending = vec![Function::ENTRY];
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut seen[block.index()], true) {
                continue;
            }
            pending.extend(function[block].edges.iter().map(|edge| edge.to));
            for inst in &function[block].insts {
                let Some(known) = inst.opcode.known() else { continue };
                for written in inst.results.iter().filter_map(Operand::as_virtual) {
                    if let Written::By { result, .. } = self.values.writes().of(written.vreg) {
                        let facts = self.facts_of(written.vreg, known, inst, result);
                        self.facts[written.vreg.index()] = facts;
                    }
                }
            }
        }
    }

    fn facts_of(&self, vreg: VReg, known: Known, inst: &Inst, result: usize) -> Facts {
        let mut facts = Facts::default();
        let index = if known == Known::Swap { result ^ 1 } else { result };
        let Some(input) = inst.inputs.get(index) else { return facts };
        let width = self.function.vreg_width(self.target, vreg);
        let input_width = self.function.operand_width(self.target, input).unwrap_or(width);
        let copies = matches!(known, Known::Copy | Known::Swap | Known::Imm);
        if self.function[vreg].derived_from.is_some() {
            return facts;
        }
        if self.function[vreg].reference {
            // Any reference may move, except one that the code itself gives.
            let is_given = matches!(known, Known::Copy | Known::Imm);
            facts.constant = input.as_constant().filter(|_| is_given).map(|constant| {
                let wrapped = constant.as_int().map(|it| Integer::signed(&it.to_bits(width)));
                wrapped.map_or_else(|| constant.clone(), Constant::Int)
            });
            return facts;
        }
        if !copies && !matches!(known, Known::Zext | Known::Sext) {
            facts.significant = self.computed_high_bits(known, inst, width);
            return facts;
        }

        let source = self
            .whole_vreg(input)
            .filter(|&s| self.values.is_settled(s) && self.values.is_settled(vreg));
        facts.origin = source.map(|source| self.facts[source.index()].origin.unwrap_or(source));
        facts.copy_of = source.filter(|_| input_width == width);
        facts.copy_source =
            facts.copy_of.map(|source| self.facts[source.index()].copy_source.unwrap_or(source));
        let inherited = source.and_then(|source| self.facts[source.index()].significant);
        facts.significant = match (known, inherited) {
            _ if input_width == width => inherited,
            (_, Some((bits, Fill::Zeros))) if bits < input_width => inherited,
            (Known::Zext, _) => Some((input_width, Fill::Zeros)),
            (_, Some((_, Fill::Sign))) => inherited,
            _ => self.is_defined(input).then_some((input_width, Fill::Sign)),
        };
        if let Some(bits) = self.integer_in(input, input_width) {
            let extend = if known == Known::Zext { Integer::unsigned } else { Integer::signed };
            let value = extend(&bits).to_bits(width);
            facts.constant = Some(Constant::Int(Integer::signed(&value)));
            if self.is_defined(input) {
                facts.significant = Some(significant_in(&value));
            }
        } else if input_width == width {
            let copied = self.whole_vreg(input).and_then(|source| self.constant(source));
            facts.constant = input.as_constant().or(copied).cloned();
        }
        facts
    }

    /// The high bits of the result of a known operation other than a copy or an extension.
    fn computed_high_bits(&self, known: Known, inst: &Inst, width: u32) -> Option<(u32, Fill)> {
        let first = inst.inputs.first()?;
        let amount = || {
            let amount = inst.inputs.get(1)?.as_constant()?.as_int()?.to_i64()?;
            u32::try_from(amount).ok()
        };
        let left_by = |amount: u32| width.saturating_sub(amount).max(1);
        // What a kept instruction finds in an undefined input is not known, not even its high bits.
        let zeros_from = |input: &Operand| {
            let significant = match input.as_constant() {
                Some(_) => Some(significant_in(&self.integer_in(input, width)?)),
                None if self.is_defined(input) => {
                    self.facts[self.whole_vreg(input)?.index()].significant
                }
                None => None,
            };
            significant.filter(|&(_, fill)| fill == Fill::Zeros).map(|(bits, _)| bits)
        };
        let bits = match known {
            Known::And => inst.inputs.iter().filter_map(zeros_from).min()?,
            Known::Or | Known::Xor => zeros_from(first)?.max(zeros_from(inst.inputs.get(1)?)?),
            Known::Lshr => left_by(amount()?),
            Known::Ashr if self.is_defined(first) => return Some((left_by(amount()?), Fill::Sign)),
            Known::Clz | Known::Clo | Known::Ctz | Known::Cto => {
                self.function.operand_width(self.target, first).unwrap_or(width).ilog2() + 1
            }
            _ => return None,
        };
        Some((bits, Fill::Zeros))
    }

    fn whole_vreg(&self, operand: &Operand) -> Option<VReg> {
        let operand = operand.as_virtual()?;
        let width = self.function.vreg_width(self.target, operand.vreg);
        operand.bits.is_none_or(|bits| bits.width() == width).then_some(operand.vreg)
    }

    fn is_defined(&self, operand: &Operand) -> bool {
        match operand {
            Operand::Virtual(operand) => !self.values.may_be_undefined(operand.vreg, operand.bits),
            Operand::Physical(reg) => !self.values.registers().may_be_undefined(self.target, *reg),
            _ => true,
        }
    }

    /// The `width` bits of `operand`, if they are those of an integer wherever they are defined.
    fn integer_in(&self, operand: &Operand, width: u32) -> Option<Bits> {
        match operand {
            Operand::Constant(constant) => Some(constant.as_int()?.to_bits(width)),
            Operand::Physical(reg) => self.target[*reg].constant().cloned(),
            Operand::Virtual(operand) => {
                let value = self.constant(operand.vreg)?.as_int()?;
                Some(match operand.bits {
                    Some(bits) => slice(&value.to_bits(bits.hi()), bits.lo(), width),
                    None => value.to_bits(width),
                })
            }
            _ => None,
        }
    }
}
