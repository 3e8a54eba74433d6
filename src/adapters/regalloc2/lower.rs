//! Lowers a function's graph to regalloc2's.
//!
//! Blocks keep their order. An edge that regalloc2 cannot take as it is gets a block of its own,
//! just after its source, whose code becomes the edge's. Parameters are the fixed results of a
//! marker at the entry. A preserved register is one more of them, read again at each return.

use super::Regalloc2;
use super::choices::Choices;
use super::legalise::{Demand, Draft, Want};
use super::machine::{Machine, NO_LIMIT};
use super::program::{Node, Origin, Program};
use super::survey::is_stack_tie;
use crate::Refusal;
use regalloc2::{self as ra, RegClass};
use regproof_verify::{BlockId, Edge, Function, Inst, Operand, Target, VReg, VirtualOperand};

struct Lowering<'a> {
    algorithm: Regalloc2,
    target: &'a Target,
    function: &'a Function,
    machine: &'a Machine,
    choices: Choices,
    program: Program,
    vregs: Vec<Option<ra::VReg>>,
    /// The values that are in fixed places on entry.
    arrivals: Vec<(ra::VReg, ra::PReg)>,
    /// Those of them that must be there again at each return.
    preserved: Vec<(ra::VReg, ra::PReg)>,
}

pub(super) fn lower(
    algorithm: Regalloc2,
    target: &Target,
    function: &Function,
    machine: &Machine,
    choices: Choices,
) -> Result<Program, Refusal> {
    let classes = [RegClass::Int, RegClass::Float, RegClass::Vector];
    let program = Program {
        slot_sizes: classes.map(|class| machine.frame.slots_for(machine.width(class))),
        names_last_slot: machine.frame.names_last_slot,
        ..Program::default()
    };
    let mut lowering = Lowering {
        algorithm,
        target,
        function,
        machine,
        choices,
        program,
        vregs: vec![None; function.vregs.len()],
        arrivals: Vec::new(),
        preserved: Vec::new(),
    };
    lowering.parameters()?;
    lowering.preserves()?;
    lowering.graph()?;
    if !lowering.program.arguments_are_defined() {
        unsupported!("a function that is not in SSA form");
    }
    if choices.has_debug_labels() {
        lowering.program.label_results();
    }
    Ok(lowering.program)
}

fn fixed(values: &[(ra::VReg, ra::PReg)], is_result: bool) -> impl Iterator<Item = Demand> {
    values.iter().map(move |&(vreg, place)| Demand::new(vreg, Want::Fixed(place), is_result))
}

impl Lowering<'_> {
    fn class_of(&self, vreg: VReg) -> RegClass {
        self.machine.class(self.function[vreg].class).0
    }

    fn vreg(&mut self, vreg: VReg) -> ra::VReg {
        let class = self.class_of(vreg);
        *self.vregs[vreg.index()].get_or_insert_with(|| self.program.new_vreg(class))
    }

    fn emit(&mut self, draft: Draft) -> Result<(), Refusal> {
        draft.emit(self.algorithm, self.machine, self.choices, &mut self.program)
    }

    fn parameters(&mut self) -> Result<(), Refusal> {
        for param in &self.function.params {
            let Some(place) = self.machine.number(param.location) else {
                unsupported!("a parameter in `{}`", param.location.display(self.target));
            };
            let vreg = self.vreg(param.vreg);
            self.arrivals.push((vreg, place));
        }
        Ok(())
    }

    fn preserves(&mut self) -> Result<(), Refusal> {
        let Self { target, function, machine, .. } = *self;
        for &reg in &function.preserves {
            let whole = target.whole(reg);
            if let Some(place) = machine.number(whole) {
                let param = self.arrivals.iter().find(|&&(_, taken)| taken == place).copied();
                let value = param.unwrap_or_else(|| {
                    *self.arrivals.push_mut((self.program.new_vreg(place.class()), place))
                });
                self.preserved.push(value);
                continue;
            }
            let is_written = |inst: &Inst| {
                let named = inst.results.iter().filter_map(|result| match result {
                    Operand::Physical(reg) => Some(target.whole(*reg)),
                    _ => None,
                });
                named.chain(inst.clobbers.iter().copied()).any(|to| target.overwrites(to, whole))
            };
            if machine.registers_over(target[reg].occupied()).next().is_some()
                || function.insts().any(|(_, inst)| is_written(inst))
            {
                unsupported!("the saving of `{}`, which is in no class in use", target[reg].name());
            }
        }
        Ok(())
    }

    /// For each block, whether each of its edges needs a block of its own.
    fn splits(&self) -> Result<Vec<Vec<bool>>, Refusal> {
        let function = self.function;
        let mut ways_in = vec![0_usize; function.blocks.len()];
        ways_in[Function::ENTRY.index()] = 1;
        let edges = function.blocks.iter().flat_map(|block| &block.edges);
        edges.for_each(|edge| ways_in[edge.to.index()] += 1);
        let needs_code = |edge: &Edge| {
            let mut args = edge.args.iter().zip(&function[edge.to].params);
            edge.to == Function::ENTRY && !self.arrivals.is_empty()
                || args.any(|(arg, &param)| {
                    arg.as_virtual().is_none_or(|v| self.class_of(v.vreg) != self.class_of(param))
                })
        };
        let mut splits = Vec::with_capacity(function.blocks.len());
        for block in &function.blocks {
            let mut operands = block.insts.last().into_iter().flat_map(Inst::operands);
            // Moves into a join go before the branch, so that branch may do nothing else.
            let is_plain =
                block.edges.len() == 1 && operands.all(|operand| operand.as_constant().is_some());
            let split = |edge: &Edge| ways_in[edge.to.index()] > 1 && !is_plain || needs_code(edge);
            if block.edges.iter().any(|edge| edge.no_code && split(edge)) {
                unsupported!("an edge that must be split and takes no code");
            }
            splits.push(block.edges.iter().map(split).collect());
        }
        Ok(splits)
    }

    fn graph(&mut self) -> Result<(), Refusal> {
        let function = self.function;
        let splits = self.splits()?;
        let mut heads = Vec::with_capacity(splits.len());
        let mut count = 0;
        for edges in &splits {
            heads.push(ra::Block::new(count));
            count += 1 + edges.iter().filter(|&&split| split).count();
        }
        for (block, splits) in function.block_ids().zip(&splits) {
            let mut node = self.body(block)?;
            let mut next_split = heads[block.index()];
            for (edge, &split) in function[block].edges.iter().zip(splits) {
                if split {
                    next_split = next_split.next();
                }
                node.succs.push(if split { next_split } else { heads[edge.to.index()] });
                node.args.push(if split { Vec::new() } else { self.arguments(edge)? });
            }
            self.program.nodes.push(node);
            for (index, edge) in function[block].edges.iter().enumerate() {
                if splits[index] {
                    let node = self.split_edge(block, index, heads[edge.to.index()])?;
                    self.program.nodes.push(node);
                }
            }
        }
        let nodes = &mut self.program.nodes;
        for from in 0..nodes.len() {
            for index in 0..nodes[from].succs.len() {
                let to = nodes[from].succs[index];
                nodes[to.index()].preds.push(ra::Block::new(from));
            }
        }
        Ok(())
    }

    /// A node for the instructions from `first` to the latest.
    fn node(&self, block: BlockId, edge: Option<usize>, first: usize) -> Node {
        Node {
            block,
            edge,
            insts: first..self.program.insts.len(),
            params: Vec::new(),
            preds: Vec::new(),
            succs: Vec::new(),
            args: Vec::new(),
            cold: block != Function::ENTRY && self.choices.is_cold(block.index()),
        }
    }

    fn body(&mut self, block: BlockId) -> Result<Node, Refusal> {
        let (body, first) = (&self.function[block], self.program.insts.len());
        if block == Function::ENTRY && !self.arrivals.is_empty() {
            self.emit(Draft::new(Origin::Marker, fixed(&self.arrivals, true).collect()))?;
        }
        let params = body.params.iter().map(|&param| self.vreg(param)).collect();
        for (index, inst) in body.insts.iter().enumerate() {
            let mut draft = self.draft(inst)?;
            draft.is_ret = inst.opcode.is_exit();
            draft.is_branch = index + 1 == body.insts.len() && !draft.is_ret;
            self.emit(draft)?;
        }
        Ok(Node { params, ..self.node(block, None, first) })
    }

    fn split_edge(&mut self, block: BlockId, index: usize, to: ra::Block) -> Result<Node, Refusal> {
        let (edge, first) = (&self.function[block].edges[index], self.program.insts.len());
        let args = vec![self.arguments(edge)?];
        // The entry has no code before it, so a loop must bring the parameters back to their places.
        // Only at a return can regalloc2 be told to insert nothing after that.
        if edge.to == Function::ENTRY && !self.arrivals.is_empty() {
            let mut again = Draft::new(Origin::Marker, fixed(&self.arrivals, false).collect());
            again.is_ret = true;
            self.emit(again)?;
            return Ok(self.node(block, Some(index), first));
        }
        self.program.push(Origin::Marker, []).is_branch = true;
        Ok(Node { args, succs: vec![to], ..self.node(block, Some(index), first) })
    }

    /// An edge's arguments, after the code that makes those that are not vregs of the right class.
    fn arguments(&mut self, edge: &Edge) -> Result<Vec<ra::VReg>, Refusal> {
        let mut args = Vec::with_capacity(edge.args.len());
        for (arg, &param) in edge.args.iter().zip(&self.function[edge.to].params) {
            let class = self.class_of(param);
            let source = arg.as_virtual().map(|arg| self.vreg(arg.vreg));
            if let Some(source) = source.filter(|source| source.class() == class) {
                args.push(source);
                continue;
            }
            let made = *args.push_mut(self.program.new_vreg(class));
            let result = ra::Operand::reg_def(made);
            match (arg.as_constant(), source) {
                (Some(constant), _) => {
                    self.program.push(Origin::Constant(constant.clone()), [result])
                }
                // Every class can be reloaded from the frame, whatever the copy rules.
                (_, source) => {
                    let (kind, at) = (ra::OperandKind::Use, ra::OperandPos::Early);
                    let input = |v| ra::Operand::new(v, ra::OperandConstraint::Stack, kind, at);
                    self.program.push(Origin::Copy, [result].into_iter().chain(source.map(input)))
                }
            };
        }
        Ok(args)
    }

    fn draft(&mut self, inst: &Inst) -> Result<Draft, Refusal> {
        let mut demands = Vec::with_capacity(inst.results.len() + inst.inputs.len());
        for result in inst.results.iter().filter_map(Operand::as_virtual) {
            demands.push(self.demand(result, true)?);
        }
        let mut places = Vec::with_capacity(inst.inputs.len());
        for input in &inst.inputs {
            places.push(input.as_virtual().map(|_| demands.len()));
            if let Some(input) = input.as_virtual() {
                demands.push(self.demand(input, false)?);
            }
        }
        let results = inst.results.iter().filter_map(Operand::as_virtual);
        for (demand, result) in demands.iter_mut().zip(results) {
            let Some(tied) = result.constraints.tied else { continue };
            let Some(input) = inst.inputs[usize::from(tied)].as_virtual() else {
                unsupported!("a result that is tied to a `$` register");
            };
            demand.reuses = places[usize::from(tied)];
            if is_stack_tie(result, input, self.choices) {
                demand.want = Want::Stack;
            }
        }
        if inst.opcode.returns() {
            demands.extend(fixed(&self.preserved, false));
        }
        let mut draft = Draft::new(Origin::Kept, demands);
        draft.named = inst.operands().filter(|op| matches!(op, Operand::Physical(_))).count();
        draft.clobbers = self.machine.clobbered(self.target, &inst.clobbers);
        Ok(draft)
    }

    fn demand(&mut self, operand: &VirtualOperand, is_result: bool) -> Result<Demand, Refusal> {
        let (vreg, constraints) = (self.vreg(operand.vreg), operand.constraints);
        let own_class = self.function[operand.vreg].class;
        let (class, limit) = self.machine.class(constraints.class.unwrap_or(own_class));
        let want = match constraints.fixed.map(|place| self.machine.number(place)) {
            Some(Some(place)) if place.class() == vreg.class() => Want::Fixed(place),
            Some(_) => unsupported!("an operand that is fixed outside its class"),
            None if constraints.stack => Want::Stack,
            None if class != vreg.class() => unsupported!("an operand in another class"),
            None if constraints.any && constraints.class.is_none() && limit == NO_LIMIT => {
                Want::Any
            }
            None => Want::Register(limit),
        };
        let throughout = constraints.early || constraints.late;
        Ok(Demand {
            throughout,
            shuns_clobbers: constraints.early,
            ..Demand::new(vreg, want, is_result)
        })
    }
}
