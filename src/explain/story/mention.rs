//! Says what a place holds, exactly: which value, as of which step, and which of its bits.
//!
//! A story follows one bit. Each mention widens that to the longest run of bits that agree, so a
//! vreg is named whole only where all of it is there.

use super::wording::Teller;
use crate::explain::ledger::WriteId;
use crate::explain::places::{Ranges, position};
use crate::explain::trace::How;
use crate::explain::values::ValueId;
use crate::explain::{Age, Name, Origin, Part, Segment};
use regproof_verify::{Location, Target, VReg, limits::MAX_WIDTH};
use std::ops::Range;

pub(super) fn location(target: &Target, location: Location) -> String {
    match location.frame_offset() {
        Some(offset) => format!("`[{offset}]`"),
        None => format!("`{}`", location.display(target)),
    }
}

/// One place at one time, seen from the bit that the story follows.
pub(super) struct Sight {
    pub(super) place: String,
    /// What each of its bits holds.
    bits: Vec<Option<Part>>,
    /// The followed bit's stay, and its position among them.
    stay: Segment,
    position: usize,
    step: usize,
}

/// A value in a place.
pub(super) struct Occurrence {
    pub(super) what: String,
    /// The bits of the place that hold it, unless that goes without saying.
    bits: Option<Range<usize>>,
    pub(super) vreg: Option<VReg>,
}

impl Occurrence {
    /// `place`, or those of its bits that hold the value.
    pub(super) fn part_of(&self, place: &str) -> String {
        self.bits.as_ref().map_or(place.into(), |bits| format!("bits {} of {place}", range(bits)))
    }

    /// The value, and the bits that hold it.
    pub(super) fn with_bits(&self) -> String {
        let bits = self.bits.as_ref().map(|bits| format!(" in bits {}", range(bits)));
        format!("{}{}", self.what, bits.unwrap_or_default())
    }
}

fn range(bits: &Range<usize>) -> String {
    format!("[{}:{}]", bits.start, bits.end)
}

impl Sight {
    /// The positions round the followed bit that `agree`, each given by its distance from it.
    fn run(&self, agrees: impl Fn(isize, Part) -> bool) -> Range<usize> {
        let holds = |&at: &usize| {
            self.bits[at].is_some_and(|bit| agrees(at as isize - self.position as isize, bit))
        };
        let below = (0..self.position).rev().take_while(holds).count();
        let above = (self.position + 1..self.bits.len()).take_while(holds).count();
        self.position - below..self.position + 1 + above
    }

    fn mention(&self, what: String, run: Range<usize>, is_whole: bool) -> Occurrence {
        let is_plain = run.start == 0 && (is_whole || run.end == self.bits.len());
        Occurrence { what, bits: (!is_plain).then_some(run), vreg: None }
    }
}

impl Teller<'_> {
    /// The place of `stay` as its write leaves it. With `lasting`, only the bits that then stay
    /// until the read count.
    pub(super) fn written(&self, stay: &Segment, lasting: bool) -> Sight {
        let until = if lasting { self.trace.last_write() } else { stay.start };
        self.sight(stay, self.place(stay), stay.start..until, self.trace.step_of(stay.start))
    }

    /// The place at fault, as the read finds it.
    pub(super) fn read(&self, stay: &Segment, place: (String, Ranges)) -> Sight {
        let (trace, now) = (self.trace, self.trace.last_write());
        self.sight(stay, place, now..now, trace.steps.len() - 1)
    }

    /// The place of `lost`, as the write that begins `successor` leaves it.
    pub(super) fn overwritten(&self, lost: &Segment, successor: &Segment) -> Sight {
        let write = successor.start;
        self.sight(successor, self.place(lost), write..write, self.trace.step_of(write))
    }

    fn sight(
        &self,
        stay: &Segment,
        (place, ranges): (String, Ranges),
        time: Range<WriteId>,
        step: usize,
    ) -> Sight {
        let bits = self.trace.machine.bits_throughout(&ranges, time.start, time.end);
        let position = position(&ranges, stay.at).expect("a stay is seen in its own place");
        Sight { place, bits, stay: *stay, position, step }
    }

    /// The place of `stay`, by the name under which it was written if it has one.
    pub(super) fn place(&self, stay: &Segment) -> (String, Ranges) {
        let (trace, write) = (self.trace, self.trace.writes[stay.start.0]);
        let params = trace.listing.params.iter().map(|it| it.location);
        let mut named =
            write.location.into_iter().chain(params.filter(|_| write.how == How::Entry));
        // A clobber can cover megabytes of the frame, and is no name for a place.
        let has_bit = |it: Location| position(&trace.places.of(it), stay.at).is_some();
        match named.find(|&it| it.width() <= MAX_WIDTH && has_bit(it)) {
            Some(named) => (location(trace.target, named), trace.places.of(named)),
            None => (format!("`{}`", trace.places.name(stay.at)), vec![trace.places.unit(stay.at)]),
        }
    }

    /// These bits of `vreg`, as a listing writes them.
    pub(super) fn vreg_bits(&self, vreg: VReg, bits: Range<usize>) -> String {
        let width = self.trace.listing.vreg_width(self.trace.target, vreg) as usize;
        let slice = if bits.len() < width { range(&bits) } else { String::new() };
        format!("`%{}{slice}`", self.trace.listing[vreg].name)
    }

    /// The right value where `sight` has it, under a name that it has by then.
    pub(super) fn right(&self, sight: &Sight) -> Occurrence {
        let (bit, name) = (sight.stay.piece.part, &self.name);
        let is_current = |it: &Name| it.age == Age::Current;
        let own = self.vreg.and_then(|vreg| self.names.within(vreg, bit, sight.step));
        if let Some(own) = own.filter(is_current) {
            return self.named(sight, own);
        }
        let (value, at) = (&self.wanted_value, self.wanted_position);
        let run = sight.run(|by, bit| value.get(at.wrapping_add_signed(by)) == Some(&Some(bit)));
        let (lo, is_whole) = (at - (sight.position - run.start), run.len() == value.len());
        let part = match is_whole {
            true => name.clone(),
            false => format!("bits {} of {name}", range(&(lo..lo + run.len()))),
        };
        if sight.step >= self.wanted_since {
            return sight.mention(part, run, is_whole);
        }
        match self.names.best(bit, sight.step, sight.stay.piece.name).filter(is_current) {
            Some(alias) => {
                let it = self.named(sight, alias);
                Occurrence { what: format!("{}, which becomes {part},", it.what), ..it }
            }
            None => sight.mention(format!("what becomes {part}"), run, is_whole),
        }
    }

    /// What `sight` shows. None if that is the right value as far as the trace can tell.
    pub(super) fn wrong(&self, sight: &Sight) -> Option<Occurrence> {
        let (piece, origin) = (sight.stay.piece, self.trace.origin(&sight.stay));
        if Some(piece.part) == self.wanted {
            return None;
        }
        let best = self.names.best(piece.part, sight.step, piece.name);
        let own = self.vreg.and_then(|vreg| self.names.within(vreg, piece.part, sight.step));
        // That two vregs have had the same constant does not make one a copy of the other.
        let name = match (origin, piece.name) {
            (Origin::Constant(_), None) => own,
            (Origin::Constant(_), Some(_)) => {
                own.filter(|it| it.binding.piece.from.is_some()).or(best)
            }
            _ => own.or(best),
        };
        Some(name.map_or_else(|| self.nameless(sight), |name| self.named(sight, name)))
    }

    fn named(&self, sight: &Sight, name: Name) -> Occurrence {
        let trace = self.trace;
        let then = match name.binding.end.filter(|&end| trace.step_of(end) <= sight.step) {
            Some(end) => WriteId(end.0 - 1),
            None => trace.last_write_of(sight.step),
        };
        let value = trace.original.bits_throughout(&[trace.whole_vreg(name.vreg)], then, then);
        let before_moving = |bit: Part| match (name.age, trace.values.origin(bit.value)) {
            (Age::Stale, &Origin::Stale(value)) => Some(Part { value, ..bit }),
            (Age::Stale, _) | (_, Origin::Garbage) => None,
            _ => Some(bit),
        };
        let run = sight.run(|by, bit| {
            let own = value.get((name.bit as usize).wrapping_add_signed(by)).copied().flatten();
            own.is_some() && own == before_moving(bit)
        });
        let lo = name.bit as usize - (sight.position - run.start);
        let bits = self.vreg_bits(name.vreg, lo..lo + run.len());
        let what = match name.age {
            Age::Current => bits,
            Age::Earlier => format!("an earlier value of {bits}"),
            Age::Stale => format!("a stale copy of {bits}"),
        };
        let is_whole = run.len() == value.len();
        Occurrence { vreg: Some(name.vreg), ..sight.mention(what, run, is_whole) }
    }

    fn nameless(&self, sight: &Sight) -> Occurrence {
        let (trace, followed) = (self.trace, sight.stay.piece.part);
        let is_uniform = [ValueId::GARBAGE, ValueId::CLEARED].contains(&followed.value);
        let run = sight.run(|by, bit| {
            let follows = bit.lo == followed.lo.wrapping_add_signed(by as i64);
            bit.value == followed.value && (is_uniform || follows)
        });
        let lo = followed.lo as usize - (sight.position - run.start).min(followed.lo as usize);
        let what = match trace.origin(&sight.stay) {
            Origin::Garbage => "garbage".into(),
            Origin::Cleared => "zeros".into(),
            Origin::Stale(_) => "a stale reference".into(),
            Origin::Constant(constant) if lo == 0 => format!("the constant {constant}"),
            Origin::Constant(constant) => {
                format!("bits {} of the constant {constant}", range(&(lo..lo + run.len())))
            }
            Origin::Result(opcode) => format!("a result of `{}`", opcode.name()),
            Origin::Entry if followed.lo == sight.stay.at => {
                "its value from before the function".into()
            }
            Origin::Entry => format!("what `{}` held on entry", trace.places.name(followed.lo)),
        };
        sight.mention(what, run, false)
    }
}
