//! Lays the registers, vregs and spill slots of a step out as variables.
//!
//! Invariant: two registers share a bit of a variable exactly if they overlap in LLVM.

use crate::llvm::facts::{
    Architecture, Atom, Flags, Function, Literal, Machine, Mask, Operand, Reg, Snapshot, Storage,
    Traits,
};
use crate::llvm::targets::{Row, is_zero};
use regproof_verify::Bits;
use regproof_verify::limits::MAX_WIDTH;
use regproof_verify::pair::{Builder, Place};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use std::cmp::Reverse;
use std::ops::Range;

/// `len` bits of a variable or a constant, from `lo` up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Span {
    pub(super) of: Place,
    pub(super) lo: u32,
    pub(super) len: u32,
}

/// Bits end to end, lowest first.
pub(super) type Spans = SmallVec<[Span; 2]>;

pub(super) fn whole(of: Place, len: u32) -> Spans {
    smallvec![Span { of, lo: 0, len }]
}

pub(super) fn width(spans: &[Span]) -> u32 {
    spans.iter().map(|span| span.len).sum()
}

/// Those of `bits` that `spans` has.
pub(super) fn cut(spans: &[Span], bits: Range<u32>) -> Spans {
    let mut next = 0;
    let within = spans.iter().filter_map(|span| {
        let start = next;
        next += span.len;
        let (from, to) = (start.max(bits.start), next.min(bits.end));
        (from < to).then(|| Span { of: span.of, lo: span.lo + from - start, len: to - from })
    });
    within.collect()
}

impl Span {
    fn meets(&self, other: &Self) -> bool {
        self.of == other.of && self.lo < other.lo + other.len && other.lo < self.lo + self.len
    }
}

pub(super) fn overlap(a: &[Span], b: &[Span]) -> bool {
    a.iter().any(|a| b.iter().any(|b| a.meets(b)))
}

/// Takes the bits of `others` out of `spans`.
pub(super) fn remove(spans: &mut Spans, others: &[Span]) {
    for other in others {
        while let Some(index) = spans.iter().position(|it| it.meets(other)) {
            let (span, end) = (spans.swap_remove(index), other.lo + other.len);
            let below = Span { len: other.lo.saturating_sub(span.lo), ..span };
            let above = Span { lo: end, len: (span.lo + span.len).saturating_sub(end), ..span };
            spans.extend([below, above].into_iter().filter(|it| it.len > 0));
        }
    }
}

pub(super) fn contains(outer: &[Span], inner: &[Span]) -> bool {
    let mut rest = Spans::from_slice(inner);
    remove(&mut rest, outer);
    rest.is_empty()
}

fn append(spans: &mut Spans, next: Span) {
    match spans.last_mut() {
        Some(last) if (last.of, last.lo + last.len) == (next.of, next.lo) => last.len += next.len,
        _ => spans.push(next),
    }
}

pub(super) struct Register {
    pub(super) spans: Spans,
    /// The bits of a wider register that a write of this one does not keep.
    pub(super) above: Spans,
    pub(super) is_reserved: bool,
}

pub(super) struct Places<'a> {
    machine: &'a Machine,
    registers: FxHashMap<Reg, Register>,
    /// Each atom that is not reserved, with its bits.
    volatile: Vec<(Reg, Span)>,
    observed: Vec<Reg>,
    lost: FxHashMap<Mask, Spans>,
    /// By number and width, since the coalescer may widen a vreg, and slot colouring a slot.
    vregs: FxHashMap<(u32, u32), Place>,
    slots: FxHashMap<(i32, u32), Place>,
    /// The spill slots whose address is taken. They are memory like any other.
    escaped: FxHashSet<i32>,
    undefined: FxHashMap<u32, Place>,
    slices: FxHashMap<Span, Place>,
}

/// The registers that two snapshots name, each with whether the first sets it by an explicit operand.
fn survey(
    function: &Function,
    snapshots: [&Snapshot; 2],
    escaped: &mut FxHashSet<i32>,
) -> Result<FxHashMap<Reg, bool>, String> {
    let (mut named, mut is_seen) = (FxHashMap::default(), vec![false; function.insts.len()]);
    // A comparison may write this half of AMDGPU's mask, and name only the whole.
    let half = function
        .machine
        .lanes
        .filter(|&it| it == 32)
        .and_then(|_| function.machine.named("exec_lo"));
    named.extend(half.map(|it| (it, false)));
    for (snapshot, is_before) in snapshots.into_iter().zip([true, false]) {
        let unwound = snapshot.blocks.iter().flat_map(|it| &it.unwinder).flat_map(|it| &it.results);
        unwound.chain(&snapshot.restored).for_each(|&reg| _ = named.entry(reg).or_insert(false));
        for &id in snapshot.blocks.iter().flat_map(|block| &block.insts) {
            if std::mem::replace(&mut is_seen[id.0 as usize], true) {
                continue;
            }
            let inst = &function[id];
            for operand in &inst.operands {
                match *operand {
                    Operand::Access(access) => match access.storage {
                        Storage::Physical(reg) => {
                            let is_set =
                                access.flags & (Flags::DEF | Flags::IMPLICIT) == Flags::DEF;
                            *named.entry(reg).or_default() |=
                                is_set && is_before || Some(reg) == snapshot.stack_pointer;
                        }
                        Storage::Virtual { number, class: None, .. } => {
                            return Err(format!("%{number} has no register class"));
                        }
                        _ => {}
                    },
                    Operand::Literal(Literal::Frame(index)) => {
                        let is_recorded = matches!(
                            inst.opcode.row,
                            Row::StackMap | Row::PatchPoint | Row::Statepoint
                        );
                        if !is_recorded && !inst.is(Traits::LOADS | Traits::STORES) {
                            escaped.insert(index);
                        }
                    }
                    Operand::Literal(_) => {}
                }
            }
        }
    }
    Ok(named)
}

impl<'a> Places<'a> {
    pub(super) fn new(
        pair: &mut Builder,
        function: &'a Function,
        snapshots: [&Snapshot; 2],
        reserved: Mask,
    ) -> Result<Self, String> {
        let (machine, mut escaped) = (&function.machine, FxHashSet::default());
        let named = survey(function, snapshots, &mut escaped)?;
        let is_reserved =
            |reg| [reserved, snapshots[1].reserved].iter().all(|&it| machine.is_in_mask(reg, it));
        // A register is one variable with those that it extends, and a tuple is those of its parts.
        let mut order: Vec<Reg> = named.keys().copied().collect();
        order.sort_by_cached_key(|&reg| match &machine[reg] {
            it if it.is_extension => (0, Reverse(it.width), 0, reg),
            it => (1, Reverse(0), it.width, reg),
        });
        let (registers, volatile, observed, lost, vregs, slots, undefined, slices) =
            Default::default();
        let mut this = Self {
            machine,
            registers,
            volatile,
            observed,
            lost,
            vregs,
            slots,
            escaped,
            undefined,
            slices,
        };
        let mut homes: FxHashMap<Reg, Home> = FxHashMap::default();
        for &reg in &order {
            let register = this.declare(pair, &mut homes, reg, is_reserved(reg));
            this.registers.insert(reg, register);
            // AMDGPU reserves general registers as temporaries, which mean nothing to a callee.
            let is_temporary = machine.lanes.is_some()
                && machine[reg].name.get(1..4) == Some("gpr")
                && Some(reg) != snapshots[0].stack_pointer;
            let is_set = named[&reg] && !machine[reg].is_constant && !is_temporary;
            // AArch64 reserves the upper halves of its ordinary registers, which a copy may name.
            let is_around = |&it: &Reg| {
                !is_reserved(it)
                    && machine[it].width > machine[reg].width
                    && machine.overlap(it, reg)
            };
            let is_observed = is_set && is_reserved(reg) && !order.iter().any(is_around);
            this.observed.extend(is_observed.then_some(reg));
        }
        // An atom is reserved only if every register that has it is: 32-bit x86 reserves SIL alone.
        for atom in
            order.iter().filter(|&&reg| !is_reserved(reg)).flat_map(|&reg| &machine[reg].shape)
        {
            this.volatile.extend(homes.remove(&atom.owner).map(|home| (atom.owner, home.span)));
        }
        Ok(this)
    }

    fn declare(
        &self,
        pair: &mut Builder,
        homes: &mut FxHashMap<Reg, Home>,
        reg: Reg,
        is_reserved: bool,
    ) -> Register {
        let (machine, facts) = (self.machine, &self.machine[reg]);
        let (mut spans, mut above) = (Spans::new(), Spans::new());
        if is_zero(machine, &facts.name) {
            return Register {
                spans: whole(pair.constant(&Bits::zero(facts.width)), facts.width),
                above,
                is_reserved,
            };
        }
        let runs = facts
            .shape
            .chunk_by(|a, b| homes.contains_key(&a.owner) == homes.contains_key(&b.owner));
        let homeless: SmallVec<[&[Atom]; 2]> =
            runs.filter(|run| !homes.contains_key(&run[0].owner)).collect();
        for run in homeless {
            let (total, mut lo) = (crate::llvm::facts::width_of(run), 0);
            let of = pair.argument(total);
            for (index, atom) in run.iter().enumerate() {
                let is_rest_filler = run.len() == facts.shape.len()
                    && run[index + 1..].iter().all(|it| it.is_filler);
                let rest = if is_rest_filler { total - lo - atom.width } else { 0 };
                homes.insert(
                    atom.owner,
                    Home { span: Span { of, lo, len: atom.width }, root: reg, rest },
                );
                lo += atom.width;
            }
        }
        for (index, atom) in facts.shape.iter().enumerate() {
            let Home { span, root, rest } = homes[&atom.owner];
            append(&mut spans, span);
            let is_top =
                facts.shape.get(index + 1).is_none_or(|next| homes[&next.owner].span.of != span.of);
            let is_same_to_llvm =
                || machine[root].units.iter().all(|unit| facts.units.contains(unit));
            if is_top
                && rest > 0
                && (machine.architecture == Architecture::AArch64 || is_same_to_llvm())
            {
                above.push(Span { lo: span.lo + span.len, len: rest, ..span });
            }
        }
        Register { spans, above, is_reserved }
    }

    pub(super) fn register(&self, reg: Reg) -> &Register {
        &self.registers[&reg]
    }

    pub(super) fn named(&self) -> impl Iterator<Item = Reg> {
        self.registers.keys().copied()
    }

    pub(super) fn observed(&mut self, pair: &mut Builder) -> Vec<Place> {
        let all: Vec<Spans> =
            self.observed.iter().map(|reg| self.registers[reg].spans.clone()).collect();
        all.iter().map(|spans| self.place(pair, spans)).collect()
    }

    /// What is neither reserved nor in `preserved`.
    pub(super) fn lost(&mut self, preserved: Mask) -> &Spans {
        self.lost.entry(preserved).or_insert_with(|| {
            let lost = self
                .volatile
                .iter()
                .filter(|(owner, _)| !self.machine.is_in_mask(*owner, preserved));
            let mut spans = Spans::new();
            lost.for_each(|&(_, span)| append(&mut spans, span));
            spans
        })
    }

    /// Every register that the step names and that is not reserved.
    pub(super) fn volatile(&self) -> Spans {
        let mut spans = Spans::new();
        self.volatile.iter().for_each(|&(_, span)| append(&mut spans, span));
        spans
    }

    pub(super) fn vreg(&mut self, pair: &mut Builder, number: u32, width: u32) -> Place {
        *self.vregs.entry((number, width)).or_insert_with(|| pair.variable(width))
    }

    /// None if the frame index is of no spill slot.
    pub(super) fn slot_width(&self, snapshot: &Snapshot, index: i32) -> Option<u32> {
        let object = snapshot.frame.object(index).filter(|it| it.is_spill_slot && index >= 0)?;
        // An SVE register is taken to be twice as long as the NEON register within it.
        let scale =
            1 + u64::from(object.is_special && self.machine.architecture == Architecture::AArch64);
        let width = u32::try_from(object.bytes.checked_mul(8 * scale)?).ok()?;
        ((1..=MAX_WIDTH).contains(&width) && !self.escaped.contains(&index)).then_some(width)
    }

    pub(super) fn slot(&mut self, pair: &mut Builder, index: i32, width: u32) -> Place {
        *self.slots.entry((index, width)).or_insert_with(|| pair.variable(width))
    }

    /// A variable that nothing writes.
    pub(super) fn undefined(&mut self, pair: &mut Builder, width: u32) -> Spans {
        whole(*self.undefined.entry(width).or_insert_with(|| pair.variable(width)), width)
    }

    pub(super) fn place(&mut self, pair: &mut Builder, spans: &[Span]) -> Place {
        let mut slice = |span: &Span| match span.len == pair.width(span.of) {
            true => span.of,
            false => {
                *self.slices.entry(*span).or_insert_with(|| pair.slice(span.of, span.lo, span.len))
            }
        };
        if let [only] = spans {
            return slice(only);
        }
        let parts: SmallVec<[Place; 4]> = spans.iter().map(slice).collect();
        pair.concat(&parts)
    }
}

/// Where an atom is.
#[derive(Clone, Copy)]
struct Home {
    span: Span,
    /// The register for which its variable was made.
    root: Reg,
    /// How many bits lie above it there, if all of them are filler.
    rest: u32,
}
