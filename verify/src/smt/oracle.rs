//! Z3 as the solver of the equations that the kernel's rules cannot decide.

use super::encoder::{Encoder, Operations};
use super::solver::{Answer, Solver, afresh};
use crate::kernel::{self, Execution, Goal, Head, Proof, Refusal, Slice};
use crate::pair::Meaning;
use crate::search::{Method, Search};
use rustc_hash::{FxHashMap, FxHashSet};

const STEPS: u32 = 2_000_000;
/// How many queries may time out for one pair, and how many there may be.
const MOST_TIME_OUTS: u32 = 3;
const MOST_QUERIES: usize = 1000;
/// An equation with more terms than this is not asked.
const MOST_TERMS: usize = 20_000;

struct Oracle {
    solver: Solver,
    /// The kernel asks again what the search has asked.
    answers: FxHashMap<(Slice, Slice), bool>,
}

/// Whether an equation is small enough to ask, and has anything that Z3 knows more of than we do.
fn is_worth_asking(execution: &Execution, sides: [Slice; 2]) -> bool {
    let (terms, mut pending, mut met) = (execution.terms(), sides.to_vec(), FxHashSet::default());
    let mut computes = false;
    while let Some(value) = pending.pop().filter(|_| met.len() <= MOST_TERMS) {
        computes |= match terms.head(value) {
            Head::Apply(operation) => {
                matches!(execution.pair().meaning(operation), Meaning::Known(_))
            }
            head => matches!(head, Head::Sum | Head::Xor),
        };
        pending.extend(if met.insert(value.term()) { terms.inputs(value.term()) } else { &[] });
    }
    computes && met.len() <= MOST_TERMS
}

impl kernel::Solver for Oracle {
    fn are_equal(&mut self, execution: &Execution, left: Slice, right: Slice) -> bool {
        if let Some(&answer) = self.answers.get(&(left, right)) {
            return answer;
        }
        if self.answers.len() >= MOST_QUERIES || !is_worth_asking(execution, [left, right]) {
            return false;
        }
        let choices = FxHashMap::default();
        let holds = Encoder::new(execution, &choices, Operations::Interpreted)
            .goal(Goal::Refines(left, right), None);
        let answer = holds
            .is_some_and(|holds| matches!(self.solver.ask(&[holds.not()]), Answer::Impossible));
        self.answers.insert((left, right), answer);
        answer
    }
}

/// What the kernel says of the certificate that Z3 completes, or else why it completes none.
pub(crate) fn prove<'p>(
    search: &mut Search<'p>,
) -> Result<Result<Proof<'p>, Refusal>, &'static str> {
    afresh(|| {
        let mut oracle =
            Oracle { solver: Solver::new(STEPS, MOST_TIME_OUTS), answers: FxHashMap::default() };
        search.advance(Method::Solver, Some(&mut oracle));
        match search.is_done() {
            true => Ok(search.finish(Some(&mut oracle))),
            false if oracle.solver.has_given_up() => Err("Z3 timed out"),
            false => Err("Z3 found neither a proof nor such a run"),
        }
    })
}
