//! Lowers the snapshots from before and after a step to a pair.
//!
//! Both get one meaning. Each vreg, spill slot and register is a variable. Copies, spills and
//! constants are copies; any other instruction is an opaque operation on what it reads. Memory is a
//! token that each store and call replaces, and that each load reads.
//!
//! Invariant: an instruction's twin on the other side only picks among meanings that are all true
//! of it, or demands more of the program after. So a wrong guess costs a proof, and never makes one.

mod branches;
mod flow;
mod learn;
mod longjmp;
mod memory;
mod merged;
mod moves;
mod operands;
mod operation;
mod places;
mod riscv;
mod stack_maps;
mod untied;
mod wave;
mod x86;

pub(super) use stack_maps::Entries;

use super::facts::{Block, Function, Inst, Machine, Mask, Origin, Snapshot, Step, Storage, Traits};
use super::passes::Liberties;
use super::twins::Twins;
use places::{Places, Spans};
use regproof_verify::pair::{Builder, Operation, Pair, Place, Side};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

const SIDES: [Side; 2] = [Side::Before, Side::After];
const TOKEN_WIDTH: u32 = 64;

/// Which pure instructions are events. The search need not guess what an event makes of undefined
/// bits, and a wrong value shows where it is first read; but an event cannot move far, or commute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pinning {
    /// Those that stay in their block.
    Kept,
    /// The same, unless their inputs may have changed places.
    KeptInOrder,
    None,
    /// All, for a pass that merges or duplicates code, and may then drop an `undef` flag.
    All,
}

/// What a function has that is given no meaning, so that its step has no pair.
#[derive(Debug)]
pub(super) struct Unsupported(pub(super) String);

pub(super) struct Lowered<'a> {
    pub(super) pair: Pair,
    /// An instruction from after that is opaque, and of a kind that the function did not have.
    pub(super) novel: Option<&'a Inst>,
    /// An instruction from after that writes beyond its spill slot.
    pub(super) beyond_slot: Option<Origin>,
    /// What each input of the watched instruction from after was read from.
    pub(super) watched: Vec<Option<Storage>>,
}

/// What to lower, and how.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub(super) function: &'a Function,
    pub(super) step: &'a Step,
    pub(super) snapshots: [&'a Snapshot; 2],
    pub(super) twins: &'a Twins<'a>,
    /// Those of LLVM's own snapshots, which are the ones to show.
    pub(super) shown: &'a Twins<'a>,
    pub(super) liberties: Liberties,
    /// A register counts as reserved only if it is in this set too. It differs from the one after
    /// where the snapshots are several steps apart.
    pub(super) reserved: Mask,
    pub(super) pinning: Pinning,
    pub(super) watched: Option<Origin>,
    /// An instruction that breaks a rule. It gets an assertion that fails, for the pair's text.
    pub(super) breached: Option<Origin>,
}

struct Lowering<'a> {
    task: Task<'a>,
    function: &'a Function,
    machine: &'a Machine,
    side: Side,
    snapshot: &'a Snapshot,
    block: &'a Block,
    /// The position of the current instruction in its block.
    position: usize,
    pair: Builder,
    places: Places<'a>,
    /// All of memory but the spill slots.
    token: Place,
    /// The reserved registers that the function sets. Calls and returns depend on them.
    observed: Vec<Place>,
    /// By value and width.
    numbers: FxHashMap<(i64, u32), Place>,
    operations: FxHashMap<operation::Key, Operation>,
    /// The numbers of the opaque operations' names in the program before.
    familiar: FxHashSet<u32>,
    /// Those of them that may raise an exception, and that the pass may have rebuilt.
    raising: FxHashSet<u32>,
    folds: memory::Folds,
    merged_loads: merged::MergedLoads,
    /// What `Storage::Loaded` holds.
    loaded: Spans,
    /// What the registers that the current bundle reads held at its start.
    bundled: SmallVec<[(Storage, Spans); 4]>,
    saved_by: longjmp::Saved,
    wave: wave::Wave,
    /// For each origin in the program before, what orders it as an event.
    orderings: Vec<Ordering>,
    novel: Option<&'a Inst>,
    watched: Vec<Option<Storage>>,
    beyond_slot: Option<Origin>,
    trouble: Option<Unsupported>,
}

/// From the freest to the most bound.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ordering {
    Pure,
    Raises,
    Load,
    Store,
    /// A shader's output, which is no memory. Those of positions go to another unit than the others.
    Export {
        is_position: bool,
    },
    Barrier,
}

impl Ordering {
    /// Whether two events may change places, whatever memory they touch.
    fn is_free_of(self, other: Self) -> bool {
        match (self.min(other), self.max(other)) {
            (Self::Pure, _) | (_, Self::Raises | Self::Load) => true,
            (least, most @ Self::Export { .. }) => least != most,
            (least, most) => (least, most) == (Self::Raises, Self::Store),
        }
    }
}

impl<'a> Task<'a> {
    pub(super) fn lower(self) -> Result<Lowered<'a>, Unsupported> {
        let (function, [before, _]) = (self.function, self.snapshots);
        let unsupported = |cause: &str| Unsupported(cause.into());
        let block =
            before.blocks.first().ok_or_else(|| unsupported("the function has no block"))?;
        let mut pair = Builder::new();
        let places =
            Places::new(&mut pair, function, self.snapshots, self.reserved).map_err(Unsupported)?;
        let mut lowering = Lowering {
            task: self,
            function,
            machine: &function.machine,
            side: Side::Before,
            snapshot: before,
            block,
            position: 0,
            token: pair.argument(TOKEN_WIDTH),
            pair,
            places,
            observed: Vec::new(),
            numbers: FxHashMap::default(),
            operations: FxHashMap::default(),
            familiar: FxHashSet::default(),
            raising: FxHashSet::default(),
            folds: memory::Folds::default(),
            merged_loads: merged::MergedLoads::of(&self),
            loaded: Spans::new(),
            bundled: SmallVec::new(),
            saved_by: longjmp::Saved::default(),
            wave: wave::Wave::default(),
            orderings: vec![Ordering::Pure; function.origins.max(1)],
            novel: None,
            watched: Vec::new(),
            beyond_slot: None,
            trouble: None,
        };
        lowering.observed = lowering.places.observed(&mut lowering.pair);
        lowering.survey_folds();
        lowering.survey_wave();
        for (side, snapshot) in SIDES.into_iter().zip(self.snapshots) {
            lowering.pair.switch_to(side);
            (lowering.side, lowering.snapshot) = (side, snapshot);
            lowering.blocks();
        }
        let Lowering { mut pair, orderings, novel, watched, beyond_slot, trouble, .. } = lowering;
        trouble.map_or(Ok(()), Err)?;
        if self.twins.are_reordered || self.liberties.contains(Liberties::SINKS_COMPARISONS) {
            let disjoint = self.step.disjoint.clone();
            pair.independent(move |first, second| {
                let [a, b] = [first, second].map(|origin| orderings[origin as usize]);
                a.is_free_of(b)
                    || a.max(b) == Ordering::Store
                        && disjoint.contains(&[Origin(first), Origin(second)])
            });
        }
        let pair = pair.finish().map_err(|error| unsupported(&error.message))?;
        Ok(Lowered { pair, novel, beyond_slot, watched })
    }
}

impl<'a> Lowering<'a> {
    fn may(&self, any: Liberties) -> bool {
        self.task.liberties.intersects(any)
    }

    /// The same instruction on the other side, if it has the same opcode there.
    fn twin(&self, inst: &Inst) -> Option<&'a Inst> {
        self.task.twins.of(self.side, inst).map(|it| it.1)
    }

    /// Whether the other side has the instruction in the same block, or in a part of that.
    fn is_kept(&self, inst: &Inst) -> bool {
        let commutes =
            |it: &Inst| self.may(Liberties::COMMUTES) && self.machine.commutes(&it.opcode);
        let is_new = |block: &Block| {
            self.may(Liberties::PARTS_BLOCKS)
                && self.task.snapshots[0].blocks.iter().all(|it| it.number != block.number)
        };
        self.task.twins.in_any_form(self.side, inst).is_some_and(|(block, twin)| {
            (block.number == self.block.number || is_new(block) || is_new(self.block))
                && (self.twin(inst).is_some() || commutes(inst) && commutes(twin))
        })
    }

    fn unsupported(&mut self, inst: &Inst, cause: &str) {
        let (label, shown) = (self.function.label(self.block), self.function.show(inst));
        self.trouble.get_or_insert(Unsupported(format!("in {label}, `{shown}` {cause}")));
    }

    /// Any instruction but a PHI or a branch. `way` takes which successor it chooses, if it has any.
    fn instruction(&mut self, inst: &'a Inst, way: Option<Place>) {
        self.pair.origin(inst.origin.0);
        if self.side == Side::After && self.task.breached == Some(inst.origin) {
            let [expected, found] = [0, 1].map(|value| self.number(value, 1)[0].of);
            self.pair.assert(expected, found);
        }
        self.under_mask(inst, |this| this.in_every_lane(inst, way));
    }

    fn in_every_lane(&mut self, inst: &'a Inst, way: Option<Place>) {
        let has_frame_index = inst.is(Traits::HAS_FRAME_INDEX);
        if has_frame_index && self.spill(inst).is_some() {
            return;
        }
        let view = self.stack_map(inst).or_else(|| self.unfold(inst, has_frame_index));
        let view = view
            .or_else(|| self.untied(inst))
            .unwrap_or_else(|| self.with_slots(inst, has_frame_index));
        let may_move = way.is_none() && !inst.is(Traits::CALL | Traits::RETURN);
        if !may_move
            || self
                .simplified(&view)
                .or_else(|| self.moves(&view))
                .or_else(|| self.x86(&view))
                .or_else(|| self.masked(&view))
                .is_none()
        {
            self.operation(view, way);
        }
    }
}
