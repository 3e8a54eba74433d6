//! What frame code computes: sums of a few unknown addresses, a constant, and a multiple of vscale.
//!
//! Invariant: an exact value gives the low bits of a register, on every path that leads to it.

use crate::llvm::facts::Reg;
use std::ops::{Add, BitAnd, BitOr, Mul, Neg, Shl, Shr, Sub};

/// `stack + bytes + scalable * vscale`, rounded down to a multiple of `1 << log`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Rounded {
    bytes: u32,
    scalable: i32,
    log: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Symbol {
    /// The stack pointer as the function's own code last set it, for an alloca.
    Dynamic,
    Aligned(Rounded),
    /// The same, shifted right by its `log`.
    Quotient(Rounded),
    /// The stack pointer on entry.
    Stack,
    /// What the rounds of a loop of probes after the first have taken. It is not negative.
    Steps,
    /// The address of a frame object, in the code before.
    Object(i32),
    /// What a register holds where a pseudo starts.
    Initial(Reg),
    /// What a load of a pseudo gives, by the number of that load.
    Loaded(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub(super) bytes: i64,
    pub(super) scalable: i64,
    /// Sorted, with no factor of zero, and the absent ones last.
    terms: [Option<(Symbol, i8)>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AbstractValue {
    Unknown,
    /// Unknown, but made from an address in the frame on some path.
    Derived,
    Exact(Sum),
    /// The sum, less some multiple of a stride: the stack pointer in a loop of probes.
    AtMost(Sum, u64),
}

impl Sum {
    pub(super) fn fixed(bytes: i64) -> Self {
        Self { bytes, ..Self::default() }
    }

    pub(super) fn scalable(scalable: i64) -> Self {
        Self { scalable, ..Self::default() }
    }

    pub(super) fn of(symbol: Symbol) -> Self {
        Self { terms: [Some((symbol, 1)), None], ..Self::default() }
    }

    fn terms(&self) -> impl Iterator<Item = (Symbol, i8)> + use<> {
        self.terms.into_iter().flatten()
    }

    /// Its symbol, if it is one symbol and an offset.
    pub(super) fn base(&self) -> Option<Symbol> {
        if let [Some((symbol, 1)), None] = self.terms { Some(symbol) } else { None }
    }

    pub(super) fn offset(self) -> Self {
        Self { terms: [None; 2], ..self }
    }

    /// `self`, and the offset of `distance`.
    pub(super) fn moved(self, distance: Self) -> Self {
        let bytes = self.bytes.wrapping_add(distance.bytes);
        Self { bytes, scalable: self.scalable.wrapping_add(distance.scalable), ..self }
    }

    /// The offset of `self`, negated.
    pub(super) fn back(self) -> Self {
        Self::fixed(self.bytes.wrapping_neg()).moved(Self::scalable(self.scalable.wrapping_neg()))
    }

    pub(super) fn constant(&self) -> Option<i64> {
        (self.scalable == 0 && self.terms[0].is_none()).then_some(self.bytes)
    }

    /// Whether it is an address in the frame that is the same throughout a call.
    pub(super) fn is_static(&self) -> bool {
        matches!(self.base(), Some(Symbol::Stack | Symbol::Aligned(_)))
    }

    /// None if it would have too many terms.
    fn plus(self, factor: i64, other: Self) -> Option<Self> {
        let mut sum = self.moved(Self {
            bytes: other.bytes.wrapping_mul(factor),
            scalable: other.scalable.wrapping_mul(factor),
            ..other
        });
        if other.terms[0].is_none() {
            return Some(sum);
        }
        let mut terms: smallvec::SmallVec<[(Symbol, i8); 4]> = self.terms().collect();
        for (symbol, own) in other.terms() {
            let own = own.checked_mul(factor.try_into().ok()?)?;
            match terms.iter_mut().find(|it| it.0 == symbol) {
                Some(term) => term.1 = term.1.checked_add(own)?,
                None => terms.push((symbol, own)),
            }
        }
        terms.retain(|it| it.1 != 0);
        terms.sort_unstable();
        sum.terms = [terms.first().copied(), terms.get(1).copied()];
        (terms.len() <= 2).then_some(sum)
    }

    pub(super) fn minus(self, other: Self) -> Option<Self> {
        self.plus(-1, other)
    }

    fn aligned(self, log: u8) -> Option<Self> {
        let (low, high) = (self.bytes & ((1 << log) - 1), self.bytes & (-1 << log));
        match self.base()? {
            Symbol::Stack => {
                let (bytes, scalable) = (low.try_into().ok()?, self.scalable.try_into().ok()?);
                let rounded = Symbol::Aligned(Rounded { bytes, scalable, log });
                Some(Self { bytes: high, ..Self::of(rounded) })
            }
            Symbol::Aligned(it) if it.log >= log && self.scalable == 0 => {
                Some(Self { bytes: high, ..self })
            }
            _ => None,
        }
    }

    fn shifted_right(self, log: u8) -> Option<Self> {
        if self.terms[0].is_none() {
            let is_whole = |it: i64| it >= 0 && it.trailing_zeros() >= log.into();
            let is_exact = self.scalable == 0 || is_whole(self.scalable) && is_whole(self.bytes);
            let (bytes, scalable) = (self.bytes >> log, self.scalable >> log);
            return (is_exact && self.bytes >= 0).then_some(Self { bytes, scalable, ..self });
        }
        let aligned = self.aligned(log)?;
        let Symbol::Aligned(rounded) = aligned.base()? else { return None };
        let quotient = Self { bytes: aligned.bytes >> log, ..Self::of(Symbol::Quotient(rounded)) };
        (rounded.log == log).then_some(quotient)
    }

    fn shifted_left(self, log: u8) -> Option<Self> {
        match self.base() {
            Some(Symbol::Quotient(it)) if it.log == log && self.scalable == 0 => {
                Some(Self { bytes: self.bytes << log, ..Self::of(Symbol::Aligned(it)) })
            }
            _ => Self::default().plus(1 << log, self),
        }
    }
}

impl Rounded {
    fn unrounded(self) -> Sum {
        Sum { bytes: self.bytes.into(), scalable: self.scalable.into(), ..Sum::of(Symbol::Stack) }
    }
}

impl AbstractValue {
    pub(super) fn exact(self) -> Option<Sum> {
        if let Self::Exact(sum) = self { Some(sum) } else { None }
    }

    pub(super) fn constant(self) -> Option<i64> {
        self.exact()?.constant()
    }

    pub(super) fn static_address(self) -> Option<Sum> {
        self.exact().filter(Sum::is_static)
    }

    /// A sum that it does not exceed.
    pub(super) fn top(self) -> Option<Sum> {
        if let Self::Exact(sum) | Self::AtMost(sum, _) = self { Some(sum) } else { None }
    }

    pub(super) fn has(self, is_wanted: impl Fn(Symbol) -> bool) -> bool {
        self.top().is_some_and(|sum| sum.terms().any(|it| is_wanted(it.0)))
    }

    pub(super) fn may_be_in_frame(self) -> bool {
        self == Self::Derived || self.has(|it| it <= Symbol::Stack)
    }

    /// What is known of some other function of the two.
    pub(super) fn blurred(self, other: Self) -> Self {
        if self.may_be_in_frame() || other.may_be_in_frame() {
            Self::Derived
        } else {
            Self::Unknown
        }
    }

    /// With its constant taken as a signed number of this width, which has the same low bits.
    pub(super) fn wrapped(self, width: u32) -> Self {
        let spare = 64u32.saturating_sub(width).min(63);
        match self {
            Self::Exact(sum) => Self::Exact(Sum { bytes: sum.bytes << spare >> spare, ..sum }),
            other => other,
        }
    }

    fn map(self, other: Self, make: impl FnOnce(Sum, Sum) -> Option<Sum>) -> Self {
        let exact = self.exact().zip(other.exact()).and_then(|(a, b)| make(a, b));
        exact.map_or_else(|| self.blurred(other), Self::Exact)
    }
}

impl From<i64> for AbstractValue {
    fn from(bytes: i64) -> Self {
        Self::Exact(Sum::fixed(bytes))
    }
}

impl From<Sum> for AbstractValue {
    fn from(sum: Sum) -> Self {
        Self::Exact(sum)
    }
}

impl From<Symbol> for AbstractValue {
    fn from(symbol: Symbol) -> Self {
        Self::Exact(Sum::of(symbol))
    }
}

impl<T: Into<Self>> Add<T> for AbstractValue {
    type Output = Self;
    fn add(self, other: T) -> Self {
        match (self, other.into()) {
            (Self::AtMost(top, stride), Self::Exact(it)) if it == it.offset() => {
                Self::AtMost(top.moved(it), stride)
            }
            (_, other) => self.map(other, |a, b| a.plus(1, b)),
        }
    }
}

impl Neg for AbstractValue {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1
    }
}

impl<T: Into<Self>> Sub<T> for AbstractValue {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl<T: Into<Self>> Mul<T> for AbstractValue {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        let scaled = |sum, factor: Sum| Sum::default().plus(factor.constant()?, sum);
        self.map(other.into(), |a, b| scaled(a, b).or_else(|| scaled(b, a)))
    }
}

fn shift_count(count: Sum) -> Option<u8> {
    u8::try_from(count.constant()?).ok().filter(|&it| it < 64)
}

impl<T: Into<Self>> Shl<T> for AbstractValue {
    type Output = Self;
    fn shl(self, count: T) -> Self {
        self.map(count.into(), |a, count| a.shifted_left(shift_count(count)?))
    }
}

/// A logical shift of a whole address, or of a size.
impl<T: Into<Self>> Shr<T> for AbstractValue {
    type Output = Self;
    fn shr(self, count: T) -> Self {
        self.map(count.into(), |a, count| {
            a.shifted_right(shift_count(count).filter(|&it| it < 63)?)
        })
    }
}

impl<T: Into<Self>> BitAnd<T> for AbstractValue {
    type Output = Self;
    fn bitand(self, mask: T) -> Self {
        let log = |it: i64| (it > 0 && it.count_ones() == 1).then_some(it.trailing_zeros() as u8);
        let masked = |sum: Sum, mask: i64| match sum.constant() {
            Some(value) => Some(Sum::fixed(value & mask)),
            None if mask == -1 => Some(sum),
            None if mask < 0 => sum.aligned(log(mask.checked_neg()?)?),
            None => sum.minus(sum.aligned(log(mask.checked_add(1)?)?)?),
        };
        self.map(mask.into(), |a, b| match b.constant() {
            Some(mask) => masked(a, mask),
            None => masked(b, a.constant()?),
        })
    }
}

impl<T: Into<Self>> BitOr<T> for AbstractValue {
    type Output = Self;
    fn bitor(self, other: T) -> Self {
        self.map(other.into(), |a, b| match (a.constant(), b.constant()) {
            (Some(a), Some(b)) => Some(Sum::fixed(a | b)),
            (Some(0), _) => Some(b),
            (_, other) => (other == Some(0) || a == b).then_some(a),
        })
    }
}

/// What is known of the symbols of one function.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// Its least and its greatest value.
    pub(super) vscale: [i64; 2],
    /// A power of two that divides vscale.
    pub(super) vscale_unit: i64,
    /// The stack pointer on entry, with `return_address` added, is a multiple of this.
    pub(super) entry_alignment: i64,
    pub(super) return_address: i64,
    /// That of [`Symbol::Dynamic`].
    pub(super) stack_alignment: i64,
    /// [`Symbol::Dynamic`] is at most this.
    pub(super) floor: Option<Sum>,
}

impl Bounds {
    /// The greatest power of two that is known to divide it.
    pub(super) fn alignment(&self, value: AbstractValue) -> i64 {
        let lowest_bit = |it: i64| 1i64 << it.trailing_zeros().min(62);
        let mut sum = match value {
            AbstractValue::Exact(sum) => sum,
            AbstractValue::AtMost(top, stride) => {
                return self.alignment(top.into()).min(lowest_bit(stride as i64));
            }
            _ => return 1,
        };
        let mut alignment = lowest_bit(sum.scalable.wrapping_mul(self.vscale_unit));
        for (symbol, factor) in sum.terms() {
            alignment = alignment.min(match symbol {
                Symbol::Stack => {
                    sum.bytes = sum.bytes.wrapping_sub(i64::from(factor) * self.return_address);
                    self.entry_alignment
                }
                Symbol::Aligned(it) => self.alignment(it.unrounded().into()).max(1 << it.log),
                Symbol::Dynamic => self.stack_alignment,
                _ => 1,
            });
        }
        alignment.min(lowest_bit(sum.bytes))
    }

    /// Whether `low` is certain not to exceed `high`.
    pub(super) fn is_at_most(&self, low: AbstractValue, high: AbstractValue) -> bool {
        let is_quotient = low.has(|it| matches!(it, Symbol::Quotient(_)));
        let low = if is_quotient {
            low.top().and_then(|it| self.relative_to_entry(it))
        } else {
            low.top()
        };
        let difference = low.zip(high.exact()).and_then(|(low, high)| low.minus(high));
        difference.and_then(|it| self.greatest(it)).is_some_and(|it| it <= 0)
    }

    /// An upper bound in which `Stack` is the only symbol.
    pub(super) fn relative_to_entry(&self, mut sum: Sum) -> Option<Sum> {
        if let Some(Symbol::Quotient(rounded)) = sum.base() {
            sum = sum.shifted_left(rounded.log)?;
        }
        while let Some((symbol, factor)) = sum.terms().find(|it| it.0 != Symbol::Stack) {
            let bound = match symbol {
                Symbol::Steps if factor < 0 => Sum::default(),
                Symbol::Dynamic if factor > 0 => self.floor?,
                Symbol::Aligned(rounded) if factor > 0 => rounded.unrounded(),
                Symbol::Aligned(rounded) => {
                    let kept = self.alignment(rounded.unrounded().into());
                    rounded.unrounded().moved(Sum::fixed((kept - (1 << rounded.log)).min(0)))
                }
                _ => return None,
            };
            sum = sum.plus(-i64::from(factor), Sum::of(symbol))?.plus(factor.into(), bound)?;
        }
        Some(sum)
    }

    fn greatest(&self, sum: Sum) -> Option<i128> {
        let sum = self.relative_to_entry(sum).filter(|it| it.terms[0].is_none())?;
        let vscale = self.vscale[usize::from(sum.scalable > 0)];
        Some(i128::from(sum.bytes) + i128::from(sum.scalable) * i128::from(vscale))
    }

    /// A sum that neither exceeds.
    pub(super) fn higher(&self, a: Sum, b: Sum) -> Option<Sum> {
        let ordered = |a: Sum, b: Sum| match self.is_at_most(a.into(), b.into()) {
            true => Some(b),
            false => self.is_at_most(b.into(), a.into()).then_some(a),
        };
        ordered(a, b).or_else(|| {
            let (a, b) = (self.relative_to_entry(a)?, self.relative_to_entry(b)?);
            let (bytes, scalable) = (a.bytes.max(b.bytes), a.scalable.max(b.scalable));
            (a.terms == b.terms).then_some(Sum { bytes, scalable, ..a })
        })
    }
}

/// As in "the entry's stack pointer - 24".
impl std::fmt::Display for AbstractValue {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self::Exact(sum) = self else { return f.write_str("not one known address") };
        match sum.base() {
            Some(Symbol::Stack) => f.write_str("entry sp")?,
            Some(Symbol::Dynamic) => f.write_str("the latest alloca")?,
            Some(Symbol::Aligned(it)) => write!(f, "sp aligned to {}", 1u64 << it.log)?,
            _ if sum.terms[0].is_none() => f.write_str("address 0")?,
            _ => return f.write_str("not one known address"),
        }
        for (part, unit) in [(sum.bytes, ""), (sum.scalable, " * vscale")] {
            if part != 0 {
                write!(f, " {} {}{unit}", if part < 0 { '-' } else { '+' }, part.unsigned_abs())?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
impl Sum {
    /// The number that it is, for a stack pointer on entry and a vscale.
    pub(super) fn at(self, stack: i64, vscale: i64) -> i64 {
        let symbol = |symbol| match symbol {
            Symbol::Stack => stack,
            Symbol::Aligned(it) => it.unrounded().at(stack, vscale) >> it.log << it.log,
            Symbol::Quotient(it) => it.unrounded().at(stack, vscale) >> it.log,
            _ => panic!("{symbol:?} is not made from the stack pointer"),
        };
        let terms = self.terms().map(|(it, factor)| symbol(it).wrapping_mul(factor.into()));
        terms.fold(self.bytes.wrapping_add(self.scalable.wrapping_mul(vscale)), i64::wrapping_add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    #[test]
    fn what_is_exact_or_bounded_is_so_for_each_stack_pointer_and_vscale() {
        let (random, mut decided) = (&mut ChaCha8Rng::seed_from_u64(1), 0);
        let (entry_alignment, return_address, stack_alignment) = (16, 8, 16);
        let bounds = Bounds {
            vscale: [1, 16],
            vscale_unit: 1,
            entry_alignment,
            return_address,
            stack_alignment,
            floor: None,
        };
        for _ in 0..3000 {
            let (stack, vscale) =
                (16 * random.random_range(1 << 20..1 << 30) - 8, random.random_range(1..=16));
            let mut known = vec![(AbstractValue::from(Symbol::Stack), stack)];
            for _ in 0..8 {
                let [(a, x), (b, y)] = [(); 2].map(|()| known[random.random_range(0..known.len())]);
                let (small, log) = (8 * random.random_range(-20..20), random.random_range(3..8i64));
                let (value, number) = match random.random_range(0..8) {
                    0 | 1 => (a + small, x + small),
                    2 => (a + Sum::scalable(small), x + small * vscale),
                    3 => (a & -1 << log, x & -1 << log),
                    4 => (a & ((1 << log) - 1), x & ((1 << log) - 1)),
                    5 => (a >> log << log, x >> log << log),
                    6 => (a + b, x + y),
                    _ => (a - b, x - y),
                };
                let AbstractValue::Exact(sum) = value else { continue };
                assert_eq!(sum.at(stack, vscale), number, "{sum:?}");
                assert_eq!(number % bounds.alignment(value), 0, "{sum:?}");
                assert!(!bounds.is_at_most(value, b) || number <= y, "{sum:?} {b:?}");
                let higher = b.exact().and_then(|it| bounds.higher(sum, it));
                assert!(higher.is_none_or(|it| it.at(stack, vscale) >= number.max(y)));
                decided += usize::from(bounds.is_at_most(value, b));
                known.push((value, number));
            }
        }
        assert!(decided > 3000, "{decided}");
    }
}
