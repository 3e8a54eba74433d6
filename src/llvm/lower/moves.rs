//! The instructions that only move bits or make constants. Passes add, drop and merge them freely.

use super::Lowering;
use super::operands::Writes;
use super::places::{self, Spans, cut, whole, width};
use crate::llvm::facts::{Access, Flags, Inst, Operand, Reg, Storage, SubIndex};
use crate::llvm::targets::{self, Fill, Row, Transfer, View, amdgpu};
use regproof_verify::pair::{Place, Side};
use smallvec::SmallVec;

impl<'a> Lowering<'a> {
    /// None, with nothing added, if the instruction is not one of them.
    pub(super) fn moves(&mut self, view: &View) -> Option<()> {
        if view.row == Row::Nothing
            || view.row == Row::Kill && view.accesses().all(|it| !it.1.is_def())
        {
            return Some(());
        }
        let result = view.access(0).filter(|it| it.is_def())?;
        let all = width(&self.spans(result.storage));
        let value = match view.row {
            Row::Kill => return self.kill(view),
            // It becomes no code. One that is dead may be given a register that is in use, and no
            // later pass is then allowed to take that for undefined.
            Row::ImplicitDef
                if result
                    .physical()
                    .is_some_and(|reg| self.is_part_of_reserved(reg) || result.is(Flags::DEAD)) =>
            {
                // The coalescer names the part that is wanted of a tuple that it has made again.
                let mut writes = Writes::default();
                for (_, part) in
                    view.accesses().skip(1).filter(|it| it.1.is_def() && !it.1.is(Flags::DEAD))
                {
                    self.clobber(view, part, &mut writes);
                }
                self.finish(writes);
                return Some(());
            }
            Row::ImplicitDef => Spans::new(),
            Row::Copy => {
                let source = view.access(1)?;
                if result.physical().is_some()
                    && result.storage == source.storage
                    && !source.is(Flags::UNDEF)
                    && self.bundled.is_empty()
                {
                    return Some(());
                }
                if source.is(Flags::UNDEF) { Spans::new() } else { self.read(source) }
            }
            Row::ExtractSubreg => {
                let flags = view.access(1)?.flags;
                self.read(&Access { flags, ..*view.access(2)? })
            }
            Row::RegSequence => {
                let rest = self.undefined(all);
                let pairs =
                    view.operands[1..].as_chunks().0.iter().take_while(|[it, _]| it.is_explicit());
                self.composed(result, rest, pairs)?
            }
            Row::InsertSubreg => {
                let rest = self.read(view.access(1)?);
                let rest = self.fitted(rest, all);
                self.composed(result, rest, view.operands[2..].first_chunk())?
            }
            Row::SubregToReg => {
                let rest = if self.promises_zeros(view)? {
                    self.number(0, all)
                } else {
                    self.undefined(all)
                };
                self.composed(result, rest, view.operands[2..].first_chunk())?
            }
            Row::Wave(amdgpu::Row::PackedMove) => self.packed_move(view.inst)?,
            Row::Constant(value) => self.number(value, self.operand_width(result)),
            Row::Move(bits, fill) => self.transferred(view, Transfer { from: 1, bits, fill })?,
            _ => {
                let transfer = targets::transfer(self.machine, view)?;
                let is_alike =
                    |twin: &Inst| targets::transfer(self.machine, &View::of(twin)).is_some();
                self.twin(view.inst).is_none_or(is_alike).then_some(())?;
                self.transferred(view, transfer)?
            }
        };
        self.move_to(view, &[(*result, value)]);
        Some(())
    }

    /// A frame or base pointer may be reserved where its sub-registers are not.
    fn is_part_of_reserved(&self, reg: Reg) -> bool {
        let is_reserved = |&it: &Reg| self.places.register(it).is_reserved;
        is_reserved(&reg)
            || self
                .snapshot
                .restored
                .iter()
                .any(|it| is_reserved(it) && self.machine.overlap(*it, reg))
    }

    /// Writes each value to its result at once, and clobbers what else the instruction defines.
    pub(super) fn move_to(&mut self, view: &View, moves: &[(Access, Spans)]) {
        let mut writes = Writes::default();
        let (mut results, mut inputs) =
            (SmallVec::<[Place; 2]>::new(), SmallVec::<[Place; 2]>::new());
        for (result, value) in moves {
            let bits = width(value).min(width(&self.spans(result.storage)));
            let (to, from) = (self.write(view, result, bits, &mut writes), cut(value, 0..bits));
            if to != from {
                results.push(self.place(&to));
                inputs.push(self.place(&from));
            }
        }
        if !results.is_empty() {
            self.pair.copy(&results, &inputs);
        }
        for (_, other) in
            view.accesses().filter(|(_, it)| it.flags.contains(Flags::DEF | Flags::IMPLICIT))
        {
            self.clobber(view, other, &mut writes);
        }
        self.finish(writes);
    }

    fn transferred(
        &mut self,
        view: &View,
        Transfer { from, bits, fill }: Transfer,
    ) -> Option<Spans> {
        let wanted = self.operand_width(view.access(0)?);
        let value = match view.operands.get(from)? {
            Operand::Literal(literal) => self.literal(*literal, wanted),
            Operand::Access(source) => {
                let value = self.read(source);
                self.fitted(value, self.operand_width(source))
            }
        };
        Some(self.extended(cut(&value, 0..bits.unwrap_or(wanted).min(wanted)), wanted, fill))
    }

    pub(super) fn extended(&mut self, mut value: Spans, wanted: u32, fill: Fill) -> Spans {
        let missing = wanted.saturating_sub(width(&value));
        match fill {
            Fill::Zeros if missing > 0 => value.extend(self.number(0, missing)),
            Fill::Sign if missing > 0 => {
                let place = self.place(&value);
                value.extend(whole(self.pair.sign(place, missing), missing));
            }
            _ => {}
        }
        value
    }

    /// `rest`, with each value in its lane of `result`.
    fn composed<'v>(
        &mut self,
        result: &Access,
        rest: Spans,
        lanes: impl IntoIterator<Item = &'v [Operand; 2]>,
    ) -> Option<Spans> {
        let (outer, mut value) = (self.spans(result.storage), rest);
        for [source, lane] in lanes {
            let (lane, mut next) = (self.spans(lane.access()?.storage), 0);
            let source = self.read(source.access()?);
            let source = self.fitted(source, width(&lane));
            for run in lane {
                let within = outer.iter().position(|it| places::contains(&[*it], &[run]))?;
                let at = width(&outer[..within]) + run.lo - outer[within].lo;
                let parts = [
                    cut(&value, 0..at),
                    cut(&source, next..next + run.len),
                    cut(&value, at + run.len..u32::MAX),
                ];
                (value, next) = (parts.into_iter().flatten().collect(), next + run.len);
            }
        }
        Some(value)
    }

    /// SUBREG_TO_REG says that the instruction which made its input cleared the bits above. Selectors
    /// also use it where any bits will do, so the program before counts on it only where that is so.
    fn promises_zeros(&self, view: &View) -> Option<bool> {
        let (source, lane) = (view.access(2)?, view.access(3)?);
        let is_vector = match lane.storage {
            Storage::Virtual { part, .. } => {
                targets::low_part(self.machine, self.machine.index_name(part))
            }
            _ => {
                return Some(
                    view.immediate(1)? == 0 && self.side == Side::After
                        || self.was_promised(view.inst),
                );
            }
        };
        let is_low = is_vector.is_some() && view.immediate(1)? == 0;
        let clears = |inst: &Inst| {
            let is_whole =
                |it: &Access| matches!(it.storage, Storage::Virtual { part: SubIndex::WHOLE, .. });
            is_whole(source)
                && targets::clears_above(
                    self.machine,
                    inst,
                    self.operand_width(source),
                    is_vector == Some(true),
                )
        };
        let defines =
            |inst: &&Inst| inst.accesses().any(|(_, it)| it.is_def() && it.vreg() == source.vreg());
        let mut earlier = self.function.insts_of(self.block).take(self.position).rev();
        let is_made_so = || match earlier.find(defines) {
            Some(definition) => clears(definition),
            None => {
                self.task.twins.definitions(source.vreg()).is_some_and(|mut all| all.all(clears))
            }
        };
        Some(is_low && (self.side == Side::After || { is_made_so }()))
    }

    /// In physical registers the maker is out of sight, so the promise stands wherever it could be true.
    fn was_promised(&self, inst: &Inst) -> bool {
        use crate::llvm::facts::Architecture::{AArch64, X86};
        inst.immediate(1) == Some(0) && matches!(self.machine.architecture, X86 | AArch64)
    }

    /// KILL keeps the bits that it reads. It stands in place of a copy of something undefined too.
    fn kill(&mut self, view: &View) -> Option<()> {
        for (_, result) in view.accesses().filter(|(_, it)| it.is_def() && !it.is(Flags::IMPLICIT))
        {
            let spans = self.spans(result.storage);
            let mut read = view.accesses().filter(|(_, it)| it.is_use() && !it.is(Flags::UNDEF));
            let is_kept = read.any(|(_, it)| {
                it.vreg().is_some() && it.vreg() == result.vreg()
                    || places::overlap(&self.spans(it.storage), &spans)
            });
            let is_reserved =
                result.physical().is_some_and(|reg| self.places.register(reg).is_reserved);
            if !is_kept && !is_reserved {
                self.undefine(&spans);
            }
        }
        Some(())
    }
}
