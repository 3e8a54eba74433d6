//! The contract of the rarer clauses, and of memory operands.

use super::Validator;
use crate::error::fail;
use crate::limits::{MAX_CLAUSE_ENTRIES, MAX_OPERANDS};
use crate::model::Signature;
use crate::text::is_name;
use crate::{Clauses, Error, Inst, Known, Opcode, Operand, SourcePos, Status};
use rustc_hash::FxHashMap;
use std::sync::Arc;

impl Validator<'_> {
    pub(super) fn clauses(self, inst: &Inst) -> Result<(), Error> {
        let Some(clauses) = inst.clauses.as_deref() else { return Ok(()) };
        let (Clauses { commutes, same, ignores, reads, writes, exchanged, .. }, pos) =
            (clauses, inst.pos);
        if same.len().max(ignores.len()) > MAX_CLAUSE_ENTRIES {
            fail!(pos, "a clause is past the limit of {MAX_CLAUSE_ENTRIES} entries");
        }
        if let Some(pair) = *commutes {
            self.commuting(inst, pair)?;
        }
        if *exchanged && (commutes.is_none() || inst.status != Status::Kept) {
            fail!(pos, "only a kept instruction that `commutes` can be `exchanged`");
        }
        same.iter().try_for_each(|&pair| self.two_inputs(inst, "same", pair).map(drop))?;
        ignores.iter().try_for_each(|&index| placed_input(inst, "ignores", index).map(drop))?;
        if !ignores.is_empty() && !matches!(inst.opcode, Opcode::Pure(_) | Opcode::Effect(_)) {
            fail!(
                pos,
                "only an opaque instruction `ignores` an input, and `{}` is not one",
                inst.opcode.name()
            );
        }
        if !reads.is_empty() && !matches!(inst.opcode, Opcode::Pure(_)) {
            fail!(
                pos,
                "`reads` is for an opaque instruction after `pure`; one with effects reads any region"
            );
        }
        if writes.is_some() && !matches!(inst.opcode, Opcode::Effect(_)) {
            fail!(pos, "only an opaque instruction with effects `writes` memory");
        }
        if clauses.reach.is_some() && self.function.mask.is_none() {
            fail!(pos, "`lanes` is for a function with a `mask`");
        }
        if clauses.touches.is_some() && !(self.is_dump && matches!(inst.opcode, Opcode::Effect(_)))
        {
            fail!(pos, "`touches` is for an opaque instruction with effects, in a dump");
        }
        regions(clauses.touches.as_deref().unwrap_or_default(), pos)?;
        regions(reads, pos)?;
        regions(writes.as_deref().unwrap_or_default(), pos)
    }

    /// Two inputs of one width that `word` names.
    fn two_inputs<'i>(
        self,
        inst: &'i Inst,
        word: &str,
        (a, b): (u16, u16),
    ) -> Result<[&'i Operand; 2], Error> {
        let inputs = [placed_input(inst, word, a)?, placed_input(inst, word, b)?];
        let [first, second] = inputs.map(|input| self.function.operand_width(self.target, input));
        if a == b || first != second {
            fail!(inst.pos, "`{word}({a}, {b})` must name two inputs of one width");
        }
        Ok(inputs)
    }

    fn commuting(self, inst: &Inst, (a, b): (u16, u16)) -> Result<(), Error> {
        use Known::*;
        let (inputs, pos) = (self.two_inputs(inst, "commutes", (a, b))?, inst.pos);
        if let Some(known) = inst.opcode.known()
            && !matches!(known, Add | Mul | And | Or | Xor | Smul | Umul)
        {
            fail!(pos, "the inputs of `{}` do not commute", known.name());
        }
        let [first, second] = inputs.map(|it| Some(self.function[it.as_virtual()?.vreg].class));
        if inst.status != Status::Inserted && !self.is_dump && (first.is_none() || first != second)
        {
            fail!(pos, "`commutes({a}, {b})` must name two vregs of one class");
        }
        let is_special = |index: u16| {
            let Clauses { same, ignores, .. } = inst.clauses();
            ignores.contains(&index) || same.iter().any(|&(a, b)| a == index || b == index)
        };
        if inst.safepoint || is_special(a) || is_special(b) {
            fail!(
                pos,
                "inputs that commute are not of a safepoint, and not in `same` or `ignores`"
            );
        }
        Ok(())
    }

    pub(super) fn memory_operand(self, input: &Operand, pos: SourcePos) -> Result<(), Error> {
        if input.constraints().memory && input.constraints().late {
            fail!(
                pos,
                "an input cannot be both `memory` and `late`: the instruction may write there"
            );
        }
        let Some(load) = input.folded_load() else { return Ok(()) };
        if load.inputs.len() > MAX_OPERANDS {
            fail!(pos, "a folded load is past the limit of {MAX_OPERANDS} operands");
        }
        if load.reads.is_empty() {
            fail!(pos, "a folded load `reads` at least one region");
        }
        regions(&load.reads, pos)?;
        load.inputs.iter().try_for_each(|input| match *input {
            Operand::Constant(_) => Ok(()),
            Operand::Location(at) if !at.is_frame() => self.allocated_location(at, pos),
            _ => fail!(pos, "the inputs of a folded load are bare registers and constants"),
        })
    }

    /// What commutes and what is ignored belongs to a pure operation, not to one use of it.
    pub(super) fn operations_agree(self) -> Result<(), Error> {
        let Self { target, function, .. } = self;
        let mut first_uses = FxHashMap::default();
        let insts = function.blocks.iter().flat_map(|block| &block.insts);
        for inst in insts.filter(|inst| inst.status != Status::Inserted) {
            let Some(signature) = Signature::of(target, function, inst) else { continue };
            let first: &Inst = first_uses.entry(signature).or_insert(inst);
            let (here, there) = (inst.clauses(), first.clauses());
            if (here.commutes, &here.ignores) != (there.commutes, &there.ignores) {
                let (name, line) = (inst.opcode.name().escape_debug(), first.pos.line);
                fail!(
                    inst.pos,
                    "`{name}` must have the same `commutes` and `ignores` as on line {line}"
                );
            }
        }
        Ok(())
    }
}

/// Input `index`, which `word` names, and which must have a place.
fn placed_input<'i>(inst: &'i Inst, word: &str, index: u16) -> Result<&'i Operand, Error> {
    match inst.inputs.get(usize::from(index)) {
        None => fail!(inst.pos, "`{word}` names input {index}, and there is no such input"),
        Some(Operand::Constant(_)) => {
            fail!(inst.pos, "`{word}` names input {index}, which is a constant and has no location")
        }
        Some(input) => Ok(input),
    }
}

fn regions(names: &[Arc<str>], pos: SourcePos) -> Result<(), Error> {
    if names.len() > MAX_CLAUSE_ENTRIES {
        fail!(pos, "a list of regions is past the limit of {MAX_CLAUSE_ENTRIES} entries");
    }
    match names.iter().find(|name| !is_name(name)) {
        Some(name) => fail!(pos, "the region's name {name:?} is malformed"),
        None => Ok(()),
    }
}
