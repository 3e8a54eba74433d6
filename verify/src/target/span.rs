//! One address space of bits for all registers and the frame, so that overlap is arithmetic.
//!
//! Registers with storage of their own lie from address 0 up, each on a word boundary and with a
//! gap after it. The frame lies far above them.

use smallvec::SmallVec;

/// The address of frame byte 0.
const FRAME_ORIGIN: u64 = 1 << 40;

/// A run of consecutive bits of a machine's storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub(crate) start: u64,
    pub(crate) end: u64,
}

/// The spans of one location.
pub(crate) type Spans = SmallVec<[Span; 2]>;

/// The spans of one location, at no cost if it is a whole register or a slot.
pub(crate) enum Units<'a> {
    Borrowed(&'a [Span]),
    One(Span),
    Owned(Spans),
}

impl std::ops::Deref for Units<'_> {
    type Target = [Span];

    #[inline]
    fn deref(&self) -> &[Span] {
        match self {
            Self::Borrowed(spans) => spans,
            Self::One(span) => std::slice::from_ref(span),
            Self::Owned(spans) => spans,
        }
    }
}

impl Span {
    pub(crate) fn new(start: u64, len: u32) -> Self {
        let end = start + u64::from(len);
        Self { start, end }
    }

    pub(crate) fn frame(offset: i32, len: u32) -> Self {
        Self::new(FRAME_ORIGIN.wrapping_add_signed(8 * i64::from(offset)), len)
    }

    /// The address of its first bit. Addresses mean nothing outside their target.
    pub fn start(self) -> u64 {
        self.start
    }

    /// One past the address of its last bit.
    pub fn end(self) -> u64 {
        self.end
    }

    /// Whether the two share a bit.
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub(crate) fn len(self) -> u32 {
        (self.end - self.start) as u32
    }

    /// If it is in the frame, the offset of its first byte and its first bit within that.
    pub(crate) fn frame_position(self) -> Option<(i64, u32)> {
        let offset = (self.start / 8) as i64 - (FRAME_ORIGIN / 8) as i64;
        (self.start >= FRAME_ORIGIN / 2).then_some((offset, (self.start % 8) as u32))
    }

    pub(crate) fn intersection(self, other: Self) -> Option<Self> {
        self.overlaps(other)
            .then(|| Self { start: self.start.max(other.start), end: self.end.min(other.end) })
    }
}

/// Appends `span` as the next higher bits of a value, joined to the last span if they touch.
pub(crate) fn append(spans: &mut Spans, span: Span) {
    match spans.last_mut() {
        Some(last) if last.end == span.start => last.end = span.end,
        _ => spans.push(span),
    }
}

/// The spans that hold `len` bits, from `lo` up, of the value that `spans` hold.
pub(crate) fn slice(spans: &[Span], lo: u32, len: u32) -> Spans {
    let wanted = Span::new(lo.into(), len);
    let mut position = 0;
    let parts = spans.iter().filter_map(|span| {
        let held = Span::new(position, span.len());
        position = held.end;
        let common = held.intersection(wanted)?;
        Some(Span::new(span.start + (common.start - held.start), common.len()))
    });
    parts.collect()
}

/// A set of bits. Invariant: its spans are sorted, and neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SpanSet(Spans);

impl FromIterator<Span> for SpanSet {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut spans: Spans = spans.into_iter().collect();
        spans.sort_unstable();
        spans.dedup_by(|next, last| {
            let joined = next.start <= last.end;
            if joined {
                last.end = last.end.max(next.end);
            }
            joined
        });
        Self(spans)
    }
}

impl SpanSet {
    pub(crate) fn spans(&self) -> &[Span] {
        &self.0
    }

    /// The set's spans that share a bit with `span`.
    fn meeting(&self, span: Span) -> impl Iterator<Item = Span> {
        let first = self.0.partition_point(|held| held.end <= span.start);
        let rest = self.0[first..].iter().copied();
        rest.take_while(move |held| held.start < span.end)
    }

    pub(crate) fn overlaps(&self, spans: &[Span]) -> bool {
        spans.iter().any(|&span| self.meeting(span).next().is_some())
    }

    pub(crate) fn contains(&self, spans: &[Span]) -> bool {
        self.removed_from(spans).is_empty()
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let common = |&span: &Span| other.meeting(span).filter_map(move |it| it.intersection(span));
        Self(self.0.iter().flat_map(common).collect())
    }

    /// The bits of `spans` that are not in the set.
    pub(crate) fn removed_from(&self, spans: &[Span]) -> Spans {
        let mut rest = Spans::new();
        for &span in spans {
            let mut start = span.start;
            for hole in self.meeting(span) {
                if start < hole.start {
                    rest.push(Span { start, end: hole.start });
                }
                start = hole.end;
            }
            if start < span.end {
                rest.push(Span { start, end: span.end });
            }
        }
        rest
    }
}
