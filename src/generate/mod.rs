//! Makes random functions that are valid and allocatable by construction.
//!
//! A case picks its features (`swarm`), its classes and usable registers (`palette`), a calling
//! convention, a frame and a graph, and then fills the graph with instructions (`body`). Each
//! choice is made among those that are still legal, so nothing is ever rejected and tried again.
//! A GPU kernel with an execution mask has a shape of its own (`divergent`).

mod body;
mod convention;
mod dice;
mod divergent;
mod frame;
mod graph;
mod inspect;
mod machine;
mod palette;
mod swarm;
mod tables;
#[cfg(test)]
mod tests;
mod units;

pub(crate) use swarm::idle_features;

pub(crate) use units::RegUnits;

use crate::{Feature, Features};
use arbitrary::Unstructured;
use dice::Dice;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regproof_verify::{Function, Target};
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};
use tables::Tables;

/// The most instructions that a case can be asked for.
const LARGEST_SIZE: usize = 1_000_000;

/// Each built-in target that another corrects, that other, and the feature that its statements take.
pub(crate) const CORRECTED_TARGETS: [(&str, &str, Feature); 2] = [
    ("x86_64", "x86_64-avx", Feature::ImplicitClobbers),
    ("aarch64", "aarch64-linux", Feature::SlotPairs),
];

/// A function, and the machine that it is for. It prints as a whole `.rp` file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// The machine.
    pub target: Arc<Target>,
    /// The function.
    pub function: Function,
}

impl Case {
    /// `function`, for `target`.
    pub fn new(target: Arc<Target>, function: Function) -> Self {
        Self { target, function }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.target.header(), self.function.display(&self.target))
    }
}

/// One of the targets that a case picks from.
#[derive(Clone)]
enum Source {
    Given(Arc<Tables>),
    /// By name, and read when it is first picked.
    BuiltIn(&'static str, Arc<OnceLock<Option<Tables>>>),
    Random,
}

static EVERY_TARGET: LazyLock<Vec<Source>> = LazyLock::new(|| {
    let built_in = Target::built_in_names().map(|name| Source::BuiltIn(name, Arc::default()));
    built_in.chain([Source::Random]).collect()
});

impl Source {
    /// Whether a case may pick it unasked.
    fn suits(&self, allowed: Features) -> bool {
        let Self::BuiltIn(name, _) = self else { return true };
        CORRECTED_TARGETS
            .iter()
            .all(|&(_, corrected, needs)| corrected != *name || allowed.has(needs))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Given(tables) => tables.target.name(),
            Self::BuiltIn(name, _) => name,
            Self::Random => "random",
        })
    }
}

/// Makes [`Case`]s, from a seed or from a fuzzer's bytes.
///
/// ```
/// use regproof::{Feature, Features, Generator};
///
/// let straight = Features::all().without(Feature::Branches);
/// let case = Generator::new().features(straight).size(20).seeded(7);
/// assert_eq!(case.function.blocks.len(), 1);
/// ```
#[derive(Clone, Debug)]
pub struct Generator {
    features: Features,
    size: Option<usize>,
    pool: Vec<Source>,
}

impl Default for Generator {
    fn default() -> Self {
        Self::new()
    }
}

impl Generator {
    /// The features of [`Features::all`], every built-in target that they suit and random ones, and
    /// sizes that vary around 30.
    pub fn new() -> Self {
        Self { features: Features::all(), size: None, pool: Vec::new() }
    }

    /// Allows these features and no others. Each case has a subset of them.
    #[must_use]
    pub fn features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// Asks for about this many instructions, up to a million.
    #[must_use]
    pub fn size(self, instructions: usize) -> Self {
        Self { size: Some(instructions.clamp(1, LARGEST_SIZE)), ..self }
    }

    /// Adds `target` to those that a case picks from. Until one is added, it picks from all.
    #[must_use]
    pub fn target(mut self, target: Arc<Target>) -> Self {
        self.pool.push(Source::Given(Arc::new(Tables::new(target))));
        self
    }

    /// Adds a machine that is new for each case to the targets that a case picks from.
    #[must_use]
    pub fn random_target(mut self) -> Self {
        self.pool.push(Source::Random);
        self
    }

    /// The case that these bytes describe. Any bytes will do, and so will none.
    pub fn generate(&self, bytes: &mut Unstructured) -> Case {
        let size = self.choose_size(bytes);
        let pool = if self.pool.is_empty() { &EVERY_TARGET } else { &self.pool };
        let suitable = || pool.iter().filter(|source| source.suits(self.features));
        let known = match suitable().nth(Dice::new(bytes).below(suitable().count())) {
            Some(Source::Given(tables)) => Some(&**tables),
            Some(Source::BuiltIn(name, tables)) => {
                tables.get_or_init(|| Target::built_in(name).map(Tables::new)).as_ref()
            }
            Some(Source::Random) | None => None,
        };
        let tables = match known {
            Some(tables) => tables,
            None => &Tables::new(machine::random_target(bytes)),
        };
        let wave = divergent::Wave::of(&tables.target);
        let wave = wave.filter(|_| swarm::may_occur(Feature::Divergence, self.features));
        let function = wave
            .filter(|_| Dice::new(bytes).chance(40))
            .map(|it| it.function(Dice::new(bytes), &tables.target, self.features, size))
            .filter(|it| Features::of(&tables.target, it).iter().all(|it| self.features.has(it)))
            .unwrap_or_else(|| body::function(bytes, tables, self.features, size));
        Case::new(tables.target.clone(), function)
    }

    /// The case of this seed, which is the same on every machine.
    pub fn seeded(&self, seed: u64) -> Case {
        let mut stream = ChaCha8Rng::seed_from_u64(seed);
        // The first bytes give the size, which says how many more are needed.
        let mut bytes = vec![0; 64];
        stream.fill_bytes(&mut bytes);
        let size = self.choose_size(&mut Unstructured::new(&bytes));
        bytes.resize(8192 + 64 * size, 0);
        stream.fill_bytes(&mut bytes[64..]);
        self.generate(&mut Unstructured::new(&bytes))
    }

    fn choose_size(&self, bytes: &mut Unstructured) -> usize {
        let mut dice = Dice::new(bytes);
        self.size.unwrap_or_else(|| match dice.below(64) {
            0..16 => dice.between(2, 10),
            16..52 => dice.between(10, 36),
            52..63 => dice.between(36, 70),
            _ => dice.between(70, 200),
        })
    }
}

/// The generator's seed for case `index`. Neighbouring campaigns share no cases.
pub(crate) fn case_seed(seed: u64, index: u64) -> u64 {
    seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(index)
}
