//! Writes a function whose two snapshots have LLVM's own instructions, and moves of ours between them.
//!
//! Invariant: a move has no twin, and its origin is congruent to that of the instruction that it stands for.

use super::value::Sum;
use crate::llvm::facts::{
    Flags, Frame, Function, Inst, InstId, Literal, Opcode, Operand, Origin, Reg, Snapshot, Storage,
    Traits,
};
use crate::llvm::targets::{Fill, Row, operand};
use regproof_verify::pair::Side;
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock};

/// Above the index of any real object.
const FIRST_SYMBOL: i32 = 1 << 30;

pub(super) struct Program {
    pub(super) function: Function,
    /// That of both snapshots.
    pub(super) frame: Frame,
    /// The instructions of the current block.
    pub(super) block: Vec<InstId>,
    /// The number of real origins.
    period: u32,
    origin: Origin,
    /// By the origin of an instruction from before: its copy.
    copies: Vec<Option<InstId>>,
    symbols: FxHashMap<Sum, i32>,
}

impl Program {
    pub(super) fn new(real: &Function, before: &Snapshot) -> Self {
        let (mut function, period) = (real.without_code(), real.origins.max(1));
        function.origins = 3 * period;
        let (frame, copies) = (before.frame.clone(), vec![None; period]);
        let (block, symbols) = Default::default();
        Self { function, frame, block, period: period as u32, origin: Origin(0), copies, symbols }
    }

    /// Says which instruction the moves that follow stand for, and gives their origin.
    pub(super) fn stand_for(&mut self, side: Side, origin: Origin) -> Origin {
        self.origin = Origin(origin.0 + self.period * (1 + side as u32));
        self.origin
    }

    pub(super) fn add(&mut self, inst: Inst) {
        self.block.push(InstId(self.function.insts.len() as u32));
        self.function.insts.push(inst);
    }

    /// An instruction from before, which both snapshots may share.
    pub(super) fn keep(&mut self, old: &Inst) {
        match self.copies[old.origin.0 as usize] {
            Some(copy) => self.block.push(copy),
            None => {
                self.add(old.clone());
                self.copies[old.origin.0 as usize] = self.block.last().copied();
            }
        }
    }

    fn invent(&mut self, opcode: &Arc<Opcode>, operands: impl IntoIterator<Item = Operand>) {
        let (opcode, operands) = (opcode.clone(), operands.into_iter().collect());
        self.add(Inst {
            origin: self.origin,
            opcode,
            traits: Traits::empty(),
            spilled: None,
            operands,
        });
    }

    pub(super) fn copy(&mut self, to: Storage, from: Storage) {
        self.copy_and_undefine(to, from, std::iter::empty());
    }

    /// What `lost` has beside `to` becomes undefined.
    pub(super) fn copy_and_undefine(
        &mut self,
        to: Storage,
        from: Storage,
        lost: impl Iterator<Item = Storage>,
    ) {
        static COPY: LazyLock<Arc<Opcode>> = LazyLock::new(|| Opcode::invented("COPY", Row::Copy));
        let lost = lost.map(|it| operand(it, Flags::DEF | Flags::IMPLICIT));
        self.invent(
            &COPY,
            [operand(to, Flags::DEF), operand(from, Flags::empty())].into_iter().chain(lost),
        );
    }

    /// All of the register but what it shares with `spared`.
    pub(super) fn undefine_but(&mut self, reg: Reg, spared: &[Reg]) {
        let machine = self.function.machine.clone();
        let shared = spared.iter().filter(|&&it| machine.overlap(it, reg));
        let saved: Vec<_> =
            shared.map(|&it| (Storage::Physical(it), self.slot(machine[it].width))).collect();
        saved.iter().for_each(|&(reg, slot)| self.copy(slot, reg));
        self.undefine(Storage::Physical(reg));
        saved.iter().for_each(|&(reg, slot)| self.copy(reg, slot));
    }

    pub(super) fn undefine(&mut self, storage: Storage) {
        static UNDEFINE: LazyLock<Arc<Opcode>> =
            LazyLock::new(|| Opcode::invented("IMPLICIT_DEF", Row::ImplicitDef));
        self.invent(&UNDEFINE, [operand(storage, Flags::DEF)]);
    }

    /// The same address is the same unknown number in both snapshots.
    pub(super) fn set_address(&mut self, to: Storage, address: Sum) {
        let next = FIRST_SYMBOL + self.symbols.len() as i32;
        let symbol = Literal::Frame(*self.symbols.entry(address).or_insert(next));
        self.set(to, symbol);
    }

    pub(super) fn set(&mut self, to: Storage, value: Literal) {
        static MOVE: LazyLock<Arc<Opcode>> =
            LazyLock::new(|| Opcode::invented("MOVE", Row::Move(None, Fill::Zeros)));
        self.invent(&MOVE, [operand(to, Flags::DEF), Operand::Literal(value)]);
    }

    /// A place for the assertion that marks a breach.
    pub(super) fn nothing(&mut self) {
        static NOTHING: LazyLock<Arc<Opcode>> =
            LazyLock::new(|| Opcode::invented("NOTHING", Row::Nothing));
        self.invent(&NOTHING, []);
    }

    pub(super) fn slot(&mut self, width: u32) -> Storage {
        Storage::Slot { index: self.frame.add_slot(width.div_ceil(8).into()), offset: 0, width }
    }

    pub(super) fn finish(mut self, snapshots: [Snapshot; 2]) -> Function {
        self.function.snapshots =
            snapshots.map(|it| Snapshot { frame: self.frame.clone(), ..it }).into();
        self.function
    }
}
