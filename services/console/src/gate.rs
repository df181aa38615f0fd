//! Asking the gate about a whole Node, for tools that do not evict.

use salve_proto::wire::Subject;
use salve_proto::wire::gate::{Disruption, Permission, Purpose};
use salve_proto::{Guard, Span, Uid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::asking::Asking;
use crate::refusal::Refusal;

/// A reservation that is forgotten holds repairs, so it must end.
const LONGEST: Span = Span::hours(7 * 24);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeQuery {
    pub node: String,
    /// Needed when several clusters have such a Node.
    pub cluster: Option<String>,
}

/// Whether the Node could go down now, keeping its disks.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Disruptable {
    pub cluster: String,
    pub node: String,
    pub allowed: bool,
    /// The guard that refuses.
    pub guard: Option<Guard>,
    pub message: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reserve {
    pub node: String,
    pub cluster: Option<String>,
    /// How long the Node counts as down, unless it is released sooner. At most seven days.
    pub seconds: u64,
    pub reason: String,
}

impl NodeQuery {
    pub fn can_disrupt(self, asking: Asking) -> Result<Disruptable, Refusal> {
        let (Asking { engine, now, .. }, (node, _)) = (asking, self.find(asking)?);
        let (guard, message) = match engine.can_disrupt(&node, now) {
            Permission::Granted => (
                None,
                match engine.protected_pods(&node, now) {
                    0 => "No database, SafetyCheck or DisruptionBudget protects a pod on it.".to_owned(),
                    1 => "Its one protected pod can be spared.".to_owned(),
                    pods => format!("Its {pods} protected pods can be spared."),
                },
            ),
            Permission::Refused { guard, message } => (Some(guard), message),
        };
        Ok(Disruptable {
            cluster: node.cluster.into(),
            node: node.name.into(),
            allowed: guard.is_none(),
            guard,
            message,
        })
    }

    /// A misspelt name must not pass for a Node that nothing protects.
    fn find(&self, Asking { engine, visible, .. }: Asking) -> Result<(Subject, Uid), Refusal> {
        let name = self
            .node
            .split_once('/')
            .filter(|(kind, _)| kind.eq_ignore_ascii_case("node"))
            .map_or(&*self.node, |(_, name)| name);
        let mut found = engine.find_node(name, self.cluster.as_deref());
        found.retain(|(node, _)| visible.contains(&node.cluster));
        match &found[..] {
            [] => {
                let within =
                    self.cluster.as_ref().map(|cluster| format!(" in cluster {cluster}")).unwrap_or_default();
                Err(Refusal::not_found(format!("Salve knows no Node {name:?}{within}")))
            }
            [only] => Ok(only.clone()),
            several => Err(Refusal::bad_request(format!(
                "{} Nodes are named {name:?}, such as one in {}; give the cluster",
                several.len(),
                several[0].0.cluster
            ))),
        }
    }
}

impl Reserve {
    pub(crate) fn disruption(self, caller: &str, asking: Asking) -> Result<Disruption, Refusal> {
        let lasts = Span::seconds(self.seconds);
        if lasts == Span::ZERO || lasts > LONGEST {
            return Err(Refusal::bad_request("seconds: a reservation lasts from a second to seven days"));
        }
        let (target, uid) = NodeQuery { node: self.node, cluster: self.cluster }.find(asking)?;
        let purpose = Purpose::Reserve { lasts, reason: self.reason.trim().to_owned() };
        Ok(Disruption { target, uid, caller: caller.into(), purpose })
    }
}
