//! Turns a stream of failures into a few findings, choosing which are worth reducing.
//!
//! A failure that no finding covers is probably a new bug, and is reduced. One that is covered may
//! still hide another, so a dwindling sample of those is reduced too, and where the finding
//! is vague, each with a new trait.
//!
//! Invariant: no finding covers a new one, and a failure is only put down to a known finding that may
//! explain it. Unless there is a deadline, the findings depend on the
//! order of the failures alone.

use super::panics::catching;
use super::past::Past;
use super::plan::Cases;
use super::{Finding, Purpose, Signature, Store, Supervisor, interrupt};
use crate::subject::{Kind, Subject, Symptom};
use crate::terminal::{note, program};
use crate::{Case, Features};
use anyhow::Result;
use indicatif::ProgressBar;
use regproof_verify::validate;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long after the deadline a probably new bug may still be reduced.
const GRACE: Duration = Duration::from_secs(10);
/// In a timed campaign, a hang is reduced for this long, or for a quarter of the time if that is
/// more. Each try waits for a time-out, and all other failures wait for them.
const FOR_A_HANG: Duration = Duration::from_secs(5);
/// Extras bring dozens of findings, and all wait while one is reduced. So in a timed campaign wrong code gets
/// this long, and any other failure less, since each try starts the compiler anew or exhausts the judges.
const FOR_WRONG_CODE: Duration = Duration::from_secs(5);
const BESIDE_WRONG_CODE: Duration = Duration::from_secs(1);
/// After the nth failure of a sort is reduced, n divided by this are passed over.
const SPARSENESS: u64 = 16;
/// The same for covered failures, where no clock limits the time that they take.
const SPARSENESS_UNTIMED: u64 = 3;

/// One failed trial.
pub(super) struct Failure<'a> {
    pub(super) subject: &'a Subject,
    pub(super) case: u64,
    pub(super) symptom: Symptom,
    /// Of the case.
    pub(super) features: Features,
    pub(super) past: Past,
}

#[derive(Default)]
struct Sampler {
    seen: u64,
    due: u64,
    /// The traits that its failures have had, each with its number.
    traits: BTreeSet<(usize, u8)>,
}

/// What a closer look at a failure gives.
enum Examined {
    Finding(Box<Finding>),
    /// No reason to think it another bug than the finding with this index.
    Like(usize),
}

pub(super) struct Triage<'a> {
    cases: Cases,
    supervisor: Supervisor,
    store: Store,
    bar: &'a ProgressBar,
    began: Instant,
    time: Option<Duration>,
    /// The time that has gone on reducing.
    spent: Duration,
    /// By allocator, kind, cause or covering finding, and whether a finding covers the failure.
    samplers: BTreeMap<(String, Kind, String, bool), Sampler>,
    pub(super) findings: Vec<Finding>,
}

impl<'a> Triage<'a> {
    pub(super) fn new(
        cases: Cases,
        supervisor: Supervisor,
        store: Store,
        time: Option<Duration>,
        bar: &'a ProgressBar,
    ) -> Self {
        let (began, spent) = (Instant::now(), Duration::ZERO);
        let (samplers, findings) = (BTreeMap::new(), Vec::new());
        Self { cases, supervisor, store, bar, began, time, spent, samplers, findings }
    }

    pub(super) fn consider(&mut self, mut failure: Failure) {
        // A lost worker could not tell the case's features.
        if failure.features == Features::all()
            && let Some(case) = self.valid_case(&failure)
        {
            failure.features = Features::of(&case.target, &case.function);
        }
        let rough = Signature::new(&failure.subject.name, &failure.symptom, failure.features);
        let fate = |symptom: &Symptom| symptom.loss.map(|loss| loss.fate);
        let findings = self.findings.iter().enumerate();
        let covering = findings.clone().filter(|(_, it)| it.signature.may_explain(&rough));
        let covering = covering.min_by_key(|(_, it)| {
            let commonest = Reverse(it.signature.gives_up().then_some(it.hits));
            (fate(&it.symptom) != fate(&failure.symptom), it.known_as.is_some(), commonest)
        });
        let related = || {
            findings
                .clone()
                .find(|(_, it)| it.known_as.is_none() && it.signature.is_akin_to(&rough))
        };
        let nearest = covering.or_else(related).map(|(index, _)| index);
        // A hang takes long to reduce, which is worth it only where it would otherwise pass.
        let settled = covering.is_some_and(|(_, it)| {
            !it.signature.may_hide_another() || it.symptom.timed_out && it.known_as.is_none()
        });
        let signature = covering.map(|(_, it)| it.signature.clone());
        let covering = covering.map(|(index, _)| index);
        let due = !settled && self.is_due(&failure, signature.as_ref());
        if let Some(nearest) = nearest.filter(|_| !due) {
            self.findings[nearest].hits += 1;
            return;
        }
        let start = Instant::now();
        let (examined, precaution) = self.examine(failure, rough, covering);
        let saved = match examined {
            Examined::Finding(finding) => self.admit(*finding),
            Examined::Like(index) => self.count_towards(index),
        };
        if let Some(path) = precaution.filter(|_| saved) {
            self.store.withdraw(&path);
        }
        self.spent += start.elapsed();
    }

    /// None if the generator fails on it.
    fn case(&self, subject: &Subject, index: u64) -> Option<Case> {
        let case = catching(Kind::Bug, || subject.widened(self.cases.get(index, subject.features)))
            .ok()?;
        catching(Kind::Bug, || case.to_string()).is_ok().then_some(case)
    }

    fn valid_case(&self, failure: &Failure) -> Option<Case> {
        let is_made = failure.symptom.cause != Symptom::GENERATOR;
        let case = is_made.then(|| self.case(failure.subject, failure.case))??;
        validate(&case.target, &case.function).is_ok().then_some(case)
    }

    /// The end of the time for reducing a failure, from the campaign's start.
    fn deadline(&self, covered: bool) -> Option<Duration> {
        self.time.map(|time| if covered { time } else { time.saturating_add(GRACE) })
    }

    fn is_due(
        &mut self,
        Failure { subject, symptom, .. }: &Failure,
        covering: Option<&Signature>,
    ) -> bool {
        let (covered, vaguely) = (covering.is_some(), covering.is_some_and(Signature::is_vague));
        // The panics and refusals that the commonest finding cannot explain are sampled apart, since
        // a rare bug is far less rare among those.
        let sort =
            covering.filter(|it| it.gives_up()).map_or(symptom.cause.clone(), Signature::to_string);
        let key = (subject.name.clone(), symptom.kind, sort, covered);
        let sampler = self.samplers.entry(key).or_default();
        sampler.seen += 1;
        let before = sampler.traits.len();
        sampler.traits.extend(
            symptom
                .loss
                .iter()
                .filter(|_| vaguely)
                .flat_map(|loss| loss.traits.into_iter().enumerate()),
        );
        if sampler.seen < sampler.due && sampler.traits.len() == before {
            return false;
        }
        let sparseness =
            if covered && self.time.is_none() { SPARSENESS_UNTIMED } else { SPARSENESS };
        sampler.due = sampler.seen + 1 + sampler.seen / sparseness;
        let elapsed = self.began.elapsed();
        let late = self.deadline(covered).is_some_and(|deadline| elapsed > deadline);
        // Against the clock, a known bug gets half the time at most, so that new ones never queue.
        let greedy = covered && self.time.is_some() && self.spent > elapsed / 2;
        !(late || greedy || interrupt::requested())
    }

    /// The failure, reduced if it can be, and the file that holds it unreduced.
    fn examine(
        &mut self,
        failure: Failure,
        signature: Signature,
        covering: Option<usize>,
    ) -> (Examined, Option<PathBuf>) {
        let valid = self.valid_case(&failure);
        let Failure { subject, case: index, mut symptom, past, .. } = failure;
        let generate =
            || (symptom.cause != Symptom::GENERATOR).then(|| self.case(subject, index))?;
        let case = valid.clone().or_else(generate);
        if case.is_none() {
            symptom.message += &format!(" (in case {index} of the campaign)");
        }
        let mut raw = Finding::with_signature(subject, signature, case, symptom);
        // Each try would wait as long again.
        let judges_hang = raw.symptom.kind == Kind::Bug && raw.symptom.cause == Symptom::TIMEOUT;
        let Some(case) = valid.filter(|_| !judges_hang) else {
            return (Examined::Finding(raw.into()), None);
        };
        // Reducing takes time, and a kill meanwhile must not lose the case.
        let precaution = covering.is_none().then(|| self.save(&mut raw, ".unreduced.rp").ok());
        let (began, mut deadline) = (self.began, self.deadline(covering.is_some()));
        let allowed = |time: Duration| match subject.compiler() {
            _ if subject.has_extras() && raw.symptom.kind == Kind::Wrong => Some(FOR_WRONG_CODE),
            _ if subject.has_extras() => Some(BESIDE_WRONG_CODE),
            // Each try starts a compiler anew.
            Some(_) => raw.symptom.timed_out.then_some(FOR_A_HANG),
            None => raw.symptom.timed_out.then(|| FOR_A_HANG.max(time / 4)),
        };
        if let Some(allowed) = self.time.and_then(allowed) {
            deadline = deadline.min(Some(began.elapsed() + allowed));
        }
        let late = || deadline.is_some_and(|deadline| began.elapsed() > deadline);
        let is_snare =
            |it: &Finding| it.signature.is_vague() && it.signature.is_akin_to(&raw.signature);
        let purpose =
            if self.findings.iter().any(is_snare) { Purpose::Distinction } else { Purpose::Triage };
        let reduced = self.supervisor.shrink(subject, (&case, &raw.symptom), purpose, &late);
        let examined = match (reduced, covering) {
            // Half reduced, a case of an old bug could pass for a new one.
            (Some(reduced), Some(index)) if !reduced.is_minimal => Examined::Like(index),
            // It broke a second rule too, and has been reduced to that.
            (Some(reduced), Some(index)) if !reduced.symptom.is_like(&raw.symptom) => {
                Examined::Like(index)
            }
            (Some(reduced), _) => Examined::Finding(Finding::of_reduced(subject, reduced).into()),
            (None, Some(index)) if interrupt::requested() => Examined::Like(index),
            (None, _) => self.look_back(raw, case, &past, &late),
        };
        (examined, precaution.flatten())
    }

    /// Examines a failure that its `case` alone does not bring back.
    fn look_back(
        &mut self,
        raw: Finding,
        case: Case,
        past: &Past,
        late: &dyn Fn() -> bool,
    ) -> Examined {
        let Finding { subject, symptom, signature, .. } = raw;
        let is_alike =
            |it: &Finding| !it.signature.always_recurs() && it.signature.is_akin_to(&signature);
        if let Some(index) = self.findings.iter().position(is_alike) {
            return Examined::Like(index);
        }
        let earlier: Vec<Case> = past.cases().filter_map(|it| self.case(&subject, it)).collect();
        let search =
            || self.supervisor.needed_before(&subject.source, &earlier, (&case, &symptom), late);
        // Its first try alone compiles all the earlier cases.
        let is_too_dear = subject.has_extras() && self.time.is_some();
        let (earlier, symptom) = match (!earlier.is_empty() && !is_too_dear).then(search).flatten()
        {
            Some((needed, again)) => {
                let symptom = again.after_others(needed.len());
                (needed, symptom)
            }
            None if interrupt::requested() => (earlier, symptom),
            // They may still make it likelier.
            None => (earlier, symptom.into_erratic()),
        };
        Examined::Finding(
            Finding { earlier, ..Finding::new(&subject, case, symptom).unreduced() }.into(),
        )
    }

    /// False if that finding is not on the disk.
    fn count_towards(&mut self, index: usize) -> bool {
        self.findings[index].hits += 1;
        self.findings[index].file.is_some()
    }

    fn save(&mut self, finding: &mut Finding, ending: &str) -> Result<PathBuf> {
        finding.options = self.supervisor.limits.options();
        self.store.save(finding, ending, |path| finding.replay_command(&path.to_string_lossy()))
    }

    /// Adds `finding`, or counts it towards one that covers it. False if it is not on the disk.
    fn admit(&mut self, mut finding: Finding) -> bool {
        // A known finding takes all that it can, so that a gate fails only on what is surely new.
        let takes = |one: &Finding, other: &Finding| {
            let is_apart =
                one.known_as.is_none() && one.signature.leaves_room_for(&other.signature);
            one.signature.covers(&other.signature) && !is_apart
        };
        let replaces = |old: &Finding| old.known_as.is_none() && takes(&finding, old);
        let is_better =
            |old: &Finding| replaces(old) && finding.instructions() < old.instructions();
        let covering = self.findings.iter().position(|old| takes(old, &finding));
        if let Some(index) = covering.filter(|&index| !is_better(&self.findings[index])) {
            return self.count_towards(index);
        }
        let outdone: Vec<Finding> = self.findings.extract_if(.., |old| replaces(old)).collect();
        if finding.case.is_some() {
            match self.save(&mut finding, ".rp") {
                Ok(path) => finding.file = Some(path),
                Err(error) => self.bar.suspend(|| note(format_args!("{}: {error:#}", program()))),
            }
        }
        for outdone in outdone {
            finding.hits += outdone.hits;
            let replaced = |old: &_| finding.file.as_ref().is_some_and(|new| new != old);
            if let Some(old) = outdone.file.filter(replaced) {
                self.store.withdraw(&old);
            }
        }
        let saved = finding.file.is_some();
        self.findings.push(finding);
        saved
    }
}
