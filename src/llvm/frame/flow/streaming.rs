//! Follows AArch64's streaming mode, in which vectors have another length.
//!
//! Invariant: a frame with scalable parts is judged only if its mode changes round calls alone.

use super::Flow;
use crate::llvm::facts::Inst;
use crate::llvm::frame::effect::Effect;
use crate::llvm::lower::Unsupported;
use regproof_verify::pair::Side;

/// The bit of an instruction's first operand that names the streaming mode.
const STREAMING: i64 = 1;

fn scales(inst: &Inst) -> bool {
    matches!(&*inst.opcode.name, "ADDVL_XXI" | "ADDPL_XXI" | "RDVLI_XI")
}

impl Flow<'_, '_> {
    /// Of a kept instruction. A landing pad changes the mode to get back to the function's own.
    pub(super) fn follow_mode(&mut self, inst: &Inst, is_in_pad: bool) -> Result<(), Unsupported> {
        let switches = matches!(&*inst.opcode.name, "MSRpstatesvcrImm1" | "MSRpstatePseudo")
            && inst.immediate(0).is_some_and(|it| it & STREAMING != 0);
        if !switches {
            return Ok(());
        }
        if self.is_in_other_mode || self.plan.sequence_of(inst).is_some() {
            self.is_in_other_mode ^= true;
            return Ok(());
        }
        let mut code = self.subject.function.code(self.subject.after).map(|it| it.1);
        if is_in_pad || !code.any(|it| scales(it) && self.plan.kept(it).is_none()) {
            return Ok(());
        }
        let remark = "changes the length of vectors, of which the frame is made";
        Err(Unsupported(self.subject.about(Side::After, inst, remark)))
    }

    /// What an inserted instruction does wrong, if it takes the length of vectors in the other mode.
    pub(super) fn misscaling(&self, inst: &Inst) -> Option<Effect> {
        let cause = "it takes the length of vectors in another mode than the frame was made in";
        (self.is_in_other_mode && scales(inst)).then_some(Effect::Destroys(cause))
    }
}
