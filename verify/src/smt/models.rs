//! Has Z3 find values on which a suspect's path goes wrong, and the interpreter replay them.
//!
//! Along one path there are no phis, so the kernel's terms say exactly what each bit is.

use super::encoder::{Encoder, Operations};
use super::semantics::value_in;
use super::solver::{Answer, Solver, afresh};
use crate::interpreter::{Given, Moment, Style, World};
use crate::judges::listing::Runs;
use crate::kernel::{self, Execution, Head, Layout, Node, NodeId, Slice, Slot, TermId};
use crate::pair::{Kind, Pair, Side, Source};
use crate::reserved::Reserved;
use crate::search::{Search, Suspect};
use crate::{Bits, Failure, Judge, Operand, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use z3::Model;
use z3::ast::Bool;

const STEPS: u32 = 2_000_000;
const MOST_TIME_OUTS: u32 = 3;
const MOST_PATHS: usize = 8;

pub(crate) fn replay_models(
    runs: &mut Runs,
    search: &Search,
    earlier: &[Suspect],
) -> Result<(), Box<Failure>> {
    let (latest, mut tried) = (search.suspects(), FxHashSet::default());
    let suspects = latest.iter().chain(earlier).filter(|suspect| tried.insert(&suspect.nodes));
    let suspects: Vec<&Suspect> = suspects.take(MOST_PATHS).collect();
    let mut time_outs = 0;
    for suspect in suspects {
        let (pair, layout) = (search.execution.pair(), path_layout(search, &suspect.nodes));
        let Ok(execution) = kernel::execute(pair, &layout) else { continue };
        let context = Context::of(runs, pair, &layout);
        let given = afresh(|| {
            let (choices, mut solver) = (FxHashMap::default(), Solver::new(STEPS, 1));
            let mut encoder = Encoder::new(&execution, &choices, Operations::Interpreted);
            let goals: Vec<Bool> = execution
                .obligations(&choices)
                .filter_map(|it| encoder.goal(it.goal, None))
                .collect();
            match solver.ask(&[Bool::and(&goals).not()]) {
                Answer::Possible(model) => {
                    Ok(Some(context.given(&execution, &mut encoder, &model)))
                }
                Answer::Impossible => Ok(None),
                Answer::TimedOut => Err(()),
            }
        });
        time_outs += u32::from(given.is_err());
        if let Ok(Some(given)) = given {
            let (world, edges) =
                (World { given, ..World::new(0, Style::Uniform) }, runs.edges(suspect));
            let found_by_z3 =
                |failure: Box<Failure>| Box::new(Failure { judge: Judge::Smt, ..*failure });
            runs.interpreter().replay(&world, &edges).map_err(found_by_z3)?;
        } else if time_outs == MOST_TIME_OUTS {
            break;
        }
    }
    Ok(())
}

/// The layout of one path through that of `search`.
fn path_layout(search: &Search, path: &[NodeId]) -> Layout {
    let slots = 2 * search.execution.pair().variables().len();
    let mut layout = Layout { merged: (0..slots).map(Slot::new).collect(), ..Layout::default() };
    for (index, &id) in path.iter().enumerate() {
        let (start, successors) = (layout.successors.len() as u32, search.layout.successors_of(id));
        let taken = successors.iter().position(|it| Some(it) == path.get(index + 1));
        let followed = (0..successors.len())
            .map(|it| if Some(it) == taken { NodeId::new(index + 1) } else { NodeId::NONE });
        layout.successors.extend(followed);
        layout.nodes.push(Node {
            stretches: search.layout.nodes[id.index()].stretches.clone(),
            dominator: NodeId::new(index.saturating_sub(1)),
            successors: start..layout.successors.len() as u32,
            phis: 0..0,
            rank: (path.len() - index) as u32,
        });
    }
    layout
}

/// What an atom that the allocated program makes is to the interpreter.
enum Role {
    /// The result bits from this position up, of so many.
    Result(Moment, u32, u32),
    /// The reserved register that is this input.
    Volatile(Moment, usize),
    Garbage(Moment, Span),
    Other,
}

struct Context {
    /// For each outcome and each piece of garbage on the path, in order.
    roles: Vec<Role>,
    spans: FxHashMap<usize, Span>,
}

impl Context {
    fn of(runs: &Runs, pair: &Pair, layout: &Layout) -> Self {
        let (target, listing, program) = (runs.target, runs.listing, pair.program(Side::After));
        let variables =
            runs.lowered.into_iter().flat_map(|lowered| lowered.machine_variables(target));
        let spans: FxHashMap<usize, Span> =
            variables.map(|(variable, span)| (variable.index(), span)).collect();
        let (reserved, mut roles) = (Reserved::new(target, listing), Vec::new());
        let (mut visits, mut effects) = (0usize, FxHashMap::<Moment, usize>::default());
        for stretch in layout.nodes.iter().map(|node| node.stretches[Side::After as usize].clone())
        {
            // Only a block of the listing ends in a branch; the others are the code on its edges.
            visits += usize::from(program.kind(stretch.end - 1) != Kind::Goto);
            for point in stretch {
                let (inst, site) = (program.at(point), runs.site(program.origin(point)));
                let moment = (visits.saturating_sub(1), site);
                if inst.kind == Kind::Undefine {
                    roles.extend(
                        inst.results.iter().flat_map(|&place| pair.pieces(place)).filter_map(
                            |piece| {
                                let Source::Variable(variable) = piece.source else { return None };
                                let span = spans.get(&variable.index()).map(|it| {
                                    Span::new(it.start() + u64::from(piece.lo), piece.len)
                                });
                                Some(span.map_or(Role::Other, |span| Role::Garbage(moment, span)))
                            },
                        ),
                    );
                } else if matches!(inst.kind, Kind::Event(it) if pair.is_effect(it))
                    && !inst.results.is_empty()
                {
                    // An instruction's reads of reserved registers come first, and its collection last.
                    let is_volatile = |it: &Operand| matches!(*it, Operand::Physical(reg) if reserved.is_volatile(target.whole(reg)));
                    let volatile: Vec<usize> = (0..listing[site].inputs.len())
                        .filter(|&it| is_volatile(&listing[site].inputs[it]))
                        .collect();
                    let earlier = effects.entry(moment).or_default();
                    let (mut lo, width) = (0, inst.results.iter().map(|&it| pair.width(it)).sum());
                    for &result in inst.results {
                        roles.push(match volatile.get(*earlier) {
                            Some(&input) => Role::Volatile(moment, input),
                            None if *earlier == volatile.len()
                                && !listing[site].results.is_empty() =>
                            {
                                Role::Result(moment, lo, width)
                            }
                            None => Role::Other,
                        });
                        lo += pair.width(result);
                    }
                    *earlier += 1;
                }
            }
        }
        Self { roles, spans }
    }

    /// The model's values, in the interpreter's terms.
    fn given(&self, execution: &Execution, encoder: &mut Encoder, model: &Model) -> Given {
        let (terms, mut roles, mut given) =
            (execution.terms(), self.roles.iter(), Given::default());
        let asked: FxHashSet<TermId> = encoder.encoded.keys().map(|key| key.0).collect();
        let mut bits = |value: Slice| value_in(model, &encoder.value(value, None).bits);
        for own in (0..terms.count()).map(|index| terms.whole(TermId::new(index))) {
            let role = matches!(terms.head(own), Head::Outcome(_) | Head::Garbage(_))
                .then(|| roles.next());
            match (terms.head(own), role.flatten()) {
                _ if !asked.contains(&own.term()) => {}
                (_, Some(&Role::Result(moment, lo, width))) => given
                    .results
                    .entry(moment)
                    .or_insert_with(|| Bits::zero(width))
                    .insert(lo, &bits(own)),
                (_, Some(&Role::Volatile(moment, input))) => {
                    drop(given.volatile.insert((moment, input), bits(own)))
                }
                (_, Some(&Role::Garbage(moment, span))) => {
                    given.garbage.entry(moment).or_default().push((span, bits(own)))
                }
                (Head::Entry(variable), _) => given
                    .on_entry
                    .extend(self.spans.get(&variable.index()).map(|&span| (span, bits(own)))),
                (Head::Symbol(index), _) => drop(
                    given
                        .symbols
                        .insert(execution.pair().symbols[index as usize].clone(), bits(own)),
                ),
                (Head::Apply(_), _) => {
                    let inputs =
                        terms.inputs(own.term()).iter().map(|&input| bits(input)).collect();
                    given.applications.insert((inputs, own.len()), bits(own));
                }
                _ => {}
            }
        }
        given
    }
}
