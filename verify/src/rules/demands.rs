//! What the opaque instructions of a dump ask of the machine: fixed places, ties and clobbers.
//!
//! Each instruction of the dump after must do all that some instruction of its name asks before.

use super::{Broken, broken};
use crate::target::span::SpanSet;
use crate::{Constant, Function, Inst, Location, Opcode, Operand, Target};
use rustc_hash::FxHashMap;

/// An opcode, its number of results, and its constants among its inputs.
type Name<'a> = (&'a Opcode, usize, Vec<Option<&'a Constant>>);

#[derive(PartialEq)]
struct Demand {
    /// For each result and then each input, its fixed place and the input that it is tied to.
    operands: Vec<(Option<Location>, Option<u16>)>,
    clobbers: SpanSet,
}

pub(crate) struct Demands<'a> {
    target: &'a Target,
    by_name: FxHashMap<Name<'a>, Vec<Demand>>,
}

fn name(inst: &Inst) -> Name<'_> {
    (&inst.opcode, inst.results.len(), inst.inputs.iter().map(Operand::as_constant).collect())
}

/// Where the bits of `operand` must be. The place of a slice may be given as that of its whole vreg.
fn fixed_place(operand: &Operand) -> Option<Location> {
    let (fixed, bits) = (operand.constraints().fixed?, operand.as_virtual()?.bits);
    bits.filter(|it| it.width() < fixed.width()).and_then(|it| fixed.slice(it)).or(Some(fixed))
}

impl<'a> Demands<'a> {
    pub(crate) fn of(target: &'a Target, before: &'a Function) -> Self {
        let mut this = Self { target, by_name: FxHashMap::default() };
        for (_, inst) in before.insts().filter(|(_, inst)| inst.opcode.known().is_none()) {
            let demand = this.demand(inst);
            let known = this.by_name.entry(name(inst)).or_default();
            known.extend((!known.contains(&demand)).then_some(demand));
        }
        this
    }

    fn demand(&self, inst: &Inst) -> Demand {
        let operands = inst.operands().map(|operand| match *operand {
            Operand::Physical(reg) => (Some(self.target.whole(reg)), None),
            _ => (fixed_place(operand), operand.constraints().tied),
        });
        let clobbers = inst.clobbers.iter().filter(|at| at.address().is_none());
        Demand {
            operands: operands.collect(),
            clobbers: clobbers.flat_map(|&at| self.target.written(at)).collect(),
        }
    }

    fn meets(&self, inst: &Inst, demand: &Demand) -> Result<(), Broken> {
        let (target, own) = (self.target, self.demand(inst));
        let place = |it: &Operand| it.held_in(target).or(fixed_place(it));
        let vreg = |it: &Operand| it.as_virtual().map(|it| (it.vreg, it.bits));
        for (index, (operand, &(fixed, tied))) in inst.operands().zip(&demand.operands).enumerate()
        {
            let (kind, number) =
                index.checked_sub(inst.results.len()).map_or(("result", index), |it| ("input", it));
            // Another name for the same bits reads the same, but may write differently.
            let is_at = |at, fixed| {
                at == fixed || kind == "input" && target.spans(at) == target.spans(fixed)
            };
            if let Some(fixed) = fixed.filter(|&it| !place(operand).is_some_and(|at| is_at(at, it)))
            {
                broken!("fixed", "{kind} {number} must be in `{}`", fixed.display(target));
            }
            if let Some(input) = tied.filter(|_| operand.constraints().tied != tied) {
                let other = &inst.inputs[usize::from(input)];
                if (operand.held_in(target), vreg(operand)) != (other.held_in(target), vreg(other))
                {
                    broken!("tied", "{kind} {number} must be where input {input} is");
                }
            }
        }
        if !own.clobbers.removed_from(demand.clobbers.spans()).is_empty() {
            broken!("clobbers", "it has lost some of its clobbers");
        }
        Ok(())
    }

    /// For each demand of the name of `inst`, whether it meets that; and which is its own.
    pub(crate) fn met_by(&self, inst: &Inst) -> (Vec<bool>, Option<usize>) {
        let (demands, own) =
            (self.by_name.get(&name(inst)).map_or(&[][..], Vec::as_slice), self.demand(inst));
        (
            demands.iter().map(|it| self.meets(inst, it).is_ok()).collect(),
            demands.iter().position(|it| *it == own),
        )
    }

    /// How `inst` fails the first demand of its name, if it meets none.
    pub(crate) fn check(&self, inst: &Inst) -> Result<(), Broken> {
        let demands = self.by_name.get(&name(inst)).into_iter().flatten();
        demands
            .map(|demand| self.meets(inst, demand))
            .reduce(|first, next| next.or(first))
            .unwrap_or(Ok(()))
    }
}
