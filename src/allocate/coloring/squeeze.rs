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
    /// By the positions in `classes` of the victim and of its neighbour.
    table: Vec<Vec<u32>>,
}

/// A class, by its position in [`Weights`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind(usize);

impl Weights {
    pub(super) fn kind(&mut self, problem: &Problem, class: ClassId) -> Kind {
        Kind(self.classes.iter().position(|&known| known == class).unwrap_or_else(|| {
            for (row, &victim) in self.table.iter_mut().zip(&self.classes) {
                row.push(remembered_weight(problem, victim, class));
            }
            self.classes.push(class);
            let row = self.classes.iter().map(|&other| remembered_weight(problem, class, other));
            self.table.push(row.collect());
            self.classes.len() - 1
        }))
    }

    pub(super) fn class(&self, kind: Kind) -> ClassId {
        self.classes[kind.0]
    }

    /// The most choices that one `neighbour` can take from `victim`.
    pub(super) fn of(&self, victim: Kind, neighbour: Kind) -> u32 {
        self.table[victim.0][neighbour.0]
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
