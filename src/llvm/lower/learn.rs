//! What a conditional branch tells of a register on one of its edges: after `cbz x0`, that it is zero.
//!
//! The edge then writes that value, which changes nothing, and lets a pass drop a copy of it.

use super::Lowering;
use super::places::{self, Spans};
use crate::llvm::facts::{Inst, Literal, Storage};
use crate::llvm::targets::{Row, aarch64, is_zero_register};

type Known = Vec<(Storage, i64)>;

impl<'a> Lowering<'a> {
    /// For the edge that `branch` takes, and for the other.
    pub(super) fn known_on_edges(&mut self, branch: &'a Inst) -> [Known; 2] {
        match self.known_if_equal(branch) {
            Some((true, known)) => [known, Known::new()],
            Some((false, known)) => [Known::new(), known],
            None => Default::default(),
        }
    }

    /// Whether the branch is taken on equality, and what then holds.
    fn known_if_equal(&mut self, branch: &'a Inst) -> Option<(bool, Known)> {
        let earlier: Vec<&Inst> = self
            .function
            .insts_of(self.block)
            .take_while(|it| it.origin != branch.origin)
            .collect();
        let (on_equal, mut known) = match &*branch.opcode.name {
            name @ ("CBZW" | "CBZX" | "CBNZW" | "CBNZX") => {
                (name.starts_with("CBZ"), vec![(branch.access(0)?.storage, 0)])
            }
            name @ ("BEQ" | "BNE") if is_zero_register(self.machine, branch.access(1)?) => {
                (name == "BEQ", vec![(branch.access(0)?.storage, 0)])
            }
            name @ ("BEQI" | "BNEI" | "QC_BEQI" | "QC_BNEI" | "QC_E_BEQI" | "QC_E_BNEI"
            | "NDS_BEQC" | "NDS_BNEC") => {
                (name.contains("BEQ"), vec![(branch.access(0)?.storage, branch.immediate(1)?)])
            }
            _ => (aarch64::branches_on_zero_flag(branch)?, Known::new()),
        };
        let mut flags =
            known.is_empty().then(|| branch.accesses().next().map(|it| it.1.storage)).flatten();
        // Going back: the bits that change before the branch, and the copies that still hold there.
        let (mut changed, mut copies) = (Spans::new(), Vec::new());
        for inst in earlier.into_iter().rev() {
            let mut written = Spans::new();
            for (_, result) in inst.accesses().filter(|(_, it)| it.is_def()) {
                written.extend(self.spans(result.storage));
            }
            for literal in inst.literals() {
                if let Literal::Mask(mask) = literal {
                    written.extend_from_slice(self.places.lost(mask));
                }
            }
            let holds = |this: &mut Self, at: usize| {
                let access = inst.access(at).filter(|it| !is_zero_register(this.machine, it))?;
                let spans = this.spans(access.storage);
                (!places::overlap(&spans, &changed)
                    && (access.is_def() || !places::overlap(&spans, &written)))
                .then_some(access.storage)
            };
            if flags.take_if(|flags| places::overlap(&self.spans(*flags), &written)).is_some() {
                known.extend(
                    aarch64::known_if_zero(inst)
                        .into_iter()
                        .filter_map(|(at, value)| Some((holds(self, at)?, value))),
                );
            } else if inst.opcode.row == Row::Copy {
                let is_even = |this: &mut Self, &(to, from): &(Storage, Storage)| {
                    places::width(&this.spans(to)) == places::width(&this.spans(from))
                };
                copies.extend(holds(self, 0).zip(holds(self, 1)).filter(|it| is_even(self, it)));
            }
            changed.extend(written);
        }
        let mut next = 0;
        while let Some(&(storage, value)) = known.get(next) {
            for other in copies
                .iter()
                .flat_map(|&(a, b)| [(a, b), (b, a)])
                .filter(|it| it.0 == storage)
                .map(|it| it.1)
            {
                if known.iter().all(|it| it.0 != other) {
                    known.push((other, value));
                }
            }
            next += 1;
        }
        Some((on_equal, known))
    }
}
