//! Plans the stack map of a safepoint.
//!
//! Invariant: every copy of a reference that the walk may use again is a root, and nothing else is.
//! Every such copy of a derived pointer is listed with a root of its base.

use super::state::{Area, Holding, Snapshot, argument_bits};
use super::walk::Walker;
use crate::allocate::moves::Loc;
use crate::allocate::problem::LiveValue;
use crate::{Refusal, Values};
use regproof_verify::{BlockId, Function, Target, VReg, VRegInfo};

/// One entry of the stack map of instruction number `inst`.
pub(super) struct Root {
    pub(super) inst: usize,
    pub(super) at: Loc<Area>,
    /// For a derived pointer, a root of its base.
    pub(super) base: Option<Loc<Area>>,
}

/// Refuses a function in which the collector might meet a reference that was never written.
pub(super) fn require_defined(target: &Target, function: &Function) -> Result<(), Refusal> {
    if !function.vregs.iter().any(|vreg| vreg.reference)
        || !function.insts().any(|(_, inst)| inst.safepoint)
    {
        return Ok(());
    }
    let values = Values::new(target, function);
    let mut vregs = (0..function.vregs.len()).map(VReg::new);
    match vregs.find(|&vreg| function[vreg].is_relocated() && values.may_be_undefined(vreg, None)) {
        Some(vreg) => Err(Refusal::new(format!(
            "the reference %{} may be read before it is written",
            function[vreg].name
        ))),
        None => Ok(()),
    }
}

impl Walker<'_> {
    fn is_relocated(&self, value: LiveValue) -> bool {
        self.problem.vreg(value).is_some_and(VRegInfo::is_relocated)
    }

    /// Lists the roots of instruction number `inst`, once the state is that during it.
    pub(super) fn map_roots(
        &mut self,
        inst: usize,
        exit: Option<(BlockId, &[Snapshot])>,
    ) -> Result<(), Refusal> {
        let slot = |&value: &LiveValue| Some(Holding::whole(value, self.policy.slot(value)?));
        let mut copies: Vec<Holding> = self.state.stored().iter().filter_map(slot).collect();
        let settled = self.state.settled().members().iter();
        copies.extend(settled.chain(&self.state.held).chain(&self.late_inputs));
        copies.extend(exit.iter().flat_map(|&(block, entries)| self.shadows(inst, block, entries)));
        copies.retain(|copy| self.is_relocated(copy.value));
        if copies.iter().any(|copy| copy.loc.width < self.problem.width(copy.value)) {
            return Err(Refusal::new("a reference is in pieces at a safepoint"));
        }
        copies.sort_by_key(|copy| copy.value);
        for own in copies.chunk_by(|a, b| a.value == b.value) {
            let mut roots: Vec<Loc<Area>> = Vec::new();
            for copy in own {
                roots.extend((!roots.contains(&copy.loc)).then_some(copy.loc));
            }
            if let Some(base) = self.problem.vreg(own[0].value).and_then(|vreg| vreg.derived_from) {
                // A base without a slot is a constant, which never moves.
                if self.policy.slot(base.into()).is_none() {
                    continue;
                }
                let base = copies.iter().find(|copy| copy.value == base.into());
                let base =
                    base.ok_or_else(|| Refusal::new("a derived pointer outlives its base"))?;
                self.stats.count("derived-root");
                self.plan.roots.extend(roots.into_iter().map(|at| Root {
                    inst,
                    at,
                    base: Some(base.loc),
                }));
                continue;
            }
            if roots.len() > 1 {
                self.stats.count("several-roots");
            }
            for root in roots {
                let in_register = root.register().is_some();
                self.stats.count(if in_register { "root-in-register" } else { "root-in-frame" });
                self.plan.roots.push(Root { inst, at: root, base: None });
            }
        }
        Ok(())
    }

    /// The arguments that are in shadow slots already as `inst`, the terminator of `block`, runs.
    fn shadows(&self, inst: usize, block: BlockId, entries: &[Snapshot]) -> Vec<Holding> {
        let (problem, mut shadows) = (self.problem, Vec::new());
        let edges = problem.function[block].edges.iter();
        for edge in edges.filter(|edge| edge.no_code && problem[edge.to].entered_in_frame) {
            let held = entries[edge.to.index()].held.iter();
            for shadow in held.filter(|held| held.loc.store == Area::Temporary) {
                let source = self.argument(edge, shadow.value).and_then(argument_bits);
                let exists = |&(value, _): &(LiveValue, u32)| {
                    problem.use_defs(inst).iter().all(|it| it.value != value || it.survives)
                };
                shadows.extend(source.filter(exists).map(|(value, lo)| Holding {
                    value,
                    lo,
                    ..*shadow
                }));
            }
        }
        shadows
    }
}
