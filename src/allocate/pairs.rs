//! Joins two stores or two loads of neighbouring slots into one instruction, where the target can.

use crate::Stats;
use regproof_verify::{Function, Inst, Known, Location, Operand, Status, Target};

pub(super) fn pair_accesses(target: &Target, listing: &mut Function, stats: &mut Stats) {
    for block in &mut listing.blocks {
        for code in block.edges.iter_mut().map(|edge| &mut edge.code).chain([&mut block.insts]) {
            code.dedup_by(|second, first| {
                let pairs =
                    ends(first).zip(ends(second)).is_some_and(|(a, b)| can_join(target, a, b));
                if pairs {
                    stats.count("paired-slots");
                    first.results.append(&mut second.results);
                    first.inputs.append(&mut second.inputs);
                }
                pairs
            });
        }
    }
}

/// The destination and the source of a plain inserted copy.
fn ends(inst: &Inst) -> Option<[Location; 2]> {
    let (&[Operand::Location(to)], &[Operand::Location(from)]) =
        (&inst.results[..], &inst.inputs[..])
    else {
        return None;
    };
    let is_copy = inst.status == Status::Inserted && inst.opcode.known() == Some(Known::Copy);
    (is_copy && inst.clobbers.is_empty()).then_some([to, from])
}

fn can_join(
    target: &Target,
    [to, from]: [Location; 2],
    [next_to, next_from]: [Location; 2],
) -> bool {
    let base = next_from.address().map(|(base, _)| target.whole(base));
    let is_independent = !base.into_iter().chain([next_to]).any(|at| target.overwrites(to, at));
    target.can_pair([from, next_from], [to, next_to])
        || is_independent && target.can_pair([to, next_to], [from, next_from])
}
