//! `salve report`.

use std::io::Write;

use clap::{Args, ValueEnum};
use salve_proto::Timestamp;

use crate::failure::{Exit, Failure, Result};
use crate::flags::values;
use crate::output::progress::Progress;
use crate::output::{Terminal, report};
use crate::source::SourceOrExport;

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    source: SourceOrExport,
    /// From this time on: RFC 3339, or how long ago [default: the start of the journal]
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    since: Option<Timestamp>,
    /// Up to this time [default: the end of the journal]
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    until: Option<Timestamp>,
    /// How to print
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum, default_value = "table")]
    format: ReportFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum ReportFormat {
    Table,
    /// One object
    Json,
    /// One page with plots, which needs no other file
    Html,
}

impl Report {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(Failure::unusable("--since is later than --until"));
        }
        let (history, mut progress) = (self.source.history()?, Progress::new());
        let found =
            history.report(self.since, self.until, &mut |done, total| progress.update(done, total))?;
        drop(progress);
        match self.format {
            ReportFormat::Table => report::print(&found, terminal),
            ReportFormat::Json => terminal.json(&found),
            // The terminal keeps the error, and knows which ones are failures.
            ReportFormat::Html => _ = writeln!(terminal, "{}", report::html(&found)),
        }
        Ok(Exit::Success)
    }
}
