//! What a dump may have that a function may not, and the other way round.

use super::{Validator, validate_with};
use crate::error::fail;
use crate::{Error, Function, Inst, Operand, Status, Target};

/// Checks that `dump` is well formed as one of a pair.
pub(crate) fn validate_dump(target: &Target, dump: &Function) -> Result<(), Error> {
    validate_with(Validator { target, function: dump, is_dump: true }, |_| {})?;
    let mut branches =
        dump.blocks.iter().filter(|block| block.edges.len() > 1).filter_map(|it| it.insts.last());
    match branches.find(|it| (it.opcode.is_pure() || it.is_assertion()) && !it.only_branches()) {
        Some(inst) => {
            fail!(inst.pos, "in a dump, a branch without effects is opaque, and writes nothing")
        }
        None => Ok(()),
    }
}

impl Validator<'_> {
    pub(super) fn inst_of_a_dump(self, inst: &Inst) -> Result<(), Error> {
        let mut vregs = inst.operands().filter_map(Operand::as_virtual);
        if inst.status != Status::Kept
            || inst.clauses().exchanged
            || vregs.any(|it| it.at.is_some())
        {
            fail!(
                inst.pos,
                "a dump has no `+`, `-`, `@` or `exchanged`: write each operand as it is there"
            );
        }
        if inst.results.iter().any(|it| it.constraints().also) {
            fail!(inst.pos, "a dump has no `also`: write the second place as a `copy`");
        }
        let widths = || inst.inputs.iter().map(|it| self.function.operand_width(self.target, it));
        let has_two_alike =
            matches!(widths().collect::<Vec<_>>()[..], [Some(a), Some(b)] if a == b);
        let has_more = !inst.results.is_empty()
            || !inst.clobbers.is_empty()
            || inst.has_clauses()
            || inst.safepoint;
        if inst.is_assertion() && (!has_two_alike || has_more) {
            fail!(
                inst.pos,
                "`assert` takes two inputs of one width that are not constants, and nothing else"
            );
        }
        Ok(())
    }
}
