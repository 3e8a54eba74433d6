//! Mistakes in what an instruction's clauses allow: shared places, loads, pushes and pairs.

use super::code::{is_inserted, lists, sole_definitions};
use regproof_verify::{Constant, Function, Inst, Known, Location, Opcode, Operand, Target};

fn effects(function: &mut Function) -> impl Iterator<Item = &mut Inst> {
    function.insts_mut().filter(|inst| matches!(inst.opcode, Opcode::Effect(_)))
}

/// Every operation with two inputs of one class is taken to commute.
pub(super) fn commute_everything(_: &Target, function: &mut Function) {
    let classes: Vec<_> = function.vregs.iter().map(|vreg| vreg.class).collect();
    for inst in effects(function).filter(|inst| !inst.safepoint && !inst.has_clauses()) {
        if let [Operand::Virtual(a), Operand::Virtual(b), ..] = &inst.inputs[..]
            && (classes[a.vreg.index()], a.bits) == (classes[b.vreg.index()], b.bits)
        {
            inst.clauses_mut().commutes = Some((0, 1));
        }
    }
}

/// Each read of an undefined value takes any register, so those of `t ^ t` take two.
pub(super) fn place_undefined_reads_apart(target: &Target, listing: &mut Function) {
    let definitions = sole_definitions(listing);
    let classes: Vec<_> = listing.vregs.iter().map(|vreg| vreg.class).collect();
    for inst in listing.insts_mut().filter(|inst| inst.cancels_itself()) {
        let Some(second) = inst.inputs[1].as_virtual_mut() else { continue };
        let definition = definitions[second.vreg.index()].as_ref();
        let mut members =
            target.allocatable(classes[second.vreg.index()]).map(|it| target.whole(it));
        if definition.is_some_and(|it| it.opcode.known() == Some(Known::Undef))
            && second.constraints == Default::default()
            && let Some(at) = second.location()
            && let Some(other) = members.find(|&it| it != at && it.width() == at.width())
        {
            second.at = Some(other.into());
        }
    }
}

pub(super) fn ignore_the_next_input(_: &Target, function: &mut Function) {
    for inst in effects(function) {
        if let [ignored] = inst.clauses().ignores[..]
            && inst.inputs.get(usize::from(ignored) + 1).is_some_and(|it| it.as_virtual().is_some())
        {
            inst.clauses_mut().ignores[0] += 1;
        }
    }
}

pub(super) fn shorten_literals(_: &Target, function: &mut Function) {
    for literal in function.vregs.iter_mut().filter_map(|vreg| vreg.literal.as_deref_mut()) {
        if let Some(value) = literal.as_int().and_then(|value| value.to_i64()) {
            *literal = Constant::from(i64::from(value as i16));
        }
    }
}

pub(super) fn overlook_stores(_: &Target, function: &mut Function) {
    effects(function).for_each(|inst| inst.clauses_mut().writes = Some(Vec::new()));
}

pub(super) fn fold_anywhere(_: &Target, function: &mut Function) {
    let inputs =
        function.insts_mut().flat_map(|inst| &mut inst.inputs).filter_map(Operand::as_virtual_mut);
    inputs.for_each(|input| input.constraints.memory = !input.constraints.late);
}

pub(super) fn drop_derived_pointers(_: &Target, listing: &mut Function) {
    listing
        .insts_mut()
        .filter(|inst| inst.has_clauses())
        .for_each(|it| it.clauses_mut().derived.clear());
}

/// Reloads go through the frame register, with the displacement that suits the frame pointer.
pub(super) fn mix_up_bases(target: &Target, listing: &mut Function) {
    let (Some(base), stable) = (target.frame_base(), listing.stable.clone()) else { return };
    let inputs =
        listing.insts_mut().filter(|inst| is_inserted(inst)).flat_map(|inst| &mut inst.inputs);
    for slot in inputs.filter_map(Operand::location_mut) {
        if let Some((_, by)) = slot.address().filter(|(pointer, _)| stable.contains(pointer)) {
            *slot = Location::based(base.register, by, slot.width()).unwrap_or(*slot);
        }
    }
}

pub(super) fn forget_pops(target: &Target, listing: &mut Function) {
    let Some(sp) = target.frame_base().map(|base| target.whole(base.register)) else { return };
    let is_pop = |inst: &Inst| {
        let by = inst.inputs.last().and_then(|last| last.as_constant()?.as_int()?.to_i64());
        inst.results == [sp.into()] && by.is_some_and(|by| by > 0)
    };
    lists(listing).for_each(|insts| insts.retain(|inst| !is_pop(inst)));
}

/// A pair of registers is stored in the order of their numbers, whichever slot is whose.
pub(super) fn sort_pairs(_: &Target, listing: &mut Function) {
    let is_pair = |inst: &Inst| {
        inst.results.len() == 2
            && inst.results.iter().all(|it| it.location().is_some_and(Location::is_frame))
    };
    for inst in listing.insts_mut().filter(|inst| is_inserted(inst) && is_pair(inst)) {
        inst.inputs.sort_by_key(|input| input.location().and_then(Location::register));
    }
}
