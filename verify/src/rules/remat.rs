//! A rematerialisation is the same machine instruction as its original.
//!
//! So inserted opaque code must lie where some instruction of the original with the same
//! [`Signature`] could, and destroys what that destroys. Any such instruction will do, since all
//! of them compute the same.

use super::{Broken, Rules, broken};
use crate::model::Signature;
use crate::{Clauses, Function, Inst, Location, Opcode, Operand, Place, Status, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// The original's pure opaque instructions. Of those that ask the same, only the first is listed.
pub(super) type Originals<'a> = FxHashMap<Signature<'a>, Vec<&'a Inst>>;

/// The valid `listing` with all that it may leave unsaid: the clobbers that inserted code has from
/// its original, from the target or from a pop, and the true locations of inputs that are `exchanged`.
pub(crate) fn complete<'a>(target: &Target, listing: &'a Function) -> Cow<'a, Function> {
    let (rules, mut completed) = (Rules::new(target, listing), Cow::Borrowed(listing));
    for (site, inst) in listing.insts() {
        if let Some(whole) = rules.completed(inst) {
            completed.to_mut()[site] = whole;
        }
    }
    completed
}

impl<'a> Rules<'a> {
    /// None if `inst` says everything already.
    #[inline]
    fn completed(&self, inst: &Inst) -> Option<Inst> {
        let (target, clauses) = (self.target, inst.clauses());
        let (clobbers, operation): (Vec<Location>, _) = match (inst.status, &inst.opcode) {
            (Status::Kept, _) => return clauses.exchanged.then(|| inst.unexchanged()),
            (Status::Inserted, &Opcode::Known(known))
                if target.has_implicit_clobbers() || self.function.pushes =>
            {
                let in_frame =
                    inst.operands().filter_map(Operand::location).any(Location::is_frame);
                let named = target.implicit_clobbers(known, in_frame).map(|reg| target.whole(reg));
                // An interrupt may overwrite the bytes that the stack has given up.
                let popped = self
                    .stack_step(inst)
                    .and_then(|(sp, bytes)| Location::based(sp, 0, 8 * u32::try_from(bytes).ok()?));
                (named.chain(popped).collect(), clauses)
            }
            (Status::Inserted, Opcode::Pure(_)) => {
                let fitting =
                    self.originals_of(inst, None).filter(|it| self.fits(it, inst).is_ok());
                let original = fitting.min_by_key(|it| self.unsaid(&it.clobbers, inst).count())?;
                (original.clobbers.clone(), original.clauses())
            }
            _ => return None,
        };
        let unsaid: Vec<Location> = self.unsaid(&clobbers, inst).collect();
        (!unsaid.is_empty() || operation_of(operation) != operation_of(clauses)).then(|| {
            let mut whole = inst.clone();
            whole.clobbers.extend(unsaid);
            let said = whole.clauses_mut();
            (said.commutes, said.ignores) = (operation.commutes, operation.ignores.clone());
            whole
        })
    }

    /// Those of `clobbers` that `inst` does not list.
    fn unsaid(&self, clobbers: &[Location], inst: &Inst) -> impl Iterator<Item = Location> {
        let said: FxHashSet<Location> = inst.clobbers.iter().copied().collect();
        clobbers.iter().copied().filter(move |clobber| !said.contains(clobber))
    }

    /// A load that is `folded` has no result to give the width.
    fn originals_of<'s>(
        &'s self,
        inst: &'s Inst,
        folded: Option<u32>,
    ) -> impl Iterator<Item = &'s Inst> {
        let Self { target, function, .. } = *self;
        let originals: &Originals<'s> = self.originals.get_or_init(|| {
            let (mut originals, mut seen) = (Originals::default(), FxHashSet::default());
            for (_, inst) in function.insts().filter(|(_, inst)| inst.status != Status::Inserted) {
                let Some(signature) = Signature::of(target, function, inst) else { continue };
                let asked = inst.operands().map(|operand| match operand {
                    Operand::Virtual(it) => Ok((
                        function[it.vreg].class,
                        function[it.vreg].pinned,
                        it.bits,
                        it.constraints,
                    )),
                    _ => Err(operand.held_in(target)),
                });
                if seen.insert((
                    signature.clone(),
                    Vec::from_iter(asked),
                    &inst.clobbers,
                    inst.clauses(),
                )) {
                    originals.entry(signature).or_default().push(inst);
                }
            }
            originals
        });
        let mut signature = Signature::of(target, function, inst);
        signature.iter_mut().for_each(|signature| signature.results.extend(folded));
        signature.and_then(|signature| originals.get(&signature)).into_iter().flatten().copied()
    }

    /// Whether `original` could have the locations of `inst`.
    fn fits(&self, original: &Inst, inst: &Inst) -> Result<(), Broken> {
        if original.clauses().reads != inst.clauses().reads {
            broken!("remat", "it must say `reads({})`", original.clauses().reads.join(", "));
        }
        let mut placed = original.clone();
        placed.results.truncate(inst.results.len());
        for (operand, at) in placed.operands_mut().zip(inst.operands().map(Operand::location)) {
            match operand {
                Operand::Virtual(operand) => operand.at = at.map(Place::from),
                &mut Operand::Physical(reg) if at != Some(self.target.whole(reg)) => {
                    broken!("remat", "`${}` can be nowhere else", self.target[reg].name())
                }
                _ => {}
            }
        }
        self.in_either_order(&placed, Self::encodable)
    }

    /// Inserted code that has no original gives nothing that the original reads, and is let be.
    #[inline]
    pub(super) fn rematerialises(&self, inst: &Inst, folded: Option<u32>) -> Result<(), Broken> {
        if inst.opcode.known().is_some() {
            return Ok(());
        }
        let mut complaint = None;
        for original in self.originals_of(inst, folded) {
            let is_whole = self.unsaid(&original.clobbers, inst).next().is_none()
                && operation_of(original.clauses()) == operation_of(inst.clauses());
            let cause = match self.fits(original, inst) {
                Ok(()) if is_whole => return Ok(()),
                Ok(()) => "it lacks a clobber, `commutes` or `ignores`".into(),
                Err((_, cause)) => cause,
            };
            complaint.get_or_insert((original, cause));
        }
        let name = inst.opcode.name().escape_debug();
        match complaint {
            Some((original, cause)) if original.pos.line != 0 => {
                broken!("remat", "`{name}` is not as on line {}: {cause}", original.pos.line)
            }
            Some((_, cause)) => broken!("remat", "`{name}` is not as in the original: {cause}"),
            None if folded.is_some() => broken!("remat", "is no load that the original has"),
            None => Ok(()),
        }
    }
}

/// The clauses that belong to an operation wherever it is used.
fn operation_of(clauses: &Clauses) -> (Option<(u16, u16)>, &[u16]) {
    (clauses.commutes, &clauses.ignores)
}
