//! What an allocation costs: the loads, stores and moves that the allocator is answerable for.

use super::loops::Loops;
use regproof_verify::{BlockId, Constraints, Function, Inst, Known, Location, Operand, Status};
use serde::{Deserialize, Serialize};
use std::ops::AddAssign;

/// Each loop around an instruction multiplies its weight by this.
const TRIPS: u64 = 10;
/// Deeper loops weigh no more, so that one freak nest does not decide a comparison.
const DEEPEST: u32 = 4;

/// Counts of the three ways in which bits travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub(crate) loads: u64,
    pub(crate) stores: u64,
    pub(crate) moves: u64,
}

impl Traffic {
    /// Loads and stores together.
    pub(crate) fn memory(self) -> u64 {
        self.loads + self.stores
    }

    fn add(&mut self, other: Self, times: u64) {
        self.loads += other.loads * times;
        self.stores += other.stores * times;
        self.moves += other.moves * times;
    }
}

/// The traffic of a listing, or of many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub(crate) plain: Traffic,
    /// Weighted by loop depth.
    pub(crate) weighted: Traffic,
}

impl Cost {
    /// The cost of a valid listing.
    pub(crate) fn of(listing: &Function) -> Self {
        let loops = Loops::of(listing);
        let mut cost = Self::default();
        for (site, inst) in listing.insts().filter(|(_, inst)| inst.status != Status::Removed) {
            let depth = match site.edge {
                Some(edge) => loops.edge_depth(site.block, listing[site.block].edges[edge].to),
                None => loops.block_depth(site.block),
            };
            let traffic = traffic(inst);
            cost.plain.add(traffic, 1);
            cost.weighted.add(traffic, TRIPS.pow(depth.min(DEEPEST)));
        }
        cost
    }

    /// The cost of code that has no listing, from each block's successors and traffic. The first is
    /// the entry, and every block is reached.
    pub(crate) fn of_blocks(successors: &[Vec<usize>], traffic: &[Traffic]) -> Self {
        let (loops, mut cost) = (Loops::of_graph(successors), Self::default());
        for (block, &traffic) in traffic.iter().enumerate() {
            cost.plain.add(traffic, 1);
            cost.weighted
                .add(traffic, TRIPS.pow(loops.block_depth(BlockId::new(block)).min(DEEPEST)));
        }
        cost
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.plain.add(other.plain, 1);
        self.weighted.add(other.weighted, 1);
    }
}

fn traffic(inst: &Inst) -> Traffic {
    let in_frame_by_choice = |operands: &[Operand]| {
        let chosen = |operand: &&Operand| {
            operand.location().is_some_and(Location::is_frame) && !must_be_in_frame(inst, operand)
        };
        operands.iter().filter(chosen).count() as u64
    };
    let (loads, stores) = (in_frame_by_choice(&inst.inputs), in_frame_by_choice(&inst.results));
    Traffic { loads, stores, moves: moves(inst) }
}

fn must_be_in_frame(inst: &Inst, operand: &Operand) -> bool {
    let constraints = |operand: &Operand| operand.as_virtual().map(|operand| operand.constraints);
    let forces = |c: Constraints| c.stack || c.fixed.is_some_and(Location::is_frame);
    let own = constraints(operand);
    let tied_to = own.and_then(|own| inst.inputs.get(usize::from(own.tied?)));
    own.is_some_and(forces) || tied_to.and_then(constraints).is_some_and(forces)
}

/// Moves between registers. A kept copy counts too, unless both its sides got one register.
fn moves(inst: &Inst) -> u64 {
    let crossed = match inst.opcode.known() {
        Some(Known::Copy) => 0,
        Some(Known::Swap) => 1,
        _ => return 0,
    };
    let register = |operand: &Operand| match operand {
        Operand::Physical(reg) => Some(*reg),
        other => other.location()?.register(),
    };
    let is_move = |(index, result): &(usize, &Operand)| {
        let Some(input) = inst.inputs.get(index ^ crossed) else { return false };
        match (register(result).zip(register(input)), result.location().zip(input.location())) {
            (Some(_), Some((to, from))) => to != from,
            (Some((to, from)), None) => to != from,
            (None, _) => false,
        }
    };
    inst.results.iter().enumerate().filter(is_move).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_allocator_chose_counts_and_loops_weigh_more() {
        let text = "target t {\n reg r0..r3 : 64\n class g = r0..r3\n}
            fn f(%a:g(r0)) {
            entry:
              + [0] = copy r0
              %same:g@r0 = copy %a@r0
              %moved:g@r1 = copy %a@r0
              - %gone:g = copy %a
              go -> body
            body:
              use %a(any)@[0], %a(stack)@[0], %a([0])@[0]
              %t:g(tied 0)@[0] = op %a(stack)@[0]
              go -> body, done
              + edge 0: r2 = copy r1
              + edge 1: r2 = copy [0]
            done:
              ret
            }";
        let cost = Cost::of(&regproof_verify::parse(text).unwrap().functions[0]);
        assert_eq!(cost.plain, Traffic { loads: 2, stores: 1, moves: 2 });
        assert_eq!(cost.weighted, Traffic { loads: 11, stores: 1, moves: 11 });
    }
}
