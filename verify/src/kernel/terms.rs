//! Symbolic values: bits of atoms, and of operations on other values.
//!
//! Invariants, which the constructors keep:
//! - A term's inputs are older than it is, and equal operations on equal inputs are one term.
//! - A value of a `Constant`, a `Concat` or a `Repeat` is all of it. No `Concat` is part of another.
//! - A value that may have undefined bits is *weak*. Only `Concat`, `Repeat`, `Moved` and `Blend`
//!   give a meaning to weak inputs; the execution puts a `Choice` between them and any other operation.
//!   No rule looks into a `Blend` whose mask is weak.
//! - A term's scope is that of its latest atom, or `NOWHERE` if no point sees all its atoms.

use super::NodeId;
use crate::Bits;
use crate::limits::MAX_WIDTH;
use crate::model::typed_index;
use crate::pair::{Operation, Point, Variable};
use crate::transfer::Bit;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use std::hash::BuildHasher;

typed_index! {
    /// A term of an execution.
    pub(crate) TermId(u32)
}

/// Some consecutive bits of a term; at least one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slice {
    term: TermId,
    lo: u16,
    len: u16,
}

pub(crate) type Values = SmallVec<[Slice; 4]>;

impl Slice {
    pub(super) fn new(term: TermId, lo: u32, len: u32) -> Self {
        Self { term, lo: lo as u16, len: len as u16 }
    }

    pub(crate) fn undefined(len: u32) -> Self {
        Self::new(TermId(0), 0, len)
    }

    /// One of its bits, if it has one part.
    pub(super) fn bit(self, index: u32) -> Bit {
        Bit::reference(u64::from(self.term.0) << 32 | u64::from(self.lo() + index))
    }

    pub(crate) fn of_bit(bit: Bit) -> Option<Self> {
        bit.referent().map(|number| Self::new(TermId((number >> 32) as u32), number as u32, 1))
    }

    pub(crate) fn is_undefined(self) -> bool {
        self.term == TermId(0)
    }

    pub(crate) fn term(self) -> TermId {
        self.term
    }

    pub(crate) fn lo(self) -> u32 {
        self.lo.into()
    }

    pub(crate) fn len(self) -> u32 {
        self.len.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Head {
    Undefined,
    /// What a variable holds on entry.
    Entry(Variable),
    /// A result of the effect at this point of the program after.
    Outcome(Point),
    /// What the instruction at this point of the program after leaves in undefined bits.
    Garbage(Point),
    Symbol(u32),
    /// By its index among its node's phis.
    Phi(u32),
    /// What a read of a weak value gives, by its index among the execution's choices.
    Choice(u32),
    Constant(u32),
    /// Its inputs end to end, lowest first.
    Concat,
    /// Copies of its input, which is one bit.
    Repeat,
    /// The one result of a pure operation, or a bit that stands for all of several.
    Apply(Operation),
    /// One of those several.
    Select(u32),
    /// Where a collection, the first input, moves the second.
    Moved,
    /// Its second input in the lanes of the first, and its third in the others.
    Blend,
    /// A constant, then pairs of a factor and a value. Each value is extended with zeros.
    Sum,
    /// Of all its inputs, the first of which is a constant.
    Xor,
}

/// Where a term has a meaning: everywhere, or wherever the phis or the body of a node dominate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope(u32);

impl Scope {
    pub(crate) const EVERYWHERE: Self = Self(0);
    pub(crate) const NOWHERE: Self = Self(u32::MAX);

    pub(crate) fn phis(node: NodeId) -> Self {
        Self(2 * node.index() as u32 + 1)
    }

    pub(crate) fn body(node: NodeId) -> Self {
        Self(2 * node.index() as u32 + 2)
    }

    fn node(self) -> NodeId {
        NodeId::new((self.0 as usize - 1) / 2)
    }

    /// The node, if this is the scope of its phis.
    pub(crate) fn join(self) -> Option<NodeId> {
        (self.0 % 2 == 1 && self != Self::NOWHERE).then(|| self.node())
    }
}

pub(crate) struct Term {
    pub(crate) head: Head,
    pub(crate) scope: Scope,
    width: u16,
    pub(super) is_weak: bool,
    pub(super) has_choice: bool,
    /// Where its inputs start. They end where those of the next term start.
    inputs: u32,
}

#[derive(Default)]
pub(crate) struct Terms {
    pub(super) table: Vec<Term>,
    inputs: Vec<Slice>,
    /// By hash, or on a collision by the next free number.
    shared: FxHashMap<u64, TermId>,
    constants: Vec<Bits>,
    constant_terms: FxHashMap<Bits, Slice>,
    /// For each node, the first later one that it does not dominate.
    subtree_ends: Vec<NodeId>,
    pub(super) immovable: FxHashSet<Slice>,
    /// For each `Sum`, the same value with the bits that are known written out.
    pub(super) spelt_sums: FxHashMap<TermId, Slice>,
}

impl Terms {
    pub(super) fn new(subtree_ends: Vec<NodeId>, capacity: usize) -> Self {
        let mut terms =
            Self { subtree_ends, table: Vec::with_capacity(capacity), ..Self::default() };
        terms.atom(Head::Undefined, MAX_WIDTH, Scope::EVERYWHERE, true);
        terms
    }

    pub(crate) fn get(&self, term: TermId) -> &Term {
        &self.table[term.index()]
    }

    pub(crate) fn immovable(&self) -> impl Iterator<Item = Slice> {
        self.immovable.iter().copied()
    }

    pub(super) fn dominates(&self, outer: NodeId, inner: NodeId) -> bool {
        (outer..self.subtree_ends[outer.index()]).contains(&inner)
    }

    pub(crate) fn count(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn head(&self, value: Slice) -> Head {
        self.get(value.term).head
    }

    pub(crate) fn scope(&self, value: Slice) -> Scope {
        self.get(value.term).scope
    }

    pub(crate) fn is_weak(&self, value: Slice) -> bool {
        self.get(value.term).is_weak
    }

    pub(crate) fn whole(&self, term: TermId) -> Slice {
        Slice { term, lo: 0, len: self.get(term).width }
    }

    pub(crate) fn inputs(&self, term: TermId) -> &[Slice] {
        let end = self.table.get(term.index() + 1).map_or(self.inputs.len(), |it| it.inputs as _);
        &self.inputs[self.get(term).inputs as usize..end]
    }

    pub(crate) fn bits(&self, value: Slice) -> Option<&Bits> {
        let Head::Constant(index) = self.head(value) else { return None };
        Some(&self.constants[index as usize])
    }

    /// The values that `value` is made of, end to end.
    pub(crate) fn parts(&self, value: Slice) -> Values {
        if self.head(value) == Head::Concat {
            self.inputs(value.term).into()
        } else {
            smallvec![value]
        }
    }

    /// Whether every point in `inner` is in `outer`.
    pub(crate) fn encloses(&self, outer: Scope, inner: Scope) -> bool {
        (outer..Scope::NOWHERE).contains(&inner)
            && (outer == Scope::EVERYWHERE || self.dominates(outer.node(), inner.node()))
    }

    /// Where all of `values` have a meaning. One that breaks the invariants has none anywhere.
    pub(crate) fn common_scope(&self, values: &[Slice]) -> Scope {
        values.iter().fold(Scope::EVERYWHERE, |scope, &value| {
            let (outer, inner) = (scope.min(self.scope(value)), scope.max(self.scope(value)));
            let (whole, head) = (self.whole(value.term), self.head(value));
            let is_part = !matches!(head, Head::Constant(_) | Head::Concat | Head::Repeat);
            let is_sound = value == whole || is_part && value.lo() + value.len() <= whole.len();
            if is_sound && self.encloses(outer, inner) { inner } else { Scope::NOWHERE }
        })
    }

    /// A new term without inputs, which equals no other.
    #[inline]
    pub(super) fn atom(&mut self, head: Head, width: u32, scope: Scope, is_weak: bool) -> Slice {
        let (inputs, has_choice) = (self.inputs.len() as u32, matches!(head, Head::Choice(_)));
        self.table.push(Term { head, scope, width: width as u16, is_weak, has_choice, inputs });
        Slice::new(TermId::new(self.table.len() - 1), 0, width)
    }

    pub(super) fn operation(&mut self, head: Head, width: u32, inputs: &[Slice]) -> Slice {
        let mut key = FxBuildHasher.hash_one((head, width, inputs));
        while let Some(&term) = self.shared.get(&key) {
            let known = self.whole(term);
            if (self.head(known), known.len(), self.inputs(term)) == (head, width, inputs) {
                return known;
            }
            key = key.wrapping_add(1);
        }
        let is_weak = inputs.iter().any(|&input| self.is_weak(input));
        let value = self.atom(head, width, self.common_scope(inputs), is_weak);
        self.table[value.term.index()].has_choice =
            inputs.iter().any(|it| self.get(it.term).has_choice);
        self.inputs.extend(inputs);
        self.shared.insert(key, value.term);
        value
    }

    pub(super) fn constant(&mut self, bits: Bits) -> Slice {
        if let Some(&value) = self.constant_terms.get(&bits) {
            return value;
        }
        let head = Head::Constant(self.constants.len() as u32);
        let value = self.atom(head, bits.width(), Scope::EVERYWHERE, false);
        self.constants.push(bits.clone());
        self.constant_terms.insert(bits, value);
        value
    }

    pub(super) fn repeat(&mut self, bit: Slice, len: u32) -> Slice {
        match self.bits(bit) {
            _ if len == 1 => bit,
            _ if bit.is_undefined() => Slice::undefined(len),
            Some(bits) => self.constant(bits.sext(len)),
            None => self.operation(Head::Repeat, len, &[bit]),
        }
    }

    /// The one bit that `value` has copies of, if it is made so.
    pub(super) fn repeated_bit(&self, value: Slice) -> Option<Slice> {
        let is_repeat = self.head(value) == Head::Repeat;
        if is_repeat { Some(self.inputs(value.term)[0]) } else { (value.len == 1).then_some(value) }
    }

    #[inline]
    pub(super) fn slice(&mut self, value: Slice, lo: u32, len: u32) -> Slice {
        assert!(len > 0 && lo + len <= value.len(), "a slice lies within its value");
        match self.head(value) {
            _ if len == value.len() => value,
            Head::Undefined => Slice::undefined(len),
            Head::Constant(index) => self.constant(self.constants[index as usize].extract(lo, len)),
            Head::Repeat => self.repeat(self.inputs(value.term)[0], len),
            Head::Concat => {
                let mut parts = Values::new();
                self.append_bits(&mut parts, value, lo, lo + len);
                self.joined(&parts)
            }
            _ => Slice::new(value.term, value.lo() + lo, len),
        }
    }

    /// Adds the bits `lo..hi` of `value` to `parts`, and joins neighbours that make one value.
    pub(super) fn append_bits(&mut self, parts: &mut Values, value: Slice, lo: u32, hi: u32) {
        let mut start = 0;
        for part in self.parts(value) {
            let (from, to) = (lo.max(start), hi.min(start + part.len()));
            if from < to {
                let part = self.slice(part, from - start, to - from);
                match parts.last().and_then(|&last| self.as_one(last, part)) {
                    Some(one) => parts.last_mut().into_iter().for_each(|last| *last = one),
                    None => parts.push(part),
                }
            }
            start += part.len();
        }
    }

    fn as_one(&mut self, low: Slice, high: Slice) -> Option<Slice> {
        let len = low.len() + high.len();
        if let Some((low_bits, high_bits)) = self.bits(low).zip(self.bits(high)) {
            let mut bits = low_bits.zext(len);
            bits.insert(low.len(), high_bits);
            return Some(self.constant(bits));
        }
        if low.term == high.term && (low.is_undefined() || low.lo + low.len == high.lo) {
            return Some(Slice::new(low.term, low.lo(), len));
        }
        let bit = self.repeated_bit(low).filter(|&bit| self.repeated_bit(high) == Some(bit))?;
        Some(self.repeat(bit, len))
    }

    /// The value of `parts`, which [`append_bits`](Self::append_bits) has filled.
    pub(super) fn joined(&mut self, parts: &[Slice]) -> Slice {
        let width = parts.iter().map(|part| part.len()).sum();
        assert!((1..=MAX_WIDTH).contains(&width), "a value is no wider than a register");
        if let [only] = *parts { only } else { self.operation(Head::Concat, width, parts) }
    }

    pub(super) fn concat(&mut self, values: &[Slice]) -> Slice {
        let mut parts = Values::new();
        values.iter().for_each(|&value| self.append_bits(&mut parts, value, 0, value.len()));
        self.joined(&parts)
    }

    /// Cuts two values of one width into pairs, wherever either has the end of a part.
    pub(super) fn aligned(&mut self, left: Slice, right: Slice) -> SmallVec<[[Slice; 2]; 4]> {
        let mut rests =
            [left, right].map(|value| self.parts(value).into_iter().rev().collect::<Values>());
        let mut pairs = SmallVec::new();
        while let [Some(a), Some(b)] = rests.each_mut().map(|rest| rest.pop()) {
            let len = a.len().min(b.len());
            pairs.push([self.slice(a, 0, len), self.slice(b, 0, len)]);
            for (rest, part) in rests.iter_mut().zip([a, b]).filter(|(_, part)| part.len() > len) {
                rest.push(self.slice(part, len, part.len() - len));
            }
        }
        pairs
    }

    /// Whether `value` is a constant that no collection moves, or has an undefined bit.
    pub(super) fn stays(&self, value: Slice) -> bool {
        self.bits(value).is_some_and(Bits::is_zero)
            || self.immovable.contains(&value)
            || self.parts(value).iter().any(|part| part.is_undefined())
    }

    pub(super) fn moved(&mut self, epoch: Slice, from: Slice) -> Slice {
        match self.parts(from).iter().any(|part| part.is_undefined()) {
            true => Slice::undefined(from.len()),
            false if self.stays(from) => from,
            false => self.operation(Head::Moved, from.len(), &[epoch, from]),
        }
    }
}
