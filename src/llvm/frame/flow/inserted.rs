//! What an instruction of frame code does to the state, by its row.

use super::{Flow, Inserted, Kind};
use crate::llvm::facts::{BlockNumber, Inst, Reg, Traits};
use crate::llvm::frame::effect::{Effect, Effects};
use crate::llvm::frame::plan::Role;
use crate::llvm::frame::state::{Arguments, as_register};
use crate::llvm::frame::value::{AbstractValue, Symbol};
use crate::llvm::lower::Unsupported;
use regproof_verify::pair::Side;
use smallvec::SmallVec;

impl<'a> Flow<'a, '_> {
    pub(super) fn inserted(
        &mut self,
        inst: &'a Inst,
        next: Option<&'a Inst>,
        block: BlockNumber,
    ) -> Result<(), Unsupported> {
        let (subject, effects) = (self.subject, self.effects(inst, next));
        let is_pure =
            !inst.is(Traits::STORES | Traits::CALL | Traits::TERMINATOR | Traits::SIDE_EFFECTS);
        if effects.is_none() && !is_pure {
            return Err(Unsupported(subject.about(
                Side::After,
                inst,
                "is new, and is given no meaning",
            )));
        }
        let fits = subject.table.row(inst).is_none_or(|row| row.fits(inst))
            && !effects.iter().flatten().any(|&it| it == Effect::Misfit);
        let role = self.plan.roles.get(&inst.origin).copied();
        match role {
            Some(Role::Piece { index, offset, .. }) => {
                let extent = effects.iter().flatten().find_map(Effect::extent);
                let start = extent.map_or(AbstractValue::Unknown, |it| it.address - offset);
                self.uses_object(index, false);
                self.note(inst, Kind::Object { index, start, is_access: true, fits });
            }
            Some(Role::Alloca(old)) => {
                let stored = effects
                    .iter()
                    .flatten()
                    .find_map(|it| if let Effect::Store(from, _) = *it { from } else { None });
                self.state.chain =
                    stored.map_or(AbstractValue::Unknown, |it| self.state.read(subject, it));
                self.allocates(inst);
                self.results(old, AbstractValue::Unknown);
            }
            Some(Role::AllocaResult(room)) => self.note(inst, Kind::RoomForCalls(room)),
            _ => self.frame_code(inst, effects, fits, block),
        }
        match role {
            Some(Role::Completes(taking))
                if let Some(Symbol::Object(index)) = taking.address.base() =>
            {
                let start = self.state.read(subject, taking.result) - taking.address.offset();
                self.uses_object(index, true);
                self.note(inst, Kind::Object { index, start, is_access: false, fits });
            }
            Some(Role::Return(old)) => self.note(inst, Kind::Exit(old)),
            _ => {}
        }
        Ok(())
    }

    /// The register that an effect writes, with its value.
    fn result(&self, effect: &Effect) -> Option<(Reg, AbstractValue)> {
        let (subject, machine, state) = (self.subject, self.subject.machine, &self.state);
        let value = match *effect {
            Effect::Set(_, value) => value,
            Effect::Copy(to, from) if machine[to].width <= machine[from].width => {
                state.read(subject, from)
            }
            Effect::Load(_, extent) if subject.abi.has_back_chain && extent.address == state.sp => {
                state.chain
            }
            Effect::Load(_, extent) => state
                .cells
                .iter()
                .find(|it| it.0 == extent)
                .map_or(AbstractValue::Unknown, |it| it.1.into()),
            _ => AbstractValue::Unknown,
        };
        Some((effect.result()?, value))
    }

    fn frame_code(
        &mut self,
        inst: &'a Inst,
        effects: Option<Effects>,
        fits: bool,
        block: BlockNumber,
    ) {
        let (subject, machine, sp) = (self.subject, self.subject.machine, self.state.sp);
        let (is_opaque, mut effects) = (effects.is_none(), effects.unwrap_or_default());
        effects.extend(self.misscaling(inst));
        for (effect, [aligned, above]) in effects.iter_mut().zip(self.state.apart) {
            // A probe of an aligned stack pointer is made only if aligning it has moved it.
            if let Effect::Store(None, probe) = effect
                && probe.address == aligned.into()
                && self.bounds.alignment(above.into()).min(self.bounds.alignment(probe.address))
                    >= probe.size.bytes
            {
                probe.address = AbstractValue::AtMost(above.moved(probe.size.back()), 1);
            }
        }
        let results: SmallVec<[(Reg, AbstractValue); 2]> =
            effects.iter().filter_map(|it| self.result(it)).collect();
        let sp_after = match results.iter().rfind(|it| subject.is_stack_pointer(it.0)) {
            Some(&(reg, value)) => {
                as_register(subject, reg, value.wrapped(machine[reg].width), subject.stack_pointer)
            }
            None if is_opaque && inst.defined().any(|it| subject.is_stack_pointer(it)) => {
                AbstractValue::Unknown
            }
            None => sp,
        };
        let noted = Inserted {
            effects: effects.clone(),
            results: results.clone(),
            sp_after,
            is_opaque,
            fits,
        };
        self.note(inst, Kind::Inserted(noted.into()));
        if sp_after != sp {
            self.state.chain = AbstractValue::Unknown;
        }
        effects.iter().for_each(|&effect| self.store_or_branch(inst, effect, sp_after, block));
        let others = inst.defined().map(|it| (it, AbstractValue::Unknown));
        for (reg, value) in others.chain(results).filter(|it| !subject.is_stack_pointer(it.0)) {
            self.state.write(machine, reg, value);
        }
        if sp_after != sp {
            let distance = (sp_after - sp).constant();
            if let Some(Arguments { skew, .. }) = &mut self.state.arguments {
                *skew = skew.zip(distance).and_then(|(a, b)| a.checked_add(b));
            }
            self.state.move_stack(&self.bounds, sp_after);
            self.state.forget_cells_below(&self.bounds, sp_after - subject.abi.red_zone);
        }
    }

    fn store_or_branch(
        &mut self,
        inst: &'a Inst,
        effect: Effect,
        sp_after: AbstractValue,
        block: BlockNumber,
    ) {
        match effect {
            Effect::Store(from, extent) => {
                let bounds = &self.bounds;
                let value = from.and_then(|reg| self.state.read(self.subject, reg).exact());
                self.state.cells.retain(|(cell, _)| {
                    bounds.is_at_most(cell.end(), extent.address)
                        || bounds.is_at_most(extent.end(), cell.address)
                });
                let is_whole = extent.size.bytes >= self.subject.convention.pointer_bytes;
                let value =
                    value.filter(|it| is_whole && AbstractValue::from(*it).may_be_in_frame());
                if extent.address == sp_after {
                    self.state.chain = value.map_or(AbstractValue::Unknown, AbstractValue::Exact);
                }
                self.state.cells.extend(
                    value.filter(|_| extent.address.exact().is_some()).map(|it| (extent, it)),
                );
            }
            Effect::Compare(a, b) => self.compared = Some([a, b]),
            Effect::Count(count) => self.count = count.constant().filter(|&it| it > 0),
            Effect::Branch(to, _)
                if let Some(count) = self.count.take().filter(|_| to == block) =>
            {
                self.edges.push((to, self.state.clone()));
                // Each round of the loop moves the stack pointer as the first does.
                let [start, end] = [self.events[0].sp, self.state.sp]
                    .map(|it| it.top().map_or(AbstractValue::Unknown, AbstractValue::Exact));
                let stride = (start - end).constant().map(i64::unsigned_abs);
                if !matches!(self.state.sp, AbstractValue::AtMost(_, own) if Some(own) != stride) {
                    self.state.sp = start + (end - start) * count;
                }
            }
            Effect::Branch(to, None) if to == block && self.counts_down() => {}
            Effect::Branch(to, if_equal) => {
                let sp = self.state.sp;
                let limit = self.compared.filter(|_| if_equal.is_some()).and_then(|[a, b]| {
                    if a == sp {
                        b.static_address()
                    } else {
                        a.static_address().filter(|_| b == sp)
                    }
                });
                let mut taken = self.state.clone();
                if let Some(limit) = limit {
                    if to == block && if_equal == Some(false) {
                        self.note(inst, Kind::LoopsUntil(sp, limit.into()));
                    }
                    let unequal = if if_equal == Some(true) { &mut self.state } else { &mut taken };
                    if self.bounds.is_at_most(limit.into(), sp) && unequal.apart.is_none() {
                        unequal.apart = sp.exact().map(|sp| [limit, sp]);
                    }
                    let equal = if if_equal == Some(true) { &mut taken } else { &mut self.state };
                    equal.sp = limit.into();
                }
                self.edges.push((to, taken));
            }
            _ => {}
        }
    }

    /// A loop may take each step off the stack pointer, and off a register with what is left to take.
    /// If the current block is one, this gives the state after any number of its rounds.
    fn counts_down(&mut self) -> bool {
        let (subject, mut lowered) = (self.subject, SmallVec::<[(Reg, AbstractValue); 2]>::new());
        for event in &self.events {
            let Kind::Inserted(inserted) = &event.kind else { return false };
            let operand = |at| event.inst.access(at).and_then(|it| it.physical());
            for &(reg, _) in &inserted.results {
                let step = operand(2)
                    .filter(|_| &*event.inst.opcode.name == "SUB" && operand(1) == Some(reg));
                lowered.push((
                    reg,
                    step.map_or(AbstractValue::Unknown, |it| self.state.read(subject, it)),
                ));
            }
        }
        let [(first, step), (left, same)] = *lowered else { return false };
        let counts = subject.is_stack_pointer(first)
            && first != left
            && step == same
            && step.constant().is_some_and(|it| it > 0);
        if counts {
            self.state.sp = self.state.sp - Symbol::Steps;
            self.state.write(subject.machine, left, self.state.read(subject, left) - Symbol::Steps);
        }
        counts
    }
}
