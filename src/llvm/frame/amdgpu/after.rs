//! The program after an AMDGPU frame is made: the function's own instructions as they were, once their
//! addresses are seen to be right, and the frame's code as moves.

use super::addresses::{Address, Arithmetic, Known, Scratch};
use super::{Rewriter, WORD};
use crate::llvm::facts::{
    Access, Block, BlockNumber, Flags, Inst, Literal, Operand, Origin, Storage, Traits,
};
use crate::llvm::lower::Unsupported;
use crate::llvm::targets::{Row, amdgpu};
use regproof_verify::pair::Side;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

impl<'a> Rewriter<'a> {
    pub(super) fn after(&mut self) -> Result<Vec<Block>, Unsupported> {
        let (all, unsupported) = (&self.after.blocks, |cause: &str| Unsupported(cause.into()));
        if !all.iter().map(|it| it.number).eq(self.before.blocks.iter().map(|it| it.number)) {
            return Err(unsupported("the frame has blocks of its own, which have no meaning"));
        }
        let pointer = self.machine.named("sgpr32").filter(|_| !self.is_entry);
        let on_entry: Known =
            pointer.map(|it| (it, Address::new(self.unit(), 0))).into_iter().collect();
        let positions: FxHashMap<BlockNumber, usize> =
            all.iter().map(|it| it.number).zip(0..).collect();
        let mut starts: Vec<Option<Known>> = vec![None; all.len()];
        let mut blocks: Vec<Block> = all.iter().map(|it| it.with_code(Vec::new())).collect();
        let mut pending = vec![(0, on_entry)];
        while let Some((index, mut known)) = pending.pop() {
            match &starts[index] {
                Some(first) if *first == known => continue,
                Some(_) => {
                    return Err(unsupported("the frame lies elsewhere on two ways into a block"));
                }
                None => starts[index] = Some(known.clone()),
            }
            self.block(&self.before.blocks[index], &all[index], &mut known)?;
            blocks[index].insts = std::mem::take(&mut self.program.block);
            // Only the stack, frame and base pointers last beyond a block.
            known.retain(|&reg, _| {
                matches!(&*self.machine[reg].name, "sgpr32" | "sgpr33" | "sgpr34")
                    && self.machine.is_in_mask(reg, self.after.reserved)
            });
            pending.extend(
                all[index]
                    .successors
                    .iter()
                    .filter_map(|to| Some((*positions.get(to)?, known.clone()))),
            );
        }
        Ok(blocks)
    }

    fn block(
        &mut self,
        old: &'a Block,
        new: &'a Block,
        known: &mut Known,
    ) -> Result<(), Unsupported> {
        let (function, twins) = (self.function, self.twins);
        // An access of a buffer is built anew when its address becomes an offset.
        let is_rebuilt = |it: &&Inst| {
            it.opcode.name.starts_with("BUFFER_") && twins.in_any_form(Side::Before, it).is_none()
        };
        let mut rebuilt: VecDeque<&Inst> = function.insts_of(old).filter(is_rebuilt).collect();
        for inst in function.insts_of(new) {
            let origin = self.program.stand_for(Side::After, inst.origin);
            let twin = twins.in_any_form(Side::After, inst).map(|it| it.1);
            let twin =
                twin.or_else(|| rebuilt.pop_front_if(|old| self.is_same_access(old, inst, known)));
            match twin.filter(|it| !self.computed.contains_key(&it.origin)) {
                Some(twin) => self.own(old, twin, inst, known)?,
                None => {
                    self.frame_code(origin, inst, known)?;
                    self.clear_carry(inst);
                }
            }
        }
        Ok(())
    }

    fn is_same_access(&self, old: &Inst, new: &Inst, known: &Known) -> bool {
        // A register that is an index before is one after, whatever is known of it.
        let mut known = known.clone();
        known.retain(|&reg, _| old.accesses().all(|it| it.1.physical() != Some(reg)));
        let data = |it: &Inst| it.access(0).map(|it| it.storage);
        let ours = self.scratch(old, &Known::new()).filter(|it| it.address.is_some());
        ours.is_some() && ours == self.scratch(new, &known) && data(old) == data(new)
    }

    /// An instruction of the function's own, which was `old` in `block`.
    fn own(
        &mut self,
        block: &Block,
        old: &Inst,
        new: &Inst,
        known: &mut Known,
    ) -> Result<(), Unsupported> {
        let pointer = self.machine.named("sgpr32");
        let top = pointer.and_then(|it| known.get(&it)).copied();
        if old.is(Traits::RETURN) {
            if amdgpu::returns(old)
                && pointer.is_some()
                && !self.is_entry
                && top != Some(Address::new(self.unit(), 0))
            {
                self.breaks(
                    new.origin,
                    "unbalanced",
                    "the stack pointer is not as it was on entry".into(),
                );
            }
        } else if old.is(Traits::CALL)
            || !old.is(Traits::HAS_FRAME_INDEX)
                && old.accesses().any(|it| pointer.is_some() && it.1.physical() == pointer)
        {
            let top = top
                .or(pointer.is_none().then(|| Address::new(self.unit(), 0)))
                .filter(|&it| self.in_lane(it).is_some());
            let top = top.ok_or_else(|| {
                self.unsupported(new, "runs where the stack pointer is not known")
            })?;
            if self.top.get_or_insert((top, new.origin)).0 != top {
                return Err(
                    self.unsupported(new, "finds the stack pointer elsewhere than other code does")
                );
            }
        }
        let has_vector =
            |it: &Inst| it.accesses().any(|it| amdgpu::is_vector(self.machine, it.1.storage));
        if new.opcode.name.starts_with("S_") && has_vector(new) && !has_vector(old) {
            self.breaks(
                new.origin,
                "class",
                "it is a scalar instruction, and has its address in a vector".into(),
            );
        }
        let is_access = old.is(Traits::HAS_FRAME_INDEX) && self.scratch(old, known).is_some();
        if is_access && !self.is_same_access(old, new, known) {
            match self.scratch(new, known).and_then(|it| it.address).filter(|it| it.index.is_none())
            {
                Some(_) => self.breaks(
                    new.origin,
                    "address",
                    "it does not reach the object that it did".into(),
                ),
                None => return Err(self.unsupported(new, "has an address that is not known")),
            }
        }
        if is_access || self.is_as_it_was(old, new, known) {
            self.program.keep(old);
        } else if old.is(Traits::HAS_FRAME_INDEX) && self.loses_carry(block, [old, new], known) {
            let cause =
                "its carry is read, but a negative index has carried in the addition before";
            self.breaks(new.origin, "address", cause.into());
            self.program.keep(old);
        } else if old.is(Traits::HAS_FRAME_INDEX) && Arithmetic::of(old).is_some() {
            return Err(
                self.unsupported(new, "has the carry that it had, unless its index is negative")
            );
        } else if old.is(Traits::HAS_FRAME_INDEX) {
            return Err(self.unsupported(new, "has an address that is not known"));
        } else {
            self.program.add(new.clone());
        }
        self.forget(new, known);
        Ok(())
    }

    /// Whether `new` is `old`, but for its flags, the addresses of objects, a kernel's scratch
    /// descriptor, and registers that it names only to keep them live.
    fn is_as_it_was(&self, old: &Inst, new: &Inst, known: &Known) -> bool {
        let is_descriptor = |it: &Access| {
            it.physical().is_some_and(|reg| {
                self.machine[reg].width == 128 && self.machine.is_in_mask(reg, self.before.reserved)
            })
        };
        let agrees = |(&ours, &theirs): (&Operand, &Operand)| match (ours, theirs) {
            (Operand::Access(a), Operand::Access(b)) => {
                a.storage == b.storage || self.is_entry && is_descriptor(&a)
            }
            (Operand::Literal(Literal::Frame(_)), _) => {
                self.value(ours, known) == self.value(theirs, known)
            }
            _ => ours == theirs,
        };
        let more = new.operands.get(old.operands.len()..);
        old.opcode.name == new.opcode.name
            && old.operands.iter().zip(&new.operands).all(agrees)
            && more
                .is_some_and(|more| more.iter().all(|it| it.access().is_some_and(Access::is_use)))
    }

    fn frame_code(
        &mut self,
        origin: Origin,
        inst: &Inst,
        known: &mut Known,
    ) -> Result<(), Unsupported> {
        let is_move = matches!(
            inst.opcode.row,
            Row::Copy | Row::Move(..) | Row::Kill | Row::ImplicitDef | Row::Nothing
        );
        let is_of_lanes = amdgpu::writes_exec(self.machine, inst)
            || matches!(
                amdgpu::row_of(inst),
                Some(amdgpu::Row::SpillToLane | amdgpu::Row::ReloadFromLane)
            );
        let sets_up = inst.access(0).and_then(Access::physical).is_some_and(|it| self.is_set_up(it))
                && inst.access(0).is_some_and(Access::is_def)
                // A reserved register also keeps the mask round a whole-wave spill.
                && !inst.access(1).is_some_and(|it| amdgpu::is_exec(self.machine, it));
        if inst.opcode.name.starts_with("S_NOT_") && is_of_lanes {
            let Unsupported(doubt) =
                self.unsupported(inst, "spills a scalar in two halves of the wave");
            self.doubt.get_or_insert(doubt);
        }
        self.note_broadcast(inst);
        if let Some(access) = self.scratch(inst, known) {
            self.spill(inst, &access)?;
        } else if self.result(inst, known).is_none() && self.read_broadcast(inst).is_some() {
        } else if is_of_lanes || is_move && !sets_up && self.result(inst, known).is_none() {
            self.program.add(Inst { origin, ..inst.clone() });
        } else if inst.is(Traits::STORES | Traits::CALL | Traits::TERMINATOR) {
            return Err(self.unsupported(inst, "is new, and is given no meaning"));
        } else {
            if !self.compute(origin, inst, known) && !sets_up {
                let Unsupported(doubt) = self.unsupported(inst, "is new, and is given no meaning");
                self.doubt.get_or_insert(doubt);
            }
            return Ok(());
        }
        self.forget(inst, known);
        Ok(())
    }

    fn spill(&mut self, inst: &Inst, access: &Scratch) -> Result<(), Unsupported> {
        let data = inst.access(0).filter(|_| access.stem.contains("DWORD"));
        let start = access.address.and_then(|it| self.in_frame(it)).filter(|it| it % WORD == 0);
        let Some(((data, reg), start)) = data.zip(data.and_then(Access::physical)).zip(start)
        else {
            return Err(
                self.unsupported(inst, "is new, and is no spill of whole words to a known address")
            );
        };
        for (word, at) in self.words(reg).into_iter().zip((start..).step_by(WORD as usize)) {
            let slot =
                self.slots.entry(at).or_insert_with(|| (self.program.slot(32), inst.origin)).0;
            match data.is(Flags::DEF) {
                true => {
                    self.program.copy(Storage::Physical(word), slot);
                    self.broadcasts.reload(word, at);
                }
                false => {
                    self.program.copy(slot, Storage::Physical(word));
                    self.broadcasts.spill(word, at);
                }
            }
        }
        Ok(())
    }
}
