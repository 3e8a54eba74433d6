//! The machines on which the rows are run, and the assembly that sets and reads their registers.

/// A register that the harness sets before an instruction, and reads after it.
pub(super) struct Root {
    /// As LLVM spells it.
    pub(super) name: String,
    pub(super) bits: usize,
    /// They use the address that `point` has made.
    pub(super) load: String,
    pub(super) store: String,
}

#[derive(Default)]
pub(super) struct Emulated {
    pub(super) flags: &'static str,
    pub(super) qemu: &'static str,
    pub(super) vscale: i64,
    /// Whether it has an opcode, as far as the kinds of its registers do not say.
    pub(super) lacks: Option<fn(&str) -> bool>,
    /// The first is the stack pointer.
    pub(super) roots: Vec<Root>,
    pub(super) kinds: Vec<(&'static str, Vec<String>)>,
    /// `{at}` is an address, and `{hi}` and `{lo}` are its halves.
    pub(super) point: &'static str,
    pub(super) jump: &'static str,
    /// Writes `{size}` bytes from `{at}` to standard output, and exits.
    pub(super) finish: &'static str,
    /// Every implicit operand that one of the opcodes has.
    pub(super) implicit: &'static str,
    /// The opcode that sets the flags for a branch.
    pub(super) compare: &'static str,
}

fn names(pattern: &str, members: &str) -> Vec<String> {
    members.split(' ').map(|it| pattern.replace('#', it)).collect()
}

/// In each text, `#` stands for a member.
fn roots(name: &str, members: &str, bits: usize, [load, store]: [&str; 2]) -> Vec<Root> {
    let root = |it| {
        let [name, load, store] = [name, load, store].map(|text| text.replace('#', it));
        Root { name, bits, load, store }
    };
    members.split(' ').map(root).collect()
}

fn all<const N: usize>(groups: [Vec<Root>; N]) -> Vec<Root> {
    groups.into_iter().flatten().collect()
}

/// A row runs on the first that has its opcode.
pub(super) fn of(table: &str) -> Vec<Emulated> {
    match table {
        "x86" => x86().into(),
        "aarch64" => vec![aarch64()],
        "riscv" => riscv().into(),
        "arm" => arm().into(),
        "powerpc" => powerpc().into(),
        _ => vec![systemz()],
    }
}

fn x86() -> [Emulated; 2] {
    let (general, moves) = ("ax bx cx dx si", ["mov {at}, %#", "mov %#, {at}"]);
    let narrow = Emulated {
        flags: "-mtriple=i386-linux",
        qemu: "qemu-i386",
        lacks: Some(|name| name.contains("64")),
        roots: roots("#", "esp ebp eax ebx ecx edx esi", 32, moves),
        kinds: vec![("r32", names("e#", general))],
        jump: "jmp",
        finish: "mov $4, %eax; mov $1, %ebx; mov ${at}, %ecx; mov ${size}, %edx; int $128; mov $1, %eax; mov $0, %ebx; int $128",
        implicit: "esp ebp eflags df",
        compare: "CMP32rr",
        ..Emulated::default()
    };
    let wide = Emulated {
        flags: "-mtriple=x86_64-linux -mattr=+avx2",
        qemu: "qemu-x86_64 -cpu max",
        // qemu has neither AVX-512 nor APX.
        lacks: Some(|name| {
            name.contains('Z')
                || ["PUSHP", "POPP", "PUSH2", "POP2"].iter().any(|it| name.starts_with(it))
        }),
        roots: all([
            roots("#", "rsp rbp rax rbx rcx rdx rsi", 64, moves),
            roots("ymm#", "1 2 3", 256, ["vmovups {at}, %ymm#", "vmovups %ymm#, {at}"]),
        ]),
        kinds: vec![
            ("r32", names("e#", general)),
            ("r64", names("r#", general)),
            ("xmm", names("xmm#", "1 2 3")),
            ("ymm", names("ymm#", "1 2 3")),
        ],
        finish: "mov $1, %eax; mov $1, %edi; mov ${at}, %esi; mov ${size}, %edx; syscall; mov $60, %eax; mov $0, %edi; syscall",
        implicit: "rsp rbp eflags df",
        ..Emulated { jump: "jmp", ..Emulated::default() }
    };
    [narrow, wide]
}

fn aarch64() -> Emulated {
    let (general, vectors) = ("1 2 3 4 5", "8 9 10 11");
    let views = ["b", "h", "s", "d", "q", "z"].map(|it| (it, names(&format!("{it}#"), vectors)));
    let others = [
        ("x", names("x#", general)),
        ("w", names("w#", general)),
        ("p", names("p#", "1 2")),
        ("p2", names("#", "p1_p2")),
        ("z2", names("#", "z8_z9 z10_z11")),
        ("z3", names("#", "z9_z10_z11")),
        ("z4", names("#", "z8_z9_z10_z11")),
    ];
    Emulated {
        flags: "-mtriple=aarch64-linux -mattr=+sve,+fullfp16",
        qemu: "qemu-aarch64 -cpu max,sve-default-vector-length=32",
        vscale: 2,
        roots: all([
            roots("#", "sp", 64, ["ldr x16, [x17]\nmov sp, x16", "mov x16, sp\nstr x16, [x17]"]),
            roots("x#", general, 64, ["ldr x#, [x17]", "str x#, [x17]"]),
            roots("z#", vectors, 256, ["ldr z#, [x17]", "str z#, [x17]"]),
            roots("p#", "1 2", 32, ["ldr p#, [x17]", "str p#, [x17]"]),
        ]),
        kinds: views.into_iter().chain(others).collect(),
        point: "movz x17, {hi}, lsl 16\nmovk x17, {lo}",
        jump: "b",
        finish: "mov x0, 1; ldr x1, ={at}; ldr x2, ={size}; mov x8, 64; svc 0; mov x0, 0; mov x8, 93; svc 0",
        implicit: "nzcv vg",
        compare: "SUBSXrx64",
        ..Emulated::default()
    }
}

fn riscv() -> [Emulated; 2] {
    let (general, floats) = ("10 11 12 13 14", "8 9 10");
    let vectors = "8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23";
    let common = || Emulated {
        point: "li t6, {at}",
        jump: "j",
        finish: "li a0, 1; li a1, {at}; li a2, {size}; li a7, 64; ecall; li a0, 0; li a7, 93; ecall",
        ..Emulated::default()
    };
    let wide = Emulated {
        flags: "-mtriple=riscv64-linux -mattr=+m,+d,+v,+zfh,+zba,+zbs",
        qemu: "qemu-riscv64 -cpu rv64,v=true,vlen=128,vext_spec=v1.0,Zfh=true",
        vscale: 2,
        roots: all([
            roots("x#", &format!("2 {general}"), 64, ["ld x#, 0(t6)", "sd x#, 0(t6)"]),
            roots("f#_d", floats, 64, ["fld f#, 0(t6)", "fsd f#, 0(t6)"]),
            roots(
                "v#",
                vectors,
                128,
                ["vsetvli t5, x0, e8, m1, ta, ma\nvl1re8.v v#, (t6)", "vs1r.v v#, (t6)"],
            ),
        ]),
        kinds: vec![
            ("x", names("x#", general)),
            ("f16", names("f#_h", floats)),
            ("f32", names("f#_f", floats)),
            ("f64", names("f#_d", floats)),
            ("v1", names("v#", "8 9 10")),
            ("v2", names("v#m2", "8 10 12")),
            ("v4", names("v#m4", "8 12 16")),
            ("v8", names("v#m8", "8 16")),
        ],
        implicit: "vtype",
        ..common()
    };
    let narrow = Emulated {
        flags: "-mtriple=riscv32-linux -mattr=+zdinx",
        qemu: "qemu-riscv32",
        roots: roots("x#", &format!("2 {general}"), 32, ["lw x#, 0(t6)", "sw x#, 0(t6)"]),
        kinds: vec![("x", names("x#", "14")), ("pair", names("#", "x10_x11 x12_x13"))],
        ..common()
    };
    [wide, narrow]
}

fn arm() -> [Emulated; 2] {
    let machine = |flags, lacks| Emulated {
        flags,
        qemu: "qemu-arm",
        lacks: Some(lacks),
        roots: all([
            roots("#", "sp r1 r2 r3 r4 r5 r6", 32, ["ldr #, [r12]", "str #, [r12]"]),
            roots("d#", "8 9 10 11", 64, ["vldr d#, [r12]", "vstr d#, [r12]"]),
        ]),
        kinds: vec![
            ("r", names("r#", "1 2 3 4 5 6")),
            ("lo", names("r#", "1 2 3 4 5 6")),
            ("sp", names("#", "sp sp")),
            ("cpsr", names("#", "cpsr")),
            ("s", names("s#", "16 17 19")),
            ("d", names("d#", "8 9 10")),
            ("d8", names("d#", "8")),
            ("d9", names("d#", "9")),
            ("q", names("q#", "4 5")),
        ],
        point: "movw r12, {lo}\nmovt r12, {hi}",
        jump: "b",
        finish: "mov r0, 1; ldr r1, ={at}; ldr r2, ={size}; mov r7, 4; svc 0; mov r0, 0; mov r7, 1; svc 0; .ltorg",
        implicit: "sp cpsr",
        ..Emulated::default()
    };
    [
        machine("-mtriple=armv7-linux-gnueabihf", |it| it.starts_with('t')),
        machine("-mtriple=thumbv7-linux-gnueabihf", |_| false),
    ]
}

fn powerpc() -> [Emulated; 2] {
    let general = "14 15 16 17";
    let fields = || {
        let bits = ["2", "3", "4"]
            .into_iter()
            .flat_map(|field| ["lt", "gt", "eq", "un"].map(|bit| (field, bit)));
        let root = |(number, (field, bit))| Root {
            name: format!("cr{field}{bit}"),
            bits: 1,
            load: format!("lbz 12, 0(11)\nandi. 12, 12, 1\ncrmove {number}, 1"),
            store: format!("li 12, 0\nbc 4, {number}, .+8\nli 12, 1\nstb 12, 0(11)"),
        };
        (8..).zip(bits).map(root).collect()
    };
    let common = || Emulated {
        point: "lis 11, {hi}\nori 11, 11, {lo}",
        jump: "b",
        finish: "li 3, 1; lis 4, {at}@h; lis 5, {size}@h; ori 5, 5, {size}@l; li 0, 4; sc; li 3, 0; li 0, 1; sc",
        ..Emulated::default()
    };
    let conditions = [("cr", names("cr#", "2 3 4")), ("crbit", names("cr#", "2lt 3eq 4un"))];
    let narrow = Emulated {
        flags: "-mtriple=powerpc-linux -mcpu=pwr6",
        qemu: "qemu-ppc",
        lacks: Some(|name| name.ends_with('8')),
        roots: all([
            roots("r#", &format!("1 {general}"), 32, ["lwz #, 0(11)", "stw #, 0(11)"]),
            roots("#", "lr", 32, ["lwz 12, 0(11)\nmtlr 12", "mflr 12\nstw 12, 0(11)"]),
            roots("#", "ctr", 32, ["lwz 12, 0(11)\nmtctr 12", "mfctr 12\nstw 12, 0(11)"]),
            fields(),
        ]),
        kinds: [("r", names("r#", general))].into_iter().chain(conditions.clone()).collect(),
        implicit: "lr ctr carry",
        ..common()
    };
    let wide = Emulated {
        flags: "-mtriple=powerpc64-linux-musl -mcpu=pwr9",
        qemu: "qemu-ppc64 -cpu power9",
        roots: all([
            roots("x#", &format!("1 {general}"), 64, ["ld #, 0(11)", "std #, 0(11)"]),
            roots("#", "lr8", 64, ["ld 12, 0(11)\nmtlr 12", "mflr 12\nstd 12, 0(11)"]),
            roots("#", "ctr8", 64, ["ld 12, 0(11)\nmtctr 12", "mfctr 12\nstd 12, 0(11)"]),
            roots("f#", "14 15", 64, ["lfd #, 0(11)", "stfd #, 0(11)"]),
            roots("v#", "2 3", 128, ["lvx #, 0, 11", "stvx #, 0, 11"]),
            fields(),
        ]),
        kinds: [
            ("x", names("x#", general)),
            ("f", names("f#", "14 15")),
            ("v", names("v#", "2 3")),
        ]
        .into_iter()
        .chain(conditions)
        .collect(),
        implicit: "lr8 ctr8 carry rm",
        ..common()
    };
    [narrow, wide]
}

fn systemz() -> Emulated {
    let general = "6 7 8 9 10 11";
    Emulated {
        flags: "-mtriple=s390x-linux -mcpu=z13",
        qemu: "qemu-s390x",
        roots: all([
            roots("r#d", &format!("15 {general} 12 13"), 64, ["lg %r#, 0(%r1)", "stg %r#, 0(%r1)"]),
            roots("f#d", "8 9 10 11", 64, ["ld %f#, 0(%r1)", "std %f#, 0(%r1)"]),
            roots("f#s", "1 2", 32, ["le %f#, 0(%r1)", "ste %f#, 0(%r1)"]),
            roots("v#", "20 21", 128, ["vl %v#, 0(%r1)", "vst %v#, 0(%r1)"]),
        ]),
        kinds: vec![
            ("r", names("r#d", general)),
            ("rl", names("r#l", general)),
            ("rq", names("r#q", "12")),
            ("f", names("f#d", "8 9 10")),
            ("fs", names("f#s", "1 2")),
            ("fq", names("f#q", "8 9")),
            ("v", names("v#", "20 21")),
        ],
        point: "llilf %r1, {at}",
        jump: "jg",
        finish: "lghi %r2, 1; llilf %r3, {at}; llilf %r4, {size}; svc 4; lghi %r2, 0; svc 1",
        implicit: "cc",
        compare: "CLGR",
        ..Emulated::default()
    }
}
