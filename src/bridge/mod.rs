//! What the bridges to compilers share: a helper that is built once, threads that judge a stream of
//! functions, a verdict that says which passes it covers, a run that confirms it, and a place
//! in campaigns.

mod fuzzer;
mod helper;
mod pool;
mod run;
mod story;
mod verdict;

pub(crate) use fuzzer::{Compiler, Fuzzer};
pub(crate) use helper::{answer_of, cached_helper};
pub(crate) use pool::{STACK_BYTES, in_order};
pub(crate) use run::{Confirmation, Run, Runner};
pub(crate) use story::sources_of_value;
pub(crate) use verdict::{Fault, Finding, JudgedFunction, JudgedStep, Wanted};
