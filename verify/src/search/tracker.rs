//! The bit tracker: finds, going forward, which bits of the phis are constant or equal to others.
//!
//! It starts as if no loop changed anything, and sweeps the joins in order until what comes round
//! each loop is what the last sweep took it to be. A phi's bits that have the same argument on
//! every edge are that argument, and two bits with the same arguments are each other.

use crate::kernel::{Execution, Goal, Head, Layout, NodeId, Rewriter, Slice, TermId, Terms};
use crate::transfer::Bit;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) type Definitions = FxHashMap<TermId, Slice>;

/// The phis and the choices that `goals` depend on, in the order of their nodes.
pub(crate) fn atoms_behind(
    execution: &Execution,
    goals: impl Iterator<Item = Goal>,
) -> Vec<TermId> {
    let terms = execution.terms();
    let mut pending: Vec<Slice> = goals.flat_map(Goal::values).collect();
    let (mut is_met, mut atoms) = (vec![false; terms.count()], Vec::new());
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_met[value.term().index()], true) {
            continue;
        }
        match (terms.head(value), terms.scope(value).join()) {
            (Head::Phi(phi), Some(join)) => {
                pending.extend(execution.ways(join).map(|way| execution.argument(way, phi)))
            }
            (Head::Choice(index), _) => pending.push(execution.chosen_of(index)),
            _ => {
                pending.extend(terms.inputs(value.term()));
                continue;
            }
        }
        atoms.push(value.term());
    }
    atoms.sort_unstable();
    atoms
}

/// Says whether a way out of a node that is reached can be taken, given the definitions so far.
pub(crate) type Feasible<'f> = &'f dyn Fn(&mut Rewriter, usize) -> bool;

struct Phi {
    term: TermId,
    index: u32,
    join: NodeId,
    /// Whether it has changed for so long that its high bits are no longer taken to be constant.
    is_widened: bool,
}

#[derive(Default)]
pub(crate) struct Tracked {
    pub(crate) definitions: Definitions,
    pub(crate) unreached: FxHashSet<NodeId>,
}

/// Definitions for the defined phis among `atoms`, unless they take too long to settle. A counter
/// loses one known bit in each sweep, so a phi that changes after `widening_delay` of them is widened.
/// Only without `conditions` does every path count, as it must for a proof.
pub(crate) fn track(
    execution: &mut Execution,
    choices: &FxHashMap<TermId, Slice>,
    atoms: &[TermId],
    widening_delay: usize,
    conditions: Option<(&Layout, Feasible)>,
) -> Option<Tracked> {
    let is_feasible = conditions.map(|(_, is_feasible)| is_feasible);
    let terms = execution.terms();
    let phis = atoms.iter().filter_map(|&term| match terms.get(term).head {
        Head::Phi(index) if !terms.is_weak(terms.whole(term)) => {
            Some(Phi { term, index, join: terms.get(term).scope.join()?, is_widened: false })
        }
        _ => None,
    });
    let mut phis: Vec<Phi> = phis.collect();
    let mut joins: Vec<NodeId> = match conditions {
        Some((layout, _)) => (1..layout.nodes.len()).map(NodeId::new).collect(),
        None => phis.iter().map(|phi| phi.join).collect(),
    };
    joins.dedup();
    let mut budget = (1 << 24) + 1024 * terms.count();
    // For each way back that the last sweep took, the arguments that came on it.
    let (mut tracked, mut round_loops) =
        (Tracked::default(), FxHashMap::<usize, Vec<Slice>>::default());
    for sweep in 0.. {
        let mut rewriter = Rewriter::new(execution, choices, true).ok()?;
        let mut ways_back = Vec::new();
        tracked.unreached.clear();
        let mut arguments_on = |rewriter: &mut Rewriter,
                                unreached: &FxHashSet<NodeId>,
                                way,
                                phis: &[Phi]| {
            let is_taken = !unreached.contains(&rewriter.execution.way(way).from)
                && is_feasible.is_none_or(|it| it(rewriter, way));
            budget = budget.saturating_sub(1 + 96 * phis.len());
            is_taken.then(|| {
                phis.iter()
                    .map(|phi| rewriter.value(rewriter.execution.argument(way, phi.index), None))
                    .collect::<Vec<_>>()
            })
        };
        for &join in &joins {
            let own = phis.partition_point(|phi| phi.join < join)
                ..phis.partition_point(|phi| phi.join <= join);
            let mut arguments = Vec::new();
            for way in rewriter.execution.ways(join) {
                let is_back = rewriter.execution.way(way).from >= join;
                ways_back.extend(is_back.then(|| (way, own.clone())));
                arguments.extend(match is_back {
                    true => round_loops.get(&way).cloned(),
                    false => {
                        arguments_on(&mut rewriter, &tracked.unreached, way, &phis[own.clone()])
                    }
                });
            }
            tracked.unreached.extend(arguments.is_empty().then_some(join));
            let mut meet = Meet::default();
            for (index, phi) in phis[own].iter_mut().enumerate() {
                let column: Vec<Slice> = arguments.iter().map(|on_way| on_way[index]).collect();
                let value = meet.of(rewriter.execution, phi, &column);
                phi.is_widened |= tracked.definitions.insert(phi.term, value) != Some(value)
                    && sweep >= widening_delay;
                rewriter.define(phi.term, value).ok()?;
            }
        }
        let now = ways_back.into_iter().filter_map(|(way, own)| {
            Some((way, arguments_on(&mut rewriter, &tracked.unreached, way, &phis[own])?))
        });
        let now = now.collect();
        if std::mem::replace(&mut round_loops, now) == round_loops {
            break;
        }
        budget = budget.checked_sub(1 + 16 * rewriter.rewritten_count())?;
    }
    tracked.definitions.retain(|&phi, value| *value != execution.terms().whole(phi));
    Some(tracked)
}

/// Sorts the bits of one join's phis into classes that have the same argument on every edge.
#[derive(Default)]
struct Meet {
    /// The class of the bits that were in a class until an edge gave them a bit.
    classes: FxHashMap<(usize, Bit), usize>,
    /// The first bit of each class. A widened bit goes only with those at its own position.
    firsts: FxHashMap<(usize, Option<usize>), Bit>,
}

impl Meet {
    fn of(&mut self, execution: &mut Execution, phi: &Phi, arguments: &[Slice]) -> Slice {
        let (terms, own) = (execution.terms(), execution.terms().whole(phi.term));
        let is_known = |terms: &Terms, value| terms.encloses(terms.scope(value), terms.scope(own));
        let Some(&first) = arguments.first() else { return own };
        if arguments.iter().all(|&argument| argument == first) && is_known(terms, first) {
            return first;
        }
        let mut columns: Vec<_> =
            terms.spell(first).into_iter().map(|bit| (0, Some(bit))).collect();
        for &argument in arguments {
            for ((class, common), bit) in columns.iter_mut().zip(terms.spell(argument)) {
                let next = self.classes.len() + 1;
                *class = *self.classes.entry((*class, bit)).or_insert(next);
                *common = common.filter(|&common| common == bit);
            }
        }
        let (mut has_varied, mut own_classes) = (false, FxHashSet::default());
        let bits = columns.into_iter().zip(terms.spell(own)).enumerate().map(
            |(position, ((class, common), own))| {
                let is_doubted = phi.is_widened && has_varied;
                match common
                    .filter(|bit| Slice::of_bit(*bit).map_or(!is_doubted, |it| is_known(terms, it)))
                {
                    Some(common) => common,
                    None => {
                        has_varied = true;
                        let is_repeat = !own_classes.insert(class) || common.is_some();
                        *self
                            .firsts
                            .entry((class, (is_doubted && is_repeat).then_some(position)))
                            .or_insert(own)
                    }
                }
            },
        );
        let bits: Vec<Bit> = bits.collect();
        execution.spelt(&bits, own)
    }
}

impl Goal {
    pub(crate) fn values(self) -> [Slice; 2] {
        match self {
            Self::Refines(left, right) => [left, right],
            Self::Stays(value) => [value, value],
            Self::Reference { epoch, value, .. } => [epoch, value],
        }
    }
}
