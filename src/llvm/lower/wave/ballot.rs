//! A mask that is turned into a vector of zeros and ones, and compared back into a mask.
//!
//! A pass may take the first mask for the second. Invariant: a vreg that only `V_CNDMASK 0, 1` writes
//! has a *ballot*, the mask of the lanes in which it is one.

use super::super::Lowering;
use crate::llvm::facts::{Access, Inst, Storage, SubIndex};
use crate::llvm::passes::Liberties;
use regproof_verify::Known;
use regproof_verify::pair::Place;
use rustc_hash::FxHashMap;

fn whole_vreg(access: &Access) -> Option<u32> {
    access
        .vreg()
        .filter(|_| matches!(access.storage, Storage::Virtual { part: SubIndex::WHOLE, .. }))
}

fn makes_zero_or_one(inst: &Inst) -> bool {
    &*inst.opcode.name == "V_CNDMASK_B32_e64"
        && [0, 0, 0, 1].into_iter().zip(1..).all(|(value, at)| inst.immediate(at) == Some(value))
        && inst.access(0).and_then(whole_vreg).is_some()
}

impl Lowering<'_> {
    pub(super) fn survey_ballots(&mut self, count: u32) {
        let mut fits = FxHashMap::default();
        let snapshots =
            self.task.snapshots.into_iter().filter(|_| self.may(Liberties::COMBINES_MASKS));
        for (_, inst) in snapshots.flat_map(|it| self.function.code(it)) {
            for vreg in inst.accesses().filter(|it| it.1.is_def()).filter_map(|it| it.1.vreg()) {
                *fits.entry(vreg).or_insert(true) &= makes_zero_or_one(inst);
            }
        }
        let vregs = fits.into_iter().filter(|it| it.1);
        self.wave.ballots = vregs.map(|(vreg, _)| (vreg, self.pair.argument(count))).collect();
    }

    fn ballot(&self, inst: &Inst, at: usize) -> Option<Place> {
        self.wave.ballots.get(&whole_vreg(inst.access(at)?)?).copied()
    }

    /// Keeps the ballot of what `inst` writes. None, with no more added, unless it tests a ballot.
    pub(super) fn follow_ballot(&mut self, inst: &Inst, exec: Place) -> Option<()> {
        (!self.wave.ballots.is_empty()).then_some(())?;
        let [and, xor] = [Known::And, Known::Xor].map(|it| self.pair.known(it));
        if let Some(ballot) = self.ballot(inst, 0).filter(|_| makes_zero_or_one(inst)) {
            let (ones, changed) = (self.mask_operand(inst, 5), self.scratch(self.pair.width(exec)));
            let Some(ones) = ones else {
                self.pair.undefine(&[ballot]);
                return None;
            };
            self.pair.apply(xor, &[changed], &[ballot, ones]);
            self.pair.apply(and, &[changed], &[exec, changed]);
            self.pair.apply(xor, &[ballot], &[ballot, changed]);
        }
        let (first, result) = match &*inst.opcode.name {
            "V_CMP_NE_U32_e64" => (1, 0),
            "V_CMP_NE_U32_e32" => (0, 2),
            _ => return None,
        };
        let mut orders = [[first, first + 1], [first + 1, first]].into_iter();
        let ballot = orders.find_map(|[one, at]| {
            self.ballot(inst, at).filter(|_| inst.immediate(one) == Some(1))
        })?;
        let result = self
            .mask_operand(inst, result)
            .filter(|_| inst.access(result).is_some_and(Access::is_def))?;
        self.pair.apply(and, &[result], &[exec, ballot]);
        self.pair.apply(xor, &[result], &[exec, result]);
        Some(())
    }
}
