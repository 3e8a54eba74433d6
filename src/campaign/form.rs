//! What tells apart two bugs whose signature says next to nothing.
//!
//! A bare `wrong value` or `hang` would take in nearly every other bug. Its form is the rest of what
//! the reduced case shows: how the value is lost, and all that the failure still needs.

use super::signature::{CONTROL_FLOW, without_incidental};
use crate::subject::Symptom;
use crate::subject::loss::Fate;
use crate::{Case, Feature, Features};
use regproof_verify::Inst;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Form {
    /// Of a lost value.
    fate: Option<Fate>,
    needs: Features,
    /// For a missing store, the most results of one instruction, and for a missing load, the most
    /// inputs. No feature tells these.
    operands: usize,
}

impl Form {
    /// `case` must be valid, and as small as the reducer can make it.
    pub(super) fn of(symptom: &Symptom, case: &Case) -> Self {
        let fate = symptom.loss.map(|loss| loss.fate);
        let features = Features::of(&case.target, &case.function);
        let mut needs = without_incidental(features);
        if fate == Some(Fate::ResultNeverStored) && features.has(Feature::KnownOpcodes) {
            needs = needs.with(Feature::KnownOpcodes);
        }
        // A stack map is only one more reader of a slot that was never filled.
        if symptom.loss.is_some_and(|loss| loss.is_of_root && loss.fate.is_omission()) {
            needs = needs.without(Feature::Safepoints);
        }
        let operands = |inst: &Inst| match fate {
            Some(Fate::ResultNeverStored) => inst.results.len(),
            Some(Fate::NeverLoaded) => inst.inputs.len(),
            _ => 0,
        };
        let operands = case.function.insts().map(|(_, inst)| operands(inst)).max().unwrap_or(0);
        Self { fate, needs, operands }
    }

    /// Whether a case with these `features` has all that this needs.
    pub(super) fn may_be_in(&self, features: Features) -> bool {
        self.needs.intersection(features) == self.needs
    }

    pub(super) fn covers(&self, other: &Self) -> bool {
        match self.fate.zip(other.fate) {
            // Code is left out wherever its trigger is, so a case that needs more has another trigger.
            // But the reducer cannot always get rid of an edge between a value and its reader.
            Some((fate, same)) if fate.is_omission() => {
                let is_shared = |it| self.needs.has(it) || CONTROL_FLOW.contains(&it);
                fate == same
                    && self.may_be_in(other.needs)
                    && other.needs.iter().all(is_shared)
                    && self.operands <= other.operands
            }
            // For one value to overwrite another they must meet, and any feature can bring that about.
            Some((fate, other)) => fate.is_akin_to(other),
            None if self.needs == Features::NONE => other.needs == Features::NONE,
            None => self.may_be_in(other.needs),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let operands = format!("{} operands", self.operands);
        let mut needs: Vec<&str> = self.needs.iter().map(|it| -> &str { it.name() }).collect();
        needs.extend((self.operands > 1).then_some(&*operands));
        self.fate.iter().try_for_each(|fate| write!(f, "{}; ", fate.name()))?;
        match needs.is_empty() {
            true => write!(f, "needs no feature"),
            false => write!(f, "needs {}", needs.join(", ")),
        }
    }
}
