//! One address space of bits for registers, the frame and vregs, and names for its ranges.

use regproof_verify::{Location, PReg, Span, Target, VReg, VirtualOperand, limits::MAX_WIDTH};
use std::collections::BTreeMap;
use std::ops::Range;

/// The address of frame byte 0, far above the registers.
const FRAME: u64 = 1 << 48;
/// The address of the first vreg, far above the frame.
const VREGS: u64 = 1 << 52;

/// The addresses of a value's bits, lowest bits first.
pub(super) type Ranges = Vec<Range<u64>>;

pub(super) fn ranges(spans: &[Span]) -> Ranges {
    spans.iter().map(|span| span.start()..span.end()).collect()
}

/// The addresses of the bits `wanted` of the value in `ranges`.
pub(super) fn slice(ranges: &[Range<u64>], wanted: Range<u64>) -> Ranges {
    let mut position = 0;
    let parts = ranges.iter().filter_map(|range| {
        let lo = position;
        position += range.end - range.start;
        let (start, end) = (wanted.start.max(lo), wanted.end.min(position));
        (start < end).then(|| range.start + (start - lo)..range.start + (end - lo))
    });
    parts.collect()
}

/// Which bit of the value in `ranges` is at `address`.
pub(super) fn position(ranges: &[Range<u64>], address: u64) -> Option<usize> {
    let index = ranges.iter().position(|range| range.contains(&address))?;
    let before: u64 = ranges[..index].iter().map(|range| range.end - range.start).sum();
    Some((before + (address - ranges[index].start)) as usize)
}

/// The addresses of the bits that `operand` names, in a vreg of `width` bits.
pub(super) fn of_vreg(operand: &VirtualOperand, width: u32) -> Range<u64> {
    let start = VREGS + operand.vreg.index() as u64 * u64::from(MAX_WIDTH);
    let (lo, hi) = operand.bits.map_or((0, width), |bits| (bits.lo(), bits.hi()));
    start + u64::from(lo)..start + u64::from(hi)
}

/// The registers and the frame of one target.
pub(crate) struct Places<'a> {
    target: &'a Target,
    /// The registers with storage of their own, by address.
    roots: BTreeMap<u64, PReg>,
}

impl<'a> Places<'a> {
    pub(super) fn new(target: &'a Target) -> Self {
        let mut places = Self { target, roots: BTreeMap::new() };
        // A view or a tuple is declared after the registers whose bits it has.
        for reg in target.registers() {
            if let [span] = target[reg].spans()
                && places.register_at(span.start()).is_none()
            {
                places.roots.insert(span.start(), reg);
            }
        }
        places
    }

    /// The vreg that has the bit at `address`.
    pub(crate) fn vreg_at(address: u64) -> Option<VReg> {
        Some(VReg::new((address.checked_sub(VREGS)? / u64::from(MAX_WIDTH)) as usize))
    }

    /// The register with storage of its own that has the bit at `address`.
    pub(crate) fn register_at(&self, address: u64) -> Option<PReg> {
        let (_, &reg) = self.roots.range(..=address).next_back()?;
        (address < self.target[reg].spans()[0].end()).then_some(reg)
    }

    /// The bits of `location`. An access through a register has none.
    pub(crate) fn of(&self, location: Location) -> Ranges {
        let bits = u64::from(location.bits().lo())..u64::from(location.bits().hi());
        match (location.register(), location.frame_offset()) {
            (Some(reg), _) => slice(&ranges(self.target[reg].spans()), bits),
            (_, Some(offset)) => {
                let start = FRAME.wrapping_add_signed(8 * i64::from(offset));
                std::iter::once(start..start + bits.end).collect()
            }
            _ => Ranges::new(),
        }
    }

    /// The bits of the register or the frame byte that has the bit at `address`.
    pub(crate) fn unit(&self, address: u64) -> Range<u64> {
        match self.register_at(address).map(|reg| self.target[reg].spans()[0]) {
            Some(span) => span.start()..span.end(),
            None => address / 8 * 8..address / 8 * 8 + 8,
        }
    }

    /// The register or the frame byte that has the bit at `address`.
    pub(crate) fn name(&self, address: u64) -> String {
        match self.register_at(address) {
            Some(reg) => self.target[reg].name().into(),
            None => format!("[{}]", (address / 8) as i64 - (FRAME / 8) as i64),
        }
    }
}
