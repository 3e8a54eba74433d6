//! Where each value is live: where it may have been written, and may yet be read.
//!
//! A backward pass finds what may be read, a forward pass keeps what may also be defined. Sets
//! are lists, so the cost follows what is live and not the number of values.

use super::{Interval, LiveValue, Phase, Pos, Problem, copied_input};
use crate::allocate::lists::Lists;
use crate::allocate::machine::{run, runs};
use crate::allocate::sparse::SparseSet;
use regproof_verify::{BlockId, Constraints, Edge, Inst, Known, Operand, PReg, VirtualOperand};
use std::ops::Range;

/// What an instruction does to a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Read,
    /// Makes it undefined.
    Kill,
    Write,
    /// Writes some bits and keeps the others.
    WritePart,
}

/// The places that will do for a plain operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plain {
    /// Any register of its value's class.
    Register,
    /// One of those, or its value's slot.
    Either,
    Fixed(PReg),
}

/// One effect of one instruction. An instruction's reads come first, and its writes last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UseDef {
    pub(crate) value: LiveValue,
    pub(crate) effect: Effect,
    /// The index among the inputs or the results, if it stems from an operand.
    pub(crate) operand: usize,
    /// For a write, whether it is of a second place, beside an earlier one.
    pub(crate) also: bool,
    /// Whether the value is live as the instruction starts.
    pub(crate) arrives: bool,
    /// Whether any of what it holds then is still needed afterwards.
    pub(crate) survives: bool,
    /// For a write, whether anything may read what is written.
    pub(crate) needed: bool,
    pub(crate) late: bool,
    pub(crate) early: bool,
    /// Set if it is all of a value that a core places, and no constraint binds it to another operand.
    pub(crate) plain: Option<Plain>,
    /// Its position among all those of the function.
    pub(crate) number: u32,
}

impl UseDef {
    fn new(value: LiveValue, effect: Effect, operand: usize) -> Self {
        Self {
            value,
            effect,
            operand,
            also: false,
            arrives: false,
            survives: false,
            needed: false,
            late: false,
            early: false,
            plain: None,
            number: 0,
        }
    }

    pub(crate) fn writes(&self) -> bool {
        matches!(self.effect, Effect::Write | Effect::WritePart)
    }
}

type ValueSet = SparseSet<LiveValue>;

/// Live ranges while they are being found, in the order of their starts.
struct Ranges {
    all: Vec<(u32, Interval)>,
    /// By value: which of `all` is its last, or an index past them.
    last: Vec<u32>,
}

impl Ranges {
    fn last(&mut self, value: LiveValue) -> Option<&mut Interval> {
        self.all.get_mut(self.last[value.index()] as usize).map(|(_, range)| range)
    }

    fn open(&mut self, value: LiveValue, start: Pos) {
        if self.last(value).is_none_or(|last| last.end < start) {
            self.last[value.index()] = self.all.len() as u32;
            self.all.push((value.list(), Interval::new(start, start.next())));
        }
    }

    fn extend(&mut self, value: LiveValue, end: Pos) {
        if let Some(last) = self.last(value) {
            last.end = last.end.max(end);
        }
    }
}

/// Whether `inst` does nothing but make a whole vreg undefined.
pub(crate) fn only_undefines(inst: &Inst) -> bool {
    inst.opcode.known() == Some(Known::Undef)
        && inst.results.iter().all(|result| result.as_virtual().is_some_and(|v| v.bits.is_none()))
}

impl Problem<'_> {
    pub(super) fn find_use_defs(&mut self) {
        let operands = self.insts.iter().map(|(inst, _)| inst.inputs.len() + inst.results.len());
        let mut found = Vec::with_capacity(operands.sum::<usize>() + self.pieces.len());
        self.use_def_starts.reserve(self.insts.len());
        for (number, &(inst, block)) in self.insts.iter().enumerate() {
            let first = found.len();
            self.add_uses(inst, &mut found);
            self.add_defs(inst, number + 1 == self[block].insts.end, first, &mut found);
            self.use_def_starts.push(found.len());
        }
        (0..).zip(&mut found).for_each(|(number, use_def)| use_def.number = number);
        self.use_defs = found;
    }

    fn add_uses(&self, inst: &Inst, found: &mut Vec<UseDef>) {
        for (index, input) in inst.inputs.iter().enumerate() {
            match input {
                Operand::Virtual(input) => {
                    found.push(self.use_def(inst, input, Effect::Read, index))
                }
                Operand::Physical(reg) => {
                    let bits = self.target[*reg].occupied().iter().map(run);
                    self.add_pieces(bits, Effect::Read, index, found);
                }
                _ => {}
            }
        }
        if inst.opcode.returns() {
            found.extend(self.pieces.preserved().map(|(it, _)| UseDef::new(it, Effect::Read, 0)));
        }
    }

    /// The uses of `inst` are those of `found` from `first` on.
    fn add_defs(&self, inst: &Inst, is_terminator: bool, first: usize, found: &mut Vec<UseDef>) {
        let (target, uses) = (self.target, first..found.len());
        if self.pieces.named().next().is_some() {
            let clobbered = inst.clobbers.iter().flat_map(|&clobber| runs(target, clobber));
            self.add_pieces(clobbered, Effect::Kill, 0, found);
        }
        let undefines = only_undefines(inst) && !is_terminator;
        for (index, result) in inst.results.iter().enumerate() {
            match result {
                Operand::Virtual(result) => {
                    let effect = match self.part_of(result) {
                        _ if undefines => Effect::Kill,
                        Some(_) => Effect::WritePart,
                        None => Effect::Write,
                    };
                    if let Some(tied) = result.constraints.tied.map(usize::from) {
                        let own = found[uses.clone()].iter_mut().filter(|it| it.operand == tied);
                        own.take(1).for_each(|input| input.plain = None);
                    }
                    if result.constraints.also {
                        found[uses.end..].iter_mut().for_each(|earlier| earlier.plain = None);
                    }
                    found.push(self.use_def(inst, result, effect, index));
                }
                Operand::Physical(reg) => {
                    let bits = target[*reg].written().iter().map(run);
                    self.add_pieces(bits, Effect::Write, index, found);
                }
                _ => {}
            }
        }
    }

    fn add_pieces(
        &self,
        bits: impl Iterator<Item = Range<u64>>,
        effect: Effect,
        index: usize,
        found: &mut Vec<UseDef>,
    ) {
        let pieces = bits.flat_map(|bits| self.pieces.named_within(bits));
        found.extend(pieces.map(|piece| UseDef::new(piece, effect, index)));
    }

    #[inline]
    fn use_def(
        &self,
        inst: &Inst,
        operand: &VirtualOperand,
        effect: Effect,
        index: usize,
    ) -> UseDef {
        let Constraints { fixed, class, any, stack, tied, early, late, also, .. } =
            operand.constraints;
        let value = LiveValue::from(operand.vreg);
        let is_plain = tied.is_none()
            && !(stack || also)
            && effect != Effect::Kill
            && class.is_none_or(|class| class == self.class(value))
            && self.part_of(operand).is_none()
            && self.is_placed_by_core(value);
        // One end of a copy does better in the other end's register than in its slot.
        let is_either = any && class.is_none() && copied_input(inst, 0).is_none();
        let plain = match fixed {
            _ if !is_plain => None,
            Some(fixed) => self.target.as_whole(fixed).map(Plain::Fixed),
            None => Some(if is_either { Plain::Either } else { Plain::Register }),
        };
        UseDef { also, late, early, plain, ..UseDef::new(value, effect, index) }
    }

    pub(super) fn find_liveness(&mut self) {
        let mut sets = [(); 2].map(|()| ValueSet::new(self.values.len()));
        let needed = self.find_needed(&mut sets);
        self.find_defined(needed, &mut sets);
        self.live_in.iter_mut().for_each(|values| values.sort_unstable());
        self.build_ranges(&mut sets[0]);
    }

    /// For each block, the values that may be read from its start on, its parameters included.
    fn find_needed(&mut self, [live, on_edge]: &mut [ValueSet; 2]) -> Vec<Vec<LiveValue>> {
        let function = self.function;
        let mut needed = vec![Vec::new(); self.order.len()];
        let mut stale = vec![true; self.order.len()];
        while stale.contains(&true) {
            for rank in (0..self.order.len()).rev() {
                let block = self.order[rank];
                if !std::mem::take(&mut stale[block.index()]) {
                    continue;
                }
                let insts = self[block].insts.clone();
                live.assign(&[]);
                for edge in &function[block].edges {
                    self.needed_on_edge(edge, &needed[edge.to.index()], on_edge);
                    step_back_over_writes(self.use_defs_mut(insts.end - 1), Some(edge), on_edge);
                    match live.members().is_empty() {
                        true => std::mem::swap(live, on_edge),
                        false => on_edge.members().iter().for_each(|&value| live.insert(value)),
                    }
                }
                for inst in insts.clone().rev() {
                    let use_defs = self.use_defs_mut(inst);
                    if inst + 1 < insts.end {
                        step_back_over_writes(use_defs, None, live);
                    }
                    use_defs.iter_mut().for_each(|m| m.survives = live.contains(m.value));
                    let reads = use_defs.iter().filter(|use_def| use_def.effect == Effect::Read);
                    reads.for_each(|read| live.insert(read.value));
                }
                if function[block].procedure {
                    let is_scratch =
                        |value: &LiveValue| self.vreg(*value).is_some_and(|v| v.scratch);
                    let kept = live.members().iter().copied().filter(|value| !is_scratch(value));
                    live.assign(&kept.collect::<Vec<_>>());
                }
                if live.members().len() > needed[block.index()].len() {
                    live.members().clone_into(&mut needed[block.index()]);
                    self[block].preds.iter().for_each(|(pred, _)| stale[pred.index()] = true);
                }
            }
        }
        needed
    }

    /// What must exist on `edge`, before its arguments are assigned, for `after` to exist after.
    fn needed_on_edge(&self, edge: &Edge, after: &[LiveValue], set: &mut ValueSet) {
        set.assign(after);
        let params = &self.function[edge.to].params;
        let used = edge.args.iter().zip(params).filter(|&(_, &param)| set.contains(param.into()));
        let args: smallvec::SmallVec<[LiveValue; 8]> =
            used.filter_map(|(arg, _)| Some(arg.as_virtual()?.vreg.into())).collect();
        for &param in params {
            set.remove(param.into());
        }
        args.into_iter().for_each(|arg| set.insert(arg));
    }

    /// Sets `live_in` to those of `needed` that some path defines.
    fn find_defined(&mut self, needed: Vec<Vec<LiveValue>>, [defined, known]: &mut [ValueSet; 2]) {
        let function = self.function;
        known.assign(&[]);
        function.params.iter().for_each(|param| known.insert(param.vreg.into()));
        let on_entry = |&value: &LiveValue| {
            known.contains(value) || self.vreg(value).is_none_or(|vreg| vreg.counter)
        };
        // A value that some path leaves undefined is needed at the entry, or is killed on the way.
        if needed[0].iter().all(on_entry)
            && !self.use_defs.iter().any(|it| it.effect == Effect::Kill)
            && !function.blocks.iter().any(|block| block.procedure)
        {
            self.live_in = needed;
            return;
        }
        let mut live_in = vec![Vec::new(); needed.len()];
        live_in[0] = needed[0].iter().copied().filter(on_entry).collect();
        let mut stale = vec![true; needed.len()];
        while stale.contains(&true) {
            for &block in &self.order {
                if !std::mem::take(&mut stale[block.index()]) {
                    continue;
                }
                defined.assign(&live_in[block.index()]);
                for use_def in self[block].insts.clone().flat_map(|inst| self.use_defs(inst)) {
                    match use_def.effect {
                        Effect::Read => {}
                        Effect::Kill => _ = defined.remove(use_def.value),
                        Effect::Write | Effect::WritePart => defined.insert(use_def.value),
                    }
                }
                for edge in &function[block].edges {
                    let to = edge.to.index();
                    known.assign(&live_in[to]);
                    function[edge.to].params.iter().for_each(|&param| known.insert(param.into()));
                    let arrives =
                        |&value: &LiveValue| known.contains(value) || defined.contains(value);
                    let before = live_in[to].len();
                    live_in[to].clear();
                    live_in[to].extend(needed[to].iter().copied().filter(arrives));
                    stale[to] |= live_in[to].len() > before;
                }
            }
        }
        self.live_in = live_in;
    }

    fn build_ranges(&mut self, live: &mut ValueSet) {
        let count = self.values.len();
        let mut ranges = Ranges { all: Vec::with_capacity(2 * count), last: vec![u32::MAX; count] };
        for rank in 0..self.order.len() {
            let block: BlockId = self.order[rank];
            let whole = self[block].interval();
            live.assign(&self.live_in[block.index()]);
            live.members().iter().for_each(|&value| ranges.open(value, whole.start));
            for inst in self[block].insts.clone() {
                self.step_forward(inst, live, &mut ranges);
            }
            live.members().iter().for_each(|&value| ranges.extend(value, whole.end));
        }
        self.ranges = Lists::group(count, &ranges.all);
    }

    fn step_forward(&mut self, inst: usize, live: &mut ValueSet, ranges: &mut Ranges) {
        for use_def in self.use_defs_mut(inst) {
            use_def.arrives = live.contains(use_def.value);
            use_def.survives &= use_def.arrives;
        }
        for use_def in self.use_defs(inst) {
            let value = use_def.value;
            if use_def.effect == Effect::Read && use_def.arrives {
                let last = if use_def.late { Phase::Write } else { Phase::Read };
                ranges.extend(value, Pos::new(inst, last).next());
            }
            if use_def.writes() {
                if !use_def.survives {
                    ranges.open(value, Pos::new(inst, self.first_phase(inst, use_def)));
                }
                ranges.extend(value, Pos::before(inst + 1));
            }
            if use_def.needed {
                live.insert(value);
            } else if !use_def.survives {
                live.remove(value);
            }
        }
    }

    /// A tied result takes over from an input that dies, and else starts as its copy.
    fn first_phase(&self, inst: usize, def: &UseDef) -> Phase {
        let operand = if def.plain.is_some() { None } else { self.operand_of(inst, def) };
        let early = operand.and_then(|it| it.constraints.tied).map_or(def.early, |tied| {
            let mut reads = self.use_defs(inst).iter().filter(|it| it.effect == Effect::Read);
            reads.any(|read| read.operand == usize::from(tied) && read.survives)
        });
        if early { Phase::Read } else { Phase::Write }
    }
}

/// Takes what an instruction overwrites out of `live`, and notes which results are in it. A
/// terminator is stepped over once for each `edge`.
fn step_back_over_writes(use_defs: &mut [UseDef], edge: Option<&Edge>, live: &mut ValueSet) {
    for use_def in use_defs.iter_mut().rev() {
        let happens = !use_def.writes() || edge.is_none_or(|edge| edge.has_result(use_def.operand));
        if happens {
            use_def.needed |= use_def.writes() && live.contains(use_def.value);
            if matches!(use_def.effect, Effect::Write | Effect::Kill) && !use_def.also {
                live.remove(use_def.value);
            }
        }
    }
}
