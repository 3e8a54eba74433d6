//! An instruction whose opcode is opaque: some function of its inputs, or an effect.

use super::operands::Writes;
use super::places::{self, Spans};
use super::{Lowering, Ordering, Pinning, TOKEN_WIDTH};
use crate::llvm::facts::{
    Access, Flags, FormOperand, Inst, Literal, Name, Operand, Reg, Storage, SubIndex, Traits,
};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::{Row, View, amdgpu, riscv};
use regproof_verify::pair::{Operation, Place, Side};
use smallvec::SmallVec;

/// A stack map records a value of any width alike in a register and in a slot.
const RECORDED_WIDTH: u32 = 128;

type List = SmallVec<[Place; 8]>;

/// All that makes two instructions the same operation.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    name: u32,
    tokens: SmallVec<[Token; 6]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Token {
    Literal(Literal),
    Input,
    Result,
    /// An implicit operand, which means something else in another register.
    Fixed(Reg),
    /// What tells apart operations of one name, such as the parts of a load.
    Variant(u32),
}

impl Key {
    const LOAD: u32 = u32::MAX;
    const CONDITION: u32 = u32::MAX - 1;

    /// The load of the bits from `lo` up at an address.
    pub(super) fn load(address: &[Operand], lo: u32) -> Self {
        let tokens = address.iter().map(|it| it.literal().map_or(Token::Input, Token::Literal));
        Self { name: Self::LOAD, tokens: tokens.chain([Token::Variant(lo)]).collect() }
    }

    pub(super) fn flags(name: &Name) -> Self {
        Self { name: name.number(), tokens: [Token::Variant(0)][..].into() }
    }

    pub(super) fn condition(literals: &[Literal], variant: u32) -> Self {
        let tokens = literals.iter().copied().map(Token::Literal);
        Self { name: Self::CONDITION, tokens: tokens.chain([Token::Variant(variant)]).collect() }
    }
}

/// The operands of an operation, as they are collected.
struct Call {
    key: Key,
    inputs: List,
    results: List,
    writes: Writes,
    /// The positions among the inputs of the two that may change places.
    symmetric: SmallVec<[u16; 2]>,
}

impl<'a> Lowering<'a> {
    pub(super) fn operation_of(&mut self, key: Key, name: &str, is_effect: bool) -> Operation {
        self.commuting_operation(key, name, is_effect, &[])
    }

    pub(super) fn commuting_operation(
        &mut self,
        mut key: Key,
        name: &str,
        is_effect: bool,
        symmetric: &[u16],
    ) -> Operation {
        key.tokens.push(Token::Variant(if is_effect { 3 } else { symmetric.len() as u32 }));
        let serial = self.operations.len();
        *self.operations.entry(key).or_insert_with(|| {
            let name = [name, ".", &serial.to_string()].concat();
            match *symmetric {
                _ if is_effect => self.pair.effect(&name),
                [first, second] => self.pair.commutative(&name, first, second),
                _ => self.pair.pure(&name),
            }
        })
    }

    pub(super) fn note_ordering(&mut self, inst: &Inst, ordering: Ordering) {
        if self.side == Side::Before {
            let noted = &mut self.orderings[inst.origin.0 as usize];
            *noted = ordering.max(*noted);
        }
    }

    /// The least form that commuting gives, and two of its operands that may change places.
    pub(super) fn canonical(&self, mut view: View<'a>) -> (View<'a>, Option<[usize; 2]>) {
        if amdgpu::is_multiply_add(&view.name.text) {
            let factors = (view.immediate(1) == view.immediate(3)).then_some([2, 4]);
            return (view, factors);
        }
        let explicit = view.operands.iter().take_while(|it| it.is_explicit()).count();
        let immediates =
            || (0..explicit).filter_map(|at| Some((at as u32, view.immediate(at)?))).collect();
        let form = self
            .may(Liberties::COMMUTES | Liberties::FOLDS)
            .then(|| self.machine.form(view.name, immediates));
        let Some(form) = form.flatten() else { return (view, None) };
        let operand = |it: &FormOperand| match *it {
            FormOperand::Taken(at) => view.operands[..explicit].get(at).copied(),
            FormOperand::Immediate(value) => Some(Operand::Literal(Literal::Immediate(value))),
        };
        let is_same = form.operands.len() == explicit
            && form.operands.iter().zip(&*view.operands).all(|(a, b)| operand(a) == Some(*b));
        if !is_same {
            let implicit = view.operands[explicit..].iter().copied().map(Some);
            let Some(operands) =
                form.operands.iter().map(operand).chain(implicit).collect::<Option<Vec<_>>>()
            else {
                return (view, None);
            };
            view.operands = operands.into();
        }
        view.name = &form.operation;
        // The two-address pass renames only the input that it ties, so the others show the order
        // that they had. An event needs that, and so do more than two inputs that commute.
        let earlier = self.task.twins.at(Side::Before, view.inst.origin).map(|it| it.1);
        if let Some(earlier) =
            earlier.filter(|&it| self.may(Liberties::UNTIES) && !std::ptr::eq(it, view.inst))
        {
            let earlier = self.canonical(View::of(earlier)).0;
            for &at in &form.symmetric {
                let storage = |view: &View, at| view.access(at).map(|it| it.storage);
                let is_misplaced =
                    |other| other == at || storage(&view, other) != storage(&earlier, other);
                let mut candidates = form.symmetric.iter().copied().filter(|&it| is_misplaced(it));
                if let Some(found) =
                    candidates.find(|&it| storage(&view, it) == storage(&earlier, at))
                {
                    view.operands.to_mut().swap(at, found);
                }
            }
        }
        (view, form.symmetric.first_chunk().copied())
    }

    fn ordering(&self, view: &View) -> Ordering {
        let barriers = Traits::SIDE_EFFECTS | Traits::CALL | Traits::RETURN | Traits::LABEL;
        let varies = view.is(Traits::LOADS) && !self.is_invariant(view.inst);
        match () {
            () if let Some(is_position) = amdgpu::exports_position(self.machine, view) => {
                Ordering::Export { is_position }
            }
            () if view.is(barriers)
                || view.is(Traits::ORDERED) && (varies || view.is(Traits::STORES)) =>
            {
                Ordering::Barrier
            }
            () if view.is(Traits::STORES) => Ordering::Store,
            () if varies => Ordering::Load,
            () if view.is(Traits::RAISES) => Ordering::Raises,
            () => Ordering::Pure,
        }
    }

    pub(super) fn operation(&mut self, view: View<'a>, way: Option<Place>) {
        let inst = view.inst;
        let (mut view, symmetric) = self.canonical(view);
        if view.is(Traits::RAISES) && !self.may_raise(&view) {
            view.traits -= Traits::RAISES;
        }
        view.traits
            .set(Traits::ORDERED, view.is(Traits::ORDERED) || self.merged_loads.contains(inst));
        if self.side == Side::Before {
            self.familiar.insert(view.name.number());
        } else if self.novel.is_none() && !self.familiar.contains(&view.name.number()) {
            self.novel = Some(inst);
        }
        let Call { key, mut inputs, mut results, writes, symmetric } =
            self.operands(&view, symmetric);
        let ordering = if way.is_some() { Ordering::Barrier } else { self.ordering(&view) };
        self.note_ordering(inst, ordering);
        results.extend(way);
        // A scheduler's loads are events, and keep their order with each store that they may overlap.
        let is_scheduled = self.may(Liberties::SCHEDULES);
        let is_effect = ordering > Ordering::Load
            || ordering == Ordering::Load && is_scheduled
            || self.crosses_lanes(&view) && self.shares_masks(inst);
        if !is_scheduled {
            inputs.extend((ordering == Ordering::Load).then_some(self.token));
            results.extend(
                (is_effect && view.is(Traits::STORES | Traits::CALL | Traits::ORDERED))
                    .then_some(self.token),
            );
        }
        if view.is(Traits::CALL | Traits::RETURN) && !amdgpu::ends_wave(inst) {
            inputs.extend_from_slice(&self.observed);
        }
        let restores =
            view.is(Traits::RETURN) && !amdgpu::ends_wave(inst) && self.has_frame_throughout();
        // ARM's return may itself pop them, and RISC-V's may go by a routine that does.
        let function = self.function;
        let by_routine = restores.then(|| riscv::restored_by_routine(function, inst)).flatten();
        let is_popped = |reg: Reg| {
            inst.defined().any(|it| it == reg)
                || by_routine.is_some_and(|it| it.contains(&&*function.machine[reg].name))
        };
        for &reg in self.snapshot.restored.iter().filter(|&&it| restores && !is_popped(it)) {
            let spans = self.spans(Storage::Physical(reg));
            inputs.push(self.place(&spans));
            self.watch(inst, Storage::Physical(reg), inputs.len() - 1);
        }
        if view.is(Traits::RETURN) {
            for (reg, place) in self.restored_for_caller(inst) {
                inputs.push(place);
                self.watch(inst, Storage::Physical(reg), inputs.len() - 1);
            }
        }
        let name = &view.name.text;
        let is_pinned = self.is_pinned(&view, symmetric.len() == 2);
        if !is_pinned && if is_effect { symmetric.len() == 2 } else { view.is(Traits::RAISES) } {
            // The inputs of an event do not commute, so it is given a function of them that does.
            let mut digest_key = key.clone();
            digest_key.tokens.push(Token::Variant(u32::MAX));
            let (digest, of) = (
                self.pair.variable(TOKEN_WIDTH),
                self.commuting_operation(digest_key, name, false, &symmetric),
            );
            self.pair.apply(of, &[digest], &inputs);
            let effect = self.operation_of(key.clone(), name, true);
            self.pair.event(effect, if is_effect { &results } else { &[] }, &[digest]);
            if is_effect {
                return self.finish(writes);
            }
        }
        let operation = self.commuting_operation(key, name, is_effect, &symmetric);
        let operation = self.by_lane(operation);
        match is_effect || is_pinned {
            true => self.pair.event(operation, &results, &inputs),
            false if results.is_empty() => {}
            false => self.pair.apply(operation, &results, &inputs),
        }
        self.finish(writes);
    }

    /// A pass that rebuilds or merges an instruction may forget that its exceptions do not matter.
    fn may_raise(&mut self, view: &View) -> bool {
        match (self.side, self.twin(view.inst)) {
            (Side::Before, twin) => {
                self.raising.extend(
                    (twin.is_none() || self.may(Liberties::RESHAPES)).then(|| view.name.number()),
                );
                true
            }
            (Side::After, Some(twin)) => twin.is(Traits::RAISES),
            (Side::After, None) => self.raising.contains(&view.name.number()),
        }
    }

    fn has_frame_throughout(&self) -> bool {
        self.task.snapshots[0].restored == self.task.snapshots[1].restored
    }

    fn is_pinned(&self, view: &View, commutes: bool) -> bool {
        match self.task.pinning {
            Pinning::All => true,
            Pinning::None => false,
            Pinning::KeptInOrder if commutes => false,
            Pinning::Kept | Pinning::KeptInOrder => self.is_kept(view.inst),
        }
    }

    pub(super) fn watch(&mut self, inst: &Inst, storage: Storage, input: usize) {
        if self.side == Side::After && self.task.watched == Some(inst.origin) {
            self.watched.resize(self.watched.len().max(input + 1), None);
            self.watched[input] = Some(storage);
        }
    }

    fn operands(&mut self, view: &View<'a>, symmetric: Option<[usize; 2]>) -> Call {
        let key = Key { name: view.name.number(), tokens: SmallVec::new() };
        let (inputs, results, writes) = Default::default();
        let mut call = Call { key, inputs, results, writes, symmetric: SmallVec::new() };
        let is_recorded = matches!(view.row, Row::StackMap | Row::PatchPoint | Row::Statepoint);
        let has_implicit_vreg = |inst: &Inst| {
            let is_own = |it: &Access| {
                it.is(Flags::IMPLICIT)
                    && it.vreg().is_some()
                    && !self.is_annotation(&View::of(inst), it)
            };
            inst.is(Traits::HAS_IMPLICIT_VREG) && inst.accesses().any(|(_, it)| is_own(it))
        };
        let are_fixed =
            !has_implicit_vreg(view.inst) && !self.twin(view.inst).is_some_and(has_implicit_vreg);
        let mut implicit: SmallVec<[(usize, &Access); 8]> = SmallVec::new();
        for (at, operand) in view.operands.iter().enumerate() {
            match operand {
                Operand::Literal(Literal::Block(_))
                    if view.is(Traits::TERMINATOR)
                        || view.row == Row::AsmGoto
                        || self.may(Liberties::RESHAPES) => {}
                Operand::Literal(literal @ Literal::Mask(mask)) => {
                    call.key.tokens.push(Token::Literal(*literal));
                    call.writes.lose(self.places.lost(*mask));
                }
                Operand::Literal(literal) => call.key.tokens.push(Token::Literal(*literal)),
                Operand::Access(access) if access.is(Flags::IMPLICIT) => {
                    implicit.push((at, access))
                }
                Operand::Access(access) if access.is_def() => {
                    self.add_result(view, access, &mut call)
                }
                Operand::Access(access) => {
                    let narrowed = self.folds.narrowed.get(&(view.name.number(), at)).copied();
                    let wanted = self.operand_width(access).min(narrowed.unwrap_or(u32::MAX));
                    call.symmetric.extend(
                        symmetric
                            .is_some_and(|it| it.contains(&at))
                            .then_some(call.inputs.len() as u16),
                    );
                    self.add_input(
                        view,
                        access,
                        if is_recorded { wanted.max(RECORDED_WIDTH) } else { wanted },
                        &mut call,
                    );
                }
            }
        }
        // Passes add implicit operands in any order. The widest result goes first, and covers its parts.
        if are_fixed && implicit.len() > 1 {
            implicit.sort_by_key(|(_, it)| {
                (std::cmp::Reverse(self.operand_width(it)), it.physical(), it.is_def())
            });
            implicit.dedup_by_key(|(_, it)| (it.storage, it.is_def(), it.is(Flags::UNDEF)));
        }
        for (at, access) in implicit {
            let count = call.key.tokens.len();
            // An implicit vreg stays what it was, though its register may come to hold an explicit one.
            let twin = self.twin(view.inst).filter(|_| self.side == Side::After && !are_fixed);
            let earlier = twin
                .and_then(|twin| Some((twin, twin.access(at).filter(|it| it.vreg().is_some())?)));
            let was_input =
                earlier.is_some_and(|(twin, it)| !self.is_annotation(&View::of(twin), it));
            // An allocator adds the whole register for an implicit part of a vreg, and may drop the part.
            let is_added = twin.is_some_and(|twin| at >= twin.operands.len());
            let is_part = |it: &Access| {
                it.is(Flags::IMPLICIT)
                    && matches!(it.storage, Storage::Virtual { part, .. } if part != SubIndex::WHOLE)
            };
            if self.may(Liberties::ASSIGNS)
                && twin.is_some_and(|twin| twin.accesses().any(|(_, it)| is_part(it)))
            {
                self.novel.get_or_insert(view.inst);
            }
            // It also names the parts of a vreg that a write of another leaves undefined.
            let is_left_undefined = self.side == Side::After
                && self.may(Liberties::ASSIGNS)
                && access.is_def()
                && self.twin(view.inst).is_some_and(|twin| at >= twin.operands.len());
            if is_added
                || is_left_undefined
                || access.is(Flags::CLOBBER)
                || !was_input && self.is_annotation(view, access)
            {
                if access.is_def() {
                    self.clobber(view, access, &mut call.writes);
                }
            } else if access.is_def() {
                let spans = self.spans(access.storage);
                if access.is(Flags::DESCRIBED)
                    && !matches!(view.row, Row::InlineAsm | Row::AsmGoto)
                    && view.inst.opcode.row == view.row
                    && self.is_own_result(view, &spans)
                    || !call.writes.has(&spans)
                {
                    self.add_result(view, access, &mut call);
                }
            } else if (!amdgpu::is_thread_mask(self.machine, view.inst, access)
                || self.crosses_lanes(view))
                && (access.is(Flags::DESCRIBED)
                    || !access.is(Flags::UNDEF)
                    || !are_fixed
                    // Merged with its like from another block, it loses the flag.
                    || self.may(Liberties::RESHAPES))
            {
                self.add_input(view, access, self.operand_width(access), &mut call);
            }
            let is_counted = call.key.tokens.len() > count;
            call.key
                .tokens
                .extend(access.physical().filter(|_| are_fixed && is_counted).map(Token::Fixed));
        }
        if !matches!(*call.symmetric, [a, b] if self.pair.width(call.inputs[a as usize]) == self.pair.width(call.inputs[b as usize]))
        {
            call.symmetric.clear();
        }
        call
    }

    /// An opcode's implicit result stays one, even if an explicit result has come to share its register.
    fn is_own_result(&mut self, view: &View, spans: &Spans) -> bool {
        let mut explicit = view.accesses().filter(|(_, it)| it.is_def() && !it.is(Flags::IMPLICIT));
        explicit.any(|(_, it)| places::overlap(&self.spans(it.storage), spans))
    }

    fn add_input(&mut self, view: &View, access: &Access, wanted: u32, call: &mut Call) {
        let spans = self.input(view, access, wanted);
        self.watch(view.inst, access.storage, call.inputs.len());
        call.inputs.push(self.place(&spans));
        call.key.tokens.push(Token::Input);
    }

    fn add_result(&mut self, view: &View, access: &Access, call: &mut Call) {
        let spans = self.write(view, access, self.operand_width(access), &mut call.writes);
        call.results.push(self.place(&spans));
        call.key.tokens.push(Token::Result);
    }
}
