//! Watches a child process that runs code under test: what it says, how long it takes, and what it starts.

pub(crate) mod descendants;
mod listener;
pub(crate) mod marked;
mod stopwatch;

pub(crate) use listener::Listener;
pub(crate) use stopwatch::{GLANCE, Stopwatch};
