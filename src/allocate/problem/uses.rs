//! What the instructions ask of each value, and which places would save a move.

use super::{Effect, LiveValue, Phase, Pos, Problem};
use crate::allocate::lists::Lists;
use regproof_verify::{ClassId, Function, Inst, Known, Location, Operand, PReg, VirtualOperand};

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// In a register. If the value is spilled here, that costs a load or a store.
    Register,
    /// In a register or in its slot, at no cost either way.
    Either,
    /// In the frame.
    Frame,
}

/// A read or a write of a value by an instruction. Block arguments are not among them, nor are
/// reads of what cannot be defined.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Use {
    /// [`Phase::Read`] or [`Phase::Write`] of the instruction; always within the value's ranges.
    pub(crate) pos: Pos,
    pub(crate) writes: bool,
    pub(crate) need: Need,
    /// The register that it is fixed to. The value elsewhere costs a move.
    pub(crate) fixed: Option<PReg>,
    /// The class that it is constrained to. The value outside it costs a move.
    pub(crate) class: Option<ClassId>,
    /// Whether a constant can stand here without a register.
    pub(crate) takes_constant: bool,
    pub(crate) late: bool,
    /// How often it runs.
    pub(crate) frequency: u64,
}

/// A move that disappears if two values share a place: a copy, a tie or a block argument.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Affinity {
    pub(crate) other: LiveValue,
    /// Where this value is when the move happens.
    pub(crate) pos: Pos,
    /// Where the other is.
    pub(crate) other_pos: Pos,
    pub(crate) frequency: u64,
}

/// A move that disappears if the value is in a usable register of its class at some position.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hint {
    pub(crate) reg: PReg,
    pub(crate) pos: Pos,
    pub(crate) frequency: u64,
}

/// The input whose value result `index` takes, if `inst` is a `copy` or a `swap`.
pub(crate) fn copied_input(inst: &Inst, index: usize) -> Option<usize> {
    match inst.opcode.known()? {
        Known::Copy => Some(index),
        Known::Swap => Some(index ^ 1),
        _ => None,
    }
}

/// What has been found so far, each with its value's list.
#[derive(Default)]
struct Found {
    uses: Vec<(u32, Use)>,
    affinities: Vec<(u32, Affinity)>,
    hints: Vec<(u32, Hint)>,
}

impl Problem<'_> {
    /// Whether the input `operand` may be placed at an immediate or a symbol.
    pub(crate) fn takes_constant(&self, operand: &VirtualOperand) -> bool {
        let constraints = operand.constraints;
        let class = constraints.class.unwrap_or(self.function[operand.vreg].class);
        let unplaced = constraints.fixed.is_none() && !constraints.stack;
        constraints.constant || unplaced && self.target[class].takes_immediates()
    }

    pub(super) fn find_uses(&mut self) {
        let function = self.function;
        let found =
            &mut Found { uses: Vec::with_capacity(self.use_defs.len()), ..Found::default() };
        for param in &function.params {
            let entries = &function[Function::ENTRY].edges;
            let entry = entries.get(param.entry).filter(|_| function.has_several_entries());
            let start = self[entry.map_or(Function::ENTRY, |edge| edge.to)].interval().start;
            self.add_hint(found, param.vreg.into(), param.location, start, 1);
        }
        for inst in 0..self.insts.len() {
            let (code, frequency) = (self.inst(inst), self.frequency(Pos::before(inst)));
            for use_def in self.use_defs(inst) {
                let counts = use_def.writes() || use_def.effect == Effect::Read && use_def.arrives;
                if let Some(operand) = self.operand_of(inst, use_def).filter(|_| counts) {
                    self.add_use(found, inst, operand, use_def.writes(), frequency);
                }
            }
            let (read, write) = (Pos::new(inst, Phase::Read), Pos::new(inst, Phase::Write));
            for (index, result) in code.results.iter().enumerate() {
                let tied = result.as_virtual().and_then(|result| result.constraints.tied);
                for input in tied.map(usize::from).into_iter().chain(copied_input(code, index)) {
                    self.relate(found, (result, write), (&code.inputs[input], read), frequency);
                }
            }
        }
        for block in function.block_ids() {
            let exit = Pos::new(self[block].insts.end - 1, Phase::Write);
            for edge in &function[block].edges {
                let entry = self[edge.to].interval().start;
                let frequency = self.edge_frequency(block, edge.to);
                for (arg, &param) in edge.args.iter().zip(&function[edge.to].params) {
                    self.relate(found, (&param.into(), entry), (arg, exit), frequency);
                }
            }
        }
        self.uses = Lists::group(self.values.len(), &found.uses);
        self.affinities = Lists::group(self.values.len(), &found.affinities);
        self.hints = Lists::group(self.values.len(), &found.hints);
    }

    fn add_use(
        &self,
        found: &mut Found,
        inst: usize,
        operand: &VirtualOperand,
        writes: bool,
        frequency: u64,
    ) {
        let (value, constraints) = (LiveValue::from(operand.vreg), operand.constraints);
        let pos = Pos::new(inst, if writes { Phase::Write } else { Phase::Read });

        let need = match constraints.fixed {
            Some(fixed) if fixed.is_frame() => Need::Frame,
            None if constraints.stack => Need::Frame,
            None if constraints.any && constraints.class.is_none() => Need::Either,
            _ => Need::Register,
        };
        let is_whole = |width| width == self.width(value);
        let fixed = constraints.fixed.filter(|fixed| is_whole(fixed.width()));
        let class = constraints.class.filter(|&class| is_whole(self.target[class].width()));
        let takes_constant = !writes && self.takes_constant(operand);
        let reg = fixed.and_then(|fixed| self.target.as_whole(fixed));
        let entry = Use {
            pos,
            writes,
            need,
            fixed: reg,
            class,
            takes_constant,
            late: constraints.late,
            frequency,
        };
        found.uses.push((value.list(), entry));
        if let Some(fixed) = fixed {
            self.add_hint(found, value, fixed, pos, frequency);
        }
    }

    fn relate(&self, found: &mut Found, a: (&Operand, Pos), b: (&Operand, Pos), frequency: u64) {
        for ((this, pos), (other, other_pos)) in [(a, b), (b, a)] {
            let Some(value) = self.whole_value(this, pos) else { continue };
            if let Operand::Physical(reg) = other {
                self.add_hint(found, value, self.target.whole(*reg), pos, frequency);
            } else if let Some(other) = self.whole_value(other, other_pos).filter(|&v| v != value) {
                let affinity = Affinity { other, pos, other_pos, frequency };
                found.affinities.push((value.list(), affinity));
            }
        }
    }

    /// The value that `operand` is all of, if it is live at `pos` and a core places it.
    fn whole_value(&self, operand: &Operand, pos: Pos) -> Option<LiveValue> {
        let operand = operand.as_virtual().filter(|operand| self.part_of(operand).is_none())?;
        let value = LiveValue::from(operand.vreg);
        (self.is_placed_by_core(value) && self.is_live(value, pos)).then_some(value)
    }

    fn add_hint(
        &self,
        found: &mut Found,
        value: LiveValue,
        location: Location,
        pos: Pos,
        frequency: u64,
    ) {
        let usable = |&reg: &PReg| self.is_usable(reg, self.class(value));
        if let Some(reg) = self.target.as_whole(location).filter(usable) {
            found.hints.push((value.list(), Hint { reg, pos, frequency }));
        }
    }
}
