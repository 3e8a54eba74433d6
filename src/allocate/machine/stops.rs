//! The registers at which a copy can stop over, grouped by what the copy rules allow them.

use super::Machine;
use regproof_verify::{BankId, Location, PReg, Target};
use std::collections::BTreeMap;

/// The stop-over registers of one bank, or of none.
pub(crate) struct StopKind {
    /// Stands for all of them before the copy rules.
    pub(crate) sample: Location,
    /// Whether they are special registers, to be used only where nothing else will do.
    pub(crate) last_resort: bool,
    /// Narrowest first.
    by_width: Vec<(u32, Vec<PReg>)>,
}

impl StopKind {
    /// Its registers, best first for carrying `width` bits: the narrowest that hold them all,
    /// then the widest of those that do not.
    pub(crate) fn registers(&self, width: u32) -> impl Iterator<Item = PReg> + Clone {
        let (narrow, wide) = self.by_width.split_at(self.by_width.partition_point(|g| g.0 < width));
        wide.iter().chain(narrow.iter().rev()).flat_map(|(_, regs)| regs).copied()
    }
}

impl Machine {
    pub(super) fn find_stops(&self, target: &Target) -> Vec<StopKind> {
        type Widths = BTreeMap<u32, Vec<PReg>>;
        let mut kinds: BTreeMap<(bool, Option<BankId>), Widths> = BTreeMap::new();
        let mut seen = vec![false; target.registers().len()];
        let members = self.allocatable.iter().flatten().map(|&reg| (reg, false));
        let roots = self.roots.iter().map(|&reg| (reg, self.vector_behind(reg).is_none()));
        for (reg, is_special) in members.chain(roots) {
            let is_plain = target.banks_of(reg).count() <= 1;
            let is_new = !std::mem::replace(&mut seen[reg.index()], true);
            if is_new && is_plain && self.is_writable(target, reg) {
                let is_special =
                    is_special && !self.allocatable_units.overlaps(self.reg_units(reg));
                let kind = kinds.entry((is_special, target.banks_of(reg).next())).or_default();
                kind.entry(target[reg].width()).or_default().push(reg);
            }
        }
        let kinds = kinds.into_iter().filter_map(|((last_resort, _), widths)| {
            let sample = target.whole(*widths.values().flatten().next()?);
            Some(StopKind { sample, last_resort, by_width: widths.into_iter().collect() })
        });
        kinds.collect()
    }
}
