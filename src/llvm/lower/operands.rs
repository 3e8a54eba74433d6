//! What an operand reads or writes, and what a write does to the bits beside it.

use super::places::{self, Span, Spans, cut, whole, width};
use super::{Lowering, Pinning};
use crate::llvm::facts::{Access, Flags, Literal, Operand, Storage, SubIndex, Traits};
use crate::llvm::targets::{self, View};
use regproof_verify::Bits;
use regproof_verify::pair::{Place, Side};

/// What an instruction does beside writing its results.
#[derive(Default)]
pub(super) struct Writes {
    /// The bits of its results.
    written: Spans,
    lost: Spans,
    cleared: Spans,
}

impl Writes {
    pub(super) fn lose(&mut self, spans: &[Span]) {
        self.lost.extend_from_slice(spans);
    }

    pub(super) fn has(&self, spans: &[Span]) -> bool {
        places::contains(&self.written, spans)
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn place(&mut self, spans: &[Span]) -> Place {
        self.places.place(&mut self.pair, spans)
    }

    pub(super) fn temporary(&mut self, width: u32) -> Spans {
        whole(self.pair.variable(width), width)
    }

    pub(super) fn undefined(&mut self, width: u32) -> Spans {
        self.places.undefined(&mut self.pair, width)
    }

    /// `value`, cut or sign-extended.
    pub(super) fn number(&mut self, value: i64, width: u32) -> Spans {
        let word = |index| if index == 0 { value } else { value >> 63 } as u64;
        let new = || self.pair.constant(&Bits::from_words(width, word));
        whole(*self.numbers.entry((value, width)).or_insert_with(new), width)
    }

    /// The value of an immediate, or the unknown value of a symbol or a frame index.
    pub(super) fn literal(&mut self, literal: Literal, width: u32) -> Spans {
        match literal {
            Literal::Immediate(value) => self.number(value, width),
            other => whole(self.pair.symbol(&format!("{other:?}"), width), width),
        }
    }

    pub(super) fn assign(&mut self, to: &[Span], from: &[Span]) {
        if to != from {
            let (to, from) = (self.place(to), self.place(from));
            self.pair.copy(&[to], &[from]);
        }
    }

    pub(super) fn undefine(&mut self, spans: &[Span]) {
        if !spans.is_empty() {
            let lost: smallvec::SmallVec<[Place; 16]> =
                spans.iter().map(|&it| self.place(&[it])).collect();
            self.pair.undefine(&lost);
        }
    }

    /// A copy of what `spans` hold now.
    pub(super) fn saved(&mut self, spans: &[Span]) -> Spans {
        let copy = self.temporary(width(spans));
        self.assign(&copy, spans);
        copy
    }

    /// `spans`, cut or padded with undefined bits.
    pub(super) fn fitted(&mut self, mut spans: Spans, wanted: u32) -> Spans {
        match width(&spans) {
            actual if actual > wanted => return cut(&spans, 0..wanted),
            actual if actual < wanted => spans.extend(self.undefined(wanted - actual)),
            _ => {}
        }
        spans
    }

    pub(super) fn spans(&mut self, storage: Storage) -> Spans {
        match storage {
            Storage::Physical(reg) => self.places.register(reg).spans.clone(),
            Storage::Virtual { number, class, part } => {
                let Some(part) = class.and_then(|class| self.machine.part(class, part)) else {
                    let cause =
                        format!("{} is no part of its class", self.function.show_storage(storage));
                    self.trouble.get_or_insert(super::Unsupported(cause));
                    return self.temporary(1);
                };
                let of = self.places.vreg(&mut self.pair, number, part.whole);
                part.runs
                    .iter()
                    .map(|run| Span { of, lo: run.start, len: run.len() as u32 })
                    .collect()
            }
            Storage::Slot { index, offset, width } => {
                let size = self.places.slot_width(self.snapshot, index).unwrap_or(1);
                let (of, len) = (
                    self.places.slot(&mut self.pair, index, size),
                    width.min(size.saturating_sub(offset)),
                );
                // The first bytes of a big-endian slot are the top of what a wide access reaches.
                let lo = if self.machine.big_endian {
                    size.saturating_sub(offset + len)
                } else {
                    offset
                };
                if len == 0 { self.temporary(width) } else { [Span { of, lo, len }][..].into() }
            }
            Storage::Loaded => self.loaded.clone(),
        }
    }

    /// All of the vreg that `storage` is a part of.
    pub(super) fn whole_vreg(&mut self, storage: Storage) -> Spans {
        match storage {
            Storage::Virtual { number, class, .. } => {
                self.spans(Storage::Virtual { number, class, part: SubIndex::WHOLE })
            }
            other => self.spans(other),
        }
    }

    /// How many bits an operation takes the operand to have, in whatever register it comes to be.
    pub(super) fn operand_width(&self, access: &Access) -> u32 {
        let asked = access.asked.filter(|_| !access.is(Flags::MISFIT));
        match access.storage {
            Storage::Physical(reg) => self.machine.width_in(asked, reg),
            Storage::Virtual { class, part, .. } => {
                let part = class.and_then(|class| self.machine.part(class, part));
                part.map_or(1, |part| self.machine.width_in(asked, part.example))
            }
            Storage::Slot { width, .. } => width,
            Storage::Loaded => width(&self.loaded),
        }
    }

    /// The bits that a use reads. With the flag `undef` it reads none.
    pub(super) fn read(&mut self, access: &Access) -> Spans {
        let earlier =
            self.bundled.iter().find(|it| it.0 == access.storage && !access.is(Flags::INTERNAL));
        let spans = earlier.map(|it| it.1.clone()).unwrap_or_else(|| self.spans(access.storage));
        if access.is(Flags::UNDEF) { self.undefined(width(&spans)) } else { spans }
    }

    /// The input of an operation. One that both sides call `undef` is ignored, so that the instruction
    /// may be repeated wherever its register holds something else.
    pub(super) fn input(&mut self, view: &View, access: &Access, wanted: u32) -> Spans {
        if access.is(Flags::UNDEF) && self.task.pinning != Pinning::All {
            let flagged =
                |it: &Operand| it.access().is_some_and(|it| it.is_use() && it.is(Flags::UNDEF));
            let agrees = |(ours, theirs): (&Operand, &Operand)| {
                !ours.is_explicit() || flagged(ours) == flagged(theirs)
            };
            let is_implicit = access.is(Flags::IMPLICIT);
            let twin = self.twin(view.inst).map(|it| &it.operands);
            let is_agreed = twin.is_none_or(|twin| match is_implicit {
                true => twin.iter().any(|it| flagged(it) && !it.is_explicit()),
                false => view.inst.operands.iter().zip(twin).all(agrees),
            });
            if is_agreed {
                return self.number(0, wanted);
            }
        }
        let spans = self.read(access);
        let may_be_lost =
            self.side == Side::After && access.tied.is_none() && view.is(Traits::CLOBBERS_EARLY);
        let spans =
            if may_be_lost { self.without_early_results(view, access, spans) } else { spans };
        let spans = self.fitted(spans, wanted);
        self.active_lanes(view, access, spans)
    }

    /// An early clobber destroys the input that a pass has put in its register.
    fn without_early_results(&mut self, view: &View, input: &Access, mut spans: Spans) -> Spans {
        let early = view.accesses().filter(|(_, it)| it.flags.contains(Flags::DEF | Flags::EARLY));
        for (_, result) in early {
            let written = self.spans(result.storage);
            let was_so = |twin: &crate::llvm::facts::Inst| {
                let has = |it: &Access| {
                    twin.accesses()
                        .any(|(_, old)| (old.storage, old.is_def()) == (it.storage, it.is_def()))
                };
                has(input) && has(result)
            };
            if places::overlap(&written, &spans)
                && self.twin(view.inst).is_some_and(|twin| !was_so(twin))
            {
                let kept = self.saved(&written);
                self.undefine(&written);
                spans = self.saved(&spans);
                self.assign(&written, &kept);
            }
        }
        spans
    }

    /// The low `bits` of a result, which the caller then writes. The rest of it is lost.
    pub(super) fn write(
        &mut self,
        view: &View,
        access: &Access,
        bits: u32,
        writes: &mut Writes,
    ) -> Spans {
        let all = self.spans(access.storage);
        let size = width(&all);
        match access.storage {
            Storage::Physical(reg) if self.machine[reg].is_constant => return self.number(0, bits),
            Storage::Physical(reg) => {
                let above = &self.places.register(reg).above;
                let clears = !access.is(Flags::IMPLICIT)
                    && targets::clears_above(self.machine, view.inst, size, size > 64);
                let is_kept =
                    || self.annotations(view, access).any(|it| it.is_use() && !it.is(Flags::UNDEF));
                match clears {
                    true => writes.cleared.extend_from_slice(above),
                    false if !above.is_empty() && !is_kept() => writes.lose(above),
                    false => {}
                }
            }
            Storage::Virtual { part, .. } if part != SubIndex::WHOLE => {
                let vreg = self.whole_vreg(access.storage);
                let low_part = targets::low_part(self.machine, self.machine.index_name(part));
                if low_part.is_some_and(|is_vector| {
                    targets::clears_above(self.machine, view.inst, size, is_vector)
                }) {
                    writes.cleared.extend(
                        cut(&vreg, size..u32::MAX)
                            .into_iter()
                            .filter(|_| self.is_one_register(access)),
                    );
                }
                if access.is(Flags::UNDEF) {
                    writes.lose(&vreg);
                }
            }
            Storage::Slot { width, .. }
                if width > size && self.side == Side::After && self.twin(view.inst).is_none() =>
            {
                self.beyond_slot.get_or_insert(view.inst.origin);
            }
            _ => {}
        }
        let mut spans = cut(&all, 0..bits);
        writes.written.extend_from_slice(&spans);
        if bits < size {
            writes.lose(&cut(&all, bits..size));
        } else if bits > size {
            spans.extend(self.number(0, bits - size));
        }
        spans
    }

    /// Whether the vreg is no tuple.
    fn is_one_register(&self, access: &Access) -> bool {
        let Storage::Virtual { class: Some(class), .. } = access.storage else { return false };
        self.machine
            .part(class, SubIndex::WHOLE)
            .is_some_and(|it| self.machine[it.example].is_extension)
    }

    /// The implicit operands that name more than all of `explicit`.
    fn annotations<'v>(
        &self,
        view: &'v View,
        explicit: &Access,
    ) -> impl Iterator<Item = &'v Access> {
        view.accesses()
            .map(|it| it.1)
            .filter(|it| !it.is(Flags::DESCRIBED) && self.encloses(it.storage, explicit.storage))
    }

    fn encloses(&self, outer: Storage, inner: Storage) -> bool {
        match (outer, inner) {
            _ if outer == inner => false,
            (Storage::Physical(outer), Storage::Physical(inner)) => {
                let (outer, inner) = (&self.machine[outer].shape, &self.machine[inner].shape);
                inner.iter().all(|atom| outer.contains(atom))
            }
            (
                Storage::Virtual { number, part: SubIndex::WHOLE, .. },
                Storage::Virtual { number: other, .. },
            ) => number == other,
            _ => false,
        }
    }

    /// Whether an implicit operand only says, for liveness, which register an explicit one is part of.
    pub(super) fn is_annotation(&self, view: &View, implicit: &Access) -> bool {
        let is_redefined =
            || view.accesses().any(|(_, it)| it.is_def() && it.storage == implicit.storage);
        let restates = |it: &Access| match (implicit.is_def(), it.is_def()) {
            (true, is_def) => is_def,
            (false, true) => is_redefined(),
            (false, false) => !it.is(Flags::UNDEF),
        };
        let mut explicit = view
            .inst
            .accesses()
            .map(|it| it.1)
            .filter(|it| it.is(Flags::DESCRIBED) && !it.is(Flags::LANE));
        !implicit.is(Flags::DESCRIBED)
            && explicit.any(|it| self.encloses(implicit.storage, it.storage) && restates(it))
    }

    /// An implicit result that is no result of the operation. What the instruction also reads is kept.
    pub(super) fn clobber(&mut self, view: &View, access: &Access, writes: &mut Writes) {
        let is_read = |it: &Access| {
            it.is_use()
                && it.is(Flags::IMPLICIT)
                && !it.is(Flags::UNDEF)
                && it.storage == access.storage
        };
        let is_reserved =
            access.physical().is_some_and(|reg| self.places.register(reg).is_reserved);
        if !is_reserved
            && !self.is_part_of_a_copy(view.inst, access)
            && (access.is(Flags::DESCRIBED) || !view.accesses().any(|(_, it)| is_read(it)))
        {
            let spans = self.spans(access.storage);
            writes.lose(&spans);
        }
    }

    /// Follows the instruction that has written the results.
    pub(super) fn finish(&mut self, mut writes: Writes) {
        if writes.cleared.is_empty() && writes.lost.is_empty() {
            return;
        }
        places::remove(&mut writes.cleared, &writes.written);
        places::remove(&mut writes.lost, &writes.written);
        places::remove(&mut writes.lost, &writes.cleared);
        self.undefine(&writes.lost);
        for span in writes.cleared {
            let zeros = self.number(0, span.len);
            self.assign(&[span], &zeros);
        }
    }
}
