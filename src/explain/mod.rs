//! Says why a listing is wrong, in terms of its own lines.
//!
//! ```text
//! witness path ─► trace ─► story ─► terminal
//!                   └────────┴────► report::html
//! ```
//!
//! The judges give a path and two values. The [`Trace`] walks that path again with names in place
//! of numbers, and the story picks out the few writes that matter. No verdict depends on any of it.

mod difference;
mod ledger;
mod names;
mod pair;
mod places;
mod source;
mod story;
mod symptom;
mod terminal;
mod tour;
mod trace;
mod values;

pub(crate) use difference::Difference;
pub(crate) use ledger::{Part, Segment};
pub(crate) use names::{Age, Name, Names};
pub(crate) use pair::PairStory;
pub(crate) use places::Places;
pub(crate) use source::{Quote, Source, clobber_list, comment_start, vreg_mentions};
pub(crate) use story::{Note, Role};
pub(crate) use symptom::describe_symptom;
pub(crate) use tour::tours;
pub(crate) use trace::Trace;
pub(crate) use values::Origin;

use crate::Case;
use crate::subject::{Kind, Symptom};
use regproof_verify::{
    Failure, Function, Operand, Target, VReg, Verdict, VirtualOperand, Witness, check, parse,
};
use std::sync::Arc;

/// A failure, with all that is needed to show it.
pub(crate) struct Explanation<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) listing: &'a Function,
    pub(crate) failure: &'a Failure,
    /// What goes wrong, without the numbers.
    pub(crate) headline: String,
    /// In the order in which they happen. The last is the instruction at fault.
    pub(crate) notes: Vec<Note>,
    /// The run up to that instruction, if a run shows the failure.
    pub(crate) trace: Option<Trace<'a>>,
    /// The vreg whose value is missing.
    pub(crate) vreg: Option<VReg>,
}

impl<'a> Explanation<'a> {
    /// `listing` must have been read from `source`, and `failure` be the judges' word on it.
    pub(crate) fn new(
        source: Source<'a>,
        target: &'a Target,
        listing: &'a Function,
        failure: &'a Failure,
    ) -> Self {
        let headline = failure.message.clone();
        let mut this =
            Self { source, listing, failure, headline, notes: Vec::new(), trace: None, vreg: None };
        match failure.witness.as_ref().zip(failure.site) {
            Some((witness, site)) => {
                let mut trace = Trace::up_to(target, listing, witness, site);
                let told = story::of_run(source, &mut trace, witness, site);
                (this.notes, this.vreg, this.trace) = (told.notes, told.vreg, Some(trace));
                this.headline = told.headline.unwrap_or(this.headline);
            }
            None => this.notes = story::of_rule(source, target, listing, failure),
        }
        this
    }

    /// A run through the instruction that breaks a rule, with the places of its operands at fault.
    pub(crate) fn run_through_rule(&self, target: &'a Target) -> Option<Trace<'a>> {
        let site = self.failure.site?;
        let mut trace = Trace::along(target, self.listing, &tour::way_through(self.listing, site)?);
        let step = trace.steps.iter().position(|step| step.site == Some(site))?;
        let named = story::named_operands(target, self.listing, self.failure);
        let operands = trace.listing[site].operands().enumerate();
        let operands = operands.filter(|(index, _)| named.is_empty() || named.contains(index));
        let places = operands.filter_map(|(_, operand)| trace.held_in(operand));
        let bits = places.flat_map(|place| trace.places.of(place)).collect();
        trace.blame(trace::Fault { step, bits, wrong_bit: None });
        Some(trace)
    }

    /// The path of the run, if a run shows the failure.
    pub(crate) fn path(&self) -> Option<String> {
        Some(path_of(self.listing, self.failure.witness.as_ref()?))
    }
}

/// `operand` without its constraints and its place.
pub(crate) fn operand_name(target: &Target, function: &Function, operand: &Operand) -> String {
    let bare = operand.as_virtual().map(|operand| {
        let mut bare = VirtualOperand::new(operand.vreg);
        bare.bits = operand.bits;
        Operand::from(bare)
    });
    function.display_operand(target, bare.as_ref().unwrap_or(operand)).to_string()
}

/// The labels of the blocks that a run visits. A block that repeats at once is given once, and a
/// long path by its two ends.
pub(crate) fn path_of(function: &Function, witness: &Witness) -> String {
    const ENDS: usize = 8;
    let hidden = usize::from(function.has_several_entries());
    let visits = witness.path[hidden..].chunk_by(|a, b| a == b);
    let labels = visits.map(|visits| match (&function[visits[0]].label, visits.len()) {
        (label, 1) => label.to_string(),
        (label, times) => format!("{label} ({times} times)"),
    });
    let mut labels: Vec<String> = labels.collect();
    if let Some(more @ 2..) = labels.len().checked_sub(2 * ENDS) {
        labels.splice(ENDS..ENDS + more, [format!("({more} more)")]);
    }
    labels.join(" -> ")
}

/// Under a mask: a row for each mask of the run, with the line from which it holds and whether the
/// witness's lane is on. Of many, the latest.
pub(crate) fn masks_of(
    function: &Function,
    witness: &Witness,
    shown: impl Fn(u32) -> u32,
) -> Vec<String> {
    const MOST_MASKS: usize = 16;
    let Some(lane) = &witness.lane else { return Vec::new() };
    let firsts = lane.masks.chunk_by(|a, b| a.1 == b.1).map(|alike| &alike[0]);
    let rows = firsts.map(|(site, mask)| {
        let (state, digits) =
            (if mask.bit(lane.index) { "on " } else { "off" }, mask.width().div_ceil(4));
        let (line, bits) = (shown(function[*site].pos.line), mask.to_string());
        let bits = bits.trim_start_matches("0x");
        format!("0x{bits:0>0$}  lane {1} {state}  from line {line}", digits as usize, lane.index)
    });
    let mut rows: Vec<String> = rows.collect();
    if let Some(more @ 2..) = rows.len().checked_sub(MOST_MASKS) {
        rows.splice(..more, [format!("({more} earlier)")]);
    }
    rows
}

/// The listing that a symptom carries, read back and judged again so that it has lines.
pub(crate) struct Relisted<'a> {
    /// Its lines count from its `fn`.
    pub(crate) source: Source<'a>,
    pub(crate) target: Arc<Target>,
    pub(crate) listing: Function,
    pub(crate) verdict: Verdict,
}

impl<'a> Relisted<'a> {
    /// None if there is no listing, or if it is wrong only beside the allocator's input.
    pub(crate) fn of(case: &Case, symptom: &'a Symptom) -> Option<Self> {
        let text = symptom.listing.as_ref().filter(|_| symptom.kind == Kind::Wrong)?;
        let mut file = parse(&format!("{}{text}", case.target.header())).ok()?;
        let listing = file.functions.pop()?;
        let verdict = check(&file.target, &listing).ok()?;
        verdict.failure()?;
        let source = Source::new(text, listing.pos.line).numbered_from(1);
        Some(Self { source, target: file.target, listing, verdict })
    }

    pub(crate) fn explanation(&self) -> Option<Explanation<'_>> {
        Some(Explanation::new(self.source, &self.target, &self.listing, self.verdict.failure()?))
    }
}

#[cfg(test)]
mod tests;
