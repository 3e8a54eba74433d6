//! RISC-V, of 32 and 64 bits, with vectors. The kinds of register are `x`, `f` with a width, and `v`
//! with the length of a group.

use super::{Abi, Addressing, Exit, Rows, Table};
use crate::llvm::facts::{Convention, Inst, Machine};
use crate::llvm::frame::effect::{Effect, Execution, Extent, bytes};
use crate::llvm::frame::value::{AbstractValue, Sum};
use crate::llvm::targets::riscv::SAVED;

/// The bytes of a vector register, for each unit of vscale.
const VECTOR: i64 = 8;

pub(super) fn table() -> Table {
    let mut rows = Rows::default();
    arithmetic(&mut rows);
    memory(&mut rows);
    many_saves(&mut rows);
    for (name, if_equal) in [
        ("BEQ", Some(true)),
        ("BNE", Some(false)),
        ("BLT", None),
        ("BGE", None),
        ("BLTU", None),
        ("BGEU", None),
    ] {
        rows.add(name, "x x bb", move |it| {
            it.compare(it.get(0), it.get(1));
            it.branch(2, if_equal);
        });
    }
    for count in [1, 2, 4, 8] {
        rows.copies(&[&format!("VMV{count}R_V")], &format!("v{count}= v{count}"));
    }
    rows.copies(&["FMV_W_X"], "f32= x");
    rows.copies(&["FMV_X_W"], "x= f32");
    rows.copies(&["FMV_D_X"], "f64= x");
    rows.copies(&["FMV_X_D"], "x= f64");
    rows.add("PseudoBR", "bb", |it| it.branch(0, None));
    Table { rows, abi, addressing, at_exit, left_to_expansion: |_| 0, zero_extends: false }
}

fn abi(_: &Machine, _: &Convention) -> Result<Abi, &'static str> {
    Ok(Abi { vscale_is_power_of_two: true, ..Abi::default() })
}

/// The address of a vector has no offset.
fn addressing<'a>(it: &Execution<'a>, base: usize, _: &Inst) -> Option<Addressing<'a>> {
    let is_vector = it.inst.opcode.name.trim_start_matches("Pseudo").starts_with('V');
    Addressing::displaced(it, base, base + 1, 12).filter(|_| !is_vector)
}

fn at_exit(exit: &Exit) -> Option<i64> {
    let name = &*exit.inst.opcode.name;
    (name.ends_with("RET") || name.starts_with("PseudoTAIL")).then_some(0)
}

fn arithmetic(rows: &mut Rows) {
    rows.add("ADDI", "x= x s12", |it| it.set_sum(0, 1, it.get(2)));
    rows.add("ADDIW", "x= x s12", |it| {
        let sum = (it.get(1) + it.get(2)).constant();
        it.set(0, sum.map_or(AbstractValue::Unknown, |it| i64::from(it as i32).into()));
    });
    rows.add("LUI", "x= u20", |it| it.set(0, (it.get(1) << 12).wrapped(32)));
    rows.add("ADD", "x= x x", |it| it.set(0, it.get(1) + it.get(2)));
    rows.add("SUB", "x= x x", |it| it.set(0, it.get(1) - it.get(2)));
    rows.add("MUL", "x= x x", |it| it.set(0, it.get(1) * it.get(2)));
    rows.add("ANDI", "x= x s12", |it| it.set(0, it.get(1) & it.get(2)));
    rows.add("SLLI", "x= x u6", |it| it.set(0, it.get(1) << it.get(2)));
    rows.add("SRLI", "x= x u6", |it| {
        let (whole, count) = (it.get(1), it.inst.immediate(2).unwrap_or(0) & 63);
        let is_wide = it.reg(1).is_some_and(|reg| it.function.machine[reg].width == 64);
        let unsigned =
            whole.constant().map(|it| if is_wide { it as u64 } else { u64::from(it as u32) });
        it.set(0, unsigned.map_or(whole >> count, |it| ((it >> count) as i64).into()));
    });
    for log in 1..=3 {
        rows.add(&format!("SH{log}ADD"), "x= x x", move |it| {
            it.set(0, (it.get(1) << log) + it.get(2))
        });
    }
    rows.add("BSETI", "x= x u6", |it| it.set(0, it.get(1) | AbstractValue::from(1) << it.get(2)));
    rows.add("PseudoMovImm", "x= s64", |it| it.copy(0, 1));
    rows.add("PseudoReadVLENB", "x=", |it| it.set(0, Sum::scalable(VECTOR).into()));
}

fn memory(rows: &mut Rows) {
    for (load, store, kind, size) in [
        ("LW", "SW", "x", 4),
        ("LD", "SD", "x", 8),
        ("FLH", "FSH", "f16", 2),
        ("FLW", "FSW", "f32", 4),
        ("FLD", "FSD", "f64", 8),
    ] {
        let extent = move |it: &Execution| bytes(it.get(1) + it.get(2), size);
        rows.add(load, &format!("{kind}= *x s12"), move |it| it.load(0, extent(it)));
        rows.add(store, &format!("{kind} *x s12"), move |it| it.store(0, extent(it)));
    }
    for (name, written, loads) in
        [("PseudoRV32ZdinxLD", "=", true), ("PseudoRV32ZdinxSD", "", false)]
    {
        rows.add(name, &format!("pair{written} *x -2048..2043"), move |it| {
            for (half, offset) in [("sub_gpr_even", 0), ("sub_gpr_odd", 4)] {
                it.access(loads, it.part(0, half), bytes(it.get(1) + it.get(2) + offset, 4));
            }
        });
    }
    for count in [1, 2, 4, 8] {
        let extent = move |it: &Execution| Extent {
            address: it.get(1),
            size: Sum::scalable(VECTOR * count),
        };
        rows.add(&format!("VL{count}RE8_V"), &format!("v{count}= *x"), move |it| {
            it.load(0, extent(it))
        });
        rows.add(&format!("VS{count}R_V"), &format!("v{count} *x"), move |it| {
            it.store(0, extent(it))
        });
    }
}

/// Saves or restores `ra` and so many of the registers from `s0` on, and takes or frees `more` bytes too.
fn saves(it: &mut Execution, count: Option<i64>, more: i64, loads: bool, is_link_highest: bool) {
    let names = count.and_then(|it| SAVED.get(..=usize::try_from(it).ok()?));
    let Some((names, convention)) = names.zip(it.function.convention.as_ref()) else {
        return it.require(false);
    };
    let (word, alignment) =
        (convention.pointer_bytes, if is_link_highest { convention.stack_alignment } else { 16 });
    let size =
        ((names.len() as i64 * word + alignment - 1) / alignment * alignment).wrapping_add(more);
    let top = if loads { it.sp() + size } else { it.sp() };
    for (at, name) in (0..).zip(names) {
        let depth = if is_link_highest { at + 1 } else { names.len() as i64 - at };
        it.access(loads, it.named(name), bytes(top - depth * word, word));
    }
    it.set_sp(if loads { top } else { top - size });
}

/// Zcmp's instructions, and the routines of `-msave-restore`.
fn many_saves(rows: &mut Rows) {
    for (name, loads) in [("CM_PUSH", false), ("CM_POP", true)] {
        rows.add(name, "4..15 0..48/16 ?", move |it| {
            // No list ends with `s10`.
            let count = it.inst.immediate(0).map(|list| if list == 15 { 12 } else { list - 4 });
            saves(it, count, it.inst.immediate(1).unwrap_or(0), loads, false);
        });
    }
    for (name, routine, loads) in
        [("PseudoCALLReg", "__riscv_save_", false), ("PseudoTAIL", "__riscv_restore_", true)]
    {
        rows.add(name, "?", move |it| {
            let count = (0..=12).rev().find(|count| it.calls(&format!("{routine}{count}")));
            saves(it, count, 0, loads, true);
            // In libgcc and compiler-rt alike, the routines that save 16 bytes need no scratch register.
            let word = it.function.convention.as_ref().map_or(8, |it| it.pointer_bytes);
            let is_shortest = !loads && count.is_some_and(|count| (count + 1) * word <= 16);
            let scratch = it.named("x6").filter(|_| !is_shortest);
            scratch.inspect(|&scratch| it.add(Some(Effect::Set(scratch, AbstractValue::Unknown))));
        });
    }
}
