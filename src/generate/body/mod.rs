//! Fills a graph with instructions, walking its dominator tree.
//!
//! The walk keeps a stack of the values whose definitions dominate the place being written, so a
//! function is in strict SSA form unless it departs from that on purpose.

mod arithmetic;
mod entry;
mod inputs;
mod memory;
mod opaque;
mod operands;
mod references;
mod scope;
mod second_places;
mod terminator;
mod witness;

use super::convention::Convention;
use super::dice::Dice;
use super::frame::Frame;
use super::graph::{self, Node};
use super::palette::Palette;
use super::swarm;
use super::tables::Tables;
use crate::Feature::{self, *};
use crate::Features;
use arbitrary::Unstructured;
use operands::Draft;
use regproof_verify::{BlockId, Function, PReg, Target, VReg};
use scope::Scope;
use smallvec::SmallVec;

/// A function of about `size` instructions that has no feature outside `allowed`.
pub(super) fn function(
    bytes: &mut Unstructured,
    tables: &Tables,
    allowed: Features,
    size: usize,
) -> Function {
    let mut dice = Dice::new(bytes);
    let mut function = Function::new(format!("f{}", dice.below(1000)));
    let on = swarm::choose(&mut dice, allowed, tables.instrumented);
    let palette = Palette::choose(&mut dice, tables, allowed, on, &mut function);
    let convention = Convention::choose(&mut dice, tables, on, &palette, &mut function);
    let frame = Frame::choose(&mut dice, &tables.target, on, &palette, &mut function);
    let blocks = match on.has(Branches) {
        true => (size / dice.one_of([5, 4, 7, 3, 10])).max(if size < 8 { 2 } else { 3 }),
        false => 1,
    };
    let entries = if on.has(Entries) { dice.one_of([2, 2, 2, 3]) } else { 1 };
    let nodes = graph::choose(&mut dice, on, blocks, entries);
    let style = Style::choose(&mut dice, on, &palette, &convention);
    let mut builder = Builder {
        dice,
        tables,
        target: &tables.target,
        on,
        palette: &palette,
        convention: &convention,
        frame,
        nodes: &nodes,
        style,
        function,
        block: Function::ENTRY,
        scope: Scope::new(&palette),
        draft: Draft::default(),
        awaited: Vec::new(),
        common_params: 0,
        emitted: 0,
    };
    builder.blocks_and_entry();
    builder.walk(size);
    builder.frame_pointer();
    builder.second_places();
    builder.references_and_safepoints();
    builder.regions();
    builder.what_inputs_allow();
    builder.function
}

type Emitter = fn(&mut Builder) -> Option<()>;

/// How one case differs from another with the same features.
struct Style {
    /// The kinds of instruction, each as often as it should be chosen.
    kinds: Vec<Emitter>,
    /// How many of the latest values an instruction may read.
    window: usize,
    /// The percentage of instructions that are thick with constraints.
    constrained: u32,
    /// The percentage of results that are tied, where they can be.
    tied: u32,
    /// The percentage of values that stay live until they leave the window.
    lingering: u32,
}

impl Style {
    fn choose(dice: &mut Dice, on: Features, palette: &Palette, convention: &Convention) -> Self {
        let has = |feature: Feature| on.has(feature);
        let menu: [(bool, usize, Emitter); 17] = [
            (true, 4, |b| b.operation()),
            (true, 1, |b| b.wide_operation()),
            (has(KnownOpcodes), 6, |b| b.arithmetic()),
            (has(Rematerialisable), 2, |b| b.immediate()),
            (has(Rematerialisable), 1, |b| b.pure_operation()),
            (has(Copies), 2, |b| b.copy()),
            (has(Undefined), 1, |b| b.undefined()),
            (has(Calls), 1, |b| b.call()),
            (has(HighPressure), 2, |b| b.load_several()),
            (has(PartialOperands) && has(NonSsa), 2, |b| b.partial_write()),
            (has(Counters) && has(NonSsa), 1, |b| b.count()),
            (!convention.readable.is_empty(), 2, |b| b.read_reserved()),
            (!convention.writable.is_empty(), 1, |b| b.write_reserved()),
            (!convention.named.is_empty(), 2, |b| b.use_named()),
            (convention.flags.is_some(), 2, |b| b.use_flags()),
            (has(SamePlace), 1, |b| b.zeroing_idiom()),
            (has(MemoryRegions), 3, |b| b.fetch()),
        ];
        let mut kinds = Vec::new();
        for (_, weight, emitter) in menu.into_iter().filter(|&(possible, ..)| possible) {
            kinds.extend(std::iter::repeat_n(emitter, weight * dice.one_of([1, 1, 2])));
        }
        let registers = palette.pools.first().map_or(1, |pool| pool.members.len());
        let (window, lingering) = match has(HighPressure) {
            true => ((registers * dice.between(2, 4)).clamp(10, 56), dice.one_of([30, 60, 100])),
            false => (dice.between(3, 8), dice.one_of([0, 20, 50])),
        };
        let constrained = dice.one_of([10, 5, 20, 10, 35, 80]);
        Self { kinds, window, constrained, tied: dice.one_of([10, 25, 60]), lingering }
    }
}

struct Builder<'a, 'data> {
    dice: Dice<'a, 'data>,
    tables: &'a Tables,
    target: &'a Target,
    on: Features,
    palette: &'a Palette,
    convention: &'a Convention,
    frame: Frame,
    nodes: &'a [Node],
    style: Style,
    function: Function,
    /// The block being written.
    block: BlockId,
    scope: Scope,
    /// The instruction being written.
    draft: Draft,
    /// The named registers that have been written and not read since, which nothing clobbers.
    awaited: Vec<PReg>,
    /// How many of the function's first parameters every entry has.
    common_params: usize,
    emitted: usize,
}

/// A node that waits for its turn, with the state that its dominator left.
struct Visit {
    node: usize,
    height: usize,
    first_owed: usize,
    /// The results of the dominator's terminator that exist here, but not in all its children.
    results: SmallVec<[VReg; 2]>,
}

impl Builder<'_, '_> {
    /// True `percent` times in a hundred if `feature` is on, and otherwise never.
    fn sometimes(&mut self, feature: Feature, percent: u32) -> bool {
        self.on.has(feature) && self.dice.chance(percent)
    }

    fn walk(&mut self, size: usize) {
        let nodes = self.nodes;
        let mut unwritten = nodes.iter().filter(|node| !node.splits_edge).count();
        let last = unwritten - 1;
        let crowded = self.on.has(ManyOperands).then(|| self.dice.below(unwritten));
        let height = self.scope.height();
        let mut visits = vec![Visit { node: 0, height, first_owed: 0, results: SmallVec::new() }];
        while let Some(visit) = visits.pop() {
            let node = &nodes[visit.node];
            self.block = node.block;
            self.scope.enter(visit.height, visit.first_owed);
            let params = self.function[node.block].params.iter().copied();
            params.chain(visit.results).for_each(|vreg| self.scope.push(vreg, 1));
            let chooses_entry = visit.node == 0 && self.on.has(Entries);
            if let Some(entry) = self.entry_number(visit.node) {
                self.own_parameters(entry);
            }
            if chooses_entry {
                unwritten -= 1;
            } else if !node.splits_edge {
                let share = (size.saturating_sub(self.emitted) / unwritten).saturating_sub(1);
                unwritten -= 1;
                let budget = if unwritten == 0 { share } else { self.dice.below(2 * share + 1) };
                self.body(budget, crowded == Some(visit.node));
            }
            if visit.node == last {
                self.fence_pools();
            }
            let handed =
                if chooses_entry { self.choose_entry(node) } else { self.terminator(node) };
            // The last child answers for the values that its dominators have left unread.
            let (height, mut first_owed) = (self.scope.height(), self.scope.first_owed());
            for &child in node.children.iter().rev() {
                let results = handed.iter().filter(|&&(to, _)| to == child).map(|&(_, vreg)| vreg);
                visits.push(Visit { node: child, height, first_owed, results: results.collect() });
                first_owed = height;
            }
        }
    }

    fn body(&mut self, budget: usize, crowded: bool) {
        let procedure = self.function[self.block].procedure;
        let in_kernel = self.on.has(Procedures) && !procedure;
        let scratch_from = (procedure && self.dice.chance(70)).then(|| self.scope.start_scratch());
        let end = self.emitted + budget;
        while self.emitted < end {
            self.read_overdue();
            let made = match self.dice.pick(&self.style.kinds) {
                _ if in_kernel => self.kernel_operation(),
                Some(emitter) if self.palette.vreg_pools > 0 => emitter(self),
                _ => None,
            };
            if made.is_none() {
                self.plain_operation();
            }
        }
        if crowded && self.palette.vreg_pools > 0 {
            self.crowded_operation();
        }
        if let Some(height) = scratch_from {
            self.end_scratch(height);
        }
    }
}
