//! The contract of a function with an execution mask.

use super::Validator;
use crate::error::fail;
use crate::reserved::Reserved;
use crate::{Error, Inst, Operand, Reach, Status};

impl Validator<'_> {
    /// The rest of the function is valid.
    pub(super) fn mask(self) -> Result<(), Error> {
        let Self { target, function, .. } = self;
        let Some(reg) = function.mask else { return Ok(()) };
        self.register(reg, function.pos)?;
        let (mask, name) = (target.whole(reg), target[reg].name());
        if target.is_vector(mask)
            || target[reg].has_constant_bits()
            || Reserved::new(target, function).is_volatile(mask)
        {
            fail!(
                function.pos,
                "`{name}` cannot be a mask: that is a scalar, and keeps what is written"
            );
        }
        for vreg in function.vregs.iter().filter(|it| !target.is_scalar(it.class)) {
            if !target[vreg.class].members().iter().all(|&it| target.is_vector(target.whole(it))) {
                let name = &vreg.name;
                fail!(
                    vreg.pos,
                    "the class of %{name} has scalars and vectors, which a mask tells apart"
                );
            }
        }
        if let Some(param) = function.params.iter().find(|it| {
            !it.location.is_frame()
                && target.is_vector(it.location) == target.is_scalar(function[it.vreg].class)
        }) {
            let name = &function[param.vreg].name;
            fail!(
                function.pos,
                "%{name} must arrive in a register of its own kind, scalar or vector"
            );
        }
        for block in &function.blocks {
            let pos = block.insts[block.insts.len() - 1].pos;
            if block.edges.iter().any(|it| !it.has_all_results()) {
                fail!(pos, "a function with a `mask` has no `unwinds` and no `without`");
            }
            let mut args =
                block.edges.iter().flat_map(|it| it.args.iter().zip(&function[it.to].params));
            if args.any(|(arg, &param)| {
                function.is_vector(target, arg) == Some(true)
                    && target.is_scalar(function[param].class)
            }) {
                fail!(pos, "a vector cannot be the argument of a scalar parameter");
            }
        }
        function.insts().try_for_each(|(_, inst)| self.under_mask(inst, mask.width()))
    }

    fn under_mask(self, inst: &Inst, lanes: u32) -> Result<(), Error> {
        let Self { target, function, .. } = self;
        if matches!(inst.clauses().reach, Some(Reach::Lane(lane)) if lane >= lanes) {
            fail!(inst.pos, "the mask has only {lanes} lanes");
        }
        if inst.safepoint {
            fail!(inst.pos, "a function with a `mask` has no safepoints");
        }
        for at in
            inst.operands().filter_map(|it| it.held_in(target)).filter(|&at| target.is_vector(at))
        {
            if !target.occupied(at).iter().all(|&it| target.has_lanes(it)) {
                let name = at.display(target);
                fail!(
                    inst.pos,
                    "`{name}` is part scalar and part vector, which a mask tells apart"
                );
            }
        }
        let mut own = inst.clone();
        own.operands_mut().filter_map(Operand::as_virtual_mut).for_each(|it| it.at = None);
        // A pair that is written out as text has nothing but vectors.
        let sets_mask = matches!(&inst.results[..], [it] if it.held_in(target) == function.mask.map(|it| target.whole(it)));
        if inst.status != Status::Inserted
            && !(self.is_dump && sets_mask)
            && function.makes_a_scalar_of_lanes(target, &own)
        {
            let name = inst.opcode.name();
            fail!(inst.pos, "`{name}` cannot make a scalar of a vector: an opaque instruction can");
        }
        Ok(())
    }
}
