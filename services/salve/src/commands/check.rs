//! `salve check`.

use std::path::PathBuf;

use clap::Args;
use salve_adapters::{Severity, input};

use crate::failure::{Exit, Result};
use crate::flags::OutputFlag;
use crate::output::text::count;
use crate::output::{Format, Terminal};

#[derive(Args)]
pub struct Check {
    /// Files or folders; - is standard input
    #[arg(short = 'f', long = "file", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlag,
}

impl Check {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let report = salve_adapters::check(&input::read(&self.files)?);
        for problem in &report.problems {
            match (self.output.format, problem.severity) {
                (Format::Json, _) => terminal.json(problem),
                (Format::Table, Severity::Error) => terminal.line(format_args!("error: {problem}")),
                (Format::Table, Severity::Warning) => terminal.line(format_args!("warning: {problem}")),
            }
        }
        let errors = report.problems.iter().filter(|problem| problem.severity == Severity::Error).count();
        if self.output.format == Format::Table {
            let (checked, warnings) = (count(report.checked, "object"), report.problems.len() - errors);
            terminal.line(format_args!(
                "Checked {checked}: {}, {}.",
                count(errors, "error"),
                count(warnings, "warning")
            ));
        }
        Ok(Exit::failed_if(errors > 0))
    }
}
