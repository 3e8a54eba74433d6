//! Lowers what the collector does at a safepoint.
//!
//! Each run of a safepoint starts an *epoch*, which has a value of its own. A reference moves to a
//! function of that and of where it was, in the original's vregs and in the machine's roots alike.
//! So a copy that is no root is left behind, and a root must be a reference of the epoch that ends.

use super::inst::Places;
use super::machine::Machine;
use super::{BOTH, Lowering};
use crate::pair::{Place, Side};
use crate::references::{immovable, late_inputs, live_at_safepoints};
use crate::{Function, Known, Site, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Collector {
    epoch: Place,
    live: FxHashMap<Site, Vec<VReg>>,
}

impl Collector {
    /// None if `listing` has no safepoint.
    pub(super) fn of(listing: &Function, machine: &mut Machine) -> Option<Self> {
        let live = live_at_safepoints(listing);
        let Machine { epoch, pair, .. } = machine;
        (!live.is_empty())
            .then(|| Self { epoch: *epoch.get_or_insert_with(|| pair.argument(32)), live })
    }
}

impl Lowering<'_> {
    fn epoch(&self) -> Option<Place> {
        self.collector.as_ref().map(|collector| collector.epoch)
    }

    pub(super) fn name_immovable_constants(&mut self) {
        if self.collector.is_some() && self.dump.is_none_or(|dump| dump.side == Side::Before) {
            for (constant, width) in immovable(self.target, self.listing) {
                let place = self.constant(constant, width);
                self.machine.pair.immovable(place);
            }
        }
    }

    /// Gives the original the allocated program's own name for the epoch, which after a join it
    /// has not. Its references are then known by the name that the roots ask for.
    pub(super) fn share_epoch(&mut self) {
        if let Some(epoch) = self.epoch() {
            self.on_both(|pair| pair.event(pair.known(Known::Copy), &[epoch], &[epoch]));
        }
    }

    /// Follows each write of `vreg` by the original.
    #[inline]
    pub(super) fn note_reference(&mut self, vreg: VReg) {
        if let Some(epoch) = self.epoch().filter(|_| self.listing[vreg].reference) {
            self.note_or_demand(epoch, self.vregs[vreg.index()], false);
        }
    }

    /// What the program before calls a reference is one. The program after may only ask, of a root.
    fn note_or_demand(&mut self, epoch: Place, place: Place, is_root: bool) {
        match self.dump.map_or(is_root, |dump| dump.side == Side::After) {
            false => self.on(Side::Before).reference(epoch, place),
            true if is_root => self.on(Side::After).root(epoch, place),
            true => {}
        }
    }

    /// While the collector runs, each derived pointer holds its distance from its base.
    fn offset_by_bases(&mut self, known: Known, derived: &[(Side, [Place; 2])]) {
        for &(side, [pointer, base]) in derived {
            let pair = self.on(side);
            pair.apply(pair.known(known), &[pointer], &[pointer, base]);
        }
    }

    /// Adds what comes between the clobbers of the safepoint at `site` and its results.
    pub(super) fn collect(&mut self, site: Site) {
        let Some(Collector { epoch, live }) = &mut self.collector else { return };
        let (epoch, live) = (*epoch, live.remove(&site).unwrap_or_default());
        let (inst, operation, mut seen) =
            (&self.listing[site], self.bookkeeping, FxHashSet::default());
        // The collector stores to the saved bits alone, so a zeroing view clears nothing.
        let roots = inst.roots.iter().filter(|&&root| seen.insert(self.target.spans(root)));
        let roots: Places = roots.map(|&root| self.machine.place(root)).collect();
        if self.dump.is_some() {
            self.share_epoch();
        }
        live.iter().for_each(|&vreg| self.note_reference(vreg));
        roots.iter().for_each(|&root| self.note_or_demand(epoch, root, true));
        let mut derived = Vec::new();
        for &vreg in &live {
            let places = |base: VReg| [vreg, base].map(|it| self.vregs[it.index()]);
            derived
                .extend(self.listing[vreg].derived_from.map(|base| (Side::Before, places(base))));
        }
        for root in &inst.clauses().derived {
            derived.push((Side::After, [root.pointer, root.base].map(|at| self.machine.place(at))));
        }

        self.offset_by_bases(Known::Sub, &derived);
        self.on_both(|pair| pair.event(operation, &[epoch], &[]));
        for vreg in live.into_iter().filter(|&vreg| self.listing[vreg].reference) {
            let place = self.vregs[vreg.index()];
            self.on(Side::Before).relocate(place, epoch, place);
        }
        roots.iter().for_each(|&root| self.on(Side::After).relocate(root, epoch, root));
        self.offset_by_bases(Known::Add, &derived);

        self.assert_addresses(site, true);
        // A dump of physical registers has no way to say that an input is late.
        for &side in if self.dump.is_some() { &[] } else { BOTH } {
            let late: Places =
                late_inputs(inst).filter_map(|(_, it)| self.operand(side, it)).collect();
            self.on(side).event(operation, &[], &late);
        }
    }
}
