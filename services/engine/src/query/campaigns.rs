//! Campaigns, for people.

use salve_proto::wire::{Subject, campaign};
use salve_proto::{Guard, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::Window;
use crate::model::{Hold, count};
use crate::run::Engine;
use crate::run::campaigns::{Choice, Chooser};
use crate::state::ledger::{Boot, Campaign, Member, Progress};
use crate::state::world::hosts;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CampaignStatus {
    pub name: String,
    pub state: CampaignState,
    pub action: String,
    pub selector: String,
    /// Empty for all.
    pub clusters: Vec<String>,
    pub actor: String,
    pub reason: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub max_failures: u32,
    /// This and the next four count Nodes.
    pub total: u32,
    pub working: u32,
    pub done: u32,
    pub failed: u32,
    pub skipped: u32,
    /// Why no further Node begins now.
    pub waits_for: Option<String>,
    /// Only when one campaign is asked for by name.
    pub nodes: Vec<NodeStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CampaignState {
    Running,
    Paused,
    /// Its failures have reached their limit, and it waits for a person.
    Stopped,
    Cancelling,
    Cancelled,
    /// No Node is left. Some may have failed.
    Finished,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename = "CampaignNode")]
pub struct NodeStatus {
    pub cluster: String,
    pub node: String,
    pub zone: String,
    pub state: NodeState,
    pub began: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub before: Option<BootStatus>,
    pub after: Option<BootStatus>,
    pub replacement: Option<String>,
    /// Its proof, its failure, or where its work stands.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    Failed,
    Working,
    Done,
    /// It was gone before the work was done.
    Skipped,
    Pending,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootStatus {
    pub boot_id: String,
    pub kernel: String,
}

/// A Node in a campaign that has not been started.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedNode {
    pub cluster: String,
    pub node: String,
    pub zone: String,
    /// Nodes with one number could go together, and the first is the canary. Absent for one that is blocked.
    pub round: Option<u32>,
    /// A database's primary is on it.
    pub primary: bool,
    /// Whose steps and timeouts it would get.
    pub policy: Option<String>,
    pub guard: Option<Guard>,
    /// Why it could not go now, even alone.
    pub blocked: Option<String>,
    /// The campaign cannot start while it selects this Node.
    pub refused: bool,
}

fn state_of(campaign: &Campaign) -> CampaignState {
    match (campaign.cancelled.is_some(), campaign.ended.is_some()) {
        (true, true) => CampaignState::Cancelled,
        (true, false) => CampaignState::Cancelling,
        (false, true) => CampaignState::Finished,
        _ if campaign.is_stopped() => CampaignState::Stopped,
        _ if campaign.paused.is_some() => CampaignState::Paused,
        _ => CampaignState::Running,
    }
}

fn state_of_node(member: &Member) -> NodeState {
    match member.progress {
        Progress::Pending => NodeState::Pending,
        Progress::Working => NodeState::Working,
        Progress::Done => NodeState::Done,
        Progress::Failed => NodeState::Failed,
        Progress::Skipped => NodeState::Skipped,
    }
}

impl Engine {
    /// Those under way and the latest that have ended, without their Nodes.
    pub fn campaigns(&self, now: Timestamp) -> Vec<CampaignStatus> {
        self.state.ledger.campaigns.all().map(|(name, campaign)| self.summary(name, campaign, now)).collect()
    }

    pub fn campaign(&self, name: &str, now: Timestamp) -> Option<CampaignStatus> {
        self.campaign_with(name, &Window::EVERYTHING, now)
    }

    /// With one page of its Nodes, the failed and the working first.
    pub fn campaign_with(&self, name: &str, nodes: &Window, now: Timestamp) -> Option<CampaignStatus> {
        let campaign = self.state.ledger.campaigns.get(name)?;
        let fitting = campaign.members.iter().filter(|(subject, member)| {
            nodes.limit > 0 && nodes.fits(&[&member.node.key.name, &subject.cluster, &member.zone])
        });
        let mut members = Vec::from_iter(fitting);
        members.sort_by_key(|(_, member)| (state_of_node(member), member.began));
        let nodes = nodes.page(members, |(subject, member)| Some(self.node_status(subject, member))).items;
        Some(CampaignStatus { nodes, ..self.summary(name, campaign, now) })
    }

    fn summary(&self, name: &str, campaign: &Campaign, now: Timestamp) -> CampaignStatus {
        let state = state_of(campaign);
        let recorded = || {
            Some(self.state.ledger.incidents.get(&campaign::subject(name))?.current.ruling.message.clone())
        };
        CampaignStatus {
            name: name.to_owned(),
            state,
            action: campaign.spec.action.to_string(),
            selector: campaign.spec.selector.to_string(),
            clusters: campaign.spec.clusters.iter().map(ToString::to_string).collect(),
            actor: campaign.by.actor.to_string(),
            reason: campaign.by.reason.clone(),
            started: campaign.started,
            ended: campaign.ended,
            max_failures: campaign.spec.max_failures,
            total: count(campaign.members.len()),
            working: campaign.count(Progress::Working),
            done: campaign.count(Progress::Done),
            failed: campaign.count(Progress::Failed),
            skipped: campaign.count(Progress::Skipped),
            waits_for: if state == CampaignState::Running {
                self.waits_for(campaign, now)
            } else {
                recorded()
            },
            nodes: Vec::new(),
        }
    }

    fn waits_for(&self, campaign: &Campaign, now: Timestamp) -> Option<String> {
        let chooser = Chooser { engine: self, ledger: &self.state.ledger, campaign, now };
        let Choice::Wait(holds) = chooser.next() else { return None };
        // A full pool or budget says less than the work that fills it.
        let waits_for_own = |hold: &Hold| hold.in_turn && campaign.count(Progress::Working) > 0;
        if let Some((next, hold)) = holds.first().filter(|(_, hold)| !waits_for_own(hold)) {
            return Some(format!("{next} in {} is held ({}): {}", next.cluster, hold.guard, hold.message));
        }
        let (subject, member) = campaign.with(Progress::Working).min_by_key(|(_, member)| member.began)?;
        let role = if campaign.count(Progress::Done) == 0 { ", the canary," } else { "" };
        Some(format!(
            "{subject} in {}{role} is not done. {}",
            subject.cluster,
            self.node_status(subject, member).message
        ))
    }

    fn node_status(&self, subject: &Subject, member: &Member) -> NodeStatus {
        let boot = |boot: &Option<Boot>| {
            boot.as_ref().map(|it| BootStatus { boot_id: it.id.to_string(), kernel: it.kernel.to_string() })
        };
        let state = state_of_node(member);
        let current = self.state.ledger.incidents.get(subject).filter(|_| state == NodeState::Working);
        let message = current.map(|incident| &incident.current.ruling).map(|ruling| {
            match (ruling.guard, &ruling.action) {
                (Some(guard), _) => format!("It is held ({guard}): {}", ruling.message),
                (None, Some(action)) => format!("Its last step was {action}."),
                (None, None) => ruling.message.clone(),
            }
        });
        let is_down =
            self.state.world.at(&member.node).and_then(|it| hosts::node(it)).is_some_and(hosts::has_failed);
        let message = message.map(|it| if is_down { format!("It is not Ready. {it}") } else { it });
        NodeStatus {
            cluster: subject.cluster.to_string(),
            node: member.node.key.name.to_string(),
            zone: member.zone.to_string(),
            state,
            began: member.began,
            ended: member.ended,
            before: boot(&member.before),
            after: boot(&member.after),
            replacement: member.replacement.as_ref().map(ToString::to_string),
            message: message.unwrap_or_else(|| member.account.clone()),
        }
    }
}
