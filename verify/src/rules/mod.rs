//! The rules that the text alone decides: constraints, reserved registers, what may be inserted or
//! removed, and the limits that the target and the function declare.
//!
//! The other judges run only on a listing that passes, and rely on it: every location has its
//! operand's width, results are apart, and inserted code is pure and well shaped.
//!
//! An instruction of whole registers and slots is judged without allocating or sorting.

mod demands;
mod edits;
mod no_spill;
mod overlap;
mod placement;
mod remat;
mod room;
mod stack_map;

pub(crate) use remat::complete;

pub(crate) use demands::Demands;

use crate::graph::Graph;
use crate::reserved::Reserved;
use crate::{Error, Failure, Function, Inst, Judge, Location, Operand, Site, Status, Target};
use room::Room;
use std::cell::OnceCell;
use std::fmt::Display;

/// A rule's short name, and how it is broken.
type Broken = (&'static str, String);

/// Returns early with a [`Broken`] rule.
macro_rules! broken {
    ($rule:literal, $($message:tt)+) => {
        return Err(($rule, format!($($message)+)))
    };
}
use broken;

struct Rules<'a> {
    target: &'a Target,
    /// The listing, with plain offsets for every address that is known.
    function: &'a Function,
    reserved: Reserved<'a>,
    room: Room<'a>,
    originals: OnceCell<remat::Originals<'a>>,
}

/// The broken rule on the lowest line. `listing` is [`complete`], and `resolved` is `listing` with
/// its addresses worked out.
pub(crate) fn first_broken(
    target: &Target,
    listing: &Function,
    resolved: &Function,
    graph: &Graph,
) -> Option<Failure> {
    let rules = Rules::new(target, resolved);
    let in_header = rules.parameters().err().map(|broken| (None, broken));
    let in_body = listing.insts().filter_map(|(site, as_written)| {
        let outcome = rules.inst(site, &resolved[site], as_written, graph);
        outcome.err().map(|broken| (Some(site), broken))
    });
    let reloads =
        no_spill::first_reload(target, resolved, graph).map(|(site, it)| (Some(site), it));
    let line = |site: Option<Site>| site.map_or(listing.pos, |site| listing[site].pos).line;
    let all = in_header.into_iter().chain(in_body).chain(reloads);
    let (site, (rule, message)) = all.min_by_key(|&(site, _)| (line(site), site))?;
    Some(Failure { judge: Judge::Rules, rule, site, line: line(site), message, witness: None })
}

/// As [`first_broken`], for a caller that can do nothing with a listing that breaks a rule.
pub(crate) fn require(
    target: &Target,
    listing: &Function,
    resolved: &Function,
    graph: &Graph,
) -> Result<(), Error> {
    first_broken(target, listing, resolved, graph).map_or(Ok(()), |failure| {
        let pos = failure.site.map_or(listing.pos, |site| listing[site].pos);
        Err(Error::new(pos, format!("the allocation breaks a rule: {}", failure.message)))
    })
}

impl<'a> Rules<'a> {
    fn new(target: &'a Target, function: &'a Function) -> Self {
        let (reserved, room) = (Reserved::new(target, function), Room::new(target, function));
        Self { target, function, reserved, room, originals: OnceCell::new() }
    }

    fn parameters(&self) -> Result<(), Broken> {
        match self.function.params.iter().find(|param| self.reserved.holds(param.location)) {
            Some(param) => {
                let (name, place) = (&self.function[param.vreg].name, self.at(param.location));
                broken!("reserved", "parameter %{name} is placed in `{place}`, which is reserved")
            }
            None => Ok(()),
        }
    }

    fn inst(
        &self,
        site: Site,
        inst: &Inst,
        as_written: &Inst,
        graph: &Graph,
    ) -> Result<(), Broken> {
        if inst.status == Status::Removed {
            return self.removed(inst).and_then(|()| self.results_apart(inst));
        }
        self.addresses(as_written)?;
        if inst.status == Status::Inserted {
            self.inserted(site, inst, as_written)?;
        } else {
            self.in_either_order(inst, Self::placements)?;
            self.stack_map(inst)?;
        }
        self.room.owns_what_is_written(site, inst, graph)?;
        self.results_apart(inst)?;
        self.copy_rules(inst)
    }

    /// Whether `inst` passes as it stands, or once the inputs that commute have changed positions,
    /// and so constraints.
    fn in_either_order(
        &self,
        inst: &Inst,
        judge: impl Fn(&Self, &Inst) -> Result<(), Broken>,
    ) -> Result<(), Broken> {
        judge(self, inst).or_else(|broken| {
            let Some((a, b)) = inst.clauses().commutes else { return Err(broken) };
            let mut commuted = inst.clone();
            for (to, from) in
                [(a, b), (b, a)].map(|(to, from)| (usize::from(to), usize::from(from)))
            {
                commuted.inputs[to] = inst.inputs[from].clone();
                if let Some(moved) = commuted.inputs[to].as_virtual_mut() {
                    moved.constraints = *inst.inputs[to].constraints();
                }
            }
            judge(self, &commuted).map_err(|_| broken)
        })
    }

    fn show<'s>(&'s self, operand: &'s Operand) -> impl Display {
        self.function.display_operand(self.target, operand)
    }

    fn at(&self, location: Location) -> impl Display {
        location.display(self.target)
    }
}
