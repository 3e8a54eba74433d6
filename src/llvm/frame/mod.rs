//! Judges the step that makes the frame: the prologue and epilogue, wherever shrink-wrapping has put
//! them, the addresses of frame objects, the scavenger, and the room for calls.
//!
//! ```text
//! plan ─► flow ─► layout ─► rules ───────────────────► a breach
//!                      └──► rewrite ─► lower ─► pair ─► the ordinary judges
//! ```
//!
//! `flow` follows the stack pointer, and each address that is made from it, along every path.
//! `layout` reads from that where each object lies, and `rules` demands that the frame be sound: each
//! object in one place of its own, aligned, and never below the stack pointer. Then an access of an
//! object means what it meant before, and a save is a copy to storage that nothing else touches.
//! `rewrite` says so in two programs without a frame, and the kernel proves that their values agree.
//!
//! The steps that then expand pseudos are judged by the same tables: see `expansion`.
//! A GPU's frame is each lane's own, and is judged apart: see `amdgpu`.
//!
//! Invariant: an access of an object stays within it. That is the concern of the program, or of the
//! pass that made the access.

mod amdgpu;
mod effect;
mod expansion;
mod faithful;
mod flow;
mod layout;
mod plan;
mod program;
mod restore;
mod rewrite;
mod roles;
mod rules;
mod state;
mod tables;
#[cfg(test)]
mod tests;
mod value;
mod vector_copy;

use super::facts::{Attributes, Convention, Function, Inst, Machine, Reg, Snapshot, Step};
use super::lower::Unsupported;
use super::rules::Breach;
use super::twins::Twins;
use regproof_verify::pair::Side;
use tables::{Abi, Table};

/// A step as two programs that have a meaning without the tables.
pub(super) struct Plain {
    /// It has just these two snapshots.
    pub(super) function: Function,
    pub(super) breach: Option<Breach>,
    /// Why a fault may lie in what is not known of the step, and not in the step.
    pub(super) doubt: Option<String>,
    /// Why the step is not proved, even if the two programs agree.
    pub(super) gap: Option<String>,
    /// Why the step is not judged, unless a fault is found in it.
    pub(super) unjudged: Option<String>,
}

/// The step, with all that is known of its target.
struct Subject<'a> {
    function: &'a Function,
    machine: &'a Machine,
    before: &'a Snapshot,
    after: &'a Snapshot,
    twins: &'a Twins<'a>,
    convention: &'a Convention,
    table: &'static Table,
    abi: Abi,
    stack_pointer: Reg,
}

pub(super) fn has_table(machine: &Machine) -> bool {
    Table::of(machine).is_some()
}

/// The step that makes the frame.
pub(super) fn without_frame<'a>(
    function: &'a Function,
    snapshots: [&'a Snapshot; 2],
    twins: &'a Twins<'a>,
) -> Result<Plain, Unsupported> {
    if function.machine.lanes.is_some() {
        return amdgpu::without_frame(function, snapshots, twins);
    }
    let mut subject = Subject::new(function, snapshots, twins)?;
    if subject.convention.has(Attributes::HAS_FUNCLETS) {
        return Err(Unsupported("a funclet has a frame of its own, which has no meaning".into()));
    }
    subject.abi = (subject.table.abi)(subject.machine, subject.convention)
        .map_err(|it| Unsupported(it.into()))?;
    // PowerPC's is kept by the system for all code, and its prologues always use it.
    if subject.convention.has(Attributes::NO_RED_ZONE) && !subject.abi.has_back_chain {
        subject.abi.red_zone = 0;
    }
    let (subject, plan) = (&subject, &plan::Plan::new(&subject)?);
    let trace = &flow::Trace::new(subject, plan)?;
    let layout = &layout::Layout::new(subject, trace);
    let rules::Findings { breach, doubt, gap } = rules::check(subject, trace, layout)?;
    let (function, breach) = rewrite::both(subject, plan, trace, layout, breach)?;
    Ok(Plain { function, breach, doubt, gap, unjudged: None })
}

/// A step that expands pseudos.
pub(super) fn with_pseudos<'a>(
    function: &'a Function,
    snapshots: [&'a Snapshot; 2],
    twins: &'a Twins<'a>,
    step: &Step,
) -> Result<Plain, Unsupported> {
    expansion::plain(&Subject::new(function, snapshots, twins)?, step)
}

impl<'a> Subject<'a> {
    fn new(
        function: &'a Function,
        [before, after]: [&'a Snapshot; 2],
        twins: &'a Twins<'a>,
    ) -> Result<Self, Unsupported> {
        let (machine, unsupported) = (&function.machine, |cause: &str| Unsupported(cause.into()));
        let table = Table::of(machine)
            .ok_or_else(|| unsupported("the frame has no meaning on this target"))?;
        let described = function.convention.as_ref().zip(after.stack_pointer);
        let (convention, stack_pointer) =
            described.ok_or_else(|| unsupported("LLVM has not described the frame"))?;
        Ok(Self {
            function,
            machine,
            before,
            after,
            twins,
            convention,
            table,
            abi: Abi::default(),
            stack_pointer,
        })
    }

    fn is_stack_pointer(&self, reg: Reg) -> bool {
        self.machine.overlap(reg, self.stack_pointer)
    }

    fn is_reserved(&self, reg: Reg) -> bool {
        self.machine.is_in_mask(reg, self.after.reserved)
    }

    /// As in "in bb.1, `RET 0` ...".
    fn about(&self, side: Side, inst: &Inst, remark: &str) -> String {
        let block = self.twins.at(side, inst.origin).map(|it| self.function.label(it.0));
        format!("in {}, `{}` {remark}", block.unwrap_or_default(), self.function.show(inst))
    }
}
