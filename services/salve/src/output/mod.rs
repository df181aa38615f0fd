//! Standard output and standard error. Everything printed here is made [`neutral`] first.

pub mod campaigns;
pub mod decisions;
pub mod difference;
pub mod explanation;
pub mod progress;
pub mod report;
pub mod status;
pub mod story;
mod table;
pub mod text;
mod wrap;

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Stdout, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use serde::Serialize;

pub use table::{Cell, Table, Tone};
use text::neutral;

use crate::failure::{Failure, Result};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    /// One object a line
    Json,
}

/// Once a write fails it takes no more, so a command whose reader has left still ends with its own exit code.
pub struct Terminal {
    stdout: BufWriter<Stdout>,
    colour: bool,
    error: Option<io::Error>,
}

impl Terminal {
    pub fn new() -> Self {
        let stdout = io::stdout();
        let colour = AutoStream::choice(&stdout) != ColorChoice::Never;
        Self { stdout: BufWriter::new(stdout), colour, error: None }
    }

    pub fn is_closed(&self) -> bool {
        self.error.is_some()
    }

    pub fn line(&mut self, text: impl Display) {
        self.trusted_line(neutral(&text.to_string()));
    }

    pub fn heading(&mut self, text: impl Display) {
        let style = if self.colour { Style::new().bold() } else { Style::new() };
        self.trusted_line(format_args!("{style}{}{style:#}", neutral(&text.to_string())));
    }

    pub fn json(&mut self, value: &impl Serialize) {
        match serde_json::to_string(value) {
            Ok(json) => self.line(json),
            Err(error) => self.error = Some(error.into()),
        }
    }

    /// Prints the rows added since the last call.
    pub fn table(&mut self, table: &mut Table) {
        for line in table.take_lines(self.colour, wrap::terminal_width()) {
            self.trusted_line(line.trim_end());
        }
    }

    /// Prose, broken between words to fit the terminal, or else 80 columns.
    pub fn paragraph(&mut self, text: impl Display) {
        let width = wrap::terminal_width().unwrap_or(wrap::USUAL_WIDTH);
        for line in wrap::lines(&neutral(&text.to_string()), width) {
            self.trusted_line(line);
        }
    }

    /// Like a row of a table, it stays one line in a pipe.
    pub fn indented(&mut self, text: &str) {
        const INDENT: &str = "   ";
        let width = wrap::terminal_width().map_or(usize::MAX, |width| width - INDENT.len());
        for line in wrap::lines(&neutral(text), width) {
            self.trusted_line(format_args!("{INDENT}{line}"));
        }
    }

    /// Shows what is buffered, before a wait.
    pub fn show(&mut self) {
        let _kept = self.flush();
    }

    /// A reader that left is no failure. Any other lost output is.
    pub fn finish(mut self) -> Result<()> {
        self.show();
        match self.error {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::failed(error).about("cannot write to standard output"))
            }
            _ => Ok(()),
        }
    }

    fn trusted_line(&mut self, line: impl Display) {
        let _kept = writeln!(self, "{line}");
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) -> io::Result<()> {
        if self.error.is_none() {
            self.error = write(&mut self.stdout).err();
        }
        self.error.as_ref().map_or(Ok(()), |error| Err(error.kind().into()))
    }
}

/// For bytes that must arrive unchanged, such as an export.
impl Write for Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|stdout| stdout.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(BufWriter::flush)
    }
}

/// A line on standard error. Unlike `eprintln!`, it does not panic when nobody reads.
pub fn remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", neutral(&text.to_string()));
}
