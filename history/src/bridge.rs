//! Copies a function into the old release's types, and its output back, field for field.

use current::{Allocation, OperandConstraint as Constraint, OperandKind, OperandPos, RegClass};

/// As regalloc2's own `run`.
pub fn run(
    function: &impl current::Function,
    env: &current::MachineEnv,
    options: &current::RegallocOptions,
) -> Result<current::Output, current::RegAllocError> {
    let listed = |set: current::PRegSet| set.into_iter().map(register).collect();
    let env = old::MachineEnv {
        preferred_regs_by_class: env.preferred_regs_by_class.map(listed),
        non_preferred_regs_by_class: env.non_preferred_regs_by_class.map(listed),
        scratch_by_class: env.scratch_by_class.map(|scratch| scratch.map(register)),
        fixed_stack_slots: env.fixed_stack_slots.iter().copied().map(register).collect(),
    };
    let options = old::RegallocOptions {
        verbose_log: false,
        validate_ssa: options.validate_ssa,
        #[cfg(feature = "algorithms")]
        algorithm: match options.algorithm {
            current::Algorithm::Ion => old::Algorithm::Ion,
            current::Algorithm::Fastalloc => old::Algorithm::Fastalloc,
        },
    };
    let unsupported = current::RegAllocError::TooManyOperands;
    let output = old::run(&Copied::new(function).ok_or(unsupported.clone())?, &env, &options)
        .map_err(|error| match error {
            old::RegAllocError::TooManyLiveRegs => current::RegAllocError::TooManyLiveRegs,
            // The others all say that the input is outside that release's contract.
            _ => unsupported,
        })?;
    let edit = |(point, old::Edit::Move { from, to }): &(old::ProgPoint, old::Edit)| {
        let point = current::ProgPoint::from_index(point.to_index());
        (point, current::Edit::Move { from: allocation(*from), to: allocation(*to) })
    };
    Ok(current::Output {
        num_spillslots: output.num_spillslots,
        edits: output.edits.iter().map(edit).collect(),
        allocs: output.allocs.iter().copied().map(allocation).collect(),
        inst_alloc_offsets: output.inst_alloc_offsets,
        ..Default::default()
    })
}

const CLASSES: [(RegClass, old::RegClass); 3] = [
    (RegClass::Int, old::RegClass::Int),
    (RegClass::Float, old::RegClass::Float),
    (RegClass::Vector, old::RegClass::Vector),
];

fn register(reg: current::PReg) -> old::PReg {
    old::PReg::new(reg.hw_enc(), CLASSES[reg.class() as usize].1)
}

fn vreg(vreg: &current::VReg) -> old::VReg {
    old::VReg::new(vreg.vreg(), CLASSES[vreg.class() as usize].1)
}

fn allocation(at: old::Allocation) -> Allocation {
    match (at.as_reg(), at.as_stack()) {
        (Some(reg), _) => {
            Allocation::reg(current::PReg::new(reg.hw_enc(), CLASSES[reg.class() as usize].0))
        }
        (_, Some(slot)) => Allocation::stack(current::SpillSlot::new(slot.index())),
        _ => Allocation::none(),
    }
}

/// None for a constraint that the old release lacks.
fn operand(operand: &current::Operand) -> Option<old::Operand> {
    if let Some(reg) = operand.as_fixed_nonallocatable() {
        return Some(old::Operand::fixed_nonallocatable(register(reg)));
    }
    let constraint = match operand.constraint() {
        Constraint::Any => old::OperandConstraint::Any,
        Constraint::Reg => old::OperandConstraint::Reg,
        Constraint::FixedReg(reg) => old::OperandConstraint::FixedReg(register(reg)),
        Constraint::Reuse(input) => old::OperandConstraint::Reuse(input),
        #[cfg(feature = "stack")]
        Constraint::Stack => old::OperandConstraint::Stack,
        #[cfg(feature = "limit")]
        Constraint::Limit(limit) => old::OperandConstraint::Limit(limit),
        #[cfg(not(feature = "limit"))]
        _ => return None,
    };
    let kind = if operand.kind() == OperandKind::Def {
        old::OperandKind::Def
    } else {
        old::OperandKind::Use
    };
    let position = if operand.pos() == OperandPos::Early {
        old::OperandPos::Early
    } else {
        old::OperandPos::Late
    };
    Some(old::Operand::new(vreg(&operand.vreg()), constraint, kind, position))
}

struct Node {
    params: Vec<old::VReg>,
    preds: Vec<old::Block>,
    succs: Vec<old::Block>,
    args: Vec<Vec<old::VReg>>,
}

struct Copied<'a, F> {
    function: &'a F,
    nodes: Vec<Node>,
    operands: Vec<Vec<old::Operand>>,
    labels: Vec<(old::VReg, old::Inst, old::Inst, u32)>,
}

impl<'a, F: current::Function> Copied<'a, F> {
    fn new(function: &'a F) -> Option<Self> {
        let blocks =
            |list: &[current::Block]| list.iter().map(|it| old::Block::new(it.index())).collect();
        let node = |block| {
            let (succs, last) = (function.block_succs(block), function.block_insns(block).last());
            let args = (0..succs.len()).map(|edge| {
                function.branch_blockparams(block, last, edge).iter().map(vreg).collect()
            });
            let params = function.block_params(block).iter().map(vreg).collect();
            Node {
                params,
                preds: blocks(function.block_preds(block)),
                succs: blocks(succs),
                args: args.collect(),
            }
        };
        let nodes = (0..function.num_blocks()).map(current::Block::new).map(node).collect();
        let insts = (0..function.num_insts()).map(current::Inst::new);
        let operands = insts.map(|inst| function.inst_operands(inst).iter().map(operand).collect());
        let inst = |inst: &current::Inst| old::Inst::new(inst.index());
        let labels = function.debug_value_labels().iter();
        let labels = labels.map(|(it, from, to, label)| (vreg(it), inst(from), inst(to), *label));
        Some(Self {
            function,
            nodes,
            operands: operands.collect::<Option<_>>()?,
            labels: labels.collect(),
        })
    }
}

impl<F: current::Function> old::Function for Copied<'_, F> {
    fn num_insts(&self) -> usize {
        self.operands.len()
    }

    fn num_blocks(&self) -> usize {
        self.nodes.len()
    }

    fn entry_block(&self) -> old::Block {
        old::Block::new(self.function.entry_block().index())
    }

    fn block_insns(&self, block: old::Block) -> old::InstRange {
        let insts = self.function.block_insns(current::Block::new(block.index()));
        let [first, end] = [insts.first().index(), insts.last().index() + 1].map(old::Inst::new);
        #[cfg(not(feature = "algorithms"))]
        return old::InstRange::forward(first, end);
        #[cfg(feature = "algorithms")]
        old::InstRange::new(first, end)
    }

    fn block_succs(&self, block: old::Block) -> &[old::Block] {
        &self.nodes[block.index()].succs
    }

    fn block_preds(&self, block: old::Block) -> &[old::Block] {
        &self.nodes[block.index()].preds
    }

    fn block_params(&self, block: old::Block) -> &[old::VReg] {
        &self.nodes[block.index()].params
    }

    fn is_ret(&self, inst: old::Inst) -> bool {
        self.function.is_ret(current::Inst::new(inst.index()))
    }

    fn is_branch(&self, inst: old::Inst) -> bool {
        self.function.is_branch(current::Inst::new(inst.index()))
    }

    fn branch_blockparams(&self, block: old::Block, _: old::Inst, edge: usize) -> &[old::VReg] {
        &self.nodes[block.index()].args[edge]
    }

    fn inst_operands(&self, inst: old::Inst) -> &[old::Operand] {
        &self.operands[inst.index()]
    }

    fn inst_clobbers(&self, inst: old::Inst) -> old::PRegSet {
        let lost = self.function.inst_clobbers(current::Inst::new(inst.index()));
        lost.into_iter().map(register).fold(old::PRegSet::empty(), old::PRegSet::with)
    }

    fn num_vregs(&self) -> usize {
        self.function.num_vregs()
    }

    fn debug_value_labels(&self) -> &[(old::VReg, old::Inst, old::Inst, u32)] {
        &self.labels
    }

    fn spillslot_size(&self, class: old::RegClass) -> usize {
        self.function.spillslot_size(CLASSES[class as usize].0)
    }

    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.function.multi_spillslot_named_by_last_slot()
    }
}
