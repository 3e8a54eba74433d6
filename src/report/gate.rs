//! The gate's result, as text, JSON, JUnit XML and GitHub annotations.

use super::summary::{counted, finding_json};
use crate::Case;
use crate::campaign::{Finding, Tally};
use crate::explain::describe_symptom;
use crate::subject::Symptom;
use crate::terminal::{Colour, printable, program};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt::{self, Display, Formatter};
use std::io;

/// How one check of the gate ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Passed,
    /// It failed, and nothing says that it may.
    Failed,
    /// It failed as it is known to, or is `unknown` where that is allowed.
    Known,
    /// It is known to fail, and did not.
    Fixed,
}

/// A saved case on one allocator, a finding, or an allocator's campaign as a whole.
pub(crate) struct Check {
    pub(crate) allocator: String,
    pub(crate) name: String,
    pub(crate) file: Option<String>,
    pub(crate) state: State,
    pub(crate) symptom: Option<Symptom>,
    /// The case that has the symptom.
    pub(crate) case: Option<Case>,
    /// Why it failed, where the symptom does not say or there is none.
    pub(crate) remark: Option<String>,
    /// Of a known finding: how many of the campaign's failures are put down to it.
    pub(crate) took: Option<u64>,
}

/// All that the gate checked.
pub(crate) struct GateReport {
    pub(crate) checks: Vec<Check>,
    /// The number of runs of saved cases.
    pub(crate) replayed: usize,
    pub(crate) findings: Vec<Finding>,
    pub(crate) tallies: Vec<Tally>,
    pub(crate) interrupted: bool,
}

const FIXED: &str = "this known finding no longer happens: expect it to be proved from now on";

impl Check {
    pub(crate) fn passed(allocator: &str, name: String) -> Self {
        let (allocator, state) = (allocator.into(), State::Passed);
        Self {
            allocator,
            name,
            file: None,
            state,
            symptom: None,
            case: None,
            remark: None,
            took: None,
        }
    }

    pub(crate) fn failed(self, remark: String) -> Self {
        Self { state: State::Failed, remark: Some(remark), ..self }
    }

    fn message(&self) -> String {
        let message = match (&self.remark, &self.symptom, self.state) {
            (Some(remark), Some(symptom), _) => format!("{remark}: {symptom}"),
            (Some(remark), None, _) => remark.clone(),
            (None, Some(symptom), _) => symptom.to_string(),
            (None, None, State::Fixed) => FIXED.into(),
            (None, None, _) => "proved".into(),
        };
        let took = self.took.map(|took| format!(" (took {})", counted(took, "generated case")));
        format!("{}{}", printable(&message), took.unwrap_or_default())
    }
}

impl GateReport {
    pub(crate) fn count(&self, state: State) -> usize {
        self.checks.iter().filter(|check| check.state == state).count()
    }

    /// The number of generated cases, for all allocators together.
    fn cases(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.cases).sum()
    }

    fn proved(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.proved).sum()
    }

    pub(crate) fn json(&self) -> Value {
        let check = |check: &Check| {
            json!({
                "allocator": check.allocator,
                "name": check.name,
                "file": check.file,
                "state": check.state,
                "message": check.message(),
            "took": check.took,
            })
        };
        json!({
            "passed": self.count(State::Failed) == 0,
            "replayed": self.replayed,
            "cases": self.cases(),
        "interrupted": self.interrupted,
        "proved": self.proved(),
            "checks": self.checks.iter().map(check).collect::<Value>(),
            "findings": self.findings.iter().map(finding_json).collect::<Value>(),
        })
    }

    pub(crate) fn junit(&self) -> io::Result<String> {
        let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        let counts = [self.checks.len(), self.count(State::Failed), self.count(State::Known)];
        let counts = counts.map(|count| count.to_string());
        let counts =
            ["tests", "failures", "skipped"].into_iter().zip(counts.iter().map(|it| &**it));
        xml.create_element("testsuites").write_inner_content(|xml| {
            let name = format!("{} gate", printable(program()));
            let suite = xml.create_element("testsuite").with_attribute(("name", &*name));
            let cases =
                |xml: &mut _| self.checks.iter().try_for_each(|check| test_case(xml, check));
            suite.with_attributes(counts).write_inner_content(cases).map(drop)
        })?;
        Ok(format!("{}\n", String::from_utf8_lossy(&xml.into_inner())))
    }

    /// GitHub's workflow commands: an error for each failure, and a notice for each fix.
    pub(crate) fn annotations(&self) -> impl Display {
        let data = |text: &str| printable(text).to_string().replace('%', "%25");
        let property = move |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        fmt::from_fn(move |f| {
            for check in &self.checks {
                let level = match check.state {
                    State::Failed => "error",
                    State::Fixed => "notice",
                    State::Passed | State::Known => continue,
                };
                let file = check.file.as_deref().map(|file| format!("file={},", property(file)));
                let title = property(&format!("{}: {}", check.allocator, check.name));
                writeln!(
                    f,
                    "::{level} {}title={title}::{}",
                    file.unwrap_or_default(),
                    data(&check.message())
                )?;
            }
            Ok(())
        })
    }
}

fn test_case(xml: &mut Writer<Vec<u8>>, check: &Check) -> io::Result<()> {
    let text = |text: &str| printable(text).to_string();
    let case =
        xml.create_element("testcase").with_attribute(("classname", &*text(&check.allocator)));
    let file = check.file.as_deref().map(text);
    let case = case.with_attribute(("name", &*text(&check.name)));
    let case = case.with_attributes(file.as_deref().map(|file| ("file", file)));
    let message = check.message();
    let body = check.symptom.as_ref().map_or(message.clone(), |it| {
        describe_symptom(check.case.as_ref(), it, Colour::Off).to_string()
    });
    let (tag, message) = match check.state {
        State::Passed => return case.write_empty().map(drop),
        State::Failed => ("failure", Some(("message", &*message))),
        State::Known => ("skipped", Some(("message", &*message))),
        State::Fixed => ("system-out", None),
    };
    case.write_inner_content(|xml| {
        xml.create_element(tag)
            .with_attributes(message)
            .write_text_content(BytesText::new(&body))
            .map(drop)
    })?;
    Ok(())
}

impl Display for GateReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for check in &self.checks {
            let label = match check.state {
                State::Passed => continue,
                State::Failed => "FAILED",
                State::Known => "known",
                State::Fixed => "fixed",
            };
            let place = printable(check.file.as_ref().unwrap_or(&check.name));
            write!(f, "{label:6}  {place}: {}: ", printable(&check.allocator))?;
            match check.symptom.as_ref().filter(|_| check.state == State::Failed) {
                Some(symptom) => write!(
                    f,
                    "{}{}",
                    check.remark.as_ref().map(|it| format!("{it}: ")).unwrap_or_default(),
                    describe_symptom(check.case.as_ref(), symptom, Colour::of_standard_output())
                )?,
                None => writeln!(f, "{}", check.message())?,
            }
        }
        for Tally { allocator, cases, proved, skipped, .. } in
            self.tallies.iter().filter(|it| it.cases > 0)
        {
            writeln!(
                f,
                "{}: {proved} of {cases} generated cases proved, {skipped} skipped",
                printable(allocator)
            )?;
        }
        let [failed, known, fixed] =
            [State::Failed, State::Known, State::Fixed].map(|it| self.count(it));
        let verdict = if failed == 0 { "passed" } else { "failed" };
        write!(
            f,
            "the gate {verdict}: {} saved and {} generated cases; ",
            self.replayed,
            self.cases()
        )?;
        writeln!(f, "{failed} failed, {known} known, {fixed} fixed")
    }
}
