//! Mistakes in what is done instead of a reload.

use super::code::{as_load, lists, run_before, sole_definitions, writes};
use regproof_verify::{BitRange, Function, Inst, Known, Location, Operand, Target};

/// Replaces the reload of each vreg that has one definition with what `instead` makes of that
/// definition, the register and the slot.
fn replace_reloads(
    listing: &mut Function,
    instead: impl Fn(&Inst, Location, Location) -> Option<Inst>,
) {
    let definitions = sole_definitions(listing);
    for insts in lists(listing) {
        for index in 0..insts.len() {
            let (before, from_here) = insts.split_at_mut(index);
            for input in from_here[0].inputs.iter().filter_map(Operand::as_virtual) {
                let run = run_before(before, index);
                if let (Some(at), None) = (input.location(), input.bits)
                    && let Some(definition) = &definitions[input.vreg.index()]
                    && let Some(last) = before[run..].iter_mut().rfind(|inst| writes(inst, at))
                    && let Some((_, slot)) = as_load(last)
                    && let Some(replacement) = instead(definition, at, slot)
                {
                    *last = replacement;
                }
            }
        }
    }
}

/// `definition` once more, into `to`, from the registers that held its inputs the first time.
fn again(definition: &Inst, to: Location) -> Option<Inst> {
    let bare = |input: &Operand| match input {
        Operand::Constant(_) => Some(input.clone()),
        _ => input.location().filter(|at| !at.is_frame()).map(Operand::from),
    };
    let inputs = definition.inputs.iter().map(bare).collect::<Option<_>>()?;
    let copy = Inst::inserted(definition.opcode.clone(), vec![to.into()], inputs);
    (definition.opcode.is_pure() && !definition.has_clauses()).then_some(copy)
}

pub(super) fn from_stale_inputs(_: &Target, listing: &mut Function) {
    replace_reloads(listing, |definition, to, _| again(definition, to));
}

/// Constants are made again where they are needed, as x86 makes zero with `xor`.
pub(super) fn over_flags(target: &Target, listing: &mut Function) {
    let unallocatable = target.registers().filter(|&reg| target[reg].is_unallocatable());
    let flags = unallocatable.filter(|&reg| !target[reg].is_reserved());
    let flags: Vec<Location> = flags.map(|reg| target.whole(reg)).collect();
    replace_reloads(listing, |definition, to, _| {
        let is_constant = definition.inputs.iter().all(|input| input.as_constant().is_some());
        let mut inst = again(definition, to).filter(|_| is_constant)?;
        inst.clobbers.clone_from(&flags);
        Some(inst)
    });
}

/// The low bits of a definition's result that determine the rest, and whether by their sign.
fn significant_bits(definition: &Inst, width: u32) -> Option<(u32, bool)> {
    let constant = |index: usize| definition.inputs.get(index)?.as_constant()?.as_int()?.to_i64();
    let narrow = || Some(definition.inputs.first()?.location()?.width());
    let length = |value: i64| (value >= 0).then(|| 64 - value.leading_zeros());
    let (bits, signed) = match definition.opcode.known()? {
        Known::Zext => (narrow()?, false),
        Known::Sext => (narrow()?, true),
        Known::Lshr => (width.checked_sub(constant(1)?.try_into().ok()?)?, false),
        Known::Ashr => (width.checked_sub(constant(1)?.try_into().ok()?)?, true),
        Known::And => (length(constant(1).or(constant(0))?)?, false),
        Known::Imm => match constant(0)? {
            value @ 0.. => (length(value)?, false),
            value => (length(!value)? + 1, true),
        },
        _ => return None,
    };
    Some((bits.max(8).next_power_of_two(), signed)).filter(|&(bits, _)| bits < width)
}

pub(super) fn extend_wrongly(_: &Target, listing: &mut Function) {
    replace_reloads(listing, |definition, to, slot| {
        let (bits, signed) = significant_bits(definition, to.width())?;
        let low = slot.slice(BitRange::new(0, bits)?)?;
        let extension = if signed { Known::Zext } else { Known::Sext };
        Some(Inst::inserted(extension, vec![to.into()], vec![low.into()]))
    });
}
