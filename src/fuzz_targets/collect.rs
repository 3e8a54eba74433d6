//! Turns an allocator's failures into a folder of distinct findings, inside a fuzzer's process.
//!
//! The folder is the only state that outlives the process, so runs can stop, resume and share it.

use crate::campaign::{
    Finding, Header, Signature, Store, case_of_bytes, failure, shrink_in_process,
};
use crate::subject::{Kind, Subject};
use crate::{Allocator, Case};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) struct Collector {
    allocator: Arc<dyn Allocator>,
    store: Store,
    known: Vec<Known>,
}

struct Known {
    signature: Signature,
    file: PathBuf,
    hits: u64,
}

impl Collector {
    /// Takes up the findings in `folder` that `allocator` still shows.
    pub(super) fn new(allocator: Arc<dyn Allocator>, folder: PathBuf) -> Self {
        let entries = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        files.sort();
        let known = files.into_iter().filter_map(|file| {
            Some(Known { signature: signature_of(&*allocator, &file)?, file, hits: 0 })
        });
        let known = known.collect();
        Self { allocator, store: Store::new(folder), known }
    }

    /// Whether the case of `bytes` passes. It is an error if its finding cannot be saved.
    pub(super) fn run(&mut self, bytes: &[u8]) -> Result<bool> {
        let allocator = &*self.allocator;
        let case = case_of_bytes(bytes, allocator.features());
        let Some(symptom) = failure(allocator, &case).filter(|it| it.kind != Kind::Unknown) else {
            return Ok(true);
        };
        let raw = Signature::of(allocator.name(), &symptom, &case);
        if let Some(known) = self.known.iter_mut().find(|known| known.signature.may_explain(&raw)) {
            // A known bug may hide another, so a dwindling sample of its cases is reduced too.
            known.hits += 1;
            if known.hits.isqrt().pow(2) != known.hits {
                return Ok(false);
            }
        }
        let reduced = shrink_in_process(allocator, &case, &symptom);
        self.add(&Finding::of_reduced(&Subject::linked(allocator), reduced)).map(|()| false)
    }

    /// Saves `finding` if it is new, in place of those of this run that it accounts for.
    fn add(&mut self, finding: &Finding) -> Result<()> {
        let signature = &finding.signature;
        if self.known.iter().any(|known| known.signature.covers(signature)) {
            return Ok(());
        }
        // This program is a fuzzer, which cannot replay a finding.
        let replay = |file: &Path| {
            format!("regproof replay {}", file.file_name().unwrap_or_default().display())
        };
        let file = self.store.save(finding, ".rp", replay)?;
        for old in self.known.extract_if(.., |old| signature.covers(&old.signature)) {
            self.store.withdraw(&old.file);
        }
        self.known.push(Known { signature: signature.clone(), file, hits: 0 });
        Ok(())
    }
}

fn signature_of(allocator: &dyn Allocator, file: &Path) -> Option<Signature> {
    let text = std::fs::read_to_string(file).ok()?;
    Header::read(&text).ok()?.allocator.filter(|name| name == allocator.name())?;
    // Running a hang or an abort again would end this process too.
    let mut seen = text.lines().filter_map(|line| line.strip_prefix("; seen: "));
    let survivable = ["wrong:", "refused:", "panic: panicked at", "a bug in regproof"];
    seen.next().filter(|seen| survivable.iter().any(|start| seen.starts_with(start)))?;
    let mut parsed = regproof_verify::parse(&text).ok()?;
    let case = Case::new(parsed.target, parsed.functions.pop()?);
    Some(Signature::of(allocator.name(), &failure(allocator, &case)?, &case))
}
