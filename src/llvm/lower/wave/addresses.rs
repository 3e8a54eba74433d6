//! A symbol's address, which AMDGPU computes from the program counter: one pseudo, or its three
//! instructions in a bundle. Either is a constant.

use super::super::Lowering;
use crate::llvm::facts::{Inst, Literal, Traits};
use crate::llvm::targets::View;

/// How far each half's place in the code is from the counter that is read.
const DISTANCES: [i64; 2] = [4, 12];

impl<'a> Lowering<'a> {
    /// The text of an operand, less `distance`.
    fn relocation(&self, half: Literal, distance: i64) -> Option<String> {
        let Literal::Symbol(symbol) = half else { return Some(format!("{half:?}")) };
        let text = &*self.function[symbol].text;
        let offset = |sign: &str| {
            text.rsplit_once(sign).and_then(|(name, it)| Some((name, it.parse::<i64>().ok()?)))
        };
        let (name, offset) =
            offset(" + ").or(offset(" - ").map(|(name, it)| (name, -it))).unwrap_or((text, 0));
        Some(format!("{name} {}", offset.checked_sub(distance)?))
    }

    /// The three instructions, if the first is at `position`.
    fn counter_bundle(&self, position: usize) -> Option<[&'a Inst; 3]> {
        let ids = self.block.insts.get(position..)?.first_chunk()?;
        let bundle @ [first, low, high] = ids.map(|id| &self.function[id]);
        let shape = &self.machine
            [first.access(0).filter(|_| &*first.opcode.name == "S_GETPC_B64")?.physical()?]
        .shape;
        let (halves, adds) =
            (shape.chunks(shape.len().div_ceil(2)), [(low, "S_ADD_U32"), (high, "S_ADDC_U32")]);
        let fits = adds.into_iter().zip(halves).all(|((add, name), half)| {
            let is_half = |at| {
                add.access(at)
                    .and_then(|it| it.physical())
                    .is_some_and(|it| self.machine[it].shape == half)
            };
            &*add.opcode.name == name
                && add.is(Traits::BUNDLED)
                && is_half(0)
                && is_half(1)
                && add.literal(2).is_some()
        });
        fits.then_some(bundle)
    }

    /// None, with nothing added, unless `inst` is the pseudo or one of the three.
    pub(super) fn relative_address(&mut self, inst: &'a Inst) -> Option<()> {
        let (result, halves, distances) = match &*inst.opcode.name {
            "SI_PC_ADD_REL_OFFSET" => (inst, [inst.literal(1)?, inst.literal(2)?], [0, 0]),
            "S_GETPC_B64" => return self.counter_bundle(self.position).map(drop),
            "S_ADD_U32" => return self.counter_bundle(self.position.checked_sub(1)?).map(drop),
            "S_ADDC_U32" => {
                let [first, low, high] = self.counter_bundle(self.position.checked_sub(2)?)?;
                (first, [low.literal(2)?, high.literal(2)?], DISTANCES)
            }
            _ => return None,
        };
        let [low, high] = [0, 1].map(|it| self.relocation(halves[it], distances[it]));
        let address = super::whole(self.pair.symbol(&format!("{} {}", low?, high?), 64), 64);
        self.move_to(&View::of(inst), &[(*result.access(0)?, address)]);
        Some(())
    }
}
