//! Turns any assignment that keeps the contract into a right listing.
//!
//! | step | module | decides |
//! | --- | --- | --- |
//! | 1 | `policy` | how each value is kept when spilled, and when it is stored |
//! | 2 | `walk`, `plain`, `place`, `operands` | the operands' places, and the moves before each instruction |
//! | | `edges`, `codeless`, `roots` | the moves on edges, and stack maps |
//! | 3 | `slots` | where the slots are, now that it is known which are used |
//! | 4 | this one | the instructions of each move, and the listing |

mod codeless;
mod demand;
mod edges;
mod operands;
mod place;
mod plain;
mod policy;
mod roots;
mod search;
mod slots;
mod state;
mod walk;

use super::frame::Frame;
use super::machine::UnitSet;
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

#[derive(Clone)]
enum Planned {
    At(Loc<Area>),
    Constant(Box<Constant>),
}

impl Planned {
    fn loc(&self) -> Option<Loc<Area>> {
        match self {
            Self::At(loc) => Some(*loc),
            Self::Constant(_) => None,
        }
    }
}

/// One parallel move.
struct Transfer {
    gap: Gap,
    /// Its part of [`Plan::moves`].
    moves: Range<usize>,
    /// Its part of [`Plan::untouched`].
    untouched: Range<usize>,
}

/// A whole allocation, but for the places of slots and the order within each parallel move.
struct Plan {
    moves: Vec<Move<Area>>,
    /// For each transfer, the words of the units that are live and that none of its moves names.
    untouched: Vec<u64>,
    /// Those in blocks first, and in order.
    transfers: Vec<Transfer>,
    /// By [`UseDef::number`].
    places: Vec<Option<Planned>>,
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
            moves: Vec::with_capacity(2 * insts),
            untouched: Vec::new(),
            transfers: Vec::with_capacity(insts),
            places: vec![None; problem.use_def_count()],
            roots: Vec::new(),
            removed: vec![false; insts],
            stranded: Vec::new(),
            temporary_bits: 0,
            temporary_alignment: 1,
        }
    }

    /// Makes the moves from `first` on one parallel move.
    fn close(&mut self, gap: Gap, first: usize, untouched: &UnitSet) {
        if self.moves[first..].iter().all(Move::is_idle) {
            return self.moves.truncate(first);
        }
        let start = self.untouched.len();
        self.untouched.extend_from_slice(untouched.words());
        let (moves, untouched) = (first..self.moves.len(), start..self.untouched.len());
        self.transfers.push(Transfer { gap, moves, untouched });
    }

    fn place(&mut self, operand: &UseDef, planned: Option<Planned>) {
        self.places[operand.number as usize] = planned;
    }

    /// The locations of all operands.
    fn operand_locs(&self) -> impl Iterator<Item = Loc<Area>> {
        self.places.iter().filter_map(|planned| planned.as_ref()?.loc())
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

    let policy = Policy::new(problem, assignment);
    let plan = plan(&policy, stats)?;
    let mut frame = Frame::spill_area(target, function, problem.names.bytes.clone());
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
    let write = |transfer: &Transfer, mover: &mut Mover, code: &mut Vec<Inst>| {
        let moves = plan.moves[transfer.moves.clone()].iter();
        let resolve = |step: &Move<Area>| step.clone().map(|loc| slots.resolve(loc));
        let mut real = moves.clone().filter(|step| !step.is_idle());
        if let (Some(step), None) = (real.next(), real.next())
            && mover.lone_access(&resolve(step), code)
        {
            return Ok(());
        }
        mover.parallel(moves.map(resolve), &plan.untouched[transfer.untouched.clone()], code)
    };
    let mut transfers = plan.transfers.iter().peekable();
    let mut roots = plan.roots.iter().peekable();
    for &block in problem.order() {
        let mut code = Vec::with_capacity(2 * listing[block].insts.len());
        let numbers = problem[block].insts.clone();
        for (number, mut inst) in numbers.clone().zip(std::mem::take(&mut listing[block].insts)) {
            let is_here = |it: &&Transfer| matches!(it.gap, Gap::Before(at) if at == number);
            while let Some(transfer) = transfers.next_if(is_here) {
                write(transfer, mover, &mut code)?;
            }
            for use_def in problem.use_defs(number) {
                let Some(planned) = &plan.places[use_def.number as usize] else { continue };
                let side = if use_def.writes() { &mut inst.results } else { &mut inst.inputs };
                if let Some(operand) = side[use_def.operand].as_virtual_mut() {
                    operand.at = Some(match planned {
                        Planned::At(loc) => Place::Location(slots.resolve(*loc).location()?),
                        Planned::Constant(constant) => Place::Constant((**constant).clone()),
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
    for transfer in transfers {
        let mut code = Vec::with_capacity(transfer.moves.len());
        write(transfer, mover, &mut code)?;
        match transfer.gap {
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
