//! Campaigns, as `salve maintain` shows them.

use indicatif::{ProgressBar, ProgressStyle};
use salve_console::campaigns::{CampaignState, CampaignStatus, NodeState, PlannedNode};

use super::text::{count, neutral, or_dash, time};
use super::{Cell, Format, Table, Terminal, Tone, remark};

pub const HEADER: &[&str] =
    &["CAMPAIGN", "STATE", "ACTION", "DONE", "WORKING", "FAILED", "STARTED", "WAITS FOR"];

fn state(campaign: &CampaignStatus) -> (Tone, &'static str) {
    match campaign.state {
        CampaignState::Running => (Tone::Active, "running"),
        CampaignState::Paused => (Tone::Waiting, "paused"),
        CampaignState::Stopped => (Tone::Bad, "stopped"),
        CampaignState::Cancelling => (Tone::Waiting, "cancelling"),
        CampaignState::Cancelled => (Tone::Plain, "cancelled"),
        CampaignState::Finished => (if campaign.failed == 0 { Tone::Good } else { Tone::Bad }, "finished"),
    }
}

fn zone(name: &str) -> Cell {
    or_dash(Some(name).filter(|name| !name.is_empty())).into()
}

pub fn row(campaign: &CampaignStatus) -> Vec<Cell> {
    let (tone, state) = state(campaign);
    vec![
        (&campaign.name).into(),
        tone.on(state),
        (&campaign.action).into(),
        format_args!("{}/{}", campaign.done, campaign.total).into(),
        campaign.working.into(),
        campaign.failed.into(),
        time(campaign.started).into(),
        or_dash(campaign.waits_for.as_ref()).into(),
    ]
}

pub fn print_list(campaigns: &[CampaignStatus], format: Format, terminal: &mut Terminal) {
    let mut table = Table::new(HEADER);
    for campaign in campaigns {
        match format {
            Format::Json => terminal.json(campaign),
            Format::Table => table.row(row(campaign)),
        }
    }
    terminal.table(&mut table);
    if campaigns.is_empty() {
        remark("There is no campaign.");
    }
}

pub fn print_one(campaign: &CampaignStatus, format: Format, terminal: &mut Terminal) {
    if format == Format::Json {
        return terminal.json(campaign);
    }
    let CampaignStatus {
        name, action, selector, actor, reason, total, working, done, failed, skipped, ..
    } = campaign;
    terminal.heading(format_args!("Campaign {name} is {}", state(campaign).1));
    terminal.line(format_args!(
        "{action} of {selector}, started by {actor} at {}: {reason}",
        time(campaign.started)
    ));
    terminal.line(format_args!(
        "Of {total} Nodes: {done} done, {working} under way, {failed} failed, {skipped} gone."
    ));
    if let Some(why) = &campaign.waits_for {
        terminal.line(format_args!("Waiting: {why}"));
    }
    let mut table = Table::new(&["NODE", "CLUSTER", "ZONE", "STATE", "ENDED", "MESSAGE"]);
    for node in &campaign.nodes {
        let state = match node.state {
            NodeState::Failed => Tone::Bad.on("failed"),
            NodeState::Working => Tone::Active.on("working"),
            NodeState::Done => Tone::Good.on("done"),
            NodeState::Skipped => "skipped".into(),
            NodeState::Pending => "pending".into(),
        };
        let ended = or_dash(node.ended.map(time)).into();
        table.row([
            (&node.node).into(),
            (&node.cluster).into(),
            zone(&node.zone),
            state,
            ended,
            (&node.message).into(),
        ]);
    }
    terminal.line("");
    terminal.table(&mut table);
}

pub fn print_plan(nodes: &[PlannedNode], format: Format, terminal: &mut Terminal) {
    if format == Format::Json {
        for node in nodes {
            terminal.json(node);
        }
        return;
    }
    let mut table = Table::new(&["ROUND", "NODE", "CLUSTER", "ZONE", "POLICY", "NOTE"]);
    for node in nodes {
        let note = match (&node.blocked, node.guard) {
            (Some(why), Some(guard)) => Tone::Waiting.on(format_args!("Held now ({guard}): {why}")),
            (Some(why), None) => Tone::Bad.on(why),
            _ if node.round == Some(1) => "The canary.".into(),
            _ if node.primary => "It has a database's primary.".into(),
            _ => "".into(),
        };
        table.row([
            or_dash(node.round).into(),
            (&node.node).into(),
            (&node.cluster).into(),
            zone(&node.zone),
            or_dash(node.policy.as_ref()).into(),
            note,
        ]);
    }
    terminal.table(&mut table);
    let rounds = nodes.iter().filter_map(|node| node.round).max().unwrap_or(0);
    let blocked = nodes.iter().filter(|node| node.blocked.is_some()).count();
    terminal.line("");
    terminal.line(format_args!(
        "{}: {} in {}, and {blocked} blocked. The Nodes of a round can go together. Nothing was started.",
        count(nodes.len(), "Node"),
        nodes.len() - blocked,
        count(rounds as usize, "round")
    ));
}

/// A bar on a terminal, and a line for each change in a log.
pub struct Follower {
    bar: ProgressBar,
    last_said: String,
}

impl Follower {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("[{bar:30}] {pos}/{len} {elapsed} {wide_msg}")
            .expect("a fixed template");
        Self {
            bar: ProgressBar::no_length().with_style(style.progress_chars("=> ")),
            last_said: String::new(),
        }
    }

    pub fn show(&mut self, campaign: &CampaignStatus) {
        self.bar.set_length(campaign.total.into());
        self.bar.set_position((campaign.done + campaign.failed + campaign.skipped).into());
        let (state, why) = (state(campaign).1, campaign.waits_for.as_deref().unwrap_or_default());
        self.say(format!("{state}, {} under way, {} failed. {why}", campaign.working, campaign.failed));
    }

    pub fn say(&mut self, message: String) {
        self.bar.set_message(neutral(&message).to_string());
        let line = format!("{}/{} {message}", self.bar.position(), self.bar.length().unwrap_or(0));
        if self.bar.is_hidden() && line != self.last_said {
            remark(&line);
        }
        self.last_said = line;
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
