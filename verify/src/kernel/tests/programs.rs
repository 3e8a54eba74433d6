//! Random pairs of small programs, of which the second is the first with a few edits. Many edits
//! keep the meaning and many do not; the interpreter says which.

use crate::interpreter::mix;
use crate::pair::{Builder, Label, Pair, Place, Side};
use crate::{Bits, Known};

const WIDTH: u32 = 8;
/// The variables of the program before. As many again are spare for the program after.
const VARIABLES: usize = 4;

pub(super) struct Dice(pub(super) u64);

impl Dice {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0 = mix(self.0);
        (self.0 % bound.max(1) as u64) as usize
    }

    pub(super) fn pick<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len())).copied()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Variable(usize),
    /// Half of one variable, and above it copies of its top bit or else half of another.
    Halves(usize, u32, Option<usize>),
    Constant(u64),
}

#[derive(Clone, Copy, PartialEq)]
enum Opcode {
    Copy,
    /// To this half of the result alone.
    CopyHalf(u32),
    Undefine,
    Known(Known),
    Pure,
    Commutative,
    /// A pure operation with a second result, in the next variable.
    Wide,
    Effect(usize),
    Observed,
    Reference,
    /// With whether its variable is a root.
    Safepoint(bool),
    Assert,
}

#[derive(Clone, Copy)]
struct Inst {
    opcode: Opcode,
    result: usize,
    inputs: [Operand; 2],
    origin: u32,
}

#[derive(Clone)]
struct Block {
    insts: Vec<Inst>,
    /// With two successors, whether the branch has no effect.
    is_pure: bool,
    condition: Operand,
    successors: Vec<usize>,
}

fn operand(dice: &mut Dice) -> Operand {
    let variable = dice.below(VARIABLES);
    match dice.below(12) {
        0 | 1 => Operand::Constant([0, 1, 2, 4, 0x0f, 0xf0, 0xff, 0x55][dice.below(8)]),
        2 => Operand::Halves(
            variable,
            4 * dice.below(2) as u32,
            (dice.below(2) == 0).then(|| dice.below(VARIABLES)),
        ),
        _ => Operand::Variable(variable),
    }
}

fn inst(dice: &mut Dice, origin: u32, collects: bool) -> Inst {
    use Known::*;
    let opcode = match dice.below(if collects { 22 } else { 17 }) {
        0..3 => Opcode::Copy,
        3 => Opcode::CopyHalf(4 * dice.below(2) as u32),
        4 => Opcode::Undefine,
        5..10 => Opcode::Known(
            [Add, Add, Sub, Xor, Xor, And, Or, Mul, Not, Shl, Lshr, Copy][dice.below(12)],
        ),
        10 => Opcode::Pure,
        11 => Opcode::Commutative,
        12 => [Opcode::Wide, Opcode::Observed][dice.below(2)],
        13..17 => Opcode::Effect(dice.below(3)),
        17..20 => Opcode::Reference,
        _ => Opcode::Safepoint(dice.below(2) == 0),
    };
    Inst { opcode, result: dice.below(VARIABLES), inputs: [operand(dice), operand(dice)], origin }
}

fn program(dice: &mut Dice) -> Vec<Block> {
    let (count, collects) = (1 + dice.below(6), dice.below(4) == 0);
    let blocks = (0..count).map(|index| Block {
        insts: (0..dice.below(5)).map(|it| inst(dice, (8 * index + it) as u32, collects)).collect(),
        is_pure: dice.below(2) == 0,
        condition: operand(dice),
        successors: match dice.below(3) {
            _ if index + 1 == count => Vec::new(),
            0 => vec![index + 1],
            _ => vec![index + 1, dice.below(count)],
        },
    });
    blocks.collect()
}

/// Changes the graph, and mostly not what it does.
fn edit_graph(blocks: &mut Vec<Block>, dice: &mut Dice) {
    let (index, new) = (dice.below(blocks.len()), blocks.len());
    let (mut block, edge) = (blocks[index].clone(), dice.below(blocks[index].successors.len()));
    let to = block.successors.get(edge).copied();
    match (dice.below(8), to) {
        (0 | 1, Some(to)) => {
            blocks[index].successors[edge] = new;
            blocks.push(blocks[to].clone());
        }
        (2, Some(to)) => {
            blocks[index].successors[edge] = new;
            blocks.push(Block { insts: Vec::new(), successors: vec![to], ..block });
        }
        (3, Some(to)) if block.successors.len() == 1 => {
            block.insts.extend(&blocks[to].insts);
            blocks[index] = Block { insts: block.insts, ..blocks[to].clone() };
        }
        (4, Some(to)) => {
            // A loop that does nothing, or a branch that decides nothing.
            let successors = if dice.below(4) == 0 { vec![new] } else { vec![to, to] };
            blocks[index].successors[edge] = new;
            blocks.push(Block {
                insts: Vec::new(),
                is_pure: dice.below(4) > 0,
                successors,
                ..block
            });
        }
        (5, Some(_)) => blocks[index].successors[edge] = dice.below(new),
        _ => {
            block.insts = blocks[index].insts.split_off(dice.below(block.insts.len() + 1));
            blocks[index].successors = vec![new];
            blocks.push(block);
        }
    }
}

/// Keeps a variable in a spare one throughout.
fn rename(blocks: &mut Vec<Block>, dice: &mut Dice) {
    let (from, new) = (dice.below(VARIABLES), blocks.len());
    let renamed = |variable: &mut usize| *variable += if *variable == from { VARIABLES } else { 0 };
    let rename_in = |operand: &mut Operand| match operand {
        Operand::Variable(variable) => renamed(variable),
        Operand::Halves(low, _, high) => {
            [Some(low), high.as_mut()].into_iter().flatten().for_each(renamed)
        }
        Operand::Constant(_) => {}
    };
    for block in blocks.iter_mut() {
        block.insts.iter_mut().for_each(|inst| renamed(&mut inst.result));
        let inputs = block.insts.iter_mut().flat_map(|inst| &mut inst.inputs);
        inputs.chain([&mut block.condition]).for_each(rename_in);
        block.successors.iter_mut().filter(|to| **to == 0).for_each(|to| *to = new);
    }
    let copy = Inst {
        opcode: Opcode::Copy,
        result: from + VARIABLES,
        inputs: [Operand::Variable(from); 2],
        origin: 99,
    };
    blocks.push(blocks[0].clone());
    blocks[0] = Block { insts: vec![copy], successors: vec![new], ..blocks[0].clone() };
}

fn edit_code(blocks: &mut [Block], dice: &mut Dice) {
    let insts = &mut blocks[dice.below(blocks.len())].insts;
    let (index, spare) = (dice.below(insts.len()), VARIABLES + dice.below(VARIABLES));
    let Some(&old) = insts.get(index) else { return insts.push(inst(dice, 98, false)) };
    let (other, held) = (operand(dice), Operand::Variable(spare));
    let to_spare = |opcode, inputs| Inst { opcode, result: spare, inputs, origin: 97 };
    let from_spare = Inst { inputs: [held, old.inputs[1]], ..old };
    let new = match dice.below(12) {
        0 => vec![],
        1 => vec![inst(dice, 98, false), old],
        2 => vec![Inst { inputs: [other, old.inputs[1]], ..old }],
        3 => vec![Inst { inputs: [old.inputs[1], old.inputs[0]], ..old }],
        4 => vec![Inst { opcode: inst(dice, 0, true).opcode, ..old }],
        5 => vec![to_spare(Opcode::Copy, old.inputs), from_spare],
        6 => vec![to_spare(Opcode::Known(Known::And), [old.inputs[0], other]), from_spare],
        7 => vec![Inst { opcode: Opcode::Assert, ..old }, old],
        8 | 9 => {
            let (there, back) = [
                (Known::Add, Known::Sub),
                (Known::Xor, Known::Xor),
                (Known::Not, Known::Not),
                (Known::Add, Known::Xor),
            ][dice.below(4)];
            vec![
                to_spare(Opcode::Known(there), [old.inputs[0], other]),
                to_spare(Opcode::Known(back), [held, other]),
                from_spare,
            ]
        }
        _ => return insts[index..].chunks_mut(2).take(1).for_each(<[Inst]>::reverse),
    };
    insts.splice(index..=index, new);
}

struct Writer {
    pair: Builder,
    variables: Vec<Place>,
    epoch: Place,
}

impl Writer {
    fn place(&mut self, operand: Operand) -> Place {
        let Self { pair, variables, .. } = self;
        match operand {
            Operand::Variable(variable) => variables[variable],
            Operand::Constant(value) => pair.constant(&Bits::from_u64(WIDTH, value)),
            Operand::Halves(low, at, high) => {
                let low = pair.slice(variables[low], at, 4);
                let high = high
                    .map(|it| pair.slice(variables[it], 4, 4))
                    .unwrap_or_else(|| pair.sign(low, 4));
                pair.concat(&[low, high])
            }
        }
    }

    fn inst(&mut self, side: Side, inst: Inst) {
        let (inputs, result) = (inst.inputs.map(|it| self.place(it)), self.variables[inst.result]);
        let (pair, epoch, next) = (&mut self.pair, self.epoch, self.variables[inst.result ^ 1]);
        pair.origin(inst.origin);
        let operation = match inst.opcode {
            Opcode::Known(known) => pair.known(known),
            Opcode::Effect(number) => pair.effect(&number.to_string()),
            Opcode::Commutative => pair.commutative("g", 0, 1),
            Opcode::Reference | Opcode::Safepoint(_) => pair.known(Known::Copy),
            _ => pair.pure("f"),
        };
        match inst.opcode {
            Opcode::Copy => pair.copy(&[result], &inputs[..1]),
            Opcode::CopyHalf(at) => {
                let (to, from) = (pair.slice(result, at, 4), pair.slice(inputs[0], 0, 4));
                pair.copy(&[to], &[from]);
            }
            Opcode::Undefine => pair.undefine(&[result]),
            Opcode::Known(Known::Not | Known::Copy) => {
                pair.apply(operation, &[result], &inputs[..1])
            }
            Opcode::Known(_) | Opcode::Pure | Opcode::Commutative => {
                pair.apply(operation, &[result], &inputs)
            }
            Opcode::Wide => pair.apply(operation, &[result, next], &inputs),
            Opcode::Effect(_) | Opcode::Observed => pair.event(operation, &[result], &inputs[..1]),
            Opcode::Reference => {
                pair.event(operation, &[epoch], &[epoch]);
                [result]
                    .into_iter()
                    .filter(|_| side == Side::Before)
                    .for_each(|it| pair.reference(epoch, it));
            }
            Opcode::Safepoint(is_root) => {
                [result]
                    .into_iter()
                    .filter(|_| is_root && side == Side::After)
                    .for_each(|it| pair.root(epoch, it));
                let collection = pair.effect("collection");
                pair.event(collection, &[epoch], &[]);
                [result]
                    .into_iter()
                    .filter(|_| is_root || side == Side::Before)
                    .for_each(|it| pair.relocate(it, epoch, it));
            }
            Opcode::Assert => pair.assert(inputs[0], inputs[1]),
        }
    }

    fn program(&mut self, side: Side, blocks: &[Block]) {
        self.pair.switch_to(side);
        let labels: Vec<Label> = blocks.iter().map(|_| self.pair.label()).collect();
        for (index, block) in blocks.iter().enumerate() {
            self.pair.start(labels[index]);
            block.insts.iter().for_each(|&inst| self.inst(side, inst));
            let (condition, pair) = (self.place(block.condition), &mut self.pair);
            let successors: Vec<Label> = block.successors.iter().map(|&to| labels[to]).collect();
            let is_pure = block.is_pure && !successors.is_empty();
            let operation = if is_pure { pair.pure("test") } else { pair.effect("branch") };
            pair.origin(100 + index as u32);
            match successors[..] {
                [only] => pair.goto(only),
                _ => pair.branch(operation, &[condition], &successors),
            }
        }
    }
}

pub(super) fn random_pair(seed: u64) -> Pair {
    let (dice, mut pair) = (&mut Dice(mix(seed)), Builder::new());
    let before = program(dice);
    let mut after = before.clone();
    for _ in 0..1 + dice.below(3) {
        match dice.below(8) {
            0..3 => edit_graph(&mut after, dice),
            3 => rename(&mut after, dice),
            _ => edit_code(&mut after, dice),
        }
    }
    let variables = (0..2 * VARIABLES)
        .map(|it| if it < 3 { pair.argument(WIDTH) } else { pair.variable(WIDTH) })
        .collect();
    let (epoch, immovable) = (pair.argument(32), pair.constant(&Bits::from_u64(WIDTH, 0x55)));
    pair.immovable(immovable);
    if dice.below(2) == 0 {
        pair.independent(|first, second| (first + second) % 3 != 0);
    }
    let mut writer = Writer { pair, variables, epoch };
    writer.program(Side::Before, &before);
    writer.program(Side::After, &after);
    writer.pair.finish().unwrap()
}
