//! Cuts each stay of a value into bars, wherever its name changes.
//!
//! Invariant: a bar's label is true of all its bits, at every step that it spans.

use crate::explain::{Age, Name, Names, Origin, Part, Segment, Trace};
use regproof_verify::VReg;
use std::ops::Range;

pub(super) struct Bar {
    /// The address of its first bit.
    pub(super) at: u64,
    pub(super) part: Part,
    pub(super) steps: Range<usize>,
    /// The step that put the value there.
    pub(super) since: usize,
    /// That of its first bit.
    pub(super) name: Option<Name>,
}

/// The bars of `trace`. Two are joined only within one of the rows that `row_of` gives.
pub(super) fn bars(trace: &Trace, row_of: impl Fn(u64) -> Option<usize>) -> Vec<Bar> {
    let names = Names::new(trace);
    let stays = trace.segments().iter().filter(|stay| row_of(stay.at).is_some());
    let mut bars: Vec<Bar> = stays.flat_map(|stay| of_stay(trace, &names, stay)).collect();
    bars.sort_by_key(|bar| (bar.steps.start, bar.steps.end, bar.at));
    bars.dedup_by(|next, last| {
        let len = last.part.len;
        let adjoins = next.steps == last.steps && next.at == last.at + len;
        let continues = next.part.value == last.part.value
            && next.part.lo == last.part.lo + len
            && next.identity(0) == last.identity(len);
        let joins = adjoins && continues && row_of(next.at) == row_of(last.at);
        last.part.len += if joins { next.part.len } else { 0 };
        joins
    });
    bars
}

fn of_stay(trace: &Trace, names: &Names, stay: &Segment) -> Vec<Bar> {
    let end = stay.end.map_or(trace.steps.len(), |end| trace.step_of(end));
    let hint = stay.piece.name;
    // Any number of vregs may have a constant that this stay has nothing to do with.
    let is_anonymous = matches!((trace.origin(stay), hint), (Origin::Constant(_), None));
    let mut bars: Vec<Bar> = Vec::new();
    let since = trace.step_of(stay.start);
    let mut left = vec![(stay.range(), since)];
    while let Some((bits, step)) = left.pop() {
        if bits.is_empty() || step >= end {
            continue;
        }
        let bit =
            Part { lo: stay.piece.part.lo + (bits.start - stay.at), len: 1, ..stay.piece.part };
        let name = names.best(bit, step, hint).filter(|_| !is_anonymous);
        let named = name.map(|it| it.binding.piece.part).map(|it| it.lo + it.len - bit.lo);
        let len = named.unwrap_or(u64::MAX).min(bits.end - bits.start);
        let renamed = match name {
            Some(Name { age: Age::Current, vreg, binding, .. }) => {
                let hinted = hint.filter(|&it| it != vreg);
                let hinted = hinted.and_then(|it| names.next_binding(Some(it), bit, step));
                hinted.into_iter().chain(binding.end.map(|it| trace.step_of(it))).min()
            }
            _ => names.next_binding(None, bit, step).filter(|_| !is_anonymous),
        };
        let until = renamed.map_or(end, |it| it.min(end));
        left.extend([(bits.start + len..bits.end, step), (bits.start..bits.start + len, until)]);
        let bar =
            Bar { at: bits.start, part: Part { len, ..bit }, steps: step..until, since, name };
        let goes_on = |last: &&mut Bar| {
            (last.part, last.steps.end, last.identity(0)) == (bar.part, step, bar.identity(0))
        };
        match bars.last_mut().filter(goes_on) {
            Some(last) => last.steps.end = until,
            None => bars.push(bar),
        }
    }
    bars
}

impl Bar {
    /// What the bit `offset` above the first would be called.
    fn identity(&self, offset: u64) -> Option<(VReg, Age, u64)> {
        self.name.map(|name| (name.vreg, name.age, name.bit + offset))
    }

    pub(super) fn label(&self, trace: &Trace) -> String {
        let Some(Name { vreg, age, bit, .. }) = self.name else {
            return match trace.origin_of(self.part) {
                Origin::Garbage => "garbage".into(),
                Origin::Cleared => "zeros".into(),
                Origin::Stale(_) => "stale reference".into(),
                Origin::Constant(constant) if self.part.lo == 0 => constant.to_string(),
                Origin::Constant(constant) => format!("{constant}{}", self.slice(self.part.lo)),
                Origin::Result(opcode) => opcode.name().into(),
                Origin::Entry => format!("{} on entry", trace.places.name(self.part.lo)),
            };
        };
        let is_whole = self.part.len == u64::from(trace.listing.vreg_width(trace.target, vreg));
        let slice = if is_whole { String::new() } else { self.slice(bit) };
        let age = match age {
            Age::Current => "",
            Age::Earlier => "old ",
            Age::Stale => "stale ",
        };
        format!("{age}%{}{slice}", trace.listing[vreg].name)
    }

    fn slice(&self, lo: u64) -> String {
        format!("[{lo}:{}]", lo + self.part.len)
    }
}
