//! Turns a case into CLIF with the same graph and live ranges, or into bytes for wasm-smith.
//!
//! A case's instructions are opaque, so each result gets a type and one of Cranelift's operations.
//!
//! Invariant: a choice depends on the names of the function and of one vreg, and not on what else the
//! case has. So what is left of a case that is being reduced stays the same CLIF.

mod calls;
mod operations;
mod settings;
#[cfg(test)]
mod tests;
mod types;

use super::Isa;
use crate::{Feature, Features};
use rand::seq::IndexedRandom;
use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regproof_verify::{BlockId, Edge, Function, Inst, Opcode, Operand, VReg};
pub(super) use settings::Settings;
use types::{ClifValue, Type};

pub(super) fn features() -> Features {
    use Feature::*;
    let flow =
        [Branches, Loops, IrreducibleLoops, EntryLoop, CriticalEdges, Switches, BranchInputs];
    let calls = [Params, Calls, Clobbers, TailCalls];
    let values = [BlockParams, ConstantArgs, HighPressure, DeadResults, RepeatedOperands];
    flow.into_iter().chain(calls).chain(values).collect()
}

/// The source of the choices about whatever has these names.
fn dice(names: &[&str]) -> ChaCha8Rng {
    // FNV-1a, which is the same on every machine.
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let bytes = names.iter().flat_map(|name| name.bytes().chain([0]));
    ChaCha8Rng::seed_from_u64(bytes.fold(0xcbf2_9ce4_8422_2325, step))
}

fn pick<T: Copy>(dice: &mut ChaCha8Rng, items: &[T]) -> T {
    *items.choose(dice).expect("every list to pick from has an item")
}

/// The choices about `inst`, which go by its first vreg.
fn dice_of(function: &Function, inst: &Inst) -> ChaCha8Rng {
    let first = inst.results.iter().chain(&inst.inputs).find_map(Operand::as_virtual);
    let role = if inst.results.is_empty() { "reader" } else { "writer" };
    dice(&[&function.name, first.map_or("", |it| &function[it.vreg].name), role])
}

/// A run of bytes for each instruction, so that a smaller case is a shorter input with the same parts.
pub(super) fn bytes(function: &Function) -> Vec<u8> {
    const FOR_DECLARATIONS: usize = 600;
    const FOR_AN_INSTRUCTION: usize = 32;
    let parts = function.insts().map(|(_, inst)| (dice_of(function, inst), FOR_AN_INSTRUCTION));
    let mut bytes = Vec::new();
    for (mut dice, count) in [(dice(&[&function.name]), FOR_DECLARATIONS)].into_iter().chain(parts)
    {
        bytes.extend((0..count).map(|_| dice.next_u32() as u8));
    }
    bytes
}

struct Translation<'a> {
    function: &'a Function,
    settings: &'a Settings,
    /// Of the instruction in hand.
    dice: ChaCha8Rng,
    declarations: Vec<String>,
    code: Vec<String>,
    /// The next numbers that are free. A case's vregs and blocks keep their own.
    values: usize,
    blocks: usize,
    /// An address that is at hand everywhere.
    base: ClifValue,
    returns: Vec<Type>,
}

/// `function` must have no feature but those of [`features`].
pub(super) fn clif(function: &Function, settings: &Settings) -> String {
    let mut this = Translation::new(function, settings);
    let params = function.params.iter().map(|param| this.value(param.vreg));
    let params: Vec<ClifValue> = [this.base].into_iter().chain(params).collect();
    let start = this.new_block();
    this.start(start, &params);
    this.line("jump block0".into());
    // Cranelift's parser needs a value's definition before its uses, and a search meets a block
    // only after its dominators.
    let (mut pending, mut seen) = (vec![Function::ENTRY], vec![false; function.blocks.len()]);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block.index()], true) {
            this.block(block);
            pending.extend(function[block].edges.iter().rev().map(|edge| edge.to));
        }
    }
    this.finish(&params)
}

impl<'a> Translation<'a> {
    fn new(function: &'a Function, settings: &'a Settings) -> Self {
        let (mut dice, vregs) = (dice(&[&function.name, "returns"]), function.vregs.len());
        let count = pick(&mut dice, &[0, 0, 1, 1, 2, 3, 10]);
        Self {
            returns: (0..count).map(|_| pick(&mut dice, &settings.types)).collect(),
            base: ClifValue { number: vregs, of: Type::I64 },
            values: vregs + 1,
            blocks: function.blocks.len(),
            declarations: Vec::new(),
            code: Vec::new(),
            function,
            settings,
            dice,
        }
    }

    fn finish(self, params: &[ClifValue]) -> String {
        let params: Vec<Type> = params.iter().map(|param| param.of).collect();
        let signature = calls::signature(&params, &self.returns, self.settings.convention);
        let lines = self.declarations.iter().chain(&self.code);
        let body: String = lines.flat_map(|line| [line, "\n"]).collect();
        format!("{}\nfunction %f{signature} {{\n{body}}}\n", self.settings.header())
    }

    fn value(&self, vreg: VReg) -> ClifValue {
        let mut dice = dice(&[&self.function.name, &self.function[vreg].name, "type"]);
        ClifValue { number: vreg.index(), of: pick(&mut dice, &self.settings.types) }
    }

    /// The values among `operands`.
    fn values(&self, operands: &[Operand]) -> Vec<ClifValue> {
        operands.iter().filter_map(Operand::as_virtual).map(|it| self.value(it.vreg)).collect()
    }

    fn new_value(&mut self, of: Type) -> ClifValue {
        self.values += 1;
        ClifValue { number: self.values - 1, of }
    }

    fn new_block(&mut self) -> usize {
        self.blocks += 1;
        self.blocks - 1
    }

    fn line(&mut self, line: String) {
        self.code.push(format!("    {line}"));
    }

    fn start(&mut self, block: usize, params: &[ClifValue]) {
        let params = in_brackets(params.iter().map(|it| format!("{it}: {}", it.of)));
        let is_cold = !self.code.is_empty() && self.dice.random_ratio(1, 10);
        self.code.push(format!("block{block}{params}{}:", if is_cold { " cold" } else { "" }));
    }

    fn block(&mut self, id: BlockId) {
        let (function, block) = (self.function, &self.function[id]);
        let params: Vec<ClifValue> = block.params.iter().map(|&param| self.value(param)).collect();
        self.dice = dice(&[&function.name, &block.label, "block"]);
        self.start(id.index(), &params);
        let Some((last, body)) = block.insts.split_last() else { return };
        body.iter().for_each(|inst| self.inst(inst));
        self.dice = dice_of(function, last);
        let inputs = self.values(&last.inputs);
        match (&last.opcode, &block.edges[..]) {
            (Opcode::Trap, _) => {
                self.keep_alive(&inputs);
                self.line("trap user1".into());
            }
            (Opcode::TailCall, _) if self.settings.convention == "tail" => self.tail_call(&inputs),
            (_, []) => {
                let returned = self.operands(&inputs, &self.returns.clone());
                self.line(format!("return {}", listed(returned)));
            }
            (_, edges) => self.branch(&inputs, edges),
        }
    }

    fn inst(&mut self, inst: &Inst) {
        self.dice = dice_of(self.function, inst);
        let (results, inputs) = (self.values(&inst.results), self.values(&inst.inputs));
        let is_call = matches!(&inst.opcode, Opcode::Effect(name) if &**name == "call");
        if is_call || self.dice.random_ratio(1, if results.len() > 1 { 4 } else { 40 }) {
            return self.call(&results, &inputs);
        }
        let mut read = 0;
        for (result, value) in inst.results.iter().filter_map(Operand::as_virtual).zip(results) {
            self.dice = dice(&[&self.function.name, &self.function[result.vreg].name]);
            let operation = pick(&mut self.dice, &operations::giving(value.of, self.settings));
            read = self.operation(operation, value, &inputs, read);
        }
        self.keep_alive(inputs.get(read..).unwrap_or_default());
    }

    fn branch(&mut self, inputs: &[ClifValue], edges: &[Edge]) {
        let chooser = self.operands(inputs, &[Type::I32])[0];
        let goals: Vec<String> = edges.iter().map(|edge| self.goal(edge)).collect();
        match &goals[..] {
            [only] => {
                self.keep_alive(inputs.get(..1).unwrap_or_default());
                self.line(format!("jump {only}"));
            }
            [taken, other] => self.line(format!("brif {chooser}, {taken}, {other}")),
            _ => self.line(format!("br_table {chooser}, {}, [{}]", goals[0], listed(&goals[1..]))),
        }
    }

    fn goal(&mut self, edge: &Edge) -> String {
        let params = self.function[edge.to].params.iter().zip(&edge.args);
        let args = params.map(|(&param, arg)| match (arg.as_virtual(), self.value(param).of) {
            (Some(arg), of) => self.converted(self.value(arg.vreg), of),
            (None, of) => self.constant(of),
        });
        format!("block{}{}", edge.to.index(), in_brackets(args.collect::<Vec<_>>()))
    }
}

fn listed(items: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// Nothing if there are no items.
fn in_brackets(items: impl IntoIterator<Item: ToString>) -> String {
    Some(listed(items)).filter(|it| !it.is_empty()).map(|it| format!("({it})")).unwrap_or_default()
}
