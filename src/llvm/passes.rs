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
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// All that it does has a meaning, so a difference is its fault.
    Understood,
    /// It may rely on what an opaque instruction does. It is proved, or else not judged.
    Foreign,
    /// What it changes has no meaning yet, for this reason.
    Beyond(&'static str),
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
        "stack-slot-coloring" => L::SPILLS,
        "fixup-statepoint-caller-saved" => L::SPILLS | L::SAVES_RECORDS,
        "machine-scheduler" | "postmisched" | "post-RA-sched" => L::SCHEDULES,
        "branch-folder" | "tailduplication" | "block-placement" => L::RESHAPES,
        "aarch64-copyelim" | "riscv-copyelim" => L::LEARNS,
        "riscv-dead-defs" | "aarch64-post-coalescer-pass" | "aarch64-a57-fp-load-balancing" => {
            L::empty()
        }
        "shrink-wrap" | "prologepilog" => {
            return (Standing::Beyond("the frame is given no meaning"), L::empty());
        }
        _ => return (Standing::Foreign, L::COMMUTES),
    };
    (Standing::Understood, liberties)
}
