//! Where each value is live: where it may have been written, and may yet be read.
//!
//! A backward pass finds what may be read, a forward pass keeps what may also be defined. Sets
//! are lists, so the cost follows what is live and not the number of values.

use super::{Interval, LiveValue, Phase, Pos, Problem};
use crate::allocate::machine::{run, runs};
use regproof_verify::{BlockId, Edge, Inst, Known, Operand};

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
}

impl UseDef {
    pub(crate) fn writes(&self) -> bool {
        matches!(self.effect, Effect::Write | Effect::WritePart)
    }
}

/// A set of values that is cleared and listed in time proportional to its size.
struct ValueSet {
    members: Vec<LiveValue>,
    places: Vec<usize>,
}

impl ValueSet {
    fn new(values: usize) -> Self {
        Self { members: Vec::new(), places: vec![0; values] }
    }

    fn contains(&self, value: LiveValue) -> bool {
        self.members.get(self.places[value.index()]) == Some(&value)
    }

    fn insert(&mut self, value: LiveValue) {
        if !self.contains(value) {
            self.places[value.index()] = self.members.len();
            self.members.push(value);
        }
    }

    fn remove(&mut self, value: LiveValue) {
        if self.contains(value) {
            let place = self.places[value.index()];
            self.members.swap_remove(place);
            if let Some(moved) = self.members.get(place) {
                self.places[moved.index()] = place;
            }
        }
    }

    fn assign(&mut self, values: &[LiveValue]) {
        self.members.clear();
        values.iter().for_each(|&value| self.insert(value));
    }
}

/// Whether `inst` does nothing but make a whole vreg undefined.
pub(crate) fn only_undefines(inst: &Inst) -> bool {
    inst.opcode.known() == Some(Known::Undef)
        && inst.results.iter().all(|result| result.as_virtual().is_some_and(|v| v.bits.is_none()))
}

impl Problem<'_> {
    pub(super) fn find_use_defs(&mut self) {
        let (target, mut found) = (self.target, Vec::with_capacity(4 * self.insts.len()));
        for (number, &(inst, block)) in self.insts.iter().enumerate() {
            let mut note = |value, effect, operand: usize| {
                let (arrives, survives, needed) = (false, false, false);
                let is_write = matches!(effect, Effect::Write | Effect::WritePart);
                let also = is_write
                    && inst.results[operand].as_virtual().is_some_and(|it| it.constraints.also);
                found.push(UseDef { value, effect, operand, also, arrives, survives, needed });
            };
            let within = |bits| self.pieces.named_within(bits);
            for (index, input) in inst.inputs.iter().enumerate() {
                match input {
                    Operand::Virtual(input) => note(input.vreg.into(), Effect::Read, index),
                    Operand::Physical(reg) => (target[*reg].occupied().iter().map(run))
                        .flat_map(within)
                        .for_each(|piece| note(piece, Effect::Read, index)),
                    _ => {}
                }
            }
            if inst.opcode.returns() {
                self.pieces.preserved().for_each(|(piece, _)| note(piece, Effect::Read, 0));
            }
            if self.pieces.named().next().is_some() {
                let clobbered = inst.clobbers.iter().flat_map(|&clobber| runs(target, clobber));
                clobbered.flat_map(within).for_each(|piece| note(piece, Effect::Kill, 0));
            }
            let undefines = only_undefines(inst) && number + 1 < self[block].insts.end;
            for (index, result) in inst.results.iter().enumerate() {
                match result {
                    Operand::Virtual(result) => {
                        let effect = match self.part_of(result) {
                            _ if undefines => Effect::Kill,
                            Some(_) => Effect::WritePart,
                            None => Effect::Write,
                        };
                        note(result.vreg.into(), effect, index);
                    }
                    Operand::Physical(reg) => (target[*reg].written().iter().map(run))
                        .flat_map(within)
                        .for_each(|piece| note(piece, Effect::Write, index)),
                    _ => {}
                }
            }
            self.use_def_starts.push(found.len());
        }
        self.use_defs = found;
    }

    pub(super) fn find_liveness(&mut self) {
        let mut sets = [(); 2].map(|()| ValueSet::new(self.values.len()));
        let needed = self.find_needed(&mut sets);
        self.find_defined(&needed, &mut sets);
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
                live.members.clear();
                for edge in &function[block].edges {
                    self.needed_on_edge(edge, &needed[edge.to.index()], on_edge);
                    step_back_over_writes(self.use_defs_mut(insts.end - 1), Some(edge), on_edge);
                    on_edge.members.iter().for_each(|&value| live.insert(value));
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
                    live.members.retain(|value| !is_scratch(value));
                }
                if live.members.len() > needed[block.index()].len() {
                    needed[block.index()].clone_from(&live.members);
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
        params.iter().for_each(|&param| set.remove(param.into()));
        args.into_iter().for_each(|arg| set.insert(arg));
    }

    /// Sets `live_in` to those of `needed` that some path defines.
    fn find_defined(&mut self, needed: &[Vec<LiveValue>], [defined, known]: &mut [ValueSet; 2]) {
        let function = self.function;
        known.members.clear();
        function.params.iter().for_each(|param| known.insert(param.vreg.into()));
        let on_entry = |&value: &LiveValue| {
            known.contains(value) || self.vreg(value).is_none_or(|vreg| vreg.counter)
        };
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
                        Effect::Kill => defined.remove(use_def.value),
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
        for rank in 0..self.order.len() {
            let block: BlockId = self.order[rank];
            let whole = self[block].interval();
            live.assign(&self.live_in[block.index()]);
            live.members.iter().for_each(|&value| self.open_range(value, whole.start));
            for inst in self[block].insts.clone() {
                self.step_forward(inst, live);
            }
            live.members.iter().for_each(|&value| self.extend_range(value, whole.end));
        }
    }

    fn step_forward(&mut self, inst: usize, live: &mut ValueSet) {
        for use_def in self.use_defs_mut(inst) {
            use_def.arrives = live.contains(use_def.value);
            use_def.survives &= use_def.arrives;
        }
        for index in self.use_def_starts[inst]..self.use_def_starts[inst + 1] {
            let use_def = self.use_defs[index];
            let value = use_def.value;
            let constraints = self.operand_of(inst, &use_def).map(|v| v.constraints);
            let constraints = constraints.unwrap_or_default();
            if use_def.effect == Effect::Read && use_def.arrives {
                let last = if constraints.late { Phase::Write } else { Phase::Read };
                self.extend_range(value, Pos::new(inst, last).next());
            }
            if use_def.writes() {
                // A tied result takes over from an input that dies, and else starts as its copy.
                let early = constraints.tied.map_or(constraints.early, |tied| {
                    let mut reads = self.use_defs(inst).iter().filter(|m| m.effect == Effect::Read);
                    reads.any(|read| read.operand == usize::from(tied) && read.survives)
                });
                if !use_def.survives {
                    self.open_range(
                        value,
                        Pos::new(inst, if early { Phase::Read } else { Phase::Write }),
                    );
                }
                self.extend_range(value, Pos::before(inst + 1));
            }
            match use_def.survives || use_def.needed {
                true => live.insert(value),
                false => live.remove(value),
            }
        }
    }

    fn open_range(&mut self, value: LiveValue, start: Pos) {
        let ranges = &mut self.values[value.index()].ranges;
        if ranges.last().is_none_or(|last| last.end < start) {
            ranges.push(Interval::new(start, start.next()));
        }
    }

    fn extend_range(&mut self, value: LiveValue, end: Pos) {
        if let Some(last) = self.values[value.index()].ranges.last_mut() {
            last.end = last.end.max(end);
        }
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
