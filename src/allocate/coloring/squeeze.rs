//! The colourability test for registers that overlap.
//!
//! "Fewer neighbours than colours" is wrong when a neighbour in a pair takes two of a node's
//! registers. After Runeson and Nyström, "Retargetable graph-coloring register allocation for
//! irregular architectures" (2003), a neighbour weighs the most members of the node's class that
//! any one member of its own overlaps. The sum is the node's squeeze, and a node whose squeeze is
//! less than its number of choices has a colour whatever its neighbours get.

use crate::allocate::Problem;
use regproof_verify::ClassId;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// How many weights a thread remembers before it starts again; random targets never come back.
const MOST_REMEMBERED: usize = 1 << 12;

/// The weights among the classes that one graph has.
#[derive(Default)]
pub(super) struct Weights {
    classes: Vec<ClassId>,
    /// By the positions in `classes` of the neighbour and of its victim.
    table: Vec<Vec<u32>>,
}

/// A class, by its position in [`Weights`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind(usize);

impl Kind {
    pub(super) fn index(self) -> usize {
        self.0
    }
}

impl Weights {
    pub(super) fn kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        (0..self.classes.len()).map(Kind)
    }

    pub(super) fn kind(&mut self, problem: &Problem, class: ClassId) -> Kind {
        Kind(self.classes.iter().position(|&known| known == class).unwrap_or_else(|| {
            for (row, &neighbour) in self.table.iter_mut().zip(&self.classes) {
                row.push(remembered_weight(problem, class, neighbour));
            }
            self.classes.push(class);
            let row = self.classes.iter().map(|&other| remembered_weight(problem, other, class));
            self.table.push(row.collect());
            self.classes.len() - 1
        }))
    }

    pub(super) fn class(&self, kind: Kind) -> ClassId {
        self.classes[kind.0]
    }

    /// The most choices that one `neighbour` can take from `victim`.
    #[inline]
    pub(super) fn of(&self, victim: Kind, neighbour: Kind) -> u32 {
        self.table[neighbour.0][victim.0]
    }

    /// The same, for a victim of each kind.
    pub(super) fn by(&self, neighbour: Kind) -> &[u32] {
        &self.table[neighbour.0]
    }
}

fn remembered_weight(problem: &Problem, victim: ClassId, neighbour: ClassId) -> u32 {
    thread_local! {
        static KNOWN: RefCell<FxHashMap<(u64, ClassId, ClassId), u32>> = RefCell::default();
    }
    KNOWN.with_borrow_mut(|known| {
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        let key = (problem.target.identity(), victim, neighbour);
        *known.entry(key).or_insert_with(|| weight(problem, victim, neighbour))
    })
}

/// Counts over all that the target allows, of which any function has some.
fn weight(problem: &Problem, victim: ClassId, neighbour: ClassId) -> u32 {
    let members = |class| problem.machine.allocatable(class).iter().copied();
    // Most classes share nothing with each other, and have no two members that overlap.
    let mut all = problem.machine.no_units();
    let mut is_disjoint = true;
    for units in members(victim).map(|reg| problem.reg_units(reg)) {
        is_disjoint &= !all.overlaps(units);
        all.insert(units);
    }
    let meets = members(neighbour).any(|reg| all.overlaps(problem.reg_units(reg)));
    if !meets || is_disjoint && victim == neighbour {
        return meets.into();
    }
    let units = |reg| problem.reg_units(reg).units();
    let mut holders: Vec<_> =
        members(victim).flat_map(|reg| units(reg).map(move |unit| (unit, reg))).collect();
    holders.sort_unstable();
    let mut overlapped = Vec::new();
    let counts = members(neighbour).map(|reg| {
        overlapped.clear();
        for unit in units(reg) {
            let rest = &holders[holders.partition_point(|&(held, _)| held < unit)..];
            overlapped.extend(rest.iter().take_while(|&&(held, _)| held == unit).map(|&(_, r)| r));
        }
        overlapped.sort_unstable();
        overlapped.dedup();
        overlapped.len() as u32
    });
    counts.max().unwrap_or(0)
}
