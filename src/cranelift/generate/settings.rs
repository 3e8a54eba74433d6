//! What holds for a whole function: Cranelift's settings, its convention, and the types that it uses.
//!
//! A function has only a few types, so that their rarer operations meet.

use super::types::Type;
use super::{Isa, dice, pick};
use rand::Rng;

pub(in crate::cranelift) struct Settings {
    pub(super) isa: Isa,
    shared: Vec<&'static str>,
    extensions: &'static str,
    pub(super) convention: &'static str,
    pub(super) types: Vec<Type>,
}

impl Settings {
    /// For the function with this name.
    pub(in crate::cranelift) fn choose(isa: Isa, name: &str) -> Self {
        let dice = &mut dice(&[name, "settings"]);
        let mut shared = vec![pick(dice, &["opt_level=none", "opt_level=none", "opt_level=speed"])];
        let optional =
            ["enable_pinned_reg", "preserve_frame_pointers", "enable_nan_canonicalization"];
        shared.extend(optional.into_iter().filter(|_| dice.random_ratio(1, 6)));
        shared.retain(|&it| it != "enable_pinned_reg" || matches!(isa, Isa::X86_64 | Isa::Aarch64));
        let count = pick(dice, &[1, 2, 2, 3, 5]);
        Self {
            types: (0..count).map(|_| pick(dice, &Type::USUAL)).collect(),
            extensions: pick(dice, extensions(isa)),
            convention: pick(dice, &["system_v", "tail"]),
            shared,
            isa,
        }
    }

    /// Each set of extensions, with no other choice made.
    #[cfg(test)]
    pub(super) fn plain(isa: Isa) -> impl Iterator<Item = Self> {
        extensions(isa).iter().map(move |&extensions| Self {
            isa,
            shared: Vec::new(),
            extensions,
            convention: "system_v",
            types: Type::USUAL.into(),
        })
    }

    /// The same as flags, for Wasm.
    pub(in crate::cranelift) fn words(&self) -> Vec<String> {
        self.shared
            .iter()
            .copied()
            .chain(self.extensions.split_whitespace())
            .map(str::to_owned)
            .collect()
    }

    pub(super) fn header(&self) -> String {
        let always = "set enable_llvm_abi_extensions enable_multi_ret_implicit_sret";
        // Tail calls need a frame pointer.
        let frame = if self.convention == "tail" { " preserve_frame_pointers" } else { "" };
        let target = format!("target {} {}", self.isa.name(), self.extensions);
        format!("{always}{frame} {}\n{}\n", self.shared.join(" "), target.trim_end())
    }
}

/// Sets that make Cranelift choose different instructions. Each has what every type needs.
fn extensions(isa: Isa) -> &'static [&'static str] {
    match isa {
        Isa::X86_64 => &["has_cmpxchg16b", "x86-64-v2", "x86-64-v3", "sapphirerapids"],
        Isa::Aarch64 => &["", "has_lse has_fp16 has_dotprod"],
        Isa::Riscv64 => {
            &["has_v", "has_v has_c has_zcb has_zba has_zbb has_zbs has_zbkb has_zfa has_zicond"]
        }
        Isa::S390x => &["", "z17"],
    }
}
