//! Makes a GPU kernel whose lanes diverge: nested branches and loops that save, narrow and restore
//! the execution mask.
//!
//! A few vectors are written and read all through it, so each has lanes that wait while others run.

use super::dice::Dice;
use crate::Feature::*;
use crate::Features;
use regproof_verify::{
    BlockId, ClassId, Constant, Edge, Function, Inst, Known, Limit, Opcode, Operand, PReg, Reach,
    Target, VReg,
};

const DEEPEST_NEST: usize = 4;
/// The fewest members that a class must have: for three operands, and for routing a copy.
const FEWEST_REGISTERS: usize = 6;

/// What a target needs for it: a stable register `exec`, a class for masks and one for vectors.
#[derive(Clone, Copy)]
pub(super) struct Wave {
    exec: PReg,
    masks: ClassId,
    vectors: ClassId,
}

impl Wave {
    pub(super) fn of(target: &Target) -> Option<Self> {
        let exec = target.register_named("exec").filter(|&it| target[it].is_stable())?;
        let is_vector = |reg| target.is_vector(target.whole(reg));
        let mut roomy =
            target.classes().filter(|&it| target.allocatable(it).count() >= FEWEST_REGISTERS);
        let vectors = roomy.find(|&it| target[it].members().iter().copied().all(is_vector))?;
        let masks = target.classes().find(|&it| {
            target.is_scalar(it)
                && target[it].width() == target[exec].width()
                && target.allocatable(it).count() >= FEWEST_REGISTERS
        })?;
        (!is_vector(exec)).then_some(Self { exec, masks, vectors })
    }

    pub(super) fn function(
        self,
        dice: Dice,
        target: &Target,
        allowed: Features,
        size: usize,
    ) -> Function {
        let mut function = Function::new("f");
        function.mask = Some(self.exec);
        let block = function.add_block();
        let mut kernel = Kernel {
            wave: self,
            dice,
            target,
            allowed,
            function,
            block,
            vectors: Vec::new(),
            written: 0,
        };
        if allowed.has(PressureLimits) && kernel.dice.chance(80) {
            let count = kernel.dice.between(FEWEST_REGISTERS, 2 * FEWEST_REGISTERS) as u32;
            kernel.function.limits.push(Limit::new(self.vectors, count));
        }
        for _ in 0..kernel.dice.between(2, (size / 4).clamp(2, 12)) {
            let vector = kernel.function.add_vreg(self.vectors);
            kernel.add(effect("load"), &[vector.into()], &[]);
            kernel.vectors.push(vector);
        }
        let end = size.saturating_sub(kernel.vectors.len());
        kernel.construct(end, 0);
        kernel.statements(end, 0);
        for vector in kernel.vectors.clone() {
            kernel.add(effect("store"), &[], &[vector.into()]);
        }
        kernel.add(Opcode::Ret, &[], &[]);
        kernel.function
    }
}

fn effect(name: &str) -> Opcode {
    Opcode::Effect(name.into())
}

struct Kernel<'a, 'data> {
    wave: Wave,
    dice: Dice<'a, 'data>,
    target: &'a Target,
    allowed: Features,
    function: Function,
    block: BlockId,
    vectors: Vec<VReg>,
    /// How many instructions there are.
    written: usize,
}

impl Kernel<'_, '_> {
    fn add(
        &mut self,
        opcode: impl Into<Opcode>,
        results: &[Operand],
        inputs: &[Operand],
    ) -> &mut Inst {
        self.written += 1;
        let insts = &mut self.function[self.block].insts;
        insts.push(Inst::new(opcode, results.to_vec(), inputs.to_vec()));
        let last = insts.len() - 1;
        &mut insts[last]
    }

    fn vector(&mut self) -> Operand {
        self.vectors[self.dice.below(self.vectors.len())].into()
    }

    fn exec(&self) -> Operand {
        Operand::Physical(self.wave.exec)
    }

    fn new_mask(&mut self, opcode: impl Into<Opcode>, inputs: &[Operand]) -> Operand {
        let mask = [Operand::from(self.function.add_vreg(self.wave.masks))];
        self.add(opcode, &mask, inputs).results[0].clone()
    }

    fn set_exec(&mut self, known: Known, inputs: &[Operand]) {
        self.add(known, &[self.exec()], inputs);
    }

    fn condition(&mut self) -> Operand {
        let inputs = [self.vector(), self.vector()];
        self.new_mask(effect("compare"), &inputs)
    }

    /// Ends the block, and goes on in a new one. Its first successor is that, or else `back`.
    fn end_block(&mut self, opcode: &str, inputs: &[Operand], back: Option<BlockId>) -> BlockId {
        self.add(effect(opcode), &[], inputs);
        let next = self.function.add_block();
        let successors = back.into_iter().chain([next]).map(|to| Edge::new(to, Vec::new()));
        self.function[self.block].edges.extend(successors);
        std::mem::replace(&mut self.block, next)
    }

    fn statements(&mut self, end: usize, depth: usize) {
        while self.written < end {
            match depth < DEEPEST_NEST && self.written + 6 < end && self.dice.chance(35) {
                true => self.construct(end, depth),
                false => self.instruction(),
            }
        }
    }

    fn instruction(&mut self) {
        let (result, inputs) = ([self.vector()], [self.vector(), self.vector()]);
        let may_be_pure = self.allowed.has(Rematerialisable);
        match self.dice.below(12) {
            0..4 => _ = self.add(effect("op"), &result, &inputs),
            4 => _ = self.add(Known::Copy, &result, &inputs[..1]),
            5 => _ = self.add(effect("store"), &[], &inputs[..1]),
            6 if may_be_pure => _ = self.add(Opcode::Pure("f".into()), &result, &inputs),
            7 => {
                let reach = Some(Reach::WholeWave);
                self.add(effect("scan"), &result, &inputs[..1]).clauses_mut().reach = reach;
            }
            8 => {
                let lanes = self.target[self.wave.exec].width() as usize;
                let [from, to] = [(); 2].map(|()| Some(Reach::Lane(self.dice.below(lanes) as u32)));
                let scalar = [Operand::from(self.function.add_vreg(self.wave.masks))];
                self.add(effect("readlane"), &scalar, &inputs[..1]).clauses_mut().reach = from;
                self.add(effect("writelane"), &result, &scalar).clauses_mut().reach = to;
            }
            9 if self.allowed.has(Clobbers) && self.allowed.has(Calls) => {
                let target = self.target;
                let lost = target.allocatable(self.wave.vectors).take(self.dice.between(1, 4));
                self.add(effect("call"), &[], &[]).clobbers =
                    lost.map(|it| target.whole(it)).collect();
            }
            _ => {
                let temporary = [Operand::from(self.function.add_vreg(self.wave.vectors))];
                self.add(Known::Add, &temporary, &inputs);
                self.add(effect("op"), &result, &temporary);
            }
        }
    }

    /// Some statements, which end before `end` or soon after.
    fn body(&mut self, end: usize, depth: usize) {
        let room = end.saturating_sub(self.written).min(60);
        let end = self.written + self.dice.between(1, room);
        self.statements(end, depth + 1);
    }

    /// A body that is skipped if no lane is active. It goes on in the block where the two ways meet.
    fn guarded_body(&mut self, end: usize, depth: usize) {
        let head = self.end_block("br", &[self.exec()], None);
        self.body(end, depth);
        self.end_block("jump", &[], None);
        self.function[head].edges.push(Edge::new(self.block, Vec::new()));
    }

    fn construct(&mut self, end: usize, depth: usize) {
        let (exec, kinds) = (self.exec(), if self.allowed.has(Loops) { 4 } else { 2 });
        match self.dice.below(kinds) {
            kind @ (0 | 1) => {
                let (condition, saved) =
                    (self.condition(), self.new_mask(Known::Copy, &[self.exec()]));
                self.set_exec(Known::And, &[saved.clone(), condition]);
                let mut waiting = saved;
                if kind == 1 {
                    let others = self.new_mask(Known::Xor, &[self.exec(), waiting]);
                    self.guarded_body(end, depth);
                    waiting = self.new_mask(Known::Copy, &[self.exec()]);
                    self.set_exec(Known::Copy, &[others]);
                }
                self.guarded_body(end, depth);
                self.set_exec(Known::Or, &[exec, waiting]);
            }
            kind => {
                // Either the mask is saved, or the lanes are gathered as they leave.
                let gathers = kind == 2 && self.allowed.has(Rematerialisable);
                let waiting = match gathers {
                    true => self.new_mask(Known::Imm, &[Constant::from(0).into()]),
                    false => self.new_mask(Known::Copy, &[self.exec()]),
                };
                self.end_block("jump", &[], None);
                let header = self.block;
                self.body(end, depth);
                let condition = self.condition();
                let leaving = self.new_mask(Known::And, &[self.exec(), condition]);
                if gathers {
                    let left = [waiting.clone(), leaving.clone()];
                    self.add(Known::Or, &left[..1], &left);
                }
                self.set_exec(Known::Xor, &[self.exec(), leaving]);
                self.end_block("br", &[self.exec()], Some(header));
                self.set_exec(Known::Or, &[exec, waiting]);
            }
        }
    }
}
