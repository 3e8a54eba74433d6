//! Lowers two dumps to a pair, each by the lowering that a listing's original gets.
//!
//! Invariant: the pair is right only if the dump after has the effects of the dump before, with the
//! same inputs and the same stable registers. Pure instructions are silent, and so are `jump`, `br`
//! and `switch`. An origin is a position among [`Function::insts`], first before and then after.

use super::inst::Places;
use super::machine::Machine;
use super::opaque::Regions;
use super::{Lowering, Purpose};
use crate::pair::{Label, Operation, Pair, Side};
use crate::reserved::Reserved;
use crate::rules::Demands;
use crate::{Bits, Error, Function, Inst, Location, Opcode, Operand, Site, Target};

/// What the lowering of either dump needs to know of both.
#[derive(Clone, Copy)]
pub(super) struct Dump<'a> {
    pub(super) side: Side,
    pub(super) before: &'a Function,
    pub(super) demands: &'a Demands<'a>,
    /// The stable registers that either writes. Every effect sees them.
    stable: &'a [Location],
}

/// The stable registers that either dump writes.
pub(crate) fn written_stable_registers(target: &Target, dumps: [&Function; 2]) -> Vec<Location> {
    let reserved = Reserved::new(target, dumps[0]);
    let insts = dumps.iter().flat_map(|dump| dump.insts()).map(|(_, inst)| inst);
    let written = insts.flat_map(|inst| {
        inst.results.iter().filter_map(|it| it.held_in(target)).chain(inst.clobbers.iter().copied())
    });
    let spans = written.filter(|at| !at.is_frame()).flat_map(|at| target.written(at));
    let mut roots: Vec<_> = spans.map(|span| target.root_register(span)).collect();
    roots.sort_unstable();
    roots.dedup();
    roots
        .into_iter()
        .map(|reg| target.whole(reg))
        .filter(|&at| reserved.holds(at) && !reserved.is_volatile(at))
        .collect()
}

/// `resolved` has each dump with a guess at the offset of each frame access through a register.
pub(crate) fn lower_dumps(
    target: &Target,
    as_written: [&Function; 2],
    resolved: [&Function; 2],
    demands: &Demands,
) -> Result<Pair, Error> {
    let (mut machine, mut origin) = (Machine::new(target), 0);
    let (regions, stable) =
        (Regions::of(&resolved, &mut machine.pair), written_stable_registers(target, resolved));
    for side in [Side::Before, Side::After] {
        let (own, dump) =
            (side as usize, Dump { side, before: resolved[0], demands, stable: &stable });
        let mut lowering =
            Lowering::new(machine, as_written[own], resolved[own], Purpose::Prove, regions.clone());
        (lowering.dump, lowering.names_registers, lowering.reserved) =
            (Some(dump), true, Reserved::new(target, resolved[0]));
        let preserves =
            resolved.iter().flat_map(|it| &it.preserves).filter(|_| side == Side::After);
        lowering.function(preserves.copied(), &mut origin);
        machine = lowering.machine;
    }
    let touched: Vec<_> =
        resolved[0].insts().map(|(_, inst)| inst.clauses().touches.clone()).collect();
    if touched.iter().any(Option::is_some) {
        machine.pair.independent(move |first, second| {
            let [ours, theirs] = [first, second].map(|it| touched[it as usize].as_deref());
            first != second
                && ours.zip(theirs).is_some_and(|(a, b)| !a.iter().any(|it| b.contains(it)))
        });
    }
    machine.pair.finish().map_err(|error| Error::new(resolved[1].pos, error.message))
}

impl Inst {
    /// Whether it is a dump's `assert X, Y`.
    pub(crate) fn is_assertion(&self) -> bool {
        matches!(&self.opcode, Opcode::Effect(name) if &**name == "assert")
    }

    /// Whether, as a dump's terminator, it does nothing but choose the way on.
    pub(crate) fn only_branches(&self) -> bool {
        let is_plain = |name: &str| {
            matches!(name, "br" | "switch") || name == "jump" && self.inputs.is_empty()
        };
        let is_silent = matches!(&self.opcode, Opcode::Effect(name) if is_plain(name))
            || matches!(self.opcode, Opcode::Pure(_));
        is_silent && self.results.is_empty() && self.clobbers.is_empty() && !self.safepoint
    }
}

impl Lowering<'_> {
    /// Lowers the instruction at `site` if a dump has a form of its own for it, and says whether so.
    pub(super) fn lower_as_of_a_dump(&mut self, site: Site) -> bool {
        let (block, inst) = (&self.listing[site.block], &self.listing[site]);
        if inst.is_assertion() {
            self.assert_addresses(site, false);
            let [sides, _] = self.inputs(inst, &[Side::Before]);
            self.on(Side::After).assert(sides[0], sides[1]);
        }
        inst.is_assertion() || site.index + 1 == block.insts.len() && inst.only_branches()
    }

    /// Ends a block of a dump whose terminator is at `site`.
    pub(super) fn branch_of_a_dump(&mut self, site: Site, goals: &[Label]) {
        let inst = &self.listing[site];
        match goals {
            &[only] => self.on(Side::Before).goto(only),
            _ if inst.only_branches() => {
                self.assert_addresses(site, false);
                let ([mut inputs, _], operation) =
                    (self.inputs(inst, &[Side::Before]), self.pure_operation(inst));
                let is_masked = |it| self.listing.is_masked(self.target, inst, it);
                let reads_lanes = inst.inputs.iter().any(is_masked);
                inputs.extend(self.mask().filter(|_| reads_lanes));
                self.on(Side::Before).branch(operation, &inputs, goals);
            }
            _ => {
                let operation = self.bookkeeping;
                self.on(Side::Before).branch(operation, &[], goals);
            }
        }
    }

    /// The operation of an effect, and of all else that comes with it. Adds what it sees beside its operands.
    pub(super) fn effect_of_a_dump(
        &mut self,
        dump: Dump,
        inst: &Inst,
        inputs: &mut Places,
    ) -> Operation {
        let name = format!("{} {}", self.name_of(inst), inst.safepoint);
        self.bookkeeping = self.machine.pair.effect(&name);
        inputs.extend(dump.stable.iter().map(|&at| self.machine.place(at)));
        // Where the effects of one name ask for different places, a bit for each says which.
        let (met, own) = dump.demands.met_by(inst);
        if met.len() > 1 {
            let pair = &mut self.machine.pair;
            let bits = met.iter().enumerate().map(|(index, &is_met)| match dump.side {
                Side::Before if Some(index) != own => pair.variable(1),
                _ => pair.constant(&Bits::from_u64(1, is_met.into())),
            });
            inputs.extend(bits);
        }
        if inst.opcode.returns() {
            for (reg, on_entry) in self.preserved.clone() {
                let now = self.machine.place(self.target.whole(reg));
                self.on(Side::After).assert(on_entry, now);
            }
        }
        self.bookkeeping
    }

    /// A write of something reserved that is not stable is an effect.
    pub(super) fn show_reserved_write(&mut self, result: &Operand) {
        if let Some(at) = result.held_in(self.target).filter(|&at| self.reserved.is_volatile(at)) {
            let (place, name) =
                (self.machine.place(at), format!("write {}", at.display(self.target)));
            let pair = self.on(Side::Before);
            let operation = pair.effect(&name);
            pair.event(operation, &[], &[place]);
        }
    }
}
