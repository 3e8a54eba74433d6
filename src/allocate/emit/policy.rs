//! What the emitter decides for each value before it starts: how it is kept when spilled, and
//! when it is stored.

use super::state::{Area, Holding, part_of_constant};
use crate::allocate::frame::bytes_of;
use crate::allocate::machine::RegUnits;
use crate::allocate::moves::Loc;
use crate::allocate::problem::{Effect, LiveValue, Need, Phase, Pos, only_undefines};
use crate::allocate::{Assignment, Backing, Problem};
use regproof_verify::{Constant, Known, Location, Operand, PReg};

#[derive(Clone, Default)]
struct Traits {
    /// How many places write it, and how often in all.
    writes: u32,
    write_frequency: u64,
    written_in_parts: bool,
    /// It is stored after each write, so that its slot is always current.
    stored_eagerly: bool,
    /// The width of its slot; zero if it has none.
    slot_width: u32,
    /// A parameter's own frame bytes, if they can be its slot.
    own_bytes: Option<Location>,
}

/// An assignment with its impractical backings dropped.
pub(super) struct Policy<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) assignment: Assignment,
    traits: Vec<Traits>,
}

impl<'a> Policy<'a> {
    pub(super) fn new(problem: &'a Problem, assignment: Assignment) -> Self {
        let traits = vec![Traits::default(); problem.value_count()];
        let mut policy = Self { problem, assignment, traits };
        policy.count_writes();
        policy.drop_impractical_backings();
        policy.find_own_bytes();
        policy.choose_store_times();
        for value in (0..problem.value_count()).map(LiveValue::new) {
            policy.traits[value.index()].slot_width = match *policy.backing(value) {
                Backing::Slot => problem.width(value),
                Backing::Narrow { low, .. } => low,
                Backing::Remat(_) => 0,
            };
        }
        policy
    }

    fn count_writes(&mut self) {
        let (problem, function) = (self.problem, self.problem.function);
        let mut note = |value: LiveValue, frequency, in_part| {
            let traits = &mut self.traits[value.index()];
            traits.writes += 1;
            traits.write_frequency += frequency;
            traits.written_in_parts |= in_part;
        };
        function.params.iter().for_each(|param| note(param.vreg.into(), 1, false));
        let counters = function.vregs.iter().enumerate().filter(|(_, vreg)| vreg.counter);
        counters.for_each(|(index, _)| note(LiveValue::new(index), 1, false));
        for &block in problem.order() {
            let frequency = problem[block].frequency();
            function[block].params.iter().for_each(|&param| note(param.into(), frequency, false));
            let use_defs = problem[block].insts.clone().flat_map(|inst| problem.use_defs(inst));
            for write in use_defs.filter(|use_def| use_def.writes() && !use_def.also) {
                note(write.value, frequency, write.effect == Effect::WritePart);
            }
        }
    }

    fn drop_impractical_backings(&mut self) {
        let problem = self.problem;
        for value in (0..problem.value_count()).map(LiveValue::new) {
            let is_simple = |value: LiveValue| !self.traits[value.index()].written_in_parts;
            let is_plain = |input| is_simple(input) && matches!(self.backing(input), Backing::Slot);
            let is_practical = match self.backing(value) {
                Backing::Slot => continue,
                _ if !problem.is_placed_by_core(value) || !is_simple(value) => false,
                &Backing::Narrow { low, .. } => {
                    (1..problem.width(value)).contains(&low)
                        && problem.spills_directly(problem.class(value))
                        && problem.uses(value).iter().all(|using| using.need != Need::Frame)
                }
                Backing::Remat(remat) => {
                    remat.values().all(is_plain) && remat.is_practical(problem, value)
                }
            };
            if !is_practical {
                self.assignment.set_backing(value, Backing::Slot);
            }
        }
    }

    fn find_own_bytes(&mut self) {
        let problem = self.problem;
        // Bytes that only one of several entries was given are not the function's at the others.
        for param in problem.function.arrivals(None) {
            let Some(own) = bytes_of(param.location) else { continue };
            let sharers =
                problem.names.bytes.iter().filter(|b| b.start < own.end && own.start < b.end);
            let alignment = problem.target.slot_alignment(param.location.width());
            if sharers.count() == 1 && own.start % i64::from(alignment) == 0 {
                self.traits[param.vreg.index()].own_bytes = Some(param.location);
                // A narrow slot would save nothing: the whole value is there already.
                if let Backing::Narrow { .. } = self.backing(param.vreg.into()) {
                    self.assignment.set_backing(param.vreg.into(), Backing::Slot);
                }
            }
        }
    }

    /// A value is stored after each write if that runs no more often than storing it wherever it
    /// leaves a register. A preserved register that anything overwrites is stored on entry.
    fn choose_store_times(&mut self) {
        let problem = self.problem;
        let mut leaves = vec![0; problem.value_count()];
        let mut overwritten = problem.names.units.clone();
        for value in problem.values() {
            let in_frame = problem.uses(value).iter().filter(|it| it.need == Need::Frame);
            leaves[value.index()] +=
                in_frame.filter(|it| !it.writes).map(|it| it.frequency).sum::<u64>();
            for &(during, reg) in self.assignment.segments(value) {
                overwritten.insert(problem.reg_units(reg));
                let end = during.end;
                if problem.is_live(value, end)
                    && end != problem[problem.block_at(end)].interval().start
                    && self.register_at(value, end).is_none()
                {
                    leaves[value.index()] += problem.frequency(end);
                }
            }
        }
        for &block in problem.order() {
            let entry = problem[block].interval().start;
            for &value in problem.live_in(block).iter().filter(|&&v| problem.is_placed_by_core(v)) {
                if !self.assignment.segments(value).is_empty()
                    && self.register_at(value, entry).is_none()
                {
                    for &(pred, _) in &problem[block].preds {
                        let exit = Pos::new(problem[pred].insts.end - 1, Phase::Write);
                        let leaves_here = self.register_at(value, exit).is_some();
                        leaves[value.index()] +=
                            u64::from(leaves_here) * problem.edge_frequency(pred, block);
                    }
                }
            }
        }
        for (traits, leaves) in self.traits.iter_mut().zip(leaves) {
            traits.stored_eagerly = leaves > 0 && traits.write_frequency <= leaves;
        }
        for (value, piece) in problem.pieces.preserved() {
            self.traits[value.index()].stored_eagerly = overwritten.overlaps(&piece.reg_units)
                && !problem.registers.excluded.overlaps(&piece.reg_units);
        }
    }

    pub(super) fn backing(&self, value: LiveValue) -> &Backing {
        &self.assignment.backings[value.index()]
    }

    /// The slot of `value`, which holds its low bits; None if it is rematerialised instead.
    #[inline]
    pub(super) fn slot(&self, value: LiveValue) -> Option<Loc<Area>> {
        let width = self.traits[value.index()].slot_width;
        (width > 0).then_some(Loc { store: Area::Slot(value), start: 0, width })
    }

    /// The units that a holding takes, if it is all of a register or a piece at home.
    #[inline]
    pub(super) fn units(&self, holding: &Holding) -> &'a RegUnits {
        match (self.problem.pieces.get(holding.value), holding.loc.register()) {
            (Some(piece), _) => &piece.reg_units,
            (None, Some(reg)) => self.problem.reg_units(reg),
            (None, None) => RegUnits::NONE,
        }
    }

    /// The slot of `value`, if it holds all of it.
    #[inline]
    pub(super) fn whole_slot(&self, value: LiveValue) -> Option<Loc<Area>> {
        self.slot(value).filter(|slot| slot.width == self.problem.width(value))
    }

    pub(super) fn own_bytes(&self, value: LiveValue) -> Option<Location> {
        self.traits[value.index()].own_bytes.filter(|_| self.slot(value).is_some())
    }

    #[inline]
    pub(super) fn is_stored_eagerly(&self, value: LiveValue) -> bool {
        self.traits[value.index()].stored_eagerly
    }

    pub(super) fn is_written_once(&self, value: LiveValue) -> bool {
        self.traits[value.index()].writes <= 1
    }

    /// The register that the vreg `value` is meant to be in at `pos`.
    #[inline]
    pub(super) fn register_at(&self, value: LiveValue, pos: Pos) -> Option<PReg> {
        self.problem.dedicated(value).or_else(|| self.assignment.register_at(value, pos))
    }

    /// `width` bits of `value` from `lo` up, if they are a known constant.
    pub(super) fn constant(&self, value: LiveValue, lo: u32, width: u32) -> Option<Constant> {
        let Backing::Remat(remat) = self.backing(value) else { return None };
        part_of_constant(remat.as_constant()?, self.problem.width(value), lo, width)
    }

    /// The constant register that `value` is joined with.
    pub(super) fn joined(&self, value: LiveValue) -> Option<PReg> {
        let Backing::Remat(remat) = self.backing(value) else { return None };
        let (Some(Known::Copy), &[Operand::Physical(reg)]) =
            (remat.opcode.known(), &remat.inputs[..])
        else {
            return None;
        };
        self.problem.target[reg].constant().map(|_| reg)
    }

    /// Whether instruction number `inst` goes: it is an `undef`, or all that it makes is
    /// rematerialised and has no register yet.
    pub(super) fn removes(&self, inst: usize) -> bool {
        let (problem, code) = (self.problem, self.problem.inst(inst));
        let write = Pos::new(inst, Phase::Write);
        let is_dispensable = |result: &Operand| {
            result.as_virtual().map(|result| LiveValue::from(result.vreg)).is_some_and(|value| {
                self.slot(value).is_none() && self.register_at(value, write).is_none()
            })
        };
        code.opcode.is_pure()
            && inst + 1 < problem[problem.block_at(write)].insts.end
            && !code.results.is_empty()
            && (only_undefines(code) || code.results.iter().all(is_dispensable))
    }
}
