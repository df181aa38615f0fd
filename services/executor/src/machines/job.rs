//! Runs the user's Job, to fence a host or to repair it.

use salve_adapters::api::{CRON_JOB, JOB};
use salve_adapters::hooks::job::{self, Assignment, Progress};
use salve_proto::wire::hooks::Job;
use salve_proto::wire::machines::Change;
use serde_json::Value;

use super::call::Call;
use super::host::Host;
use super::rounds::{Rounds, time_left};
use crate::context::Stop;

/// With the step's id, a name fits the 63 bytes of the label that Kubernetes copies it to.
const PREFIX_BYTES_MAX: usize = 30;
/// For a command that names no end.
const DEADLINE_SECONDS: i64 = 1800;

/// Returns once the Job has completed. Every command of a step finds the same Job, by its name.
pub(super) async fn complete(mut host: Host<'_>, hook: &Job) -> Result<String, Stop> {
    let (cx, call, rounds) = (host.cx, Call::about(&host)?, Rounds::begin(&host));
    let prefix = &hook.cron_job[..hook.cron_job.floor_char_boundary(PREFIX_BYTES_MAX)];
    let name = format!("{}-{}", prefix.trim_end_matches(['.', '-']), call.step.simple());
    let namespace = &cx.cluster.own_namespace;
    let title = format!("Job {namespace}/{name}");
    let mut live = match cx.api.get(&JOB, namespace, &name).await? {
        Some(live) => live,
        None => create(&host, hook, &call, &name).await?,
    };
    cx.acknowledge();
    loop {
        match job::progress(&live) {
            Progress::Complete => return Ok(format!("{title} completed")),
            Progress::Failed(reason) => return Err(unconfirmed(&host, format!("{title} failed: {reason}"))),
            Progress::Running => host = rounds.next(&host, format!("{title} has not ended")).await?,
        }
        let found = cx.api.get(&JOB, namespace, &name).await?;
        live = found.ok_or_else(|| unconfirmed(&host, format!("{title} was deleted before it ended")))?;
    }
}

/// It may have changed the host. A fence is safe to take up again, and keeps its slot until its step times out.
fn unconfirmed(host: &Host<'_>, cause: String) -> Stop {
    match host.effect.change {
        Change::Fence(_) => Stop::Unfinished(format!("{cause}; the host may be off")),
        _ => Stop::Unknown(cause),
    }
}

async fn create(host: &Host<'_>, hook: &Job, call: &Call<'_>, name: &str) -> Result<Value, Stop> {
    let (cx, namespace) = (host.cx, &host.cx.cluster.own_namespace);
    host.expect_fault()?;
    let Some(cron_job) = cx.api.get(&CRON_JOB, namespace, &hook.cron_job).await? else {
        return Err(Stop::Failed(format!("CronJob {namespace}/{} does not exist", hook.cron_job)));
    };
    let seconds = time_left(host).map_or(DEADLINE_SECONDS, |left| left.as_secs_f64().ceil() as i64);
    if seconds == 0 {
        return Err(Stop::Refused("the step's time is up".to_owned()));
    }
    let assignment = Assignment {
        name,
        variables: &[
            ("SALVE_ACTION", host.effect.change.action().as_str()),
            ("SALVE_CLUSTER", &cx.command.cluster),
            ("SALVE_NODE", call.node),
            ("SALVE_MACHINE", call.machine.as_deref().unwrap_or_default()),
        ],
        seconds,
        avoids: matches!(host.effect.change, Change::Fence(_)).then_some(call.node),
    };
    cx.write(cx.api.create(&JOB, namespace, &job::from_template(&cron_job, &assignment))).await
}
