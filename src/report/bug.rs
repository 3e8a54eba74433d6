//! A bug report in Markdown, for someone who has never heard of regproof.
//!
//! Invariant: whatever comes from the user's code stands in a fence that it cannot close.

use std::fmt::{self, Display, Formatter};

pub(crate) struct Bug {
    pub(crate) title: String,
    pub(crate) version: String,
    /// Its name and its text.
    pub(crate) input: (String, String),
    /// What compiles it, without regproof.
    pub(crate) command: Option<String>,
    /// How to read the input and the output, if they are in our own format.
    pub(crate) legend: Option<&'static str>,
    /// A heading and the text.
    pub(crate) output: Option<(&'static str, String)>,
    /// What was seen, and the instructions that show it.
    pub(crate) fault: Vec<String>,
    /// The rule that wrong code breaks.
    pub(crate) rule: Option<String>,
    pub(crate) evidence: Evidence,
}

pub(crate) enum Evidence {
    Run {
        of: &'static str,
        run: String,
        expected: String,
        actual: String,
    },
    /// Why not.
    NotRun(String),
}

fn fenced(text: &str) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

fn expectation(rule: Option<&str>) -> &'static str {
    match rule {
        None => "The input is valid, so it should have been compiled.",
        Some("preserved") => {
            "Each callee-saved register should have its value from the entry at each exit."
        }
        Some("stack-pointer") => {
            "The stack pointer should be what the calling convention demands, on every path."
        }
        Some("frame-overlap" | "frame-size") => {
            "Each object and saved register should have storage of its own, above the stack pointer."
        }
        Some("address") => {
            "The frame should be reached through a register that is intact, and at the same place each time."
        }
        Some("alignment") => "The stack and each object on it should have their alignment.",
        Some("offset") => {
            "An offset that does not fit its instruction should have been put in a register."
        }
        Some("effect" | "order") => {
            "The code should have the same stores and calls as before, in an order that means the same."
        }
        Some("value" | "root") => {
            "The instruction should read the value that it read before the pass, on every path."
        }
        Some(_) => "Each operand should have a place that meets its constraints.",
    }
}

impl Display for Bug {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { title, version, input: (name, input), .. } = self;
        let title = title.replace(|it: char| !it.is_alphanumeric() && !" -.".contains(it), " ");
        writeln!(f, "# {title}\n\n## Version\n\n{}\n## Input: {name}\n", fenced(version))?;
        self.legend.iter().try_for_each(|it| writeln!(f, "{it}\n"))?;
        writeln!(f, "{}", fenced(input))?;
        self.command.iter().try_for_each(|it| writeln!(f, "## Command\n\n{}", fenced(it)))?;
        self.output
            .iter()
            .try_for_each(|(heading, it)| writeln!(f, "## {heading}\n\n{}", fenced(it)))?;
        writeln!(f, "## What is wrong\n\n{}", fenced(&self.fault.join("\n")))?;
        writeln!(f, "## What should have happened\n\n{}", expectation(self.rule.as_deref()))?;
        match &self.evidence {
            _ if self.rule.is_none() => Ok(()),
            Evidence::Run { of, run, expected, actual } => {
                let lines = format!("run:      {run}\nexpected: {expected}\nactual:   {actual}");
                write!(
                    f,
                    "\n## Confirmed by running\n\nThe run is of {of}. Two builds without the fault agree on what is expected.\n\n{}",
                    fenced(&lines)
                )
            }
            Evidence::NotRun(cause) => {
                write!(f, "\n## Not confirmed by running\n\n{}", fenced(cause))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_text_cannot_close_its_fence() {
        assert_eq!(super::fenced("a\n```\n# b\n"), "````text\na\n```\n# b\n````\n");
    }
}
