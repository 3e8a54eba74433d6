//! What a wrong listing involves that no [`Feature`](crate::Feature) tells.
//!
//! Once a case is reduced, each of these is there only if the failure needs it.

use regproof_verify::{Failure, Function, Inst, Known, Location, Site, Status, Target};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Circumstances {
    /// The target has a view or a tuple.
    pub(crate) overlapping_registers: bool,
    /// On the way to the failure, a value moves from slot to slot through a register, for an instruction.
    pub(crate) slot_moves: bool,
    /// The same for an edge, where an allocator has other code for it.
    pub(crate) slot_moves_on_edges: bool,
    /// A block comes before all of its predecessors.
    pub(crate) block_order: bool,
}

impl Circumstances {
    pub(crate) fn of(target: &Target, listing: &Function, failure: &Failure) -> Self {
        let is_for_edge = |site: &Site| {
            let block = &listing[site.block];
            let rest = || block.insts[site.index..].iter().filter(|it| it.status == Status::Kept);
            site.edge.is_some() || !block.edges.is_empty() && rest().nth(1).is_none()
        };
        let relays = moves_between_slots(listing, failure);
        Self {
            overlapping_registers: has_overlap(target),
            slot_moves: !relays.iter().all(is_for_edge),
            slot_moves_on_edges: relays.iter().any(is_for_edge),
            block_order: blocks_out_of_order(listing) > 0,
        }
    }
}

/// The number of blocks, the entry aside, that come before all of their predecessors.
pub(crate) fn blocks_out_of_order(function: &Function) -> usize {
    let mut reached = vec![false; function.blocks.len()];
    reached[Function::ENTRY.index()] = true;
    let mut count = 0;
    for (index, block) in function.blocks.iter().enumerate() {
        count += usize::from(!reached[index]);
        block.edges.iter().for_each(|edge| reached[edge.to.index()] = true);
    }
    count
}

/// Storage is handed out in the order of declaration, so only a view or tuple goes back.
fn has_overlap(target: &Target) -> bool {
    let mut end = 0;
    let mut spans = target.registers().flat_map(|reg| target[reg].spans());
    spans.any(|span| span.start() < std::mem::replace(&mut end, span.end()))
}

/// The stores of those moves that may have run before the failure.
fn moves_between_slots(listing: &Function, failure: &Failure) -> Vec<Site> {
    let may_have_run = |site: Site| match (&failure.witness, failure.site) {
        (Some(witness), Some(at_fault)) => {
            let left = witness.path.split_last().map_or(&[][..], |(_, left)| left);
            site.block == at_fault.block && site <= at_fault || left.contains(&site.block)
        }
        _ => true,
    };
    let mut loaded = None;
    let stores = listing.insts().filter(|&(site, inst)| {
        let copy = as_copy(inst);
        let load = copy.filter(|(_, from)| from.is_frame()).and_then(|(to, _)| to.register());
        let store = copy.filter(|(to, _)| to.is_frame()).and_then(|(_, from)| from.register());
        let previous = std::mem::replace(&mut loaded, load);
        store.is_some() && store == previous && site.index > 0 && may_have_run(site)
    });
    stores.map(|(site, _)| site).collect()
}

/// The destination and the source of an inserted copy.
fn as_copy(inst: &Inst) -> Option<(Location, Location)> {
    match (inst.status, inst.opcode.known(), &inst.results[..], &inst.inputs[..]) {
        (Status::Inserted, Some(Known::Copy), [to], [from]) => to.location().zip(from.location()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(declarations: &str, body: &str) -> Circumstances {
        let target = format!("target t {{\nreg r0 r1 : 64\n{declarations}\nclass c = r0 r1\n}}");
        let text = format!("{target}\nfn f(%a:c(r0), %b:c([0])) {{\nentry:\n{body}\n}}");
        let file = regproof_verify::parse(&text).unwrap();
        let verdict = regproof_verify::check(&file.target, &file.functions[0]).unwrap();
        Circumstances::of(&file.target, &file.functions[0], verdict.failure().unwrap())
    }

    #[test]
    fn each_circumstance_is_seen_only_where_it_is() {
        let (wrong, relay) = ("op %a@r1", "+ r1 = copy [0]\n+ [8] = copy r1");
        let none = Circumstances::default();
        assert_eq!(of("", &format!("{wrong}\n{relay}\nret")), none);
        assert!(of("", &format!("{relay}\n{wrong}\nret")).slot_moves);
        let on_an_edge = of("", &format!("{relay}\nj -> b\nb:\n{wrong}\nret"));
        assert_eq!(on_an_edge, Circumstances { slot_moves_on_edges: true, ..none });
        for shared in ["reg h = r1[0:16]", "reg p = r0 r1"] {
            assert!(of(shared, &format!("{wrong}\nret")).overlapping_registers);
        }
        let blocks = |first, second| format!("j -> a\n{first}\n{second}");
        let (a, b) = ("a:\nj -> b", "b:\nret %a@r1");
        assert_eq!(of("", &blocks(a, b)), none);
        assert!(of("", &blocks(b, a)).block_order);
    }
}
