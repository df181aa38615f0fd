//! The live Machine, Node and policy of one command.

use salve_adapters::api::ApiError;
use salve_adapters::json::Json;
use salve_adapters::machines::{self, CAPI_CLUSTER_LABEL};
use salve_adapters::{Watched, alerts, meta};
use salve_proto::wire::alerts::State;
use salve_proto::wire::machines::{Effect, Still};
use salve_proto::wire::{Body, Kind, ObjectRef};

use super::still::still_holds;
use crate::cluster::{Live, has_uid};
use crate::context::{Context, Stop};

/// Each object is whatever bears the name now; the accessors check that it is the one meant.
pub(super) struct Host<'h> {
    pub cx: &'h Context<'h>,
    pub effect: &'h Effect,
    machine: Option<Live>,
    node: Option<Live>,
    policy: Option<Live>,
    is_cluster_paused: bool,
    /// Why the alert that the command rests on is no ground for it.
    alert_lapse: Option<String>,
}

impl<'h> Host<'h> {
    pub async fn read(cx: &'h Context<'h>, effect: &'h Effect) -> Result<Self, ApiError> {
        let policy = effect.policy.as_ref().filter(|policy| !policy.uid.is_empty());
        let (machine, policy) = tokio::try_join!(named(cx, effect.machine.as_ref()), named(cx, policy))?;
        let cluster = machine.as_ref().and_then(|machine| machine.object.label(CAPI_CLUSTER_LABEL));
        let cluster = match (&effect.machine, cluster) {
            (Some(ObjectRef { kind: Kind::CapiMachine, namespace, .. }), Some(name)) => {
                cx.cluster.named(Kind::CapiCluster, namespace, name).await?
            }
            _ => None,
        };
        let is_cluster_paused = cluster.is_some_and(|cluster| machines::capi_cluster(&cluster.object).paused);
        // The Node comes last, since no write to its Machine can be made to depend on it.
        let alert_lapse = still_fires(cx, effect).await.err();
        let node = named(cx, effect.node.as_ref()).await?;
        Ok(Self { cx, effect, machine, node, policy, is_cluster_paused, alert_lapse })
    }

    pub fn machine(&self) -> Result<&Live, Stop> {
        the_same("Machine", self.effect.machine.as_ref(), self.machine.as_ref())
    }

    pub fn node(&self) -> Result<&Live, Stop> {
        the_same("Node", self.effect.node.as_ref(), self.node.as_ref())
    }

    pub fn policy(&self) -> Result<&Live, Stop> {
        the_same("policy", self.effect.policy.as_ref(), self.policy.as_ref())
    }

    pub fn is_under(&self, kind: Kind) -> bool {
        self.effect.policy.as_ref().is_some_and(|policy| policy.kind == kind)
    }

    pub fn is_machine_gone(&self) -> bool {
        self.effect.machine.is_some() && self.machine.is_none()
    }

    /// What every disruptive step needs: the same objects, no pause, and the fault that was decided on.
    pub fn expect_fault(&self) -> Result<(), Stop> {
        self.expect_unpaused()?;
        if self.effect.policy.as_ref().is_some_and(|policy| !policy.uid.is_empty()) {
            self.policy()?;
        }
        if self.node.is_some() && self.effect.node.as_ref().is_some_and(|node| !node.uid.is_empty()) {
            self.node()?;
        }
        self.alert_lapse.clone().map_or(Ok(()), |why| Err(Stop::Refused(why)))?;
        let machine = self.effect.machine.as_ref().map(|_| self.machine()).transpose()?;
        let machine = machine.map(|machine| machines::machine(&machine.object));
        let node = self.node.as_ref().map(|node| machines::node(&node.object));
        still_holds(self.effect, machine.as_ref(), node.as_ref()).map_err(Stop::Refused)
    }

    /// Powering a host off changes its conditions, so a Node that is not Ready need not show the first fault.
    pub fn expect_fault_unless_down(&self) -> Result<(), Stop> {
        if machines::node(&self.node()?.object).is_ready() {
            self.expect_fault()
        } else {
            self.expect_unpaused()
        }
    }

    pub fn expect_unpaused(&self) -> Result<(), Stop> {
        let paused =
            [&self.machine, &self.node, &self.policy].into_iter().flatten().find(|live| is_paused(live));
        match paused {
            Some(live) => Err(Stop::Refused(format!("{} {} is paused", live.resource.kind, live.name()))),
            None if self.is_cluster_paused => {
                Err(Stop::Refused("the Machine's Cluster is paused".to_owned()))
            }
            None => Ok(()),
        }
    }
}

async fn still_fires(cx: &Context<'_>, effect: &Effect) -> Result<(), String> {
    let (Still::Alert(query), Some(node)) = (&effect.still, &effect.node) else { return Ok(()) };
    let reading = alerts::read(cx.api, &cx.cluster.own_namespace, query).await;
    let reading =
        reading.map_err(|cause| format!("it is not known whether the alert still fires: {cause}"))?;
    match reading.on(&node.name).first().map(|alert| alert.state) {
        Some(State::Firing) => Ok(()),
        Some(State::Silenced) => Err("the alert has been silenced".to_owned()),
        Some(State::Pending) | None => Err("the alert no longer fires".to_owned()),
    }
}

async fn named(cx: &Context<'_>, reference: Option<&ObjectRef>) -> Result<Option<Live>, ApiError> {
    let Some(ObjectRef { kind, namespace, name, .. }) = reference else { return Ok(None) };
    cx.cluster.named(*kind, namespace, name).await
}

fn is_paused(live: &Live) -> bool {
    let body = Watched::of(&live.object)
        .and_then(|watched| watched.project(&live.object).ok())
        .map(|object| object.body);
    meta::is_paused(&live.object)
        || matches!(&body, Some(Body::MachinePolicy(policy)) if policy.paused.is_some())
        || matches!(&body, Some(Body::Machine(machine)) if machine.skipped)
}

fn the_same<'l>(what: &str, meant: Option<&ObjectRef>, live: Option<&'l Live>) -> Result<&'l Live, Stop> {
    Err(Stop::Refused(match (meant, live) {
        (Some(meant), Some(live)) if has_uid(&live.object, &meant.uid) => return Ok(live),
        (Some(meant), Some(_)) => format!("{what} {} has been created again under the same name", meant.name),
        (Some(meant), None) => format!("{what} {} is gone", meant.name),
        (None, _) => format!("this step needs a {what}, and the target has none"),
    }))
}
