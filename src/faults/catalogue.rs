//! Every planted fault: its name, the allocator that has it, how it is made, and what it is.

use super::Mistake::{self, *};
use super::{Fault, clauses, edges, input, jit, lanes, machine, moves, operands, remat, slots};

use crate::allocate::CoreFault;

/// The host of mistakes that need values to stay in registers.
const LINEAR_SCAN: &str = "linear-scan";
/// The host of mistakes in spill code, of which it has the most.
const SPILL_ALL: &str = "spill-all";

const fn fault(
    name: &'static str,
    host: &'static str,
    mistake: Mistake,
    summary: &'static str,
) -> Fault {
    Fault { name, summary, host, mistake }
}

pub(crate) static FAULTS: &[Fault] = &[
    // Moves and edges.
    fault(
        "lost-copy",
        LINEAR_SCAN,
        Input(input::join_loop_arguments),
        "a loop's argument is joined with its parameter, though that is still live",
    ),
    fault(
        "swap-cycle",
        SPILL_ALL,
        Output(moves::sequence_cycles),
        "a cycle of moves is done one move after another, with no temporary",
    ),
    fault(
        "scratch-used-twice",
        SPILL_ALL,
        Output(moves::share_scratch),
        "one scratch register both breaks a cycle of slots and carries its moves",
    ),
    fault(
        "slot-to-slot",
        SPILL_ALL,
        Output(moves::skip_stop_over),
        "a move between slots is emitted as one instruction",
    ),
    fault(
        "live-register-scavenged",
        LINEAR_SCAN,
        Output(moves::scavenge_locally),
        "the scavenger takes any register that the code next to it does not name",
    ),
    fault(
        "edge-move-before-branch",
        LINEAR_SCAN,
        Output(edges::hoist),
        "the moves of a critical edge go before the branch",
    ),
    fault(
        "edge-move-after-join",
        LINEAR_SCAN,
        Output(edges::sink),
        "the moves of a critical edge go at the head of the join",
    ),
    fault(
        "loop-exit-reload",
        LINEAR_SCAN,
        Output(edges::drop_exit_reloads),
        "a value that was spilled in a loop is not reloaded on the way out",
    ),
    fault(
        "asm-goto-spill",
        SPILL_ALL,
        Output(edges::spill_on_fall_through),
        "an asm goto's result is spilled on the fall-through alone, so its other target reloads first",
    ),
    fault(
        "landing-pad-register",
        LINEAR_SCAN,
        Input(input::forget_unwinding_clobbers),
        "a value stays in a register across a call that throws",
    ),
    fault(
        "unsplittable-edge-split",
        SPILL_ALL,
        Input(input::forget_no_code),
        "code is put on an edge that cannot be split",
    ),
    // Constraints.
    fault(
        "clobber-ignored",
        LINEAR_SCAN,
        Input(input::forget_clobbers),
        "values stay in clobbered registers",
    ),
    fault(
        "early-ignored",
        LINEAR_SCAN,
        Input(input::forget_early),
        "an early result may share an input's register",
    ),
    fault(
        "late-ignored",
        LINEAR_SCAN,
        Input(input::forget_late),
        "a late input may share a result's register",
    ),
    fault(
        "tie-ignored",
        LINEAR_SCAN,
        Input(input::forget_ties),
        "a tied result goes in any register",
    ),
    fault(
        "class-ignored",
        LINEAR_SCAN,
        Input(input::forget_classes),
        "an operand's narrower class is overlooked",
    ),
    fault(
        "two-fixed-registers",
        LINEAR_SCAN,
        Both(input::keep_one_fixed_place, operands::assume_fixed),
        "a vreg that one instruction needs in two fixed places is put in the first alone",
    ),
    fault(
        "operand-index-8-bits",
        SPILL_ALL,
        Output(operands::truncate_indices),
        "an operand's index is kept in a byte",
    ),
    fault(
        "dead-result-unallocated",
        LINEAR_SCAN,
        Output(operands::dump_dead_results),
        "a result that nothing reads is given no register of its own",
    ),
    fault(
        "partial-write-as-whole",
        SPILL_ALL,
        Output(operands::skip_reload_before_partial_write),
        "a write of some bits is taken to define the whole vreg",
    ),
    // Registers.
    fault(
        "alias-ignored",
        LINEAR_SCAN,
        Machine(machine::separate_views),
        "a view is taken for a register of its own",
    ),
    fault(
        "tuple-overlap-ignored",
        LINEAR_SCAN,
        Machine(machine::separate_tuples),
        "a tuple is taken for a register of its own",
    ),
    fault(
        "zeroing-as-partial",
        LINEAR_SCAN,
        Output(operands::write_through_zeroing_view),
        "some bits of a register are written through a view that zeroes the rest",
    ),
    fault(
        "copy-rule-ignored",
        LINEAR_SCAN,
        Machine(machine::allow_every_copy),
        "any bank is copied to any other",
    ),
    fault(
        "reserved-handed-out",
        LINEAR_SCAN,
        Input(input::forget_reserved_registers),
        "a register that the function reserves is allocated",
    ),
    fault(
        "reserved-copy-joined",
        LINEAR_SCAN,
        Output(operands::join_reserved_copies),
        "a copy of a reserved register is joined with it, as if that were constant",
    ),
    fault(
        "result-in-constant-register",
        LINEAR_SCAN,
        Output(operands::discard_unread_results),
        "a result that its own block does not read goes in the zero register",
    ),
    fault(
        "callee-saved-not-restored",
        LINEAR_SCAN,
        Input(input::forget_callee_saved),
        "preserved registers are allocated and not saved",
    ),
    fault(
        "link-register-not-restored",
        LINEAR_SCAN,
        Input(input::forget_link_register),
        "a preserved register that a call overwrites is not saved",
    ),
    fault(
        "tail-call-not-restored",
        LINEAR_SCAN,
        Input(input::forget_tail_calls),
        "a tail call gets no epilogue",
    ),
    fault(
        "pressure-limit-ignored",
        LINEAR_SCAN,
        Input(input::forget_limits),
        "registers past a pressure limit are allocated",
    ),
    fault(
        "spill-lane-handed-out",
        SPILL_ALL,
        Output(slots::spill_to_first_lanes),
        "the vector register whose lanes hold spills is also allocated",
    ),
    fault(
        "counter-not-zeroed",
        LINEAR_SCAN,
        Input(input::forget_counters),
        "a counter starts with whatever its place holds",
    ),
    fault(
        "pin-ignored",
        LINEAR_SCAN,
        Input(input::forget_pins),
        "a pinned vreg goes in any register",
    ),
    // Rematerialisation.
    fault(
        "remat-destroys-flags",
        SPILL_ALL,
        Output(remat::over_flags),
        "a value is computed again by an instruction that sets the flags",
    ),
    fault(
        "remat-changed-input",
        SPILL_ALL,
        Output(remat::from_stale_inputs),
        "a value is computed again from registers that may have changed since",
    ),
    // The frame.
    fault(
        "slots-overlap",
        SPILL_ALL,
        Output(slots::halve),
        "each slot has half the bytes that its value needs",
    ),
    fault(
        "slot-reused-while-live",
        SPILL_ALL,
        Output(slots::share_by_position),
        "slots are shared by their spans in the text, without regard to loops",
    ),
    fault(
        "narrow-spill-extension",
        SPILL_ALL,
        Output(remat::extend_wrongly),
        "the low bits of an unsigned value are reloaded with their sign, and the reverse",
    ),
    fault(
        "stale-spill",
        SPILL_ALL,
        Output(slots::spill_once),
        "a vreg is stored after its first write alone, as if it were in SSA form",
    ),
    fault(
        "reserved-frame-ignored",
        SPILL_ALL,
        Input(input::forget_reserved_frame),
        "spills go over a local whose address is taken",
    ),
    fault(
        "offset-out-of-reach",
        SPILL_ALL,
        Machine(machine::reach_everything),
        "a frame access has a displacement that cannot be encoded",
    ),
    // Stack maps, handlers and entries.
    fault(
        "root-left-out",
        SPILL_ALL,
        Output(jit::drop_last_root),
        "a stack map lacks its last root",
    ),
    fault(
        "stale-second-copy",
        LINEAR_SCAN,
        Output(jit::list_one_copy),
        "a reference in a register and a slot has one root, and both are used after the safepoint",
    ),
    fault(
        "unwritten-slot-in-map",
        SPILL_ALL,
        Output(jit::list_slots_early),
        "a slot is in the stack map before its reference is stored",
    ),
    fault(
        "integer-in-map",
        LINEAR_SCAN,
        Input(jit::mistake_integers),
        "every value of a class that has references is listed as a root",
    ),
    fault(
        "handler-reads-clobbered",
        SPILL_ALL,
        Output(jit::trust_registers_in_handlers),
        "a handler takes a value from the register that had it before the call",
    ),
    fault(
        "second-entry-skips-reload",
        LINEAR_SCAN,
        Output(jit::skip_reloads_of_later_entries),
        "a second entry does not load what arrives in the frame",
    ),
    // Clauses, loads, pushes and pairs.
    fault(
        "anything-commutes",
        LINEAR_SCAN,
        Input(clauses::commute_everything),
        "inputs are exchanged in an instruction that does not commute",
    ),
    fault(
        "undefined-reads-apart",
        LINEAR_SCAN,
        Output(clauses::place_undefined_reads_apart),
        "the two reads of an undefined `t` in `t ^ t` get two registers",
    ),
    fault(
        "wrong-input-ignored",
        SPILL_ALL,
        Input(clauses::ignore_the_next_input),
        "the input after an ignored one is not loaded",
    ),
    fault(
        "literal-shortened",
        SPILL_ALL,
        Input(clauses::shorten_literals),
        "a literal is put in its register by its low 16 bits",
    ),
    fault(
        "load-passes-store",
        LINEAR_SCAN,
        Input(clauses::overlook_stores),
        "a load is moved to its use past a write of its region",
    ),
    fault(
        "load-folded-anywhere",
        LINEAR_SCAN,
        Input(clauses::fold_anywhere),
        "a load is folded into an input that cannot be in memory",
    ),
    fault(
        "derived-not-listed",
        LINEAR_SCAN,
        Output(clauses::drop_derived_pointers),
        "a stack map leaves out the derived pointers",
    ),
    fault(
        "frame-pointer-mixed-up",
        SPILL_ALL,
        Output(clauses::mix_up_bases),
        "a reload adds the frame pointer's displacement to the stack pointer",
    ),
    fault(
        "pop-forgotten",
        LINEAR_SCAN,
        Output(clauses::forget_pops),
        "the stack pointer stays where a push left it",
    ),
    fault(
        "pair-in-register-order",
        SPILL_ALL,
        Output(clauses::sort_pairs),
        "two registers are stored by one instruction in the order of their numbers",
    ),
    // The execution mask.
    fault(
        "spill-before-mask-restored",
        LINEAR_SCAN,
        Output(lanes::spill_before_restore),
        "a vector is spilled where lanes rejoin, before their mask is restored",
    ),
    fault(
        "reload-under-narrower-mask",
        SPILL_ALL,
        Output(lanes::reload_under_mask),
        "a vector is reloaded for the active lanes alone, though others need it",
    ),
    fault(
        "whole-wave-copy-masked",
        SPILL_ALL,
        Output(lanes::feed_whole_wave_under_mask),
        "the input of a whole-wave instruction is brought under the mask",
    ),
    fault(
        "inactive-lanes-reused",
        SPILL_ALL,
        Both(lanes::overlook_mask, lanes::move_whole_waves),
        "a register is taken to be free before a masked write, though inactive lanes still need it",
    ),
    // The cores.
    fault(
        "missed-interference",
        LINEAR_SCAN,
        Core(CoreFault::MissedInterference),
        "a register is taken to be free while its value is in a lifetime hole",
    ),
    fault(
        "wrong-eviction",
        "greedy",
        Core(CoreFault::WrongEviction),
        "only the first of the live ranges in a register is evicted",
    ),
    fault(
        "bad-coalesce",
        "coloring",
        Core(CoreFault::BadCoalesce),
        "the two ends of a copy are coalesced, though they interfere",
    ),
    // No listing at all.
    fault(
        "panic",
        SPILL_ALL,
        Panic(input::clobbers_a_fixed_input),
        "it panics when an instruction with a result clobbers a fixed input",
    ),
    fault(
        "hang",
        SPILL_ALL,
        Hang(input::ties_a_repeated_input),
        "it splits for ever when a tied input is read twice by its instruction",
    ),
];
