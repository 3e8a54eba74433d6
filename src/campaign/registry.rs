//! The one place where a name becomes an allocator.

use crate::bridge::{Compiler, Fuzzer};
use crate::subject::{Source, Subject};
use crate::terminal::unknown_name;
use crate::{Allocator, Case, adapters, allocate, faults, go, llvm};
use anyhow::{Result, bail};
use std::sync::{Arc, LazyLock};

/// The allocator that shows that a function can be allocated, and that others are measured by.
pub(crate) const BASELINE: &str = "spill-all";

/// Those whose allocators run only inside them.
const COMPILERS: &[Compiler] = &[crate::cranelift::COMPILER, go::COMPILER, llvm::COMPILER];

static OURS: LazyLock<Vec<Arc<dyn Allocator>>> = LazyLock::new(|| shared(allocate::ours()));

fn shared(allocators: Vec<Box<dyn Allocator>>) -> Vec<Arc<dyn Allocator>> {
    allocators.into_iter().map(Arc::from).collect()
}

/// The allocator whose success shows that a function for `subject` can be allocated.
pub(super) fn reference_for(subject: &str) -> Option<&'static dyn Allocator> {
    let mut ours = OURS.iter().map(|allocator| &**allocator);
    ours.find(|allocator| (allocator.name() == BASELINE) != (subject == BASELINE))
}

impl Source {
    /// The compiler that has this allocator, and its name for it.
    fn in_compiler(&self) -> Option<(&'static Compiler, &'static str)> {
        in_compilers().find(|(_, name)| matches!(self, Self::Named(it) if it == name))
    }

    pub(crate) fn is_compiler(&self) -> bool {
        self.in_compiler().is_some()
    }

    /// None unless it is a compiler's allocator.
    pub(crate) fn start_compiler(&self) -> Option<Result<Box<dyn Fuzzer>>> {
        self.in_compiler().map(|(compiler, name)| (compiler.start)(name))
    }
}

fn in_compilers() -> impl Iterator<Item = (&'static Compiler, &'static str)> {
    COMPILERS.iter().flat_map(|it| it.allocators.iter().map(move |&name| (it, name)))
}

impl Subject {
    pub(crate) fn compiler(&self) -> Option<&'static Compiler> {
        self.source.in_compiler().map(|it| it.0)
    }

    /// A generated case as it is sent to this subject.
    pub(crate) fn widened(&self, mut case: Case) -> Case {
        self.compiler().and_then(|it| it.widen).inspect(|widen| widen(&mut case));
        case
    }

    pub(super) fn has_extras(&self) -> bool {
        self.compiler().is_some_and(|it| it.widen.is_some())
    }
}

/// The allocators that are linked into this program.
pub(crate) struct Registry {
    /// The user's own, which come first.
    guests: Vec<Arc<dyn Allocator>>,
    adapted: Vec<Arc<dyn Allocator>>,
}

impl Registry {
    pub(crate) fn new(guests: Vec<Box<dyn Allocator>>) -> Self {
        Self { guests: shared(guests), adapted: shared(adapters::regalloc2::all()) }
    }

    /// Those that run when none is named.
    pub(crate) fn defaults(&self) -> Vec<Source> {
        sources(if self.guests.is_empty() { &OURS } else { &self.guests })
    }

    /// The user's own and ours.
    pub(crate) fn native(&self) -> Vec<Source> {
        [sources(&self.guests), sources(&OURS)].concat()
    }

    /// Those that others wrote.
    pub(crate) fn adapted(&self) -> Vec<Source> {
        sources(&self.adapted)
    }

    pub(crate) fn named(&self, name: &str) -> Result<Arc<dyn Allocator>> {
        if name.starts_with(faults::PREFIX)
            && let Some(faulty) = faults::named(faults::find(name)?.name)
        {
            return Ok(faulty.into());
        }
        let all = || self.guests.iter().chain(&*OURS).chain(&self.adapted);
        let found = all().find(|allocator| allocator.name() == name).cloned();
        if let Some((Compiler { command, .. }, _)) = in_compilers().find(|it| it.1 == name) {
            let program = crate::terminal::program();
            bail!("{name} runs only in a campaign; `{program} {command} --emit` writes its work");
        }
        found.ok_or_else(|| {
            let in_compilers = in_compilers().map(|it| it.1 as &str);
            unknown_name("allocator", name, all().map(|known| known.name()).chain(in_compilers))
        })
    }
}

/// One of the allocators that the command knows by name: ours, regalloc2's, or `faulty:NAME`.
pub fn allocator(name: &str) -> Option<Arc<dyn Allocator>> {
    Registry::new(Vec::new()).named(name).ok()
}

fn sources(allocators: &[Arc<dyn Allocator>]) -> Vec<Source> {
    allocators.iter().map(|allocator| Source::Named(allocator.name().into())).collect()
}
