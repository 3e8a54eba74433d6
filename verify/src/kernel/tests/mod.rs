//! The kernel against the interpreter, on random pairs: with the search's own certificates, and with
//! an adversary's. `KERNEL_PAIRS` sets how many pairs each test takes.

mod lanes;
mod normal_forms;
mod programs;
mod refusals;

use super::{
    Argument, Certificate, Execution, Goal, Layout, NodeId, Rewriter, Slice, Slot, TermId, execute,
};
use crate::pair::{Outcome, Pair};
use crate::search::{Method, Search};
use crate::{Bits, Verdict};
use programs::{Dice, random_pair};

fn seeds(usually: u64) -> std::ops::Range<u64> {
    0..std::env::var("KERNEL_PAIRS").map_or(usually, |count| count.parse().unwrap())
}

fn is_seen_wrong(pair: &Pair, seed: u64) -> bool {
    pair.survey(seed, 24).is_some()
}

/// Argues for all that it can.
fn finished(mut search: Search<'_>) -> Search<'_> {
    for method in [Method::Congruence, Method::Arithmetic, Method::QUICK_TRACKING, Method::Defaults]
    {
        search.advance(method, None);
    }
    search
}

#[test]
fn no_run_contradicts_a_proof_and_few_pairs_are_undecided() {
    let (mut proved, mut wrong, mut unknown) = (0, 0, 0);
    for seed in seeds(3000) {
        let pair = random_pair(seed);
        match pair.check() {
            Outcome::Proved(_) => {
                assert!(!is_seen_wrong(&pair, seed), "pair {seed}: {:?}", pair.survey(seed, 24));
                proved += 1;
            }
            Outcome::Wrong(_) => wrong += 1,
            Outcome::Unknown { reason, .. } => {
                assert!(
                    !reason.contains("bug") || reason.contains("stands still"),
                    "pair {seed}: {reason}"
                );
                unknown += 1;
            }
        }
    }
    let all = proved + wrong + unknown;
    println!("{proved} proved, {wrong} wrong, {unknown} unknown");
    assert!(3 * proved > all && 4 * wrong > all && 12 * unknown < all);
}

fn damage_layout(layout: &mut Layout, dice: &mut Dice) {
    let (count, index) = (layout.nodes.len(), dice.below(layout.nodes.len()));
    let (other, side) = (NodeId::new(dice.below(count + 1)), dice.below(2));
    let nudge = |number: &mut u32, dice: &mut Dice| {
        *number = number.wrapping_add([1, u32::MAX, 2][dice.below(3)])
    };
    let node = &mut layout.nodes[index];
    match dice.below(14) {
        0 => node.dominator = other,
        1 => node.phis.start = node.phis.end,
        2 => nudge(&mut node.phis.end, dice),
        3 => nudge(&mut node.successors.end, dice),
        4 => nudge(&mut node.stretches[side].start, dice),
        5 => nudge(&mut node.stretches[side].end, dice),
        6 => layout.nodes.iter_mut().for_each(|node| node.rank = dice.below(3) as u32),
        7 => drop(
            layout
                .orders
                .insert(NodeId::new(index), (0..4).map(|_| dice.below(3) as u32).collect()),
        ),
        8 | 9 => {
            let edge = dice.below(layout.successors.len());
            let to = if dice.below(4) == 0 { NodeId::NONE } else { other };
            layout.successors.get_mut(edge).into_iter().for_each(|it| *it = to);
        }
        10 => {
            let phi = dice.below(layout.phis.len());
            layout.phis.get_mut(phi).into_iter().for_each(|it| *it = Slot::new(dice.below(20)));
        }
        kind => {
            // One slot loses its phis, at one node or at all, and perhaps is no longer merged.
            let (lost, old) = (dice.pick(&layout.merged), std::mem::take(&mut layout.phis));
            for (id, node) in layout.nodes.iter_mut().enumerate() {
                let (start, own) = (
                    layout.phis.len() as u32,
                    old.get(node.phis.start as usize..node.phis.end as usize),
                );
                layout.phis.extend(
                    own.into_iter()
                        .flatten()
                        .filter(|&&it| Some(it) != lost || kind == 11 && id != index),
                );
                node.phis = start..layout.phis.len() as u32;
            }
            layout.merged.retain(|&it| Some(it) != lost || kind != 13);
        }
    }
}

/// The search makes the most of whatever a damaged layout lets it believe.
#[test]
fn no_damaged_layout_gets_a_wrong_pair_past_the_kernel() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in seeds(1500) {
        let (pair, dice) = (random_pair(seed), &mut Dice(seed));
        let Ok(Search { layout: sound, .. }) = Search::new(&pair) else { continue };
        let is_wrong = matches!(pair.check(), Outcome::Wrong(_));
        for _ in 0..if is_wrong { 40 } else { 4 } {
            let mut layout = sound.clone();
            (0..1 + dice.below(2)).for_each(|_| damage_layout(&mut layout, dice));
            let Ok(execution) = execute(&pair, &layout) else {
                refused += 1;
                continue;
            };
            let is_proved = finished(Search::of(layout, execution)).finish(None).is_ok();
            assert!(!(is_proved && is_wrong), "pair {seed}");
            accepted += usize::from(is_proved);
        }
    }
    assert!(refused > 5000 && accepted > 100, "{refused} refused, {accepted} accepted");
}

/// Some value of `len` bits, from anywhere in the execution.
fn any_value(execution: &mut Execution, len: u32, dice: &mut Dice) -> Slice {
    let whole = execution.terms().whole(TermId::new(dice.below(execution.terms().count())));
    match whole.len().checked_sub(len) {
        Some(spare) => execution.slice(whole, dice.below(2) as u32 * spare.min(4), len),
        None => execution.constant(Bits::from_u64(len, dice.below(2) as u64)),
    }
}

/// Claims whatever stands between the certificate and a proof, with no regard for its truth.
fn bluff(execution: &mut Execution, certificate: &mut Certificate, dice: &mut Dice) {
    let goals: Vec<Goal> = execution.obligations(&certificate.choices).map(|it| it.goal).collect();
    let (last, interpreted) = (certificate.arguments.len() as u8, dice.below(2) == 0);
    certificate.argued_by.resize(goals.len(), last);
    certificate.argued_by.iter_mut().for_each(|it| *it = last.min(*it));
    let mut argument = Argument {
        interpreted,
        ..dice.pick(&Vec::from_iter(&certificate.arguments)).cloned().unwrap_or_default()
    };
    let Ok(mut rewriter) = Rewriter::new(execution, &certificate.choices, interpreted) else {
        return;
    };
    let mut pending: Vec<Goal> = goals.into_iter().map(|goal| rewriter.goal(goal, None)).collect();
    let (mut chosen, habit) = (Vec::new(), dice.below(6));
    for _ in 0..64 {
        let Some(goal) = pending.pop() else { break };
        let ([left, right], crossed) = (goal.values(), dice.below(4) == 0);
        argument.crossed.extend(crossed.then_some(goal));
        if let Some(premises) = rewriter.decompose(goal, crossed) {
            pending.extend(premises);
            continue;
        }
        match if dice.below(4) == 0 { dice.below(6) } else { habit } {
            0 => drop(argument.definitions.insert(left.term(), right)),
            1 => drop(argument.definitions.insert(right.term(), left)),
            2 => chosen.push((
                left.term(),
                if dice.below(4) == 0 {
                    any_value(rewriter.execution, left.len(), dice)
                } else {
                    right
                },
            )),
            3 if dice.below(4) == 0 => drop(argument.lemmas.insert(goal)),
            _ if argument.facts.contains(&rewriter.as_fact(goal)) => {}
            _ => {
                argument.facts.push(rewriter.as_fact(goal));
                let ways =
                    rewriter.join_of(goal).map_or(0..0, |join| rewriter.execution.ways(join));
                pending.extend(
                    ways.filter(|_| dice.below(4) > 0).map(|way| rewriter.goal(goal, Some(way))),
                );
            }
        }
    }
    certificate.choices.extend(chosen);
    certificate.argued_by.resize(execution.obligations(&certificate.choices).count(), last);
    certificate.arguments.push(argument);
}

fn damage_certificate(execution: &mut Execution, certificate: &mut Certificate, dice: &mut Dice) {
    let index = dice.below(certificate.arguments.len());
    let Some(argument) = certificate.arguments.get_mut(index) else { return };
    let (fact, phi) =
        (dice.below(argument.facts.len()), TermId::new(dice.below(execution.terms().count())));
    let value = any_value(execution, execution.terms().whole(phi).len(), dice);
    match (dice.below(7), argument.facts.get_mut(fact)) {
        (0, Some(_)) => drop(argument.facts.remove(fact)),
        (1, Some(Goal::Refines(left, right))) => *right = any_value(execution, left.len(), dice),
        (2, Some(Goal::Refines(left, right))) => std::mem::swap(left, right),
        (3, _) => drop(argument.definitions.insert(phi, value)),
        (4, _) => drop(certificate.choices.insert(phi, value)),
        (5, _) => drop(certificate.argued_by.pop()),
        _ => argument.interpreted ^= true,
    }
}

#[test]
fn no_damaged_certificate_gets_a_wrong_pair_past_the_kernel() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in seeds(1500) {
        let (pair, dice) = (random_pair(seed), &mut Dice(seed));
        let Ok(search) = Search::new(&pair) else { continue };
        let Search { mut execution, certificate: honest, .. } = finished(search);
        let is_wrong = matches!(pair.check(), Outcome::Wrong(_));
        for round in 0..if is_wrong { 40 } else { 4 } {
            let mut certificate = honest.clone();
            (0..1 + round % 2)
                .filter(|_| is_wrong)
                .for_each(|_| bluff(&mut execution, &mut certificate, dice));
            (0..round % 3).for_each(|_| damage_certificate(&mut execution, &mut certificate, dice));
            let is_proved = execution.check(&certificate, None).is_ok();
            assert!(!(is_proved && is_wrong), "pair {seed}: {certificate:?}");
            *if is_proved { &mut accepted } else { &mut refused } += 1;
        }
    }
    assert!(refused > 5000 && accepted > 1000, "{refused} refused, {accepted} accepted");
}

#[test]
fn a_pair_that_is_written_as_dumps_is_never_judged_the_other_way() {
    let mut alike = 0;
    for seed in seeds(500) {
        let pair = random_pair(seed);
        let Some(text) = pair.to_text("f", &|_, origin| Some(format!("{origin:?}"))) else {
            continue;
        };
        let file = crate::parse_pairs(&text, None).unwrap();
        let dumps = file.functions[0].as_ref().unwrap_or_else(|error| panic!("{error}\n{text}"));
        match (pair.check(), dumps.check(&file.target).unwrap().verdict) {
            (Outcome::Proved(_), Verdict::Proved(_)) | (Outcome::Wrong(_), Verdict::Wrong(_)) => {
                alike += 1
            }
            (Outcome::Unknown { .. }, _) | (_, Verdict::Unknown(_)) => {}
            (flat, written) => panic!("pair {seed}: {flat:?}, but {written:?}\n{text}"),
        }
    }
    assert!(alike > 350, "only {alike} were judged alike");
}
