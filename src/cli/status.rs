//! The exit statuses, and which one wins where results differ.

use crate::subject::Kind;
use regproof_verify::Verdict;
use std::process::ExitCode;

/// How a command ended. The greatest of several is the status of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Success,
    Unknown,
    Wrong,
    Malformed,
}

impl From<&Verdict> for Status {
    fn from(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Proved(_) => Self::Success,
            Verdict::Wrong(_) => Self::Wrong,
            _ => Self::Unknown,
        }
    }
}

impl From<Kind> for Status {
    fn from(kind: Kind) -> Self {
        if kind == Kind::Unknown { Self::Unknown } else { Self::Wrong }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Success => 0,
            Status::Wrong => 1,
            Status::Malformed => 2,
            Status::Unknown => 3,
        })
    }
}
