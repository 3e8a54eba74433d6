//! Makes small changes to a right listing, to test the judges on listings that are nearly right.
//!
//! Invariant: a mutant is well formed, and is a listing of the same function. Whether it is still
//! right is for the judges to say: some changes always keep it so, some seldom do.

mod edits;
mod pairs;
mod places;
mod rewrites;
mod roots;
#[cfg(test)]
mod tests;
pub(crate) mod trial;

use arbitrary::Unstructured;
use regproof_verify::{Function, Inst, Location, Operand, Site, Status, Target};
use rustc_hash::FxHashSet;

/// Changes a listing, or leaves it alone and returns None if it finds no occasion.
type Change = fn(&Mutator, &mut Function, &mut Unstructured) -> Option<()>;

/// Each mutation, with its weight. The first [`EDIT_MUTATIONS`] are those of `edits_only`.
const MUTATIONS: [(&str, u32, Change); 18] = [
    ("drop-edit", 100, edits::drop),
    ("move-edit", 100, edits::shift),
    ("redirect-edit", 100, edits::redirect),
    ("duplicate-edit", 50, edits::duplicate),
    ("narrow-edit", 50, edits::narrow),
    ("relocate-operand", 50, places::relocate_operand),
    ("relocate-value", 75, places::relocate_value),
    ("exchange-places", 25, places::exchange),
    ("drop-root", 50, roots::drop),
    ("add-root", 50, roots::add),
    ("redirect-root", 50, roots::redirect),
    ("insert-detour", 50, rewrites::detour),
    ("split-copy", 25, rewrites::split_copy),
    ("constant-halves", 25, rewrites::constant_from_halves),
    ("remove-pure", 25, rewrites::remove_pure),
    ("recompute", 25, rewrites::recompute),
    // Some of these need Z3, each at the cost of hundreds of other mutants.
    ("insert-identity", 1, rewrites::identity),
    ("xor-swap", 4, rewrites::xor_swap),
];
const EDIT_MUTATIONS: usize = 3;

/// How many mutations are tried before a listing is taken to offer no occasion for any.
const ATTEMPTS: usize = 12;

/// A listing with one mutation in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mutant {
    /// The changed listing.
    pub listing: Function,
    /// The name of the mutation, such as `drop-edit`.
    pub mutation: &'static str,
}

/// Makes any number of mutants of one listing.
#[derive(Clone, Debug)]
pub struct Mutator<'a> {
    target: &'a Target,
    listing: &'a Function,
    edits_only: bool,
    /// The inserted instructions.
    edits: Vec<Site>,
    /// The kept instructions.
    kept: Vec<Site>,
    safepoints: Vec<Site>,
    /// Every location that the allocator named, sorted by [`places::kind`].
    places: Vec<Location>,
}

impl<'a> Mutator<'a> {
    /// Prepares to mutate `listing`, which must be valid for `target`.
    pub fn new(target: &'a Target, listing: &'a Function) -> Self {
        let sites = |status| {
            let insts = listing.insts().filter(|(_, inst)| inst.status == status);
            insts.map(|(site, _)| site).collect()
        };
        let mut seen = FxHashSet::default();
        let operands = listing.insts().flat_map(|(_, inst)| inst.operands());
        let mut places: Vec<_> = operands.filter_map(Operand::location).collect();
        places.retain(|&place| seen.insert(place));
        places.sort_by_key(places::kind);
        let (edits, kept): (Vec<_>, Vec<_>) = (sites(Status::Inserted), sites(Status::Kept));
        let safepoints = kept.iter().copied().filter(|&site| listing[site].safepoint).collect();
        Self { target, listing, edits_only: false, edits, kept, safepoints, places }
    }

    /// Makes every mutant one with exactly one inserted instruction dropped, moved or redirected.
    #[must_use]
    pub fn edits_only(self) -> Self {
        Self { edits_only: true, ..self }
    }

    /// The mutant that these bytes describe. None if the mutations that they choose find nothing
    /// to change.
    pub fn mutant(&self, bytes: &mut Unstructured) -> Option<Mutant> {
        let mutations = if self.edits_only { &MUTATIONS[..EDIT_MUTATIONS] } else { &MUTATIONS };
        let total: u32 = mutations.iter().map(|(_, weight, _)| weight).sum();
        let mut listing = self.listing.clone();
        for _ in 0..ATTEMPTS {
            let mut draw = bytes.int_in_range(0..=total - 1).ok()?;
            let &(mutation, _, change) = mutations.iter().find(|&&(_, weight, _)| {
                draw.checked_sub(weight).inspect(|&rest| draw = rest).is_none()
            })?;
            if change(self, &mut listing, bytes).is_some() {
                return Some(Mutant { listing, mutation });
            }
        }
        None
    }
}

/// A number below `count`. The bytes that it takes do not depend on the width of `usize`.
fn below(bytes: &mut Unstructured, count: usize) -> Option<usize> {
    let last = u32::try_from(count).ok()?.checked_sub(1)?;
    Some(bytes.int_in_range(0..=last).ok()? as usize)
}

fn one_in(bytes: &mut Unstructured, count: usize) -> bool {
    below(bytes, count) == Some(count - 1)
}

fn pick<T: Copy>(bytes: &mut Unstructured, items: &[T]) -> Option<T> {
    Some(items[below(bytes, items.len())?])
}

/// The instructions of the block or the edge that `site` is in.
fn code_at(listing: &mut Function, site: Site) -> &mut Vec<Inst> {
    match site.edge {
        Some(edge) => &mut listing[site.block].edges[edge].code,
        None => &mut listing[site.block].insts,
    }
}
