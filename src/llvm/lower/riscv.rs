//! The RISC-V instructions that copy propagation simplifies, once it has forwarded `x0` into them.

use super::Lowering;
use super::places::{cut, overlap};
use crate::llvm::facts::{Access, Architecture, Inst, Literal};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::riscv::{self, Simplified};
use crate::llvm::targets::{self, Row, View};

impl<'a> Lowering<'a> {
    fn simplifies(&self) -> bool {
        self.may(Liberties::SIMPLIFIES) && self.machine.architecture == Architecture::RiscV
    }

    /// The register of which the input is a copy, by the instructions of this block before `end`, and the
    /// position of the one that gave it that value.
    fn source(&mut self, input: &Access, end: usize) -> (Access, Option<usize>) {
        let mut source = *input;
        for (position, inst) in self.function.insts_of(self.block).take(end).enumerate().rev() {
            if targets::is_zero_register(self.machine, &source) {
                break;
            }
            let held = self.spans(source.storage);
            let mut results = inst.accesses().filter(|(_, it)| it.is_def());
            let is_written = inst.literals().any(|it| matches!(it, Literal::Mask(_)))
                || results.any(|(_, it)| overlap(&held, &self.spans(it.storage)));
            let is_copy = inst.opcode.row == Row::Copy
                || &*inst.opcode.name == "ADDI" && inst.immediate(2) == Some(0);
            match inst.access(0).zip(inst.access(1)) {
                _ if !is_written => {}
                Some((to, from)) if is_copy && to.storage == source.storage => source = *from,
                _ => return (source, Some(position)),
            }
        }
        (source, None)
    }

    /// Whether each of two operands is zero, and whether they are the same.
    fn sources(&mut self, inst: &Inst, first: usize, end: usize) -> ([bool; 2], bool) {
        let sources = [first, first + 1].map(|at| inst.access(at).map(|it| self.source(it, end)));
        let values = sources.map(|it| it.map(|(register, position)| (register.storage, position)));
        let is_zero =
            sources.map(|it| it.is_some_and(|it| targets::is_zero_register(self.machine, &it.0)));
        (is_zero, values[0].is_some() && values[0] == values[1])
    }

    /// None, with nothing added, unless the pass has replaced the instruction and it is simple.
    pub(super) fn simplified(&mut self, view: &View) -> Option<()> {
        let result = view.access(0).filter(|it| {
            self.simplifies()
                && it.is_def()
                && view.row != Row::Copy
                && self.twin(view.inst).is_none()
        })?;
        let ((is_zero, are_same), width) =
            (self.sources(view.inst, 1, self.position), self.operand_width(result));
        let value = match riscv::simplify(view, is_zero, are_same)? {
            Simplified::Constant(value) => self.number(value, width),
            Simplified::Input { at, bits, fill, shift } => {
                let value = cut(&self.read(view.access(at)?), 0..bits.unwrap_or(width));
                let value = self.extended(value, width, fill);
                self.shifted(value, shift, width)
            }
        };
        self.move_to(view, &[(*result, value)]);
        Some(())
    }

    /// The register that a branch which the pass has changed tests, and whether it is taken on zero.
    pub(super) fn zero_test(&mut self, branch: &'a Inst) -> Option<(&'a Access, bool)> {
        let storages = |inst: &'a Inst| inst.accesses().map(|(_, it)| it.storage);
        let is_changed = self.simplifies()
            && self.twin(branch).is_none_or(|twin| !storages(twin).eq(storages(branch)));
        let end = self
            .function
            .insts_of(self.block)
            .position(|it| it.origin == branch.origin)
            .filter(|_| is_changed)?;
        let (at, on_zero) = riscv::zero_test(&branch.opcode.name, self.sources(branch, 0, end).0)?;
        Some((branch.access(at)?, on_zero))
    }
}
