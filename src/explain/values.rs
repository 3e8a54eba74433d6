//! The values of a trace. Two are the same if they were made in the same way from the same values,
//! so a recomputed value is recognised, and one that is equal only by arithmetic is not.

use super::Part;
use regproof_verify::{Constant, Opcode};
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct ValueId(usize);

impl ValueId {
    /// All that storage holds on entry. Its bits are numbered by their addresses.
    pub(super) const ENTRY: Self = Self(0);
    pub(super) const GARBAGE: Self = Self(1);
    /// What a write of a `zeroing` view leaves in the rest of its parent.
    pub(super) const CLEARED: Self = Self(2);
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Entry,
    Garbage,
    Cleared,
    Constant(Constant),
    Result(Opcode),
    /// The address that a reference, this value, had before a safepoint moved its object.
    Stale(ValueId),
}

/// A pure operation, its inputs, and what else decides it: its results' widths, or a collection.
pub(super) type Application = (Origin, Vec<Vec<Part>>, Vec<u32>);

pub(super) struct Values {
    all: Vec<Origin>,
    applied: FxHashMap<Application, ValueId>,
}

impl Values {
    pub(super) fn new() -> Self {
        let all = vec![Origin::Entry, Origin::Garbage, Origin::Cleared];
        Self { all, applied: FxHashMap::default() }
    }

    pub(super) fn fresh(&mut self, origin: Origin) -> ValueId {
        self.all.push(origin);
        ValueId(self.all.len() - 1)
    }

    pub(super) fn apply(&mut self, application: Application) -> ValueId {
        if let Some(&known) = self.applied.get(&application) {
            return known;
        }
        let value = self.fresh(application.0.clone());
        self.applied.insert(application, value);
        value
    }

    pub(super) fn constant(&mut self, constant: Constant) -> ValueId {
        self.apply((Origin::Constant(constant), Vec::new(), Vec::new()))
    }

    pub(super) fn origin(&self, value: ValueId) -> &Origin {
        &self.all[value.0]
    }
}
