//! Finds registers for an instruction's operands by backtracking, when taking the first that fits
//! leaves one without.
//!
//! The problem is NP-hard once classes overlap, and a bad early choice can cost exponential time.
//! So each search has a budget, and the next starts with the operand that was most often stuck.

use super::demand::{Answer, RegChoice, Request};
use super::place::Busy;
use crate::Refusal;
use crate::allocate::Problem;
use crate::allocate::machine::RegUnits;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

const RESTARTS: usize = 400;

struct Variable {
    request: usize,
    choices: Vec<(RegChoice, RegUnits)>,
    /// How often it has been left with no choice.
    stuck: usize,
}

impl Variable {
    fn sort_by_address(&mut self) {
        self.choices.sort_by_key(|(_, units)| units.units().next());
    }
}

/// Answers the requests that have no answer yet.
pub(super) fn search(
    problem: &Problem,
    requests: &mut [Request],
    busy: &mut Busy,
) -> Result<(), Refusal> {
    // Inputs that ask the same of one vreg are one variable. A late one can serve the others.
    let mut open: Vec<_> =
        (0..requests.len()).filter(|&it| requests[it].answer.is_none()).collect();
    open.sort_by_key(|&index| !requests[index].late);
    let (mut leaders, mut followers) = (Vec::new(), Vec::new());
    for index in open {
        match leaders.iter().find(|&&leader| requests[index].can_follow(&requests[leader])) {
            Some(&leader) => followers.push((index, leader)),
            None => leaders.push(index),
        }
    }
    leaders.sort_unstable();
    let variables = leaders.into_iter().map(|index| {
        let request = &requests[index];
        let members = request.members(problem).iter();
        let choices = members.filter_map(|&member| request.choice_at_member(problem, member));
        let units =
            |choice: RegChoice| problem.machine.written_units(problem.target, choice.location);
        let choices = choices.map(|choice| (choice, units(choice).into_owned()));
        let choices = choices.filter(|(_, units)| busy.admits(request.timing(), units)).collect();
        Variable { request: index, choices, stuck: 0 }
    });
    let mut variables: Vec<_> = variables.collect();
    variables.sort_by_key(|v| (v.choices.len(), Reverse(requests[v.request].width)));
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for restart in 0..RESTARTS {
        let budget = 4 * variables.len() + 16 * restart;
        match descend(&mut variables, requests, busy, budget) {
            Outcome::Found => {
                followers
                    .iter()
                    .for_each(|&(it, leader)| requests[it].answer = requests[leader].answer);
                return Ok(());
            }
            Outcome::Impossible => break,
            Outcome::OutOfBudget => {}
        }
        if let Some(worst) = (0..variables.len()).max_by_key(|&index| variables[index].stuck) {
            variables[..=worst].rotate_right(1);
        }
        variables.iter_mut().for_each(|variable| variable.stuck = 0);
        // Allocation order packs wide registers well, so most attempts keep to it.
        match restart % 8 {
            1 => least_wanted_first(&mut variables),
            6 => variables.iter_mut().for_each(|variable| variable.choices.shuffle(&mut random)),
            7 => variables.iter_mut().for_each(Variable::sort_by_address),
            // Narrow operands that go first can share registers, as AL and AH do.
            3 => {
                variables.iter_mut().for_each(Variable::sort_by_address);
                variables.sort_by_key(|it| requests[it.request].width);
            }
            _ => {}
        }
    }
    Err(Refusal::new("found no registers that meet all the constraints of an instruction"))
}

/// Puts the operands with the fewest choices first, and for each the choices that the others want least.
fn least_wanted_first(variables: &mut [Variable]) {
    const WHOLE: usize = 1 << 16;
    let mut wanted = FxHashMap::<_, usize>::default();
    for Variable { choices, .. } in &*variables {
        let units = choices.iter().flat_map(|(_, units)| units.units());
        units.for_each(|unit| *wanted.entry(unit).or_default() += WHOLE / choices.len());
    }
    variables.sort_by_key(|it| it.choices.len());
    for Variable { choices, .. } in variables {
        choices.sort_by_key(|(_, units)| units.units().map(|unit| wanted[&unit]).sum::<usize>());
    }
}

enum Outcome {
    Found,
    Impossible,
    OutOfBudget,
}

/// One depth-first search. Unless it finds an answer, it leaves `busy` as it was.
fn descend(
    variables: &mut [Variable],
    requests: &mut [Request],
    busy: &mut Busy,
    budget: usize,
) -> Outcome {
    let start = busy.clone();
    let mut chosen: Vec<usize> = Vec::with_capacity(variables.len());
    let mut first_untried = 0;
    for _ in 0..=budget {
        let Some(variable) = variables.get_mut(chosen.len()) else {
            for (variable, choice) in variables.iter().zip(chosen) {
                requests[variable.request].answer =
                    Some(Answer::Register(variable.choices[choice].0));
            }
            return Outcome::Found;
        };
        let request = &requests[variable.request];
        let mut untried = first_untried..variable.choices.len();
        if let Some(choice) =
            untried.find(|&choice| busy.admits(request.timing(), &variable.choices[choice].1))
        {
            busy.take(request.timing(), &variable.choices[choice].1);
            chosen.push(choice);
            first_untried = 0;
            continue;
        }
        variable.stuck += usize::from(first_untried == 0);
        let Some(choice) = chosen.pop() else { return Outcome::Impossible };
        let variable = &variables[chosen.len()];
        busy.give_back(requests[variable.request].timing(), &variable.choices[choice].1);
        first_untried = choice + 1;
    }
    *busy = start;
    Outcome::OutOfBudget
}
