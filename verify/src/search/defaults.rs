//! Chooses for the reads of undefined bits that no equation has settled.
//!
//! An undefined bit is taken to be zero. One that is undefined on some paths only is taken to be
//! what it is on the others, if a value can be found that is provably that.

use super::induction::Induction;
use crate::Bits;
use crate::kernel::{Goal, Head, Slice, TermId};
use crate::transfer::Bit;

/// What `choice` may be taken to give, if it is a choice with undefined bits to choose.
pub(super) fn default_for(induction: &mut Induction, choice: TermId) -> Option<Slice> {
    let execution = &*induction.rewriter.execution;
    let Head::Choice(index) = execution.terms().get(choice).head else { return None };
    let of = Some(execution.chosen_of(index)).filter(|&of| execution.terms().is_weak(of))?;
    let of = induction.rewriter.value(of, None);
    let parts =
        induction.rewriter.terms().parts(of).into_iter().map(|part| stand_in(induction, part));
    let parts = parts.collect::<Option<Vec<Slice>>>()?;
    let execution = &mut *induction.rewriter.execution;
    let bits: Vec<Bit> = parts.iter().flat_map(|&part| execution.terms().spell(part)).collect();
    Some(execution.spelt(&bits, of)).filter(|&value| execution.may_choose(choice, value))
}

/// A defined value that has every bit that `part` defines.
pub(super) fn stand_in(induction: &mut Induction, part: Slice) -> Option<Slice> {
    const MOST_CANDIDATES: usize = 64;
    let execution = &mut *induction.rewriter.execution;
    if !execution.terms().is_weak(part) {
        return Some(part);
    }
    let mut candidates = vec![execution.constant(Bits::zero(part.len()))];
    let mut sources = vec![part];
    for index in 0..MOST_CANDIDATES {
        let Some(&source) = sources.get(index) else { break };
        let terms = execution.terms();
        let (Head::Phi(phi), Some(join)) = (terms.head(source), terms.scope(source).join()) else {
            continue;
        };
        // A join's phis are neighbours among the terms.
        let phis = (source.term().index() - phi as usize..terms.count())
            .map(|it| terms.whole(TermId::new(it)));
        let phis = phis.take_while(|&it| {
            matches!(terms.head(it), Head::Phi(_)) && terms.scope(it) == terms.scope(source)
        });
        let arguments = execution.ways(join).map(|way| execution.argument(way, phi));
        for whole in arguments.chain(phis.filter(|&it| !terms.is_weak(it))).collect::<Vec<_>>() {
            if source.lo() + source.len() <= whole.len() {
                let value = execution.slice(whole, source.lo(), source.len());
                if execution.terms().is_weak(value) { &mut sources } else { &mut candidates }
                    .push(value);
            }
        }
    }
    candidates.into_iter().take(MOST_CANDIDATES).find(|&candidate| {
        let (terms, goal) = (induction.rewriter.terms(), Goal::Refines(part, candidate));
        let is_known = terms.encloses(terms.scope(candidate), terms.scope(part));
        let goal = induction.rewriter.goal(goal, None);
        is_known && induction.attempt(goal).is_ok()
    })
}
