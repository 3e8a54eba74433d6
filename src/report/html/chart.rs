//! What each register and slot holds along one path, as data for `chart.js`.

use super::bars::bars;
use crate::explain::{Origin, Segment, Trace};
use serde_json::{Value, json};
use std::ops::Range;

/// The chart of `trace`. `shown` turns the model's line numbers into those of the page.
pub(super) fn chart(trace: &Trace, shown: impl Fn(u32) -> u32) -> Value {
    let rows = rows(trace);
    let row_of = |address| {
        let row = rows.partition_point(|row| row.end <= address);
        rows.get(row).filter(|it| it.contains(&address)).map(|_| row)
    };
    let place = |address| row_of(address).map(|row| (row, address - rows[row].start));
    let bars = bars(trace, row_of).into_iter().filter_map(|bar| {
        let (row, lo) = place(bar.at)?;
        Some(json!({
            "row": row,
            "lo": lo,
            "start": bar.steps.start,
            "since": bar.since,
            "end": bar.steps.end,
            "part": bar.part,
            "vreg": bar.name.map(|it| &*trace.listing[it.vreg].name),
            "age": bar.name.map(|it| it.age),
            "label": bar.label(trace),
        }))
    });
    let bindings = trace.bindings().map(|(vreg, it)| {
        let end = it.end.map_or(trace.steps.len(), |end| trace.step_of(end));
        json!([*trace.listing[vreg].name, it.piece.part, trace.step_of(it.start), end])
    });
    let reads =
        trace.reads.iter().filter_map(|(step, bits)| Some(json!([step, row_of(bits.start)?])));
    let names = rows.iter().map(|row| json!([trace.places.name(row.start), row.end - row.start]));
    let mut blocks: Vec<_> =
        trace.steps.iter().map(|step| (step.block.index(), step.visit)).collect();
    blocks.dedup();
    let fault = trace.fault.as_ref().map(|fault| {
        let rows = fault.bits.iter().flat_map(|bits| {
            row_of(bits.start).zip(row_of(bits.end - 1)).into_iter().flat_map(|(lo, hi)| lo..=hi)
        });
        json!({
            "step": fault.step,
            "block": trace.steps[fault.step].block.index(),
            "rows": rows.collect::<Value>(),
            "bit": fault.wrong_bit.and_then(place),
        })
    });
    json!({
        "lines": trace.steps.iter().map(|step| shown(step.line)).collect::<Value>(),
        "blocks": blocks.into_iter().map(|(block, _)| block).collect::<Value>(),
        "rows": names.collect::<Value>(),
        "bars": bars.collect::<Value>(),
        "bindings": bindings.collect::<Value>(),
        "reads": reads.collect::<Value>(),
        "fault": fault,
    })
}

/// The registers, and the stretches of the frame, that are read or given more than garbage.
/// Where a store may have gone anywhere in the frame, nothing is known of that.
fn rows(trace: &Trace) -> Vec<Range<u64>> {
    let is_useful = |stay: &&Segment| match trace.origin(stay) {
        Origin::Garbage => false,
        _ => stay.piece.name.is_some() || trace.step_of(stay.start) > 0,
    };
    let useful = trace.segments().iter().filter(is_useful).map(Segment::range);
    let read = trace.reads.iter().map(|(_, bits)| bits.clone());
    let at_fault = trace.fault.iter().flat_map(|fault| fault.bits.clone());
    let mut rows = Vec::new();
    for bits in useful.chain(read).chain(at_fault) {
        let mut at = bits.start;
        while at < bits.end && trace.places.register_at(at).is_some() {
            rows.push(trace.places.unit(at));
            at = trace.places.unit(at).end;
        }
        rows.extend((at < bits.end && trace.is_complete).then_some(at..bits.end));
    }
    rows.sort_by_key(|row| row.start);
    rows.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        last.end = if overlaps { last.end.max(next.end) } else { last.end };
        overlaps
    });
    rows
}
