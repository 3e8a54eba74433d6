//! Reads `operations.txt`, and writes out one of its operations.

use super::types::{ClifValue, Type};
use super::{Isa, Settings, Translation};
use rand::Rng;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug)]
pub(super) struct Operation {
    name: &'static str,
    code: &'static str,
}

/// What a target does not lower, with some set of extensions: words of the code, and types.
const LACKING: &[(Isa, &str, &str)] = &[
    (Isa::X86_64, "smin smax umin umax", "i128"),
    (Isa::X86_64, "imul scalar_to_vector", "i8x16"),
    (Isa::X86_64, "popcnt fcopysign", "i16x8 i32x4 i64x2 f32x4 f64x2"),
    (Isa::Aarch64, "atomic_rmw atomic_cas atomic_load smin smax umin umax", "i128"),
    (Isa::Aarch64, "bitselect", "i128 f32 f64"),
    (Isa::Aarch64, "popcnt", "i16x8 i32x4 i64x2"),
    (Isa::Riscv64, "atomic_rmw atomic_cas atomic_load iabs", "i128"),
    (Isa::Riscv64, "bitselect", "i128 f32 f64"),
    (Isa::Riscv64, "sadd_overflow ssub_overflow usub_overflow smul_overflow umul_overflow", "*"),
    (Isa::Riscv64, "uadd_overflow", "i8 i16"),
    (Isa::Riscv64, "select_spectre_guard", "f32 f64 i8x16 i16x8 i32x4 i64x2 f32x4 f64x2"),
    (Isa::S390x, "atomic_rmw atomic_cas atomic_load", "i128"),
    (Isa::S390x, "bitselect", "f32 f64"),
];

static TABLE: LazyLock<Vec<(Type, Operation)>> = LazyLock::new(|| {
    let mut table = Vec::new();
    let mut all = Vec::from(Type::USUAL);
    all.dedup();
    for row in include_str!("operations.txt").lines().filter(|row| !row.starts_with('#')) {
        let [types, names, code] = row.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        for &of in all.iter().filter(|&&of| is_among(of, types)) {
            table.extend(names.split(' ').map(|name| (of, Operation { name, code })));
        }
    }
    table
});

fn is_among(of: Type, types: &str) -> bool {
    types == "*" || types.split(' ').any(|name| name == of.to_string())
}

/// The operations with a result of type `of` that the target has.
pub(super) fn giving(of: Type, settings: &Settings) -> Vec<Operation> {
    let lacking = LACKING.iter().filter(|it| it.0 == settings.isa && is_among(of, it.2));
    let lacking: Vec<&str> = lacking.flat_map(|it| it.1.split(' ')).collect();
    let is_lacking = |it: &Operation| {
        it.code.split([' ', '.']).chain([it.name]).any(|word| lacking.contains(&word))
    };
    TABLE.iter().filter(|it| it.0 == of && !is_lacking(&it.1)).map(|it| it.1).collect()
}

impl Translation<'_> {
    /// Defines `result` from `inputs`, starting at number `next`. Gives the number of the next after that.
    pub(super) fn operation(
        &mut self,
        operation: Operation,
        result: ClifValue,
        inputs: &[ClifValue],
        mut next: usize,
    ) -> usize {
        let (of, scratch) = (result.of, self.new_value(result.of));
        let code = operation.code.replace("$op", operation.name).replace("$r", &result.to_string());
        let code = code.replace("$T", &of.to_string()).replace("$x", &scratch.to_string());
        let code = code.replace("$k", &self.dice.random_range(0..of.lanes).to_string());
        for inst in code.split("; ") {
            let mut pieces = inst.split('@');
            let mut line = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let (name, rest) = piece.split_at(piece.find([',', ' ']).unwrap_or(piece.len()));
                let wanted = if name == "L" { of.lane() } else { Type::named(name).unwrap_or(of) };
                line += &format!("{}{rest}", self.varied_operand(inputs, next, wanted));
                next += 1;
            }
            self.line(line);
        }
        next
    }
}
