//! `salve status` and `salve explain`.

use clap::Args;
use salve_console::ExplainQuery;
use salve_console::status::{DEFAULT_LIMIT, StatusQuery};
use salve_proto::Timestamp;

use crate::failure::{Exit, Result};
use crate::flags::{OutputFlag, values};
use crate::output::text::time;
use crate::output::{Format, Terminal, explanation, remark, status};
use crate::source::{Source, SourceFlags, SourceOrExport};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    source: SourceFlags,
    /// As the planner saw it then: RFC 3339, or how long ago
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    at: Option<Timestamp>,
    /// Only this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Rows of each list, the worst first
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT)]
    limit: usize,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Args)]
pub struct Explain {
    /// NAME, NAMESPACE/NAME, KIND/NAMESPACE/NAME, a UID, or the id of a decision or an incident
    target: String,
    /// Only in this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    source: SourceOrExport,
    #[command(flatten)]
    output: OutputFlag,
}

impl Status {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let query =
            StatusQuery { cluster: self.cluster, at: self.at, limit: Some(self.limit), ..Default::default() };
        let found = match self.source.open()? {
            Source::Journal(history) => {
                let (found, last) = (query.run(&history)?, history.head().time);
                if self.output.format == Format::Table && self.at.is_none_or(|at| at > last) {
                    remark(format_args!(
                        "The journal ends at {}. Only --server can tell whether its planner still runs.",
                        time(last)
                    ));
                }
                found
            }
            Source::Server(client) => client.get("status", &query)?,
        };
        match self.output.format {
            Format::Json => terminal.json(&found),
            Format::Table => status::print(&found, terminal),
        }
        Ok(Exit::Success)
    }
}

impl Explain {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let query = ExplainQuery { target: self.target, cluster: self.cluster };
        let explanations = match self.source.open()? {
            Source::Journal(history) => query.run(&history)?,
            Source::Server(client) => client.get("explain", &query)?,
        };
        match self.output.format {
            Format::Json => {
                for explanation in &explanations {
                    terminal.json(explanation);
                }
            }
            Format::Table => explanation::print(&explanations, terminal),
        }
        Ok(Exit::Success)
    }
}
