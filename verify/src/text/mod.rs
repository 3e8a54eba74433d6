//! The `.rp` text format: a parser, and a printer whose output the parser reads back unchanged.
//!
//! Whatever the parser returns has passed [`validate`](crate::validate).

mod clauses;
mod cursor;
mod export;
mod file;
mod function;
mod operand;
mod print;
mod widths;

pub(crate) use cursor::{Cursor, is_name};
pub use file::{File, has_pairs, parse, parse_dumps, parse_each, parse_pairs, parse_target};

/// The label that the text need not give the block which goes on after an instruction of block
/// `before` that may unwind: `b.after1`, then `b.after2`.
fn continuation_label(before: &str) -> String {
    let numbered = before.rsplit_once(".after").and_then(|(base, n)| Some((base, n.parse().ok()?)));
    let (base, count): (_, u32) = numbered.unwrap_or((before, 0));
    format!("{base}.after{}", u64::from(count) + 1)
}
