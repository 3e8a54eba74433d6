//! Turns the kernel's terms into Z3's.
//!
//! Invariant: on every run there are values of the free constants and functions for which each
//! encoded value is the real one. So what Z3 shows of all values holds of the run.

use super::semantics::{joined, meaning, numeral, part_of, zeros};
use crate::Known;
use crate::kernel::{Execution, Goal, Head, Scope, Slice, TermId};
use crate::pair::{Meaning, Operation};
use rustc_hash::FxHashMap;
use z3::ast::{Ast, BV, Bool};
use z3::{FuncDecl, Sort};

/// A wider product is left uninterpreted: its circuit alone would not fit in memory.
const WIDEST_PRODUCT: u32 = 256;

/// How much Z3 is told of the operations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operations {
    Functions,
    /// Functions, some of whose inputs commute.
    Commuting,
    /// Those, with the meaning of the known opcodes.
    Interpreted,
}

/// Some bits, with a mask of the undefined ones if there may be any.
#[derive(Clone)]
pub(super) struct Encoded {
    pub(super) bits: BV,
    undefined: Option<BV>,
}

impl Encoded {
    fn mask(&self) -> BV {
        self.undefined.clone().unwrap_or_else(|| zeros(self.bits.get_size()))
    }

    fn is_defined(&self) -> Bool {
        self.mask().eq(zeros(self.bits.get_size()))
    }
}

pub(super) struct Encoder<'a> {
    execution: &'a Execution<'a>,
    choices: &'a FxHashMap<TermId, Slice>,
    operations: Operations,
    /// Each term as it is, or as it will be after a way into its join.
    pub(super) encoded: FxHashMap<(TermId, Option<usize>), Encoded>,
    /// The phis that have been encoded as they are, in order.
    pub(super) phis: Vec<TermId>,
    /// A product was too wide to be given its meaning, so a model may be of no real run.
    pub(super) is_inexact: bool,
}

fn uninterpreted(name: String, inputs: &[BV], width: u32) -> BV {
    let sorts: Vec<Sort> = inputs.iter().map(|input| Sort::bitvector(input.get_size())).collect();
    let widths: String = inputs.iter().map(|input| format!("_{}", input.get_size())).collect();
    let function = FuncDecl::new(
        format!("{name}{widths}_to_{width}"),
        &sorts.iter().collect::<Vec<_>>(),
        &Sort::bitvector(width),
    );
    let inputs: Vec<&dyn Ast> = inputs.iter().map(|input| input as &dyn Ast).collect();
    function.apply(&inputs).as_bv().expect("the function gives a bit vector")
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        execution: &'a Execution<'a>,
        choices: &'a FxHashMap<TermId, Slice>,
        operations: Operations,
    ) -> Self {
        Self {
            execution,
            choices,
            operations,
            encoded: FxHashMap::default(),
            phis: Vec::new(),
            is_inexact: false,
        }
    }

    /// That `goal` holds or, with a way, will hold after it. None if it is about references.
    pub(super) fn goal(&mut self, goal: Goal, way: Option<usize>) -> Option<Bool> {
        let [left, right] = goal.values().map(|value| self.value(value, way));
        Some(match goal {
            Goal::Refines(_, all) if all.is_undefined() => left.mask().bvnot().eq(zeros(all.len())),
            Goal::Refines(..) => match &left.undefined {
                Some(mask) => left.bits.bvor(mask).eq(right.bits.bvor(mask)),
                None => left.bits.eq(&right.bits),
            },
            Goal::Stays(_) => Bool::or(&[self.stays(&left.bits), left.is_defined().not()]),
            Goal::Reference { .. } => return None,
        })
    }

    fn stays(&mut self, bits: &BV) -> Bool {
        let constants = self.execution.terms().immovable().filter(|it| it.len() == bits.get_size());
        let constants =
            constants.map(|it| self.value(it, None).bits).chain([zeros(bits.get_size())]);
        Bool::or(&constants.map(|constant| bits.eq(constant)).collect::<Vec<_>>())
    }

    fn key(&self, value: Slice, way: Option<usize>) -> (TermId, Option<usize>) {
        let changes = |&way: &usize| {
            self.execution.terms().scope(value) == Scope::phis(self.execution.way(way).to)
        };
        (value.term(), way.filter(changes))
    }

    /// What a term is made of.
    fn inputs(&self, (term, way): (TermId, Option<usize>)) -> Vec<(Slice, Option<usize>)> {
        let (execution, terms) = (self.execution, self.execution.terms());
        match (terms.get(term).head, way) {
            (Head::Phi(phi), Some(way)) => vec![(execution.argument(way, phi), None)],
            (Head::Choice(index), _) => {
                let defined = Some(execution.chosen_of(index)).filter(|&of| !terms.is_weak(of));
                defined
                    .or(self.choices.get(&term).copied())
                    .map(|it| (it, None))
                    .into_iter()
                    .collect()
            }
            // One of several results is a function of the inputs of them all.
            (Head::Select(_), _) => self.inputs(self.key(terms.inputs(term)[0], way)),
            _ => terms.inputs(term).iter().map(|&input| (input, way)).collect(),
        }
    }

    fn known(&self, value: Slice, way: Option<usize>) -> Option<Encoded> {
        let Encoded { bits, undefined } = self.encoded.get(&self.key(value, way))?;
        let part = |all: &BV| part_of(all, value.lo(), value.len());
        Some(Encoded { bits: part(bits), undefined: undefined.as_ref().map(part) })
    }

    pub(super) fn value(&mut self, value: Slice, way: Option<usize>) -> Encoded {
        let mut pending = vec![self.key(value, way)];
        while let Some(&key) = pending.last() {
            let inputs = self.inputs(key);
            let missing = inputs.iter().map(|&(input, way)| self.key(input, way));
            let waiting = pending.len();
            pending.extend(missing.filter(|input| !self.encoded.contains_key(input)));
            if pending.len() == waiting
                && pending.pop().is_some()
                && !self.encoded.contains_key(&key)
            {
                let inputs: Vec<_> =
                    inputs.iter().filter_map(|&(it, way)| self.known(it, way)).collect();
                let encoded = self.term(key.0, &inputs);
                self.encoded.insert(key, encoded);
            }
        }
        self.known(value, way).expect("the value has just been encoded")
    }

    fn term(&mut self, term: TermId, inputs: &[Encoded]) -> Encoded {
        let terms = self.execution.terms();
        let (own, all) =
            (terms.whole(term), inputs.iter().map(|it| it.bits.clone()).collect::<Vec<_>>());
        let (width, is_weak) = (own.len(), terms.is_weak(own));
        let masks = || inputs.iter().map(Encoded::mask).collect::<Vec<_>>();
        let extended = |it: &BV| {
            if it.get_size() < width { it.zero_ext(width - it.get_size()) } else { it.clone() }
        };
        let (bits, undefined) = match (terms.head(own), inputs) {
            (Head::Undefined, _) => (zeros(width), Some(zeros(width).bvnot())),
            _ if let Some(bits) = terms.bits(own) => (numeral(bits), None),
            (Head::Phi(_) | Head::Choice(_), [only]) => return only.clone(),
            (Head::Concat, _) => (joined(&all), is_weak.then(|| joined(&masks()))),
            (Head::Repeat, [bit]) => {
                (bit.bits.sign_ext(width - 1), is_weak.then(|| bit.mask().sign_ext(width - 1)))
            }
            (Head::Moved, [_, from]) => {
                let moved = self
                    .stays(&from.bits)
                    .ite(&from.bits, &uninterpreted("moved".into(), &all, width));
                (
                    moved,
                    is_weak.then(|| from.is_defined().ite(&zeros(width), &zeros(width).bvnot())),
                )
            }
            (Head::Sum, _) => (
                all[1..]
                    .chunks(2)
                    .fold(all[0].clone(), |sum, row| sum.bvadd(row[0].bvmul(extended(&row[1])))),
                None,
            ),
            (Head::Xor, _) => {
                (all[1..].iter().fold(all[0].clone(), |xor, next| xor.bvxor(next)), None)
            }
            (Head::Apply(operation), _) => (self.applied(operation, 0, all, width), None),
            (Head::Select(index), _)
                if let Head::Apply(operation) = terms.head(terms.inputs(term)[0]) =>
            {
                (self.applied(operation, index, all, width), None)
            }
            (head, _) => {
                self.phis.extend(matches!(head, Head::Phi(_)).then_some(term));
                let free = |prefix| BV::new_const(format!("{prefix}{}", term.index()), width);
                (free("atom"), is_weak.then(|| free("undefined")))
            }
        };
        Encoded { bits, undefined }
    }

    fn applied(
        &mut self,
        operation: Operation,
        result: u32,
        mut inputs: Vec<BV>,
        width: u32,
    ) -> BV {
        let pair = self.execution.pair();
        if let (&Meaning::Known(known), Operations::Interpreted) =
            (pair.meaning(operation), self.operations)
        {
            let is_too_wide =
                matches!(known, Known::Mul | Known::Smul | Known::Umul) && width > WIDEST_PRODUCT;
            self.is_inexact |= is_too_wide;
            if let Some(bits) = (!is_too_wide).then(|| meaning(known, &inputs, width)).flatten() {
                return bits;
            }
        }
        if let Some((a, b)) =
            pair.commuting_inputs(operation).filter(|_| self.operations != Operations::Functions)
        {
            let is_sorted = inputs[a].bvule(&inputs[b]);
            (inputs[a], inputs[b]) =
                (is_sorted.ite(&inputs[a], &inputs[b]), is_sorted.ite(&inputs[b], &inputs[a]));
        }
        uninterpreted(format!("op{}_{result}", operation.index()), &inputs, width)
    }
}
