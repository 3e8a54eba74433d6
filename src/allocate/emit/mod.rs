//! Turns any assignment into a right listing.
//!
//! | step | module | decides |
//! | --- | --- | --- |
//! | 1 | `policy` | how each value is kept when spilled, and when it is stored |
//! | 2 | `walk`, `place`, `operands`, `edges`, `codeless`, `roots` | operands' places, the moves between, and stack maps |
//! | 3 | `slots` | where the slots are, now that it is known which are used |
//! | 4 | this one | the instructions of each move, and the listing |

mod codeless;
mod demand;
mod edges;
mod operands;
mod place;
mod policy;
mod roots;
mod search;
mod slots;
mod state;
mod walk;

use super::frame::{Frame, named_bytes};
use super::moves::{Loc, Move, Mover};
use super::problem::{UseDef, copied_input};
use super::{Assignment, Problem};
use crate::{Refusal, Stats};
use policy::Policy;
use regproof_verify::{
    BlockId, Constant, DerivedRoot, Function, Inst, Operand, Place, Status, Target,
};
use slots::Slots;
use state::Area;
use std::ops::Range;
use walk::Walker;

/// Where inserted code goes.
#[derive(Clone, Copy)]
enum Gap {
    /// Before the instruction with this number.
    Before(usize),
    /// On this edge out of a block.
    Edge(BlockId, usize),
    /// Before everything else in a block.
    Top(BlockId),
}

enum Planned {
    At(Loc<Area>),
    Constant(Constant),
}

impl Planned {
    fn loc(&self) -> Option<Loc<Area>> {
        match self {
            Self::At(loc) => Some(*loc),
            Self::Constant(_) => None,
        }
    }
}

struct PlannedOperand {
    inst: usize,
    use_def: UseDef,
    planned: Planned,
}

/// A whole allocation, but for the places of slots and the order within each parallel move.
struct Plan {
    moves: Vec<Move<Area>>,
    /// Which of `moves` are made together, and where: those in blocks first, and in order.
    transfers: Vec<(Gap, Range<usize>)>,
    /// In order of instruction.
    places: Vec<PlannedOperand>,
    /// In order of instruction.
    roots: Vec<roots::Root>,
    /// By instruction.
    removed: Vec<bool>,
    /// The blocks that some value fails to reach over an edge that takes no code.
    stranded: Vec<BlockId>,
    temporary_bits: u32,
    temporary_alignment: u32,
}

impl Plan {
    fn new(problem: &Problem) -> Self {
        let insts = problem.inst_count();
        Self {
            moves: Vec::with_capacity(4 * insts),
            transfers: Vec::with_capacity(insts),
            places: Vec::with_capacity(3 * insts),
            roots: Vec::new(),
            removed: vec![false; insts],
            stranded: Vec::new(),
            temporary_bits: 0,
            temporary_alignment: 1,
        }
    }

    /// Makes the moves from `first` on one parallel move.
    fn close(&mut self, gap: Gap, first: usize) {
        match self.moves[first..].iter().all(Move::is_idle) {
            true => self.moves.truncate(first),
            false => self.transfers.push((gap, first..self.moves.len())),
        }
    }

    fn place(&mut self, inst: usize, use_def: &UseDef, planned: Option<Planned>) {
        self.places.extend(planned.map(|planned| PlannedOperand {
            inst,
            use_def: *use_def,
            planned,
        }));
    }

    fn remove(&mut self, inst: usize) {
        self.removed[inst] = true;
    }

    /// Room in the temporary area, above the bits that are `used`.
    fn temporary(&mut self, problem: &Problem, used: &mut u32, width: u32) -> Loc<Area> {
        let alignment = problem.target.slot_alignment(width);
        let start = used.next_multiple_of(8 * alignment);
        *used = start + width;
        self.temporary_bits = self.temporary_bits.max(*used);
        self.temporary_alignment = self.temporary_alignment.max(alignment);
        Loc { store: Area::Temporary, start: start.into(), width }
    }
}

/// The listing of `problem`'s function under `assignment`.
pub(super) fn emit(
    problem: &Problem,
    assignment: Assignment,
    stats: &mut Stats,
) -> Result<Function, Refusal> {
    let (target, function) = (problem.target, problem.function);
    roots::require_defined(target, function)?;
    let named_bytes = named_bytes(function);
    let policy = Policy::new(problem, assignment, &named_bytes);
    let plan = plan(&policy, stats)?;
    let mut frame = Frame::spill_area(target, function, named_bytes);
    let slots = Slots::assign(&policy, &plan, &mut frame, stats)?;
    let mut mover = Mover::new(target, &problem.machine, slots.excluded.clone(), frame, stats);
    write_listing(problem, &plan, &slots, &mut mover)
}

/// Plans with hope, then with caution where that failed, then with caution everywhere.
fn plan(policy: &Policy, stats: &mut Stats) -> Result<Plan, Refusal> {
    let mut cautious = vec![false; policy.problem.order().len()];
    for attempt in 0..3 {
        let mut counted = Stats::default();
        let plan = Walker::new(policy, &mut counted).plan(&cautious)?;
        if plan.stranded.is_empty() {
            stats.merge(&counted);
            return Ok(plan);
        }
        stats.count("frame-crossing");
        plan.stranded.iter().for_each(|block| cautious[block.index()] = true);
        if attempt > 0 {
            cautious.fill(true);
        }
    }
    Err(Refusal::new("a value cannot cross an edge that takes no code"))
}

fn write_listing(
    problem: &Problem,
    plan: &Plan,
    slots: &Slots,
    mover: &mut Mover,
) -> Result<Function, Refusal> {
    let mut listing = problem.function.clone();
    let resolved = |moves: &Range<usize>| {
        plan.moves[moves.clone()].iter().map(|step| step.clone().map(|loc| slots.resolve(loc)))
    };
    let mut transfers = plan.transfers.iter().peekable();
    let mut places = plan.places.iter().peekable();
    let mut roots = plan.roots.iter().peekable();
    for &block in problem.order() {
        let mut code = Vec::with_capacity(2 * listing[block].insts.len());
        let numbers = problem[block].insts.clone();
        for (number, mut inst) in numbers.clone().zip(std::mem::take(&mut listing[block].insts)) {
            let is_here = |(gap, _): &&(Gap, _)| matches!(*gap, Gap::Before(at) if at == number);
            while let Some((_, moves)) = transfers.next_if(is_here) {
                mover.parallel(resolved(moves), &mut code)?;
            }
            while let Some(PlannedOperand { use_def, planned, .. }) =
                places.next_if(|p| p.inst == number)
            {
                let side = if use_def.writes() { &mut inst.results } else { &mut inst.inputs };
                if let Some(operand) = side[use_def.operand].as_virtual_mut() {
                    operand.at = Some(match planned {
                        Planned::At(loc) => Place::Location(slots.resolve(*loc).location()?),
                        Planned::Constant(constant) => Place::Constant(constant.clone()),
                    });
                }
            }
            while let Some(root) = roots.next_if(|root| root.inst == number) {
                let at = slots.resolve(root.at).location()?;
                match root.base.map(|base| slots.resolve(base).location()).transpose()? {
                    Some(base) => inst.clauses_mut().derived.push(DerivedRoot::new(at, base)),
                    None => inst.roots.push(at),
                }
            }
            let is_idle_copy = number + 1 < numbers.end && moves_nothing(problem.target, &inst);
            if is_idle_copy {
                mover.count("copy-removed");
            }
            if is_idle_copy || plan.removed[number] {
                inst.status = Status::Removed;
                inst.operands_mut().filter_map(Operand::as_virtual_mut).for_each(|v| v.at = None);
            }
            code.push(inst);
        }
        listing[block].insts = code;
    }
    for (gap, moves) in transfers {
        let mut code = Vec::new();
        mover.parallel(resolved(moves), &mut code)?;
        match *gap {
            Gap::Edge(block, edge) => listing[block].edges[edge].code = code,
            Gap::Top(block) => drop(listing[block].insts.splice(..0, code)),
            Gap::Before(_) => return Err(Refusal::new("a move was planned out of order")),
        }
    }
    Ok(listing)
}

/// Whether `inst` is a copy or a swap whose every result is where its input already is.
fn moves_nothing(target: &Target, inst: &Inst) -> bool {
    let source = |index| match &inst.inputs[copied_input(inst, index)?] {
        Operand::Physical(reg) => Some(target.whole(*reg)),
        input => input.location(),
    };
    let stays = |(index, result): (usize, &Operand)| {
        result.location().is_some_and(|at| source(index) == Some(at))
    };
    copied_input(inst, 0).is_some()
        && inst.clobbers.is_empty()
        && inst.results.iter().enumerate().all(stays)
}
