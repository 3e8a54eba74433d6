//! Two snapshots of a function, and which value of the earlier each read of the later stands for.
//!
//! Go keeps the ID of each value that stays. That gives the width of a read and the order of
//! commuting arguments, and a wrong match can only cost a proof: the kernel compares what is read.

use super::facts::{Block, Function, Index, Origin, Part, Role, SsaValue, Traits, ValueId};
use regproof_verify::pair::Side;
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub(super) function: &'a Function,
    /// As Go names them. The first is the one to blame.
    pub(super) passes: &'static [&'static str],
    pub(super) before: &'a Index<'a>,
    pub(super) after: &'a Index<'a>,
}

/// An argument in the snapshot after, and the one that it replaces.
#[derive(Clone, Copy)]
pub(super) struct Read<'a> {
    pub(super) arg: &'a SsaValue,
    pub(super) original: &'a SsaValue,
}

pub(super) type Operands<'a> = SmallVec<[&'a SsaValue; 4]>;

impl<'a> Step<'a> {
    pub(super) fn index(&self, side: Side) -> &'a Index<'a> {
        if side == Side::Before { self.before } else { self.after }
    }

    /// Those of `args` that are in a place.
    pub(super) fn operands(&self, side: Side, args: &[ValueId]) -> Operands<'a> {
        let values = args.iter().filter_map(|&it| self.index(side).value(it));
        values.filter(|it| self.function.part(it) != Part::Placeless).collect()
    }

    /// What the end of `block` reads. `MakeResult` makes no code, so `Ret` reads the results itself.
    pub(super) fn args_of_end(&self, side: Side, block: &'a Block) -> &'a [ValueId] {
        let control = block.controls.first().and_then(|&it| self.index(side).value(it));
        let results = control.filter(|it| self.function.role(it) == Role::MakeResult);
        results.map_or(&block.controls, |it| &it.args)
    }

    fn operands_at(&self, side: Side, origin: Origin) -> Option<Operands<'a>> {
        let (block, value) = self.index(side).find(origin)?;
        Some(
            self.operands(side, value.map_or_else(|| self.args_of_end(side, block), |it| &it.args)),
        )
    }

    /// What `origin` reads in the snapshot after, in the order of the one before.
    pub(super) fn reads(&self, origin: Origin) -> SmallVec<[Read<'a>; 4]> {
        let mut args = self.operands_at(Side::After, origin).unwrap_or_default();
        let originals = self.operands_at(Side::Before, origin).filter(|it| it.len() == args.len());
        let originals = originals.unwrap_or_else(|| args.clone());
        let value = self.after.find(origin).and_then(|it| it.1);
        if let ([a, b, ..], [first, second, ..]) = (&mut args[..], &originals[..])
            && value.is_some_and(|it| self.function.has(it, Traits::COMMUTATIVE))
            && !self.carries(a, first)
            && (self.carries(a, second) || self.carries(b, first))
        {
            std::mem::swap(a, b);
        }
        args.into_iter().zip(originals).map(|(arg, original)| Read { arg, original }).collect()
    }

    /// Whether Go means `value` to be `original`, moved or rematerialised.
    fn carries(&self, value: &'a SsaValue, original: &SsaValue) -> bool {
        let function = self.function;
        let moved = |&it: &&'a SsaValue| match function.role(it) {
            Role::Copy | Role::Reload | Role::Spill => self.after.args(it).next(),
            _ => None,
        };
        let chain = std::iter::successors(Some(value), moved).take(self.after.value_count());
        let source = chain.last().unwrap_or(value);
        source.id == original.id
            || self.before.value(source.id).is_none()
                && source.of == original.of
                && function.meaning(function.form(source))
                    == function.meaning(function.form(original))
    }
}
