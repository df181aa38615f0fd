//! `salve maintain`: planned work on every Node of a selection.

use std::thread;
use std::time::Duration;

use clap::{Args, Subcommand};
use salve_console::Recorded;
use salve_console::campaigns::{self, CampaignQuery, CampaignState, CampaignStatus, Plan};

use crate::client::{Client, ServerFlags};
use crate::failure::{Exit, Failure, Result};
use crate::flags::{OutputFlag, values};
use crate::output::campaigns::{Follower, print_list, print_one, print_plan};
use crate::output::{Format, Terminal};
use crate::source::{Source, SourceFlags};

const ASK_EVERY: Duration = Duration::from_secs(1);

#[derive(Subcommand)]
pub enum Maintain {
    /// Start a campaign, or show what it would do
    Start(Start),
    /// Show how far campaigns have come, and what they wait for
    Status(Status),
    /// Begin on no further Node; those under way are finished
    Pause(Steer),
    /// Go on after a pause, or past the failures that stopped it
    Resume(Steer),
    /// End a campaign, and take back its cordons
    Cancel(Steer),
}

#[derive(Args)]
pub struct Start {
    /// What to call the campaign
    name: String,
    /// Labels of Nodes, as kubectl takes them; kubernetes.io/hostname selects all
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: String,
    /// Each Node is cordoned and drained first. reboot and run are the steps of the Node's own policy
    #[arg(long, value_name = "reboot|replace|drain|run")]
    action: String,
    /// Only in this cluster; may be repeated [default: all]
    #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',')]
    clusters: Vec<String>,
    /// Stop and page when this many Nodes have failed [default: 1]
    #[arg(long, value_name = "N")]
    max_failures: Option<u32>,
    /// Why; it goes into the journal
    #[arg(long, value_parser = values::reason, required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Show the order, what can go together and what would block, and start nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Follow it to its end; exit 1 if a Node failed or it was cancelled
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Args)]
pub struct Status {
    /// One campaign, with each of its Nodes
    name: Option<String>,
    /// Follow it to its end; exit 1 if a Node failed or it was cancelled
    #[arg(long, requires = "name", conflicts_with = "data_dir")]
    wait: bool,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Args)]
pub struct Steer {
    /// The campaign's name
    name: String,
    /// Why; it goes into the journal
    #[arg(long, value_parser = values::reason)]
    reason: String,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    output: OutputFlag,
}

impl Maintain {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        match self {
            Self::Start(command) => command.run(terminal),
            Self::Status(command) => command.run(terminal),
            Self::Pause(command) => command.run("pause-campaign", terminal),
            Self::Resume(command) => command.run("resume-campaign", terminal),
            Self::Cancel(command) => command.run("cancel-campaign", terminal),
        }
    }
}

impl Start {
    fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let (client, format) = (self.server.client()?, self.output.format);
        let campaign = Plan {
            name: self.name.clone(),
            selector: self.selector,
            clusters: (!self.clusters.is_empty()).then(|| self.clusters.join(",")),
            action: self.action,
            max_failures: self.max_failures,
        };
        let Some(reason) = self.reason.filter(|_| !self.dry_run) else {
            let nodes: Vec<campaigns::PlannedNode> = client.get("preview-campaign", &campaign)?;
            print_plan(&nodes, format, terminal);
            return Ok(Exit::failed_if(nodes.iter().any(|node| node.refused)));
        };
        let recorded = client.post("start-campaign", &campaigns::Start { campaign, reason })?;
        if !self.wait || format == Format::Table {
            print_receipt(&recorded, format, terminal);
        }
        if self.wait { follow(&client, self.name, format, terminal) } else { Ok(Exit::Success) }
    }
}

impl Status {
    fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        if let Some(name) = self.name.clone().filter(|_| self.wait) {
            return follow(&self.source.server.client()?, name, self.output.format, terminal);
        }
        let query = CampaignQuery { name: self.name, ..Default::default() };
        let found = match self.source.open()? {
            Source::Journal(history) => {
                let (engine, time) = history.engine_at(None)?;
                query.clone().on(salve_console::Asking::without_limits(&engine, time))?
            }
            Source::Server(client) => client.get("campaigns", &query)?,
        };
        match (&query.name, &found[..]) {
            (Some(_), [one]) => print_one(one, self.output.format, terminal),
            _ => print_list(&found, self.output.format, terminal),
        }
        Ok(Exit::Success)
    }
}

impl Steer {
    fn run(self, route: &str, terminal: &mut Terminal) -> Result<Exit> {
        let recorded =
            self.server.client()?.post(route, &campaigns::Steer { name: self.name, reason: self.reason })?;
        print_receipt(&recorded, self.output.format, terminal);
        Ok(Exit::Success)
    }
}

fn print_receipt(recorded: &Recorded, format: Format, terminal: &mut Terminal) {
    match format {
        Format::Json => terminal.json(recorded),
        Format::Table => {
            terminal.line(format_args!("{} (journal record {}).", recorded.summary, recorded.seq))
        }
    }
    terminal.show();
}

fn follow(client: &Client, name: String, format: Format, terminal: &mut Terminal) -> Result<Exit> {
    let (query, mut follower, mut has_answered) =
        (CampaignQuery { name: Some(name), ..Default::default() }, Follower::new(), false);
    loop {
        match client.get::<Vec<CampaignStatus>>("campaigns", &query).map(|mut found| found.pop()) {
            Ok(Some(campaign)) if campaign.ended.is_some() || campaign.state == CampaignState::Stopped => {
                drop(follower);
                print_one(&campaign, format, terminal);
                return Ok(Exit::failed_if(campaign.state != CampaignState::Finished || campaign.failed > 0));
            }
            Ok(Some(campaign)) => follower.show(&campaign),
            Ok(None) => return Err(Failure::failed("the planner's answer has no campaign")),
            // The campaign may be rebooting the planner's own Node.
            Err(failure) if has_answered && failure.exit == Exit::Failed => follower.say(failure.message),
            Err(failure) => return Err(failure),
        }
        has_answered = true;
        thread::sleep(ASK_EVERY);
    }
}
