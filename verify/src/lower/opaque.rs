//! Lowers pure opaque operations, and the regions of memory that they may read.
//!
//! A region is a variable that stands for its contents. An effect that writes it gives it a new
//! value, and a load takes it as one more input. One more variable stands for all of memory, so that
//! an effect which may write anywhere costs the same however many regions there are.

use super::Lowering;
use super::inst::Places;
use crate::pair::{Builder, Operation, Place, Side};
use crate::{FoldedLoad, Function, Inst, Operand, VirtualOperand};
use rustc_hash::FxHashMap;
use std::fmt::Write;

#[derive(Clone)]
pub(super) struct Regions<'a> {
    anywhere: Place,
    /// Those that the original reads. A load of any other gives nothing that the original has.
    named: FxHashMap<&'a str, Place>,
}

impl<'a> Regions<'a> {
    /// None if nothing in `functions` reads memory.
    pub(super) fn of(functions: &[&'a Function], pair: &mut Builder) -> Option<Self> {
        let mut named = FxHashMap::default();
        for region in
            functions.iter().flat_map(|it| it.insts()).flat_map(|(_, inst)| &inst.clauses().reads)
        {
            named.entry(&**region).or_insert_with(|| pair.argument(32));
        }
        (!named.is_empty()).then(|| Self { anywhere: pair.argument(32), named })
    }

    fn places(&self, names: &[std::sync::Arc<str>]) -> impl Iterator<Item = Place> {
        names.iter().filter_map(|name| self.named.get(&**name).copied())
    }
}

impl Lowering<'_> {
    /// The constants of `inst` have no bits, so they are part of its operation, as are its clauses.
    pub(super) fn name_of(&self, inst: &Inst) -> String {
        let (clauses, mut name) = (inst.clauses(), format!("{:?}", inst.opcode.name()));
        for (index, input) in inst.inputs.iter().enumerate() {
            let _ = match input {
                Operand::Constant(constant) => write!(name, " {index}={constant}"),
                _ if clauses.is_ignored(index) => {
                    write!(name, " {index}:{:?}", self.listing.operand_width(self.target, input))
                }
                _ => Ok(()),
            };
        }
        if self.listing.reads_mask(self.target, inst) {
            let _ = write!(name, " {:?}", clauses.reach);
        }
        name.extend(clauses.reads.iter().flat_map(|region| [" reads ", region]));
        name
    }

    pub(super) fn pure_operation(&mut self, inst: &Inst) -> Operation {
        let (clauses, name) = (inst.clauses(), self.name_of(inst));
        let has_bits = |&index: &usize| {
            inst.inputs[index].as_constant().is_none() && !clauses.is_ignored(index)
        };
        let position = |input: u16| (0..input.into()).filter(has_bits).count() as u16;
        match clauses.commutes {
            Some((a, b)) => self.machine.pair.commutative(&name, position(a), position(b)),
            None => self.machine.pair.pure(&name),
        }
    }

    /// Adds to `inputs` the memory that `inst` reads.
    #[inline]
    pub(super) fn read_memory(&self, inst: &Inst, inputs: &mut Places) {
        if let Some(regions) = self.regions.as_ref().filter(|_| !inst.clauses().reads.is_empty()) {
            inputs.extend(regions.places(&inst.clauses().reads).chain([regions.anywhere]));
        }
    }

    /// Follows the event of `inst`.
    #[inline]
    pub(super) fn write_memory(&mut self, inst: &Inst) {
        let Some(regions) = &self.regions else { return };
        let written: Places = match inst.written_regions() {
            Some(names) => regions.places(names).collect(),
            None => [regions.anywhere].into_iter().collect(),
        };
        if !written.is_empty() {
            let operation = self.bookkeeping;
            self.on_both(|pair| pair.event(operation, &written, &[]));
        }
    }

    /// Does the load in the allocated program, and says where its result is.
    pub(super) fn folded_load(&mut self, load: &FoldedLoad, of: &VirtualOperand) -> Place {
        let result = self.machine.pair.variable(self.listing.virtual_width(self.target, of));
        let (load, mut inputs) = (load.giving(of), Places::new());
        for input in &load.inputs {
            let place = self.operand(Side::After, input);
            inputs.extend(place.map(|it| self.read_lanes(Side::After, &load, input, it)));
        }
        self.read_memory(&load, &mut inputs);
        inputs.extend(self.mask().filter(|_| self.listing.reads_mask(self.target, &load)));
        let operation = self.pure_operation(&load);
        let operation = self.in_lanes(&load, operation);
        self.on(Side::After).apply(operation, &[result], &inputs);
        result
    }
}
