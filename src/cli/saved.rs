//! Saved cases: findings, other `.rp` files and fuzzers' raw inputs, and which allocators run them.
//!
//! A file never chooses a command to run. It can only name an allocator that is linked in, or one
//! that the command line gave.

use super::artifact::{has_fuzzer_name, is_raw};
use super::input::{Input, read_bytes};
use super::options;
use crate::campaign::{
    Header, Outcome, Registry, Signature, Supervisor, case_of_bytes, failure_of_listing,
    saved_earlier, saved_listing,
};
use crate::subject::{Source, Subject, Symptom};
use crate::terminal::note;
use crate::{Case, Feature, Features};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// Where the gate puts new findings inside a folder of known ones. It is never searched for those.
pub(super) const UNACCEPTED: &str = "unaccepted";

/// `paths`, with each folder replaced by the cases in it and below it, in the order of their names.
pub(super) fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    files_without(paths, None)
}

/// As [`files`], for known findings.
pub(super) fn known_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    files_without(paths, Some(UNACCEPTED))
}

/// Whether [`known_files`] searches `folder`, whose links are resolved.
pub(super) fn has_known_folder(paths: &[PathBuf], folder: &Path) -> bool {
    let entries = paths.iter().flat_map(|path| walk(path, Some(UNACCEPTED))).flatten();
    entries
        .filter(|it| it.file_type().is_dir())
        .any(|it| it.path().canonicalize().is_ok_and(|it| it == folder))
}

fn walk(path: &Path, left_out: Option<&str>) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(move |it| {
        it.depth() == 0 || left_out.is_none_or(|name| it.file_name() != name)
    })
}

fn files_without(paths: &[PathBuf], left_out: Option<&str>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        for entry in walk(path, left_out) {
            let entry = entry?;
            let is_rp = entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("rp"));
            if entry.file_type().is_file() && (is_rp || has_fuzzer_name(entry.path())) {
                files.push(entry.into_path());
            }
        }
        ensure!(files.len() > before, "{}: the folder has no cases", path.display());
    }
    Ok(files)
}

enum Content {
    Functions(Vec<Case>),
    /// A fuzzer's input. Which function it stands for depends on the allocator's features.
    Bytes(Vec<u8>),
}

/// One file of cases.
pub(super) struct Saved {
    pub(super) name: String,
    pub(super) header: Header,
    content: Content,
    /// What an allocator must be given before each of its cases.
    pub(super) earlier: Vec<Case>,
    /// The listing that it holds as evidence, with its target.
    listing: Option<String>,
}

impl Saved {
    pub(super) fn read(path: &Path, registry: &Registry) -> Result<Self> {
        Self::of_bytes(path, read_bytes(path)?, registry)
    }

    pub(super) fn of_bytes(path: &Path, bytes: Vec<u8>, registry: &Registry) -> Result<Self> {
        if is_raw(path, &bytes) {
            // cargo-fuzz keeps them in a folder named for the fuzz target, and so for the allocator.
            let folder =
                path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
            let names = [folder.to_string(), folder.replace('_', "-")];
            let allocator = names.into_iter().find(|name| {
                registry.named(name).is_ok() || Source::Named(name.clone()).is_compiler()
            });
            let name = path.display().to_string();
            let header = Header { allocator, ..Header::default() };
            if !has_fuzzer_name(path) {
                note(format_args!("{name}: not text, so it is taken for a fuzzer's raw input"));
            }
            let content = Content::Bytes(bytes);
            return Ok(Self { name, header, content, earlier: Vec::new(), listing: None });
        }
        let input = Input::from_bytes(path, bytes)?;
        let header = Header::read(&input.text).context(input.name.clone())?;
        let file = input.parse()?;
        let cases = file.functions.iter().map(|function| match function {
            Ok(function) => Ok(Case::new(file.target.clone(), function.stripped())),
            Err(error) => Err(input.error(error)),
        });
        let content = Content::Functions(cases.collect::<Result<_>>()?);
        let earlier = saved_earlier(&input.text).context(input.name.clone())?;
        let listing = saved_listing(&input.text).ok().flatten();
        Ok(Self { name: input.name, header, content, earlier, listing })
    }

    /// Runs one of its cases. A finding gets a new process, as it had when it was saved. None after Ctrl-C.
    pub(super) fn run(
        &self,
        subject: &Subject,
        case: &Case,
        supervisor: &mut Supervisor,
    ) -> Result<Option<Outcome>> {
        if self.header.seen.is_none() && self.earlier.is_empty() {
            return supervisor.run(&subject.source, case);
        }
        Ok(match supervisor.run_afresh(&subject.source, &self.earlier, case)? {
            Some(Outcome::Failed(symptom)) if !self.earlier.is_empty() => {
                Some(symptom.after_others(self.earlier.len()).into())
            }
            outcome => outcome,
        })
    }

    /// Whether `symptom` of its `case` is the failure that it was saved for, as far as it tells.
    pub(super) fn still_shows(&self, case: &Case, symptom: &Symptom) -> bool {
        let then = || {
            let listing = regproof_verify::parse(self.listing.as_ref()?).ok()?.functions.pop()?;
            // If the function has been edited since, the listing is no longer of it.
            let text =
                |it: &regproof_verify::Function| it.stripped().display(&case.target).to_string();
            let of_case = text(&listing) == text(&case.function);
            of_case.then(|| failure_of_listing(case, &listing))?
        };
        match (self.header.seen, &self.header.signature) {
            (None, _) => true,
            (Some(kind), _) if kind != symptom.kind => symptom.is_called(kind),
            _ if self.listing.is_some() => then().is_none_or(|then| then.is_just_like(symptom)),
            (_, saved) => {
                saved.as_ref().is_none_or(|it| Signature::of("", symptom, case).has_cause_of(it))
            }
        }
    }

    /// Its functions that [`cases_for`](Self::cases_for) gives to none of `subjects`, each with the
    /// names of the features that the first of them lacks.
    pub(super) fn cases_for_none_of(&self, subjects: &[Subject]) -> Vec<(&Case, String)> {
        let Content::Functions(cases) = &self.content else { return Vec::new() };
        let left_out = cases.iter().filter_map(|case| {
            let lacking: Vec<_> = subjects.iter().map(|it| self.undeclared(case, it)).collect();
            let first = lacking.first().filter(|_| !lacking.iter().any(Vec::is_empty))?;
            Some((case, first.iter().map(|it| it.name()).collect::<Vec<_>>().join(", ")))
        });
        left_out.collect()
    }

    fn undeclared(&self, case: &Case, subject: &Subject) -> Vec<Feature> {
        let features = Features::of(&case.target, &case.function).iter();
        features.filter(|&it| !self.is_of(subject) && !subject.features.has(it)).collect()
    }

    /// Whether it names `subject` as its allocator.
    pub(super) fn is_of(&self, subject: &Subject) -> bool {
        self.header.allocator.as_ref() == Some(&subject.name)
    }

    /// Its cases for `subject`. Those that were not made for it are left out if they have a feature
    /// that it does not declare.
    pub(super) fn cases_for(&self, subject: &Subject) -> Vec<Case> {
        let is_supported = |case: &&Case| self.undeclared(case, subject).is_empty();
        match &self.content {
            Content::Functions(cases) => cases.iter().filter(is_supported).cloned().collect(),
            Content::Bytes(bytes) => vec![subject.widened(case_of_bytes(bytes, subject.features))],
        }
    }

    /// The allocator that it names, from among `usual` if it is there; if it names none, `usual`.
    pub(super) fn subjects(
        &self,
        usual: &[Subject],
        supervisor: &mut Supervisor,
    ) -> Result<Vec<Subject>> {
        let Some(name) = &self.header.allocator else { return Ok(usual.to_vec()) };
        match usual.iter().find(|subject| subject.name == *name) {
            Some(subject) => Ok(vec![subject.clone()]),
            None => {
                options::describe(&[Source::Named(name.clone())], supervisor).with_context(|| {
                    let own =
                        self.header.replay.as_ref().map(|it| format!(" (the file says: {it})"));
                    format!(
                        "{}: say what runs it, with --allocator or --command{}",
                        self.name,
                        own.unwrap_or_default()
                    )
                })
            }
        }
    }
}
