//! Restarts processes. Neither step is idempotent, so each is claimed first and never repeated.

use futures::future::join_all;
use salve_adapters::api::{POD, Resource};
use salve_adapters::fdb::{Answer, CLUSTER, Lock, RunError, Script};
use salve_proto::wire::fdb::{Restart, START_JITTER, Status};
use salve_proto::{Name, Span, Timestamp};
use serde_json::Value;

use super::site::{Done, Site, refuse};
use crate::context::Stop;

pub(super) async fn bounce(site: &Site<'_>, processes: &[(Name, Timestamp)], minimum_uptime: Span) -> Done {
    let started =
        |status: &Status, address: &str| status.processes.iter().find(|it| it.endpoint() == address)?.started;
    if was_claimed(site).await? {
        let status = site.client().status().await.unwrap_or_default();
        let is_newer =
            |(address, before): &(Name, Timestamp)| started(&status, address) > Some(*before + START_JITTER);
        return match processes.iter().all(is_newer) {
            true => Ok("their uptimes show that the processes restarted".to_owned()),
            false => Err(Stop::Unknown("the kill was begun, and uptimes do not show it yet".to_owned())),
        };
    }
    let status = site.status().await?;
    site.expect_same_database(&status).await?;
    status.full_tolerance().or_else(refuse)?;
    for (address, before) in processes {
        let is_unchanged = |started| {
            started <= *before + START_JITTER && Timestamp::now() - started + START_JITTER >= minimum_uptime
        };
        if !started(&status, address).is_some_and(is_unchanged) {
            return refuse(format!("{address} has stopped or restarted"));
        }
    }
    let addresses: Vec<_> = processes.iter().map(|(address, _)| address.clone()).collect();
    let script = Script::kill(&addresses).or_else(refuse)?;
    expect_no_operator_at_work(site).await?;
    claim(site).await?;
    match site.say(Ok(script)).await? {
        Answer::Accepted => Ok(format!("fdbcli asked {} to restart", addresses.join(", "))),
        Answer::Rejected(error) => Err(Stop::Failed(format!("fdbcli: {error}"))),
        Answer::TimedOut => {
            Err(Stop::Unknown("fdbcli timed out; uptimes will show whether the kill arrived".to_owned()))
        }
    }
}

/// Salve only reads the operators' lock: fdbcli cannot compare and set, so taking it could overwrite one of theirs.
async fn expect_no_operator_at_work(site: &Site<'_>) -> Result<(), Stop> {
    let Some(query) = site.owner().await?.as_ref().and_then(Lock::query) else { return Ok(()) };
    let reply = site.client().run(&query).await.map_err(|error| error.to_string());
    match reply.and_then(|reply| Lock::of(&reply)) {
        Ok(Some(Lock { owner, until })) if Timestamp::now() <= until => {
            refuse(format!("the operator of {owner:?} holds the database's lock until {until}"))
        }
        Ok(_) => Ok(()),
        Err(cause) => refuse(format!("cannot read the operators' lock: {cause}")),
    }
}

/// fdbcli cannot reach processes while the database is down, and a deleted pod would lose its address.
pub(super) async fn restart(site: &Site<'_>, restart: &Restart) -> Done {
    if was_claimed(site).await? {
        return Err(Stop::Unknown("the restart was begun before".to_owned()));
    }
    site.owner().await?;
    for (name, uid) in &restart.pods {
        site.cx.read(&POD, &site.effect.namespace, name, uid).await?;
    }
    match site.status().await? {
        Status { available: true, .. } => return refuse("the database is available again"),
        // The command would expire before a status that hangs is answered. Without a quorum it takes 5 s.
        status if status.has_timed_out() => claim(site).await?,
        Status { quorum_reachable: false, .. } => return refuse("no quorum of coordinators is reachable"),
        _ => claim(site).await?,
    }
    site.cx.permit()?;
    let client = site.client();
    let runs = join_all(restart.pods.iter().map(|(pod, _)| client.exec(pod, &["pkill", "fdbserver"]))).await;
    let killed = runs.iter().filter(|run| run.as_ref().is_ok_and(|reply| reply.succeeded)).count();
    let summary = format!("fdbserver was restarted in {killed} of {} pods", runs.len());
    match runs.iter().find_map(|run| run.as_ref().err()) {
        _ if killed > 0 => Ok(summary),
        _ if runs.iter().any(|run| matches!(run, Err(RunError::Lost(_)))) => Err(Stop::Unknown(summary)),
        Some(error) => Err(Stop::Failed(error.to_string())),
        None => Err(Stop::Failed(summary)),
    }
}

/// The object that keeps the command's id: the cluster object, or else a pod that the command names.
async fn keeper(site: &Site<'_>) -> Result<(Resource, Value), Stop> {
    let effect = site.effect;
    let (resource, name) = match (&effect.uid, effect.connection.pods.first()) {
        (None, Some(pod)) => (POD, pod),
        _ => (CLUSTER, &effect.name),
    };
    let live = site.cx.api.get(&resource, &effect.namespace, name).await?;
    match live {
        Some(live) => Ok((resource, live)),
        None => refuse(format!("{} {name} is gone", resource.kind)),
    }
}

async fn was_claimed(site: &Site<'_>) -> Result<bool, Stop> {
    Ok(site.cx.was_claimed(&keeper(site).await?.1))
}

async fn claim(site: &Site<'_>) -> Result<(), Stop> {
    let (resource, live) = keeper(site).await?;
    site.cx.claim(&resource, &live).await.map(drop)
}
