//! Follows the stack pointer and the addresses made from it through the code after, to a fixed point.
//!
//! Invariant: what an event says of a value holds on every path to its instruction.

mod inserted;
mod kept;
mod streaming;

use super::Subject;
use super::effect::{Effect, Effects, Execution};
use super::plan::{Plan, is_call};
use super::state::State;
use super::value::{AbstractValue, Bounds};
use crate::llvm::facts::{Attributes, BlockNumber, Inst, Reg, Traits};
use crate::llvm::lower::Unsupported;
use crate::llvm::targets::Row;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeSet;

/// How often a block may be visited. Only a loop that raises the stack pointer comes near it.
const MOST_VISITS: u32 = 200;

pub(super) struct Event<'a> {
    pub(super) position: usize,
    pub(super) inst: &'a Inst,
    /// As in the state before the instruction.
    pub(super) sp: AbstractValue,
    pub(super) ceiling: Option<AbstractValue>,
    pub(super) kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    Inserted(Box<Inserted>),
    /// The code shows that this object starts here. It does so by an access, or else by an address.
    Object {
        index: i32,
        start: AbstractValue,
        is_access: bool,
        fits: bool,
    },
    /// All below this is overwritten, by a call, a push or an alloca.
    Overwrites(AbstractValue),
    /// A call for which the convention holds.
    Call {
        are_arguments_in_place: bool,
    },
    /// An alloca starts so many bytes above the stack pointer.
    RoomForCalls(i64),
    /// The return or tail call that it was before.
    Exit(&'a Inst),
    /// The program reads a reserved register, in which frame code may have put an address.
    Reads(Reg, AbstractValue),
    /// An access through a pointer that may lead to an object. With a flag: it does on some path.
    Indirect(bool),
    /// A loop ends once the stack pointer is the second, and has the first on this branch.
    LoopsUntil(AbstractValue, AbstractValue),
}

pub(super) struct Inserted {
    pub(super) effects: Effects,
    /// The value of each register that an effect writes.
    pub(super) results: SmallVec<[(Reg, AbstractValue); 2]>,
    pub(super) sp_after: AbstractValue,
    /// It has no row, so all that it defines is taken to be destroyed.
    pub(super) is_opaque: bool,
    pub(super) fits: bool,
}

pub(super) struct Trace<'a> {
    /// For each block of the code after. None if nothing leads there.
    pub(super) blocks: Vec<Option<Vec<Event<'a>>>>,
    pub(super) bounds: Bounds,
}

struct Flow<'a, 's> {
    subject: &'s Subject<'a>,
    plan: &'s Plan<'a>,
    bounds: Bounds,
    /// Only a frame that is given up early can be reached through a stale pointer.
    follows_pointers: bool,
    state: State,
    position: usize,
    events: Vec<Event<'a>>,
    /// The ways out of the current block that have been found so far.
    edges: Vec<(BlockNumber, State)>,
    compared: Option<[AbstractValue; 2]>,
    count: Option<i64>,
    /// Vectors have another length than the one for which the frame was made.
    is_in_other_mode: bool,
}

impl<'a> Trace<'a> {
    pub(super) fn new(subject: &Subject<'a>, plan: &Plan<'a>) -> Result<Self, Unsupported> {
        let (convention, abi, all) = (subject.convention, &subject.abi, &subject.after.blocks);
        let bounds = Bounds {
            vscale: convention.vscale,
            vscale_unit: if abi.vscale_is_power_of_two { convention.vscale[0] } else { 1 },
            entry_alignment: abi.entry_alignment.unwrap_or(convention.stack_alignment),
            return_address: abi.return_address,
            stack_alignment: convention.stack_alignment,
            floor: None,
        };
        let follows_pointers = convention.has(Attributes::SHRINK_WRAPPED);
        let (state, events, edges) = (State::on_entry(), Vec::new(), Vec::new());
        let mut flow = Flow {
            subject,
            plan,
            bounds,
            follows_pointers,
            state,
            position: 0,
            events,
            edges,
            compared: None,
            count: None,
            is_in_other_mode: false,
        };
        let indices: FxHashMap<BlockNumber, usize> =
            all.iter().map(|it| it.number).zip(0..).collect();
        let mut entries: Vec<Option<State>> = vec![None; all.len()];
        let (mut blocks, mut visits): (Vec<_>, _) =
            (all.iter().map(|_| None).collect(), vec![0; all.len()]);
        let mut pending: BTreeSet<usize> = (0..all.len().min(1)).collect();
        while let Some(index) = pending.pop_first() {
            visits[index] += 1;
            if visits[index] > MOST_VISITS {
                return Err(Unsupported("the stack pointer does not settle in a loop".into()));
            }
            flow.state = entries[index].get_or_insert_with(State::on_entry).clone();
            flow.block(index, |to| indices.get(&to).is_some_and(|&it| all[it].unwinder.is_some()))?;
            blocks[index] = Some(std::mem::take(&mut flow.events));
            for (to, state) in flow.edges.drain(..) {
                let Some(&to) = indices.get(&to) else { continue };
                let has_changed = match &mut entries[to] {
                    Some(known) => known.join(&flow.bounds, &state, follows_pointers),
                    unknown => unknown.replace(state).is_none(),
                };
                pending.extend(has_changed.then_some(to));
            }
        }
        Ok(Self { blocks, bounds: flow.bounds })
    }

    pub(super) fn events(&self) -> impl Iterator<Item = &Event<'a>> + Clone {
        self.blocks.iter().flatten().flatten()
    }
}

impl<'a> Flow<'a, '_> {
    fn note(&mut self, inst: &'a Inst, kind: Kind<'a>) {
        let State { sp, ceiling, .. } = self.state;
        self.events.push(Event { position: self.position, inst, sp, ceiling, kind });
    }

    fn block(
        &mut self,
        index: usize,
        is_pad: impl Fn(BlockNumber) -> bool,
    ) -> Result<(), Unsupported> {
        let (subject, block) = (self.subject, &self.subject.after.blocks[index]);
        for &reg in block.unwinder.iter().flat_map(|it| &it.results) {
            self.state.write(subject.machine, reg, AbstractValue::Unknown);
        }
        let throws = block.successors.iter().any(|&it| is_pad(it));
        // The registers as the call leaves them, and whether its call sequence is yet to end. On x86
        // the unwinder takes the arguments off the stack, as the rest of that sequence does.
        let mut thrown: Option<(State, bool)> = None;
        (self.compared, self.is_in_other_mode) = (None, false);
        for (position, inst) in subject.function.insts_of(block).enumerate() {
            self.position = position;
            let Some(old) = self.plan.kept(inst) else {
                let next = block.insts.get(position + 1).map(|&it| &subject.function[it]);
                self.inserted(inst, next, block.number)?;
                continue;
            };
            let sp = self.state.sp;
            self.follow_mode(inst, block.unwinder.is_some())?;
            self.kept(inst, old);
            if inst.opcode.row == Row::AsmGoto {
                let targets = subject.after.blocks.iter().filter(|it| it.is_asm_target);
                let targets =
                    targets.map(|it| it.number).filter(|it| block.successors.contains(it));
                self.edges.extend(targets.map(|to| (to, self.state.clone())));
            } else if throws && is_call(inst) {
                thrown = Some((State { sp, ..self.state.clone() }, subject.abi.unwinder_pops));
            } else if let Some((state, is_open @ true)) =
                thrown.as_mut().filter(|_| inst.is(Traits::LABEL))
            {
                (state.sp, *is_open) = (self.state.sp, false);
            }
        }
        let is_branched = |to| {
            let mut events = self
                .events
                .iter()
                .filter_map(|it| if let Kind::Inserted(it) = &it.kind { Some(it) } else { None });
            events.any(|it| {
                it.effects.iter().any(|it| matches!(*it, Effect::Branch(other, _) if other == to))
            })
        };
        for &to in block.successors.iter().filter(|&&to| !is_branched(to)) {
            let state = thrown.as_ref().filter(|_| is_pad(to)).map_or(&self.state, |it| &it.0);
            self.edges.push((to, state.clone()));
        }
        Ok(())
    }

    fn effects(&self, inst: &'a Inst, next: Option<&'a Inst>) -> Option<Effects> {
        let Subject { function, table, stack_pointer, .. } = *self.subject;
        let read = |reg| self.state.read(self.subject, reg);
        let mut execution = Execution::new(function, inst, stack_pointer, &read);
        execution.next = next;
        (table.row(inst)?.meaning)(&mut execution);
        execution.finish()
    }

    fn uses_object(&mut self, index: i32, escapes: bool) {
        let object = self.subject.before.frame.object(index);
        let is_own =
            index >= 0 || object.is_some_and(|it| it.offset + self.subject.abi.first_argument < 0);
        if is_own {
            self.state.touch();
            self.state.has_escaped |= escapes;
        }
    }
}
