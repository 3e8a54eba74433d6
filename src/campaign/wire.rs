//! What a supervisor and its worker say to each other. Both are the same program.
//!
//! Requests and replies are lines of JSON, sent as [marked lines](crate::child::marked).

use super::past::Past;
use super::{Outcome, Plan};
use crate::Features;
use crate::subject::feature_names;
use crate::subject::{Source, Subject};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// `allowed` is the time for one function, to which the worker itself holds a command.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Start this allocator, and say what it is.
    Describe(Source),
    /// Run as many of these as fit into a moment, from the first and up to one that fails.
    Batch {
        plan: Plan,
        subjects: Vec<Subject>,
        trials: Vec<Trial>,
        count_features: bool,
        allowed: Duration,
    },
    /// Run the function of this `.rp` text.
    Single { source: Source, text: String, allowed: Duration },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Described(Subject),
    Batch(Batch),
    Single(Outcome),
    /// The request could not be met, for this reason.
    Error(String),
}

/// A reply as it is sent.
#[derive(Serialize, Deserialize)]
pub(super) struct Envelope {
    pub(super) reply: Reply,
    /// The worker is to be replaced. That starts a command anew, and ends all that it left behind.
    pub(super) is_last: bool,
}

/// A case of a plan, and the index of the subject to run on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub(crate) case: u64,
    pub(crate) subject: usize,
}

/// How a trial went.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) trial: Trial,
    pub(crate) outcome: Outcome,
    /// The time to generate, allocate and judge.
    pub(crate) nanos: u64,
    /// The features of a case that failed.
    #[serde(with = "feature_names")]
    pub(crate) features: Features,
    /// Of a failure: what the allocator's process had been given before.
    #[serde(skip)]
    pub(crate) past: Past,
}

/// How several trials went.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub(crate) records: Vec<Record>,
    pub(crate) counts: Counts,
}

/// How often things occurred, by name.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    /// Generated functions with each feature.
    pub(crate) features: BTreeMap<String, u64>,
    /// Paths that allocators took.
    pub(crate) events: BTreeMap<String, u64>,
    /// Listings that each judge proved.
    pub(crate) proofs: BTreeMap<String, u64>,
}

impl Counts {
    pub(super) fn merge(&mut self, other: Self) {
        let ours = [&mut self.features, &mut self.events, &mut self.proofs];
        for (sums, counts) in ours.into_iter().zip([other.features, other.events, other.proofs]) {
            counts.into_iter().for_each(|(name, count)| *sums.entry(name).or_default() += count);
        }
    }
}
