//! The carry of an addition to an object's address, from which the high half of a flat pointer is made.
//!
//! Invariant: a frame does not wrap round. So a constant that is not negative gives no carry, in
//! whatever order the frame's address, the object's offset and that constant are added.

use super::Rewriter;
use super::addresses::{Arithmetic, Known, inputs};
use crate::llvm::facts::{
    Block, Flags, Function, Inst, Literal, Operand, Origin, Reg, Snapshot, Storage, Traits,
};
use rustc_hash::FxHashMap;

/// The registers in which `inst` leaves a carry that is read.
fn live_carries(inst: &Inst) -> impl Iterator<Item = Reg> {
    let results = inst.accesses().filter(|(at, it)| {
        *at > 0 && it.flags.contains(Flags::DEF | Flags::DESCRIBED) && !it.is(Flags::DEAD)
    });
    results.filter_map(|it| it.1.physical())
}

/// Whether `operand` is a number that is not negative, or was given one by the latest of `earlier`
/// that wrote it.
fn is_natural<'a>(
    function: &Function,
    operand: Operand,
    mut earlier: impl DoubleEndedIterator<Item = &'a Inst>,
) -> bool {
    let is_natural = |it: i64| (0..1 << 30).contains(&it);
    let Some(reg) = operand.access().and_then(|it| it.physical()) else {
        return matches!(operand.literal(), Some(Literal::Immediate(it)) if is_natural(it));
    };
    let writes = |it: &&Inst| {
        it.is(Traits::CALL) || it.defined().any(|it| function.machine.overlap(it, reg))
    };
    earlier.rfind(writes).is_some_and(|it| {
        Arithmetic::of(it) == Some(Arithmetic::Move)
            && it.defined().next() == Some(reg)
            && it.immediate(1).is_some_and(is_natural)
    })
}

/// The field `computed` of a [`Rewriter`]. An addition whose carry is read and may be set is not there.
pub(super) fn computed_addresses(
    function: &Function,
    before: &Snapshot,
) -> FxHashMap<Origin, bool> {
    let mut computed = FxHashMap::default();
    for block in &before.blocks {
        let code = function.insts_of(block);
        for (position, inst) in
            code.clone().enumerate().filter(|it| it.1.is(Traits::HAS_FRAME_INDEX))
        {
            let Some(kind) = Arithmetic::of(inst) else { continue };
            let is_read = live_carries(inst).next().is_some();
            let is_zero = || {
                let mut addends = inputs(inst).take(2);
                kind == Arithmetic::Add
                    && addends.any(|it| is_natural(function, it, code.clone().take(position)))
            };
            computed.extend((!is_read || is_zero()).then_some((inst.origin, is_read)));
        }
    }
    computed
}

impl Rewriter<'_> {
    /// Follows the computing of `inst`, which is of either program.
    pub(super) fn clear_carry(&mut self, inst: &Inst) {
        let adds_naturals = Arithmetic::of(inst) == Some(Arithmetic::Add)
            && inputs(inst).all(|it| !matches!(it.literal(), Some(Literal::Immediate(..0))));
        if adds_naturals && self.computed.get(&inst.origin) == Some(&true) {
            for carry in live_carries(inst) {
                self.program.set(Storage::Physical(carry), Literal::Immediate(0));
            }
        }
    }

    /// Whether `new` only ends the sum that `old` made, of an address and a signed index. A negative
    /// index then carries in an addition whose carry is lost.
    pub(super) fn loses_carry(&self, block: &Block, [old, new]: [&Inst; 2], known: &Known) -> bool {
        let mut addends = inputs(new).filter_map(|it| self.value(it, known));
        Arithmetic::of(new) == Some(Arithmetic::Add)
            && addends.any(|it| it.frames != 0 && it.index.is_some())
            && self.adds_sign(block, old).is_some()
    }

    /// None unless the carry of `low` goes to an addition of the sign of its index.
    fn adds_sign(&self, block: &Block, low: &Inst) -> Option<()> {
        let code: Vec<&Inst> = self.function.insts_of(block).collect();
        let registers = |it| inputs(it).filter_map(|it| it.access()?.physical());
        let writer = |before: usize, reg: Reg| {
            code[..before]
                .iter()
                .rposition(|it| it.defined().any(|it| self.machine.overlap(it, reg)))
        };
        let (at, carry) =
            (code.iter().position(|it| it.origin == low.origin)?, live_carries(low).next()?);
        let high = (at + 1..code.len())
            .find(|&it| code[it].opcode.name.contains("_ADDC_") && writer(it, carry) == Some(at))?;
        let index = registers(low).next()?;
        let takes_sign = |shift: usize| {
            (code[shift].opcode.name.starts_with("V_ASHRREV_I32")
                || &*code[shift].opcode.name == "S_ASHR_I32")
                && inputs(code[shift]).any(|it| it.literal() == Some(Literal::Immediate(31)))
                && registers(code[shift]).any(|it| it == index)
                && writer(shift, index) == writer(at, index)
        };
        registers(code[high]).filter_map(|it| writer(high, it)).any(takes_sign).then_some(())
    }
}
