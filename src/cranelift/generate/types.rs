//! CLIF's types, and code that makes a value of any of them from a value of any other.

use super::{Translation, pick};
use rand::Rng;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    is_float: bool,
    /// Of a lane.
    bits: u32,
    pub(super) lanes: u32,
}

impl Type {
    pub(super) const I32: Self = Self::int(32);
    pub(super) const I64: Self = Self::int(64);
    const I128: Self = Self::int(128);
    /// Each as often as it should be chosen. A pair of registers has the most constraints.
    pub(super) const USUAL: [Self; 16] = [
        Self::int(8),
        Self::int(16),
        Self::I32,
        Self::I32,
        Self::I64,
        Self::I64,
        Self::I128,
        Self::I128,
        Self::float(32),
        Self::float(64),
        Self::int(8).vector(),
        Self::int(16).vector(),
        Self::I32.vector(),
        Self::I64.vector(),
        Self::float(32).vector(),
        Self::float(64).vector(),
    ];

    const fn int(bits: u32) -> Self {
        Self { is_float: false, bits, lanes: 1 }
    }

    const fn float(bits: u32) -> Self {
        Self { is_float: true, bits, lanes: 1 }
    }

    const fn vector(self) -> Self {
        Self { lanes: 128 / self.bits, ..self }
    }

    pub(super) fn lane(self) -> Self {
        Self { lanes: 1, ..self }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::USUAL.into_iter().find(|it| it.to_string() == name)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.is_float { 'f' } else { 'i' }, self.bits)?;
        if self.lanes > 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ClifValue {
    pub(super) number: usize,
    pub(super) of: Type,
}

impl fmt::Display for ClifValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}", self.number)
    }
}

impl Translation<'_> {
    fn define(&mut self, of: Type, expression: String) -> ClifValue {
        let value = self.new_value(of);
        self.line(format!("{value} = {expression}"));
        value
    }

    pub(super) fn constant(&mut self, of: Type) -> ClifValue {
        let number = pick(&mut self.dice, &[0, 1, 7, -1, 0x1234, 0x1234_5678_9abc_i64]);
        let word = self.define(Type::I64, format!("iconst.i64 {number}"));
        self.converted(word, of)
    }

    pub(super) fn converted(&mut self, value: ClifValue, to: Type) -> ClifValue {
        let from = value.of;
        let as_int = |of: Type| Type::int(of.bits);
        let (via, operation) = match (from.lanes > 1, to.lanes > 1) {
            _ if from == to => return value,
            (true, true) => (from, format!("bitcast.{to} little")),
            (false, true) => (to.lane(), format!("splat.{to}")),
            (true, false) => {
                let lane = self.define(from.lane(), format!("extractlane {value}, 1"));
                return self.converted(lane, to);
            }
            _ if from.is_float => {
                let bits = self.define(as_int(from), format!("bitcast.{} {value}", as_int(from)));
                return self.converted(bits, to);
            }
            _ if to.is_float => (as_int(to), format!("bitcast.{to}")),
            _ if from.bits > to.bits => (from, format!("ireduce.{to}")),
            _ if to == Type::I128 && self.dice.random() => {
                let half = self.converted(value, Type::I64);
                return self.define(to, format!("iconcat {half}, {half}"));
            }
            _ => (from, format!("{}.{to}", pick(&mut self.dice, &["uextend", "sextend"]))),
        };
        let value = self.converted(value, via);
        self.define(to, format!("{operation} {value}"))
    }

    /// Input number `index` as a value of type `of`. Past the last they come round again.
    pub(super) fn operand(&mut self, inputs: &[ClifValue], index: usize, of: Type) -> ClifValue {
        match inputs.len() {
            0 if of == Type::I64 => self.base,
            0 if pick(&mut self.dice, &[true, false]) => self.constant(of),
            0 => self.define(of, format!("load.{of} {}", self.base)),
            count => self.converted(inputs[index % count], of),
        }
    }

    /// As [`operand`](Self::operand), but sometimes a constant or a conversion, since Cranelift lowers
    /// an operation together with those.
    pub(super) fn varied_operand(
        &mut self,
        inputs: &[ClifValue],
        index: usize,
        of: Type,
    ) -> ClifValue {
        match self.dice.random_range(0..8) {
            0 => {
                self.keep_alive(inputs.get(index..=index).unwrap_or_default());
                self.constant(of)
            }
            1 | 2 => {
                let via = pick(&mut self.dice, &[Type::int(8), Type::I32, Type::I64]);
                let value = self.operand(inputs, index, via);
                self.converted(value, of)
            }
            _ => self.operand(inputs, index, of),
        }
    }

    /// A value of each of `types`. Inputs that are left over are still read.
    pub(super) fn operands(&mut self, inputs: &[ClifValue], types: &[Type]) -> Vec<ClifValue> {
        self.keep_alive(inputs.get(types.len()..).unwrap_or_default());
        types.iter().enumerate().map(|(index, &of)| self.operand(inputs, index, of)).collect()
    }

    pub(super) fn keep_alive(&mut self, values: &[ClifValue]) {
        values.iter().for_each(|value| self.line(format!("store {value}, {}", self.base)));
    }
}
