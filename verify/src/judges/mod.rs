//! Has the search and an interpreter work on a pair in turn, until one of them decides.
//!
//! `proved` comes only from a [`Proof`], which only the kernel makes. `wrong` comes only from a
//! broken rule or from a run of an interpreter. Everything else is `unknown`.

pub(crate) mod dumps;
pub(crate) mod listing;
pub(crate) mod offsets;
mod pair;

use crate::Judge;
use crate::kernel::{Proof, Refusal};
use crate::pair::Pair;
use crate::search::{Method, Search, Suspect, Unaligned};

/// An interpreter, looking for a run that shows a pair to be wrong.
pub(crate) trait Witnesses {
    type Wrong;

    /// Runs each suspect's own path once.
    fn replay(&mut self, suspects: &[Suspect]) -> Result<(), Self::Wrong>;

    /// Tries many values on many paths through the suspects.
    fn hunt(&mut self, suspects: &[Suspect]) -> Result<(), Self::Wrong>;

    /// Runs the values that a solver finds for the suspects, if it has a way to give them.
    #[cfg(feature = "smt")]
    fn replay_models(&mut self, _: &Search, _: &[Suspect]) -> Result<(), Self::Wrong> {
        Ok(())
    }
}

/// The strongest judge that a proof took. It is made from nothing but the kernel's proof.
pub(crate) struct Proved(Judge);

impl Proved {
    fn of(pair: &Pair, checked: Result<Proof, Refusal>, needs_bits: bool) -> Result<Self, Doubt> {
        match checked.map_err(Doubt::Refused)?.trusts_solver(pair) {
            Some(true) => Ok(Self(Judge::Smt)),
            Some(false) => Ok(Self(if needs_bits { Judge::Tracker } else { Judge::Checker })),
            None => Err(Doubt::Refused("the proof is of another pair")),
        }
    }

    pub(crate) fn judge(&self) -> Judge {
        self.0
    }
}

/// Why there is neither a proof nor a witness.
pub(crate) enum Doubt {
    /// The programs could not be aligned from the instruction with this origin on.
    Unaligned(u32),
    /// What the instruction with this origin demands is not proved. The rest says what Z3 did.
    Unproved {
        origin: u32,
        is_value: bool,
        solver: &'static str,
    },
    TooLarge,
    Refused(Refusal),
}

impl Doubt {
    pub(crate) fn origin(&self) -> Option<u32> {
        match *self {
            Self::Unaligned(origin) | Self::Unproved { origin, .. } => Some(origin),
            Self::TooLarge | Self::Refused(_) => None,
        }
    }

    /// In a sentence, where `at` names the instruction and `demand` what else than values it demands.
    pub(crate) fn reason(&self, at: &str, demand: &str) -> String {
        match self {
            Self::Unaligned(_) => format!(
                "cannot align the two programs from {at} on, and found no run on which they differ"
            ),
            Self::Unproved { is_value: true, solver, .. } => format!(
                "cannot prove the inputs of {at}, and found no run on which they differ; {solver}"
            ),
            Self::Unproved { solver, .. } => format!(
                "cannot prove the {demand} of {at}, and found no run on which one is wrong; {solver}"
            ),
            Self::TooLarge => {
                "the function has too many values that change in too many blocks".into()
            }
            Self::Refused(refusal) => {
                format!("the kernel refuses the certificate, which is a bug in regproof: {refusal}")
            }
        }
    }
}

/// How a trial went, beside its outcome.
#[derive(Default)]
pub(crate) struct Trial<'p> {
    pub(crate) search: Option<Search<'p>>,
    /// The provers that have left a value in doubt.
    pub(crate) objectors: Vec<Judge>,
}

impl<'p> Trial<'p> {
    pub(crate) fn decide<W: Witnesses>(
        &mut self,
        pair: &'p Pair,
        witnesses: &mut W,
    ) -> Result<Result<Proved, Doubt>, W::Wrong> {
        let search = match Search::new(pair) {
            Ok(search) => self.search.insert(search),
            Err(Unaligned::TooLarge) => return Ok(Err(Doubt::TooLarge)),
            Err(Unaligned::Refused(refusal)) => return Ok(Err(Doubt::Refused(refusal))),
            Err(Unaligned::Parted(suspect)) => {
                let suspects = [*suspect];
                witnesses.replay(&suspects)?;
                witnesses.hunt(&suspects)?;
                return Ok(Err(Doubt::Unaligned(suspects[0].origin)));
            }
        };
        if pair.lanes.is_some() {
            return decide_by_lanes(pair, search, witnesses, &mut self.objectors);
        }
        search.advance(Method::Congruence, None);
        let needs_bits = !search.is_done() && search.doubts_a_value();
        self.objectors.extend(needs_bits.then_some(Judge::Checker));
        // Cheap attempts of both kinds come first.
        for method in
            [Method::Arithmetic, Method::QUICK_TRACKING, Method::Defaults, Method::PATIENT_TRACKING]
        {
            search.advance(method, None);
            if search.is_done() {
                return Ok(Proved::of(pair, search.finish(None), needs_bits));
            }
            let seen = if method == Method::Defaults {
                Ok(())
            } else {
                witnesses.replay(&search.suspects())
            };
            seen.inspect_err(|_| {
                self.objectors.extend(search.doubts_a_value().then_some(Judge::Tracker))
            })?;
        }
        self.objectors.extend(search.doubts_a_value().then_some(Judge::Tracker));
        let suspects = search.suspects();
        witnesses.hunt(&suspects)?;

        #[cfg(not(feature = "smt"))]
        let solver = "Z3 may decide it, in a build with `--features smt`";
        #[cfg(feature = "smt")]
        let solver = match crate::smt::prove(search) {
            Ok(checked) => {
                return Ok(Proved::of(pair, checked, needs_bits));
            }
            Err(why_not) => witnesses.replay_models(search, &suspects).map(|()| why_not)?,
        };
        let (origin, is_value) = search.first_doubt();
        Ok(Err(Doubt::Unproved { origin, is_value, solver }))
    }
}

/// The other methods know nothing of masks, so they come second, for the scalars that need them.
fn decide_by_lanes<'p, W: Witnesses>(
    pair: &'p Pair,
    search: &mut Search<'p>,
    witnesses: &mut W,
    objectors: &mut Vec<Judge>,
) -> Result<Result<Proved, Doubt>, W::Wrong> {
    if search.shares_variables() {
        search.advance(Method::AllLanes, None);
    }
    search.advance(Method::Lanes { interpreted: false }, None);
    let (needs_bits, suspects) = (!search.is_done(), search.suspects());
    objectors.extend(needs_bits.then_some(Judge::Checker));
    witnesses.replay(&suspects).inspect_err(|_| objectors.push(Judge::Tracker))?;
    if needs_bits && search.has_arithmetic() {
        search.advance(Method::Arithmetic, None);
        search.advance(Method::QUICK_TRACKING, None);
        search.advance(Method::Lanes { interpreted: true }, None);
    }
    objectors.extend((!search.is_done()).then_some(Judge::Tracker));
    if search.is_done() && !search.execution.lanes.is_spent() {
        return Ok(Proved::of(pair, search.finish(None), needs_bits));
    }
    witnesses.hunt(&suspects)?;
    let (origin, is_value) = search.first_doubt();
    Ok(Err(match search.execution.lanes.is_spent() {
        true => Doubt::TooLarge,
        false => Doubt::Unproved { origin, is_value, solver: "Z3 is not asked about lanes" },
    }))
}
