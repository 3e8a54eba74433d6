//! A function in regalloc2's form, in which each part remembers what it stands for in ours.

use regalloc2::{Block, Inst, InstRange, Operand, PRegSet, RegClass, VReg};
use regproof_verify::{BlockId, Constant};
use std::ops::Range;

/// What one of regalloc2's instructions stands for.
pub(super) enum Origin {
    /// The next instruction of the original block.
    Kept,
    /// Nothing that runs: the arrival of parameters, or the jump that ends a split edge.
    Marker,
    /// A copy from its second operand to its first.
    Copy,
    /// A constant block argument, put in its one operand.
    Constant(Constant),
}

pub(super) struct Instruction {
    pub(super) origin: Origin,
    /// Its part of [`Program::operands`].
    pub(super) operands: Range<usize>,
    /// Its part of [`Program::sources`].
    pub(super) sources: Range<usize>,
    pub(super) clobbers: PRegSet,
    pub(super) is_branch: bool,
    pub(super) is_ret: bool,
}

pub(super) struct Node {
    /// The block that this is, or that this is an edge out of.
    pub(super) block: BlockId,
    pub(super) edge: Option<usize>,
    pub(super) insts: Range<usize>,
    pub(super) params: Vec<VReg>,
    pub(super) preds: Vec<Block>,
    pub(super) succs: Vec<Block>,
    /// The arguments for each successor.
    pub(super) args: Vec<Vec<VReg>>,
    pub(super) cold: bool,
}

#[derive(Default)]
pub(super) struct Program {
    pub(super) nodes: Vec<Node>,
    pub(super) insts: Vec<Instruction>,
    pub(super) operands: Vec<Operand>,
    /// For each vreg operand of a kept instruction, results first, the operand that places it.
    pub(super) sources: Vec<usize>,
    pub(super) vregs: usize,
    pub(super) slot_sizes: [usize; 3],
    pub(super) names_last_slot: bool,
    pub(super) debug_labels: Vec<(VReg, Inst, Inst, u32)>,
}

impl Program {
    pub(super) fn new_vreg(&mut self, class: RegClass) -> VReg {
        self.vregs += 1;
        VReg::new(self.vregs - 1, class)
    }

    /// Appends an instruction that neither clobbers nor ends a block, until told otherwise.
    pub(super) fn push(
        &mut self,
        origin: Origin,
        operands: impl IntoIterator<Item = Operand>,
    ) -> &mut Instruction {
        let first = self.operands.len();
        self.operands.extend(operands);
        self.insts.push_mut(Instruction {
            origin,
            operands: first..self.operands.len(),
            sources: 0..0,
            clobbers: PRegSet::empty(),
            is_branch: false,
            is_ret: false,
        })
    }

    /// Asks where each result is, from its definition to the function's last instruction.
    pub(super) fn label_results(&mut self) {
        let last = self.insts.len() - 1;
        for (index, inst) in self.insts.iter().enumerate().filter(|it| it.0 + 1 < last) {
            let operands = self.operands[inst.operands.clone()].iter();
            let results = operands.filter(|it| it.kind() == regalloc2::OperandKind::Def);
            let label =
                |vreg: VReg| (vreg, Inst::new(index + 1), Inst::new(last), vreg.vreg() as u32);
            self.debug_labels.extend(results.map(|result| label(result.vreg())));
        }
        self.debug_labels.sort_unstable();
    }

    /// Whether a definition dominates each block argument. regalloc2 requires it, and its own
    /// validator looks at operands alone.
    pub(super) fn arguments_are_defined(&self) -> bool {
        let mut homes = vec![None; self.vregs];
        let mut reads = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let insts = self.insts[node.insts.clone()].iter();
            let operands = insts.flat_map(|inst| &self.operands[inst.operands.clone()]);
            let results = operands.filter(|operand| operand.kind() == regalloc2::OperandKind::Def);
            for vreg in results.map(|result| result.vreg()).chain(node.params.iter().copied()) {
                homes[vreg.vreg()] = Some(index);
            }
            reads.extend(node.args.iter().flatten().map(|arg| (arg.vreg(), index)));
        }
        reads.sort_unstable();
        let mut last_live = vec![None; self.nodes.len()];
        while let Some((vreg, index)) = reads.pop() {
            if homes[vreg] != Some(index) && last_live[index].replace(vreg) != Some(vreg) {
                if index == 0 {
                    return false;
                }
                reads.extend(self.nodes[index].preds.iter().map(|pred| (vreg, pred.index())));
            }
        }
        true
    }
}

impl regalloc2::Function for Program {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.nodes.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let insts = &self.nodes[block.index()].insts;
        InstRange::new(Inst::new(insts.start), Inst::new(insts.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.nodes[block.index()].succs
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.nodes[block.index()].preds
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.nodes[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_ret
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, successor: usize) -> &[VReg] {
        &self.nodes[block.index()].args[successor]
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst.index()].operands.clone()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.debug_labels
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        self.slot_sizes[class as usize]
    }

    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.names_last_slot
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.nodes[block.index()].cold
    }
}
