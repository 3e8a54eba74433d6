//! What makes two failures one finding.
//!
//! A reduced case keeps only what its failure needs. So a signature is a cause and those needs, and
//! it covers every failure with that cause that has them and perhaps more.
//!
//! One mistake in a [`Mechanism`] breaks many rules, and nearly any feature can bring it out. So a
//! case that cannot do without one is filed under that alone.
//!
//! A signature that names no place, rule or rare need would cover nearly any bug. It covers only
//! those of its own [`Form`].
//!
//! A compiler's fault is told by its pass and its rule. What its case needs says little of it.

use super::form::Form;
use crate::subject::circumstances::Circumstances;
use crate::subject::loss::Fate;
use crate::subject::symptom::Recurrence;
use crate::subject::{Kind, Symptom};
use crate::{Case, Feature, Features};
use std::fmt;

/// Features that a reduced case keeps merely to make or use a value, and that say nothing of a bug.
const INCIDENTAL: [Feature; 8] = [
    Feature::Params,
    Feature::Preloads,
    Feature::DeadResults,
    Feature::Rematerialisable,
    Feature::KnownOpcodes,
    Feature::HighPressure,
    Feature::SeveralClasses,
    Feature::Calls,
];

/// Features of the graph, which most functions have and many bugs need.
pub(super) const CONTROL_FLOW: [Feature; 5] = [
    Feature::Branches,
    Feature::Loops,
    Feature::Switches,
    Feature::BlockParams,
    Feature::BranchInputs,
];

pub(super) fn without_incidental(features: Features) -> Features {
    INCIDENTAL.into_iter().fold(features, Features::without)
}

/// One panic or refusal, such as "no register fits", may have several reasons. These tell them apart.
const DEMANDS: [Feature; 11] = [
    Feature::Fixed,
    Feature::Any,
    Feature::Stack,
    Feature::StackArgs,
    Feature::Tied,
    Feature::Early,
    Feature::Late,
    Feature::Clobbers,
    Feature::ClassPrefix,
    Feature::BranchResults,
    Feature::RepeatedOperands,
];

pub(super) fn demands_among(features: Features) -> Features {
    features.intersection(DEMANDS.into_iter().collect())
}

/// The rules that a lost value breaks. Which of them it is depends on who reads the value next.
const LOST_VALUE: [&str; 5] = ["value", "preserved", "address", "root", "unbalanced"];

/// The rule that a careless choice of register can break on any instruction, and those that the same
/// choice breaks where the function has the constraint for it.
const CARELESS: &str = "results-overlap";
const ALSO_CARELESS: [&str; 8] =
    ["roots-overlap", "early", "late", "reserved", "unallocatable", "limit", "pinned", "no-spill"];

/// A part of an allocator that all of its other parts go through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mechanism {
    OverlappingRegisters,
    SlotMoves,
    SlotMovesOnEdges,
    CriticalEdges,
    NoCodeEdges,
    BlockOrder,
    Unwinds,
    Entries,
    /// For the placement of operands only. Where values are lost, it takes in too many bugs.
    RepeatedOperands,
}

impl Mechanism {
    fn involved(cause: &Cause, circumstances: Circumstances, features: Features) -> Vec<Self> {
        let each = [
            circumstances.overlapping_registers.then_some(Self::OverlappingRegisters),
            circumstances.slot_moves.then_some(Self::SlotMoves),
            circumstances.slot_moves_on_edges.then_some(Self::SlotMovesOnEdges),
            features.has(Feature::CriticalEdges).then_some(Self::CriticalEdges),
            features.has(Feature::NoCodeEdges).then_some(Self::NoCodeEdges),
            circumstances.block_order.then_some(Self::BlockOrder),
            features.has(Feature::Unwinds).then_some(Self::Unwinds),
            features.has(Feature::Entries).then_some(Self::Entries),
            (features.has(Feature::RepeatedOperands) && matches!(cause, Cause::Placement(_)))
                .then_some(Self::RepeatedOperands),
        ];
        each.into_iter().flatten().collect()
    }

    fn name(self) -> &'static str {
        match self {
            Self::OverlappingRegisters => "overlapping-registers",
            Self::SlotMoves => "slot-moves",
            Self::SlotMovesOnEdges => "slot-moves-on-edges",
            Self::CriticalEdges => "critical-edges",
            Self::NoCodeEdges => "no-code-edges",
            Self::BlockOrder => "block-order",
            Self::Unwinds => "unwinds",
            Self::Entries => "entries",
            Self::RepeatedOperands => "repeated-operands",
        }
    }
}

/// What tells one bug from another.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Cause {
    /// What a hang, an undecided listing or the like says of itself.
    Told(String),
    /// The rule or the crash, where a part of a compiler is known to be at fault.
    Located(String),
    /// Where it panics or how it refuses, and the constraints that this takes.
    GivesUp { place: String, needs: Features },
    /// The rule that the text of the listing breaks.
    Placement(String),
    /// A value is lost, which says little. So the features count.
    Value { needs: Features },
}

impl Cause {
    fn has_needs(&self) -> bool {
        matches!(self, Self::GivesUp { needs, .. } | Self::Value { needs } if needs.iter().next().is_some())
    }
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Placement(rule), Self::Placement(other)) => {
                rule == other || rule == CARELESS && ALSO_CARELESS.contains(&other.as_str())
            }
            (Self::Value { needs }, Self::Value { needs: has })
            | (Self::GivesUp { needs, .. }, Self::GivesUp { needs: has, .. }) => {
                self.is_akin_to(other) && needs.intersection(*has) == *needs
            }
            _ => self == other,
        }
    }

    fn is_akin_to(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Placement(_), Self::Placement(_)) | (Self::Value { .. }, Self::Value { .. }) => {
                true
            }
            (Self::GivesUp { place, .. }, Self::GivesUp { place: other, .. }) => place == other,
            _ => self == other,
        }
    }
}

/// The identity of a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signature {
    pub(crate) allocator: String,
    pub(crate) kind: Kind,
    cause: Cause,
    mechanisms: Vec<Mechanism>,
    /// Unless it always happens, its case says nothing of what it needs.
    recurrence: Recurrence,
    manner: String,
    /// How a value is lost, if that is the same however large the case.
    mistake: Option<Fate>,
    /// All that the case has.
    features: Features,
    /// None until the case is reduced.
    form: Option<Form>,
}

impl Signature {
    /// The signature of `symptom` on a case that has `features`.
    pub(crate) fn new(allocator: &str, symptom: &Symptom, features: Features) -> Self {
        let Symptom { kind, circumstances, recurrence, .. } = *symptom;
        let cause = match symptom.cause.as_str() {
            rule if symptom.is_located => Cause::Located(rule.into()),
            place if matches!(kind, Kind::Panic | Kind::Refused) => {
                Cause::GivesUp { place: place.into(), needs: demands_among(features) }
            }
            told if cause_is_enough(symptom) => Cause::Told(told.into()),
            rule if LOST_VALUE.contains(&rule) => {
                Cause::Value { needs: without_incidental(features) }
            }
            rule => Cause::Placement(rule.into()),
        };
        let mechanisms = match cause {
            Cause::Told(_) | Cause::Located(_) | Cause::GivesUp { .. } => Vec::new(),
            _ => Mechanism::involved(&cause, circumstances, features),
        };
        let mistake = symptom.loss.and_then(|it| it.fate.if_telling());
        let (allocator, manner) = (allocator.into(), symptom.manner.clone());
        Self {
            allocator,
            kind,
            cause,
            mechanisms,
            recurrence,
            manner,
            mistake,
            features,
            form: None,
        }
    }

    /// The signature of `symptom` on `case`, which must be valid and is taken to be reduced.
    pub(crate) fn of(allocator: &str, symptom: &Symptom, case: &Case) -> Self {
        let signature = Self::new(allocator, symptom, Features::of(&case.target, &case.function));
        let form = signature.always_recurs().then(|| Form::of(symptom, case));
        Self { form, ..signature }
    }

    /// Whether what it prints is too little to tell one bug from another.
    pub(crate) fn is_vague(&self) -> bool {
        self.always_recurs()
            && match &self.cause {
                Cause::Told(_) => matches!(self.kind, Kind::Wrong | Kind::Hang),
                Cause::Located(_) => false,
                // A crash has only its last words, where a panic has its line.
                Cause::GivesUp { .. } => {
                    !self.cause.has_needs()
                        && (self.kind == Kind::Refused || !self.manner.is_empty())
                }
                Cause::Placement(_) => !self.manner.is_empty(),
                Cause::Value { needs } => {
                    self.mechanisms.is_empty()
                        && needs.iter().all(|it| it != Feature::Loops && CONTROL_FLOW.contains(&it))
                }
            }
    }

    pub(crate) fn without_form(self) -> Self {
        Self { form: None, ..self }
    }

    /// What tells it from other findings that print the same signature.
    pub(crate) fn form(&self) -> Option<String> {
        self.form.as_ref().filter(|_| self.is_vague()).map(Form::to_string)
    }

    /// Whether it is of a panic or a refusal.
    pub(super) fn gives_up(&self) -> bool {
        matches!(self.cause, Cause::GivesUp { .. })
    }

    pub(super) fn always_recurs(&self) -> bool {
        self.recurrence == Recurrence::Always
    }

    /// Whether a finding's `saved` signature has this cause, but for a line number.
    pub(crate) fn has_cause_of(&self, saved: &str) -> bool {
        let cause = |signature: &str| {
            let (_, rest) = signature.rsplit_once(&format!(" {} ", self.kind.name()))?;
            rest.split([' ', ':']).next().map(str::to_owned)
        };
        // Release 0.1.0 located no fault, and may have filed it under a mechanism.
        let is_earlier_name = |saved: &str| self.is_located() && saved == "placement";
        cause(saved).is_none_or(|it| is_earlier_name(&it) || Some(it) == cause(&self.to_string()))
    }

    fn is_located(&self) -> bool {
        matches!(self.cause, Cause::Located(_))
    }

    /// Whether the two might be one bug, for all that is known before a case is reduced.
    pub(crate) fn is_akin_to(&self, other: &Self) -> bool {
        (&self.allocator, self.kind) == (&other.allocator, other.kind)
            && self.cause.is_akin_to(&other.cause)
    }

    /// Whether the reduced failure `other` is to count as this bug.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        // One refusal's words serve for every dead end, so one that needs nothing would hide all.
        let hides_all =
            self.kind == Kind::Refused && !self.cause.has_needs() && other.cause.has_needs();
        let own = self.form.as_ref().filter(|_| self.is_vague());
        let in_form = own.is_none_or(|own| other.form.as_ref().is_some_and(|it| own.covers(it)));
        self.may_explain(other) && !hides_all && in_form
    }

    /// Whether `other`, which this covers, is still to be shown beside it. A panic or a refusal that
    /// cannot do without one more demand is often another bug that ends on the same line.
    pub(crate) fn leaves_room_for(&self, other: &Self) -> bool {
        self.gives_up()
            && self.cause.has_needs()
            && other.form.is_some()
            && self.cause != other.cause
    }

    /// Whether the bug with this signature can account for a failure with `other`.
    pub(crate) fn may_explain(&self, other: &Self) -> bool {
        let in_detail = || match &self.mechanisms[..] {
            [] => self.cause.covers(&other.cause),
            needed => needed.iter().all(|it| other.mechanisms.contains(it)),
        };
        let has_needs = || self.form.as_ref().is_none_or(|form| form.may_be_in(other.features));
        let in_form = || !self.is_vague() || self.mistake == other.mistake && has_needs();
        self.is_akin_to(other)
            && self.manner == other.manner
            && match self.always_recurs() {
                true => other.always_recurs() && in_detail() && in_form(),
                false => !other.always_recurs(),
            }
    }

    /// Whether a failure that this may explain could, once reduced, turn out to be another bug.
    pub(crate) fn may_hide_another(&self) -> bool {
        matches!(self.cause, Cause::Placement(_) | Cause::Value { .. })
            || self.cause.has_needs()
            || self.is_vague()
    }

    /// A file name that is the same wherever this signature is found with this `case`, and safe in any shell.
    pub(crate) fn file_stem(&self, case: &str) -> String {
        // FNV-1a: the standard hashers may change between releases and between machines.
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = self.to_string().bytes().chain(case.bytes()).fold(0xcbf2_9ce4_8422_2325, step);
        let words = self.allocator.split(|c: char| !c.is_ascii_alphanumeric());
        let parts = words.filter(|word| !word.is_empty()).chain([self.kind.name()]);
        let name: String = parts.flat_map(|part| part.chars().chain(['-'])).take(80).collect();
        format!("{name}{:010x}", hash >> 24)
    }
}

/// Whether the symptom itself says much of the bug, as a panic's place does. Wrong code all breaks the same few rules.
pub(super) fn cause_is_enough(symptom: &Symptom) -> bool {
    symptom.kind != Kind::Wrong || symptom.cause == Symptom::GARBAGE || symptom.is_located
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let in_detail = self.always_recurs() && self.mechanisms.is_empty();
        let cause = match &self.cause {
            Cause::Placement(_) if !in_detail => "placement",
            Cause::Located(rule) if LOST_VALUE.contains(&rule.as_str()) => "value",
            Cause::Told(cause)
            | Cause::Located(cause)
            | Cause::Placement(cause)
            | Cause::GivesUp { place: cause, .. } => cause,
            Cause::Value { .. } => "value",
        };
        let marks: Vec<&str> = match self.cause {
            _ if self.recurrence == Recurrence::Erratic => vec!["erratic"],
            _ if self.recurrence == Recurrence::AfterOthers => vec!["after-others"],
            Cause::Value { needs } | Cause::GivesUp { needs, .. } if in_detail => {
                needs.iter().map(Feature::name).collect()
            }
            _ => self.mechanisms.iter().map(|it| it.name()).collect(),
        };
        write!(f, "{} {} {cause}", self.allocator, self.kind.name())?;
        if self.is_located() && !self.manner.is_empty() {
            write!(f, " in {}", self.manner)?;
        }
        marks.iter().try_for_each(|mark| write!(f, " +{mark}"))
    }
}

#[cfg(test)]
mod tests;
