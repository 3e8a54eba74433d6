//! The verdict on a listing: first the rules, and then its pair.
//!
//! Witnesses come from the interpreter that reads the listing itself, so a mistake in the lowering
//! shows as a contradiction, and not as a wrong verdict that both agree on.

use super::{Trial, Witnesses, offsets};
use crate::graph::Graph;
use crate::interpreter::{self, Route};
use crate::lower::{Lowered, Purpose, lower};
use crate::search::Suspect;
use crate::validate::{validate, validate_either, validate_listing};
use crate::{Error, Failure, Function, Judge, Run, RunOptions, Site, Target, Verdict, rules};
use std::cell::OnceCell;

/// Judges a listing, and stops at the first judge that decides.
///
/// The error is for a listing that is malformed, or not allocated.
pub fn check(target: &Target, listing: &Function) -> Result<Verdict, Error> {
    judge(target, None, listing, 0, |verdict, _, _| verdict)
}

/// As [`check`], but the listing is also wrong unless `input` is the function that it allocates.
pub fn check_against(
    target: &Target,
    input: &Function,
    listing: &Function,
) -> Result<Verdict, Error> {
    judge(target, Some(input), listing, 0, |verdict, _, _| verdict)
}

/// What every judge says of one listing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrossCheck {
    /// The verdict. It is never `proved` if the judges contradict each other.
    pub verdict: Verdict,
    /// The judges that would not pass the listing. The tracker counts only after the checker.
    pub objectors: Vec<Judge>,
    /// Set if a judge proved a read that the interpreter saw go wrong: a bug in regproof.
    pub contradiction: Option<String>,
}

/// As [`check_against`], but the interpreter also runs a listing that is proved, and is held against
/// the proof. `seed` chooses its paths and values.
pub fn cross_check(
    target: &Target,
    input: Option<&Function>,
    listing: &Function,
    seed: u64,
) -> Result<CrossCheck, Error> {
    const RUNS: usize = 2;
    let (mut objectors, mut contradiction) = (Vec::new(), None);
    let verdict = judge(target, input, listing, seed, |verdict, trial, runs| {
        objectors = std::mem::take(&mut trial.objectors);
        let Verdict::Proved(judge) = verdict else { return verdict };
        // A proof that took more than the checker is rarer, so it gets a harder look.
        let count = if judge == Judge::Checker { RUNS } else { 4 * RUNS };
        let Err(failure) = runs.interpreter().survey(count) else { return verdict };
        contradiction = Some(format!("the {} proved it, but {}", judge.name(), failure.message));
        Verdict::Wrong(failure)
    })?;
    let by_rules = |failure: &Failure| failure.judge == Judge::Rules;
    objectors.extend(
        verdict.failure().map(|it| if by_rules(it) { Judge::Rules } else { Judge::Interpreter }),
    );
    Ok(CrossCheck { verdict, objectors, contradiction })
}

/// Runs `function`. If it has an allocation, that must pass the rules, and is run beside it.
/// Opaque instructions give small numbers that depend on the seed.
pub fn run(target: &Target, function: &Function, options: &RunOptions) -> Result<Run, Error> {
    let allocated = validate_either(target, function)?;
    let function = &*rules::complete(target, function);
    if allocated {
        let graph = Graph::new(function);
        let resolved = offsets::resolve(target, function, &graph);
        rules::require(target, function, resolved.as_deref().unwrap_or(function), &graph)?;
    }
    interpreter::run(target, function, allocated, options)
}

/// The verdict on `listing`. If it comes to a trial, `review` has the last word.
pub(crate) fn judge(
    target: &Target,
    input: Option<&Function>,
    listing: &Function,
    seed: u64,
    review: impl FnOnce(Verdict, &mut Trial, &mut Runs) -> Verdict,
) -> Result<Verdict, Error> {
    validate_listing(target, listing)?;
    if let Some(input) = input {
        validate(target, input)?;
        if let Some((pos, what)) = listing.difference_from(input) {
            let message = format!("the listing is of another function: {what}");
            let failure = Failure {
                judge: Judge::Rules,
                rule: "other-function",
                site: None,
                line: pos.line,
                message,
                witness: None,
            };
            return Ok(Verdict::Wrong(Box::new(failure)));
        }
    }
    let listing = &*rules::complete(target, listing);
    let graph = &Graph::new(listing);
    let resolved = offsets::resolve(target, listing, graph);
    if let Some(failure) =
        rules::first_broken(target, listing, resolved.as_deref().unwrap_or(listing), graph)
    {
        return Ok(Verdict::Wrong(Box::new(failure)));
    }
    let mut runs = Runs {
        target,
        listing,
        graph,
        seed,
        lowered: None,
        sites: OnceCell::new(),
        interpreter: None,
    };
    let resolved = match resolved {
        Ok(resolved) => resolved,
        Err(site) => {
            let unknown =
                || format!("cannot follow the address in {}", describe(target, listing, site));
            let seen = runs.interpreter().hunt(&[Route::to(site)]);
            return Ok(seen.map_or_else(Verdict::Wrong, |()| Verdict::Unknown(unknown())));
        }
    };
    let lowered = lower(target, listing, &resolved, Purpose::Prove)?;
    let (mut runs, mut trial) = (Runs { lowered: Some(&lowered), ..runs }, Trial::default());
    let verdict = match trial.decide(&lowered.pair, &mut runs) {
        Ok(Ok(proved)) => Verdict::Proved(proved.judge()),
        Ok(Err(doubt)) => {
            let at = doubt.origin().map(|origin| describe(target, listing, runs.site(origin)));
            Verdict::Unknown(doubt.reason(&at.unwrap_or_default(), "addresses and roots"))
        }
        Err(failure) => Verdict::Wrong(failure),
    };
    Ok(review(verdict, &mut trial, &mut runs))
}

fn describe(target: &Target, listing: &Function, site: Site) -> String {
    let text = listing.display_inst(target, site);
    match listing[site].pos.line {
        0 => format!("`{text}`"),
        line => format!("`{text}` on line {line}"),
    }
}

/// The runs of a listing that has passed the rules.
pub(crate) struct Runs<'a> {
    pub(crate) target: &'a Target,
    pub(crate) listing: &'a Function,
    graph: &'a Graph,
    seed: u64,
    pub(crate) lowered: Option<&'a Lowered>,
    /// By origin.
    sites: OnceCell<Vec<Site>>,
    interpreter: Option<interpreter::Search<'a>>,
}

impl<'a> Runs<'a> {
    pub(crate) fn interpreter(&mut self) -> &mut interpreter::Search<'a> {
        let new = || interpreter::Search::new(self.target, self.listing, self.graph, self.seed);
        self.interpreter.get_or_insert_with(new)
    }

    pub(crate) fn site(&self, origin: u32) -> Site {
        self.sites.get_or_init(|| self.listing.insts().map(|(site, _)| site).collect())
            [origin as usize]
    }

    /// The successors that `suspect` takes from the entry on, in the listing's own graph.
    pub(crate) fn edges(&self, suspect: &Suspect) -> Vec<usize> {
        let (site, mut edges) = (self.site(suspect.origin), suspect.branches[1].clone());
        // The code on a block's only edge comes before the pair's branch.
        edges.extend(site.edge.filter(|_| self.listing[site.block].edges.len() == 1));
        edges
    }

    fn routes(&self, suspects: &[Suspect]) -> Vec<Route> {
        let routes = suspects.iter().map(|suspect| {
            // The trouble may start on the last edge of the lead-in.
            let (edges, lead_in) = (self.edges(suspect), suspect.lead_in.saturating_sub(1));
            let from = edges[..lead_in]
                .iter()
                .fold(Function::ENTRY, |block, &edge| self.listing[block].edges[edge].to);
            Route { site: self.site(suspect.origin), from, edges: edges[lead_in..].to_vec() }
        });
        routes.collect()
    }
}

impl Witnesses for Runs<'_> {
    type Wrong = Box<Failure>;

    fn replay(&mut self, suspects: &[Suspect]) -> Result<(), Self::Wrong> {
        let routes = self.routes(suspects);
        self.interpreter().replay_routes(&routes)
    }

    fn hunt(&mut self, suspects: &[Suspect]) -> Result<(), Self::Wrong> {
        let routes = self.routes(suspects);
        self.interpreter().hunt(&routes)
    }

    #[cfg(feature = "smt")]
    fn replay_models(
        &mut self,
        search: &crate::search::Search,
        suspects: &[Suspect],
    ) -> Result<(), Self::Wrong> {
        crate::smt::replay_models(self, search, suspects)
    }
}
