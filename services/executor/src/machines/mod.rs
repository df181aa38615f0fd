//! The steps of a machine's repair.

mod call;
mod drain;
mod external;
mod fence;
mod host;
mod job;
mod lease;
mod leftovers;
mod owner;
mod power;
mod request_metadata;
pub(crate) mod requests;
mod rounds;
mod still;
mod upgrade;
mod webhook;

use salve_adapters::json::Json;
use salve_adapters::machines::{
    self, CONFIRMED_HEALTHY, CORDONED, REBOOT, REBOOT_FROM, REBOOT_REQUEST, REBOOTING,
};
use salve_proto::wire::hooks::Hook;
use salve_proto::wire::machines::{Annotation, Change, Cordon, Effect};
use serde_json::json;

use crate::context::{COMMANDS, Context, Stop};
use host::Host;
pub(crate) use owner::health_check;
pub use still::still_holds;

/// Each step first looks whether it has been done, because an earlier process may have had the command.
pub(crate) async fn apply(cx: &Context<'_>, effect: &Effect) -> Result<String, Stop> {
    let host = Host::read(cx, effect).await?;
    match &effect.change {
        Change::Cordon => cordon(&host).await,
        Change::Drain => drain::drain(host).await,
        Change::Reboot(annotation) => reboot(&host, annotation).await,
        Change::Delete => delete(&host).await,
        Change::AskOwner => owner::ask(&host).await,
        Change::Remediate { template, timed_out } => {
            external::request(&host, template, timed_out.as_ref()).await
        }
        Change::Uncordon => uncordon(&host).await,
        Change::Fence(hook) => fence::fence(host, hook).await,
        Change::PowerOn(redfish) => fence::power_on(host, redfish).await,
        Change::Unfence => fence::unfence(host).await,
        Change::Run(Hook::Webhook(hook)) => webhook::run(&host, hook).await,
        Change::Run(Hook::Job(hook)) => job::complete(host, hook).await,
        Change::Run(Hook::Redfish(_)) => Err(Stop::Refused("only a fence can use Redfish".to_owned())),
        Change::DeleteNode => delete_node(&host).await,
        Change::Withdraw { templates, owner_request, reboot } => {
            host.expect_unpaused()?;
            let mut done = external::withdraw(&host, templates).await?;
            if !templates.is_empty() {
                spend_confirmation(&host).await?;
            }
            if *owner_request {
                done.extend(owner::withdraw(&host).await?);
            }
            if let Some(annotation) = reboot {
                done.extend(withdraw_reboot(&host, annotation).await?);
            }
            Ok(if done.is_empty() {
                "nothing of Salve's was left to withdraw".to_owned()
            } else {
                done.join("; ")
            })
        }
    }
}

async fn cordon(host: &Host<'_>) -> Result<String, Stop> {
    let node = host.node()?;
    if machines::node(&node.object).cordon != Cordon::None {
        return Ok(format!("{} is already cordoned", node.name()));
    }
    // Someone has uncordoned it since, and that is not to be overruled.
    if host.cx.was_claimed(&node.object) {
        return Ok(format!("{} was cordoned by an earlier delivery", node.name()));
    }
    host.expect_fault()?;
    let annotations = json!({CORDONED: host.cx.command.id, COMMANDS: host.cx.claims_with_own(&node.object)});
    host.cx
        .write(node.patch(json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}})))
        .await?;
    Ok(format!("cordoned {}", node.name()))
}

async fn uncordon(host: &Host<'_>) -> Result<String, Stop> {
    let Some(node) = host.node().ok().filter(|node| node.object.annotation(CORDONED).is_some()) else {
        return Ok("no cordon of Salve's was left".to_owned());
    };
    host.expect_unpaused()?;
    let patch = json!({"metadata": {"annotations": {CORDONED: null}}, "spec": {"unschedulable": null}});
    host.cx.write(node.patch(patch)).await?;
    Ok(format!("uncordoned {}", node.name()))
}

async fn reboot(host: &Host<'_>, Annotation { on_machine, key, value }: &Annotation) -> Result<String, Stop> {
    let live = if *on_machine { host.machine()? } else { host.node()? };
    // The rebooter removes the annotation when it is done, so only the record shows an earlier delivery.
    if host.cx.was_claimed(&live.object) || live.object.annotation(key) == Some(value) {
        return Ok(format!("a reboot of {} was already asked for", live.name()));
    }
    host.expect_fault()?;
    let mut annotations =
        json!({key.as_str(): value, REBOOT_REQUEST: key, COMMANDS: host.cx.claims_with_own(&live.object)});
    if key == REBOOT && !on_machine {
        annotations[REBOOT_FROM] = json!(live.object.opt_text("status.nodeInfo.bootID"));
        annotations[REBOOTING] = json!(null);
    }
    host.cx.write(live.patch(json!({"metadata": {"annotations": annotations}}))).await?;
    Ok(format!("annotated {} {} with {key}", live.resource.kind, live.name()))
}

async fn withdraw_reboot(
    host: &Host<'_>,
    Annotation { on_machine, key, .. }: &Annotation,
) -> Result<Option<String>, Stop> {
    let live = if *on_machine { host.machine() } else { host.node() };
    let Some(live) = live.ok().filter(|live| live.object.annotation(REBOOT_REQUEST) == Some(key)) else {
        return Ok(None);
    };
    let annotations = json!({key.as_str(): null, REBOOT_REQUEST: null, REBOOT_FROM: null, REBOOTING: null});
    host.cx.write(live.patch(json!({"metadata": {"annotations": annotations}}))).await?;
    Ok(Some(format!("withdrew the reboot request of {}", live.name())))
}

/// Left in place, it would also confirm the node's next recovery.
async fn spend_confirmation(host: &Host<'_>) -> Result<(), Stop> {
    if let Some(node) = host.node().ok().filter(|node| node.object.annotation(CONFIRMED_HEALTHY).is_some()) {
        host.cx.write(node.patch(json!({"metadata": {"annotations": {CONFIRMED_HEALTHY: null}}}))).await?;
    }
    Ok(())
}

async fn delete(host: &Host<'_>) -> Result<String, Stop> {
    if host.is_machine_gone() {
        return Ok("the Machine is already gone".to_owned());
    }
    let machine = host.machine()?;
    if machine.is_deleting() {
        return Ok(format!("Machine {} is already being deleted", machine.name()));
    }
    host.expect_fault()?;
    if salve_adapters::meta::controller(&machine.object).is_none() {
        return Err(Stop::Refused(format!("no controller would replace Machine {}", machine.name())));
    }
    host.cx.write(machine.api.delete(&machine.resource, &machine.object)).await?;
    Ok(format!("deleted Machine {}", machine.name()))
}

async fn delete_node(host: &Host<'_>) -> Result<String, Stop> {
    if host.effect.machine.is_some() {
        return Err(Stop::Refused("the Node has a Machine, which deleting it would leave behind".to_owned()));
    }
    // Another Node of its name is not this command's to delete.
    let Ok(node) = host.node() else { return Ok("the Node is already gone".to_owned()) };
    if node.is_deleting() {
        return Ok(format!("Node {} is already being deleted", node.name()));
    }
    host.expect_fault()?;
    host.cx.write(node.api.delete(&node.resource, &node.object)).await?;
    Ok(format!("deleted Node {}", node.name()))
}
