//! ARM, Thumb and Thumb-2. The kinds of register are `r`, `lo` for the first eight, `sp`, `s`, `d` and
//! `q`. The words `14 _` are the condition "always".

use super::{Abi, Addressing, Exit, Rows, Table};
use crate::llvm::facts::{Convention, Inst, Literal, Machine};
use crate::llvm::frame::effect::{Effect, Execution, bytes};
use crate::llvm::frame::value::AbstractValue;
use std::borrow::Cow;

pub(super) fn table() -> Table {
    let mut rows = Rows::default();
    arithmetic(&mut rows);
    thumb(&mut rows);
    singles(&mut rows);
    lists(&mut rows);
    rows.copies(&["MOVr", "t2MOVr"], "r= r 14 _ _");
    rows.copies(&["tMOVr"], "r= r 14 _");
    rows.copies(&["tMOVSr"], "lo= lo");
    rows.copies(&["VMOVD"], "d= d 14 _");
    rows.copies(&["VMOVS"], "s= s 14 _");
    rows.copies(&["VMOVRS"], "r= s 14 _");
    rows.copies(&["VMOVSR"], "s= r 14 _");
    rows.copies(&["VORRq"], "q= q @1 14 _");
    rows.copies(&["VORRd"], "d= d @1 14 _");
    rows.copies(&["VMSR_P0"], "vpr= r 14 _");
    rows.copies(&["VMRS_P0"], "r= vpr 14 _");
    rows.copies(&["VMSR_FPSCR_NZCVQC"], "flags= r 14 _");
    rows.copies(&["VMRS_FPSCR_NZCVQC"], "r= flags 14 _");
    rows.copies(&["MVE_VORR"], "q= q @1 ?");
    // Windows' routine for probes turns a number of words into one of bytes.
    rows.add("tBL", "?", |it| {
        it.require(it.calls("chkstk"));
        it.add(it.named("r4").map(|reg| Effect::Set(reg, it.value_of(Some(reg)) * 4)));
    });
    rows.inert(&["t2BTI"], "?");
    for name in ["t2PAC", "t2PACBTI", "t2AUT"] {
        rows.add(name, "?", |it| it.add(Some(Effect::Keyed(it.sp()))));
    }
    // Thumb's epilogue may pop the return address into any register.
    rows.add("tBX", "?", |it| {
        it.add(it.named("lr").zip(it.reg(0)).map(|(to, from)| Effect::Copy(to, from)))
    });
    Table { rows, abi, addressing, at_exit, left_to_expansion: |_| 0, zero_extends: false }
}

fn abi(_: &Machine, _: &Convention) -> Result<Abi, &'static str> {
    Ok(Abi::default())
}

fn at_exit(exit: &Exit) -> Option<i64> {
    match &*exit.inst.opcode.name {
        name if name.starts_with("TCRETURN") => {
            exit.inst.immediate(1).filter(|_| exit.convention.pops_arguments()).or(Some(0))
        }
        "BX_RET" | "tBX_RET" | "MOVPCLR" | "tBXNS_RET" | "SUBS_PC_LR" | "t2SUBS_PC_LR" => {
            Some(exit.popped_arguments())
        }
        _ => None,
    }
}

/// The low bits of an opcode's flags name its form of address.
fn addressing<'a>(it: &Execution<'a>, base: usize, old: &Inst) -> Option<Addressing<'a>> {
    let (inst, name) = (it.inst, &*it.inst.opcode.name);
    let plain = |range: std::ops::RangeInclusive<i64>, scale: i64| match inst.immediate(base + 1) {
        Some(offset) => Some((2, AbstractValue::from(offset) * scale, range.contains(&offset))),
        None => Some((2, it.get(base + 1), true)),
    };
    // A magnitude, with a bit above it that asks for a subtraction.
    let signed = |at: usize, bits: u32, scale: i64| {
        let (offset, has_register) =
            (inst.immediate(at)?, inst.access(at - 1).is_some() && at > base + 1);
        let sign = if offset >> bits & 1 == 1 { -scale } else { scale };
        let offset = (!has_register)
            .then_some(((offset & ((1 << bits) - 1)) * sign, offset >> bits <= 1))?;
        Some((at - base + 1, offset.0.into(), offset.1))
    };
    let multiple = |most: i64, step: i64| {
        plain(-most * step..=most * step, 1)
            .map(|it| (it.0, it.1, it.2 && it.1.constant().is_some_and(|it| it % step == 0)))
    };
    let (count, offset, fits) = match inst.opcode.target_flags & 31 {
        2 => signed(base + 2, 12, 1)?,
        3 => signed(base + 2, 8, 1)?,
        5 => signed(base + 1, 8, 4)?,
        19 => signed(base + 1, 8, 2)?,
        7 => plain(0..=31, 1)?,
        8 => plain(0..=31, 2)?,
        9 => plain(0..=31, 4)?,
        10 | 20 => plain(0..=255, 4)?,
        11 => plain(0..=4095, 1)?,
        12 => plain(-255..=255, 1)?,
        13 => plain(0..=255, 1)?,
        14 => plain(-255..=0, 1)?,
        15 if old.literal(base + 1) == Some(Literal::NoRegister) => {
            (3, it.get(base + 1) << it.get(base + 2), true)
        }
        17 => multiple(255, 4)?,
        18 => plain(-4095..=4095, 1)?,
        21 => multiple(127, 4)?,
        22 => multiple(127, 2)?,
        23 => multiple(127, 1)?,
        _ => return None,
    };
    let forms = ["i12", "i8", "spi", "s", "i", "r"];
    let operation =
        forms.iter().find_map(|form| name.strip_suffix(form)).filter(|_| name.starts_with('t'));
    let (operation, parts) =
        (Cow::Borrowed(operation.unwrap_or(name)), (base..base + count).collect());
    Some(Addressing { operation, parts, address: it.get(base) + offset, fits })
}

/// Whether some rotation leaves eight bits. Thumb-2 may also rotate by an odd number.
fn is_rotated_byte(it: &Execution, at: usize) -> bool {
    let step = if it.inst.opcode.name.starts_with('t') { 1 } else { 2 };
    let fits = |it: i64| (0..32).step_by(step).any(|count| (it as u32).rotate_left(count) < 256);
    it.inst.immediate(at).is_some_and(fits)
}

fn arithmetic(rows: &mut Rows) {
    const BYTE: &str = "u8|256|1020|4096|65280|s33";
    for (name, sign) in [("ADD", 1), ("SUB", -1)] {
        let sum = move |it: &mut Execution| it.set_sum(0, 1, it.get(2) * sign);
        for (form, kind) in [
            (format!("{name}ri"), "r"),
            (format!("t2{name}ri"), "r"),
            (format!("t2{name}spImm"), "sp"),
        ] {
            rows.add(&form, &format!("{kind}= {kind} {BYTE} 14 _ _"), move |it| {
                it.encodes(is_rotated_byte(it, 2));
                sum(it);
            });
        }
        rows.add(&format!("t2{name}ri12"), "r= r u12 14 _", sum);
        rows.add(&format!("t2{name}spImm12"), "sp= sp u12 14 _", sum);
        rows.add(&format!("{name}rr"), "r= r r 14 _ _", sum);
        rows.add(&format!("t2{name}rr"), "r= r r 14 _ _", sum);
        rows.add(&format!("t{name}spi"), "sp= sp u7 14 _", move |it| {
            it.set(0, it.get(1) + it.get(2) * (4 * sign))
        });
        for (form, operands) in [("i3", "lo u3"), ("i8", "@0 u8"), ("rr", "lo lo")] {
            rows.add(&format!("t{name}{form}"), &format!("lo= cpsr= {operands} 14 _"), move |it| {
                it.set_sum(0, 2, it.get(3) * sign);
            });
        }
    }
    for prefix in ["", "t2"] {
        rows.add(&format!("{prefix}BICri"), &format!("r= r {BYTE} 14 _ _"), |it| {
            it.set(0, it.get(1) & (-it.get(2) - 1))
        });
        rows.add(&format!("{prefix}BFC"), "r= @0 -16|-256|-4096|s33 14 _", |it| {
            it.set(0, it.get(1) & it.get(2).wrapped(32))
        });
        rows.add(&format!("{prefix}MOVi16"), "r= u16 14 _", |it| it.copy(0, 1));
        rows.add(&format!("{prefix}MOVTi16"), "r= @0 u16 14 _", |it| {
            it.set(0, it.get(1) & 0xffff | it.get(2) << 16)
        });
        rows.add(&format!("{prefix}MOVi32imm"), "r= s32|u32", |it| it.copy(0, 1));
    }
    rows.add("MOVsi", "r= r 10|34|11|43|u8 14 _ _", |it| {
        const LEFT: i64 = 2;
        const RIGHT: i64 = 3;
        match it.inst.immediate(2).map(|it| (it & 7, it >> 3)) {
            Some((LEFT, count)) => it.set(0, it.get(1) << count),
            Some((RIGHT, count)) => it.set(0, it.get(1) >> count),
            _ => it.require(false),
        }
    });
}

fn thumb(rows: &mut Rows) {
    rows.add("tADDframe", "?", |it| it.set(0, it.get(1) + it.get(2)));
    rows.add("tADDrSPi", "lo= sp u8 14 _", |it| it.set(0, it.get(1) + it.get(2) * 4));
    for (name, signature) in
        [("tADDrSP", "lo= sp @0 14 _"), ("tADDspr", "sp= sp r 14 _"), ("tADDhirr", "r= @0 r 14 _")]
    {
        rows.add(name, signature, |it| it.set(0, it.get(1) + it.get(2)));
    }
    rows.add("tMOVi8", "lo= cpsr= u8 14 _", |it| it.copy(0, 2));
    rows.add("tMOVi32imm", "?", |it| it.copy(0, 1));
    rows.add("tRSB", "lo= cpsr= lo 14 _", |it| it.set(0, -it.get(2)));
    rows.add("tLSLri", "lo= cpsr= lo 1..31 14 _", |it| it.set(0, it.get(2) << it.get(3)));
    rows.add("tLSRri", "lo= cpsr= lo 1..32 14 _", |it| it.set(0, it.get(2) >> it.get(3)));
    for name in ["tLDRpci", "t2LDRpci", "LDRcp"] {
        rows.add(name, "?", |it| {
            let Some(Literal::Symbol(entry)) = it.inst.literal(1) else { return it.require(false) };
            it.add(
                it.reg(0)
                    .zip(it.function[entry].integer)
                    .map(|(reg, value)| Effect::Set(reg, value.into())),
            );
        });
    }
}

fn singles(rows: &mut Rows) {
    for (load, store, kind, address, size) in [
        ("LDRi12", "STRi12", "r", "*r -4095..4095", 4),
        ("t2LDRi12", "t2STRi12", "r", "*r u12", 4),
        ("t2LDRi8", "t2STRi8", "r", "*r -255..-1", 4),
        ("tLDRspi", "tSTRspi", "lo", "*sp u8", 4),
        ("tLDRi", "tSTRi", "lo", "*lo u5", 4),
        ("tLDRr", "tSTRr", "lo", "*lo +lo", 4),
        ("LDRH", "STRH", "r", "*r _ u9", 2),
        ("VLDRS", "VSTRS", "s", "*r u9", 4),
        ("VLDRD", "VSTRD", "d", "*r u9", 8),
    ] {
        for (name, written, loads) in [(load, "=", true), (store, "", false)] {
            rows.add(name, &format!("{kind}{written} {address} 14 _"), move |it| {
                let address =
                    addressing(it, 1, it.inst).map_or(AbstractValue::Unknown, |it| it.address);
                if loads {
                    it.load(0, bytes(address, size))
                } else {
                    it.store(0, bytes(address, size))
                }
            });
        }
    }
    for (name, range) in [("STR_PRE_IMM", "-4095..4095"), ("t2STR_PRE", "-255..255")] {
        rows.add(name, &format!("@2= r *r {range} 14 _"), |it| {
            it.store(1, bytes(it.get(2) + it.get(3), 4));
            it.set(0, it.get(2) + it.get(3));
        });
    }
    for (name, offset, at) in [("LDR_POST_IMM", "_ u12", 4), ("t2LDR_POST", "-255..255", 3)] {
        rows.add(name, &format!("r= @2= *r {offset} 14 _"), move |it| {
            it.load(0, bytes(it.get(2), 4));
            it.set(1, it.get(2) + it.get(at));
        });
    }
}

/// The registers from operand `first` on go to rising addresses in the order of their numbers. The
/// base is the operand before the condition, or else the stack pointer.
fn list(it: &mut Execution, first: usize, size: i64, loads: bool) {
    let explicit = it.inst.operands.iter().take_while(|it| it.is_explicit()).count();
    let number = |at: usize| match it.reg(at).map(|reg| &*it.function.machine[reg].name) {
        Some("sp") => 13,
        Some("lr") => 14,
        Some("pc") => 15,
        _ => it.number(at).unwrap_or(0),
    };
    let mut members: Vec<(i64, usize)> = (first..explicit).map(|at| (number(at), at)).collect();
    members.sort_unstable();
    let (base, total) = (if first == 2 { it.sp() } else { it.get(1) }, size * members.len() as i64);
    let start = if loads { base } else { base - total };
    for (step, (number, at)) in (0..).zip(members) {
        let extent = bytes(start + size * step, size);
        match loads {
            // To pop the program counter is to return as if the link register had been popped.
            true if size == 4 && number == 15 => it.access(true, it.named("lr"), extent),
            true => it.load(at, extent),
            false => it.store(at, extent),
        }
    }
    let end = if loads { base + total } else { start };
    if first == 2 { it.set_sp(end) } else { it.set(0, end) }
}

fn lists(rows: &mut Rows) {
    for prefix in ["", "t2"] {
        rows.add(&format!("{prefix}STMDB_UPD"), "@1= *r 14 _ r r r", |it| list(it, 4, 4, false));
        rows.add(&format!("{prefix}LDMIA_UPD"), "@1= *r 14 _ r= r= r=", |it| list(it, 4, 4, true));
        rows.add(&format!("{prefix}LDMIA_RET"), "?", |it| list(it, 4, 4, true));
    }
    rows.add("VSTMDDB_UPD", "@1= *r 14 _ d8 d9", |it| list(it, 4, 8, false));
    rows.add("VLDMDIA_UPD", "@1= *r 14 _ d8= d9=", |it| list(it, 4, 8, true));
    rows.add("tPUSH", "14 _ lo lo lo", |it| list(it, 2, 4, false));
    rows.add("tPOP", "14 _ lo= lo=", |it| list(it, 2, 4, true));
    rows.add("tPOP_RET", "?", |it| list(it, 2, 4, true));
}
