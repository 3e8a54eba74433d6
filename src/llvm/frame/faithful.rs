//! Whether the code for a pseudo does what the pseudo did.
//!
//! If the pseudo and all its code have rows, both are run on symbols, and must give the same results
//! and stores. A pseudo without a row means what its code does on registers that do not overlap. So
//! that code must read only the pseudo's inputs, each while it is intact, and write all its results.
//!
//! Invariant: nothing is said here of what else the code writes.

use super::Subject;
use super::effect::{Effect, Execution, Extent};
use super::expansion::Group;
use super::state::as_register;
use super::tables::Exit;
use super::value::{AbstractValue, Symbol};
use crate::llvm::facts::{Access, Flags, Inst, Literal, Machine, Origin, Reg, Traits};
use crate::llvm::targets::{Row, is_zero};
use smallvec::SmallVec;

pub(super) enum Objection {
    /// The instruction of the code that is at fault, the rule and the cause.
    Breach(Origin, &'static str, String),
    /// What the pseudo has become, that has no meaning.
    Unclear(String),
    /// Why its code may not give its results. What else that code destroys is known all the same.
    Doubtful(String),
}

type Registers = SmallVec<[Reg; 8]>;

/// Whether the registers have every unit of `reg` between them.
pub(super) fn covers(machine: &Machine, all: &[Reg], reg: Reg) -> bool {
    machine[reg].units.iter().all(|unit| all.iter().any(|&it| machine[it].units.contains(unit)))
}

pub(super) fn moves_stack(subject: &Subject, inst: &Inst) -> bool {
    inst.access(0)
        .filter(|it| it.is_def())
        .and_then(Access::physical)
        .is_some_and(|it| subject.is_stack_pointer(it))
}

pub(super) fn check(subject: &Subject, group: &Group) -> Result<(), Objection> {
    let misfit =
        group.code.iter().find(|it| subject.table.row(it).is_some_and(|row| !row.fits(it)));
    if let Some(inst) = misfit {
        return Err(Objection::Breach(
            inst.origin,
            "offset",
            "its immediate cannot be encoded".into(),
        ));
    }
    if group.pseudo.is(Traits::CALL | Traits::RETURN) {
        keeps_convention(subject, group)?;
    }
    agrees_by_rows(subject, group).unwrap_or_else(|| keeps_to_operands(subject, group))
}

/// A run of straight code on symbols.
struct Run<'a> {
    subject: &'a Subject<'a>,
    /// The latest last.
    written: Vec<(Reg, AbstractValue, Origin)>,
    stores: Vec<(Extent, AbstractValue, Origin)>,
}

impl<'a> Run<'a> {
    /// `loads` numbers the ranges that either side has loaded.
    fn of(subject: &'a Subject, code: &[&Inst], loads: &mut Vec<Extent>) -> Option<Self> {
        let mut run = Self { subject, written: Vec::new(), stores: Vec::new() };
        code.iter().try_for_each(|inst| run.step(inst, loads)).map(|()| run)
    }

    fn read(&self, reg: Reg) -> AbstractValue {
        let machine = self.subject.machine;
        match self.written.iter().rfind(|it| machine.overlap(it.0, reg)) {
            _ if is_zero(machine, &machine[reg].name) => 0.into(),
            Some(&(held, value, _)) => as_register(self.subject, held, value, reg),
            None if self.subject.is_stack_pointer(reg) => Symbol::Stack.into(),
            None => Symbol::Initial(reg).into(),
        }
    }

    fn step(&mut self, inst: &Inst, loads: &mut Vec<Extent>) -> Option<()> {
        let Subject { function, table, stack_pointer, machine, .. } = *self.subject;
        let read = |reg| self.read(reg);
        let mut execution = Execution::new(function, inst, stack_pointer, &read);
        match (table.row(inst), inst.opcode.row) {
            (_, Row::Constant(value)) => execution.set(0, value.into()),
            (row, _) => (row?.meaning)(&mut execution),
        }
        let mut results: SmallVec<[(Reg, AbstractValue); 4]> = inst
            .accesses()
            .filter(|it| it.1.flags.contains(Flags::DEF | Flags::DESCRIBED))
            .filter_map(|it| Some((it.1.physical()?, AbstractValue::Unknown)))
            .collect();
        let mut stores = Vec::new();
        for effect in execution.finish()? {
            match effect {
                Effect::Set(reg, value) => results.push((reg, value)),
                Effect::Copy(to, from) if machine[to].width <= machine[from].width => {
                    results.push((to, self.read(from)))
                }
                Effect::Load(reg, extent) if self.stores.is_empty() => {
                    extent.address.exact()?;
                    let known = loads.iter().position(|&it| it == extent).unwrap_or(loads.len());
                    loads.extend((known == loads.len()).then_some(extent));
                    results.push((reg, Symbol::Loaded(known as u32).into()));
                }
                Effect::Store(Some(reg), extent) => {
                    extent.address.exact()?;
                    stores.push((extent, self.read(reg).exact()?.into(), inst.origin));
                }
                Effect::Aligned(..) => {}
                _ => return None,
            }
        }
        self.stores.extend(stores);
        self.written.extend(
            results
                .into_iter()
                .map(|(reg, value)| (reg, value.wrapped(machine[reg].width), inst.origin)),
        );
        Some(())
    }
}

/// None if an instruction has no row, or a value is beyond the rows.
fn agrees_by_rows(subject: &Subject, group: &Group) -> Option<Result<(), Objection>> {
    let (machine, loads, last) = (subject.machine, &mut Vec::new(), group.code.last()?.origin);
    let (wanted, found) =
        (Run::of(subject, &[group.pseudo], loads)?, Run::of(subject, group.code, loads)?);
    let mut results = wanted.written.iter().filter(|it| it.1.exact().is_some()).peekable();
    (results.peek().is_some() || !wanted.stores.is_empty()).then_some(())?;
    for &(reg, value, _) in results {
        if found.read(reg).exact()? != value.exact()? {
            let writer = found.written.iter().rfind(|it| machine.overlap(it.0, reg));
            let cause = format!("${} does not get the value of the pseudo", machine[reg].name);
            return Some(Err(Objection::Breach(writer.map_or(last, |it| it.2), "value", cause)));
        }
    }
    let has = |run: &Run, store: &(Extent, AbstractValue, Origin)| {
        run.stores.iter().any(|it| (it.0, it.1) == (store.0, store.1))
    };
    let added = found.stores.iter().find(|it| !has(&wanted, it)).map(|it| it.2);
    let culprit = added.or(wanted.stores.iter().any(|it| !has(&found, it)).then_some(last));
    Some(culprit.map_or(Ok(()), |it| {
        Err(Objection::Breach(it, "effect", "it does not store what the pseudo stores".into()))
    }))
}

fn used(inst: &Inst) -> impl Iterator<Item = (Reg, &Access)> {
    let uses = inst.accesses().map(|it| it.1).filter(|it| it.is_use() && !it.is(Flags::UNDEF));
    uses.filter_map(|it| Some((it.physical()?, it)))
}

/// Later passes learn from a call's operands what it reads and destroys.
fn keeps_convention(subject: &Subject, group: &Group) -> Result<(), Objection> {
    let (machine, pseudo) = (subject.machine, group.pseudo);
    let Some(real) =
        group.code.iter().rfind(|it| it.is(Traits::CALL | Traits::RETURN | Traits::BRANCH))
    else {
        return Ok(());
    };
    let breach = |rule, cause: String| Err(Objection::Breach(real.origin, rule, cause));
    let masks = |inst: &Inst| {
        inst.literals().filter(|it| matches!(it, Literal::Mask(_))).collect::<SmallVec<[_; 1]>>()
    };
    let is_kept = |mask: &Literal| group.code.iter().any(|it| masks(it).contains(mask));
    if !pseudo.is(Traits::RETURN) && !masks(pseudo).iter().all(is_kept) {
        return breach("clobbers", "the call has lost its register mask".into());
    }
    let read: Registers = group.code.iter().flat_map(|it| used(it)).map(|it| it.0).collect();
    let lost =
        used(pseudo).find(|&(reg, _)| !subject.is_reserved(reg) && !covers(machine, &read, reg));
    if let Some((reg, _)) = lost.filter(|_| pseudo.is(Traits::CALL)) {
        return breach("fixed", format!("the call no longer reads ${}", machine[reg].name));
    }
    if !pseudo.is(Traits::RETURN) {
        return Ok(());
    }
    let Subject { function, before: snapshot, convention, table, .. } = *subject;
    let wanted = (table.left_to_expansion)(&Exit { function, snapshot, convention, inst: pseudo });
    let sp = |code: &[&Inst]| {
        let moves: Vec<&Inst> = code
            .iter()
            .copied()
            .filter(|it| {
                !it.is(Traits::TERMINATOR) && it.defined().any(|it| subject.is_stack_pointer(it))
            })
            .collect();
        Run::of(subject, &moves, &mut Vec::new())?
            .read(subject.stack_pointer)
            .exact()
            .map(AbstractValue::from)
    };
    let popped = (table.left_to_expansion)(&Exit { function, snapshot, convention, inst: real });
    match sp(group.absorbed.as_slice()).zip(sp(group.code)) {
        Some((before, after)) if before + wanted == after + popped => Ok(()),
        Some(_) => breach("stack-pointer", "it leaves with another stack pointer".into()),
        None => {
            Err(Objection::Unclear("moves the stack pointer in a way that has no meaning".into()))
        }
    }
}

fn keeps_to_operands(subject: &Subject, group: &Group) -> Result<(), Objection> {
    let (machine, pseudo) = (subject.machine, group.pseudo);
    let about = |inst: &Inst, remark: &str| {
        format!("has become `{}`, which {remark}", subject.function.show(inst))
    };
    let (unclear, mut doubt) =
        (|inst, remark: &str| Err(Objection::Unclear(about(inst, remark))), None);
    let inputs: Registers = used(pseudo).map(|it| it.0).collect();
    let (mut read, mut written, mut loaded) =
        (Registers::new(), Registers::new(), Registers::new());
    let overlaps = |all: &[Reg], reg| all.iter().any(|&it| machine.overlap(it, reg));
    for &inst in group.code {
        let is_event = Traits::STORES | Traits::CALL | Traits::SIDE_EFFECTS | Traits::TERMINATOR;
        if inst.is(Traits::STORES | Traits::CALL | Traits::TERMINATOR) && !pseudo.is(is_event) {
            return unclear(inst, "has effects");
        }
        if inst.defined().any(|it| subject.is_stack_pointer(it))
            && !pseudo.is(Traits::CALL | Traits::RETURN)
            && !pseudo.defined().any(|it| subject.is_stack_pointer(it))
        {
            return unclear(inst, "moves the stack pointer");
        }
        let is_zero = |reg: Reg| is_zero(machine, &machine[reg].name);
        let is_discarded =
            |reg| is_zero(reg) && overlaps(&written, reg) && pseudo.defined().any(|it| it == reg);
        if let Some((reg, _)) = used(inst).find(|it| inst.is(Traits::BRANCH) && is_discarded(it.0))
        {
            let cause = format!("it tests a result that has gone to ${}", machine[reg].name);
            return Err(Objection::Breach(inst.origin, "value", cause));
        }
        // Code may read a reserved register unasked, but not an input that it has overwritten.
        let is_followed = |&(reg, access): &(Reg, &Access)| {
            let varies =
                !is_zero(reg) && !machine[reg].is_constant && !subject.is_stack_pointer(reg);
            !subject.is_reserved(reg)
                || varies && !access.is(Flags::IMPLICIT) && overlaps(&inputs, reg)
        };
        for (reg, access) in used(inst).filter(|it| it.1.is(Flags::DESCRIBED) && is_followed(it)) {
            let is_tied = used(pseudo).any(|it| it.1.tied.is_some() && machine.overlap(it.0, reg));
            if !overlaps(&inputs, reg) && !overlaps(&written, reg) && !access.is(Flags::IMPLICIT) {
                return unclear(inst, &format!("reads ${}", machine[reg].name));
            } else if !overlaps(&inputs, reg) || !overlaps(&written, reg) || is_tied {
                read.push(reg);
            } else if !overlaps(&read, reg) || overlaps(&loaded, reg) && inst.is(Traits::LOADS) {
                let cause = format!(
                    "it reads ${}, which the code before it has overwritten",
                    machine[reg].name
                );
                return Err(Objection::Breach(inst.origin, "value", cause));
            } else if !access.is(Flags::IMPLICIT) {
                doubt.get_or_insert(about(
                    inst,
                    &format!("may want the old ${}", machine[reg].name),
                ));
            }
        }
        let described = inst
            .accesses()
            .filter(|it| it.1.flags.contains(Flags::DEF | Flags::DESCRIBED))
            .filter_map(|it| it.1.physical());
        written.extend(described.clone());
        loaded.extend(described.filter(|_| inst.is(Traits::LOADS)));
    }
    let repeated =
        group.code.iter().filter(|it| group.repeated.iter().any(|other| other.origin == it.origin));
    let rewritten: Registers = repeated.clone().flat_map(|it| it.defined()).collect();
    let is_lost = |reg| {
        used(pseudo).any(|it| it.0 == reg && it.1.tied.is_none() && !it.1.is(Flags::IMPLICIT))
            && overlaps(&rewritten, reg)
    };
    let mut reads = repeated.flat_map(|inst| used(inst).map(move |it| (inst, it.0)));
    if let Some((inst, reg)) = reads.find(|it| is_lost(it.1) && !machine[it.1].is_constant) {
        let cause =
            format!("it reads ${}, which the round before has overwritten", machine[reg].name);
        return Err(Objection::Breach(inst.origin, "value", cause));
    }
    let is_missing = |it: &&Access| {
        it.flags & (Flags::DEF | Flags::IMPLICIT | Flags::DEAD) == Flags::DEF
            && it.physical().is_some_and(|reg| {
                !overlaps(&written, reg) && !overlaps(&inputs, reg) && !machine[reg].is_constant
            })
    };
    match pseudo.accesses().map(|it| it.1).find(is_missing) {
        Some(result) => Err(Objection::Unclear(format!(
            "has become code that does not write {}",
            subject.function.show_storage(result.storage)
        ))),
        None if group.code.is_empty()
            && pseudo.is(Traits::STORES | Traits::CALL | Traits::TERMINATOR)
            && !pseudo.is(Traits::SIDE_EFFECTS) =>
        {
            Err(Objection::Unclear("has become no code".into()))
        }
        None => doubt.map_or(Ok(()), |it| Err(Objection::Doubtful(it))),
    }
}
