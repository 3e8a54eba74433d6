//! What a case has beside its own instructions, to reach the passes round the allocator.
//!
//! An *extra* is an instruction such as `llvm_call 17`, whose number seeds all its details. So a finding
//! says what its failure needs, and the reducer drops the rest.
//!
//! Invariant: a case without extras is translated as it always was.

use crate::Case;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regproof_verify::{Constant, Function, Inst, Opcode, Operand};
use std::hash::BuildHasher;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extra {
    /// Another processor or ABI.
    Variant,
    Convention,
    Attribute,
    /// More arguments, some of them on the stack, and a result.
    Signature,
    /// Each return becomes a tail call.
    TailCall,
    /// A way out before the first block, which lets the prologue be shrink-wrapped.
    EarlyExit,
    /// That way out is where `__builtin_setjmp` returns again.
    BuiltinSetJump,
    /// Values in fixed registers, from the entry to the first block.
    Pinned,
    /// Each jump is made by an asm goto.
    AsmGoto,
    /// Each branch with two ways tests a comparison of live values.
    Compare,
    /// An object of some size and alignment, which is used here.
    Object,
    Alloca,
    Call,
    /// Inline assembly that clobbers many registers.
    Clobber,
    /// A wide value from the entry, which is read here.
    Carry,
    SetJump,
    /// It takes the address of its frame, or its return address.
    Inspect,
    /// Its block starts with a loop of its own.
    Spin,
    /// An operation that takes fixed registers, flags, a library call or a pseudo.
    Compute,
    /// In a kernel, each lane goes its own way at a branch.
    Divergent,
    /// The case is written as MIR, with its graph and these extras alone.
    Mir,
    /// An operation on the lanes of tuples, in MIR.
    Lanes,
    /// A change to the MIR that LLVM makes of a case with no other extras.
    Mutate,
}

/// Each with its name, and the percentage of cases that have one, a second, and so on.
const EXTRAS: [(Extra, &str, u32); 23] = [
    (Extra::Variant, "llvm_variant", 90),
    (Extra::Convention, "llvm_convention", 45),
    (Extra::Attribute, "llvm_attribute", 62),
    (Extra::Signature, "llvm_signature", 55),
    (Extra::TailCall, "llvm_tail_call", 30),
    (Extra::EarlyExit, "llvm_early_exit", 40),
    (Extra::BuiltinSetJump, "llvm_builtin_setjmp", 10),
    (Extra::Pinned, "llvm_pinned", 35),
    (Extra::AsmGoto, "llvm_asm_goto", 6),
    (Extra::Compare, "llvm_compare", 35),
    (Extra::Object, "llvm_object", 60),
    (Extra::Alloca, "llvm_alloca", 20),
    (Extra::Call, "llvm_call", 55),
    (Extra::Clobber, "llvm_clobber", 40),
    (Extra::Carry, "llvm_carry", 40),
    (Extra::SetJump, "llvm_setjmp", 8),
    (Extra::Inspect, "llvm_inspect", 8),
    (Extra::Spin, "llvm_spin", 25),
    (Extra::Compute, "llvm_compute", 45),
    (Extra::Divergent, "llvm_divergent", 0),
    (Extra::Mir, "llvm_mir", 0),
    (Extra::Lanes, "llvm_lanes", 0),
    (Extra::Mutate, "llvm_mutate", 0),
];

/// Extras that meet in one part of a code generator. A case with a theme has nearly all of these and few
/// others, since a fault that needs several is rare, and a commoner fault would hide it.
const THEMES: [&[Extra]; 5] = {
    use Extra::*;
    [
        &[EarlyExit, TailCall],
        &[EarlyExit, Pinned, Attribute, Object],
        &[Signature, Clobber, Object, Call],
        &[Carry, Compute, Compare],
        &[Spin, AsmGoto, Compare],
    ]
};

/// The details of one extra.
pub(super) struct Dice(ChaCha8Rng);

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub(super) fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit.max(1))
    }

    pub(super) fn chance(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    pub(super) fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())]
    }

    pub(super) fn member<'a>(&mut self, list: &'a str, separator: char) -> &'a str {
        Vec::from_iter(list.split(separator)).choose(&mut self.0).unwrap_or(&"")
    }
}

impl Extra {
    pub(super) fn of(inst: &Inst) -> Option<(Self, Dice)> {
        let &(extra, ..) = EXTRAS.iter().find(|it| it.1 == inst.opcode.name())?;
        let seed = match inst.inputs.first() {
            Some(Operand::Constant(number)) => number.as_int().and_then(|it| it.to_i64()),
            _ => None,
        };
        Some((extra, Dice::new(seed.unwrap_or(0) as u64)))
    }

    /// Those of this kind that the function has.
    pub(super) fn in_function(self, function: &Function) -> impl Iterator<Item = Dice> {
        let all = function.blocks.iter().flat_map(|it| &it.insts).filter_map(Self::of);
        all.filter(move |it| it.0 == self).map(|it| it.1)
    }
}

/// Adds extras to most cases. Which they are depends on the case alone.
pub(in crate::llvm) fn widen(case: &mut Case) {
    let text = case.function.display(&case.target).to_string();
    let dice = &mut Dice::new(rustc_hash::FxBuildHasher.hash_one(text));
    let mut extras = Vec::new();
    match dice.below(10) {
        // A GPU's kernel has no frame of these kinds, so it lends its graph to the others.
        _ if case.target.name() == "amdgpu" && dice.chance(50) => {
            extras.extend(dice.chance(60).then_some(Extra::Divergent))
        }
        kind if kind == 0 || case.target.name() == "amdgpu" => {
            extras.push(Extra::Mir);
            extras.extend(std::iter::repeat_n(Extra::Lanes, 3 + dice.below(14)));
        }
        1 if dice.chance(40) => {
            extras.extend(std::iter::repeat_n(Extra::Mutate, 1 + dice.below(12)))
        }
        1 => {}
        _ => {
            let theme = dice.chance(60).then(|| dice.pick(&THEMES));
            for (extra, _, percent) in EXTRAS {
                let first = match theme.filter(|_| extra != Extra::Variant) {
                    Some(theme) if theme.contains(&extra) => 90,
                    Some(_) => percent / 3,
                    None => percent,
                };
                let chances = [first, percent, percent, percent];
                let count = chances.into_iter().take_while(|&it| dice.chance(it)).count();
                let is_single = (extra as u8) <= Extra::Compare as u8 && extra != Extra::Attribute;
                extras.extend(std::iter::repeat_n(
                    extra,
                    if is_single { count.min(1) } else { count },
                ));
            }
        }
    }
    for extra in extras {
        let seed = Operand::Constant(Constant::from(dice.below(1 << 20) as i64));
        let inst = Inst::new(Opcode::named(EXTRAS[extra as usize].1), Vec::new(), vec![seed]);
        let block = dice.below(case.function.blocks.len());
        let insts = &mut case.function.blocks[block].insts;
        insts.insert(dice.below(insts.len()), inst);
    }
}
