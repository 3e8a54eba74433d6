//! Cranelift's four native targets, and their names for registers.

use regalloc2::{PReg, RegClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Isa {
    #[value(name = "x86_64", aliases = ["x86-64", "x64", "amd64"])]
    X86_64,
    #[value(alias = "arm64")]
    Aarch64,
    Riscv64,
    S390x,
}

const X86: &str = "rax rcx rdx rbx rsp rbp rsi rdi";
const RISCV: [&str; 2] = [
    "zero ra sp gp tp t0 t1 t2 fp s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6",
    "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 \
     fs10 fs11 ft8 ft9 ft10 ft11",
];

impl Isa {
    pub(crate) const ALL: [Self; 4] = [Self::X86_64, Self::Aarch64, Self::Riscv64, Self::S390x];

    pub(crate) fn name(self) -> &'static str {
        ["x86_64", "aarch64", "riscv64", "s390x"][self as usize]
    }

    /// The one that a triple is of.
    pub(crate) fn of_triple(triple: &str) -> Option<Self> {
        let is_of = |isa: &Self| triple.starts_with(isa.name());
        Self::ALL.into_iter().find(is_of).or(triple.starts_with("arm64").then_some(Self::Aarch64))
    }

    pub(super) fn register(self, reg: PReg) -> String {
        let (number, class) = (reg.hw_enc(), reg.class());
        let (own_names, prefix) = match (self, class) {
            (Self::X86_64, RegClass::Int) => (X86, "r"),
            (Self::X86_64, _) => ("", "xmm"),
            (Self::Aarch64, RegClass::Int) => ("", "x"),
            (Self::Riscv64, RegClass::Int | RegClass::Float) => (RISCV[class as usize], "?"),
            (Self::S390x, RegClass::Int) => ("", "r"),
            _ => ("", "v"),
        };
        let own = own_names.split_whitespace().nth(number);
        own.map_or_else(|| format!("{prefix}{number}"), str::to_owned)
    }
}
