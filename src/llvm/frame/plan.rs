//! Sorts the instructions of the step into those that it kept, removed and inserted.
//!
//! Invariant: each removed instruction has a meaning here. Which inserted one stands for it is a
//! guess, and the pair shows if the guess is wrong.

use super::Subject;
use super::effect::{Effect, Execution};
use super::roles;
use super::value::{AbstractValue, Sum, Symbol};
use crate::llvm::facts::{BlockNumber, Inst, Literal, Origin, Reg, Traits};
use crate::llvm::lower::Unsupported;
use crate::llvm::targets::Row;
use regproof_verify::pair::Side;
use rustc_hash::{FxHashMap, FxHashSet};

/// The code between the two pseudos that make and give up the room for a call's arguments.
pub(super) struct Sequence {
    /// The bytes above the stack pointer that the callee may use.
    pub(super) outgoing: i64,
    /// Those of them that lie in an alloca, unless pushes make them.
    pub(super) in_alloca: i64,
    /// Those that the callee takes off the stack.
    pub(super) popped: i64,
    pub(super) call: Option<Origin>,
    /// The sequence that it lies in, as the `memcpy` of an argument does.
    pub(super) outer: Option<u32>,
}

/// An instruction of the code before that only puts an address of the frame in a register.
#[derive(Clone, Copy)]
pub(super) struct Taking {
    pub(super) result: Reg,
    pub(super) address: Sum,
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    /// By the origin of an instruction from after: what it was before, if it is kept.
    kept: Vec<Option<&'a Inst>>,
    pub(super) sequences: Vec<Sequence>,
    sequence_of: Vec<Option<u32>>,
    pub(super) takings: FxHashMap<Origin, Taking>,
    /// By the origin of an inserted instruction.
    pub(super) roles: FxHashMap<Origin, Role<'a>>,
    /// The removed instructions that have a stand-in.
    replaced: FxHashSet<Origin>,
}

/// What an inserted instruction does of a removed one.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// It is the last to write the register in which an address is taken.
    Completes(Taking),
    Return(&'a Inst),
    /// It sets the stack pointer.
    Alloca(&'a Inst),
    /// It adds so many bytes to the stack pointer, for the result of the alloca just before it.
    AllocaResult(i64),
    /// It spills or reloads a part of a tuple, at an offset in an object. The last piece has the pseudo.
    Piece {
        index: i32,
        offset: Sum,
        ends: Option<&'a Inst>,
    },
}

impl<'a> Role<'a> {
    /// The removed instruction that takes its place in the pair.
    pub(super) fn stands_in_for(self) -> Option<&'a Inst> {
        match self {
            Self::Return(old) | Self::Alloca(old) => Some(old),
            Self::Piece { ends, .. } => ends,
            Self::Completes(_) | Self::AllocaResult(_) => None,
        }
    }
}

/// Some(true) for the start of a call sequence, and Some(false) for its end.
pub(super) fn sequence_boundary(inst: &Inst) -> Option<bool> {
    let rest = inst.opcode.name.trim_start_matches('t').strip_prefix("ADJCALLSTACK")?;
    Some(rest.starts_with("DOWN"))
}

impl<'a> Plan<'a> {
    pub(super) fn new(subject: &Subject<'a>) -> Result<Self, Unsupported> {
        let origins = subject.function.origins.max(1);
        let mut plan =
            Self { kept: vec![None; origins], sequence_of: vec![None; origins], ..Self::default() };
        // By the kept instruction that precedes them.
        let mut removed: FxHashMap<Origin, Vec<&'a Inst>> = FxHashMap::default();
        let mut latest = Origin(0);
        for (_, inst) in subject.function.code(subject.before) {
            let has_index = inst.is(Traits::HAS_FRAME_INDEX);
            let taking = has_index.then(|| taking(subject, inst)).flatten();
            let twin = subject.twins.in_any_form(Side::Before, inst).map(|it| it.1);
            if let Some(taking) = taking {
                plan.takings.insert(inst.origin, taking);
            } else if twin.is_some_and(|it| has_index || it.opcode.name == inst.opcode.name) {
                (plan.kept[inst.origin.0 as usize], latest) = (Some(inst), inst.origin);
                continue;
            } else if sequence_boundary(inst).is_some() || inst.opcode.row == Row::Nothing {
                continue;
            }
            removed.entry(latest).or_default().push(inst);
        }
        plan.find_sequences(subject);
        plan.find_roles(subject, &removed);
        let is_lost = |it: &&&Inst| !plan.takings.contains_key(&it.origin) && !plan.is_replaced(it);
        match removed.values().flatten().filter(is_lost).min_by_key(|it| it.origin) {
            Some(lost) => Err(Unsupported(subject.about(
                Side::Before,
                lost,
                "is expanded, and has no meaning",
            ))),
            None => Ok(plan),
        }
    }

    /// What an instruction from after was before, if it is kept.
    pub(super) fn kept(&self, inst: &Inst) -> Option<&'a Inst> {
        self.kept[inst.origin.0 as usize]
    }

    pub(super) fn sequence_of(&self, inst: &Inst) -> Option<u32> {
        self.sequence_of[inst.origin.0 as usize]
    }

    pub(super) fn is_replaced(&self, old: &Inst) -> bool {
        self.replaced.contains(&old.origin)
    }

    fn find_roles(&mut self, subject: &Subject<'a>, removed: &FxHashMap<Origin, Vec<&'a Inst>>) {
        let code: Vec<&Inst> = subject
            .function
            .code(subject.after)
            .take_while(|_| !removed.is_empty())
            .map(|it| it.1)
            .collect();
        let runs: Vec<&[&Inst]> = code.chunk_by(|_, next| self.kept(next).is_none()).collect();
        for run in runs {
            let (latest, new) = if self.kept(run[0]).is_some() {
                (run[0].origin, &run[1..])
            } else {
                (Origin(0), run)
            };
            for &old in removed.get(&latest).into_iter().flatten() {
                let free: Vec<&Inst> = new.iter().copied().filter(|it| !matches!(self.roles.get(&it.origin), Some(role) if !matches!(role, Role::Completes(_)))).collect();
                let roles = match self.takings.get(&old.origin) {
                    Some(&taking) => roles::of_taking(subject, old, taking, &free),
                    None => roles::of_pseudo(subject, old, &free),
                };
                self.replaced.extend(
                    roles
                        .iter()
                        .flatten()
                        .filter_map(|it| it.1.stands_in_for())
                        .map(|it| it.origin),
                );
                self.roles.extend(roles.into_iter().flatten());
            }
        }
    }

    fn find_sequences(&mut self, subject: &Subject) {
        let mut unvisited: FxHashMap<BlockNumber, _> =
            subject.before.blocks.iter().map(|it| (it.number, it)).collect();
        let mut pending: Vec<_> =
            subject.before.blocks.first().map(|it| (it.number, None)).into_iter().collect();
        while let Some((number, mut current)) = pending.pop() {
            let Some(block) = unvisited.remove(&number) else { continue };
            for inst in subject.function.insts_of(block) {
                let size = |at| {
                    inst.immediate(at)
                        .filter(|it| (0..i64::from(u32::MAX)).contains(it))
                        .unwrap_or(0)
                };
                match (
                    sequence_boundary(inst),
                    current.map(|it: u32| &mut self.sequences[it as usize]),
                ) {
                    (Some(true), _) => {
                        let outer = current.replace(self.sequences.len() as u32);
                        let (outgoing, in_alloca) = (size(0), size(1));
                        self.sequences.push(Sequence {
                            outgoing,
                            in_alloca,
                            popped: 0,
                            call: None,
                            outer,
                        });
                    }
                    (Some(false), Some(sequence)) => {
                        (sequence.popped, current) = (size(1), sequence.outer)
                    }
                    (None, Some(sequence)) => {
                        self.sequence_of[inst.origin.0 as usize] = current;
                        if is_call(inst) {
                            sequence.call = Some(inst.origin);
                        } else if inst.opcode.name.starts_with("PUSH") {
                            sequence.in_alloca = 0;
                        }
                    }
                    (_, None) => {}
                }
            }
            pending.extend(block.successors.iter().map(|&to| (to, current)));
        }
    }
}

/// A call that comes back. x86's pseudos for thread-local variables are calls in all but their flags.
pub(super) fn is_call(inst: &Inst) -> bool {
    inst.is(Traits::CALL) && !inst.is(Traits::RETURN) || inst.opcode.name.starts_with("TLS_")
}

fn taking(subject: &Subject, inst: &Inst) -> Option<Taking> {
    (!inst.is(Traits::LOADS | Traits::STORES)).then_some(())?;
    let read = |reg| {
        if subject.is_stack_pointer(reg) { Symbol::Stack.into() } else { AbstractValue::Unknown }
    };
    let mut execution = Execution::new(subject.function, inst, subject.stack_pointer, &read);
    (subject.table.row(inst)?.meaning)(&mut execution);
    let [Effect::Set(result, AbstractValue::Exact(address))] = *execution.finish()? else {
        return None;
    };
    matches!(address.base(), Some(Symbol::Object(_) | Symbol::Stack))
        .then_some(Taking { result, address })
}

/// Whether a frame or base pointer outlives `inst` whatever that says, since `longjmp` or its own
/// expansion restores it.
pub(super) fn destroys_in_name_only(inst: &Inst) -> bool {
    let name = &*inst.opcode.name;
    !inst.is(Traits::CALL) && inst.literals().any(|it| matches!(it, Literal::Mask(_)))
        || inst.opcode.row == Row::SetJump
        || name == "BCLalways"
        || name.contains("_SAVE_RBX")
        || name.contains("sjlj")
}
