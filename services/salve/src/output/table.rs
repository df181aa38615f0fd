//! Columns without borders, as kubectl prints them.

use std::fmt::Display;

use comfy_table::{Attribute, Color, ColumnConstraint, Width, presets};

use super::text::neutral;

const GAP: u16 = 2;

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Active,
    Waiting,
    Bad,
}

pub struct Cell(comfy_table::Cell);

impl Tone {
    pub fn on(self, text: impl Display) -> Cell {
        let cell = comfy_table::Cell::new(neutral(&text.to_string()));
        Cell(match self {
            Self::Plain => cell,
            Self::Good => cell.fg(Color::DarkGreen),
            Self::Active => cell.fg(Color::DarkCyan),
            Self::Waiting => cell.fg(Color::DarkYellow),
            Self::Bad => cell.fg(Color::DarkRed),
        })
    }
}

impl<T: Display> From<T> for Cell {
    fn from(text: T) -> Self {
        Tone::Plain.on(text)
    }
}

/// It can be printed a few rows at a time: the header comes once, and columns only widen.
#[derive(Default)]
pub struct Table {
    header: &'static [&'static str],
    rows: Vec<Vec<comfy_table::Cell>>,
    widths: Vec<u16>,
}

impl Table {
    pub fn new(header: &'static [&'static str]) -> Self {
        Self { header, ..Self::default() }
    }

    /// Starts the columns this wide, for rows that arrive one by one.
    pub fn at_least(self, widths: &[u16]) -> Self {
        Self { widths: widths.to_vec(), ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().map(|cell| cell.0).collect());
    }

    pub fn waiting_rows(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn take_lines(&mut self, colour: bool) -> Vec<String> {
        if self.rows.is_empty() {
            return Vec::new();
        }
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).force_no_tty();
        if colour {
            table.enforce_styling();
        }
        let header = std::mem::take(&mut self.header);
        if !header.is_empty() {
            table.set_header(
                header.iter().map(|name| comfy_table::Cell::new(name).add_attribute(Attribute::Bold)),
            );
        }
        table.style_text_only();
        table.add_rows(self.rows.drain(..));
        let needed = table.column_max_content_widths();
        self.widths.resize(needed.len(), 0);
        for ((column, width), needed) in table.column_iter_mut().zip(&mut self.widths).zip(needed) {
            *width = needed.max(*width);
            column.set_padding((0, GAP));
            column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(width.saturating_add(GAP))));
        }
        table.lines().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_rows_keep_the_columns_and_drop_the_header() {
        let mut table = Table::new(&["NAME", "NOTE"]);
        table.row(["a-long-name".into(), "one".into()]);
        let mut lines = table.take_lines(false);
        table.row(["b".into(), "two\nlines".into()]);
        lines.extend(table.take_lines(false));
        let lines: Vec<_> = lines.iter().map(|line| line.trim_end()).collect();
        assert_eq!(lines, ["NAME         NOTE", "a-long-name  one", r"b            two\nlines"]);
    }
}
