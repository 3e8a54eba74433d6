//! The verdict on a pair that has no listing, with witnesses from the pair's own interpreter.

use super::{Trial, Witnesses};
use crate::Judge;
use crate::interpreter::{Course, PairSearch};
use crate::pair::{Difference, Outcome, Pair};
use crate::search::Suspect;

fn paths(suspects: &[Suspect]) -> Vec<Course<'_>> {
    let courses = suspects.iter().map(|it| Course {
        branches: it.branches.each_ref().map(Vec::as_slice),
        steering: &it.steering,
    });
    courses.collect()
}

impl Witnesses for PairSearch<'_> {
    type Wrong = Box<Difference>;

    fn replay(&mut self, suspects: &[Suspect]) -> Result<(), Self::Wrong> {
        PairSearch::replay(self, &paths(suspects))
    }

    fn hunt(&mut self, suspects: &[Suspect]) -> Result<(), Self::Wrong> {
        PairSearch::hunt(self, &paths(suspects))
    }
}

/// It only replays, which may spare the search its dearer methods.
struct Replays<'p>(PairSearch<'p>);

impl Witnesses for Replays<'_> {
    type Wrong = Box<Difference>;

    fn replay(&mut self, suspects: &[Suspect]) -> Result<(), Self::Wrong> {
        self.0.replay(&paths(&suspects[..suspects.len().min(2)]))
    }

    fn hunt(&mut self, _: &[Suspect]) -> Result<(), Self::Wrong> {
        Ok(())
    }
}

impl Pair {
    /// The judge that [`check`](Self::check) would prove it by. This is quicker where there is no
    /// proof, since it does not hunt for a run that differs.
    pub fn prove(&self) -> Option<Judge> {
        let decided = Trial::default().decide(self, &mut Replays(PairSearch::new(self, 0)));
        Some(decided.ok()?.ok()?.judge())
    }

    /// Says whether the program after does only what the program before may do.
    pub fn check(&self) -> Outcome {
        match Trial::default().decide(self, &mut PairSearch::new(self, 0)) {
            Ok(Ok(proved)) => Outcome::Proved(proved.judge()),
            Ok(Err(doubt)) => Outcome::Unknown {
                origin: doubt.origin(),
                reason: doubt.reason("this instruction", "assertions and roots"),
            },
            Err(difference) => Outcome::Wrong(difference),
        }
    }

    /// Runs both programs on a few paths and values that `seed` chooses, with no proof in mind. A
    /// difference in a pair that [`check`](Self::check) proves is a bug in regproof.
    pub fn survey(&self, seed: u64, runs: usize) -> Option<Box<Difference>> {
        PairSearch::new(self, seed).survey(runs).err()
    }
}
