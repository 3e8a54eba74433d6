//! The decisions that regalloc2 leaves to its client, and that a listing has no words for.
//!
//! They follow from the names of the function and the target alone. So they differ from case to
//! case, and stay the same while one case is reduced, saved and replayed.

use regproof_verify::{Function, Target};

/// How one function's machine environment is laid out.
#[derive(Clone, Copy)]
pub(super) struct Choices(u64);

impl Choices {
    const SCRATCH: u64 = 1;
    const STACK_TIES: u64 = 1 << 7;

    pub(super) fn of(target: &Target, function: &Function) -> Self {
        // FNV-1a, which is the same on every machine. Its high bits are the well-mixed ones.
        let bytes = function.name.bytes().chain(target.name().bytes()).chain([0; 4]);
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.fold(0xcbf2_9ce4_8422_2325, step).rotate_left(32) & !Self::STACK_TIES)
    }

    /// Whether each class that can spare a register has a dedicated scratch register.
    pub(super) fn has_scratch(self) -> bool {
        self.0 & Self::SCRATCH != 0
    }

    /// Whether a result that is tied to an `any` input goes on the stack, and not in a register.
    pub(super) fn ties_on_stack(self) -> bool {
        self.0 & Self::STACK_TIES != 0
    }

    /// The same choices, but leaving more registers for operands. None if that cannot be done.
    pub(super) fn thriftier(self) -> Option<Self> {
        match (self.has_scratch(), self.ties_on_stack()) {
            (true, _) => Some(Self(self.0 & !Self::SCRATCH)),
            (false, false) => Some(Self(self.0 | Self::STACK_TIES)),
            (false, true) => None,
        }
    }

    /// Whether a spill of several slots is named by the last of them.
    pub(super) fn names_last_slot(self) -> bool {
        self.0 & 2 != 0
    }

    /// The key by which an instruction's operands are sorted: results first, inputs first, or mixed.
    pub(super) fn rank(self, operand: usize, is_result: bool) -> bool {
        let is_mixed = self.0 >> 56 & 3 == 0 && self.0 >> (42 + operand % 8) & 1 == 1;
        is_mixed != (is_result != (self.0 & 4 != 0))
    }

    /// Whether a tie to a fixed or narrowed input is a `Reuse`, and not two operands fixed to one register.
    pub(super) fn reuses_any_register(self) -> bool {
        self.0 >> 60 & 1 == 1
    }

    /// Whether a branch's results in registers are fixed for fastalloc, as Cranelift's are. It panics
    /// on nearly any other, which would leave the rest of its work on branches untested.
    pub(super) fn fixes_branch_results(self) -> bool {
        self.0 >> 52 & 3 != 0
    }

    /// Whether regalloc2 is asked where the vregs are, as for a debugger.
    pub(super) fn has_debug_labels(self) -> bool {
        self.0 >> 50 & 3 == 0
    }

    /// Whether the register at `position` among the `count` of its class is a preferred one.
    pub(super) fn prefers(self, position: usize, count: usize) -> bool {
        match self.0 >> 3 & 3 {
            0 => position < count.div_ceil(2),
            1 => position >= count / 2,
            _ => true,
        }
    }

    /// Whether regalloc2 is told that this block of the function seldom runs.
    pub(super) fn is_cold(self, block: usize) -> bool {
        self.0 >> 5 & 3 == 0 && self.0 >> (8 + block % 32) & 1 == 1
    }
}
