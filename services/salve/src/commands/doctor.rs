//! `salve doctor`.

use clap::Args;
use salve_adapters::api::{Api, ApiError};
use salve_adapters::doctor::{self, Level, Note};
use salve_adapters::input::Document;
use salve_proto::wire::Mode;
use serde::Serialize;

use crate::failure::{Exit, Result};
use crate::flags::{ClustersFlags, ModeFlag, OutputFlag, PolicyFlag};
use crate::output::{Format, Table, Terminal, Tone};

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    mode: ModeFlag,
    #[command(flatten)]
    policy: PolicyFlag,
    /// The namespace that Salve runs in, with its steps' Secrets and CronJobs [default: the context's or the pod's]
    #[arg(long, env = "SALVE_NAMESPACE")]
    namespace: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    clusters: ClustersFlags,
}

#[derive(Serialize)]
struct ClusterNote {
    cluster: String,
    #[serde(flatten)]
    note: Note,
}

impl Doctor {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let notes = tokio::runtime::Runtime::new()?.block_on(self.examine())?;
        match self.output.format {
            Format::Json => {
                for note in &notes {
                    terminal.json(note);
                }
            }
            Format::Table => {
                terminal.table(&mut table(&notes));
                print_starters(&notes, terminal);
            }
        }
        Ok(Exit::failed_if(notes.iter().any(|found| found.note.level == Level::Error)))
    }

    async fn examine(&self) -> Result<Vec<ClusterNote>> {
        let policies = self.policy.documents()?;
        let mut found = Vec::new();
        for (cluster, api) in self.clusters.connect().await? {
            // One cluster that is down must not hide the others' notes.
            let notes = self.notes(&api, &policies).await;
            let notes = notes.unwrap_or_else(|error| vec![Note::error("connection", api.context(), error)]);
            found.extend(notes.into_iter().map(|note| ClusterNote { cluster: cluster.clone(), note }));
        }
        Ok(found)
    }

    async fn notes(&self, api: &Api, policies: &[Document]) -> Result<Vec<Note>, ApiError> {
        let home = self.namespace.as_deref().unwrap_or(api.namespace());
        let mut notes = doctor::examine(api, home, policies, self.mode.mode != Mode::Observe).await?;
        let options = salve_watcher::Options {
            policies: policies.to_vec(),
            namespace: self.namespace.clone(),
            ..Default::default()
        };
        notes.extend(salve_watcher::poll_once(api, &options).await);
        Ok(notes)
    }
}

fn table(notes: &[ClusterNote]) -> Table {
    let mut table = Table::new(&["CLUSTER", "LEVEL", "CHECK", "SUBJECT", "MESSAGE"]);
    for ClusterNote { cluster, note } in notes {
        let level = match note.level {
            Level::Ok => Tone::Good.on("ok"),
            Level::Warning => Tone::Waiting.on("warning"),
            Level::Error => Tone::Bad.on("error"),
        };
        table.row([cluster.into(), level, note.check.into(), (&note.subject).into(), (&note.message).into()]);
    }
    table
}

fn print_starters(notes: &[ClusterNote], terminal: &mut Terminal) {
    for ClusterNote { cluster, note } in notes {
        let Some(starter) = &note.starter else { continue };
        terminal.line("");
        terminal.line(format_args!("# A starter policy for the Nodes of {cluster} that none covers. Try it with `salve plan --policy FILE`."));
        for line in starter.lines() {
            terminal.line(line);
        }
    }
}
