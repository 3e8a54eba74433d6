//! Tells a fuzzer's raw input from text.
//!
//! Any bytes at all stand for some function. So text that was taken for such input would get the
//! verdict of a function that has nothing to do with it.

use std::path::Path;

/// How libFuzzer's artifacts are named. The entries of its corpus are named by their SHA-1 alone.
const PREFIXES: [&str; 6] =
    ["crash-", "timeout-", "oom-", "leak-", "slow-unit-", "minimized-from-"];
const SHA1_DIGITS: usize = 40;
/// A fuzzer's short input may be text by chance, but hardly of this many lines with words.
const LINES_OF_TEXT: usize = 3;

pub(super) fn has_fuzzer_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_hash = name.len() == SHA1_DIGITS && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the file at `path`, which has these `bytes`, is a fuzzer's input.
pub(super) fn is_raw(path: &Path, bytes: &[u8]) -> bool {
    // Without its zeros, UTF-16 looks like any other text.
    let plain: Vec<u8> = bytes.iter().copied().filter(|&byte| byte != 0).collect();
    let is_control = |byte: &&u8| byte.is_ascii_control() && !b"\t\n\r\x1b".contains(byte);
    // One random byte in nine is a control character, and every other one is not ASCII.
    let is_text = plain.iter().filter(is_control).count() * 50 <= plain.len()
        && (str::from_utf8(&plain).is_ok()
            || plain.iter().filter(|it| !it.is_ascii()).count() * 4 <= plain.len());
    let has_word = |line: &&[u8]| line.windows(2).any(|it| it.iter().all(u8::is_ascii_alphabetic));
    let lines = plain.split(|&byte| byte == b'\n').filter(has_word).count();
    match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("rp") => false,
        None if has_fuzzer_name(path) => !is_text || lines < LINES_OF_TEXT,
        _ => !is_text || plain.is_empty() && !bytes.is_empty(),
    }
}
