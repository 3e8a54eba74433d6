//! Looks for a run on which the two programs of a pair differ.
//!
//! The program after runs first, along a chosen path. The program before then has to repeat its
//! events, and goes the same way at each branch that it shares. Nothing here knows how the search
//! aligned the two, so a difference is one of behaviour.
//!
//! Where there are masks, a run follows one lane, and each run another.

mod compare;
mod machine;

use super::world::{Followed, Style, World, mix};
use crate::pair::{Difference, Pair, Point, Side};

/// The instructions that one hunt may run, on top of a few runs of both programs.
const BUDGET: usize = 200_000;

/// How a run should go.
#[derive(Clone, Copy, Default)]
pub(crate) struct Course<'a> {
    /// For each program, the successor that each of its branches takes from the entry on.
    pub(crate) branches: [&'a [usize]; 2],
    /// For some effects of the program after, in rising order, whether their masks have the lane.
    pub(crate) steering: &'a [(Point, bool)],
}

pub(crate) struct PairSearch<'a> {
    pair: &'a Pair,
    random: u64,
    spent: usize,
}

impl<'a> PairSearch<'a> {
    pub(crate) fn new(pair: &'a Pair, seed: u64) -> Self {
        Self { pair, random: seed, spent: 0 }
    }

    /// Runs with new values, along `course` and then on for `onward` more branches.
    fn attempt(
        &mut self,
        round: usize,
        course: Course,
        onward: usize,
    ) -> Result<(), Box<Difference>> {
        self.random = mix(self.random);
        let mut world = World::new(
            self.random,
            if round.is_multiple_of(2) { Style::Uniform } else { Style::Extreme },
        );
        world.constant_operations = round % 4 == 2;
        world.lane = self.pair.lanes.map(|count| Followed::draw(self.random, count));
        compare::compare(self.pair, &world, course, onward, &mut self.spent)
    }

    fn limit(&self) -> usize {
        let size = [Side::Before, Side::After].map(|side| self.pair.program(side).len() as usize);
        self.spent + BUDGET + 16 * (size[0] + size[1])
    }

    /// Runs each path once, which is enough for a value that is simply lost.
    pub(crate) fn replay(&mut self, paths: &[Course]) -> Result<(), Box<Difference>> {
        let limit = self.limit();
        let lanes = if self.pair.lanes.is_some() { Followed::REPLAYS } else { 1 };
        paths.iter().cycle().take(lanes * paths.len()).try_for_each(|&path| {
            if self.spent < limit { self.attempt(0, path, 4) } else { Ok(()) }
        })
    }

    /// Tries many values on the paths, and goes on from some of them at random.
    pub(crate) fn hunt(&mut self, paths: &[Course]) -> Result<(), Box<Difference>> {
        let limit = self.limit();
        for (round, &path) in paths.iter().flat_map(|path| [path; 8]).cycle().take(256).enumerate()
        {
            self.attempt(round, path, if round % 8 < 5 { 8 } else { 200 })?;
            if self.spent > limit {
                break;
            }
        }
        self.survey(8)
    }

    /// A few runs from the entry, with no suspect in mind.
    pub(crate) fn survey(&mut self, runs: usize) -> Result<(), Box<Difference>> {
        (0..runs).try_for_each(|round| self.attempt(round, Course::default(), 100))
    }
}
