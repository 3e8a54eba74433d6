//! The search for a certificate. Nothing here is trusted: a mistake costs a proof, and no more.
//!
//! It aligns the two programs, has the kernel run them, and then argues for the obligations by one
//! [`Method`] after another. Each takes only those that the ones before it have left.

pub(crate) mod address;
mod align;
mod defaults;
mod dominators;
mod guards;
mod induction;
mod lists;
mod masks;
mod phis;
pub(crate) mod report;
mod suspect;
pub(crate) mod tracker;

pub(crate) use suspect::Suspect;

use crate::kernel::{
    self, Certificate, Execution, Goal, Layout, NodeId, Obligation, Proof, Refusal, Rewriter,
    Solver,
};
use crate::pair::{Kind, Pair};
use induction::{Induction, Trail};
use suspect::Steering;
use tracker::Definitions;

/// How many obligations that are left get a path, for an interpreter to try.
const MOST_SUSPECTS: usize = 24;
/// How often the arguments may be made again for new choices.
const MOST_RESTARTS: usize = 8;
/// The most phis, and the most other values, which bounds the memory at a few gigabytes.
const MOST_VALUES: usize = 50_000_000;
const UNARGUED: u8 = u8::MAX;

/// From the cheapest to the dearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Method {
    /// Slice numbering, in which every opcode is just a function.
    Congruence,
    /// The normal forms of the known opcodes.
    Arithmetic,
    /// Those, with what the bit tracker finds of the phis after this many sweeps without widening.
    Tracking { widening_delay: usize },
    /// Makes the choices that are still open, and tries the others again.
    Defaults,
    /// Slice numbering with facts that hold in all lanes. It needs only to know which masks are equal.
    AllLanes,
    /// Slice numbering in some lanes only, or with `interpreted` the normal forms.
    Lanes { interpreted: bool },
    /// As tracking, with a solver for the equations that are left.
    Solver,
}

impl Method {
    pub(crate) const QUICK_TRACKING: Self = Self::Tracking { widening_delay: 3 };
    pub(crate) const PATIENT_TRACKING: Self = Self::Tracking { widening_delay: 160 };
}

/// Why there is nothing to argue about.
pub(crate) enum Unaligned {
    /// The programs part at the end of this path.
    Parted(Box<Suspect>),
    TooLarge,
    Refused(Refusal),
}

pub(crate) struct Search<'p> {
    pub(crate) layout: Layout,
    pub(crate) execution: Execution<'p>,
    pub(crate) certificate: Certificate,
    /// The methods so far.
    methods: Vec<Method>,
    restarts: usize,
    /// The work that one argument may take.
    budget: usize,
    /// How many terms the arguments by lanes may leave, all together. It bounds their memory.
    most_terms: usize,
    /// How many claims had failed when an argument by lanes last made choices.
    failures: Option<usize>,
    /// The first obligations that are left, with the ways on which they fail.
    trails: Vec<(Obligation, Trail, Steering)>,
}

/// A layout of `pair`, and what the kernel makes of it.
fn execute(pair: &Pair, trusts_origins: bool) -> Result<(Layout, Execution<'_>), Unaligned> {
    let parted = |parting| Unaligned::Parted(Box::new(Suspect::of_parting(pair, &parting)));
    let mut layout = dominators::lay_out(align::align(pair, trusts_origins).map_err(parted)?);
    phis::place(pair, &mut layout, MOST_VALUES).ok_or(Unaligned::TooLarge)?;
    let arguments: usize = layout.successors.iter().map(|&to| layout.phis_of(to).len()).sum();
    if arguments > 2 * MOST_VALUES || pair.new_values() > MOST_VALUES {
        return Err(Unaligned::TooLarge);
    }
    kernel::execute(pair, &layout).map(|execution| (layout, execution)).map_err(Unaligned::Refused)
}

impl<'p> Search<'p> {
    pub(crate) fn new(pair: &'p Pair) -> Result<Self, Unaligned> {
        let (layout, execution) = execute(pair, true).or_else(|_| execute(pair, false))?;
        Ok(Self::of(layout, execution))
    }

    pub(crate) fn of(layout: Layout, execution: Execution<'p>) -> Self {
        const WORK_PER_STEP: usize = 24;
        let most_terms = (1 << 18) + 4 * execution.terms().count();
        let mut certificate = Certificate::default();
        certificate.argued_by = vec![UNARGUED; execution.obligations(&certificate.choices).count()];
        let nodes = (0..layout.nodes.len()).map(NodeId::new);
        let arguments: usize =
            nodes.map(|it| execution.ways(it).len() * (1 + layout.phis_of(it).len())).sum();
        let budget = (1 << 17)
            + WORK_PER_STEP * (execution.terms().count() + certificate.argued_by.len() + arguments);
        Self {
            layout,
            execution,
            certificate,
            methods: Vec::new(),
            restarts: 0,
            budget,
            most_terms,
            failures: None,
            trails: Vec::new(),
        }
    }

    /// The obligations that are left, each with its index.
    fn open(&self) -> impl Iterator<Item = (usize, Obligation)> {
        let all = self.execution.obligations(&self.certificate.choices).enumerate();
        all.filter(|&(index, _)| self.certificate.argued_by[index] == UNARGUED)
    }

    pub(crate) fn is_done(&self) -> bool {
        !self.certificate.argued_by.contains(&UNARGUED)
    }

    /// Whether a value that an event or a branch reads is in doubt, and not just an assertion or a root.
    pub(crate) fn doubts_a_value(&self) -> bool {
        self.open().any(|(_, it)| self.is_of_a_value(it))
    }

    /// The origin of the first obligation that is left, and whether it is about a value.
    pub(crate) fn first_doubt(&self) -> (u32, bool) {
        // An argument by lanes is for all obligations or for none, so only its trails tell which failed.
        let failed =
            self.trails.first().filter(|_| self.execution.pair().lanes.is_some()).map(|it| it.0);
        failed.or_else(|| Some(self.open().next()?.1)).map_or((0, true), |it| {
            (self.execution.pair().program(it.side).origin(it.point), self.is_of_a_value(it))
        })
    }

    fn is_of_a_value(&self, it: Obligation) -> bool {
        !matches!(self.execution.pair().program(it.side).kind(it.point), Kind::Assert | Kind::Root)
    }

    pub(crate) fn suspects(&self) -> Vec<Suspect> {
        let trails = self.trails.iter().cloned();
        trails
            .map(|(it, trail, steering)| Suspect {
                steering,
                ..Suspect::of_obligation(&self.execution, &self.layout, it, trail)
            })
            .collect()
    }

    /// Argues for what is left by one more method.
    pub(crate) fn advance(&mut self, method: Method, mut solver: Option<&mut dyn Solver>) {
        let mut next = self.methods.len();
        self.methods.push(method);
        while let Some(&method) = self.methods.get(next).filter(|_| !self.is_done()) {
            let solver = solver.as_mut().filter(|_| method == Method::Solver);
            let choices = self.argue(method, solver.map(|it| &mut **it as _)).unwrap_or_default();
            next += 1;
            if !choices.is_empty() {
                // Every argument is about terms that these choices change.
                let certificate = &mut self.certificate;
                certificate.choices.extend(choices);
                certificate.arguments.clear();
                certificate.argued_by =
                    vec![UNARGUED; self.execution.obligations(&certificate.choices).count()];
                (next, self.restarts) = (0, self.restarts + 1);
            }
        }
    }

    /// Adds an argument, or returns choices to make first.
    fn argue(&mut self, method: Method, solver: Option<&mut dyn Solver>) -> Option<Definitions> {
        let open: Vec<(usize, Obligation)> = self.open().collect();
        match method {
            Method::AllLanes => return self.argue_by_lanes(&open, false, true),
            Method::Lanes { interpreted } => return self.argue_by_lanes(&open, interpreted, false),
            _ => {}
        }
        let Self { execution, certificate: Certificate { choices, arguments, argued_by }, .. } =
            self;
        let atoms = match method {
            Method::Congruence | Method::Arithmetic => Vec::new(),
            _ => {
                let has_roots =
                    open.iter().any(|(_, it)| matches!(it.goal, Goal::Reference { .. }));
                let references = execution.references().iter().filter(|_| has_roots);
                let references = references.map(|&(epoch, value, _)| Goal::Refines(epoch, value));
                let chosen = choices.values().map(|&value| Goal::Stays(value));
                tracker::atoms_behind(
                    execution,
                    open.iter().map(|(_, it)| it.goal).chain(references).chain(chosen),
                )
            }
        };
        let mut track =
            |delay| Some(tracker::track(execution, choices, &atoms, delay, None)?.definitions);
        let definitions = match method {
            Method::Tracking { widening_delay } => {
                track(widening_delay).filter(|it| !it.is_empty())?
            }
            Method::Solver => track(3).unwrap_or_default(),
            _ => Definitions::default(),
        };
        let interpreted = method != Method::Congruence;
        let mut rewriter = Rewriter::new(execution, choices, interpreted).ok()?;
        definitions.iter().try_for_each(|(&phi, &value)| rewriter.define(phi, value)).ok()?;
        let mut induction = Induction::new(rewriter, solver.map(|it| it as _), self.budget);
        let may_choose = self.restarts < MOST_RESTARTS;
        if method == Method::Defaults {
            let unmade = atoms.into_iter().filter(|it| may_choose && !choices.contains_key(it));
            return Some(
                unmade
                    .filter_map(|it| Some((it, defaults::default_for(&mut induction, it)?)))
                    .collect(),
            );
        }
        for (&phi, &value) in &definitions {
            let equation = Goal::Refines(induction.rewriter.terms().whole(phi), value);
            for way in induction.rewriter.execution.ways(induction.rewriter.join_of(equation)?) {
                let goal = induction.rewriter.goal(equation, Some(way));
                induction.attempt(goal).ok()?;
            }
        }

        induction.choices = may_choose.then(Definitions::default);
        let (mut trails, mut has_proved) = (Vec::new(), false);
        for (index, obligation) in open {
            let goal = induction.rewriter.goal(obligation.goal, None);
            match induction.attempt(goal) {
                Ok(()) => (argued_by[index], has_proved) = (arguments.len() as u8, true),
                Err(trail) if trails.len() < MOST_SUSPECTS => {
                    trails.push((obligation, trail, Steering::new()))
                }
                Err(_) if induction.is_exhausted() => break,
                Err(_) => {}
            }
        }
        let Induction { argument, choices, .. } = induction;
        arguments.extend(has_proved.then_some(kernel::Argument {
            interpreted,
            definitions,
            ..argument
        }));
        self.trails = trails;
        choices
    }

    /// Has the kernel check the certificate.
    pub(crate) fn finish(&mut self, solver: Option<&mut dyn Solver>) -> Result<Proof<'p>, Refusal> {
        self.execution.check(&self.certificate, solver)
    }
}
