//! Sets of lanes: Boolean functions of masks, bit by bit, as ordered binary decision diagrams.
//!
//! Invariant: equal functions are one [`Lanes`], unless the table [is spent](LaneSets::is_spent).

use super::{Slice, TermId};
use crate::model::typed_index;
use rustc_hash::FxHashMap;

/// These bound the stack and the memory.
const MOST_DEPTH: u32 = 2000;
const MOST_RESULTS: usize = 1 << 24;

typed_index! {
    /// A set of lanes.
    pub(crate) Lanes(u32)
}

impl Lanes {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self(1);
}

/// A mask that is not taken apart, after the latest term among its parts. Later ones are tested
/// first, so a mask that narrows another shares its diagram.
pub(crate) type Atom = (TermId, Slice);

#[derive(Default)]
pub(crate) struct LaneSets {
    /// Each set but the two constants: its first atom, and the set within and outside that.
    nodes: Vec<(Atom, Lanes, Lanes)>,
    numbers: FxHashMap<(Atom, Lanes, Lanes), Lanes>,
    results: FxHashMap<[Lanes; 3], Lanes>,
    pub(super) is_spent: bool,
}

impl LaneSets {
    /// Whether a limit was met, after which no set means anything.
    pub(crate) fn is_spent(&self) -> bool {
        self.is_spent
    }

    /// A measure of the work so far.
    pub(crate) fn result_count(&self) -> usize {
        self.results.len()
    }

    pub(crate) fn node(&self, set: Lanes) -> Option<(Atom, Lanes, Lanes)> {
        set.index().checked_sub(2).map(|index| self.nodes[index])
    }

    fn numbered(&mut self, node: (Atom, Lanes, Lanes)) -> Lanes {
        if node.1 == node.2 {
            return node.1;
        }
        *self.numbers.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Lanes::new(self.nodes.len() + 1)
        })
    }

    pub(crate) fn atom(&mut self, atom: Atom) -> Lanes {
        self.numbered((atom, Lanes::ALL, Lanes::NONE))
    }

    /// The second set within the first, and the third outside it.
    pub(crate) fn choose(&mut self, sets: [Lanes; 3]) -> Lanes {
        self.choose_at(sets, 0)
    }

    fn choose_at(&mut self, [test, within, outside]: [Lanes; 3], depth: u32) -> Lanes {
        let within = if within == test { Lanes::ALL } else { within };
        let outside = if outside == test { Lanes::NONE } else { outside };
        if (within, outside) == (Lanes::ALL, Lanes::NONE) {
            return test;
        }
        let sets = [test, within, outside];
        self.is_spent |= depth > MOST_DEPTH || self.results.len() > MOST_RESULTS;
        let Some((mut first, ..)) = self.node(test).filter(|_| within != outside && !self.is_spent)
        else {
            return if test == Lanes::ALL { within } else { outside };
        };
        if let Some(&result) = self.results.get(&sets) {
            return result;
        }
        sets.iter().filter_map(|&it| self.node(it)).for_each(|it| first = first.max(it.0));
        let halves = sets.map(|set| {
            self.node(set).filter(|it| it.0 == first).map_or([set, set], |(_, a, b)| [a, b])
        });
        let [a, b] = [0, 1].map(|half| self.choose_at(halves.map(|it| it[half]), depth + 1));
        let result = self.numbered((first, a, b));
        self.results.insert(sets, result);
        result
    }

    pub(crate) fn and(&mut self, a: Lanes, b: Lanes) -> Lanes {
        self.choose([a, b, Lanes::NONE])
    }

    pub(crate) fn or(&mut self, a: Lanes, b: Lanes) -> Lanes {
        self.choose([a, Lanes::ALL, b])
    }

    pub(crate) fn without(&mut self, a: Lanes, b: Lanes) -> Lanes {
        self.choose([b, Lanes::NONE, a])
    }
}
