//! Which bits each of LLVM's registers has, worked out from the tree of sub-registers.
//!
//! Register units will not do, since RAX and EAX have the same ones, and offsets are often wrong.
//! So a register is its sub-registers in order, and then a remainder for the bits that they leave.

use super::{Machine, Reg, SubIndex};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Range;

/// The bits of `owner` that none of its sub-registers has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::llvm) struct Atom {
    pub(in crate::llvm) owner: Reg,
    pub(in crate::llvm) width: u32,
    /// No allocatable register is just these bits.
    pub(in crate::llvm) is_filler: bool,
}

/// A register's atoms, lowest first.
pub(super) type Shape = Vec<Atom>;

type Piece<'a> = (SubIndex, &'a [Atom]);

pub(in crate::llvm) fn width_of(atoms: &[Atom]) -> u32 {
    atoms.iter().map(|atom| atom.width).sum()
}

impl Machine {
    /// The atoms of these sub-registers, and whether they make a tuple.
    pub(super) fn join(&self, parts: &[(SubIndex, Reg)]) -> (Shape, bool) {
        let mut parts =
            cover(parts.iter().map(|&(at, part)| (at, &self[part].shape[..])).collect());
        let index = |part: &Piece| &self.indices[&part.0];
        let offsets: FxHashSet<u32> = parts.iter().filter_map(|part| index(part).offset).collect();
        match offsets.len() == parts.len() {
            true => parts.sort_by_key(|part| index(part).offset),
            false => parts.sort_by_key(|part| (index(part).name.contains("hi"), part.0)),
        }
        let is_tuple = parts.iter().skip(1).any(|it| !matches!(it.1, [atom] if atom.is_filler));
        (parts.iter().flat_map(|(_, shape)| shape.iter().copied()).collect(), is_tuple)
    }

    /// Where `inner` lies among the low `whole` bits of `outer`.
    pub(super) fn runs(
        &self,
        inner: Reg,
        outer: Reg,
        whole: u32,
    ) -> Option<SmallVec<[Range<u32>; 1]>> {
        let (outer, mut runs) = (&self[outer].shape, SmallVec::<[Range<u32>; 1]>::new());
        for atom in &self[inner].shape {
            let lo = width_of(&outer[..outer.iter().position(|it| it == atom)?]);
            let bits = lo.min(whole)..(lo + atom.width).min(whole);
            match runs.last_mut() {
                _ if bits.is_empty() => {}
                Some(last) if last.end == lo => last.end = bits.end,
                _ => runs.push(bits),
            }
        }
        (!runs.is_empty()).then_some(runs)
    }
}

/// Sub-registers that share no bit and leave none out: of one width if that can be done, since
/// only those are sure to be numbered in their order.
fn cover(mut parts: Vec<Piece>) -> Vec<Piece> {
    fn disjoint<'a>(candidates: &[Piece<'a>]) -> (Vec<Piece<'a>>, usize) {
        let (mut taken, mut chosen) = (FxHashSet::default(), candidates.to_vec());
        chosen.retain(|(_, shape)| {
            let is_free = shape.iter().all(|atom| !taken.contains(atom));
            taken.extend(shape.iter().copied().filter(|_| is_free));
            is_free
        });
        (chosen, taken.len())
    }
    parts.sort_by_cached_key(|(index, shape)| (std::cmp::Reverse(width_of(shape)), *index));
    let all: FxHashSet<&Atom> = parts.iter().flat_map(|(_, shape)| shape.iter()).collect();
    let mut alike = parts.chunk_by(|a, b| width_of(a.1) == width_of(b.1)).map(disjoint);
    alike.find(|(_, taken)| *taken == all.len()).unwrap_or_else(|| disjoint(&parts)).0
}
