//! `salve check`.

use std::path::PathBuf;

use clap::Args;
use salve_adapters::{Problem, Severity, input};

use crate::failure::{Exit, Failure, Result};
use crate::flags::OutputFlag;
use crate::output::text::count;
use crate::output::{Format, Terminal};

const NOTHING_FOUND: &str = "there is no policy or database manifest of a kind that Salve knows";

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
        let mut report = salve_adapters::check(&input::read(&self.files)?);
        let names = self.files.iter().map(|path| path.display().to_string());
        if report.checked == 0 {
            return Err(Failure::unusable(NOTHING_FOUND).about(Vec::from_iter(names).join(", ")));
        }
        // A folder is expected to hold other manifests too.
        for (name, _) in names.zip(&self.files).filter(|(_, path)| path.is_file()) {
            if !report.files.contains(&name) {
                let problem = Problem::in_file(&name, None, NOTHING_FOUND);
                report.problems.push(Problem { severity: Severity::Warning, ..problem });
            }
        }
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
