//! Starting, steering and reading campaigns.

use salve_engine::Engine;
pub use salve_engine::campaigns::{CampaignState, CampaignStatus, NodeState, NodeStatus, PlannedNode};
use salve_proto::Timestamp;
use salve_proto::wire::campaign::{Change, Spec};
use salve_proto::wire::{Action, Ask};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, rename = "CampaignPlan")]
pub struct Plan {
    pub name: String,
    /// Labels of Nodes, as `kubectl -l` takes them.
    pub selector: String,
    /// Separated by commas. Without it, all.
    pub clusters: Option<String>,
    /// `reboot`, `replace`, `drain` or `run`.
    pub action: String,
    /// It stops when this many Nodes have failed: 1 by default.
    pub max_failures: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "StartCampaign")]
pub struct Start {
    pub campaign: Plan,
    pub reason: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "SteerCampaign")]
pub struct Steer {
    pub name: String,
    pub reason: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CampaignQuery {
    /// One campaign, with its Nodes.
    pub name: Option<String>,
}

impl Plan {
    pub fn preview(&self, engine: &Engine, now: Timestamp) -> Result<Vec<PlannedNode>, Refusal> {
        Ok(engine.preview_campaign(&self.spec(engine)?, now))
    }

    fn spec(&self, engine: &Engine) -> Result<Spec, Refusal> {
        let spec = Spec {
            selector: self
                .selector
                .parse()
                .map_err(|cause| Refusal::bad_request(format!("selector: {cause}")))?,
            clusters: self
                .clusters
                .iter()
                .flat_map(|list| list.split(','))
                .map(|name| name.trim().into())
                .collect(),
            action: Action::spelt(&self.action).map_or(self.action.as_str(), |action| action.as_str()).into(),
            max_failures: self.max_failures.unwrap_or(1),
        };
        engine.check_campaign(&self.name, &spec).map_err(Refusal::bad_request)?;
        Ok(spec)
    }
}

impl Start {
    pub(crate) fn start(self, engine: &Engine, _: Timestamp) -> Result<Ask, Refusal> {
        let change = Change::Start(Box::new(self.campaign.spec(engine)?));
        Ok(Ask::Campaign { name: self.campaign.name.into(), change })
    }
}

impl Steer {
    pub(crate) fn pause(self, engine: &Engine, now: Timestamp) -> Result<Ask, Refusal> {
        self.ask(Change::Pause, engine, now)
    }

    pub(crate) fn resume(self, engine: &Engine, now: Timestamp) -> Result<Ask, Refusal> {
        self.ask(Change::Resume, engine, now)
    }

    pub(crate) fn cancel(self, engine: &Engine, now: Timestamp) -> Result<Ask, Refusal> {
        self.ask(Change::Cancel, engine, now)
    }

    fn ask(self, change: Change, engine: &Engine, now: Timestamp) -> Result<Ask, Refusal> {
        named(&self.name, engine, now)?;
        Ok(Ask::Campaign { name: self.name.into(), change })
    }
}

impl CampaignQuery {
    /// The newest first.
    pub fn on(&self, engine: &Engine, now: Timestamp) -> Result<Vec<CampaignStatus>, Refusal> {
        let mut found = match &self.name {
            Some(name) => vec![named(name, engine, now)?],
            None => engine.campaigns(now),
        };
        found.sort_by_key(|campaign| std::cmp::Reverse(campaign.started));
        Ok(found)
    }
}

fn named(name: &str, engine: &Engine, now: Timestamp) -> Result<CampaignStatus, Refusal> {
    engine.campaign(name, now).ok_or_else(|| Refusal::not_found(format!("no campaign is named {name:?}")))
}
