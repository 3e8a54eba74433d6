//! Carries out the placing of one instruction: clears its way, fetches its inputs, and notes
//! where its results will be.

use super::Planned;
use super::demand::{Answer, Demand, Request};

use super::state::{Area, Holding};
use super::walk::Walker;
use crate::Refusal;

use crate::allocate::moves::Loc;
use crate::allocate::problem::{Effect, Pos};

impl Walker<'_> {
    /// Makes active the settled values that outlive the instruction and are in its way.
    pub(super) fn clear_the_way(&mut self, inst: usize) {
        let Self { named, with_plain, busy, occupied, state, .. } = &*self;
        let words = occupied.words().iter().zip(state.settled_units().words()).enumerate();
        let hit = words.map(|(word, (a, b))| busy.disturbed(named, with_plain, word) & a & b);
        if hit.clone().any(|mask| mask != 0) {
            let hit: Vec<u64> = hit.collect();
            self.wake_where(|units| units.words().any(|(word, mask)| hit[word] & mask != 0));
            self.choose_live_through(inst);
        }
    }

    /// Moves the values that are in the instruction's way to free registers, or to their slots.
    pub(super) fn displace(&mut self, inst: usize) -> Result<(), Refusal> {
        if self.live_through.is_empty() {
            return Ok(());
        }
        let problem = self.problem;
        let mut taken = problem.machine.no_units();
        let mut live_through = std::mem::take(&mut self.live_through);
        let pieces = live_through.iter().filter_map(|through| problem.pieces.get(through.value));
        pieces.for_each(|piece| taken.insert(&piece.reg_units));
        let mut stranded = false;
        live_through.retain_mut(|through| {
            let (units, value) = (self.policy.units(through), through.value);
            // A named value and a preserved one may be the same bits in the same place. A vreg
            // collides with a piece, or with what an edge that takes no code has put here.
            let is_piece = problem.pieces.get(value).is_some();
            let collides = !is_piece && taken.overlaps(units) && problem.dedicated(value).is_none();
            let must_leave =
                collides || self.busy.touches(units) && self.is_in_the_way(inst, through);
            if !must_leave {
                taken.insert(units);
                return true;
            }
            stranded |= problem.dedicated(value).is_some();
            self.stats.count("displaced-value");
            let spare = problem.vreg(value).filter(|_| self.policy.slot(value).is_some()).and_then(
                |vreg| {
                    let current = self.state.register_of(value, through.loc.width);
                    let current = current.filter(|&reg| problem.is_usable(reg, vreg.class));
                    let others = current.map_or(&[][..], |_| problem.usable(vreg.class));
                    current.iter().chain(others).copied().find(|&reg| {
                        !self.occupied.overlaps(problem.reg_units(reg))
                            && !self.busy.touches(problem.reg_units(reg))
                    })
                },
            );
            match spare {
                Some(reg) => {
                    self.occupied.insert(problem.reg_units(reg));
                    through.loc = self.whole(reg);
                }
                None => self.stores.push(value),
            }
            spare.is_some()
        });
        self.live_through = live_through;
        match stranded {
            true => {
                Err(Refusal::new("an instruction overwrites a live vreg that may not be spilled"))
            }
            false => Ok(()),
        }
    }

    fn is_in_the_way(&self, inst: usize, through: &Holding) -> bool {
        let named = &self.named;
        let (problem, units) = (self.problem, self.policy.units(through));
        let is_piece = problem.pieces.get(through.value).is_some();
        let edges = &problem.function[problem.block_at(Pos::before(inst))].edges;
        let is_last = inst + 1 == problem[problem.block_at(Pos::before(inst))].insts.end;
        let disturbs = |request: &Request| {
            let Some(choice) = request.choice() else { return false };
            let is_own =
                |d: &Demand| d.value() == through.value && choice.within == through.loc.register();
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

    /// Records each operand's place and fetches the inputs. Fills `written` and `copies`.
    pub(super) fn assign_operands(&mut self, inst: usize) {
        self.late_inputs.clear();
        for &(operand, loc) in &self.plain {
            self.plan.place(operand, Some(Planned::At(loc)));
            let holding = Holding::whole(operand.value, loc);
            if operand.needed {
                self.written.push((*operand, holding));
            } else if operand.late {
                self.late_inputs.push(holding);
            }
        }
        if self.plain.len() < self.problem.use_defs(inst).len() {
            self.assign_requests(inst);
            self.fetch_pieces(inst);
        }
    }

    fn assign_requests(&mut self, inst: usize) {
        let (policy, problem) = (self.policy, self.problem);
        let mut temporary_bits = self.shadow_bits;
        let has_late = problem.use_defs(inst).iter().any(|operand| operand.late);
        let requests = std::mem::take(&mut self.requests);
        for request in &requests {
            let loc = match (request.answer, request.input) {
                (Some(Answer::Register(choice)), _) => choice.location.into(),
                (Some(Answer::Constant), Some(input)) => {
                    self.stats.count("constant-in-place");
                    let constant = policy.constant(input.value(), input.lo(), request.width);
                    self.plan
                        .place(&input.use_def, constant.map(|it| Planned::Constant(Box::new(it))));
                    continue;
                }
                _ => (self.place_in_slot(request, &requests, has_late)).unwrap_or_else(|| {
                    self.plan.temporary(problem, &mut temporary_bits, request.width)
                }),
            };
            request.demands().for_each(|d| self.plan.place(&d.use_def, Some(Planned::At(loc))));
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
                } else if !self.live_through.contains(&copy) {
                    self.state.fetch(policy, copy, &mut self.plan.moves, self.stats);
                    let within = request
                        .choice()
                        .and_then(|choice| choice.within)
                        .filter(|_| input.part.is_none());
                    let lasts =
                        within.is_some_and(|reg| !self.busy.destroys(problem.reg_units(reg)));
                    self.copies.extend((lasts && input.use_def.survives).then_some(copy));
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
    }

    fn fetch_pieces(&mut self, inst: usize) {
        let (policy, problem) = (self.policy, self.problem);
        for use_def in problem.use_defs(inst) {
            let Some(piece) = problem.pieces.get(use_def.value) else { continue };
            let home = Holding::whole(use_def.value, piece.home.into());
            if use_def.needed {
                self.written.push((*use_def, home));
            } else if use_def.effect == Effect::Read
                && use_def.arrives
                && !self.live_through.contains(&home)
            {
                self.state.fetch(policy, home, &mut self.plan.moves, self.stats);
                if use_def.survives
                    && !self.busy.destroys(&piece.reg_units)
                    && !self.copies.contains(&home)
                {
                    self.copies.push(home);
                }
            }
        }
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
