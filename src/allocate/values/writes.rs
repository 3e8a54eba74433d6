//! Where each vreg is written, and how many of its low bits are ever both written and read.

use regproof_verify::{Function, Known, Operand, Site, Target, VReg, VirtualOperand};

/// The writes of one vreg.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Written {
    Never,
    /// As a parameter of the function or of one block, or as a counter, and in no other way.
    OnArrival,
    /// As a whole, by this result of one instruction, and in no other way.
    By {
        site: Site,
        result: usize,
    },
    /// More than once, or in part.
    Variously,
}

#[derive(Clone, Copy, Debug)]
struct Summary {
    written: Written,
    /// One past the highest bit that anything but `undef` writes.
    written_below: u32,
    /// One past the highest bit that anything reads.
    read_below: u32,
}

#[derive(Debug)]
pub(super) struct Writes(Vec<Summary>);

impl Writes {
    pub(super) fn new(target: &Target, function: &Function) -> Self {
        let unseen = Summary { written: Written::Never, written_below: 0, read_below: 0 };
        let mut writes = Self(vec![unseen; function.vregs.len()]);
        let width = |vreg| function.vreg_width(target, vreg);
        let top = |operand: &VirtualOperand| operand.bits.map_or(width(operand.vreg), |b| b.hi());

        let vregs = (0..function.vregs.len()).map(VReg::new);
        let arrivals = (vregs
            .filter(|&vreg| function[vreg].counter || function[vreg].literal.is_some()))
        .chain(function.params.iter().map(|param| param.vreg))
        .chain(function.blocks.iter().flat_map(|block| block.params.iter().copied()));
        arrivals.for_each(|vreg| writes.record(vreg, Written::OnArrival, width(vreg)));

        for (site, inst) in function.insts() {
            let defines = inst.opcode.known() != Some(Known::Undef);
            for (result, operand) in inst.results.iter().enumerate() {
                let Some(operand) = operand.as_virtual() else { continue };
                let whole = function.virtual_width(target, operand) == width(operand.vreg);
                let how = if whole { Written::By { site, result } } else { Written::Variously };
                writes.record(operand.vreg, how, if defines { top(operand) } else { 0 });
            }
        }

        for block in &function.blocks {
            let inputs = block.insts.iter().flat_map(|inst| &inst.inputs);
            let reads = inputs.chain(block.edges.iter().flat_map(|edge| &edge.args));
            for read in reads.filter_map(Operand::as_virtual) {
                let summary = &mut writes.0[read.vreg.index()];
                summary.read_below = summary.read_below.max(top(read));
            }
        }
        writes
    }

    fn record(&mut self, vreg: VReg, how: Written, below: u32) {
        let summary = &mut self.0[vreg.index()];
        summary.written = if summary.written == Written::Never { how } else { Written::Variously };
        summary.written_below = summary.written_below.max(below);
    }

    pub(super) fn of(&self, vreg: VReg) -> Written {
        self.0[vreg.index()].written
    }

    /// The bits from here up are never defined, or never read.
    pub(super) fn used_bits(&self, vreg: VReg) -> u32 {
        let summary = self.0[vreg.index()];
        summary.written_below.min(summary.read_below)
    }
}
