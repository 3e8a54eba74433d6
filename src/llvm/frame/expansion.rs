//! Judges a step that expands pseudos, as two programs in which the pseudos still stand.
//!
//! The code for a copy becomes the moves that its rows say. Any other pseudo stays in the place of its
//! code, once [`faithful`](super::faithful) has found that code to do the same, and is followed by a
//! clobber of all else that the code writes. The kernel then shows that nothing live is destroyed.
//!
//! Invariant: each instruction from after is kept as it was, or is in the code of exactly one pseudo.

use super::effect::{Effect, Execution};
use super::faithful::{self, Objection};
use super::program::Program;
use super::value::AbstractValue;
use super::{Plain, Subject, vector_copy};
use crate::llvm::facts::{
    Access, Block, BlockNumber, Flags, Inst, Literal, Operand, Origin, Reg, Snapshot, Step,
    Storage, Traits,
};
use crate::llvm::lower::Unsupported;
use crate::llvm::rules::Breach;
use crate::llvm::targets::{Row, View, is_zero, transfer};
use regproof_verify::pair::Side;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Pseudos that follow each other, and their code. Only a return takes in the instruction before it.
pub(super) struct Group<'a> {
    pub(super) absorbed: Option<&'a Inst>,
    pub(super) pseudo: &'a Inst,
    pub(super) code: &'a [&'a Inst],
    /// The instructions that are in a loop, of this code and of that for its neighbours.
    pub(super) repeated: &'a [&'a Inst],
}

struct Expander<'a, 's> {
    subject: &'s Subject<'a>,
    step: &'s Step,
    program: Program,
    breach: Option<Breach>,
    unjudged: Option<String>,
    /// All that the code writes beside the results of its pseudos.
    scratch: Vec<Reg>,
}

pub(super) fn plain(subject: &Subject, step: &Step) -> Result<Plain, Unsupported> {
    let (before, after) = (&subject.before.blocks, &subject.after.blocks);
    // The blocks that a pseudo becomes follow the one that had it.
    let is_old: FxHashSet<BlockNumber> = before.iter().map(|it| it.number).collect();
    let runs: Vec<&[Block]> = after.chunk_by(|_, next| !is_old.contains(&next.number)).collect();
    let is_alike = |(old, run): (&Block, &&[Block])| {
        let (last, inner) = (&run[run.len() - 1], &run[..run.len() - 1]);
        let is_inside = |to: &BlockNumber| run[1..].iter().any(|it| it.number == *to);
        (old.number, &old.successors) == (run[0].number, &last.successors)
            && inner.iter().flat_map(|it| &it.successors).all(is_inside)
    };
    if before.len() != runs.len() || !before.iter().zip(&runs).all(is_alike) {
        return Err(Unsupported("a pseudo has become a branch that has no meaning".into()));
    }
    if subject
        .function
        .code(subject.after)
        .any(|it| it.1.accesses().any(|it| it.1.vreg().is_some()))
    {
        return Err(Unsupported("it expands pseudos before their registers are known".into()));
    }
    let program = Program::new(subject.function, subject.before);
    let mut expander =
        Expander { subject, step, program, breach: None, unjudged: None, scratch: Vec::new() };
    let mut blocks: [Vec<Block>; 2] = Default::default();
    for (old, new) in before.iter().zip(runs) {
        subject.function.insts_of(old).for_each(|it| expander.pseudo(it));
        blocks[0].push(old.with_code(std::mem::take(&mut expander.program.block)));
        expander.block(old, new)?;
        blocks[1].push(old.with_code(std::mem::take(&mut expander.program.block)));
    }
    let Expander { program, breach, unjudged, scratch, .. } = expander;
    let is_destroyed = |&reg: &Reg| scratch.iter().any(|&it| subject.machine.overlap(it, reg));
    let unsaved = subject.convention.callee_saved.iter().copied().filter(is_destroyed);
    let restored: Vec<Reg> = subject.before.restored.iter().copied().chain(unsaved).collect();
    let snapshots = blocks
        .map(|blocks| Snapshot { restored: restored.clone(), ..subject.before.with_code(blocks) });
    Ok(Plain { function: program.finish(snapshots), breach, doubt: None, gap: None, unjudged })
}

/// An operand that a pass has added for the sake of liveness.
fn is_annotation(operand: &Operand) -> bool {
    operand.access().is_some_and(|it| !it.is(Flags::DESCRIBED))
}

impl<'a> Expander<'a, '_> {
    fn is_kept(&self, side: Side, inst: &Inst) -> bool {
        self.subject.twins.in_any_form(side, inst).is_some_and(|it| std::ptr::eq(it.1, inst))
    }

    /// Adds an instruction from before.
    fn pseudo(&mut self, inst: &Inst) {
        let is_move = matches!(inst.opcode.row, Row::Copy | Row::SubregToReg)
            && !self.is_kept(Side::Before, inst);
        let Some(to) = inst.access(0).filter(|_| is_move) else { return self.program.keep(inst) };
        self.program.stand_for(Side::Before, inst.origin);
        let (to, from) = match inst
            .access(2)
            .zip(inst.access(3))
            .filter(|_| inst.opcode.row == Row::SubregToReg)
        {
            Some((from, lane)) => (lane, Some(from)),
            None => (to, inst.access(1)),
        };
        let Some(from) = from.filter(|it| !it.is(Flags::UNDEF)) else {
            return self.program.undefine(to.storage);
        };
        if from.storage == to.storage {
            return;
        }
        // What it defines beside its result is dead, unless it also reads that. No move writes a
        // register's low part alone, so to read the whole keeps only its other parts.
        let is_read = |it: &Access| {
            inst.accesses().any(|(_, other)| {
                other.is_use() && other.is(Flags::IMPLICIT) && other.storage == it.storage
            })
        };
        let dead = inst
            .accesses()
            .map(|it| it.1)
            .filter(|it| it.flags.contains(Flags::DEF | Flags::IMPLICIT) && !is_read(it));
        self.program.copy_and_undefine(to.storage, from.storage, dead.map(|it| it.storage));
    }

    fn block(&mut self, old: &'a Block, new: &'a [Block]) -> Result<(), Unsupported> {
        let function = self.subject.function;
        let (before, after): (Vec<_>, Vec<_>) = (
            function.insts_of(old).collect(),
            new.iter().flat_map(|it| function.insts_of(it)).collect(),
        );
        if matches!(new, [only] if old.insts == only.insts) {
            before.iter().for_each(|it| self.program.keep(it));
            return Ok(());
        }
        let owners = self.owners(&before, &after)?;
        let (mut next, mut absorbed) = (0, None);
        let is_loop = |at: usize| {
            new[at..]
                .iter()
                .take(new.len() - 1 - at)
                .any(|it| new[1..=at].iter().any(|head| it.successors.contains(&head.number)))
        };
        let repeated: Vec<&Inst> = (1..new.len())
            .filter(|&at| is_loop(at))
            .flat_map(|at| function.insts_of(&new[at]))
            .collect();
        let inner: Vec<&Inst> =
            new.iter().skip(1).rev().skip(1).flat_map(|it| function.insts_of(it)).collect();
        if let Some(stray) = inner.iter().find(|it| self.is_kept(Side::After, it)) {
            return Err(Unsupported(self.subject.about(
                Side::After,
                stray,
                "has come to be in the code of a pseudo",
            )));
        }
        for (position, &pseudo) in before.iter().enumerate() {
            let count = owners[next..].iter().take_while(|&&it| it == position).count();
            let code = &after[next..next + count];
            next += count;
            let precedes_exit = before.get(position + 1).is_some_and(|it| it.is(Traits::RETURN));
            match code {
                [only] if std::ptr::eq(*only, pseudo) => self.program.keep(pseudo),
                [only] if (pseudo.opcode.row, only.opcode.row) == (Row::ImplicitDef, Row::Kill) => {
                    self.program.keep(pseudo)
                }
                [] if precedes_exit && faithful::moves_stack(self.subject, pseudo) => {
                    absorbed = Some(pseudo)
                }
                [only]
                    if pseudo.opcode.row == Row::Copy
                        && only.opcode.name.starts_with("PseudoVMV_V_")
                        && vector_copy::is_whole(
                            self.subject,
                            &before[..position],
                            pseudo,
                            only,
                        ) =>
                {
                    self.pseudo(pseudo)
                }
                [only] if self.copies_another_register(pseudo, only) => {
                    let origin = self.program.stand_for(Side::After, only.origin);
                    self.program.nothing();
                    let cause = "it stands for a copy, and does not read the source".into();
                    self.breach.get_or_insert(Breach { origin, rule: "value", cause });
                }
                _ if matches!(pseudo.opcode.row, Row::Copy | Row::SubregToReg) => {
                    code.iter().try_for_each(|it| self.moves(it))?
                }
                _ => self.expanded(&Group {
                    absorbed: absorbed.take(),
                    pseudo,
                    code,
                    repeated: &repeated,
                })?,
            }
        }
        match after.get(next) {
            Some(stray) => Err(Unsupported(self.subject.about(Side::After, stray, "has moved"))),
            None => Ok(()),
        }
    }

    /// Whether `inst`, which is all that a copy has become, reads some register and not the copy's
    /// source. That is wrong whatever it means.
    fn copies_another_register(&self, copy: &Inst, inst: &Inst) -> bool {
        let machine = self.subject.machine;
        let varying = |it: &Access| {
            let reg = it.physical().filter(|&reg| !machine[reg].is_constant)?;
            (it.is_use() && !it.is(Flags::UNDEF) && !is_zero(machine, &machine[reg].name))
                .then_some(reg)
        };
        let source = copy.access(1).and_then(varying).filter(|_| copy.opcode.row == Row::Copy);
        let mut named = inst.accesses().filter(|it| it.1.is_use()).filter_map(|it| it.1.physical());
        source.is_some_and(|source| !named.any(|it| machine.overlap(it, source)))
            && inst.opcode.row != Row::Kill
            && inst.accesses().any(|it| varying(it.1).is_some())
    }

    /// For each instruction from after, the position of the one from before that it stands for.
    fn owners(&self, before: &[&Inst], after: &[&Inst]) -> Result<Vec<usize>, Unsupported> {
        let positions: FxHashMap<Origin, usize> =
            before.iter().map(|it| it.origin).zip(0..).collect();
        let said = |it: &&Inst| {
            positions.get(self.step.expanded.get(&it.origin).unwrap_or(&it.origin)).copied()
        };
        let said: Vec<Option<usize>> = after.iter().map(said).collect();
        // Code in new blocks, or beside a pseudo that is changed in place, has no hint.
        let owner = |at: usize| {
            let owner = said[at].or_else(|| {
                let (previous, next) = (
                    said[..at].iter().rev().flatten().next().copied(),
                    said[at..].iter().flatten().next().copied(),
                );
                let between = previous.map_or(0, |it| it + 1)..next.unwrap_or(before.len());
                between
                    .chain(next)
                    .chain(previous)
                    .find(|&it| !self.is_kept(Side::Before, before[it]))
            });
            owner.ok_or_else(|| {
                Unsupported(self.subject.about(
                    Side::After,
                    after[at],
                    "is new, and stands for no pseudo",
                ))
            })
        };
        (0..after.len()).map(owner).collect()
    }

    /// Adds a part of the code for a copy. Its flags count for nothing, as on the machine.
    fn moves(&mut self, inst: &Inst) -> Result<(), Unsupported> {
        let (&Subject { function, table, stack_pointer, machine, .. }, program) =
            (self.subject, &mut self.program);
        let origin = program.stand_for(Side::After, inst.origin);
        if inst.opcode.row == Row::Kill {
            return Ok(());
        }
        let read = |reg: Reg| {
            if is_zero(machine, &machine[reg].name) { 0.into() } else { AbstractValue::Unknown }
        };
        let effects = table.row(inst).and_then(|row| {
            let mut execution = Execution::new(function, inst, stack_pointer, &read);
            (row.meaning)(&mut execution);
            execution.finish()
        });
        let others = |result: Reg| {
            let described = inst
                .accesses()
                .map(|it| it.1)
                .filter(|it| it.flags.contains(Flags::DEF | Flags::DESCRIBED));
            described.map(|it| it.storage).filter(move |&it| it != Storage::Physical(result))
        };
        match effects.as_deref() {
            Some(&[Effect::Copy(to, from)]) => program.copy_and_undefine(
                Storage::Physical(to),
                Storage::Physical(from),
                others(to),
            ),
            Some(&[Effect::Set(to, value)]) if let Some(value) = value.constant() => {
                others(to).for_each(|it| program.undefine(it));
                program.set(Storage::Physical(to), Literal::Immediate(value));
            }
            _ if !matches!(inst.opcode.row, Row::Copy | Row::Move(..) | Row::Constant(_))
                && transfer(machine, &View::of(inst)).is_none() =>
            {
                return Err(Unsupported(self.subject.about(
                    Side::After,
                    inst,
                    "stands for a copy, and is given no meaning",
                )));
            }
            _ => {
                let kept = inst.operands.iter().filter(|it| !is_annotation(it));
                let operands = kept.map(|it| it.without(Flags::UNDEF)).collect();
                program.add(Inst { origin, operands, ..inst.clone() });
            }
        }
        Ok(())
    }

    fn expanded(&mut self, group: &Group) -> Result<(), Unsupported> {
        let (subject, machine, pseudo) = (self.subject, self.subject.machine, group.pseudo);
        match faithful::check(subject, group) {
            Ok(()) => {}
            Err(Objection::Unclear(remark)) => {
                return Err(Unsupported(subject.about(Side::Before, pseudo, &remark)));
            }
            Err(Objection::Doubtful(remark)) => {
                self.unjudged.get_or_insert(subject.about(Side::Before, pseudo, &remark));
            }
            Err(Objection::Breach(inst, rule, cause)) => {
                let origin = self.program.stand_for(Side::After, inst);
                self.program.nothing();
                let cause = format!("{cause}; it stands for `{}`", subject.function.show(pseudo));
                self.breach.get_or_insert(Breach { origin, rule, cause });
            }
        }
        let results: SmallVec<[Reg; 4]> =
            group.absorbed.into_iter().chain([pseudo]).flat_map(|it| it.defined()).collect();
        let clobber = |this: &mut Self| {
            for inst in group.code {
                this.program.stand_for(Side::After, inst.origin);
                let described =
                    inst.accesses().filter(|it| it.1.flags.contains(Flags::DEF | Flags::DESCRIBED));
                for reg in described
                    .filter_map(|it| it.1.physical())
                    .filter(|&it| !subject.is_reserved(it))
                {
                    if !faithful::covers(machine, &results, reg) {
                        this.scratch.push(reg);
                        this.program.undefine_but(reg, &results);
                    }
                }
            }
        };
        let ends = pseudo.is(Traits::TERMINATOR);
        group.absorbed.inspect(|it| self.program.keep(it));
        ends.then(|| clobber(self));
        self.program.keep(pseudo);
        (!ends).then(|| clobber(self));
        Ok(())
    }
}
