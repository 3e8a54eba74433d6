//! Reads a function and its output, and holds the function against regalloc2's contract.
//!
//! Invariant: once there is a `Reader`, each vreg of a reachable block is in range, is of one class
//! and is defined somewhere, and the output's tables can be indexed without a panic.

use crate::machine::{CLASSES, Machine};
use crate::{Stop, invalid};
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, MachineEnv, Operand, OperandConstraint, OperandKind,
    OperandPos, Output, PRegSet, ProgPoint, RegClass, VReg,
};
use regproof_verify::Failure;

pub(crate) struct Reader<'a, F> {
    pub(crate) function: &'a F,
    pub(crate) output: &'a Output,
    pub(crate) machine: Machine,
    /// The entry, then the other blocks that a path reaches, in their order.
    pub(crate) blocks: Vec<Block>,
    /// The class of each vreg that those have.
    pub(crate) classes: Vec<Option<RegClass>>,
}

/// What a block has in the allocated program.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    /// The edit with this index, which comes before that instruction.
    Move {
        index: usize,
        from: Allocation,
        to: Allocation,
        before: Inst,
    },
    Inst(Inst),
}

/// Whether `operand` has a value to follow, which a fixed non-allocatable one has not.
#[inline]
pub(crate) fn has_value(operand: Operand) -> bool {
    operand.vreg().vreg() != VReg::MAX || operand.as_fixed_nonallocatable().is_none()
}

impl<'a, F: Function> Reader<'a, F> {
    pub(crate) fn new(function: &'a F, env: &MachineEnv, output: &'a Output) -> Result<Self, Stop> {
        let blocks = reachable(function)?;
        let mut survey =
            Survey { vregs: vec![0; function.num_vregs()], stray: None, fixed: PRegSet::empty() };
        blocks.iter().try_for_each(|&block| survey.block(function, block))?;
        if !function.block_params(function.entry_block()).is_empty() {
            return Err(invalid("the entry block cannot have parameters"));
        }
        let (Survey { vregs, stray, fixed }, mut in_use) = (survey, [false; 3]);
        if let Some(vreg) = stray {
            return Err(invalid(format!("{vreg} is past `num_vregs`")));
        }
        let mut classes = Vec::with_capacity(vregs.len());
        for (index, seen) in vregs.into_iter().enumerate() {
            let class = CLASSES.get(seen.trailing_zeros() as usize).copied();
            match class {
                Some(class) if seen == 1 << class as u8 | DEFINED => in_use[class as usize] = true,
                Some(_) if seen & DEFINED == 0 => {
                    return Err(invalid(format!("nothing writes v{index}")));
                }
                Some(_) => return Err(invalid(format!("v{index} is of two classes"))),
                None => {}
            }
            classes.push(class);
        }
        let machine = Machine::new(function, env, in_use, fixed)?;
        check_tables(function, output)
            .map_err(|it| Stop::Wrong(Failure::of_rule("other-function", it.into())))?;
        Ok(Self { function, output, machine, blocks, classes })
    }

    /// The instructions of `block`, each after its edits. A move that changes nothing is left out.
    pub(crate) fn items(&self, block: Block) -> impl Iterator<Item = Item> {
        let (insts, edits) = (self.function.block_insns(block), &self.output.edits);
        let mut next = edits.partition_point(|edit| edit.0 < ProgPoint::before(insts.first()));
        let mut insts = insts.iter().peekable();
        std::iter::from_fn(move || {
            let &before = insts.peek()?;
            while let Some(&(_, Edit::Move { from, to })) =
                edits.get(next).filter(|edit| edit.0 <= ProgPoint::before(before))
            {
                next += 1;
                if from != to || to.is_none() {
                    return Some(Item::Move { index: next - 1, from, to, before });
                }
            }
            insts.next().map(Item::Inst)
        })
    }
}

fn reachable(function: &impl Function) -> Result<Vec<Block>, Stop> {
    let entry = function.entry_block();
    let (mut reached, mut pending) = (vec![false; function.num_blocks()], vec![entry]);
    while let Some(block) = pending.pop() {
        let seen = reached.get_mut(block.raw_u32() as usize);
        let seen = seen.ok_or_else(|| invalid(format!("there is no block{}", block.raw_u32())))?;
        if !std::mem::replace(seen, true) {
            pending.extend(function.block_succs(block));
        }
    }
    let others = (0..reached.len()).filter(|&index| reached[index] && index != entry.index());
    Ok(std::iter::once(entry).chain(others.map(Block::new)).collect())
}

/// Whether the output has one allocation for each operand, and its edits are in order and in range.
fn check_tables(function: &impl Function, output: &Output) -> Result<(), &'static str> {
    let mut count = 0;
    let starts = (0..function.num_insts()).map(|index| {
        let start = count;
        count += function.inst_operands(Inst::new(index)).len();
        start
    });
    let offsets = output.inst_alloc_offsets.iter().map(|&offset| offset as usize);
    if !starts.eq(offsets) || count != output.allocs.len() {
        return Err("the output does not have one allocation for each operand");
    }
    let end = ProgPoint::before(Inst::new(function.num_insts()));
    let points = output.edits.iter().map(|edit| edit.0);
    if !points.clone().is_sorted() || points.clone().next_back().is_some_and(|last| last >= end) {
        return Err("the edits are out of order, or past the last instruction");
    }
    Ok(())
}

/// Beside a bit for each class.
const DEFINED: u8 = 8;

struct Survey {
    /// What has been seen of each vreg.
    vregs: Vec<u8>,
    /// One that is out of range.
    stray: Option<VReg>,
    fixed: PRegSet,
}

impl Survey {
    #[inline(always)]
    fn vreg(&mut self, vreg: VReg, defines: bool) {
        match self.vregs.get_mut(vreg.vreg()) {
            Some(seen) => *seen |= 1 << vreg.class() as u8 | (DEFINED * u8::from(defines)),
            None => self.stray = Some(vreg),
        }
    }

    fn block(&mut self, function: &impl Function, block: Block) -> Result<(), Stop> {
        let insts = function.block_insns(block);
        if insts.len() == 0 || insts.last().index() >= function.num_insts() {
            return Err(invalid(format!("block{} is empty, or past `num_insts`", block.index())));
        }
        function.block_params(block).iter().for_each(|&param| self.vreg(param, true));
        insts.iter().try_for_each(|inst| self.inst(function, inst))?;
        for (index, &successor) in function.block_succs(block).iter().enumerate() {
            let args = function.branch_blockparams(block, insts.last(), index);
            let params = function.block_params(successor);
            if !args.iter().map(|arg| arg.class()).eq(params.iter().map(|param| param.class())) {
                let (inst, to) = (insts.last().index(), successor.index());
                return Err(invalid(format!("the arguments of inst{inst} do not fit block{to}")));
            }
            args.iter().for_each(|&arg| self.vreg(arg, false));
        }
        Ok(())
    }

    fn inst(&mut self, function: &impl Function, inst: Inst) -> Result<(), Stop> {
        let operands = function.inst_operands(inst);
        for &operand in operands.iter().filter(|&&it| has_value(it)) {
            let outside = |what| Err(invalid(format!("inst{}: `{operand}` {what}", inst.index())));
            let is_result = operand.kind() == OperandKind::Def;
            match operand.constraint() {
                OperandConstraint::FixedReg(reg) => {
                    if (is_result || operand.pos() == OperandPos::Late)
                        && function.inst_clobbers(inst).contains(reg)
                    {
                        return outside("is fixed to a clobber");
                    }
                    self.fixed.add(reg);
                }
                OperandConstraint::Reuse(index)
                    if !(is_result
                        && operands.get(index).is_some_and(|&it| can_reuse(operand, it))) =>
                {
                    return outside("names no early use of its class");
                }
                _ => {}
            }
            self.vreg(operand.vreg(), is_result);
        }
        Ok(())
    }
}

fn can_reuse(result: Operand, input: Operand) -> bool {
    has_value(input)
        && (input.kind(), input.pos(), input.class())
            == (OperandKind::Use, OperandPos::Early, result.class())
        && input.constraint() != OperandConstraint::Stack
}
