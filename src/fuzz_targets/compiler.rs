//! A compiler as a fuzz target. It runs in a process of its own, so the coverage that guides the
//! fuzzer is that of the generator, the translation and the judges.

use crate::bridge::Fuzzer;
use crate::campaign::{Finding, Store, case_of_bytes};
use crate::subject::{Kind, Symptom};
use anyhow::Result;
use std::path::{Path, PathBuf};

pub(super) struct InCompiler {
    fuzzer: Box<dyn Fuzzer>,
    /// Where findings go, and what has been seen.
    collected: Option<(Store, Vec<Symptom>)>,
}

impl InCompiler {
    pub(super) fn new(fuzzer: Box<dyn Fuzzer>, folder: Option<PathBuf>) -> Self {
        Self { fuzzer, collected: folder.map(|it| (Store::new(it), Vec::new())) }
    }

    /// Whether the case of `bytes` passes. Without a folder, a failure is an error with its finding.
    pub(super) fn run(&mut self, bytes: &[u8]) -> Result<bool> {
        let subject = self.fuzzer.subject().clone();
        let case = subject.widened(case_of_bytes(bytes, subject.features));
        let failure = self.fuzzer.run(&case, true, &|| {})?.err();
        let Some(symptom) = failure.filter(|it| it.kind != Kind::Unknown && !it.is_unsupported())
        else {
            return Ok(true);
        };
        let finding = Finding::new(&subject, case, symptom.clone()).unreduced();
        let Some((store, seen)) = &mut self.collected else {
            anyhow::bail!("\n{}", finding.text("regproof replay THIS_TEXT"));
        };
        if !seen.iter().any(|it| it.is_like(&symptom)) {
            seen.push(symptom);
            store.save(&finding, ".rp", |file: &Path| {
                format!("regproof replay {}", file.file_name().unwrap_or_default().display())
            })?;
        }
        Ok(false)
    }
}
