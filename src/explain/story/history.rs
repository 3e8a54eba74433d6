//! Looks up in a trace how the wrong bit came to be read, and what became of the right one.

use crate::explain::values::ValueId;
use crate::explain::{Part, Segment, Trace};

/// The wrong bit is followed back through this many copies at most.
const LONGEST_CHAIN: usize = 32;

/// The bit that `address` holds on entry.
pub(super) fn entry_bit(address: u64) -> Part {
    Part { value: ValueId::ENTRY, lo: address, len: 1 }
}

/// Each segment here is of one bit.
pub(super) struct History {
    /// The stays of the wrong bit, from the one that is read back to the first that matters.
    pub(super) wrong: Vec<Segment>,
    /// The stay of the right bit whose end made the read go wrong.
    pub(super) lost: Option<Segment>,
    /// A stay of the right bit that lasts until the read.
    pub(super) survivor: Option<Segment>,
    /// Whether no copy of the right bit outlived `lost`.
    pub(super) was_last: bool,
    /// Whether the allocated program had the right bit at any time.
    pub(super) was_held: bool,
}

impl History {
    pub(super) fn of(trace: &Trace, found: Option<Segment>, wanted: Option<Part>) -> Self {
        let copies = std::iter::successors(found, |copy| source_of(trace, copy));
        let mut wrong: Vec<Segment> = copies.take(LONGEST_CHAIN).collect();
        let right = trace.segments().iter().filter_map(|it| it.holding(wanted?));
        let right: Vec<Segment> = right.collect();
        let is_elsewhere = |it: &Segment| found.is_none_or(|found| found.at != it.at);
        let lasting = trace.segments().iter().filter(|it| it.end.is_none());
        let lasting = lasting.filter_map(|it| Some((it.piece.part.len, it.holding(wanted?)?)));
        // A copy of the whole value says more than a later one of a byte of it.
        let survivor = lasting.max_by_key(|(len, it)| (*len, it.start)).map(|(_, it)| it);
        let survivor = survivor.filter(is_elsewhere);
        let latest = right.iter().filter(|it| it.end.is_some()).max_by_key(|it| it.end);

        // A register is reused all the time. Of the places that the wrong bit came through, the
        // one that held the right bit last is the one that the allocator was counting on.
        let on_the_way = wrong.iter().enumerate().flat_map(|(depth, stay)| {
            let ended_before = |it: &&Segment| it.end.is_some_and(|end| end <= stay.start);
            right
                .iter()
                .filter(|it| it.at == stay.at)
                .filter(ended_before)
                .map(move |it| (depth, it))
        });
        let counted_on = on_the_way.max_by_key(|(_, it)| it.end);
        let lost = counted_on.map(|(_, it)| it).or(latest.filter(|_| survivor.is_none())).copied();
        if let Some((depth, _)) = counted_on {
            wrong.truncate(depth + 1);
        }
        let was_last = survivor.is_none() && lost.map(|it| it.end) == latest.map(|it| it.end);
        Self { wrong, lost, survivor, was_last, was_held: !right.is_empty() }
    }
}

/// The stay that `copy` was copied from.
fn source_of(trace: &Trace, copy: &Segment) -> Option<Segment> {
    let from = copy.piece.from?;
    // An instruction reads before it writes anything, and a root is read as it is written.
    let read = trace.step_of(copy.start);
    let is_earlier = |it: &Segment| trace.step_of(it.start) < read;
    let stays = trace.segments().iter().filter_map(|it| it.bit_at(from));
    stays.filter(is_earlier).max_by_key(|it| it.start)
}
