//! Columns without borders, as kubectl prints them, that fit the terminal.
//!
//! The last column wraps. Columns for which there is no room go beneath their row, each after its heading.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::text::neutral;
use super::wrap;

const GAP: usize = 2;
const INDENT: usize = 4;
/// Text is hard to read in a narrower column.
const WRAPPED_MIN: usize = 36;

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Active,
    Waiting,
    Bad,
}

pub struct Cell {
    text: String,
    style: Style,
}

impl Tone {
    pub fn on(self, text: impl Display) -> Cell {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Active => AnsiColor::Cyan.on_default(),
            Self::Waiting => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        };
        Cell { text: neutral(&text.to_string()).into_owned(), style }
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
    has_begun: bool,
    rows: Vec<Vec<Cell>>,
    widths: Vec<usize>,
    always_wraps: bool,
}

/// How the rows of one run are printed.
struct Layout<'a> {
    header: &'a [&'a str],
    /// Of the columns that stand side by side.
    widths: Vec<usize>,
    /// The last column of the table, which is often a sentence.
    last: usize,
    room: usize,
    colour: bool,
}

impl Table {
    pub fn new(header: &'static [&'static str]) -> Self {
        Self { header, ..Self::default() }
    }

    /// Starts the columns this wide, for rows that arrive one by one.
    pub fn at_least(self, widths: &[usize]) -> Self {
        Self { widths: widths.to_vec(), ..self }
    }

    /// For what is only ever read by people: it has the usual width in a pipe too.
    pub fn always_wrapped(self) -> Self {
        Self { always_wraps: true, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn waiting_rows(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn take_lines(&mut self, colour: bool, room: Option<usize>) -> Vec<String> {
        let rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return Vec::new();
        }
        let heading = |name: &&str| Cell { text: (*name).into(), style: Style::new().bold() };
        let mut header = Vec::from_iter(self.header.iter().map(heading));
        for row in rows.iter().chain([&header]) {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.text.width().max(*width);
            }
        }
        let room = room.or(self.always_wraps.then_some(wrap::USUAL_WIDTH)).unwrap_or(usize::MAX);
        let last = self.widths.len().saturating_sub(1);
        let layout = Layout { header: self.header, widths: self.side_by_side(room), last, room, colour };
        header.truncate(layout.widths.len());
        let is_first = !std::mem::replace(&mut self.has_begun, true) && !header.is_empty();
        is_first.then_some(&header).into_iter().chain(&rows).flat_map(|row| layout.lines(row)).collect()
    }

    /// The widths of as many columns as fit, and at least of the first.
    fn side_by_side(&self, mut room: usize) -> Vec<usize> {
        let mut widths = Vec::new();
        for (index, &width) in self.widths.iter().enumerate() {
            let wraps = index + 1 == self.widths.len() && room >= WRAPPED_MIN;
            if width > room && !wraps && index > 0 {
                break;
            }
            widths.push(width.min(room));
            room = room.saturating_sub(width + GAP);
        }
        widths
    }
}

impl Layout<'_> {
    fn lines(&self, row: &[Cell]) -> Vec<String> {
        let (mut lines, mut start) = (vec![String::new()], 0);
        for (cell, &width) in row.iter().zip(&self.widths) {
            // Only the last of these can be too long.
            let mut parts = fitted(&cell.text, width).into_iter();
            let first = parts.next().unwrap_or_default();
            lines[0] += &self.painted(&first, cell.style);
            lines[0] += &" ".repeat((width + GAP).saturating_sub(first.width()));
            lines.extend(parts.map(|part| " ".repeat(start) + &self.painted(&part, cell.style)));
            start += width + GAP;
        }
        lines.extend(self.beneath(row));
        lines
    }

    fn beneath(&self, row: &[Cell]) -> Vec<String> {
        let (room, mut lines) = (self.room.saturating_sub(INDENT), Vec::<String>::new());
        let mut left = 0;
        for (index, cell) in row.iter().enumerate().skip(self.widths.len()) {
            if cell.text.is_empty() || cell.text == "-" {
                continue;
            }
            let is_sentence = index == self.last && cell.text.trim_end().ends_with('.');
            let text = match self.header.get(index).filter(|name| !name.is_empty() && !is_sentence) {
                Some(name) => format!("{}: {}", name.to_lowercase(), cell.text),
                None => cell.text.clone(),
            };
            match lines.last_mut().filter(|_| !is_sentence && GAP + text.width() <= left) {
                Some(line) => {
                    *line += &(" ".repeat(GAP) + &self.painted(&text, cell.style));
                    left -= GAP + text.width();
                }
                None => {
                    for part in fitted(&text, room) {
                        left = room.saturating_sub(part.width());
                        lines.push(" ".repeat(INDENT) + &self.painted(&part, cell.style));
                    }
                }
            }
        }
        lines
    }

    fn painted(&self, text: &str, style: Style) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.into() }
    }
}

fn fitted(text: &str, width: usize) -> Vec<String> {
    if text.width() <= width { vec![text.into()] } else { wrap::lines(text, width) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_rows_keep_the_columns_and_drop_the_header() {
        let mut table = Table::new(&["NAME", "NOTE"]);
        table.row(["a-long-name".into(), "one".into()]);
        let mut lines = table.take_lines(false, None);
        table.row(["b".into(), "two\nlines".into()]);
        lines.extend(table.take_lines(false, None));
        let lines: Vec<_> = lines.iter().map(|line| line.trim_end()).collect();
        assert_eq!(lines, ["NAME         NOTE", "a-long-name  one", r"b            two\nlines"]);
    }

    fn fitted_to(room: usize) -> Vec<String> {
        let mut table = Table::new(&["TARGET", "FINDING", "GUARD", "MESSAGE"]);
        let message = "Three of the five members are unhealthy, which is too many.";
        table.row(["machines/workers-1", "node-condition", "short-circuit", message].map(Cell::from));
        table.row(["web", "bad-rollout", "-", ""].map(Cell::from));
        table.take_lines(false, Some(room)).iter().map(|line| line.trim_end().to_owned()).collect()
    }

    #[test]
    fn the_last_column_wraps_while_it_has_room() {
        let lines = fitted_to(90);
        assert!(lines[1].ends_with("short-circuit  Three of the five members are"), "{lines:#?}");
        assert_eq!(lines[2], format!("{:51}unhealthy, which is too many.", ""));
    }

    #[test]
    fn columns_without_room_go_beneath_their_row() {
        let expected = [
            "TARGET              FINDING",
            "machines/workers-1  node-condition",
            "    guard: short-circuit",
            "    Three of the five members are",
            "    unhealthy, which is too many.",
            "web                 bad-rollout",
        ];
        assert_eq!(fitted_to(40), expected);
    }

    #[test]
    fn at_any_width_no_line_is_longer_and_no_word_is_lost() {
        for room in 20..130 {
            let lines = fitted_to(room);
            assert!(lines.iter().all(|line| line.width() <= room), "{lines:#?}");
            let text = lines.join(" ");
            assert!(["machines/workers-1", "short-circuit", "many."].iter().all(|it| text.contains(it)));
        }
    }
}
