//! `salve plan`.

use std::path::PathBuf;

use clap::Args;
use salve_adapters::safety::{Inquiry, Origin};
use salve_adapters::{StatusFile, input};
use salve_planner::Planned;
use salve_proto::wire::{Event, Mode};
use salve_proto::{Name, Timestamp};

use crate::failure::{Exit, Result};
use crate::flags::{ClustersFlags, OutputFlag, Policies, PolicyFlag, values};
use crate::output::decisions::DecisionPrinter;
use crate::output::text::count;
use crate::output::{Format, Terminal, remark};

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    fleet: Fleet,
}

/// What is decided on without a running planner.
#[derive(Args)]
#[group(skip)]
pub struct Fleet {
    /// Objects saved with kubectl, and policies; - is standard input
    #[arg(short = 'f', long = "file", value_name = "FILE", num_args = 1.., conflicts_with_all = ["kubeconfig", "contexts"])]
    files: Vec<PathBuf>,
    /// A database's `status json` or replSetGetStatus reply, or a SafetyCheck's source, taken as read at --at
    #[arg(long = "status", value_name = "NAMESPACE/NAME=FILE", requires = "files")]
    statuses: Vec<StatusFile>,
    /// The time to decide at [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = values::time)]
    at: Option<Timestamp>,
    #[command(flatten)]
    policy: PolicyFlag,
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
        let (Planned { decisions, objects, .. }, _) = self.fleet.plan()?;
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
}

impl Fleet {
    pub fn is_given(&self) -> bool {
        !self.files.is_empty() || self.clusters.kubeconfig.is_some() || !self.clusters.contexts.is_empty()
    }

    pub fn has_what_ifs(&self) -> bool {
        self.at.is_some() || !self.policy.paths.is_empty()
    }

    pub fn cluster(&self) -> Option<String> {
        self.clusters.cluster.clone()
    }

    pub fn plan(&self) -> Result<(Planned, Timestamp)> {
        let policies = self.policy.read()?;
        warn_of_doubts(&policies.documents);
        let (clusters, at) =
            if self.files.is_empty() { self.live(&policies)? } else { self.saved(&policies)? };
        Ok((salve_planner::plan(policies.opening(Mode::Observe), clusters, at)?, at))
    }

    fn saved(&self, policies: &Policies) -> Result<(Listed, Timestamp)> {
        let at = self.at.unwrap_or_else(Timestamp::now);
        let mut documents = input::read(&self.files)?;
        warn_of_doubts(&documents);
        // A SafetyCheck among the policies is answered from the saved objects too.
        documents.extend(
            policies.documents.iter().filter(|it| Inquiry::of(&it.value, Origin::File).is_some()).cloned(),
        );
        let events = salve_adapters::saved_events(&documents, &self.statuses, at)?;
        Ok((vec![(self.clusters.cluster.as_deref().unwrap_or("default").into(), events)], at))
    }

    fn live(&self, policies: &Policies) -> Result<(Listed, Timestamp)> {
        tokio::runtime::Runtime::new()?.block_on(async {
            let mut clusters = Vec::new();
            let options =
                salve_watcher::Options { policies: policies.documents.clone(), ..Default::default() };
            for (name, api) in self.clusters.connect().await? {
                clusters.push((name.into(), salve_watcher::list_once(&api, &options).await?));
            }
            Ok((clusters, self.at.unwrap_or_else(Timestamp::now)))
        })
    }
}
