//! What people ask of a planner. Each request is journaled with the token's holder and a reason.

use std::time::Duration;

use clap::{ArgGroup, Args};
use salve_console::{Recorded, requests};
use salve_proto::{Guard, Known};
use serde::Serialize;

use crate::client::ServerFlags;
use crate::failure::{Exit, Result};
use crate::flags::{OutputFlag, values};
use crate::output::decisions::DecisionPrinter;
use crate::output::{Format, Terminal};

#[derive(Args)]
struct Sender {
    /// Why; it goes into the journal
    #[arg(long, value_parser = values::reason)]
    reason: String,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Args)]
#[command(group = ArgGroup::new("reach").required(true).multiple(true))]
struct Scope {
    /// One target: NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME
    #[arg(group = "reach")]
    target: Option<String>,
    /// The whole fleet
    #[arg(long, group = "reach", conflicts_with_all = ["target", "cluster", "policy"])]
    all: bool,
    /// One cluster, or the cluster of the target or policy
    #[arg(long, value_name = "NAME", group = "reach")]
    cluster: Option<String>,
    /// One policy, named as decisions name it
    #[arg(long, value_name = "NAME", group = "reach", conflicts_with = "target")]
    policy: Option<String>,
}

#[derive(Args)]
struct Named {
    /// NAME, NAMESPACE/NAME, KIND/NAMESPACE/NAME, or the id of its incident
    target: String,
    /// Needed when several clusters have such a target
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    scope: Scope,
    /// When it ends by itself [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = values::duration)]
    lasts: Option<Duration>,
    #[command(flatten)]
    sender: Sender,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    sender: Sender,
}

#[derive(Args)]
pub struct Answer {
    #[command(flatten)]
    named: Named,
    /// How long the answer stands [default: 15m]
    #[arg(long = "for", value_name = "DURATION", value_parser = values::duration)]
    lasts: Option<Duration>,
    #[command(flatten)]
    sender: Sender,
}

#[derive(Args)]
pub struct Repair {
    #[command(flatten)]
    named: Named,
    /// Such as reboot or reboot-machine [default: the policy's own steps]
    #[arg(long)]
    action: Option<String>,
    /// A guard to override for this one step; may be repeated
    #[arg(long = "override", value_name = "GUARD", value_delimiter = ',', value_parser = values::one_of(Guard::ALL))]
    overrides: Vec<Guard>,
    /// How long it may wait for the guards, and how long a cordon or a drain lasts [default: 15m]
    #[arg(long = "for", value_name = "DURATION", value_parser = values::duration)]
    lasts: Option<Duration>,
    #[command(flatten)]
    sender: Sender,
}

#[derive(Args)]
pub struct Clear {
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    sender: Sender,
}

#[derive(Args)]
pub struct Forget {
    /// The cluster's name
    cluster: String,
    #[command(flatten)]
    sender: Sender,
}

impl Pause {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let (scope, seconds) = (self.scope.into_request(), seconds(self.lasts));
        self.sender.send("pause", |reason| requests::Pause { scope, seconds, reason }, terminal)
    }
}

impl Resume {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let scope = self.scope.into_request();
        self.sender.send("resume", |reason| requests::Resume { scope, reason }, terminal)
    }
}

impl Answer {
    pub fn run(self, route: &str, terminal: &mut Terminal) -> Result<Exit> {
        let (Named { target, cluster }, seconds) = (self.named, seconds(self.lasts));
        self.sender.send(route, |reason| requests::Answer { target, cluster, seconds, reason }, terminal)
    }
}

impl Repair {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let Self { named: Named { target, cluster }, action, overrides, lasts, sender } = self;
        let overrides = overrides.into_iter().map(Known).collect();
        let request =
            |reason| requests::Repair { target, cluster, action, overrides, seconds: seconds(lasts), reason };
        sender.send("request", request, terminal)
    }
}

impl Clear {
    pub fn run(self, route: &str, terminal: &mut Terminal) -> Result<Exit> {
        let Named { target, cluster } = self.named;
        self.sender.send(route, |reason| requests::Clear { target, cluster, reason }, terminal)
    }
}

impl Forget {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        self.sender.send("forget", |reason| requests::Forget { cluster: self.cluster, reason }, terminal)
    }
}

impl Scope {
    fn into_request(self) -> requests::Scope {
        requests::Scope { all: self.all, cluster: self.cluster, policy: self.policy, target: self.target }
    }
}

fn seconds(lasts: Option<Duration>) -> Option<u64> {
    lasts.map(|lasts| lasts.as_secs().max(1))
}

impl Sender {
    fn send<T: Serialize>(
        self,
        route: &str,
        request: impl FnOnce(String) -> T,
        terminal: &mut Terminal,
    ) -> Result<Exit> {
        let recorded: Recorded = self.server.client()?.post(route, &request(self.reason))?;
        Ok(print_recorded(&recorded, self.output.format, terminal))
    }
}

pub fn print_recorded(recorded: &Recorded, format: Format, terminal: &mut Terminal) -> Exit {
    if format == Format::Json {
        terminal.json(recorded);
        return Exit::Success;
    }
    terminal.line(format_args!("{} (journal record {}).", recorded.summary, recorded.seq));
    let mut printer = DecisionPrinter::new(terminal, Format::Table);
    for decision in &recorded.decisions {
        printer.add(decision);
    }
    Exit::Success
}
