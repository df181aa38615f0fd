//! Starting, steering and reading campaigns.

pub use salve_engine::campaigns::{CampaignState, CampaignStatus, NodeState, NodeStatus, PlannedNode};
use salve_engine::status::Window;
use salve_proto::wire::campaign::{Change, Spec};
use salve_proto::wire::{Action, Ask};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::asking::Asking;
use crate::holder::require_within;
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

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CampaignQuery {
    /// One campaign, with its Nodes.
    pub name: Option<String>,
    /// A part of a Node's name, cluster or zone.
    pub search: Option<String>,
    /// This and `limit` page its Nodes: all by default.
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

impl Plan {
    pub(crate) fn preview(self, asking: Asking) -> Result<Vec<PlannedNode>, Refusal> {
        Ok(asking.engine.preview_campaign(&self.spec(asking)?, asking.now))
    }

    fn spec(&self, Asking { engine, visible, .. }: Asking) -> Result<Spec, Refusal> {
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
        require_within(visible, &spec.clusters)?;
        engine.check_campaign(&self.name, &spec).map_err(Refusal::bad_request)?;
        Ok(spec)
    }
}

impl Start {
    pub(crate) fn start(self, asking: Asking) -> Result<Ask, Refusal> {
        let change = Change::Start(Box::new(self.campaign.spec(asking)?));
        Ok(Ask::Campaign { name: self.campaign.name.into(), change })
    }
}

impl Steer {
    pub(crate) fn pause(self, asking: Asking) -> Result<Ask, Refusal> {
        self.ask(Change::Pause, asking)
    }

    pub(crate) fn resume(self, asking: Asking) -> Result<Ask, Refusal> {
        self.ask(Change::Resume, asking)
    }

    pub(crate) fn cancel(self, asking: Asking) -> Result<Ask, Refusal> {
        self.ask(Change::Cancel, asking)
    }

    fn ask(self, change: Change, asking: Asking) -> Result<Ask, Refusal> {
        named(&self.name, &Window::new("", 0, 0), asking)?;
        Ok(Ask::Campaign { name: self.name.into(), change })
    }
}

impl CampaignQuery {
    /// The newest first.
    pub fn on(self, asking: Asking) -> Result<Vec<CampaignStatus>, Refusal> {
        let search = self.search.as_deref().unwrap_or_default();
        let nodes = Window::new(search, self.offset.unwrap_or(0), self.limit.unwrap_or(usize::MAX));
        let mut found = match &self.name {
            Some(name) => vec![named(name, &nodes, asking)?],
            None => asking.engine.campaigns(asking.now),
        };
        found.retain(|campaign| asking.visible.contains_all(&campaign.clusters));
        found.sort_by_key(|campaign| std::cmp::Reverse(campaign.started));
        Ok(found)
    }
}

/// A campaign that reaches beyond the visible clusters is not seen at all.
fn named(
    name: &str,
    nodes: &Window,
    Asking { engine, now, visible }: Asking,
) -> Result<CampaignStatus, Refusal> {
    let found = engine.campaign_with(name, nodes, now).filter(|it| visible.contains_all(&it.clusters));
    found.ok_or_else(|| Refusal::not_found(format!("no campaign is named {name:?}")))
}
