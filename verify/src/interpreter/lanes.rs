//! What the execution mask does to the lane that a run follows.

use super::value::RunValue;
use super::{Execution, differs};
use crate::{Bits, Failure, Inst, Location, Operand, Reading, Site};

/// Whether an instruction runs in the lane.
#[derive(Clone, Copy)]
pub(super) struct Activity {
    /// None if the original's mask is undefined there.
    pub(super) original: Option<bool>,
    pub(super) allocated: bool,
}

impl Execution<'_> {
    fn lane(&self) -> u32 {
        self.world.lane.map_or(0, |it| it.index)
    }

    /// Notes the mask that the instruction at `site` finds, and holds it against the original's if
    /// the instruction reads it.
    pub(super) fn activity(&mut self, site: Site) -> Result<Activity, Box<Failure>> {
        let (inst, lane) = (&self.function[site], self.lane());
        let Some(reg) = self.function.mask else {
            return Ok(Activity { original: Some(true), allocated: true });
        };
        let mut original = self.state.read_original(&Operand::Physical(reg));
        self.choices.settle(&mut original, None);
        let found = if self.allocated {
            self.state.read(self.target.whole(reg))
        } else {
            original.bits.clone()
        };
        self.masks.push((site, found.clone()));
        let is_read = self.sides(inst) == (true, true)
            && (self.function.reads_mask(self.target, inst)
                || inst.clauses().reach.is_none()
                    && self.function.shows_lanes(self.target, self.reserved, inst));
        if is_read && differs(&original, &found) {
            let what = format!("the mask `{}`", self.target[reg].name());
            return Err(self.difference(
                site,
                Reading::Mask(reg),
                &what,
                "in the original",
                &original,
                &found,
            ));
        }
        let runs = |mask: &Bits| inst.clauses().reach.map_or(mask.bit(lane), |it| it.has(lane));
        let is_known = inst.clauses().reach.is_some() || !original.open.bit(lane);
        Ok(Activity { original: is_known.then(|| runs(&original.bits)), allocated: runs(&found) })
    }

    /// Whether the allocated program's mask has the lane.
    pub(super) fn is_active_in_allocated(&self) -> bool {
        self.function
            .mask
            .is_none_or(|reg| self.state.read(self.target.whole(reg)).bit(self.lane()))
    }

    /// What an instruction that does not run in the lane takes a vector to be, in the original.
    pub(super) fn unread(&self, inst: &Inst, width: u32, activity: Activity) -> RunValue {
        match self.function.reads_mask(self.target, inst) && activity.original.is_some() {
            true => Bits::zero(width).into(),
            false => RunValue::undefined(width),
        }
    }

    /// Whether the original writes `result` lane by lane. A scalar vreg has one value wherever it is.
    pub(super) fn is_masked_in_original(&self, inst: &Inst, result: &Operand) -> bool {
        self.function.is_masked(self.target, inst, result)
            && !self.function.is_scalar_vreg(self.target, result)
    }

    /// What other lanes do by writing `location`: they spoil the scalars that share its register.
    pub(super) fn write_in_other_lanes(
        &mut self,
        location: Location,
        site: Site,
        sides: (bool, bool),
    ) {
        if sides == (false, false) {
            return;
        }
        let (target, moment) = (self.target, self.moment(site));
        for span in target.written(location).into_iter().filter(|&it| !target.has_lanes(it)) {
            if sides.0 {
                self.state.lose_original(span);
            }
            if sides.1 {
                self.state.fill_with_garbage(span, moment);
            }
        }
    }

    /// Whether the original's mask has the lane. None if it is undefined there.
    pub(super) fn is_active_in_original(&mut self) -> Option<bool> {
        let Some(reg) = self.function.mask else { return Some(true) };
        let mask = self.state.read_original(&Operand::Physical(reg));
        (!mask.open.bit(self.lane())).then(|| mask.bits.bit(self.lane()))
    }
}
