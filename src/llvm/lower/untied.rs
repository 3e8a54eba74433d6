//! The instructions that the two-address pass turns into others without a tie. x86's sums are apart.

use super::Lowering;
use super::places::cut;
use crate::llvm::facts::{Access, Architecture, Flags, Inst, Operand, Traits};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::{Row, View, systemz};

impl<'a> Lowering<'a> {
    fn is_converted(&self, inst: &Inst) -> bool {
        self.may(Liberties::UNTIES) && self.task.twins.in_any_form(self.side, inst).is_none()
    }

    /// The form without a tie, if the pass has replaced `inst` with that.
    pub(super) fn untied(&self, inst: &'a Inst) -> Option<View<'a>> {
        (inst.opcode.row == Row::Tied && self.is_converted(inst)).then_some(())?;
        let mut operands = inst.operands.clone();
        match self.machine.architecture {
            // A masked move is a blend, which has its mask first.
            Architecture::X86 => operands.get_mut(1..3)?.reverse(),
            // A widening vector sum gets an input for its tail, which it ignores.
            _ => operands.insert(
                1,
                Operand::Access(Access {
                    flags: Flags::UNDEF | Flags::DESCRIBED,
                    ..*inst.access(0)?
                }),
            ),
        }
        Some(View::unfolded(inst, operands, Traits::empty()))
    }

    /// None, with nothing added, unless the pass has replaced the instruction and it clears some bits.
    pub(super) fn masked(&mut self, view: &View) -> Option<()> {
        (self.machine.architecture == Architecture::SystemZ && self.is_converted(view.inst))
            .then_some(())?;
        let ((source, mask), result) = (systemz::mask(view)?, view.access(0)?);
        let (value, width) = (self.read(source), self.operand_width(result));
        let (value, zeros) = (self.fitted(value, width), self.number(0, width));
        let bits = (0..width.min(64))
            .flat_map(|bit| cut(if mask >> bit & 1 == 1 { &value } else { &zeros }, bit..bit + 1));
        self.move_to(view, &[(*result, bits.collect())]);
        Some(())
    }
}
