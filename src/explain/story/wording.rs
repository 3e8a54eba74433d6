//! Puts each event of a bit's history into words, on the line where it happens.

use super::history::History;
use super::mention::location;
use super::{Note, Role};
use crate::explain::ledger::WriteId;
use crate::explain::source::Focus;
use crate::explain::trace::{How, Write};
use crate::explain::{Age, Names, Origin, Part, Places, Segment, Source, Trace};
use regproof_verify::{Status, VReg};

/// Of a longer chain of copies, only the two ends are told.
const MOST_COPIES: usize = 4;

pub(super) struct Teller<'a> {
    pub(super) source: Source<'a>,
    pub(super) trace: &'a Trace<'a>,
    pub(super) names: Names<'a>,
    /// What to call the right value.
    pub(super) name: String,
    pub(super) vreg: Option<VReg>,
    /// The right bit.
    pub(super) wanted: Option<Part>,
    /// All the bits of the right value, and which of them that one is.
    pub(super) wanted_value: Vec<Option<Part>>,
    pub(super) wanted_position: usize,
    /// The step from which the original has it under that name.
    pub(super) wanted_since: usize,
    pub(super) notes: Vec<Note>,
}

impl Teller<'_> {
    /// `defined` is the original's stay of the right bit.
    pub(super) fn tell(&mut self, defined: Option<Segment>, history: &History) {
        let step = |stay: &Segment| self.trace.step_of(stay.start);
        let holders = history.lost.iter().chain(&history.survivor);
        if let Some(defined) = defined
            && self.how(defined.start) != How::LeftBehind
            && !holders.clone().any(|it| step(it) == step(&defined))
        {
            self.defined(&defined, history.was_held);
        }
        holders.for_each(|stay| self.held(stay));
        if let Some(lost) = &history.lost {
            self.destroyed(lost, history.was_last);
        }
        let (destroyer, count) = (history.lost.and_then(|it| it.end), history.wrong.len());
        for (depth, stay) in history.wrong.iter().enumerate().rev() {
            let is_told = depth + 1 == count || depth + 1 < MOST_COPIES;
            if is_told && Some(stay.start) != destroyer {
                self.brought(stay);
            }
        }
    }

    pub(super) fn note(&mut self, role: Role, step: usize, focus: Focus, mut text: String) {
        let at = self.trace.steps[step];
        if at.site.is_some() && self.trace.visits[at.block.index()] > 1 {
            text += &format!(" (pass {})", at.visit);
        }
        let bytes = focus.within(self.source.line(at.line));
        self.notes.push(Note { role, line: at.line, bytes, step: Some(step), text });
    }

    /// A note on `write`. On entry it points at the parameter `vreg`.
    fn note_on(&mut self, role: Role, write: WriteId, vreg: Option<VReg>, text: String) {
        let (trace, Write { step, how, .. }) = (self.trace, self.trace.writes[write.0]);
        let inst = trace.steps[step].site.map(|site| &trace.listing[site]);
        let focus = match (how, inst, vreg) {
            (
                How::Result(index) | How::Beside(index) | How::Missing(index) | How::Early(index),
                Some(inst),
                _,
            ) => Focus::Operand(inst, index),
            (How::Clobber, ..) => Focus::List("clobbers"),
            (How::Moved | How::LeftBehind, ..) => Focus::List("roots"),
            (How::Entry | How::Argument, _, Some(vreg)) => Focus::Vreg(&trace.listing[vreg].name),
            _ => Focus::Statement,
        };
        self.note(role, step, focus, text);
    }

    fn how(&self, write: WriteId) -> How {
        self.trace.writes[write.0].how
    }

    /// What to call the bits that the original writes together with `stay`.
    fn written_with(&self, stay: &Segment) -> String {
        let Some(vreg) = self.vreg else { return self.name.clone() };
        let whole = self.trace.whole_vreg(vreg);
        let together = self.trace.bindings().filter(|it| it.0 == vreg && it.1.start == stay.start);
        let (lo, hi) = together
            .map(|(_, it)| it.range())
            .fold((stay.at, stay.at), |(lo, hi), it| (lo.min(it.start), hi.max(it.end)));
        self.vreg_bits(vreg, (lo - whole.start) as usize..(hi - whole.start) as usize)
    }

    fn defined(&mut self, stay: &Segment, was_held: bool) {
        let (trace, name) = (self.trace, self.written_with(stay));
        let site = trace.steps[trace.step_of(stay.start)].site;
        let is_removed = site.is_some_and(|site| trace.listing[site].status == Status::Removed);
        let source = stay.piece.from.and_then(Places::vreg_at);
        let mut text = match (self.how(stay.start), source, trace.origin(stay)) {
            (How::Entry, _, Origin::Constant(_)) => format!("{name} starts as zero"),
            (How::Entry, ..) => format!("{name} has its value on entry"),
            (_, Some(source), _) => {
                format!("{name} takes its value from `%{}`", trace.listing[source].name)
            }
            (_, _, Origin::Constant(constant)) if stay.piece.from.is_none() => {
                format!("{name} becomes {constant}")
            }
            _ => format!("{name} gets its value here"),
        };
        match (was_held, is_removed) {
            (true, _) => {}
            (false, true) => text += ", but this is removed and no copy of it is made",
            (false, false) => text += ", but nothing puts that in a register or a slot",
        }
        self.note_on(Role::Defined, stay.start, source.or(self.vreg), text);
    }

    fn held(&mut self, stay: &Segment) {
        let sight = self.written(stay, stay.end.is_none());
        let right = self.right(&sight);
        let (name, place) = (&right.what, right.part_of(&sight.place));
        let mut text = match self.how(stay.start) {
            How::Entry if self.vreg.is_none() => format!("{place} holds it on entry"),
            How::Entry => format!("{name} arrives in {place}"),
            How::Moved => format!("the collector updates {name} in {place}"),
            How::LeftBehind => format!("{name} stays in {place}"),
            _ if stay.piece.from.is_some() => format!("{name} is copied to {place}"),
            _ => format!("{name} is put in {place}"),
        };
        if stay.end.is_none() {
            text += ", and is still there at the read";
        } else if self.vreg.is_none() && self.how(stay.start) == How::Entry {
            // That a register holds its entry value on entry goes without saying.
            return;
        }
        self.note_on(Role::Held, stay.start, right.vreg, text);
    }

    /// What the right value is called at `step`, which may be before it has its final name.
    fn known_as(&self, step: usize) -> String {
        let bit = self.wanted.filter(|_| step < self.wanted_since);
        let name = bit.and_then(|bit| self.names.best(bit, step, self.vreg));
        match name.filter(|it| it.age == Age::Current) {
            Some(it) => format!("`%{}`", self.trace.listing[it.vreg].name),
            None => self.name.clone(),
        }
    }

    fn destroyed(&mut self, lost: &Segment, was_last: bool) {
        let (trace, Some(end)) = (self.trace, lost.end) else { return };
        let (name, (place, _)) = (self.known_as(trace.step_of(end)), self.place(lost));
        let successors = trace.segments().iter().filter(|it| it.start == end);
        let mut successors = successors.filter_map(|it| it.bit_at(lost.at));
        let content = successors.find_map(|it| self.wrong(&self.overwritten(lost, &it)));
        let with = content.map(|it| format!("{} with {}", it.part_of(&place), it.what));
        let with = with.as_ref().unwrap_or(&place);
        let written = trace.writes[end.0].location.map(|it| location(trace.target, it));
        let through = written.filter(|it| *it != place);
        let subject = through.as_ref().map_or("this".into(), |it| format!("this write of {it}"));
        let mut text = match self.how(end) {
            How::Clobber => match through {
                Some(other) => format!("this clobbers {other}, and with it {place}"),
                None => format!("this clobbers {place}"),
            },
            How::LeftBehind => format!("the collector may move {name}, and {place} is not a root"),
            How::Missing(_) => format!("on this edge the result leaves garbage in {place}"),
            How::Early(_) => format!("the early result overwrites {place} before this throws"),
            How::Beside(_) => format!("{subject} also fills {with}"),
            _ => format!("{subject} overwrites {with}"),
        };
        if was_last && self.how(end) != How::LeftBehind {
            text += &format!("; no copy of {name} is left");
        }
        self.note_on(Role::Destroyed, end, None, text);
    }

    pub(super) fn brought(&mut self, stay: &Segment) {
        let sight = self.written(stay, false);
        let wrong = self.wrong(&sight).filter(|_| self.trace.is_complete);
        let (place, vreg) = (&sight.place, wrong.as_ref().and_then(|it| it.vreg));
        let part = wrong.as_ref().map_or(place.clone(), |it| it.part_of(place));
        let text = match (self.how(stay.start), wrong.map(|it| it.what)) {
            (How::Entry, Some(what)) if vreg.is_some() => format!("{what} arrives in {part}"),
            (How::Entry, _) => format!("nothing has written {part} on this path"),
            (How::Clobber, _) => format!("this clobbers {place}"),
            (How::Missing(_), _) => format!("on this edge the result leaves garbage in {place}"),
            (How::Early(_), _) => format!("the early result overwrites {place} before this throws"),
            (How::LeftBehind, _) => format!("the collector runs, and {place} is not a root"),
            (How::Moved, _) => format!("the collector may change {place}, as it is a root"),
            (How::Beside(_), Some(what)) => format!("this leaves {what} in {part}"),
            (_, Some(what)) if stay.piece.from.is_some() => {
                format!("this copies {what} to {part}")
            }
            (_, Some(what)) => format!("this puts {what} in {part}"),
            (_, None) => format!("this writes {place}"),
        };
        self.note_on(Role::Brought, stay.start, vreg, text);
    }
}
