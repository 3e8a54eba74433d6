//! Shrinks two dumps while they keep some property, such as one fault.
//!
//! An effect can only go from both dumps at once, so most edits are made to twins: the blocks or the
//! instructions that stand for each other by label, by opcode, or by their place in the graph.
//!
//! Invariant: instructions keep their lines, and every accepted candidate is smaller.

use super::function::{compact_vregs, drop_unreachable_blocks};
use super::picker::Picker;
use regproof_verify::{BlockId, Comparison, Dumps, Function, Inst, Opcode, Site, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::hash::Hash;

/// The terminator that does nothing in a dump.
const JUMP: &str = "jump";

type Edit = fn(&mut [&mut Function; 2], &mut Picker);

const EDITS: [Edit; 7] = [
    |dumps, picker| {
        each_twin_block(dumps, |count| picker.picks().then_some(0).filter(|_| count > 0), end)
    },
    |dumps, picker| {
        each_twin_block(
            dumps,
            |count| (0..count).filter(|_| count > 1 && picker.picks()).last(),
            follow,
        )
    },
    drop_twin_insts,
    |dumps, picker| dumps.iter_mut().for_each(|dump| drop_insts(dump, |_| picker.picks())),
    drop_twin_inputs,
    |dumps, picker| dumps.iter_mut().for_each(|dump| join_blocks(dump, picker)),
    |dumps, picker| {
        for dump in dumps {
            picker.thin(&mut dump.params);
            picker.reset(&mut dump.preserves);
        }
    },
];

/// What makes two failures one fault: the rule, and the lines of both dumps that lead to it.
#[derive(PartialEq)]
pub(crate) struct Fault {
    rule: &'static str,
    lines: [Option<u32>; 2],
    history: [BTreeSet<u32>; 2],
}

impl Fault {
    /// None unless the dumps are well formed and wrong.
    pub(crate) fn of(target: &Target, dumps: &Dumps) -> Option<Self> {
        let Comparison { verdict, before, history: [old, new], .. } = dumps.check(target).ok()?;
        let failure = verdict.failure()?;
        let history = [(&dumps.before, old), (&dumps.after, new)]
            .map(|(dump, sites)| sites.into_iter().map(|site| dump[site].pos.line).collect());
        let lines = [before.map(|site| dumps.before[site].pos.line), Some(failure.line)];
        Some(Self { rule: failure.rule, lines, history })
    }
}

/// The instructions of both.
pub(crate) fn length(dumps: &Dumps) -> usize {
    dumps.before.insts().count() + dumps.after.insts().count()
}

fn size(dumps: &Dumps) -> (usize, usize) {
    let parts = [&dumps.before, &dumps.after].map(|dump| {
        let operands = dump.insts().map(|(_, inst)| inst.operands().count());
        let edges = dump.blocks.iter().map(|block| block.edges.len());
        operands.chain(edges).sum::<usize>() + dump.params.len() + dump.preserves.len()
    });
    (length(dumps), parts[0] + parts[1])
}

/// The last of the ever smaller pairs that `keeps` accepted, which may be given malformed ones.
pub(crate) fn reduce(
    dumps: &Dumps,
    must_stop: &dyn Fn() -> bool,
    keeps: &mut dyn FnMut(&Dumps) -> bool,
) -> Dumps {
    let edited = |dumps: &Dumps, edit: Edit, places| {
        let (mut dumps, mut picker) = (dumps.clone(), Picker::new(places));
        edit(&mut [&mut dumps.before, &mut dumps.after], &mut picker);
        for dump in [&mut dumps.before, &mut dumps.after] {
            drop_unreachable_blocks(dump);
            compact_vregs(dump);
        }
        (dumps, picker.offered())
    };
    let (mut best, mut idle) = (dumps.clone(), 0);
    for edit in EDITS.into_iter().cycle() {
        let (at_first, mut width) = (size(&best), edited(&best, edit, 0..0).1);
        while width > 0 {
            // From the end, since readers must go before what they read.
            let mut end = edited(&best, edit, 0..0).1;
            while end > 0 && !must_stop() {
                let start = end.saturating_sub(width);
                let (candidate, _) = edited(&best, edit, start..end);
                if size(&candidate) < size(&best) && keeps(&candidate) {
                    best = candidate;
                }
                end = start;
            }
            width = if width == 1 { 0 } else { width.div_ceil(2) };
        }
        idle = if size(&best) < at_first { 0 } else { idle + 1 };
        if idle == EDITS.len() {
            break;
        }
    }
    best
}

/// Pairs the items of two lists that have equal keys, the last with the last.
fn twins<K: Hash + Eq, T>([old, new]: [Vec<(K, T)>; 2]) -> Vec<[T; 2]> {
    let mut waiting = FxHashMap::<K, Vec<T>>::default();
    old.into_iter().for_each(|(key, item)| waiting.entry(key).or_default().push(item));
    let pairs = new.into_iter().rev();
    let pairs = pairs.filter_map(|(key, item)| Some([waiting.get_mut(&key)?.pop()?, item]));
    let mut pairs = Vec::from_iter(pairs);
    pairs.reverse();
    pairs
}

/// Blocks that end alike, paired once by their labels and once by the order in which a walk finds them.
fn twin_blocks(dumps: &[&mut Function; 2]) -> Vec<[BlockId; 2]> {
    let by_label = dumps.each_ref().map(|dump| {
        Vec::from_iter(dump.block_ids().map(|id| ((&dump[id].label, dump[id].edges.len()), id)))
    });
    let by_walk = dumps.each_ref().map(|dump| {
        let forks = walk(dump).into_iter().filter(|&id| dump[id].edges.len() > 1);
        Vec::from_iter(forks.map(|id| (dump[id].edges.len(), id)))
    });
    let (mut pairs, mut seen) = ([twins(by_label), twins(by_walk)].concat(), FxHashSet::default());
    pairs.retain(|&pair| seen.insert(pair));
    pairs
}

/// The blocks, depth first. The order does not depend on how a dump lays them out.
fn walk(dump: &Function) -> Vec<BlockId> {
    let (mut order, mut seen, mut pending) = (vec![], FxHashSet::default(), vec![Function::ENTRY]);
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            order.push(id);
            pending.extend(dump[id].edges.iter().rev().map(|edge| edge.to));
        }
    }
    order
}

/// Edits the twin blocks for which `choose`, given their number of edges, names an edge.
fn each_twin_block(
    dumps: &mut [&mut Function; 2],
    mut choose: impl FnMut(usize) -> Option<usize>,
    edit: fn(&mut Function, BlockId, usize),
) {
    let pairs = twin_blocks(dumps).into_iter();
    let chosen = pairs.filter_map(|ids| Some((ids, choose(dumps[0][ids[0]].edges.len())?)));
    for (ids, edge) in Vec::from_iter(chosen) {
        for (dump, id) in dumps.iter_mut().zip(ids) {
            if edge < dump[id].edges.len() && (id != Function::ENTRY || !dump.has_several_entries())
            {
                edit(dump, id, edge);
            }
        }
    }
}

fn replace_terminator(dump: &mut Function, id: BlockId, opcode: Opcode) {
    if let Some(last) = dump[id].insts.last_mut() {
        let pos = last.pos;
        *last = Inst::new(opcode, Vec::new(), Vec::new());
        last.pos = pos;
    }
}

fn end(dump: &mut Function, id: BlockId, _: usize) {
    dump[id].edges.clear();
    replace_terminator(dump, id, Opcode::Ret);
}

/// Makes a branch a jump along one of its edges.
fn follow(dump: &mut Function, id: BlockId, edge: usize) {
    let mut only = dump[id].edges.swap_remove(edge);
    (only.unwind, only.no_code, only.without) = Default::default();
    dump[id].edges = vec![only];
    replace_terminator(dump, id, Opcode::Effect(JUMP.into()));
}

/// The instructions that have the same opcode and as many operands, paired along a walk.
fn twin_insts(dumps: &[&mut Function; 2]) -> Vec<[Site; 2]> {
    twins(dumps.each_ref().map(|dump| {
        let sites = walk(dump).into_iter();
        let sites =
            sites.flat_map(|id| (0..dump[id].insts.len()).map(move |at| Site::new(id, None, at)));
        Vec::from_iter(sites.map(|it| ((&dump[it].opcode, dump[it].operands().count()), it)))
    }))
}

/// Removes the instructions that `goes` chooses. It is not asked about terminators.
fn drop_insts(dump: &mut Function, mut goes: impl FnMut(Site) -> bool) {
    for id in dump.block_ids() {
        let (last, mut indices) = (dump[id].insts.len() - 1, 0..);
        dump[id].insts.retain(|_| {
            indices.next().is_none_or(|at| at == last || !goes(Site::new(id, None, at)))
        });
    }
}

fn drop_twin_insts(dumps: &mut [&mut Function; 2], picker: &mut Picker) {
    let mut going = twin_insts(dumps);
    going.retain(|_| picker.picks());
    for (side, dump) in dumps.iter_mut().enumerate() {
        let going: FxHashSet<Site> = going.iter().map(|sites| sites[side]).collect();
        drop_insts(dump, |site| going.contains(&site));
    }
}

fn drop_twin_inputs(dumps: &mut [&mut Function; 2], picker: &mut Picker) {
    for sites in twin_insts(dumps) {
        let insts = [0, 1].map(|side| &dumps[side][sites[side]]);
        if insts[0].opcode.known().is_none() {
            for index in (0..insts[0].inputs.len().min(insts[1].inputs.len())).rev() {
                if picker.picks() {
                    dumps
                        .iter_mut()
                        .zip(sites)
                        .for_each(|(it, site)| drop(it[site].inputs.remove(index)));
                }
            }
        }
    }
}

/// Puts a block in the place of a plain jump to it, if nothing else leads there.
fn join_blocks(dump: &mut Function, picker: &mut Picker) {
    let edges_in = super::function::edges_in(dump);
    for id in dump.block_ids().rev() {
        let ([edge], Some(jump)) = (&dump[id].edges[..], dump[id].insts.last()) else { continue };
        let is_plain = jump.opcode.name() == JUMP && jump.operands().next().is_none();
        let (to, is_only) = (edge.to, edges_in[edge.to.index()] == 1 && edge.args.is_empty());
        if is_plain && is_only && to != id && to != Function::ENTRY && picker.picks() {
            let (insts, edges) = (dump[to].insts.clone(), std::mem::take(&mut dump[to].edges));
            dump[id].insts.pop();
            dump[id].insts.extend(insts);
            dump[id].edges = edges;
        }
    }
}
