//! A report for people: in the terminal, or as a web page.

mod page;
mod plot;
mod sections;

use salve_planner::figures::Report;

pub use self::page::html;
use self::sections::Section;
use super::{Cell, Table, Terminal};

pub fn print(report: &Report, terminal: &mut Terminal) {
    terminal.paragraph(sections::period(report));
    for Section { title, summary, header, rows } in sections::all(report) {
        terminal.line("");
        terminal.heading(title);
        terminal.paragraph(summary);
        let mut table = Table::new(header);
        for row in rows {
            table.row(row.into_iter().map(Cell::from));
        }
        terminal.table(&mut table);
    }
}
