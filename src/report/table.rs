//! Columns of figures, each row under a name.

use crate::terminal::printable;
use comfy_table::{CellAlignment, presets};
use std::fmt;

/// The first column is aligned left, and the others right.
pub(crate) struct Table(comfy_table::Table);

impl Table {
    pub(crate) fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(Vec::from_iter(headings));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment([CellAlignment::Left, CellAlignment::Right][index.min(1)]);
        }
        Self(table)
    }

    pub(crate) fn row(&mut self, name: &str, figures: impl IntoIterator<Item: ToString>) {
        let figures = figures.into_iter().map(|figure| figure.to_string());
        self.0.add_row(Vec::from_iter(std::iter::once(printable(name).to_string()).chain(figures)));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.0.trim_fmt())
    }
}
