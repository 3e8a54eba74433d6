//! The x86 instructions that a pass turns into others: sums, shuffles, and tests against zero.

use super::Lowering;
use super::operands::Writes;
use super::operation::Key;
use super::places::{Spans, cut};
use crate::llvm::facts::{Access, Flags, Inst, Literal, Operand, Traits};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::x86::{Row, Sum};
use crate::llvm::targets::{self, View};
use regproof_verify::Known;

impl<'a> Lowering<'a> {
    /// None, with nothing added, unless the instruction is one of them and the pass has replaced it.
    pub(super) fn x86(&mut self, view: &View<'a>) -> Option<()> {
        let targets::Row::X86(row) = view.row else { return None };
        let is_replaced = self.twin(view.inst).is_none() && self.may(Liberties::FOLDS);
        let value = match row {
            _ if !is_replaced => return None,
            Row::Sum(sum) if self.may(Liberties::UNTIES) => return self.sum(view, sum),
            Row::Sum(_) => return None,
            Row::Halves(halves) => {
                let [low, high] = halves.map(|(at, half)| {
                    Some(cut(&self.value(view, at, 128)?, 64 * half..64 * half + 64))
                });
                low?.into_iter().chain(high?).collect()
            }
            Row::InsertPs => self.inserted(view)?,
            Row::Compare if view.immediate(1)? == 0 => return self.test_against_zero(view),
            Row::Test if view.access(0)?.storage == view.access(1)?.storage => {
                return self.test_against_zero(view);
            }
            Row::Compare | Row::Test | Row::ConditionalTailCall => return None,
        };
        self.move_to(view, &[(*view.access(0)?, value)]);
        Some(())
    }

    fn value(&mut self, view: &View, at: usize, width: u32) -> Option<Spans> {
        Some(match view.operands.get(at)? {
            Operand::Literal(Literal::NoRegister) => self.number(0, width),
            Operand::Literal(literal) => self.literal(*literal, width),
            Operand::Access(access) => {
                let spans = self.read(access);
                self.fitted(spans, width)
            }
        })
    }

    fn known(&mut self, known: Known, inputs: [&Spans; 2], width: u32) -> Spans {
        let value = self.temporary(width);
        let (result, inputs) = (self.place(&value), inputs.map(|it| self.place(it)));
        self.pair.apply(self.pair.known(known), &[result], &inputs);
        value
    }

    pub(super) fn shifted(&mut self, mut value: Spans, by: u32, width: u32) -> Spans {
        if by > 0 {
            value.insert_many(0, self.number(0, by));
        }
        cut(&value, 0..width)
    }

    fn sum(&mut self, view: &View, sum: Sum) -> Option<()> {
        let result = view.access(0).filter(|it| it.is_def())?;
        let width = self.operand_width(result);
        let first = self.value(view, 1, width)?;
        let second = match sum {
            Sum::Add => self.value(view, 2, width)?,
            Sum::Subtract => self.number(view.immediate(2)?.wrapping_neg(), width),
            Sum::Step(step) => self.number(step.into(), width),
            Sum::Shift => self.number(view.immediate(2)?, width),
            Sum::Address => self.value(view, 3, width)?,
        };
        let value = match sum {
            Sum::Shift => self.shifted(
                first.clone(),
                view.immediate(2)? as u32 & if width == 64 { 63 } else { 31 },
                width,
            ),
            Sum::Address => {
                let is_none = |at: usize| {
                    matches!(
                        view.operands[at].literal(),
                        Some(Literal::NoRegister | Literal::Immediate(0))
                    )
                };
                let scale = view
                    .immediate(2)
                    .filter(|_| view.operands.len() > 5 && is_none(5))?
                    .trailing_zeros();
                let terms = [
                    (1, first.clone()),
                    (3, self.shifted(second.clone(), scale, width)),
                    (4, self.value(view, 4, width)?),
                ];
                let terms = terms.into_iter().filter(|it| !is_none(it.0)).map(|it| it.1);
                terms.reduce(|sum, term| self.known(Known::Add, [&sum, &term], width))?
            }
            _ => self.known(Known::Add, [&first, &second], width),
        };
        let mut moves = vec![(*result, value)];
        if let Some(&flags) = Self::flags(view) {
            let set = self.temporary(self.operand_width(&flags));
            let symmetric: &[u16] = if sum == Sum::Add { &[0, 1] } else { &[] };
            let operation =
                self.commuting_operation(Key::flags(view.name), &view.name.text, false, symmetric);
            let [result, first, second] = [&set, &first, &second].map(|it| self.place(it));
            self.pair.apply(operation, &[result], &[first, second]);
            moves.push((flags, set));
        }
        self.move_to(view, &moves);
        Some(())
    }

    fn flags<'v>(view: &'v View) -> Option<&'v Access> {
        view.accesses()
            .map(|it| it.1)
            .find(|it| it.flags.contains(Flags::DEF | Flags::IMPLICIT | Flags::DESCRIBED))
    }

    fn inserted(&mut self, view: &View) -> Option<Spans> {
        let control = view.immediate(3)? as u32;
        let from = if self.operand_width(view.access(2)?) == 32 { 0 } else { control >> 6 & 3 };
        let (kept, source) = (self.value(view, 1, 128)?, self.value(view, 2, 128)?);
        let lanes = (0..4).flat_map(|lane| match () {
            () if control >> lane & 1 == 1 => self.number(0, 32),
            () if control >> 4 & 3 == lane => cut(&source, 32 * from..32 * from + 32),
            () => cut(&kept, 32 * lane..32 * lane + 32),
        });
        Some(lanes.collect())
    }

    /// None, with nothing added, unless the instruction is a conditional tail call.
    pub(super) fn conditional_tail_call(&mut self, inst: &'a Inst) -> Option<()> {
        let code = inst
            .immediate(2)
            .filter(|_| inst.opcode.row == targets::Row::X86(Row::ConditionalTailCall))?;
        let is_flags =
            |it: &Access| it.physical().is_some_and(|reg| self.machine[reg].name == "eflags");
        let (at, flags) = inst.accesses().find(|(_, it)| is_flags(it))?;
        // What is live past the branch is added at the end, as both read and written.
        let mut operands = &inst.operands[..];
        while let [rest @ .., Operand::Access(read), Operand::Access(written)] = operands
            && read.storage == written.storage
            && written.is_def()
        {
            operands = rest;
        }
        let operands =
            operands.iter().enumerate().filter(|it| ![2, at].contains(&it.0)).map(|it| *it.1);
        let call = View::unfolded(inst, operands.collect(), Traits::empty());
        // A condition code and its opposite differ in their lowest bit.
        let condition =
            self.operation_of(Key::condition(&[Literal::Immediate(code & !1)], 0), "branch", false);
        let (flags, [taken, rest]) = (self.read(flags), [self.pair.label(), self.pair.label()]);
        let (flags, end) = (self.place(&flags), self.pair.effect("end"));
        self.pair.origin(inst.origin.0);
        self.pair.branch(
            condition,
            &[flags],
            &if code & 1 == 0 { [taken, rest] } else { [rest, taken] },
        );
        self.pair.start(taken);
        self.operation(call, None);
        self.pair.branch(end, &[], &[]);
        self.pair.start(rest);
        Some(())
    }

    fn test_against_zero(&mut self, view: &View) -> Option<()> {
        let (tested, flags) = (view.access(0)?, Self::flags(view)?);
        let (value, mut writes) =
            (self.value(view, 0, self.operand_width(tested))?, Writes::default());
        let result = self.write(view, flags, self.operand_width(flags), &mut writes);
        let (operation, result, value) = (
            self.operation_of(Key::condition(&[], 2), "TEST", false),
            self.place(&result),
            self.place(&value),
        );
        self.pair.apply(operation, &[result], &[value]);
        self.finish(writes);
        Some(())
    }
}
