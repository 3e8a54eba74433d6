//! x86-64 and i386. The kinds of register are `r32`, `r64`, `xmm`, `ymm`, `zmm` and `k`.

use super::{Abi, Addressing, Exit, Rows, Table};
use crate::llvm::facts::{
    Attributes, CallingConvention, Convention, Function, Inst, Literal, Machine, Reg, Traits,
};
use crate::llvm::frame::effect::{Effect, Execution, bytes};
use crate::llvm::frame::value::AbstractValue;

const RED_ZONE: i64 = 128;
const EQUAL: i64 = 4;
const NOT_EQUAL: i64 = 5;

pub(super) fn table() -> Table {
    let mut rows = Rows::default();
    for width in [32, 64] {
        stack(&mut rows, width);
        arithmetic(&mut rows, width);
    }
    memory(&mut rows);
    control(&mut rows);
    Table { rows, abi, addressing, at_exit, left_to_expansion, zero_extends: true }
}

fn abi(machine: &Machine, convention: &Convention) -> Result<Abi, &'static str> {
    let (word, is_windows) =
        (if &*machine.name == "i386" { 4 } else { 8 }, convention.has(Attributes::WINDOWS));
    let has_red_zone = match convention.calling {
        CallingConvention::X86_INTERRUPT => return Err("the processor lays out a handler's frame"),
        CallingConvention::WIN64 => false,
        calling => word == 8 && (calling == CallingConvention::X86_64_SYSV || !is_windows),
    };
    Ok(Abi {
        return_address: word,
        first_argument: word,
        unwinder_pops: true,
        red_zone: if has_red_zone { RED_ZONE } else { 0 },
        entry_alignment: convention.has(Attributes::REALIGNS).then_some(word),
        ..Abi::default()
    })
}

/// An address is a base, a scale, an index, a displacement and a segment. A frame changes two of them.
fn addressing<'a>(it: &Execution<'a>, base: usize, _: &Inst) -> Option<Addressing<'a>> {
    it.inst.immediate(base + 1)?;
    Addressing::displaced(it, base, base + 3, 32)
}

/// A tail call that needs more room for arguments than the function was given moves the return
/// address down. The room for the greatest such move is still there at each tail call.
fn at_exit(exit: &Exit) -> Option<i64> {
    let name = &*exit.inst.opcode.name;
    if !name.starts_with("TCRETURN") {
        return (name.starts_with("RET")
            || name.starts_with("TAILJMP")
            || name.starts_with("PATCHABLE"))
        .then_some(0);
    }
    let may_move =
        exit.convention.pops_arguments() || exit.convention.has(Attributes::GUARANTEES_TAIL_CALLS);
    let code = exit.function.code(exit.snapshot).take_while(|_| may_move);
    Some(code.filter_map(|it| return_address_move(it.1)).min().unwrap_or(0).min(0))
}

fn return_address_move(inst: &Inst) -> Option<i64> {
    let form = inst.opcode.name.strip_prefix("TCRETURN")?;
    inst.immediate(if form.contains("mi") { 5 } else { 1 })
}

fn left_to_expansion(exit: &Exit) -> i64 {
    match return_address_move(exit.inst) {
        Some(distance) => distance - at_exit(exit).unwrap_or(0),
        None => {
            exit.inst.immediate(0).filter(|_| exit.inst.opcode.name.contains("RET")).unwrap_or(0)
        }
    }
}

fn address(it: &Execution, at: usize) -> AbstractValue {
    match it.inst.literal(at + 4) {
        Some(Literal::NoRegister) => it.get(at) + it.get(at + 2) * it.get(at + 1) + it.get(at + 3),
        _ => AbstractValue::Unknown,
    }
}

fn stack(rows: &mut Rows, width: i64) {
    let (word, r) = (width / 8, format!("r{width}"));
    let push = move |it: &mut Execution| {
        it.store(0, bytes(it.sp() - word, word));
        it.set_sp(it.sp() - word);
    };
    let pop = move |it: &mut Execution| {
        it.set_sp(it.sp() + word);
        it.load(0, bytes(it.sp(), word));
    };
    let push_other = move |it: &mut Execution| {
        it.overwrite(bytes(it.sp() - word, word));
        it.set_sp(it.sp() - word);
    };
    rows.add(&format!("PUSH{width}r"), &r, push);
    rows.add(&format!("POP{width}r"), &format!("{r}="), pop);
    rows.add(&format!("PUSH{width}i8"), "s8", push_other);
    rows.add(if width == 32 { "PUSH32i" } else { "PUSH64i32" }, "s32|u32", push_other);
    rows.add(&format!("PUSHF{width}"), "", push_other);
    rows.add(&format!("POPF{width}"), "?", move |it| {
        it.read(bytes(it.sp(), word));
        it.set_sp(it.sp() + word);
    });
    rows.add(&format!("PUSH{width}rmm"), &format!("*{r} 1 _ s8|s32 _"), move |it| {
        it.read(bytes(address(it, 0), word));
        push_other(it);
    });
    rows.add(if width == 32 { "LEAVE" } else { "LEAVE64" }, "", move |it| {
        let base = it.named(if width == 32 { "ebp" } else { "rbp" });
        it.add(base.map(|reg| Effect::Load(reg, bytes(it.value_of(base), word))));
        it.set_sp(it.value_of(base) + word);
    });
    // Where the pointer to the arguments is made, before the stack is realigned.
    rows.add(&format!("PLEA{width}r"), "?", move |it| it.set(0, it.sp() + word));
    if width == 32 {
        rows.add("PUSHi32", "?", push_other);
        return;
    }
    rows.add("PUSHP64r", "r64", push);
    rows.add("POPP64r", "r64=", pop);
    for hint in ["", "P"] {
        rows.add(&format!("PUSH2{hint}"), "r64 r64", |it| {
            it.store(0, bytes(it.sp() - 8, 8));
            it.store(1, bytes(it.sp() - 16, 8));
            it.set_sp(it.sp() - 16);
            it.add(Some(Effect::Aligned(it.sp(), 16)));
        });
        rows.add(&format!("POP2{hint}"), "r64= r64=", |it| {
            it.load(0, bytes(it.sp(), 8));
            it.load(1, bytes(it.sp() + 8, 8));
            it.set_sp(it.sp() + 16);
            it.add(Some(Effect::Aligned(it.sp(), 16)));
        });
    }
}

fn arithmetic(rows: &mut Rows, width: i64) {
    type Operator = fn(AbstractValue, AbstractValue) -> AbstractValue;
    const OPERATORS: [(&str, Operator); 3] =
        [("ADD", |a, b| a + b), ("SUB", |a, b| a - b), ("AND", |a, b| a & b)];
    let r = format!("r{width}");
    let long = if width == 32 { ("ri", "s32|u32") } else { ("ri32", "s32") };
    for (name, operator) in OPERATORS {
        for (form, last) in [("rr", &*r), ("ri8", "s8"), long] {
            let signature = format!("{r}= @0 {last}");
            rows.add(&format!("{name}{width}{form}"), &signature, move |it| {
                it.set(0, operator(it.get(1), it.get(2).wrapped(width as u32)));
            });
        }
    }
    rows.add(&format!("CMP{width}rr"), &format!("{r} {r}"), |it| it.compare(it.get(0), it.get(1)));
    rows.add(&format!("MOV{width}rr"), &format!("{r}= {r}"), |it| it.copy(0, 1));
    let any = if width == 32 { "s32|u32" } else { "s64" };
    rows.add(&format!("MOV{width}ri"), &format!("{r}= {any}"), |it| it.copy(0, 1));
    rows.add(&format!("XOR{width}rr"), &format!("{r}= @0 @0"), |it| {
        it.set(0, if it.reg(1) == it.reg(2) { 0.into() } else { AbstractValue::Unknown });
    });
    let lea = |it: &mut Execution| it.set(0, address(it, 1));
    if width == 32 {
        rows.add("LEA32r", "r32= r32 1|2|4|8 r32 s32|u32 _", lea);
        rows.add("MOV32r0", "r32=", |it| it.set(0, 0.into()));
        return;
    }
    rows.add("LEA64r", "r64= r64 1|2|4|8 r64 s32 _", lea);
    rows.add("LEA64_32r", "r32= r64 1|2|4|8 r64 s32 _", lea);
    rows.add("MOV64ri32", "r64= s32", |it| it.copy(0, 1));
    rows.add("MOV32ri64", "r64= u32", |it| it.copy(0, 1));
}

fn memory(rows: &mut Rows) {
    let mut moves = |[load, store]: [&str; 2], kind: &str, size: i64| {
        let alignment = if load.contains("MOVAPS") { size } else { 1 };
        let base = if kind == "r32" { "*r32" } else { "*r64" };
        rows.add(load, &format!("{kind}= {base} 1 _ s32 _"), move |it| {
            it.load(0, bytes(address(it, 1), size));
            it.add(Some(Effect::Aligned(address(it, 1), alignment)));
        });
        rows.add(store, &format!("{base} 1 _ s32 _ {kind}"), move |it| {
            it.store(5, bytes(address(it, 0), size));
            it.add(Some(Effect::Aligned(address(it, 0), alignment)));
        });
    };
    moves(["MOV32rm", "MOV32mr"], "r32", 4);
    moves(["MOV64rm", "MOV64mr"], "r64", 8);
    moves(["KMOVWkm", "KMOVWmk"], "k", 2);
    moves(["KMOVQkm", "KMOVQmk"], "k", 8);
    for (prefix, suffix, kind, size) in [
        ("", "", "xmm", 16),
        ("V", "", "xmm", 16),
        ("V", "Y", "ymm", 32),
        ("V", "Z128", "xmm", 16),
        ("V", "Z256", "ymm", 32),
        ("V", "Z", "zmm", 64),
    ] {
        for stem in ["MOVAPS", "MOVUPS"] {
            let [load, store] = ["rm", "mr"].map(|form| [prefix, stem, suffix, form].concat());
            moves([&load, &store], kind, size);
        }
    }
    rows.add("MOV32mi", "*r32 1 _ s32 _ s32", |it| it.overwrite(bytes(address(it, 0), 4)));
    rows.add("MOV64mi32", "*r64 1 _ s32 _ s32", |it| it.overwrite(bytes(address(it, 0), 8)));
    rows.add("XCHG64rm", "r64= @0 *r64 1 _ s32 _", |it| {
        it.load(0, bytes(address(it, 2), 8));
        it.store(1, bytes(address(it, 2), 8));
    });
    rows.inert(&["XORPSrr", "PXORrr"], "xmm= @0 @0");
    rows.inert(&["VXORPSrr", "VPXORrr", "VPXORDZ128rr"], "xmm= xmm xmm");
    rows.inert(&["VPXORYrr", "VPXORDZ256rr"], "ymm= ymm ymm");
    rows.inert(&["VPXORDZrr"], "zmm= zmm zmm");
    rows.inert(&["KXORWrr", "KXORQrr", "KXORWkk", "KXORQkk"], "k= k k");
    rows.inert(&["CLD"], "");
    rows.inert(&["ST_FPrr"], "?");
    rows.add("LD_F0", "?", |it| {
        if x87_pushes(it) + x87_results(it.function) > 8 {
            it.add(Some(Effect::Destroys("it overflows the x87 stack, which has the result")));
        }
    });
    // Swift marks the frame pointer that it saves by a bit which is clear in every address.
    for name in ["BTS64ri8", "BTR64ri8"] {
        rows.add(name, "?", |it| {
            it.require(it.inst.immediate(2) == Some(60));
            it.copy(0, 1);
        });
    }
    // A mask has only as many bits as the widest of these moves that the processor has.
    rows.copies(&["KMOVWkr", "KMOVDkr"], "k= r32");
    rows.copies(&["KMOVWrk", "KMOVDrk"], "r32= k");
    rows.copies(&["KMOVQkr"], "k= r64");
    rows.copies(&["KMOVQrk"], "r64= k");
}

/// How many such instructions stand in a row, to clear the x87 registers.
fn x87_pushes(it: &Execution) -> usize {
    let mut runs = it.function.insts.chunk_by(|a, b| a.opcode.name == b.opcode.name);
    runs.find(|run| run.iter().any(|inst| std::ptr::eq(inst, it.inst))).map_or(0, <[_]>::len)
}

/// A return names them only until they are put on the x87 stack.
fn x87_results(function: &Function) -> usize {
    let is_x87 = |reg: Reg| {
        matches!(
            &*function.machine[reg].name,
            "fp0" | "fp1" | "fp2" | "fp3" | "fp4" | "fp5" | "fp6"
        )
    };
    let returns = function.insts.iter().filter(|it| it.is(Traits::RETURN));
    returns
        .map(|it| it.accesses().filter(|it| it.1.physical().is_some_and(is_x87)).count())
        .max()
        .unwrap_or(0)
}

fn control(rows: &mut Rows) {
    rows.add("JMP_1", "bb", |it| it.branch(0, None));
    rows.add("JCC_1", "bb 4|5|0..15", |it| {
        let condition = it.inst.immediate(1).filter(|it| [EQUAL, NOT_EQUAL].contains(it));
        it.branch(0, condition.map(|it| it == EQUAL));
    });
    // The only call of a prologue is to the routine that probes as many bytes as the accumulator
    // says. That of 32-bit Windows also takes them, and no subtraction follows it.
    for name in ["CALLpcrel32", "CALL64pcrel32", "CALL64r"] {
        rows.add(name, "?", |it| {
            let is_accumulator =
                |&reg: &Reg| matches!(&*it.function.machine[reg].name, "eax" | "rax");
            let accumulator =
                it.inst.accesses().filter_map(|it| it.1.physical()).find(is_accumulator);
            let subtracts =
                it.next.is_some_and(|it| matches!(&*it.opcode.name, "SUB32rr" | "SUB64rr"));
            let size = it.value_of(accumulator);
            it.add(accumulator.map(|reg| {
                Effect::Set(reg, if subtracts { size } else { AbstractValue::Unknown })
            }));
            it.set_sp(if subtracts { it.sp() } else { it.sp() - size });
        });
    }
}
