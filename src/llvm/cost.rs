//! The loads, stores and moves that LLVM's allocation of a function has, for a campaign's figures.

use super::facts::{Block, Function, Literal, Snapshot, Traits};
use super::passes::{self, Liberties};
use super::targets::Row;
use crate::subject::{Cost, Traffic};
use rustc_hash::FxHashMap;

/// That of the code after the last round.
pub(super) fn of(function: &Function) -> Cost {
    let rounds = function
        .steps
        .iter()
        .filter(|it| passes::of_step(&it.passes).1.contains(Liberties::ASSIGNS));
    let Some(snapshot) =
        rounds.filter_map(|it| it.after).next_back().map(|it| &function.snapshots[it])
    else {
        return Cost::default();
    };
    let blocks: FxHashMap<_, _> = snapshot.blocks.iter().map(|it| (it.number, it)).collect();
    let mut reached: Vec<&Block> = snapshot.blocks.first().into_iter().collect();
    let mut positions: FxHashMap<_, _> = reached.iter().map(|it| (it.number, 0)).collect();
    let mut successors = Vec::new();
    while let Some(&block) = reached.get(successors.len()) {
        let position = |to| {
            let to: &Block = to;
            *positions.entry(to.number).or_insert_with(|| {
                reached.push(to);
                reached.len() - 1
            })
        };
        successors.push(
            block
                .successors
                .iter()
                .filter_map(|to| blocks.get(to).copied())
                .map(position)
                .collect(),
        );
    }
    Cost::of_blocks(
        &successors,
        &reached.iter().map(|it| traffic(function, snapshot, it)).collect::<Vec<_>>(),
    )
}

fn traffic(function: &Function, snapshot: &Snapshot, block: &Block) -> Traffic {
    let is_slot = |it| matches!(it, Literal::Frame(index) if snapshot.frame.object(index).is_some_and(|it| it.is_spill_slot));
    let count = |trait_| {
        function.insts_of(block).filter(|it| it.is(trait_) && it.literals().any(is_slot)).count()
            as u64
    };
    let moves = function.insts_of(block).filter(|it| it.opcode.row == Row::Copy).count() as u64;
    Traffic { loads: count(Traits::LOADS), stores: count(Traits::STORES), moves }
}
