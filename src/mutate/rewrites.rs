//! Mutations that do the same thing in another way, or very nearly.
//!
//! These are what the symbolic checker cannot see through, so they reach the judges behind it.
//! Where a rewrite is always right, it sometimes makes a slip on purpose.

use super::{Mutator, below, code_at, one_in, pick};
use arbitrary::Unstructured;
use regproof_verify::{BitRange, Constant, Function, Inst, Known, Location, Operand, Site, Status};

impl Mutator<'_> {
    /// An inserted copy, with its destination and its source.
    pub(super) fn pick_copy(&self, bytes: &mut Unstructured) -> Option<(Site, Location, Location)> {
        let site = pick(bytes, &self.edits)?;
        let inst = &self.listing[site];
        match (inst.opcode.known()?, &inst.results[..], &inst.inputs[..]) {
            (Known::Copy, [to], [from]) => Some((site, to.location()?, from.location()?)),
            _ => None,
        }
    }

    /// A kept instruction, and a register that it reads.
    fn pick_read(&self, bytes: &mut Unstructured) -> Option<(Site, Location)> {
        let site = pick(bytes, &self.kept)?;
        let inputs = &self.listing[site].inputs;
        let place = inputs[below(bytes, inputs.len())?].location()?;
        (!place.is_frame()).then_some((site, place))
    }

    /// A kept pure instruction that does not end its block.
    fn pick_pure(&self, bytes: &mut Unstructured) -> Option<Site> {
        let site = pick(bytes, &self.kept)?;
        let is_last = site.index + 1 == self.listing[site.block].insts.len();
        (!is_last && self.listing[site].opcode.is_pure()).then_some(site)
    }
}

/// `place = known place, other`.
fn update(known: Known, place: Location, other: impl Into<Operand>) -> Inst {
    Inst::inserted(known, vec![place.into()], vec![place.into(), other.into()])
}

/// Inserts `code` before `site`, and one time in four leaves a line of it out.
fn insert_or_slip(
    listing: &mut Function,
    site: Site,
    mut code: Vec<Inst>,
    bytes: &mut Unstructured,
) {
    if let (true, Some(line)) = (code.len() > 1 && one_in(bytes, 4), below(bytes, code.len())) {
        code.remove(line);
    }
    code_at(listing, site).splice(site.index..site.index, code);
}

/// Just before a register is read, its value is moved away, and then brought back.
pub(super) fn detour(of: &Mutator, listing: &mut Function, bytes: &mut Unstructured) -> Option<()> {
    let (site, place) = of.pick_read(bytes)?;
    let number = Constant::from(i64::from(bytes.arbitrary::<i8>().ok()?));
    let code = match below(bytes, 4)? {
        0 => vec![Inst::inserted_copy(place, place)],
        1 => {
            let other = of.other_than(place, bytes)?;
            let both = || vec![place.into(), other.into()];
            vec![Inst::inserted(Known::Swap, both(), both()); 2]
        }
        _ => {
            let slot = Location::frame(pick(bytes, &[0, 64, 1 << 20, 1 << 20])?, place.width())?;
            let spoil = Inst::inserted(Known::Imm, vec![place.into()], vec![number.into()]);
            vec![Inst::inserted_copy(slot, place), spoil, Inst::inserted_copy(place, slot)]
        }
    };
    insert_or_slip(listing, site, code, bytes);
    Some(())
}

/// Just before a register is read, an operation is done to it and then undone.
pub(super) fn identity(
    of: &Mutator,
    listing: &mut Function,
    bytes: &mut Unstructured,
) -> Option<()> {
    let (site, place) = of.pick_read(bytes)?;
    let number = Constant::from(i64::from(bytes.arbitrary::<i8>().ok()?));
    let code = match below(bytes, 3)? {
        0 => vec![Inst::inserted(Known::Not, vec![place.into()], vec![place.into()]); 2],
        1 => vec![update(Known::Xor, place, number); 2],
        _ => vec![update(Known::Add, place, number.clone()), update(Known::Sub, place, number)],
    };
    insert_or_slip(listing, site, code, bytes);
    Some(())
}

/// A copy is made in two parts, whose destinations are sometimes crossed.
pub(super) fn split_copy(
    of: &Mutator,
    listing: &mut Function,
    bytes: &mut Unstructured,
) -> Option<()> {
    let (site, to, from) = of.pick_copy(bytes)?;
    let half = to.width() / 2;
    let (low, high) = (BitRange::new(0, half)?, BitRange::new(half, to.width())?);
    let crossed = low.width() == high.width() && one_in(bytes, 4);
    let (first, second) = if crossed { (high, low) } else { (low, high) };
    let parts = [
        Inst::inserted_copy(to.slice(first)?, from.slice(low)?),
        Inst::inserted_copy(to.slice(second)?, from.slice(high)?),
    ];
    code_at(listing, site).splice(site.index..=site.index, parts);
    Some(())
}

/// A copy becomes a swap by three xors. That is right if its source is not read again.
pub(super) fn xor_swap(
    of: &Mutator,
    listing: &mut Function,
    bytes: &mut Unstructured,
) -> Option<()> {
    let (site, to, from) = of.pick_copy(bytes)?;
    if to.is_frame() || from.is_frame() {
        return None;
    }
    let xors = [(to, from), (from, to), (to, from)].map(|(a, b)| update(Known::Xor, a, b));
    code_at(listing, site).remove(site.index);
    insert_or_slip(listing, site, xors.into(), bytes);
    Some(())
}

/// Just after a constant is put in a register, it is built there again from its two halves.
pub(super) fn constant_from_halves(
    of: &Mutator,
    listing: &mut Function,
    bytes: &mut Unstructured,
) -> Option<()> {
    let constants = of.kept.iter().chain(&of.edits).filter_map(|&site| {
        let inst = &of.listing[site];
        let value = inst.inputs.first()?.as_constant()?.as_int()?.to_i64()?;
        let place = inst.results.first()?.location().filter(|place| !place.is_frame())?;
        let is_last = site.edge.is_none() && site.index + 1 == of.listing[site.block].insts.len();
        (inst.opcode.known() == Some(Known::Imm) && !is_last).then_some((site, place, value))
    });
    let (site, place, value) = pick(bytes, &constants.collect::<Vec<_>>())?;
    let half = (place.width() / 2).min(32);
    let (high, low) = (Constant::from(value >> half), Constant::from(value & ((1 << half) - 1)));
    let code = vec![
        Inst::inserted(Known::Imm, vec![place.into()], vec![high.into()]),
        update(Known::Shl, place, Constant::from(i64::from(half))),
        update(pick(bytes, &[Known::Or, Known::Add, Known::Xor])?, place, low),
    ];
    insert_or_slip(listing, Site::new(site.block, site.edge, site.index + 1), code, bytes);
    Some(())
}

fn remove(inst: &mut Inst) {
    inst.status = Status::Removed;
    if inst.clauses().exchanged {
        inst.clauses_mut().exchanged = false;
    }
    inst.operands_mut().filter_map(Operand::as_virtual_mut).for_each(|operand| operand.at = None);
}

/// A pure instruction is removed. That is right if it was dead, or copied a place to itself.
pub(super) fn remove_pure(
    of: &Mutator,
    listing: &mut Function,
    bytes: &mut Unstructured,
) -> Option<()> {
    let site = of.pick_pure(bytes)?;
    remove(&mut code_at(listing, site)[site.index]);
    Some(())
}

/// A pure instruction is removed and inserted again, sometimes with its inputs the other way round.
pub(super) fn recompute(
    of: &Mutator,
    listing: &mut Function,
    bytes: &mut Unstructured,
) -> Option<()> {
    let site = of.pick_pure(bytes)?;
    let original = &of.listing[site];
    let bare = |operands: &[Operand]| {
        let bare = operands.iter().map(|operand| match operand {
            Operand::Physical(reg) => Some(of.target.whole(*reg).into()),
            Operand::Constant(_) => Some(operand.clone()),
            _ => operand.location().map(Operand::from),
        });
        bare.collect::<Option<Vec<_>>>()
    };
    let (results, inputs) = (bare(&original.results)?, bare(&original.inputs)?);
    let mut twin = Inst::inserted(original.opcode.clone(), results, inputs);
    if !original.clauses().reads.is_empty() {
        twin.clauses_mut().reads.clone_from(&original.clauses().reads);
    }
    if one_in(bytes, 3) {
        twin.inputs.reverse();
    }
    let code = code_at(listing, site);
    remove(&mut code[site.index]);
    code.insert(site.index + 1, twin);
    Some(())
}
