//! Rewrites a function with an execution mask into one without, and a listing of that back.
//!
//! A masked write keeps the other lanes, so the cores must see it as a read too. It goes to a vreg of
//! its own, and is then *merged*: an instruction tied to the old value, which becomes a masked copy.
//! All other inserted code runs on the whole wave, so it may stand on either side of a change of mask.

use crate::Refusal;
use regproof_verify::{
    Function, Inst, Location, Opcode, Operand, Reach, Status, Target, VReg, VRegInfo,
    VirtualOperand,
};

pub(super) struct Unmasked {
    pub(super) function: Function,
    /// By block and instruction, whether it is a merge.
    merges: Vec<Vec<bool>>,
}

/// For each vreg, whether a read may see a lane that the latest write did not run in.
fn read_beyond_its_write(target: &Target, function: &Function, mask: Location) -> Vec<bool> {
    let mut is_read_beyond = vec![false; function.vregs.len()];
    // A stretch is code under one mask, in one block.
    let (mut written_in, mut stretch) = (vec![0; function.vregs.len()], 0);
    for block in &function.blocks {
        stretch += 1;
        for inst in &block.insts {
            let reach = inst.clauses().reach;
            for input in inst.inputs.iter().filter_map(Operand::as_virtual) {
                let index = input.vreg.index();
                is_read_beyond[index] |= reach.is_some() || written_in[index] != stretch;
            }
            for result in inst.results.iter().filter_map(Operand::as_virtual) {
                let covers = result.bits.is_none() && !matches!(reach, Some(Reach::Lane(_)));
                written_in[result.vreg.index()] = if covers { stretch } else { 0 };
            }
            stretch += usize::from(is_mask_changed(target, inst, mask));
        }
        let args = block.edges.iter().flat_map(|edge| &edge.args).filter_map(Operand::as_virtual);
        args.for_each(|arg| is_read_beyond[arg.vreg.index()] = true);
    }
    is_read_beyond
}

impl Unmasked {
    /// None if `original` has no mask.
    pub(super) fn new(target: &Target, original: &Function) -> Result<Option<Self>, Refusal> {
        let Some(mask) = original.mask else { return Ok(None) };
        let is_vector = |vreg: VReg| !target.is_scalar(original[vreg].class);
        let is_named = |it: &Operand| matches!(*it, Operand::Physical(reg) if target.is_vector(target.whole(reg)));
        if original.blocks.iter().flat_map(|it| &it.params).any(|&it| is_vector(it))
            || original.insts().any(|(_, inst)| inst.operands().any(is_named))
        {
            return Err(Refusal::unsupported(
                "a vector is a block parameter, or is named, under a mask",
            ));
        }
        let is_merged = read_beyond_its_write(target, original, target.whole(mask));
        let mut function = original.clone();
        function.mask = None;
        let mut merges = Vec::new();
        for block in &mut function.blocks {
            let (mut code, last) = (Vec::new(), block.insts.len() - 1);
            for (index, mut inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
                let reach = inst.clauses().reach;
                // Under another mask it would give something else.
                if inst.opcode.is_pure() && (original.reads_mask(target, &inst) || reach.is_some())
                {
                    inst.opcode = Opcode::Effect(inst.opcode.name().into());
                    inst.clauses_mut().reads.clear();
                }
                reach.into_iter().for_each(|_| inst.clauses_mut().reach = None);
                let mut own = Vec::new();
                for result in inst.results.iter_mut().filter_map(Operand::as_virtual_mut) {
                    if !is_vector(result.vreg)
                        || !is_merged[result.vreg.index()]
                        || reach == Some(Reach::WholeWave)
                    {
                        continue;
                    }
                    if index == last
                        || result.constraints.also
                        || original[result.vreg].stays_in_registers()
                    {
                        return Err(Refusal::unsupported(
                            "a vector that keeps its inactive lanes is pinned, or is written by a branch or in two places",
                        ));
                    }
                    let new = VReg::new(function.vregs.len());
                    let class = original[result.vreg].class;
                    function.vregs.push(VRegInfo::new(format!("masked.{}", new.index()), class));
                    own.push(merge(std::mem::replace(&mut result.vreg, new), result));
                }
                if !own.is_empty() && is_mask_changed(target, &inst, target.whole(mask)) {
                    return Err(Refusal::unsupported(
                        "one instruction writes a vector and the mask",
                    ));
                }
                code.push((inst, false));
                code.extend(own.into_iter().map(|it| (it, true)));
            }
            let (insts, own) = code.into_iter().unzip();
            block.insts = insts;
            merges.push(own);
        }
        Ok(Some(Self { function, merges }))
    }

    pub(super) fn restore(
        self,
        target: &Target,
        original: &Function,
        listing: Function,
    ) -> Function {
        let mut restored = original.clone();
        restored.frame = listing.frame;
        for ((block, allocated), merges) in
            restored.blocks.iter_mut().zip(listing.blocks).zip(self.merges)
        {
            let (mut own, mut merges) =
                (std::mem::take(&mut block.insts).into_iter(), merges.into_iter());
            let mut reach = None;
            for mut inst in allocated.insts {
                if inst.status == Status::Inserted {
                    run_on_whole_wave(target, &mut inst);
                    block.insts.push(inst);
                } else if merges.next() == Some(true) {
                    let places = inst.results[0].location().zip(inst.inputs[1].location());
                    let mut copy = places.map(|(to, from)| Inst::inserted_copy(to, from));
                    copy.iter_mut()
                        .filter(|_| reach.is_some())
                        .for_each(|it| it.clauses_mut().reach = reach);
                    block.insts.extend(copy);
                } else if let Some(mut truth) = own.next() {
                    (truth.status, reach) = (inst.status, truth.clauses().reach);
                    for (operand, placed) in truth.operands_mut().zip(inst.operands()) {
                        if let Some((operand, placed)) =
                            operand.as_virtual_mut().zip(placed.as_virtual())
                        {
                            operand.at.clone_from(&placed.at);
                        }
                    }
                    block.insts.push(truth);
                }
            }
            for (edge, allocated) in block.edges.iter_mut().zip(allocated.edges) {
                edge.code = allocated.code;
                edge.code.iter_mut().for_each(|inst| run_on_whole_wave(target, inst));
            }
        }
        restored
    }
}

fn is_mask_changed(target: &Target, inst: &Inst, mask: Location) -> bool {
    let named = inst.results.iter().filter_map(|it| match *it {
        Operand::Physical(reg) => Some(target.whole(reg)),
        _ => None,
    });
    named.chain(inst.clobbers.iter().copied()).any(|it| target.overwrites(it, mask))
}

/// Takes the active lanes of `written` into the same bits of `into`.
fn merge(into: VReg, written: &VirtualOperand) -> Inst {
    let [mut result, old, new] = [into, into, written.vreg].map(|vreg| {
        let mut operand = VirtualOperand::new(vreg);
        operand.bits = written.bits;
        operand
    });
    result.constraints.tied = Some(0);
    Inst::new(Opcode::Effect("merge".into()), vec![result.into()], vec![old.into(), new.into()])
}

/// Says `lanes(all)` of inserted code, unless it has only scalars.
pub(crate) fn run_on_whole_wave(target: &Target, inst: &mut Inst) {
    let registers = inst.operands().filter_map(Operand::location).filter(|it| !it.is_frame());
    if registers.map(|it| target.is_vector(it)).max() != Some(false) {
        inst.clauses_mut().reach = Some(Reach::WholeWave);
    }
}
