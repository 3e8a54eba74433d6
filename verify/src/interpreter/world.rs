//! The values that a run is free to choose: entry values, garbage, and what opaque code gives.
//!
//! Each is a function of the seed and of what it is for, so the two programs get the same ones,
//! and a run can be repeated.

use crate::{Bits, Site, Span};
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// One run of an instruction: which visit to a block it is in, counting from 0, and its site.
pub(crate) type Moment = (usize, Site);

/// Values that are given rather than drawn, such as those of a solver's model.
#[derive(Clone, Debug, Default)]
pub(crate) struct Given {
    pub(crate) on_entry: Vec<(Span, Bits)>,
    /// A symbol's low bits; the rest are zero.
    pub(crate) symbols: FxHashMap<Arc<str>, Bits>,
    /// The one result of a pure opaque operation, by its inputs that have bits and by its width.
    pub(crate) applications: FxHashMap<(Vec<Bits>, u32), Bits>,
    /// The results of an instruction with effects, end to end.
    pub(crate) results: FxHashMap<Moment, Bits>,
    /// The value of the reserved register that is this input.
    pub(crate) volatile: FxHashMap<(Moment, usize), Bits>,
    /// What is left in bits that become undefined.
    pub(crate) garbage: FxHashMap<Moment, Vec<(Span, Bits)>>,
}

/// Which numbers are drawn. Uniform ones expose a lost value at once, but almost never make a
/// carry run far or a count large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Uniform,
    Extreme,
    /// Small numbers, with which real branches go both ways and loops end.
    Small,
}

#[derive(Clone, Debug)]
pub(crate) struct World {
    pub(crate) seed: u64,
    pub(crate) style: Style,
    /// Whether pure opaque operations ignore all their inputs, or all but one. That is one thing
    /// that they may mean, and one under which an undefined input may leave the result no freedom.
    pub(crate) constant_operations: bool,
    pub(crate) given: Given,
    /// The lane that is followed, where there are masks.
    pub(crate) lane: Option<Followed>,
}

/// One lane of a wave.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Followed {
    pub(crate) index: u32,
    /// How many there are.
    pub(crate) count: u32,
    /// Of 16 values as wide as a mask, how many have the lane's bit set. At even odds a lane would
    /// seldom come deep into a nest of branches.
    pub(crate) odds: u64,
}

impl Followed {
    /// How many lanes of a wave a path is run in.
    pub(crate) const REPLAYS: usize = 16;

    /// The one that `seed` picks among `count` lanes.
    pub(crate) fn draw(seed: u64, count: u32) -> Self {
        let index = (mix(seed) % u64::from(count)) as u32;
        Self { index, count, odds: [8, 13, 8, 3, 15, 11][(seed % 6) as usize] }
    }
}

/// Mixes the bits of a number well: the finaliser of SplitMix64.
pub(crate) fn mix(mut x: u64) -> u64 {
    x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

pub(super) fn key_of(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

impl World {
    pub(crate) fn new(seed: u64, style: Style) -> Self {
        Self {
            seed: mix(seed),
            style,
            constant_operations: false,
            given: Given::default(),
            lane: None,
        }
    }

    /// The value for `key`, with any special bit position below `top`. For one `top`, a narrower
    /// value is the low bits of a wider one.
    fn draw_as(&self, key: u64, width: u32, top: u32) -> Bits {
        let key = mix(self.seed ^ mix(key));
        let uniform = || Bits::from_words(width, |index| mix(key.wrapping_add(index as u64 + 1)));
        let position = (key >> 32) as u32 % top;
        match (self.style, key % 12) {
            (Style::Uniform, _) | (Style::Extreme, 0 | 1) => uniform(),
            (Style::Small, small) => Bits::from_u64(width, small),
            (_, 2 | 3) => Bits::zero(width),
            (_, 4 | 5) => Bits::ones(width),
            (_, 6) => Bits::from_u64(width, key >> 61),
            (_, 7) => Bits::from_u64(width, position.into()),
            (_, 8..=10) if width <= 64 && position < 64 => {
                let word = [1 << position, !0 << position, !(!0 << position)];
                Bits::from_u64(width, word[(key % 12 - 8) as usize])
            }
            (_, 8) => Bits::from_u64(width, 1).shl(position),
            (_, 9) => Bits::ones(width).shl(position),
            (_, 10) => Bits::ones(width).shl(position).not(),
            _ => uniform().shl(position),
        }
    }

    pub(super) fn draw(&self, key: u64, width: u32) -> Bits {
        let mut bits = self.draw_as(key, width, width);
        if let Some(lane) = self.lane.filter(|it| it.count == width) {
            bits.set_field(lane.index, 1, (mix(key ^ self.seed) % 16 < lane.odds).into());
        }
        bits
    }

    pub(super) fn word(&self, key: u64) -> u64 {
        match self.style {
            Style::Uniform => mix(self.seed ^ mix(key)),
            _ => self.draw(key, 64).word(0),
        }
    }

    /// A symbol is one number, of which each width takes the low bits.
    pub(super) fn symbol(&self, name: &str, width: u32) -> Bits {
        match self.given.symbols.get(name) {
            Some(given) => given.zext(width),
            None => self.draw_as(key_of(name), width, 64),
        }
    }
}
