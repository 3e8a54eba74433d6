//! A worker's own lines, among whatever the code under test prints to the same streams.
//!
//! They begin with [`MARK`]. A worker drops a [`Crumb`] on its standard error before each step, so that
//! its last step is known if it never replies.

use serde::{Deserialize, Serialize};
use std::io::Write;

/// JSON never has this byte unescaped.
pub(crate) const MARK: u8 = 1;

/// The steps of a trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Step {
    #[default]
    Waiting,
    Starting,
    Generating,
    Allocating,
    Judging,
}

/// A step, and the position in the request of the trial that it is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Crumb(pub(crate) Step, pub(crate) usize);

/// Sends one marked line, in one write, so that no other output lands inside it.
pub(crate) fn send(stream: &mut impl Write, message: &impl Serialize) -> std::io::Result<()> {
    let mut line = vec![b'\n', MARK];
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    stream.write_all(&line)?;
    stream.flush()
}

/// The message on a line that [`send`] wrote.
pub(crate) fn received<T: for<'a> Deserialize<'a>>(line: &[u8]) -> Option<T> {
    serde_json::from_slice(line.strip_prefix(&[MARK])?).ok()
}
