//! Writes the step as two programs without a frame.
//!
//! The one before restores each callee-saved register at each exit, and every exit reads them. In the
//! one after, a save is a copy to a slot for its address, an address is a symbol, and any other result
//! of frame code is undefined. Neither has the frame code's moves of the stack pointer.
//!
//! Invariant: a slot is made undefined wherever its memory may be overwritten.

use super::Subject;
use super::effect::{Effect, Extent};
use super::flow::{Event, Inserted, Kind, Trace};
use super::layout::Layout;
use super::plan::{Plan, destroys_in_name_only};
use super::program::Program;
use super::restore::restored;
use super::value::{AbstractValue, Symbol};
use crate::llvm::facts::{
    Attributes, Block, Flags, Function, Inst, Literal, Origin, Reg, Snapshot, Storage, Traits,
};
use crate::llvm::lower::Unsupported;
use crate::llvm::rules::Breach;
use regproof_verify::pair::Side;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

struct Rewriter<'a, 's> {
    subject: &'s Subject<'a>,
    plan: &'s Plan<'a>,
    trace: &'s Trace<'a>,
    program: Program,
    /// Each range of memory in which frame code saves a register.
    cells: Vec<(Extent, Storage)>,
    breached: Option<Origin>,
    /// The pair would lose a frame pointer that the machine keeps, so it is set again where it is read.
    revives_pointers: bool,
}

/// The two programs, and the breach with the origin that it has there.
pub(super) fn both<'a>(
    subject: &Subject<'a>,
    plan: &Plan<'a>,
    trace: &Trace<'a>,
    layout: &Layout,
    mut breach: Option<Breach>,
) -> Result<(Function, Option<Breach>), Unsupported> {
    let (program, breached) =
        (Program::new(subject.function, subject.before), breach.as_ref().map(|it| it.origin));
    let revives_pointers =
        subject.function.code(subject.after).any(|it| destroys_in_name_only(it.1));
    let mut rewriter =
        Rewriter { subject, plan, trace, program, cells: Vec::new(), breached, revives_pointers };
    let (preserved, set_by_frame) = rewriter.survey();
    let blocks = [rewriter.before(layout, &preserved), rewriter.after()?];
    let mut program = rewriter.program;
    if let Some(breach) = &mut breach {
        breach.origin = program.stand_for(Side::After, breach.origin);
    }
    let reserved = match set_by_frame.is_empty() {
        true => subject.after.reserved,
        false => program.function.machine.mask_without(subject.after.reserved, &set_by_frame),
    };
    let snapshots = blocks.map(|blocks| Snapshot {
        reserved,
        restored: preserved.clone(),
        ..subject.before.with_code(blocks)
    });
    Ok((program.finish(snapshots), breach))
}

impl<'a> Rewriter<'a, '_> {
    /// Makes the cells. Gives the registers that exits must restore, as far as anything writes
    /// them, and the reserved ones that frame code has to do with.
    fn survey(&mut self) -> (Vec<Reg>, Vec<Reg>) {
        let (subject, machine) = (self.subject, self.subject.machine);
        let (mut set_by_frame, mut pointers) =
            (Vec::new(), vec![subject.convention.frame_register]);
        for event in self.trace.events() {
            let Kind::Inserted(inserted) = &event.kind else { continue };
            let results = inserted.results.iter().filter(|it| subject.is_reserved(it.0));
            for &(reg, value) in
                results.filter(|it| !subject.is_stack_pointer(it.0) && !machine[it.0].is_constant)
            {
                set_by_frame.push(reg);
                pointers.extend(value.may_be_in_frame().then_some(reg));
            }
            for &effect in &inserted.effects {
                if let Effect::Store(Some(reg), extent) = effect
                    && extent.address.exact().is_some()
                    && self.cell(extent).is_none()
                {
                    let is_narrow = subject.convention.has(Attributes::NARROW_MASKS)
                        && machine[reg].name.starts_with('k');
                    let width = extent
                        .size
                        .constant()
                        .filter(|_| !is_narrow)
                        .map_or(machine[reg].width, |it| 8 * it as u32);
                    self.cells.push((extent, self.program.slot(width)));
                }
            }
        }
        let (mut written, mut masks) = (FxHashSet::default(), FxHashSet::default());
        for (_, inst) in subject.function.code(subject.after) {
            written.extend(inst.defined());
            if inst.is(Traits::CALL | Traits::SIDE_EFFECTS) && !inst.is(Traits::RETURN) {
                masks.extend(
                    inst.literals().filter_map(|it| {
                        if let Literal::Mask(mask) = it { Some(mask) } else { None }
                    }),
                );
            }
        }
        let overlaps = |all: &[Reg], reg| all.iter().any(|&it| machine.overlap(it, reg));
        let link = subject.abi.link.and_then(|it| machine.named(it));
        // A program may set a reserved register for good, as it does a global register variable.
        let is_at_risk = |&reg: &Reg| match subject.is_reserved(reg) && Some(reg) != link {
            true => overlaps(&set_by_frame, reg),
            false => {
                written.iter().any(|&it| machine.overlap(it, reg))
                    || masks.iter().any(|&mask| !machine.preserves(mask, reg))
            }
        };
        let mut preserved: Vec<Reg> = subject
            .convention
            .callee_saved
            .iter()
            .copied()
            .chain(link)
            .filter(is_at_risk)
            .collect();
        preserved.retain(|&it| !subject.is_stack_pointer(it));
        for &reg in
            set_by_frame.iter().filter(|&&it| !subject.abi.scratch.contains(&&*machine[it].name))
        {
            preserved
                .extend((!overlaps(&pointers, reg) && !overlaps(&preserved, reg)).then_some(reg));
        }
        set_by_frame.extend(link);
        let real = |&reg: &Reg| {
            let parts: Vec<Reg> = subject
                .abi
                .real_parts
                .iter()
                .filter_map(|it| machine.sub_register(reg, it))
                .collect();
            if parts.is_empty() { vec![reg] } else { parts }
        };
        let preserved = preserved.iter().flat_map(real).collect();
        (preserved, set_by_frame)
    }

    fn cell(&self, extent: Extent) -> Option<Storage> {
        self.cells.iter().find(|it| it.0 == extent).map(|it| it.1)
    }

    fn before(&mut self, layout: &Layout, preserved: &[Reg]) -> Vec<Block> {
        let (subject, machine, program) = (self.subject, self.subject.machine, &mut self.program);
        let mut pointers: FxHashMap<Origin, Vec<_>> = FxHashMap::default();
        for event in self.trace.events() {
            if let Kind::Reads(reg, value) = event.kind {
                pointers
                    .entry(event.inst.origin)
                    .or_default()
                    .extend(value.static_address().map(|it| (reg, it)));
            }
        }
        program.stand_for(Side::Before, Origin(0));
        let shadows: Vec<Storage> =
            preserved.iter().map(|&it| program.slot(machine[it].width)).collect();
        for (&reg, &shadow) in preserved.iter().zip(&shadows) {
            program.copy(shadow, Storage::Physical(reg));
        }
        let block = |block: &Block| {
            for (position, inst) in subject.function.insts_of(block).enumerate() {
                program.stand_for(Side::Before, inst.origin);
                for &(reg, address) in pointers.get(&inst.origin).into_iter().flatten() {
                    let sets = |it: &Inst| {
                        it.access(0)
                            .filter(|it| it.is_def())
                            .and_then(|it| it.physical())
                            .is_some_and(|it| machine.overlap(it, reg))
                    };
                    if !subject.function.insts_of(block).take(position).any(sets) {
                        program.set_address(Storage::Physical(reg), address);
                    }
                }
                for (&reg, &shadow) in
                    preserved.iter().zip(&shadows).filter(|_| inst.is(Traits::RETURN))
                {
                    let mut read = inst
                        .accesses()
                        .filter(|it| it.1.is_use() && !it.1.is(Flags::UNDEF))
                        .filter_map(|it| it.1.physical());
                    let is_link = subject.abi.link == Some(&machine[reg].name);
                    if is_link || !read.any(|it| machine.overlap(it, reg)) {
                        program.copy(Storage::Physical(reg), shadow);
                    }
                }
                if self.plan.kept(inst).is_some() || self.plan.is_replaced(inst) {
                    program.keep(inst);
                    continue;
                }
                inst.defined()
                    .filter(|&it| !subject.is_reserved(it))
                    .for_each(|it| program.undefine(Storage::Physical(it)));
                if let Some(taking) = self.plan.takings.get(&inst.origin) {
                    program.set_address(
                        Storage::Physical(taking.result),
                        layout.resolved(subject, taking.address),
                    );
                }
            }
            block.with_code(std::mem::take(&mut program.block))
        };
        subject.before.blocks.iter().map(block).collect()
    }

    fn after(&mut self) -> Result<Vec<Block>, Unsupported> {
        let (subject, all) = (self.subject, &self.subject.after.blocks);
        let (mut blocks, mut index) = (Vec::with_capacity(all.len()), 0);
        while let Some(block) = all.get(index) {
            self.block(index)?;
            let mut rewritten = block.with_code(Vec::new());
            index += 1;
            if let Some(detour) = self.detour(index - 1)? {
                for event in self.trace.blocks[detour.clone()].iter().flatten().flatten() {
                    self.destroys(event)?;
                }
                (rewritten.successors, rewritten.branch, index) =
                    (vec![all[detour.end].number], None, detour.end);
            } else if subject
                .function
                .insts_of(block)
                .all(|it| !it.is(Traits::BRANCH) || self.plan.kept(it).is_none())
            {
                rewritten.branch = None;
            }
            rewritten.insts = std::mem::take(&mut self.program.block);
            blocks.push(rewritten);
        }
        Ok(blocks)
    }

    /// If a block ends in a conditional branch of frame code: the blocks that may then run, in any
    /// order and any number of times, before the one that follows them all.
    fn detour(&self, index: usize) -> Result<Option<Range<usize>>, Unsupported> {
        let (subject, all) = (self.subject, &self.subject.after.blocks);
        let is_new_branch = |it: &&Inst| {
            it.is(Traits::BRANCH) && !it.is(Traits::BARRIER) && self.plan.kept(it).is_none()
        };
        let Some(branch) = subject.function.insts_of(&all[index]).rev().take(2).find(is_new_branch)
        else {
            return Ok(None);
        };
        let (mut detour, mut next) = (index + 1..index + 1, index);
        while next < detour.end {
            for to in all[next]
                .successors
                .iter()
                .filter_map(|&to| all.iter().position(|it| it.number == to))
            {
                detour = detour.start.min(to)..detour.end.max(to);
            }
            next += 1;
        }
        let is_bare =
            |block: &Block| subject.function.insts_of(block).all(|it| self.plan.kept(it).is_none());
        match detour.end < all.len() && all[detour.clone()].iter().all(is_bare) {
            true => Ok(Some(detour)),
            false => Err(Unsupported(subject.about(
                Side::After,
                branch,
                "is new, and leads round the program's own code",
            ))),
        }
    }

    /// Undefines what an instruction of a detour may write.
    fn destroys(&mut self, event: &Event) -> Result<(), Unsupported> {
        let inserted = match &event.kind {
            Kind::Inserted(inserted) => inserted,
            Kind::LoopsUntil(..) => return Ok(()),
            _ => {
                return Err(Unsupported(self.subject.about(
                    Side::After,
                    event.inst,
                    "stands in a loop of frame code",
                )));
            }
        };
        self.start(event.inst);
        for &effect in &inserted.effects {
            if let Effect::Store(_, extent) = effect {
                self.overwrite(extent);
            }
        }
        self.clobber(event.inst.defined().chain(inserted.results.iter().map(|it| it.0)));
        Ok(())
    }

    fn start(&mut self, inst: &Inst) {
        self.program.stand_for(Side::After, inst.origin);
        if self.breached.take_if(|it| *it == inst.origin).is_some() {
            self.program.nothing();
        }
    }

    fn block(&mut self, index: usize) -> Result<(), Unsupported> {
        let subject = self.subject;
        let mut events = self.trace.blocks[index].iter().flatten().peekable();
        for (position, inst) in subject.function.insts_of(&subject.after.blocks[index]).enumerate()
        {
            self.start(inst);
            while let Some(event) = events.next_if(|it| it.position == position) {
                match &event.kind {
                    Kind::Inserted(inserted) => self.inserted(event, inserted),
                    &Kind::Reads(reg, value) if self.revives_pointers => {
                        let address = value.static_address();
                        address.inspect(|&it| self.program.set_address(Storage::Physical(reg), it));
                    }
                    &Kind::Overwrites(limit) => {
                        let (bounds, allocates) = (
                            &self.trace.bounds,
                            limit == Symbol::Dynamic.into() && !inst.is(Traits::CALL),
                        );
                        self.forget(|it| {
                            !bounds.is_at_most(limit, it.address)
                                || allocates && it.address.has(|it| it == Symbol::Dynamic)
                        });
                    }
                    _ => {}
                }
            }
            if let Some(old) = self.plan.roles.get(&inst.origin).and_then(|it| it.stands_in_for()) {
                self.program.keep(old);
            } else if let Some(old) = self.plan.kept(inst) {
                let changed = || {
                    Unsupported(subject.about(
                        Side::After,
                        inst,
                        "has changed in more than its address",
                    ))
                };
                let restored = restored(subject, inst, old).ok_or_else(changed)?;
                match restored.inst {
                    Some(inst) => self.program.add(inst),
                    None => self.program.keep(old),
                }
                let is_own = |reg: &Reg| old.defined().any(|it| subject.machine.overlap(it, *reg));
                self.clobber(
                    restored
                        .clobbers
                        .into_iter()
                        .filter(|it| !is_own(it) && !old.is(Traits::RETURN)),
                );
            }
        }
        Ok(())
    }

    fn clobber(&mut self, registers: impl Iterator<Item = Reg>) {
        for reg in registers.filter(|&it| !self.subject.is_stack_pointer(it)) {
            self.program.undefine(Storage::Physical(reg));
        }
    }

    fn forget(&mut self, is_lost: impl Fn(&Extent) -> bool) {
        self.cells.iter().filter(|it| is_lost(&it.0)).for_each(|it| self.program.undefine(it.1));
    }

    fn overwrite(&mut self, extent: Extent) {
        let bounds = &self.trace.bounds;
        self.forget(|it| {
            !bounds.is_at_most(it.end(), extent.address)
                && !bounds.is_at_most(extent.end(), it.address)
        });
    }

    /// Moves single bits through a slot, since a register has no name for them.
    fn bits(&mut self, effects: &[Effect]) {
        let mut word = None;
        for &effect in effects {
            let (Effect::Deposit { to, from, at } | Effect::Extract { to, from, at }) = effect
            else {
                continue;
            };
            let whole @ Storage::Slot { index, .. } =
                *word.get_or_insert_with(|| self.program.slot(32))
            else {
                continue;
            };
            let through = Storage::Slot { index, offset: at, width: 1 };
            let [written, read] = if matches!(effect, Effect::Deposit { .. }) {
                [through, whole]
            } else {
                [whole, through]
            };
            self.program.copy(written, Storage::Physical(from));
            self.program.copy(Storage::Physical(to), read);
        }
    }

    fn inserted(&mut self, event: &Event, inserted: &Inserted) {
        let (subject, machine) = (self.subject, self.subject.machine);
        let register =
            |reg: Reg| (!subject.is_stack_pointer(reg)).then_some(Storage::Physical(reg));
        let source = |effect: &Effect| match *effect {
            Effect::Copy(_, from) => register(from),
            Effect::Load(_, extent) => self.cell(extent),
            _ => None,
        };
        let mut sources: Vec<Option<Storage>> =
            inserted.effects.iter().filter(|it| it.result().is_some()).map(source).collect();
        if inserted.effects.iter().any(|it| matches!(it, Effect::Store(..))) {
            // An exchange reads its memory before it writes it.
            for source in sources.iter_mut().flatten() {
                if let Storage::Slot { width, .. } = *source {
                    let earlier = self.program.slot(width);
                    self.program.copy(earlier, std::mem::replace(source, earlier));
                }
            }
        }
        for &effect in &inserted.effects {
            if let Effect::Store(from, extent) = effect {
                self.overwrite(extent);
                self.cell(extent)
                    .zip(from.and_then(register))
                    .inspect(|&(cell, from)| self.program.copy(cell, from));
            }
        }
        for (&(reg, value), source) in inserted.results.iter().zip(sources) {
            match (register(reg), value.static_address(), source) {
                (None, ..) => {}
                (Some(to), Some(address), _) => self.program.set_address(to, address),
                (Some(to), _, Some(from)) => self.program.copy(to, from),
                (Some(to), ..) => self.program.undefine(to),
            }
        }
        let is_written = |reg: &Reg| inserted.results.iter().any(|it| machine.overlap(it.0, *reg));
        self.clobber(event.inst.defined().filter(|it| !is_written(it)));
        self.bits(&inserted.effects);
        if inserted.sp_after != event.sp
            && !self.trace.bounds.is_at_most(inserted.sp_after, event.sp)
        {
            let (bounds, red_zone) = (&self.trace.bounds, subject.abi.red_zone);
            let is_protected =
                |sp: AbstractValue, cell: &Extent| bounds.is_at_most(sp - red_zone, cell.address);
            self.forget(|it| {
                !is_protected(inserted.sp_after, it)
                    && (is_protected(event.sp, it) || event.sp.exact().is_none())
            });
        }
    }
}
