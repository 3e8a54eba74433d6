//! The passes, and the order in which they run.
//!
//! The machine shrinks before instructions are fused. Fewer registers need fewer values to fill
//! them, and an instruction with many operands would hold on to as many registers.

use super::function::{Repair, attributes, flow, insts, names, values};
use super::machine::{self, Sketch};
use super::picker::Picker;
use regproof_verify::{Function, Target};

/// One kind of edit, and how to try it.
pub(super) struct Pass {
    pub(super) edit: Edit,
    pub(super) stride: Stride,
    pub(super) repair: Repair,
    /// Its candidates need not be smaller.
    pub(super) renames: bool,
}

/// Offers places to the picker in a fixed order, and edits those that it picks.
#[derive(Clone, Copy)]
pub(super) enum Edit {
    Function(fn(&Target, &mut Function, &mut Picker)),
    Machine(fn(&mut Sketch, &mut Function, &mut Picker)),
}

/// How many of a pass's places are tried at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stride {
    /// All, then half, and so on down to one.
    Halving,
    /// One, because the edits do not combine.
    Singly,
    /// One, from the first on, until one is accepted: they are alternatives, the best first.
    FirstThatWorks,
}

impl Pass {
    const fn new(edit: Edit) -> Self {
        Self { edit, stride: Stride::Halving, repair: Repair::Drop, renames: false }
    }

    const fn by(self, stride: Stride) -> Self {
        Self { stride, ..self }
    }

    const fn substituting(self) -> Self {
        Self { repair: Repair::Substitute, ..self }
    }

    const fn renaming(self) -> Self {
        Self { renames: true, ..self }
    }
}

const fn on_function(edit: fn(&Target, &mut Function, &mut Picker)) -> Pass {
    Pass::new(Edit::Function(edit))
}

const fn on_machine(edit: fn(&mut Sketch, &mut Function, &mut Picker)) -> Pass {
    Pass::new(Edit::Machine(edit))
}

/// What removes most for the fewest questions.
const COARSE: &[Pass] = &[
    on_function(flow::order_blocks),
    on_function(flow::drop_entries),
    on_function(flow::drop_edges),
    on_function(flow::return_early),
    on_function(insts::drop_original),
    on_function(flow::join_blocks),
    on_function(flow::bypass_blocks),
    on_function(values::drop_vregs),
];

/// A failure that needs a full register file holds on to the whole function until these have run.
const FEW_REGISTERS: &[Pass] = &[
    on_machine(machine::drop_barred_registers),
    on_machine(machine::keep_few_registers).by(Stride::FirstThatWorks),
    on_machine(machine::scale_down).by(Stride::FirstThatWorks),
];

const MACHINE: &[Pass] = &[
    on_machine(machine::drop_classes),
    on_machine(machine::drop_properties),
    on_machine(machine::drop_registers),
    on_machine(machine::detach_views),
    on_machine(machine::detach_all_views),
];

const FINE: &[Pass] = &[
    on_function(insts::drop_inserted),
    on_function(attributes::drop_from_header),
    on_function(attributes::drop_safepoints),
    on_function(insts::drop_clobbers),
    on_function(insts::drop_inputs),
    on_function(attributes::drop_constraints),
    on_function(attributes::plain_opcodes),
    on_function(insts::drop_results),
    on_function(values::forward_inputs),
    on_function(values::forward_arguments),
    on_function(values::drop_vregs).substituting(),
    on_function(insts::drop_original).substituting(),
];

const LAST_RESORT: &[Pass] = &[
    on_machine(machine::drop_register_and_value).by(Stride::Singly),
    on_function(values::merge_classes).by(Stride::Singly),
    on_function(insts::drop_copied_pairs),
    on_function(attributes::plain_constants),
    on_function(insts::fuse).by(Stride::Singly),
    on_function(insts::gather_definitions).by(Stride::Singly),
    on_function(insts::gather_reads).by(Stride::Singly),
];

/// Each stage runs until it gains nothing more.
pub(super) const STAGES: [&[&[Pass]]; 2] = [
    &[FEW_REGISTERS, COARSE, FEW_REGISTERS, MACHINE, FINE],
    &[LAST_RESORT, COARSE, FEW_REGISTERS, MACHINE, FINE],
];

/// Most of a compiler's faults need only the extras of their case.
const BARE: &[Pass] = &[on_function(insts::keep_bare).by(Stride::FirstThatWorks)];

/// For a subject that takes milliseconds to answer.
pub(super) const HASTY_STAGES: [&[&[Pass]]; 2] = [&[BARE], &[COARSE]];

/// An allocator may take its cue from a name, so these too are only kept if the failure is.
pub(super) const RENAMING: &[Pass] =
    &[on_function(names::rename).renaming(), on_machine(machine::rename).renaming()];
