//! SystemZ under ELF. The kinds of register are `r`, `rl` for a low half, `rq` for a pair, `f`, `fs`,
//! `fq` and `v`.

use super::{Abi, Addressing, Exit, Rows, Table, signed};
use crate::llvm::facts::{Attributes, Convention, Inst, Literal, Machine};
use crate::llvm::frame::effect::{Effect, Execution, bytes};
use crate::llvm::frame::value::AbstractValue;
use crate::llvm::targets::Row;
use std::borrow::Cow;

/// What each caller leaves for its callee's saves.
const SAVE_AREA: i64 = 160;
const HAS_LONG_OFFSET: u64 = 1 << 2;

pub(super) fn table() -> Table {
    let mut rows = Rows::default();
    arithmetic(&mut rows);
    memory(&mut rows);
    rows.add("CLGR", "r r", |it| it.compare(it.get(0), it.get(1)));
    rows.add("J", "bb", |it| it.branch(0, None));
    rows.add("BRC", "14 8|6|u4 bb", |it| {
        // A loop of probes goes on while the stack pointer is above its end, which it cannot step past.
        const GREATER: i64 = 2;
        const EQUAL: i64 = 8;
        const NOT_EQUAL: i64 = 6;
        let condition = it.inst.immediate(1).filter(|it| [GREATER, EQUAL, NOT_EQUAL].contains(it));
        it.branch(2, condition.map(|it| it == EQUAL));
    });
    rows.copies(&["LGR"], "r= r");
    rows.copies(&["LR"], "rl= rl");
    rows.copies(&["LDR"], "f= f");
    rows.copies(&["LER", "LDR32"], "fs= fs");
    rows.copies(&["LXR"], "fq= fq");
    rows.copies(&["VLR"], "v= v");
    rows.copies(&["VLR64"], "f= f");
    rows.copies(&["VLR32"], "fs= fs");
    rows.copies(&["LDGR"], "f= r");
    rows.copies(&["LGDR"], "r= f");
    Table { rows, abi, addressing, at_exit, left_to_expansion: |_| 0, zero_extends: false }
}

fn abi(_: &Machine, convention: &Convention) -> Result<Abi, &'static str> {
    if convention.has(Attributes::Z_OS) {
        return Err("the frame of z/OS has no meaning");
    }
    Ok(Abi {
        first_argument: SAVE_AREA,
        home_area: SAVE_AREA,
        beside_arguments: SAVE_AREA,
        allocas_leave_room: true,
        ..Abi::default()
    })
}

/// An address is a base, a displacement, and often an index, which takes the rest of a large offset.
fn addressing<'a>(it: &Execution<'a>, base: usize, old: &Inst) -> Option<Addressing<'a>> {
    let (opcode, displacement) = (&it.inst.opcode, it.inst.immediate(base + 1)?);
    let is_long = opcode.row == Row::InlineAsm || opcode.target_flags & HAS_LONG_OFFSET != 0;
    let has_index = old.literal(base + 2) == Some(Literal::NoRegister);
    let operation = match &*opcode.name {
        "LDE32" | "VL32" => "LE",
        "VST32" => "STE",
        "VL64" => "LD",
        "VST64" => "STD",
        name => name.trim_end_matches('Y'),
    };
    Some(Addressing {
        operation: Cow::Borrowed(operation),
        parts: (base..base + 2 + usize::from(has_index)).collect(),
        address: it.get(base) + displacement + if has_index { it.get(base + 2) } else { 0.into() },
        fits: if is_long { signed(20) } else { 0..=4095 }.contains(&displacement),
    })
}

fn at_exit(exit: &Exit) -> Option<i64> {
    matches!(&*exit.inst.opcode.name, "Return" | "CallJG" | "CallBR").then_some(0)
}

fn address(it: &Execution, at: usize) -> AbstractValue {
    it.get(at) + it.get(at + 1) + it.get(at + 2)
}

fn arithmetic(rows: &mut Rows) {
    for (name, range) in [("AGHI", "s16"), ("AGFI", "s32")] {
        rows.add(name, &format!("r= @0 {range}"), |it| it.set(0, it.get(1) + it.get(2)));
    }
    for (name, range) in [("LA", "u12"), ("LAY", "s20")] {
        rows.add(name, &format!("r= r {range} r"), |it| it.set(0, address(it, 1)));
    }
    for (name, range, shift) in [
        ("LGHI", "s16", 0),
        ("LGFI", "s32", 0),
        ("LLILL", "u16", 0),
        ("LLILH", "u16", 16),
        ("LLILF", "u32", 0),
    ] {
        rows.add(name, &format!("r= {range}"), move |it| it.set(0, it.get(1) << shift));
    }
}

fn memory(rows: &mut Rows) {
    for (load, store, kind, range, size) in [
        ("LG", "STG", "r", "s20", 8),
        ("LD", "STD", "f", "u12", 8),
        ("LDY", "STDY", "f", "s20", 8),
        ("VL", "VST", "v", "u12", 16),
    ] {
        rows.add(load, &format!("{kind}= *r {range} +r"), move |it| {
            it.load(0, bytes(address(it, 1), size))
        });
        rows.add(store, &format!("{kind} *r {range} +r"), move |it| {
            it.store(0, bytes(address(it, 1), size))
        });
    }
    rows.add("CG", "r *r s20 +r", |it| it.read(bytes(address(it, 1), 8)));
    for (name, kind, loads) in
        [("L128", "rq=", true), ("LX", "fq=", true), ("ST128", "rq", false), ("STX", "fq", false)]
    {
        rows.add(name, &format!("{kind} *r -524288..524279 +r"), move |it| {
            for (half, offset) in [("subreg_h64", 0), ("subreg_l64", 8)] {
                it.access(loads, it.part(0, half), bytes(address(it, 1) + offset, 8));
            }
        });
    }
    for (name, signature, loads) in [("LMG", "r= r= *r s20", true), ("STMG", "r r *r s20", false)] {
        rows.add(name, signature, move |it| {
            let Some((first, last)) = it.number(0).zip(it.number(1)) else {
                return it.require(false);
            };
            for step in 0..=(last - first).rem_euclid(16) {
                let extent = bytes(it.get(2) + it.get(3) + 8 * step, 8);
                // A register that the function never names has no value that matters.
                it.add(Some(match it.named(&format!("r{}d", (first + step) % 16)) {
                    Some(reg) if loads => Effect::Load(reg, extent),
                    None if loads => Effect::Read(extent),
                    reg => Effect::Store(reg, extent),
                }));
            }
        });
    }
}
