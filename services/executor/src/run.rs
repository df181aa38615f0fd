//! Takes one admitted command to its result.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use salve_proto::OutcomeKind;
use salve_proto::wire::{Command, CommandResult, Effect};
use tokio_util::sync::CancellationToken;

use crate::admission::passes_pause;
use crate::cluster::Cluster;
use crate::context::{Context, Stop};
use crate::status::Reporter;
use crate::{events, fdb, machines, mongodb, own_pods, pods};

const ATTEMPTS_MAX: u32 = 8;
/// No effect waits this long by design.
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// `None` leaves the command open, for the planner to send again.
pub(crate) async fn command(
    cluster: &Cluster,
    reporter: &Reporter,
    command: &Command,
    mut barred: Option<String>,
    cancelled: CancellationToken,
) -> Option<CommandResult> {
    if barred.is_none() && !passes_pause(command) {
        barred = cluster.brake().await;
    }
    let mut stranding = None;
    if barred.is_none() {
        match own_pods::objection(cluster, command).await {
            Ok(objection) => (barred, stranding) = (objection.clone(), objection),
            Err(error) => barred = Some(format!("cannot tell whether it would strand Salve: {error}")),
        }
    }
    let cx = Context::new(cluster, command, barred, cancelled);
    let ended = match tokio::time::timeout(TIME_LIMIT, AssertUnwindSafe(attempts(&cx)).catch_unwind()).await {
        Ok(Ok(ended)) => ended,
        Ok(Err(_)) => Err(Stop::Unknown("the executor broke down on this command; see its log".to_owned())),
        Err(_) => Err(Stop::Unknown(format!("it did not end within {} s", TIME_LIMIT.as_secs()))),
    };
    let untouched = if cx.has_acted() { OutcomeKind::Unfinished } else { OutcomeKind::Refused };
    let mut result = match ended {
        Ok(message) => command.result(OutcomeKind::Done, message),
        Err(Stop::Unseen(cause)) if !cx.has_acted() => {
            tracing::warn!("{cause}");
            return None;
        }
        Err(Stop::Refused(cause) | Stop::Unseen(cause)) => command.result(untouched, cause),
        Err(Stop::Conflict) => {
            command.result(untouched, "its objects kept changing between the read and the write")
        }
        Err(Stop::Failed(cause)) => command.result(OutcomeKind::Failed, cause),
        Err(Stop::Unfinished(rest)) => command.result(OutcomeKind::Unfinished, rest),
        Err(Stop::Unknown(cause)) => command.result(OutcomeKind::Unknown, cause),
    };
    result.needs_person = stranding.as_ref() == Some(&result.message);
    tracing::info!(result = %result.outcome, "{}", result.message);
    if let Some(notice) = events::about(command, &result, cx.has_acted()) {
        reporter.notify(notice);
    }
    Some(result)
}

async fn attempts(cx: &Context<'_>) -> Result<String, Stop> {
    for attempt in 0..ATTEMPTS_MAX {
        let ended = match &cx.command.effect {
            Effect::Machines(effect) => machines::apply(cx, effect).boxed(),
            Effect::Pods(effect) => pods::apply(cx, effect).boxed(),
            Effect::Unused => return Err(Stop::Refused("the command has no effect".to_owned())),
            Effect::Mongodb(effect) => mongodb::apply(cx, effect).boxed(),
            Effect::Fdb(effect) => fdb::apply(cx, effect).boxed(),
        };
        match ended.await {
            Err(Stop::Conflict) => tokio::time::sleep(Duration::from_millis(20) * attempt).await,
            ended => return ended,
        }
    }
    Err(Stop::Conflict)
}
