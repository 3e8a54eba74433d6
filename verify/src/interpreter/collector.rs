//! A collector that really moves the objects, at every safepoint.
//!
//! It knows the references by their values: those that the original has given to a `ref` vreg
//! since the last collection, and those that this collection moved.

use super::value::RunValue;
use super::world::{key_of, mix};
use super::{Execution, differs};
use crate::references::{immovable, late_inputs};
use crate::{Bits, Failure, Function, Reading, Site, Target, VReg};
use rustc_hash::FxHashSet;

/// What is the same on every run of a function that has safepoints.
pub(super) struct References<'a> {
    vregs: Vec<VReg>,
    /// Each derived pointer with its base.
    derived: Vec<(VReg, VReg)>,
    constants: Vec<(&'a crate::Constant, u32)>,
}

impl<'a> References<'a> {
    pub(super) fn of(target: &Target, function: &'a Function) -> Option<Self> {
        let vregs = (0..function.vregs.len()).map(VReg::new);
        function.has_safepoints().then(|| Self {
            derived: vregs
                .clone()
                .filter_map(|it| Some((it, function[it].derived_from?)))
                .collect(),
            vregs: vregs.filter(|&vreg| function[vreg].reference).collect(),
            constants: immovable(target, function),
        })
    }
}

/// The references that there are.
#[derive(Default)]
pub(super) struct Heap {
    objects: FxHashSet<Bits>,
    /// Whether one has bits that are still to be chosen, so that any value might be it.
    has_unchosen: bool,
}

impl Heap {
    pub(super) fn add(&mut self, value: &RunValue) {
        self.has_unchosen |= !value.chosen.is_empty();
        if value.open.is_zero() {
            self.objects.insert(value.bits.clone());
        }
    }
}

impl Execution<'_> {
    /// Runs the collector for the safepoint at `site`, whose clobbers are lost already.
    pub(super) fn collect(&mut self, site: Site) -> Result<(), Box<Failure>> {
        let (Some(references), inst) = (self.references, &self.function[site]) else {
            return Ok(());
        };
        let constants = references.constants.iter();
        let immovable: FxHashSet<Bits> =
            constants.map(|&(constant, width)| self.state.constant(constant, width)).collect();
        let stays = |bits: &Bits| bits.is_zero() || immovable.contains(bits);
        let collection = key_of((self.world.seed, self.moment(site)));
        let moved = |bits: &Bits| match stays(bits) {
            true => bits.clone(),
            false => Bits::from_words(bits.width(), |word| mix(key_of((collection, bits, word)))),
        };

        let before = std::mem::take(&mut self.state.heap);
        self.state.heap.has_unchosen = before.has_unchosen;
        let roots = if self.allocated { &inst.roots[..] } else { &[] };
        let held: Vec<Bits> = roots.iter().map(|&root| self.state.read(root)).collect();
        let follow = |pointer: &Bits, base: &Bits| pointer.sub(base).add(&moved(base));
        for root in inst.clauses().derived.iter().filter(|_| self.allocated) {
            let bits = follow(&self.state.read(root.pointer), &self.state.read(root.base));
            self.state.store(root.pointer, &bits);
        }
        for &(vreg, base) in &references.derived {
            let [pointer, base] = [vreg, base].map(|it| self.state.read_original(&it.into()));
            let is_defined = pointer.open.is_zero() && base.open.is_zero();
            self.state.set_vreg(vreg, is_defined.then(|| follow(&pointer.bits, &base.bits).into()));
        }
        for (&root, bits) in roots.iter().zip(&held) {
            if !(stays(bits) || before.objects.contains(bits) || before.has_unchosen) {
                let null = Bits::zero(bits.width()).into();
                let mut failure = self.difference(site, Reading::Root(root), "", "", &null, bits);
                let root = root.display(self.target);
                failure.message =
                    format!("the root `{root}` holds {bits}, which is no reference and not null");
                return Err(failure);
            }
            let value = RunValue::from(moved(bits));
            self.state.store(root, &value.bits);
            self.state.heap.add(&value);
        }
        for &vreg in &references.vregs {
            let value = self.state.read_original(&vreg.into());
            self.state.set_vreg(vreg, value.open.is_zero().then(|| moved(&value.bits).into()));
        }

        let allocated = self.allocated;
        for (index, input) in late_inputs(inst).filter(|_| allocated) {
            let (expected, found) =
                (self.state.read_original(input), self.read_allocated(site, input)?);
            if differs(&expected, &found) {
                let input = self.function.display_operand(self.target, input);
                let what = format!("once the collector has run, `{input}`");
                let source = "in the original";
                return Err(self.difference(
                    site,
                    Reading::LateInput(index),
                    &what,
                    source,
                    &expected,
                    &found,
                ));
            }
        }
        Ok(())
    }
}
