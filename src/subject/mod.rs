//! An allocator under test, and what is seen of it: how a case fails, and what an allocation costs.
//!
//! The adapters and the bridges speak in these terms, and campaigns gather them.

pub(crate) mod circumstances;
mod cost;
mod loops;
pub(crate) mod loss;
pub(crate) mod symptom;
mod witness;

pub(crate) use circumstances::blocks_out_of_order;
pub(crate) use cost::{Cost, Traffic};
pub(crate) use symptom::{Kind, Symptom};
pub(crate) use witness::witness_json;

use crate::terminal::unknown_name;
use crate::{Allocator, Feature, Features};
use anyhow::Result;
use serde::{Deserialize, Serialize};

/// Where to find an allocator.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Source {
    /// Linked into this program, or inside a compiler.
    Named(String),
    /// Behind this command line.
    Command(String),
}

/// An allocator under test, and what it says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub(crate) source: Source,
    pub(crate) name: String,
    /// Empty if it gives none.
    pub(crate) version: String,
    #[serde(with = "feature_names")]
    pub(crate) features: Features,
}

impl Subject {
    pub(crate) fn linked(allocator: &dyn Allocator) -> Self {
        let (name, version) = (allocator.name().to_owned(), allocator.version().into());
        Self { source: Source::Named(name.clone()), name, version, features: allocator.features() }
    }
}

/// The feature with this name.
pub(crate) fn feature_named(name: &str) -> Result<Feature> {
    let known = Feature::ALL.iter().map(|feature| feature.name());
    Feature::named(name).ok_or_else(|| unknown_name("feature", name, known))
}

/// [`Features`] as a list of names.
pub(crate) mod feature_names {
    use crate::{Feature, Features};
    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(set: &Features, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(set.iter().map(Feature::name))
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Features, D::Error> {
        Ok(Vec::<String>::deserialize(from)?.iter().filter_map(|it| Feature::named(it)).collect())
    }
}
