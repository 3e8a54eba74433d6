//! Settles the widths that a function's text leaves out of its frame locations.

use crate::{Error, Function, Inst, Location, Operand, Place, SourcePos, Target};

/// The width of a frame location whose text left it out, until [`fill_in_widths`] has run.
pub(super) const WIDTH_LEFT_OUT: u32 = u32::MAX;

/// `location`, with `implied` as its width if its text left that out.
pub(super) fn with_width(
    location: Location,
    implied: Option<u32>,
    pos: SourcePos,
) -> Result<Location, Error> {
    if location.width() != WIDTH_LEFT_OUT {
        return Ok(location);
    }
    let bits = implied
        .filter(|&width| width != WIDTH_LEFT_OUT)
        .and_then(|width| crate::BitRange::new(0, width));
    bits.and_then(|bits| location.slice(bits)).ok_or_else(|| {
        Error::new(pos, "nothing gives this frame location's width: write it, as in `[16]:64`")
    })
}

/// Gives each frame location without a width that of its vreg, or of the other side of its copy.
pub(super) fn fill_in_widths(target: &Target, function: &mut Function) -> Result<(), Error> {
    let widths: Vec<u32> = function.vregs.iter().map(|vreg| target[vreg.class].width()).collect();
    for param in &mut function.params {
        param.location =
            with_width(param.location, Some(widths[param.vreg.index()]), function.pos)?;
    }
    let root_width = root_width(target, function);
    for inst in function.insts_mut() {
        let pos = inst.pos;
        let derived = inst.clauses.iter_mut().flat_map(|clauses| &mut clauses.derived);
        let derived = derived.flat_map(|root| [&mut root.pointer, &mut root.base]);
        for root in inst.roots.iter_mut().chain(derived) {
            *root = with_width(*root, root_width, pos)?;
        }
        for operand in inst.operands_mut().filter_map(Operand::as_virtual_mut) {
            let width = operand.bits.map_or(widths[operand.vreg.index()], |bits| bits.width());
            if let Some(fixed) = &mut operand.constraints.fixed {
                *fixed = with_width(*fixed, Some(width), pos)?;
            }
            if let Some(Place::Location(location)) = &mut operand.at {
                *location = with_width(*location, Some(width), pos)?;
            }
        }
        fill_in_bare_widths(inst)?;
    }
    Ok(())
}

/// The one width that the references have or, if there are none, that of the first class.
fn root_width(target: &Target, function: &Function) -> Option<u32> {
    let references = function.vregs.iter().filter(|vreg| vreg.reference);
    let mut widths = references.map(|vreg| target[vreg.class].width());
    let first = widths.next().or_else(|| Some(target[target.classes().next()?].width()))?;
    widths.all(|width| width == first).then_some(first)
}

fn fill_in_bare_widths(inst: &mut Inst) -> Result<(), Error> {
    let pos = inst.pos;
    for index in 0..inst.results.len().max(inst.inputs.len()) {
        let partner = inst.partner(index);
        let Inst { results, inputs, .. } = inst;
        let fill = |side: &mut [Operand], other: &[Operand]| {
            if let Some(Operand::Location(location)) = side.get_mut(index) {
                let implied = partner.and_then(|partner| other.get(partner)?.location());
                *location = with_width(*location, implied.map(Location::width), pos)?;
            }
            Ok::<(), Error>(())
        };
        fill(results, inputs)?;
        fill(inputs, results)?;
    }
    Ok(())
}
