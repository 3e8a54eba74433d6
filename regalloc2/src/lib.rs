//! Proves the output of regalloc2 0.15 right, for any function of regalloc2's own form.
//!
//! The function and its output are held against regalloc2's constraints, and lowered straight to a
//! [pair](regproof_verify::pair) for the kernel. Edits are read as `Output::block_insts_and_edits`
//! gives them, so one that follows a terminator never runs.
//!
//! ```
//! use regalloc2::{Function, MachineEnv, Output};
//!
//! fn is_right(function: &impl Function, env: &MachineEnv, output: &Output) -> bool {
//!     regproof_regalloc2::check(function, env, output).is_ok_and(|verdict| verdict.is_proved())
//! }
//! ```

mod constraints;
mod listing;
mod lower;
mod machine;
mod reader;
mod story;

pub use regproof_verify::{Error, Failure, Verdict};

use reader::Reader;
use regalloc2::{Function, Inst, MachineEnv, Output, PReg};
use regproof_verify::pair::Outcome;
use regproof_verify::{SourcePos, Target};
use std::sync::Arc;
use story::Story;

/// A compiler's own words for its registers and instructions, for the messages of a verdict.
pub trait Names {
    /// Such as `rax`. Without one, it is `p0i`.
    fn register(&self, _reg: PReg) -> Option<String> {
        None
    }

    /// The instruction as the compiler prints it.
    fn inst(&self, _inst: Inst) -> Option<String> {
        None
    }
}

/// No names but regalloc2's own.
impl Names for () {}

/// Why there is no pair, or no listing.
enum Stop {
    /// The function or the environment is outside regalloc2's contract.
    Invalid(Error),
    Wrong(Box<Failure>),
}

fn invalid(message: impl Into<String>) -> Stop {
    Stop::Invalid(Error::new(SourcePos::default(), message))
}

/// Judges the `output` that regalloc2 gave for `function` and `env`.
///
/// A failure's blocks are regalloc2's. The index of its site is the position, in its block, of the
/// instruction that is at fault or that follows the edit at fault. Blocks that no path reaches, and
/// `debug_locations`, are not judged. The error is for input that is outside regalloc2's contract.
pub fn check(
    function: &impl Function,
    env: &MachineEnv,
    output: &Output,
) -> Result<Verdict, Error> {
    check_with_names(function, env, output, &())
}

/// As [`check`], with messages in the words of `names`.
pub fn check_with_names(
    function: &impl Function,
    env: &MachineEnv,
    output: &Output,
    names: &dyn Names,
) -> Result<Verdict, Error> {
    let story = Story { function, output, names };
    let pair = Reader::new(function, env, output).and_then(|reader| lower::lower(&reader, story));
    Ok(match pair.map(|pair| pair.check()) {
        Ok(Outcome::Proved(judge)) => Verdict::Proved(judge),
        Ok(Outcome::Wrong(difference)) => Verdict::Wrong(story.of_difference(&difference)),
        Ok(other) => Verdict::Unknown(story.of_doubt(&other)),
        Err(Stop::Wrong(failure)) => Verdict::Wrong(failure),
        Err(Stop::Invalid(error)) => return Err(error),
    })
}

/// The function and its output as a listing, which prints as a `.rp` file for `regproof explain` or
/// `regproof reduce`. The error is also for an output that is too wrong to be written as one.
pub fn listing(
    function: &impl Function,
    env: &MachineEnv,
    output: &Output,
) -> Result<(Arc<Target>, regproof_verify::Function), Error> {
    let story = Story { function, output, names: &() };
    let listing =
        Reader::new(function, env, output).and_then(|reader| listing::write(&reader, story));
    listing.map_err(|stop| match stop {
        Stop::Invalid(error) => error,
        Stop::Wrong(failure) => Error::new(SourcePos::default(), failure.message),
    })
}
