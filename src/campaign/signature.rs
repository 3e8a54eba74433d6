//! What makes two failures one finding.
//!
//! A reduced case keeps only what its failure needs. So a signature is a cause and those needs, and
//! it covers every failure with that cause that has them and perhaps more.
//!
//! One mistake in a [`Mechanism`] breaks many rules, and nearly any feature can bring it out. So a
//! case that cannot do without one is filed under that alone.

use super::circumstances::Circumstances;
use super::{Kind, Symptom};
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

/// One panic or refusal, such as "no register fits", may have several reasons. These tell them apart.
const CONSTRAINTS: [Feature; 8] = [
    Feature::Fixed,
    Feature::Any,
    Feature::Stack,
    Feature::StackArgs,
    Feature::Tied,
    Feature::Early,
    Feature::Late,
    Feature::Clobbers,
];

/// Constraints that make an allocator run out of registers in the same way. In a refusal's
/// signature, the first of each stands for the others.
const ALIKE: [&[Feature]; 3] = [
    &[Feature::Fixed, Feature::Clobbers, Feature::StackArgs],
    &[Feature::Any, Feature::Stack],
    &[Feature::Tied, Feature::Early, Feature::Late],
];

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
    /// The failure does not always happen, so its case says nothing of what it needs.
    erratic: bool,
}

impl Signature {
    /// The signature of `symptom` on a case that has `features`.
    pub(crate) fn new(allocator: &str, symptom: &Symptom, features: Features) -> Self {
        let Symptom { kind, circumstances, erratic, .. } = *symptom;
        let cause = match symptom.cause.as_str() {
            words if kind == Kind::Refused => {
                let met = ALIKE.iter().filter(|alike| alike.iter().any(|&it| features.has(it)));
                Cause::GivesUp { place: words.into(), needs: met.map(|alike| alike[0]).collect() }
            }
            place if kind == Kind::Panic => Cause::GivesUp {
                place: place.into(),
                needs: features.intersection(CONSTRAINTS.into_iter().collect()),
            },
            told if cause_is_enough(symptom) => Cause::Told(told.into()),
            rule if LOST_VALUE.contains(&rule) => {
                Cause::Value { needs: INCIDENTAL.into_iter().fold(features, Features::without) }
            }
            rule => Cause::Placement(rule.into()),
        };
        let (mechanisms, erratic) = match cause {
            Cause::Told(_) | Cause::GivesUp { .. } => (Vec::new(), false),
            _ => (Mechanism::involved(&cause, circumstances, features), erratic),
        };
        Self { allocator: allocator.into(), kind, cause, mechanisms, erratic }
    }

    /// The signature of `symptom` on `case`, which must be valid.
    pub(crate) fn of(allocator: &str, symptom: &Symptom, case: &Case) -> Self {
        Self::new(allocator, symptom, Features::of(&case.target, &case.function))
    }

    /// Whether the two might be one bug, for all that is known before a case is reduced.
    pub(crate) fn is_akin_to(&self, other: &Self) -> bool {
        (&self.allocator, self.kind) == (&other.allocator, other.kind)
            && self.cause.is_akin_to(&other.cause)
    }

    /// Whether the reduced failure `other` is to count as this bug.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        // One refusal's words serve for every dead end, so one that needs nothing would hide all.
        let is_vague = self.kind == Kind::Refused && !self.cause.has_needs();
        self.may_explain(other) && !(is_vague && other.cause.has_needs())
    }

    /// Whether the bug with this signature can account for a failure with `other`.
    pub(crate) fn may_explain(&self, other: &Self) -> bool {
        let in_detail = || match &self.mechanisms[..] {
            [] => self.cause.covers(&other.cause),
            needed => needed.iter().all(|it| other.mechanisms.contains(it)),
        };
        self.is_akin_to(other) && if self.erratic { other.erratic } else { in_detail() }
    }

    /// Whether a failure that this may explain could, once reduced, turn out to be another bug.
    pub(crate) fn may_hide_another(&self) -> bool {
        matches!(self.cause, Cause::Placement(_) | Cause::Value { .. })
            || self.kind == Kind::Refused
            || self.cause.has_needs()
    }

    /// A file name that is the same wherever this signature is found, and safe in any shell.
    pub(crate) fn file_stem(&self) -> String {
        // FNV-1a: the standard hashers may change between releases and between machines.
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = self.to_string().bytes().fold(0xcbf2_9ce4_8422_2325, step);
        let words = self.allocator.split(|c: char| !c.is_ascii_alphanumeric());
        let parts = words.filter(|word| !word.is_empty()).chain([self.kind.name()]);
        let name: String = parts.flat_map(|part| part.chars().chain(['-'])).take(80).collect();
        format!("{name}{:010x}", hash >> 24)
    }
}

/// Whether the symptom itself says much of the bug, as a panic's place does. Wrong code all breaks the same few rules.
pub(super) fn cause_is_enough(symptom: &Symptom) -> bool {
    symptom.kind != Kind::Wrong || symptom.cause == Symptom::GARBAGE
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let in_detail = !self.erratic && self.mechanisms.is_empty();
        let cause = match &self.cause {
            Cause::Placement(_) if !in_detail => "placement",
            Cause::Told(cause) | Cause::Placement(cause) | Cause::GivesUp { place: cause, .. } => {
                cause
            }
            Cause::Value { .. } => "value",
        };
        let marks: Vec<&str> = match self.cause {
            _ if self.erratic => vec!["erratic"],
            Cause::Value { needs } | Cause::GivesUp { needs, .. } if in_detail => {
                needs.iter().map(Feature::name).collect()
            }
            _ => self.mechanisms.iter().map(|it| it.name()).collect(),
        };
        write!(f, "{} {} {cause}", self.allocator, self.kind.name())?;
        marks.iter().try_for_each(|mark| write!(f, " +{mark}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Feature::*;

    fn seen(rule: &str, features: &[Feature], change: fn(&mut Symptom)) -> Signature {
        let mut symptom = Symptom::new(Kind::Wrong, rule, "");
        change(&mut symptom);
        Signature::new("a", &symptom, features.iter().copied().collect())
    }

    fn wrong(rule: &str, features: &[Feature]) -> Signature {
        seen(rule, features, |_| {})
    }

    fn by(allocator: &str, signature: &Signature) -> Signature {
        Signature { allocator: allocator.into(), ..signature.clone() }
    }

    #[test]
    fn a_lost_value_covers_those_with_at_least_its_needs() {
        let known = wrong("value", &[Late, Params]);
        assert!(known.covers(&wrong("preserved", &[Late, Preserves])));
        assert!(!known.covers(&wrong("value", &[Tied])));
        assert!(!known.covers(&wrong("tied", &[Late])));
        assert!(!known.covers(&by("b", &known)));
        let disordered = seen("value", &[Branches], |it| it.circumstances.block_order = true);
        assert_eq!(disordered.to_string(), "a wrong value +block-order");
        assert!(!disordered.covers(&wrong("value", &[Branches, Clobbers])));
    }

    #[test]
    fn any_other_rule_is_its_own_signature() {
        assert!(wrong("early", &[Early, Stack]).covers(&wrong("early", &[Early])));
        assert!(!wrong("early", &[Early]).covers(&wrong("late", &[Early, Late])));
        assert!(wrong(CARELESS, &[]).covers(&wrong("late", &[Late])));
        assert!(!wrong(CARELESS, &[]).covers(&wrong("tied", &[Tied])));
    }

    #[test]
    fn a_mechanism_covers_all_that_involves_it_and_nothing_else() {
        let overlap = |it: &mut Symptom| it.circumstances.overlapping_registers = true;
        let (known, other) = (seen("late", &[Late], overlap), seen("limit", &[], overlap));
        assert!(known.covers(&other) && known.file_stem() == other.file_stem());
        assert!(!known.covers(&wrong("late", &[Late])) && wrong("late", &[]).covers(&known));
        assert!(!known.covers(&seen("value", &[Late], overlap)));
    }

    #[test]
    fn one_line_that_panics_for_other_constraints_is_another_finding() {
        let panic = |place, features| seen(place, features, |it| it.kind = Kind::Panic);
        let known = panic("a.rs:1", &[Tied, Loops]);
        assert_eq!(known.to_string(), "a panic a.rs:1 +tied");
        assert!(known.covers(&panic("a.rs:1", &[Tied, Clobbers])));
        assert!(!known.covers(&panic("a.rs:1", &[Fixed, Clobbers])));
        assert!(!known.covers(&panic("a.rs:2", &[Tied])));
        assert!(known.may_hide_another() && !panic("a.rs:1", &[Loops]).may_hide_another());
    }

    #[test]
    fn so_is_one_refusal() {
        let refusal = |features| seen("full", features, |it| it.kind = Kind::Refused);
        assert!(!refusal(&[Clobbers]).covers(&refusal(&[Any])));
        assert_eq!(refusal(&[Clobbers]), refusal(&[Fixed]));
        let (vague, other) = (refusal(&[Loops]), refusal(&[Any]));
        assert!(vague.may_explain(&other) && !vague.covers(&other) && vague.covers(&refusal(&[])));
    }

    #[test]
    fn erratic_failures_are_one_finding_that_hides_no_other() {
        let erratic = |features| seen("value", features, |it| it.erratic = true);
        assert!(erratic(&[Late]).covers(&erratic(&[Tied, CriticalEdges])));
        assert!(!erratic(&[]).covers(&wrong("value", &[Tied])));
    }

    #[test]
    fn a_file_name_has_nothing_of_a_path_or_a_shell() {
        let plain = wrong("value", &[]);
        let stem = by("-../$(my) <ra>\n", &plain).file_stem();
        assert!(stem.starts_with("my-ra-wrong-"), "{stem}");
        assert_ne!(stem, by("my ra", &plain).file_stem());
    }
}
