//! A running helper: sends it a file, and judges each allocation as it comes back.
//!
//! Invariant: each function that Cranelift starts on is handed on, with its allocation or its
//! trouble. If the helper dies, the request as a whole has trouble too.

use super::exported;
use super::judge::Allocated;
use super::targets::Isa;
use super::wire::Tag;
use anyhow::{Context, Result, bail};
use std::fmt;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

const TAGS: [Tag; 9] = {
    use Tag::*;
    [Function, Input, Output, Refusal, Text, Error, Panic, Compiled, End]
};

/// Cranelift's setting `regalloc_algorithm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Algorithm {
    #[value(alias = "ion")]
    Backtracking,
    #[value(name = "single_pass", aliases = ["single-pass", "fastalloc"])]
    SinglePass,
}

impl Algorithm {
    pub(crate) const ALL: [Self; 2] = [Self::Backtracking, Self::SinglePass];

    pub(crate) fn name(self) -> &'static str {
        ["backtracking", "single_pass"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Clif,
    /// Binary or text.
    Wasm,
    /// Bytes of which wasm-smith makes a module.
    Smith,
}

pub(crate) struct Request<'a> {
    pub(crate) format: Format,
    pub(crate) isa: Isa,
    pub(crate) algorithm: Algorithm,
    /// Cranelift's, each one word: `NAME` or `NAME=VALUE`.
    pub(crate) settings: &'a [String],
    pub(crate) bytes: &'a [u8],
}

/// Why Cranelift did not finish.
pub(crate) enum Trouble {
    Error(String),
    Refusal(String),
    Panic { place: String, message: String },
    Death { status: ExitStatus, last_words: Vec<String> },
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Error(message) => {
                write!(f, "Cranelift reported an error: {}", message.trim_end())
            }
            Self::Refusal(error) => write!(f, "regalloc2 fails with {error}"),
            Self::Panic { place, message } => write!(f, "panic at {place}: {message}"),
            Self::Death { status, last_words } => {
                write!(f, "Cranelift crashed, with {status}. {}", last_words.join(" ").trim())
            }
        }
    }
}

/// One function, on one target and with one algorithm.
#[derive(Default)]
pub(crate) struct Compiled {
    pub(crate) name: String,
    /// Such as `#2`, if the file names the target several times.
    pub(crate) variant: String,
    pub(crate) allocated: Option<Allocated>,
    pub(crate) trouble: Option<Trouble>,
}

pub(crate) struct Helper {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    messages: std::fs::File,
}

impl Helper {
    pub(crate) fn start(program: &Path) -> Result<Self> {
        let (messages, mut command) = (tempfile::tempfile()?, Command::new(program));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(messages.try_clone()?);
        let mut child =
            command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (requests, replies) = pipes.context("the helper has no pipes")?;
        Ok(Self { child, requests, replies: BufReader::new(replies), messages })
    }

    /// Hands each function to `visit`, and gives the trouble that is not of any one of them.
    /// After [`Trouble::Death`] this helper is of no more use.
    pub(crate) fn compile(
        &mut self,
        request: &Request,
        mut visit: impl FnMut(Compiled),
    ) -> Result<Option<Trouble>> {
        self.ask(["clif", "wasm", "smith"][request.format as usize], request);
        let (mut function, mut input, mut of_request) = (None::<Compiled>, None, None);
        loop {
            let Ok((tag, bytes)) = self.reply() else {
                let stopped = || Some(Trouble::Error("it stopped here".into()));
                function.into_iter().for_each(|it| visit(Compiled { trouble: stopped(), ..it }));
                return self.inquest().map(Some);
            };
            let text = || String::from_utf8_lossy(&bytes).into_owned();
            let lines = || text().split_once('\n').map(|(a, b)| (a.to_owned(), b.to_owned()));
            let mut trouble = None;
            match (tag, &mut function) {
                (Tag::Function, None) => {
                    let (variant, name) = lines().unwrap_or_default();
                    function = Some(Compiled { name, variant, ..Compiled::default() });
                }
                (Tag::Input, Some(_)) => input = Some(exported::input(&bytes)?),
                (Tag::Output, Some(Compiled { allocated: allocated @ None, .. })) => {
                    let input = input.take().context("the helper sent an output of nothing")?;
                    let it = allocated.insert(Allocated::new(
                        request.isa,
                        input,
                        exported::output(&bytes)?,
                    ));
                    // Printing VCode takes longer than a proof, so it is asked for only if it will be shown.
                    let _ = self.requests.write_all(&[u8::from(!it.is_proved())]);
                }
                (Tag::Text, Some(Compiled { allocated: Some(it), .. })) => it.name_by(&text()),
                (Tag::Refusal, _) => trouble = Some(Trouble::Refusal(text())),
                (Tag::Error, _) => trouble = Some(Trouble::Error(text())),
                (Tag::Panic, _) => {
                    let (place, message) = lines().unwrap_or_default();
                    trouble = Some(Trouble::Panic { place: within_crate(&place).into(), message });
                }
                (Tag::Compiled, Some(_)) => function.take().into_iter().for_each(&mut visit),
                (Tag::End, None) => return Ok(of_request),
                _ => bail!("the helper sent {tag:?} out of turn"),
            }
            // Cranelift panics on a refusal, so the first trouble is the cause.
            let first = function.as_mut().map_or(&mut of_request, |it| &mut it.trouble);
            *first = first.take().or(trouble);
        }
    }

    /// The module that wasm-smith makes of the request's bytes, as text.
    pub(super) fn generated_text(&mut self, request: &Request) -> Option<String> {
        self.ask("smith-text", request);
        let replies = std::iter::from_fn(|| self.reply().ok()).take_while(|it| it.0 != Tag::End);
        String::from_utf8(replies.last().filter(|it| it.0 == Tag::Text)?.1).ok()
    }

    fn ask(&mut self, format: &str, Request { isa, algorithm, settings, bytes, .. }: &Request) {
        let (isa, algorithm, settings) = (isa.name(), algorithm.name(), settings.join(" "));
        let line =
            format!("{format} {isa}-unknown-linux-gnu {algorithm} {} {settings}\n", bytes.len());
        // If the helper is gone, the wait for its reply finds out why.
        let _ = self.requests.write_all(&[line.as_bytes(), bytes].concat());
    }

    fn reply(&mut self) -> io::Result<(Tag, Vec<u8>)> {
        let mut head = [0; 5];
        self.replies.read_exact(&mut head)?;
        let [tag, length @ ..] = head;
        let tag = TAGS.into_iter().find(|&it| it as u8 == tag).ok_or(io::ErrorKind::InvalidData)?;
        let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
        self.replies.read_exact(&mut bytes)?;
        Ok((tag, bytes))
    }

    fn inquest(&mut self) -> Result<Trouble> {
        let _ = self.child.kill();
        let status = self.child.wait()?;
        self.messages.rewind()?;
        let last_words = io::read_to_string(&self.messages)?.lines().map(str::to_owned).collect();
        Ok(Trouble::Death { status, last_words })
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A path from its crate's folder on, which is the same on every machine.
fn within_crate(path: &str) -> &str {
    let source = path.rfind("/src/").or_else(|| path.rfind("/out/"));
    let folder = source.and_then(|source| path[..source].rfind('/'));
    folder.map_or(path, |slash| &path[slash + 1..])
}
