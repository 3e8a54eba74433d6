//! What the bridges to compilers share: a helper that is built once, threads that judge a stream of
//! functions, and a verdict that says which passes it covers.

mod helper;
mod pool;
mod verdict;

pub(crate) use helper::cached_helper;
pub(crate) use pool::Pool;
pub(crate) use verdict::{Fault, Finding, JudgedFunction, JudgedStep};
