//! AArch64, with SVE. The kinds of register are the first letters of their names.

use super::{Abi, Exit, Rows, Table};
use crate::llvm::facts::{Attributes, Convention, Machine};
use crate::llvm::frame::effect::{Effect, Execution, Extent, bytes};
use crate::llvm::frame::value::{AbstractValue, Sum};

const RED_ZONE: i64 = 128;
/// The bytes of an SVE vector and of a predicate, for each unit of vscale.
const VECTOR: i64 = 16;
const PREDICATE: i64 = 2;
/// `UXTX`, which extends nothing, with a shift of 0 to 4.
const WHOLE_REGISTER: i64 = 24;

pub(super) fn table() -> Table {
    let mut rows = Rows::default();
    arithmetic(&mut rows);
    constants(&mut rows);
    singles(&mut rows);
    pairs(&mut rows);
    scalable(&mut rows);
    rows.add("B", "bb", |it| it.branch(0, None));
    rows.add("Bcc", "0|1|0..13 bb", |it| {
        it.branch(1, it.inst.immediate(0).filter(|&it| it < 2).map(|it| it == 0));
    });
    // A return address that is signed and then authenticated is as it was.
    for name in ["PAUTH_PROLOGUE", "PAUTH_EPILOGUE", "PACIASP", "PACIBSP", "AUTIASP", "AUTIBSP"] {
        rows.add(name, "?", |it| {
            let link = it.named("lr");
            it.add(Some(Effect::Keyed(it.sp())));
            it.add(link.map(|reg| Effect::Copy(reg, reg)));
        });
    }
    for kind in ["H", "S", "D"] {
        rows.add(&format!("FMOV{kind}0"), &format!("{}=", kind.to_lowercase()), |it| {
            it.set(0, 0.into())
        });
    }
    rows.copies(&["FMOVHr"], "h= h");
    rows.copies(&["FMOVSr"], "s= s");
    rows.copies(&["FMOVDr"], "d= d");
    rows.copies(&["FMOVWSr"], "s= w");
    rows.copies(&["FMOVSWr"], "w= s");
    rows.copies(&["FMOVXDr"], "d= x");
    rows.copies(&["FMOVDXr"], "x= d");
    rows.copies(&["ORRv8i8"], "d= d @1");
    rows.copies(&["ORRv16i8"], "q= q @1");
    rows.copies(&["ORR_ZZZ"], "z= z @1");
    rows.add("ORR_PPzPP", "p= p @1 @1", |it| {
        it.require(it.reg(1) == it.reg(2) && it.reg(1) == it.reg(3));
        it.copy(0, 1);
    });
    rows.add("StoreSwiftAsyncContext", "?", |it| it.overwrite(bytes(it.get(1) + it.get(2), 8)));
    rows.add("BL", "?", |it| it.require(it.calls("chkstk")));
    rows.inert(&["EMITBKEY", "EMITMTETAGGED"], "?");
    rows.inert(&["MOVIv2d_ns"], "q= 0");
    rows.inert(&["DUP_ZI_D"], "z= 0 0");
    rows.inert(&["PFALSE"], "p=");
    Table {
        rows,
        abi,
        addressing: |_, _, _| None,
        at_exit,
        left_to_expansion: |_| 0,
        zero_extends: true,
    }
}

fn abi(_: &Machine, convention: &Convention) -> Result<Abi, &'static str> {
    let red_zone = if convention.has(Attributes::OPTIONAL_RED_ZONE) { RED_ZONE } else { 0 };
    Ok(Abi { red_zone, ..Abi::default() })
}

fn at_exit(exit: &Exit) -> Option<i64> {
    match &*exit.inst.opcode.name {
        name if name.contains("TCRETURN") => exit.inst.immediate(1),
        name if name.starts_with("RET") => Some(exit.popped_arguments()),
        _ => None,
    }
}

/// The number that a logical instruction encodes as a repeated, rotated run of ones.
fn bit_pattern(encoded: Option<i64>) -> AbstractValue {
    let pattern = |encoded: i64| {
        let (rotation, ones) = (encoded >> 6 & 63, encoded & 63);
        let size = 1 << (encoded >> 6 & 64 | !ones & 63).checked_ilog2().filter(|&it| it > 0)?;
        let run = (1u128 << ((ones & (size - 1)) + 1)) - 1;
        let element = ((run | run << size) >> (rotation & (size - 1))) & ((1 << size) - 1);
        Some((0..64 / size).fold(0, |all, index| all | element << (index * size)) as i64)
    };
    encoded.and_then(pattern).map_or(AbstractValue::Unknown, AbstractValue::from)
}

/// Swift marks the frame pointer that it saves by a bit which is clear in every address.
fn is_swift_mark(it: &Execution, bits: AbstractValue) -> bool {
    bits.constant() == Some(1 << 60) && it.reg(0) == it.named("fp") && it.reg(0) == it.reg(1)
}

fn arithmetic(rows: &mut Rows) {
    for (name, sign) in [("ADD", 1), ("SUB", -1)] {
        rows.add(&format!("{name}Xri"), "x= x u12 0|12", move |it| {
            it.set_sum(0, 1, (it.get(2) << it.get(3)) * sign);
        });
        rows.add(&format!("{name}Xrx64"), "x= x x 24..28", move |it| {
            it.require(it.inst.immediate(3).is_some_and(|it| it >= WHOLE_REGISTER));
            it.set(0, it.get(1) + (it.get(2) << (it.get(3) - WHOLE_REGISTER)) * sign);
        });
        rows.add(&format!("{name}Xrr"), "x= x x", move |it| {
            it.set(0, it.get(1) + it.get(2) * sign)
        });
    }
    rows.add("ADDWri", "w= w u12 0|12", |it| it.set_sum(0, 1, it.get(2) << it.get(3)));
    rows.add("SUBSXrx64", "x= x x 24", |it| {
        it.set(0, it.get(1) - it.get(2));
        it.compare(it.get(1), it.get(2));
    });
    rows.add("ANDXri", "x= x 0..30|4096..4158|7680..7742|u13", |it| {
        let mask = bit_pattern(it.inst.immediate(2));
        if is_swift_mark(it, -mask - 1) { it.copy(0, 1) } else { it.set(0, it.get(1) & mask) }
    });
    for (name, size) in [("ADDVL_XXI", VECTOR), ("ADDPL_XXI", PREDICATE)] {
        rows.add(name, "x= x s6", move |it| it.set(0, it.get(1) + it.get(2) * Sum::scalable(size)));
    }
    rows.add("RDVLI_XI", "x= s6", |it| it.set(0, it.get(1) * Sum::scalable(VECTOR)));
}

fn constants(rows: &mut Rows) {
    for (kind, width, shifts, patterns) in [
        ("W", 32, "0|16", "0..30|1024..1054|u12"),
        ("X", 64, "0|16|32|48", "4096..4158|7680..7742|u13"),
    ] {
        let r = kind.to_lowercase();
        let any = if width == 32 { "s32|u32" } else { "s64" };
        rows.add(&format!("MOVi{width}imm"), &format!("{r}= {any}"), |it| it.copy(0, 1));
        let signature = format!("{r}= u16 {shifts}");
        rows.add(&format!("MOVZ{kind}i"), &signature, |it| it.set(0, it.get(1) << it.get(2)));
        rows.add(&format!("MOVN{kind}i"), &signature, |it| {
            it.set(0, -(it.get(1) << it.get(2)) - 1)
        });
        rows.add(&format!("MOVK{kind}i"), &format!("{r}= @0 u16 {shifts}"), |it| {
            let kept = -(AbstractValue::from(0xffff) << it.get(3)) - 1;
            it.set(0, it.get(1) & kept | it.get(2) << it.get(3));
        });
        rows.add(&format!("ORR{kind}ri"), &format!("{r}= {r} {patterns}"), |it| {
            let bits = bit_pattern(it.inst.immediate(2));
            if is_swift_mark(it, bits) { it.copy(0, 1) } else { it.set(0, it.get(1) | bits) }
        });
        rows.add(&format!("ORR{kind}rr"), &format!("{r}= {r} {r}"), |it| {
            match it.get(1).constant() {
                Some(0) => it.copy(0, 2),
                _ => it.set(0, it.get(1) | it.get(2)),
            }
        });
        // The shifts to the left come first among those that the last operand encodes.
        rows.add(&format!("ORR{kind}rs"), &format!("{r}= {r} {r} 0..31|u8"), |it| {
            match (it.get(1).constant(), it.inst.immediate(3)) {
                (Some(0), Some(0)) => it.copy(0, 2),
                _ => it.set(0, it.get(1) | it.get(2) << it.get(3)),
            }
        });
    }
}

fn access(it: &mut Execution, loads: bool, at: usize, extent: Extent) {
    if loads { it.load(at, extent) } else { it.store(at, extent) }
}

const DIRECTIONS: [(&str, bool, &str); 2] = [("LD", true, "="), ("ST", false, "")];

fn singles(rows: &mut Rows) {
    const WHOLE: [(&str, i64); 7] =
        [("B", 1), ("H", 2), ("S", 4), ("D", 8), ("Q", 16), ("W", 4), ("X", 8)];
    const NARROW: [(&str, &str, i64); 2] = [("BB", "W", 1), ("HH", "W", 2)];
    const SIGNED: [(&str, &str, i64); 5] =
        [("SBW", "W", 1), ("SBX", "X", 1), ("SHW", "W", 2), ("SHX", "X", 2), ("SW", "X", 4)];
    for (verb, loads, written) in DIRECTIONS {
        let signed = SIGNED.into_iter().filter(|_| loads);
        for (form, kind, size) in
            WHOLE.map(|(it, size)| (it, it, size)).into_iter().chain(NARROW).chain(signed)
        {
            let (data, scaled) = (kind.to_lowercase() + written, format!("{verb}R{form}ui"));
            rows.add(&scaled, &format!("{data} [*x u12]"), move |it| {
                access(it, loads, 0, bytes(it.get(1) + it.get(2) * size, size));
            });
            let unscaled =
                rows.add(&format!("{verb}UR{form}i"), &format!("{data} [*x s9]"), move |it| {
                    access(it, loads, 0, bytes(it.get(1) + it.get(2), size));
                });
            unscaled.like(&scaled);
            for (when, is_early) in [("pre", 1), ("post", 0)].into_iter().filter(|_| size >= 8) {
                rows.add(
                    &format!("{verb}R{form}{when}"),
                    &format!("@2= {data} *x s9"),
                    move |it| {
                        access(it, loads, 1, bytes(it.get(2) + it.get(3) * is_early, size));
                        it.set(0, it.get(2) + it.get(3));
                    },
                );
            }
        }
    }
    rows.add("PRFMui", "0..5|u5 [*x u12]", |it| it.read(bytes(it.get(1) + it.get(2) * 8, 0)));
    rows.add("PRFUMi", "0..5|u5 [*x s9]", |it| it.read(bytes(it.get(1) + it.get(2), 0)))
        .like("PRFMui");
}

fn pairs(rows: &mut Rows) {
    for (verb, loads, written) in DIRECTIONS {
        for (kind, size) in [("W", 4), ("X", 8), ("S", 4), ("D", 8), ("Q", 16)] {
            let data = kind.to_lowercase() + written;
            let both = move |it: &mut Execution, first: usize, address: AbstractValue| {
                access(it, loads, first, bytes(address, size));
                access(it, loads, first + 1, bytes(address + size, size));
            };
            for hint in ["", "N"] {
                rows.add(
                    &format!("{verb}{hint}P{kind}i"),
                    &format!("{data} {data} [*x s7]"),
                    move |it| {
                        both(it, 0, it.get(2) + it.get(3) * size);
                    },
                );
            }
            for (when, is_early) in [("pre", 1), ("post", 0)].into_iter().filter(|_| size >= 8) {
                rows.add(
                    &format!("{verb}P{kind}{when}"),
                    &format!("@3= {data} {data} *x s7"),
                    move |it| {
                        both(it, 1, it.get(3) + it.get(4) * (size * is_early));
                        it.set(0, it.get(3) + it.get(4) * size);
                    },
                );
            }
        }
    }
}

fn scalable(rows: &mut Rows) {
    const ELEMENTS: [(&str, &str, i64); 4] =
        [("B", "B", 1), ("H", "H", 2), ("W", "S", 4), ("D", "D", 8)];
    /// `count` units of memory, from the base at `at` and the number of units that follows it.
    fn extent(it: &Execution, at: usize, unit: i64, count: i64) -> Extent {
        let address = it.get(at) + it.get(at + 1) * Sum::scalable(unit);
        Extent { address, size: Sum::scalable(unit * count) }
    }
    for (verb, loads, written) in DIRECTIONS {
        let touch = move |it: &mut Execution, extent| {
            if loads { it.read(extent) } else { it.overwrite(extent) }
        };
        for (kind, unit) in [("Z", VECTOR), ("P", PREDICATE)] {
            let signature = format!("{}{written} [*x s9]", kind.to_lowercase());
            rows.add(&format!("{verb}R_{kind}XI"), &signature, move |it| {
                access(it, loads, 0, extent(it, 1, unit, 1));
            });
        }
        for count in 2..=4 {
            let signature = format!("z{count}{written} [*x -256..{}]", 256 - count);
            rows.add(&format!("{verb}R_{}XI", "Z".repeat(count as usize)), &signature, move |it| {
                let first = extent(it, 1, VECTOR, 1);
                for index in 0..count {
                    let address = first.address + Sum::scalable(VECTOR * index);
                    it.access(
                        loads,
                        it.part(0, &format!("zsub{index}")),
                        Extent { address, ..first },
                    );
                }
            });
        }
        let mut predicated = |name: String, tuple: &str, unit: i64| {
            let signature = format!("z{tuple}{written} p [*x s4]");
            rows.add(&name, &signature, move |it| touch(it, extent(it, 2, unit, 1)));
        };
        for (memory, _, size) in ELEMENTS {
            predicated(format!("{verb}1{memory}_IMM"), "", VECTOR);
            predicated(format!("{verb}NT1{memory}_ZRI"), "", VECTOR);
            for count in 2..=4 {
                predicated(
                    format!("{verb}{count}{memory}_IMM"),
                    &count.to_string(),
                    VECTOR * count,
                );
            }
            for (_, lane, wider) in ELEMENTS.into_iter().filter(|it| it.2 > size) {
                for sign in ["", "S"].into_iter().take(1 + usize::from(loads)) {
                    predicated(
                        format!("{verb}1{sign}{memory}_{lane}_IMM"),
                        "",
                        VECTOR * size / wider,
                    );
                }
            }
        }
    }
    for (verb, loads, written) in DIRECTIONS {
        rows.add(&format!("{verb}R_PPXI"), &format!("p2{written} [*x -256..254]"), move |it| {
            for index in 0..2 {
                let first = extent(it, 1, PREDICATE, 1);
                let address = first.address + Sum::scalable(PREDICATE * index);
                it.access(loads, it.part(0, &format!("psub{index}")), Extent { address, ..first });
            }
        });
    }
    for (memory, _, size) in ELEMENTS {
        let mut repeated = |name: String, range: &str, size: i64| {
            let signature = format!("z= p [*x {range}]");
            rows.add(&name, &signature, move |it| {
                it.read(bytes(it.get(2) + it.get(3) * size, size))
            });
        };
        repeated(format!("LD1R{memory}_IMM"), "u6", size);
        repeated(format!("LD1RQ_{memory}_IMM"), "s4", 16);
        for (_, lane, _) in ELEMENTS.into_iter().filter(|it| it.2 > size) {
            repeated(format!("LD1R{memory}_{lane}_IMM"), "u6", size);
            let lane = if memory == "W" { String::new() } else { format!("_{lane}") };
            repeated(format!("LD1RS{memory}{lane}_IMM"), "u6", size);
        }
    }
}
