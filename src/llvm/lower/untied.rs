//! The instructions that the two-address pass turns into others without a tie. x86's sums are apart.

use super::Lowering;
use super::places::{cut, width};
use crate::llvm::facts::{
    Access, Architecture, Flags, Inst, Literal, Opcode, Operand, Storage, SubIndex, Traits,
};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::{Row, View, amdgpu, operand, systemz};

impl<'a> Lowering<'a> {
    fn is_converted(&self, inst: &Inst) -> bool {
        self.may(Liberties::UNTIES) && self.task.twins.in_any_form(self.side, inst).is_none()
    }

    /// The form without a tie, if the pass has replaced `inst` with that.
    pub(super) fn untied(&mut self, inst: &'a Inst) -> Option<View<'a>> {
        if self.machine.architecture == Architecture::AmdGpu {
            let Opcode { name, unfolded, .. } = &*inst.opcode;
            (self.is_converted(inst) && *unfolded.text != **name).then_some(())?;
            let operands = match amdgpu::is_multiply_add(&unfolded.text) {
                true => self.multiply_add(inst)?,
                false => inst.operands.clone(),
            };
            return Some(View::unfolded(inst, operands, Traits::empty()));
        }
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

    /// The operands of AMDGPU's longest form, with the lesser modifiers first. A constant is in a vreg of
    /// its own, since the pass may fold one from a vreg.
    fn multiply_add(&mut self, inst: &Inst) -> Option<Vec<Operand>> {
        let zero = Operand::Literal(Literal::Immediate(0));
        let (explicit, implicit) =
            inst.operands.split_at(inst.operands.iter().take_while(|it| it.is_explicit()).count());
        let (result, mut sources, last) = match *explicit {
            [result, a, b, c] => (result, [[zero, a], [zero, b], [zero, c]], [zero; 2]),
            [result, of_a, a, of_b, b, of_c, c, clamp, scale, ref halves @ ..]
                if halves.iter().all(|&it| it == zero) =>
            {
                (result, [[of_a, a], [of_b, b], [of_c, c]], [clamp, scale])
            }
            _ => return None,
        };
        let Storage::Virtual { class, part: part @ SubIndex::WHOLE, .. } = result.access()?.storage
        else {
            return None;
        };
        for (number, [_, source]) in (u32::MAX - 3..u32::MAX).zip(&mut sources) {
            let Some(constant) = source.literal() else { continue };
            let vreg = Storage::Virtual { number, class, part };
            let spans = self.spans(vreg);
            let value = self.literal(constant, width(&spans));
            self.assign(&spans, &value);
            *source = operand(vreg, Flags::empty());
        }
        sources[..2].sort_by_key(|it| it[0].literal());
        Some([&[result], sources.as_flattened(), &last, implicit].concat())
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
