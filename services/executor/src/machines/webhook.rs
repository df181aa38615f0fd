//! Calls the user's webhook, to fence a host or to repair it.

use std::time::Duration;

use salve_adapters::hooks::{CallError, Receiver};
use salve_adapters::json::Json;
use salve_proto::wire::hooks::Webhook;
use serde_json::json;

use super::call::{Call, secret};
use super::host::Host;
use super::rounds::Rounds;
use crate::context::Stop;

/// The latest `run` step whose webhook may have been called.
const CALLED: &str = "salve.dev/webhook-called";
const BETWEEN_CALLS: Duration = Duration::from_secs(5);
/// Even at the end of its step, a call gets this long.
const ANSWER_TIME_MIN: Duration = Duration::from_secs(5);

/// Powering off twice does no harm, so a call that did not confirm is made again.
pub(super) async fn fence(mut host: Host<'_>, webhook: &Webhook) -> Result<(), Stop> {
    let (rounds, receiver) = (Rounds::every(BETWEEN_CALLS, &host), receiver(&host, webhook).await?);
    let mut may_be_off = false;
    loop {
        host.expect_fault()?;
        host.cx.permit()?;
        match post(&host, &receiver, &rounds).await? {
            Ok(()) => return Ok(()),
            Err(error) if error.is_lasting() && !may_be_off => {
                return Err(Stop::Failed(format!("the webhook {error}")));
            }
            Err(error) => {
                may_be_off |= error.may_have_run();
                host = rounds.next(&host, format!("the webhook {error}")).await?;
            }
        }
    }
}

/// Salve cannot know what a second call would do, so there is at most one for a step.
pub(super) async fn run(host: &Host<'_>, webhook: &Webhook) -> Result<String, Stop> {
    let call = Call::about(host)?;
    let Ok(record) = host.machine().or_else(|_| host.node()) else {
        return Err(Stop::Unknown("the host is gone, and with it the record of any earlier call".to_owned()));
    };
    if record.object.annotation(CALLED) == Some(&call.step.to_string()) {
        return Err(Stop::Unknown(
            "an earlier delivery called the webhook, and it is never repeated".to_owned(),
        ));
    }
    host.expect_fault()?;
    let receiver = receiver(host, webhook).await?;
    host.cx.write(record.patch(json!({"metadata": {"annotations": {CALLED: call.step}}}))).await?;
    match post(host, &receiver, &Rounds::begin(host)).await? {
        Ok(()) => Ok(format!("the webhook confirmed its work on {}", call.node)),
        Err(error) if error.may_have_run() => Err(Stop::Unknown(format!("the webhook {error}"))),
        Err(error) => Err(Stop::Failed(format!("the webhook {error}"))),
    }
}

async fn receiver(host: &Host<'_>, webhook: &Webhook) -> Result<Receiver, Stop> {
    let secret = match &webhook.secret {
        Some(name) => Some(secret(host, name).await?),
        None => None,
    };
    Receiver::new(&webhook.url, secret.as_ref()).map_err(Stop::Failed)
}

async fn post(host: &Host<'_>, receiver: &Receiver, rounds: &Rounds) -> Result<Result<(), CallError>, Stop> {
    let (Call { step, node, machine }, command) = (Call::about(host)?, host.cx.command);
    let body = json!({
        "id": command.id,
        "step": step,
        "action": host.effect.change.action().as_str(),
        "cluster": command.cluster,
        "node": node,
        "machine": machine,
    });
    Ok(receiver.post(&body, &step.to_string(), rounds.left().max(ANSWER_TIME_MIN)).await)
}
