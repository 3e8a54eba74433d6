//! The bodies of the cargo-fuzz targets in `fuzz/`, which the tests call too. This is no stable API.
//!
//! A failure panics with its case as `.rp` text, and libFuzzer then saves the input and stops. If
//! `REGPROOF_FINDINGS` names a folder, an allocator's failure is instead reduced and saved there,
//! and the run goes on: starting again after each crash costs thousands of cases.

mod collect;
mod compiler;
mod differential;
mod judges;
mod own;
mod parser;
#[cfg(test)]
mod tests;

pub(crate) use own::OwnCheck;

use crate::campaign::Registry;
use crate::subject::Source;
use crate::{Allocator, fuzz_one};
use collect::Collector;
use compiler::InCompiler;
use std::sync::{Arc, Mutex, PoisonError};

/// One fuzz target.
pub struct FuzzTarget(Body);

enum Body {
    Allocator(Arc<dyn Allocator>),
    Collecting(Mutex<Collector>),
    Compiler(Mutex<InCompiler>),
    Own(OwnCheck),
}

impl FuzzTarget {
    /// `differential`, `judges`, `parser`, an allocator's name, or `faulty` for the planted fault
    /// that `REGPROOF_FAULT` names.
    ///
    /// # Panics
    ///
    /// If there is no such target.
    pub fn named(name: &str) -> Self {
        if let Some(check) = OwnCheck::named(name) {
            return Self(Body::Own(check));
        }
        let name = match name {
            "faulty" => format!("faulty:{}", std::env::var("REGPROOF_FAULT").unwrap_or_default()),
            _ => name.into(),
        };
        let folder = std::env::var_os("REGPROOF_FINDINGS").filter(|folder| !folder.is_empty());
        if let Some(fuzzer) = Source::Named(name.clone()).start_compiler() {
            let fuzzer = fuzzer.unwrap_or_else(|error| panic!("{error:#}"));
            return Self(Body::Compiler(Mutex::new(InCompiler::new(
                fuzzer,
                folder.map(Into::into),
            ))));
        }
        let allocator =
            Registry::new(Vec::new()).named(&name).unwrap_or_else(|error| panic!("{error}"));
        Self(match folder {
            Some(folder) => Body::Collecting(Mutex::new(Collector::new(allocator, folder.into()))),
            None => Body::Allocator(allocator),
        })
    }

    /// Runs one input. False if it failed and was collected, so that no corpus should have it.
    ///
    /// # Panics
    ///
    /// At any other failure.
    pub fn run(&self, bytes: &[u8]) -> bool {
        match &self.0 {
            Body::Allocator(allocator) => fuzz_one(&**allocator, bytes),
            Body::Collecting(collector) => {
                let passed = collector.lock().unwrap_or_else(PoisonError::into_inner).run(bytes);
                return passed.unwrap_or_else(|error| panic!("{error:#}"));
            }
            Body::Compiler(compiler) => {
                let passed = compiler.lock().unwrap_or_else(PoisonError::into_inner).run(bytes);
                return passed.unwrap_or_else(|error| panic!("{error:#}"));
            }
            Body::Own(check) => {
                if let Some(complaint) = check.run(bytes) {
                    panic!("\n{complaint}");
                }
            }
        }
        true
    }
}
