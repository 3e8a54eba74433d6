//! The RISC-V instructions that copy propagation simplifies, once it has forwarded `x0` into them.

use super::Lowering;
use super::places::{cut, overlap};
use crate::llvm::facts::{Access, Architecture, Inst, Literal, Storage};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::riscv::{self, Simplified};
use crate::llvm::targets::{self, Row, View};

impl<'a> Lowering<'a> {
    fn simplifies(&self) -> bool {
        self.may(Liberties::SIMPLIFIES) && self.machine.architecture == Architecture::RiscV
    }

    /// The register of which the input is a copy, by the instructions of this block before `end`.
    fn source(&mut self, input: &Access, end: usize) -> Access {
        let (mut source, mut changed) = (*input, super::Spans::new());
        for inst in self.function.insts_of(self.block).take(end).rev() {
            if inst.literals().any(|it| matches!(it, Literal::Mask(_))) {
                break;
            }
            for (_, result) in inst.accesses().filter(|(_, it)| it.is_def()) {
                changed.extend(self.spans(result.storage));
            }
            if targets::is_zero_register(self.machine, &source)
                || !overlap(&changed, &self.spans(source.storage))
            {
                continue;
            }
            let is_copy = inst.opcode.row == Row::Copy
                || &*inst.opcode.name == "ADDI" && inst.immediate(2) == Some(0);
            let is_held = |this: &mut Self, it: &Access| {
                targets::is_zero_register(this.machine, it)
                    || !overlap(&changed, &this.spans(it.storage))
            };
            match inst.access(0).zip(inst.access(1)) {
                Some((to, from))
                    if is_copy && to.storage == source.storage && is_held(self, from) =>
                {
                    source = *from
                }
                _ => break,
            }
        }
        source
    }

    /// Whether each of two operands is zero, and whether they are the same.
    fn sources(&mut self, inst: &Inst, first: usize, end: usize) -> ([bool; 2], bool) {
        let sources = [first, first + 1].map(|at| inst.access(at).map(|it| self.source(it, end)));
        let storages: [Option<Storage>; 2] = sources.map(|it| it.map(|it| it.storage));
        let is_zero =
            sources.map(|it| it.is_some_and(|it| targets::is_zero_register(self.machine, &it)));
        (is_zero, storages[0].is_some() && storages[0] == storages[1])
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
