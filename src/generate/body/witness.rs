//! The hidden placement that shows an instruction to be allocatable.
//!
//! Every register operand claims bits here before it gets a constraint, and only a constraint that
//! its claim meets. Each claims all that a write of its register changes, and no two inputs share,
//! so the placement holds however an allocator brings the values there.

use crate::generate::dice::rotated;
use crate::generate::units::RegUnits;
use regproof_verify::{PReg, Span, Target};

/// When an operand needs its location.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    /// An ordinary input.
    Before,
    /// An ordinary result.
    After,
    /// A late input, an early result, or a result that keeps some of its register's bits.
    Throughout,
}

#[derive(Default)]
pub(super) struct Witness {
    before: RegUnits,
    after: RegUnits,
    /// What no clobber may touch.
    guarded: RegUnits,
}

impl Witness {
    pub(super) fn clear(&mut self) {
        self.before.clear();
        self.after.clear();
        self.guarded.clear();
    }

    /// Claims `bits` if they are free at `moment`, and says whether they were.
    pub(super) fn claim(&mut self, bits: &[Span], moment: Moment) -> bool {
        match moment {
            Moment::Before => self.before.claim(bits),
            Moment::After => self.after.claim(bits),
            Moment::Throughout => {
                let claimed = !self.before.overlaps(bits) && self.after.claim(bits);
                if claimed {
                    self.before.insert(bits);
                    self.guard(bits);
                }
                claimed
            }
        }
    }

    /// Claims the first of `regs`, going round from `start`, that is free at `moment`.
    pub(super) fn claim_one(
        &mut self,
        target: &Target,
        regs: &[PReg],
        start: usize,
        moment: Moment,
    ) -> Option<PReg> {
        rotated(regs, start).find(|&reg| self.claim(target[reg].written(), moment))
    }

    pub(super) fn guard(&mut self, bits: &[Span]) {
        self.guarded.insert(bits);
    }

    pub(super) fn may_clobber(&self, bits: &[Span]) -> bool {
        !self.guarded.overlaps(bits)
    }
}
