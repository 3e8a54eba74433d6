//! The contract of a core's result, and its check. It runs on every allocation, before the emitter.
//!
//! A value *occupies* a register wherever it is live within a segment. One that changes register
//! within an instruction is moved before that, so it also occupies the new one while the inputs are
//! read. An [`Assignment`] keeps the contract if:
//!
//! 1. only values that a core places have segments, and no two of one value overlap;
//! 2. each register is [usable](Problem::usable) for its value's class;
//! 3. no two values occupy overlapping registers at one position;
//! 4. no value occupies a register while the original needs any of it for something else: a clobber,
//!    another value's fixed operand, or a value that it names.
//!
//! It need not give an operand a register, nor one that meets the operand's constraints. Reloads
//! and copies for a single instruction are the emitter's work.

use super::lists::Lists;
use super::machine::{RegUnits, UnitSet};
use super::problem::{Interval, LiveValue, Phase, Pos};
use super::{Assignment, Problem};
use crate::Refusal;
use regproof_verify::PReg;

/// A bug in a core. Unlike a refusal, it is no reason to try another way.
#[derive(Debug)]
pub(super) struct Breach(String);

impl From<Breach> for Refusal {
    fn from(Breach(what): Breach) -> Self {
        Self::new(format!("the core breaks its contract: {what}"))
    }
}

/// At one position, they happen in this order.
#[derive(Clone, Copy)]
enum Event {
    Leaves,
    Enters,
    /// It is moved here for the rest of the instruction.
    MovesIn,
}

/// Each event with its position, value and register.
type Events = Vec<(u32, (Event, LiveValue, PReg))>;

pub(super) fn check(problem: &Problem, assignment: &Assignment) -> Result<(), Breach> {
    let checker = Checker { problem, assignment };
    let events = checker.events()?;
    match events.is_empty() {
        true => Ok(()),
        false => checker.sweep(&Lists::group(4 * problem.inst_count() + 1, &events)),
    }
}

struct Checker<'a> {
    problem: &'a Problem<'a>,
    assignment: &'a Assignment,
}

impl Checker<'_> {
    /// Checks what holds of each segment alone, and lists where registers are taken and given up.
    fn events(&self) -> Result<Events, Breach> {
        let problem = self.problem;
        let mut leaves = Events::with_capacity(4 * problem.value_count());
        let (mut enters, mut moves) =
            (Events::with_capacity(2 * problem.value_count()), Vec::new());
        for value in (0..problem.value_count()).map(LiveValue::new) {
            let (mut ranges, mut free_from) = (problem.ranges(value), Pos::default());
            for &(during, reg) in self.assignment.segments(value) {
                let breach = |what| Err(self.breach(what, value, reg, during.start));
                if !problem.is_placed_by_core(value)
                    || !problem.is_usable(reg, problem.class(value))
                {
                    return breach("a value has a register that it may not have");
                } else if during.start < std::mem::replace(&mut free_from, during.end) {
                    return breach("a value has two registers at once");
                }
                while ranges.first().is_some_and(|range| range.end <= during.start) {
                    ranges = &ranges[1..];
                }
                for range in ranges.iter().take_while(|range| range.start < during.end) {
                    let (start, end) = (range.start.max(during.start), range.end.min(during.end));
                    leaves.push((end.0, (Event::Leaves, value, reg)));
                    enters.push((start.0, (Event::Enters, value, reg)));
                    let read = Pos::new(start.inst(), Phase::Read);
                    let from = if range.start <= read { start.min(read) } else { start };
                    moves.extend((from.0..start.0).map(|pos| (pos, (Event::MovesIn, value, reg))));
                    if let Some(pos) = problem.first_named(reg, Interval::new(from, end)) {
                        return Err(self.breach(BLOCKED, value, reg, pos));
                    }
                }
            }
        }
        leaves.extend(enters.into_iter().chain(moves));
        Ok(leaves)
    }

    fn sweep(&self, events: &Lists<(Event, LiveValue, PReg)>) -> Result<(), Breach> {
        let (problem, mut occupied) = (self.problem, self.problem.machine.no_units());
        for inst in 0..problem.inst_count() {
            let whole = Interval::of_insts(&(inst..inst + 1));
            let claims = problem.claims(whole);
            for pos in (whole.start.0..whole.end.0).map(Pos) {
                let claims = claims.iter().filter(|claim| claim.during.contains(pos));
                for &(event, value, reg) in &events[pos.0 as usize] {
                    let units = problem.reg_units(reg);
                    match event {
                        Event::Leaves => occupied.remove(units),
                        Event::Enters if !occupied.overlaps(units) => occupied.insert(units),
                        Event::Enters => return Err(self.interference(value, reg, pos)),
                        Event::MovesIn => {
                            let others = |word| self.others(&occupied, word, Some(value), pos);
                            if units.words().any(|(word, mask)| others(word) & mask != 0) {
                                return Err(self.interference(value, reg, pos));
                            }
                            let mut foreign = claims.clone().filter(|it| !it.is_for(value));
                            if foreign.any(|claim| claim.mask & units.mask(claim.word) != 0) {
                                return Err(self.breach(BLOCKED, value, reg, pos));
                            }
                        }
                    }
                }
                for claim in claims.filter(|claim| occupied.words()[claim.word] & claim.mask != 0) {
                    let owner = claim.owner;
                    let taken = self.others(&occupied, claim.word, owner, pos) & claim.mask;
                    let is_in_the_way = |units: &RegUnits| units.mask(claim.word) & taken != 0;
                    if taken != 0
                        && let Some((value, reg)) = self.occupant(pos, owner, is_in_the_way)
                    {
                        return Err(self.breach(BLOCKED, value, reg, pos));
                    }
                }
            }
        }
        Ok(())
    }

    fn register(&self, value: LiveValue, pos: Pos) -> Option<PReg> {
        self.assignment.register_at(value, pos).filter(|_| self.problem.is_live(value, pos))
    }

    /// One word of `occupied`, without the units that `value` has at `pos`.
    fn others(&self, occupied: &UnitSet, word: usize, value: Option<LiveValue>, pos: Pos) -> u64 {
        let own = value.and_then(|value| self.register(value, pos));
        occupied.words()[word] & !own.map_or(0, |reg| self.problem.reg_units(reg).mask(word))
    }

    /// A value other than `except` whose register at `pos` `matches`. It looks at every value.
    fn occupant(
        &self,
        pos: Pos,
        except: Option<LiveValue>,
        matches: impl Fn(&RegUnits) -> bool,
    ) -> Option<(LiveValue, PReg)> {
        let others = self.problem.values().filter(|&value| Some(value) != except);
        let mut held = others.filter_map(|value| Some((value, self.register(value, pos)?)));
        held.find(|&(_, reg)| matches(self.problem.reg_units(reg)))
    }

    fn interference(&self, value: LiveValue, reg: PReg, pos: Pos) -> Breach {
        let Breach(mut text) = self.breach("two live values overlap", value, reg, pos);
        let units = self.problem.reg_units(reg);
        if let Some((other, reg)) = self.occupant(pos, Some(value), |it| it.overlaps(units)) {
            text += &format!(", and {}", self.has(other, reg));
        }
        Breach(text)
    }

    fn breach(&self, what: &str, value: LiveValue, reg: PReg, pos: Pos) -> Breach {
        let problem = self.problem;
        let block = problem.block_at(pos.min(Pos::before(problem.inst_count() - 1)));
        Breach(format!("{what}: in `{}`, {}", problem.function[block].label, self.has(value, reg)))
    }

    fn has(&self, value: LiveValue, reg: PReg) -> String {
        let name = self.problem.vreg(value).map_or("?", |vreg| &vreg.name);
        format!("%{name} has `{}`", self.problem.target[reg].name())
    }
}

const BLOCKED: &str = "a value keeps a register that the original needs";
