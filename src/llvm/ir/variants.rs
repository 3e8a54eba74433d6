//! The processors and ABIs for which a case may be compiled, and what a function may ask of each.
//!
//! Invariant: no list has a frame pointer or a register that the ABI reserves. Only i386's has the stack
//! pointer, which old inline assembly often names as a clobber.

pub(super) struct Variant {
    /// The built-in target whose names for registers it knows. Empty if there is none.
    pub(super) family: &'static str,
    pub(super) triple: &'static str,
    pub(super) features: &'static str,
    /// For llc, where a function's attributes cannot choose the processor.
    pub(super) flags: &'static str,
    /// The type of a pointer to a function.
    pub(super) code_pointer: &'static str,
    /// The bits of a general register.
    pub(super) word: u32,
    /// The constraint for a `double`.
    pub(super) float: &'static str,
    /// The following are lists, with a space or a comma between their members.
    pub(super) general: &'static str,
    pub(super) others: &'static str,
    pub(super) conventions: &'static str,
    pub(super) attributes: &'static str,
    /// Types that take a pair, a tuple, or a slot of an unusual size.
    pub(super) wide: &'static str,
}

impl Variant {
    pub(super) fn has_frame_address(&self) -> bool {
        !["m68k", "avr"].iter().any(|it| self.triple.starts_with(it))
    }

    pub(super) fn has_builtin_setjmp(&self) -> bool {
        ["x86_64", "i686", "powerpc"].iter().any(|it| self.triple.starts_with(it))
    }
}

/// Those that any target takes.
pub(super) const ATTRIBUTES: &str = r#"nounwind nounwind optsize minsize noredzone "frame-pointer"="all" "frame-pointer"="non-leaf" "stackrealign" uwtable sspreq"#;

const X86_64: Variant = Variant {
    family: "x86_64",
    triple: "x86_64-unknown-linux-gnu",
    features: "+avx2",
    flags: "",
    code_pointer: "ptr",
    word: 64,
    float: "x",
    general: "rax rbx rcx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15",
    others: "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15 flags",
    conventions: "fastcc tailcc swifttailcc coldcc preserve_mostcc preserve_allcc swiftcc win64cc x86_regcallcc cxx_fast_tlscc intel_ocl_bicc",
    attributes: r#""probe-stack"="inline-asm" "probe-stack"="inline-asm" "probe-stack"="probe" "zero-call-used-regs"="all" "zero-call-used-regs"="used-gpr" "no_caller_saved_registers" alignstack=64"#,
    wide: "i128,<8 x i32>,<32 x i32>,fp128",
};

const AARCH64: Variant = Variant {
    family: "aarch64",
    triple: "aarch64-unknown-linux-gnu",
    features: "+neon",
    word: 64,
    float: "w",
    general: "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28",
    others: "lr v0 v1 v2 v3 v4 v5 v6 v7 v8 v9 v10 v11 v12 v13 v14 v15 v16 v17 v18 v19 v20 v21 v22 v23 v24 v25 v26 v27 v28 v29 v30 v31 cc",
    conventions: "fastcc tailcc swifttailcc preserve_mostcc preserve_allcc swiftcc aarch64_vector_pcs cxx_fast_tlscc",
    attributes: r#""probe-stack"="inline-asm" "probe-stack"="inline-asm" "zero-call-used-regs"="all" "zero-call-used-regs"="used-gpr" "sign-return-address"="all" "branch-target-enforcement" alignstack=64"#,
    wide: "i128,<16 x i32>,fp128",
    ..X86_64
};

const RISCV64: Variant = Variant {
    family: "riscv64",
    triple: "riscv64-unknown-linux-gnu",
    features: "+m,+f,+d,+c",
    word: 64,
    float: "f",
    general: "x5 x6 x7 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30 x31",
    others: "x1 f0 f1 f8 f9 f10 f11 f18 f19 f20 f21 f22 f23 f24 f25 f26 f27",
    conventions: "fastcc fastcc",
    attributes: r#""probe-stack"="inline-asm" "probe-stack"="inline-asm" alignstack=64"#,
    wide: "i128,fp128",
    ..X86_64
};

const ARM: Variant = Variant {
    family: "",
    triple: "armv7-unknown-linux-gnueabihf",
    features: "+neon",
    word: 32,
    float: "w",
    general: "r0 r1 r2 r3 r4 r5 r6 r8 r9 r10 r12",
    others: "lr d0 d1 d7 d8 d9 d10 d11 d12 d13 d14 d15 cc",
    conventions: "fastcc tailcc swifttailcc swiftcc arm_aapcscc",
    attributes: "alignstack=32",
    wide: "i64,<16 x i32>,<4 x i32>",
    ..X86_64
};

const THUMB1: Variant = Variant {
    triple: "thumbv6m-none-eabi",
    features: "",
    float: "",
    general: "r0 r1 r2 r3 r4 r5 r6",
    others: "r8 r9 r10 r12 lr cc",
    conventions: "fastcc",
    wide: "i64",
    ..ARM
};

const POWERPC64: Variant = Variant {
    family: "",
    triple: "powerpc64le-unknown-linux-gnu",
    features: "+power8-vector",
    word: 64,
    float: "f",
    general: "r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r14 r15 r16 r17 r18 r19 r20 r21 r22 r23 r24 r25 r26 r27 r28 r29 r30",
    others: "r0 f1 f14 f15 f31 v2 v20 v31 cr0 cr2 cr3 cr4",
    conventions: "fastcc coldcc",
    attributes: r#""probe-stack"="inline-asm" alignstack=64"#,
    wide: "i128,<4 x i32>,ppc_fp128",
    ..X86_64
};

const I686: Variant = Variant {
    family: "",
    triple: "i686-unknown-linux-gnu",
    features: "+sse2",
    word: 32,
    general: "eax ebx ecx edx esi edi",
    others: "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 flags esp",
    conventions: "fastcc tailcc x86_stdcallcc x86_fastcallcc x86_thiscallcc x86_regcallcc",
    wide: "i64,<4 x i32>,<16 x i32>",
    ..X86_64
};

const RISCV32: Variant = Variant {
    family: "",
    triple: "riscv32-unknown-linux-gnu",
    word: 32,
    wide: "i64,fp128",
    ..RISCV64
};

/// The first of a family is the one for a case that names no variant.
pub(super) const VARIANTS: [Variant; 32] = [
    X86_64,
    AARCH64,
    RISCV64,
    Variant {
        features: "+avx512f,+avx512bw,+avx512vl",
        wide: "<16 x i32>,<64 x i32>,x86_fp80",
        ..X86_64
    },
    Variant {
        triple: "x86_64-w64-windows-gnu",
        attributes: r#""zero-call-used-regs"="all" alignstack=64"#,
        ..X86_64
    },
    I686,
    Variant {
        features: "+sve",
        conventions: "fastcc tailcc aarch64_sve_vector_pcs aarch64_sve_vector_pcs preserve_allcc",
        wide: "<vscale x 4 x i32>,<vscale x 16 x i32>,<vscale x 16 x i1>",
        ..AARCH64
    },
    Variant { triple: "arm64-apple-macosx", ..AARCH64 },
    Variant {
        triple: "aarch64-w64-windows-gnu",
        attributes: "alignstack=64",
        conventions: "fastcc preserve_mostcc preserve_allcc swiftcc aarch64_vector_pcs",
        ..AARCH64
    },
    Variant {
        features: "+m,+f,+d,+v,+zba",
        wide: "<vscale x 2 x i32>,<vscale x 16 x i32>,<vscale x 64 x i32>",
        ..RISCV64
    },
    RISCV32,
    ARM,
    Variant { triple: "thumbv7-unknown-linux-gnueabihf", ..ARM },
    THUMB1,
    POWERPC64,
    Variant {
        triple: "powerpc-unknown-linux-gnu",
        features: "+altivec",
        word: 32,
        wide: "i64,<4 x i32>",
        ..POWERPC64
    },
    Variant {
        family: "",
        triple: "s390x-unknown-linux-gnu",
        features: "+vector",
        word: 64,
        float: "f",
        general: "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r12 r13 r14",
        others: "f0 f2 f8 f9 f10 f15 cc",
        conventions: "fastcc swiftcc",
        attributes: r#""probe-stack"="inline-asm" "backchain" "packed-stack""#,
        wide: "i128,fp128,<4 x i32>",
        ..X86_64
    },
    Variant { features: "+avx2,+egpr,+push2pop2,+ppx", ..X86_64 },
    Variant { triple: "i686-w64-windows-gnu", attributes: "alignstack=64", ..I686 },
    Variant {
        features: "+neon,+v8.3a,+reserve-x18",
        attributes: r#"shadowcallstack "sign-return-address"="all" "sign-return-address"="non-leaf""#,
        ..AARCH64
    },
    Variant { features: "+m,+f,+d,+c,+save-restore", ..RISCV64 },
    Variant { features: "+m,+f,+d,+zca,+zcmp", ..RISCV32 },
    Variant { features: "+m,+f,+d,+v,+zca,+zcmp", wide: "<vscale x 2 x i32>,i128", ..RISCV64 },
    Variant { triple: "thumbv7-apple-ios", ..ARM },
    Variant {
        triple: "thumbv8.1m.main-none-eabihf",
        features: "+mve.fp,+fp64,+pacbti",
        attributes: r#"alignstack=32 "sign-return-address"="all""#,
        ..ARM
    },
    Variant { triple: "powerpc64-unknown-linux-gnu", ..POWERPC64 },
    Variant { features: "+power10-vector,+isa-v31-instructions,+prefix-instrs", ..POWERPC64 },
    Variant {
        family: "",
        triple: "avr",
        features: "",
        flags: "-mcpu=atmega328",
        code_pointer: "ptr addrspace(1)",
        word: 16,
        float: "",
        general: "r2 r4 r6 r8 r10 r12 r14 r16 r18 r20 r22 r24 r26 r30",
        others: "r3 r5 r7 r9 r11 r13 r15 r17 r19 r21 r23 r25 r27 r31",
        conventions: "ccc",
        attributes: "nounwind",
        wide: "i32,i64",
    },
    Variant {
        triple: "m68k-unknown-linux-gnu",
        features: "+isa-68020",
        float: "",
        general: "d0 d1 d2 d3 d4 d5 d6 d7",
        others: "a0 a1 a2 a3",
        conventions: "fastcc",
        attributes: "nounwind",
        wide: "i64",
        ..I686
    },
    Variant { features: "+execute-only", ..THUMB1 },
    Variant { features: "+avx2,+egpr,+ndd,+ccmp,+nf", ..X86_64 },
    Variant { flags: "-relocation-model=pic", ..I686 },
];
