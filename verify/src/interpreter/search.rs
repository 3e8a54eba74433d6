//! Looks for a run on which the programs differ, by choosing paths and values.
//!
//! Every path counts, whatever the branches test, so paths are chosen here and not by the code.
//! The search is a function of its seed, and its length is counted in instructions, not in time.

use super::world::mix;
use super::{Driver, Followed, Interpreter, Style, World};
use crate::graph::Graph;
use crate::{Bits, BlockId, Failure, Function, Inst, Site, Target};

/// The instructions that one search may run, on top of a few runs of the whole function.
const BUDGET: usize = 400_000;

/// How many ordinary instructions `inst` takes as long as.
fn cost(inst: &Inst) -> usize {
    let clobbered_words = inst.clobbers.iter().map(|clobber| clobber.width() as usize / 64);
    1 + inst.operands().count() / 4 + clobbered_words.sum::<usize>() / 32
}

/// An instruction that is in doubt, and a way to it on which it may go wrong.
pub(crate) struct Route {
    pub(crate) site: Site,
    /// The block in which the trouble starts.
    pub(crate) from: BlockId,
    /// The successors to take from there.
    pub(crate) edges: Vec<usize>,
}

impl Route {
    /// Any way to `site`.
    pub(crate) fn to(site: Site) -> Self {
        Self { site, from: site.block, edges: site.edge.into_iter().collect() }
    }
}

/// The successors to take, from the entry on.
struct Path<'a>(std::slice::Iter<'a, usize>);

impl Driver for Path<'_> {
    fn choose(&mut self, _: BlockId, _: Option<&Bits>) -> Option<usize> {
        self.0.next().copied()
    }
}

pub(crate) struct Search<'a> {
    function: &'a Function,
    graph: &'a Graph,
    interpreter: Interpreter<'a>,
    random: u64,
    /// How often each edge of each block has been taken, so that walks can prefer the others.
    taken: Vec<Vec<u32>>,
    /// The cost of each block, with the code on its edges.
    costs: Vec<usize>,
    spent: usize,
}

impl<'a> Search<'a> {
    /// `listing` must have passed the rules.
    pub(crate) fn new(
        target: &'a Target,
        listing: &'a Function,
        graph: &'a Graph,
        seed: u64,
    ) -> Self {
        let taken = listing.blocks.iter().map(|block| vec![0; block.edges.len()]).collect();
        let mut costs = vec![0; listing.blocks.len()];
        listing.insts().for_each(|(site, inst)| costs[site.block.index()] += cost(inst));
        Self {
            function: listing,
            graph,
            interpreter: Interpreter::new(target, listing, true),
            random: seed,
            taken,
            costs,
            spent: 0,
        }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random = mix(self.random);
        (self.random % bound as u64) as usize
    }

    /// Runs one path, given by the successors to take from the entry on.
    pub(crate) fn replay(&mut self, world: &World, edges: &[usize]) -> Result<(), Box<Failure>> {
        let mut block = Function::ENTRY;
        for &edge in edges {
            self.spent += self.costs[block.index()];
            block = self.function[block].edges[edge].to;
        }
        self.spent += self.costs[block.index()];
        self.interpreter.execute(world, &mut Path(edges.iter()))
    }

    fn attempt(&mut self, round: usize, edges: &[usize]) -> Result<(), Box<Failure>> {
        self.run_with_new_values(round, edges).map_err(|failure| self.earliest(failure))
    }

    /// The earliest failure that other values give on the path of `failure`. One run can pass a
    /// wrong input by luck, above all a narrow one, and so blame a later line. A function that was
    /// built in memory has no lines, and its caller would rather have the time.
    fn earliest(&mut self, mut failure: Box<Failure>) -> Box<Failure> {
        const ROUNDS: usize = 24;
        let moment = |failure: &Failure| {
            failure.witness.as_ref().map(|witness| (witness.path.len(), failure.site))
        };
        let witness = failure.witness.as_ref().filter(|_| failure.line != 0);
        let Some(edges) = witness.map(|witness| witness.edges.clone()) else { return failure };
        let limit = self.spent + BUDGET;
        for round in (0..ROUNDS).map(|round| 2 * round) {
            if let Err(other) = self.run_with_new_values(round, &edges)
                && moment(&other) < moment(&failure)
            {
                failure = other;
            }
            if self.spent > limit {
                break;
            }
        }
        failure
    }

    fn run_with_new_values(&mut self, round: usize, edges: &[usize]) -> Result<(), Box<Failure>> {
        let mut world = World::new(
            self.random,
            if round.is_multiple_of(4) { Style::Uniform } else { Style::Extreme },
        );
        world.constant_operations = round % 8 == 4;
        world.lane = self.interpreter.lanes().map(|count| Followed::draw(self.random, count));
        self.random = mix(self.random);
        self.replay(&world, edges)
    }

    /// Goes on from `block` for at most `length` edges, and returns the block that it ends in.
    /// Among the successors that `allowed` has, it takes a little-used one or, to stay in a loop
    /// for long, any one.
    fn wander(
        &mut self,
        mut block: BlockId,
        length: usize,
        allowed: impl Fn(BlockId) -> bool,
        edges: &mut Vec<usize>,
    ) -> BlockId {
        let habitual = self.below(2) == 0 && length > 4 * self.function.blocks.len();
        let habit = self.random;
        for _ in 0..length {
            let successors = &self.function[block].edges;
            let start = match habitual && self.below(16) != 0 {
                true => mix(habit ^ block.index() as u64) as usize % successors.len().max(1),
                false => self.below(successors.len().max(1)),
            };
            let rotated = (start..successors.len()).chain(0..start);
            let candidates = rotated
                .filter(|&edge| allowed(successors[edge].to))
                .take(if habitual { 1 } else { 3 });
            let taken = &mut self.taken[block.index()];
            let Some(edge) = candidates.min_by_key(|&edge| taken[edge]) else { break };
            taken[edge] += 1;
            edges.push(edge);
            block = successors[edge].to;
        }
        block
    }

    /// A few runs that spread over the graph, with no suspect in mind.
    pub(crate) fn survey(&mut self, runs: usize) -> Result<(), Box<Failure>> {
        let length = 3 * self.function.blocks.len() + 2;
        let lanes = if self.function.mask.is_some() { Followed::REPLAYS / 4 } else { 1 };
        for round in 0..lanes * runs {
            let mut edges = Vec::new();
            self.wander(Function::ENTRY, length, |_| true, &mut edges);
            self.attempt(round, &edges)?;
        }
        Ok(())
    }

    /// A path to `suspect` that takes at most `detour` edges before it heads straight there.
    fn path_to(&mut self, suspect: &Route, detour: usize) -> Vec<usize> {
        let mut edges = Vec::new();
        let ways = self.graph.ways_to(suspect.from);
        let leads_there = |block: BlockId| block == suspect.from || ways[block.index()].is_some();
        let mut block = self.wander(Function::ENTRY, detour, leads_there, &mut edges);
        while let Some(edge) = ways[block.index()] {
            edges.push(edge);
            block = self.function[block].edges[edge].to;
        }
        edges.extend(&suspect.edges);
        edges
    }

    /// Runs each suspect's shortest path once, which is enough for a value that is simply lost.
    pub(crate) fn replay_routes(&mut self, suspects: &[Route]) -> Result<(), Box<Failure>> {
        let lanes = if self.function.mask.is_some() { Followed::REPLAYS } else { 1 };
        suspects.iter().cycle().take(lanes * suspects.len()).try_for_each(|suspect| {
            let edges = self.path_to(suspect, 0);
            self.attempt(0, &edges)
        })
    }

    /// Tries many values on many paths through the suspects.
    pub(crate) fn hunt(&mut self, suspects: &[Route]) -> Result<(), Box<Failure>> {
        const ROUNDS: usize = 512;
        const LONG_DETOUR: usize = 300;
        let blocks = self.function.blocks.len();
        let limit = self.spent + BUDGET + 16 * self.costs.iter().sum::<usize>();
        for round in 0..ROUNDS {
            let Some(suspect) = suspects.get(round / 8 % suspects.len().max(1)) else { break };
            let detour = match self.below(16) {
                0..4 => 0,
                4..15 => self.below(3 * blocks + 1),
                _ => self.below(4 * blocks + LONG_DETOUR),
            };
            // The search gives one way from the trouble to the read; the others count too.
            let at_the_read = Route::to(suspect.site);
            let suspect = if self.below(3) == 0 { &at_the_read } else { suspect };
            let edges = self.path_to(suspect, detour);
            self.attempt(round, &edges)?;
            if self.spent > limit {
                break;
            }
        }
        self.survey(8)
    }
}
