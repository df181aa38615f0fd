//! Sets the out-of-service taint on a host that is off, and takes it back.

use salve_adapters::json::Json;
use salve_adapters::machines::{FENCED, OUT_OF_SERVICE};
use salve_proto::wire::hooks::{Hook, Redfish};
use serde_json::{Value, json};

use super::host::Host;
use super::power::{self, Power};
use super::rounds::Rounds;
use super::{job, leftovers, webhook};
use crate::conditions;
use crate::context::{COMMANDS, Stop};

const TAINT_ATTEMPTS_MAX: usize = 8;

/// The taint makes Kubernetes start the host's pods elsewhere and detach their volumes by force. On a host that
/// still runs, that would corrupt them.
pub(super) async fn fence(host: Host<'_>, hook: &Hook) -> Result<String, Stop> {
    let (cx, effect, node) = (host.cx, host.effect, host.node()?);
    let name = node.name().to_owned();
    if cx.was_claimed(&node.object) {
        return Ok(format!("{name} was fenced by an earlier delivery"));
    }
    if !matches!(hook, Hook::Job(_)) {
        note_beginning(&host).await?;
    }
    let proof = match hook {
        Hook::Redfish(redfish) => {
            let rounds = Rounds::begin(&host);
            power::switch(host, redfish, Power::Off, &rounds).await?;
            "its controller reports PowerState Off".to_owned()
        }
        Hook::Webhook(hook) => {
            webhook::fence(host, hook).await?;
            "the webhook confirmed that it is off".to_owned()
        }
        Hook::Job(hook) => job::complete(host, hook).await?,
    };
    // Starting the whole step again at a conflict would call the hook again.
    for _ in 0..TAINT_ATTEMPTS_MAX {
        if let Some(pause) = cx.cluster.brake().await {
            return Err(Stop::Refused(pause));
        }
        match set_taint(&Host::read(cx, effect).await?).await {
            Err(Stop::Conflict) => {}
            Err(Stop::Failed(cause)) => {
                return Err(Stop::Unfinished(format!("{name} is off, but has no taint yet: {cause}")));
            }
            tainted => return Ok(format!("fenced {name}: {proof}; {}", tainted?)),
        }
    }
    Err(Stop::Unfinished(format!("{name} is off, but kept changing as its taint was being set")))
}

/// A call leaves no trace in the cluster, as a Job does. Without one, a second delivery that is barred would say that
/// nothing ran, of a host that may be off.
async fn note_beginning(host: &Host<'_>) -> Result<(), Stop> {
    let (cx, node) = (host.cx, host.node()?);
    if cx.was_begun(&node.object) {
        cx.acknowledge();
        return Ok(());
    }
    host.expect_fault_unless_down()?;
    let patch = json!({"metadata": {"annotations": {COMMANDS: cx.claims_with_beginning(&node.object)}}});
    cx.prepare(node.patch(patch)).await.map(drop)
}

async fn set_taint(host: &Host<'_>) -> Result<&'static str, Stop> {
    let node = host.node()?;
    host.expect_fault_unless_down()?;
    let mut patch = json!({"metadata": {"annotations": {COMMANDS: host.cx.claims_with_own(&node.object)}}});
    if taint(&node.object).is_some() {
        host.cx.write(node.patch(patch)).await?;
        return Ok("it had the out-of-service taint already");
    }
    let now = conditions::now();
    let own =
        json!({"key": OUT_OF_SERVICE, "value": "nodeshutdown", "effect": "NoExecute", "timeAdded": now});
    patch["metadata"]["annotations"][FENCED] = json!(now);
    patch["spec"]["taints"] = node.object.items("spec.taints").iter().chain([&own]).cloned().collect();
    host.cx.write(node.patch(patch)).await?;
    Ok("set the out-of-service taint")
}

pub(super) async fn power_on(host: Host<'_>, redfish: &Redfish) -> Result<String, Stop> {
    let (name, rounds) = (host.node()?.name().to_owned(), Rounds::begin(&host));
    let host = wait_until_empty(host, &rounds).await?;
    power::switch(host, redfish, Power::On, &rounds).await?;
    Ok(format!("the controller of {name} reports PowerState On"))
}

pub(super) async fn unfence(mut host: Host<'_>) -> Result<String, Stop> {
    if host.node().is_ok_and(|node| own_taint(&node.object).is_some()) {
        let rounds = Rounds::begin(&host);
        host = wait_until_empty(host, &rounds).await?;
    }
    let Some(node) = host.node().ok().filter(|node| node.object.annotation(FENCED).is_some()) else {
        return Ok("no taint of Salve's was left".to_owned());
    };
    host.expect_unpaused()?;
    let own = own_taint(&node.object);
    let kept: Vec<_> = node.object.items("spec.taints").iter().filter(|taint| Some(*taint) != own).collect();
    host.cx
        .write(node.patch(json!({"metadata": {"annotations": {FENCED: null}}, "spec": {"taints": kept}})))
        .await?;
    Ok(match own {
        Some(_) => format!("lifted the out-of-service taint of {}", node.name()),
        None => "no taint of Salve's was left, only its mark".to_owned(),
    })
}

/// A host that came back sooner could run a pod that has a twin elsewhere.
async fn wait_until_empty<'h>(mut host: Host<'h>, rounds: &Rounds) -> Result<Host<'h>, Stop> {
    loop {
        host.expect_unpaused()?;
        let node = host.node()?;
        let Some(taint) = taint(&node.object) else { return Ok(host) };
        let Some(left) = leftovers::first(node, taint).await? else { return Ok(host) };
        host.cx.permit()?;
        host = rounds.next(&host, format!("{left} is still on {}", node.name())).await?;
    }
}

fn taint(node: &Value) -> Option<&Value> {
    node.items("spec.taints")
        .iter()
        .find(|taint| taint["key"] == OUT_OF_SERVICE && taint["effect"] == "NoExecute")
}

/// The mark holds the taint's time, so a taint that a person has put in its place is not taken for Salve's.
fn own_taint(node: &Value) -> Option<&Value> {
    taint(node).filter(|taint| node.annotation(FENCED) == Some(taint.text("timeAdded")))
}
