//! The helper's replies. This file is a part of both programs.
//!
//! A reply is a tag, a length of four bytes, and that many bytes. Numbers are little-endian.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    /// Cranelift starts on a function: a line with what sets its target apart, then its name.
    Function,
    /// What regalloc2 is given, as words of four bytes.
    Input,
    /// What regalloc2 gave, likewise. The helper then reads a byte, and sends the VCode unless that is 0.
    Output,
    /// regalloc2's error.
    Refusal,
    /// VCode, or a generated module.
    Text,
    /// Cranelift's error, about the present function if there is one.
    Error,
    /// A line with its file and line number, then its message.
    Panic,
    /// Cranelift has finished with the function, for better or worse.
    Compiled,
    /// The request is answered.
    End,
}
