//! Where the roots and derived pointers of a safepoint may be. What they hold is for the provers.

use super::overlap::RegisterUnits;
use super::{Broken, Rules, broken};
use crate::{Inst, Location};
use rustc_hash::FxHashSet;

impl Rules<'_> {
    #[inline]
    pub(super) fn stack_map(&self, inst: &Inst) -> Result<(), Broken> {
        let (target, derived) = (self.target, &inst.clauses().derived);
        if inst.roots.is_empty() && derived.is_empty() {
            return Ok(());
        }
        let mut twice = RegisterUnits::held(target, inst.stack_map()).shared();
        if !twice.spans().is_empty() || !derived.is_empty() {
            // A collector that meets a root again finds its object moved already. It cannot tell
            // that of a derived pointer.
            let mut roots = FxHashSet::default();
            let distinct = inst.roots.iter().copied().filter(|&it| roots.insert(target.spans(it)));
            let distinct = distinct.chain(derived.iter().map(|root| root.pointer));
            twice = RegisterUnits::held(target, distinct).shared();
            for root in derived {
                let (pointer, base) = (self.at(root.pointer), self.at(root.base));
                if root.pointer.width() != root.base.width() {
                    broken!(
                        "width",
                        "the derived pointer `{pointer}` and its base `{base}` differ in width"
                    );
                }
                if !roots.contains(&target.spans(root.base)) {
                    broken!(
                        "root",
                        "`{pointer}` is derived from `{base}`, which is not among the roots"
                    );
                }
            }
        }
        inst.stack_map().try_for_each(|root: Location| {
            let name = self.at(root);
            if self.reserved.holds(root) {
                broken!("reserved", "the root `{name}` is in something reserved");
            }
            if twice.overlaps(&target.units_held(root)) {
                broken!("roots-overlap", "the root `{name}` shares bits with another");
            }
            let room = self.room.allows(root, false);
            room.map_err(|(rule, cause)| (rule, format!("the root `{name}` {cause}")))
        })
    }
}
