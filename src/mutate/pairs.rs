//! Makes pairs of dumps from listings, and changes the dump after as the passes round an allocator do.
//!
//! Invariant: the dump before is the listing's original, and the dump after has no vreg.

use super::{below, pick};
use arbitrary::Unstructured;
use regproof_verify::{BlockId, Dumps, Edge, Function, Inst, Opcode, Operand, Place, Status};

/// Changes a dump, or returns None if it finds no occasion.
type Change = fn(&mut Function, BlockId, &mut Unstructured) -> Option<()>;

/// The first two always keep a pair right.
const CHANGES: [(&str, Change); 6] = [
    ("split-block", split_block),
    ("duplicate-block", duplicate_block),
    ("exchange-instructions", exchange_instructions),
    ("sink-instruction", sink_instruction),
    ("drop-instruction", drop_instruction),
    ("redirect-edge", redirect_edge),
];

/// The original of `listing`, and the code that it stands for. None if a dump cannot say that.
pub(super) fn dumps_of(listing: &Function) -> Option<Dumps> {
    let mut after = listing.clone();
    after.params.clear();
    after.vregs.clear();
    for id in listing.block_ids() {
        after[id].params.clear();
        for index in 0..after[id].edges.len() {
            let edge = &mut after[id].edges[index];
            edge.args.clear();
            if !edge.code.is_empty() {
                let (code, to) = (std::mem::take(&mut edge.code), edge.to);
                let landing = jumping_block(&mut after, code, to);
                after[id].edges[index].to = landing;
            }
        }
    }
    for block in &mut after.blocks {
        block.insts.retain(|inst| inst.status != Status::Removed);
        for inst in &mut block.insts {
            inst.status = Status::Kept;
            inst.operands_mut().try_for_each(lower)?;
        }
    }
    Some(Dumps::new(listing.stripped(), after))
}

/// Puts an operand's place in its stead.
fn lower(operand: &mut Operand) -> Option<()> {
    if let Some(virtual_operand) = operand.as_virtual() {
        let Some(Place::Location(at)) = virtual_operand.at else { return None };
        (!virtual_operand.constraints.also).then_some(())?;
        *operand = at.into();
    }
    Some(())
}

/// Makes one change to the graph or the order of `dump`, and gives its name.
pub(super) fn change(dump: &mut Function, bytes: &mut Unstructured) -> Option<&'static str> {
    let (name, change) = pick(bytes, &CHANGES)?;
    let start = usize::from(dump.has_several_entries());
    let block = BlockId::new(start + below(bytes, dump.blocks.len() - start)?);
    change(dump, block, bytes)?;
    crate::reduce::drop_unreachable_blocks(dump);
    Some(name)
}

fn jump() -> Inst {
    Inst::new(Opcode::named("jump"), Vec::new(), Vec::new())
}

fn jumping_block(dump: &mut Function, mut code: Vec<Inst>, to: BlockId) -> BlockId {
    let id = new_block(dump);
    code.push(jump());
    (dump[id].insts, dump[id].edges) = (code, vec![Edge::new(to, Vec::new())]);
    id
}

fn new_block(dump: &mut Function) -> BlockId {
    let id = dump.add_block();
    dump[id].label = format!("new.{}", id.index()).into();
    id
}

fn split_block(dump: &mut Function, id: BlockId, bytes: &mut Unstructured) -> Option<()> {
    let (at, rest) = (below(bytes, dump[id].insts.len())?, new_block(dump));
    dump[rest].insts = dump[id].insts.split_off(at);
    dump[rest].edges = std::mem::replace(&mut dump[id].edges, vec![Edge::new(rest, Vec::new())]);
    dump[id].insts.push(jump());
    Some(())
}

/// Gives one edge a successor of its own, as tail duplication does.
fn duplicate_block(dump: &mut Function, id: BlockId, bytes: &mut Unstructured) -> Option<()> {
    let edge = below(bytes, dump[id].edges.len())?;
    let (shared, copy) = (dump[id].edges[edge].to, new_block(dump));
    (dump[copy].insts, dump[copy].edges) = (dump[shared].insts.clone(), dump[shared].edges.clone());
    dump[id].edges[edge].to = copy;
    Some(())
}

fn exchange_instructions(dump: &mut Function, id: BlockId, bytes: &mut Unstructured) -> Option<()> {
    let first = below(bytes, dump[id].insts.len().checked_sub(2)?)?;
    dump[id].insts.swap(first, first + 1);
    Some(())
}

/// Moves the last instruction before a terminator onto one of its edges.
fn sink_instruction(dump: &mut Function, id: BlockId, bytes: &mut Unstructured) -> Option<()> {
    let (edge, at) = (below(bytes, dump[id].edges.len())?, dump[id].insts.len().checked_sub(2)?);
    let (inst, to) = (dump[id].insts.remove(at), dump[id].edges[edge].to);
    dump[id].edges[edge].to = jumping_block(dump, vec![inst], to);
    Some(())
}

fn drop_instruction(dump: &mut Function, id: BlockId, bytes: &mut Unstructured) -> Option<()> {
    let at = below(bytes, dump[id].insts.len() - 1)?;
    dump[id].insts.remove(at);
    Some(())
}

/// Leads an edge past its successor, as a careless branch folder does.
fn redirect_edge(dump: &mut Function, id: BlockId, bytes: &mut Unstructured) -> Option<()> {
    let edge = below(bytes, dump[id].edges.len())?;
    let onward = &dump[dump[id].edges[edge].to].edges;
    dump[id].edges[edge].to = onward[below(bytes, onward.len())?].to;
    Some(())
}
