//! Which cases a campaign runs.
//!
//! Invariant: case `i` depends on the plan, the features and `i`, and on nothing else.

use super::renumber::renumber;
use crate::generate::{CORRECTED_TARGETS, case_seed};
use crate::{Case, Feature, Features, Generator};
use anyhow::Result;
use regproof_verify::{Target, parse_target};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A target, in a form that can be sent to a worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Machine {
    /// A new one for each case.
    Random,
    /// The one that this `target` statement names or describes.
    Fixed(String),
}

impl Machine {
    /// The built-in targets, and `random`. One that corrects another shares the turns of that.
    pub(crate) fn all() -> Vec<Self> {
        let own = Target::built_in_names()
            .filter(|&name| CORRECTED_TARGETS.iter().all(|it| it.1 != name));
        let built_in = own.map(|name| Self::Fixed(format!("target {name}")));
        built_in.chain([Self::Random]).collect()
    }

    fn target(&self) -> Result<Option<Arc<Target>>> {
        Ok(match self {
            Self::Random => None,
            Self::Fixed(statement) => Some(parse_target(statement)?),
        })
    }
}

/// An endless sequence of cases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) seed: u64,
    /// The cases take these in turn. There is at least one.
    pub(crate) machines: Vec<Machine>,
    pub(crate) size: Option<usize>,
}

impl Plan {
    /// What the target of case `index` is called on the command line.
    pub(super) fn target_name(&self, index: u64) -> &str {
        match &self.machines[(index % self.machines.len() as u64) as usize] {
            Machine::Random => "random",
            Machine::Fixed(statement) => statement.split_whitespace().nth(1).unwrap_or_default(),
        }
    }

    /// Reads the targets, once for all cases.
    pub(crate) fn cases(&self) -> Result<Cases> {
        let sized = self.size.map_or(Generator::new(), |size| Generator::new().size(size));
        let takes_any = self.machines == Machine::all();
        let generators = self.machines.iter().map(|machine| {
            let Some(target) = machine.target()? else {
                return Ok((sized.clone().random_target(), None));
            };
            let corrected = CORRECTED_TARGETS.iter().find(|it| takes_any && it.0 == target.name());
            let corrected = corrected.and_then(|&(_, name, needs)| {
                Some((needs, sized.clone().target(Target::built_in(name)?)))
            });
            Ok((sized.clone().target(target), corrected))
        });
        Ok(Cases { seed: self.seed, generators: generators.collect::<Result<_>>()? })
    }
}

/// Makes the cases of a [`Plan`].
pub(crate) struct Cases {
    seed: u64,
    /// By machine: its own, and one that takes every other turn if a feature allows it.
    generators: Vec<(Generator, Option<(Feature, Generator)>)>,
}

impl Cases {
    pub(crate) fn get(&self, index: u64, features: Features) -> Case {
        let count = self.generators.len() as u64;
        let generator = match &self.generators[(index % count) as usize] {
            (_, Some((needs, corrected))) if features.has(*needs) && index / count % 2 == 1 => {
                corrected
            }
            (own, _) => own,
        };
        let mut case = generator.clone().features(features).seeded(case_seed(self.seed, index));
        renumber(&mut case.function);
        case
    }
}

/// One of several equal shares of a campaign.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    /// From 0.
    index: u64,
    count: u64,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 0, count: 1 };

    /// This shard's cases of `plan`, in order. It takes whole rounds of the targets.
    pub(crate) fn cases(self, plan: &Plan) -> impl Iterator<Item = u64> + Send + use<> {
        let round = plan.machines.len() as u64;
        let rounds = (0..).map(move |turn| turn * self.count + self.index);
        rounds.flat_map(move |number| number * round..(number + 1) * round)
    }

    /// How many of the first `total` cases of `plan` are this shard's.
    pub(crate) fn share(self, plan: &Plan, total: u64) -> u64 {
        let round = plan.machines.len() as u64;
        let cycle = round * self.count;
        total / cycle * round + (total % cycle).saturating_sub(self.index * round).min(round)
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.parse::<u32>().ok().map(u64::from);
        match text.split_once('/').and_then(|(index, count)| number(index).zip(number(count))) {
            Some((index @ 1.., count)) if index <= count => Ok(Self { index: index - 1, count }),
            _ => Err("expected I/N, with I from 1 to N"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrected_target_is_sent_only_to_an_allocator_that_declares_its_feature() {
        let cases = Plan { seed: 0, machines: Machine::all(), size: Some(2) }.cases().unwrap();
        let sent =
            |features, name| (0..14).any(|index| cases.get(index, features).target.name() == name);
        for (released, corrected, _) in CORRECTED_TARGETS {
            assert!(sent(Features::all(), released) && !sent(Features::all(), corrected));
            assert!(sent(Features::latest(), released) && sent(Features::latest(), corrected));
        }
    }

    #[test]
    fn the_shards_of_a_campaign_are_each_of_its_cases_once() {
        let plan = Plan { seed: 0, machines: Machine::all(), size: None };
        for total in [0, 5, 21, 100] {
            let shards = ["1/3", "2/3", "3/3"].map(|text| text.parse::<Shard>().unwrap());
            let cases = |shard: Shard| shard.cases(&plan).take(shard.share(&plan, total) as usize);
            let mut all: Vec<u64> = shards.into_iter().flat_map(cases).collect();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..total));
        }
        assert!(["0/3", "4/3", "1", "1/0"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
