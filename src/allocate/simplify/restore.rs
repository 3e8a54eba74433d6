//! Turns a listing of the simplified function into one of the original.

use super::{Origin, Simplified, Source};
use regproof_verify::{FoldedLoad, Function, Inst, Operand, Place, Status};

impl Simplified {
    pub(in crate::allocate) fn restore(self, original: &Function, listing: Function) -> Function {
        let mut restored = original.clone();
        restored.frame = listing.frame;
        let blocks = restored.blocks.iter_mut().zip(listing.blocks).zip(self.origins);
        for (((block, allocated), origins), before) in blocks.zip(&original.blocks) {
            let room = Vec::with_capacity(allocated.insts.len());
            let mut own = std::mem::replace(&mut block.insts, room).into_iter();
            let (mut origins, mut next) = (origins.into_iter(), 0);
            for inst in allocated.insts {
                match (inst.status != Status::Inserted).then(|| origins.next()).flatten() {
                    None => block.insts.push(inst),
                    Some(Origin::Added) => block.insts.extend(as_inserted(inst)),
                    Some(Origin::Own { position, sources }) => {
                        // Those that it passes over are loads that nothing reads any more.
                        block.insts.extend(own.by_ref().take(position - next).map(removed));
                        let place = |own| placed(own, &before.insts, &inst, &sources);
                        block.insts.extend(own.next().map(place));
                        next = position + 1;
                    }
                }
            }
            for (edge, allocated) in block.edges.iter_mut().zip(allocated.edges) {
                edge.code = allocated.code;
            }
        }
        restored
    }
}

fn removed(mut inst: Inst) -> Inst {
    inst.status = Status::Removed;
    inst
}

fn bare(operand: &Operand) -> Operand {
    operand.location().map_or_else(|| operand.clone(), Operand::from)
}

fn as_inserted(mut inst: Inst) -> Option<Inst> {
    inst.operands_mut().for_each(|operand| *operand = bare(operand));
    (std::mem::replace(&mut inst.status, Status::Inserted) == Status::Kept).then_some(inst)
}

/// `inst`, which is one of `own`, with the allocation of `allocated`.
fn placed(mut inst: Inst, own: &[Inst], allocated: &Inst, sources: &[(usize, Source)]) -> Inst {
    inst.status = allocated.status;
    inst.roots.clone_from(&allocated.roots);
    if !allocated.clauses().derived.is_empty() {
        inst.clauses_mut().derived.clone_from(&allocated.clauses().derived);
    }
    let place_of = |operand: &Operand| operand.as_virtual()?.at.clone();
    let put = |operand: &mut Operand, at: Option<Place>| {
        if let Some(operand) = operand.as_virtual_mut() {
            operand.at = at;
        }
    };
    inst.operands_mut().zip(allocated.operands()).for_each(|(own, it)| put(own, place_of(it)));
    for (index, source) in sources {
        let at = match *source {
            Source::Input(other) => place_of(&allocated.inputs[other]),
            Source::Folded { load, first } => {
                Some(folded(&own[load], &allocated.inputs[first..]).into())
            }
        };
        put(&mut inst.inputs[*index], at);
    }
    inst
}

fn folded(load: &Inst, address: &[Operand]) -> FoldedLoad {
    let mut address = address.iter();
    let inputs = load
        .inputs
        .iter()
        .map(|input| bare(input.as_virtual().and_then(|_| address.next()).unwrap_or(input)));
    FoldedLoad::new(load.opcode.name().into(), inputs.collect(), load.clauses().reads.clone())
}
