//! What regalloc2 was given and what it gave, read back from the words of `helper/export.rs`.

use anyhow::{Context, Result, bail, ensure};
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, InstRange, MachineEnv, Operand, OperandConstraint,
    OperandKind, OperandPos, Output, PReg, PRegSet, ProgPoint, RegClass, SpillSlot, VReg,
};
use std::ops::Range;

const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// A function of VCode, as regalloc2 sees it.
pub(super) struct Input {
    pub(super) env: MachineEnv,
    vregs: usize,
    entry: Block,
    insts: Vec<InstData>,
    operands: Vec<Operand>,
    blocks: Vec<BlockData>,
    slot_sizes: [usize; 3],
    names_last_slot: bool,
}

struct InstData {
    is_ret: bool,
    is_branch: bool,
    operands: Range<usize>,
    clobbers: PRegSet,
}

struct BlockData {
    insts: InstRange,
    params: Vec<VReg>,
    predecessors: Vec<Block>,
    successors: Vec<Block>,
    args: Vec<Vec<VReg>>,
}

struct Words<'a>(&'a [u8]);

impl Words<'_> {
    fn word(&mut self) -> Result<usize> {
        let (word, rest) = self.0.split_first_chunk().context("the helper's reply is cut short")?;
        self.0 = rest;
        Ok(u32::from_le_bytes(*word) as usize)
    }

    fn list<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<C> {
        (0..self.word()?).map(|_| item(self)).collect()
    }

    fn block(&mut self) -> Result<Block> {
        self.word().map(Block::new)
    }

    fn register(&mut self) -> Result<PReg> {
        self.word().map(PReg::from_index)
    }

    fn vreg(&mut self) -> Result<VReg> {
        let word = self.word()?;
        Ok(VReg::new(word >> 2, *CLASSES.get(word & 3).context("a vreg is of no class")?))
    }

    fn operand(&mut self) -> Result<Operand> {
        let (word, vreg) = (self.word()?, self.vreg()?);
        let detail = word >> 5;
        let constraint = match word >> 2 & 7 {
            0 => return Ok(Operand::fixed_nonallocatable(PReg::from_index(detail))),
            1 => OperandConstraint::Any,
            2 => OperandConstraint::Reg,
            3 => OperandConstraint::Stack,
            4 => OperandConstraint::FixedReg(PReg::from_index(detail)),
            5 => OperandConstraint::Reuse(detail),
            6 => OperandConstraint::Limit(detail),
            _ => bail!("an operand has no constraint"),
        };
        let kind = if word & 1 == 1 { OperandKind::Def } else { OperandKind::Use };
        let position = if word & 2 == 2 { OperandPos::Late } else { OperandPos::Early };
        Ok(Operand::new(vreg, constraint, kind, position))
    }

    fn allocation(&mut self) -> Result<Allocation> {
        let word = self.word()?;
        Ok(match word & 3 {
            1 => Allocation::reg(PReg::from_index(word >> 2)),
            2 => Allocation::stack(SpillSlot::new(word >> 2)),
            _ => Allocation::none(),
        })
    }

    fn block_data(&mut self) -> Result<BlockData> {
        let (first, length) = (self.word()?, self.word()?);
        let (params, predecessors) = (self.list(Self::vreg)?, self.list(Self::block)?);
        let successors: Vec<Block> = self.list(Self::block)?;
        let args = successors.iter().map(|_| self.list(Self::vreg)).collect::<Result<_>>()?;
        let insts = InstRange::new(Inst::new(first), Inst::new(first + length));
        Ok(BlockData { insts, params, predecessors, successors, args })
    }

    fn finish<T>(self, read: T) -> Result<T> {
        ensure!(self.0.is_empty(), "the helper's reply is too long");
        Ok(read)
    }
}

pub(super) fn input(bytes: &[u8]) -> Result<Input> {
    let (mut words, mut operands) = (Words(bytes), Vec::new());
    let (vregs, entry) = (words.word()?, words.block()?);
    let insts = words.list(|words| {
        let (kind, first) = (words.word()?, operands.len());
        words.list::<(), ()>(|words| words.operand().map(|operand| operands.push(operand)))?;
        let (operands, clobbers) = (first..operands.len(), words.list(Words::register)?);
        Ok(InstData { is_ret: kind & 1 == 1, is_branch: kind & 2 == 2, operands, clobbers })
    })?;
    let (blocks, names_last_slot) = (words.list(Words::block_data)?, words.word()? == 1);
    let mut slot_sizes = [0; 3];
    let mut env = MachineEnv {
        preferred_regs_by_class: Default::default(),
        non_preferred_regs_by_class: Default::default(),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    for (class, slot_size) in slot_sizes.iter_mut().enumerate() {
        *slot_size = words.word()?;
        env.preferred_regs_by_class[class] = words.list(Words::register)?;
        env.non_preferred_regs_by_class[class] = words.list(Words::register)?;
        env.scratch_by_class[class] = words.list::<_, Vec<_>>(Words::register)?.pop();
    }
    env.fixed_stack_slots = words.list(Words::register)?;
    words.finish(Input { env, vregs, entry, insts, operands, blocks, slot_sizes, names_last_slot })
}

pub(super) fn output(bytes: &[u8]) -> Result<Output> {
    let mut words = Words(bytes);
    let output = Output {
        num_spillslots: words.word()?,
        allocs: words.list(Words::allocation)?,
        inst_alloc_offsets: words.list(|words| Ok(words.word()? as u32))?,
        edits: words.list(|words| {
            let (point, from, to) = (words.word()?, words.allocation()?, words.allocation()?);
            let side = if point & 1 == 1 { ProgPoint::after } else { ProgPoint::before };
            Ok((side(Inst::new(point >> 1)), Edit::Move { from, to }))
        })?,
        ..Output::default()
    };
    words.finish(output)
}

impl Function for Input {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn entry_block(&self) -> Block {
        self.entry
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn branch_blockparams(&self, block: Block, _: Inst, edge: usize) -> &[VReg] {
        &self.blocks[block.index()].args[edge]
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_ret
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_branch
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst.index()].operands.clone()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].clobbers
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        self.slot_sizes[class as usize]
    }

    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.names_last_slot
    }
}
