//! `salve can-disrupt` and `salve reserve`.

use std::thread;
use std::time::Duration;

use clap::Args;
use salve_console::gate::{self, Disruptable, NodeQuery};

use super::people::print_recorded;
use super::plan::Fleet;
use crate::client::ServerFlags;
use crate::failure::{Exit, Failure, Result};
use crate::flags::{OutputFlag, values};
use crate::output::{Format, Terminal, remark};

const ASK_EVERY: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct CanDisrupt {
    /// The Node's name
    node: String,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    fleet: Fleet,
}

#[derive(Args)]
pub struct Reserve {
    /// The Node's name
    node: String,
    /// Needed when several clusters have such a Node
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// How long it counts as down, unless `salve release` ends that sooner
    #[arg(long = "for", value_name = "DURATION", value_parser = values::duration)]
    lasts: Duration,
    /// Why; it goes into the journal
    #[arg(long, value_parser = values::reason)]
    reason: String,
    /// Ask again until it is allowed
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    output: OutputFlag,
}

impl CanDisrupt {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let query = NodeQuery { node: self.node, cluster: self.fleet.cluster() };
        let answer: Disruptable = if self.fleet.is_given() {
            let (planned, at) = self.fleet.plan()?;
            remark("this answer is not the planner's, so it counts no reservation and no repair under way");
            query.can_disrupt(salve_console::Asking::without_limits(planned.core.engine(), at))?
        } else if !self.server.is_given() {
            return Err(Failure::unusable(
                "give --server URL or set SALVE_SERVER; or, to ask without a planner, -f or --kubeconfig",
            ));
        } else if self.fleet.has_what_ifs() {
            return Err(Failure::unusable(
                "a running planner has its own policies and time; --policy and --at need -f or --kubeconfig",
            ));
        } else {
            self.server.client()?.get("can-disrupt", &query)?
        };
        match (self.output.format, answer.guard) {
            (Format::Json, _) => terminal.json(&answer),
            (Format::Table, Some(guard)) => terminal.line(format_args!("No ({guard}). {}", answer.message)),
            (Format::Table, None) => terminal.line(format_args!("Yes. {}", answer.message)),
        }
        Ok(Exit::failed_if(!answer.allowed))
    }
}

impl Reserve {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let request = gate::Reserve {
            node: self.node,
            cluster: self.cluster,
            seconds: self.lasts.as_secs().max(1),
            reason: self.reason,
        };
        let (client, mut last_told) = (self.server.client()?, None);
        loop {
            let why = match client.propose("reserve", &request) {
                Ok(Ok(recorded)) => return Ok(print_recorded(&recorded, self.output.format, terminal)),
                Ok(Err(refusal)) if self.wait => refusal.message,
                // A planner that has answered before is being restarted, and not misspelt.
                Err(failure) if last_told.is_some() && failure.exit == Exit::Failed => failure.message,
                Ok(Err(failure)) | Err(failure) => return Err(failure),
            };
            // A reason may give its age, which is no news.
            let gist = why.replace(|c: char| c.is_ascii_digit(), "");
            if last_told.replace(gist.clone()) != Some(gist) {
                remark(format_args!("waiting: {why}"));
            }
            thread::sleep(ASK_EVERY);
        }
    }
}
