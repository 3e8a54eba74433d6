//! PowerPC, of 32 and 64 bits. The kinds of register are `r` and `x` for those widths, `f`, `v`, `cr`
//! and `crbit`.

use super::{Abi, Addressing, Exit, Rows, Table, signed};
use crate::llvm::facts::{Attributes, Convention, Inst, Machine, Reg};
use crate::llvm::frame::effect::{Effect, Execution, bytes};
use crate::llvm::frame::value::AbstractValue;
use std::borrow::Cow;

/// Those of a field of the condition register, the highest first.
const FIELD_BITS: [&str; 4] = ["sub_lt", "sub_gt", "sub_eq", "sub_un"];

pub(super) fn table() -> Table {
    let mut rows = Rows::default();
    for (suffix, kind) in [("", "r"), ("8", "x")] {
        arithmetic(&mut rows, suffix, kind);
        special_registers(&mut rows, suffix, kind);
        // A hash of the return address and of where the hash is kept.
        for (name, stores) in [("HASHST", true), ("HASHCHK", false)] {
            rows.add(&format!("{name}{suffix}"), "? -512..-8/8", move |it| {
                let hash = bytes(it.get(2) + it.get(1), 8);
                it.add(Some(Effect::Keyed(hash.address)));
                if stores { it.overwrite(hash) } else { it.read(hash) }
            });
        }
    }
    memory(&mut rows);
    rows.add("RLWINM", "r= r 0 u5 31", |it| low_bits(it, 32, it.inst.immediate(4) == Some(31)));
    rows.add("RLDICL", "x= x 0 u6", |it| low_bits(it, 64, true));
    rows.add("RLDICR", "x= x 32|u6 31|u6", |it| {
        it.require((it.get(2) + it.get(3)).constant() == Some(63));
        it.set(0, it.get(1) << it.get(2));
    });
    rows.add("B", "bb", |it| it.branch(0, None));
    // The epilogue puts the real jump of a tail call before its pseudo, which stays.
    rows.inert(&["TAILB", "TAILB8", "TAILBCTR", "TAILBCTR8", "TAILBA", "TAILBA8"], "?");
    rows.copies(&["FMR"], "f= f");
    rows.copies(&["XXLORf", "XSCPSGNDP"], "f= f @1");
    rows.copies(&["VOR", "XXLOR"], "v= v @1");
    rows.copies(&["MCRF"], "cr= cr");
    rows.copies(&["CROR"], "crbit= crbit @1");
    rows.copies(&["MTVSRD"], "f= x");
    rows.copies(&["MFVSRD"], "x= f");
    Table { rows, abi, addressing, at_exit, left_to_expansion: |_| 0, zero_extends: false }
}

fn abi(machine: &Machine, convention: &Convention) -> Result<Abi, &'static str> {
    if convention.pops_arguments() {
        return Err("a function that pops its arguments has no meaning on this target");
    }
    let (home_area, red_zone, link) = match machine.name.starts_with("powerpc64") {
        true => (24, 288, "lr8"),
        false if convention.has(Attributes::AIX) => (12, 220, "lr"),
        false => (8, 0, "lr"),
    };
    Ok(Abi {
        home_area,
        red_zone,
        link: Some(link),
        scratch: &["ctr", "ctr8"],
        real_parts: &FIELD_BITS,
        allocas_leave_room: true,
        has_back_chain: true,
        ..Abi::default()
    })
}

/// The first register of an address, or of a sum with an immediate, reads as zero if it is register 0.
fn base(it: &Execution, at: usize) -> AbstractValue {
    let name = it.reg(at).map(|reg| &*it.function.machine[reg].name);
    if matches!(name, Some("zero" | "zero8" | "r0" | "x0")) { 0.into() } else { it.get(at) }
}

/// Operands 1 and 2 are an offset and a base, or two registers.
fn address(it: &Execution, first: usize) -> AbstractValue {
    match it.inst.immediate(first) {
        Some(offset) => base(it, first + 1) + offset,
        None => base(it, first) + it.get(first + 1),
    }
}

fn addressing<'a>(it: &Execution<'a>, at: usize, old: &Inst) -> Option<Addressing<'a>> {
    const SAME: [(&str, &str); 8] = [
        ("DFLOADf32", "LSSP"),
        ("DFLOADf64", "LSD"),
        ("DFSTOREf32", "STSSP"),
        ("DFSTOREf64", "STSD"),
        ("SPILLTOVSR_LD", "SPILLTOVSR_LD"),
        ("LWA_32", "LWA_32"),
        ("LQX_PSEUDO", "LQ"),
        ("STQX_PSEUDO", "STQ"),
    ];
    let (first, name) = (at.checked_sub(1)?, &*it.inst.opcode.name);
    old.immediate(first)?;
    let unprefixed = name.strip_prefix('P').filter(|it| it.starts_with(['L', 'S']));
    let plain = unprefixed.unwrap_or(name);
    let step = match plain {
        _ if unprefixed.is_some() => 1,
        "LXV" | "STXV" | "LXVP" | "STXVP" | "LQ" => 16,
        "LD" | "STD" | "LWA" | "LWA_32" | "STQ" | "LXSD" | "STXSD" | "LXSSP" | "STXSSP" => 4,
        _ if plain.starts_with("DF") || plain.starts_with("SPILLTOVSR") => 4,
        _ => 1,
    };
    let range = signed(if unprefixed.is_some() { 34 } else { 16 });
    // The form with two registers has an X in its name.
    let same = SAME.iter().find(|it| it.0 == plain);
    Some(Addressing {
        operation: same.map_or_else(|| plain.replace('X', "").into(), |it| Cow::Borrowed(it.1)),
        parts: [first, at][..].into(),
        address: address(it, first),
        fits: it.inst.immediate(first).is_none_or(|it| range.contains(&it) && it % step == 0),
    })
}

fn at_exit(exit: &Exit) -> Option<i64> {
    let name = &*exit.inst.opcode.name;
    (name.starts_with("BLR") || name.starts_with("TCRETURN")).then_some(0)
}

/// A rotation by nothing that clears as many high bits as operand 3 says.
fn low_bits(it: &mut Execution, width: i64, reaches_lowest: bool) {
    let kept = it
        .inst
        .immediate(3)
        .filter(|_| reaches_lowest && it.inst.immediate(2) == Some(0))
        .map(|it| width - it);
    it.require(kept.is_some());
    it.set(0, it.get(1) & kept.filter(|&it| it < 64).map_or(-1, |it| i64::MAX >> (63 - it)));
}

fn arithmetic(rows: &mut Rows, suffix: &str, r: &str) {
    let mut add = |name: &str, operands: &str, meaning: fn(&Execution) -> AbstractValue| {
        let name = if name == "ADD" && suffix.is_empty() {
            "ADD4".into()
        } else {
            [name, suffix].concat()
        };
        rows.add(&name, &format!("{r}= {}", operands.replace('r', r)), move |it| {
            it.set(0, meaning(it))
        });
    };
    add("ADDI", "r s16", |it| base(it, 1) + it.get(2));
    add("ADDIS", "r s16", |it| base(it, 1) + (it.get(2) << 16));
    add("ADDIC", "r s16", |it| it.get(1) + it.get(2));
    add("ADD", "r r", |it| it.get(1) + it.get(2));
    add("SUBF", "r r", |it| it.get(2) - it.get(1));
    add("SUBFC", "r r", |it| it.get(2) - it.get(1));
    add("SUBFIC", "r s16", |it| it.get(2) - it.get(1));
    add("AND", "r r", |it| it.get(1) & it.get(2));
    add("LI", "s16", |it| it.get(1));
    add("LIS", "s16|s64", |it| it.get(1).wrapped(16) << 16);
    // The assembler takes the low half of these immediates.
    add("ORI", "r u16|s64", |it| it.get(1) | it.get(2) & 0xffff);
    add("ORIS", "r u16|s64", |it| it.get(1) | (it.get(2) & 0xffff) << 16);
    rows.copies(&[&["OR", suffix].concat()], &format!("{r}= {r} @1"));
}

fn special_registers(rows: &mut Rows, suffix: &'static str, r: &str) {
    /// Each bit of a field of the condition register, with its place in the whole.
    fn bits(it: &Execution, field: Reg) -> impl Iterator<Item = (Option<Reg>, u32)> + use<> {
        let machine = &it.function.machine;
        let number: u32 = machine[field].name.trim_start_matches("cr").parse().unwrap_or(0);
        let bits = FIELD_BITS.map(|name| machine.sub_register(field, name));
        bits.into_iter().zip((0..4).map(move |bit| 31 - 4 * (number & 7) - bit))
    }
    let link = move |it: &Execution| it.named(&["lr", suffix].concat());
    rows.add(&format!("MFLR{suffix}"), &format!("{r}="), move |it| {
        it.add(it.reg(0).zip(link(it)).map(|(to, from)| Effect::Copy(to, from)));
    });
    rows.add(&format!("MTLR{suffix}"), r, move |it| {
        it.add(link(it).zip(it.reg(0)).map(|(to, from)| Effect::Copy(to, from)));
    });
    let counter = move |it: &Execution| it.named(&["ctr", suffix].concat());
    rows.add(&format!("MTCTR{suffix}"), r, move |it| {
        it.add(counter(it).zip(it.reg(0)).map(|(to, from)| Effect::Copy(to, from)));
    });
    rows.add(&format!("BDNZ{suffix}"), "bb", move |it| {
        it.add(Some(Effect::Count(it.value_of(counter(it)))));
        it.branch(0, None);
    });
    let pack = |it: &mut Execution, fields: &[Option<Reg>]| {
        let all: Vec<_> = fields.iter().flatten().flat_map(|&field| bits(it, field)).collect();
        for (bit, at) in all {
            it.add(it.reg(0).zip(bit).map(|(to, from)| Effect::Deposit { to, from, at }));
        }
    };
    rows.add(&format!("MFCR{suffix}"), &format!("{r}="), move |it| {
        pack(it, &["cr2", "cr3", "cr4"].map(|name| it.named(name)));
    });
    rows.add(&format!("MFOCRF{suffix}"), &format!("{r}= cr"), move |it| pack(it, &[it.reg(1)]));
    rows.add(&format!("MTOCRF{suffix}"), &format!("cr= {r}"), |it| {
        for (bit, at) in it.reg(0).map(|field| bits(it, field)).into_iter().flatten() {
            it.add(bit.zip(it.reg(1)).map(|(to, from)| Effect::Extract { to, from, at }));
        }
    });
}

fn memory(rows: &mut Rows) {
    for (load, store, operands, size) in [
        ("LWZ", "STW", "r s16 *r", 4),
        ("LWZX", "STWX", "r *r +r", 4),
        ("LWZ8", "STW8", "x s16 *x", 4),
        ("LD", "STD", "x s16/4 *x", 8),
        ("LDX", "STDX", "x *x +x", 8),
        ("LFD", "STFD", "f s16 *x", 8),
        ("LFDX", "STFDX", "f *x +x", 8),
        ("LXV", "STXV", "v s16/16 *x", 16),
        ("LXVX", "STXVX", "v *x +x", 16),
        ("LVX", "STVX", "v *x +x", 16),
        ("LXVD2X", "STXVD2X", "v *x +x", 16),
    ] {
        // These two ignore the low bits of their address.
        let alignment = if load == "LVX" { size } else { 1 };
        for (name, signature, loads) in
            [(load, &*operands.replacen(' ', "= ", 1), true), (store, operands, false)]
        {
            rows.add(name, signature, move |it| {
                it.access(loads, it.reg(0), bytes(address(it, 1), size));
                it.add(Some(Effect::Aligned(address(it, 1), alignment)));
            });
        }
    }
    for (name, signature, size) in [
        ("STWU", "@3= r s16 *r", 4),
        ("STWUX", "@2= r *r +r", 4),
        ("STDU", "@3= x s16/4 *x", 8),
        ("STDUX", "@2= x *x +x", 8),
    ] {
        rows.add(name, signature, move |it| {
            it.store(1, bytes(address(it, 2), size));
            it.set(0, address(it, 2));
        });
    }
}
