//! Each value that a story names is the one that the interpreter has there.
//!
//! The claims are read from the story's words, as a person would take them.

use super::probe::{Probe, Probed};
use super::{Age, Explanation, Role};
use regproof_verify::{BitRange, Function, Location, Reading, Target, VReg};
use std::ops::Range;

const SEEDS: u64 = 4;

/// Some bits of a place hold some bits of a vreg, once a step has run.
struct Claim {
    text: String,
    step: usize,
    place: Location,
    /// The first of those bits of the place.
    offset: u32,
    vreg: VReg,
    bits: Range<u32>,
    age: Age,
}

/// The range that `text` starts with, as in `[0:8]`.
fn range(text: &str) -> Option<Range<u32>> {
    let (lo, hi) = text.strip_prefix('[')?.split(']').next()?.split_once(':')?;
    Some(lo.parse().ok()?..hi.parse().ok()?)
}

/// The words for the value and for its place, if `text` says that a place holds a value.
fn value_and_place(text: &str) -> Option<(&str, &str)> {
    let text = text.split("; no copy").next()?;
    let after = |words: &[&str]| words.iter().find_map(|it| Some(text.split_once(it)?.1));
    if let Some(rest) = after(&["overwrites ", "also fills "]) {
        return rest.split_once(" with ").map(|(place, value)| (value, place));
    }
    if let Some(rest) = after(&["this copies ", "this puts ", "this leaves ", "collector updates "])
    {
        return rest.split_once(" to ").or(rest.split_once(" in "));
    }
    let verbs = [" is copied to ", " is put in ", " arrives in ", " stays in "];
    verbs.iter().find_map(|verb| text.split_once(verb))
}

fn claim(
    target: &Target,
    listing: &Function,
    step: usize,
    value: &str,
    place: &str,
) -> Option<Claim> {
    let text = format!("{value} in {place}");
    let name =
        value.split('`').nth(1)?.strip_prefix('%').filter(|_| !value.contains("what becomes"))?;
    let (name, slice) = name.split_at(name.find('[').unwrap_or(name.len()));
    let vreg = VReg::new(listing.vregs.iter().position(|it| *it.name == *name).unwrap());
    let bits = range(slice).unwrap_or(0..listing.vreg_width(target, vreg));
    let width = bits.end - bits.start;
    let within = place.split_once("bits ").and_then(|it| range(it.1)).unwrap_or(0..width);
    assert_eq!(within.end - within.start, width, "{text}");
    let name = place.split('`').nth(1).unwrap();
    let place = match name.strip_prefix('[') {
        Some(offset) => {
            let offset: i32 = offset.trim_end_matches(']').parse().unwrap();
            Location::frame(offset, within.end.next_multiple_of(8))
        }
        None => {
            let (name, slice) = name.split_at(name.find('[').unwrap_or(name.len()));
            let whole = target.whole(target.register_named(name).unwrap());
            range(slice).map_or(Some(whole), |it| whole.slice(BitRange::new(it.start, it.end)?))
        }
    };
    let place = place.unwrap();
    assert!(within.end <= place.width(), "{text}: the value is wider than its place");
    let age = match value {
        _ if value.contains("an earlier value") => Age::Earlier,
        _ if value.contains("a stale copy") => Age::Stale,
        _ => Age::Current,
    };
    Some(Claim { text, step, place, offset: within.start, vreg, bits, age })
}

fn claims(target: &Target, it: &Explanation, reading: Reading) -> Vec<Claim> {
    let notes = it.notes.iter().filter(|note| note.role != Role::Fault);
    let read = it.notes.last().unwrap().step.unwrap();
    // A run ends within the instruction at fault, so nothing shows what its collector has done.
    let notes = notes.filter(|note| note.step < Some(read));
    // Nor does anything show what an instruction's collector leaves and its result overwrites.
    let destroys = |step| it.notes.iter().any(|it| it.role == Role::Destroyed && it.step == step);
    let notes = notes.filter(|note| !(note.role == Role::Held && destroys(note.step)));
    let mut claims: Vec<_> = notes
        .filter_map(|note| {
            let (value, place) = value_and_place(&note.text)?;
            claim(target, it.listing, note.step?, value, place)
        })
        .collect();
    if let Some((place, found)) = it.headline.split_once(" should hold ")
        && matches!(reading, Reading::Input(_) | Reading::Preserved(_))
    {
        let found = found.split_once("but holds ").unwrap().1;
        let (value, place) = match found.split_once(" in bits ") {
            Some((value, bits)) => (value, format!("bits {bits} of {place}")),
            None => (found, place.into()),
        };
        claims.extend(claim(target, it.listing, read - 1, value, &place));
    }
    // A root keeps an earlier value of a reference up to date, in bits that the vreg never had.
    let collects = it.listing.insts().any(|(_, inst)| inst.safepoint);
    claims.retain(|claim| {
        !(collects && claim.age == Age::Earlier && it.listing[claim.vreg].reference)
    });
    claims
}

/// Panics unless the interpreter bears out the story. Gives the number of claims that it could try.
pub(super) fn confirm(target: &Target, it: &Explanation, text: &str) -> usize {
    let (Some(trace), Some(witness)) = (&it.trace, &it.failure.witness) else { return 0 };
    let claims = claims(target, it, witness.reading);
    if claims.is_empty() {
        return 0;
    }
    let probes = claims.iter().flat_map(|it| [Probe::Place(it.place), Probe::Vreg(it.vreg)]);
    let vregs = (0..it.listing.vregs.len()).map(VReg::new);
    let has_stale = claims.iter().any(|it| it.age == Age::Stale);
    let references = vregs.filter(|&vreg| has_stale && it.listing[vreg].reference);
    let probes = probes.chain(references.map(Probe::Vreg));
    let probed = Probed::new(target, &trace.listing, witness, &probes.collect::<Vec<_>>());
    let mut tried = vec![false; claims.len()];
    for seed in 0..SEEDS {
        let readings = match probed.read(seed, trace.steps.len()) {
            Ok(readings) => readings,
            // Some targets forbid a copy out of the place.
            Err(error) if error.message.contains("copy") => return 0,
            Err(error) => panic!("{error}\n{text}"),
        };
        for (index, claim) in claims.iter().enumerate().filter(|it| it.1.step < readings.len()) {
            let (lo, width) = (claim.bits.start as usize, claim.bits.len());
            let place = readings[claim.step][2 * index].as_ref().unwrap();
            let found = &place[claim.offset as usize..][..width];
            let bits =
                |step: usize, probe: usize| readings[step][probe].as_ref()?.get(lo..lo + width);
            // A stale copy is what a collector has made something else of, in any reference.
            let mut lineage = vec![found];
            for step in (1..=claim.step).filter(|_| claim.age == Age::Stale) {
                if trace.steps[step].site.is_some_and(|site| it.listing[site].safepoint) {
                    let references = 2 * claims.len()..readings[step].len();
                    let moves = references.filter_map(|it| bits(step - 1, it).zip(bits(step, it)));
                    let moved: Vec<_> = moves.filter(|it| lineage.contains(&it.0)).collect();
                    lineage.extend(moved.into_iter().map(|it| it.1));
                }
            }
            let first = if claim.age == Age::Current { claim.step } else { 0 };
            let mut values = (first..=claim.step).filter_map(|step| bits(step, 2 * index + 1));
            assert!(
                values.any(|value| lineage.contains(&value)),
                "at step {}, there is not {}\n{}\n{}\n{text}",
                claim.step,
                claim.text,
                it.headline,
                it.text(crate::terminal::Colour::Off)
            );
            tried[index] = true;
        }
    }
    tried.into_iter().filter(|&it| it).count()
}
