//! Webs, the things that get a colour: a whole value, or what is left of it after a spill.
//!
//! A spilled value keeps a web in each loop that uses it, and one for each run of its other uses
//! along a straight line, so that neighbours share a load. A run that is spilled too leaves a web
//! for each instruction. If even that finds no colour, the emitter makes room.

use crate::Stats;
use crate::allocate::backing::Spill;
use crate::allocate::machine::UnitSet;
use crate::allocate::problem::{BlockInfo, Interval, LiveValue, Need, Phase, Pos, Use};
use crate::allocate::{Narrowing, Problem, Values};
use regproof_verify::{BlockId, ClassId, VirtualOperand};
use smallvec::SmallVec;

/// Choices beyond this many go uncounted. That can only make a web seem harder to colour.
const MOST_CHOICES: usize = 256;
/// A class with fewer usable members than this would cost a long web more spills than the copies
/// that narrowing to it saves.
const FEWEST_AFTER_NARROWING: usize = 6;
/// Loops deeper than this get no webs of their own, which bounds how often a web is cut.
const DEEPEST_REGION: u32 = 4;

/// How much of its value's life a web covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// Blocks of at least this loop depth; at depth 0, all of it.
    Region(u32),
    Run,
    Instruction,
}

pub(super) struct Web<'a> {
    pub(super) value: LiveValue,
    pub(super) extent: Extent,
    pub(super) ranges: SmallVec<[Interval; 2]>,
    uses: &'a [Use],
    /// The value's class, or one within it that suits its uses too.
    pub(super) class: ClassId,
    /// What the original needs meanwhile: its edges to precoloured nodes.
    pub(super) blocked: UnitSet,
    /// How many members of its class that leaves.
    pub(super) choices: u32,
    /// What spilling it would add, weighted by loop depth.
    pub(super) cost: u64,
}

impl Web<'_> {
    pub(super) fn covers(&self, pos: Pos) -> bool {
        let first = self.ranges.partition_point(|range| range.end <= pos);
        self.ranges.get(first).is_some_and(|range| range.contains(pos))
    }
}

/// How many usable members of `class` are clear of `blocked`.
pub(super) fn count_choices(problem: &Problem, class: ClassId, blocked: &UnitSet) -> u32 {
    let usable = problem.usable(class);
    if blocked.is_empty() {
        return usable.len().min(MOST_CHOICES) as u32;
    }
    let mut clear = 0;
    for some in usable.chunks(MOST_CHOICES) {
        clear += some.iter().filter(|&&reg| !blocked.overlaps(problem.reg_units(reg))).count();
        if clear >= MOST_CHOICES {
            break;
        }
    }
    clear.min(MOST_CHOICES) as u32
}

/// Makes the webs of one function.
pub(super) struct Webs<'a> {
    problem: &'a Problem<'a>,
    values: &'a Values<'a>,
    spills: &'a [Spill],
    /// The starts of the blocks that every value enters in the frame, in order.
    barriers: Vec<Pos>,
}

impl<'a> Webs<'a> {
    pub(super) fn new(
        problem: &'a Problem<'a>,
        values: &'a Values<'a>,
        spills: &'a [Spill],
    ) -> Self {
        Self { problem, values, spills, barriers: problem.frame_entries().collect() }
    }

    /// The webs of the first round.
    pub(super) fn whole_values(&self, stats: &mut Stats) -> Vec<Web<'a>> {
        let mut webs = Vec::with_capacity(self.problem.value_count());
        for value in self.problem.values().filter(|v| self.spills[v.index()] != Spill::Joined) {
            let (ranges, uses) = (self.problem.ranges(value), self.problem.uses(value));
            let web = self.web(value, Extent::Region(0), SmallVec::from_slice(ranges), uses);
            if web.class != self.problem.class(value) {
                stats.count("coloring-class-narrowed");
            }
            self.add(web, &mut webs);
        }
        webs
    }

    /// Adds to `webs` the shorter ones that take the place of `web`.
    pub(super) fn spill(&self, web: &Web<'a>, webs: &mut Vec<Web<'a>>) {
        match web.extent {
            Extent::Region(depth) => self.spill_region(web, depth, webs),
            Extent::Run => {
                let by_instruction = web.uses.chunk_by(|a, b| a.pos.inst() == b.pos.inst());
                by_instruction.for_each(|uses| self.add_run(web, uses, webs));
            }
            Extent::Instruction => {}
        }
    }

    fn spill_region(&self, web: &Web<'a>, depth: u32, webs: &mut Vec<Web<'a>>) {
        let mut rest = web.uses;
        while let Some(first) = rest.first() {
            let uses;
            if let Some(body) = self.inner_loop(first.pos, depth) {
                (uses, rest) = rest.split_at(rest.partition_point(|using| using.pos < body.end));
                let ranges = clip(&web.ranges, body);
                self.add(self.web(web.value, Extent::Region(depth + 1), ranges, uses), webs);
            } else {
                let joined =
                    rest.windows(2).take_while(|two| self.is_unbroken(web, two[0].pos, two[1].pos));
                (uses, rest) = rest.split_at(1 + joined.count());
                self.add_run(web, uses, webs);
            }
        }
    }

    /// The blocks round `pos` that lie deeper in loops than `depth`, if it is in one.
    fn inner_loop(&self, pos: Pos, depth: u32) -> Option<Interval> {
        let problem = self.problem;
        let (earlier, later) = problem.order().split_at(problem[problem.block_at(pos)].rank);
        let is_deeper =
            |&&block: &&BlockId| depth < DEEPEST_REGION && problem[block].loop_depth > depth;
        let last = later.iter().take_while(is_deeper).last()?;
        let first = earlier.iter().rev().take_while(is_deeper).last().unwrap_or(&later[0]);
        Some(Interval::new(problem[*first].interval().start, problem[*last].interval().end))
    }

    /// Adds a web from the first to the last of those `uses` that gain from a register.
    fn add_run(&self, parent: &Web<'a>, uses: &'a [Use], webs: &mut Vec<Web<'a>>) {
        let gains = |using: &Use| self.spills[parent.value.index()].costs_at(using);
        let Some((first, last)) = uses.iter().position(gains).zip(uses.iter().rposition(gains))
        else {
            return;
        };
        let (first, last, uses) =
            (uses[first].pos.inst(), uses[last].pos.inst(), &uses[first..=last]);
        // A lone operand that is fixed is loaded straight there, and one that can stay in its slot does.
        let needs_none = |using: &Use| using.fixed.is_some() || using.need != Need::Register;
        if first < last || !uses.iter().all(needs_none) {
            let extent = if first == last { Extent::Instruction } else { Extent::Run };
            let window =
                Interval::new(Pos::new(first, Phase::Read), self.done_with(parent.value, last));
            self.add(self.web(parent.value, extent, clip(&parent.ranges, window), uses), webs);
        }
    }

    /// A web is spilled without waiting for a round if the original leaves it no register, or if
    /// filling that at each barrier would cost more.
    fn add(&self, web: Web<'a>, webs: &mut Vec<Web<'a>>) {
        let crossed = web.ranges.iter().flat_map(|&range| {
            let rest = &self.barriers[self.barriers.partition_point(|&at| at < range.start)..];
            rest.iter().take_while(move |&&at| at < range.end)
        });
        let loads: u64 = crossed.map(|&at| self.problem.frequency(at)).sum();
        match web.choices == 0 || loads * self.spills[web.value.index()].relative_cost() > web.cost
        {
            true => self.spill(&web, webs),
            false => webs.push(web),
        }
    }

    /// Whether one straight line leads from one use to the next, and the original leaves `web`
    /// some register all along it.
    fn is_unbroken(&self, web: &Web, from: Pos, to: Pos) -> bool {
        let problem = self.problem;
        let [first, last] = [from, to].map(|pos| &problem[problem.block_at(pos)]);
        let follows = |block: &BlockInfo| matches!(block.preds[..], [(pred, _)] if problem[pred].rank + 1 == block.rank);
        let mut entered =
            problem.order()[first.rank + 1..=last.rank].iter().map(|&block| &problem[block]);
        if from.inst() == to.inst() {
            return true;
        } else if !entered.all(follows) {
            return false;
        }
        let mut blocked = problem.machine.no_units();
        problem.add_blocked(web.value, Interval::new(from, to.next()), &mut blocked);
        let mut usable = problem.usable(problem.class(web.value)).iter();
        usable.any(|&reg| !blocked.overlaps(problem.reg_units(reg)))
    }

    /// The operands of instruction number `inst` that are `value`, and whether each is written.
    fn operands(
        &self,
        value: LiveValue,
        inst: usize,
    ) -> impl Iterator<Item = (&'a VirtualOperand, bool)> {
        let use_defs = self.problem.use_defs(inst).iter().filter(move |m| m.value == value);
        use_defs.filter_map(move |m| Some((self.problem.operand_of(inst, m)?, m.writes())))
    }

    /// The position from which instruction number `inst` has no more need of `value`'s register.
    fn done_with(&self, value: LiveValue, inst: usize) -> Pos {
        match self.operands(value, inst).any(|(operand, writes)| writes || operand.constraints.late)
        {
            true => Pos::before(inst + 1),
            false => Pos::new(inst, Phase::Clobber),
        }
    }

    fn web(
        &self,
        value: LiveValue,
        extent: Extent,
        ranges: SmallVec<[Interval; 2]>,
        uses: &'a [Use],
    ) -> Web<'a> {
        let problem = self.problem;
        let mut blocked = problem.machine.no_units();
        ranges.iter().for_each(|&range| problem.add_blocked(value, range, &mut blocked));
        let class = self.narrowed_class(value, extent, uses, &blocked);
        let choices = count_choices(problem, class, &blocked);
        let cost = self.spill_cost(value, extent, uses);
        Web { value, extent, ranges, uses, class, blocked, choices, cost }
    }

    /// The class that meets the most constraints in place. The emitter copies for the others.
    fn narrowed_class(
        &self,
        value: LiveValue,
        extent: Extent,
        uses: &[Use],
        blocked: &UnitSet,
    ) -> ClassId {
        let fewest = if extent == Extent::Instruction { 1 } else { FEWEST_AFTER_NARROWING };
        let constrained = uses.iter().filter(|using| using.class.is_some());
        let operands = constrained.flat_map(|using| self.operands(value, using.pos.inst()));
        operands.fold(self.problem.class(value), |class, (operand, _)| {
            let leaves_room =
                |narrow| count_choices(self.problem, narrow, blocked) >= fewest as u32;
            match self.values.narrow(class, operand) {
                Narrowing::InPlace(narrow) if narrow != class && leaves_room(narrow) => narrow,
                _ => class,
            }
        })
    }

    fn spill_cost(&self, value: LiveValue, extent: Extent, uses: &[Use]) -> u64 {
        let spill = self.spills[value.index()];
        let costly = uses.iter().filter(|using| spill.costs_at(using));
        let accesses: u64 = costly.map(|using| using.frequency).sum();
        spill.relative_cost()
            * match extent {
                // A block argument moves to or from the slot too, unless both ends share one.
                Extent::Region(0) => {
                    let copies = self.problem.affinities(value).iter();
                    accesses + copies.map(|copy| copy.frequency).sum::<u64>() / 2
                }
                Extent::Region(_) => accesses,
                // One access is paid for already.
                Extent::Run => accesses - uses[0].frequency,
                Extent::Instruction => return u64::MAX,
            }
    }
}

/// The parts of `ranges` that lie within `window`.
fn clip(ranges: &[Interval], window: Interval) -> SmallVec<[Interval; 2]> {
    let rest = &ranges[ranges.partition_point(|range| range.end <= window.start)..];
    let within = rest.iter().take_while(|range| range.start < window.end);
    within.map(|r| Interval::new(r.start.max(window.start), r.end.min(window.end))).collect()
}
