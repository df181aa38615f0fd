//! `salve plan`.

use std::path::PathBuf;

use clap::Args;
use salve_adapters::{StatusFile, input};
use salve_proto::wire::{Event, Mode};
use salve_proto::{Name, Timestamp};

use crate::failure::{Exit, Result};
use crate::flags::{ClustersFlags, OutputFlag, Policies, PolicyFlag, values};
use crate::output::decisions::DecisionPrinter;
use crate::output::text::count;
use crate::output::{Format, Terminal, remark};

#[derive(Args)]
pub struct Plan {
    /// Objects saved with kubectl, and policies; - is standard input [default: the live cluster]
    #[arg(short = 'f', long = "file", value_name = "FILE", num_args = 1.., conflicts_with_all = ["kubeconfig", "contexts"])]
    files: Vec<PathBuf>,
    /// A database's `status json` or replSetGetStatus reply, taken as read at --at
    #[arg(long = "status", value_name = "NAMESPACE/NAME=FILE", requires = "files")]
    statuses: Vec<StatusFile>,
    /// The time to decide at [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = values::time)]
    at: Option<Timestamp>,
    #[command(flatten)]
    policy: PolicyFlag,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    clusters: ClustersFlags,
}

type Listed = Vec<(Name, Vec<Event>)>;

fn warn_of_doubts(documents: &[input::Document]) {
    for doubt in salve_adapters::doubts(documents) {
        remark(format_args!("warning: {doubt}"));
    }
}

impl Plan {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let policies = self.policy.read()?;
        warn_of_doubts(&policies.documents);
        let (clusters, at) = if self.files.is_empty() { self.live(&policies)? } else { self.saved()? };
        let events = clusters.iter().flat_map(|(_, events)| events);
        let objects = events.filter(|event| matches!(event, Event::Upsert(_))).count();
        let decisions = salve_planner::plan(policies.opening(Mode::Observe), clusters, at)?;
        if decisions.is_empty() && self.output.format == Format::Table {
            terminal.line(format_args!(
                "No decisions: of {} that Salve reads, none that a policy covers is due for repair.",
                count(objects, "object")
            ));
        }
        let mut printer = DecisionPrinter::new(terminal, self.output.format);
        for decision in &decisions {
            printer.add(decision);
        }
        Ok(Exit::Success)
    }

    fn saved(&self) -> Result<(Listed, Timestamp)> {
        let at = self.at.unwrap_or_else(Timestamp::now);
        let documents = input::read(&self.files)?;
        let events = salve_adapters::saved_events(&documents, &self.statuses, at)?;
        warn_of_doubts(&documents);
        Ok((vec![(self.clusters.cluster.as_deref().unwrap_or("default").into(), events)], at))
    }

    fn live(&self, policies: &Policies) -> Result<(Listed, Timestamp)> {
        tokio::runtime::Runtime::new()?.block_on(async {
            let mut clusters = Vec::new();
            for (name, api) in self.clusters.connect().await? {
                clusters.push((name.into(), salve_watcher::list_once(&api, &policies.documents).await?));
            }
            Ok((clusters, self.at.unwrap_or_else(Timestamp::now)))
        })
    }
}
