//! Runs regalloc2 for Cranelift, and sends its input and its output. `../exported.rs` reads them.
//!
//! Each list goes after its length. Nothing goes as regalloc2 packs it, which changes between releases.

use crate::send;
use crate::wire::Tag;
use regalloc2::{
    Allocation, Block, Ctx, Edit, Function, Inst, InstPosition, InstRange, MachineEnv, Operand,
    OperandConstraint, OperandKind, OperandPos, Output, PReg, PRegSet, RegAllocError, RegClass,
    RegallocOptions, VReg,
};
use std::fmt::Debug;
use std::io::{Read, stdin};

pub(crate) fn allocate(
    function: &dyn Function,
    vcode: &dyn Debug,
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &mut Ctx,
) -> Result<(), RegAllocError> {
    send(Tag::Input, input(function, env).0);
    let output = regalloc2::really_run(&Erased(function), env, options, ctx)
        .inspect_err(|error| send(Tag::Refusal, error.to_string()))?;
    send(Tag::Output, self::output(output).0);
    let mut wants_vcode = [0];
    if stdin().read_exact(&mut wants_vcode).is_ok() && wants_vcode != [0] {
        send(Tag::Text, format!("{vcode:?}"));
    }
    Ok(())
}

#[derive(Default)]
struct Words(Vec<u8>);

impl Words {
    fn word(&mut self, word: usize) {
        self.0.extend_from_slice(&(word as u32).to_le_bytes());
    }

    fn list<T: Copy>(&mut self, items: &[T], word: impl Fn(T) -> usize) {
        self.word(items.len());
        items.iter().for_each(|&item| self.word(word(item)));
    }

    fn registers(&mut self, registers: impl IntoIterator<Item = PReg>) {
        self.list(&Vec::from_iter(registers), PReg::index);
    }

    fn operand(&mut self, operand: Operand) {
        let (constraint, detail) = match operand.constraint() {
            _ if let Some(reg) = operand.as_fixed_nonallocatable() => (0, reg.index()),
            OperandConstraint::Any => (1, 0),
            OperandConstraint::Reg => (2, 0),
            OperandConstraint::Stack => (3, 0),
            OperandConstraint::FixedReg(reg) => (4, reg.index()),
            OperandConstraint::Reuse(input) => (5, input),
            OperandConstraint::Limit(limit) => (6, limit),
        };
        let is_def = usize::from(operand.kind() == OperandKind::Def);
        let is_late = usize::from(operand.pos() == OperandPos::Late);
        self.word(detail << 5 | constraint << 2 | is_late << 1 | is_def);
        self.word(vreg(operand.vreg()));
    }
}

fn vreg(vreg: VReg) -> usize {
    vreg.vreg() << 2 | vreg.class() as usize
}

fn allocation(at: Allocation) -> usize {
    at.index() << 2 | usize::from(at.is_stack()) << 1 | usize::from(at.is_reg())
}

fn input(function: &dyn Function, env: &MachineEnv) -> Words {
    let (mut words, mut in_use) = (Words::default(), [false; 3]);
    words.word(function.num_vregs());
    words.word(function.entry_block().index());
    words.word(function.num_insts());
    for inst in (0..function.num_insts()).map(Inst::new) {
        let operands = function.inst_operands(inst);
        operands.iter().for_each(|operand| in_use[operand.class() as usize] = true);
        words.word(usize::from(function.is_ret(inst)) | usize::from(function.is_branch(inst)) << 1);
        words.word(operands.len());
        operands.iter().for_each(|&operand| words.operand(operand));
        words.registers(function.inst_clobbers(inst));
    }
    words.word(function.num_blocks());
    for block in (0..function.num_blocks()).map(Block::new) {
        let (insts, successors) = (function.block_insns(block), function.block_succs(block));
        words.word(insts.first().index());
        words.word(insts.len());
        words.list(function.block_params(block), vreg);
        words.list(function.block_preds(block), Block::index);
        words.list(successors, Block::index);
        for edge in 0..successors.len() {
            words.list(function.branch_blockparams(block, insts.last(), edge), vreg);
        }
    }
    words.word(function.multi_spillslot_named_by_last_slot().into());
    for class in [RegClass::Int, RegClass::Float, RegClass::Vector] {
        let index = class as usize;
        // Cranelift panics when it is asked about a class that its target lacks.
        words.word(if in_use[index] { function.spillslot_size(class) } else { 0 });
        words.registers(env.preferred_regs_by_class[index]);
        words.registers(env.non_preferred_regs_by_class[index]);
        words.registers(env.scratch_by_class[index]);
    }
    words.list(&env.fixed_stack_slots, PReg::index);
    words
}

fn output(output: &Output) -> Words {
    let mut words = Words::default();
    words.word(output.num_spillslots);
    words.list(&output.allocs, allocation);
    words.list(&output.inst_alloc_offsets, |offset| offset as usize);
    words.word(output.edits.len());
    for (point, Edit::Move { from, to }) in &output.edits {
        words.word(point.inst().index() << 1 | usize::from(point.pos() == InstPosition::After));
        words.word(allocation(*from));
        words.word(allocation(*to));
    }
    words
}

/// One type for the functions of all targets, so that regalloc2 is compiled once.
struct Erased<'a>(&'a dyn Function);

macro_rules! forward {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        $(fn $method(&self, $($argument: $kind),*) -> $result {
            self.0.$method($($argument),*)
        })*
    };
}

impl Function for Erased<'_> {
    forward! {
        num_insts() -> usize;
        num_blocks() -> usize;
        num_vregs() -> usize;
        entry_block() -> Block;
        block_insns(block: Block) -> InstRange;
        block_succs(block: Block) -> &[Block];
        block_preds(block: Block) -> &[Block];
        block_params(block: Block) -> &[VReg];
        is_block_cold(block: Block) -> bool;
        is_ret(inst: Inst) -> bool;
        is_branch(inst: Inst) -> bool;
        branch_blockparams(block: Block, inst: Inst, edge: usize) -> &[VReg];
        inst_operands(inst: Inst) -> &[Operand];
        inst_clobbers(inst: Inst) -> PRegSet;
        debug_value_labels() -> &[(VReg, Inst, Inst, u32)];
        spillslot_size(class: RegClass) -> usize;
        multi_spillslot_named_by_last_slot() -> bool;
        allow_multiple_vreg_defs() -> bool;
    }
}
