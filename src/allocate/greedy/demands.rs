//! What each live range stands to lose: loads and stores where it has no register, and moves
//! where it has the wrong one.

use super::range::{CopyHint, Demand, LiveRange, Partner};
use crate::allocate::backing::Spill;
use crate::allocate::problem::{LiveValue, Need, Phase, Pos, Problem, Use};

/// Fills in the demands and copy hints of `ranges`, which are in order of family.
pub(super) fn record(problem: &Problem, spills: &[Spill], ranges: &mut [LiveRange]) {
    let mut families = vec![None; problem.value_count()];
    for range in ranges.iter() {
        range.segments.iter().for_each(|s| families[s.value.index()] = Some(range.family));
    }

    for value in problem.values() {
        let Some(family) = families[value.index()] else { continue };
        let uses = problem.uses(value).iter();
        ranges[family].demands.reserve(uses.len());
        for demand in uses.filter_map(|it| of_operand(problem, value, it, spills[value.index()])) {
            ranges[family].demands.push(demand);
        }
        ranges[family].copy_hints.extend(copy_hints(problem, value));
    }
    for_each_transfer(problem, &families, |value, pos, frequency| {
        let Some(family) = families[value.index()] else { return };
        let (spill, arrives) = (spills[value.index()], pos == Pos::before(pos.inst()));
        let (loads, stores) = match arrives {
            true => (0.0, frequency as f32),
            false => (spill.load_cost() * frequency as f32, 0.0),
        };
        // A constant goes straight into its parameter.
        if spill != Spill::Constant && problem.is_live(value, pos) {
            let (lasts, needs_temporary, class) = (!arrives, false, None);
            ranges[family].demands.push(Demand {
                pos,
                loads,
                stores,
                lasts,
                needs_temporary,
                class,
            });
        }
    });
    for range in ranges {
        range.demands.sort_by_key(|demand| demand.pos);
        range.copy_hints.sort_by_key(|copy_hint| copy_hint.pos);
    }
}

/// Visits each parameter that arrives in a register, and both sides of each block argument that is
/// not joined with its parameter, with where and how often that happens.
fn for_each_transfer(
    problem: &Problem,
    families: &[Option<usize>],
    mut visit: impl FnMut(LiveValue, Pos, u64),
) {
    let function = problem.function;
    for param in function.params.iter().filter(|param| !param.location.is_frame()) {
        visit(param.vreg.into(), Pos::before(0), problem.frequency(Pos::before(0)));
    }
    for block in function.block_ids() {
        let exit = Pos::new(problem[block].insts.end - 1, Phase::Write);
        for edge in &function[block].edges {
            let entry = problem[edge.to].interval().start;
            let frequency = problem.edge_frequency(block, edge.to);
            for (arg, &param) in edge.args.iter().zip(&function[edge.to].params) {
                let arg = arg.as_virtual().map(|arg| LiveValue::from(arg.vreg));
                let is_joined =
                    arg.is_some_and(|arg| families[arg.index()] == families[param.index()]);
                if !is_joined && problem.is_live(param.into(), entry) {
                    visit(param.into(), entry, frequency);
                    arg.into_iter().for_each(|arg| visit(arg, exit, frequency));
                }
            }
        }
    }
}

fn of_operand(problem: &Problem, value: LiveValue, using: &Use, spill: Spill) -> Option<Demand> {
    // The definition of a rematerialised value is removed if it has no register there.
    let is_free = using.need == Need::Frame
        || (using.writes && !spill.has_slot())
        || (using.takes_constant && spill == Spill::Constant);
    let inst = using.pos.inst();
    let keeps_other_bits = || {
        [Phase::Before, Phase::Clobber].iter().all(|&at| problem.is_live(value, Pos::new(inst, at)))
    };
    let frequency = using.frequency as f32;
    (!is_free).then(|| Demand {
        pos: using.pos,
        loads: if !using.writes || keeps_other_bits() {
            spill.load_cost() * frequency
        } else {
            0.0
        },
        stores: if using.writes { frequency } else { 0.0 },
        lasts: using.writes || using.late,
        needs_temporary: using.fixed.is_none()
            && (using.need == Need::Register || !spill.has_slot()),
        class: using.class,
    })
}

fn copy_hints(problem: &Problem, value: LiveValue) -> impl Iterator<Item = CopyHint> {
    let fixed = problem.hints(value).iter().map(|hint| CopyHint {
        pos: hint.pos,
        partner: Partner::Register(hint.reg),
        frequency: hint.frequency,
    });
    let moves = problem.affinities(value).iter().map(|affinity| CopyHint {
        pos: affinity.pos,
        partner: Partner::LiveValue(affinity.other, affinity.other_pos),
        frequency: affinity.frequency,
    });
    fixed.chain(moves).filter(move |copy_hint| problem.is_live(value, copy_hint.pos))
}
