//! The *outsiders* of a function that has its frame: the lanes that were inactive on entry.
//!
//! Their registers are the caller's. By now a saved mask may have gone through memory, where no proof
//! follows it. So a mask that is reloaded, or that an opaque instruction gives, is taken to have no
//! outsider. The step that makes the frame assumes nothing of the kind.
//!
//! Invariant: this changes the lanes in which vectors are read and written, and never the mask itself.
//! So a step that gives the mask another value still differs.

use super::super::Lowering;
use crate::llvm::facts::{Access, Block, BlockNumber, Flags, Inst, Reg, Snapshot, Traits};
use crate::llvm::targets;
use crate::llvm::targets::amdgpu::{Bitwise, Row};
use regproof_verify::Known;
use regproof_verify::pair::Place;
use rustc_hash::FxHashMap;

/// The bit that a mask has for an outsider, if that is known.
type Bit = Option<bool>;
/// A set of 32-bit scalar registers, by their numbers in the encoding.
type Words = u128;

const VCC: u32 = 106;
const EXEC: u32 = 126;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Bits {
    may_be_set: Words,
    are_set: Words,
}

pub(super) struct Outsiders {
    /// The mask on entry.
    pub(super) insiders: Place,
    scalars: Scalars,
    /// By side.
    starts: [FxHashMap<BlockNumber, Bits>; 2],
    now: Bits,
    /// The active lanes, and whether they have been worked out since the mask was written.
    active: (Place, bool),
}

struct Scalars {
    words: FxHashMap<Reg, Words>,
    exec: Words,
}

fn words_of(name: &str) -> Words {
    let word = |part: &str| {
        Some(1 << part.strip_prefix("sgpr")?.parse::<u32>().ok().filter(|&it| it < VCC)?)
    };
    match name {
        "vcc" => 3 << VCC,
        "vcc_lo" => 1 << VCC,
        "vcc_hi" => 2 << VCC,
        "exec" => 3 << EXEC,
        "exec_lo" => 1 << EXEC,
        "exec_hi" => 2 << EXEC,
        _ => name.split('_').filter_map(word).fold(0, |all, it: Words| all | it),
    }
}

fn combined(Bitwise { known, inverts }: Bitwise, first: Bit, second: Bit) -> Bit {
    match (known, first, second.map(|it| it != inverts)) {
        (Known::Not, ..) => first.map(|it| !it),
        (Known::And, Some(false), _) | (Known::And, _, Some(false)) => Some(false),
        (Known::Or, Some(true), _) | (Known::Or, _, Some(true)) => Some(true),
        (Known::Xor, first, second) => Some(first? != second?),
        (_, first, second) => first.and(second),
    }
}

impl Bits {
    fn of(self, words: Words) -> Bit {
        match self.may_be_set & words {
            0 => Some(false),
            _ => (self.are_set & words == words).then_some(true),
        }
    }

    fn set(&mut self, words: Words, bit: Bit) {
        self.may_be_set = self.may_be_set & !words | if bit == Some(false) { 0 } else { words };
        self.are_set = self.are_set & !words | if bit == Some(true) { words } else { 0 };
    }

    /// What holds whether these bits do or the others.
    fn or(self, others: Self) -> Self {
        Self {
            may_be_set: self.may_be_set | others.may_be_set,
            are_set: self.are_set & others.are_set,
        }
    }
}

impl Scalars {
    fn of(&self, access: &Access) -> Words {
        access.physical().and_then(|it| self.words.get(&it)).copied().unwrap_or(0)
    }

    /// Each scalar result, with its position.
    fn results(&self, inst: &Inst) -> impl Iterator<Item = (usize, Words)> {
        let results =
            inst.accesses().filter(|it| it.1.flags.contains(Flags::DEF | Flags::DESCRIBED));
        results.map(|(at, it)| (at, self.of(it))).filter(|it| it.1 != 0)
    }

    fn writes_mask(&self, inst: &Inst) -> bool {
        self.results(inst).any(|it| it.1 & self.exec != 0)
    }

    fn after(&self, mut bits: Bits, inst: &Inst) -> Bits {
        if self.results(inst).next().is_none() {
            return bits;
        }
        let operand = |at| match inst.access(at) {
            Some(access) => bits.of(self.of(access)),
            None => inst.immediate(at).filter(|it| matches!(it, 0 | -1)).map(|it| it == -1),
        };
        let (mask, name) = (bits.of(self.exec), &inst.opcode.name);
        let reads_one =
            || inst.accesses().any(|it| it.1.is_use() && self.of(it.1) & bits.may_be_set != 0);
        // What the first result gets, and what any other does.
        let (first, other) = match inst.opcode.row {
            targets::Row::Copy | targets::Row::Move(..) => (operand(1), None),
            targets::Row::Wave(Row::Bitwise(how)) => (combined(how, operand(1), operand(2)), None),
            targets::Row::Wave(Row::SaveExec(how)) => (mask, combined(how, operand(1), mask)),
            targets::Row::Wave(Row::ReloadFromLane | Row::ReadLane) => (Some(false), None),
            _ if name.starts_with("V_") => (mask.filter(|it| !it), mask.filter(|it| !it)),
            _ if self.writes_mask(inst) || name.starts_with("S_WQM_") || reads_one() => {
                (None, None)
            }
            _ => (Some(false), Some(false)),
        };
        self.results(inst)
            .for_each(|(at, words)| bits.set(words, if at == 0 { first } else { other }));
        bits
    }
}

impl Lowering<'_> {
    pub(super) fn survey_outsiders(&mut self, exec: Place) {
        let width = self.pair.width(exec);
        let words = self.places.named().map(|it| (it, words_of(&self.machine[it].name))).collect();
        let scalars =
            Scalars { words, exec: words_of(if width == 32 { "exec_lo" } else { "exec" }) };
        let starts = self.task.snapshots.map(|it| self.bits_at_starts(&scalars, it));
        let insiders = self.pair.symbol("the mask on entry", width);
        let (now, active) = (Bits::default(), (self.pair.variable(width), false));
        self.wave.outsiders = Some(Outsiders { insiders, scalars, starts, now, active });
    }

    fn bits_at_starts(
        &self,
        scalars: &Scalars,
        snapshot: &Snapshot,
    ) -> FxHashMap<BlockNumber, Bits> {
        let blocks: &[Block] = &snapshot.blocks;
        let mut starts =
            FxHashMap::from_iter(blocks.first().map(|it| (it.number, Bits::default())));
        // What each block started with when it was last followed.
        let mut followed: Vec<Option<Bits>> = vec![None; blocks.len()];
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (block, last) in blocks.iter().zip(&mut followed) {
                let start = starts.get(&block.number).copied();
                let Some(mut bits) = start.filter(|_| std::mem::replace(last, start) != start)
                else {
                    continue;
                };
                let mut at_branches: Option<Bits> = None;
                for inst in self.function.insts_of(block) {
                    bits = scalars.after(bits, inst);
                    if inst.is(Traits::BRANCH) {
                        at_branches = Some(at_branches.map_or(bits, |it| it.or(bits)));
                    }
                }
                let end = at_branches.map_or(bits, |it| it.or(bits));
                for &next in &block.successors {
                    starts.entry(next).and_modify(|it| *it = it.or(end)).or_insert(end);
                }
                has_changed = true;
            }
        }
        starts
    }

    /// Comes before the first block of each program.
    pub(in crate::llvm::lower) fn name_entry_mask(&mut self) {
        if let Some((exec, it)) = self.wave.exec.zip(self.wave.outsiders.as_ref()) {
            self.pair.copy(&[exec], &[it.insiders]);
        }
    }

    pub(super) fn start_outsiders(&mut self) {
        if let Some(it) = &mut self.wave.outsiders {
            let start = it.starts[self.side as usize].get(&self.block.number);
            (it.now, it.active.1) = (start.copied().unwrap_or_default(), false);
        }
    }

    /// Comes once `inst` has been lowered.
    pub(super) fn follow_outsiders(&mut self, inst: &Inst) {
        if let Some(it) = &mut self.wave.outsiders {
            it.now = it.scalars.after(it.now, inst);
            it.active.1 &= !it.scalars.writes_mask(inst);
        }
    }

    /// The lanes in which the current instruction reads and writes vectors.
    pub(super) fn active_mask(&mut self, exec: Place) -> Place {
        let Some(it) = &mut self.wave.outsiders else { return exec };
        let (Some(are_on), (active, is_known)) = (it.now.of(it.scalars.exec), &mut it.active)
        else {
            return exec;
        };
        let [and, or, not] = [Known::And, Known::Or, Known::Not].map(|it| self.pair.known(it));
        match (std::mem::replace(is_known, true), are_on) {
            (true, _) => {}
            (false, false) => self.pair.apply(and, &[*active], &[exec, it.insiders]),
            (false, true) => {
                self.pair.apply(not, &[*active], &[it.insiders]);
                self.pair.apply(or, &[*active], &[exec, *active]);
            }
        }
        *active
    }
}
