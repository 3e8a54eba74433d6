//! The crate as a user sees it. One binary, so that it links once.

mod against;
#[cfg(feature = "smt")]
mod confirm;
mod files;
mod labelled;
mod malformed;
mod manual;
mod pairs;
mod reports;
mod round_trip;

use std::collections::BTreeSet;
use std::path::PathBuf;

/// Each file of model-labelled listings, with its text.
fn labelled_files() -> Vec<(PathBuf, String)> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    let paths: BTreeSet<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}
