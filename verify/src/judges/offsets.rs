//! Puts the search's guess at each frame offset in the place of the access through a register.
//!
//! Invariant: nothing else changes, not even the width of an access. The lowering asserts each guess.

use crate::graph::Graph;
use crate::search::address::guess;
use crate::{Function, Inst, Location, Operand, Site, Target};
use std::borrow::Cow;

/// `listing` with a plain offset for each frame access through a register, and with the clobbers
/// that its inserted code leaves unsaid. None if it is not valid, or an address is not known.
pub fn with_frame_offsets<'a>(target: &Target, listing: &'a Function) -> Option<Cow<'a, Function>> {
    crate::validate(target, listing).ok()?;
    let (graph, whole) = (Graph::new(listing), crate::rules::complete(target, listing));
    let plain = match resolve(target, &whole, &graph).ok()? {
        Cow::Owned(plain) => Some(plain),
        Cow::Borrowed(_) => None,
    };
    Some(plain.map_or(whole, Cow::Owned))
}

/// `listing` with plain offsets, or an instruction whose address is not known.
pub(crate) fn resolve<'a>(
    target: &Target,
    listing: &'a Function,
    graph: &Graph,
) -> Result<Cow<'a, Function>, Site> {
    let is_based = |inst: &Inst| inst.accesses().any(|at| at.address().is_some());
    let frame_base =
        target.frame_base().filter(|_| listing.insts().any(|(_, inst)| is_based(inst)));
    let Some(frame_base) = frame_base else { return Ok(Cow::Borrowed(listing)) };
    let (offsets, mut plain) =
        (guess(target, listing, graph, frame_base.register)?, listing.clone());
    for ((site, _), inst) in listing.insts().zip(plain.insts_mut()) {
        let operands = inst.results.iter_mut().chain(&mut inst.inputs);
        let locations = operands.filter_map(Operand::location_mut).chain(&mut inst.clobbers);
        for location in locations.filter(|at| at.address().is_some()) {
            let offset = offsets.get(&(site, *location));
            *location = offset.and_then(|&it| Location::frame(it, location.width())).ok_or(site)?;
        }
    }
    Ok(Cow::Owned(plain))
}
