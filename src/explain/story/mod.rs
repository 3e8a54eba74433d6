//! Picks the few lines that explain a failure, and says what each of them does.
//!
//! It follows one bit, the lowest that the witness shows to differ: back through the copies that
//! brought the wrong one, and through every place that ever held the right one.

mod history;
mod mention;
mod wording;

use super::ledger::Piece;
use super::places::slice;
use super::source::Focus;
use super::trace::Fault;
use super::values::ValueId;
use super::{Difference, Names, Source, Trace};
use history::History;
use regproof_verify::{Failure, Function, Operand, Place, Reading, Site, Target, VReg, Witness};
use serde::Serialize;
use std::ops::Range;
use wording::Teller;

/// How many of the copies that a lane has sat out are shown: the latest.
const MOST_SKIPPED: usize = 2;

/// The part that a line plays in a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// The original gives the value here.
    Defined,
    /// A place holds the right value from here on.
    Held,
    /// It destroys a copy of the right value.
    Destroyed,
    /// It brings the wrong value.
    Brought,
    /// The instruction at fault.
    Fault,
}

/// A remark on a part of a line.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    pub(crate) role: Role,
    pub(crate) line: u32,
    pub(crate) bytes: Range<usize>,
    /// Its step in the trace, if there is a trace.
    pub(crate) step: Option<usize>,
    pub(crate) text: String,
}

pub(super) struct Story {
    pub(super) headline: Option<String>,
    pub(super) notes: Vec<Note>,
    pub(super) vreg: Option<VReg>,
}

/// The operands that a broken rule's message names, counting the results and then the inputs.
pub(super) fn named_operands(target: &Target, listing: &Function, failure: &Failure) -> Vec<usize> {
    const MOST_OPERANDS: usize = 2;
    let is_named =
        |it| failure.message.contains(&format!("`{}`", listing.display_operand(target, it)));
    let operands = failure.site.into_iter().flat_map(|site| listing[site].operands()).enumerate();
    operands.filter(|(_, it)| is_named(it)).map(|(index, _)| index).take(MOST_OPERANDS).collect()
}

/// Points at the operands that a broken rule's message names, or else at its line.
pub(super) fn of_rule(
    source: Source,
    target: &Target,
    listing: &Function,
    failure: &Failure,
) -> Vec<Note> {
    let text = source.line(failure.line);
    let named = failure.site.into_iter().flat_map(|site| {
        let indices = named_operands(target, listing, failure).into_iter();
        indices.map(move |index| Focus::Operand(&listing[site], index))
    });
    let mut spans: Vec<_> = named.map(|focus| focus.within(text)).collect();
    spans.dedup();
    let last = spans.pop().unwrap_or_else(|| Focus::Statement.within(text));
    let note =
        |bytes, text| Note { role: Role::Fault, line: failure.line, bytes, step: None, text };
    let unlabelled = spans.into_iter().map(|bytes| note(bytes, String::new()));
    unlabelled.chain([note(last, format!("this breaks the rule `{}`", failure.rule))]).collect()
}

/// Explains the read at `site`, at which `trace` has stopped.
pub(super) fn of_run(source: Source, trace: &mut Trace, witness: &Witness, site: Site) -> Story {
    let (target, inst) = (trace.target, trace.listing[site].clone());
    let (input, focus) = match witness.reading {
        Reading::Input(index) | Reading::LateInput(index) => {
            (inst.inputs.get(index), Focus::Operand(&inst, inst.results.len() + index))
        }
        Reading::Root(_) => (None, Focus::List("roots")),
        _ => (None, Focus::Statement),
    };
    let location = match witness.reading {
        Reading::Preserved(reg)
        | Reading::Base(reg)
        | Reading::FrameRegister(reg)
        | Reading::Mask(reg) => Some(target.whole(reg)),
        Reading::Root(location) => Some(location),
        _ => input.and_then(|input| trace.held_in(input)),
    };
    let at_fault = location.map(|it| trace.places.of(it)).unwrap_or_default();

    let bit = u64::from(Difference(witness).bits().next().unwrap_or(0));
    let address = |ranges: &[Range<u64>]| slice(ranges, bit..bit + 1).first().map(|it| it.start);
    let (step, wrong_bit) = (trace.steps.len() - 1, address(&at_fault));
    trace.blame(Fault { step, bits: at_fault.clone(), wrong_bit });
    let found = wrong_bit.and_then(|at| trace.machine.bit_at(at));
    let in_original = input.map(|it| trace.original_bits(it)).unwrap_or_default();
    trace.original.read(&in_original);
    let defined = address(&in_original).and_then(|at| trace.original.bit_at(at));
    let wanted_value: Vec<_> = match witness.reading {
        Reading::Preserved(_) => {
            at_fault.iter().cloned().flatten().map(history::entry_bit).map(Some).collect()
        }
        _ => trace.original.bits_throughout(&in_original, trace.last_write(), trace.last_write()),
    };
    let wanted = wanted_value.get(bit as usize).copied().flatten();

    let as_written = input.and_then(Operand::as_virtual).and_then(|it| it.at.as_ref());
    let place = match (location, as_written) {
        (Some(location), _) => mention::location(target, location),
        (None, Some(Place::Constant(constant))) => format!("the constant {constant}"),
        (None, Some(Place::Load(_))) => "what this load gives".into(),
        _ => "this".into(),
    };
    let name = match input {
        Some(input) => format!("`{}`", crate::explain::operand_name(target, &trace.listing, input)),
        None => format!("the caller's {place}"),
    };
    let vreg = input.and_then(Operand::as_virtual).map(|it| it.vreg);
    let mut teller = Teller {
        source,
        trace,
        names: Names::new(trace),
        name,
        vreg,
        wanted,
        wanted_value,
        wanted_position: bit as usize,
        wanted_since: defined.map_or(0, |it| trace.step_of(it.start)),
        notes: Vec::new(),
    };
    if matches!(witness.reading, Reading::Mask(_)) {
        teller.note(Role::Fault, step, focus, format!("this runs while {place} is still changed"));
        return Story { headline: None, notes: teller.notes, vreg };
    }
    if trace.is_complete {
        teller.tell(defined, &History::of(trace, found, wanted));
    } else if let Some(base) = found.filter(|_| matches!(witness.reading, Reading::Base(_))) {
        teller.brought(&base);
    }

    let content = found.filter(|_| trace.is_complete);
    let content = content.and_then(|it| teller.wrong(&teller.read(&it, (place.clone(), at_fault))));
    let content = content.map(|it| it.with_bits());
    let name = &teller.name;
    let (headline, fault) = match (witness.reading, content) {
        (Reading::Base(_), _) => (None, format!("this takes its address from {place}")),
        (Reading::FrameRegister(_), _) => (None, format!("this runs while {place} is still moved")),
        (Reading::Input(1), _)
            if inst.cancels_itself()
                && defined.is_none_or(|it| it.piece.part.value == ValueId::GARBAGE) =>
        {
            (None, format!("this reads {name} twice, and the two places differ"))
        }
        (Reading::Root(_), content) => {
            let what = content.unwrap_or_else(|| "something".into());
            let headline = format!("the root {place} holds {what}, which is no reference");
            (Some(headline), format!("the collector takes {place} for a reference"))
        }
        (reading, content) => {
            let headline = match content {
                Some(what) => format!("{place} should hold {name}, but holds {what}"),
                None if location.is_none() => format!("{name} is not {place}"),
                None => format!("{place} does not hold {name}"),
            };
            let fault = match reading {
                Reading::Preserved(_) => format!("this returns without restoring {place}"),
                Reading::LateInput(_) => {
                    format!("this reads {name} from {place} after the collector")
                }
                _ if location.is_none() => format!("this takes {name} to be {place}"),
                _ => format!("this reads {name} from {place}"),
            };
            (Some(headline), fault)
        }
    };
    let mut headline = headline;
    if let Some(lane) = &witness.lane {
        let carries = |value: &[Piece]| {
            value.iter().any(|it| wanted.is_some_and(|own| own.value == it.part.value))
        };
        for &(step, place, _) in
            trace.skipped.iter().rev().filter(|it| carries(&it.2)).take(MOST_SKIPPED)
        {
            let (lane, place) = (lane.index, mention::location(target, place));
            let text =
                format!("lane {lane} is off, so this does not bring {} to {place}", teller.name);
            teller.note(Role::Destroyed, step, Focus::Statement, text);
        }
        headline = headline.map(|it| format!("in lane {}, {it}", lane.index));
    }
    teller.note(Role::Fault, step, focus, fault);
    let mut notes = teller.notes;
    notes.sort_by_key(|note| note.step);
    Story { headline, notes, vreg }
}
