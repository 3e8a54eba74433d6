//! What each of LLVM's passes may do to a function, and what it means if that cannot be proved.

use super::facts::Pass;

bitflags::bitflags! {
    /// They pick among meanings that are all true. Each costs time, so a pass has only those it needs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Liberties: u16 {
        /// It gives vregs their registers.
        const ASSIGNS = 1;
        /// It puts values in spill slots, or merges slots.
        const SPILLS = 1 << 1;
        /// It folds loads and spills into other instructions, or unfolds them.
        const FOLDS = 1 << 2;
        const COMMUTES = 1 << 3;
        /// It meets the ties, and may turn an instruction into one that has none.
        const UNTIES = 1 << 4;
        /// It moves loads and stores past each other.
        const SCHEDULES = 1 << 5;
        /// It merges, duplicates and renumbers blocks.
        const RESHAPES = 1 << 6;
        /// It relies on what a branch has tested.
        const LEARNS = 1 << 7;
        /// It takes what a statepoint records out of the registers that the call clobbers.
        const SAVES_RECORDS = 1 << 8;
        /// It simplifies an instruction whose input it finds to be zero.
        const SIMPLIFIES = 1 << 9;
        /// It takes a comparison of what was selected by a mask for that mask.
        const COMBINES_MASKS = 1 << 10;
        /// It moves a comparison down to where its result narrows the mask, and joins the two.
        const SINKS_COMPARISONS = 1 << 11;
        /// It moves the end of a block to a new one.
        const PARTS_BLOCKS = 1 << 12;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// All that it does has a meaning, so a difference is its fault.
    Understood,
    /// It may rely on what an opaque instruction does. It is proved, or else not judged.
    Foreign,
    /// It makes the frame, so its meaning comes from the target's table.
    Framing,
    /// It expands pseudos. On a target without a table, that is foreign.
    Expanding,
}

pub(super) fn of_step(passes: &[Pass]) -> (Standing, Liberties) {
    use Liberties as L;
    let allocates = L::SPILLS | L::FOLDS;
    let Some(last) = passes.last() else { return (Standing::Foreign, L::empty()) };
    let liberties = match &*last.name {
        "virtregrewriter" | "regallocfast" => L::ASSIGNS | allocates,
        _ if last.title.contains("Register Allocator") => allocates,
        "phi-node-elimination"
        | "rename-independent-subregs"
        | "machinelicm"
        | "postra-machine-sink"
        | "machine-latecleanup" => L::empty(),
        "machine-cp" => L::SIMPLIFIES,
        "twoaddressinstruction" => L::UNTIES | L::COMMUTES | L::FOLDS,
        "register-coalescer" | "simple-register-coalescing" => L::COMMUTES | L::FOLDS,
        "stack-slot-coloring" | "si-lower-sgpr-spills" => L::SPILLS,
        "fixup-statepoint-caller-saved" => L::SPILLS | L::SAVES_RECORDS,
        "machine-scheduler" | "postmisched" | "post-RA-sched" => L::SCHEDULES,
        "branch-folder" | "tailduplication" | "block-placement" | "shrink-wrap" => L::RESHAPES,
        "aarch64-copyelim" | "riscv-copyelim" => L::LEARNS,
        "riscv-dead-defs" | "aarch64-post-coalescer-pass" | "aarch64-a57-fp-load-balancing" => {
            L::empty()
        }
        "si-lower-control-flow" => L::PARTS_BLOCKS,
        "si-pre-allocate-wwm-regs" | "si-lower-wwm-copies" | "si-fix-vgpr-copies" => L::empty(),
        "si-optimize-exec-masking-pre-ra" => return (Standing::Foreign, L::COMBINES_MASKS),
        "si-optimize-exec-masking" => return (Standing::Foreign, L::SINKS_COMPARISONS),
        "prologepilog" => return (Standing::Framing, L::empty()),
        "postrapseudos"
        | "x86-pseudo"
        | "x86-expand-pseudo"
        | "aarch64-expand-pseudo"
        | "riscv-expand-pseudo"
        | "riscv-post-ra-expand-pseudo"
        | "riscv-expand-pseudolisimm32"
        | "arm-pseudo" => return (Standing::Expanding, L::COMMUTES),
        _ => return (Standing::Foreign, L::COMMUTES),
    };
    (Standing::Understood, liberties)
}
