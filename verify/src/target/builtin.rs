//! The targets that a file can ask for by name. Each is an ordinary description, read once.

use super::Target;
use crate::text;
use std::sync::{Arc, OnceLock};

const DESCRIPTIONS: [(&str, &str); 8] = [
    ("x86_64", include_str!("builtin/x86_64.rp")),
    ("aarch64", include_str!("builtin/aarch64.rp")),
    ("riscv64", include_str!("builtin/riscv64.rp")),
    ("hexagon", include_str!("builtin/hexagon.rp")),
    ("amdgpu", include_str!("builtin/amdgpu.rp")),
    ("intel-gen", include_str!("builtin/intel-gen.rp")),
    ("x86_64-avx", include_str!("builtin/x86_64-avx.rp")),
    ("aarch64-linux", include_str!("builtin/aarch64-linux.rp")),
];

impl Target {
    /// The names of the built-in targets.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        DESCRIPTIONS.iter().map(|&(name, _)| name)
    }

    /// The built-in target with this name.
    pub fn built_in(name: &str) -> Option<Arc<Self>> {
        static READ: [OnceLock<Option<Arc<Target>>>; DESCRIPTIONS.len()] =
            [const { OnceLock::new() }; DESCRIPTIONS.len()];
        let index = Self::built_in_names().position(|known| known == name)?;
        let target = READ[index].get_or_init(|| {
            let mut target = text::parse_target(DESCRIPTIONS[index].1).ok()?;
            Arc::make_mut(&mut target).built_in = true;
            Some(target)
        });
        target.clone()
    }
}
