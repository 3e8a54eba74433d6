//! What an allocator may insert and remove, and which copies and addresses are legal.

use super::{Broken, Rules, broken};
use crate::limits::MAX_CLOBBER_WIDTH;
use crate::validate::check_shape;
use crate::{Inst, Known, Location, Operand, PReg, Site, Status};

#[inline]
fn is_pure(inst: &Inst, edit: &str) -> Result<(), Broken> {
    if !inst.opcode.is_pure() {
        let name = inst.opcode.name().escape_debug();
        broken!("effect", "`{name}` has effects, so it cannot be {edit}");
    }
    Ok(())
}

impl Rules<'_> {
    pub(super) fn removed(&self, inst: &Inst) -> Result<(), Broken> {
        is_pure(inst, "removed")?;
        let results = inst.results.iter().filter_map(|result| result.held_in(self.target));
        let mut written = results.chain(inst.clobbers.iter().copied());
        written.try_for_each(|at| self.not_reserved(at, "a removed instruction"))
    }

    pub(super) fn inserted(
        &self,
        site: Site,
        inst: &Inst,
        as_written: &Inst,
    ) -> Result<(), Broken> {
        if site.edge.is_some_and(|edge| self.function[site.block].edges[edge].no_code) {
            broken!("no-code-edge", "this edge cannot be split, so it takes no code");
        }
        is_pure(inst, "inserted")?;
        check_shape(self.target, self.function, inst).map_err(|cause| ("shape", cause))?;
        let results = inst.results.iter().filter_map(Operand::location);
        let mask = self.function.mask.map(|reg| self.target.whole(reg));
        let written =
            results.clone().filter(|&at| self.stack_step(inst).is_none() && Some(at) != mask);
        for at in written.chain(inst.clobbers.iter().copied()) {
            self.not_reserved(at, "inserted code")?;
            self.room.allows(at, true).map_err(|broken| self.about(at, broken))?;
        }
        self.inserted_reads(&inst.inputs)?;
        let touched = results.chain(inst.clobbers.iter().copied());
        let touched = touched.chain(inst.inputs.iter().filter_map(Operand::location));
        let mut in_frame = touched.filter(|at| at.is_frame());
        if let Some(first) = in_frame.next().filter(|_| !self.target.frame_to_frame())
            && let Some(second) = in_frame.find(|&other| other != first)
            && !self.is_pair(as_written)
        {
            let (first, second) = (self.at(first), self.at(second));
            let nor = if self.target.pairs().len() > 0 {
                ", and is none of the target's `pairs`"
            } else {
                ""
            };
            broken!(
                "frame-to-frame",
                "inserted code touches both `{first}` and `{second}` in the frame{nor}"
            );
        }
        self.rematerialises(inst, None)
    }

    /// The frame register and how many bytes the inserted `inst` adds to it, if that is allowed.
    #[inline]
    pub(super) fn stack_step(&self, inst: &Inst) -> Option<(PReg, i32)> {
        let sp = self.function.pushed_register(self.target)?;
        let by = inst.inputs.strip_prefix(&[sp.into()]).filter(|_| inst.results == [sp.into()])?;
        let bytes = i32::try_from(by.first()?.as_constant()?.as_int()?.to_i64()?).ok()?;
        let most = (MAX_CLOBBER_WIDTH / 8).min(1 << (sp.width() - 1).min(31)) as i32;
        match inst.opcode.known().filter(|_| -most < bytes && bytes < most)? {
            Known::Add => sp.register().zip(Some(bytes)),
            Known::Sub => sp.register().zip(Some(-bytes)),
            _ => None,
        }
    }

    pub(super) fn inserted_reads(&self, inputs: &[Operand]) -> Result<(), Broken> {
        for at in inputs.iter().filter_map(Operand::location) {
            if self.reserved.is_volatile(at) {
                broken!(
                    "reserved",
                    "inserted code reads `{}`, which is reserved and not stable",
                    self.at(at)
                );
            }
            self.room.allows(at, false).map_err(|broken| self.about(at, broken))?;
        }
        Ok(())
    }

    #[inline]
    fn not_reserved(&self, written: Location, what: &str) -> Result<(), Broken> {
        if self.reserved.is_written_by(written) {
            broken!("reserved", "{what} writes something reserved, at `{}`", self.at(written));
        }
        Ok(())
    }

    #[cold]
    fn about(&self, location: Location, (rule, cause): Broken) -> Broken {
        (rule, format!("`{}` {cause}", self.at(location)))
    }

    /// Whether `inst` stores or loads two registers as one instruction of the target does.
    fn is_pair(&self, inst: &Inst) -> bool {
        let two = |operands: &[Operand]| match *operands {
            [Operand::Location(first), Operand::Location(second)] => Some([first, second]),
            _ => None,
        };
        let Some((to, from)) = two(&inst.results).zip(two(&inst.inputs)) else { return false };
        inst.opcode.known() == Some(Known::Copy)
            && !inst.clobbers.iter().any(|at| at.is_frame())
            && (self.target.can_pair(to, from) || self.target.can_pair(from, to))
    }

    /// A `copy` or `swap` moves each input to one result. Other inserted code could be a copy in
    /// disguise, so it counts as moving each input to every result.
    pub(super) fn copy_rules(&self, inst: &Inst) -> Result<(), Broken> {
        if self.function.mask.is_some() && self.function.makes_a_scalar_of_lanes(self.target, inst)
        {
            broken!("illegal-copy", "a scalar register cannot take a value for each lane");
        }
        let is_copy = inst.partner(0).is_some();
        if !is_copy && (inst.status == Status::Kept || inst.opcode.known().is_none()) {
            return Ok(());
        }
        for (index, input) in inst.inputs.iter().enumerate() {
            let result = &inst.results[inst.partner(index).unwrap_or(0)];
            if let Some((from, to)) = input.held_in(self.target).zip(result.held_in(self.target))
                && !self.target.can_copy(from, to)
            {
                broken!(
                    "illegal-copy",
                    "the target cannot copy `{}` to `{}`",
                    self.at(from),
                    self.at(to)
                );
            }
        }
        Ok(())
    }

    /// Checks the frame accesses of `inst` as they are written, before any is resolved.
    pub(super) fn addresses(&self, inst: &Inst) -> Result<(), Broken> {
        let Some(frame_base) = self.target.frame_base() else {
            return Ok(());
        };
        let mut has_bases = false;
        for location in inst.operands().filter_map(Operand::location).filter(|at| at.is_frame()) {
            let access = self.at(location);
            let Some((base, displacement)) = location.address() else {
                if self.function.lowered && inst.status == Status::Inserted {
                    broken!(
                        "not-lowered",
                        "`{access}` needs a base register, since the function is lowered"
                    );
                }
                continue;
            };
            has_bases = true;
            if !frame_base.displacements.contains(&displacement) && !self.is_pair(inst) {
                let (low, high) =
                    (frame_base.displacements.start(), frame_base.displacements.end());
                broken!(
                    "out-of-reach",
                    "`{access}` cannot be encoded: a displacement is from {low} to {high}"
                );
            }
            let whole: Location = self.target.whole(base);
            let may_serve = base == frame_base.register
                || self.target.is_member(base, frame_base.address_class);
            if !may_serve || self.reserved.is_volatile(whole) {
                broken!("base-register", "`{}` cannot be the base of `{access}`", self.at(whole));
            }
            self.room
                .allows(whole, false)
                .map_err(|(rule, cause)| (rule, format!("the base of `{access}` {cause}")))?;
        }
        if has_bases { self.bases_apart(inst) } else { Ok(()) }
    }
}
