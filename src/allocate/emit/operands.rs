//! Carries out the placing of one instruction: clears its way, fetches its inputs, and notes
//! where its results will be.

use super::Planned;
use super::demand::{Answer, Demand, Request};
use super::place::Busy;
use super::state::{Area, Holding};
use super::walk::Walker;
use crate::Refusal;
use crate::allocate::machine::UnitSet;
use crate::allocate::moves::Loc;
use crate::allocate::problem::{Effect, Pos};

impl Walker<'_> {
    /// Moves the values that are in the instruction's way to free registers, or to their slots.
    pub(super) fn displace(
        &mut self,
        inst: usize,
        named: &Busy,
        busy: &Busy,
        mut occupied: UnitSet,
    ) -> Result<(), Refusal> {
        let problem = self.problem;
        let mut settled = problem.machine.no_units();
        let mut stays = std::mem::take(&mut self.stays);
        let pieces = stays.iter().filter_map(|stay| problem.pieces.get(stay.value));
        pieces.for_each(|piece| settled.insert(&piece.reg_units));
        let mut stranded = false;
        stays.retain_mut(|stay| {
            let (units, value) = (self.units(stay), stay.value);
            // A named value and a preserved one may be the same bits in the same place.
            let is_piece = problem.pieces.get(value).is_some();
            let collides =
                !is_piece && settled.overlaps(units) && problem.dedicated(value).is_none();
            let must_leave =
                collides || busy.touches(units) && self.is_in_the_way(inst, stay, named);
            if !must_leave {
                settled.insert(units);
                return true;
            }
            stranded |= problem.dedicated(value).is_some();
            self.stats.count("displaced-value");
            let refuge = problem
                .vreg(value)
                .filter(|_| self.policy.slot(value).is_some())
                .and_then(|vreg| {
                    let current = self.state.register_of(value, stay.loc.width);
                    let current = current.filter(|&reg| problem.is_usable(reg, vreg.class));
                    let others = current.map_or(&[][..], |_| problem.usable(vreg.class));
                    current.iter().chain(others).copied().find(|&reg| {
                        !occupied.overlaps(problem.reg_units(reg))
                            && !busy.touches(problem.reg_units(reg))
                    })
                });
            match refuge {
                Some(reg) => {
                    occupied.insert(problem.reg_units(reg));
                    stay.loc = self.whole(reg);
                }
                None => self.stores.push(value),
            }
            refuge.is_some()
        });
        self.stays = stays;
        match stranded {
            true => {
                Err(Refusal::new("an instruction overwrites a live vreg that may not be spilled"))
            }
            false => Ok(()),
        }
    }

    fn is_in_the_way(&self, inst: usize, stay: &Holding, named: &Busy) -> bool {
        let (problem, units) = (self.problem, self.units(stay));
        let is_piece = problem.pieces.get(stay.value).is_some();
        let edges = &problem.function[problem.block_at(Pos::before(inst))].edges;
        let is_last = inst + 1 == problem[problem.block_at(Pos::before(inst))].insts.end;
        let disturbs = |request: &Request| {
            let Some(choice) = request.choice() else { return false };
            let is_own =
                |d: &Demand| d.value() == stay.value && choice.within == stay.loc.register();
            let harmless = request.demands().all(|demand| match demand.use_def.effect {
                Effect::Read => is_own(demand) || !demand.use_def.arrives,
                Effect::WritePart => {
                    is_own(demand)
                        && !(is_last && edges.iter().any(|e| !e.has_result(demand.use_def.operand)))
                }
                _ => false,
            });
            !harmless
                && problem.machine.written_units(problem.target, choice.location).overlaps(units)
        };
        let by_name = if is_piece { named.destroys(units) } else { named.touches(units) };
        by_name || self.requests.iter().any(disturbs)
    }

    /// Records each operand's place and fetches the inputs. Returns the copies of inputs that are
    /// still good after the instruction.
    pub(super) fn assign_operands(&mut self, inst: usize, busy: &Busy) -> Vec<Holding> {
        let (policy, problem) = (self.policy, self.problem);
        let mut copies = Vec::new();
        let mut temporary_bits = self.shadow_bits;
        let has_late = self.requests.iter().any(|request| request.late);
        let requests = std::mem::take(&mut self.requests);
        self.late_inputs.clear();
        for request in &requests {
            let loc = match (request.answer, request.input) {
                (Some(Answer::RegChoice(choice)), _) => choice.location.into(),
                (Some(Answer::Constant), Some(input)) => {
                    self.stats.count("constant-in-place");
                    let constant = policy.constant(input.value(), input.lo(), request.width);
                    self.plan.place(inst, &input.use_def, constant.map(Planned::Constant));
                    continue;
                }
                _ => (self.place_in_slot(request, &requests, has_late)).unwrap_or_else(|| {
                    self.plan.temporary(problem, &mut temporary_bits, request.width)
                }),
            };
            request
                .demands()
                .for_each(|d| self.plan.place(inst, &d.use_def, Some(Planned::At(loc))));
            if loc.register().is_some_and(|reg| problem.target[reg].constant().is_some()) {
                self.stats.count(if request.input.is_some() {
                    "constant-join"
                } else {
                    "discarded-result"
                });
                continue;
            }
            if let Some(input) = request.input.filter(|input| input.use_def.arrives) {
                let copy = Holding { value: input.value(), lo: input.lo(), loc };
                self.late_inputs.extend(request.late.then_some(copy));
                if let Area::Slot(value) = loc.store {
                    self.stores.push(value);
                } else if !self.stays.contains(&copy) {
                    self.state.fetch(policy, copy, &mut self.plan.moves, self.stats);
                    let within = request
                        .choice()
                        .and_then(|choice| choice.within)
                        .filter(|_| input.part.is_none());
                    let lasts = within.is_some_and(|reg| !busy.destroys(problem.reg_units(reg)));
                    copies.extend((lasts && input.use_def.survives).then_some(copy));
                }
            }
            if let Some(result) = request.result.filter(|result| result.use_def.needed) {
                if result.use_def.also && matches!(loc.store, Area::Slot(_)) {
                    self.stats.count("born-in-slot");
                }
                self.written.push((
                    result.use_def,
                    Holding { value: result.value(), lo: result.lo(), loc },
                ));
            }
        }
        self.requests = requests;
        for use_def in problem.use_defs(inst) {
            let Some(piece) = problem.pieces.get(use_def.value) else { continue };
            let home = Holding::whole(use_def.value, piece.home.into());
            if use_def.needed {
                self.written.push((*use_def, home));
            } else if use_def.effect == Effect::Read
                && use_def.arrives
                && !self.stays.contains(&home)
            {
                self.state.fetch(policy, home, &mut self.plan.moves, self.stats);
                if use_def.survives && !busy.destroys(&piece.reg_units) && !copies.contains(&home) {
                    copies.push(home);
                }
            }
        }
        self.active.extend(copies.iter().map(|copy| copy.value));
        self.active.sort_unstable();
        copies
    }

    /// The bits of its own slot in which a request for the frame can be met.
    fn place_in_slot(
        &self,
        request: &Request,
        all: &[Request],
        has_late: bool,
    ) -> Option<Loc<Area>> {
        let alignment = |width| self.problem.target.slot_alignment(width);
        match (request.input, request.result) {
            (Some(input), None) if input.use_def.arrives => {
                let slot = self.policy.whole_slot(input.value())?;
                let is_aligned = input.lo() % (8 * alignment(request.width)) == 0
                    && alignment(request.width) <= alignment(slot.width);
                is_aligned.then(|| slot.slice(input.lo(), request.width))
            }
            (None, Some(Demand { use_def, part: None, .. })) => {
                let spoils_old = use_def.survives || use_def.arrives && (request.early || has_late);
                // Of two places in the frame, the first has the slot.
                let is_earlier = |other: &Request| {
                    other.answer == Some(Answer::Frame)
                        && other.result.is_some_and(|it| {
                            it.value() == use_def.value && it.use_def.operand < use_def.operand
                        })
                };
                let is_taken = use_def.also && all.iter().any(is_earlier);
                self.policy.whole_slot(use_def.value).filter(|_| !spoils_old && !is_taken)
            }
            _ => None,
        }
    }
}
