//! Operations that a target makes of fixed registers, flags, library calls or pseudos, on live values.
//!
//! Invariant: no operation has undefined behaviour that LLVM can see, so none is folded away for that.

use super::Translation;
use super::extras::{Dice, Extra};
use super::targets::Type;
use super::values::IrValue;
use super::variants::Variant;

const PREDICATES: &str = "eq ne ult ule slt sgt";

impl Translation<'_> {
    /// Two values of one width, which may be narrower or wider than a register.
    fn operands(&mut self, variant: &Variant, dice: &mut Dice) -> [IrValue; 2] {
        let of = Type::Integer(dice.pick(&[8, 16, 32, 64, variant.word, 2 * variant.word]));
        [(); 2].map(|()| {
            let live: Vec<IrValue> =
                self.current.values().filter(|it| it.name != "undef").cloned().collect();
            match live.get(dice.below(live.len() + 1)) {
                Some(value) => self.convert(value.clone(), of),
                None => self.emit(of, format!("load volatile {of}, ptr @sink")),
            }
        })
    }

    /// What a branch with this many ways tests, if that is a comparison.
    pub(super) fn comparison(&mut self, ways: usize) -> Option<IrValue> {
        let (variant, mut dice) = self
            .variant
            .zip(Extra::Compare.in_function(self.function).next())
            .filter(|_| ways == 2)?;
        // Each branch has its own details.
        (0..self.names % 64).for_each(|_| _ = dice.below(2));
        let [left, right] = self.operands(variant, &mut dice);
        let (predicate, right) =
            (dice.member(PREDICATES, ' '), dice.pick(&[&*right.name, "0", "100"]));
        Some(self.emit(Type::Integer(1), format!("icmp {predicate} {left}, {right}")))
    }

    /// The result takes the place of a live value, or else is stored.
    pub(super) fn compute(&mut self, variant: &Variant, name: String, dice: &mut Dice) {
        let [left, right] = self.operands(variant, dice);
        let (of, other) = (left.of, &right.name);
        let is_atomic = of.width() <= variant.word;
        let operation = match dice.below(7) {
            0 | 1 => {
                self.line(format!("  {name} = or {right}, 1"));
                let divisor = dice.pick(&[&name, "10"]);
                format!("{} {left}, {divisor}", dice.member("udiv sdiv urem srem mul", ' '))
            }
            2 => {
                self.line(format!("  {name} = and {right}, {}", of.width() - 1));
                format!("{} {left}, {name}", dice.member("shl lshr ashr", ' '))
            }
            3 if is_atomic => {
                let how = dice.member("xchg add nand umax min", ' ');
                format!("atomicrmw {how} ptr @sink, {left} seq_cst")
            }
            4 if is_atomic => {
                self.line(format!("  {name} = cmpxchg ptr @sink, {left}, {right} seq_cst seq_cst"));
                format!("extractvalue {{ {of}, i1 }} {name}, 0")
            }
            kind => {
                self.line(format!(
                    "  {name} = icmp {} {left}, {other}",
                    dice.member(PREDICATES, ' ')
                ));
                match kind {
                    5 => format!("sext i1 {name} to {of}"),
                    _ => format!(
                        "select i1 {name}, {right}, {of} {}",
                        dice.pick(&[&left.name, "0", "7"])
                    ),
                }
            }
        };
        let result = self.emit(of, operation);
        match self.current.keys().nth(dice.below(self.current.len() + 1)) {
            Some(&vreg) => self.write(&vreg.into(), result),
            None => self.line(format!("  store volatile {result}, ptr @sink")),
        }
    }
}
