//! Finds the inserted instructions that stand for a removed one, among those that are in its place.
//!
//! Invariant: a pseudo gets a stand-in only if its code has the one shape that is described here.

use super::Subject;
use super::plan::{Role, Taking};
use super::value::Sum;
use crate::llvm::facts::{Access, Flags, Inst, Literal, Origin, Reg, Traits};

type Roles<'a> = Vec<(Origin, Role<'a>)>;

fn register(inst: &Inst, at: usize) -> Option<Reg> {
    inst.access(at).and_then(Access::physical)
}

pub(super) fn of_taking<'a>(
    subject: &Subject,
    old: &Inst,
    taking: Taking,
    new: &[&Inst],
) -> Option<Roles<'a>> {
    old.access(0).filter(|it| !it.is(Flags::DEAD))?;
    let last =
        new.iter().rfind(|it| it.defined().any(|it| subject.machine.overlap(it, taking.result)))?;
    Some(vec![(last.origin, Role::Completes(taking))])
}

pub(super) fn of_pseudo<'a>(subject: &Subject, old: &'a Inst, new: &[&Inst]) -> Option<Roles<'a>> {
    let is_stack_pointer = |it: Option<Reg>| it.is_some_and(|it| subject.is_stack_pointer(it));
    let moves_stack = |inst: &Inst, by: Option<Reg>| {
        is_stack_pointer(register(inst, 0))
            && (1..4).any(|at| by.is_some() && register(inst, at) == by)
    };
    match &*old.opcode.name {
        _ if old.is(Traits::RETURN) => {
            Some(vec![(new.iter().find(|it| it.is(Traits::RETURN))?.origin, Role::Return(old))])
        }
        // A loop of probes, and then a move of its operand to the stack pointer.
        "PROBED_STACKALLOC_DYN" => {
            let is_move =
                |it: &&&Inst| moves_stack(it, register(old, 0)) && it.immediate(2) == Some(0);
            Some(vec![(new.iter().find(is_move)?.origin, Role::Alloca(old))])
        }
        // PowerPC stores the back chain as it adds the negated size, and then steps over the room for calls.
        "DYNALLOC" | "DYNALLOC8" => {
            let [store, sum] = new.array_windows().find(|[store, sum]| {
                store.is(Traits::STORES)
                    && moves_stack(store, register(old, 1))
                    && sum.opcode.name.starts_with("ADDI")
                    && register(sum, 0) == register(old, 0)
                    && is_stack_pointer(register(sum, 1))
            })?;
            Some(vec![
                (store.origin, Role::Alloca(old)),
                (sum.origin, Role::AllocaResult(sum.immediate(2)?)),
            ])
        }
        name if name.starts_with("PseudoVSPILL") || name.starts_with("PseudoVRELOAD") => {
            pieces(subject, old, new)
        }
        _ => None,
    }
}

/// RISC-V moves a tuple of vectors by loads or stores of whole registers, the lowest first.
fn pieces<'a>(subject: &Subject, old: &'a Inst, new: &[&Inst]) -> Option<Roles<'a>> {
    let (machine, Literal::Frame(index)) = (subject.machine, old.literal(1)?) else { return None };
    let (mut left, mut offset, mut roles) =
        (&machine[register(old, 0)?].shape[..], 0, Roles::new());
    let is_like = |it: &&&Inst| {
        it.is(old.traits & (Traits::LOADS | Traits::STORES)) && it.opcode.name.starts_with('V')
    };
    for inst in new.iter().filter(is_like) {
        let piece = &machine[register(inst, 0)?];
        let Some(rest) = left.strip_prefix(&piece.shape[..]) else { continue };
        roles.push((
            inst.origin,
            Role::Piece {
                index,
                offset: Sum::scalable(offset),
                ends: rest.is_empty().then_some(old),
            },
        ));
        (left, offset) = (rest, offset + i64::from(piece.width / 8));
    }
    left.is_empty().then_some(roles)
}
