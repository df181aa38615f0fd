//! `salve adopt`.

use clap::{ArgGroup, Args};
use salve_adapters::adopt::{self, Direction, HealthCheck, Outcome};
use salve_proto::Name;
use salve_proto::wire::qualified;
use serde::Serialize;

use crate::failure::{Exit, Failure, Result};
use crate::flags::{ClustersFlags, OutputFlag};
use crate::output::{Format, Table, Terminal, Tone};

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true).args(["all", "names"])))]
pub struct Adopt {
    /// A health check: NAME, NAMESPACE/NAME, or either after KIND/
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Every health check, in every namespace
    #[arg(long)]
    all: bool,
    /// Give them back to the stock controller
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    clusters: ClustersFlags,
}

#[derive(Serialize)]
struct Row {
    cluster: String,
    kind: String,
    namespace: Name,
    name: Name,
    #[serde(flatten)]
    outcome: Outcome,
}

impl Adopt {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let rows = tokio::runtime::Runtime::new()?.block_on(self.turn())?;
        match self.output.format {
            Format::Json => {
                for row in &rows {
                    terminal.json(row);
                }
            }
            Format::Table if rows.is_empty() => terminal.line("There is no health check."),
            Format::Table => terminal.table(&mut self.table(&rows)),
        }
        Ok(Exit::failed_if(rows.iter().any(|row| matches!(row.outcome, Outcome::Refused(_)))))
    }

    async fn turn(&self) -> Result<Vec<Row>> {
        // Every name is looked up before anything is changed.
        let mut chosen = Vec::new();
        for (cluster, api) in self.clusters.connect().await? {
            let checks = adopt::health_checks(&api).await.map_err(Failure::from);
            let checks = checks.and_then(|checks| self.choose(checks));
            let checks = checks.map_err(|failure| failure.about(&cluster))?;
            chosen.push((cluster, api, checks));
        }
        let direction = if self.undo { Direction::Undo } else { Direction::Adopt };
        let mut rows = Vec::new();
        for (cluster, api, checks) in chosen {
            for check in checks {
                let outcome = check.turn(direction, &api).await;
                let outcome = outcome.unwrap_or_else(|error| Outcome::Refused(error.to_string()));
                let (cluster, key) = (cluster.clone(), check.key());
                rows.push(Row {
                    cluster,
                    kind: full_kind(&check),
                    namespace: key.namespace,
                    name: key.name,
                    outcome,
                });
            }
        }
        Ok(rows)
    }

    fn choose(&self, mut checks: Vec<HealthCheck>) -> Result<Vec<HealthCheck>> {
        for name in &self.names {
            let meant: Vec<String> =
                checks.iter().filter(|check| is_named(check, name)).map(full_name).collect();
            match meant.len() {
                1 => {}
                0 => return Err(Failure::unusable(format!("no health check is named {name}"))),
                _ => return Err(Failure::unusable(format!("{name} may mean {}", meant.join(" or ")))),
            }
        }
        checks.retain(|check| self.all || self.names.iter().any(|name| is_named(check, name)));
        Ok(checks)
    }

    fn table(&self, rows: &[Row]) -> Table {
        let mut table = Table::new(&["CLUSTER", "KIND", "NAME", "RESULT"]);
        for Row { cluster, kind, namespace, name, outcome } in rows {
            let result = match (outcome, self.undo) {
                (Outcome::Changed, false) => Tone::Good.on("adopted"),
                (Outcome::Changed, true) => Tone::Good.on("given back"),
                (Outcome::Unchanged, false) => "already adopted".into(),
                (Outcome::Unchanged, true) => "was not adopted".into(),
                (Outcome::Refused(cause), _) => Tone::Bad.on(format!("refused: {cause}")),
            };
            table.row([cluster.into(), kind.into(), qualified(namespace, name).into(), result]);
        }
        table
    }
}

/// Three API groups have a MachineHealthCheck.
fn full_kind(check: &HealthCheck) -> String {
    format!("{}.{}", check.resource.kind, check.resource.group)
}

fn full_name(check: &HealthCheck) -> String {
    let key = check.key();
    format!("{}/{}", full_kind(check), qualified(&key.namespace, &key.name))
}

fn is_named(check: &HealthCheck, text: &str) -> bool {
    let key = check.key();
    let is_its_name = |name: &str| key.name == name || qualified(&key.namespace, &key.name) == name;
    let is_its_kind = |kind: &str| {
        kind.eq_ignore_ascii_case(&check.resource.kind) || kind.eq_ignore_ascii_case(&full_kind(check))
    };
    is_its_name(text)
        || text.split_once('/').is_some_and(|(kind, name)| is_its_kind(kind) && is_its_name(name))
}
