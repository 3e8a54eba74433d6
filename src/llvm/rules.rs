//! The constraints that the code after a step must meet, whatever values it has.
//!
//! Invariant: a step is blamed only for what the code before it did not already break.

use super::facts::{Access, Flags, Function, Inst, Literal, Origin, Reg, Storage, Traits};
use super::lower::{Entries, Task};
use super::passes::Liberties;
use super::targets::Row;
use regproof_verify::pair::Side;

pub(super) struct Breach {
    pub(super) origin: Origin,
    pub(super) rule: &'static str,
    pub(super) cause: String,
}

impl Breach {
    pub(super) fn beyond_slot(origin: Origin) -> Self {
        Self { origin, rule: "frame-size", cause: "it writes beyond its spill slot".into() }
    }
}

type Finding = Option<(&'static str, String)>;

pub(super) fn first_breach(task: Task) -> Option<Breach> {
    task.function.code(task.snapshots[1]).find_map(|(_, inst)| {
        let twin = task.twins.of(Side::After, inst).map(|it| it.1);
        let is_new = twin.is_none_or(|twin| !std::ptr::eq(twin, inst));
        let rules = Rules { task, function: task.function, inst, twin };
        let operands = || {
            inst.accesses().find_map(|(at, it)| {
                rules.tie(at, it).or_else(|| is_new.then(|| rules.operand(at, it))?)
            })
        };
        let (rule, cause) = operands().or_else(|| rules.records())?;
        Some(Breach { origin: inst.origin, rule, cause })
    })
}

struct Rules<'a> {
    task: Task<'a>,
    function: &'a Function,
    inst: &'a Inst,
    twin: Option<&'a Inst>,
}

impl Rules<'_> {
    fn name(&self, access: &Access) -> String {
        self.function.show_storage(access.storage).to_string()
    }

    fn overlap(&self, a: &Access, b: &Access) -> bool {
        let machine = &self.function.machine;
        let shape = |reg: Reg| machine[reg].shape.iter().filter(move |_| !machine[reg].is_constant);
        a.physical()
            .zip(b.physical())
            .is_some_and(|(a, b)| shape(a).any(|atom| machine[b].shape.contains(atom)))
    }

    /// Whether some instruction from before has this opcode, and fails the same test.
    fn is_old(&self, fails: impl Fn(&Inst) -> bool) -> bool {
        match self.twin {
            Some(twin) => fails(twin),
            None => self
                .function
                .code(self.task.snapshots[0])
                .any(|(_, it)| it.opcode.name == self.inst.opcode.name && fails(it)),
        }
    }

    fn tie(&self, at: usize, result: &Access) -> Finding {
        let partner = |inst: &Inst| {
            let result = inst.access(at).filter(|it| it.is_def())?;
            inst.access(result.tied?.into())
                .filter(|input| input.storage != result.storage)
                .copied()
        };
        let input = partner(self.inst)?;
        let is_due = self.task.liberties.contains(Liberties::UNTIES)
            || !self.is_old(|it| partner(it).is_some());
        let is_ssa = || {
            self.twin.is_none()
                && !self.task.liberties.intersects(Liberties::SPILLS | Liberties::UNTIES)
                && result.vreg().is_some()
        };
        (is_due && !is_ssa())
            .then(|| ("tied", format!("{} is tied to {}", self.name(result), self.name(&input))))
    }

    fn operand(&self, at: usize, access: &Access) -> Finding {
        let machine = &self.function.machine;
        if access.is(Flags::MISFIT)
            && self.twin.is_some()
            && !self.is_old(|it| it.accesses().any(|(_, it)| it.is(Flags::MISFIT)))
        {
            return Some((
                "class",
                format!(
                    "{} is not in the class {}",
                    self.name(access),
                    machine[access.asked?].name
                ),
            ));
        }
        // The rewriter keeps the explicit operands in their places, and inline assembly's own.
        let is_asm = matches!(self.inst.opcode.row, Row::InlineAsm | Row::AsmGoto);
        let has_place = |it: &&Access| {
            it.is(Flags::DESCRIBED) && (is_asm || !it.is(Flags::IMPLICIT)) && !it.is(Flags::LANE)
        };
        let twin = self.twin.filter(|_| has_place(&access) && Entries::of(self.inst).is_none())?;
        let (old, reg) = (twin.access(at).filter(has_place)?, access.physical()?);
        let is_fixed = is_asm || self.inst.is(Traits::CALL | Traits::RETURN) && old.asked.is_none();
        match old.storage {
            Storage::Physical(was) if was != reg && is_fixed && !old.is(Flags::RENAMABLE) => {
                return Some((
                    "fixed",
                    format!("{} stands where {} must", self.name(access), self.name(old)),
                ));
            }
            Storage::Virtual { class: Some(class), part, .. }
                if self.task.liberties.contains(Liberties::ASSIGNS) =>
            {
                if machine.part(class, part)?.allowed.binary_search(&reg).is_err() {
                    return Some((
                        "class",
                        format!(
                            "{} of the class {} is put in {}",
                            self.name(old),
                            machine[class].name,
                            self.name(access)
                        ),
                    ));
                }
                if self.task.snapshots.iter().all(|it| machine.is_in_mask(reg, it.reserved)) {
                    return Some((
                        "reserved",
                        format!(
                            "{} is put in {}, which is reserved",
                            self.name(old),
                            self.name(access)
                        ),
                    ));
                }
            }
            _ => {}
        }
        let others = self
            .inst
            .accesses()
            .filter(|&(other, it)| other != at && it.is(Flags::DESCRIBED) && it.is_def());
        let was_apart = |other: usize, it: &Access| match twin
            .access(other)
            .filter(|_| is_asm || !it.is(Flags::IMPLICIT))
        {
            Some(was) => was.storage != old.storage && !self.overlap(was, old),
            None => it.is(Flags::EARLY) && !self.overlap(it, old),
        };
        let mut clashing = others.filter(|&(other, it)| {
            access.is_def() && self.overlap(it, access) && was_apart(other, it)
        });
        clashing.next().map(|(_, it)| {
            ("results-overlap", format!("{} overlaps {}", self.name(access), self.name(it)))
        })
    }

    /// The runtime reads what a statepoint records while the call is under way.
    fn records(&self) -> Finding {
        /// The flag of a statepoint whose deoptimisation state need only be live on entry.
        const LIVE_IN: i64 = 2;
        let is_due = self.task.liberties.contains(Liberties::SAVES_RECORDS)
            && self.inst.opcode.row == Row::Statepoint;
        let (machine, entries) =
            (&self.function.machine, Entries::of(self.inst).filter(|_| is_due)?);
        let mask = self
            .inst
            .literals()
            .find_map(|it| if let Literal::Mask(mask) = it { Some(mask) } else { None })?;
        (self.inst.immediate(entries.recorded.get(1)?.start + 1)? & LIVE_IN == 0).then_some(())?;
        let mut registers = entries.recorded.iter().filter_map(|it| self.inst.access(it.start));
        let lost = registers.find(|it| {
            !it.is(Flags::UNDEF) && it.physical().is_some_and(|reg| !machine.is_in_mask(reg, mask))
        })?;
        Some(("late", format!("it records {}, which the call clobbers", self.name(lost))))
    }
}
