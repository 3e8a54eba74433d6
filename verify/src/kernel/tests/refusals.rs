//! Certificates that would prove a wrong pair if one check of the kernel's were missing, and that
//! random damage seldom comes upon.

use super::finished;
use crate::kernel::{
    Argument, Certificate, Execution, Goal, Head, Layout, Node, NodeId, Refusal, Rewriter, Scope,
    Slice, Solver, TermId, execute,
};
use crate::pair::{Builder, Label, Outcome, Pair, Place, Side};
use crate::search::Search;
use crate::{Bits, Known};

/// Both programs from one description, with an argument and two variables of eight bits.
fn pair(program: impl Fn(&mut Builder, bool, [Place; 3], [Label; 2])) -> Pair {
    let mut pair = Builder::new();
    let (places, labels) =
        ([pair.argument(8), pair.variable(8), pair.variable(8)], [pair.label(), pair.label()]);
    for side in [Side::Before, Side::After] {
        pair.switch_to(side);
        program(&mut pair, side == Side::After, places, labels);
    }
    pair.finish().unwrap()
}

fn effect(pair: &mut Builder, results: &[Place], inputs: &[Place]) {
    let operation = pair.effect("effect");
    pair.event(operation, results, inputs);
}

fn branch(pair: &mut Builder, inputs: &[Place], successors: &[Label]) {
    let operation = pair.effect("branch");
    pair.branch(operation, inputs, successors);
}

/// The values with such a head, oldest first.
fn values(execution: &Execution, is_wanted: impl Fn(Head) -> bool) -> Vec<Slice> {
    let all = (0..execution.terms().count()).map(|it| execution.terms().whole(TermId::new(it)));
    all.filter(|&it| is_wanted(execution.terms().head(it))).collect()
}

fn first_goal(execution: &Execution) -> Goal {
    execution.obligations(&Default::default()).next().unwrap().goal
}

fn refusal(execution: &mut Execution, choices: &[(TermId, Slice)], argument: Argument) -> Refusal {
    let (choices, argued_by) = (choices.iter().copied().collect(), vec![0; 8]);
    execution
        .check(&Certificate { choices, arguments: vec![argument], argued_by }, None)
        .err()
        .unwrap()
}

#[test]
fn a_silent_loop_is_no_way_to_do_nothing() {
    for spinner in [false, true] {
        let pair = pair(|pair, is_after, _, [spin, _]| {
            if is_after == spinner {
                pair.start(spin);
                pair.goto(spin);
            } else {
                branch(pair, &[], &[]);
            }
        });
        assert!(!matches!(pair.check(), Outcome::Proved(_)));
    }
}

#[test]
fn a_choice_made_once_cannot_follow_a_value_round_a_loop() {
    let pair = pair(|pair, is_after, [_, x, y], [again, done]| {
        let f = pair.pure("f");
        [x].into_iter().filter(|_| !is_after).for_each(|x| pair.apply(f, &[y], &[x]));
        pair.start(again);
        effect(pair, &[x], &[]);
        [x].into_iter().filter(|_| is_after).for_each(|x| pair.apply(f, &[y], &[x]));
        branch(pair, &[y], &[again, done]);
        pair.start(done);
        branch(pair, &[], &[]);
    });
    assert!(matches!(pair.check(), Outcome::Wrong(_)));
    let execution = &mut Search::new(&pair).ok().unwrap().execution;
    let choice = values(execution, |head| matches!(head, Head::Choice(_)))[0];
    let outcome = values(execution, |head| matches!(head, Head::Outcome(_)))[0];
    assert!(
        refusal(execution, &[(choice.term(), outcome)], Argument::default()).contains("choice")
    );
}

#[test]
fn a_choice_is_defined_and_of_its_own_width_and_no_other_choice() {
    let pair = pair(|pair, is_after, [a, x, y], _| {
        let copy = pair.known(Known::Copy);
        pair.apply(copy, &[y], &[if is_after { a } else { x }]);
        effect(pair, &[], &[y]);
        branch(pair, &[if is_after { x } else { y }], &[]);
    });
    assert!(matches!(pair.check(), Outcome::Wrong(_)));
    let execution = &mut Search::new(&pair).ok().unwrap().execution;
    let choice = values(execution, |head| matches!(head, Head::Choice(_)))[0];
    let narrow = execution.constant(Bits::zero(4));
    for value in [Slice::undefined(8), choice, narrow] {
        assert!(
            refusal(execution, &[(choice.term(), value)], Argument::default()).contains("choice")
        );
    }
}

/// The program after reads, in each round, what the program before had in the last.
fn one_round_late() -> Pair {
    pair(|pair, is_after, [a, x, y], [again, done]| {
        pair.copy(&[x], &[a]);
        pair.start(again);
        pair.copy(&[y], &[x]);
        effect(pair, &[x], &[]);
        branch(pair, &[if is_after { y } else { x }], &[again, done]);
        pair.start(done);
        branch(pair, &[], &[]);
    })
}

#[test]
fn a_fact_or_a_definition_cannot_name_what_its_join_has_yet_to_compute() {
    let pair = one_round_late();
    let execution = &mut Search::new(&pair).ok().unwrap().execution;
    let goal @ Goal::Refines(outcome, phi) = first_goal(execution) else { panic!() };
    assert!(
        refusal(execution, &[], Argument { facts: vec![goal], ..Argument::default() })
            .contains("fact")
    );
    for (term, value) in [(phi, outcome), (outcome, phi)] {
        let definitions = [(term.term(), value)].into_iter().collect();
        assert!(
            refusal(execution, &[], Argument { definitions, ..Argument::default() })
                .contains("definition")
        );
    }
}

#[test]
fn a_value_that_may_be_undefined_is_equal_to_nothing() {
    let pair = pair(|pair, _, [a, x, _], [set, join]| {
        branch(pair, &[], &[set, join]);
        pair.start(set);
        pair.copy(&[x], &[a]);
        pair.start(join);
        branch(pair, &[x], &[]);
    });
    let mut search = finished(Search::new(&pair).ok().unwrap());
    assert!(search.finish(None).is_ok());
    let execution = &mut search.execution;
    let goal @ Goal::Refines(weak, defined) = first_goal(execution) else { panic!() };
    for (term, value) in [(weak, defined), (defined, weak)] {
        let definitions = [(term.term(), value)].into_iter().collect();
        assert!(
            refusal(execution, &[], Argument { definitions, ..Argument::default() })
                .contains("definition")
        );
    }
    let narrow = execution.slice(defined, 0, 4);
    for fact in [Goal::Refines(defined, weak), Goal::Refines(weak, narrow)] {
        assert!(
            refusal(execution, &[], Argument { facts: vec![goal, fact], ..Argument::default() })
                .contains("fact")
        );
    }
    let arguments = vec![Argument { lemmas: [goal].into_iter().collect(), ..Argument::default() }];
    assert!(
        execution
            .check(
                &Certificate { arguments, argued_by: vec![0], ..Certificate::default() },
                Some(&mut Says(true))
            )
            .is_err()
    );
}

struct Says(bool);

impl Solver for Says {
    fn are_equal(&mut self, _: &Execution, _: Slice, _: Slice) -> bool {
        self.0
    }
}

#[test]
fn a_lemma_takes_a_solvers_word_and_the_proof_says_so() {
    let pair = one_round_late();
    let execution = &mut Search::new(&pair).ok().unwrap().execution;
    let argument =
        Argument { lemmas: [first_goal(execution)].into_iter().collect(), ..Argument::default() };
    let certificate =
        Certificate { arguments: vec![argument], argued_by: vec![0], ..Certificate::default() };
    assert!(execution.check(&certificate, None).is_err());
    assert!(execution.check(&certificate, Some(&mut Says(false))).is_err());
    let proof = execution.check(&certificate, Some(&mut Says(true))).unwrap();
    assert_eq!([&pair, &one_round_late()].map(|it| proof.trusts_solver(it)), [Some(true), None]);
}

#[test]
fn a_value_that_breaks_the_invariants_of_terms_is_in_no_scope() {
    let pair = one_round_late();
    let execution = &mut Search::new(&pair).ok().unwrap().execution;
    let Goal::Refines(_, phi) = first_goal(execution) else { panic!() };
    let (constant, entry) = (
        execution.constant(Bits::from_u64(16, 0x0100)),
        values(execution, |head| matches!(head, Head::Entry(_)))[0],
    );
    for forged in [Slice::new(constant.term(), 8, 8), Slice::new(entry.term(), 1, 8)] {
        let definitions = [(phi.term(), forged)].into_iter().collect();
        assert!(
            refusal(execution, &[], Argument { definitions, ..Argument::default() })
                .contains("definition")
        );
    }
}

fn layout_of(pair: &Pair) -> Layout {
    Search::new(pair).ok().unwrap().layout
}

/// Two effects on each side, by their names.
fn effects(names: [[&str; 2]; 2], are_independent: bool) -> Pair {
    pair(|pair, is_after, _, _| {
        pair.independent(move |_, _| are_independent);
        for name in names[usize::from(is_after)] {
            let operation = pair.effect(name);
            pair.event(operation, &[], &[]);
        }
        branch(pair, &[], &[]);
    })
}

#[test]
fn only_independent_events_change_their_order_and_each_has_its_own_partner() {
    let mut layout = layout_of(&effects([["a", "b"]; 2], false));
    let mut is_accepted = |names, are_independent, order: [u32; 2]| {
        layout.orders.insert(NodeId::ENTRY, order.into());
        execute(&effects(names, are_independent), &layout).is_ok()
    };
    assert!(is_accepted([["a", "b"], ["b", "a"]], true, [1, 0]));
    assert!(!is_accepted([["a", "b"], ["b", "a"]], false, [1, 0]));
    assert!(!is_accepted([["a", "a"], ["a", "b"]], true, [0, 0]));
}

#[test]
fn one_program_stands_still_only_while_the_rank_falls() {
    let pair = pair(|pair, is_after, _, [spin, _]| {
        pair.start(spin);
        if is_after { pair.goto(spin) } else { branch(pair, &[], &[]) }
    });
    let stretches = [0..0, 0..pair.program(Side::After).len()];
    let node = Node { stretches, dominator: NodeId::ENTRY, successors: 0..1, phis: 0..0, rank: 0 };
    let mut layout = Layout { nodes: vec![node; 2], ..Layout::default() };
    layout.nodes[0].stretches[1].end -= 1;
    layout.nodes[1].stretches[1].start = layout.nodes[0].stretches[1].end;
    (layout.nodes[0].rank, layout.nodes[1].successors) = (1, 1..2);
    layout.successors = vec![NodeId::new(1); 2];
    assert_eq!(execute(&pair, &layout).err(), Some("a program stands still"));
}

#[test]
fn a_slot_has_one_phi_at_a_join() {
    let pair = one_round_late();
    let mut layout = layout_of(&pair);
    let join = layout.nodes.iter_mut().find(|node| !node.phis.is_empty()).unwrap();
    let (phi, end) = (layout.phis[join.phis.start as usize], layout.phis.len() as u32);
    join.phis = end..end + 2;
    layout.phis.extend([phi; 2]);
    assert_eq!(execute(&pair, &layout).err(), Some("phis are malformed"));
}

#[test]
fn what_a_loop_of_several_nodes_gives_is_not_known_before_it() {
    let pair = pair(|pair, _, [_, x, _], [again, latch]| {
        pair.start(again);
        effect(pair, &[x], &[]);
        branch(pair, &[x], &[latch, latch]);
        pair.start(latch);
        branch(pair, &[], &[again]);
    });
    let execution = &Search::new(&pair).ok().unwrap().execution;
    let outcome = values(execution, |head| matches!(head, Head::Outcome(_)))[0];
    assert!(execution.terms().scope(outcome) != Scope::EVERYWHERE);
}

/// After some joins, the program before reads what one way into each has set, and the program after a sum.
fn set_on_some_paths(joins: usize, is_set_at_first: bool) -> Pair {
    pair(|pair, is_after, [a, x, _], _| {
        [a].into_iter().filter(|_| is_set_at_first).for_each(|a| pair.copy(&[x], &[a]));
        for _ in 0..joins {
            let [set, join] = [pair.label(), pair.label()];
            branch(pair, &[], &[set, join]);
            pair.start(set);
            effect(pair, &[x], &[]);
            pair.start(join);
        }
        let add = pair.known(Known::Add);
        [a].into_iter().filter(|_| is_after).for_each(|a| pair.apply(add, &[x], &[x, a]));
        branch(pair, &[x], &[]);
    })
}

#[test]
fn undefined_bits_reach_through_phis_and_take_no_part_in_arithmetic_or_in_a_reference() {
    for (joins, is_defined) in (1..6).flat_map(|joins| [(joins, false), (joins, true)]) {
        let (pair, choices) = (set_on_some_paths(joins, is_defined), Default::default());
        let execution = &mut Search::new(&pair).ok().unwrap().execution;
        let goal @ Goal::Refines(value, _) = first_goal(execution) else { panic!() };
        let epoch = execution.constant(Bits::zero(8));
        assert_eq!(execution.terms().is_weak(value), !is_defined);
        let mut rewriter = Rewriter::new(execution, &choices, true).unwrap();
        let goal = rewriter.goal(goal, None);
        assert_eq!(rewriter.decompose(goal, false).is_some(), is_defined);
        assert_eq!(rewriter.strengthen(goal, false).is_some(), !is_defined);
        let reference = Goal::Reference { epoch, value, at: NodeId::ENTRY };
        assert_eq!(rewriter.join_of(reference).is_some(), is_defined);
    }
}

#[test]
fn no_rule_takes_a_part_of_a_reference_or_one_bit_of_a_value_for_the_whole() {
    let (pair, choices) = (one_round_late(), Default::default());
    let execution = &mut Search::new(&pair).ok().unwrap().execution;
    let [epoch, from, ..] = values(execution, |head| matches!(head, Head::Entry(_)))[..] else {
        panic!()
    };
    let terms = &mut execution.terms;
    let (moved, bit) = (terms.moved(epoch, from), terms.slice(from, 0, 1));
    let ([part, old_part], repeated) =
        ([moved, from].map(|it| terms.slice(it, 0, 4)), terms.repeat(bit, 8));
    let mut rewriter = Rewriter::new(execution, &choices, false).unwrap();
    assert!(rewriter.decompose(Goal::Stays(part), false).is_none());
    assert!(rewriter.decompose(Goal::Refines(repeated, from), false).is_none());
    let zero = rewriter.execution.constant(Bits::zero(8));
    for goal in [Goal::Refines(repeated, zero), Goal::Refines(Slice::undefined(8), from)] {
        assert!(rewriter.decompose(goal, false).is_some());
    }
    let premises = rewriter.strengthen(Goal::Refines(part, old_part), false).unwrap();
    assert_eq!(premises[..], [Goal::Stays(from), Goal::Refines(old_part, old_part)]);
}

#[test]
fn a_slot_that_is_not_merged_has_no_phi_and_is_read_only_below_its_write() {
    let pair = pair(|pair, _, [_, x, _], [set, join]| {
        branch(pair, &[], &[set, join]);
        pair.start(set);
        effect(pair, &[x], &[]);
        pair.start(join);
        branch(pair, &[x], &[]);
    });
    let mut layout = layout_of(&pair);
    layout.merged.clear();
    assert_eq!(execute(&pair, &layout).err(), Some("phis are malformed"));
    layout.nodes.iter_mut().for_each(|node| node.phis = 0..0);
    assert_eq!(execute(&pair, &layout).err(), Some("a slot that is not merged needs a phi"));
}
