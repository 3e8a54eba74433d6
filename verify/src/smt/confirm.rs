//! Has Z3 check a certificate again, by induction over the graph.
//!
//! The facts and definitions of the certificate are the invariant. One query shows that it holds on
//! entry, and one for each block shows that, from it, the block's obligations hold and its edges
//! keep it. The kernel's rules and normal forms are not trusted here, but its execution is. Claims
//! about references are left out.

use super::encoder::{Encoder, Operations};
use super::solver::{Answer, Solver, afresh};
use crate::judges::listing::judge;
use crate::kernel::{Goal, Head, NodeId, Scope, TermId, Terms};
use crate::pair::{Kind, Side};
use crate::search::Search;
use crate::{Error, Function, Judge, Target, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};
use z3::ast::Bool;

const STEPS: u32 = 40_000_000;

/// A verdict whose proof, if it has one, Z3 has checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Confirmation {
    /// As from [`check`](crate::check), but `unknown` if Z3 did not confirm the proof.
    pub verdict: Verdict,
    /// How many queries confirmed it. A proof that Z3 itself found needs none.
    pub queries: usize,
    /// Those queries in SMT-LIB, if they were asked for. A solver must answer `unsat` to each.
    pub script: Option<String>,
}

/// Judges a listing, and then has Z3 confirm a proof independently.
pub fn confirm(
    target: &Target,
    listing: &Function,
    with_script: bool,
) -> Result<Confirmation, Error> {
    let mut induction = Induction { queries: 0, script: with_script.then(String::new) };
    let verdict = judge(target, None, listing, 0, |verdict, trial, runs| {
        let (Verdict::Proved(Judge::Checker | Judge::Tracker), Some(search)) =
            (&verdict, &trial.search)
        else {
            return verdict;
        };
        if search.execution.pair().lanes.is_some() {
            return Verdict::Unknown("Z3 is not asked to confirm a proof about lanes".into());
        }
        let program = search.execution.pair().program(Side::After);
        let blocks = search
            .layout
            .nodes
            .iter()
            .map(|node| runs.site(program.origin(node.stretches[1].start)).block);
        let labels: Vec<&str> = blocks.map(|block| &*listing[block].label).collect();
        afresh(|| induction.of(search, &listing.name, &labels))
            .map_or_else(Verdict::Unknown, |()| verdict)
    })?;
    Ok(Confirmation { verdict, queries: induction.queries, script: induction.script })
}

/// The facts and definitions of a certificate.
#[derive(Default)]
struct Invariant {
    by_join: FxHashMap<NodeId, Vec<Goal>>,
    by_phi: FxHashMap<TermId, Vec<(Goal, NodeId)>>,
}

impl Invariant {
    fn add(&mut self, terms: &Terms, fact: Goal) {
        let Some(join) = terms.common_scope(&fact.values()).join() else { return };
        self.by_join.entry(join).or_default().push(fact);
        let (mut pending, mut met) = (fact.values().to_vec(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            if terms.scope(value) == Scope::phis(join) && met.insert(value.term()) {
                pending.extend(terms.inputs(value.term()));
                if let Head::Phi(_) = terms.head(value) {
                    self.by_phi.entry(value.term()).or_default().push((fact, join));
                }
            }
        }
    }

    /// The facts that hold in `node`, and that bear on the phis that have been encoded.
    fn assumptions(&self, encoder: &mut Encoder, terms: &Terms, node: NodeId) -> Vec<Bool> {
        let (mut assumptions, mut met) = (Vec::new(), FxHashSet::default());
        for index in 0.. {
            let Some(phi) = encoder.phis.get(index) else { break };
            for &(fact, join) in self.by_phi.get(phi).into_iter().flatten() {
                if terms.encloses(Scope::phis(join), Scope::body(node)) && met.insert(fact) {
                    assumptions.extend(encoder.goal(fact, None));
                }
            }
        }
        assumptions
    }
}

struct Induction {
    queries: usize,
    script: Option<String>,
}

impl Induction {
    /// `labels` has that of each node's block.
    fn of(&mut self, search: &Search, name: &str, labels: &[&str]) -> Result<(), String> {
        let Search { layout, execution, certificate, .. } = search;
        let (terms, arguments, mut invariant) =
            (execution.terms(), &certificate.arguments, Invariant::default());
        for argument in arguments {
            let equations =
                argument.definitions.iter().map(|(&phi, &it)| Goal::Refines(terms.whole(phi), it));
            equations
                .chain(argument.facts.iter().copied())
                .for_each(|fact| invariant.add(terms, fact));
        }
        let operations = match arguments.iter().any(|it| it.interpreted) {
            true => Operations::Interpreted,
            false if arguments.iter().any(|it| !it.crossed.is_empty()) => Operations::Commuting,
            false => Operations::Functions,
        };
        // The code on an edge is a node of its own, which has no phis and goes with its block.
        let program = execution.pair().program(Side::After);
        let is_edge = |node: NodeId| {
            node != NodeId::ENTRY
                && program.kind(layout.nodes[node.index()].stretches[1].end - 1) == Kind::Goto
        };
        let block_of =
            |node: NodeId| if is_edge(node) { layout.nodes[node.index()].dominator } else { node };
        let (nodes, mut goals) =
            ((0..layout.nodes.len()).map(NodeId::new), vec![Vec::new(); layout.nodes.len()]);
        for obligation in execution.obligations(&certificate.choices) {
            goals[block_of(obligation.node).index()].push((obligation.goal, None));
        }
        for (join, way) in
            nodes.clone().flat_map(|join| execution.ways(join).map(move |way| (join, way)))
        {
            let facts = invariant.by_join.get(&join).into_iter().flatten();
            goals[block_of(execution.way(way).from).index()]
                .extend(facts.map(|&fact| (fact, Some(way))));
        }

        let mut solver = Solver::new(STEPS, 1);
        for node in nodes.filter(|&node| !is_edge(node)) {
            let mut encoder = Encoder::new(execution, &certificate.choices, operations);
            let goals =
                goals[node.index()].iter().filter_map(|&(goal, way)| encoder.goal(goal, way));
            let all_hold = Bool::and(&goals.collect::<Vec<_>>());
            let mut broken = invariant.assumptions(&mut encoder, terms, node);
            broken.push(all_hold.not());
            let place = if node == NodeId::ENTRY {
                "the entry".to_owned()
            } else {
                format!("block `{}`", labels[node.index()])
            };
            if let Some(script) = &mut self.script {
                let (name, query) = (name.escape_debug(), solver.script(&broken));
                *script += &format!(
                    "; {name}: {place} and its edges keep the invariant\n{query}(reset)\n\n"
                );
            }
            match solver.ask(&broken) {
                Answer::Impossible => self.queries += 1,
                Answer::TimedOut => {
                    return Err(format!(
                        "Z3 timed out before it had confirmed the proof at {place}"
                    ));
                }
                Answer::Possible(_) if encoder.is_inexact => {
                    return Err(format!(
                        "a product is too wide for Z3 to confirm the proof at {place}"
                    ));
                }
                Answer::Possible(_) => {
                    return Err(format!(
                        "Z3 refutes the proof at {place}, which is a bug in regproof"
                    ));
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Bits;

    /// Calls `test` with the finished search of each right listing of a labelled file.
    fn each_proof(text: &str, mut test: impl FnMut(&mut Search)) {
        let file = crate::parse(text).unwrap();
        for listing in file.functions.iter().filter(|listing| listing.name.ends_with("_ok")) {
            let verdict = judge(&file.target, None, listing, 0, |verdict, trial, _| {
                let is_ours = matches!(verdict, Verdict::Proved(Judge::Checker | Judge::Tracker));
                trial.search.iter_mut().filter(|_| is_ours).for_each(&mut test);
                verdict
            });
            assert!(verdict.unwrap().is_proved());
        }
    }

    fn is_refuted(search: &Search) -> bool {
        let outcome = Induction { queries: 0, script: None }.of(
            search,
            "",
            &vec![""; search.layout.nodes.len()],
        );
        outcome.is_err_and(|reason| reason.contains("refutes"))
    }

    #[test]
    fn a_certificate_with_one_fact_falsified_or_left_out_is_refuted() {
        let mut tried = 0;
        each_proof(include_str!("../../tests/cases/flow.rp"), |search| {
            assert!(!is_refuted(search));
            for index in 0..search.certificate.arguments.first().map_or(0, |it| it.facts.len()) {
                let fact = search.certificate.arguments[0].facts.remove(index);
                assert!(is_refuted(search), "without {fact:?}");
                search.certificate.arguments[0].facts.insert(index, fact);
                // Beside the true fact, so that only its falsehood can be the reason.
                let [left, _] = fact.values();
                let junk = search.execution.constant(Bits::from_u64(left.len(), 0x5eed));
                search.certificate.arguments[0].facts.push(Goal::Refines(left, junk));
                assert!(is_refuted(search), "beside {fact:?}");
                search.certificate.arguments[0].facts.pop();
                tried += 1;
            }
        });
        assert!(tried >= 3, "only {tried} facts were falsified");
    }

    #[test]
    fn a_falsified_definition_is_refuted() {
        let text = "target riscv64
            fn low_bits_of_a_product_ok() {
            entry:
              %i:gpr@a0 = imm 4
              jump -> loop
            loop:
              %i@a0 = mul %i@a0, %i@a0
              + a1 = and a0, -4
              br %i@a1 -> loop, done
            done:
              ret
            }";
        let mut tried = 0;
        each_proof(text, |search| {
            assert!(!is_refuted(search));
            let definitions = &mut search.certificate.arguments.last_mut().unwrap().definitions;
            for value in definitions.values_mut() {
                *value = search.execution.constant(Bits::from_u64(value.len(), 4));
                tried += 1;
            }
            assert!(is_refuted(search));
        });
        assert!(tried >= 1);
    }
}
