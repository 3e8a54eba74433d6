//! The fuzz targets that test regproof itself, and how their failures are replayed and reduced.

use super::{differential, judges, parser};
use crate::Case;
use crate::campaign::catching;
use crate::reduce::reduce;
use crate::subject::Kind;
use crate::terminal::printable;
use std::fmt;
use std::path::Path;

/// The first line of a saved complaint, before the check's name.
const MARK: &str = "; fuzz target: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OwnCheck {
    Differential,
    Judges,
    Parser,
}

/// What a check objects to. It prints as a `.rp` file that `replay` gives to the same check.
pub(crate) struct Complaint {
    check: OwnCheck,
    objection: Objection,
    /// The case, or the text that the parser was given.
    text: String,
}

pub(super) struct Objection {
    /// What stays the same while the case is reduced.
    pub(super) cause: String,
    pub(super) detail: String,
}

impl Objection {
    pub(super) fn new(cause: impl Into<String>, detail: impl fmt::Display) -> Self {
        Self { cause: cause.into(), detail: detail.to_string() }
    }
}

/// What `work` objects to. A panic is an objection too.
fn objection_of(work: impl FnOnce() -> Result<(), Objection>) -> Option<Objection> {
    match catching(Kind::Bug, work) {
        Ok(result) => result.err(),
        Err(panic) => Some(Objection::new(panic.cause, panic.message)),
    }
}

impl OwnCheck {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Differential => "differential",
            Self::Judges => "judges",
            Self::Parser => "parser",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        [Self::Differential, Self::Judges, Self::Parser].into_iter().find(|it| it.name() == name)
    }

    /// The check that a file belongs to, and its bytes: it is a saved complaint, or a fuzzer's input
    /// in a folder of the check's name.
    pub(crate) fn of_file(path: &Path) -> Option<(Self, Vec<u8>)> {
        let bytes = path.is_file().then(|| std::fs::read(path).ok())??;
        let folder = || path.parent()?.file_name()?.to_str().and_then(Self::named);
        let is_raw = path.extension().is_none();
        Some((
            Self::of_saved(&bytes).map(|(check, _)| check).or(folder().filter(|_| is_raw))?,
            bytes,
        ))
    }

    fn of_saved(bytes: &[u8]) -> Option<(Self, &str)> {
        let text = str::from_utf8(bytes).ok()?;
        Some((Self::named(text.lines().next()?.strip_prefix(MARK)?)?, text))
    }

    /// The case that a fuzzer's input or a saved complaint stands for.
    fn case(self, bytes: &[u8]) -> Option<Case> {
        let text = match (self, Self::of_saved(bytes)) {
            (_, Some((_, text))) => text,
            (Self::Differential, None) => return Some(differential::case(bytes)),
            (Self::Judges, None) => return judges::mutant(bytes),
            (Self::Parser, None) => str::from_utf8(bytes).ok()?,
        };
        let mut file = regproof_verify::parse(text).ok()?;
        Some(Case::new(file.target, file.functions.pop()?))
    }

    fn examine(self, case: &Case) -> Result<(), Objection> {
        match self {
            Self::Differential => differential::examine(case),
            Self::Judges => judges::examine(case),
            Self::Parser => parser::examine(&case.to_string()),
        }
    }

    pub(crate) fn run(self, bytes: &[u8]) -> Option<Complaint> {
        if self == Self::Parser {
            let text = String::from_utf8_lossy(bytes);
            let objection = objection_of(|| parser::examine(&text))?;
            return Some(Complaint { check: self, objection, text: text.into() });
        }
        let mut case = None;
        let objection = objection_of(|| {
            case = self.case(bytes);
            match &case {
                None if Self::of_saved(bytes).is_some() => {
                    Err(Objection::new("malformed", "the saved case cannot be read"))
                }
                case => case.as_ref().map_or(Ok(()), |case| self.examine(case)),
            }
        })?;
        let text = case.map(|case| case.to_string()).unwrap_or_default();
        Some(Complaint { check: self, objection, text })
    }

    /// As [`run`](Self::run), with the case reduced if there is a valid one.
    pub(crate) fn run_and_reduce(self, bytes: &[u8]) -> Option<Complaint> {
        let mut complaint = self.run(bytes)?;
        if let Ok(Some(case)) = catching(Kind::Bug, || self.case(bytes)) {
            reduce(&case, &mut |case| {
                let again = objection_of(|| self.examine(case));
                let same = again.filter(|again| again.cause == complaint.objection.cause);
                let smaller =
                    |objection| Complaint { check: self, objection, text: case.to_string() };
                same.map(|objection| complaint = smaller(objection)).is_some()
            });
        }
        Some(complaint)
    }
}

impl Complaint {
    pub(crate) fn message(&self) -> String {
        printable(&self.objection.detail).to_string()
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.check.name();
        writeln!(f, "{MARK}{name}")?;
        writeln!(f, "; signature: {name} {}", printable(&self.objection.cause))?;
        writeln!(f, "; seen: {}", self.message())?;
        write!(f, "\n{}", self.text)
    }
}
