//! Turns results into text, for people and for programs.
//!
//! Invariant: names and messages that came from a file or an allocator stay text. They never
//! become terminal controls, markup or a second line.

pub(crate) mod bug;
mod comparison;
mod gate;
mod html;
mod pair;
mod summary;
mod table;
mod verdict;

pub(crate) use comparison::Comparison;
pub(crate) use gate::{Check, GateReport, State};
pub(crate) use html::{Page, write_index};
pub(crate) use pair::JudgedPair;
pub(crate) use summary::CampaignReport;
pub(crate) use table::Table;
pub(crate) use verdict::Judged;
